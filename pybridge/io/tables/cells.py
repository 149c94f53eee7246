"""Columns of text as numbers, truth values or categories, however a locale spells them."""

from __future__ import annotations

from collections import Counter
from typing import Any
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from pybridge.io.spellings import lookalikes

Cells = Any  # an Arrow array

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "#NA", "#NV", "<NA>", "NaN", "nan", "NULL", "null", r"\N", ".", "?")
_MISSING_NUMBER = (*map(str.lower, MISSING), "none", "n.a.", "-nan", "-", "–", "—")
_TRUTHS = ("false", "true"), ("falsch", "wahr"), ("faux", "vrai"), ("falso", "verdadero")
_MOST_CATEGORIES = 100  # more are ids or free text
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
    """Return truth values or categories. A category typed in several ways gets its commonest spelling."""
    if len(pc.unique(cells[: 4 * _MOST_CATEGORIES])) > _MOST_CATEGORIES:
        return _tidy(cells)
    coded = cells.dictionary_encode().combine_chunks()
    words = _tidy(coded.dictionary)
    if len(words) <= _MOST_CATEGORIES:
        words = _unified(words.to_pylist(), coded.indices)
    return cells if words.equals(coded.dictionary) else words.take(coded.indices)


def _tidy(cells: Cells) -> Cells:
    """Trim the cells. Arrow has found the missing ones, except where spaces stood around them."""
    words = trimmed(cells)
    if words.equals(cells):
        return words
    return pc.if_else(pc.equal(pc.binary_length(words), pc.binary_length(cells)), words, _blank(words, MISSING))


def _unified(words: list[str | None], codes: Cells) -> Cells:
    present = set(filter(None, words))
    for truths in _TRUTHS:
        if {word.lower() for word in present} <= set(truths):
            return pa.array([word and word.lower() == truths[1] for word in words], pa.bool_())
    groups, uses = lookalikes(present), Counter[str | None]()
    for level in pc.value_counts(codes.drop_null()).to_pylist() if groups else ():
        uses[words[level["values"]]] += level["counts"]
    usual = {word: max(group, key=lambda w: (uses[w], w)) for group in groups for word in group}
    return pa.array([word and usual.get(word, word) for word in words], pa.string())
