"""The choice of a source for what a user passes as `data`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pybridge.data.parts import Source
from pybridge.data.sources import DaskSource, MemorySource, PandasSource
from pybridge.data.surveys import Survey, with_design
from pybridge.errors import DataError
from pybridge.io.files import suffix_of
from pybridge.io.imputations import is_list_of_tables, refusal, unstacked
from pybridge.io.tables.parquet import ParquetSource
from pybridge.io.tables.stored_types import without_accidental_order
from pybridge.io.tables.table_files import load_table
from pybridge.remedies import Option

READERS: dict[str, Callable[[Any], Any]] = {}
"""How to read the tables of other libraries, by the library's name. Importing `r_compat` adds rpy2."""


def open_source(data: Any, text: Iterable[str] = ()) -> Source:
    """Return the source for one table in any form that the API takes. A file's columns in `text` stay as written."""
    if isinstance(data, Source):
        return data
    tables = _tables(data, list(text))
    if len(tables) > 1:
        raise refusal(tables)
    if isinstance(tables[0], Survey):
        raise DataError(
            "This function cannot use a survey's design. Pass the table, with the design's ",
            Option("weights"),
            " and first-stage ",
            Option("cluster"),
            " where it takes them. Errors that ignore the strata tend to be too large.",
        )
    return tables[0]


def open_survey(data: Any) -> Source | None:
    """Return the source of a survey, or None for other data."""
    if not isinstance(data := _translated(data), Survey):
        return None
    tables = _tables(data, [])
    if len(tables) > 1:
        raise refusal(tables)
    assert isinstance(tables[0], Survey)
    return with_design(tables[0], tables[0].data)


def _translated(data: Any) -> Any:
    read = READERS.get(type(data).__module__.partition(".")[0]) if READERS else None
    return read(data) if read else data


def _tables(data: Any, text: list[str]) -> Sequence[Source | Survey]:
    """One source, or one for each imputation."""
    data = _translated(data)
    if isinstance(data, Source):
        return [data]
    if isinstance(data, Survey):
        is_parquet = isinstance(data.data, str | os.PathLike) and suffix_of(data.data) in (".parquet", ".pq")
        tables = _tables(load_table(data.data, text)[0] if is_parquet else data.data, text)
        if any(isinstance(table, Survey) for table in tables):
            raise DataError("The data of a survey are a survey already. Pass that one alone.")
        return [replace(data, data=table) for table in tables]
    if is_list_of_tables(data):
        return [table for item in data for table in _tables(item, text)]
    return unstacked(_open_table(data, text))


def _open_table(data: Any, text: list[str]) -> Source:
    if isinstance(data, pd.DataFrame):
        return PandasSource(data)
    if isinstance(data, Mapping):
        return MemorySource(data, data)
    if isinstance(data, str | os.PathLike):
        return _open_path(Path(data).expanduser(), text)
    if isinstance(data, list | tuple) and data and all(isinstance(item, str | os.PathLike) for item in data):
        return ParquetSource([os.fspath(item) for item in data])
    library = type(data).__module__.partition(".")[0]
    if library == "pyarrow" and hasattr(data, "column_names"):
        return MemorySource(without_accidental_order(data), data.column_names)
    if library == "polars" and hasattr(data, "get_column"):
        return MemorySource(data, data.columns)
    if library == "polars" and hasattr(data, "collect"):
        raise DataError("The data are a lazy polars query. Pass data.collect().")
    if library in ("dask", "dask_expr") and hasattr(data, "columns"):
        return DaskSource(data)
    if library == "rpy2":
        raise DataError("The data are an R object. Run `import r_compat` first, and R data frames can be read.")
    raise DataError(
        f"The data are a {type(data).__name__}, which cannot be read as a table with named columns. "
        "Pass a pandas, polars, Arrow or Dask table, a dict of columns, or the path of a file."
    )


def _open_path(path: Path, text: list[str]) -> Source:
    pattern = "*" in str(path) and not path.exists() and suffix_of(path) not in (".csv", ".tsv", ".txt", ".xlsx")
    if path.suffix.lower() in (".parquet", ".pq") or path.is_dir() or pattern:
        return ParquetSource([str(path)])
    source = PandasSource(load_table(path, text)[0])
    source.from_file = True
    return source
