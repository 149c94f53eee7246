"""Parquet files, streamed a few row groups at a time on each core."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from glob import glob
from typing import Any, NamedTuple

from pybridge.data.parts import Part, Source, T, Wanted, read_part
from pybridge.errors import DataError
from pybridge.io.tables.memory import reuse_freed_memory
from pybridge.io.tables.stored_types import partition_keys, stored_categories, without_accidental_order
from pybridge.progress import steps

_MOST_THREADS = 8


class _Stretch(NamedTuple):
    """Consecutive row groups of one file."""

    path: str
    metadata: Any
    groups: list[int]


class ParquetSource(Source):
    """A Parquet file, or a folder, pattern or list of them, read in batches."""

    from_file = True
    _BATCH_CELLS = 1_000_000

    def __init__(self, paths: list[str]) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        files = [file for path in paths for file in _files_at(path)]
        if not files:
            raise DataError(f"Cannot read {paths[0]!r}: there are no Parquet files there.")
        with _readable(files[0]):
            self._schema = pq.read_schema(files[0])
        self._files: dict[str, dict[str, Any]] = {file: {} for file in files}
        for name, keys in partition_keys(files, self._schema).items() if files != paths[:1] else ():
            self._schema = self._schema.append(pa.field(name, keys.type))
            for file, key in zip(files, keys):
                self._files[file][name] = key
        super().__init__(self._schema.names)
        self.categorical = stored_categories(self._schema)

    def first(self, wanted: Wanted) -> Part:
        parts = (part for stretch in self._stretches(1) for part in self._parts(stretch, wanted, 1024))
        return next(parts, None) or read_part(self._schema.empty_table(), self._keys(wanted))

    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        from concurrent.futures import Future, ThreadPoolExecutor

        import pyarrow as pa

        rows, threads = max(self._BATCH_CELLS // len(wanted), 1024), min(pa.cpu_count(), _MOST_THREADS)
        reuse_freed_memory()
        started: deque[Future[list[T]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for stretch in self._stretches(rows):
                started.append(pool.submit(list, map(function, self._parts(stretch, wanted, rows))))
                if len(started) > threads:
                    yield from started.popleft().result()
            while started:
                yield from started.popleft().result()

    def _stretches(self, least_rows: int) -> Iterator[_Stretch]:
        import pyarrow.parquet as pq

        for path in steps(self._files, "file"):
            with _readable(path):
                metadata = pq.read_metadata(path)
            groups, rows = [], 0
            for group in steps(range(metadata.num_row_groups), "row group"):
                groups.append(group)
                rows += metadata.row_group(group).num_rows
                if rows >= least_rows or group == metadata.num_row_groups - 1:
                    yield _Stretch(path, metadata, groups)
                    groups, rows = [], 0

    def _parts(self, stretch: _Stretch, wanted: Wanted, rows: int) -> Iterator[Part]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        path, keys, constants = stretch.path, self._keys(wanted), self._files[stretch.path]
        names = dict.fromkeys(request.key for request in keys.values())
        stored = [name for name in names if name not in constants]
        with (
            _readable(path),
            pq.ParquetFile(path, metadata=stretch.metadata, pre_buffer=False, buffer_size=1 << 20) as file,
        ):
            if absent := set(stored).difference(file.schema_arrow.names):
                raise DataError(f"The file {path!r} has no column {min(absent)!r}. Give each file the same columns.")
            for batch in file.iter_batches(rows, stretch.groups, stored, use_threads=False):
                columns = dict(zip(batch.schema.names, without_accidental_order(batch).columns))
                for name in constants.keys() & names.keys():
                    columns[name] = pa.repeat(constants[name], len(batch))
                yield read_part(columns, keys)


def _files_at(path: str) -> list[str]:
    """The files that a path or a pattern names, or that its folders hold."""
    import pyarrow.fs as fs

    files = []
    for match in [path] if os.path.exists(path) else sorted(glob(path, recursive=True)):
        if not os.path.isdir(match):
            files.append(match)
            continue
        for entry in fs.LocalFileSystem().get_file_info(fs.FileSelector(os.path.abspath(match), recursive=True)):
            if entry.is_file and not entry.base_name.startswith((".", "_")):
                inside = os.path.relpath(entry.path, match)
                if not any(part[0] in "._" and "=" not in part for part in inside.split(os.sep)):
                    files.append(os.path.join(match, inside))
    return sorted(set(files))


@contextmanager
def _readable(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {path!r} as Parquet: {error}") from None
