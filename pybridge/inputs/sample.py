"""The columns that an answer uses, typed and checked, with sums over their rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from pybridge.errors import DataError, require_option
from pybridge.graph.names import Names, as_name, as_names
from pybridge.inputs.columns import Labels, check_no_stray_words, sorted_levels
from pybridge.inputs.rows import Reader, Rows, Tally
from pybridge.inputs.sources import Part, open_source
from pybridge.inputs.variables import Variable

T = TypeVar("T")
MAX_COLLECTED_BYTES = 2 << 30


@dataclass(frozen=True)
class RowOptions:
    """The keywords, shared by all estimators, that say how rows and columns count."""

    missing: str = "error"
    weights: str | None = None
    weight_type: str = "sampling"
    cluster: str | None = None
    discrete: Names | None = None

    def __post_init__(self) -> None:
        require_option("missing", self.missing, ("error", "drop"))
        require_option("weight_type", self.weight_type, ("sampling", "frequency"))
        for keyword in "weights", "cluster":
            if (column := getattr(self, keyword)) is not None:
                if not isinstance(column, str | int):
                    raise DataError(f"{keyword}= takes the name of a column. Add the values to the table first.")
                object.__setattr__(self, keyword, as_name(column, DataError))


class Sample:
    """The columns `names` of `data`. In memory, streamed or distributed, they are read through `fold`."""

    def __init__(self, data: Any, names: Iterable[str], options: RowOptions, *, all_discrete: bool = False) -> None:
        self.names = tuple(dict.fromkeys(names))
        self.line = {name: i for i, name in enumerate(self.names)}
        self.options, self.source, self.tally = options, open_source(data), Tally()
        stated = as_names(options.discrete, DataError)
        self.source.require((*self.names, *stated, *filter(None, (options.weights, options.cluster))))
        self._cluster = options.cluster
        if options.cluster and options.cluster in (*self.names, options.weights):
            self.source, self._cluster = self.source.aliased(options.cluster, _CLUSTER), _CLUSTER
        self._wanted = {name: all_discrete or name in stated for name in self.names}
        self._wanted |= {options.weights: False} if options.weights else {}
        self._wanted |= {self._cluster: True} if self._cluster else {}

        first = self.source.first(self._wanted)
        if options.weights and isinstance(first[options.weights], Labels):
            raise DataError(f"The weights in {options.weights!r} are not numbers. Convert or correct them.")
        levels = self._labels([name for name, column in first.items() if isinstance(column, Labels)])
        self._reader = self._reader_of(self.names, levels)
        kinds = dict.fromkeys(levels, "discrete")
        found = self._survey(first, levels)
        kinds |= {name: "binary" for name in found if name not in levels}
        self._reader = self._reader_of(self.names, levels | found)
        levels |= found
        self.variables = {n: Variable(n, kinds.get(n, "continuous"), tuple(levels.get(n, ()))) for n in self.names}

    @property
    def n(self) -> float:
        """The number of observations, known after a `fold`: rows, or the sum of frequency weights."""
        return self.tally.weight if self.counted else self.tally.kept

    @property
    def counted(self) -> bool:
        """Whether the weights are counts."""
        return self.options.weights is not None and self.options.weight_type == "frequency"

    def fold(self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T], size: int | None = None) -> T:
        """Summarise each block of at most `size` rows, and merge the summaries in the order of the rows."""
        total, self.tally = self._fold(self._reader, summarise, merge, size)
        if self.tally.dropped and self.options.missing == "error":
            shown = {name.replace(_CLUSTER, self.options.cluster or ""): n for name, n in self.tally.missing.items()}
            counts = ", ".join(f"{count:,} in {name!r}" for name, count in sorted(shown.items()))
            raise DataError(f"Values are missing: {counts}. Fill them in, or pass missing='drop' to drop those rows.")
        if not total:
            raise DataError("The data have no rows to use: none is complete and of positive weight.")
        return total[0]

    def collect(self) -> Rows:
        """Return all rows as one block."""

        def merge(left: list[Rows], right: list[Rows]) -> list[Rows]:
            left += right
            if not self.source.in_memory and len(left) * left[0].values.nbytes > MAX_COLLECTED_BYTES:
                raise DataError(
                    f"This estimator holds the used columns in memory, and they exceed {MAX_COLLECTED_BYTES >> 30} "
                    "GiB. Load the table yourself, or use G-regression or cell frequencies with robust errors."
                )
            return left

        return Rows.join(self.fold(lambda rows: [rows], merge))

    def diagnostics(self) -> dict[str, Any]:
        """Say how rows and variables were treated."""
        said: dict[str, Any] = {"variables": {name: v.describe() for name, v in self.variables.items()}}
        said["dropped_rows"] = self.tally.dropped
        if self.source.respelt:
            said["columns"] = ", ".join(f"{column!r} as {name!r}" for name, column in self.source.respelt.items())
        if self.options.weights:
            said["weights"] = f"{self.options.weights} ({self.options.weight_type})"
        return said

    def _reader_of(self, names: Iterable[str], levels: dict[str, list[Any]]) -> Reader:
        codes = {name: {level: i for i, level in enumerate(found)} for name, found in levels.items()}
        return Reader(tuple(names), codes, self.options.weights, self._cluster)

    def _fold(
        self, reader: Reader, summarise: Callable[[Rows], T], merge: Callable[[T, T], T], size: int | None = None
    ) -> tuple[list[T], Tally]:
        wanted = {name: self._wanted[name] for name in (*reader.names, reader.weights, reader.cluster) if name}
        total: list[T] = []
        tally = Tally()
        for summary, seen in self.source.map(wanted, partial(_fold_part, reader, summarise, merge, size)):
            total = [reduce(merge, total + summary)] if total or summary else []
            tally.add(seen)
        return total, tally

    def _labels(self, names: list[str]) -> dict[str, list[Any]]:
        """The levels of the columns that hold labels: in their declared order, else sorted."""
        if not names:
            return {}
        order: dict[str, dict[Any, None]] = {name: {} for name in names}
        present: dict[str, set[Any]] = {name: set() for name in names}
        declared = dict.fromkeys(names, True)
        for part in self.source.map({name: self._wanted[name] for name in names}, _levels_in_part):
            for name, (levels, used, is_declared) in part.items():
                order[name].update(dict.fromkeys(levels))
                present[name].update(used)
                declared[name] &= is_declared
        found = {name: [level for level in order[name] if level in present[name]] for name in names}
        for name in names:
            if not declared[name]:
                found[name] = sorted_levels(found[name])
                if not self._wanted[name]:
                    check_no_stray_words(name, found[name])
        return found

    def _survey(self, first: Part, labels: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """Find the numeric columns with at most two values, and the labels of the rows that count."""
        head = next(self._reader.blocks(first, Tally(), size=64), None)
        doubtful = self.names
        if head is not None:
            x = head.values
            between = ((x > x.min(axis=1, keepdims=True)) & (x < x.max(axis=1, keepdims=True))).any(axis=1)
            doubtful = tuple(name for name, many in zip(self.names, between.tolist()) if not many or name in labels)
        if not (self.options.missing == "drop" or self.options.weights):
            doubtful = tuple(name for name in doubtful if name not in labels)
        if not doubtful:
            return {}
        read = self.names if self.options.missing == "drop" else doubtful
        lines = [(read.index(name), name in labels) for name in doubtful]
        merge = partial(_merge_distinct, lines)
        total, tally = self._fold(self._reader_of(read, labels), partial(_distinct, lines), merge)
        if not total or (tally.dropped and self.options.missing == "error"):
            self.fold(lambda rows: None, lambda a, b: None)  # raises, with the counts of all columns
        found = {}
        for name, values in zip(doubtful, total[0]):
            if name in labels:
                found[name] = [labels[name][int(code)] for code in sorted(values)]
            elif len(values) <= 2:
                found[name] = [int(v) if v.is_integer() and abs(v) < 1e15 else v for v in sorted(values)]
        return found


_CLUSTER = "\0cluster"  # a column can be both a variable and the cluster


def _fold_part(
    reader: Reader, summarise: Callable[[Rows], T], merge: Callable[[T, T], T], size: int | None, part: Part
) -> tuple[list[T], Tally]:
    tally = Tally()
    summaries = map(summarise, reader.blocks(part, tally, size))
    return [reduce(merge, summaries, first) for first in summaries], tally


def _levels_in_part(part: Part) -> dict[str, tuple[list[Any], list[Any], bool]]:
    found = {}
    for name, column in part.items():
        if isinstance(column, Labels):
            used = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.levels) + 1)[1:]
            found[name] = list(column.levels), [v for v, n in zip(column.levels, used) if n], column.declared
        elif not np.isnan(column).all():
            raise DataError(f"The column {name!r} holds numbers in some parts and text in others. Give it one type.")
    return found


def _distinct(lines: list[tuple[int, bool]], rows: Rows) -> list[set[float]]:
    """Each line's distinct values: all of them for labels, and no more than three for numbers."""
    found: list[set[float]] = []
    for line, labelled in lines:
        x = rows.values[line]
        if labelled:
            found.append(set(np.flatnonzero(np.bincount(x.astype(np.intp))).tolist()))
        else:
            low, high = float(x.min()), float(x.max())
            found.append({low, high, *x[(x > low) & (x < high)][:1].tolist()})
    return found


def _merge_distinct(lines: list[tuple[int, bool]], left: list[set[float]], right: list[set[float]]) -> list[set[float]]:
    return [a | b if labelled or len(a) < 3 else a for (_, labelled), a, b in zip(lines, left, right)]
