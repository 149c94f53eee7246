"""UCINET's DL files: full and half matrices, edge lists and node lists, with or without labels."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from pybridge.io.files import Unreadable
from pybridge.io.ties.forms import UNNAMED, NodeTies, from_matrix
from pybridge.io.ties.pajek import MAX_NODES

_WORD = re.compile(r"\"[^\"]*\"|[^\s,]+")
_SECTION = re.compile(r"(?i)\b((?:(?:row|col|column|matrix|level)\s+)?labels|data)\s*:")
_FORMATS = {"fm": "fullmatrix", "el1": "edgelist1", "nl1": "nodelist1", "uh": "upperhalf", "lh": "lowerhalf"}


def _words(text: str) -> list[str]:
    return [word.strip('"') for word in _WORD.findall(text)]


def read_dl(text: str) -> NodeTies:
    """Read a DL file with one relation among one set of nodes."""
    embedded = re.compile(r"(?i)\b(?:(?:row|col|column)\s+)?labels\s*[:=]?\s*embedded:?")
    head, *parts = _SECTION.split(embedded.sub("", text))
    sections = {name.lower()[:3]: body for name, body in zip(parts[::2], parts[1::2])}
    setting = re.compile(r"(?i)\b(n[rcm]?|format|diagonal)(?:\s*=\s*|\s+)(\w+)")
    settings = {key.lower(): value.lower() for key, value in setting.findall(head)}
    form = _FORMATS.get(form := settings.get("format", "fm"), form)
    if settings.get("nm", "1") not in ("0", "1"):
        raise Unreadable("It holds several relations. Save the one with the ties by itself.")
    if form not in _FORMATS.values() or settings.get("nr") != settings.get("nc") or "dat" not in sections:
        raise Unreadable(
            f"DL files need one set of nodes, a section data: and a format of {', '.join(_FORMATS.values())}."
        )
    rows, columns = (_words(sections.get(side, sections.get("lab", ""))) for side in ("row", "col"))
    try:
        size = int(settings.get("n") or settings.get("nr", ""))
        if not 0 < size <= MAX_NODES or {len(rows), len(columns)} - {0, size}:
            raise ValueError
        if form.endswith("list1"):
            return _lists(sections["dat"], form, size, rows or columns, bool(embedded.search(text)))
        cells = _words(sections["dat"])
        if embedded.search(text):
            grid = np.array(["", *cells]).reshape(size + 1, size + 1)
            rows, columns, cells = grid[1:, 0].tolist(), grid[0, 1:].tolist(), grid[1:, 1:].ravel().tolist()
        matrix = _matrix(cells, form, size, diagonal=settings.get("diagonal") != "absent")
    except (ValueError, IndexError):
        raise Unreadable(f"Its labels or data do not fit the n and the format ({form}) in its header.") from None
    return from_matrix(matrix, rows or None, columns or None)._replace(directed=form == "fullmatrix", is_matrix=False)


def _matrix(cells: list[str], form: str, size: int, *, diagonal: bool) -> object:
    is_full = form == "fullmatrix"
    if len(cells) != size * (size - 1) // (1 if is_full else 2) + size * diagonal:
        raise ValueError
    given = np.ones((size, size), bool) if is_full else np.tri(size, dtype=bool)
    np.fill_diagonal(given, diagonal)
    matrix = np.zeros((size, size))
    matrix[given.T if form == "upperhalf" else given] = np.array(cells, float)
    return matrix


def _lists(data: str, form: str, size: int, names: list[str], embedded: bool) -> NodeTies:
    position = {name: i for i, name in enumerate(names)}

    def node(word: str) -> int:
        return position.setdefault(word, len(position)) if embedded else int(word) - 1

    ties: list[tuple[int, int, float]] = []
    for words in filter(None, map(_words, data.replace("!", "").splitlines())):
        ego = node(words[0])
        if form == "nodelist1":
            ties += [(ego, node(word), 1) for word in words[1:]]
        elif len(words) > 1:
            (weight,) = words[2:] or ["1"]
            ties.append((ego, node(words[1]), float(weight)))
    table = np.array(ties, float).reshape(-1, 3)
    ends = table[:, :2].astype(int)
    if ((ends < 0) | (ends >= size)).any():
        raise ValueError
    labels = {"label": pd.Series(list(position) if embedded else names)} if position else {}
    size = len(position) if embedded else size
    return NodeTies(ends[:, 0], ends[:, 1], {UNNAMED: pd.Series(table[:, 2])}, size, labels)
