"""Arguments that several public functions share."""

from __future__ import annotations

import os
from typing import Any

from pybridge.errors import GraphError
from pybridge.graph.core import Graph
from pybridge.graph.names import Names
from pybridge.identification.query import Query, make_query


def as_graph(graph: Any) -> Graph:
    """Return `graph` as a `Graph`. Graph text, a path object and a networkx graph are read."""
    if isinstance(graph, Graph):
        return graph
    if isinstance(graph, str):
        return Graph(graph)
    if isinstance(graph, os.PathLike):
        from pybridge.inputs.graphs import read_graph

        return read_graph(graph)
    if any(cls.__module__.startswith("networkx.") for cls in type(graph).__mro__):
        return Graph.from_networkx(graph)
    raise GraphError(
        f"Expected a graph, not a {type(graph).__name__}. Make one with Graph(...), read_graph(...) or "
        "Graph.from_adjacency(...); the arguments come in the order data, graph, treatment, outcome."
    )


def as_query(graph: Any, treatment: Names | None, outcome: Names | None, given: Names | None = None) -> Query:
    """Check a question against its graph."""
    return make_query(as_graph(graph), treatment, outcome, given)
