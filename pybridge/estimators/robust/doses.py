"""The dose-response curve (Kennedy, Ma, McHugh and Small 2017).

Each row's residual is added to the model's own curve at the row's dose, and the sum is smoothed on the dose, with
weights that make the dose independent of the confounders. They come from the chances of intervals of the dose.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.analysis import Analysis, FittedMeans
from pybridge.estimators.robust.curve_basis import CurveBasis, crossed, quantiles
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.equations import Equation, Solved
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.residuals import filled_outcome, outcome_model
from pybridge.estimators.robust.subgroups import Subgroups, outside_range
from pybridge.estimators.robust.weight_checks import check_dose
from pybridge.remedies import Option, say

MAX_LEVELS = 6
_LEVEL_ROWS = 10
_CURVE_POINTS = 21
_RARE, _MANY = 1 / 25, 0.05


def few_doses(analysis: Analysis, name: str) -> Array | None:
    """The doses, if they are so few and so common that each can be a level."""
    doses, index = np.unique(analysis.learning.column(name), return_inverse=True)
    common = np.bincount(index, analysis.learning.observations).min() >= _LEVEL_ROWS
    return doses if len(doses) <= MAX_LEVELS and common else None


@dataclass(frozen=True)
class _Curve:
    """`plain[g]` is the outcome model's mean in group g at each of the `nodes`, which hold the `doses` asked for."""

    model: Regression
    groups: Subgroups
    basis: CurveBasis
    shares: Array
    doses: Array
    nodes: Array
    plain: Array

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
        """For each group: the smoothed curve at each dose, and then what the spread of the confounders adds to it."""
        dose, x, weights = fits.column(self.name), self.groups.basis(fits), self.weights(fits)
        residual, equations = filled_outcome(fits, self.model) - self.predicted(fits), []
        width = x.shape[1] // len(self.plain)
        for g, plain in enumerate(self.plain):
            span = slice(g * width, (g + 1) * width)
            own, readout = x[:, span], self.groups.readout[g : g + 1, span]
            smoothed = residual + np.interp(dose, self.nodes, plain)
            equations.append(
                Equation(crossed(self.basis(dose), own), smoothed, np.kron(self.basis(self.doses), readout), weights)
            )
            for value, centre in zip(self.doses.tolist(), np.interp(self.doses, self.nodes, plain)):
                equations.append(Equation(own, self.predicted(fits, value) - centre, readout, noisy=False))
        return equations


def compare_doses(analysis: Analysis) -> Draft:
    task, learning, comparison = analysis.task, analysis.learning, analysis.comparison()
    (name,) = task.acting
    values, weights = learning.column(name), learning.rows.full_weights
    named = np.array([setting[name] for setting in comparison.interventions], float)
    for dose in named[(named < values.min()) | (named > values.max())]:
        raise outside_range(analysis.variables[name], dose, values)
    low, high = quantiles(values, weights, np.array([0.025, 0.975]))
    grid = np.linspace(min(low, named.min()), max(high, named.max()), _CURVE_POINTS)
    doses, nodes = np.concatenate([named, grid]), np.unique([values.min(), *named, *grid, values.max()])

    count = int(np.clip(np.sqrt(analysis.sample.n) / 6, 2, 8))
    ends = np.unique(quantiles(values, weights, np.arange(1, count) / count))
    ends = ends[ends < values.max()] if ends[0] < values.max() else np.unique(values)[-2:-1]
    learning.cut(Variable(_interval(name), "discrete", tuple(range(len(ends) + 1))), name, ends)
    shares = np.bincount(learning.column(_interval(name)).astype(np.intp), weights) / weights.sum()

    model = outcome_model(analysis.outcome, task.adjusted, task.acting, analysis.lost_outcomes)
    basis = CurveBasis.of(values, weights, analysis.sample.n / len(analysis.groups.labels))
    curve = _Curve(model, analysis.groups, basis, shares, doses, nodes, np.empty(0))
    x, root = analysis.groups.basis(learning), np.sqrt(weights)[:, None]
    predicted = np.array([curve.predicted(learning, node) for node in nodes.tolist()]).T
    curve = replace(curve, plain=analysis.groups.readout @ np.linalg.lstsq(x * root, predicted * root, rcond=None)[0])

    solved, groups = Solved(learning, curve.equations), np.eye(len(curve.plain))
    loadings = np.array([np.kron(group, np.tile(np.eye(len(doses)), 2)) for group in groups])
    means = FittedMeans(solved, loadings, solved.values)
    draft = analysis.draft("a doubly robust dose-response curve", comparison, means, grid.tolist())
    check_dose(analysis, values, values, curve.weights(learning), draft)
    fit = learning.classifiers.get((_interval(name), task.adjusted))
    inside = analysis.groups.members(learning).sum(axis=1) * weights
    rare = np.average((fit.unclipped if fit else curve.chances(learning)) < _RARE * shares, 0, inside)
    if unlikely := {dose: rare[k] for dose, k in zip(named, np.searchsorted(ends, named)) if rare[k] > _MANY}:
        labels = ", ".join(map(analysis.variables[name].label, unlikely))
        draft.warnings.append(
            say(
                f"Poor overlap: for up to {max(unlikely.values()):.0%} of the rows, {name} near {labels} is very "
                "unlikely given the confounders, so the estimate leans on extrapolation. Name commoner doses, or leave",
                *(" out ", Option("contrast"), " and ", Option("at"), " for the slope."),
            )
        )
    return draft


def _interval(name: str) -> str:
    return f"{name}\0interval"
