"""Named doses, alone or with other treatments: the dose-response curve, and what the data say about its points."""

from __future__ import annotations

import numpy as np

from pybridge.arrays import Array
from pybridge.diagnostics.overlap import unlikely
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.curve_basis import quantiles
from pybridge.estimators.robust.dose_surface import Surface, surface
from pybridge.estimators.robust.equations import Solved
from pybridge.estimators.robust.robust_analysis import Analysis, FittedMeans
from pybridge.estimators.robust.subgroups import outside_range
from pybridge.estimators.robust.weight_checks import check_dose, gaps_in_overlap
from pybridge.remedies import Option, say

MAX_LEVELS = 6
MAX_JOINT = 6
"""More treatments than this are taken to act in straight lines."""
_LEVEL_ROWS = 10
_CURVE_POINTS = 21
_MANY = 0.05
_WIDE_GAP = 0.2  # of the range


def few_doses(analysis: Analysis, name: str) -> Array | None:
    """The doses, if they are so few and so common that each can be a level."""
    doses, index = np.unique(analysis.learning.column(name), return_inverse=True)
    common = np.bincount(index, analysis.learning.observations).min() >= _LEVEL_ROWS
    return doses if len(doses) <= MAX_LEVELS and common else None


def require_observed_range(analysis: Analysis, name: str) -> None:
    values = analysis.learning.column(name)
    for setting in analysis.comparison().shown:
        if not values.min() <= setting[name] <= values.max():
            raise outside_range(analysis.variables[name], setting[name], values)


def compare_doses(analysis: Analysis) -> Draft:
    learning, comparison, names = analysis.learning, analysis.comparison(), analysis.task.acting
    named = {name: np.array([setting[name] for setting in comparison.interventions], float) for name in names}
    numbers = [name for name in names if analysis.variables[name].continuous]
    first, values, grid = numbers[0], learning.column(numbers[0]), []
    if len(names) == 1:
        low, high = quantiles(values, learning.rows.full_weights, np.array([0.025, 0.975]))
        grid = np.linspace(min(low, named[first].min()), max(high, named[first].max()), _CURVE_POINTS).tolist()
    settings = [{name: setting[name] for name in names} for setting in comparison.interventions]
    curve = surface(analysis, [*settings, *({first: dose} for dose in grid)])
    solved = Solved(learning, curve.equations)
    means = FittedMeans(solved, curve.loadings, solved.values)
    draft = analysis.draft("a doubly robust dose-response " + ("curve" if grid else "surface"), comparison, means, grid)
    check_dose(analysis, values, values, curve.weights(learning), draft)
    draft.warnings += gaps_in_overlap(analysis) if len(numbers) < len(names) else []
    for name in numbers:
        draft.warnings += _unlikely_doses(analysis, curve, name, named[name]) + _gaps(analysis, name, named[name])
    return draft


def _unlikely_doses(analysis: Analysis, curve: Surface, name: str, named: Array) -> list[str]:
    learning, cell = analysis.learning, curve.cells[name]
    fit, weights = learning.classifiers.get((cell, curve.given(name))), learning.rows.full_weights
    shares = np.bincount(learning.column(cell).astype(np.intp), weights) / weights.sum()
    inside = analysis.groups.members(learning).sum(axis=1) * weights
    rare = np.average(unlikely(fit.unclipped if fit else curve.chances(learning, name), shares), 0, inside)
    places = np.searchsorted(learning.columns.cuts[cell][1], named)
    if not (doubtful := {dose: rare[k] for dose, k in zip(named, places) if rare[k] > _MANY}):
        return []
    labels = ", ".join(map(analysis.variables[name].label, doubtful))
    return [
        say(
            f"Poor overlap: for up to {max(doubtful.values()):.0%} of the rows, {name} near {labels} is very "
            "unlikely given the confounders, so the estimate leans on extrapolation. Name commoner doses, or leave",
            *(" out ", Option("contrast"), " and ", Option("at"), " for the slope."),
        )
    ]


def _gaps(analysis: Analysis, name: str, named: Array) -> list[str]:
    values, messages = analysis.learning.column(name), []
    for dose in np.unique(named[~np.isin(named, values)]):
        below, above = values[values < dose].max(), values[values > dose].min()
        if above - below > _WIDE_GAP * np.ptp(values):
            gap = f"no row has {name} between {below:.6g} and {above:.6g}"
            messages.append(f"Poor overlap: {gap}, so the mean at {dose:.6g} is interpolated.")
    return messages
