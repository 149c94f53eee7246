"""`g_regression`, and the steps that it shares with the other least-squares estimators."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from pybridge.api.arguments import as_query
from pybridge.data.covariance import Covariance
from pybridge.data.sample import RowOptions
from pybridge.errors import PybridgeWarning, QueryError, require_option
from pybridge.estimators.linear.g_regression import PathEffects
from pybridge.graph.names import Names
from pybridge.identification.formula import Formula
from pybridge.identification.mpdag import Bucket, causal_buckets, obstacle_to_regression
from pybridge.identification.verdict import Identification, decide
from pybridge.inference.sandwich import Uncertainty
from pybridge.inference.support import Freedom, Level, Support
from pybridge.models.panels import LinearData
from pybridge.questions.query import Query
from pybridge.results.estimates import Estimate


def g_regression(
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
    draws: int = 1000,
    seed: int | None = None,
) -> Estimate:
    """Estimate the joint total effect under a linear model, efficiently (Guo and Perković 2022).

    `data` is a table or a `Covariance`. `se` is "robust", "model", "bootstrap" (with `draws`
    resamples) or None. Raises `NotIdentifiedError` with the path at fault if the graph leaves
    the effect open.
    """
    query = as_query(graph, treatment, outcome, data=data)
    identification = decide(query).require()
    if edge := obstacle_to_regression(query):
        raise QueryError(f"G-regression cannot handle the edge {edge} on the way to the outcome. Use estimate().")
    options = RowOptions(missing, weights, weight_type, cluster, discrete)
    return regression_estimate(
        data, query, causal_buckets(query), options, "G-regression", identification, se, draws, seed
    )


def settle_errors(data: Any, se: str | None, options: RowOptions) -> str | None:
    """Return the kind of standard error to compute, or raise if the data cannot give it."""
    require_option("se", se, ("robust", "model", "bootstrap", None))
    if isinstance(data, Covariance):
        options.require_no_columns()
        if se == "bootstrap":
            raise QueryError("The bootstrap needs the rows, not a Covariance. Pass the table, or use se='model'.")
        return "model" if se and data.n else None
    if se == "model" and (options.cluster or (options.weights and options.weight_type == "sampling")):
        raise QueryError("Model-based errors ignore clusters and sampling weights. Use se='robust' or 'bootstrap'.")
    return se


def describe_errors(se: str | None, uncertainty: Uncertainty | None) -> dict[str, Any]:
    """The diagnostics that say how the standard errors were made."""
    clusters = uncertainty and uncertainty.clusters
    return {"se": se, "errors": f"{se}, {clusters:,} clusters" if clusters else se}


def regression_estimate(
    data: Any,
    query: Query,
    buckets: Sequence[Bucket],
    options: RowOptions,
    method: str,
    basis: Identification | Formula | None,
    se: str | None,
    draws: int = 1000,
    seed: int | None = None,
) -> Estimate:
    """Fit `buckets` and trace the paths. A treatment in no regression has the effect 0, and needs no column."""
    se, outcome = settle_errors(data, se, options), query.only_outcome
    linear = LinearData(data, [*(b.parents + b.members for b in buckets), (outcome,)], options)
    design = linear.design
    effects = PathEffects(linear, buckets, [a for a in query.treatment if a in design.span], outcome)
    uncertainty = effects.uncertainty(se, draws, seed) if se else None

    terms: list[str] = []
    fitted: list[int] = []
    compared: list[list[Level]] = []
    for name in query.treatment:
        labels = [design.labels[c] for c in design.span.get(name, ())]
        fitted += range(len(terms), len(terms) + len(labels))
        terms += labels or [name]
        levels = design.variables[name].levels if labels else ()
        compared += [[(name, 0), (name, k)] for k in range(1, len(levels))] or [[]]
    values, covariance = np.zeros(len(terms)), np.full((len(terms), len(terms)), 0.0 if se else np.nan)
    values[fitted] = effects.slopes
    if uncertainty:
        covariance[np.ix_(fitted, fitted)] = uncertainty.covariance
    diagnostics = linear.diagnostics() | describe_errors(se, uncertainty)
    df: Freedom = uncertainty.df if uncertainty else None
    if linear.sample and uncertainty and se != "model" and any(compared):
        support = Support(linear.sample, query.treatment, {})
        covariance, df = support.limit(compared, covariance, uncertainty.df)
        diagnostics["warnings"] = support.warnings
        for message in support.warnings:
            warnings.warn(message, PybridgeWarning, stacklevel=3)
    return Estimate(
        tuple(terms),
        values,
        covariance,
        linear.n,
        method,
        query.treatment,
        outcome,
        basis,
        diagnostics,
        df=df,
    )
