"""Discrete and continuous treatments together, with no dose named.

The levels are compared for everyone, at the numbers' means. The slopes are partially linear, at the first levels.
One regression for both would mistake a level's product with a confounder for its product with a number.
"""

from __future__ import annotations

from functools import partial
from math import prod

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.curve_basis import crossed, kronecker
from pybridge.estimators.robust.dose_surface import Surface, surface
from pybridge.estimators.robust.engine import Regression, got
from pybridge.estimators.robust.equations import Equation, Solved
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.partially_linear import check_variation
from pybridge.estimators.robust.residuals import filled_outcome
from pybridge.estimators.robust.robust_analysis import Analysis, FittedMeans
from pybridge.estimators.robust.weight_checks import check_dose, gaps_in_overlap


def compare_levels_and_slopes(analysis: Analysis) -> Draft:
    learning, comparison, names = analysis.learning, analysis.comparison(), analysis.task.acting
    curve = surface(analysis, [{name: setting[name] for name in names} for setting in comparison.shown])
    numbers = np.array([learning.column(name) for name in curve.curves]).T
    rests = numbers - np.array([*_expected(curve, learning).values()]).T
    warnings = check_variation(analysis, numbers, rests)
    solved, of_levels = Solved(learning, partial(_equations, curve)), curve.loadings
    groups, shown, width = of_levels.shape
    doses = np.array([[setting[name] for name in curve.curves] for setting in comparison.interventions])
    loadings = np.zeros((groups, len(doses), len(solved.values)))
    loadings[:, :shown, :width] = of_levels
    loadings[:, shown:, width:] = [np.kron(doses[shown:] - doses[0], group) for group in np.eye(groups)]
    means = FittedMeans(solved, loadings, solved.values)
    draft = analysis.draft("doubly robust adjustment, with partially linear slopes", comparison, means)
    draft.warnings += warnings + gaps_in_overlap(analysis)
    check_dose(analysis, numbers[:, 0], rests[:, 0], None, draft)
    return draft


def _levels(curve: Surface) -> tuple[str, ...]:
    return tuple(name for name in curve.cells if name not in curve.curves)


def _expected(curve: Surface, fits: Fits) -> dict[str, Array]:
    """Each number, as the confounders and the discrete treatments predict it."""
    models = (Regression(name, curve.model.history, _levels(curve)) for name in curve.curves)
    return {model.of: fits.mean(model, fits.column(model.of), {}) for model in models}


def _equations(curve: Surface, fits: Fits) -> list[Equation]:
    """Those of the surface, and then each slope for every group."""
    model, groups, expected = curve.model, curve.groups, _expected(curve, fits)
    rests = np.array([fits.column(name) - mean for name, mean in expected.items()]).T
    outcome = filled_outcome(fits, model) - fits.mean(model, fits.column(model.of), expected)
    readout, first = kronecker(np.eye(len(expected)), groups.readout), tuple((name, 0) for name in _levels(curve))
    weights = got(fits, first) / prod(curve.chances(fits, name)[:, 0] for name, _ in first)
    return [*curve.equations(fits), Equation(crossed(rests, groups.basis(fits)), outcome, readout, weights)]
