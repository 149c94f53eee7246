"""The choice of a source for what a user passes as `data`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from pybridge.data.parts import Source
from pybridge.data.sources import DaskSource, MemorySource, PandasSource
from pybridge.errors import DataError
from pybridge.io.files import suffix_of
from pybridge.io.tables.parquet import ParquetSource
from pybridge.io.tables.stored_types import without_accidental_order
from pybridge.io.tables.table_files import load_table

READERS: dict[str, Callable[[Any], Any]] = {}
"""How to read the tables of other libraries, by the library's name. Importing `r_compat` adds rpy2."""


def open_source(data: Any, text: Iterable[str] = ()) -> Source:
    """Return the source for anything that the API takes as `data`. A file's columns in `text` stay as written."""
    if isinstance(data, Source):
        return data
    if isinstance(data, pd.DataFrame):
        return PandasSource(data)
    if isinstance(data, Mapping):
        return MemorySource(data, data)
    if isinstance(data, str | os.PathLike):
        return _open_path(Path(data).expanduser(), list(text))
    if isinstance(data, list | tuple) and data and all(isinstance(item, str | os.PathLike) for item in data):
        return ParquetSource([os.fspath(item) for item in data])
    library = type(data).__module__.partition(".")[0]
    if library in READERS:
        return open_source(READERS[library](data))
    if library == "pyarrow" and hasattr(data, "column_names"):
        return MemorySource(without_accidental_order(data), data.column_names)
    if library == "polars" and hasattr(data, "get_column"):
        return MemorySource(data, data.columns)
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
