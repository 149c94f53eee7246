"""A table as a series of parts, whose columns are found by name."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping
from copy import copy
from typing import Any, NamedTuple, TypeVar, cast

from pybridge.data.columns import Column, read_column, without_codes
from pybridge.data.levels import Meaning
from pybridge.data.missing_codes import Code, MissingCodes
from pybridge.data.stages import Sampling
from pybridge.data.value_labels import Declared
from pybridge.errors import DataError, suggestion

T = TypeVar("T")
Part = dict[str, Column]
Wanted = Mapping[str, bool]  # column name -> whether to read it as labels
_NOTHING = Declared()


class Request(NamedTuple):
    """Which column to read, and how."""

    key: Any
    as_labels: bool
    missing_codes: frozenset[Code] = frozenset()
    meaning: Meaning | None = None

    def read(self, values: Any, name: str) -> Column:
        return self.recode(read_column(values, name, as_labels=self.as_labels))

    def recode(self, column: Column) -> Column:
        column = without_codes(column, self.missing_codes)
        return self.meaning.apply(column) if self.meaning else column


class Source(ABC):
    """A table that is read one part at a time."""

    in_memory = False
    from_file = False
    frame: Any = None
    """The pandas table, if the source is one."""
    missing_codes = MissingCodes({})
    declared: Mapping[str, Declared] = {}
    meanings: Mapping[str, Meaning] = {}
    categorical: Container[str] = ()
    """Columns that were stored as categories, though they are read as numbers."""
    sampling: Sampling | None = None
    """How a survey drew the clusters. With it, errors are design-based, and no unit is left out of a fit."""
    shared: dict[str, Any] | None = None
    """What imputed tables must agree on."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self._labels = list(labels)
        self._by_name = dict(zip(map(str, self._labels), self._labels))
        self.respelt: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return list(map(str, self._labels))

    def __contains__(self, name: str) -> bool:
        return name in self._by_name or self._respell(name)

    def has(self, name: str) -> bool:
        """Whether a column has exactly this name."""
        return name in self._by_name

    def agreed(self, what: str, choice: T) -> T:
        """Return a `choice` that depends on the rows, or the one that an earlier imputed table made."""
        return choice if self.shared is None else cast(T, self.shared.setdefault(what, choice))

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

    def meaning(self, meanings: Mapping[str, Meaning]) -> Source:
        """Return this source with the labels of some columns read as `meanings` say."""
        other = copy(self)
        other.meanings = {**self.meanings, **meanings}
        return other

    def about(self, name: str) -> Declared:
        """What the source declares of a column."""
        return self.declared.get(str(self._by_name[name]), _NOTHING)

    def _keys(self, wanted: Wanted) -> dict[str, Request]:
        return {
            name: Request(self._by_name[name], as_labels, self._codes_of(name), self.meanings.get(name))
            for name, as_labels in wanted.items()
        }

    def _codes_of(self, name: str) -> frozenset[Code]:
        """Codes for all columns leave weights and ids alone, where 9 or 99 is as good as any other number."""
        if name in self.missing_codes.spared or name != plain_name(name):
            return self.about(name).with_synonyms(self.missing_codes.by_column.get(plain_name(name), frozenset()))
        return self.about(name).with_synonyms(self.missing_codes.of(name))

    @abstractmethod
    def first(self, wanted: Wanted) -> Part:
        """Return the first part."""

    @abstractmethod
    def map(self, wanted: Wanted, function: Callable[[Part], T]) -> Iterable[T]:
        """Apply `function` to each part, in order."""


def plain_name(name: str) -> str:
    """The name of the column that an alias stands for."""
    return name.partition("\0")[0]


def _folded(name: Any) -> str:
    return unicodedata.normalize("NFC", str(name)).casefold().strip()


def read_part(table: Any, keys: Mapping[str, Request]) -> Part:
    return {name: request.read(table[request.key], name) for name, request in keys.items()}
