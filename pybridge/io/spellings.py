"""One word typed in several ways."""

from __future__ import annotations

import re
from collections.abc import Iterable
from unicodedata import normalize

# Letter case tells these apart: single letters, short symbols such as Co and CO, and genotypes such as AaBb.
_CASE_MATTERS = re.compile(r"(?!no$|[mf]$)(?:..?|(?:(\w)/?\1[ /;]?)+)")


def lookalikes(words: Iterable[str]) -> list[list[str]]:
    """Group the words that differ only in letter case, width, spacing, invisible signs or a last full stop."""
    groups: dict[str, list[str]] = {}
    for word in words:
        plain = re.sub("[\u00ad\u200b\u2060\ufeff]", "", normalize("NFC", word))
        plain = re.sub("[\uff01-\uff5e]", lambda wide: normalize("NFKC", wide[0]), " ".join(plain.split()))
        folded = re.sub(r"(?<=[^\W\d])\.$", "", plain.casefold())
        groups.setdefault(plain if _CASE_MATTERS.fullmatch(folded) else folded, []).append(word)
    return [group for group in groups.values() if len(group) > 1]
