"""What the weights of an adjustment achieve: the confounders' balance, and the overlap of the arms."""

from __future__ import annotations

import numpy as np

from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label

_MOST_ROWS = 60
_USUAL_LIMIT = 0.1


def has_balance(fields: Fields) -> bool:
    return "balance" in fields


def balance_plot(fields: Fields) -> Chart:
    """The confounders that were least balanced come first."""
    table = fields["balance"]
    order = np.argsort(-np.fmax(table["before"].abs(), table["after"].abs()).to_numpy(), kind="stable")
    rows = table.iloc[order[:_MOST_ROWS]]
    y, names = np.arange(len(rows)), [label(name, 40) for name in rows["variable"]]
    before, after = (rows[key].replace([np.inf, -np.inf], np.nan) for key in ("before", "after"))
    layers = [
        Layer("rules", x=[0.0], color=GREY),
        Layer("rules", x=[-_USUAL_LIMIT, _USUAL_LIMIT], color=GREY, size=0.4),
        Layer("points", before, y, color=series_color(1), shape=2, legend="before adjustment"),
        Layer("points", after, y, color=series_color(0), legend="after"),
    ]
    measure = "Standardised difference between the arms" if "overlap" in fields else "Correlation with the treatment"
    title = f"The {len(rows)} least balanced of {len(table):,}" if len(rows) < len(table) else ""
    panel = Panel(layers, Axis(measure), Axis(categories=names), title)
    return Chart([panel], 5.5 + 0.08 * max(map(len, names)), 1.6 + 0.22 * len(rows))


def has_overlap(fields: Fields) -> bool:
    return "overlap" in fields


def overlap_plot(fields: Fields) -> Chart:
    """A histogram of the propensity score in each arm."""
    table, layers = fields["overlap"], []
    for k, (arm, rows) in enumerate(table.groupby("arm", sort=False)):
        corners = rows["low"], np.zeros(len(rows)), rows["high"], rows["share"]
        layers.append(Layer("bars", *corners, color=series_color(k), opacity=0.5, legend=label(arm, 40)))
    x = Axis(f"Chance of {label(table['chance_of'].iloc[0], 40)}, given the confounders")
    return Chart([Panel(layers, x, Axis("Share of the arm"))])
