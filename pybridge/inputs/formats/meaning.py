"""What the edge types and node attributes of other programs mean, and which kind of graph they make."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from pybridge.errors import GraphError
from pybridge.graph.core import Graph
from pybridge.graph.names import edge_text
from pybridge.graph.text import Statements

CIRCLE = re.compile(r"[o@]--?[->o@]|[<-]--?[o@]")
EDGE_TYPES = {
    **dict.fromkeys(("->", "-->", "→", "directed"), "->"),
    **dict.fromkeys(("<-", "<--", "←"), "<-"),
    **dict.fromkeys(("--", "---", "undirected"), "--"),
    **dict.fromkeys(("<->", "<-->", "↔", "bidirected"), "<->"),
}
_MARKS = {
    **dict.fromkeys(("hidden", "latent", "unobserved"), "hidden"),
    **dict.fromkeys(("treatment", "exposure"), "treatment"),
    "outcome": "outcome",
    "selected": "selected",
}
_YES, _NO = ("true", "yes", "1", "1.0"), ("false", "no", "0", "0.0")


def circle_error(a: str, mark: str, b: str) -> GraphError:
    return GraphError(
        f"The edge {edge_text((a, b), mark)} has a circle mark, as in a PAG, and such graphs are not supported. "
        "Replace each circle by an arrowhead or a tail."
    )


def add_edge(said: Statements, a: str, written: str, b: str) -> None:
    """Add an edge whose type is written as another program does."""
    mark = EDGE_TYPES.get(written.lower())
    if mark is not None:
        said.add(a, mark, b)
    elif CIRCLE.fullmatch(written):
        raise circle_error(a, written, b)
    else:
        raise GraphError(
            f"The edge from {a[:50]!r} to {b[:50]!r} has the type {written[:50]!r}. Use ->, -- or <->; "
            "if the column says something else about the edges, rename it."
        )


def type_of_ends(at_tail: str, at_head: str) -> str:
    """The type of an edge that is drawn with these shapes at its two ends."""
    shapes = (re.search("dot|circle", shape) and "o" for shape in (at_tail, at_head))
    left, right = (
        circle or ("" if end == "none" else tip) for circle, end, tip in zip(shapes, (at_tail, at_head), "<>")
    )
    return f"{left or '-'}-{right or '-'}"


def add_marks(said: Statements, node: str, attributes: Mapping[str, str]) -> None:
    """Mark `node` as its attributes say, such as latent=true or observed=no."""
    for key, value in attributes.items():
        if key.lower() in _MARKS and value.lower() in _YES:
            said.marks[_MARKS[key.lower()]].append(node)
        elif key.lower() == "observed" and value.lower() in _NO:
            said.marks["hidden"].append(node)


def make_graph(said: Statements, kind: str | None, *, learned: bool = False) -> Graph:
    """Check what a file says. In a `learned` graph, `--` means that the direction is unknown."""
    kind = kind or said.kind
    if kind is None and learned and said.undirected:
        if said.bidirected:
            raise GraphError(
                f"The graph has both {edge_text(said.undirected[0], '--')}, of unknown direction, and "
                f"{edge_text(said.bidirected[0], '<->')}, which a search leaves where its tests conflict. "
                "Direct or remove the <-> edges."
            )
        with suppress(GraphError):
            return Graph(**said.keywords("cpdag"))
        kind = "mpdag"
    return Graph(**said.keywords(kind))
