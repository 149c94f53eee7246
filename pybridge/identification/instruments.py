"""Conditional instruments in DAGs and ADMGs.

Z is one, given W, if the treatment affects neither; Z is connected to the treatment given W; and Z is separated from
the outcome given W once the first edges of the causal paths are cut. Trying the separator nearest to the outcome for
each Z finds one whenever there is any (van der Zander, Textor and Liśkiewicz 2015).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from pybridge.errors import QueryError, listing
from pybridge.graph.core import Graph
from pybridge.graph.walks import connected_nodes, reach
from pybridge.questions.query import Query
from pybridge.remedies import Call


class Instruments(NamedTuple):
    """Instruments that are valid together. `given` is the least that they need, and `nearest` is more precise."""

    nodes: list[str]
    given: list[str]
    nearest: list[str]


def is_fully_known(graph: Graph) -> bool:
    """Whether every edge is an arrow or a hidden confounder, and each missing edge is known to be absent."""
    return graph.narrowest_kind in ("dag", "admg")


class InstrumentSearch:
    """The instruments for one treatment and one outcome."""

    def __init__(self, query: Query) -> None:
        self.graph = graph = query.graph
        if not is_fully_known(graph):
            raise QueryError(
                f"Instruments need a DAG or an ADMG, not a graph of kind {graph.kind!r}. Draw the edges as you "
                "believe them to be, or see what ",
                Call("identify"),
                " offers for this graph.",
            )
        if len(query.treatment) > 1:
            raise QueryError(f"Instruments serve one treatment, not {listing(query.treatment)}. Ask for each in turn.")
        self.treatment, self.outcome = query.treatment[0], query.only_outcome
        self.affected = reach([self.treatment, self.outcome], graph.children)

    def each(self, most_searches: int | None = None) -> Iterator[tuple[str, list[str]]]:
        """Yield each instrument with a minimal set to condition on, the treatment's own causes first.

        Walks from the outcome pass only through affected nodes and along <-> edges from them. So candidates that
        have the same ancestors among those nodes share one search.
        """
        graph, ancestors = self.graph, self._ancestors([self.outcome])
        unblockable = reach([self.outcome], graph.parents, within=self.affected)
        passable = reach(unblockable, graph.siblings) - ancestors
        keys: dict[str, frozenset[str]] = {}
        for node in graph.position:
            if node not in self.affected:
                inherited = {keys[parent] for parent in graph.parents[node]}
                key = inherited.pop() if len(inherited) == 1 else frozenset[str]().union(*inherited)
                keys[node] = key | {node} if node in passable else key
        causes, direct = reach([self.treatment], graph.parents), graph.parents[self.treatment]
        searched: dict[frozenset[str], tuple[set[str], set[str]]] = {}
        for node in sorted(keys, key=lambda node: (node not in direct, node not in causes, node)):
            if keys[node] not in searched:
                if len(searched) == most_searches:
                    continue
                met = self._met_from_outcome(self._ancestors([self.outcome, *keys[node]]))
                nearest = self._blockers(met)
                searched[keys[node]] = nearest, set(connected_nodes(graph, [self.treatment], nearest)) - met
            nearest, found = searched[keys[node]]
            if node in found:
                yield node, self._needed([node], nearest)

    def together(self, nodes: Sequence[str]) -> Instruments:
        """Return `nodes` with their conditioning sets. Raises `QueryError` with the reason if they are not valid."""
        treatment, outcome = self.treatment, self.outcome
        met = self._met_from_outcome(self._ancestors([outcome, *nodes]))
        nearest = self._blockers(met)
        faults = {
            f"it is {treatment!r} or {outcome!r}, or is affected by them": self.affected,
            f"it has a path to {outcome!r} that avoids {treatment!r}, and that nothing measured blocks": met,
            f"nothing ties it to {treatment!r}, once its other paths to {outcome!r} are blocked": set(nodes).difference(
                connected_nodes(self.graph, [treatment], nearest)
            ),
        }
        for reason, unfit in faults.items():
            if wrong := [node for node in nodes if node in unfit]:
                beside = " beside the others" * (len(nodes) > 1)
                raise QueryError(
                    f"{wrong[0]!r} is no instrument{beside} in this graph: {reason}. See ", Call("instruments"), "."
                )
        return Instruments(list(nodes), self._needed(nodes, nearest), sorted(nearest))

    def best(self, usable: Callable[[Instruments], bool] = lambda _: True) -> Instruments | None:
        """Return as many `usable` instruments as are valid together, but for those that add nothing to the others."""
        chosen = None
        for node, _ in self.each():
            nodes = [*(chosen.nodes if chosen else ()), node]
            if chosen and node not in connected_nodes(self.graph, [self.treatment], {*chosen.nodes, *chosen.nearest}):
                continue
            try:
                more = self.together(nodes)
            except QueryError:
                continue
            chosen = more if usable(more) else chosen
        return chosen

    def _ancestors(self, nodes: Collection[str]) -> set[str]:
        """Ancestors once the treatment's arrows are cut."""
        return reach(nodes, self.graph.parents, avoid=[self.treatment])

    def _blockers(self, nodes: set[str]) -> set[str]:
        return nodes - self.affected

    def _met_from_outcome(self, ancestors: set[str]) -> set[str]:
        """What open walks from the outcome meet among `ancestors`, given all of those that may be given."""
        given = self._blockers(ancestors)
        return set(connected_nodes(self.graph, [self.outcome], given, keep=ancestors.__contains__))

    def _needed(self, nodes: Collection[str], nearest: set[str]) -> list[str]:
        """The part of `nearest` that walks from `nodes` meet too, which is a minimal separator."""
        ancestors = self._ancestors([self.outcome, *nodes])
        return sorted(nearest.intersection(connected_nodes(self.graph, nodes, nearest, keep=ancestors.__contains__)))
