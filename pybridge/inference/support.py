"""How many rows or clusters stand behind each level of a treatment.

Robust errors learn a level's variance from its own rows. A comparison with a rare level so has few
degrees of freedom, however large the sample, and none if the level has one row or one cluster.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample

_ENOUGH = 30

Level = tuple[str, int]
Freedom = float | tuple[float, ...] | None
"""Degrees of freedom: for all terms, for each, or None for the normal distribution."""
_Select = Callable[[Rows], tuple[Rows, Index]]


class Support:
    """The counts behind the levels `compared`, within `subgroup`. Without a sample, nothing is counted."""

    def __init__(
        self,
        sample: Sample | None,
        compared: Iterable[Iterable[Level]],
        subgroup: Mapping[str, float],
        df: float | None,
    ) -> None:
        self._sample, self._subgroup, self._df = sample, subgroup, df
        names = dict.fromkeys(name for levels in compared for name, _ in levels if sample and name in sample.column)
        self._counts = _count(sample, list(names), subgroup) if sample and names else {}
        self.warnings: list[str] = []

    def limit(self, compared: Sequence[Sequence[Level]]) -> tuple[Mask, Freedom]:
        """Return which terms have no error, and the degrees of freedom that the levels `compared` in each allow."""
        sample, df, lost, limits = self._sample, self._df, np.zeros(len(compared), bool), []
        if not (sample and self._counts):
            return lost, df
        for i, levels in enumerate(compared):
            counts = [(self._counts[name][level], name, level) for name, level in levels if name in self._counts]
            count, name, level = min(counts, default=(np.inf, "", 0))
            limits.append(min(count - 1, df or np.inf) if 2 <= count < _ENOUGH else df)
            if count < 2:
                lost[i], label = True, sample.variables[name].label(level)
                unit = ("clusters" if sample.options.cluster else "rows") + " in the subgroup" * bool(self._subgroup)
                warning = f"Fewer than two {unit} have {name} = {label}, so its terms have no standard error."
                self.warnings += [warning] * (warning not in self.warnings)
        return lost, limits[0] if len(set(limits)) == 1 else tuple(limit or sample.n for limit in limits)


def _count(sample: Sample, names: list[str], subgroup: Mapping[str, float]) -> dict[str, list[float]]:
    read = tuple(dict.fromkeys([*names, *subgroup]))
    sizes = [len(sample.variables[name].levels) for name in names]
    starts = np.cumsum([0, *sizes])
    select = partial(_levels_inside, starts, [(read.index(name), level) for name, level in subgroup.items()])
    if sample.options.cluster:
        pairs = sample.fold_columns(read, partial(_clusters, select), _merge_clusters)
        counts = np.bincount(pairs[0], minlength=starts[-1]).astype(float)
    else:
        counts = sample.fold_columns(read, partial(_rows, select, starts[-1], sample.counted), operator.add)
    return {name: part.tolist() for name, part in zip(names, np.split(counts, starts[1:]))}


def _levels_inside(starts: Index, subgroup: list[tuple[int, float]], rows: Rows) -> tuple[Rows, Index]:
    """The subgroup's rows, and their levels, numbered through all treatments."""
    for column, level in subgroup:
        rows = rows.take(rows.values[:, column] == level)
    return rows, rows.values[:, : len(starts) - 1].astype(np.intp) + starts[:-1]


def _rows(select: _Select, size: int, counted: bool, rows: Rows) -> Array:
    rows, levels = select(rows)
    return np.bincount(
        levels.ravel("F"), np.tile(rows.full_weights, levels.shape[1]) if counted else None, size
    ).astype(float)


def _clusters(select: _Select, rows: Rows) -> Index:
    rows, levels = select(rows)
    assert rows.clusters is not None
    return _merge_clusters(np.array([levels.ravel("F"), np.tile(rows.clusters, levels.shape[1])]))


def _merge_clusters(*pieces: Index) -> Index:
    """Distinct pairs of a level and a cluster: no more for a level than are enough."""
    levels, clusters = np.hstack(pieces)
    levels, clusters = np.divmod(np.unique((levels << 40) + clusters), 1 << 40)
    return np.array([levels, clusters])[:, np.arange(len(levels)) - np.searchsorted(levels, levels) < _ENOUGH]
