"""A total effect beside its direct and indirect parts."""

from __future__ import annotations

import textwrap
from dataclasses import replace

import numpy as np

from pybridge.graph.names import as_names
from pybridge.plotting.charts import GREY, Chart, Layer, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label
from pybridge.plotting.plots.forest import has_terms, terms_forest


def has_split(fields: Fields) -> bool:
    return has_terms(fields) and "mediators" in (fields.get("diagnostics") or {})


def split_plot(fields: Fields) -> Chart:
    """The forest plot, with a bar from no effect to each estimate, and the mediators named."""
    chart, table = terms_forest(fields), fields["table"]
    panel, null = chart.panels[0], float(fields["scale"] != "difference")
    mediators = textwrap.shorten(", ".join(map(label, as_names(fields["diagnostics"]["mediators"]))), 36)
    ways = {"total": "", "direct": f"\nnot through {mediators}", "indirect": f"\nthrough {mediators}"}
    parts = np.array([next(part for part in ways if term.startswith(part)) for term in table["term"]])
    bars = []
    for part, color in zip(ways, (GREY, series_color(0), series_color(1))):
        if (y := np.flatnonzero(parts == part)).size:
            corners = np.full(len(y), null), y - 0.3, table["estimate"].to_numpy()[y], y + 0.3
            bars.append(Layer("bars", *corners, color=color, opacity=0.4))
    rows = replace(panel.y, categories=[row + ways[part] for row, part in zip(panel.y.categories, parts)])
    panel = replace(panel, layers=[*bars, *panel.layers], y=rows)
    return Chart([panel], chart.width + 0.08 * len(mediators), min(1.3 + 0.55 * len(parts), 60))
