"""The terms of a network analysis: against the allocation, or as a forest with the means on an axis of their own."""

from __future__ import annotations

import re
from dataclasses import replace

import pandas as pd

from pybridge.graph.names import as_names
from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label
from pybridge.plotting.plots import forest

_TERM = re.compile(r"([a-z]+):? ?\|? ?(.*)", re.DOTALL)


def has_curve(fields: Fields) -> bool:
    return "curve" in fields and fields["curve"]["allocation"].nunique() > 1


def allocation_curves(fields: Fields) -> Chart:
    """A panel for each term, and a line for each arm or subgroup. The effects share one scale."""
    curve, outcome = fields["curve"], label(fields["outcome"])
    treatment = ", ".join(map(label, as_names(fields["treatment"])))
    if not pd.api.types.is_numeric_dtype(curve["allocation"]):
        return _apart({**fields, "table": curve.assign(term=curve["term"] + " at " + curve["allocation"].astype(str))})
    curve = curve.join(curve["term"].str.extract(_TERM).set_axis(["kind", "series"], axis=1)).sort_values(
        "allocation", kind="stable"
    )
    effects = curve.loc[curve["kind"] != "mean", ["estimate", "conf_low", "conf_high"]]
    limits, panels = [effects.min(axis=None), effects.max(axis=None)], list[Panel]()
    for kind, part in curve.groupby("kind", sort=False):
        layers = []
        for k, (name, rows) in enumerate(part.groupby("series", sort=False)):
            x, y, color = rows["allocation"], rows["estimate"], series_color(k)
            legend = label(str(name) or "all units", 30) * (not panels and part["series"].nunique() > 1)
            layers += [
                Layer("band", x, rows["conf_low"], y2=rows["conf_high"], color=color, opacity=0.18),
                Layer("line", x, y, color=color, legend=legend),
                Layer("points", x, y, color=color, size=0.6 * (len(rows) <= 12), shape=k),
            ]
        words = f"Mean of {outcome}\nwith 95% bands"
        if kind != "mean":
            layers += [Layer("rules", y=[0.0], color=GREY), Layer("points", [x.iloc[0]] * 2, limits, opacity=0)]
            first = all(panel.title == "mean" for panel in panels)
            words = (f"Effect of {treatment} on {outcome}" + "\nwith 95% bands" * (not panels)) * first
        panels.append(Panel(layers, Axis("allocation"), Axis(words), str(kind)))
    return Chart(panels, 1.2 + 2.4 * len(panels), 3.2)


def terms_forest(fields: Fields) -> Chart:
    """As any estimate's forest, but an outcome's mean is no effect, and stays off their axis."""
    return _apart(fields) if str(fields["method"]).startswith("auto-g") else forest.terms_forest(fields)


def _apart(fields: Fields) -> Chart:
    table = fields["table"]
    is_mean = table["term"].str.match(r"mean\b")
    chart = forest.terms_forest({**fields, "table": table if is_mean.all() else table[~is_mean]})
    if not is_mean.all():
        return chart
    (panel,) = chart.panels
    axis = Axis(f"Mean of {label(fields['outcome'])}\nwith 95% intervals")
    return replace(chart, panels=[replace(panel, layers=panel.layers[:-1], x=axis)])
