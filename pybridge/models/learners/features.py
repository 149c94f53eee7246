"""Functions of a table's columns, and their products. None depends on a column's unit, origin or labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod
from typing import Protocol

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.basis import combine


class Feature(Protocol):
    """Some columns of a regression, on scales that suit one penalty."""

    @property
    def width(self) -> int: ...

    def evaluate(self, table: Table) -> Array: ...


Term = tuple[Feature, ...]
"""All products of one column from each feature. The empty term is the intercept."""


def width(term: Term) -> int:
    return prod([feature.width for feature in term])


class Table:
    """Rows of values, with the features that have been evaluated on them."""

    def __init__(self, values: Array) -> None:
        self.values, self.size = values, len(values)
        self._known: dict[Feature, Array] = {}

    def __getitem__(self, feature: Feature) -> Array:
        if feature not in self._known:
            self._known[feature] = feature.evaluate(self)
        return self._known[feature]

    def matrix(self, terms: Sequence[Term], out: Array | None = None) -> Array:
        """The columns of all `terms`, side by side."""
        columns, start = np.empty((sum(map(width, terms)), self.size)) if out is None else out.T, 0
        for term in terms:
            block = columns[start : start + width(term)]
            if len(term) < 2:
                block[:] = self[term[0]].T if term else 1
            else:
                left, right = reduce(_products, (self[feature].T for feature in term[:-1])), self[term[-1]].T
                for i, column in enumerate(left):
                    np.multiply(column, right, out=block[i * len(right) : (i + 1) * len(right)])
            start += len(block)
        return columns.T


def _products(left: Array, right: Array) -> Array:
    return np.asarray(left[:, None] * right).reshape(-1, left.shape[1])


@dataclass(frozen=True, eq=False)
class Line:
    """A column, held between `low` and `high`, and standardised."""

    column: int
    centre: float
    scale: float
    low: float = -np.inf
    high: float = np.inf
    width = 1

    def evaluate(self, table: Table) -> Array:
        return np.asarray((table.values[:, self.column, None].clip(self.low, self.high) - self.centre) / self.scale)


@dataclass(frozen=True, eq=False)
class Step:
    """An indicator for each side of a `cut` in a column."""

    column: int
    cut: float
    width = 2

    def evaluate(self, table: Table) -> Array:
        above = table.values[:, self.column] > self.cut
        return np.array([~above, above], float).T


@dataclass(frozen=True, eq=False)
class Indicators:
    """A centred indicator for each of the `levels`, with no reference level."""

    column: int
    levels: Array
    shares: Array

    @property
    def width(self) -> int:
        return len(self.levels)

    def evaluate(self, table: Table) -> Array:
        found = (self.levels[:, None] == table.values[:, self.column]) - self.shares[:, None]
        return np.asarray(found * (2 if self.width == 1 else np.sqrt(2))).T


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column with too many `levels` for indicators. A fit absorbs them, by sums within each."""

    column: int
    levels: Array

    def codes(self, values: Array) -> Index:
        """Each row's level. All values that were never seen share one more."""
        x = values[:, self.column]
        found = np.searchsorted(self.levels, x).clip(max=len(self.levels) - 1)
        return np.where(self.levels[found] == x, found, len(self.levels))


@dataclass(frozen=True, eq=False)
class ByLevel:
    """A row of `values` for each level of a `grouping`, and one for those never seen."""

    grouping: Grouping
    values: Array

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def evaluate(self, table: Table) -> Array:
        return np.asfortranarray(self.values[self.grouping.codes(table.values)])


@dataclass(frozen=True, eq=False)
class Joined:
    """Several features, side by side."""

    parts: tuple[Feature, ...]

    @cached_property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def evaluate(self, table: Table) -> Array:
        return table.matrix([(part,) for part in self.parts])


@dataclass(frozen=True, eq=False)
class Combined:
    """Linear combinations of a feature's columns."""

    source: Feature
    coefficients: Array

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[1])

    def evaluate(self, table: Table) -> Array:
        return combine(table[self.source], self.coefficients)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The product of each two of a feature's columns."""

    source: Feature

    @property
    def width(self) -> int:
        return self.source.width * (self.source.width - 1) // 2

    def evaluate(self, table: Table) -> Array:
        x = table[self.source].T
        return np.concatenate([x[i] * x[i + 1 :] for i in range(len(x))]).T
