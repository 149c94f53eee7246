"""What the weights say of a comparison: balance, overlap, and the effective sample size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.diagnostics.balance import chance_histogram, correlations, standardised_differences
from pybridge.diagnostics.overlap import overlap_warnings, unlikely
from pybridge.errors import DataError, listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.engine import got, population, product
from pybridge.estimators.robust.plans import Arm, Plan, chances, observes
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.remedies import Option, say

_MANY = 0.02
_MOST_LEVELS = 50  # of a confounder, for a row each in the balance table


def check_weights(analysis: Analysis, plans: Sequence[Plan], draft: Draft, warn: bool = True) -> None:
    """Add the tables, facts and warnings of one-step plans to their draft."""
    fits, history, whom = analysis.learning, plans[0].steps[0].history, plans[0].whom
    inside = analysis.groups.members(fits).sum(axis=1) * fits.rows.full_weights
    member, tilt = population(whom, history, fits, fits.rows.size)
    steps = [plan.steps[0] for plan in plans]
    arms = [tuple(level for level in step.at if not observes(level[0])) for step in steps]
    before = [inside * got(fits, arm) for arm in arms]
    after = [inside * got(fits, step.at) * tilt / product(fits, step.below) for step in steps]
    sizes = [effective_size(weights, fits.observations) for weights in after]
    labels = [arm_label(analysis, arm) for arm in arms]
    overall = len(sizes) ** 2 / sum(1 / size for size in sizes)  # of all rows, with each arm counting alike
    draft.facts = {**draft.facts, "effective_n": overall, "effective_n_by_arm": dict(zip(labels, sizes))}
    if history and len(arms) > 1:
        draft.tables["balance"] = standardised_differences(
            *confounder_columns(analysis, analysis.task.adjusted), before, after
        )
        shown = product(fits, chances(arms[-1], history)) * np.ones(len(inside))
        draft.tables["overlap"] = chance_histogram(shown, dict(zip(labels, before)), labels[-1])
    if not warn:
        return
    clipped, plausible = np.zeros(len(inside), bool), []
    for step, arm in zip(steps, arms):
        chance = np.ones(len(inside))
        for factor in step.below:
            fit = fits.classifiers.get((factor.name, factor.given))
            known = fit and not factor.at
            chance *= fit.unclipped[:, int(factor.level)] if fit and known else fits.chance(factor)
            clipped |= fit.clipped[:, int(factor.level)] & (got(fits, step.at) > 0) if fit else False
        share = np.average(got(fits, step.at), weights=inside)
        plausible.append(~unlikely(chance, share) & (inside > 0))
        if not (plausible[0] & plausible[-1]).any() and not analysis.task.learners.formulas:
            raise DataError(
                f"Positivity fails: the confounders {listing(history)} decide between {labels[0]} and "
                f"{arm_label(analysis, arm)}, so no rows can be compared. Check the graph, or extrapolate with ",
                say(Option("method", "parametric"), "."),
            )
        rare = np.average(unlikely(chance, share), weights=inside * member)
        if rare > _MANY and whom.arms != (arm,) and not whom.overlap:
            draft.warnings.append(_poor_overlap(analysis, step.at, rare, arms.index(arm)))
    if not (draft.warnings or whom.arms):
        draft.warnings += gaps_in_overlap(analysis, arms)
    draft.facts = {**draft.facts, "capped_weights": (capped := round(float(fits.observations @ clipped)))}
    if capped:
        draft.notes.append(f"The weight of {capped:,} very unusual row{'s' * (capped > 1)} was capped.")


def gaps_in_overlap(analysis: Analysis, arms: Sequence[Arm] = ()) -> list[str]:
    """What a penalised model can smooth over: sites, or ranges of a number, in which an arm has no rows."""
    names = [name for name in analysis.task.acting if not analysis.sample.variables[name].continuous]
    asked = {name: {dict(arm)[name] for arm in arms} for name in names if arms}
    return overlap_warnings(analysis.sample, dict.fromkeys(names, analysis.task.adjusted), asked, analysis.groups.exact)


def check_dose(analysis: Analysis, dose: Array, rest: Array, weight: Array | None, draft: Draft) -> None:
    """For a number: its correlation with each confounder, and that of its `rest`, under any `weight`."""
    fits = analysis.learning
    inside = analysis.groups.members(fits).sum(axis=1) * fits.rows.full_weights
    weights = inside if weight is None else inside * weight
    spread = [np.average((x - np.average(x, weights=inside)) ** 2, weights=inside) for x in (dose, rest)]
    left = min(spread[1] / spread[0], 1) if spread[0] else 0
    draft.facts = {**draft.facts, "effective_n": effective_size(weights, fits.observations) * left}
    if analysis.task.adjusted:
        draft.tables["balance"] = correlations(
            *confounder_columns(analysis, analysis.task.adjusted), (dose, inside), (rest, weights)
        )


def effective_size(weights: Array, observations: Array) -> float:
    """Kish's: the number of equally weighted observations whose mean would be as precise."""
    return float(weights.sum() ** 2 / (weights**2 / observations).sum())


def arm_label(analysis: Analysis, arm: Arm) -> str:
    def label(name: str, level: float) -> str:
        columns = ", ".join(observes(name))
        return f"{columns} observed" if columns else f"{name} = {analysis.variables[name].label(level)}"

    return ", ".join(label(*pair) for pair in arm)


def _poor_overlap(analysis: Analysis, arm: Arm, rare: float, position: int) -> str:
    whom = analysis.task.question.population.whom
    other = say(Option("population", "untreated" if position == 0 else "treated"), " or ") if whom == "all" else ""
    return say(
        f"Poor overlap: for {rare:.0%} of the {'rows' if whom == 'all' else whom}, {arm_label(analysis, arm)} is very "
        "unlikely given the confounders, so the estimate leans on few rows or on extrapolation. ",
        other,
        Option("population", "overlap"),
        " asks about those for whom the data can answer.",
    )


def confounder_columns(analysis: Analysis, names: Sequence[str]) -> tuple[Array, pd.Index[str]]:
    """A column for each number and each level. Of very many levels, the commonest stand for all."""
    columns = {}
    for name in names:
        variable, values = analysis.variables[name], analysis.learning.column(name)
        if len(variable.levels) <= 2:
            plain = variable.kind != "discrete"
            columns[name if plain else f"{name} = {variable.label(len(variable.levels) - 1)}"] = values
        else:
            commonest = np.sort(np.argsort(-np.bincount(values.astype(np.intp)), kind="stable")[:_MOST_LEVELS])
            columns |= {f"{name} = {variable.label(level)}": values == level for level in commonest}
    return np.array([*columns.values()], float).T, pd.Index([*columns], name="variable")
