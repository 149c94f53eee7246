"""The ID algorithm for DAGs, ADMGs, chain graphs and segregated graphs.

This is Theorem 2 of Sherman and Shpitser (2018), with Tian's identify step in place of fixing,
and IDC (Shpitser and Pearl 2006) for conditional queries.
"""

from __future__ import annotations

from collections.abc import Collection
from collections.abc import Set as AbstractSet
from dataclasses import replace

from pybridge.graph.core import Graph
from pybridge.graph.walks import boundary, components, connected_nodes, reach
from pybridge.identification.factorization import Factorization, factorize
from pybridge.identification.formula import Formula, probability
from pybridge.identification.kernels import Kernels
from pybridge.identification.witnesses import Hedge, hedge
from pybridge.questions.query import Query


def anterior(query: Query) -> set[str]:
    """Y*: the nodes with a partially directed path to the outcome that avoids the treatment."""
    graph = query.graph
    if graph.ancestral:
        return reach((*query.outcome, *query.given), graph.end_marks.possible_parents, avoid=query.treatment)
    steps = (graph.parents, graph.neighbors) if graph.undirected else (graph.parents,)
    return reach((*query.outcome, *query.given), *steps, avoid=query.treatment)


def affected_nodes(query: Query) -> set[str]:
    """The nodes of Y* that the treatment can change."""
    graph = query.graph
    return reach(query.treatment, graph.children, graph.neighbors, within=anterior(query)).difference(query.treatment)


def shrink(graph: Graph, district: AbstractSet[str], start: set[str]) -> tuple[list[set[str]], set[str]]:
    """Shrink `start` towards `district`, keeping its ancestors and then its district, in turn.

    Returns the ancestral sets passed and where it stopped: at `district` if that is reachable.
    """
    stages, current = [], start
    while len(current) > len(district):
        ancestors = reach(district, graph.parents, within=current)
        smaller = reach(district, graph.siblings, within=ancestors)
        if len(smaller) == len(current):
            break
        stages.append(ancestors)
        current = smaller
    return stages, current


def find_witness(query: Query) -> Hedge | None:
    """Return a hedge for the joint effect on the outcome and `given`, or None if it is identified."""
    graph, treatment = query.graph, set(query.treatment)
    # Only a district with a treatment and one of its children can hold a hedge.
    for whole in components(sorted(reach(treatment, graph.siblings)), graph.siblings):
        if whole.isdisjoint(boundary(whole & treatment, graph.children)):
            continue
        for district in components(graph.in_order(anterior(query) & whole), graph.siblings):
            _, smallest = shrink(graph, district, whole)
            if len(smallest) > len(district):
                return hedge(graph, smallest, district, treatment)
    return None


def derive(query: Query) -> Factorization:
    """Return the formula of an identified joint effect on the outcome and `given`."""
    graph, y_star, affected = query.graph, anterior(query), affected_nodes(query)
    relevant = reach(y_star, graph.parents, graph.neighbors)
    order = graph.in_order(y_star - affected) + graph.in_order(relevant - (y_star - affected))
    kernels = Kernels(graph, {node: i for i, node in enumerate(order)})

    factors: dict[str, Formula] = {}
    in_blocks = [node for node in order if node in affected and graph.neighbors[node]]
    for block in components(in_blocks, graph.neighbors):
        factors[min(block)] = probability(block, boundary(block, graph.parents, graph.neighbors))
    for whole in components([node for node in order if not graph.neighbors[node]], graph.siblings):
        for district in components(whole & y_star, graph.siblings):
            if members := district & affected:
                factors |= kernels.factors(members, [whole, *shrink(graph, district, whole)[0]])
    return factorize(query, [factors[v] for v in reversed(order) if v in factors], graph.in_order(affected))


def find_conditional_witness(query: Query) -> Hedge | None:
    """IDC, for graphs without blocks: return a hedge for the conditional effect, or None if it is identified."""
    return find_witness(exchanged(query, query.given))


def derive_conditional(query: Query) -> Factorization:
    """`derive`, after IDC's exchanges. A subgroup fixed before treatment stays a subgroup, where that is possible."""
    if query.given:
        fewer = exchanged(query, reach(query.treatment, query.graph.children))
        query = exchanged(query, query.given) if find_witness(fewer) else fewer
    return derive(query)


def exchanged(query: Query, candidates: Collection[str]) -> Query:
    """Return `query` with the given variables among `candidates` set instead of seen, where rule 2 allows."""
    graph, treatment, known = query.graph, set(query.treatment), {*query.treatment, *query.given}

    def exchangeable(node: str) -> bool:
        joined = connected_nodes(graph, query.outcome, known - {node}, no_edges_into=treatment, no_edges_from={node})
        return node not in joined

    moved = {node for node in query.given if node in candidates and exchangeable(node)}
    given = tuple(node for node in query.given if node not in moved)
    return replace(query, treatment=(*query.treatment, *sorted(moved)), given=given)
