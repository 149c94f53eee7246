"""The outcome's mean at named values of treatments, some of them continuous (Kennedy, Ma, McHugh and Small 2017).

The outcome model's own means are corrected by its residuals, which are smoothed on the treatments, with weights
that make those independent of the confounders. The weights come from the chances of levels and of intervals of doses.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.variables import Variable
from pybridge.estimators.robust.curve_basis import CurveBasis, crossed, kronecker, quantiles
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.equations import Equation
from pybridge.estimators.robust.model_noise import Predicted
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.residuals import outcome_model, seen_weight
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.subgroups import Subgroups


@dataclass(frozen=True)
class Surface:
    """`cells` names each treatment's discrete form, and `shares` has an axis for each of those.

    Each number has a detailed and a coarse basis in `curves`. The means are wanted at the `settings`.
    """

    model: Regression
    groups: Subgroups
    cells: Mapping[str, str]
    shares: Array
    curves: Mapping[str, tuple[CurveBasis, CurveBasis]]
    settings: Sequence[Mapping[str, float]]

    def given(self, name: str) -> tuple[str, ...]:
        """What the chances of a treatment's cells are conditioned on."""
        return (*self.model.history, *[*self.cells.values()][: [*self.cells].index(name)])

    def chances(self, fits: Fits, name: str) -> Array:
        return fits.chances(self.cells[name], self.given(name), {})

    def weights(self, fits: Fits) -> Array:
        own, rows = _codes(fits, self.cells), np.arange(fits.rows.size)
        chances = (self.chances(fits, name)[rows, codes] for name, codes in zip(self.cells, own))
        return np.asarray(self.shares[own] / prod(chances))

    def basis(self, values: Mapping[str, Array]) -> Array:
        """A constant and each number's curve, with coarse products of the numbers and of those with the levels."""
        levels = np.ones((len(next(iter(values.values()))), 1))
        for name, count in zip(self.cells, self.shares.shape):
            if name not in self.curves:
                levels = crossed(levels, 1.0 * (values[name][:, None] == np.arange(count)))
        detailed, coarse = ([bases[i](values[name])[:, 1:] for name, bases in self.curves.items()] for i in (0, 1))
        pairs = [crossed(*pair) for pair in combinations(coarse, 2)]
        by_level = [crossed(levels[:, 1:], np.hstack([*coarse, *pairs]))] if levels.shape[1] > 1 else []
        return np.hstack([levels, *detailed, *pairs, *by_level])

    def equations(self, fits: Fits) -> list[Equation]:
        """The smoothed residual, and then the model's own mean; each at every setting, for every group."""
        x, readout, model = self.groups.basis(fits), self.groups.readout, self.model
        outcome, seen = fits.column(model.of), seen_weight(fits, model)
        smooth = crossed(self.basis({name: fits.column(name) for name in self.cells}), x)
        wanted = self.basis({name: np.array([at[name] for at in self.settings], float) for name in self.cells})
        residual, taken = seen * (outcome - fits.mean(model, outcome, {})), Predicted(model, {}, -seen)
        return [
            Equation(smooth, residual, kronecker(wanted, readout), self.weights(fits), predicted=[taken]),
            *(
                Equation(x, fits.mean(model, outcome, at), readout, noisy=False, predicted=[Predicted(model, at)])
                for at in self.settings
            ),
        ]

    @property
    def loadings(self) -> Array:
        """For each group and setting, the sum of the equations' estimates that is its mean."""
        summed = np.tile(np.eye(len(self.settings)), 2)
        return np.array([np.kron(summed, group) for group in np.eye(len(self.groups.labels))])


def surface(analysis: Analysis, settings: Sequence[Mapping[str, float]]) -> Surface:
    task, learning, n = analysis.task, analysis.learning, analysis.sample.n
    weights, numbers = learning.rows.full_weights, [v for v in task.acting if analysis.variables[v].continuous]
    cells, curves = {name: name for name in task.acting if name not in numbers}, {}
    for name in numbers:
        values, cells[name] = learning.column(name), cut_into_intervals(analysis, name, len(task.acting))
        each = n / len(analysis.groups.labels) / len(task.acting) ** 2
        coarse = CurveBasis.of(values, weights, each, 3 if len(numbers) <= 3 else 2)
        curves[name] = CurveBasis.of(values, weights, each), coarse
    shares = np.zeros([len(learning.columns.variables[cell].levels) for cell in cells.values()])
    np.add.at(shares, _codes(learning, cells), weights / weights.sum())
    model = outcome_model(analysis.outcome, task.adjusted, task.acting, analysis.lost_outcomes)
    return Surface(model, analysis.groups, cells, shares, curves, [dict(at) for at in settings])


def cut_into_intervals(analysis: Analysis, name: str, factors: int) -> str:
    """Add the dose's intervals as a variable, and name it. The more `factors` a weight has, the fewer they are."""
    learning, cell = analysis.learning, f"{name}\0interval"
    values, count = learning.column(name), max(int(min(np.sqrt(analysis.sample.n) / 6, 8) / factors), 2)
    ends = np.unique(quantiles(values, learning.rows.full_weights, np.arange(1, count) / count))
    ends = ends[ends < values.max()] if ends[0] < values.max() else np.unique(values)[-2:-1]
    learning.cut(Variable(cell, "discrete", tuple(range(len(ends) + 1))), name, ends)
    return cell


def _codes(fits: Fits, cells: Mapping[str, str]) -> tuple[Index, ...]:
    return tuple(fits.column(cell).astype(np.intp) for cell in cells.values())
