"""The model that assumes nothing: a mean for each combination of discrete variables."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.variables import Variable

MAX_CELLS = 100_000
DESCRIPTION = "the mean in each cell"


class CellMeans(NamedTuple):
    shape: tuple[int, ...]
    means: Array

    def predict(self, values: Array) -> Array:
        return self.means[_cells(values, self.shape)]


def cell_means(
    values: Array, variables: Sequence[Variable], target: Array, weights: Array, classes: int = 0
) -> CellMeans:
    """The mean of `target`, or the share of each of its `classes`. An empty cell gets the overall one."""
    shape = tuple(len(variable.levels) for variable in variables)
    cells, size = _cells(values, shape), prod(shape)
    totals = np.bincount(cells, weights, size)
    if classes:
        sums = np.bincount(cells * classes + target.astype(np.intp), weights, size * classes).reshape(size, classes)
        shares = np.where(totals[:, None] > 0, sums, sums.sum(axis=0))
        return CellMeans(shape, np.maximum(shares / shares.sum(axis=1, keepdims=True), 1e-12))
    centre = np.average(target, weights=weights)
    sums = np.bincount(cells, weights * (target - centre), size)
    return CellMeans(shape, centre + sums / np.where(totals > 0, totals, 1))


def smallest_cell(rows: Rows, variables: Sequence[Variable], counted: bool) -> float:
    """The fewest observations, or clusters, in any cell. It is -1 if the `variables` make no table of cells."""
    shape = tuple(len(variable.levels) for variable in variables)
    if not 0 < (size := prod(shape)) <= MAX_CELLS:
        return -1
    cells = _cells(rows.values, shape)
    if rows.clusters is not None:
        return float(np.bincount(np.unique(rows.clusters * size + cells) % size, minlength=size).min())
    return float(np.bincount(cells, rows.weights if counted else None, size).min())


def _cells(values: Array, shape: tuple[int, ...]) -> Index:
    if not shape:
        return np.zeros(len(values), np.intp)
    return np.asarray(np.ravel_multi_index(tuple(values.T.astype(np.intp)), shape))
