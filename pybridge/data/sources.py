"""Tables in memory and on Dask, and the choice of a source for what a user passes as `data`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybridge.data.columns import Column, column_length, read_column
from pybridge.data.parts import Part, Source, T, Wanted, read_part
from pybridge.errors import DataError
from pybridge.io.tables.parquet import ParquetSource
from pybridge.io.tables.table_files import read_table

READERS: dict[str, Callable[[Any], Any]] = {}
"""How to read the tables of other libraries, by the library's name. Importing `r_compat` adds rpy2."""


class MemorySource(Source):
    """A pandas, polars or Arrow table, or a dict of columns: one part."""

    in_memory = True

    def __init__(self, table: Any, labels: Iterable[Any]) -> None:
        super().__init__(labels)
        self._table = table
        self._read: dict[tuple[str, bool], Column] = {}

    def first(self, wanted: Wanted) -> Part:
        new = dict(request for request in wanted.items() if request not in self._read)
        for name, (key, as_labels) in self._keys(new).items():
            self._read[name, as_labels] = read_column(self._column(key), name, as_labels=as_labels)
        part = {request[0]: self._read[request] for request in wanted.items()}
        if new and isinstance(self._table, Mapping):
            self._check_aligned(part)
        return part

    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        return [function(self.first(wanted))]

    def _column(self, key: Any) -> Any:
        return self._table[key]

    def _check_aligned(self, part: Part) -> None:
        lengths = {column_length(column): name for name, column in part.items()}
        if len(lengths) > 1:
            found = " and ".join(f"{name!r} has {length:,} values" for length, name in lengths.items())
            raise DataError(f"The columns differ in length: {found}. Give one value for each row.")
        series = [s for name in part if isinstance(s := self._table[self._by_name[name]], pd.Series)]
        if not all(other.index.equals(series[0].index) for other in series[1:]):
            raise DataError("The Series have different indexes. Align them first with pandas.DataFrame(data).")


class PandasSource(MemorySource):
    """A pandas table. Wrapping each column in a Series would be a third of a small estimate's time."""

    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__(table, np.asarray(table.columns, dtype=object).tolist())
        self._position = {label: i for i, label in enumerate(self._labels)}

    def _column(self, key: Any) -> Any:
        array_at = getattr(self._table, "_get_column_array", None)  # private, but in every pandas that we support
        return array_at(self._position[key]) if array_at else self._table[key]


class DaskSource(Source):
    """A Dask DataFrame. Workers summarise the partitions, and only the summaries travel."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame.columns)
        self._frame = frame

    def first(self, wanted: Wanted) -> Part:
        keys = self._keys(wanted)
        return read_part(self._select(wanted).partitions[0].compute().head(1024), keys)

    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        import dask

        keys = self._keys(wanted)
        summarise = dask.delayed(lambda table: function(read_part(table, keys)), pure=False)
        partitions = self._select(wanted).to_delayed()
        summaries: tuple[T, ...] = dask.compute(*map(summarise, partitions))
        return summaries

    def _select(self, wanted: Wanted) -> Any:
        return self._frame[list(dict.fromkeys(self._by_name[name] for name in wanted))]


def open_source(data: Any) -> Source:
    """Return the source for anything that the API takes as `data`."""
    if isinstance(data, Source):
        return data
    if isinstance(data, pd.DataFrame):
        return PandasSource(data)
    if isinstance(data, Mapping):
        return MemorySource(data, data)
    if isinstance(data, str | os.PathLike):
        return _open_path(Path(data).expanduser())
    if isinstance(data, list | tuple) and data and all(isinstance(item, str | os.PathLike) for item in data):
        return ParquetSource([os.fspath(item) for item in data])
    library = type(data).__module__.partition(".")[0]
    if library in READERS:
        return open_source(READERS[library](data))
    if library == "pyarrow" and hasattr(data, "column_names"):
        return MemorySource(data, data.column_names)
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


def _open_path(path: Path) -> Source:
    if path.suffix.lower() in (".parquet", ".pq") or path.is_dir():
        matches = [] if path.exists() else sorted(glob(str(path)))
        return ParquetSource(matches or [str(path)])
    source = open_source(read_table(path))
    source.from_file = True
    return source
