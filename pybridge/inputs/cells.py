"""Columns of text as numbers, truth values or categories, however a locale spells them."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Cells = Any  # an Arrow array

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "#NA", "#NV", "<NA>", "NaN", "nan", "NULL", "null", r"\N", ".", "?")
_MISSING_NUMBER = (*map(str.lower, MISSING), "none", "n.a.", "-nan", "-", "–", "—")
_TRUTHS = ("false", "true"), ("falsch", "wahr"), ("faux", "vrai"), ("falso", "verdadero")
_SPACES = " '’\u00a0\u202f\u2009"


def _number_pattern(decimal: str) -> str:
    group = "[" + _SPACES + ("," if decimal == "." else ".") + "]"
    whole = rf"(\d+|[1-9]\d?\d?({group}\d\d\d)+)"
    return rf"^[-+−]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def _blank(cells: Cells, spellings: tuple[str, ...]) -> Cells:
    return pc.if_else(pc.is_in(cells, pa.array(spellings)), None, cells)


def _all(mask: Cells) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def trimmed(cells: Cells) -> Cells:
    """Return text without surrounding spaces, with accents composed, and missing where it is empty."""
    cells = _blank(pc.utf8_trim_whitespace(cells), ("",))
    if _all(pc.string_is_ascii(cells)):
        return cells
    from unicodedata import normalize

    levels = pc.unique(cells)
    written = levels.to_pylist()
    composed = [text and normalize("NFC", text) for text in written]
    return cells if composed == written else pa.array(composed, pa.string()).take(pc.index_in(cells, levels))


def decimal_marks(cells: Cells) -> str:
    """The decimal marks, of "." and ",", with which every cell is a number or missing. Very long ids are text."""
    marks = ".,"
    for part in cells[:50], cells:
        part = _blank(pc.utf8_lower(trimmed(part)), _MISSING_NUMBER)
        marks = "".join(mark for mark in marks if _all(pc.match_substring_regex(part, _number_pattern(mark))))
        if not marks:
            return ""
    return "" if part.null_count < len(part) and _all(pc.match_substring_regex(part, r"^\d{19,}$")) else marks


def as_numbers(cells: Cells, decimal: str) -> Cells:
    """Convert cells that `decimal_marks` accepted."""
    cells = _blank(pc.utf8_lower(trimmed(cells)), _MISSING_NUMBER)
    cells = pc.replace_substring_regex(cells, "^[+]|[" + _SPACES + ("," if decimal == "." else ".") + "]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), "−", "-")
    return cells.cast(pa.int64() if _all(pc.match_substring_regex(cells, r"^-?\d{1,18}$")) else pa.float64())


def as_words(cells: Cells) -> Cells:
    """Return truth values or categories. Only yes and no lose their letter case: Aa and aa may differ."""
    words = trimmed(cells)
    if len(pc.unique(words[:50])) > 12 and words.equals(cells):
        return words
    words = pc.if_else(pc.equal(pc.binary_length(words), pc.binary_length(cells)), words, _blank(words, MISSING))
    lower = pc.utf8_lower(words)
    levels = set(pc.unique(lower).drop_null()[:3].to_pylist())
    for truths in _TRUTHS:
        if levels <= set(truths):
            return pc.equal(lower, truths[1])
    return lower if levels <= {"yes", "no"} and pc.count_distinct(words).as_py() > len(levels) else words
