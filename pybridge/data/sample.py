"""The columns that an answer uses, typed and checked, with sums over their rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pybridge.data.columns import Column, Labels, check_no_stray_words, mixed_types, sorted_levels
from pybridge.data.missing_codes import MissingCodes, NaValues
from pybridge.data.parts import Part, Source
from pybridge.data.rows import Reader, Rows, Tally
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, require_option
from pybridge.graph.names import Names, as_name, as_names
from pybridge.remedies import Call, Code, Option, say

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
    na_values: NaValues = None
    adjustable: str | None = None
    """The outcome, if the estimator can allow for its gaps. With `missing="adjust"` the rows keep its NaN."""

    def __post_init__(self) -> None:
        require_option("missing", self.missing, ("error", "drop", "adjust"))
        require_option("weight_type", self.weight_type, ("sampling", "frequency"))
        for keyword in "weights", "cluster":
            if (column := getattr(self, keyword)) is not None:
                if not isinstance(column, str | int):
                    raise DataError(Option(keyword), " takes the name of a column. Add the values to the table first.")
                object.__setattr__(self, keyword, as_name(column, DataError))

    def require_no_columns(self) -> None:
        """Raise if an option names a column, for data that have no rows."""
        if self.weights or self.cluster or self.discrete or self.na_values is not None:
            raise QueryError(
                "weights, cluster, discrete and na_values need the rows, not a ",
                Code("Covariance", "covariance()"),
                ". Pass the table.",
            )


class Sample:
    """The columns `names` of `source`. In memory, streamed or distributed, they are read through `fold`."""

    def __init__(
        self, source: Source, names: Iterable[str], options: RowOptions, *, all_discrete: bool = False
    ) -> None:
        self.names = tuple(dict.fromkeys(names))
        self.column = {name: i for i, name in enumerate(self.names)}
        if options.missing == "adjust" and options.adjustable is None:
            raise QueryError(Option("missing", "adjust"), " is offered only by ", Call("estimate"), ".")
        if options.na_values is not None:
            source = source.declaring(MissingCodes.read(options.na_values))
        self.options, self.source, self.tally = options, source, Tally()
        stated = as_names(options.discrete, DataError)
        self.source.require(self.names, " A node that was not measured must be marked as hidden.")
        self.source.require((*stated, *filter(None, (options.weights, options.cluster))))
        self._weights, self._cluster = (
            self._own_name(options.weights, "weights"),
            self._own_name(options.cluster, "cluster"),
        )
        self._wanted = {name: all_discrete or name in stated or name in self.source.categorical for name in self.names}
        self._wanted |= {self._weights: False} if self._weights else {}
        self._wanted |= {self._cluster: True} if self._cluster else {}

        first = self.source.first(self._wanted)
        self.known_levels: dict[str, list[Any]] = {}
        levels = self._labels([name for name, column in first.items() if self._may_hold_labels(column)])
        self._weight_unit = 1.0
        if self._weights in levels:
            raise DataError(f"The weights in {options.weights!r} are not numbers. Convert or correct them.")
        if self._weights and not self.counted:  # their scale means nothing, and squares of it could overflow
            largest = np.nanmax(np.asarray(first[self._weights], float)[:1024], initial=0)
            self._weight_unit = largest if 0 < largest < np.inf else 1.0
        self._reader = self._reader_of(levels)
        kinds = dict.fromkeys(levels, "discrete")
        found = self._survey(first, levels)
        kinds |= {name: "binary" for name in found if name not in levels}
        self._reader = self._reader_of(levels | found)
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
        if self.tally.dropped and self.options.missing != "drop":
            raise self._missing_values()
        if not total:
            raise DataError("The data have no rows to use: none is complete and of positive weight.")
        return total[0]

    def fold_columns(self, names: Sequence[str], summarise: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        """Fold over the same rows, with `names` as the first columns. Others are read only to drop incomplete rows."""
        read = dict.fromkeys((*names, *self.names) if self.options.missing == "drop" else names)
        total, tally = self._fold(replace(self._reader, names=tuple(read)), summarise, merge)
        if not total or (tally.dropped and self.options.missing != "drop"):
            self.fold(lambda rows: None, lambda a, b: None)  # raises, with the counts of all columns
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

    def _missing_values(self) -> DataError:
        shown = {name.partition("\0")[0]: n for name, n in self.tally.missing.items()}
        counts = ", ".join(f"{count:,} in {name!r}" for name, count in sorted(shown.items()))
        drop = Option("missing", "drop")
        if shown.keys() == {self.options.adjustable}:
            advice = say(
                "Pass ",
                Option("missing", "adjust"),
                " to allow for outcomes that are missing more often in some kinds of row. ",
                drop,
                " answers only for the rows that have one.",
            )
        else:
            advice = say("Fill them in, or pass ", drop, " for an answer about the complete rows alone.")
        return DataError(f"Values are missing: {counts}. ", advice)

    def _own_name(self, column: str | None, role: str) -> str | None:
        """A second name for a column that has another role too, in which it may be read differently."""
        if column is None or (column not in self.names and self.options.weights != self.options.cluster):
            return column
        self.source = self.source.aliased(column, f"{column}\0{role}")
        return f"{column}\0{role}"

    def _may_hold_labels(self, column: Column) -> bool:
        """A first part that is empty, or all missing, does not show a column's type."""
        return isinstance(column, Labels) or not (self.source.in_memory or (column == column).any())

    def _reader_of(self, levels: dict[str, list[Any]]) -> Reader:
        codes = {name: {level: i for i, level in enumerate(found)} for name, found in levels.items()}
        kept = self.options.adjustable if self.options.missing == "adjust" else None
        return Reader(self.names, codes, self._weights, self._cluster, self._weight_unit, kept)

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
        parts = list(self.source.map({name: self._wanted[name] for name in names}, _levels_in_part))
        found = {}
        for name in names:
            seen = [levels for part in parts if (levels := part.get(name))]
            if seen:
                if len(seen) < sum(name in part for part in parts):
                    raise mixed_types(name)
                present = {level for levels in seen for level in levels.used}
                agreed = seen[0].declared if all(levels.declared == seen[0].declared for levels in seen) else []
                self.known_levels[name] = agreed or sorted_levels(list(present))
                found[name] = [level for level in self.known_levels[name] if level in present]
                if not (self._wanted[name] or seen[0].declared):
                    check_no_stray_words(name, found[name])
        return found

    def _survey(self, first: Part, labels: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """Find the numeric columns with at most two values, and the labels of the rows that count."""
        head = next(self._reader.blocks(first, Tally(), size=64), None)
        doubtful = self.names
        if head is not None:
            x = head.values
            between = ((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0)
            doubtful = tuple(name for name, many in zip(self.names, between.tolist()) if not many or name in labels)
        if not (self.options.missing == "drop" or self.options.weights):
            doubtful = tuple(name for name in doubtful if name not in labels)
        if not doubtful:
            return {}
        columns = [(i, name in labels) for i, name in enumerate(doubtful)]
        distinct = self.fold_columns(doubtful, partial(_distinct, columns), partial(_merge_distinct, columns))
        found = {}
        for name, values in zip(doubtful, distinct):
            if name in labels:
                found[name] = [labels[name][int(code)] for code in sorted(values)]
            elif len(values) <= 2:
                found[name] = [int(v) if v.is_integer() and abs(v) < 1e15 else v for v in sorted(values)]
        return found


def _fold_part(
    reader: Reader, summarise: Callable[[Rows], T], merge: Callable[[T, T], T], size: int | None, part: Part
) -> tuple[list[T], Tally]:
    tally = Tally()
    summaries = map(summarise, reader.blocks(part, tally, size))
    return [reduce(merge, summaries, first) for first in summaries], tally


class _Levels(NamedTuple):
    declared: list[Any]
    used: list[Any]


def _levels_in_part(part: Part) -> dict[str, _Levels | None]:
    """The levels of each column of labels, and None for one of numbers. One with no values is left out."""
    found: dict[str, _Levels | None] = {}
    for name, column in part.items():
        if isinstance(column, Labels):
            used = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.levels) + 1)[1:]
            if used.any():
                declared = list(column.levels) if column.declared else []
                found[name] = _Levels(declared, [level for level, count in zip(column.levels, used) if count])
        elif not np.isnan(column).all():
            found[name] = None
    return found


def _distinct(columns: list[tuple[int, bool]], rows: Rows) -> list[set[float]]:
    """Each column's distinct values: all of them for labels, and no more than three for numbers."""
    found: list[set[float]] = []
    for column, labelled in columns:
        x = rows.values[:, column]
        x = x[x == x] if np.isnan(x.min()) else x
        if labelled or not len(x):
            found.append(set(np.flatnonzero(np.bincount(x.astype(np.intp))).tolist()))
        else:
            low, high = float(x.min()), float(x.max())
            found.append({low, high, *x[(x > low) & (x < high)][:1].tolist()})
    return found


def _merge_distinct(
    columns: list[tuple[int, bool]], left: list[set[float]], right: list[set[float]]
) -> list[set[float]]:
    return [a | b if labelled or len(a) < 3 else a for (_, labelled), a, b in zip(columns, left, right)]
