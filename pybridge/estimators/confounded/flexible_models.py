"""The models of `estimate`, with a held-out prediction for every row of the table at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.confounded.partialling import Residuals, Units
from pybridge.estimators.robust.engine import Regression, Score, product, score
from pybridge.estimators.robust.nuisances import Fits, Learning
from pybridge.estimators.robust.plans import drawn_at
from pybridge.estimators.task import Learners
from pybridge.models.design import Design

T = TypeVar("T")


class Models:
    """For a sample whose first two columns are the outcome and the treatment."""

    def __init__(self, units: Units, seed: int | None) -> None:
        self._units, (self._outcome, self._treatment) = units, units.sample.names[:2]
        self._learning = Learning(units.sample, [self._treatment], Learners(), seed)

    def sparse(self, given: Sequence[str]) -> str | None:
        """The variable, if any, whose levels have too few rows to be modelled."""
        levels, name = max(((len(self._units.sample.variables[name].levels), name) for name in given), default=(0, ""))
        return name if levels >= 20 and self._units.n / levels < max(20, 3 * self._units.n**0.25) else None

    def residuals(self, given: Sequence[str], instruments: Sequence[str] = ()) -> Residuals:
        """What `given` leaves of the outcome, of the treatment, and of each column that stands for an instrument."""
        design = Design(self._units.sample.variables[name] for name in instruments)
        history, within = tuple(given), self.sparse(given)

        def left(fits: Fits) -> Array:
            columns = [*fits.table([self._outcome, self._treatment]).T, *design.expand(fits.table(instruments)).T]
            models = [Regression(name, history, within=within) for name in (self._outcome, self._treatment)]
            models += [Regression(name, history, after=i + 1, within=within) for i, name in enumerate(design.labels)]
            return np.array([column - fits.mean(model, column, {}) for model, column in zip(models, columns)]).T

        values = self._everywhere(left)
        return Residuals(values - self._units.mean(values), np.ones(len(values)), 1)

    def arm(self, level: float, given: Sequence[str]) -> tuple[Score, Array | float]:
        """The rows' scores for one level of the treatment, and their chances of it."""
        plan = drawn_at(self._outcome, [tuple(given)], [((self._treatment, level),)])
        return self._everywhere(lambda fits: (score(plan, fits), product(fits, plan.steps[0].below)))

    def _everywhere(self, compute: Callable[[Fits], T]) -> T:
        learned = compute(self._learning)  # this fits the models
        return learned if self._learning.whole else compute(self._learning.on_blocks()(self._units.rows))
