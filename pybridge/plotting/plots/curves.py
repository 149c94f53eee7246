"""Each term of a network analysis against the allocation, with its band."""

from __future__ import annotations

from pybridge.graph.names import as_names
from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label


def has_curve(fields: Fields) -> bool:
    return "curve" in fields and fields["curve"]["allocation"].nunique() > 1


def allocation_curves(fields: Fields) -> Chart:
    effect = f"{', '.join(map(label, as_names(fields['treatment'])))} on {label(fields['outcome'])}\nwith 95% bands"
    panels: list[Panel] = []
    for term, unsorted in fields["curve"].groupby("term", sort=False):
        rows = unsorted.sort_values("allocation")
        x, y = rows["allocation"], rows["estimate"]
        layers = [
            Layer("band", x, rows["conf_low"], y2=rows["conf_high"], opacity=0.2),
            Layer("line", x, y),
            Layer("points", x, y, size=0.6),
            Layer("rules", y=[] if term == "mean" else [0.0], color=GREY),
        ]
        panels.append(Panel(layers, Axis("allocation"), Axis("" if panels else effect), term))
    return Chart(panels, 1.2 + 2.4 * len(panels), 3.2)
