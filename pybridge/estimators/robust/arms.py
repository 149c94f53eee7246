"""Discrete treatments: the outcome's mean in each arm, by the engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pybridge.errors import DataError
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.engine import got, score, step_model
from pybridge.estimators.robust.equations import Equation, Solved
from pybridge.estimators.robust.model_noise import NOISY_MODELS, predictions
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.plans import EVERYONE, Arm, Mixture, Plan, Whom, drawn_at, with_outcome_observed
from pybridge.estimators.robust.robust_analysis import Analysis, FittedMeans
from pybridge.estimators.robust.subgroups import Subgroups
from pybridge.estimators.robust.weight_checks import arm_label, check_weights
from pybridge.questions.comparison import Comparison
from pybridge.remedies import Option, say


def compare_arms(analysis: Analysis) -> Draft:
    comparison = analysis.comparison()
    plans = adjustment_plans(analysis, comparison)
    distinct = list(dict.fromkeys(plans))
    for plan in distinct:
        require_rows(analysis, plan.steps[0].at)
    warnings = [message for plan in distinct for message in without_events(analysis, plan.steps[0].at)]
    means = planned_means(analysis, plans)
    draft = analysis.draft("doubly robust adjustment" if analysis.task.adjusted else "plain means", comparison, means)
    check_weights(analysis, distinct, draft)
    draft.warnings += warnings
    return draft


def adjustment_plans(analysis: Analysis, comparison: Comparison) -> list[Plan]:
    """A plan for each of the comparison's interventions."""
    whom = whom_asked(analysis, comparison)
    arms = [arm_of(analysis, setting) for setting in comparison.interventions]
    plans = [drawn_at(analysis.outcome, [analysis.task.adjusted], [arm], whom) for arm in arms]
    return [*map(with_outcome_observed, plans)] if analysis.lost_outcomes else plans


def arm_of(analysis: Analysis, intervention: Mapping[str, float]) -> Arm:
    return tuple((name, intervention[name]) for name in analysis.task.acting)


def whom_asked(analysis: Analysis, comparison: Comparison) -> Whom:
    untreated, highs = arm_of(analysis, comparison.terms[0].low), [arm_of(analysis, t.high) for t in comparison.terms]
    treated = tuple(dict.fromkeys(arm for arm in highs if arm != untreated))
    return {
        "all": EVERYONE,
        "treated": Whom(treated or (untreated,)),
        "untreated": Whom((untreated,)),
        "overlap": Whom((untreated, *treated), overlap=True),
    }[analysis.task.question.population.whom]


def planned_means(analysis: Analysis, plans: Sequence[Plan | Mixture]) -> FittedMeans:
    """The outcome's mean under each plan. Each step's weights are scaled to a mean of 1 in each subgroup."""
    distinct, groups = list(dict.fromkeys(plans)), len(analysis.groups.labels)
    solved = Solved(analysis.learning, partial(_equations, distinct, analysis.groups))
    owner = np.repeat(np.arange(len(distinct)), [1 + len(score(plan, analysis.learning).weights) for plan in distinct])
    summed = owner == np.array([[distinct.index(plan)] for plan in plans])
    loadings = np.array([np.kron(summed, group) for group in np.eye(groups)])
    return FittedMeans(solved, loadings, solved.values)


def require_rows(analysis: Analysis, arm: Arm) -> None:
    """Raise unless each subgroup has rows in this arm."""
    counts = got(analysis.learning, arm) @ analysis.groups.members(analysis.learning)
    for count, group in zip(counts, analysis.groups.labels):
        if not count:
            given = [f"{name} = {analysis.variables[name].label(x)}" for name, x in analysis.groups.exact.items()]
            raise DataError(
                f"Positivity fails: no row has {', '.join(filter(None, [arm_label(analysis, arm), *given, group]))}. "
                "Merge levels, ask about other ones with ",
                say(Option("contrast"), ", or extrapolate by giving "),
                Option("models"),
                ".",
            )


def without_events(analysis: Analysis, arm: Arm) -> list[str]:
    """A model never predicts a probability of exactly 0 or 1, so it would hide that an arm has no events."""
    outcome, scale, fits = (
        analysis.variables[analysis.outcome],
        analysis.task.question.contrast.scale,
        analysis.learning,
    )
    messages = []
    for level in () if outcome.continuous or not fits.whole else (1, 0):
        counts = (got(fits, arm) * (fits.column(outcome.name) == level)) @ analysis.groups.members(fits)
        for group in (group for group, count in zip(analysis.groups.labels, counts) if not count):
            rows = ", ".join(filter(None, [arm_label(analysis, arm), group]))
            fault = f"No row with {rows} has {outcome.name} = {outcome.label(level)}"
            if scale == "odds_ratio" or (scale == "ratio" and level):
                raise DataError(f"{fault}, so there is no ratio. Use ", Option("scale", "difference"), ".")
            messages.append(f"{fault}, so intervals are rough.")
    return messages


def _equations(plans: Sequence[Plan | Mixture], groups: Subgroups, fits: Fits) -> list[Equation]:
    x, readout, equations = groups.basis(fits), groups.readout, []
    for plan in plans:
        member, start, weights, residuals = score(plan, fits)
        parts = predictions(plan, fits) if fits.rows.size < NOISY_MODELS else [[] for _ in range(len(weights) + 1)]
        if groups.smoothed and isinstance(plan, Plan) and len(plan.steps) == 1:
            # The model is asked at a given number itself, since it can follow a jump that the smoother would blur.
            there = dict(plan.steps[0].at) | {name: value for name, (_, value) in groups.smoothed.items()}
            start = fits.mean(step_model(plan, 0), fits.column(plan.outcome), there)
            parts[0] = [part._replace(at=there) for part in parts[0]]
        equations.append(Equation(x, start, readout, member, noisy=False, predicted=parts[0]))
        equations += [Equation(x, y, readout, w, predicted=own) for w, y, own in zip(weights, residuals, parts[1:])]
    return equations
