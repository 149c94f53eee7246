"""Treatments in sequence: the sequential back-door criterion (Pearl and Robins 1995), and what each visit needs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pybridge.graph.core import Graph
from pybridge.graph.walks import connected_nodes, reach
from pybridge.identification.draws import one_member
from pybridge.questions.query import Query

_MOST_DEAD_ENDS = 200
_Past = tuple[str, set[str]]


class Visit(NamedTuple):
    """A treatment with a `past` that deconfounds it, the earlier treatments included.

    The treatment depends on that past only through its `causes`, and what follows only through `history`.
    """

    treatment: str
    past: tuple[str, ...]
    causes: tuple[str, ...]
    history: tuple[str, ...]


def visits_of(
    query: Query, subgroup: Collection[str] = (), times: Mapping[str, float] | None = None
) -> tuple[Visit, ...] | None:
    """Return the visits of an identified effect, in order, or None if no order meets the criterion.

    With `times`, which rank the nodes by when they were measured, each past is as wide as they allow.
    """
    outcome = query.only_outcome
    graph = one_member(query.graph, {outcome, *subgroup, *query.treatment})
    affected = reach(query.treatment, graph.children, graph.neighbors)
    if not affected.isdisjoint(subgroup) or any(graph.neighbors[a] for a in query.treatment):
        return None
    search = _Search(graph, query.treatment, outcome, subgroup, times or {})
    if (pasts := search.pasts()) is None:
        return visits_of(query, subgroup, {}) if times else None
    visits = _narrowed(graph, outcome, pasts)
    if times is not None:
        return visits
    # What bears on the treatments alone would only make the weights noisier.
    useful = {*subgroup, *query.treatment}.union(*(visit.history for visit in visits))
    fewer = [(a, past & useful) for a, past in pasts]
    return _narrowed(graph, outcome, fewer) if all(search.deconfounds(*pair) for pair in fewer) else visits


@dataclass
class _Search:
    graph: Graph
    treatment: Sequence[str]
    outcome: str
    subgroup: Collection[str]
    times: Mapping[str, float]

    def pasts(self) -> list[_Past] | None:
        """A treatment's past depends on which others come before it, but not on their order."""
        found: list[_Past] = []
        dead_ends: set[frozenset[str]] = set()
        ranked = sorted(self.treatment, key=lambda a: self.times.get(a, 0))
        while len(found) < len(ranked):
            done = frozenset(a for a, _ in found)
            options = ((a, self._past(a, done)) for a in ranked if a not in done and done | {a} not in dead_ends)
            if step := next(((a, past) for a, past in options if past is not None), None):
                found.append(step)
            elif not found or len(dead_ends) > _MOST_DEAD_ENDS:
                return None
            else:
                dead_ends.add(done)
                found.pop()
        return found

    def deconfounds(self, a: str, past: set[str]) -> bool:
        later = set(self.treatment) - past - {a}
        return a not in connected_nodes(self.graph, [self.outcome], past, no_edges_into=later, no_edges_from={a})

    def _past(self, a: str, done: frozenset[str]) -> set[str] | None:
        """The causes of the treatments so far and of the outcome, but for the effects of those still to come."""
        graph, coming = self.graph, set(self.treatment) - done
        causes = reach([a, *done, *self.subgroup], graph.parents, graph.neighbors) - {a}
        if not causes.isdisjoint(coming):
            return None
        prognostic = reach([self.outcome], graph.parents, graph.neighbors, avoid=self.treatment)
        prognostic -= reach(coming, graph.children, graph.neighbors)
        now = max(self.times.get(v, 0) for v in (a, *done))
        past = causes | {v for v in prognostic if self.times.get(v, 0) <= now}
        return past if self.deconfounds(a, past) else None


def _narrowed(graph: Graph, outcome: str, pasts: Sequence[_Past]) -> tuple[Visit, ...]:
    """Keep of each past only what open walks meet."""
    visits, needed = [], {outcome}
    for a, past in reversed(pasts):
        known = past | {a}
        needed = past & needed.union(connected_nodes(graph, needed - known, known))
        causes = past.intersection(connected_nodes(graph, [a], past))
        visits.append(Visit(a, *(tuple(sorted(nodes)) for nodes in (past, causes, needed))))
    return tuple(visits[::-1])
