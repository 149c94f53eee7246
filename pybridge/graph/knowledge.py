"""Background knowledge about the directions of edges (Meek 1995)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from typing import TYPE_CHECKING, Any, NamedTuple

from pybridge.errors import GraphError, suggestion
from pybridge.graph.kinds import PARTLY_KNOWN
from pybridge.graph.meek import Pattern
from pybridge.graph.names import Edge, Names, as_edges, as_names, edge_text
from pybridge.graph.text import parse
from pybridge.remedies import Code

if TYPE_CHECKING:
    from pybridge.graph.core import Graph


class _Fact(NamedTuple):
    """An adjacent pair's direction, and the keyword that gave it."""

    arrow: Edge
    source: str

    def __str__(self) -> str:
        tail, head = self.arrow
        if self.source == "tiers":
            return f"putting {tail!r} in an earlier tier than {head!r}"
        verb, arrow = ("requiring", self.arrow) if self.source == "required" else ("forbidding", (head, tail))
        return f"{verb} {edge_text(arrow)}"


def oriented_edges(graph: Graph, required: Any, forbidden: Any, tiers: Any) -> list[Edge]:
    """Return the undirected edges that the knowledge directs, with all that Meek's rules add."""
    if graph.ancestral:
        raise GraphError(
            f"Knowledge cannot be added to a {graph.kind.upper()} in this way. Give it to the search, or write the "
            "graph again with the marks that you know in place of circles."
        )
    if graph.narrowest_kind not in ("dag", *PARTLY_KNOWN):
        raise GraphError(
            f"A graph of kind {graph.kind!r} has no edges of unknown direction to orient. "
            "If that is what its -- edges mean, state the kind 'cpdag' or 'mpdag'."
        )
    pattern = Pattern.over(graph)
    cause: dict[Edge, _Fact] = {}
    for fact in _facts(graph, pattern, required, forbidden, tiers):
        tail, head = fact.arrow
        if head in pattern.neighbors[tail]:
            cause.update(dict.fromkeys(pattern.assume(tail, head), fact))
        elif head in pattern.parents[tail]:
            raise _conflict(fact, cause)
    return list(cause)


def _facts(graph: Graph, pattern: Pattern, required: Any, forbidden: Any, tiers: Any) -> Iterator[_Fact]:
    for tail, head in _arrows(graph, required, "required"):
        if not pattern.adjacent(tail, head):
            raise GraphError(
                f"{edge_text((tail, head))} is required, but the graph has no edge between {tail!r} and {head!r}. "
                "Knowledge only directs edges: add the edge to the graph, or use tiers for an order in time."
            )
        yield _Fact((tail, head), "required")
    for tail, head in _arrows(graph, forbidden, "forbidden"):
        yield _Fact((head, tail), "forbidden")
    tier = _tier_of(graph, tiers)
    for tail in sorted(tier, key=lambda node: (tier[node], node)):
        for head in sorted(graph.neighbors[tail] | graph.parents[tail]):
            if tier.get(head, -1) > tier[tail]:
                yield _Fact((tail, head), "tiers")


def _arrows(graph: Graph, arrows: Any, keyword: str) -> list[Edge]:
    if isinstance(arrows, str):
        said = parse(arrows)
        if any(symbol != "->" for _, symbol, _ in said.edges()) or set(said.nodes) != set[str]().union(*said.directed):
            raise GraphError(f"{keyword}={arrows!r:.60} must hold only arrows, such as 'A -> B; C -> B'.")
        arrows = said.directed
    pairs = as_edges(() if arrows is None else arrows, keyword)
    _require_nodes(graph, (node for pair in pairs for node in pair), keyword)
    return sorted(pairs) if isinstance(arrows, AbstractSet) else pairs


def _tier_of(graph: Graph, tiers: Iterable[Names] | None) -> dict[str, int]:
    if isinstance(tiers, str | Mapping | AbstractSet) or not isinstance(tiers, Iterable | None):
        example = Code("[['age', 'sex'], ['dose']]", 'list(c("age", "sex"), "dose")')
        raise GraphError("tiers takes a list of groups of nodes, earliest first, such as ", example, ".")
    tier: dict[str, int] = {}
    for place, group in enumerate(() if tiers is None else tiers):
        for node in as_names(group):
            if tier.setdefault(node, place) != place:
                raise GraphError(f"{node!r} is in tiers {tier[node] + 1} and {place + 1}. Put it in one.")
    _require_nodes(graph, tier, "tiers")
    return tier


def _require_nodes(graph: Graph, names: Iterable[str], keyword: str) -> None:
    for name in names:
        if name not in graph.parents:
            raise GraphError(f"{name!r} in {keyword} is not a node of the graph. {suggestion(name, graph.nodes)}")


def _conflict(fact: _Fact, cause: dict[Edge, _Fact]) -> GraphError:
    opposite = fact.arrow[1], fact.arrow[0]
    if opposite not in cause:
        return GraphError(
            f"The knowledge contradicts the graph: {fact} conflicts with its edge {edge_text(opposite)}. "
            "Drop that knowledge, or change the graph."
        )
    other, reason = cause[opposite], ""
    if other.arrow != opposite:
        earlier = "" if other == next(iter(cause.values())) else "with the knowledge before it "
        reason = f", which {earlier}forces {edge_text(opposite)} (or there would be a cycle or a new collider)"
    return GraphError(f"The knowledge contradicts itself: {fact} conflicts with {other}{reason}. Drop one of them.")
