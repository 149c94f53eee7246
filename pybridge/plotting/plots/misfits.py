"""The tests of `check_graph`, worst first."""

from __future__ import annotations

import numpy as np

from pybridge.errors import QueryError
from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label

_MOST_ROWS, _LEAST_P = 30, 1e-10


def has_tests(fields: Fields) -> bool:
    return {"x", "y", "p_adjusted", "rejected"} <= set(fields["table"])


def misfit_plot(fields: Fields) -> Chart:
    table = fields["table"].head(_MOST_ROWS)
    if table.empty:
        raise QueryError("The graph implies no independence that can be tested, so there is nothing to draw.")
    rows = [f"{label(x)} and {label(y)}" for x, y in zip(table["x"], table["y"])]
    p, rejected = np.maximum(table["p_adjusted"].to_numpy(float), _LEAST_P), table["rejected"].to_numpy(bool)
    layers = [
        Layer("points", p[some], np.flatnonzero(some), color=series_color(k), shape=k, legend=name)
        for k, (name, some) in enumerate({"not rejected": ~rejected, "rejected": rejected}.items())
        if some.any()
    ]
    layers.append(Layer("rules", x=[fields.get("alpha", 0.05)], color=GREY))
    title = "Adjusted p-value of the implied independence" + f"\n(at least {_LEAST_P:g})" * bool(p.min() == _LEAST_P)
    panel = Panel(layers, Axis(title, log=True), Axis(categories=rows))
    return Chart([panel], 5 + 0.08 * max(map(len, rows)), 1.6 + 0.25 * len(rows))
