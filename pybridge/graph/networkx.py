"""networkx graphs, to and from edges."""

from __future__ import annotations

from collections import Counter
from typing import Any

import networkx as nx

from pybridge.errors import GraphError, listing
from pybridge.graph.names import as_name
from pybridge.graph.text import MARKS, Statements


def read_networkx(graph: nx.Graph[Any], kind: str | None) -> dict[str, Any]:
    """Return the keywords of `Graph` for a networkx graph."""
    if not isinstance(graph, nx.Graph):
        raise GraphError(f"Expected a networkx graph, not a {type(graph).__name__}.")
    names = {node: as_name(node) for node in graph}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise GraphError(f"Several nodes are written {listing(repeated)}. Give each its own name.")
    marks = {mark: [names[node] for node, data in graph.nodes.items() if data.get(mark) is True] for mark in MARKS}
    said = Statements(graph.graph.get("kind"), list(names.values()), marks=marks)
    for tail, head, data in graph.edges(data=True):
        mark = data.get("type")
        if not isinstance(mark, str) or mark not in ("->", "--", "<->"):
            mark = "->" if graph.is_directed() else "--"
        elif mark == "->" and not graph.is_directed():
            raise GraphError("An undirected networkx graph loses the direction of '->' edges. Use a DiGraph.")
        said.add(names[tail], mark, names[head])
    said.join_opposite_arrows(kind)
    return said.keywords(kind)


def write_networkx(said: Statements) -> nx.DiGraph[str]:
    """Return a DiGraph, or a MultiDiGraph if there are bidirected edges."""
    graph: nx.DiGraph[str] = nx.MultiDiGraph(kind=said.kind) if said.bidirected else nx.DiGraph(kind=said.kind)
    graph.add_nodes_from(said.nodes)
    for mark, nodes in said.marks.items():
        graph.add_nodes_from((node, {mark: True}) for node in nodes)
    graph.add_edges_from(said.directed, type="->")
    for mark, edges in ("--", said.undirected), ("<->", said.bidirected):
        graph.add_edges_from([*edges, *((b, a) for a, b in edges)], type=mark)
    return graph
