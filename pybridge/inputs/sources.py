"""Where rows come from: a table in memory, Parquet files or a Dask DataFrame, each as a series of parts."""

from __future__ import annotations

import os
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from glob import glob
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pybridge.errors import DataError, suggestion
from pybridge.inputs.columns import Column, column_length, read_column
from pybridge.inputs.tables import read_table, stored_categories

T = TypeVar("T")
Part = dict[str, Column]
Wanted = Mapping[str, bool]  # column name -> whether to read it as labels


class Source(ABC):
    """A table that is read one part at a time."""

    in_memory = False
    from_file = False
    categorical: Container[str] = ()
    """Columns that were stored as categories, though they are read as numbers."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self._labels = list(labels)
        self._by_name = dict(zip(map(str, self._labels), self._labels))
        self.respelt: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return list(map(str, self._labels))

    def __contains__(self, name: str) -> bool:
        return name in self._by_name or self._respell(name)

    def _respell(self, name: str) -> bool:
        """In a file, let the one header that differs from `name` only in case or spaces stand for it."""
        alike = [label for label in self._labels if _folded(label) == _folded(name)] if self.from_file else []
        if len(alike) == 1:
            self._by_name[name] = self.respelt[name] = alike[0]
        return len(alike) == 1

    def require(self, names: Iterable[str], remedy: str = "") -> None:
        """Raise unless each of `names` is the name of exactly one column."""
        repeats = len(self._by_name) - len(self.respelt) < len(self._labels)
        taken: dict[Any, str] = {}
        for name in names:
            if name not in self or taken.setdefault(self._by_name[name], name) != name:
                absent = name if name not in self or name in self.respelt else taken[self._by_name[name]]
                raise DataError(f"The data have no column {absent!r}. {suggestion(absent, self.names)}{remedy}")
            if repeats and (count := self.names.count(name)) > 1:
                raise DataError(f"The data have {count} columns named {name!r}. Keep one, or rename the others.")

    def aliased(self, name: str, alias: str) -> Source:
        """Return this source with a second name for one column, so that it can be read in two ways."""
        other = copy(self)
        other._by_name = {**self._by_name, alias: self._by_name[name]}
        return other

    def _keys(self, wanted: Wanted) -> dict[str, tuple[Any, bool]]:
        return {name: (self._by_name[name], as_labels) for name, as_labels in wanted.items()}

    @abstractmethod
    def first(self, wanted: Wanted) -> Part:
        """Return the first part."""

    @abstractmethod
    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        """Apply `function` to each part, in order."""


def _folded(name: Any) -> str:
    return unicodedata.normalize("NFC", str(name)).casefold().strip()


def _read_part(table: Any, keys: Mapping[str, tuple[Any, bool]]) -> Part:
    return {name: read_column(table[key], name, as_labels=as_labels) for name, (key, as_labels) in keys.items()}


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


class ParquetSource(Source):
    """A Parquet file, or a folder, pattern or list of them, read in batches."""

    from_file = True
    _BATCH_CELLS = 1_000_000

    def __init__(self, paths: list[str]) -> None:
        import pyarrow.parquet as pq

        with _readable(paths[0]):
            if len(paths) == 1 and os.path.isdir(paths[0]):
                import pyarrow.dataset as ds

                folder = ds.dataset(paths[0], format="parquet", partitioning="hive")
                self._files = {f.path: ds.get_partition_keys(f.partition_expression) for f in folder.get_fragments()}
                self._schema = folder.schema
            else:
                self._files = {path: {} for path in paths}
                self._schema = pq.read_schema(paths[0])
        if not self._files:
            raise DataError(f"The folder {paths[0]!r} holds no Parquet files.")
        super().__init__(self._schema.names)
        self.categorical = stored_categories(self._schema)

    def first(self, wanted: Wanted) -> Part:
        empty = _read_part(self._schema.empty_table(), self._keys(wanted))
        return next(self._parts(wanted, 1024), empty)

    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        return map(function, self._parts(wanted, max(self._BATCH_CELLS // len(wanted), 1024)))

    def _parts(self, wanted: Wanted, rows: int) -> Iterator[Part]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        keys = self._keys(wanted)
        names = dict.fromkeys(key for key, _ in keys.values())
        for path, constants in self._files.items():
            with _readable(path), pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
                stored = [name for name in names if name not in constants]
                if absent := set(stored).difference(file.schema_arrow.names):
                    raise DataError(
                        f"The file {path!r} has no column {min(absent)!r}. Give each file the same columns."
                    )
                for batch in file.iter_batches(rows, columns=stored):
                    columns = {name: batch[name] for name in stored}
                    for name in constants.keys() & names.keys():
                        columns[name] = pa.repeat(pa.scalar(constants[name], self._schema.field(name).type), len(batch))
                    yield _read_part(columns, keys)


@contextmanager
def _readable(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {path!r} as Parquet: {error}") from None


class DaskSource(Source):
    """A Dask DataFrame. Workers summarise the partitions, and only the summaries travel."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame.columns)
        self._frame = frame

    def first(self, wanted: Wanted) -> Part:
        keys = self._keys(wanted)
        return _read_part(self._select(wanted).partitions[0].compute().head(1024), keys)

    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        import dask

        keys = self._keys(wanted)
        summarise = dask.delayed(lambda table: function(_read_part(table, keys)), pure=False)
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
    if library == "pyarrow" and hasattr(data, "column_names"):
        return MemorySource(data, data.column_names)
    if library == "polars" and hasattr(data, "get_column"):
        return MemorySource(data, data.columns)
    if library in ("dask", "dask_expr") and hasattr(data, "columns"):
        return DaskSource(data)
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
