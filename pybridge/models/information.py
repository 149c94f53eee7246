"""The information of a generalised linear model, which may have an intercept for each of many levels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.inference.group_sums import sum_by
from pybridge.models.design import products
from pybridge.models.families import Family
from pybridge.progress import steps

_CELLS_AT_ONCE = 500_000


class Information(NamedTuple):
    """Coefficients are taken linear predictor after linear predictor. The levels' intercepts are eliminated first.

    `inverse` is the coefficients' part of the whole inverse. For each level, `of_levels` is the inverse of its own
    block, and `regression` is that times its block with the coefficients.
    """

    inverse: Array
    of_levels: Array
    regression: Array

    def solve(self, on_coefficients: Array, on_levels: Array) -> tuple[Array, Array]:
        """Apply the whole inverse to some gradients, which lie along the last axis."""
        if not len(self.of_levels):
            return self.inverse @ on_coefficients, on_levels
        flat = self.regression.reshape(on_levels[..., 0].size, -1)
        coefficients = self.inverse @ (on_coefficients - flat.T @ on_levels.reshape(len(flat), -1))
        return coefficients, self.of_levels @ on_levels - (flat @ coefficients).reshape(on_levels.shape)


def information(x: Array, mean: Array, family: Family, w: Array, levels: Index | None, ridge: float) -> Information:
    """At the fitted `mean`. `ridge` is added for each coefficient, and a trace of it for each level."""
    count, width = mean.shape[1], x.shape[1]
    if count == 1:
        root = x.T * np.sqrt(w * family.covariance(mean, 0, 0))
        matrix = root @ root.T  # a symmetric product takes half the time
    else:
        matrix = _of_classes(x, mean, w)
    matrix[np.diag_indices_from(matrix)] += ridge
    if levels is None:
        return Information(_inverse(matrix), np.zeros((0, count, count)), np.zeros((0, count, count * width)))
    size = int(levels.max()) + 1
    own, cross = np.empty((size, count, count)), np.empty((size, count, count, width))
    for j in range(count):
        for k in range(j + 1):
            weights = w * family.covariance(mean, j, k)
            own[:, j, k] = own[:, k, j] = np.bincount(levels, weights)
            cross[:, j, k] = cross[:, k, j] = sum_by(levels, x * weights[:, None], size)
    own += 1e-14 * w.sum() / size * np.eye(count)
    of_levels = 1 / own if count == 1 else _inverse(own)
    regression = of_levels @ cross.reshape(size, count, count * width)
    flat = size * count, count * width
    return Information(_inverse(matrix - cross.reshape(flat).T @ regression.reshape(flat)), of_levels, regression)


def _of_classes(x: Array, p: Array, w: Array) -> Array:
    """Σ w (diag p − p pᵀ) ⊗ x xᵀ, from one matrix product for all pairs of classes."""
    count, width = p.shape[1], x.shape[1]
    matrix, diagonal = np.zeros((count * width,) * 2), np.zeros((count * width, width))
    step = max(_CELLS_AT_ONCE // max(count * width, 1), 256)
    for start in steps(range(0, len(x), step), "block of rows"):
        rows = slice(start, start + step)
        root = x[rows] * np.sqrt(w[rows])[:, None]
        both = products(p[rows], root)
        matrix -= both.T @ both
        diagonal += both.T @ root
    classes = np.arange(count)
    matrix.reshape(count, width, count, width)[classes, :, classes] += diagonal.reshape(count, width, width)
    return matrix


def _inverse(matrix: Array) -> Array:
    return np.linalg.inv(matrix).astype(float, copy=False)
