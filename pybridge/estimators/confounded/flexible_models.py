"""The models of `estimate`, with a held-out prediction for every row of the table at once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.confounded.partialling import Residuals, Units
from pybridge.estimators.robust.engine import Regression, product, score
from pybridge.estimators.robust.nuisances import Fits, Learning
from pybridge.estimators.robust.plans import drawn_at
from pybridge.estimators.robust.residuals import residual_beside
from pybridge.estimators.robust.small_levels import lost_freedom, small_levels
from pybridge.estimators.task import Learners
from pybridge.models.design import Design, side_by_side


class Models:
    """For a sample whose first two columns are the outcome and the treatment."""

    def __init__(self, units: Units, seed: int | None) -> None:
        self._units, (self._outcome, self._treatment) = units, units.sample.names[:2]
        self._learning = Learning(units.sample, [self._treatment], Learners(), seed)

    def sparse(self, given: Sequence[str]) -> str | None:
        """The variable, if any, whose levels have too few rows to be modelled."""
        return small_levels(self._learning, given, self._treatment, self._outcome)

    def residuals(self, given: Sequence[str], instruments: Sequence[str] = ()) -> Residuals:
        """What `given` leaves of the outcome, of the treatment, and of each column that stands for an instrument."""
        design = Design(self._units.sample.variables[name] for name in instruments)
        history, within = tuple(given), self.sparse(given)

        def left(fits: Fits) -> Array:
            outcome, treatment = fits.column(self._outcome), fits.table([self._treatment])
            columns = [*treatment.T, *design.expand(fits.table(instruments)).T]
            models = [Regression(self._treatment, history, within=within)]
            models += [Regression(name, history, after=i + 1, within=within) for i, name in enumerate(design.labels)]
            rests = np.array([column - fits.mean(model, column, {}) for model, column in zip(models, columns)]).T
            of_outcome = Regression(self._outcome, history, within=within)
            return side_by_side(residual_beside(fits, of_outcome, outcome, treatment, rests[:, :1])[:, None], rests)

        values = self._everywhere(left)
        widening = lost_freedom(self._learning, within) if within else 1.0
        return Residuals(values - self._units.mean(values), np.ones(len(values)), 1, widening)

    def arm(self, level: float, given: Sequence[str]) -> Array:
        """For one level of the treatment, four rows: predicted outcomes, weights, residuals and chances."""
        plan = drawn_at(self._outcome, [tuple(given)], [((self._treatment, level),)])

        def parts(fits: Fits) -> Array:
            _, start, (weights,), (residuals,) = score(plan, fits)
            return np.array(np.broadcast_arrays(start, weights, residuals, product(fits, plan.steps[0].below))).T

        return self._everywhere(parts).T

    def capped(self, given: Sequence[str]) -> float:
        """The share of the rows that have a chance of some level too small to be used as it is."""
        fit = self._learning.classifiers.get((self._treatment, tuple(given)))
        return float(np.average(fit.clipped.any(axis=1), weights=self._learning.rows.weights)) if fit else 0.0

    def _everywhere(self, compute: Callable[[Fits], Array]) -> Array:
        learned = compute(self._learning)  # this fits the models
        if self._learning.whole:
            return learned
        fits_of, blocks = self._learning.on_blocks(), self._units.sample.fold(lambda rows: [rows], operator.iadd)
        return np.concatenate([compute(fits_of(rows)) for rows in blocks])
