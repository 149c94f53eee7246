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
    spared: tuple[str | None, ...] = ()

    @classmethod
    def read(cls, na_values: NaValues, spared: tuple[str | None, ...] = ()) -> MissingCodes:
        if na_values is None:
            return cls({})
        given = na_values if isinstance(na_values, Mapping) else {EVERY_COLUMN: na_values}
        return cls({str(name): _codes(values) for name, values in given.items()}, spared)

    @property
    def named(self) -> list[str]:
        return [name for name in self.by_column if name != EVERY_COLUMN]

    @property
    def literal(self) -> list[str]:
        """The columns that are declared to have no codes: each of their values is meant as it stands."""
        return [name for name, codes in self.by_column.items() if not codes]

    def doubt(self, doubts: Mapping[str, Mapping[Any, str]], evidence: str = "") -> DataError:
        """The error for values that may be missing codes, given as their descriptions by column and value."""
        found = " ".join(f"The column {name!r} has {', '.join(doubts[name].values())}{evidence}." for name in doubts)
        given = {name: sorted(map(_plain, codes), key=str) for name, codes in self.by_column.items()}
        missing = given | {name: [*given.get(name, ()), *map(_plain, codes)] for name, codes in doubts.items()}
        real: dict[str, list[Any]] = given | {name: [] for name in doubts}
        return DataError(
            f"{found} If that stands for a missing value, pass ",
            Option("na_values", missing),
            ". If it is a real value, pass ",
            Option("na_values", real),
            ".",
        )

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


def _plain(code: Any) -> Any:
    return int(code) if isinstance(code, float) and code.is_integer() else code


def as_code(value: Any) -> Code:
    """One form for 99, 99.0 and "99", and for "Refused" and "refused ", but not for "NA" and "Na"."""
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    text = str(value).strip()
    return text.casefold() if len(text) > 2 else text
