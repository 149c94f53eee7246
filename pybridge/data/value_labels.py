"""Columns of codes with labels, as SPSS, Stata, SAS and R's haven hold them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybridge.data.missing_codes import Code, as_code
from pybridge.data.stray_codes import COMMON_CODES
from pybridge.data.variables import level_text

_NO_ANSWER = re.compile(
    r"refus|declin|prefer not|(n.?t|not) (know|remember|sure|appl|ask|answer|stated|ascertain|avail|record|report)"
    r"|no (answer|response|data|info)|unknown|missing|inappl|skip|invalid|in universe|^(dk|n/?a|iap|niu)\b"
    r"|keine angabe|wei(ß|ss) nicht|verweigert|trifft nicht zu|ne sait pas|no sabe|no contesta",
    re.IGNORECASE,
)


class Declared(NamedTuple):
    """What a source says of a column, beyond its values."""

    labels: Sequence[tuple[Code, str]] = ()
    missing: Sequence[str] = ()
    """The declared missing codes that occurred, as they are shown."""
    doubtful: Sequence[Code] = ()
    """Codes that may stand for no answer, though they are not declared missing."""
    spellings: Sequence[Sequence[str]] = ()
    """Spellings that a reader merged, each group with the one kept first."""

    def with_synonyms(self, codes: frozenset[Code]) -> frozenset[Code]:
        """Add the labels of `codes`, and the codes of labels among them."""
        pairs = [{as_code(code), as_code(label)} for code, label in self.labels if _is_word(label)]
        return codes.union(*(pair for pair in pairs if pair & codes))

    def shown(self, code: Code) -> str:
        label = dict(self.labels).get(code)
        return level_text(code) + (f" ({label!r})" if label else "")


def attach(frame: pd.DataFrame, declared: Mapping[str, Declared]) -> pd.DataFrame:
    """Keep `declared` with the frame. It is one string, since pandas copies `attrs` in every operation."""
    if kept := {name: about for name, about in declared.items() if any(about)}:
        frame.attrs["declared"] = json.dumps(kept)
    return frame


def attached(text: Any) -> dict[str, Declared]:
    """Read what `attach` wrote."""
    try:
        return {name: Declared([*map(tuple, labels)], *rest) for name, (labels, *rest) in json.loads(text).items()}
    except (TypeError, ValueError, AttributeError):  # someone else's attribute of that name
        return {}


def apply_labels(
    values: Any, labels: Mapping[Code, str], codes: Iterable[Code] = (), ranges: Iterable[Sequence[Any]] = ()
) -> tuple[Any, Declared]:
    """Blank the missing `codes` and `ranges`, and return categories in the order of their codes, or a quantity."""
    column = pd.Series(values)
    absent = column.isin(list(codes))
    for low, high in ranges:
        absent |= column.between(low, high)
    labels = {code: label.strip() for code, label in labels.items() if code == code and label.strip()}
    about = Declared(list(labels.items()))
    about = about._replace(missing=[about.shown(code) for code in sorted(column[absent].unique().tolist())[:12]])
    column = column.mask(absent)
    if not labels:
        return column.array, about
    seen = sorted(column.dropna().unique().tolist())
    if column.dtype.kind in "fiu" and _is_quantity(seen, labels):
        kept = [(code, label) for code, label in labels.items() if code in set(seen).intersection(labels)]
        return column.array, about._replace(labels=kept, doubtful=_doubtful(seen, labels))

    names = {code: labels.get(code) or level_text(code) for code in seen}
    uses = Counter(names.values())
    names = {code: name if uses[name] == 1 else f"{name} ({level_text(code)})" for code, name in names.items()}
    categories = pd.Categorical.from_codes(pd.Index(seen).get_indexer(pd.Index(column)), pd.Index([*names.values()]))
    unlabelled = [code for code in seen if code not in labels and code in COMMON_CODES and abs(code) >= 9]
    return categories, about._replace(
        labels=[(code, name) for code, name in names.items() if code in labels],
        doubtful=[code for code in unlabelled if code - 1 not in seen],
    )


def means_no_answer(label: str) -> bool:
    return bool(_NO_ANSWER.search(label))


def _is_word(label: str) -> bool:
    return isinstance(as_code(label), str)


def _names_itself(code: Any, label: str) -> bool:
    """As in 90 for "90 or older"."""
    return bool(re.search(rf"(?<![\d.]){re.escape(level_text(code))}(?!\d)", label))


def _is_quantity(seen: list[float], labels: Mapping[Any, str]) -> bool:
    """A quantity has labels for a few of its values, such as the ends and the middle of a scale.

    A numeral on every value is what an R factor of numbers is saved as.
    """
    answers = [code for code in seen if not means_no_answer(labels.get(code, ""))]
    named = [code for code in answers if code in labels and as_code(labels[code]) != code]
    plain = [code for code in answers if code not in named]
    if len(answers) <= 2:
        return not named
    if not named:
        return not all(code in labels for code in answers)
    between = all(named[0] < code < named[-1] for code in plain)
    return len(plain) > len(named) or (between and len(plain) >= max(len(named) - 1, 1))


def _doubtful(seen: list[float], labels: Mapping[Any, str]) -> list[Code]:
    """The labelled values of a quantity that say there is no answer, or that look like codes and lie outside it."""
    plain = [code for code in seen if code not in labels or as_code(labels[code]) == code]
    low, high = (plain[0], plain[-1]) if plain else (-np.inf, np.inf)
    found: list[Code] = []
    for code in sorted(set(labels).intersection(seen).difference(plain)):
        gap = max(low - code, code - high)
        usual_code = code in COMMON_CODES and (gap > 1 or (gap > 0 and abs(code) > 9) or (code < 0 <= low and high > 3))
        far = gap > max(high - low, 2) and code != 0
        if means_no_answer(labels[code]) or ((usual_code or far) and not _names_itself(code, labels[code])):
            found.append(code)
    return found
