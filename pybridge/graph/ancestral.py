"""PAGs and MAGs (Zhang 2008): the marks at the ends of their edges, and the checks that show where one is not valid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise

from pybridge.errors import GraphError
from pybridge.graph.edges import EDGE_TYPES, EndMark, symbol_of
from pybridge.graph.meek import Pattern
from pybridge.graph.names import Edge, edge_text, quoted
from pybridge.graph.walks import Adjacency, components, reach, shortest_path

MAX_NODES = 30_000
_REMEDY = (
    "Correct these marks. A search leaves such a graph where its tests conflict or are ambiguous: run it with "
    "another alpha, and without a conservative or majority rule."
)


class Marks:
    """`at[a][b]` is the mark at `a` of its edge to `b`. The other attributes map each node to a set.

    `in_bucket` holds a node's neighbours by `o-o` edges.
    """

    def __init__(self, nodes: Sequence[str], by_type: Mapping[str, Sequence[Edge]]) -> None:
        if len(nodes) > MAX_NODES:
            raise GraphError(f"A PAG or MAG may have at most {MAX_NODES:,} nodes.")
        self.by_type = by_type
        self.at: dict[str, dict[str, EndMark]] = {node: {} for node in sorted(nodes)}
        for symbol, edges in by_type.items():
            for a, b in sorted(edges):
                if b in self.at[a]:
                    raise GraphError(
                        f"The graph has both {self.path_text([a, b])} and {edge_text((a, b), symbol)}, but a PAG or "
                        "MAG has one edge for a pair. Keep one, or state the kind 'admg' if there are no circles."
                    )
                self.at[a][b], self.at[b][a] = EDGE_TYPES[symbol].marks
        definite = Pattern(nodes, by_type["->"], by_type["<->"])
        self.parents, self.siblings = definite.parents, definite.neighbors
        self.in_bucket = Pattern(nodes, (), by_type["o-o"]).neighbors
        self.into = {b: {a for a, mark in marks.items() if mark == "arrow"} for b, marks in self.at.items()}
        self.possible_children = {a: marks.keys() - self.into[a] for a, marks in self.at.items()}
        self.possible_parents = {b: {a for a in marks if b not in self.into[a]} for b, marks in self.at.items()}

    @cached_property
    def visible(self) -> frozenset[Edge]:
        """The arrows that no hidden confounder can accompany.

        For `a -> b`, a node that is not adjacent to `b` points at `a`, or at a parent of `b` that
        `<->` edges join to `a` through such parents.
        """
        return frozenset(
            (a, b)
            for b, parents in self.parents.items()
            for joined in components(parents, self.siblings)
            if any(c not in self.at[b] for k in joined for c in self.into[k])
            for a in joined
        )

    @cached_property
    def invisible(self) -> Adjacency:
        """Each node's neighbours by any edge but a visible one."""
        found = {node: set(others) for node, others in self.at.items()}
        for a, b in self.visible:
            found[a].remove(b)
            found[b].remove(a)
        return found

    @cached_property
    def undiscriminated(self) -> list[tuple[str, str, str]]:
        """The last three nodes of each discriminating path that still has a circle at the middle one.

        A search on finite data may leave one. The graph then stands for two classes, which differ only
        in the independences of the last node and its descendants.
        """
        return [
            (a, b, c)
            for a, c in sorted(self.visible)
            for b in sorted(self.into[a].intersection(self.at[c]))
            if self.at[b][c] == "circle"
        ]

    def edge(self, a: str, b: str) -> tuple[str, str, str]:
        """The edge between two nodes, as the graph lists it."""
        symbol = symbol_of(self.at[a][b], self.at[b][a])
        backward = symbol not in EDGE_TYPES or (self.at[a][b] == self.at[b][a] and b < a)
        return self.edge(b, a) if backward else (a, symbol, b)

    def path_text(self, path: Sequence[str]) -> str:
        """Write a path as graph text."""
        words = [
            quoted(path[0]),
            *(f"{symbol_of(self.at[a][b], self.at[b][a])} {quoted(b)}" for a, b in pairwise(path)),
        ]
        return " ".join(words if len(words) <= 60 else [*words[:30], "...", *words[-30:]])


def member_arrows(marks: Marks, kind: str) -> list[Edge]:
    """Return the arrows of a MAG that the graph stands for, or raise `GraphError` with the edges at fault.

    Each `o->` becomes `->`, and the `o-o` edges are directed without a new collider (Zhang 2008, Theorem 2).
    Marks that no independence forces are kept, as knowledge.
    """
    nodes, by_type = list(marks.at), marks.by_type
    arrows = [*by_type["->"], *by_type["o->"]]
    member = Pattern(nodes, arrows, by_type["o-o"])
    for fault in _faults(marks, member):
        raise GraphError(f"This is not a valid {kind.upper()}: {fault}. {_REMEDY}")
    return [(a, b) for a in nodes for b in sorted(member.children[a])]


def _faults(marks: Marks, member: Pattern) -> Iterator[str]:
    """Yield what is wrong, directing `member` on the way. Each check assumes that the earlier ones passed."""
    if cycle := _cycle(member):
        yield f"it has the cycle {marks.path_text(cycle)}"
    yield from _settled_circles(marks)
    order = member.to_member()
    if stuck := marks.at.keys() - order:
        edges = [edge_text(edge, "o-o") for edge in sorted(marks.by_type["o-o"]) if stuck.issuperset(edge)]
        yield f"{'; '.join(edges[:20])} hold a cycle without a chord, which needs a collider or selection bias"
    yield from _bidirected_faults(marks, member, order)


def _cycle(member: Pattern) -> list[str]:
    """A cycle of arrows, or []."""
    try:
        TopologicalSorter({node: sorted(parents) for node, parents in member.parents.items()}).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def _settled_circles(marks: Marks) -> Iterator[str]:
    """The circles that FCI's first three rules would replace, or that no PAG has (Zhang 2008, Lemma A.1)."""
    at, into, text = marks.at, marks.into, marks.path_text
    for b in at:
        circles = [c for c, mark in at[b].items() if mark == "circle"]
        for c in circles:
            circle = f"the circle at {quoted(b)} in {text([b, c])}"
            for a in sorted(into[b].difference(at[c])):
                yield f"{text([a, b, c])} is unshielded, so {circle} must be a tail or an arrowhead"
            for a in sorted(into[b]):
                if c in into[a] and "tail" in (at[c][a], at[a][b]):
                    yield f"{text([c, a, b])} makes {circle} an arrowhead"
            for a, d in combinations(sorted(v for v in into[b] if at[c][v] == "circle"), 2):
                if d not in at[a]:
                    yield f"{text([a, b, d])} and {text([a, c, d])} make {circle} an arrowhead"
            for a in sorted(into[b] - into[c]):
                yield f"in a PAG, {text([a, b, c])} goes with an arrowhead at {quoted(c)}, but it has {text([a, c])}"


def _bidirected_faults(marks: Marks, member: Pattern, order: list[str]) -> Iterator[str]:
    """No `<->` may join a node to its ancestor, and no inducing path two nodes that are not adjacent."""
    siblings = marks.siblings
    joined = [node for node in marks.at if siblings[node]]
    bit = {node: 1 << i for i, node in enumerate(joined)}
    below: dict[str, int] = {}  # the descendants among `joined`, as bits
    for node in reversed(order):
        below[node] = bit.get(node, 0)
        for child in member.children[node]:
            below[node] |= below[child]
    beyond = dict.fromkeys(joined, 0)  # the descendants of each node's siblings
    for a in joined:
        for b in sorted(siblings[a]):
            if below[a] & bit[b]:
                path = marks.path_text(shortest_path([a], {b}, member.children))
                yield f"{marks.path_text([a, b])} says that neither causes the other, but there is the path {path}"
            beyond[a] |= below[b]
    for district in components(joined, siblings):
        members = sum(map(bit.__getitem__, district))
        for a in sorted(district):
            candidates = beyond[a] & members & (bit[a] - 1)
            while candidates:
                b = joined[candidates.bit_length() - 1]
                candidates ^= bit[b]
                if b not in marks.at[a] and beyond[b] & bit[a]:
                    ancestors = _Ancestors(below, bit[a] | bit[b])
                    if b in reach([a], siblings, within=ancestors):
                        yield (
                            f"no set separates {quoted(b)} from {quoted(a)}, since each collider on "
                            f"{marks.path_text(shortest_path([b], {a}, siblings, within=ancestors))} is an ancestor "
                            "of one of them, but they have no edge"
                        )


class _Ancestors:
    """The nodes that have one of `targets` below them."""

    def __init__(self, below: Mapping[str, int], targets: int) -> None:
        self._below, self._targets = below, targets

    def __contains__(self, node: object) -> bool:
        return bool(self._below[str(node)] & self._targets)
