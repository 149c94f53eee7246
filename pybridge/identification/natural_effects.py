"""Whether natural direct and indirect effects are identified: the recanting district criterion (Shpitser 2013)."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from pybridge.errors import NotIdentifiedError, QueryError, listing
from pybridge.graph.core import Graph
from pybridge.graph.kinds import path_text
from pybridge.graph.names import edge_text, quoted
from pybridge.graph.walks import components, possibly_causal_steps, reach, shortest_path
from pybridge.identification.verdict import decide
from pybridge.identification.witnesses import ORIENT, MarkedEdge, OpenPath, Witness
from pybridge.questions.query import Query
from pybridge.remedies import Call, Option, say


@dataclass(frozen=True)
class Recanting(Witness):
    """A child of the treatment, or a district, that acts both through the mediators and around them.

    `nodes` is that child, or a bidirected path between two. With `add` among the mediators there would be none.
    """

    through: tuple[str, ...]
    around: tuple[str, ...]
    add: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), **{key: list(getattr(self, key)) for key in ("through", "around", "add")}}


class Routes(NamedTuple):
    """For the treatment's children that have one: a path to a mediator, and one to the outcome that meets none."""

    through: dict[str, list[str]]
    around: dict[str, list[str]]


def natural_routes(query: Query, mediators: Collection[str]) -> Routes:
    """Return the routes, of which no child has both. Raises `NotIdentifiedError` with a witness otherwise."""
    graph = query.graph
    if graph.ancestral:
        raise QueryError(
            f"An arrow in a {graph.kind.upper()} can stand for a path through other nodes and can hide a confounder, "
            "so direct and indirect effects cannot be told apart. Write what you know as a DAG or an ADMG. ",
            say(Call("estimate"), " gives the total effect."),
        )
    decide(query).require()
    routes = _routes(query, mediators)
    if link := _conflict(query, routes):
        witness = _witness(query, mediators, routes, link)
        asked = f"{quoted(query.treatment[0])} on {quoted(query.only_outcome)} through {listing(mediators)}"
        raise NotIdentifiedError(say(f"The natural effects of {asked} are not identified: ", witness.reason), witness)
    return routes


def _leading(query: Query) -> set[str]:
    """The nodes that may act on the outcome, other than through the treatment."""
    graph = query.graph
    near = reach(query.outcome, graph.parents, graph.neighbors, avoid=query.treatment)
    return {v for v in near if _path(graph, v, query.outcome, near)} if graph.partly_known else near


def _path(graph: Graph, start: str, ends: Collection[str], within: set[str]) -> list[str]:
    """A shortest path that is causal, or may be."""
    if not graph.partly_known:
        return shortest_path([start], ends, graph.children, graph.neighbors, within=within)
    steps = possibly_causal_steps(graph, [start], avoid=set(graph.nodes) - within)
    return shortest_path([start], ends, graph.children, within=within) or next((s() for v, s in steps if v in ends), [])


def _routes(query: Query, mediators: Collection[str]) -> Routes:
    graph, leading = query.graph, _leading(query)
    children, others = graph.in_order(graph.children[query.treatment[0]] & leading), leading.difference(mediators)
    through = {c: path for c in children if (path := _path(graph, c, mediators, leading))}
    return Routes(through, {c: p for c in children if c in others and (p := _path(graph, c, query.outcome, others))})


def _conflict(query: Query, routes: Routes) -> list[str]:
    """A bidirected path, perhaps of one node, from a child that acts through the mediators to one that acts around."""
    if both := [child for child in routes.around if child in routes.through]:
        return both[-1:]
    graph = query.graph
    for district in components(graph.in_order(_leading(query)), graph.siblings):
        if path := shortest_path(district.intersection(routes.through), routes.around, graph.siblings, within=district):
            return path
    return []


def _to_add(query: Query, mediators: Collection[str]) -> list[str]:
    """Further mediators that leave no conflict, or [] if the outcome's own district stays in one."""
    added: list[str] = []
    while link := _conflict(query, _routes(query, [*mediators, *added])):
        if link[-1] in query.outcome:
            return []
        added.append(link[-1])
    return query.graph.in_order(added)


def _witness(query: Query, mediators: Collection[str], routes: Routes, link: list[str]) -> Witness:
    graph, (treatment,) = query.graph, query.treatment
    through, around = [treatment, *routes.through[link[0]]], [treatment, *routes.around[link[-1]]]
    steps = dict.fromkeys([*pairwise(through), *pairwise(around)])
    edges: list[MarkedEdge] = [(a, "->" if b in graph.children[a] else "--", b) for a, b in steps]
    add = _to_add(query, mediators)
    wider = say(f"Add {listing(add)} to the mediators: ", Option("mediators", [*mediators, *add]), ".")
    if graph.partly_known and (unknown := [edge for edge in edges if edge[1] == "--"]):
        named = ", ".join(edge_text((a, b), "--") for a, _, b in unknown)
        reason = say(
            f"which paths run through the mediators depends on the direction of {named}, so the DAGs that the graph "
            "stands for disagree. Add that direction with ",
            *(ORIENT, "."),
            say(" Or ask another question. ", wider) if add else "",
        )
        return OpenPath(tuple(through), tuple(unknown), reason)
    who = f"{quoted(link[0])} acts"
    if len(link) > 1:
        who = f"hidden confounding ({' <-> '.join(map(quoted, link))}) joins nodes that act"
    hopeless = say("No further mediator helps.")
    if decide(replace(query, treatment=(treatment, *mediators))).identified:
        joint = say(Call("estimate"), " the treatment and the mediators as a joint treatment.")
        hopeless = say(hopeless, " The controlled direct effect is identified: give ", joint)
    reason = say(
        f"{who} both through the mediators ({path_text(graph, through)}) and around them ({path_text(graph, around)}), "
        f"and cannot be seen under two levels of {quoted(treatment)} at once. ",
        wider if add else hopeless,
    )
    edges += [(a, "<->", b) for a, b in pairwise(link)]
    return Recanting(tuple(link), tuple(edges), reason, tuple(through), tuple(around), tuple(add))
