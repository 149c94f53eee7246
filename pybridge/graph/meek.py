"""Partly directed graphs while they are being oriented: Meek's rules, member DAGs and CPDAGs."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from typing import Self

from pybridge.graph.names import Edge
from pybridge.graph.walks import Adjacency, Partial


class _CopyOnUse(dict[str, set[str]]):
    def __init__(self, original: Adjacency) -> None:
        self._original = original

    def __missing__(self, node: str) -> set[str]:
        self[node] = others = set(self._original[node])
        return others


class Pattern:
    """A mutable graph of directed and undirected edges."""

    def __init__(self, nodes: Sequence[str], directed: Iterable[Edge], undirected: Iterable[Edge]) -> None:
        self.parents: dict[str, set[str]] = {node: set() for node in nodes}
        self.children: dict[str, set[str]] = {node: set() for node in nodes}
        self.neighbors: dict[str, set[str]] = {node: set() for node in nodes}
        for tail, head in directed:
            self.children[tail].add(head)
            self.parents[head].add(tail)
        for left, right in undirected:
            self.neighbors[left].add(right)
            self.neighbors[right].add(left)

    @classmethod
    def over(cls, graph: Partial) -> Self:
        """A working copy of `graph` that copies a node's edges only when they are first used."""
        pattern = cls((), (), ())
        pattern.parents, pattern.children = _CopyOnUse(graph.parents), _CopyOnUse(graph.children)
        pattern.neighbors = _CopyOnUse(graph.neighbors)
        return pattern

    @classmethod
    def induced(cls, graph: Partial, nodes: AbstractSet[str]) -> Self:
        """The part of `graph` on `nodes`."""
        pattern = cls((), (), ())
        pattern.parents, pattern.children, pattern.neighbors = (
            {node: set(step[node] & nodes) for node in nodes}
            for step in (graph.parents, graph.children, graph.neighbors)
        )
        return pattern

    def adjacent(self, a: str, b: str) -> bool:
        return b in self.neighbors[a] or b in self.children[a] or b in self.parents[a]

    def direct(self, tail: str, head: str) -> None:
        """Turn `tail -- head` into `tail -> head`."""
        self.neighbors[tail].remove(head)
        self.neighbors[head].remove(tail)
        self.children[tail].add(head)
        self.parents[head].add(tail)

    def close(self, arrows: Iterable[Edge]) -> list[Edge]:
        """Orient all that Meek's (1995) four rules derive from `arrows`, and return those edges."""
        neighbors, oriented = self.neighbors, []
        queue = deque(arrow for arrow in arrows if neighbors[arrow[0]] or neighbors[arrow[1]])
        while queue:
            for tail, head in sorted(self._implied(*queue.popleft())):
                if head in neighbors[tail]:
                    self.direct(tail, head)
                    queue.append((tail, head))
                    oriented.append((tail, head))
        return oriented

    def reopen(self, arrows: Iterable[Edge]) -> None:
        """Undo `direct` for each of `arrows`."""
        for tail, head in arrows:
            self.children[tail].remove(head)
            self.parents[head].remove(tail)
            self.neighbors[tail].add(head)
            self.neighbors[head].add(tail)

    def assume(self, tail: str, head: str) -> list[Edge]:
        """Direct one edge of a closed graph, close it again, and return all that this oriented."""
        self.direct(tail, head)
        return [(tail, head), *self.close([(tail, head)])]

    def _apart(self, nodes: set[str], node: str) -> set[str]:
        """Those of `nodes` that are neither `node` nor adjacent to it."""
        return nodes - self.neighbors[node] - self.parents[node] - self.children[node] - {node}

    def _implied(self, a: str, b: str) -> Iterator[Edge]:
        """Yield the orientations whose rule has `a -> b` among its premises."""
        parents, children, neighbors = self.parents, self.children, self.neighbors
        if neighbors[b]:
            unshielded = self._apart(neighbors[b], a)
            yield from ((b, c) for c in unshielded)  # rule 1
            if shielded := neighbors[b] - unshielded:
                yield from ((c, b) for c in shielded & parents[a])  # rule 2
                if both := shielded & neighbors[a]:
                    yield from ((c, b) for d in self._apart(parents[b], a) for c in both & neighbors[d])  # rule 3
                yield from ((c, b) for d in self._apart(parents[a], b) for c in shielded & neighbors[d])  # rule 4
        if neighbors[a] and children[b]:
            yield from ((a, c) for c in children[b] & neighbors[a])  # rule 2
            for d in self._apart(children[b], a):  # rule 4
                yield from ((c, d) for c in neighbors[a] & neighbors[d] if self.adjacent(b, c))

    def member_order(self) -> list[str]:
        """Return a causal order of one DAG that this graph stands for (Dor and Tarsi 1992).

        If it stands for none, the order lacks the nodes that could not be placed.
        """
        parents, children = self.parents, self.children
        loose = {node: set(others) for node, others in self.neighbors.items() if others}
        around = {node: others.union(parents[node], children[node], [node]) for node, others in loose.items()}
        children_left = {node: len(others) for node, others in children.items()}
        queue = deque(sorted(node for node, count in children_left.items() if not count))
        waiting, order = set(queue), []
        while queue:
            sink = queue.popleft()
            waiting.remove(sink)
            ties = loose.get(sink)
            if ties and not all(around[sink] <= around[other] for other in ties):
                continue
            order.append(sink)
            for other in sorted(parents[sink] | ties if ties else parents[sink]):
                if other in loose:
                    around[other].remove(sink)
                    loose[other].discard(sink)
                children_left[other] -= other in parents[sink]
                if not children_left[other] and other not in waiting:
                    waiting.add(other)
                    queue.append(other)
        return order[::-1]

    def to_member(self) -> list[str]:
        """Direct every undirected edge as in `member_order`, and return that order."""
        order = self.member_order()
        for tail in order:
            for head in list(self.neighbors[tail]):
                self.direct(tail, head)
        return order


def compelled_parents(order: Sequence[str], parents: Adjacency) -> dict[str, frozenset[str]]:
    """Return each node's parents in the CPDAG of a DAG with this causal order (Chickering 1995)."""
    position = {node: i for i, node in enumerate(order)}
    compelled: dict[str, frozenset[str]] = {}
    for node in order:
        compelled[node] = own = frozenset(parents[node])
        if own:
            last = max(own, key=position.__getitem__)
            if compelled[last] <= own and own - {last} <= parents[last]:
                compelled[node] = compelled[last]
    return compelled
