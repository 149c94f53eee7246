"""A variable with many levels, absorbed into a model as an intercept for each level, at the cost of one column."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows, take_rows
from pybridge.data.variables import Variable
from pybridge.errors import DataError, listing
from pybridge.inference.group_sums import sum_by

MANY_LEVELS = 10
_NESTED = 1e9  # an inflation of a level's variance that only the ridge keeps finite


class Crossed(NamedTuple):
    """A second absorbed variable: each level's `effects`, and the `leverage` that it adds in each pair of levels."""

    name: str
    column: int
    effects: Array
    leverage: Array


class Absorbed(NamedTuple):
    """A variable with many levels: its column in the rows, and each level's share and standardised means."""

    name: str
    column: int
    shares: Array
    means: Array
    crossed: Crossed | None = None

    @property
    def names(self) -> list[str]:
        return [self.name, self.crossed.name] if self.crossed else [self.name]

    @property
    def intercepts(self) -> int:
        return int(np.count_nonzero(self.shares)) + (len(self.crossed.effects) - 1 if self.crossed else 0)

    def levels(self, rows: Rows) -> list[Index]:
        """The rows' levels of each variable."""
        return [rows.values[:, one.column].astype(np.intp) for one in (self, self.crossed) if one]

    def crossed_with(self, name: str, column: int, cells: Array, sums: Array) -> tuple[Absorbed, Array]:
        """Absorb a second variable, and return too the covariance that it explains beyond the first.

        `cells` has the share of each pair of levels, and `sums` the second's levels' shares of the columns' means.
        """
        mix, matrix, scale = _beyond_first(cells, 1e-14)
        inverse = np.linalg.inv(matrix)
        if not 0 < inverse.diagonal().min() <= inverse.diagonal().max() < _NESTED:
            raise DataError(
                f"The columns {listing([name, self.name])} are collinear: some levels of {name!r} are made of whole "
                f"levels of {self.name!r}, so their effects cannot be told apart. Remove one of them from the graph."
            )
        inverse *= scale * scale[:, None]
        sums = sums - cells.T @ self.means
        effects, leverage = inverse @ sums, mix @ inverse
        of_first = np.einsum("ij,ij->i", leverage, mix)
        leverage *= -2
        leverage += inverse.diagonal()
        leverage += of_first[:, None]
        both = self._replace(means=self.means - mix @ effects, crossed=Crossed(name, column, effects, leverage))
        return both, sums.T @ effects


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


def within_levels(x: Array, levels: Index, weights: Array, second: Index | None = None) -> Array:
    """The columns, centred within each level, and within each of a `second` variable's too."""
    x = x - take_rows(level_means(x, levels, weights), levels)
    if second is None:
        return x
    count, shares = int(second.max()) + 1, weights / weights.sum()
    cells = np.bincount(levels * count + second, shares, (int(levels.max()) + 1) * count).reshape(-1, count)
    mix, matrix, scale = _beyond_first(np.asarray(cells, float), 1e-10)
    sums = sum_by(second, x * shares[:, None], count)
    effects = np.linalg.solve(matrix, sums * scale[:, None]) * scale[:, None]
    return x - take_rows(effects, second) + take_rows(mix @ effects, levels)


def _beyond_first(cells: Array, ridge: float) -> tuple[Array, Array, Array]:
    """Each first level's mix of second levels; the covariance within first levels of the second's indicators, each
    times its scale; and those scales. The indicators' sum, which is constant, is given the variance 1.
    """
    first, second = (np.sqrt(np.maximum(cells.sum(axis=axis), 1e-200)) for axis in (1, 0))
    scaled = cells / first[:, None]
    mix = scaled / first[:, None]
    scaled /= second
    matrix = np.outer(second, second) - scaled.T @ scaled
    matrix[np.diag_indices_from(matrix)] += 1 + ridge
    return mix, matrix, 1 / second
