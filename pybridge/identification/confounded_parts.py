"""The part of a graph over whose response types an effect is bounded (Sachs, Jonzon, Sjölander and Gabriel 2023)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from pybridge.graph.walks import boundary, reach
from pybridge.identification.instruments import Instruments
from pybridge.identification.segregated import affected_nodes, anterior
from pybridge.questions.query import Query


class ConfoundedPart(NamedTuple):
    """Nodes whose responses to their `parents` are independent of the `instruments`, within each of the `strata`.

    The nodes are in causal order, and the outcome is last. A `complete` part leaves out nothing that the graph says.
    """

    parents: Mapping[str, Sequence[str]]
    instruments: Sequence[str] = ()
    strata: Sequence[str] = ()
    complete: bool = False

    @property
    def names(self) -> list[str]:
        return [*self.parents, *self.instruments, *self.strata]


def whole_part(query: Query) -> ConfoundedPart:
    """The outcome's district and the mediators, with all that lies downstream of them or is confounded with them."""
    graph, outcome = query.graph, query.only_outcome
    inner = reach(
        {outcome, *affected_nodes(query)}, graph.children, graph.siblings, within=reach([outcome], graph.parents)
    )
    outer = boundary(inner, graph.parents)
    strata = outer & anterior(query)
    parents = {node: sorted(graph.parents[node] - strata) for node in graph.in_order(inner)}
    closed = all(graph.siblings[node] == inner - {node} for node in inner) and _one_cause(query, inner)
    bow = len(inner) == 2 and outer == strata  # then the strata's bounds average to those without them
    complete = closed and (bow or all(strata <= graph.parents[node] for node in inner))
    return ConfoundedPart(parents, sorted(outer - strata), [] if bow else sorted(strata), complete)


def instrument_part(query: Query, instruments: Instruments) -> ConfoundedPart:
    """The treatment and the outcome alone, under some instruments."""
    parents = {query.treatment[0]: instruments.nodes, query.only_outcome: list(query.treatment)}
    return ConfoundedPart(parents, instruments.nodes, instruments.given)


def _one_cause(query: Query, nodes: set[str]) -> bool:
    """Whether one hidden cause can reach all of `nodes`. Their <-> edges are read so, but not hidden nodes in pairs."""
    drawn = query.drawn
    if drawn is None or len(nodes) < 3 or all(b in drawn.siblings[a] for a, b in combinations(nodes, 2)):
        return True
    hidden = set(drawn.hidden)
    return bool(hidden.intersection(*(reach([node], drawn.parents, within=hidden) for node in nodes)))
