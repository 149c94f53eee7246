"""Forest plots: a point and an interval for each term, or for each possible effect."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybridge.errors import QueryError, listing
from pybridge.graph.names import as_names
from pybridge.plotting.charts import GREY, Axis, Chart, Layer, Panel, series_color
from pybridge.plotting.fields import Fields
from pybridge.plotting.layout.picture import label
from pybridge.results.estimates import inference_columns

MAX_ROWS = 500
_MEASURES = {
    "difference": "Effect",
    "ratio": "Ratio of means for the effect",
    "odds_ratio": "Odds ratio for the effect",
}


def has_terms(fields: Fields) -> bool:
    return "scale" in fields and {"term", "estimate", "conf_low", "conf_high"} <= set(fields["table"])


def terms_forest(fields: Fields) -> Chart:
    table, scale = fields["table"], fields["scale"]
    return forest([label(term, 60) for term in table["term"]], {"": table}, _title(fields), scale)


def has_estimates(fields: Fields) -> bool:
    return "estimates" in fields


def estimates_forest(fields: Fields) -> Chart:
    """Several estimates, under the user's labels or else under what tells them apart."""
    given = fields["estimates"]
    parts = list(given.values() if isinstance(given, Mapping) else given)
    parts = [{**part, "table": pd.DataFrame(part.get("table"))} for part in parts if isinstance(part, Mapping)]
    if not parts or len(parts) < len(given) or not all(map(has_terms, parts)):
        raise QueryError("A joint plot takes one or more estimates, and nothing else.")
    if len(scales := {part["scale"] for part in parts}) > 1:
        raise QueryError(f"The estimates are on different scales: {listing(sorted(scales))}. Plot each scale apart.")
    names = [label(str(name), 60) for name in given] if isinstance(given, Mapping) else _distinguishing(parts)
    table = pd.concat([part["table"] for part in parts], ignore_index=True)
    same_term = table["term"].nunique() == 1
    rows = [
        "\n".join(filter(None, [name, "" if same_term and name else label(term, 60)]))
        for name, part in zip(names, parts)
        for term in part["table"]["term"]
    ]
    titles, scale = {_title(part) for part in parts}, scales.pop()
    return forest(rows, {"": table}, titles.pop() if len(titles) == 1 else _MEASURES[scale], scale)


def _distinguishing(parts: Sequence[Fields]) -> list[str]:
    """The outcome, the population and the method, each if it varies; and a number if two rows still read alike."""
    said = [part.get("diagnostics") or {} for part in parts]
    traits = [
        [f"on {part['outcome']}" for part in parts],
        [f"for {facts.get('whom', 'everyone')}" for facts in said],
        [part["method"] for part in parts],
    ]
    names = [", ".join(label(trait[i], 60) for trait in traits if len(set(trait)) > 1) for i in range(len(parts))]
    rows = [(name, term) for name, part in zip(names, parts) for term in part["table"]["term"]]
    return names if len(set(rows)) == len(rows) else [f"({i}) {name}".strip() for i, name in enumerate(names, 1)]


def _title(fields: Fields) -> str:
    treatment = ", ".join(map(label, as_names(fields["treatment"])))
    return f"{_MEASURES[fields['scale']]} of {treatment} on {label(fields['outcome'])}"


def has_possibilities(fields: Fields) -> bool:
    """The columns are estimates, errors and assumptions. Their names may have been changed to avoid a clash."""
    table = fields["table"]
    rows, columns = table.shape
    return bool(rows and columns > 1 and columns % 2 and str(table.columns[-1]).rstrip("_") == "assumes")


def possibilities_forest(fields: Fields) -> Chart:
    table = fields["table"]
    estimates, errors = table.iloc[:, :-1].to_numpy(float).T.reshape(2, -1, len(table))
    terms = as_names(fields.get("terms", list(table.columns[: len(estimates)])))
    if len(terms) != len(estimates):
        raise QueryError("Some columns of the possible effects are missing. Plot rows with all their columns.")
    by_case = fields.get("df_by_case") or {}  # by the text in `assumes`; else None, one number, or one a term
    cases = [
        np.broadcast_to(np.array(by_case.get(text, fields.get("df")), float), len(terms)) for text in table.iloc[:, -1]
    ]
    degrees = [
        None if np.isnan(column).all() else tuple(np.nan_to_num(column, nan=np.inf)) for column in np.transpose(cases)
    ]
    series = {
        label(term, 60): inference_columns(x, se, df) for term, x, se, df in zip(terms, estimates, errors, degrees)
    }
    rows = [_wrapped(text) or "identified" for text in table.iloc[:, -1].fillna("")]
    title = f"Possible effects of {', '.join(map(label, as_names(fields.get('treatment', terms))))}"
    if "outcome" in fields:
        title += f" on {label(fields['outcome'])}"
    return forest(rows, series, title, "difference")


def forest(rows: Sequence[str], series: Mapping[str, Any], title: str, scale: str) -> Chart:
    """Each series has an estimate, conf_low and conf_high for each row. Ratios stand on a logarithmic axis."""
    if len(rows) > MAX_ROWS:
        raise QueryError(f"A forest plot holds at most {MAX_ROWS} rows, not {len(rows):,}. Plot some of them.")
    layers = []
    for k, (name, columns) in enumerate(series.items()):
        y, color = np.arange(len(rows)) + 0.6 * ((k + 0.5) / len(series) - 0.5), series_color(k)
        layers += [
            Layer("segments", columns["conf_low"], y, columns["conf_high"], y, color=color),
            Layer("points", columns["estimate"], y, color=color, shape=k, legend=name * (len(series) > 1)),
        ]
    is_ratio = scale != "difference"
    layers.append(Layer("rules", x=[float(is_ratio)], color=GREY))
    has_intervals = not all(np.isnan(columns["conf_low"]).all() for columns in series.values())
    x = Axis(_wrapped(title) + has_intervals * "\nwith 95% intervals", log=is_ratio)
    lines = max(len(series), *(row.count("\n") + 1 for row in rows))
    longest = max((len(line) for row in rows for line in row.splitlines()), default=0)
    height = min(1.2 + (0.14 + 0.17 * lines) * len(rows), 60)
    return Chart([Panel(layers, x, Axis(categories=rows))], 5 + 0.08 * longest, height)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 56, max_lines=3, placeholder=" ...", break_on_hyphens=False)
