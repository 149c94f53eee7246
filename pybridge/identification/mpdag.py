"""Identification when edge directions are only partly known (Perković 2020)."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from pybridge.errors import QueryError
from pybridge.graph.meek import Pattern
from pybridge.graph.names import edge_text
from pybridge.graph.walks import Partial, boundary, components, possibly_causal_steps, reach
from pybridge.identification.factorization import Factorization, factorize
from pybridge.identification.formula import probability
from pybridge.identification.segregated import affected_nodes
from pybridge.identification.witnesses import OpenPath, open_path
from pybridge.questions.query import Query
from pybridge.remedies import Call


class Bucket(NamedTuple):
    """The members of a bucket that carry the effect, and the parents that they share."""

    members: tuple[str, ...]
    parents: tuple[str, ...]


def offending_path(graph: Partial, treatment: Collection[str], outcome: Collection[str]) -> list[str]:
    """Return a shortest proper possibly causal path that starts with an undirected edge, or []."""
    paths = []
    for source in sorted(treatment):
        if starts := graph.neighbors[source] - set(treatment):
            # No later node may point back to the source.
            steps = possibly_causal_steps(graph, starts, avoid={*treatment, *graph.parents[source]})
            if spell := next((spell for node, spell in steps if node in outcome), None):
                paths.append([source, *spell()])
    return min(paths, key=len) if paths else []


def member_dag(graph: Partial, nodes: Iterable[str]) -> tuple[Pattern, list[str]]:
    """Return one of the graph's DAGs, on the possible ancestors of `nodes`, and its causal order."""
    member = Pattern.induced(graph, reach(nodes, graph.parents, graph.neighbors))
    return member, member.to_member()


def find_witness(query: Query) -> OpenPath | None:
    """Return the path that shows that the joint effect on the outcome and `given` is not identified."""
    graph, treatment, targets = query.graph, query.treatment, {*query.outcome, *query.given}
    path = offending_path(graph, treatment, targets)
    if not path:
        return None
    leading = reach(targets, graph.parents, graph.neighbors, avoid=treatment)
    others = [(a, b) for a in sorted(treatment) for b in sorted(graph.neighbors[a] & leading)]
    return open_path(graph, path, list(dict.fromkeys([(path[0], path[1]), *others])))


def causal_buckets(query: Query) -> list[Bucket]:
    """Return, in causal order, the buckets through which an identified effect runs."""
    graph, targets = query.graph, {*query.outcome, *query.given}
    ancestors = reach(targets, graph.parents, avoid=query.treatment)
    carriers = reach(query.treatment, graph.children, within=ancestors).difference(query.treatment)
    whole = reach(carriers, graph.neighbors)
    buckets, needed = [], set(targets)
    for bucket in reversed(components(graph.in_order(whole), graph.neighbors)):
        if members := bucket & carriers & needed:
            parents = boundary(bucket & ancestors, graph.parents)
            needed |= parents
            buckets.append(Bucket(tuple(sorted(members)), tuple(sorted(parents))))
    return buckets[::-1]


def obstacle_to_regression(query: Query) -> str | None:
    """Return a confounding or block edge at a mediator or the outcome, which `causal_buckets` would ignore."""
    graph = query.graph
    if graph.ancestral:
        fault = f"This estimator assumes that nothing is hidden, but a {graph.kind.upper()} allows for confounders. "
        raise QueryError(fault, "Use ", Call("estimate"), " or ", Call("adjust"), ".")
    if not (graph.bidirected or graph.has_blocks):
        return None
    for node in graph.in_order(affected_nodes(query)):
        for mark, others in ("<->", graph.siblings[node]), ("--", graph.neighbors[node]):
            if others:
                return edge_text((min(others), node), mark)
    return None


def derive(query: Query) -> Factorization:
    """Return the causal identification formula: one factor for each bucket."""
    buckets = causal_buckets(query)
    factors = [probability(bucket.members, bucket.parents) for bucket in reversed(buckets)]
    return factorize(query, factors, (node for bucket in buckets for node in bucket.members))
