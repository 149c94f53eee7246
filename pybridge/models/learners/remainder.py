"""What a fit's plain terms leave unexplained, for searches that try many columns by least squares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.models.learners.features import Feature
from pybridge.models.learners.ridge import Ridge


class Found(NamedTuple):
    """Features, and the degrees of freedom that went into their shapes."""

    features: Sequence[Feature]
    freedom: float


class Fitted(NamedTuple):
    coefficients: Array
    residuals: Array
    misfit: float
    dispersion: float


class Remainder:
    """Newton's working residuals of `fit`. Its terms are fitted again, with their penalties, beside any new columns."""

    def __init__(self, fit: Ridge, goal: float) -> None:
        rows, self._fit, self.weights = fit.training, fit, fit.working_weights
        self._target = (rows.target - fit.mean) / np.maximum(fit.variance, 1e-3)
        repeats = rows.design_effect((self.weights * self._target)[:, None])
        self._shares = self.weights * rows.unit_weights * (repeats / rows.weights.sum())
        self._plain = fit.solution.centred(fit.x, rows.levels)
        self._goal = goal / fit.misfit * float(self.weights @ self._target**2)

    def is_hopeless(self, before: Fitted, after: Fitted, more: int) -> bool:
        """Whether so many `more` gains like this one would still leave a misfit above the goal."""
        return after.misfit - more * (before.misfit - after.misfit) > self._goal

    def left(self, x: Array) -> Array:
        """The columns, less their fit by the plain terms."""
        solution, levels = self._fit.solution, self._fit.training.levels
        left = x - self._plain @ (solution.inverse @ (self._plain.T @ (x * self.weights[:, None])))
        if levels.size and x.size:
            left -= levels.spread(levels.sums(x, self.weights) / solution.level_precision[:, None])
        return np.asarray(left)

    def fit(self, x: Array) -> Fitted:
        left, weighted = self.left(x), x.T * self.weights
        gram = weighted @ left + 1e-8 * self.weights.sum() * np.eye(x.shape[1])
        coefficients = np.asarray(np.linalg.solve(gram, weighted @ self._target), float)
        residuals = self._target - left @ coefficients
        misfit = float(self.weights @ self._target**2 - coefficients @ weighted @ self._target)
        return Fitted(coefficients, residuals, misfit, float(self._shares @ residuals**2))
