"""What other programs' edge types and node attributes mean, in files and in graph objects alike."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pybridge.errors import GraphError, PybridgeWarning
from pybridge.graph.text import Statements

Columns = Sequence[tuple[str, Sequence[str]]]
"""Each attribute's name, with its text for every edge."""

_ARROW_LIKE = re.compile(r"[<o@*]?[-=~]{1,3}[>o@*]|[<o@*][-=~]{1,3}|<>|~~|[⟷⇄⇆⇔]")
_EDGE_TYPES = {
    **dict.fromkeys(("->", "-->", "→", "directed"), "->"),
    **dict.fromkeys(("<-", "<--", "←"), "<-"),
    **dict.fromkeys(("--", "---", "undirected"), "--"),
    **dict.fromkeys(("<->", "<-->", "↔", "bidirected", "bi-directed", "bidirectional"), "<->"),
    **{
        left.replace("o", circle) + dashes + right.replace("o", circle): f"{left}-{right}"
        for left, right in ("o>", "<o", "oo", "o-", "-o")
        for circle in "o@"
        for dashes in ("-", "--")
    },
}
_YES, _NO = ("true", "yes", "1", "1.0", "t", "y"), ("false", "no", "0", "0.0", "f", "n")
_TYPE_KEYS = ("type", "edgetype")
_DASHES = {"--", "---"}  # also a line style, and a way to leave a cell empty
_TYPE_OF_SETTING = {
    ("description", "u"): "<->",  # causaleffect's hidden common cause
    **{(key, "both"): "<->" for key in ("dir", "direction")},
    ("dir", "back"): "<-",
    ("dir", "none"): "--",
    **{("directed", no): "--" for no in _NO},
    ("arrowmode", "3"): "<->",  # igraph's
    **{(key, yes): _EDGE_TYPES[key] for key in ("bidirected", "undirected") for yes in _YES},
}
_HIDDEN = ("hidden", "latent", "unobserved", "unmeasured")
_HINT = re.compile(r"confound|latent|hidden|unobserv|unmeasur|bi-?direct|common.?cause|^(?:cov|covariance)$")
_UNMEASURED = re.compile(  # but not "latent tuberculosis" or "hidden costs"
    r"unobs|unmeas|not (?:observed|measured)|(?:latent|hidden)[\s_-]*(?:$|[)\]]|conf|var|factor|cause|common|node|\w\b)"
)
_PROSE = ("name", "id", "label", "xlabel", "title", "text", "comment", "comments", "note", "notes", "tooltip", "url")
_WEIGHT, _ZERO = re.compile("weight|coef|strength|beta|estimate|^value$"), re.compile(r"-?0+(?:[.,]0*)?")
_EMPTY = ("", "na", "nan", "none", "null")
_MARKS = {
    **dict.fromkeys(_HIDDEN, "hidden"),
    **dict.fromkeys(("treatment", "exposure"), "treatment"),
    "outcome": "outcome",
    "selected": "selected",
}


def plain_key(name: str) -> str:
    """The name of a column or attribute, without its case and separators."""
    return re.sub(r"[\s_.]", "", name.lower())


def is_type(text: str) -> bool:
    return text.lower() in _EDGE_TYPES or bool(_ARROW_LIKE.fullmatch(text))


def as_text(value: Any) -> str:
    """An attribute's text, or "" if it is no single word or number."""
    return str(value).strip() if isinstance(value, str | int | float | np.generic) else ""


def as_columns(edges: Sequence[Mapping[Any, Any]]) -> Columns:
    keys = dict.fromkeys(key for edge in edges for key in edge)
    return [(str(key), [as_text(edge.get(key)) for edge in edges]) for key in keys]


def stated_types(columns: Columns, size: int) -> list[str | None]:
    """The type that its attributes give each of `size` edges, if any.

    Other attributes are passed over, unless they speak of confounding on an edge that is not <->.
    """
    stated: list[str | None] = [None] * size
    for name, cells in columns:
        key, distinct = plain_key(name), set(cells)
        meaning = {cell: _EDGE_TYPES.get(cell.lower(), cell) for cell in distinct if is_type(cell)}
        if meaning.keys() <= _DASHES and key not in (*_TYPE_KEYS, "e", "edge", "direction", "mark"):
            meaning = {}
        meaning |= {cell: mark for cell in distinct if (mark := _TYPE_OF_SETTING.get((key, cell.lower())))}
        if meaning:
            stated = [_agreed(before, meaning.get(cell), name) for before, cell in zip(stated, cells)]
    refuse_hints(columns, stated)
    return stated


def refuse_hints(columns: Columns, types: Sequence[str | None]) -> None:
    """Ask about an attribute such as confounded=true, which could mean <-> in place of an arrow or beside it."""
    for name, cells in columns:
        key = plain_key(name)
        hints = {cell for cell in set(cells) if _hints_at_confounding(key, cell.lower())}
        for cell in (cell for cell, mark in zip(cells if hints else (), types) if cell in hints and mark != "<->"):
            said = f"An edge has {name[:50]}={cell[:50]!r}, which may mean hidden confounding"
            if key not in _PROSE and len(cell.split()) <= 3:
                raise GraphError(
                    f"{said}. If so, write an edge of the type <->, in place of this one or beside it, and remove the "
                    "attribute; if not, rename it."
                )
            report(f"{said}, but it was read as an ordinary edge. If it does, give it the type <->.")
            break


def _hints_at_confounding(key: str, value: str) -> bool:
    if key in ("observed", "measured"):
        return value in _NO
    if re.match(r"(?:un|no|not|non)[\s_-]?(?:confound|latent|hidden)", value):
        return False
    return value in _YES if _HINT.search(key) and value in (*_YES, *_NO) else bool(_HINT.search(value))


def report(message: str) -> None:
    """Tell of something in a source that was not used, but might matter."""
    warnings.warn(PybridgeWarning(message), stacklevel=3)


def _agreed(first: str | None, second: str | None, name: str) -> str | None:
    """Some programs call every edge directed, so any other type wins over that."""
    if first in (None, "->"):
        return second or first
    if second in (None, "->", first):
        return first
    raise GraphError(f"An edge is marked {first}, but its {name[:50]!r} says {second}. Keep one of the two.")


def table_types(columns: Columns, size: int) -> list[str | None]:
    """As `stated_types`, but a table's column of types must give one in every row: other text is kept, to refuse."""
    _report_zeros(columns)
    named_first = sorted(columns, key=lambda column: plain_key(column[0]) not in _TYPE_KEYS)
    typed = [cells for _, cells in named_first if any(map(is_type, set(cells)))]
    typed = typed or [cells for name, cells in columns if plain_key(name) in _TYPE_KEYS and any(cells)]
    if not typed:
        return stated_types(columns, size)
    stated = stated_types([("type", typed[0]), *columns], size)
    return [mark or cell for mark, cell in zip(stated, typed[0])]


def _report_zeros(columns: Columns) -> None:
    """A table may list pairs that are no edges, with a column that tells which are."""
    for name, cells in columns:
        key, values = plain_key(name), {cell.lower() for cell in set(cells)}
        if key in ("directed", "undirected", "observed", "measured", "", *_PROSE) or _HINT.search(key):
            continue
        zeros = {value for value in values if value in _NO or _ZERO.fullmatch(value)}
        if zeros and (values.issubset((*_YES, *_NO)) or _WEIGHT.search(key)):
            report(
                f"The column {name[:50]!r} is 0 or false in {sum(cell.lower() in zeros for cell in cells):,} of "
                f"{len(cells):,} rows, but every row was read as an edge. Remove the rows that are none, or the column."
            )


def add_edge(said: Statements, a: str, written: str, b: str) -> None:
    """Add an edge whose type is written as another program does."""
    mark = _EDGE_TYPES.get(written.lower())
    if mark is not None:
        said.add(a, mark, b)
    else:
        raise GraphError(
            f"The edge from {a[:50]!r} to {b[:50]!r} has the type {written[:50]!r}. Use ->, --, <->, o-> or o-o; "
            "if the column says something else about the edges, rename it."
        )


def add_marks(said: Statements, node: str, attributes: Mapping[Any, Any]) -> None:
    """Mark `node` as its attributes say, such as latent=true, observed=no or status=latent.

    A node that only looks hidden is taken as hidden, since that can cost an answer but never gives a wrong one.
    """
    stated, signs = list[bool](), list[str]()
    for name, written in attributes.items():
        key, value = plain_key(str(name)).removeprefix("is"), as_text(written).lower()
        if key in (*_HIDDEN, "observed", "measured"):
            if value not in (*_YES, *_NO, *_EMPTY, *_HIDDEN, "observed", "measured"):
                raise GraphError(f"The node {node[:50]!r} has {name!s:.50}={value[:50]!r}. Write true or false.")
            stated += [value in (*_HIDDEN, *(_YES if key in _HIDDEN else _NO))] * (value not in _EMPTY)
        elif key in _MARKS:
            said.marks[_MARKS[key]] += [node] * (value in _YES)
        elif value in _HIDDEN and key not in _PROSE:
            stated.append(True)
        elif value != node.lower() and _suggests_hidden(key, value):
            signs.append(f"{name!s:.50}={value[:50]!r}")
    if any(stated):
        said.marks["hidden"].append(node)
    elif signs and not stated and node not in (*said.marks["treatment"], *said.marks["outcome"]):
        said.marks["hidden"].append(node)
        report(
            f"The node {node[:50]!r} has {signs[0]}, so it was read as not measured. To settle it, mark it with "
            "latent=true or latent=false."
        )


def is_dashed(style: str) -> bool:
    return bool(style and re.search("(?i)dash|dot", style))


def _suggests_hidden(key: str, value: str) -> bool:
    if key in ("style", "lty", "arrows"):
        return is_dashed(value)
    return bool(_UNMEASURED.search(value) or (re.search("latent|hidden|unobs|unmeas", key) and value in _YES))
