"""The table of a network's units, and their ids."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.columns import Column, Labels
from pybridge.data.missing_codes import NaValues
from pybridge.data.parts import Source
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.errors import DataError
from pybridge.graph.names import Names
from pybridge.io.opening import open_source
from pybridge.io.ties.ids import Roster
from pybridge.remedies import Option


class Units(NamedTuple):
    """One row for each unit, none dropped. `values` holds numbers or the positions of levels, and NaN."""

    roster: Roster
    variables: dict[str, Variable]
    values: dict[str, Array]
    notes: tuple[str, ...] = ()

    @property
    def ids(self) -> pd.Index[Any]:
        return self.roster.ids


class RowNamed(NamedTuple):
    """Data from R, whose rows are counted from 1 unless they have names."""

    data: Any
    row_names: Any


def read_units(
    data: Any,
    names: Iterable[str],
    unit: str | None,
    missing: str,
    discrete: Names | None,
    na_values: NaValues = None,
) -> Units:
    """Read the columns `names`, and the ids from the column `unit` or else from the index."""
    first_row, index = 0, None
    if isinstance(data, RowNamed):
        first_row, data, index = 1, data.data, data.row_names
    source = open_source(data, text=[unit or ""])
    variables, values, notes = {}, {}, []
    for name in names:
        sample = Sample(source, [name], RowOptions("drop", discrete=discrete, na_values=na_values))
        variables[name], values[name] = sample.variables[name], sample.with_gaps(name)
        notes += sample.notes
    if len(lengths := {len(column) for column in values.values()}) > 1:
        raise DataError("The columns differ in length. Give one value for each unit.")
    absent = [f"{count:,} in {name!r}" for name in sorted(values) if (count := np.isnan(values[name]).sum())]
    if absent and missing == "error":
        raise DataError(
            f"Values are missing: {', '.join(absent)}. Fill them in, or pass ",
            Option("missing", "drop"),
            " to leave out of each fit the units whose own or neighbours' values are missing.",
        )
    from_file = isinstance(data, str | os.PathLike)
    data = getattr(source, "frame", None) if from_file else data
    if isinstance(data, pd.DataFrame) and not (from_file and isinstance(data.index, pd.RangeIndex)):
        index = data.index
    elif isinstance(data, Mapping):
        index = next((data[name].index for name in values if isinstance(data.get(name), pd.Series)), index)
    if unit is not None and (unit in source or unit != getattr(index, "name", None)):
        return Units(Roster(_ids(source, unit), unit), variables, values, tuple(dict.fromkeys(notes)))
    if index is None:
        index = pd.RangeIndex(first_row, first_row + lengths.pop())
    unused = [name for name in source.names if name not in values] if source.in_memory and unit is None else []
    roster = Roster(index if isinstance(index, pd.Index) else pd.Index(index), unit, data, unused)
    return Units(roster, variables, values, tuple(dict.fromkeys(notes)))


def _parts(source: Source, name: str, *, as_labels: bool) -> list[Column]:
    return list(source.map({name: as_labels}, lambda part: part[name]))


def _ids(source: Source, name: str) -> pd.Index[Any]:
    source.require([name])
    parts = [
        pd.Index(part.levels, tupleize_cols=False).take(part.codes) if (part.codes >= 0).all() else None
        for part in _parts(source, name, as_labels=True)
        if isinstance(part, Labels)
    ]
    if len(known := [part for part in parts if part is not None]) < len(parts):
        raise DataError(f"Some ids are missing in the column {name!r}. Give every unit an id.")
    ids: pd.Index[Any] = known[0].append(known[1:])
    return ids.rename(name)
