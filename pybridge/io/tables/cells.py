"""Columns of text as numbers, truth values or categories, however a locale spells them."""

from __future__ import annotations

import re
from typing import Any
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from pybridge.data.spellings import MISSING, MISSING_NUMBER, MOST_CATEGORIES, lookalikes

Cells = Any  # an Arrow array

_TRUTHS = ("false", "true"), ("falsch", "wahr"), ("faux", "vrai"), ("falso", "verdadero")
_SAMPLE = 4 * MOST_CATEGORIES
_WORD = re.compile(r"[^\W\d]|\d+[-/:]\d")
_SPACES = " '’\u00a0\u202f\u2009"


def _number_pattern(decimal: str) -> str:
    group = "[" + _SPACES + ("," if decimal == "." else ".") + "]"
    whole = rf"(\d+|[1-9]\d?\d?({group}\d\d\d)+)"
    return rf"^[-+−]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def _blank(cells: Cells, spellings: tuple[str, ...]) -> Cells:
    blank = pc.is_in(cells, pa.array(spellings, pa.string()))
    return pc.if_else(blank, pa.scalar(None, pa.string()), cells) if pc.any(blank).as_py() else cells


def _all(mask: Cells) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def trimmed(cells: Cells) -> Cells:
    """Return text without surrounding spaces, with accents composed, and missing where it is empty."""
    cells = _blank(pc.utf8_trim_whitespace(cells), ("",))
    if _all(pc.string_is_ascii(cells)):
        return cells
    levels = pc.unique(cells)
    written = levels.to_pylist()
    composed = [text and normalize("NFC", text) for text in written]
    return cells if composed == written else pa.array(composed, pa.string()).take(pc.index_in(cells, levels))


def is_word(cell: str) -> bool:
    """Whether a cell shows at a glance that its column is not one of numbers."""
    cell = cell.strip().lower()
    return bool(_WORD.match(cell)) and cell not in (*MISSING_NUMBER, "inf", "infinity")


def decimal_marks(cells: Cells) -> str:
    """The decimal marks, of "." and ",", with which every cell is a number or missing. Very long ids are text."""
    if len(cells) and is_word(cells[0].as_py() or ""):
        return ""
    marks = ".,"
    for part in cells[:50], cells:
        part = _blank(pc.utf8_lower(trimmed(part)), MISSING_NUMBER)
        marks = "".join(mark for mark in marks if _all(pc.match_substring_regex(part, _number_pattern(mark))))
        if not marks:
            return ""
    return "" if part.null_count < len(part) and _all(pc.match_substring_regex(part, r"^\d{19,}$")) else marks


def as_numbers(cells: Cells, decimal: str) -> Cells:
    """Convert cells that `decimal_marks` accepted."""
    cells = _blank(pc.utf8_lower(trimmed(cells)), MISSING_NUMBER)
    cells = pc.replace_substring_regex(cells, "^[+]|[" + _SPACES + ("," if decimal == "." else ".") + "]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), "−", "-")
    return cells.cast(pa.int64() if _all(pc.match_substring_regex(cells, r"^-?\d{1,18}$")) else pa.float64())


def as_words(cells: Cells) -> tuple[Cells, bool]:
    """Return truth values or trimmed text, and whether it spells a category in several ways."""
    if len(cells) > _SAMPLE and len(pc.unique(cells[:_SAMPLE])) > MOST_CATEGORIES:
        return _tidy(cells), False
    distinct = pc.unique(cells)
    written = words = distinct.to_pylist()
    if not all(word is None or (word and word.isascii() and word == word.strip()) for word in written):
        words = _tidy(distinct).to_pylist()
    present = set(filter(None, words))
    for truths in _TRUTHS:
        if all(word.lower() in truths for word in present):
            values = pa.array([word and word.lower() == truths[1] for word in words], pa.bool_())
            return values.take(pc.index_in(cells, distinct)), False
    tidy = cells if words == written else pa.array(words, pa.string()).take(pc.index_in(cells, distinct))
    return tidy, len(present) <= MOST_CATEGORIES and bool(lookalikes(present))


def _tidy(cells: Cells) -> Cells:
    """Trim the cells. Arrow has found the missing ones, except where spaces stood around them."""
    words = trimmed(cells)
    if words.equals(cells):
        return words
    return pc.if_else(pc.equal(pc.binary_length(words), pc.binary_length(cells)), words, _blank(words, MISSING))
