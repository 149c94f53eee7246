"""The latent projection: the edges that hidden nodes leave among the observed ones."""

from __future__ import annotations

from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from itertools import combinations, product

from pybridge.errors import GraphError
from pybridge.graph.names import Edge, edge_text
from pybridge.graph.walks import Mixed, reach

MAX_PROJECTED_EDGES = 5_000_000


def projected_edges(graph: Mixed, order: Sequence[str], hidden: AbstractSet[str]) -> tuple[list[Edge], list[Edge]]:
    """Return the directed and bidirected edges of the projection (Sherman and Shpitser 2018)."""
    _check_block_safe(graph, hidden)

    def first_observed(starts: AbstractSet[str]) -> list[str]:
        passed = reach(starts & hidden, graph.children, within=hidden)
        return sorted(set(starts).union(*(graph.children[node] for node in passed)) - hidden)

    directed = [(v, child) for v in order if v not in hidden for child in first_observed(graph.children[v])]
    sources = [first_observed({v}) for v in order if v in hidden and hidden.isdisjoint(graph.parents[v])]
    pairs = [(first_observed({a}), first_observed({b})) for a in order for b in sorted(graph.siblings[a]) if a < b]
    size = sum(len(s) ** 2 // 2 for s in sources) + sum(len(a) * len(b) for a, b in pairs)
    if size > MAX_PROJECTED_EDGES:
        raise GraphError(
            f"Projecting out the hidden nodes would make about {size:,} edges; the limit is "
            f"{MAX_PROJECTED_EDGES:,}. Leave out nodes that do not bear on the question."
        )
    bidirected = [pair for reached in sources for pair in combinations(reached, 2)]
    bidirected += [(a, b) for left, right in pairs for a, b in product(left, right) if a != b]
    return directed, bidirected


def _check_block_safe(graph: Mixed, hidden: AbstractSet[str]) -> None:
    for node in sorted(hidden):
        for member in [node, *sorted(graph.children[node])]:
            if graph.neighbors[member]:
                role = "in" if member == node else "a parent of"
                raise GraphError(
                    f"The hidden node {node!r} is {role} the block with "
                    f"{edge_text((member, min(graph.neighbors[member])), '--')}, so it is not block-safe "
                    "and no segregated graph describes the observed nodes. Measure it, or remove that edge."
                )
