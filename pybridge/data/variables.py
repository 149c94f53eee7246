"""How each column is treated: as continuous, binary or discrete."""

from __future__ import annotations

from collections.abc import Hashable
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

from pybridge.data.dates import date_text, looks_like_date, read_dates
from pybridge.data.spellings import lookalikes
from pybridge.errors import DataError, QueryError, listing


class Variable(NamedTuple):
    """A column's role. The `levels` of a binary or discrete one start with the reference level."""

    name: str
    kind: str = "continuous"
    levels: tuple[Any, ...] = ()
    codes: tuple[tuple[Any, str], ...] = ()
    """The source's code for each label, by which a level can be named too."""
    dates: bool = False
    ordered: bool = False
    declared: tuple[Any, ...] = ()
    """A factor's levels, unused ones included."""

    @property
    def continuous(self) -> bool:
        return self.kind == "continuous"

    def value_of(self, value: Any) -> float:
        """Return what rows hold for `value`: the number itself, or the position of its level."""
        if not self.continuous:
            if isinstance(value, Hashable) and value in set(self.levels):
                return self.levels.index(value)
            if _spelling(value) in (spellings := [_spelling(level) for level in self.levels]):
                return spellings.index(_spelling(value))
            for code, label in self.codes:
                if _spelling(code) == _spelling(value) and label in self.levels:
                    return self.levels.index(label)
            for group in lookalikes({value, *map(str, self.levels)}) if isinstance(value, str) else ():
                if value in group and len(group) == 2:
                    return list(map(str, self.levels)).index(group[group[0] == value])
            raise DataError(
                f"No row has {self.name} = {value!r:.50}, so positivity fails for that cell. "
                f"The levels in the data are {listing(self.levels)}."
            )
        if self.dates and not isinstance(value, Real) and looks_like_date(str(value)):
            return float(read_dates(self.name, [str(value)])[0])
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = float("nan")
        if not isfinite(number):
            raise QueryError(f"{self.name!r} is continuous, so it needs a finite number, not {value!r:.50}.")
        return number

    def label(self, value: float) -> str:
        """Write a value that rows hold as the user knows it."""
        if self.dates:
            return date_text([value])[0]
        return level_text(value if self.continuous else self.levels[int(value)])

    def describe(self) -> str:
        return self.kind if self.continuous else f"{self.kind}: {listing(self.levels)}"


def level_text(level: Any) -> str:
    return str(int(level)) if isinstance(level, float) and level.is_integer() and abs(level) < 1e15 else str(level)


def _spelling(value: Any) -> str:
    """One spelling for 1, 1.0 and "1", and for True and "TRUE": the command line passes only text."""
    text = str(value)
    try:
        return repr(float(text))
    except ValueError:
        return {"true": "1.0", "false": "0.0"}.get(text.lower(), text)
