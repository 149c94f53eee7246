"""Pajek's networks. networkx's reader knows neither its lists nor a file with both arcs and edges."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from pybridge.io.files import Unreadable
from pybridge.io.ties.forms import UNNAMED, NodeTies

MAX_NODES = 100_000_000
_WORD = re.compile(r'"[^"]*"|\S+')
_TIES = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
Tie = tuple[int, int, float]


def read_pajek(text: str) -> NodeTies:
    """Read the one network of a .net or .paj file. Among arcs, an edge stands for an arc each way."""
    size, section, row = 0, "", 0
    names: dict[int, str] = {}
    arcs: list[Tie] = []
    edges: list[Tie] = []
    relations, in_network = set(), True
    for number, line in enumerate(text.splitlines(), 1):
        words = _WORD.findall(line)
        if not words or words[0][0] in "%#":
            continue
        try:
            if words[0][0] == "*":
                section, row = words[0].lower(), 0
                if section != "*vertices":  # partitions and vectors list vertices of their own
                    in_network = section in (*_TIES, "*network")
                elif in_network:
                    relations.add(f"network on line {number}" if size else "")
                    size = int(words[1])
                if section in _TIES and len(words) > 1 and words[1][0] == ":":
                    relations.add(words[1].removeprefix(":1"))
            elif in_network and section == "*vertices":
                names[int(words[0])] = words[min(1, len(words) - 1)].strip('"')
            elif in_network:
                row += 1
                (edges if section.startswith("*edges") else arcs).extend(_ties(section, words, row, size))
        except (ValueError, IndexError):
            raise Unreadable(f"Line {number}, {line.strip()!r:.60}, does not fit Pajek's {section}.") from None
    if len(relations) > 1:
        raise Unreadable("It holds several networks or relations. Save the one with the ties by itself.")
    table = np.array(arcs + edges + [(b, a, w) for a, b, w in edges if arcs and a != b], float).reshape(-1, 3)
    ends = table[:, :2].astype(int) - 1
    if not 0 < size <= MAX_NODES or ((ends < 0) | (ends >= size)).any():
        raise Unreadable(f"Its ties must join vertices numbered from 1 to the {size:,} that *Vertices declares.")
    labels = {"number": pd.Series(np.arange(1, size + 1))}
    if any(name != f"v{i}" for i, name in names.items()):  # Pajek's own names are v1, v2 and so on
        labels["label"] = pd.Series([names.get(i, str(i)) for i in range(1, size + 1)])
    return NodeTies(ends[:, 0], ends[:, 1], {UNNAMED: pd.Series(table[:, 2])}, size, labels, bool(arcs))


def _ties(section: str, words: list[str], row: int, size: int) -> list[Tie]:
    if section == "*matrix":
        if len(words) != size:
            raise ValueError
        return [(row, column, float(word)) for column, word in enumerate(words, 1) if float(word)]
    if section.endswith("list"):
        return [(int(words[0]), int(word), 1) for word in words[1:]]
    has_weight = len(words) > 2 and not words[2].isalpha()  # or else a drawing option, such as c Blue
    return [(int(words[0]), int(words[1]), float(words[2]) if has_weight else 1)]
