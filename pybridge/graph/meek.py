"""Partly directed graphs while they are being oriented: Meek's rules, member DAGs and CPDAGs."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from pybridge.graph.names import Edge
from pybridge.graph.walks import Adjacency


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
        queue, oriented = deque(arrows), []
        while queue:
            for tail, head in sorted(self._implied(*queue.popleft())):
                if head in self.neighbors[tail]:
                    self.direct(tail, head)
                    queue.append((tail, head))
                    oriented.append((tail, head))
        return oriented

    def _implied(self, a: str, b: str) -> Iterator[Edge]:
        """Yield the orientations whose rule has `a -> b` among its premises."""
        parents, children, neighbors, adjacent = self.parents, self.children, self.neighbors, self.adjacent
        for c in neighbors[b]:
            if not adjacent(a, c):  # rule 1
                yield b, c
            elif (
                c in parents[a]  # rule 2
                or any(not adjacent(d, b) for d in parents[a] & neighbors[c])  # rule 4
                or (c in neighbors[a] and any(d != a and not adjacent(d, a) for d in parents[b] & neighbors[c]))
            ):  # the last is rule 3
                yield c, b
        for c in children[b] & neighbors[a]:  # rule 2
            yield a, c
        for c in (neighbors[a] & neighbors[b]) | (neighbors[a] & children[b]) | (neighbors[a] & parents[b]):
            yield from ((c, d) for d in children[b] & neighbors[c] if not adjacent(a, d))  # rule 4

    def member_order(self) -> list[str]:
        """Return a causal order of one DAG that this graph stands for (Dor and Tarsi 1992).

        If it stands for none, the order lacks the nodes that could not be placed.
        """
        around = {v: self.parents[v] | self.children[v] | self.neighbors[v] | {v} for v in self.parents}
        loose = {node: set(others) for node, others in self.neighbors.items()}
        children_left = {node: len(others) for node, others in self.children.items()}
        queue = deque(sorted(node for node, count in children_left.items() if not count))
        waiting, order = set(queue), []
        while queue:
            sink = queue.popleft()
            waiting.remove(sink)
            if not all(around[sink] <= around[other] for other in loose[sink]):
                continue
            order.append(sink)
            for other in sorted(around[sink] - {sink}):
                around[other].remove(sink)
                loose[other].discard(sink)
                children_left[other] -= other in self.parents[sink]
                if not children_left[other] and other not in waiting:
                    waiting.add(other)
                    queue.append(other)
        return order[::-1]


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
