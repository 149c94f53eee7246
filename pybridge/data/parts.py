"""A table as a series of parts, whose columns are found by name."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping
from copy import copy
from typing import Any, NamedTuple, TypeVar

from pybridge.data.columns import Column, read_column, without_codes
from pybridge.data.missing_codes import Code, MissingCodes
from pybridge.errors import DataError, suggestion

T = TypeVar("T")
Part = dict[str, Column]
Wanted = Mapping[str, bool]  # column name -> whether to read it as labels


class Request(NamedTuple):
    """Which column to read, and how."""

    key: Any
    as_labels: bool
    missing_codes: frozenset[Code]

    def read(self, values: Any, name: str) -> Column:
        return without_codes(read_column(values, name, as_labels=self.as_labels), self.missing_codes)


class Source(ABC):
    """A table that is read one part at a time."""

    in_memory = False
    from_file = False
    missing_codes = MissingCodes({})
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
                raise DataError(f"The data have no column {absent!r}. {suggestion(absent, self.names)}", remedy)
            if repeats and (count := self.names.count(name)) > 1:
                raise DataError(f"The data have {count} columns named {name!r}. Keep one, or rename the others.")

    def aliased(self, name: str, alias: str) -> Source:
        """Return this source with a second name for one column, so that it can be read in two ways."""
        other = copy(self)
        other._by_name = {**self._by_name, alias: self._by_name[name]}
        return other

    def declaring(self, codes: MissingCodes) -> Source:
        """Return this source with `codes` read as missing values."""
        self.require(codes.named)
        other = copy(self)
        other.missing_codes = codes
        return other

    def _keys(self, wanted: Wanted) -> dict[str, Request]:
        return {
            name: Request(self._by_name[name], as_labels, self.missing_codes.of(name.partition("\0")[0]))
            for name, as_labels in wanted.items()
        }

    @abstractmethod
    def first(self, wanted: Wanted) -> Part:
        """Return the first part."""

    @abstractmethod
    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        """Apply `function` to each part, in order."""


def _folded(name: Any) -> str:
    return unicodedata.normalize("NFC", str(name)).casefold().strip()


def read_part(table: Any, keys: Mapping[str, Request]) -> Part:
    return {name: request.read(table[request.key], name) for name, request in keys.items()}
