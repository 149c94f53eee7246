"""What dashed lines mean in a drawn graph: by custom, that something is not measured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pybridge.errors import GraphError
from pybridge.graph.attributes import Columns, add_edge, add_marks, is_dashed, plain_key, report
from pybridge.graph.names import Edge, edge_text
from pybridge.graph.text import Statements

DrawnEdge = tuple[str, str, str, str]
"""An edge's start, type, end and line style."""


def add_drawing(
    said: Statements,
    nodes: Mapping[str, dict[str, Any]],
    edges: Sequence[DrawnEdge],
    mark: Callable[[Statements, str, dict[str, Any]], None] = add_marks,
) -> None:
    """Add the nodes' marks and the edges. Dashes that all nodes or all edges share are only decoration."""
    if all(is_dashed(str(attributes.get("style"))) for attributes in nodes.values()):
        nodes = {node: attributes | {"style": ""} for node, attributes in nodes.items()}
    dashed = _dashed(edges)
    degree = Counter(end for a, _, b, _ in edges for end in (a, b) if dashed)
    sent = Counter(a for a, written, _ in dashed if written in ("->", "-->"))
    for node, attributes in nodes.items():
        is_common_cause = sent[node] == degree[node] > 1
        mark(said, node, attributes | {"arrows": "dashed"} if is_common_cause else attributes)
    for a, written, b, _ in edges:
        add_edge(said, a, written, b)
    question_dashes(said, edges)


def _dashed(edges: Sequence[DrawnEdge]) -> list[tuple[str, str, str]]:
    dashed = [(a, written, b) for a, written, b, style in edges if is_dashed(style)]
    return dashed if len(dashed) < len(edges) else []


def question_dashes(said: Statements, edges: Sequence[DrawnEdge]) -> None:
    """A dashed edge between measured nodes may stand for hidden confounding, though it lacks the two heads."""
    dashed = _dashed(edges)
    solid = {frozenset((a, b)) for a, _, b, style in edges if dashed and not is_dashed(style)}
    hidden = set(said.marks["hidden"])
    for a, written, b in dashed:
        if written in ("->", "-->", "--", "---") and hidden.isdisjoint((a, b)):
            symbol, reading = ("->", "one head, so it was read as an arrow") if ">" in written else ("--", "no head")
            if frozenset((a, b)) in solid:
                raise GraphError(
                    f"{edge_text((a, b), symbol)} is dashed beside a solid edge, so it may stand for hidden "
                    "confounding. If it does, give it two heads (in DOT, dir=both). If not, remove it."
                )
            report(
                f"The dashed edge {edge_text((a, b), symbol)} has {reading}. Hidden confounding has two "
                "(in DOT, dir=both)."
            )


def object_edges(
    ends: Sequence[Edge], types: Sequence[str | None], columns: Columns, directed: bool
) -> list[DrawnEdge]:
    """The edges of a graph object, which keeps the order of their ends only if it is `directed`."""
    for written in () if directed else sorted({"->", "<-", "o->", "<-o"}.intersection(types)):
        raise GraphError(
            f"An undirected graph loses the direction of {written!r} edges. Use a directed one, such as a DiGraph."
        )
    plain = "->" if directed else "--"
    styles = line_styles(columns, len(ends))
    return [(a, plain if mark is None else mark, b, style) for (a, b), mark, style in zip(ends, types, styles)]


def line_styles(columns: Columns, size: int) -> Sequence[str]:
    return next((cells for key, cells in columns if plain_key(key) in ("style", "lty", "linetype")), [""] * size)
