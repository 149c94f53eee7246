"""What a column's labels mean, decided once from all its parts and in the same way for every source."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from pybridge.data.columns import Column, Labels
from pybridge.data.dates import is_month, looks_like_date, read_dates, read_span
from pybridge.data.spellings import MISSING, MISSING_NUMBER, merged_spellings, narrow
from pybridge.errors import DataError, listing
from pybridge.remedies import Option, say

_QUANTITY = re.compile(r"\s*[(<>~≤≥]?[-+]?[$€£]?\s*[-+]?[\d.,]+\s*\D{0,6}")
_WITH_FRACTION = re.compile(r"\W*\d+[.,]\d++(?![.,]\d)")  # as in ="1.5" or 1.5 ± 0.2, but not 1.5.2
_MISSING_WORDS = frozenset(MISSING) - {"NA"}  # which R and quotes tell from a missing value: Namibia, say
_MAYBE_MISSING = frozenset((*MISSING_NUMBER, "n.a", "missing")) - {"none", "-", "–", "—"}
_FEW = 10


class Seen(NamedTuple):
    """The labels in a column or in one part of it."""

    counts: dict[Any, int]
    order: list[Any]
    """All levels, if the source declares them."""
    blanked: bool
    """Whether `na_values` removed some text."""

    @classmethod
    def of(cls, column: Labels) -> Seen:
        used = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.levels) + 1)[1:].tolist()
        counts = {level: count for level, count in zip(column.levels, used) if count}
        return cls(counts, list(column.levels) if column.declared else [], len(counts) < len(used))

    @classmethod
    def join(cls, parts: Sequence[Seen]) -> Seen:
        if len(parts) == 1:
            return parts[0]
        counts: Counter[Any] = Counter()
        for part in parts:
            counts.update(part.counts)
        agreed = all(part.order == parts[0].order for part in parts)
        return cls(counts, parts[0].order if agreed else [], any(part.blanked for part in parts))


@dataclass(eq=False)
class Meaning:
    """`changes` takes labels to their usual spelling, to None if missing, or to numbers if there are no `levels`."""

    changes: dict[Any, Any]
    levels: list[Any] | None = None
    """In order, with those that are declared but unused."""
    used: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dates: bool = False

    def apply(self, column: Column) -> Column:
        if not isinstance(column, Labels):
            return column
        if self.levels is None:
            numbers = np.array([*map(self.changes.get, column.levels), None], float)
            return numbers.take(column.codes)
        changed = pd.Series([self.changes.get(level, level) for level in column.levels], dtype=object)
        places, levels = pd.factorize(changed)
        return column._replace(codes=np.append(places, -1)[column.codes], levels=levels.tolist())


def interpret(name: str, seen: Seen, *, as_labels: bool, literal: bool, merged: Sequence[Sequence[str]]) -> Meaning:
    """Read labels as categories, numbers or dates. If `literal`, no text but a blank is missing, and none is merged."""
    if str not in set(map(type, seen.counts)):
        return _categories(seen, {}, [], fold_case=False)
    tidy = {level: _tidy(level, literal) for level in seen.counts}
    words = [word for word in dict.fromkeys(tidy.values()) if word is not None]
    gaps = sorted({level.strip() for level, word in tidy.items() if word is None} - {""})
    notes: list[str] = [f"In {name!r}, {listing(gaps)} is read as missing."] if gaps else []
    mixed = any(type(word) in (int, float) for word in words)

    if words and not as_labels and (not seen.order or (mixed and len(words) > _FEW)):
        stated = [word for word in words if word != "NA"]
        many = len(stated) > _FEW  # fewer may be school years such as 2010-11, or titres such as 1:20
        if (len(words) > 2 and _mostly(looks_like_date, words[:20])) or (many and all(map(is_month, stated))):
            days = dict(zip(stated, read_dates(name, list(map(str, stated))).tolist()))
            return Meaning({level: days.get(word) for level, word in tidy.items()}, notes=notes, dates=True)
        if many and all(read_span(word) is not None for word in stated):
            notes.append(f"The times in {name!r}, with hours first, are counted in days.")
            return Meaning({level: read_span(word) for level, word in tidy.items()}, notes=notes)
        numbers = _numbers(name, words, meant_as_numbers=mixed or seen.blanked or bool(gaps))
        if numbers is not None:
            return Meaning({level: numbers.get(word) for level, word in tidy.items()}, notes=notes)
        if len(words) > 2 * _FEW and _mostly(lambda word: not word[0].isalpha(), words):
            text = f"{name!r} holds numbers as text, which are read as {len(words):,} categories."
            notes.append(f"{text} If it is a quantity, convert it to numbers.")

    uses: Counter[str] = Counter()
    for level, word in tidy.items() if not literal else ():
        if isinstance(word, str):
            uses[word] += seen.counts[level]
    groups = merged_spellings(uses)
    usual = {word: group[0] for group in groups for word in group}
    if told := [*groups, *(group for group in merged if group[0] in words)]:
        merges = "; ".join(f"{listing(group[1:])} as {group[0]!r}" for group in told[:5]) + "; ..." * (len(told) > 5)
        apart = say(" If they differ, add ", Option("na_values", {name: []}), ".") if groups else ""
        notes.append(say(f"In {name!r}, spellings are merged: {merges}.", apart))
    for word in sorted(word for word in uses if word.lower() in _MAYBE_MISSING):
        missing = Option("na_values", {name: word})
        notes.append(say(f"In {name!r}, the text {word!r} is a category. If it means missing, add ", missing, "."))
    changes = {level: usual.get(word, word) for level, word in tidy.items()}
    return _categories(seen, {old: new for old, new in changes.items() if old != new}, notes, fold_case=bool(told))


def _mostly(test: Callable[[str], object], words: Sequence[Any]) -> bool:
    return 2 * sum(bool(test(str(word))) for word in words) > len(words)


def _tidy(level: Any, literal: bool) -> Any:
    if not isinstance(level, str):
        return level
    word = level.strip() if level.isascii() else normalize("NFC", level.strip())
    return None if not word or (word in _MISSING_WORDS and not literal) else word


def _categories(seen: Seen, changes: Mapping[Any, Any], notes: list[str], *, fold_case: bool) -> Meaning:
    """After a merge, the order must not turn on whether "Yes" or "yes" was the commoner."""
    present = {changes.get(level, level) for level in seen.counts} - {None} if changes else seen.counts.keys()
    if seen.order:
        levels = [level for level in dict.fromkeys(changes.get(v, v) for v in seen.order) if level is not None]
        return Meaning(dict(changes), levels, [level for level in levels if level in present], notes)
    if not fold_case and len(set(map(type, present))) == 1 and type(next(iter(present))) in (str, int, float, bool):
        levels = sorted(present)
    else:
        text = (lambda level: (str(level).casefold(), str(level))) if fold_case else str
        levels = sorted(present, key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, text(v)))
    return Meaning(dict(changes), levels, levels, notes)


def _numbers(name: str, words: list[Any], *, meant_as_numbers: bool) -> dict[Any, float] | None:
    """The words as numbers, or None if they are categories. Plain whole numbers in text were made so on purpose."""
    numbers = {word: number for word in words if (number := _number(word)) is not None}
    others = [word for word in words if word not in numbers]
    if numbers and all(str(word).lower() in MISSING_NUMBER for word in others):
        texts = [word for word in numbers if isinstance(word, str)]
        padded = any(re.fullmatch(r"0\d+|\d{16,}", text) for text in texts)
        measured = len(numbers) > _FEW and any(number % 1 for number in numbers.values())
        explained = meant_as_numbers or others or not all(map(str.isascii, texts))
        return numbers if (explained or measured) and not padded else None
    # One typo or unit would otherwise turn a quantity into categories.
    stray = len(numbers) >= max(len(others), 2)
    with_units = len(words) > _FEW and _mostly(_QUANTITY.fullmatch, words)
    if stray or with_units or (len(words) > 2 * _FEW and _mostly(_WITH_FRACTION.match, words)):
        word = str(others[0])[:50]
        missing = say(", or if that means missing add ", Option("na_values", {name: word}))
        raise DataError(
            f"The column {name!r} holds numbers, but also {word!r}. Write plain numbers",
            "" if word[0] != "#" and any(map(str.isdigit, word)) else missing,
            ". If the values are categories, pass ",
            Option("discrete", [name]),
            ".",
        )
    return None


def _number(word: Any) -> float | None:
    if isinstance(word, str) and ("_" in word or word[0].isalpha()):  # float() would take 1_2 and "inf"
        return None
    try:
        return float(narrow(word).replace("−", "-") if isinstance(word, str) and not word.isascii() else word)
    except (TypeError, ValueError):
        return None
