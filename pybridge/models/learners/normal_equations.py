"""The normal equations of a ridge regression, in which one variable's many levels are absorbed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index

_BLOCK_CELLS = 1 << 17


class Levels(NamedTuple):
    """Each row's level, of `size`. With nothing to absorb, the size is 0."""

    codes: Index
    size: int

    def sums(self, x: Array, weights: Array | float = 1.0) -> Array:
        """A row for each level, with its weighted sum of each column."""
        if not self.size:
            return np.zeros((0, x.shape[1]))
        return np.array([np.bincount(self.codes, column * weights, self.size) for column in x.T], float).T

    def spread(self, effects: Array) -> Array | float:
        """Each row's entry in `effects`."""
        return effects.T.take(self.codes, axis=-1).T if self.size else 0.0

    def take(self, rows: slice | Index) -> Levels:
        return Levels(self.codes[rows], self.size) if self.size else self


NO_LEVELS = Levels(np.zeros(0, np.intp), 0)


def blocks(rows: int, columns: int) -> list[slice]:
    """Runs of rows that are small enough to stay in cache."""
    size = max(_BLOCK_CELLS // max(columns, 1), 2048)
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


class Solution(NamedTuple):
    """`inverse` is that of the penalised Gram matrix of the columns, less their shrunken `level_means`."""

    coefficients: Array
    effects: Array
    inverse: Array
    level_means: Array
    level_precision: Array

    def predictor(self, x: Array, levels: Levels) -> Array:
        return np.asarray(x @ self.coefficients + levels.spread(self.effects))

    def centred(self, x: Array, levels: Levels) -> Array:
        return np.asarray(x - levels.spread(self.level_means)) if levels.size else x


class Equations(NamedTuple):
    """X'WX and X'Wz, and for the levels' indicators Z: the diagonal of Z'WZ, Z'Wz and Z'WX. They add up over rows."""

    gram: Array
    moments: Array
    level_weights: Array
    level_moments: Array
    level_sums: Array

    @classmethod
    def of(cls, x: Array, weights: Array, weighted_target: Array, levels: Levels) -> Equations:
        gram, roots = np.zeros((x.shape[1], x.shape[1])), np.sqrt(weights)
        for rows in blocks(*x.shape):
            scaled = x[rows] * roots[rows, None]
            gram += scaled.T @ scaled
        totals = levels.sums(np.array([weights, weighted_target]).T).T
        return cls(gram, weighted_target @ x, totals[0], totals[1], levels.sums(x, weights))

    def without(self, other: Equations) -> Equations:
        return Equations(*(mine - theirs for mine, theirs in zip(self, other)))

    def solve(self, penalties: Array, level_penalty: float) -> Solution:
        precision = self.level_weights + level_penalty
        means = self.level_sums / precision[:, None]
        inverse = np.asarray(np.linalg.inv(self.gram - self.level_sums.T @ means + np.diag(penalties)), float)
        coefficients = inverse @ (self.moments - self.level_moments @ means)
        return Solution(coefficients, self.level_moments / precision - means @ coefficients, inverse, means, precision)
