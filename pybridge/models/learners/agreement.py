"""A cheap test of whether a fit has missed something: do the residuals of like rows agree?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.learners.covariates import Covariate

_ROWS_IN_A_CELL = 6


class Agreement(NamedTuple):
    """The correlation of two residuals in one cell, and its z statistic."""

    correlation: float
    z: float


def agreement(scores: Array, cells: Index, clusters: Index | None = None) -> Agreement:
    """Compare each two weighted residuals that share a cell, but not a cluster."""
    sums = _over_pairs(scores, cells)
    if clusters is not None:
        sums -= _over_pairs(scores, np.unique(cells * (clusters.max() + 1) + clusters, return_inverse=True)[1])
    products, squared_products, squares = sums
    if squared_products <= 0 or squares <= 0:
        return Agreement(0, 0)
    return Agreement(products / squares, products / np.sqrt(2 * squared_products))


def _over_pairs(scores: Array, cells: Index) -> Array:
    """The sums of sᵢsⱼ, (sᵢsⱼ)² and sᵢ² over the ordered pairs within cells."""
    squares = scores**2
    counts, first, second = (np.bincount(cells, x) for x in (scores != 0, scores, squares))
    return np.array([first @ first - squares.sum(), second @ second - squares @ squares, (counts - 1) @ second])


def grid(covariates: Sequence[Covariate]) -> Index:
    """Cells of a few rows each, from equal numbers of quantiles of the `covariates`."""
    rows = len(covariates[0].seen.codes)
    bins, cells = max(round((rows / _ROWS_IN_A_CELL) ** (1 / len(covariates))), 2), np.zeros(rows, np.intp)
    for covariate in covariates:
        counts, codes = covariate.seen.counts, covariate.seen.codes
        if covariate.ordered:
            codes = ((np.cumsum(counts) - counts / 2) * (bins / counts.sum())).astype(np.intp)[codes]
        cells = cells * (codes.max() + 1) + codes
        if cells.max() > rows:
            cells = np.unique(cells, return_inverse=True)[1]
    return cells
