"""Natural effects between two named doses, by nested regressions that can bend and interact.

A step's own chance becomes its dose's weight, and each ratio of chances that of an interval around the dose.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.arms import planned_means
from pybridge.estimators.robust.dose_kernel import kernel_of
from pybridge.estimators.robust.doses import require_observed_range
from pybridge.estimators.robust.plans import Chance, Dose, Step, drawn_at
from pybridge.estimators.robust.residuals import residual
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.weight_checks import check_dose
from pybridge.estimators.staged_tasks import MediationTask
from pybridge.questions.comparison import Comparison


def doses_draft(
    analysis: Analysis,
    task: MediationTask,
    comparison: Comparison,
    settings: Sequence[Mapping[str, Mapping[str, float]]],
) -> Draft:
    """For each of the comparison's interventions, `settings` has the dose in each kind of group."""
    fits, (name,), analysis.lost_outcomes = analysis.learning, task.acting, False
    require_observed_range(analysis, name)
    kernel, histories = kernel_of(analysis, name), [group.history for group in task.groups]

    def coarse(chances: Sequence[Chance]) -> tuple[Chance, ...]:
        ends = fits.columns.cuts[kernel.intervals][1]
        return tuple(Chance(kernel.intervals, int(np.searchsorted(ends, c.level)), c.given) for c in chances)

    def with_dose(step: Step) -> Step:
        own = [chance for chance in step.below if chance.level == step.at[0][1]][-1]
        others = [chance for chance in step.below if chance is not own]
        dose = Dose(name, own.given, kernel)
        return step._replace(below=coarse(others), above=coarse(step.above), dose=dose)

    plans = []
    for setting in settings:
        arms = [((name, setting[group.levels[name]][name]),) for group in task.groups]
        plan = drawn_at(analysis.outcome, histories, arms)
        plans.append(plan._replace(steps=tuple(map(with_dose, plan.steps))))
    draft = analysis.draft("doubly robust mediation analysis", comparison, planned_means(analysis, plans))
    check_dose(analysis, fits.column(name), residual(fits, name, histories[0]), None, draft)
    return draft
