"""Which single effects, of many treatments on many outcomes, are identified, and the regressions that they need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pybridge.graph.core import Graph
from pybridge.graph.walks import boundary, components, possibly_causal_steps, reach
from pybridge.identification.algorithms import algorithms_for
from pybridge.identification.mpdag import Bucket
from pybridge.identification.verdict import decide
from pybridge.questions.query import Query


class Pairs:
    """`open` maps each treatment to the outcomes on which its effect is not identified.

    `bucket_of` maps each node that carries one of the other effects to its regression. Such a
    node is never in its treatment's bucket, so one regression serves all treatments.
    """

    def __init__(self, graph: Graph, treatments: Sequence[str], outcomes: Iterable[str]) -> None:
        algorithms_for(graph, "total effects")
        self.graph, self.outcomes = graph, frozenset(outcomes)
        self._leading = reach(self.outcomes, graph.parents)
        self.open = dict.fromkeys(treatments, frozenset[str]())
        for bucket in components(reach(treatments, graph.neighbors), graph.neighbors):
            if len(bucket) > 1:
                self._decide(bucket)
        if graph.bidirected:
            self.open.update({source: self._confounded(source) for source in treatments})
        carriers = self.carriers(treatments)
        self.bucket_of: dict[str, Bucket] = {}
        for bucket in components(graph.in_order(reach(carriers, graph.neighbors)), graph.neighbors):
            members, parents = tuple(sorted(bucket & carriers)), tuple(sorted(boundary(bucket, graph.parents)))
            self.bucket_of.update(dict.fromkeys(members, Bucket(members, parents)))

    def carriers(self, treatments: Iterable[str]) -> set[str]:
        """The nodes after these treatments on the directed paths of their identified effects."""
        graph, firsts = self.graph, dict[frozenset[str], set[str]]()
        for source in treatments:
            firsts.setdefault(self.open[source], set()).update(graph.children[source])
        found = set[str]()
        for unidentified, starts in firsts.items():
            later = reach(starts & self._leading, graph.children, within=self._leading)
            found |= (
                reach((later & self.outcomes) - unidentified, graph.parents, within=later) if unidentified else later
            )
        return found

    def buckets(self, carriers: Iterable[str]) -> list[Bucket]:
        """The regressions of `carriers`, in causal order."""
        first_members = {self.bucket_of[node].members[0] for node in carriers}
        return [self.bucket_of[node] for node in self.graph.in_order(first_members)]

    def _confounded(self, source: str) -> frozenset[str]:
        """The outcomes with a hedge. Only those at or after a descendant with a <-> edge can have one."""
        graph = self.graph
        later = reach([source], graph.children, within=self._leading) - {source}
        doubtful = self.outcomes & reach((node for node in later if graph.siblings[node]), graph.children)
        return frozenset(node for node in doubtful if not decide(Query(graph, (source,), (node,))))

    def _decide(self, bucket: set[str]) -> None:
        """Find the ends of the offending paths from the treatments in one bucket."""
        graph, inside = self.graph, self.outcomes & bucket
        exits = {node for node in bucket if not self._leading.isdisjoint(graph.children[node])}
        arrows_inside = any(not graph.children[node].isdisjoint(bucket) for node in bucket)
        for source in filter(self.open.__contains__, bucket):
            if arrows_inside:
                steps = possibly_causal_steps(graph, graph.neighbors[source], {source, *graph.parents[source]})
                self.open[source] = self.outcomes.intersection(node for node, _ in steps)
            else:  # it may precede all its bucket, and an arrow that leaves a bucket meets all of the next
                later = reach(exits - {source}, graph.children, within=self._leading)
                self.open[source] = (inside - {source}) | (self.outcomes & later)
