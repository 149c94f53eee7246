"""All total effects: treatments down, outcomes across, and grey where an effect is not identified."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, Tiles
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label

_BLUE_TO_RED = "#2166AC", "#92C5DE", "#F7F7F7", "#F4A582", "#B2182B"


def has_pairs(fields: Fields) -> bool:
    return len(fields["table"]) > 0 and {"treatment", "outcome", "estimate"} <= set(fields["table"])


def heat_map(fields: Fields) -> Chart:
    table = fields["table"]
    terms = table["term"].fillna(table["treatment"]) if "term" in table else table["treatment"]
    (row_of, rows), outcomes = pd.factorize(terms), set(table["outcome"])
    columns = pd.Index([v for v in dict.fromkeys([*table["treatment"], *table["outcome"]]) if v in outcomes])
    cells = row_of, columns.get_indexer(pd.Index(table["outcome"]))
    effects, unknown = np.full((2, len(rows), len(columns)), np.nan)
    effects[cells] = table["estimate"].to_numpy(float, na_value=np.nan)
    unknown[cells] = np.where(np.isnan(effects[cells]), 1, np.nan)

    # A few huge effects would bleach the rest, so the scale ends at a high quantile.
    y, x = np.nonzero(np.isfinite(effects) & (effects != 0))
    values = effects[y, x]
    limit = float(np.quantile(abs(values), 0.95, method="higher")) if values.size else 1.0
    layers: list[Layer | Tiles] = [
        Tiles(unknown, [GREY], legend="not identified" if np.isfinite(unknown).any() else ""),
        Tiles(effects, _BLUE_TO_RED, (-limit, limit), "total effect"),
    ]
    size = max(effects.shape)
    if size <= 16:
        dark = abs(values) > 0.75 * limit
        for color, part in ("#FFFFFF", dark), ("#000000", ~dark):
            text = [f"{value:.0f}" if 10 <= abs(value) < 1e4 else f"{value:.2g}" for value in values[part]]
            layers.append(Layer("labels", x[part], y[part], text=text, color=color, size=0.7))

    across, down = ([label(str(name)) for name in names] for names in (columns, rows))
    cell = min(0.5, max(0.2, 8 / size), 24 / size)  # inches
    margin = 0.08 * max(map(len, across + down))
    panel = Panel(layers, Axis("outcome", across), Axis("treatment", down))
    return Chart([panel], 2.4 + margin + cell * len(across), max(1.3 + margin + cell * len(down), 2.5))
