"""Which single effects, of many treatments on many outcomes, are identified, and the regressions that they need."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pybridge.graph.core import Graph
from pybridge.graph.walks import boundary, components, possibly_causal_steps, reach
from pybridge.identification.mpdag import Bucket


class Pairs(NamedTuple):
    """For each treatment, the outcomes that are `open`, and the nodes that carry its other effects."""

    open: dict[str, frozenset[str]]
    carriers: dict[str, set[str]]


def decide_pairs(graph: Graph, treatments: Sequence[str], outcomes: frozenset[str]) -> Pairs:
    """One search for each treatment finds the ends of all its offending paths."""
    pairs, leading = Pairs({}, {}), reach(outcomes, graph.parents)
    for source in treatments:
        pairs.open[source], carriers = frozenset(), reach([source], graph.children, within=leading) - {source}
        if graph.neighbors[source]:
            steps = possibly_causal_steps(graph, graph.neighbors[source], {source, *graph.parents[source]})
            pairs.open[source] = outcomes.intersection(node for node, _ in steps)
            carriers = reach((carriers & outcomes) - pairs.open[source], graph.parents, within=carriers)
        pairs.carriers[source] = carriers
    return pairs


def shared_buckets(graph: Graph, carriers: Collection[str]) -> dict[str, Bucket]:
    """Map each carrier, in causal order, to its regression on the parents of its bucket.

    The carrier of an identified effect is never in its treatment's bucket, so one regression serves all.
    """
    buckets = {}
    for bucket in components(graph.in_order(reach(carriers, graph.neighbors)), graph.neighbors):
        members = tuple(sorted(node for node in bucket if node in carriers))
        buckets.update(dict.fromkeys(members, Bucket(members, tuple(sorted(boundary(bucket, graph.parents))))))
    return buckets
