"""`possible_effects` and `total_effects`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from pybridge.api.arguments import as_graph, as_limit, as_query
from pybridge.api.regressions import settle_errors
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError, require_option
from pybridge.estimators.linear.possible_effects import estimate_cases
from pybridge.estimators.linear.total_effects import estimate_pairs
from pybridge.graph.names import Names, edge_text
from pybridge.identification.enumeration import MAX_CASES, effect_cases
from pybridge.identification.mpdag import Bucket, obstacle_to_regression
from pybridge.identification.pairs import Pairs
from pybridge.identification.verdict import decide
from pybridge.models.panels import LinearData
from pybridge.questions.query import observed_graph, observed_nodes

MAX_PAIRS = 10_000_000


def possible_effects(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    se: str | None = "robust",
    *,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    limit: int | None = MAX_CASES,
) -> pd.DataFrame:
    """List each distinct effect that the graph leaves possible, once (Guo and Perković 2021).

    There is a column for each treatment, then `std_error_<treatment>` for each, then `assumes`:
    the directions under which the row is the G-regression estimate, as text that `Graph.orient`
    takes. `se` is "robust", "model" or None. More than `limit` rows are a `QueryError`.
    """
    query = as_query(graph, treatment, outcome, data=data)
    target, options = query.only_outcome, RowOptions(missing, weights, weight_type, cluster, discrete)
    se = _settle_errors(data, se, options)
    if edge := obstacle_to_regression(query):
        decide(query).require()
        raise _beyond_regression(edge)
    cases = effect_cases(query, as_limit(limit))
    linear = _linear_data(data, (bucket for case in cases for bucket in case.buckets), target, options)
    frame = estimate_cases(linear, cases, query.treatment, target, se)
    return annotated(frame, linear.diagnostics(), treatment=list(query.treatment), outcome=target, n=linear.n, se=se)


def total_effects(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    se: str | None = "robust",
    *,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
) -> pd.DataFrame:
    """Estimate the effect of each treatment, on its own, on each outcome: by default, of every node on every other.

    The columns are `treatment`, `outcome`, `identified`, `estimate` and `std_error`, and also
    `term`, the contrast, if a treatment is discrete. Each row is what `g_regression` gives for
    that pair, or NaN if it is not identified. `se` is "robust", "model" or None.
    """
    whole = as_graph(graph, data)
    observed = observed_graph(whole)
    treatments = observed.nodes if treatment is None else observed_nodes(whole, treatment, "treatment")
    outcomes = observed.nodes if outcome is None else observed_nodes(whole, outcome, "outcome")
    if not 0 < len(treatments) * len(outcomes) <= MAX_PAIRS:
        raise QueryError(
            f"There are {len(treatments) * len(outcomes):,} pairs, and from 1 to {MAX_PAIRS:,} can be listed. "
            "Choose some with treatment= or outcome=."
        )
    options = RowOptions(missing, weights, weight_type, cluster, discrete)
    se = _settle_errors(data, se, options)
    if observed.undirected and not observed.partly_known:
        raise _beyond_regression(edge_text(observed.undirected[0], "--"))
    pairs = Pairs(observed, treatments, outcomes)
    for node in pairs.bucket_of:
        if observed.siblings[node]:
            raise _beyond_regression(edge_text((min(observed.siblings[node]), node), "<->"))
    linear = _linear_data(data, pairs.buckets(pairs.bucket_of), outcomes[0], options)
    frame = estimate_pairs(linear, pairs, outcomes, se)
    chosen = None if outcome is None else list(outcomes)
    return annotated(frame, linear.diagnostics(), pybridge="total_effects", outcome=chosen, n=linear.n, se=se)


def annotated(frame: pd.DataFrame, diagnostics: dict[str, Any], **facts: Any) -> pd.DataFrame:
    """Fill `frame.attrs`. pandas copies them at every step, so continuous variables go unlisted."""
    variables = {name: kind for name, kind in diagnostics.get("variables", {}).items() if kind != "continuous"}
    frame.attrs.update({**diagnostics, **facts, "variables": variables})
    return frame


def _settle_errors(data: Any, se: str | None, options: RowOptions) -> str | None:
    require_option("se", se, ("robust", "model", None))
    return settle_errors(data, se, options)


def _linear_data(data: Any, buckets: Iterable[Bucket], outcome: str, options: RowOptions) -> LinearData:
    """Read the columns of the regressions. If there are none, the outcome's rows are still counted."""
    return LinearData(data, [b.parents + b.members for b in dict.fromkeys(buckets)] or [(outcome,)], options)


def _beyond_regression(edge: str) -> QueryError:
    return QueryError(f"G-regression cannot handle the edge {edge} on the way to an outcome. Use estimate().")
