"""The circles of a PAG that can only be tails: FCI's rules 8 to 10 (Zhang 2008), which some searches leave out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations

from pybridge.errors import GraphError
from pybridge.graph.core import Graph
from pybridge.graph.names import Edge
from pybridge.graph.walks import reach


def with_forced_tails(graph: Graph, targets: Iterable[str]) -> Graph:
    """Return the PAG with `->` for each `o->` among the possible ancestors of `targets` that can be nothing else."""
    heads = reach(targets, graph.end_marks.possible_parents) if graph.partially_directed else ()
    with suppress(GraphError):  # marks that conflict force nothing
        while forced := {edge for head in heads for edge in _forced_into(graph, head)}:
            left = [edge for edge in graph.partially_directed if edge not in forced]
            graph = graph.replace(directed=[*graph.directed, *sorted(forced)], partially_directed=left)
    return graph


def _forced_into(graph: Graph, head: str) -> list[Edge]:
    """Suppose that `a <-> head`. Then each uncovered, possibly directed path from `a` to `head` or to one of its
    parents starts with an arrowhead at `a`. That cannot be if it starts with a tail, or if two make a new collider.
    """
    marks = graph.end_marks
    at, before = marks.at, marks.possible_parents
    circles = [a for a in marks.into[head] if at[a][head] == "circle" and len(marks.possible_children[a]) > 1]
    if not circles:
        return []
    earliest = min(graph.position[v] for v in reach(circles, marks.in_bucket))
    stack = [(u, v) for v in (head, *marks.parents[head]) for u in before[v]]
    leads = defaultdict[str, set[str]](set)  # the second nodes of such paths, by their first
    while stack:
        u, v = stack.pop()
        if v not in leads[u] and graph.position[u] >= earliest:
            leads[u].add(v)
            stack += [(t, u) for t in before[u] if t != v and t not in at[v]]
    return [
        (a, head)
        for a in circles
        if any(at[a][v] == "tail" for v in leads[a]) or any(w not in at[v] for v, w in combinations(leads[a], 2))
    ]
