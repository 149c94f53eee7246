"""Graphviz's DOT."""

from __future__ import annotations

import re

from pybridge.graph.attributes import as_columns, is_type, stated_types
from pybridge.graph.core import Graph
from pybridge.graph.dashes import add_drawing
from pybridge.graph.text import Statements
from pybridge.io.graphs.braces import Attributes, Braces
from pybridge.io.graphs.dagitty import add_flags
from pybridge.io.graphs.meaning import make_graph, type_of_ends

_DIRECTIONS = {"->": "forward", "--": "none", "<-": "back", "<->": "both"}


def read_dot(text: str, kind: str | None = None) -> Graph:
    """Read each edge as it is drawn: `dir=both` is <->, `dir=none` is --, and an invisible edge is none."""
    found = Braces(text, dot=True)
    name = _names(found.nodes)
    said = Statements(found.settings.get("kind"), list(name.values()))
    edges = [edge for edge in found.edges if "invis" not in edge[3].get("style", "")]
    drawn = [_drawn_type(mark, attributes) for _, mark, _, attributes in edges]
    others = [{key: value for key, value in edge[3].items() if key != "dir"} for edge in edges]
    types = stated_types([("type", drawn), *as_columns(others)], len(edges))
    drawing = [
        (name[a], written or "->", name[b], attributes.get("style", ""))
        for (a, _, b, attributes), written in zip(edges, types)
    ]
    add_drawing(said, {name[node]: attributes for node, attributes in found.nodes.items()}, drawing, add_flags)
    said.join_opposite_arrows(kind)
    return make_graph(said, kind)


def _names(nodes: dict[str, Attributes]) -> dict[str, str]:
    """Nodes go by their ids, unless these only number them and each has a name or a label of its own."""
    if all(re.fullmatch(r"(?i:n|node)?\d+", node) for node in nodes):
        for key in "name", "label":
            names = {node: attributes.get(key, "") for node, attributes in nodes.items()}
            if len(set(names.values()) - {"", r"\N"}) == len(nodes):
                return names
    return {node: node for node in nodes}


def _drawn_type(mark: str, attributes: Attributes) -> str:
    if not attributes or mark not in _DIRECTIONS:
        return mark
    if is_type(attributes.get("type", "")):  # as networkx writes what to_networkx() gave it
        return attributes["type"]
    direction = attributes.get("dir", _DIRECTIONS[mark]).lower()
    at_tail = attributes.get("arrowtail", "normal") if direction in ("back", "both") else "none"
    at_head = attributes.get("arrowhead", "normal") if direction not in ("back", "none") else "none"
    return type_of_ends(at_tail, at_head)
