"""Arguments that several public functions share."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from pybridge.errors import GraphError, QueryError
from pybridge.graph import causal_learn
from pybridge.graph.core import Graph
from pybridge.graph.names import Names, as_names
from pybridge.questions.query import Query, make_query
from pybridge.remedies import Code

READERS: dict[str, Callable[[Any], Graph]] = {"networkx": Graph.from_networkx}
"""How to read the graphs of other libraries, by the library's name. Importing `r_compat` adds rpy2."""


def as_graph(graph: Any, data: Any = None) -> Graph:
    """Return `graph` as a `Graph`. Graph text, a path, and networkx and causal-learn graphs are read.

    `data` is the table that the graph will be matched to, if there is one.
    """
    if isinstance(graph, Graph):
        return graph
    if isinstance(graph, str) and not os.path.isfile(graph):
        return Graph(graph)
    if isinstance(graph, str | os.PathLike):
        from pybridge.io.graphs.graph_files import read_graph

        return read_graph(graph)
    for cls in type(graph).__mro__:
        if read := READERS.get(cls.__module__.partition(".")[0]):
            return read(graph)
    if causal_learn.learned_graph(graph) is not None:
        if data is not None:
            causal_learn.check_default_names(graph, partial(_column_names, data))
        return Graph.from_causal_learn(graph)
    raise GraphError(
        f"Expected a graph, not a {type(graph).__name__}. Make one with Graph(...), read_graph(...), "
        "Graph.from_adjacency(...) or r_compat.from_r(...). "
        "The arguments come in the order data, graph, treatment, outcome."
    )


def _column_names(data: Any) -> list[str]:
    from pybridge.data.covariance import Covariance
    from pybridge.io.opening import open_source

    return (data.source if isinstance(data, Covariance) else open_source(data)).names


def as_query(
    graph: Any, treatment: Names | None, outcome: Names | None, given: Names | None = None, *, data: Any = None
) -> Query:
    """Check a question against its graph."""
    if not isinstance(graph, Graph) and causal_learn.learned_graph(graph) is not None:
        causal_learn.check_asked_names(graph, (*as_names(treatment, QueryError), *as_names(outcome, QueryError)))
    return make_query(as_graph(graph, data), treatment, outcome, given)


def as_limit(limit: Any) -> int:
    """Return the most results that a user wants. None means no limit."""
    if limit is None or (isinstance(limit, Real) and float(limit) == math.inf):
        return sys.maxsize
    if isinstance(limit, Real) and float(limit).is_integer() and float(limit) >= 1:
        return int(float(limit))
    raise QueryError(f"limit={limit!r:.50} must be a whole number from 1 up, or ", Code("None", "NULL"), ".")
