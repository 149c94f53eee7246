"""Logistic regression, binary and multinomial, by Newton's method."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array
from pybridge.errors import DataError

_MAX_STEPS = 100


class LogisticFit(NamedTuple):
    """`separated` marks the rows that the model predicts perfectly, so that some coefficient has no finite value."""

    coefficients: Array
    inverse_information: Array
    separated: NDArray[np.bool_]


def class_probabilities(scores: Array) -> Array:
    """The probability of each class, from the log odds of the others against the first."""
    top = np.maximum(scores.max(axis=0, initial=0), 0)
    odds: Array = np.exp(np.vstack([-top, scores - top]))
    odds /= odds.sum(axis=0)
    return odds


def fit_logistic(x: Array, y: NDArray[Any], weights: Array | None = None) -> LogisticFit:
    """Fit 0/1 values. `x` has one line for each column, the intercept included, centred, scaled and of full rank."""
    fit = fit_multinomial(x, y, 2, weights)
    return fit._replace(coefficients=fit.coefficients[0])


def fit_multinomial(x: Array, y: NDArray[Any], classes: int, weights: Array | None = None) -> LogisticFit:
    """Fit classes 0, 1, ...; the coefficients have one line for each class after the first."""
    w = np.ones(x.shape[1]) if weights is None else weights
    is_class = y == np.arange(classes)[:, None]
    others, width = classes - 1, len(x)

    def log_likelihood(p: Array) -> float:
        return float(np.log(np.maximum((p * is_class).sum(axis=0), 1e-300)) @ w)

    coefficients = np.zeros((others, width))
    p = class_probabilities(coefficients @ x)
    reached = log_likelihood(p)
    for _ in range(_MAX_STEPS):
        score = (((is_class - p)[1:] * w) @ x.T).ravel()
        information = np.block(
            [[(x * (w * p[j] * ((j == k) - p[k]))) @ x.T for k in range(1, classes)] for j in range(1, classes)]
        )
        inverse = np.linalg.inv(information + 1e-14 * w.sum() * np.eye(len(score)))
        step = (inverse @ score).reshape(others, width)
        if step.ravel() @ score < 1e-11 * w.sum():
            # At a finite maximum the last step is tiny; under separation it still moves log odds by about 1.
            return LogisticFit(coefficients + step, inverse, np.abs(step @ x).max(axis=0) > 0.1)
        for _ in range(30):
            p = class_probabilities((coefficients + step) @ x)
            if (likelihood := log_likelihood(p)) >= reached:
                break
            step /= 2
        coefficients, reached = coefficients + step, likelihood
    raise DataError("A logistic model did not converge. Check for extreme values, or merge rare categories.")
