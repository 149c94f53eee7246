"""Proofs that an effect is not identified."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pybridge.errors import listing
from pybridge.graph.core import Graph
from pybridge.graph.kinds import path_text
from pybridge.graph.names import edge_text, quoted
from pybridge.graph.walks import shortest_path
from pybridge.remedies import Call, Interface, say

MarkedEdge = tuple[str, str, str]


class _Knowledge(Call):
    """The command line takes background knowledge as an option."""

    def spelt(self, interface: Interface) -> str:
        return "--required" if interface == "cli" else super().spelt(interface)


ORIENT, _LIST_CASES = _Knowledge("orient"), Call("possible_effects")


@dataclass(frozen=True)
class Witness:
    """Why an effect is not identified. `edges` holds (from, mark, to)."""

    nodes: tuple[str, ...]
    edges: tuple[MarkedEdge, ...]
    reason: str

    def to_dict(self) -> dict[str, Any]:
        edges = [list(edge) for edge in self.edges]
        return {"type": type(self).__name__, "nodes": list(self.nodes), "edges": edges, "reason": self.reason}

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class OpenPath(Witness):
    """A proper possibly causal path that starts with an undirected edge, as `nodes` in order."""


@dataclass(frozen=True)
class Hedge(Witness):
    """Two nested confounded forests with the same `roots`; only the larger, `nodes`, holds a treatment."""

    inner: tuple[str, ...]
    roots: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "inner": list(self.inner), "roots": list(self.roots)}


@dataclass(frozen=True)
class PossibleConfounding(Witness):
    """In a PAG or MAG, a possibly causal path that may be confounded. `edge` is the one most in the way."""

    edge: MarkedEdge

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "edge": list(self.edge)}


def possible_confounding(graph: Graph, causal: list[str], confounding: list[str]) -> PossibleConfounding:
    """Describe a possibly causal path, and a collider path without a visible edge between two of its nodes."""
    marks, kind = graph.end_marks, graph.kind.upper()
    doubtful = [marks.edge(a, b) for a, b in pairwise(confounding)]
    a, symbol, b = edge = min(doubtful, key=lambda edge: edge[1] == "<->")
    shown, start, end = edge_text((a, b), symbol), quoted(a), quoted(b)
    cause = f"a measured cause of {start} that is not adjacent to {end}"
    fault, remedy = {
        "->": (
            f"The edge {shown} is not visible: nothing in the {kind} rules out a hidden common cause of the two.",
            f"Learn the graph again with {cause}, or",
        ),
        "o->": (
            f"The circle in {shown} leaves open whether {start} causes {end}, they share a hidden cause, or both.",
            f"Learn the graph again with {cause}, or",
        ),
        "o-o": (
            f"The circles in {shown} leave open which causes which, and whether they share a hidden cause.",
            f"Learn the graph again with {cause}, or",
        ),
        "<->": (f"The edge {shown} stands for a hidden common cause.", "Measure it and learn the graph again, or"),
    }[symbol]
    along = "at its first edge" if confounding == causal[:2] else f"along {marks.path_text(confounding)}"
    reason = (
        f"the possibly causal path {marks.path_text(causal)} may be confounded {along}. "
        f"{fault} {remedy} write what you know of these edges as a DAG or an ADMG."
    )
    edges = dict.fromkeys([*(marks.edge(*step) for step in pairwise(causal)), *doubtful])
    return PossibleConfounding(tuple(dict.fromkeys(causal + confounding)), tuple(edges), reason, edge)


def open_path(graph: Graph, path: list[str], open_edges: list[tuple[str, str]]) -> OpenPath:
    """Describe `path`. Knowing the directions of `open_edges` would settle the question."""
    edges = [(a, "->" if b in graph.children[a] else "--", b) for a, b in pairwise(path)]
    named = ", ".join([edge_text(edge, "--") for edge in open_edges[:12]]) + (", ..." if len(open_edges) > 12 else "")
    fault = (
        f"the path {path_text(graph, path)} starts with an edge of unknown direction, so the DAGs that the "
        f"graph stands for disagree. Knowing the direction of {named} would settle it: add that with "
    )
    reason = say(fault, ORIENT, ", or list the candidates with ", _LIST_CASES, ".")
    return OpenPath(tuple(path), tuple(edges), reason)


def hedge(graph: Graph, outer: set[str], inner: set[str], treatment: set[str]) -> Hedge:
    """Describe the hedge in which the district `inner` cannot be cut loose from `outer`."""
    nodes = graph.in_order(outer)
    edges = [(a, "->", b) for a in nodes for b in sorted(graph.children[a] & outer)]
    edges += [(a, "<->", b) for a in nodes for b in sorted(graph.siblings[a] & outer) if a < b]
    causal = shortest_path(outer & treatment, inner, graph.children, within=outer)
    confounded = shortest_path(causal[:1], causal[1:2], graph.siblings, within=outer)
    reason = (
        f"hidden confounding ({' <-> '.join(map(quoted, confounded))}) cannot be told apart from the causal path "
        f"{path_text(graph, causal)}. The nodes {listing(nodes)} form a hedge."
    )
    roots = tuple(v for v in nodes if v in inner and graph.children[v].isdisjoint(inner))
    return Hedge(tuple(nodes), tuple(edges), reason, tuple(graph.in_order(inner)), roots)
