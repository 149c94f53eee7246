"""The three steps of a layered drawing (Sugiyama, Tagawa and Toda 1981): layers, order and places."""

from __future__ import annotations

import random
from bisect import bisect_right, insort
from collections.abc import Sequence

Links = Sequence[Sequence[int]]  # for each vertex, its neighbours on one side
_EFFORT = 150_000  # vertices visited in the search for a good order


def assign_layers(above: Links, below: Links) -> list[int]:
    """Give each vertex a layer under those `above` it, keeping edges short. Vertices come in causal order."""
    layer: list[int] = []
    for sources in above:
        layer.append(max((layer[u] + 1 for u in sources), default=0))
    for _ in range(20):
        before = layer.copy()
        for v in reversed(range(len(layer))):
            if below[v] and len(below[v]) >= len(above[v]):
                layer[v] = min(layer[w] for w in below[v]) - 1
        if layer == before:
            break
    compact = {old: new for new, old in enumerate(sorted(set(layer)))}
    return [compact[old] for old in layer]


def order_rows(layer: Sequence[int], above: Links, below: Links) -> list[list[int]]:
    """Return the vertices of each layer in an order with few crossings. Edges join adjacent layers."""
    shuffler = random.Random(0)
    best: tuple[float, list[list[int]]] = float("inf"), []
    for _ in range(max(1, min(30, _EFFORT // (12 * len(layer))))):
        rows = _depth_first_rows(layer, above, below, shuffler)
        place = [0] * len(layer)
        for row in rows:
            _number(row, place)
        for sweep in range(12):
            side, ordered = (below, rows[::-1]) if sweep % 2 else (above, rows)
            for row in ordered:
                _sort_by_barycentre(row, side, place)
            for row in ordered:
                _swap_neighbours(row, above, below, place)
            crossings = sum(_crossings(row, below, place) for row in rows)
            if crossings < best[0]:
                best = crossings, [row.copy() for row in rows]
            if not crossings:
                return rows
    return best[1]


def place_rows(
    rows: Sequence[Sequence[int]], above: Links, below: Links, room: Sequence[float], bends_from: int
) -> list[float]:
    """Centre each vertex on its neighbours, keeping its `room`. Long edges, through bends, pull hardest."""
    x = [0.0] * len(room)
    for sweep in range(max(6, min(60, _EFFORT // len(room)))):
        for row in rows[::-1] if sweep % 2 else rows:
            wishes, weights = [], []
            for v in row:
                pulls = [(x[u], (1, 2, 6)[(u >= bends_from) + (v >= bends_from)]) for u in (*above[v], *below[v])]
                weights.append(sum(weight for _, weight in pulls) or 1)
                wishes.append(sum(at * weight for at, weight in pulls) / weights[-1])
            for v, at in zip(row, _spread(wishes, weights, [room[v] for v in row])):
                x[v] = at
    return x


def _depth_first_rows(layer: Sequence[int], above: Links, below: Links, shuffler: random.Random) -> list[list[int]]:
    rows: list[list[int]] = [[] for _ in range(max(layer) + 1)]
    stack, seen = [shuffler.randrange(len(layer))], set()
    while stack:
        if (v := stack.pop()) not in seen:
            seen.add(v)
            rows[layer[v]].append(v)
            around = [*above[v], *below[v]]
            shuffler.shuffle(around)
            stack += around
    return rows


def _number(row: Sequence[int], place: list[int]) -> None:
    for i, v in enumerate(row):
        place[v] = i


def _sort_by_barycentre(row: list[int], side: Links, place: list[int]) -> None:
    moved = iter(sorted((v for v in row if side[v]), key=lambda v: sum(place[u] for u in side[v]) / len(side[v])))
    row[:] = [next(moved) if side[v] else v for v in row]
    _number(row, place)


def _swap_neighbours(row: list[int], above: Links, below: Links, place: list[int]) -> None:
    """Swap adjacent vertices where that adds no crossing."""
    for i in range(len(row) - 1):
        v, w = row[i : i + 2]
        gain = sum(
            (place[a] > place[b]) - (place[a] < place[b]) for side in (above, below) for a in side[v] for b in side[w]
        )
        if gain >= 0:
            row[i : i + 2] = w, v
            place[w], place[v] = i, i + 1


def _crossings(row: Sequence[int], below: Links, place: Sequence[int]) -> int:
    ends: list[int] = []
    count = 0
    for v in row:
        for end in sorted(place[w] for w in below[v]):
            count += len(ends) - bisect_right(ends, end)
            insort(ends, end)
    return count


def _spread(wishes: Sequence[float], weights: Sequence[float], room: Sequence[float]) -> list[float]:
    """The places nearest to `wishes` that keep order and room, by pooling adjacent violators."""
    offsets, pools, edge = [], list[tuple[float, float, int]](), 0.0
    for wish, weight, size in zip(wishes, weights, room):
        offsets.append(edge + size / 2)
        edge += size
        mean, count = wish - offsets[-1], 1
        while pools and pools[-1][0] > mean:
            other_mean, other_weight, other_count = pools.pop()
            mean = (mean * weight + other_mean * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + other_count
        pools.append((mean, weight, count))
    shifts = (mean for mean, _, count in pools for _ in range(count))
    return [shift + offset for shift, offset in zip(shifts, offsets)]
