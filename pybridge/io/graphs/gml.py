"""GML, as DoWhy, networkx, igraph and yEd write it."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import networkx as nx

from pybridge.errors import GraphError, listing
from pybridge.graph.attributes import as_columns, as_text, stated_types
from pybridge.graph.core import Graph
from pybridge.graph.dashes import add_drawing
from pybridge.graph.text import Statements
from pybridge.io.graphs.meaning import make_graph, type_of_ends

_ARROWS = {"last": "->", "first": "<-", "both": "<->", "none": "--"}


def read_gml(text: str, kind: str | None = None) -> Graph:
    """A node is named by its `name`, else its `label`, else its `id`."""
    # networkx would drop the order of an undirected edge's ends, and refuse a second edge between two nodes.
    opened = re.sub(r"(?m)^(.*?\bgraph\s*\[)", r"\1 directed 1 multigraph 1 ", text, count=1)
    try:
        found = nx.parse_gml(opened, label="id")
    except (nx.NetworkXError, AttributeError, TypeError, IndexError, ValueError, RecursionError) as error:
        raise GraphError(f"This is not well-formed GML: {error!s:.200}.") from None
    nodes = {node: data for node, data in found.nodes.items() if not data.get("isGroup")}
    name = {node: as_text(data.get("name")) or as_text(data.get("label")) or str(node) for node, data in nodes.items()}
    if repeated := [text for text, count in Counter(name.values()).items() if count > 1]:
        raise GraphError(f"Several nodes are named {listing(repeated)}. Give each its own name.")
    said = Statements(as_text(found.graph.get("kind")) or None, name.values())
    edges = list(found.edges(data=True))
    if any(a not in name or b not in name for a, b, _ in edges):
        raise GraphError("An edge ends at a group. Join it to a node.")
    columns = [("type", [_drawn_type(data.get("graphics")) for *_, data in edges])]
    types = stated_types([*columns, *as_columns([data for *_, data in edges])], len(edges))
    plain = "->" if re.search(r"\bdirected\s+1", text) else "--"
    drawing = [(name[a], mark or plain, name[b], _style(data, "style")) for (a, b, data), mark in zip(edges, types)]
    marks = {name[node]: data | {"style": _style(data, "outlineStyle")} for node, data in nodes.items()}
    add_drawing(said, marks, drawing)
    said.join_opposite_arrows(kind)
    return make_graph(said, kind)


def _style(data: dict[str, Any], key: str) -> str:
    graphics = data.get("graphics")
    return as_text(data.get("style") or (graphics.get(key) if isinstance(graphics, dict) else None))


def _drawn_type(graphics: Any) -> str:
    if not isinstance(graphics, dict):
        return ""
    if {"sourceArrow", "targetArrow"} & graphics.keys():
        return type_of_ends(*(str(graphics.get(side, "none")) for side in ("sourceArrow", "targetArrow")))
    return _ARROWS.get(str(graphics.get("arrow")), "")
