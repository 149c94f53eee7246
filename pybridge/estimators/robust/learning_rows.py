"""The rows that models learn from: all of a small table, and a bounded share of a large one.

Rows are picked by their position, so a table gives the same ones from memory, from Parquet and on Dask.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.models.learners.crossfit import LEARNING_ROWS

_LEARNING_CELLS = 5_000_000
_ROWS_PER_LEVEL = 60
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # its multiples spread evenly, and follow no period of the rows


class Picker(NamedTuple):
    """Picks the share `rates[k]` of the rows in stratum k. `starts` has the position of each block, by its digest."""

    strata: Sequence[tuple[int, int]]
    rates: Array
    starts: dict[bytes, int]

    def rate(self, rows: Rows) -> Array:
        return self.rates[_stratum(self.strata, rows)]

    def pick(self, rows: Rows) -> tuple[Index, Index]:
        """The picked rows' positions in their block, and in the table."""
        start = self.starts[_digest(rows)]
        luck = np.arange(start, start + rows.size, dtype=np.uint64) * _GOLDEN / 2.0**64
        picked = np.flatnonzero(luck <= self.rate(rows))
        return picked, start + picked


class LearningRows(NamedTuple):
    """With a `picker`, `rows` are those at `positions`, and their weights make up for the others."""

    rows: Rows
    picker: Picker | None = None
    positions: Index | None = None

    @property
    def copies(self) -> Array:
        """How many of the table's rows each stands for."""
        return 1 / self.picker.rate(self.rows) if self.picker else np.ones(self.rows.size)

    def find(self, block: Rows) -> tuple[Index, Index]:
        """Which rows of a block of the table were learned from, and their places in `rows`."""
        assert self.picker is not None
        assert self.positions is not None
        picked, positions = self.picker.pick(block)
        return picked, np.searchsorted(self.positions, positions)


def learning_rows(sample: Sample, treatments: Sequence[str]) -> LearningRows:
    """Pick rows so that a rare level of the discrete `treatments` is kept whole."""
    most = min(LEARNING_ROWS, max(_LEARNING_CELLS // len(sample.names), 10_000))
    most = max(most, *(_ROWS_PER_LEVEL * len(variable.levels) for variable in sample.variables.values()))
    strata, size = [], 1
    for name in treatments:
        if (levels := len(sample.variables[name].levels)) and size * levels <= 4096:
            strata.append((sample.column[name], levels))
            size *= levels
    blocks = sample.fold(partial(_survey, strata, size), list.__iadd__)
    counts = np.sum([count for _, count in blocks], axis=0)
    if counts.sum() <= most:
        return LearningRows(sample.collect())
    starts = np.cumsum([0, *(count.sum() for _, count in blocks)]).tolist()
    least = most / 5 / np.count_nonzero(counts)
    rates = np.minimum(np.maximum(most / counts.sum(), least / np.maximum(counts, 1)), 1)
    picker = Picker(strata, rates, {digest: start for (digest, _), start in zip(blocks, starts)})
    picked = sample.fold(partial(_picked, picker), list.__iadd__)
    rows, positions = Rows.join([rows for rows, _ in picked]), np.concatenate([places for _, places in picked])
    order = np.argsort(positions, kind="stable")  # blocks that are alike share their positions
    rows = rows.take(order)
    return LearningRows(rows._replace(weights=rows.full_weights / picker.rate(rows)), picker, positions[order])


def _survey(strata: Sequence[tuple[int, int]], size: int, rows: Rows) -> list[tuple[bytes, Index]]:
    return [(_digest(rows), np.bincount(_stratum(strata, rows), minlength=size))]


def _picked(picker: Picker, rows: Rows) -> list[tuple[Rows, Index]]:
    picked, positions = picker.pick(rows)
    return [(rows.take(picked), positions)]


def _stratum(strata: Sequence[tuple[int, int]], rows: Rows) -> Index:
    codes = np.zeros(rows.size, np.intp)
    for column, levels in strata:
        codes = codes * levels + np.nan_to_num(rows.values[:, column]).astype(np.intp)
    return codes


def _digest(rows: Rows) -> bytes:
    return hashlib.sha1(np.ascontiguousarray(rows.values.T).data, usedforsecurity=False).digest()
