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
    reach = max([robustness, *table["r2_treatment"], *table["r2_outcome"]])
    edge, sign = min(max(1.5 * reach, 0.02), (1 + reach) / 2, 0.999), math.copysign(1, estimate)
    greatest = scale * edge / math.sqrt(1 - edge)
    step = min(s for s in np.array([1, 2, 5, 10]) * 10.0 ** math.floor(math.log10(greatest / 8)) if s >= greatest / 8)
    gap = abs(estimate) * fields["share"]
    biases = [b for b in np.arange(abs(estimate) % step, 0.95 * greatest, step) if min(b, abs(b - gap)) > step / 3]

    layers = []
    for bias in [*biases, gap] if gap else biases:
        factor, chief = (bias / scale) ** 2, bias == gap
        x = np.geomspace(factor / (edge + factor), edge, 100)
        middle = (math.sqrt(factor**2 + 4 * factor) - factor) / 2
        color, value = series_color(1) if chief else GREY, round(estimate - sign * bias, 12) + 0.0
        layers += [
            Layer("line", x, factor * (1 - x) / x, color=color, size=1.5 if chief else 0.7),
            Layer(
                "labels",
                [middle + edge / 35],
                [middle + edge / 35],
                text=[f"{value:.3g}"],
                color=color if chief else "#555555",
                size=0.85,
            ),
        ]
    x, y = np.r_[0, table["r2_treatment"]], np.r_[0, table["r2_outcome"]]
    name = label(", ".join(as_names(fields["benchmark"])), 20)
    rows = [("none", estimate), *((f"{k:g} x {name}", e) for k, e in zip(table["times"], table["estimate"]))]
    for i, (text, value) in enumerate(rows):
        layers.append(
            Layer("points", x[i : i + 1], y[i : i + 1], color=series_color(0), shape=i, legend=f"{text}: {value:.3g}")
        )
    treatment, outcome = label(as_names(fields["treatment"])[0]), label(fields["outcome"])
    axes = (Axis(f"Share that it explains of {name}") for name in (treatment, outcome))
    return Chart([Panel(layers, next(axes), next(axes), "The estimate under a hidden confounder")], 6.5, 4.8)
