"""Searches along edges. None recurses, and each costs no more than the edges it visits."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from typing import Protocol

Adjacency = Mapping[str, AbstractSet[str]]
_Step = tuple[str, "_Step | None"]


class Partial(Protocol):
    """Anything with directed and undirected edges."""

    @property
    def parents(self) -> Adjacency: ...
    @property
    def children(self) -> Adjacency: ...
    @property
    def neighbors(self) -> Adjacency: ...


class Mixed(Partial, Protocol):
    """Anything with bidirected edges too."""

    @property
    def siblings(self) -> Adjacency: ...


def reach(
    starts: Iterable[str],
    *steps: Adjacency,
    within: Container[str] | None = None,
    avoid: Container[str] = (),
) -> set[str]:
    """Return `starts` and all that they reach by any of `steps`, staying `within` and out of `avoid`."""
    seen = set(starts)
    stack = list(seen)
    while stack:
        node = stack.pop()
        for step in steps:
            for other in step[node]:
                if other not in seen and other not in avoid and (within is None or other in within):
                    seen.add(other)
                    stack.append(other)
    return seen


def components(nodes: Collection[str], step: Adjacency) -> list[set[str]]:
    """Split `nodes` into the parts that `step` connects inside them, in the order of their first nodes."""
    left = set(nodes)
    parts = []
    for node in nodes:
        if node in left:
            parts.append(reach([node], step, within=left) if step[node] else {node})
            left -= parts[-1]
    return parts


def boundary(nodes: Collection[str], *steps: Adjacency) -> set[str]:
    """Return the nodes outside `nodes` that are one step from them."""
    return set[str]().union(*(step[node] for node in nodes for step in steps)).difference(nodes)


def shortest_path(
    starts: Iterable[str], ends: Container[str], *steps: Adjacency, within: Container[str] | None = None
) -> list[str]:
    """Return a shortest path from `starts` to `ends`, the same on every run, or [] if there is none."""
    previous: dict[str, str | None] = dict.fromkeys(sorted(starts))
    queue = deque(previous)
    while queue:
        node = queue.popleft()
        if node in ends:
            path = [node]
            while (before := previous[path[-1]]) is not None:
                path.append(before)
            return path[::-1]
        for other in sorted(boundary([node], *steps)):
            if other not in previous and (within is None or other in within):
                previous[other] = node
                queue.append(other)
    return []


def possibly_causal_steps(
    graph: Partial, starts: Iterable[str], avoid: AbstractSet[str] = frozenset()
) -> Iterator[tuple[str, Callable[[], list[str]]]]:
    """Yield the ends of possibly causal paths from `starts` in an MPDAG, nearest first.

    Each end comes with a function that spells out its path, and may come more than once.
    Only unshielded paths are followed: these reach every possible descendant, and on them no
    later node points to an earlier one (Perković, Kalisch and Maathuis 2017).
    """

    def spell(step: _Step | None) -> list[str]:
        path = []
        while step:
            node, step = step
            path.append(node)
        return path[::-1]

    unused: dict[str, set[str]] = {}
    queue: deque[_Step] = deque((node, None) for node in sorted(starts))
    while queue:
        node, before = step = queue.popleft()
        yield node, lambda step=step: spell(step)  # type: ignore[misc]
        if node not in unused:
            unused[node] = {*graph.children[node], *graph.neighbors[node]}.difference(avoid)
        onward = unused[node]
        if before:
            last = before[0]
            onward = onward - graph.parents[last] - graph.children[last] - graph.neighbors[last] - {last}
        queue.extend((other, step) for other in sorted(onward))
        unused[node] = unused[node] - onward


def connected_nodes(
    graph: Mixed,
    starts: Iterable[str],
    given: Container[str] = (),
    *,
    no_edges_into: Container[str] = (),
    no_edges_from: Container[str] = (),
    keep: Callable[[str], bool] | None = None,
) -> Iterator[str]:
    """Yield the nodes that an open walk joins to `starts`, given `given`; some more than once.

    This is d-separation on DAGs, m-separation on ADMGs and their extension to blocks, where a
    stretch of undirected edges acts as one node. Nodes that fail `keep` are left out of the graph.
    """
    TAIL, HEAD, COLLIDER = range(3)  # how the walk entered the current stretch
    stack = [(node, TAIL) for node in starts]
    seen = set(stack)
    while stack:
        node, state = stack.pop()
        if state != COLLIDER:
            yield node
        if node in given:
            if state == TAIL:
                continue
            state = COLLIDER
        onward = [(other, state) for other in graph.neighbors[node]]
        if state != COLLIDER and node not in no_edges_from:
            onward += [(other, HEAD) for other in graph.children[node] if other not in no_edges_into]
        if state != HEAD and node not in no_edges_into:
            onward += [(other, TAIL) for other in graph.parents[node] if other not in no_edges_from]
            onward += [(other, HEAD) for other in graph.siblings[node] if other not in no_edges_into]
        for step in onward:
            if step not in seen and (keep is None or keep(step[0])):
                seen.add(step)
                stack.append(step)


def separated(graph: Mixed, left: Iterable[str], right: AbstractSet[str], given: Container[str] = ()) -> bool:
    """Whether `given` blocks every walk between `left` and `right`."""
    return right.isdisjoint(connected_nodes(graph, left, given))
