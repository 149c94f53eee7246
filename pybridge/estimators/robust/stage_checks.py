"""What the estimators with several stages share: cell frequencies first, and their notes and warnings."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod

import numpy as np

from pybridge.arrays import Array
from pybridge.diagnostics.overlap import unlikely
from pybridge.errors import DataError, listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.cell_means import MAX_CELLS
from pybridge.estimators.robust.engine import got
from pybridge.estimators.robust.nuisances import Learning
from pybridge.estimators.robust.plans import Chance, Plan, chances, observes
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.weight_checks import arm_label
from pybridge.estimators.task import RobustTask

_MANY = 0.05


def from_cells(task: RobustTask, describe: Callable[[Analysis, Draft], None]) -> Draft | None:
    """The draft of cell frequencies, with what `describe` adds; or None unless every needed cell has rows."""
    if not task.by_cells:
        return None
    from pybridge.estimators.parametric import cell_frequencies

    try:
        draft = cell_frequencies(task.by_cells)
    except DataError:
        return None
    if prod(len(task.variables[name].levels) for name in (*task.acting, *task.adjusted)) <= MAX_CELLS:
        describe(Analysis(replace(task, learners=task.learners._replace(full_cell=0))), draft)
    return draft


def unclipped(fits: Learning, chance: Chance) -> Array:
    """A chance as it was learned, for the rows that are at the levels it is asked at."""
    found, fit = fits.chance(chance), fits.classifiers.get((chance.name, chance.given))
    return found if fit is None else fit.unclipped[:, int(chance.level)]


def check_draws(analysis: Analysis, plans: Sequence[Plan], draft: Draft) -> None:
    """Warn where the mediators' values in one arm are hardly seen in the arm at which the next group is drawn."""
    fits, worst, message = analysis.learning, _MANY, ""
    inside = analysis.groups.members(fits).sum(axis=1) * fits.rows.full_weights
    for before, step in dict.fromkeys(pair for plan in plans for pair in pairwise(plan.steps)):
        seen = tuple(pair for pair in before.at if observes(pair[0]))
        arm, earlier = (tuple(pair for pair in s.at if not observes(pair[0])) for s in (step, before))
        if arm != earlier:
            factors = chances((*seen, *arm), step.history)[len(seen) :]
            chance = np.prod([unclipped(fits, factor) for factor in factors], axis=0)
            share = np.average(got(fits, arm), weights=inside)
            if (rare := np.average(unlikely(chance, share), weights=inside * got(fits, before.at))) > worst:
                between = listing(name for name in step.history if name not in analysis.task.adjusted)
                worst, message = (
                    rare,
                    f"Poor overlap: {rare:.0%} of the rows with {arm_label(analysis, earlier)} have values of "
                    f"{between} that are very unlikely with {arm_label(analysis, arm)}, so the estimate leans on few "
                    "rows or on extrapolation.",
                )
    draft.warnings += [message] if message else []


def note_losses(analysis: Analysis, gaps: Mapping[str, int], draft: Draft) -> None:
    """Say what is assumed of the rows that were lost, and of a confounder with small levels."""
    if gaps:
        draft.facts = {**draft.facts, "lost": dict(gaps)}
        draft.notes.append(
            f"Rows with no {listing(sorted(gaps, key=gaps.__getitem__))} are counted in, up to their first gap. "
            "Assumed: only what was measured before it and chance decide who is lost."
        )
    if analysis.sparse:
        draft.notes.append(
            f"{analysis.sparse} has few rows for each level, so every regression gives each level its own intercept. "
            "Assumed: the effects do not differ between levels."
        )
