"""The columns that an answer uses, typed and checked, with sums over their rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from pybridge.arrays import Array
from pybridge.data.columns import Column, Days, Durations, Labels, mixed_types
from pybridge.data.dates import date_text
from pybridge.data.doubts import check_ranges, heed_labels
from pybridge.data.levels import Meaning, Seen, interpret
from pybridge.data.missing_codes import MissingCodes, NaValues
from pybridge.data.part_summaries import distinct_values, ends_of_columns, labels_in_part, merge_distinct, ranks_of_ids
from pybridge.data.parts import Part, Source, plain_name
from pybridge.data.rows import Reader, Rows, Tally
from pybridge.data.stray_codes import Ends
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, require_option
from pybridge.graph.names import Names, as_name, as_names
from pybridge.remedies import Call, Code, Option, say

T = TypeVar("T")
MAX_COLLECTED_BYTES = 2 << 30
_SAS_ZERO = 16.0**-65  # what pandas.read_sas makes of 0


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
    follow_up: tuple[str, ...] = ()
    """Further columns that are lost when a unit drops out, and keep their NaN likewise."""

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
            raise QueryError(
                Option("missing", "adjust"), " is offered only by ", Call("estimate"), " and ", Call("mediation"), "."
            )
        if options.na_values is not None:
            spared = tuple(name for name in (options.weights, options.cluster) if name not in self.column)
            source = source.declaring(MissingCodes.read(options.na_values, spared))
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

        self.notes: list[str] = []
        """What the result must say of how the columns were read."""
        self.known_levels: dict[str, list[Any]] = {}
        self._unchecked: set[str] = set()
        first = self.source.first(self._wanted)
        self._dates = {name for name, column in first.items() if type(column) is Days}
        self.notes += [f"{name!r} is counted in days." for name, column in first.items() if type(column) is Durations]
        ranks = ranks_of_ids(first[self._cluster]) if self._cluster and self.source.in_memory else None
        self._ranked = {self._cluster: ranks} if self._cluster and ranks is not None else {}
        levels = self._labels(
            [n for n, column in first.items() if self._may_hold_labels(column) and n not in self._ranked]
        )
        self._head = first = first if not self.source.meanings else self.source.first(self._wanted)
        self._weight_unit = 1.0
        if self._weights in levels:
            raise DataError(f"The weights in {options.weights!r} are not numbers. Convert or correct them.")
        if self._weights and not self.counted:  # their scale means nothing, and squares of it could overflow
            largest = np.nanmax(np.asarray(first[self._weights], float)[:1024], initial=0)
            self._weight_unit = largest if 0 < largest < np.inf else 1.0
        self._reader = self._reader_of(levels)
        if self.source.declared:
            self.notes += heed_labels(self.source, first, levels, self.names, stated)
        kinds = dict.fromkeys(levels, "discrete")
        found = self._survey(first, levels)
        kinds |= {name: "binary" for name in found if name not in levels}
        if found:
            levels |= found
            self._reader = self._reader_of(levels)
        self.variables = {n: self._variable(n, kinds.get(n, "continuous"), levels.get(n, ())) for n in self.names}
        self.notes += [f"The dates in {n!r} are a quantity, in days." for n in sorted(self._dates - levels.keys())]
        self._unchecked = set(self.names).difference(levels, self._dates, self.source.missing_codes.literal)

    @property
    def n(self) -> float:
        """The number of observations, known after a `fold`: rows, or the sum of frequency weights."""
        return self.tally.weight if self.counted else self.tally.kept

    @property
    def counted(self) -> bool:
        """Whether the weights are counts."""
        return self.options.weights is not None and self.options.weight_type == "frequency"

    @property
    def most_clusters(self) -> int:
        """How many clusters are numbered. Some may have no rows that count."""
        name = self._cluster or ""
        ranks = self._ranked.get(name)
        return len(self._reader.codes.get(name, ())) if ranks is None else int(np.fmax.reduce(ranks, initial=-1)) + 1

    def fold(self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T], size: int | None = None) -> T:
        """Summarise each block of at most `size` rows, and merge the summaries in the order of the rows."""
        total, self.tally = self._fold(self._reader, summarise, merge, size)
        if self.tally.dropped and self.options.missing != "drop":
            raise self._missing_values()
        if not total:
            empty = [plain_name(name) for name, count in self.tally.missing.items() if count == self.tally.dropped]
            cause = f"{empty[0]!r} has no values" if empty else "none is complete and of positive weight"
            raise DataError(f"The data have no rows to use: {cause}.")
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

    def with_gaps(self, name: str) -> Array:
        """Return every row of one column as `fold` would hold it, and NaN where it is missing."""
        reader = replace(self._reader, names=(name,), weights=None, cluster=None, may_be_missing=(name,))
        blocks, _ = self._fold(reader, lambda rows: [rows.values[:, 0]], lambda a, b: a + b)
        if not blocks or np.isnan(column := np.concatenate(blocks[0])).all():
            raise DataError(f"The column {name!r} has no values. Fill it in, or leave it out.")
        return column

    def diagnostics(self) -> dict[str, Any]:
        """Say how rows and variables were treated."""
        said: dict[str, Any] = {"variables": {name: v.describe() for name, v in self.variables.items()}}
        said["dropped_rows"] = self.tally.dropped
        if self.source.respelt:
            said["columns"] = ", ".join(f"{column!r} as {name!r}" for name, column in self.source.respelt.items())
        if self.options.weights:
            said["weights"] = f"{self.options.weights} ({self.options.weight_type})"
        return said | ({"notes": self.notes.copy()} if self.notes else {})

    def _missing_values(self) -> DataError:
        shown = {plain_name(name): n for name, n in self.tally.missing.items()}
        counts = ", ".join(f"{count:,} in {name!r}" for name, count in sorted(shown.items()))
        drop = Option("missing", "drop")
        if shown.keys() <= {self.options.adjustable, *self.options.follow_up}:
            advice = say(
                "Pass ",
                Option("missing", "adjust"),
                " to allow for outcomes that are missing more often in some kinds of row. ",
                drop,
                " answers only for the rows that have one.",
            )
        else:
            advice = say("Fill them in, or pass ", drop, " for an answer about the complete rows alone.")
        causes = [f" {note}" for note in self.notes if note.endswith(" missing.")]
        return DataError(f"Values are missing: {counts}.", *causes, " ", advice)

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
        kept = (self.options.adjustable, *self.options.follow_up) if self.options.missing == "adjust" else ()
        tables = self._ranked.copy() if self.source.in_memory else None
        return Reader(self.names, codes, self._weights, self._cluster, self._weight_unit, kept, tables)

    def _fold(
        self, reader: Reader, summarise: Callable[[Rows], T], merge: Callable[[T, T], T], size: int | None = None
    ) -> tuple[list[T], Tally]:
        wanted = {name: self._wanted[name] for name in (*reader.names, reader.weights, reader.cluster) if name}
        total: list[T] = []
        watch = not self._unchecked.isdisjoint(reader.names)
        tally = Tally()
        for summary, seen in self.source.map(wanted, partial(_fold_part, reader, summarise, merge, size, watch)):
            total = [reduce(merge, total + summary)] if total or summary else []
            tally.add(seen)
        if tally.ranges:
            self._check_codes(reader.names, tally.ranges)
        return total, tally

    def _labels(self, names: list[str]) -> dict[str, list[Any]]:
        """Settle what the columns that hold labels mean, and return the levels of those that stay categories."""
        if not names:
            return {}
        parts = list(self.source.map({name: self._wanted[name] for name in names}, labels_in_part))
        found = {}
        meanings: dict[str, Meaning] = {}
        for name in names:
            if seen := [labels for part in parts if (labels := part.get(name))]:
                column = plain_name(name)
                meaning = interpret(
                    column,
                    Seen.join(seen),
                    as_labels=self._wanted[name],
                    literal=column in self.source.missing_codes.literal,
                    merged=self.source.about(column).spellings,
                )
                self.notes += [note for note in meaning.notes if note not in self.notes]
                self._dates |= {name} if meaning.dates else set()
                meanings |= {name: meaning} if meaning.changes else {}
                if meaning.levels is not None:
                    if len(seen) < sum(name in part for part in parts):
                        raise mixed_types(name)
                    self.known_levels[name], found[name] = meaning.levels, meaning.used
        if meanings:
            self.source = self.source.meaning(meanings)
        return found

    def _check_codes(self, names: Sequence[str], ranges: tuple[Array, Array]) -> None:
        """Each column is checked once, after the first pass that reads it."""

        def ends_of(suspects: list[str]) -> list[Ends]:
            return self.fold_columns(
                suspects, partial(ends_of_columns, len(suspects)), lambda a, b: [*map(Ends.merge, a, b)]
            )

        unchecked, self._unchecked = self._unchecked, set()
        try:
            self.notes += check_ranges(self.source, self._head, names, ranges, unchecked, ends_of)
            unchecked = unchecked.difference(names)
        finally:
            self._unchecked = unchecked

    def _variable(self, name: str, kind: str, levels: Sequence[Any]) -> Variable:
        if kind == "continuous":
            return Variable(name, kind, (), (), name in self._dates)
        if name in self._dates:  # two dates are known by their names
            return Variable(name, "discrete", tuple(date_text(levels)))
        head, codes = self._head[name], tuple(self.source.about(name).labels)
        if isinstance(head, Labels) and head.declared:
            return Variable(name, kind, tuple(levels), codes, ordered=head.ordered, declared=tuple(head.levels))
        return Variable(name, kind, tuple(levels), codes)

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
        distinct = self.fold_columns(doubtful, partial(distinct_values, columns), partial(merge_distinct, columns))
        found = {}
        for name, values in zip(doubtful, distinct):
            if name in labels:
                found[name] = [labels[name][int(code)] for code in sorted(values)]
            elif len(values) <= 2:
                ordered = [0.0 if v == _SAS_ZERO and v < max(values) else v for v in sorted(values)]
                found[name] = [int(v) if v.is_integer() and abs(v) < 1e15 else v for v in ordered]
        return found


def _fold_part(
    reader: Reader,
    summarise: Callable[[Rows], T],
    merge: Callable[[T, T], T],
    size: int | None,
    watch: bool,
    part: Part,
) -> tuple[list[T], Tally]:
    tally = Tally(watch=watch)
    summaries = map(summarise, reader.blocks(part, tally, size))
    return [reduce(merge, summaries, first) for first in summaries], tally
