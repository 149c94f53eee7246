"""Graphs from and to R's classes, and R's tables. The R package reads and writes them with the same code."""

from __future__ import annotations

from typing import Any

import numpy as np

from pybridge.api.arguments import READERS, as_graph
from pybridge.errors import GraphError
from pybridge.graph.core import Graph
from pybridge.io import opening
from pybridge.rbridge.from_r import RTable, survey_of
from pybridge.rbridge.graph_parts import from_parts, parts_for
from r_compat import session


def from_r(obj: Any, kind: str | None = None, convention: str | None = None) -> Graph:
    """Read a graph of pcalg, graph, igraph, dagitty, bnlearn or ggm, given as an rpy2 object.

    State the `kind` if there are undirected edges and the object does not say what they mean. A bare
    0/1 matrix needs a `convention`: "pcalg", "from-to" or "ggm".
    """
    if not session.is_r_object(obj):
        raise GraphError(
            f"from_r takes an R object, not a {type(obj).__name__}. Fetch it outside rpy2's numpy and pandas "
            "converters, which drop its names and class, or use Graph.from_adjacency."
        )
    with session.LOCK:
        found = session.fields(session.call("graph_parts", obj, kind, convention))
        parts = {key: list(part) for key, part in found.items()}
    return from_parts(parts)


def to_r(graph: Any, to: str) -> Any:
    """Write `graph` as "igraph", "amat", "graphNEL", "dagitty", "bn", "ggm" or "causaleffect".

    Raises `GraphError` for edges, hidden nodes or selected nodes that the class cannot hold.
    """
    return session.high_level(session.call("write_graph", parts_for(as_graph(graph), to), to))


def _read_data(data: Any) -> Any:
    """A table, a list of imputed ones, or a survey."""
    with session.LOCK:
        found = session.call("richer_data", data)
        if not len(found):
            return _read_table(data)
        parts = session.fields(found)
        if "tables" in parts:
            return [_read_data(table) for table in parts["tables"]]
        roles = {role: list(names) for role, names in session.fields(parts["roles"]).items()}
        return survey_of(_read_table(parts["table"]), roles, parts["lonely"][0])


def _read_table(table: Any) -> RTable:
    def fetch(position: int) -> dict[str, Any]:
        with session.LOCK:
            column = session.fields(session.call("table_column", table, position))
            values = column.get("values", ())
            labelled = session.fields(column["labelled"]) if "labelled" in column else {}
            return {
                "kind": column["kind"][0],
                "values": np.array(values.memoryview()) if len(values) else np.empty(0, int),
                "levels": list(column.get("levels", ())),
                "labelled": {key: list(part) for key, part in labelled.items()},
            }

    with session.LOCK:
        return RTable(list(session.call("table_names", table)), fetch)


READERS["rpy2"] = from_r
opening.READERS["rpy2"] = _read_data
