"""`g_regression` and `adjust`: slopes from one regression for each bucket, or from the outcome's alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pybridge.diagnostics.overlap import overlap_warnings
from pybridge.errors import QueryError, listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.linear.flows import fit_buckets
from pybridge.estimators.linear.g_regression import PathEffects
from pybridge.estimators.linear.level_effects import LevelEffects, absorbing_treatment, level_errors
from pybridge.estimators.linear.terms import findings, slope_terms
from pybridge.estimators.task import Task
from pybridge.graph.names import quoted
from pybridge.identification.adjustment import BackDoorGraph, optimal_set
from pybridge.identification.formula import Formula, probability, product, summed
from pybridge.identification.mpdag import Bucket, causal_buckets, obstacle_to_regression
from pybridge.identification.verdict import Identification, decide
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.panels import LinearData
from pybridge.remedies import Call


@dataclass(frozen=True)
class AdjustmentTask(Task):
    using: frozenset[str] | None = None


def g_regression(task: Task) -> Draft:
    identification = decide(task.query).require()
    if edge := obstacle_to_regression(task.query):
        raise beyond_regression(edge)
    return _draft(task, causal_buckets(task.query), "G-regression", identification)


def beyond_regression(edge: str) -> QueryError:
    return QueryError(
        f"G-regression cannot handle the edge {edge} on the way to an outcome. Use ", Call("estimate"), "."
    )


def adjust(task: AdjustmentTask) -> Draft:
    query, given, outcome = task.query, set(task.using or ()), task.query.only_outcome
    back_door = BackDoorGraph(query, given)
    if task.using is None and back_door.amenable and not back_door.causal:
        return _draft(task, [], "adjustment", probability([outcome]), adjustment_set=None)
    nodes = optimal_set(query) if task.using is None else given if back_door.is_valid(given) else None
    if nodes is None:
        decide(query).require()
        raise _refusal(back_door, given, optimal_set(query))
    covariates = sorted(nodes)
    inputs = (*query.treatment, *covariates)
    formula = summed(covariates, product([probability([outcome], inputs), probability(covariates)]))
    draft = _draft(task, [Bucket((outcome,), inputs)], "adjustment", formula, adjustment_set=covariates)
    draft.notes.append(f"adjusted for: {', '.join(map(quoted, covariates)) or 'nothing'}")
    return draft


def _refusal(back_door: BackDoorGraph, given: set[str], valid: set[str] | None) -> QueryError:
    if valid is None:
        return QueryError(
            "The effect is identified, but no adjustment set is valid. Use ",
            Call("estimate"),
            " or ",
            Call("g_regression"),
            ".",
        )
    fault = "it leaves a non-causal path open"
    if forbidden := given & back_door.forbidden:
        fault = f"{listing(sorted(forbidden))} is on a causal path, or descends from a mediator or the outcome"
    return QueryError(
        f"[{listing(sorted(given))}] is not a valid adjustment set: {fault}. "
        f"Leave out using= to adjust for [{listing(sorted(valid))}]."
    )


def confounders(data: LinearData, buckets: Sequence[Bucket], treatment: Sequence[str]) -> dict[str, list[str]]:
    """For each discrete treatment, the other inputs of its regressions that are neither mediators nor treatments."""
    variables = data.design.variables
    discrete = [name for name in treatment if name in variables and not variables[name].continuous]
    later = {name for bucket in buckets for name in bucket.members}.union(treatment) if discrete else set()
    return {a: sorted({v for b in buckets if a in b.parents for v in b.parents} - later) for a in discrete}


def _draft(
    task: Task, buckets: Sequence[Bucket], method: str, basis: Identification | Formula, **facts: object
) -> Draft:
    """Fit `buckets` and trace the paths. A treatment in no regression has the effect 0, and needs no column."""
    treatment, outcome = task.query.treatment, task.query.only_outcome
    groups, members = [*(b.parents + b.members for b in buckets), (outcome,)], [v for b in buckets for v in b.members]
    data, absorbed = absorbing_treatment(task, groups, treatment, lambda _: members if len(treatment) == 1 else ())
    terms = slope_terms(data, treatment)
    if absorbed:
        fits = fit_buckets(data, buckets, frozenset([outcome]))
        by_level = LevelEffects(data, absorbed, [*fits.values()], outcome)
        slopes, uncertainty = by_level.slopes, level_errors(data, [by_level], joint=True) if task.se else None
    else:
        effects = PathEffects(buckets, data, [name for name in treatment if name in data.design.span], outcome)
        slopes, uncertainty = effects.slopes, effects.uncertainty(task)
    values = slopes
    if len(values) < len(terms):
        fitted, size = [i for i, term in enumerate(terms) if term.column >= 0], len(terms)
        values, covariance, df = np.zeros(size), np.zeros((size, size)), np.full(size, np.inf)
        values[fitted] = slopes
        if uncertainty:
            covariance[np.ix_(fitted, fitted)], df[fitted] = uncertainty.covariance, uncertainty.df
            uncertainty = Uncertainty(covariance, df, uncertainty.clusters)
    return Draft(
        method=method,
        treatment=treatment,
        outcome=outcome,
        terms=[term.label for term in terms],
        values=values,
        covariance=uncertainty.covariance if uncertainty else np.full((len(terms), len(terms)), np.nan),
        query=task.query if len(slopes) < len(terms) else None,
        varied=[(term.treatment,) for term in terms],
        basis=basis,
        se=task.se,
        uncertainty=uncertainty,
        warnings=overlap_warnings(data.sample, confounders(data, buckets, treatment)) if data.sample else [],
        **findings(data, [outcome], **facts),
    )
