"""The kinds of graph, and the checks that show where a graph is not of its kind."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NoReturn

from pybridge.errors import GraphError, suggestion
from pybridge.graph.edges import CIRCLED
from pybridge.graph.meek import Pattern, compelled_parents
from pybridge.graph.names import Edge, edge_text, quoted
from pybridge.graph.walks import Adjacency, Partial, boundary, components, shortest_path
from pybridge.remedies import Code

EDGES_OF_KIND = {
    "dag": ("->",),
    "admg": ("->", "<->"),
    "cpdag": ("->", "--"),
    "mpdag": ("->", "--"),
    "chain": ("->", "--"),
    "segregated": ("->", "--", "<->"),
    "pag": ("->", "<->", "o->", "o-o"),
    "mag": ("->", "<->"),
}
ANCESTRAL = ("pag", "mag")
PARTLY_KNOWN = ("cpdag", "mpdag")
WITH_BLOCKS = ("chain", "segregated")
KIND_WITHOUT = {
    "--": {"cpdag": "dag", "mpdag": "dag", "chain": "dag", "segregated": "admg"},
    "<->": {"admg": "dag", "segregated": "chain"},
}
"""The simpler kind that means the same if a graph has no edge of a type. A kind that is not listed stays itself."""
PROJECTED_KIND = {"dag": "admg", "cpdag": "admg", "mpdag": "admg", "chain": "segregated"}


def settle_kind(kind: object, by_type: Mapping[str, Sequence[Edge]]) -> str:
    """Return the stated kind if it can hold the edges; without one, the kind that they imply."""
    present = {symbol: edges[0] for symbol, edges in by_type.items() if edges}
    if kind is None and not present.keys().isdisjoint(CIRCLED):
        kind = "pag"
    if kind is None:
        if "--" in present:
            raise GraphError(
                f"The edge {edge_text(present['--'], '--')} can mean two things, so state the graph's kind: "
                "'cpdag' or 'mpdag' if its direction is unknown, 'chain' or 'segregated' if the two "
                "depend on each other. For a hidden common cause, write <-> instead."
            )
        kind = "admg" if "<->" in present else "dag"
    name = str(kind).lower()
    if name not in EDGES_OF_KIND:
        raise GraphError(f"{kind!r:.60} is not a kind of graph. {suggestion(name[:60], EDGES_OF_KIND)}")
    if name in ANCESTRAL and "--" in present:
        raise selection_bias(present["--"], "--")
    for mark, edge in present.items():
        if mark not in EDGES_OF_KIND[name]:
            fitting = [repr(other) for other, marks in EDGES_OF_KIND.items() if set(present) <= set(marks)]
            fitting = [other for other in fitting if other[1:-1] not in ANCESTRAL] or fitting
            remedy = f"Remove it, or state the kind {' or '.join(fitting)}." if fitting else "Remove it."
            raise GraphError(f"A graph of kind {name!r} cannot hold the edge {edge_text(edge, mark)}. {remedy}")
    return name


def selection_bias(edge: Edge, symbol: str) -> GraphError:
    """The error for an edge of a PAG or MAG that has a tail and no arrowhead."""
    return GraphError(
        f"The edge {edge_text(edge, symbol)} has a tail and no arrowhead, which in a PAG or MAG means selection bias, "
        "and that is not supported. If the sample was not selected, the search met tests in conflict: run it with "
        "another alpha, or in pcalg with selectionBias = FALSE."
    )


def path_text(graph: Partial, path: Sequence[str]) -> str:
    """Write a path of directed and undirected edges as graph text."""
    words = [quoted(path[0])]
    for a, b in pairwise(path):
        mark = "->" if b in graph.children[a] else "--" if b in graph.neighbors[a] else "<-"
        words.append(f"{mark} {quoted(b)}")
    return " ".join(words if len(words) <= 60 else [*words[:30], "...", *words[-30:]])


def causal_order(
    graph: Partial, ties: Adjacency, fault: str = "The graph has a cycle", *, arrows_inside: bool = False
) -> list[str]:
    """Order the nodes so that those joined by `ties` stand together and other arrows point forward.

    An MPDAG's buckets may have `arrows_inside`; a block may not. Names settle what is left open,
    so the order does not depend on how the graph was typed.
    """
    tied = [node for node, others in ties.items() if others]
    members = {min(part): sorted(part) for part in components(tied, ties)} if tied else {}
    leader = dict(zip(graph.parents, graph.parents)) | {v: first for first, part in members.items() for v in part}
    arrows_in = {node: len(parents) for node, parents in graph.parents.items()}
    for first, part in members.items():
        inside = sum(leader[p] == first for node in part for p in graph.parents[node]) if arrows_inside else 0
        arrows_in[first] = sum(map(arrows_in.pop, part)) - inside
    ready = sorted(first for first, count in arrows_in.items() if not count)
    order, children = [], graph.children
    while ready:
        first = heapq.heappop(ready)
        for node in members.get(first) or [first]:
            order.append(node)
            for child in children[node]:
                first = leader[child]
                arrows_in[first] -= 1
                if not arrows_in[first]:
                    heapq.heappush(ready, first)
    if len(order) == len(leader):
        return order
    # Walk against the arrows among the nodes left until a part repeats.
    first, entered = min(first for first, count in arrows_in.items() if count), {}
    while first not in entered:
        entered[first] = min(
            (p, v) for v in members.get(first, [first]) for p in graph.parents[v] if arrows_in[leader[p]]
        )
        first = leader[entered[first][0]]
    tail, head = entered[first]
    cycle = [*shortest_path([head], {tail}, graph.children, ties), head]
    raise GraphError(f"{fault}: {path_text(graph, cycle)}. Remove or reverse one of these edges.")


def check_segregated(neighbors: Adjacency, siblings: Adjacency) -> None:
    """Raise unless no node has both an undirected and a bidirected edge."""
    for node, others in siblings.items():
        if others and neighbors[node]:
            raise GraphError(
                f"{node!r} has both {edge_text((node, min(neighbors[node])), '--')} and "
                f"{edge_text((node, min(others)), '<->')}, which a segregated graph forbids. Remove one."
            )


def close_pattern(pattern: Pattern, directed: Sequence[Edge], kind: str) -> list[Edge]:
    """Close a CPDAG or MPDAG under Meek's rules, and return the edges that this oriented."""
    order = pattern.member_order()
    if len(order) < len(pattern.parents):
        _explain_no_member(pattern, directed, set(pattern.parents).difference(order))
    if kind == "cpdag":
        position = {node: i for i, node in enumerate(order)}
        member = {
            node: parents.union(v for v in pattern.neighbors[node] if position[v] < position[node])
            for node, parents in pattern.parents.items()
        }
        compelled = compelled_parents(order, member)
        for tail, head in directed:
            if tail not in compelled[head]:
                fault = f"This is not a CPDAG: no unshielded collider forces {edge_text((tail, head))}. "
                remedy = "State the kind 'mpdag' if you know that direction, or call "
                raise GraphError(fault, remedy, Code(".cpdag()", "cpdag()"), " on a DAG.")
    return pattern.close(directed)


def _explain_no_member(pattern: Pattern, directed: Sequence[Edge], stuck: set[str]) -> NoReturn:
    fault = "The graph stands for no DAG"
    no_ties = dict.fromkeys(pattern.parents, frozenset[str]())
    causal_order(pattern, no_ties)
    remedy = "Direct, reverse or remove one of these edges."
    for tail, head in pattern.close(sorted(directed)):
        for other in sorted(pattern.parents[head] - {tail}):
            if not pattern.adjacent(tail, other):
                causes = sorted(p for p in pattern.parents[tail] if not pattern.adjacent(p, head))
                forced = f"{edge_text((causes[0], tail))} forces" if causes else "Meek's rules force"
                raise GraphError(
                    f"{fault}: {edge_text((tail, head), '--')} fits neither way. {forced} "
                    f"{edge_text((tail, head))}, which makes a new collider with "
                    f"{edge_text((other, head))}. {remedy}"
                )
    causal_order(pattern, no_ties, f"{fault}: its arrows force a cycle")
    steps = pattern.parents, pattern.children, pattern.neighbors
    for node in sorted(stuck):
        around = boundary([node], *steps)
        for start in sorted(pattern.neighbors[node] & stuck):
            ends = {v for v in pattern.neighbors[node] - {start} if not pattern.adjacent(start, v)}
            if ends and (path := shortest_path([start], ends, *steps, within=(stuck - around - {node}) | ends)):
                raise GraphError(
                    f"{fault}: however the chordless cycle {path_text(pattern, [node, *path, node])} "
                    f"is directed, it makes a cycle or a new collider. {remedy}"
                )
    edges = [edge_text((a, b), "--") for a in sorted(stuck) for b in sorted(pattern.neighbors[a]) if a < b]
    raise GraphError(f"{fault}: {'; '.join(edges[:20])} cannot all be directed. {remedy}")
