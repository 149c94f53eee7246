"""A witness, which speaks of the observed nodes, traced through a graph's hidden ones."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from pybridge.graph.core import Graph
from pybridge.graph.walks import reach, shortest_path
from pybridge.identification.witnesses import MarkedEdge, Witness


def traced_edges(graph: Graph, witness: Witness) -> Iterator[MarkedEdge]:
    """Yield edges of `graph` that together make those of the witness."""
    hidden = set(graph.hidden)

    def arrows(start: str, end: str) -> list[MarkedEdge]:
        path = shortest_path([end], {start}, graph.parents, within=hidden | {start})
        return [(a, "->", b) for b, a in pairwise(path)]

    for a, mark, b in witness.edges:
        if not hidden or mark == "--" or a not in graph.position or b not in graph.position:
            yield a, mark, b
        elif mark == "->":
            yield from arrows(a, b)
        else:
            above_a, above_b = (reach([end], graph.parents, within=hidden) for end in (a, b))
            tops = [(v, v) for v in above_a & above_b] or [(u, v) for u in above_a for v in graph.siblings[u] & above_b]
            for u, v in sorted(tops)[:1]:
                yield from [*arrows(u, a), *arrows(v, b), *[(u, "<->", v)] * (u != v)]
