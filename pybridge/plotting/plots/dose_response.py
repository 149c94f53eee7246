"""The outcome's mean against the dose, with its band, and with the doses that were named."""

from __future__ import annotations

from pybridge.plotting.charts import Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label

_NUMBERS = 4  # the last columns: estimate, error and interval. Before them stand any group, and the dose


def has_dose_response(fields: Fields) -> bool:
    return "dose_response" in fields


def dose_response_plot(fields: Fields) -> Chart:
    curve, means, layers = fields["dose_response"], fields["means"], []
    grouped = curve.shape[1] > _NUMBERS + 1
    for k, group in enumerate(dict.fromkeys(curve.iloc[:, 0]) if grouped else [None]):
        rows, named = (table[table.iloc[:, 0] == group] if grouped else table for table in (curve, means))
        (x, y, _, low, high), color = rows.iloc[:, -_NUMBERS - 1 :].to_numpy(float).T, series_color(k)
        name = str(group) if str(curve.columns[0]) in str(group) else f"{curve.columns[0]} = {group}"
        layers += [
            Layer("band", x, low, y2=high, color=color, opacity=0.2),
            Layer("line", x, y, color=color, legend=label(name, 40) if grouped else ""),
            Layer("points", named.iloc[:, -_NUMBERS - 1], named.iloc[:, -_NUMBERS], color=color),
        ]
    x_axis = Axis(label(str(curve.columns[-_NUMBERS - 1])))
    return Chart([Panel(layers, x_axis, Axis(f"Mean of {label(fields['outcome'])}, with a pointwise 95% band"))])
