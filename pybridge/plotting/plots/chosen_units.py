"""A network, with the units that `target` chose."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array, Index
from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label

_LABELLED = 25
_STEPS = 80


def has_choice(fields: Fields) -> bool:
    return "pictured_units" in fields


def choice_plot(fields: Fields) -> Chart:
    units, ties, facts = fields["pictured_units"], fields["pictured_ties"], fields["diagnostics"]
    chosen, (tails, heads) = units["chosen"].to_numpy(bool), ties[["from", "to"]].to_numpy(np.intp).T
    (x, y), size = _positions(len(units), tails, heads).T, float(np.clip(12 / len(units) ** 0.5, 0.4, 1.2))
    layers = [
        Layer("segments", x[tails], y[tails], x[heads], y[heads], color=GREY, size=0.3, opacity=0.7),
        Layer("points", x[~chosen], y[~chosen], color="#888888", size=0.7 * size),
        Layer("points", x[chosen], y[chosen], color=series_color(1), size=1.5 * size),
    ]
    if chosen.sum() <= _LABELLED:
        names = [label(f"{id_:.15g}" if isinstance(id_, float) else str(id_), 16) for id_ in units["id"][chosen]]
        layers.append(Layer("labels", x[chosen], y[chosen] + 0.025 * np.ptp(y), text=names, color="#000000", size=0.8))
    verb = "raise" if facts["goal"] == "max" else "lower"
    title = f"The {facts['budget']:,.0f} units to treat, to {verb} {label(fields['outcome'])}"
    part = "\nThe most useful of them, with their neighbours" * (len(units) < facts["network"]["units"])
    return Chart([Panel(layers, Axis(visible=False), Axis(visible=False), title + part)], 7, 7)


def _positions(size: int, tails: Index, heads: Index) -> Array:
    """Each component by itself, in a square whose area is its size, and the squares in rows from the largest."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    ties = csr_array((np.ones(len(tails), np.float32), (tails, heads)), shape=(size, size))
    member = connected_components(ties, directed=False)[1]
    sizes, found = np.bincount(member), np.zeros((size, 2))
    width, left, top, height = 1.1 * size**0.5, 0.0, 0.0, 0.0
    for component in np.argsort(-sizes, kind="stable"):
        units, side = np.flatnonzero(member == component), sizes[component] ** 0.5
        if left + side > width:
            left, top, height = 0.0, top - height, 0.0
        found[units] = [left + side / 2, top - side / 2] + 0.85 * side * _springs(
            (ties + ties.T)[units][:, units].toarray()
        )
        left, height = left + side, max(height, side)
    return found


def _springs(ties: NDArray[np.float32]) -> Array:
    """Positions between −0.5 and 0.5: ties attract and all units repel (Fruchterman and Reingold 1991)."""
    count = len(ties)
    at = np.random.default_rng(0).random((count, 2), np.float32) - 0.5
    for step in np.linspace(0.15, 0.002, _STEPS if count > 1 else 0):
        lengths = (at * at).sum(axis=1)
        squares = np.maximum(lengths + lengths[:, None] - 2 * at @ at.T, 1e-5)
        push = 1 / (count * squares) - ties * np.sqrt(squares * count)
        force = at * push.sum(axis=1, keepdims=True) - push @ at - at
        at += step * force / np.maximum(np.linalg.norm(force, axis=1, keepdims=True), 1e-9)
    centred: Array = (at - at.min(axis=0)) / np.maximum(np.ptp(at, axis=0), 1e-9) - 0.5 * (count > 1)
    return centred
