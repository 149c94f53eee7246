"""What other programs' edge types and node attributes mean, in files and in graph objects alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pybridge.errors import GraphError
from pybridge.graph.names import Edge, edge_text
from pybridge.graph.text import Statements

Columns = Sequence[tuple[str, Sequence[str]]]
"""Each attribute's name, with its text for every edge."""

_CIRCLE = re.compile(r"[o@]--?[->o@]|[<-]--?[o@]")
_EDGE_TYPES = {
    **dict.fromkeys(("->", "-->", "→", "directed"), "->"),
    **dict.fromkeys(("<-", "<--", "←"), "<-"),
    **dict.fromkeys(("--", "---", "undirected"), "--"),
    **dict.fromkeys(("<->", "<-->", "↔", "bidirected", "bi-directed", "bidirectional"), "<->"),
}
_YES, _NO = ("true", "yes", "1", "1.0"), ("false", "no", "0", "0.0")
_TYPE_KEYS = ("type", "edgetype")
_DASHES = {"--", "---"}  # also a line style, and a way to leave a cell empty
_TYPE_OF_SETTING = {
    ("description", "u"): "<->",  # causaleffect's hidden common cause
    **{(key, "both"): "<->" for key in ("dir", "direction")},
    ("dir", "back"): "<-",
    ("dir", "none"): "--",
    **{(key, yes): _EDGE_TYPES[key] for key in ("bidirected", "undirected") for yes in _YES},
}
_MARKS = {
    **dict.fromkeys(("hidden", "latent", "unobserved"), "hidden"),
    **dict.fromkeys(("treatment", "exposure"), "treatment"),
    "outcome": "outcome",
    "selected": "selected",
}


def plain_key(name: str) -> str:
    """The name of a column or attribute, without its case and separators."""
    return re.sub(r"[\s_.]", "", name.lower())


def is_type(text: str) -> bool:
    return text.lower() in _EDGE_TYPES or bool(_CIRCLE.fullmatch(text))


def as_text(value: Any) -> str:
    """An attribute's text, or "" if it is no single word or number."""
    return str(value).strip() if isinstance(value, str | int | float | np.generic) else ""


def as_columns(edges: Sequence[Mapping[Any, Any]]) -> Columns:
    keys = dict.fromkeys(key for edge in edges for key in edge)
    return [(str(key), [as_text(edge.get(key)) for edge in edges]) for key in keys]


def stated_types(columns: Columns, size: int) -> list[str | None]:
    """The type that its attributes give each of `size` edges, if any. Other attributes are passed over."""
    stated: list[str | None] = [None] * size
    for name, cells in columns:
        key, distinct = plain_key(name), set(cells)
        meaning = {cell: _EDGE_TYPES.get(cell.lower(), cell) for cell in distinct if is_type(cell)}
        if meaning.keys() <= _DASHES and key not in (*_TYPE_KEYS, "e", "edge", "direction", "mark"):
            meaning = {}
        meaning |= {cell: mark for cell in distinct if (mark := _TYPE_OF_SETTING.get((key, cell.lower())))}
        if meaning:
            stated = [_agreed(before, meaning.get(cell), name) for before, cell in zip(stated, cells)]
    return stated


def _agreed(first: str | None, second: str | None, name: str) -> str | None:
    """Some programs call every edge directed, so any other type wins over that."""
    if first in (None, "->"):
        return second or first
    if second in (None, "->", first):
        return first
    raise GraphError(f"An edge is marked {first}, but its {name[:50]!r} says {second}. Keep one of the two.")


def table_types(columns: Columns, size: int) -> list[str | None]:
    """As `stated_types`, but a table's column of types must give one in every row: other text is kept, to refuse."""
    named_first = sorted(columns, key=lambda column: plain_key(column[0]) not in _TYPE_KEYS)
    typed = [cells for _, cells in named_first if any(map(is_type, set(cells)))]
    typed = typed or [cells for name, cells in columns if plain_key(name) in _TYPE_KEYS and any(cells)]
    if not typed:
        return stated_types(columns, size)
    stated = stated_types([("type", typed[0]), *columns], size)
    return [mark or cell for mark, cell in zip(stated, typed[0])]


def add_edge(said: Statements, a: str, written: str, b: str) -> None:
    """Add an edge whose type is written as another program does."""
    mark = _EDGE_TYPES.get(written.lower())
    if mark is not None:
        said.add(a, mark, b)
    elif _CIRCLE.fullmatch(written):
        raise GraphError(
            f"The edge {edge_text((a, b), written)} has a circle mark, as in a PAG, and such graphs are not "
            "supported. Replace each circle by an arrowhead or a tail."
        )
    else:
        raise GraphError(
            f"The edge from {a[:50]!r} to {b[:50]!r} has the type {written[:50]!r}. Use ->, -- or <->; "
            "if the column says something else about the edges, rename it."
        )


def add_edges(said: Statements, ends: Iterable[Edge], types: Iterable[str | None], *, directed: bool) -> None:
    """Add the edges of an object, which keeps the order of their ends only if it is `directed`."""
    for (a, b), written in zip(ends, types):
        if not directed and written in ("->", "<-"):
            raise GraphError(
                f"An undirected graph loses the direction of {written!r} edges. Use a directed one, such as a DiGraph."
            )
        add_edge(said, a, ("->" if directed else "--") if written is None else written, b)


def add_marks(said: Statements, node: str, attributes: Mapping[Any, Any]) -> None:
    """Mark `node` as its attributes say, such as latent=true, observed=no or status=latent."""
    for name, written in attributes.items():
        key, value = str(name).lower(), as_text(written).lower()
        if key in _MARKS and value in _YES:
            said.marks[_MARKS[key]].append(node)
        elif (key == "observed" and value in _NO) or (key in ("type", "status") and value in ("latent", "unobserved")):
            said.marks["hidden"].append(node)
