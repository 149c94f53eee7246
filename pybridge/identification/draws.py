"""Effects whose formula draws each variable in turn, with the treatment at a level of that variable's own.

Where no treatment has a bidirected path to a child, its district is drawn at the level that the row got, and all else
at the level that is set (Tian and Pearl 2002; Bhattacharya, Nabi and Shpitser 2022). The front door is one case. For
natural effects, the districts that act through the mediators get a third level (Shpitser 2013).
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from pybridge.graph.core import Graph
from pybridge.graph.walks import boundary, components, reach
from pybridge.identification.mpdag import member_dag
from pybridge.questions.query import Query

Level = Literal["set", "own", "mediated"]


class Group(NamedTuple):
    """Variables that are drawn together, given `history`, with each treatment at one of its `levels`."""

    history: tuple[str, ...]
    levels: Mapping[str, Level]


class _Part(NamedTuple):
    """A node or a block. Its distribution given the past depends only on `inputs`, and on the `levels` named."""

    nodes: set[str]
    inputs: set[str]
    levels: dict[str, Level]


def one_member(graph: Graph, nodes: Collection[str]) -> Graph:
    """The graph, or one of the DAGs that it stands for, as far as the ancestors of `nodes` go."""
    if not graph.partly_known:
        return graph
    member, order = member_dag(graph, nodes)
    return Graph(nodes=order, directed=[(a, b) for a in order for b in sorted(member.children[a])])


def drawn_groups(
    query: Query, subgroup: Collection[str] = (), mediated: Collection[str] = (), whole: bool = False
) -> tuple[Group, ...] | None:
    """Return the groups of an identified effect, the last of which has the outcome; or None if it has another form.

    `mediated` are the treatment's children that act through the mediators. With `whole`, no variable that the
    treatment affects is summed out early, and the outcome is a group by itself.
    """
    treatment, outcome = set(query.treatment), query.only_outcome
    graph = one_member(query.graph, {outcome, *subgroup, *treatment})
    nodes = reach([outcome, *subgroup], graph.parents, graph.neighbors)
    affected = reach(treatment, graph.children, graph.neighbors, within=nodes) - treatment
    late = not affected.isdisjoint([*subgroup, *boundary(treatment, graph.parents)])
    if late or outcome not in affected or any(graph.neighbors[a] for a in treatment):
        return None
    if (parts := _parts(graph, nodes, affected, treatment, mediated)) is None:
        return None

    starts = {tuple(sorted(part.levels.items())): part.levels for part in parts}
    layers = min((_layers(graph, parts, affected, first) for first in starts.values()), key=len)
    history = set(subgroup).union(*(part.inputs for part in parts)) - affected - treatment
    groups = []
    for k, (levels, members) in enumerate(layers):
        groups.append(Group(tuple(sorted(history)), {a: levels.get(a, "set") for a in query.treatment}))
        later = affected if whole else set[str]().union(*(p.inputs for _, rest in layers[k + 1 :] for p in rest))
        history |= {node for part in members for node in part.nodes if node in later} - {outcome}
    if whole and len(history) > len(groups[-1].history):
        groups.append(groups[-1]._replace(history=tuple(sorted(history))))
    return tuple(groups)


def _parts(
    graph: Graph, nodes: set[str], affected: set[str], treatment: set[str], mediated: Collection[str]
) -> list[_Part] | None:
    """In causal order. None if some district would need a treatment at two levels."""
    parts, ordered = [], graph.in_order(nodes)
    in_blocks = [node for node in ordered if graph.neighbors[node]]
    districts = components([node for node in ordered if not graph.neighbors[node]], graph.siblings)
    for joined in components(in_blocks, graph.neighbors) + districts:
        if joined.isdisjoint(affected):
            continue
        own, inputs = joined & treatment, joined | boundary(joined, graph.parents)
        levels: dict[str, Level] = dict.fromkeys(own, "own")
        for a in inputs & treatment:
            children = graph.children[a] & joined - treatment
            through = {child in mediated for child in children}
            if len(through) > 1 or (a in own and children) or (a not in own and graph.children[a] & own):
                return None
            levels.setdefault(a, "mediated" if True in through else "set")
        is_block = bool(graph.neighbors[min(joined)])
        parts += [_Part(each, inputs, levels) for each in ([joined] if is_block else [{v} for v in joined & affected])]
    return sorted(parts, key=lambda part: graph.position[min(part.nodes)])


def _layers(
    graph: Graph, parts: Sequence[_Part], affected: set[str], first: dict[str, Level]
) -> list[tuple[dict[str, Level], list[_Part]]]:
    """Draw as much as the levels allow before changing them, starting with the `first`."""
    layers, waiting, levels = [], set(affected), dict(first)
    while parts:
        members, left = [], []
        for part in parts:
            ready = waiting.isdisjoint(boundary(part.nodes, graph.parents))
            if ready and all(levels.get(a, level) == level for a, level in part.levels.items()):
                levels |= part.levels
                waiting -= part.nodes
                members.append(part)
            else:
                left.append(part)
        layers += [(levels, members)] if members else []
        parts, levels = left, {}
    return layers
