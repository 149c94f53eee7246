"""Graphs learned by causal-learn, which is never imported here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pybridge.errors import GraphError, QueryError, listing
from pybridge.graph.edges import symbol_of
from pybridge.graph.meek import Pattern, compelled_parents
from pybridge.graph.names import Names, as_names, edge_text
from pybridge.graph.text import Statements

_CODES = {"tail": -1, "arrow": 1, "circle": 2}
_BOTH_EDGES = {(4, 5): ("->", "<->"), (5, 4): ()}  # two edges between one pair; each pair is met from both ends
_NAMING = (
    "Pass node_names=list(data.columns) to causal-learn, or use "
    "Graph.from_causal_learn(fit, nodes=...) with the columns in the order that it saw."
)


def learned_graph(fit: Any) -> Any:
    """Return the graph inside a result of `pc`, `ges`, `fci` and the like, or None if this is no such result."""
    if isinstance(fit, tuple) and fit:
        fit = fit[0]
    graph = fit.get("G") if isinstance(fit, Mapping) else getattr(fit, "G", fit)
    ours = any(cls.__module__.startswith("causallearn.") for cls in type(graph).__mro__)
    return graph if ours and hasattr(graph, "nodes") else None


def read_causal_learn(fit: Any, nodes: Names | None, kind: str | None) -> dict[str, Any]:
    """Return the keywords of `Graph`. The entry in row i and column j is the mark at i of the edge to j."""
    graph = learned_graph(fit)
    if graph is None:
        raise GraphError(f"Expected a result of causal-learn's pc, ges or fci, not a {type(fit).__name__}.")
    names, marks = _names(graph, nodes), graph.graph
    said, mark_of = Statements(kind, names), {code: mark for mark, code in _CODES.items()}
    said.marks["hidden"] += [name for name, node in zip(names, graph.nodes) if _is_latent(node)]
    for i, j in zip(*marks.nonzero()):
        codes = int(marks[i, j]), int(marks[j, i])
        if codes not in _BOTH_EDGES and not mark_of.keys() >= set(codes):
            raise GraphError(
                f"The edge between {names[i]!r} and {names[j]!r} has the marks {codes[0]} and {codes[1]}, which are "
                "no tail, arrowhead or circle. Replace it."
            )
        for symbol in _BOTH_EDGES[codes] if codes in _BOTH_EDGES else [symbol_of(*(mark_of[c] for c in codes))]:
            said.add(names[i], symbol, names[j])
    if kind is None and (said.has_circles or getattr(graph, "pag", False)):
        kind = "pag"
    elif kind is None and not said.undirected and (said.marks["hidden"] or (marks > 3).any()):
        kind = "admg" if said.bidirected else "dag"
    elif kind is None:
        kind = "dag" if type(graph).__name__ == "Dag" else _kind(names, said)
    return said.keywords(kind)


def _is_latent(node: Any) -> bool:
    return str(node.get_node_type()) in ("LATENT", "ERROR")


def _own_names(graph: Any) -> list[str]:
    return [node.get_name() for node in graph.nodes]  # a Dag's get_node_names() fails


def check_default_names(fit: Any, read_columns: Callable[[], list[str]]) -> None:
    """Refuse the names X1, X2, ..., which are positions, unless the table has them in that order."""
    names = _own_names(learned_graph(fit))
    if _are_default(names):
        names = [name for name, node in zip(names, learned_graph(fit).nodes) if not _is_latent(node)]
        columns, positional = read_columns(), {"X0", *names}
        if [label for label in columns if label.strip().upper() in positional] != names:
            raise GraphError(
                f"causal-learn named the nodes {listing(names, 3)} by position, but the data's columns are "
                f"{listing(columns, 5)}. {_NAMING}"
            )


def check_asked_names(fit: Any, asked: Iterable[str]) -> None:
    """Explain why a name is not found in a graph that was learned without names."""
    names = _own_names(learned_graph(fit))
    if _are_default(names) and (unknown := set(asked).difference(names)):
        raise QueryError(f"{min(unknown)!r} is not a node: causal-learn named them {listing(names, 3)}. {_NAMING}")


def _are_default(names: Iterable[Any]) -> bool:
    return all(name == f"X{i}" for i, name in enumerate(names, 1))


def _names(graph: Any, nodes: Names | None) -> tuple[str, ...]:
    own = as_names(_own_names(graph))
    names = own if nodes is None else as_names(nodes)
    if len(set(names)) != len(names) or len(names) != len(own) or isinstance(nodes, set | frozenset):
        raise GraphError(f"The graph has {len(own)} nodes, and needs that many different names, in order. {_NAMING}")
    if _are_default(own):
        return names
    if set(names) != set(own):
        raise GraphError(f"The graph already has names of its own: {listing(own, 5)}. Leave out nodes=.")
    return own


def _kind(names: tuple[str, ...], said: Statements) -> str:
    """A search that was given knowledge, or met conflicts, has arrows that no collider forces."""
    if said.bidirected:
        raise GraphError(
            f"The search left {edge_text(said.bidirected[0], '<->')}, which marks two colliders in conflict. "
            "Run pc with uc_priority=2 or another alpha, or state kind='admg' if it means hidden confounding."
        )
    member = Pattern(names, said.directed, said.undirected)
    order = member.to_member()
    if len(order) < len(names):
        return "mpdag"  # `Graph` shows where it stands for no DAG
    compelled = compelled_parents(order, member.parents)
    return "cpdag" if all(tail in compelled[head] for tail, head in said.directed) else "mpdag"
