"""Front doors, and all other effects in which no treatment has a bidirected path to a child."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.arms import arm_of, planned_means, require_rows, whom_asked, without_events
from pybridge.estimators.robust.back_door import take_doses_as_levels
from pybridge.estimators.robust.plans import (
    Arm,
    Mixture,
    Plan,
    Whom,
    drawn_at,
    observed,
    with_outcome_observed,
)
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.stage_checks import check_draws, from_cells, note_losses
from pybridge.estimators.robust.weight_checks import check_weights
from pybridge.estimators.staged_tasks import DrawnTask
from pybridge.questions.comparison import Comparison


def front_door(task: DrawnTask) -> Draft:
    if draft := from_cells(
        task, lambda analysis, draft: _check_baseline(analysis, analysis.comparison(), draft, False)
    ):
        return draft
    analysis = Analysis(task)
    take_doses_as_levels(analysis)
    comparison = analysis.comparison()
    settings = [{"set": setting} for setting in comparison.interventions]
    hidden = any("own" in group.levels.values() for group in task.groups)
    method = "doubly robust front-door adjustment" if hidden else "doubly robust adjustment"
    return drawn_draft(analysis, task, method, comparison, settings)


def drawn_draft(
    analysis: Analysis,
    task: DrawnTask,
    method: str,
    comparison: Comparison,
    settings: Sequence[Mapping[str, Mapping[str, float]]],
) -> Draft:
    """For each of the comparison's interventions, `settings` has the treatments' levels in each kind of group."""
    whom, analysis.lost_outcomes = whom_asked(analysis, comparison), False
    own_arms = _own_arms(analysis, task, whom)
    plans = [_plan(task, setting, whom, own_arms) for setting in settings]
    parts = [part for plan in plans for part in (plan.plans if isinstance(plan, Mixture) else [plan])]
    for arm in dict.fromkeys(step.at for part in parts for step in part.steps):
        require_rows(analysis, arm)
    warnings = [w for arm in dict.fromkeys(part.steps[-1].at for part in parts) for w in without_events(analysis, arm)]
    draft = analysis.draft(method, comparison, planned_means(analysis, plans))
    _check_baseline(analysis, comparison, draft, warn=True)
    check_draws(analysis, parts, draft)
    draft.warnings += warnings
    note_losses(analysis, task.gaps, draft)
    return draft


def _own_arms(analysis: Analysis, task: DrawnTask, whom: Whom) -> list[Arm]:
    """The arms that the rows asked about got, of the treatments that some group sees at the row's own level."""
    own = [name for name in task.acting if any(group.levels[name] == "own" for group in task.groups)]
    if not own:
        return []
    if whom.arms and not whom.overlap:
        return list(whom.arms)
    return [tuple(zip(own, levels)) for levels in np.unique(analysis.learning.table(own), axis=0).tolist()]


def _plan(
    task: DrawnTask, setting: Mapping[str, Mapping[str, float]], whom: Whom, own_arms: Sequence[Arm]
) -> Plan | Mixture:
    outcome, histories = task.query.only_outcome, [group.history for group in task.groups]
    lost = sorted(task.gaps.keys() - {outcome})
    followed = ((observed(*lost), 1.0),) if lost else ()

    def among(rows: Whom, own: Arm) -> Plan:
        levels = {**setting, "own": dict(own)}
        arms = [(*followed, *((a, levels[kind][a]) for a, kind in group.levels.items())) for group in task.groups]
        plan = drawn_at(outcome, histories, arms, rows)
        return with_outcome_observed(plan) if outcome in task.gaps else plan

    if not own_arms:
        return among(whom, ())
    return Mixture(tuple(among(Whom((arm,)), arm) for arm in own_arms), whom if whom.overlap else None)


def _check_baseline(analysis: Analysis, comparison: Comparison, draft: Draft, warn: bool) -> None:
    whom, arms = whom_asked(analysis, comparison), [arm_of(analysis, s) for s in comparison.interventions]
    plans = [drawn_at(analysis.outcome, [analysis.task.adjusted], [arm], whom) for arm in dict.fromkeys(arms)]
    check_weights(analysis, plans, draft, warn)
