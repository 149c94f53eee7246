"""A graph's picture as plain numbers, which matplotlib and R's graphics only have to draw."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from pybridge.errors import GraphError, QueryError, require_option, suggestion
from pybridge.graph.colors import EDGE_COLORS, FILLS, WITNESS_COLOR
from pybridge.graph.core import Graph
from pybridge.graph.edges import EDGE_TYPES
from pybridge.graph.names import Names, as_names, quoted
from pybridge.graph.walks import components
from pybridge.identification.witnesses import MarkedEdge, Witness
from pybridge.plotting.layout import layers, routes
from pybridge.plotting.layout.proofs import traced_edges
from pybridge.plotting.layout.routes import Box

MAX_NODES = 2_000
MAX_BENDS = 50_000  # an edge bends once in each layer that it passes

_BOX_HEIGHT, _PADDING, _NODE_GAP, _BEND_ROOM = 1.9, 1.1, 1.3, 1.0


class _Part(NamedTuple):
    """One connected part, drawn downwards."""

    boxes: dict[str, Box]
    lines: dict[MarkedEdge, list[complex]]


def label(name: str, longest: int = 40) -> str:
    """A name as a picture shows it: on one line, and shortened if it is very long."""
    shown = name if name.isprintable() else quoted(name)
    return shown if len(shown) <= longest else f"{shown[: longest - 13]}...{shown[-10:]}"


def layout(
    graph: Graph,
    treatment: Names | None = None,
    outcome: Names | None = None,
    given: Names | None = None,
    witness: Witness | None = None,
    *,
    direction: str = "down",
    measure: Callable[[str], float] | None = None,
) -> dict[str, Any]:
    """Lay out `graph` in layers, with arrows pointing "down" or "right".

    The unit is the font size, and the picture spans (0, 0) to (`width`, `height`) with y upwards.
    `nodes` are boxes around their `label`, whose width `measure` gives or is guessed. `edges` are
    lines through `x` and `y` with triangular `heads` and open `circles`, and `legend` explains the styles in use.
    """
    require_option("direction", direction, ("down", "right"))
    if len(graph.nodes) > MAX_NODES:
        raise GraphError(f"A picture holds at most {MAX_NODES:,} nodes. Draw a part, or use to_dot() with Graphviz.")
    roles = _roles(graph, treatment, outcome, given)
    sideways = direction == "right"
    sizes = {v: (max((measure or _guess_width)(label(v)) + _PADDING, _BOX_HEIGHT), _BOX_HEIGHT) for v in graph.nodes}
    turned = {v: (h, w) if sideways else (w, h) for v, (w, h) in sizes.items()}
    boxes, lines = _packed([_draw_part(nodes, edges, turned) for nodes, edges in _connected_parts(graph)])
    far = _extent(_Part(boxes, lines))[1] + (1 + 1j)

    def xy(points: Sequence[complex]) -> dict[str, list[float]]:
        across, along = [p.real for p in points], [p.imag for p in points]
        x, y = (along, [far.real - at for at in across]) if sideways else (across, [far.imag - at for at in along])
        return {"x": x, "y": y}

    proof = traced_edges(graph, witness) if witness else ()
    proof_edges = {edge for a, mark, b in proof for edge in ((a, mark, b), (b, mark, a))}
    proof_nodes = {a for a, _, _ in proof_edges}
    nodes = [
        {"name": v, "label": label(v), "width": sizes[v][0], "height": sizes[v][1]}
        | {axis: at for axis, (at,) in xy([boxes[v].centre]).items()}
        | _node_style(roles.get(v, ""), v in graph.hidden, v in proof_nodes)
        for v in sorted(graph.nodes)
    ]
    edges = []
    for (tail, mark, head), line in lines.items():
        tips: dict[str, list[Any]] = {"arrow": [], "circle": []}
        for end in EDGE_TYPES[mark].marks:
            if end in tips:
                line, tip = (routes.with_head if end == "arrow" else routes.with_circle)(line)
                tips[end].append(xy(tip))
            line = line[::-1]
        style = _edge_style(mark, (tail, mark, head) in proof_edges)
        edges.append({"from": tail, "to": head, **xy(line), "heads": tips["arrow"], "circles": tips["circle"], **style})
    width, height = (far.imag, far.real) if sideways else (far.real, far.imag)
    legend = _legend(graph, set(roles.values()), witness)
    return {"width": width, "height": height, "nodes": nodes, "edges": edges, "legend": legend}


def _guess_width(text: str) -> float:
    return sum(1.0 if east_asian_width(c) in "WF" or c in "MWmw" else 0.72 if c.isupper() else 0.6 for c in text)


def _roles(graph: Graph, treatment: Names | None, outcome: Names | None, given: Names | None) -> dict[str, str]:
    roles = dict.fromkeys(graph.selected, "selected")
    for role, names in ("given", given), ("outcome", outcome), ("treatment", treatment):
        for name in getattr(graph, role, ()) if names is None else as_names(names, QueryError):
            if name not in graph.position:
                raise QueryError(f"The {role} {name!r} is not a node of the graph. {suggestion(name, graph.nodes)}")
            roles[name] = role
    return roles


def _node_style(role: str, hidden: bool = False, witness: bool = False) -> dict[str, Any]:
    color = WITNESS_COLOR if witness else "#888888" if hidden else "#444444"
    return {"role": role, "fill": FILLS[role], "color": color, "dashed": hidden, "line_width": 2.0 if witness else 1.0}


def _edge_style(mark: str, witness: bool = False) -> dict[str, Any]:
    color, width = (WITNESS_COLOR, 2.0) if witness else (EDGE_COLORS[mark], 1.5 if mark == "--" else 1.0)
    return {"type": mark, "color": color, "dashed": mark == "<->", "line_width": width}


def _legend(graph: Graph, roles: set[str], witness: Witness | None) -> list[dict[str, Any]]:
    """One entry for each style in use. Those with a `fill` are boxes, and the others lines."""
    entries = [{"label": role, **_node_style(role)} for role in FILLS if role in roles]
    if graph.hidden:
        entries.append({"label": "hidden", **_node_style("", hidden=True)})
    if graph.undirected:
        meaning = "direction unknown" if graph.partly_known else "depend on each other"
        entries.append({"label": meaning, **_edge_style("--")})
    if graph.partially_directed or graph.nondirected:
        entries.append({"label": "circle: tail or arrowhead", **_edge_style("o-o")})
    if graph.bidirected:
        entries.append({"label": "hidden common cause", **_edge_style("<->")})
    if witness:
        entries.append({"label": "why it is not identified", **_edge_style("->", witness=True)})
    return entries


def _connected_parts(graph: Graph) -> Iterator[tuple[list[str], list[MarkedEdge]]]:
    """Yield each part's nodes, in an order in which arrows point forward, and its edges."""
    depth: dict[str, int] = {}
    parents = graph.representative.parents
    for v in TopologicalSorter(parents).static_order():
        depth[v] = max((depth[parent] + 1 for parent in parents[v]), default=0)
    around: dict[str, set[str]] = {v: set() for v in graph.nodes}
    leaving: dict[str, list[MarkedEdge]] = {v: [] for v in graph.nodes}
    for a, mark, b in graph.edges:
        first, last = (a, b) if (depth[a], a) < (depth[b], b) else (b, a)
        leaving[first].append((first, mark, last))
        around[a].add(b)
        around[b].add(a)
    types = list(EDGE_TYPES)
    for part in sorted(components(sorted(graph.nodes), around), key=len, reverse=True):
        nodes = sorted(part, key=lambda v: (depth[v], v))
        edges = [edge for v in nodes for edge in sorted(leaving[v])]
        yield nodes, sorted(edges, key=lambda edge: types.index(edge[1]))


def _links(count: int, chains: Sequence[Sequence[int]]) -> tuple[list[list[int]], list[list[int]]]:
    above: list[list[int]] = [[] for _ in range(count)]
    below: list[list[int]] = [[] for _ in range(count)]
    for chain in chains:
        for a, b in pairwise(chain):
            below[a].append(b)
            above[b].append(a)
    return above, below


def _draw_part(names: list[str], edges: list[MarkedEdge], sizes: Mapping[str, tuple[float, float]]) -> _Part:
    count, index = len(names), {name: i for i, name in enumerate(names)}
    chains = [[index[a], index[b]] for a, _, b in edges]
    layer = layers.assign_layers(*_links(count, chains))
    if sum(layer[b] - layer[a] for a, b in chains) > MAX_BENDS:
        raise GraphError("The graph has too many long edges for a picture. Draw a part, or use to_dot() with Graphviz.")
    for chain in chains:
        passed = range(layer[chain[0]] + 1, layer[chain[1]])
        chain[1:1] = range(len(layer), len(layer) + len(passed))
        layer += passed
    above, below = _links(len(layer), chains)
    rows = layers.order_rows(layer, above, below)
    room = [sizes[name][0] + _NODE_GAP for name in names] + [_BEND_ROOM] * (len(layer) - count)
    x = layers.place_rows(rows, above, below, room, count)

    # Layers stand further apart where the edges between them run far sideways.
    half = [max(sizes[names[v]][1] for v in row if v < count) / 2 + 0.4 for row in rows]
    gaps = [1.5 + min(max(abs(x[v] - x[w]) for v in row for w in (v, *below[v])) / 9, 12) for row in rows]
    y = list(accumulate((a + gap + b for (a, b), gap in zip(pairwise(half), gaps)), initial=0.0))
    boxes = [Box(complex(x[v], y[layer[v]]), *sizes[name]) for v, name in enumerate(names)]
    obstacles = _Obstacles([[boxes[v] for v in row if v < count] for row in rows], y, half)

    lines = {}
    for edge, chain in zip(edges, chains):
        tail, head = boxes[chain[0]], boxes[chain[-1]]
        # Through each layer's band the edge runs straight down its own lane, which is always clear.
        lanes = [complex(x[v], y[layer[v]] + side * half[layer[v]]) for v in chain for side in (-1, 1)]
        lines[edge] = _route(edge[1], tail, lanes[1:-1], head, obstacles.test_between(tail, head))
    return _Part(dict(zip(names, boxes)), lines)


def _route(mark: str, tail: Box, lanes: list[complex], head: Box, clear: routes.Clear) -> list[complex]:
    points = [tail.centre, *lanes, head.centre]
    if mark != "<->":
        line = routes.rounded(routes.straightened(points, clear), clear)
    else:  # always curved, so that it never hides an arrow between the same nodes
        line = routes.arc(tail.centre, head.centre, clear) or routes.rounded(points, clear)
    return routes.leaving(routes.leaving(line, tail)[::-1], head)[::-1]


class _Obstacles:
    """The boxes of each layer, from left to right."""

    def __init__(self, rows: list[list[Box]], y: Sequence[float], half: Sequence[float]) -> None:
        self._rows = rows
        self._tops, self._bottoms = ([at + side * h for at, h in zip(y, half)] for side in (-1, 1))
        self._rights = [[box.centre.real + box.width / 2 for box in row] for row in rows]

    def test_between(self, tail: Box, head: Box) -> routes.Clear:
        """Return a test of whether a line misses every box but these two."""

        def clear(a: complex, b: complex) -> bool:
            (left, right), (top, bottom) = sorted((a.real, b.real)), sorted((a.imag, b.imag))
            for k in range(bisect_left(self._bottoms, top), bisect_right(self._tops, bottom)):
                first, last = (bisect_left(self._rights[k], at) for at in (left - 0.5, right))
                near = self._rows[k][first : last + 1]
                if any(box is not tail and box is not head and box.overlap(a, b, 0.35) for box in near):
                    return False
            return True

        return clear


def _extent(part: _Part) -> tuple[complex, complex]:
    points = [box.centre + side * complex(box.width, box.height) / 2 for box in part.boxes.values() for side in (-1, 1)]
    points += [point for line in part.lines.values() for point in line]
    x, y = [p.real for p in points] or [0], [p.imag for p in points] or [0]
    return complex(min(x), min(y)), complex(max(x), max(y))


def _packed(parts: list[_Part]) -> _Part:
    """Set the parts side by side, in as many rows as keep the picture about square."""
    extents = [_extent(part) for part in parts]
    sizes = [high - low + (1.5 + 1.5j) for low, high in extents]
    widest = max([24, 1.3 * math.sqrt(sum(s.real * s.imag for s in sizes)), *(s.real for s in sizes)])
    whole = _Part({}, {})
    left = top = bottom = 0.0
    for part, (low, _), size in zip(parts, extents, sizes):
        if left + size.real > widest:
            left, top = 0.0, bottom
        shift = complex(left + 1, top + 1) - low
        whole.boxes.update({v: box._replace(centre=box.centre + shift) for v, box in part.boxes.items()})
        whole.lines.update({edge: [point + shift for point in line] for edge, line in part.lines.items()})
        left, bottom = left + size.real, max(bottom, top + size.imag)
    return whole
