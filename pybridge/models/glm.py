"""Generalised linear models, by Newton's method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import take_rows
from pybridge.errors import DataError
from pybridge.inference.group_sums import sum_by
from pybridge.models.absorbing import level_means
from pybridge.models.basis import Basis, combine
from pybridge.models.design import with_intercept
from pybridge.models.families import BINOMIAL, NORMAL, Family, Multinomial, Normal
from pybridge.models.information import Information, information
from pybridge.models.least_squares import invert
from pybridge.progress import tick

_MAX_STEPS = 100
_NEVER = 1e-12


class GlmFit(NamedTuple):
    """`coefficients` has a column for each linear predictor, and the information takes them column after column.

    `separated` marks the rows that the model predicts perfectly, so that some coefficient has no finite value.
    """

    coefficients: Array
    information: Information
    separated: Mask
    intercepts: Array
    """A row for each level, if there are levels."""

    @property
    def inverse_information(self) -> Array:
        return self.information.inverse

    def predictors(self, x: Array, levels: Index | None = None) -> Array:
        return _predictors(x, self.coefficients, levels, self.intercepts)


def fit_glm(
    x: Array,
    y: NDArray[Any],
    family: Family,
    weights: Array | None = None,
    firth: bool = False,
    *,
    levels: Index | None = None,
    ridge: float = 0.0,
    tolerance: float = 1e-11,
) -> GlmFit:
    """Fit `y` on the columns `x`, which include the intercept and are near orthonormal, as `span` makes them.

    With `levels`, each level has an intercept of its own, and `x` has none and is centred within the levels.
    A normal family's information is for a variance of 1. `firth` is for the binomial family without levels.
    `ridge` times half the squared coefficients is taken off the mean log likelihood, whose `tolerance` ends the fit.
    """
    targets = family.targets(y)
    if firth and (family != BINOMIAL or levels is not None):
        raise ValueError("Firth's penalty is for the binomial family without levels.")
    if isinstance(family, Normal) and levels is None and not ridge:
        weighted = x if weights is None else x * weights[:, None]
        gram = weighted.T @ x
        inverse = Information(invert(gram, [f"x{j}" for j in range(x.shape[1])]), *np.zeros((2, 0, 1, 1)))
        coefficients = np.linalg.solve(gram, weighted.T @ targets).astype(float)
        return GlmFit(coefficients, inverse, np.zeros(len(x), bool), np.zeros((0, 1)))
    w = np.ones(len(x)) if weights is None else weights
    return _firth(x, targets, w) if firth else _newton(x, targets, family, w, levels, ridge, tolerance)


def _predictors(x: Array, coefficients: Array, levels: Index | None, intercepts: Array) -> Array:
    return combine(x, coefficients) if levels is None else combine(x, coefficients) + take_rows(intercepts, levels)


def _newton(
    x: Array,
    targets: Array,
    family: Family,
    w: Array,
    levels: Index | None = None,
    ridge: float = 0.0,
    tolerance: float = 1e-11,
) -> GlmFit:
    def evaluate(coefficients: Array, intercepts: Array) -> tuple[Array, float]:
        eta = _predictors(x, coefficients, levels, intercepts)
        mean, cumulant = family.moments(eta)
        penalty = ridge * total * (coefficients**2).sum() / 2
        return mean, float((np.einsum("ij,ij->i", targets, eta) - cumulant) @ w - penalty)

    count, total = targets.shape[1], float(w.sum())
    coefficients, (intercepts, pure) = np.zeros((x.shape[1], count)), _first_intercepts(targets, family, w, levels)
    if not (coefficients.size or intercepts.size):
        return GlmFit(coefficients, Information(np.zeros((0, 0)), *np.zeros((2, 0, 0, 0))), pure, intercepts)
    mean, reached = evaluate(coefficients, intercepts)
    for _ in range(_MAX_STEPS):
        tick("fitting a model")
        residuals = (targets - mean) * w[:, None]
        score = (residuals.T @ x - ridge * total * coefficients.T).ravel()
        by_level = intercepts if levels is None else sum_by(levels, residuals, len(intercepts))
        inverse = information(x, mean, family, w, levels, (ridge + 1e-14) * total)
        flat, shifts = (part[..., 0] for part in inverse.solve(score[:, None], by_level[..., None]))
        step, gain = flat.reshape(count, -1).T, flat @ score + (shifts * by_level).sum()
        if abs(gain) < tolerance * total:
            # At a finite maximum the last step is tiny; under separation it still moves log odds by about 1.
            moving = np.abs(_predictors(x, step, levels, shifts)).max(axis=1) > 0.1
            moving &= not isinstance(family, Normal)
            return GlmFit(coefficients + step, inverse, pure | moving, intercepts + shifts)
        for _ in range(60):
            mean, likelihood = evaluate(coefficients + step, intercepts + shifts)
            if likelihood >= reached - 1e-14 * abs(reached):
                break
            step, shifts = step / 2, shifts / 2
        coefficients, intercepts, reached = coefficients + step, intercepts + shifts, likelihood
        if isinstance(family, Normal):
            return GlmFit(coefficients, inverse, pure, intercepts)
    raise DataError(f"A model ({family.name}) did not converge. Check for extreme values, or merge rare categories.")


def _first_intercepts(targets: Array, family: Family, w: Array, levels: Index | None) -> tuple[Array, Mask]:
    """Each level's own best fit, and the rows of those that lack a class. Starting there spares them many steps."""
    if levels is None:
        return np.zeros((0, targets.shape[1])), np.zeros(len(w), bool)
    means = level_means(targets, levels, w)
    if isinstance(family, Normal):
        return means, np.zeros(len(w), bool)
    first = 1 - means.sum(axis=1, keepdims=True) if isinstance(family, Multinomial) else np.ones((len(means), 1))
    pure = np.minimum(means.min(axis=1), first[:, 0]) < _NEVER
    return np.log(np.maximum(means, _NEVER) / np.maximum(first, _NEVER)), pure[levels]


def _firth(x: Array, targets: Array, w: Array) -> GlmFit:
    """Firth's (1993) finite estimate: each row also counts, by half its leverage, as a 0 and as a 1."""
    coefficients = np.zeros((x.shape[1], 1))
    for _ in range(50):
        weighted = x.T * (w * BINOMIAL.covariance(BINOMIAL.moments(x @ coefficients)[0], 0, 0))
        leverage = np.einsum("ji,ji->i", weighted, np.linalg.solve(weighted @ x, x.T))
        shares = (w * targets[:, 0] + leverage / 2) / np.maximum(w + leverage, 1e-300)
        fit = _newton(x, shares[:, None], BINOMIAL, w + leverage)
        previous, coefficients = coefficients, fit.coefficients
        if np.abs(coefficients - previous).max() < 1e-6:
            break
    return fit


@dataclass
class GLM:
    """A `Regressor`, or with a multinomial family a `Classifier`, on an intercept and any columns.

    `labels` and `response` name the columns and `y` in messages.
    """

    family: Family = NORMAL
    labels: Sequence[str] = ()
    response: str = "y"

    def fit(self, X: Array, y: NDArray[Any], sample_weight: Array | None = None) -> Self:
        x, weights = with_intercept(X), np.ones(len(X)) if sample_weight is None else sample_weight
        labels = ["Intercept", *(self.labels or (f"x{j}" for j in range(X.shape[1])))]
        self._basis = Basis(x, weights, labels, self.response)
        self._coefficients = fit_glm(self._basis(x), y, self.family, weights).coefficients
        return self

    def predict(self, X: Array) -> NDArray[Any]:
        """Each row's mean, or its likeliest class."""
        if isinstance(self.family, Multinomial):
            return np.asarray(self.predict_proba(X).argmax(axis=1))
        return self.family.moments(self._linear_predictors(X))[0][:, 0]

    def predict_proba(self, X: Array) -> Array:
        if not isinstance(self.family, Multinomial):
            raise TypeError("Only a multinomial family has classes. Use predict().")
        return self.family.probabilities(self._linear_predictors(X))

    def _linear_predictors(self, X: Array) -> Array:
        return combine(self._basis(with_intercept(X)), self._coefficients)
