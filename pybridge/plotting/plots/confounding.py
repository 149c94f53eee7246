"""Pictures for hidden confounding: an Anderson-Rubin set, bounds, and the contours of sensitivity."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pybridge.graph.names import as_names
from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label
from pybridge.plotting.plots.forest import terms_forest
from pybridge.results.bounded_effects import Bounds

_INK = "#555555"


def has_pieces(fields: Fields) -> bool:
    return len(fields.get("diagnostics", {}).get("anderson_rubin") or ()) > 1


def pieces_forest(fields: Fields) -> Chart:
    """The forest plot, with the gaps in the set left open."""
    chart, (low, high) = terms_forest(fields), np.array(fields["diagnostics"]["anderson_rubin"], float).T
    pieces, (panel,) = Layer("segments", low, np.zeros(len(low)), high, np.zeros(len(low))), chart.panels
    return replace(chart, panels=[replace(panel, layers=[pieces, *(x for x in panel.layers if x.kind != "segments")])])


def has_bounds(fields: Fields) -> bool:
    return "margins" in fields


def bounds_bar(fields: Fields) -> Chart:
    low, high = Bounds._limits(fields["margins"], 0.95)
    ends = [fields["lower"], fields["upper"]]
    layers = [
        Layer("segments", [low], [0], [high], [0]),
        Layer("segments", ends[:1], [0], ends[1:], [0], size=4),
        Layer("points", ends, [0, 0], shape=1),
        Layer("rules", x=[0], color=GREY),
    ]
    x = Axis(f"Bounds on the effect on {label(fields['outcome'])}\nwith their 95% interval")
    return Chart([Panel(layers, x, Axis(categories=[label(fields["term"], 60)]))], 6.5, 1.6)


def has_sensitivity(fields: Fields) -> bool:
    return "bias_scale" in fields


def sensitivity_contours(fields: Fields) -> Chart:
    """Lines of equal estimate. The one at which the share is explained away stands out."""
    estimate, scale, robustness = (float(fields[key]) for key in ("estimate", "bias_scale", "robustness_value"))
    table = fields["table"].dropna()
    x, y = np.r_[0, table["r2_treatment"]], np.r_[0, table["r2_outcome"]]
    width, height = (max(robustness, shares.max(), 0.01) for shares in (x, y))
    width, height = min(1.4 * width, (1 + width) / 2), min(1.4 * height, 1)
    greatest = scale * math.sqrt(height * width / (1 - width))
    step = min(s for s in np.array([1, 2, 5, 10]) * 10.0 ** math.floor(math.log10(greatest / 9)) if s >= greatest / 9)
    gap = abs(estimate) * fields["share"]
    biases = [b for b in np.arange(abs(estimate) % step, 0.9 * greatest, step) if min(b, abs(b - gap)) > step / 3]

    layers = []
    for bias in [*biases, gap] if gap else biases:
        factor, chief = (bias / scale) ** 2, bias == gap
        along = np.geomspace(factor / (height + factor), width, 100)
        value = f"{round((estimate - math.copysign(bias, estimate)) / step, 9) * step + 0.0:.3g}"
        color, end = series_color(1) if chief else GREY, factor * (1 - width) / width
        layers += [
            Layer("line", along, factor * (1 - along) / along, color=color, size=1.5 if chief else 0.7),
            Layer("labels", [1.05 * width], [end], text=[value], color=color if chief else _INK, size=0.85),
        ]
    name = label(", ".join(as_names(fields["benchmark"])), 20)
    texts = [f"{k:g} x {name}: {e:.3g}" for k, e in zip(table["times"], table["estimate"])]
    for i, text in enumerate([f"none: {estimate:.3g}", *texts]):  # in a legend, since weak benchmarks lie close
        layers.append(Layer("points", [x[i]], [y[i]], color=series_color(2 * (i // 4)), shape=i, legend=text))
    treatment, outcome = label(as_names(fields["treatment"])[0]), label(fields["outcome"])
    across = Axis(f"Share that a hidden confounder explains of {treatment}\nwith lines of equal estimate")
    return Chart([Panel(layers, across, Axis(f"Share that it explains of {outcome}"))], 6.5, 5)
