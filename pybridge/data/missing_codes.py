"""Codes that stand for a missing value, as `na_values=` declares them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

from pybridge.errors import DataError
from pybridge.remedies import Option

Code = float | str
NaValues = Code | Iterable[Code] | Mapping[Any, Any] | None
EVERY_COLUMN = "*"


class MissingCodes(NamedTuple):
    """The codes of each column that is named, and under `EVERY_COLUMN` those that hold for all."""

    by_column: Mapping[str, frozenset[Code]]

    @classmethod
    def read(cls, na_values: NaValues) -> MissingCodes:
        if na_values is None:
            return cls({})
        given = na_values if isinstance(na_values, Mapping) else {EVERY_COLUMN: na_values}
        return cls({str(name): _codes(values) for name, values in given.items()})

    @property
    def named(self) -> list[str]:
        return [name for name in self.by_column if name != EVERY_COLUMN]

    def of(self, name: str) -> frozenset[Code]:
        return self.by_column.get(name, frozenset()) | self.by_column.get(EVERY_COLUMN, frozenset())


def _codes(values: Any) -> frozenset[Code]:
    values = values.tolist() if hasattr(values, "tolist") else values
    listed = [] if values is None else [values] if isinstance(values, str | Real) else values
    if not isinstance(listed, list | tuple | set | frozenset | range) or len(listed) > 100_000:
        listed = [values]
    for value in listed:
        if not isinstance(value, str | Real):
            raise DataError(
                Option("na_values"),
                " takes numbers or text, as in ",
                Option("na_values", {"age": [98, 99]}),
                f", not {value!r:.50}.",
            )
    return frozenset(map(as_code, listed))


def as_code(value: Any) -> Code:
    """One form for 99, 99.0 and "99", and for "Refused" and "refused "."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return str(value).strip().casefold()
