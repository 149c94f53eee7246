"""Adjustment sets in DAGs, ADMGs, CPDAGs, MPDAGs, PAGs and MAGs.

A set is valid if it holds no forbidden node and separates treatment from outcome in the proper
back-door graph (Shpitser, VanderWeele and Robins 2010). Where an MPDAG identifies the effect, all
its DAGs have the same valid sets (Perković, Kalisch and Maathuis 2017), so one of them serves.
The same holds for a PAG or MAG.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from collections.abc import Set as AbstractSet

from pybridge.graph.core import Graph
from pybridge.graph.walks import Adjacency, Partial, boundary, components, connected_nodes, reach
from pybridge.identification.algorithms import algorithms_for
from pybridge.questions.query import Query


def optimal_set(query: Query) -> set[str] | None:
    """Return the valid set of least variance, or None if no set is valid.

    For one treatment with a causal path that nothing hidden touches, it is pa(cn) without forb, and
    always valid (Henckel, Perković and Maathuis 2022). Elsewhere that formula can fail.
    """
    graph, treatment = query.graph, set(query.treatment)
    open_path = algorithms_for(graph, "adjustment sets").open_path
    if len(treatment) == 1:
        if open_path(graph, treatment, query.outcome):
            return None
        graph = graph.representative
        causal = _between(graph, query.treatment[0], query.outcome)
        if causal.issuperset(query.outcome) and not (graph.bidirected and any(map(graph.siblings.get, causal))):
            return set[str]().union(*map(graph.parents.__getitem__, causal)) - causal - treatment
    return BackDoorGraph(query).nearest_set()


def _between(graph: Graph, treatment: str, outcome: Collection[str]) -> set[str]:
    """`_causal_nodes` for one treatment. The search up from the outcome ends at the treatment's place in the order."""
    if graph.undirected:  # the order does not follow the arrows inside a bucket
        return _causal_nodes(graph, {treatment}, outcome)
    parents, position = graph.parents, graph.position
    first, later, seen = position[treatment], [*outcome], {*outcome}
    for node in later:
        for parent in parents[node]:
            if parent not in seen and position[parent] > first:
                seen.add(parent)
                later.append(parent)
    causal = {treatment}
    for node in sorted(later, key=position.__getitem__):
        if not causal.isdisjoint(parents[node]):
            causal.add(node)
    causal.remove(treatment)
    return causal


def _causal_nodes(graph: Partial, treatment: set[str], outcome: Collection[str]) -> set[str]:
    """The nodes after the treatment on proper directed paths to the outcome."""
    return reach(treatment, graph.children, within=reach(outcome, graph.parents, avoid=treatment)) - treatment


class BackDoorGraph:
    """The ancestors of the treatment, the outcome and `extra`, without the first edges of the causal paths."""

    def __init__(self, query: Query, extra: Collection[str] = ()) -> None:
        graph, self.treatment, self.outcome = query.graph, set(query.treatment), set(query.outcome)
        algorithms, starts = algorithms_for(graph, "adjustment sets"), {*self.treatment, *self.outcome, *extra}
        self.amenable = not algorithms.open_path(graph, self.treatment, self.outcome)
        member, _ = algorithms.member(graph, starts)
        self.parents, self.children, self.neighbors = member.parents, member.children, member.neighbors
        self.siblings = graph.siblings
        self.nodes = reach(starts, self.parents)
        self.causal = _causal_nodes(self, self.treatment, self.outcome)
        self.forbidden = reach(self.causal, self.children, within=self.nodes) | self.treatment | self.outcome
        self.parents = _Cut(self.parents, self.causal, self.treatment)
        self.children = _Cut(self.children, self.treatment, self.causal)

    def is_valid(self, nodes: AbstractSet[str]) -> bool:
        """Whether `nodes`, which must have been given as `extra`, meet the adjustment criterion."""
        return self.forbidden.isdisjoint(nodes) and self._needed(nodes) is not None

    def nearest_set(self) -> set[str] | None:
        """The valid set that is nearest to the outcome, or None if none is valid."""
        return self._needed(self.nodes - self.forbidden)

    def minimal_set(self) -> set[str] | None:
        """One minimal valid set, in linear time: the part of the nearest set that the treatment's walks meet too."""
        if not (nearest := self.nearest_set()):
            return nearest
        return nearest.intersection(connected_nodes(self, self.treatment, nearest, keep=self.nodes.__contains__))

    def minimal_sets(self, exclude: Collection[str] = ()) -> Iterator[frozenset[str]]:
        """Yield the minimal valid sets, which are the minimal separators of the moral graph.

        Each comes from another by moving one node to the outcome's side (Berry, Bordat and Cogis 2000).
        """
        if not self.amenable:
            return
        moral, hubs = self._moral_graph()
        fixed = self.forbidden.union(exclude, hubs)

        def around(side: set[str]) -> set[str]:
            """The nodes that can cut `side` off, as near to it as they can be."""
            return boundary(reach(side, moral, within=fixed), moral)

        if not reach(self.outcome, moral, within=fixed).isdisjoint(self.treatment):
            return
        immovable = around(self.treatment)
        seen: set[frozenset[str]] = set()
        queue = deque([(frozenset[str](), list[str]())])
        while queue:
            before, moved = queue.popleft()
            side = (reach(self.outcome, moral, avoid=before) if before else self.outcome).union(moved)
            separator = frozenset(boundary(reach(self.treatment, moral, avoid=around(side)), moral))
            if separator not in seen:
                seen.add(separator)
                yield separator
                queue.extend((separator, [node]) for node in sorted(separator - immovable))

    def _needed(self, given: AbstractSet[str]) -> set[str] | None:
        """The part of `given` that open walks from the outcome meet, or None if they meet the treatment."""
        if not self.amenable:
            return None
        met = set(connected_nodes(self, self.outcome, given, keep=self.nodes.__contains__))
        return met.intersection(given) if met.isdisjoint(self.treatment) else None

    def _moral_graph(self) -> tuple[Adjacency, list[str]]:
        """Each district and its parents form a clique; a hub stands for it, which keeps the size linear."""
        moral: dict[str, set[str]] = {node: set() for node in self.nodes}
        hubs, prefix = [], "#" * (1 + max(map(len, self.nodes)))
        for i, district in enumerate(components(self.nodes, self.siblings)):
            hubs.append(hub := f"{prefix}{i}")
            moral[hub] = district | boundary(district, self.parents)
            for node in moral[hub]:
                moral[node].add(hub)
        return moral, hubs


class _Cut(dict[str, AbstractSet[str]]):
    """`step` without the edges from `starts` to `ends`."""

    def __init__(self, step: Adjacency, starts: set[str], ends: set[str]) -> None:
        super().__init__({node: step[node] - ends for node in starts})
        self._step = step

    def __missing__(self, node: str) -> AbstractSet[str]:
        return self._step[node]
