"""The table of a network's units, and their ids."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.columns import Column, Labels
from pybridge.data.missing_codes import MissingCodes, NaValues
from pybridge.data.parts import Source
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.errors import DataError
from pybridge.graph.names import Names
from pybridge.io.opening import open_source
from pybridge.io.tables.table_files import read_table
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
    if from_file := isinstance(data, str | os.PathLike) and os.path.isfile(os.path.expanduser(data)):
        data = read_table(data, text=[unit or ""])
    source = open_source(data)
    source.from_file |= from_file
    declared = source.declaring(MissingCodes.read(na_values))
    variables, values = {}, {}
    for name in names:
        declared.require([name])
        if all(map(_is_empty, _parts(declared, name, as_labels=False))):
            raise DataError(f"The column {name!r} has no values. Fill it in, or leave it out.")
        sample = Sample(source, [name], RowOptions("drop", discrete=discrete, na_values=na_values))
        variables[name] = variable = sample.variables[name]
        parts = _parts(declared, name, as_labels=variable.kind == "discrete")
        values[name] = np.concatenate([_positions(part, variable) for part in parts])
        if np.isinf(values[name]).any():
            raise DataError(f"The column {name!r} holds infinite values. Correct or remove them.")
    if len(lengths := {len(column) for column in values.values()}) > 1:
        raise DataError("The columns differ in length. Give one value for each unit.")
    absent = [f"{count:,} in {name!r}" for name in sorted(values) if (count := np.isnan(values[name]).sum())]
    if absent and missing == "error":
        raise DataError(
            f"Values are missing: {', '.join(absent)}. Fill them in, or pass ",
            Option("missing", "drop"),
            " to leave out of each fit the units whose own or neighbours' values are missing.",
        )
    if isinstance(data, pd.DataFrame) and not (from_file and isinstance(data.index, pd.RangeIndex)):
        index = data.index
    elif isinstance(data, Mapping):
        index = next((data[name].index for name in values if isinstance(data.get(name), pd.Series)), index)
    if unit is not None and (unit in source or unit != getattr(index, "name", None)):
        return Units(Roster(_ids(source, unit), unit), variables, values)
    if index is None:
        index = pd.RangeIndex(first_row, first_row + lengths.pop())
    unused = [name for name in source.names if name not in values] if source.in_memory and unit is None else []
    roster = Roster(index if isinstance(index, pd.Index) else pd.Index(index), unit, data, unused)
    return Units(roster, variables, values)


def _parts(source: Source, name: str, *, as_labels: bool) -> list[Column]:
    return list(source.map({name: as_labels}, lambda part: part[name]))


def _is_empty(column: Column) -> bool:
    return bool((column.codes < 0).all() if isinstance(column, Labels) else np.isnan(column).all())


def _positions(column: Column, variable: Variable) -> Array:
    if isinstance(column, Labels):
        position = {level: i for i, level in enumerate(variable.levels)}
        table: Array = np.array([*(position.get(level, np.nan) for level in column.levels), np.nan])
        return table.take(column.codes)
    numbers = column.astype(float)
    if variable.continuous:
        return numbers
    return np.where(np.isfinite(numbers), numbers != variable.levels[0], numbers)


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
    return ids
