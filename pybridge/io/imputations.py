"""Several imputed tables as `data`: in a list, or stacked in one table as mice, SPSS, SAS and Stata save them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybridge.data.columns import Column, Labels
from pybridge.data.derived import DerivedSource
from pybridge.data.parts import Source
from pybridge.data.sources import MemorySource
from pybridge.errors import DataError
from pybridge.io.files import suffix_of
from pybridge.io.tables.r_files import R_FILES
from pybridge.io.tables.statistical_files import STATISTICAL
from pybridge.io.tables.workbooks import WORKBOOKS
from pybridge.remedies import Call

MAX_IMPUTATIONS = 1000
COUNTERS = ".imp", "Imputation_", "_Imputation_", "_mi_m"
"""The columns that number the imputations. The rows with 0 are the data before imputation."""
_WHOLE_TABLES = {".csv", ".tsv", ".txt", *WORKBOOKS, *STATISTICAL, *R_FILES}


def refusal(tables: Sequence[Any]) -> DataError:
    """The error for a function that cannot pool. One that can finds the `tables` in it, with `tables_in`."""
    if len(tables) > MAX_IMPUTATIONS:
        return DataError(f"The data are {len(tables):,} tables, and at most {MAX_IMPUTATIONS:,} are pooled. Use fewer.")
    error = DataError(
        f"The data are {len(tables)} imputed tables. Rubin's rules pool estimates, as those of ",
        Call("estimate"),
        ", but not this result. Run it on each table, and compare the answers.",
    )
    vars(error)["tables"] = list(tables)
    return error


def tables_in(error: DataError) -> list[Any]:
    return list(vars(error).get("tables", ()))


def is_list_of_tables(data: Any) -> bool:
    """Parquet files are the parts of one table, and dicts of single values are rows."""

    def is_table(item: Any) -> bool:
        if isinstance(item, str | os.PathLike):
            return suffix_of(item) in _WHOLE_TABLES
        if isinstance(item, dict):
            return bool(item) and not any(value is None or np.isscalar(value) for value in item.values())
        known = isinstance(item, Source | Mapping) or type(item).__module__.startswith(("rpy2.", "pybridge."))
        return known or hasattr(item, "columns")

    return isinstance(data, list | tuple) and bool(data) and all(map(is_table, data))


def unstacked(source: Source) -> Sequence[Source]:
    """The imputed tables that a source holds, or only itself."""
    counter = next((name for name in COUNTERS if source.has(name)), None)
    if counter is None:
        return [source]
    parts = [*source.map({counter: True}, lambda part: part[counter])]
    numbers = {level for part in parts if isinstance(part, Labels) for level in _in_use(part)}
    if len(numbers) < 2:
        return [source]
    if not isinstance(source, MemorySource):
        raise DataError(
            f"The column {counter!r} numbers imputations, which are pooled in memory. Load the table first."
        )
    (column,) = parts
    assert isinstance(column, Labels)
    before = (0, "0", "Original data")
    codes = [code for code in np.unique(column.codes).tolist() if code >= 0 and column.levels[code] not in before]
    return [DerivedSource(source, np.flatnonzero(column.codes == code)) for code in codes]


def doubt_about(first: Source, second: Source, names: Iterable[str]) -> str | None:
    """Imputed tables agree, row by row, wherever a value was observed. Return a warning if no column does."""
    if not (first.in_memory and second.in_memory):
        return None
    for name in names:
        one, other = (_values(source.first({name: False})[name]) for source in (first, second))
        if len(one) == len(other) and (one != other).mean() < 0.8 * (one != np.roll(other, len(one) // 3)).mean():
            return None
    doubt = (
        "The tables do not hold the same rows in the same order, as imputations of one table would. "
        "If they are parts of one table, join them into one."
    )
    if first.from_file:
        raise DataError(doubt, " If they are imputations, sort them alike, or read them and pass the tables.")
    return doubt


def _values(column: Column) -> Any:
    return pd.Series([*column.levels, None]).to_numpy()[column.codes] if isinstance(column, Labels) else column


def _in_use(column: Labels) -> list[Any]:
    return [column.levels[code] for code in np.unique(column.codes).tolist() if code >= 0]
