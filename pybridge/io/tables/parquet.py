"""Parquet files, streamed a few row groups at a time on each core."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pybridge.data.parts import Part, Source, T, Wanted, read_part
from pybridge.errors import DataError
from pybridge.io.tables.memory import reuse_freed_memory
from pybridge.io.tables.table_files import stored_categories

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

        for path in self._files:
            with _readable(path):
                metadata = pq.read_metadata(path)
            groups, rows = [], 0
            for group in range(metadata.num_row_groups):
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
                columns = {name: batch[name] for name in stored}
                for name in constants.keys() & names.keys():
                    columns[name] = pa.repeat(pa.scalar(constants[name], self._schema.field(name).type), len(batch))
                yield read_part(columns, keys)


@contextmanager
def _readable(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {path!r} as Parquet: {error}") from None
