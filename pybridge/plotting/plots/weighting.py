"""What the weights of an adjustment achieve: the confounders' balance, and the overlap of the arms."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label

_MOST_ROWS = 60
_MOST_VISITS = 8
_USUAL_LIMIT = 0.1


def has_balance(fields: Fields) -> bool:
    return "balance" in fields


def balance_plot(fields: Fields) -> Chart:
    """The confounders that were least balanced come first, unless there are visits to keep in order."""
    table = fields["balance"]
    order = np.argsort(-np.fmax(table["before"].abs(), table["after"].abs()).to_numpy(), kind="stable")
    rows = table.iloc[np.sort(order[:_MOST_ROWS]) if "visit" in table else order[:_MOST_ROWS]]
    y, names = np.arange(len(rows)), [label(name, 40) for name in rows["variable"]]
    if "visit" in rows:
        names = [f"{label(visit, 20)}: {name}" for visit, name in zip(rows["visit"], names)]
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
    """A histogram of the propensity score in each arm; for treatments in sequence, at each visit."""
    table = fields["overlap"]
    if "visit" not in table:
        return Chart([_histograms(table, ", given the confounders")])
    weakest, visits = fields["diagnostics"]["weakest_visit"], list(dict.fromkeys(table["visit"]))
    shown = sorted(visits, key=lambda visit: visit != weakest)[:_MOST_VISITS]
    panels = [
        _histograms(table[table["visit"] == visit], " (weakest visit)" * (visit == weakest))
        for visit in visits
        if visit in shown
    ]
    return Chart(panels, 1 + 2.8 * len(panels), 3.4)


def _histograms(table: pd.DataFrame, remark: str) -> Panel:
    layers = []
    for k, (arm, rows) in enumerate(table.groupby("arm", sort=False)):
        corners = rows["low"], np.zeros(len(rows)), rows["high"], rows["share"]
        layers.append(Layer("bars", *corners, color=series_color(k), opacity=0.5, legend=label(str(arm), 40)))
    x = Axis(f"Chance of {label(table['chance_of'].iloc[0], 40)}{remark}")
    return Panel(layers, x, Axis("Share of the arm"))
