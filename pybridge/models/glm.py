"""Generalised linear models, by Newton's method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array, Mask
from pybridge.errors import DataError
from pybridge.models.basis import Basis, combine
from pybridge.models.design import with_intercept
from pybridge.models.families import BINOMIAL, NORMAL, Family, Multinomial, Normal, Poisson
from pybridge.models.least_squares import invert

_MAX_STEPS = 100


class GlmFit(NamedTuple):
    """`coefficients` has a column for each linear predictor, and the information takes them column after column.

    `separated` marks the rows that the model predicts perfectly, so that some coefficient has no finite value.
    """

    coefficients: Array
    inverse_information: Array
    separated: Mask


def fit_glm(x: Array, y: NDArray[Any], family: Family, weights: Array | None = None, firth: bool = False) -> GlmFit:
    """Fit `y` on the columns `x`, which include the intercept and are near orthonormal, as `span` makes them.

    A normal family's information is for a variance of 1. `firth` is for the binomial family.
    """
    targets = family.targets(y)
    if firth and family != BINOMIAL:
        raise ValueError("Firth's penalty is for the binomial family.")
    if isinstance(family, Normal):
        weighted = x if weights is None else x * weights[:, None]
        gram = weighted.T @ x
        inverse = invert(gram, [f"x{j}" for j in range(x.shape[1])])
        return GlmFit(np.linalg.solve(gram, weighted.T @ targets).astype(float), inverse, np.zeros(len(x), bool))
    w = np.ones(len(x)) if weights is None else weights
    return _firth(x, targets, w) if firth else _newton(x, targets, family, w)


def _newton(x: Array, targets: Array, family: Poisson | Multinomial, w: Array) -> GlmFit:
    def evaluate(coefficients: Array) -> tuple[Array, float]:
        eta = combine(x, coefficients)
        mean, cumulant = family.moments(eta)
        return mean, float(((targets * eta).sum(axis=1) - cumulant) @ w)

    predictors = range(targets.shape[1])
    coefficients = np.zeros((x.shape[1], len(predictors)))
    if not coefficients.size:
        return GlmFit(coefficients, np.zeros((0, 0)), np.zeros(len(x), bool))
    mean, reached = evaluate(coefficients)
    for _ in range(_MAX_STEPS):
        score = (((targets - mean).T * w) @ x).ravel()
        blocks = [[(x.T * (w * family.covariance(mean, j, k))) @ x for k in predictors] for j in predictors]
        inverse = np.linalg.inv(np.block(blocks) + 1e-14 * w.sum() * np.eye(len(score)))
        step = (inverse @ score).reshape(len(predictors), -1).T
        if step.T.ravel() @ score < 1e-11 * w.sum():
            # At a finite maximum the last step is tiny; under separation it still moves log odds by about 1.
            return GlmFit(coefficients + step, inverse, np.abs(combine(x, step)).max(axis=1) > 0.1)
        for _ in range(60):
            mean, likelihood = evaluate(coefficients + step)
            if likelihood >= reached - 1e-14 * abs(reached):
                break
            step /= 2
        coefficients, reached = coefficients + step, likelihood
    raise DataError(f"A model ({family.name}) did not converge. Check for extreme values, or merge rare categories.")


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
