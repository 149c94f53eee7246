"""What dashed lines mean in a drawn graph: by custom, that something is not measured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pybridge.errors import GraphError
from pybridge.graph.attributes import add_edge, add_marks, is_dashed, report
from pybridge.graph.names import edge_text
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
    dashed = [(a, written, b) for a, written, b, style in edges if is_dashed(style)]
    dashed = dashed if len(dashed) < len(edges) else []
    degree = Counter(end for a, _, b, _ in edges for end in (a, b))
    sent = Counter(a for a, written, _ in dashed if written in ("->", "-->"))
    for node, attributes in nodes.items():
        is_common_cause = sent[node] == degree[node] > 1
        mark(said, node, attributes | {"arrows": "dashed"} if is_common_cause else attributes)
    for a, written, b, _ in edges:
        add_edge(said, a, written, b)
    solid = {frozenset((a, b)) for a, _, b, style in edges if not is_dashed(style)}
    hidden = set(said.marks["hidden"])
    for a, written, b in dashed:
        if written in ("->", "-->") and hidden.isdisjoint((a, b)) and sent[a] < max(degree[a], 2):
            if frozenset((a, b)) in solid:
                raise GraphError(
                    f"{edge_text((a, b))} is dashed beside a solid edge, so it may stand for hidden confounding. "
                    "If it does, give it two heads (in DOT, dir=both). If not, remove it."
                )
            report(
                f"The dashed edge {edge_text((a, b))} has one head, so it was read as an arrow. Hidden confounding "
                "has two (in DOT, dir=both)."
            )
