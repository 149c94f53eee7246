"""Whom to treat: choose by the mean-field approximation, and score the choice with the sampler."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from pybridge.arrays import Index, Mask
from pybridge.estimators.finish import Draft
from pybridge.estimators.network import report
from pybridge.estimators.network.choosing import Search
from pybridge.estimators.network.contrasts import gain_terms
from pybridge.estimators.network.estimator import fitted_study
from pybridge.estimators.network.neighbourhoods import Ties
from pybridge.estimators.network.policies import Allocation
from pybridge.estimators.network.study import Study

_EXACT_COUNT_UNITS = 500  # beyond this, treating each unit by chance is as good as drawing a fixed number
_LENIENCE = 0.15
_PICTURED_UNITS = 1_500
_PICTURED_PART = 400


class TargetTask(NamedTuple):
    """Give the `arm` to `budget` of the units that are `able`, in the order of the user's rows."""

    study: Study
    budget: int
    goal: str
    able: Mask
    arm: int


def target(task: TargetTask) -> Draft:
    """The mean outcome under the best choice that is found, and its gain over a choice at random."""
    budget, sign = task.budget, 1 if task.goal == "max" else -1
    fitted = fitted_study(task.study, likeliest=True)
    study, simulator = fitted.study, fitted.simulator
    able, scale = task.able[study.rows], fitted.inputs.coded[study.plan.outcome.name].scale
    search = Search(simulator, fitted.sandwich.root, able, budget, task.arm, len(study.arms.levels), sign, fitted.rng())
    chosen = search.best()
    worth = search.field(search.theta).worth(chosen)[1] * scale * len(simulator.averaging.units)
    optimism, doubt = (scale * x for x in search.optimism())
    at_random = search.policy(able * budget / able.sum(), budget if len(able) <= _EXACT_COUNT_UNITS else None)
    draft, _, noise = fitted.estimate(gain_terms(search.policy(chosen), at_random, fitted.subgroups), _LENIENCE)
    # The correction is an average over data sets, and itself in doubt. It cannot make a gain into a loss.
    doubt, optimism = np.hypot(doubt, optimism / 2), min(optimism, max(sign * draft.values[1], 0))
    draft.values = draft.values - sign * optimism
    draft.covariance = draft.covariance + np.diag(noise**2) + doubt**2

    units = np.flatnonzero(chosen)
    units = units[np.lexsort((study.rows[units], -worth[units]))]
    draft.tables["choice"] = pd.DataFrame({"id": study.ids[units].to_flat_index(), "worth": sign * worth[units]})
    draft.tables |= _pictured(study, fitted.inputs.network.mutual, units)
    name, verb = study.plan.outcome.name, "raise" if sign > 0 else "lower"
    given = f"{study.arms.name} = {study.arms.label(task.arm)}"
    draft.notes[:0] = [
        f"To {verb} {name}, give {given} to {budget:,} of {able.sum():,} units.",
        f"mean is the average {name} then, and gain is its change from treating as many at random. Both are "
        f"corrected by {optimism:.2g} for having chosen on the same data.",
    ]
    if (harmful := int((worth[units] < 0).sum())) > 0:
        draft.notes.insert(2, f"By the fitted model, treating {harmful:,} of them does not {verb} {name}: treat fewer.")
    draft.warnings[:0] = report.extrapolations([Allocation("of the budget", at_random)], fitted.inputs)
    draft.facts = {**draft.facts, "budget": budget, "goal": task.goal, "optimism": optimism}
    return draft


def _pictured(study: Study, ties: Ties, chosen: Index) -> dict[str, pd.DataFrame]:
    """The network, or of a large one the best units and their neighbours, with ties as positions among its units."""
    units = np.arange(ties.size)
    if ties.size > _PICTURED_UNITS:
        first = chosen[: max(np.searchsorted(np.cumsum(ties.count[chosen] + 1), _PICTURED_PART), 1)]
        units = np.union1d(first, ties.matrix[first].indices[:_PICTURED_UNITS])
    part = ties.matrix[units][:, units].tocoo()
    once = part.row < part.col
    return {
        "pictured_units": pd.DataFrame({"id": study.ids[units].to_flat_index(), "chosen": np.isin(units, chosen)}),
        "pictured_ties": pd.DataFrame({"from": part.row[once], "to": part.col[once]}),
    }
