"""Tables of cell counts, for the factors of a formula on discrete data."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample

_BLOCK_ROWS = 16_384


class Patterns:
    """The combinations of levels that some variables take in the data. Together they make one axis."""

    def __init__(self, sample: Sample, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._columns = [sample.column[name] for name in names]
        self._sizes = [len(sample.variables[name].levels) for name in names]
        self.codes = np.zeros((1, 0), np.intp)
        if names:
            merge = partial(_distinct, self._sizes)
            self.codes = sample.fold(partial(_distinct_in, self._columns, self._sizes), merge, _BLOCK_ROWS)
        self._index = pd.Index(_keys(self.codes, self._sizes))

    def __len__(self) -> int:
        return len(self.codes)

    def find(self, rows: Rows) -> Index:
        """The pattern of each row."""
        keys = _keys(rows.values[:, self._columns].astype(np.intp), self._sizes)
        return np.asarray(self._index.get_indexer(pd.Index(keys, copy=False)))

    def groups(self, names: Sequence[str]) -> Index:
        """Number the patterns so that those that agree on `names` share a number."""
        at = [self.names.index(name) for name in names]
        return pd.factorize(_keys(self.codes[:, at], [self._sizes[i] for i in at]))[0]


def _keys(codes: Index, sizes: Sequence[int]) -> NDArray[Any]:
    """One hashable value for each row of `codes`."""
    if prod(sizes) < 2**63:
        return codes @ np.cumprod([1, *sizes])[:-1]
    packed = np.ascontiguousarray(codes, dtype=np.min_scalar_type(max(sizes)))
    return packed.view(f"V{packed.shape[1] * packed.itemsize}").ravel().astype(object)


def _distinct(sizes: Sequence[int], *pieces: Index) -> Index:
    codes = np.concatenate(pieces)
    return codes.compress(~pd.Index(_keys(codes, sizes), copy=False).duplicated(), axis=0)


def _distinct_in(columns: list[int], sizes: list[int], rows: Rows) -> Index:
    return _distinct(sizes, rows.values[:, columns].astype(np.intp))


class Cells(NamedTuple):
    """A table that counts the rows at the `fixed` levels, by the `dense` variables and then by group of patterns."""

    grouped: tuple[str, ...]
    dense: tuple[str, ...]
    fixed: tuple[tuple[str, int], ...]


class Counter:
    """Counts many tables in one pass. They lie end to end in one vector, whose last cell takes all other rows."""

    def __init__(self, sample: Sample, patterns: Patterns, tables: Sequence[Cells]) -> None:
        self._column, self._patterns = sample.column, patterns
        self.groups = {names: patterns.groups(names) for names in {table.grouped for table in tables}}
        self.shapes: dict[Cells, tuple[int, ...]] = {}
        self._start: dict[Cells, int] = {}
        self.size = 1
        for table in tables:
            sizes = (len(sample.variables[name].levels) for name in table.dense)
            self.shapes[table] = (*sizes, int(self.groups[table.grouped].max()) + 1)
            self._start[table] = self.size - 1
            self.size += prod(self.shapes[table])
        # Tables that differ only in the level of one variable share no row, so one look-up serves them all.
        self._families: dict[tuple[Cells, str | None], tuple[Index, tuple[int, ...]]] = {}
        for table, shape in self.shapes.items():
            name, level = max(table.fixed, key=lambda pair: len(sample.variables[pair[0]].levels), default=(None, 0))
            family = table._replace(fixed=tuple(pair for pair in table.fixed if pair[0] != name)), name
            if family not in self._families:
                self._families[family] = np.full(len(sample.variables[name].levels) if name else 1, self.size), shape
            self._families[family][0][level] = self._start[table]

    def table(self, vector: NDArray[Any], table: Cells) -> NDArray[Any]:
        """A view of one table in the vector."""
        start, shape = self._start[table], self.shapes[table]
        return vector[..., start : start + prod(shape)].reshape(*vector.shape[:-1], *shape)

    def shares(self, sample: Sample) -> Array:
        """The share of the total weight in each cell."""
        counts: Array = sample.fold(self._count, operator.add, max(_BLOCK_ROWS, self.size // len(self._families)))
        return counts / sample.tally.weight

    def _count(self, rows: Rows) -> Array:
        weights = None if rows.weights is None else np.tile(rows.weights, len(self._families))
        return np.bincount(np.concatenate(self.cells(rows)), weights, self.size).astype(float)

    def cells(self, rows: Rows) -> list[Index]:
        """For each family of tables, the cell that each row falls in."""
        codes, pattern = rows.values.astype(np.intp), self._patterns.find(rows)
        found = []
        for (table, varying), (starts, shape) in self._families.items():
            cell = self.groups[table.grouped][pattern] + starts[codes[:, self._column[varying]] if varying else 0]
            for i, name in enumerate(table.dense, 1):
                cell += codes[:, self._column[name]] * prod(shape[i:])
            for name, level in table.fixed:
                cell = np.where(codes[:, self._column[name]] == level, cell, self.size - 1)
            found.append(np.minimum(cell, self.size - 1, out=cell))
        return found

    def levels_at(self, table: Cells, cell: Sequence[int]) -> Mapping[str, int]:
        """The level of each variable in a cell of a table."""
        pattern = self._patterns.codes[np.argmax(self.groups[table.grouped] == cell[-1])]
        grouped = {name: int(level) for name, level in zip(self._patterns.names, pattern) if name in table.grouped}
        return {**grouped, **dict(zip(table.dense, cell)), **dict(table.fixed)}
