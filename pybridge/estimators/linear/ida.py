"""Joint-IDA (Nandy, Maathuis and Richardson 2017), from a covariance matrix or a stack of them.

Both methods take the positions of the treatments, of each one's parents and of the outcome.
As in pcalg, their values depend on the order of the treatments.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.estimators.finish import Draft
from pybridge.estimators.linear.g_regression import PathEffects
from pybridge.estimators.linear.possible_effects import CasesTask, effect_table
from pybridge.estimators.linear.terms import findings, slope_terms
from pybridge.identification.enumeration import Case, parent_cases
from pybridge.identification.mpdag import Bucket
from pybridge.inference.bootstrap import bootstrap
from pybridge.models.least_squares import block, least_squares, require_rows
from pybridge.models.panels import LinearData
from pybridge.progress import steps


def recursive_regression(
    sigma: Array, labels: Sequence[str], treatments: list[int], parents: list[list[int]], outcome: int
) -> Array:
    """Start from the single effects, and remove what passes through each other treatment in turn."""
    ends = [*treatments, outcome]
    single = []
    for source, own in zip(treatments, parents):
        single.append(_slopes(sigma, labels, [source, *own], ends)[..., 0, :] * [end not in own for end in ends])
    effects = []
    for i, own in enumerate(parents):
        theta = np.stack(single, axis=-2)
        for j in range(len(treatments)):
            if j != i:
                theta = theta - theta[..., :, j, None] * theta[..., None, j, :]
        effects.append(theta[..., i, -1] * (outcome not in own))
    return np.stack(effects, axis=-1)


def modified_cholesky(
    sigma: Array, labels: Sequence[str], treatments: list[int], parents: list[list[int]], outcome: int
) -> Array:
    """Cut each treatment from its parents in turn, then read the slopes off the covariance that is left.

    Zeroing a treatment's row in the Cholesky factor takes from every variable what its parents sent through it.
    """
    everything = list(range(len(labels)))
    for source, own in zip(treatments, parents):
        sent = _slopes(sigma, labels, own, [source])
        through = _slopes(sigma, labels, [source, *own], everything)[..., 0, :, None]
        change = np.broadcast_to(np.eye(len(labels)), sigma.shape).copy()
        change[..., own] -= through * sent.swapaxes(-1, -2)
        sigma = change @ sigma @ change.swapaxes(-1, -2)
    slopes: Array = sigma[..., treatments, outcome] / sigma[..., treatments, treatments]
    return slopes * [outcome not in own for own in parents]


def _slopes(sigma: Array, labels: Sequence[str], inputs: list[int], outputs: list[int]) -> Array:
    return least_squares(sigma, inputs, outputs, [labels[i] for i in inputs]).coefficients


VARIANTS = {"rrc": recursive_regression, "mcd": modified_cholesky}


@dataclass(frozen=True, kw_only=True)
class IdaTask(CasesTask):
    variant: str


def joint_ida(task: IdaTask) -> Draft:
    """A term for each treatment and each distinct estimate, over the possible choices of the treatments' parents."""
    query, outcome = task.query, task.query.only_outcome
    cases = parent_cases(query, task.limit)
    parents = sorted({node for case in cases for bucket in case.buckets for node in bucket.parents})
    names = list(dict.fromkeys((*query.treatment, outcome, *parents)))
    singles = dict.fromkeys((outcome, *b.members, *b.parents) for case in cases for b in case.buckets if task.se)
    data = LinearData(task.data, [names, *singles], task.rows, [*query.treatment, outcome], most=1)
    for name in (*query.treatment, outcome):
        data.design.require_quantity(name, "outcome" if name == outcome else "treatment")

    panel = data.panels[0]
    whole = panel.moments.covariance / panel.spread / panel.spread[:, None]
    standardised = _by_case(task, data, cases, _with_levels(whole, panel.correlation) if panel.absorbed else whole)
    distinct = sorted(np.unique(standardised.round(10) + 0.0, axis=0, return_index=True)[1])
    cases, terms = [cases[i] for i in distinct], slope_terms(data, query.treatment)
    units = data.spread[data.design.span[outcome].start] / data.spread[[term.column for term in terms]]
    values, uncertainty = standardised[distinct] * units + 0.0, None
    if task.se and data.sample:
        refit = partial(_refit, task, data, cases, units)
        uncertainty = bootstrap(data.sample.collect(), data.sample.counted, refit, task.draws, task.seed)
        uncertainty = uncertainty._replace(df=_degrees_of_freedom(task, data, cases))
    assumes = [case.text for case in cases] if len(cases) > 1 else [""]
    return Draft(
        method=f"joint-IDA ({task.variant.upper()})",
        treatment=query.treatment,
        outcome=outcome,
        terms=[f"{term.label} if {text}" if text else term.label for text in assumes for term in terms],
        values=values.ravel(),
        covariance=uncertainty.covariance if uncertainty else np.broadcast_to(np.nan, (values.size, values.size)),
        se=task.se,
        uncertainty=uncertainty,
        by_error={"possible_effects": partial(effect_table, query.treatment, outcome, assumes, values.T)},
        **findings(data, [outcome]),
    )


def _with_levels(whole: Array, within: Array) -> Array:
    """Append uncorrelated columns that explain just what the absorbed variable does, and so can stand for it."""
    sizes, directions = np.linalg.eigh(whole - within)
    cross = directions * np.sqrt(np.maximum(sizes, 0))[..., None, :]
    return np.block([[whole, cross], [cross.swapaxes(-1, -2), np.broadcast_to(np.eye(whole.shape[-1]), whole.shape)]])


def _by_case(task: IdaTask, data: LinearData, cases: Sequence[Case], correlation: Array) -> Array:
    """A row of standardised estimates for each case, from the columns that it uses."""
    design, outcome, found = data.design, task.query.only_outcome, []
    absorbed, width = data.panels[0].absorbed, len(design.labels)
    labels = design.labels + [absorbed.name] * width if absorbed else design.labels
    for case in steps(cases, "case"):
        treatments = design.columns(bucket.members[0] for bucket in case.buckets)
        parents, coefficients = [design.columns(bucket.parents) for bucket in case.buckets], 2
        for bucket, own in zip(case.buckets, parents):
            intercepts = absorbed.intercepts if absorbed and absorbed.name in bucket.parents else 1
            coefficients = max(coefficients, intercepts + 1 + len(own))
            own += range(width, 2 * width) if intercepts > 1 else ()
        if data.n is not None:
            require_rows(data.n, coefficients, outcome)
        used = list(dict.fromkeys((*treatments, *design.span[outcome], *(c for own in parents for c in own))))
        place = {column: i for i, column in enumerate(used)}
        positions = [place[c] for c in treatments], [[place[c] for c in own] for own in parents], len(treatments)
        found.append(VARIANTS[task.variant](block(correlation, used, used), [labels[c] for c in used], *positions))
    return np.stack(found, axis=-2)


def _degrees_of_freedom(task: IdaTask, data: LinearData, cases: Sequence[Case]) -> Array:
    """Each term has those of the outcome's regression on its treatment and that treatment's parents."""
    outcome, robust = task.query.only_outcome, replace(task, se="robust")

    @cache
    def of(bucket: Bucket) -> Array:
        if outcome in bucket.parents:
            return np.full(1, np.inf)
        regression = Bucket((outcome,), bucket.members + bucket.parents)
        found = PathEffects([regression], data, bucket.members, outcome).uncertainty(robust)
        return np.asarray(found and found.df)

    return np.concatenate([of(bucket) for case in cases for bucket in case.buckets])


def _refit(task: IdaTask, data: LinearData, cases: Sequence[Case], units: Array, rows: Rows, weights: Array) -> Array:
    panel, x = data.panels[0], data.design.expand(rows.values)
    stack = panel.resampled(x, (), weights)
    if panel.absorbed:
        stack = _with_levels(stack, panel.resampled(x, panel.levels(rows), weights))
    return (_by_case(task, data, cases, stack) * units).reshape(len(weights), -1)
