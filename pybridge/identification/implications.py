"""The conditional independences that a graph of any kind implies: one for each pair that can be separated."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from pybridge.graph.core import Graph
from pybridge.graph.walks import boundary, reach
from pybridge.identification.algorithms import algorithms_for


class Implication(NamedTuple):
    """`node` is independent of each of `others` given `given`."""

    node: str
    others: list[str]
    given: tuple[str, ...]


def implications(graph: Graph, among: Collection[str]) -> Iterator[Implication]:
    """Separate each node from the earlier ones by its Markov blanket among the pair's ancestors.

    That is its parents in a DAG, its parents and neighbours in a block, and otherwise its district
    with the district's parents (Richardson 2003). All DAGs of an MPDAG imply the same, so one serves.
    """
    edges, whole_order = algorithms_for(graph, "implications").member(graph, graph.nodes)
    order = [node for node in whole_order if node in among]
    anterior = cache(lambda node: reach([node], edges.parents, edges.neighbors))
    for place, node in enumerate(order):
        adjacent = {*edges.parents[node], *edges.neighbors[node], *graph.siblings[node]}
        others = [other for other in order[:place] if other not in adjacent]
        groups = {frozenset(adjacent): others}
        if graph.siblings[node]:
            groups, whole = {}, reach([node], graph.siblings)
            for other in others:
                district = reach([node], graph.siblings, within=(whole & anterior(node)) | (whole & anterior(other)))
                blanket = frozenset(district | boundary(district, edges.parents)) - {node}
                if other not in blanket:
                    groups.setdefault(blanket, []).append(other)
        yield from (Implication(node, some, tuple(sorted(given))) for given, some in groups.items() if some)


def bears_on(graph: Graph, treatment: Collection[str], outcome: Collection[str]) -> Callable[[str, str], bool]:
    """Return a test of whether an edge between two nodes, in any direction or from a hidden cause, could matter.

    The effect's formula has a factor for each district or block on the way from the treatment to the outcome, and
    takes the other ancestors as they are. An edge matters if it changes such a factor or opens another way.
    """
    leading = reach(outcome, graph.parents, graph.neighbors)
    reached = reach(treatment, graph.children, graph.neighbors)
    on_the_way = (reach(outcome, graph.parents, graph.neighbors, avoid=treatment) & reached).union(outcome)
    in_factors = reach(on_the_way, graph.siblings, within=leading.union(treatment))
    ancestors = cache(lambda node: reach([node], graph.parents))

    def into(head: str, tail: str) -> bool:
        if head in in_factors:
            return tail in leading or tail in treatment or head not in ancestors(tail)
        return head in leading and head not in treatment and tail in reached and head not in ancestors(tail)

    return lambda x, y: into(x, y) or into(y, x)
