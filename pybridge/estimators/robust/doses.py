"""The dose-response curve (Kennedy, Ma, McHugh and Small 2017).

The outcome model's own curve is corrected by its residuals, which are smoothed on the dose, with
weights that make the dose independent of the confounders. They come from the chances of intervals of the dose.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.diagnostics.overlap import unlikely
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.curve_basis import CurveBasis, crossed, kronecker, quantiles
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.equations import Equation, Solved
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.residuals import filled_outcome, outcome_model
from pybridge.estimators.robust.robust_analysis import Analysis, FittedMeans
from pybridge.estimators.robust.subgroups import Subgroups, outside_range
from pybridge.estimators.robust.weight_checks import check_dose
from pybridge.remedies import Option, say

MAX_LEVELS = 6
_LEVEL_ROWS = 10
_CURVE_POINTS = 21
_MANY = 0.05
_WIDE_GAP = 0.2  # of the range


def few_doses(analysis: Analysis, name: str) -> Array | None:
    """The doses, if they are so few and so common that each can be a level."""
    doses, index = np.unique(analysis.learning.column(name), return_inverse=True)
    common = np.bincount(index, analysis.learning.observations).min() >= _LEVEL_ROWS
    return doses if len(doses) <= MAX_LEVELS and common else None


@dataclass(frozen=True)
class _Curve:
    """`shares` are those of the dose's intervals, and `doses` those at which the curve is wanted."""

    model: Regression
    groups: Subgroups
    basis: CurveBasis
    shares: Array
    doses: Array

    @property
    def name(self) -> str:
        return self.model.treatments[0]

    def predicted(self, fits: Fits, dose: float | None = None) -> Array:
        return fits.mean(self.model, fits.column(self.model.of), {} if dose is None else {self.name: dose})

    def chances(self, fits: Fits) -> Array:
        return fits.chances(_interval(self.name), self.model.history, {})

    def weights(self, fits: Fits) -> Array:
        own = fits.column(_interval(self.name)).astype(np.intp)
        return np.asarray(self.shares[own] / self.chances(fits)[np.arange(len(own)), own])

    def equations(self, fits: Fits) -> list[Equation]:
        """The smoothed residual, and then the model's own mean; each at every dose, for every group."""
        x, readout = self.groups.basis(fits), self.groups.readout
        residual = filled_outcome(fits, self.model) - self.predicted(fits)
        smooth, at_doses = crossed(self.basis(fits.column(self.name)), x), kronecker(self.basis(self.doses), readout)
        own = [Equation(x, self.predicted(fits, dose), readout, noisy=False) for dose in self.doses.tolist()]
        return [Equation(smooth, residual, at_doses, self.weights(fits)), *own]


def compare_doses(analysis: Analysis) -> Draft:
    task, learning, comparison = analysis.task, analysis.learning, analysis.comparison()
    (name,) = task.acting
    values, weights = learning.column(name), learning.rows.full_weights
    named = np.array([setting[name] for setting in comparison.interventions], float)
    for dose in named[(named < values.min()) | (named > values.max())]:
        raise outside_range(analysis.variables[name], dose, values)
    low, high = quantiles(values, weights, np.array([0.025, 0.975]))
    grid = np.linspace(min(low, named.min()), max(high, named.max()), _CURVE_POINTS)

    count = int(np.clip(np.sqrt(analysis.sample.n) / 6, 2, 8))
    ends = np.unique(quantiles(values, weights, np.arange(1, count) / count))
    ends = ends[ends < values.max()] if ends[0] < values.max() else np.unique(values)[-2:-1]
    learning.cut(Variable(_interval(name), "discrete", tuple(range(len(ends) + 1))), name, ends)
    shares = np.bincount(learning.column(_interval(name)).astype(np.intp), weights) / weights.sum()

    model = outcome_model(analysis.outcome, task.adjusted, task.acting, analysis.lost_outcomes)
    basis = CurveBasis.of(values, weights, analysis.sample.n / len(analysis.groups.labels))
    curve = _Curve(model, analysis.groups, basis, shares, np.concatenate([named, grid]))
    solved, summed = Solved(learning, curve.equations), np.tile(np.eye(len(curve.doses)), 2)
    loadings = np.array([np.kron(summed, group) for group in np.eye(len(analysis.groups.labels))])
    means = FittedMeans(solved, loadings, solved.values)
    draft = analysis.draft("a doubly robust dose-response curve", comparison, means, grid.tolist())
    check_dose(analysis, values, values, curve.weights(learning), draft)
    fit = learning.classifiers.get((_interval(name), task.adjusted))
    inside = analysis.groups.members(learning).sum(axis=1) * weights
    rare = np.average(unlikely(fit.unclipped if fit else curve.chances(learning), shares), 0, inside)
    if doubtful := {dose: rare[k] for dose, k in zip(named, np.searchsorted(ends, named)) if rare[k] > _MANY}:
        labels = ", ".join(map(analysis.variables[name].label, doubtful))
        draft.warnings.append(
            say(
                f"Poor overlap: for up to {max(doubtful.values()):.0%} of the rows, {name} near {labels} is very "
                "unlikely given the confounders, so the estimate leans on extrapolation. Name commoner doses, or leave",
                *(" out ", Option("contrast"), " and ", Option("at"), " for the slope."),
            )
        )
    for dose in named[~np.isin(named, values)]:
        below, above = values[values < dose].max(), values[values > dose].min()
        if above - below > _WIDE_GAP * np.ptp(values):
            gap = f"no row has {name} between {below:.6g} and {above:.6g}"
            draft.warnings.append(f"Poor overlap: {gap}, so the mean at {dose:.6g} is interpolated.")
    return draft


def _interval(name: str) -> str:
    return f"{name}\0interval"
