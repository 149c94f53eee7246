"""Blocks of clean rows, cut from the parts of a source. A block is small enough to stay in cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array
from pybridge.data.columns import Labels, column_length, mixed_types
from pybridge.data.parts import Part
from pybridge.errors import DataError
from pybridge.progress import steps

_BLOCK_CELLS = 131_072


class Rows(NamedTuple):
    """`values` has a column for each variable, of numbers or the positions of levels. Columns are contiguous."""

    values: Array
    weights: Array | None = None
    clusters: NDArray[np.intp] | None = None

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def full_weights(self) -> Array:
        """The weights, which are ones if there are none."""
        return np.ones(self.size) if self.weights is None else self.weights

    @classmethod
    def join(cls, blocks: list[Rows]) -> Rows:
        values, weights, clusters = (None if x[0] is None else np.concatenate(x) for x in zip(*blocks))
        assert values is not None
        return cls(values, weights, clusters)

    def take(self, index: Any) -> Rows:
        """Return the rows that a mask, a slice or positions pick."""
        weights = None if self.weights is None else self.weights[index]
        values = self.values[index] if isinstance(index, slice) else take_rows(self.values, index)
        return Rows(values, weights, None if self.clusters is None else self.clusters[index])


def take_rows(values: Array, index: Any) -> Array:
    """Return the rows that a mask or positions pick, with each column still contiguous."""
    index = np.asarray(index)
    return values.T.take(np.flatnonzero(index) if index.dtype == bool else index, axis=1).T


@dataclass
class Tally:
    """What a pass over the rows met."""

    kept: int = 0
    dropped: int = 0
    weight: float = 0.0
    missing: Counter[str] = field(default_factory=Counter)
    watch: bool = False
    ranges: tuple[Array, Array] | None = None
    """The least and the greatest value of each column, if `watch` is set."""

    def add(self, other: Tally) -> None:
        self.kept += other.kept
        self.dropped += other.dropped
        self.weight += other.weight
        if other.missing:
            self.missing += other.missing
        if other.ranges:
            self.widen(*other.ranges)

    def widen(self, low: Array, high: Array) -> None:
        self.ranges = (np.fmin(self.ranges[0], low), np.fmax(self.ranges[1], high)) if self.ranges else (low, high)


@dataclass(frozen=True)
class Reader:
    """Turns parts into `Rows`. `codes` gives the position of each level of each discrete column."""

    names: tuple[str, ...]
    codes: Mapping[str, Mapping[Any, int]]
    weights: str | None = None
    cluster: str | None = None
    weight_unit: float = 1.0
    may_be_missing: tuple[str | None, ...] = ()
    tables: dict[str, Array] | None = None
    """For a source of one part: the position of each code of a column, with NaN last. They are kept between passes."""

    def blocks(self, part: Part, tally: Tally, size: int | None = None) -> Iterator[Rows]:
        """Yield the complete rows of positive weight, and count the others in `tally`."""
        names = [*self.names, *filter(None, (self.weights, self.cluster))]
        columns = [part[name] for name in names]
        recode = [
            (i, self._recoder(names[i], column))
            for i, column in enumerate(columns)
            if names[i] in self.codes or isinstance(column, Labels)
        ]
        arrays = [column.codes if isinstance(column, Labels) else column for column in columns]
        size = size or max(_BLOCK_CELLS // len(names), 4096 if len(names) < 1000 else 1024)
        for start in steps(range(0, column_length(columns[0]), size), "block of rows"):
            values = np.array([array[start : start + size] for array in arrays], dtype=float).T
            for i, recoder in recode:
                values[:, i] = recoder(values[:, i])
            if tally.watch:
                low, high = values.min(axis=0), values.max(axis=0)
                finite = isfinite(np.vdot(low, high))
                tally.widen(*((low, high) if finite else (np.fmin.reduce(values), np.fmax.reduce(values))))
            else:
                finite = isfinite(np.vdot(values.T, values.T))  # the quickest test; a false alarm costs only time
            rows = self._split(values if finite else _complete(values, names, tally, self.may_be_missing))
            tally.kept += rows.size
            tally.weight += rows.size if rows.weights is None else float(rows.weights.sum())
            if rows.size:
                yield rows

    def _recoder(self, name: str, column: Labels | NDArray[Any]) -> Any:
        positions = self.codes.get(name, {})
        if isinstance(column, Labels):
            tables = {} if self.tables is None else self.tables
            if name not in tables:
                if name not in self.codes and (column.codes >= 0).any():
                    raise mixed_types(name)
                tables[name] = np.array([*(positions.get(level, -1) for level in column.levels), np.nan])
            table = tables[name]
            return lambda codes: table[codes.astype(np.intp)]
        high = max(positions, default=0)  # a numeric column here has at most two values
        return lambda numbers: np.where(np.isfinite(numbers), (numbers == high) * (len(positions) - 1), numbers)

    def _split(self, values: Array) -> Rows:
        count = len(self.names)
        rows = Rows(values[:, :count], values[:, count] / self.weight_unit if self.weights else None)
        if self.cluster:
            rows = rows._replace(clusters=values[:, -1].astype(np.intp))
        if rows.weights is not None and (rows.weights <= 0).any():
            if (rows.weights < 0).any():
                raise DataError("Some weights are negative. Correct them, or remove those rows.")
            rows = rows.take(rows.weights > 0)
        return rows


def _complete(values: Array, names: list[str], tally: Tally, may_be_missing: tuple[str | None, ...]) -> Array:
    for i in np.flatnonzero(np.isinf(values).any(axis=0)):
        raise DataError(
            f"The column {names[i]!r} holds infinite values, as the logarithm of 0 gives. Correct or remove them."
        )
    missing = np.isnan(values)
    missing[:, [name in may_be_missing for name in names]] = False
    tally.missing.update({name: int(count) for name, count in zip(names, missing.sum(axis=0)) if count})
    complete = ~missing.any(axis=1)
    tally.dropped += int((~complete).sum())
    return take_rows(values, complete)
