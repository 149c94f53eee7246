"""Shapes that splines miss, as residuals show them: jumps, kinks, codes, and products of skewed columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import chdtrc, ndtri

from pybridge.arrays import Array, Index

_MOST_VALUES = 50
_RUNS = 20  # a jump is sought between two runs of this part of the rows
_PRODUCT, _LEVELS = 1.25, 0.01  # a z-score and a p-value. A false alarm costs only time
_SKEWED = 0.15  # standard deviations between the mean and the median


class SortedColumn:
    """A standardised column's `distinct` values. `copies` is how many observations each row stands for."""

    def __init__(self, values: Array, copies: Array) -> None:
        self.values = values
        self.distinct, self.levels = np.unique(values, return_inverse=True)
        self.sizes = np.bincount(self.levels, copies)
        self.upto = self.sizes.cumsum()
        self.n = float(self.upto[-1])
        self.skewed = abs(self.distinct[self.upto.searchsorted(self.n / 2)]) > _SKEWED
        self.few = len(self.distinct) <= min(_MOST_VALUES, self.n / 10)
        self.groups = self.levels if self.few else (self.upto * ((_RUNS - 1e-6) / self.n)).astype(np.intp)[self.levels]
        """The values if they are `few`, and else runs of them, by which most residuals are cleared at a glance."""

    @cached_property
    def scores(self) -> Array:
        """Normal scores, which are about the logarithm of a lognormal column."""
        return np.asarray(ndtri((self.upto - self.sizes / 2) / self.n)[self.levels])

    @cached_property
    def runs(self) -> tuple[Index, Index, Array]:
        """For each value, where the runs of rows before and after it start and end, and the ratio of their sizes."""
        upto, size = np.r_[0, self.upto], self.n / _RUNS
        starts = np.maximum(upto.searchsorted(upto[1:-1] - size, "right") - 1, 0)
        ends = np.minimum(upto.searchsorted(upto[1:-1] + size), len(upto) - 1)
        return starts, ends, (upto[ends] - upto[1:-1]) / (upto[1:-1] - upto[starts])


def missed_terms(columns: Sequence[SortedColumn], residuals: Array, copies: Array) -> Iterator[Array]:
    """Yield blocks of further regressors."""
    pulls = residuals * copies
    squares = pulls * residuals
    for column in columns:
        sums, variances = np.bincount(column.groups, pulls), np.bincount(column.groups, squares)
        p_value = chdtrc(len(sums) - 1, sums @ (sums / (variances + 1e-12)))
        if column.few:
            if p_value < _LEVELS:
                yield np.equal(column.levels[:, None], np.arange(1, len(sums))).astype(float)
        elif p_value < 0.5 and column.n >= 5 * _RUNS and (cut := _break(column, pulls, squares)) is not None:
            beyond = 1.0 * (column.values > cut)
            yield np.column_stack([beyond, beyond * column.values])
    for a, b in combinations(columns, 2):
        if a.skewed or b.skewed:
            product = a.scores * b.scores
            if (product @ pulls) ** 2 > _PRODUCT**2 * (product**2 @ squares):  # most of it is fitted already
                yield product[:, None]


def _break(column: SortedColumn, pulls: Array, squares: Array) -> float | None:
    """The value after which the residuals jump, or else peak as they do at a kink, if by more than noise."""
    starts, ends, ratio = column.runs
    totals = np.zeros((2, len(column.distinct) + 1))
    np.cumsum([np.bincount(column.levels, x) for x in (pulls, squares)], axis=1, out=totals[:, 1:])
    before, after = totals[:, 1:-1] - totals.take(starts, axis=1), totals.take(ends, axis=1) - totals[:, 1:-1]
    least = min(2.8 + column.n / 1_500, 4.5) ** 2  # of a squared z-score; few rows are quickly fitted again
    for weight in -ratio, 1:
        z2 = (after[0] + weight * before[0]) ** 2 / (after[1] + weight**2 * before[1] + 1e-9)
        if z2[best := z2.argmax()] > least:
            return float(column.distinct[best])
    return None
