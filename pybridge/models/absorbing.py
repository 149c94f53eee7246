"""A variable with many levels, absorbed into a model as an intercept for each level, at the cost of one column."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import take_rows
from pybridge.data.variables import Variable
from pybridge.inference.group_sums import sum_by

MANY_LEVELS = 10


def with_many_levels(variables: Iterable[Variable]) -> list[Variable]:
    """The variables that are worth absorbing, the one with the most levels first."""
    return sorted((v for v in variables if len(v.levels) >= MANY_LEVELS), key=lambda v: (-len(v.levels), v.name))


def level_means(x: Array, levels: Index, weights: Array, count: int = 0) -> Array:
    """A row of weighted means for each level, and of zeros for one without rows. A constant comes out exactly."""
    totals = np.bincount(levels, weights, count)
    typical = np.zeros((len(totals), x.shape[1]), order="F")
    for column, values in zip(typical.T, x.T):
        column[levels] = values
    sums = sum_by(levels, (x - take_rows(typical, levels)) * weights[:, None], len(totals))
    return typical + sums / np.where(totals > 0, totals, 1)[:, None]


def within_levels(x: Array, levels: Index, weights: Array) -> Array:
    """The columns, centred within each level."""
    return x - take_rows(level_means(x, levels, weights), levels)
