"""Tables in memory and on Dask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pybridge.data.columns import Column, column_length, read_column
from pybridge.data.parts import Part, Request, Source, T, Wanted, read_part
from pybridge.data.value_labels import Declared, attached
from pybridge.errors import DataError
from pybridge.progress import steps, tick


class MemorySource(Source):
    """A pandas, polars or Arrow table, or a dict of columns: one part."""

    in_memory = True

    def __init__(self, table: Any, labels: Iterable[Any]) -> None:
        super().__init__(labels)
        self._table = table
        if isinstance(table, LabelledTable):
            self.declared = table.declared
        self._read: dict[tuple[Any, bool] | Request, Column] = {}

    def first(self, wanted: Wanted) -> Part:
        part, new = {}, False
        for name, as_labels in wanted.items():
            key = self._by_name[name]
            if (key, as_labels) not in self._read:
                self._read[key, as_labels], new = self._read_column(key, name, as_labels), True
            part[name] = self._read[key, as_labels]
        for name, request in self._keys(wanted).items() if self.missing_codes.by_column or self.meanings else ():
            if request not in self._read:
                self._read[request] = request.recode(part[name])
            part[name] = self._read[request]
        if new and isinstance(self._table, Mapping):
            self._check_aligned(part)
        return part

    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        return [function(self.first(wanted))]

    def _read_column(self, key: Any, name: str, as_labels: bool) -> Column:
        return read_column(self._column(key), name, as_labels=as_labels)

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
        self.frame = table
        if "declared" in table.attrs:
            self.declared = attached(table.attrs["declared"])
        self._position = {label: i for i, label in enumerate(self._labels)}

    def _column(self, key: Any) -> Any:
        array_at = getattr(self._table, "_get_column_array", None)  # private, but in every pandas that we support
        return array_at(self._position[key]) if array_at else self._table[key]


class LabelledTable(Mapping[str, Any]):
    """A table of columns that fills in `declared` for each one that is asked for."""

    declared: dict[str, Declared]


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
        from dask.callbacks import Callback

        keys = self._keys(wanted)
        summarise = dask.delayed(lambda table: function(read_part(table, keys)), pure=False)
        tasks = [*map(summarise, self._select(wanted).to_delayed())]
        if client := getattr(dask.base.get_scheduler(collections=tasks), "__self__", None):  # a cluster's
            return [future.result() for future in steps(client.compute(tasks), "partition")]
        after_task = None, None, None, lambda *_: tick(f"reading {len(tasks):,} partitions"), None
        summaries: tuple[T, ...] = dask.compute(*tasks, callbacks=[*Callback.active, after_task])
        return summaries

    def _select(self, wanted: Wanted) -> Any:
        return self._frame[list(dict.fromkeys(self._by_name[name] for name in wanted))]
