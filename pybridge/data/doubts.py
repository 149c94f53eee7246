"""The check that no code for a missing value passes as a number."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.data.columns import Labels
from pybridge.data.parts import Part, Source
from pybridge.data.stray_codes import COMMON_CODES, Ends, deserves_a_look, stray_values
from pybridge.data.value_labels import means_no_answer
from pybridge.data.variables import level_text
from pybridge.remedies import Option, say

_TELLING = COMMON_CODES | {0, 1}


def heed_labels(
    source: Source, head: Part, levels: Mapping[str, list[Any]], names: Sequence[str], stated: Collection[str]
) -> list[str]:
    """Return notes on what value labels and declared codes did, or raise for the codes that they leave in doubt."""
    notes: list[str] = []
    doubts = {}
    for name in names:
        about = source.about(name)
        if about.missing:
            notes.append(f"In {name!r}, {', '.join(about.missing)} is declared missing.")
        asked = name not in stated and name not in source.missing_codes.literal
        if isinstance(column := head[name], Labels):
            present = [code for code in about.doubtful if level_text(code) in levels.get(name, ())]
            unanswered = [
                label for _, label in about.labels if label in levels.get(name, ()) and means_no_answer(label)
            ]
            if unanswered and asked:
                missing = Option("na_values", {name: unanswered})
                notes.append(
                    say(f"In {name!r}, {unanswered[0]!r} is a category. If it means missing, add ", missing, ".")
                )
        else:
            present = [code for code, _ in about.labels if np.any(column == code)]
        if asked and (doubtful := [code for code in present if code in about.doubtful]):
            doubts[name] = {code: about.shown(code) for code in doubtful}
        elif present and name not in levels:
            notes.append(f"{name!r} is a quantity, including {', '.join(map(about.shown, present[:6]))}.")
    return notes + _ask(source, doubts)


def check_ranges(
    source: Source,
    head: Part,
    names: Sequence[str],
    ranges: tuple[Array, Array],
    unchecked: Collection[str],
    ends_of: Callable[[list[str]], list[Ends]],
) -> list[str]:
    """Raise for stray codes in the `unchecked` columns, or return notes. `ends_of` makes a pass over the rows."""
    suspects = [
        name
        for name, low, high in zip(names, ranges[0].tolist(), ranges[1].tolist())
        if (low in _TELLING or high in _TELLING)
        and name in unchecked
        and (isinstance(column := head[name], Labels) or deserves_a_look(low, high, column[:1024]))
    ]
    if not suspects:
        return []
    doubts = {
        name: {code: f"{level_text(code)} in {rows:,} row{'s' * (rows > 1)}" for code, rows in strays.items()}
        for name, strays in zip(suspects, map(stray_values, ends_of(suspects)))
        if strays
    }
    return _ask(source, doubts, ", apart from its other values")


def _ask(source: Source, doubts: Mapping[str, Mapping[Any, str]], evidence: str = "") -> list[str]:
    """Raise for doubtful values, or only report them in a column whose codes the user has listed."""
    codes = source.missing_codes
    if unlisted := {name: values for name, values in doubts.items() if name not in codes.by_column}:
        raise codes.doubt(unlisted, evidence)
    return [f"{name!r} has {', '.join(doubts[name].values())}{evidence}, which is taken as real." for name in doubts]
