"""The table of plots, from which Python and R pick by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from pybridge.errors import QueryError, require_option
from pybridge.graph.names import Names, as_names
from pybridge.plotting.charts import Chart
from pybridge.plotting.fields import Fields
from pybridge.plotting.plots import (
    chosen_units,
    confounding,
    curves,
    dose_response,
    effect_split,
    forest,
    heat_map,
    misfits,
    weighting,
)
from pybridge.remedies import Call


class Plot(NamedTuple):
    suits: Callable[[Fields], bool]
    chart: Callable[[Fields], Chart]


# The first that suits a result is its default.
PLOTS = {
    "network": Plot(chosen_units.has_choice, chosen_units.choice_plot),
    "anderson_rubin": Plot(confounding.has_pieces, confounding.pieces_forest),
    "bounds": Plot(confounding.has_bounds, confounding.bounds_bar),
    "contours": Plot(confounding.has_sensitivity, confounding.sensitivity_contours),
    "curve": Plot(curves.has_curve, curves.allocation_curves),
    "dose_response": Plot(dose_response.has_dose_response, dose_response.dose_response_plot),
    "mediation": Plot(effect_split.has_split, effect_split.split_plot),
    "forest": Plot(forest.has_terms, curves.terms_forest),
    "balance": Plot(weighting.has_balance, weighting.balance_plot),
    "overlap": Plot(weighting.has_overlap, weighting.overlap_plot),
    "estimates": Plot(forest.has_estimates, forest.estimates_forest),
    "heat_map": Plot(heat_map.has_pairs, heat_map.heat_map),
    "misfits": Plot(misfits.has_tests, misfits.misfit_plot),
    "possible_effects": Plot(forest.has_possibilities, forest.possibilities_forest),
}


def chart_of(fields: Fields, terms: Names | None = None) -> Chart:
    """Return a result's default chart, of all or some `terms`, or the chart that `terms` names."""
    fields = {**fields, "table": pd.DataFrame(fields.get("table"))}
    plots = {name: plot for name, plot in PLOTS.items() if plot.suits(fields)}
    if not plots:
        raise QueryError(
            "There is no picture of this object. Pass a graph, a verdict, an estimate, or rows of ",
            *(Call("possible_effects"), " or ", Call("total_effects"), " with all their columns."),
        )
    default = next(iter(plots.values()))
    if terms is None:
        return default.chart(fields)
    by_term = {key: fields[key] for key in ("table", "curve") if "term" in fields.get(key, ())}
    wanted = as_names(terms, QueryError)
    known = list(dict.fromkeys(term for table in by_term.values() for term in table["term"]))
    if len(wanted) == 1 and wanted[0] not in known:
        require_option("terms", wanted[0], [*plots, *known])
        return plots[wanted[0]].chart(fields)
    for term in wanted or [""]:
        require_option("terms", term, known)
    default = plots["forest"] if "dose_response" in plots else default
    return default.chart({**fields, **{key: table[table["term"].isin(wanted)] for key, table in by_term.items()}})
