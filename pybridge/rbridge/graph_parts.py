"""Graphs as plain parts, which the R code in `graph-read.R` gives and `graph-write.R` takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pybridge.errors import GraphError, listing, require_option
from pybridge.graph.attributes import Columns, stated_types, table_types
from pybridge.graph.core import Graph
from pybridge.graph.dashes import add_drawing, object_edges
from pybridge.graph.edges import EDGE_TYPES
from pybridge.graph.kinds import PARTLY_KNOWN
from pybridge.graph.names import Edge, edge_text
from pybridge.graph.text import MARKS, Statements

_PC_OPTIONS = (
    ' This is a fit of pc() whose tests conflict. Fit again with u2pd = "retry", which looks for directions that stand '
    "for a DAG, or with maj.rule = TRUE, conservative = TRUE or another alpha. For hidden causes, use fci()."
)

# What each R class can hold besides arrows.
_UNKNOWN, _MUTUAL = "edges of unknown direction", "the undirected edges of a chain graph"
_CONFOUNDED, _HIDDEN, _SELECTED = "bidirected edges", "hidden nodes", "selected nodes"
_ANCESTRAL = "the marks of a PAG or MAG"
_HOLDS = {
    "igraph": {_UNKNOWN, _MUTUAL, _CONFOUNDED, _HIDDEN, _SELECTED, _ANCESTRAL},
    "dagitty": {_UNKNOWN, _MUTUAL, _CONFOUNDED, _HIDDEN, _SELECTED, _ANCESTRAL},
    "ggm": {_UNKNOWN, _MUTUAL, _CONFOUNDED},
    "graphNEL": {_UNKNOWN, _MUTUAL},
    "amat": {_UNKNOWN, _ANCESTRAL},
    "bn": {_UNKNOWN},
    "causaleffect": {_CONFOUNDED},
}


def from_parts(parts: Mapping[str, Any]) -> Graph:
    """Make a graph. Each part is a list of strings; an edge list holds all tails and then all heads.

    Two opposite arrows are one undirected edge. `kind` is what the user stated, and `kinds` are
    those that the source allows, of which the first that fits is taken. `search` names the function that learned it.
    """
    kind = next(iter(parts.get("kind", ())), None)
    if "text" in parts:
        return _from_text(parts, kind)
    nodes = parts["nodes"]
    if repeated := [name for name, count in Counter(nodes).items() if count > 1]:
        raise GraphError(f"The graph names {listing(repeated)} more than once. Give each node its own name.")
    said = _statements(parts)
    arrows, lines = said.directed, said.undirected
    opposed = {(b, a) for a, b in arrows if a != b}
    lines += [edge for edge in arrows if edge in opposed]
    arrows = [edge for edge in arrows if edge not in opposed]
    keywords: dict[str, Any] = said.keywords() | {"directed": arrows}
    del keywords["kind"]
    kinds = [kind] if kind else parts.get("kinds") or [None]
    if lines and kinds[0] == "dag":
        kinds = kinds[1:] or kinds
    for candidate in kinds[:-1]:
        with suppress(GraphError):
            return Graph(kind=candidate, **keywords)
    try:
        return Graph(kind=kinds[-1], **keywords)
    except GraphError as error:
        if "pc" in parts.get("search", ()) and not kind:
            raise GraphError(error.message, _PC_OPTIONS) from None
        raise


def _statements(parts: Mapping[str, Any]) -> Statements:
    """An igraph or a table gives `ends`, with the attributes that say what its edges and nodes are."""
    said = Statements(None, parts["nodes"], marks={mark: list(parts.get(mark, ())) for mark in MARKS})
    for symbol, of in EDGE_TYPES.items():
        said.by_type[symbol] += _pairs(parts.get(of.keyword, []))
    if "ends" in parts:
        ends, (form,) = _pairs(parts["ends"]), parts["form"]
        of_edges, of_nodes = _columns(parts, "edge", len(ends)), _columns(parts, "node", len(parts["nodes"]))
        types = (table_types if form == "table" else stated_types)(of_edges, len(ends))
        nodes = {node: {key: cells[i] for key, cells in of_nodes} for i, node in enumerate(parts["nodes"])}
        add_drawing(said, nodes, object_edges(ends, types, of_edges, form != "undirected"))
    return said


def _columns(parts: Mapping[str, Any], of: str, size: int) -> Columns:
    cells = parts.get(f"{of}_cells", [])
    return [(key, cells[i * size : (i + 1) * size]) for i, key in enumerate(parts.get(f"{of}_keys", ()))]


def _from_text(parts: Mapping[str, Any], kind: str | None) -> Graph:
    text = "\n".join(parts["text"])
    if "dagitty" not in parts:
        return Graph(text, kind)
    from pybridge.io.graphs.dagitty import read_dagitty

    return read_dagitty(text, kind or next(iter(parts.get("kinds", ())), None))


def _pairs(ends: list[str]) -> list[Edge]:
    half = len(ends) // 2
    return list(zip(ends[:half], ends[half:]))


def to_parts(graph: Graph) -> dict[str, list[str]]:
    """Return the parts from which `from_parts` makes `graph` again."""
    parts = {"kind": [graph.kind], "nodes": list(graph.nodes)}
    keys = [of.keyword for of in EDGE_TYPES.values() if graph.kind == "pag" or "circle" not in of.marks]
    parts |= {key: [edge[end] for end in (0, 1) for edge in getattr(graph, key)] for key in keys}
    return parts | {mark: list(getattr(graph, mark)) for mark in MARKS}


def parts_for(graph: Graph, to: str) -> dict[str, list[str]]:
    """Return the parts for the R class `to`. Raises `GraphError` for what that class cannot hold."""
    require_option("to", to, _HOLDS)
    present = {
        _UNKNOWN if graph.kind in PARTLY_KNOWN else _MUTUAL: [edge_text(edge, "--") for edge in graph.undirected[:1]],
        _CONFOUNDED: [edge_text(edge, "<->") for edge in graph.bidirected[:1] if not graph.ancestral],
        _ANCESTRAL: [edge_text((a, b), symbol) for a, symbol, b in graph.edges[-1:]] if graph.ancestral else [],
        _HIDDEN: [repr(name) for name in graph.hidden[:1]],
        _SELECTED: [repr(name) for name in graph.selected[:1]],
    }
    needed = {feature: examples[0] for feature, examples in present.items() if examples}
    for feature, example in needed.items():
        if feature not in _HOLDS[to]:
            able = listing(name for name, holds in _HOLDS.items() if holds.issuperset(needed))
            project = ", or call project() first" if feature == _HIDDEN and _CONFOUNDED in _HOLDS[to] else ""
            raise GraphError(f"The class {to!r} cannot hold {feature}, such as {example}. Use one of {able}{project}.")
    return to_parts(graph) | ({"text": [graph.to_dagitty()]} if to == "dagitty" else {})
