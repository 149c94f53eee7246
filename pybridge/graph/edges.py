"""The types of edge, each with a mark at both ends. Readers, writers and `Graph` go by this one table."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pybridge.graph.names import Edge

EndMark = Literal["tail", "arrow", "circle"]


class EdgeType(NamedTuple):
    """`keyword` names the list of such edges: in `Graph(...)`, among its attributes and in `to_dict()`."""

    marks: tuple[EndMark, EndMark]
    keyword: str

    def distinct(self, edges: list[Edge]) -> list[Edge]:
        """Return each edge once. One with the same mark at both ends has them in alphabetical order."""
        if edges and self.marks[0] == self.marks[1]:
            edges = [(a, b) if a <= b else (b, a) for a, b in edges]
        return edges and list(dict.fromkeys(edges))


EDGE_TYPES = {
    "->": EdgeType(("tail", "arrow"), "directed"),
    "--": EdgeType(("tail", "tail"), "undirected"),
    "<->": EdgeType(("arrow", "arrow"), "bidirected"),
    "o->": EdgeType(("circle", "arrow"), "partially_directed"),
    "o-o": EdgeType(("circle", "circle"), "nondirected"),
}
CIRCLED = ("o->", "o-o")
_LEFT = {"tail": "-", "arrow": "<", "circle": "o"}
_RIGHT = {**_LEFT, "arrow": ">"}


def symbol_of(at_start: str, at_end: str) -> str:
    """How an edge with these marks is written from left to right, such as <-o."""
    written = f"{_LEFT[at_start]}-{_RIGHT[at_end]}"
    return {"-->": "->", "<--": "<-", "---": "--"}.get(written, written)


class GraphEdge(NamedTuple):
    """One edge as it is written, such as ("X", "->", "Y")."""

    start: str
    symbol: str
    end: str

    @property
    def marks(self) -> tuple[EndMark, EndMark]:
        """The marks at `start` and at `end`."""
        return EDGE_TYPES[self.symbol].marks
