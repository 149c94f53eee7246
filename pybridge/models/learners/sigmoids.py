"""Sigmoids of weighted sums of the variables, as in a small neural network. They are added one at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array
from pybridge.models.basis import span
from pybridge.models.learners.covariates import Covariate
from pybridge.models.learners.features import Feature, Joined, Table
from pybridge.models.learners.remainder import Found, Remainder

_MAX_SIGMOIDS, _MAX_STEPS = 6, 12
_CUTS = np.linspace(-1.5, 1.5, 7)


@dataclass(frozen=True, eq=False)
class Sigmoid:
    """The hyperbolic tangent of a weighted sum of the `source`'s columns. The first of the `weights` is a constant."""

    source: Feature
    weights: Array
    width = 1

    def evaluate(self, table: Table) -> Array:
        return np.asarray(np.tanh(self.weights[0] + table[self.source] @ self.weights[1:, None]))


def find_sigmoids(table: Table, covariates: Sequence[Covariate], remainder: Remainder) -> Found:
    """Add sigmoids while each explains clearly more than its weights would by chance."""
    lines = Joined(tuple(c.line for c in covariates))
    x = np.column_stack([np.ones(table.size), table[lines]])
    weights, fitted = np.empty((x.shape[1], 0)), remainder.fit(x[:, :0])
    while weights.shape[1] < _MAX_SIGMOIDS:
        wider = _turned(x, np.column_stack([weights, _start(x, fitted.residuals, remainder)]), remainder)
        better = remainder.fit(np.tanh(x @ wider))
        if fitted.misfit - better.misfit < (3 * x.shape[1] + 10) * better.dispersion:
            break
        if remainder.is_hopeless(fitted, better, 4):
            return Found([], 0)
        weights, fitted = wider, better
    return Found([Sigmoid(lines, column) for column in weights.T], weights.size)


def _start(x: Array, residuals: Array, remainder: Remainder) -> Array:
    """The best of a few cuts along the directions in which the residuals bend, or in which the plain terms rise."""
    lines, scores = x[:, 1:], remainder.weights * residuals
    whiten = span(lines, remainder.weights, 1e-3).whiten
    white = lines @ whiten
    bends = np.linalg.eigh((white.T * scores) @ white)[1]
    twist = (scores * np.einsum("ij,ij->i", white, white)) @ white  # a sigmoid through the middle has no net bend
    directions = whiten @ np.column_stack([bends[:, [0, -1]], twist / (np.linalg.norm(twist) + 1e-300)])
    tried = 2 * np.array([[cut, *direction] for direction in directions.T for cut in _CUTS]).T
    columns = np.tanh(x @ tried)
    information = remainder.weights @ (columns * remainder.left(columns))
    return np.asarray(tried[:, np.argmax((scores @ columns) ** 2 / (information + 1e-6 * remainder.weights.sum()))])


def _turned(x: Array, weights: Array, remainder: Remainder) -> Array:
    """Levenberg and Marquardt's steps on all the weights."""
    fitted, damping, count = remainder.fit(columns := np.tanh(x @ weights)), 0.01, weights.shape[1]
    for _ in range(_MAX_STEPS):
        slopes = (1 - columns**2) * fitted.coefficients
        jacobian = np.column_stack([columns, (x[:, :, None] * slopes[:, None]).reshape(len(x), -1)])
        weighted = jacobian.T * remainder.weights
        gram, gradient = weighted @ remainder.left(jacobian), weighted @ fitted.residuals
        for _ in range(4):
            step = np.linalg.solve(gram + np.diag(damping * gram.diagonal() + 0.01 * fitted.dispersion), gradient)
            tried = weights + step[count:].reshape(weights.shape)
            if (better := remainder.fit(moved := np.tanh(x @ tried))).misfit < fitted.misfit:
                break
            damping *= 10
        if (gain := fitted.misfit - better.misfit) > 0:
            weights, columns, fitted, damping = tried, moved, better, damping / 10
        if gain < fitted.dispersion:
            break
    return weights
