"""`adjust` and `joint_ida`: the estimators that G-regression improves on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pybridge.api.arguments import as_graph, as_limit, as_query
from pybridge.api.regressions import describe_errors, regression_estimate, settle_errors
from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError, listing, require_option
from pybridge.estimators.linear.ida import METHODS
from pybridge.estimators.linear.possible_effects import effect_table
from pybridge.graph.names import Names, as_names, quoted
from pybridge.identification.adjustment import BackDoorGraph, optimal_set
from pybridge.identification.enumeration import MAX_CASES, Case, parent_cases
from pybridge.identification.formula import probability, product, summed
from pybridge.identification.mpdag import Bucket
from pybridge.identification.verdict import decide
from pybridge.inference.bootstrap import bootstrap
from pybridge.models.least_squares import block, require_rows
from pybridge.models.moments import resampled_covariance
from pybridge.models.panels import LinearData
from pybridge.questions.query import observed_nodes
from pybridge.results.estimates import Estimate


def adjust(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    using: Names | None = None,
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
    """Regress the outcome on the treatment and the optimal adjustment set, or the valid set `using`.

    Raises `NotIdentifiedError` if the effect is not identified, and `QueryError` if it is, but
    not by adjustment. Without `using`, an effect that has no causal path is exactly 0.
    """
    query = as_query(graph, treatment, outcome, data=data)
    target, options = query.only_outcome, RowOptions(missing, weights, weight_type, cluster, discrete)
    given = (
        set() if using is None else set(observed_nodes(as_graph(graph), set(as_names(using, QueryError)), "covariate"))
    )
    back_door = BackDoorGraph(query, given)
    if using is None and back_door.amenable and not back_door.causal:
        result = regression_estimate(data, query, [], options, "adjustment", probability([target]), se, draws, seed)
        result.diagnostics.update(adjustment_set=None, notes=["The graph has no causal path, so the effect is 0."])
        return result
    nodes = optimal_set(query) if using is None else given if back_door.is_valid(given) else None
    if nodes is None:
        decide(query).require()
        raise _refusal(back_door, given, optimal_set(query))
    covariates = sorted(nodes)
    inputs = (*query.treatment, *covariates)
    formula = summed(covariates, product([probability([target], inputs), probability(covariates)]))
    result = regression_estimate(
        data, query, [Bucket((target,), inputs)], options, "adjustment", formula, se, draws, seed
    )
    note = f"adjusted for: {', '.join(map(quoted, covariates)) or 'nothing'}"
    result.diagnostics.update(adjustment_set=covariates, notes=[*result.diagnostics.get("notes", []), note])
    return result


def _refusal(back_door: BackDoorGraph, given: set[str], valid: set[str] | None) -> QueryError:
    if valid is None:
        return QueryError("The effect is identified, but no adjustment set is valid. Use estimate() or g_regression().")
    fault = "it leaves a non-causal path open"
    if forbidden := given & back_door.forbidden:
        fault = f"{listing(sorted(forbidden))} is on a causal path, or descends from a mediator or the outcome"
    return QueryError(
        f"[{listing(sorted(given))}] is not a valid adjustment set: {fault}. "
        f"Leave out using= to adjust for [{listing(sorted(valid))}]."
    )


def joint_ida(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    method: str = "rrc",
    se: str | None = None,
    *,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    draws: int = 1000,
    seed: int | None = None,
    limit: int | None = MAX_CASES,
) -> Estimate:
    """Joint-IDA by recursive regression ("rrc") or modified Cholesky ("mcd"). `se` is None or "bootstrap".

    Each possible choice of the treatments' parents gives an estimate. If these differ, there is a
    term for each treatment and each distinct estimate, named after the directions that it assumes.
    `result.tables["possible_effects"]` has one row for each distinct estimate.
    """
    require_option("method", method, METHODS)
    require_option("se", se, (None, "bootstrap"))
    query = as_query(graph, treatment, outcome, data=data)
    if query.graph.bidirected or (query.graph.undirected and not query.graph.partly_known):
        raise QueryError("Joint-IDA needs a DAG, CPDAG or MPDAG without hidden confounding. Use estimate().")
    target, options = query.only_outcome, RowOptions(missing, weights, weight_type, cluster, discrete)
    settle_errors(data, se, options)
    cases = parent_cases(query, as_limit(limit))
    parents = sorted({node for case in cases for bucket in case.buckets for node in bucket.parents})
    linear = LinearData(data, [list(dict.fromkeys((*query.treatment, target, *parents)))], options)
    for name in (*query.treatment, target):
        linear.design.require_quantity(name, "outcome" if name == target else "treatment")

    standardised = _ida(linear, cases, target, method, linear.panels[0].correlation)
    distinct = sorted(np.unique(standardised.round(10) + 0.0, axis=0, return_index=True)[1])
    cases = [cases[i] for i in distinct]
    units = linear.spread[linear.design.span[target].start] / linear.spread[linear.design.columns(query.treatment)]
    values, uncertainty = standardised[distinct] * units + 0.0, None
    covariance = np.broadcast_to(np.nan, (values.size, values.size))
    if se and linear.sample is not None:
        refit = partial(_refit, linear, cases, target, method, units)
        uncertainty = bootstrap(linear.sample.collect(), linear.sample.counted, refit, draws, seed)
        covariance = uncertainty.covariance
    labels = [linear.design.labels[c] for c in linear.design.columns(query.treatment)]
    assumes = [case.text for case in cases] if len(cases) > 1 else [""]
    terms = tuple(f"{label} if {text}" if text else label for text in assumes for label in labels)
    table = effect_table(query.treatment, values, np.sqrt(covariance.diagonal()).reshape(values.shape), assumes)
    table.attrs["outcome"] = target
    return Estimate(
        terms,
        values.ravel(),
        covariance,
        linear.n,
        f"joint-IDA ({method.upper()})",
        query.treatment,
        target,
        diagnostics=linear.diagnostics() | describe_errors(se, uncertainty),
        df=uncertainty.df if uncertainty else None,
        tables={"possible_effects": table},
    )


def _ida(data: LinearData, cases: Sequence[Case], outcome: str, method: str, correlation: Array) -> Array:
    """One line of standardised estimates for each case, from the columns that it uses."""
    design, lines = data.design, []
    for case in cases:
        treatments = design.columns(bucket.members[0] for bucket in case.buckets)
        parents = [design.columns(bucket.parents) for bucket in case.buckets]
        if data.n is not None:
            require_rows(data.n, 2 + max(map(len, parents)), outcome)
        used = list(dict.fromkeys((*treatments, *design.span[outcome], *(c for own in parents for c in own))))
        place = {column: i for i, column in enumerate(used)}
        positions = [place[c] for c in treatments], [[place[c] for c in own] for own in parents], len(treatments)
        lines.append(METHODS[method](block(correlation, used, used), [design.labels[c] for c in used], *positions))
    return np.stack(lines, axis=-2)


def _refit(
    data: LinearData, cases: Sequence[Case], outcome: str, method: str, units: Array, rows: Rows, weights: Array
) -> Array:
    panel = data.panels[0]
    stack = resampled_covariance(panel.centre(data.design.expand(rows.values).T) / panel.spread[:, None], weights)
    return (_ida(data, cases, outcome, method, stack) * units).reshape(len(weights), -1)
