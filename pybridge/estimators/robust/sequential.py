"""Treatments in sequence: one regression and one weight for each visit."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.arms import planned_means, require_rows, without_events
from pybridge.estimators.robust.back_door import take_doses_as_levels
from pybridge.estimators.robust.dose_kernel import kernel_of
from pybridge.estimators.robust.flexible_paths import straight_paths
from pybridge.estimators.robust.plans import Arm, Chance, Dose, Kernel, Plan, Step, observed
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.stage_checks import from_cells, note_losses
from pybridge.estimators.robust.subgroups import outside_range
from pybridge.estimators.robust.visit_checks import check_visits
from pybridge.estimators.staged_tasks import SequenceTask
from pybridge.questions.comparison import HALF_STEP, Comparison


def sequential(task: SequenceTask) -> Draft:
    def describe(analysis: Analysis, draft: Draft) -> None:
        check_visits(analysis, task.visits, _plans(analysis, task, analysis.comparison()), draft, warn=False)

    if draft := from_cells(task, describe) or (task.by_paths and straight_paths(task.by_paths)):
        return draft
    analysis, contrast = Analysis(task), task.question.contrast
    analysis.lost_outcomes = False  # the note of losses is our own
    if contrast.names_values and task.gaps.keys().isdisjoint(task.acting):
        take_doses_as_levels(analysis)
    numbers = [name for name in task.acting if analysis.variables[name].continuous]
    comparison = _comparison(analysis, numbers)
    plans, warnings = _plans(analysis, task, comparison), list[str]()
    for plan in dict.fromkeys(plans):
        followed: Arm = tuple(pair for step in plan.steps for pair in step.at if pair[0] not in numbers)
        if followed:
            require_rows(analysis, followed)
            warnings += without_events(analysis, followed)
    draft = analysis.draft("doubly robust sequential regression", comparison, planned_means(analysis, plans))
    check_visits(analysis, task.visits, plans, draft)
    draft.warnings += dict.fromkeys(warnings)
    if numbers and not contrast.names_values:
        draft.notes.append("Each slope runs from a standard deviation below that treatment's mean to one above.")
    note_losses(analysis, task.gaps, draft)
    return draft


def _comparison(analysis: Analysis, numbers: list[str]) -> Comparison:
    """A slope over a short step would magnify the noise in the fitted curves."""
    task, fits = analysis.task, analysis.learning
    treatment, seen = [analysis.variables[name] for name in task.query.treatment], {}
    typical = {v.name: (0.0, 1.0) for v in treatment}
    for name in numbers:
        rows = fits.column(observed(name)) > 0
        seen[name], weights = fits.column(name)[rows], fits.rows.full_weights[rows]
        mean = float(np.average(seen[name], weights=weights))
        typical[name] = mean, float(np.sqrt(np.average((seen[name] - mean) ** 2, weights=weights))) / HALF_STEP
    comparison = Comparison(treatment, task.question.contrast, typical)
    for setting in comparison.interventions if task.question.contrast.names_values else ():
        for name, values in seen.items():
            if not values.min() <= setting[name] <= values.max():
                raise outside_range(analysis.variables[name], setting[name], values)
    return comparison


def _plans(analysis: Analysis, task: SequenceTask, comparison: Comparison) -> list[Plan]:
    numbers = [name for name in task.acting if analysis.variables[name].continuous]
    named = task.question.contrast.names_values
    kernels = {name: kernel_of(analysis, name, len(numbers)) if named else None for name in numbers}
    return [sequence_plan(task, setting, kernels) for setting in comparison.interventions]


def sequence_plan(task: SequenceTask, setting: Mapping[str, float], kernels: Mapping[str, Kernel | None]) -> Plan:
    """Staying in the study is one more treatment: before each of the others, and after it.

    A row counts as lost from its first gap on. `kernels` has an entry for each continuous treatment.
    """
    outcome, steps, stayed = task.query.only_outcome, [], list[str]()
    following = [visit.past for visit in task.visits[1:]] + [(outcome,)]
    for (name, past, causes, history), then in zip(task.visits, following):
        earlier, chances = len(stayed), []
        if name in task.gaps:
            chances.append(Chance(observed(name), 1, (*past, *stayed)))
            stayed.append(observed(name))
        dose = Dose(name, (*causes, *stayed), kernels[name]) if name in kernels else None
        chances += [] if dose else [Chance(name, setting[name], (*causes, *stayed))]
        if lost := sorted(set(then).intersection(task.gaps) - {*past, name}):
            chances.append(Chance(observed(*lost), 1, (*past, name, *stayed)))
            stayed.append(observed(*lost))
        at = ((name, setting[name]), *((seen, 1.0) for seen in stayed[earlier:]))
        steps.append(Step((*history, *stayed[:earlier]), at, tuple(chances), dose=dose))
    return Plan(outcome, tuple(steps), sequential=True)
