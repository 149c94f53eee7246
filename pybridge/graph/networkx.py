"""networkx graphs, to and from edges."""

from __future__ import annotations

from collections import Counter
from typing import Any

import networkx as nx

from pybridge.errors import GraphError, listing
from pybridge.graph.attributes import as_columns, stated_types
from pybridge.graph.dashes import add_drawing, object_edges
from pybridge.graph.edges import EDGE_TYPES
from pybridge.graph.names import as_name
from pybridge.graph.text import Statements


def read_networkx(graph: nx.Graph[Any], kind: str | None) -> dict[str, Any]:
    """Return the keywords of `Graph` for a networkx graph."""
    if not isinstance(graph, nx.Graph):
        raise GraphError(f"Expected a networkx graph, not a {type(graph).__name__}.")
    names = {node: as_name(node) for node in graph}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise GraphError(f"Several nodes are written {listing(repeated)}. Give each its own name.")
    said = Statements(graph.graph.get("kind"), list(names.values()))
    edges = list(graph.edges(data=True))
    ends, columns = [(names[a], names[b]) for a, b, _ in edges], as_columns([data for _, _, data in edges])
    drawing = object_edges(ends, stated_types(columns, len(ends)), columns, graph.is_directed())
    nodes = {names[node]: data for node, data in graph.nodes.items()}
    for key in "latents", "latent", "hidden":  # pgmpy's graphs list their hidden nodes, as may a graph's attributes
        for listed in getattr(graph, key, None), graph.graph.get(key):
            for name in map(as_name, listed if isinstance(listed, set | frozenset | list | tuple) else ()):
                nodes[name] = {**nodes.get(name, {}), "hidden": True}
    add_drawing(said, nodes, drawing)
    said.join_opposite_arrows(kind)
    return said.keywords(kind)


def write_networkx(said: Statements) -> nx.DiGraph[str]:
    """Return a DiGraph, or a MultiDiGraph if there are bidirected edges."""
    graph: nx.DiGraph[str] = nx.MultiDiGraph(kind=said.kind) if said.bidirected else nx.DiGraph(kind=said.kind)
    graph.add_nodes_from(said.nodes)
    for mark, nodes in said.marks.items():
        graph.add_nodes_from((node, {mark: True}) for node in nodes)
    for symbol, edges in said.by_type.items():
        at_start, at_end = EDGE_TYPES[symbol].marks
        graph.add_edges_from(edges + [(b, a) for a, b in edges if at_start == at_end], type=symbol)
    return graph
