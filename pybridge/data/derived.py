"""A table in memory with some of its rows, or with further columns."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any

from pybridge.arrays import Index
from pybridge.data.columns import Column, Labels, read_column
from pybridge.data.sources import MemorySource


class DerivedSource(MemorySource):
    """The `rows` of `whole`, which are all by default, beside the columns `added`. Columns are read when asked for."""

    def __init__(self, whole: MemorySource, rows: Index | None = None, added: Mapping[str, Any] | None = None) -> None:
        super().__init__(None, [*whole.names, *(added or ())])
        self._whole, self._rows, self._added = copy(whole), rows, added or {}
        self.declared, self.from_file, self.categorical = whole.declared, whole.from_file, whole.categorical
        self.shared = whole.shared

    def _read_column(self, key: Any, name: str, as_labels: bool) -> Column:
        if key in self._added:
            return read_column(self._added[key], name, as_labels=as_labels)
        column = self._whole.first({key: as_labels})[key]
        if self._rows is None:
            return column
        return column._replace(codes=column.codes[self._rows]) if isinstance(column, Labels) else column[self._rows]
