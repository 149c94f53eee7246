"""One word typed in several ways, and the spellings of a missing value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from unicodedata import normalize

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "#NA", "#NV", "<NA>", "NaN", "nan", "NULL", "null", r"\N", ".", "?")
MISSING_NUMBER = (*map(str.lower, MISSING), "none", "n.a.", "-nan", "-", "–", "—")
MOST_CATEGORIES = 100  # more are ids or free text

# Letter case tells these apart: single letters, short symbols such as Co and CO, and genotypes such as AaBb.
_CASE_MATTERS = re.compile(r"(?!no$|[mf]$)(?:..?|(?:(\w)/?\1[ /;]?)+)")

_ANSWERS = ("yes", "no"), ("true", "false"), ("male", "female")


def lookalikes(words: Iterable[str]) -> list[list[str]]:
    """Group the words that differ only in letter case, width, spacing, invisible signs or a last full stop.

    In a column of yes and no, or the like, each also goes with its initial.
    """
    words = list(words)
    for pair in _ANSWERS:
        answers = [[word for word in words if word.lower().rstrip(".") in (full, full[0])] for full in pair]
        if all(answers) and sum(map(len, answers)) == len(words):
            return [group for group in answers if len(group) > 1]
    groups: dict[str, list[str]] = {}
    for word in words:
        plain = word if word.isascii() else narrow(re.sub("[\u00ad\u200b\u2060\ufeff]", "", normalize("NFC", word)))
        plain = " ".join(plain.replace("\0", "").split())
        folded = plain.casefold()
        folded = folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded
        groups.setdefault(plain if _CASE_MATTERS.fullmatch(folded) else folded, []).append(word)
    return [group for group in groups.values() if len(group) > 1]


def merged_spellings(uses: Mapping[str, int]) -> list[list[str]]:
    """Group the spellings of each category that has several, with the commonest first."""
    if not 1 < len(uses) <= MOST_CATEGORIES:
        return []
    plain = {word.lower() for word in uses if word.isascii() and word.isalnum() and len(word) > 1}
    if len(plain) == len(uses):
        return []
    groups = lookalikes(sorted(uses))
    return [sorted(group, key=lambda word: (uses[word], word), reverse=True) for group in groups]


def narrow(text: str) -> str:
    """Replace full-width letters, digits and signs by the usual ones."""
    return re.sub("[\uff01-\uff5e]", lambda wide: normalize("NFKC", wide[0]), text)
