"""What the drawn ends of an edge mean, and which kind of graph a file makes."""

from __future__ import annotations

import re
from contextlib import suppress

from pybridge.errors import GraphError
from pybridge.graph.core import Graph
from pybridge.graph.names import edge_text
from pybridge.graph.text import Statements


def type_of_ends(at_tail: str, at_head: str) -> str:
    """The type of an edge that is drawn with these shapes at its two ends."""
    at_tail, at_head = at_tail.lower(), at_head.lower()
    shapes = (re.search("dot|circle", shape) and "o" for shape in (at_tail, at_head))
    left, right = (
        circle or ("" if end == "none" else tip) for circle, end, tip in zip(shapes, (at_tail, at_head), "<>")
    )
    return f"{left or '-'}-{right or '-'}"


def make_graph(said: Statements, kind: str | None, *, learned: bool = False) -> Graph:
    """Check what a file says. In a `learned` graph, `--` means that the direction is unknown."""
    kind = kind or said.kind
    if kind is None and learned and said.undirected and not said.has_circles:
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
