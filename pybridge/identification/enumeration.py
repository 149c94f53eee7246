"""Splitting an MPDAG into cases, without listing its DAGs (Guo and Perković 2021)."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, cast

from pybridge.errors import QueryError
from pybridge.graph.core import Graph
from pybridge.graph.kinds import causal_order
from pybridge.graph.meek import Pattern
from pybridge.graph.names import Edge, edge_text
from pybridge.graph.walks import reach
from pybridge.identification.algorithms import algorithms_for
from pybridge.identification.mpdag import Bucket, causal_buckets
from pybridge.identification.witnesses import ORIENT
from pybridge.questions.query import Query
from pybridge.remedies import Option, say

MAX_CASES = 5_000


class Case(NamedTuple):
    """The regressions that hold if the edges point as it `assumes`."""

    assumes: tuple[Edge, ...]
    buckets: list[Bucket]

    @property
    def text(self) -> str:
        """The assumed arrows, as text that `Graph.orient` reads."""
        return "; ".join(map(edge_text, self.assumes))


class _Refinement(Pattern):
    def in_order(self, nodes: Iterable[str]) -> list[str]:
        """Sort whole buckets as `Graph.in_order` does."""
        part = Pattern.induced(self, set(nodes))
        return causal_order(part, part.neighbors, arrows_inside=True)


def effect_cases(query: Query, limit: int) -> list[Case]:
    """Return one case for each distinct possible effect: split on a shortest offending path until none is left."""
    open_path = algorithms_for(query.graph, "regressions").open_path
    if not open_path(query.graph, query.treatment, query.outcome):
        return [Case((), causal_buckets(query))]
    graph, outcome = query.graph, query.only_outcome
    leading = reach([outcome], graph.parents, avoid=query.treatment) | graph.neighbors[outcome]
    if max(_least_cases(graph, a, leading.difference(query.treatment, [outcome])) for a in query.treatment) > limit:
        raise _too_many(limit)
    pattern = _Refinement.over(query.graph)
    refined = replace(query, graph=cast(Graph, pattern))
    cases = _split(pattern, lambda: open_path(pattern, query.treatment, query.outcome), limit)
    return [Case(assumes, causal_buckets(refined)) for assumes in cases]


def parent_cases(query: Query, limit: int) -> list[Case]:
    """Return one case for each choice of the treatments' parents that some DAG makes: a bucket for each."""
    algorithms_for(query.graph, "IDA estimates")
    if max(_least_cases(query.graph, a, query.graph.neighbors[a]) for a in query.treatment) > limit:
        raise _too_many(limit)
    pattern = Pattern.over(query.graph)

    def open_edge() -> list[str]:
        return next(([a, min(pattern.neighbors[a])] for a in sorted(query.treatment) if pattern.neighbors[a]), [])

    return [
        Case(assumes, [Bucket((a,), tuple(sorted(pattern.parents[a]))) for a in query.treatment])
        for assumes in _split(pattern, open_edge, limit)
    ]


def _split(pattern: Pattern, open_path: Callable[[], list[str]], limit: int) -> Iterator[tuple[Edge, ...]]:
    """Direct the first edge of `open_path()` each way, depth first. At each yield, `pattern` is that case."""
    trail: list[list[Edge]] = []  # each assumed arrow, followed by those that it forced
    pending: list[tuple[int, Edge]] = []
    count = 0
    while True:
        if path := open_path():
            pending += [(len(trail), (path[1], path[0])), (len(trail), (path[0], path[1]))]
        else:
            count += 1
            yield tuple(arrows[0] for arrows in trail)
        if not pending:
            return
        if count + len(pending) > limit:
            raise _too_many(limit)
        depth, arrow = pending.pop()
        while len(trail) > depth:
            pattern.reopen(trail.pop())
        trail.append(pattern.assume(*arrow))


def _least_cases(graph: Graph, source: str, among: Collection[str]) -> int:
    """A quick lower bound: a clique with no parents in its bucket can be put in any order.

    Only neighbours `among` those that matter are counted.
    """
    if len(graph.neighbors[source]) < 2:
        return 1
    bucket = reach([source], graph.neighbors)
    free = {node for node in (source, *graph.neighbors[source]) if graph.parents[node].isdisjoint(bucket)}
    candidates, count = free.intersection(among) if source in free else set(), 1
    while candidates:
        candidates &= graph.neighbors[max(sorted(candidates), key=lambda node: len(graph.neighbors[node]))]
        count *= 2
    return count


def _too_many(limit: int) -> QueryError:
    remedy = say("Direct some of the treatment's edges with ", ORIENT, ", or raise ")
    return QueryError(f"There are more than {limit:,} possible effects to list. ", remedy, Option("limit"), ".")
