"""A generalised linear model for one factor of a formula, and the values that it lets a variable take."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.errors import DataError
from pybridge.models.basis import Basis, combine
from pybridge.models.families import NORMAL, Family, Multinomial
from pybridge.models.glm import fit_glm
from pybridge.models.least_squares import require_rows
from pybridge.models.predictors import FormulaTerms, MainEffects

MAX_COEFFICIENTS = 5_000
_gauss_hermite = cache(np.polynomial.hermite_e.hermegauss)


class Branches(NamedTuple):
    """The values that can follow each row. The last two axes are row and branch."""

    values: Array  # one table for each variable
    weights: Array
    scores: Array  # the derivative of the log density by each linear predictor, and by a normal's log spread


class _Factor:
    """The fitted distribution of some variables given `parents`."""

    family: Family

    def __init__(self, name: str, terms: MainEffects | FormulaTerms, parents: Array, weights: Array, n: float) -> None:
        self.name, self.terms, self._weights = name, terms, weights / weights.sum()
        columns = terms(parents)
        self._basis = Basis(columns, self._weights, terms.labels, name)
        self._x = self._basis(columns)
        self.width = self._x.shape[1]
        require_rows(n, self.width, name)
        self._small_sample = (n / (n - self.width)) ** 0.5

    def _fit(self, y: Array | Index) -> None:
        self._coefficients, self._inverse, separated = fit_glm(self._x, y, self.family, self._weights)
        self._residuals = self.family.targets(y) - self.family.moments(combine(self._x, self._coefficients))[0]
        self.separated = int(separated.sum())

    def inputs(self, parents: Array, used: Array) -> Array:
        """The model's columns at new values of the parents; `used` is each row's weight."""
        return self._basis(self.terms(parents), used)

    def influence(self, gradient: Array) -> Array:
        """Each fitted row's influence on a quantity with this gradient.

        The gradient has a row for each score, a column for each input, and a last column for a constant input.
        """
        direction = (self._inverse @ gradient[:, :-1].ravel()).reshape(self._coefficients.shape[::-1])
        total: Array = (combine(self._x, direction.T) * self._residuals).sum(axis=1) * self._small_sample
        return total


class NormalFactor(_Factor):
    family = NORMAL

    def fit(self, response: Array) -> NormalFactor:
        self._origin = float(response[:, 0] @ self._weights) * self._basis.has_intercept
        self._fit(response[:, 0] - self._origin)
        variance = float(self._residuals[:, 0] ** 2 @ self._weights)
        self._spread = max(variance**0.5, 1e-7 * float(response.std()), 1e-150)
        return self

    def _at(self, x: Array, z: Array, weights: Array) -> Branches:
        values = self._origin + x @ self._coefficients + self._spread * z
        z = np.broadcast_to(z, values.shape)
        return Branches(values[None], np.broadcast_to(weights, values.shape), np.array([z / self._spread, z * z - 1]))

    def branches(self, x: Array, count: int) -> Branches:
        """`count` quadrature nodes."""
        nodes, weights = _gauss_hermite(count)
        return self._at(x, nodes, weights / weights.sum())

    def draw(self, x: Array, uniform: Array) -> Branches:
        """One value for each row, by its quantile."""
        from scipy.special import ndtri

        return self._at(x, ndtri(np.clip(uniform, 1e-16, 1 - 1e-16))[:, None], np.ones(1))

    def pinned(self, x: Array, value: float) -> Branches:
        """The one branch `value`, weighted by its density up to a constant."""
        z = (value - self._origin - x @ self._coefficients) / self._spread
        return self._at(x, z, np.exp(-z * z / 2))

    def influence(self, gradient: Array) -> Array:
        on_spread: Array = ((self._residuals[:, 0] / self._spread) ** 2 - 1) / 2 * self._small_sample
        return super().influence(gradient[:1]) + on_spread * float(gradient[1, -1])


class LevelFactor(_Factor):
    """One discrete variable, or the joint levels of a small block."""

    family: Multinomial

    def fit(self, response: Array) -> LevelFactor:
        codes = response.astype(np.intp)
        shape = tuple(codes.max(axis=0) + 1)
        cells, classes = np.unique(np.ravel_multi_index(tuple(codes.T), shape), return_inverse=True)
        self._levels = np.array(np.unravel_index(cells, shape), dtype=float)
        self.family = Multinomial(len(cells))
        if (size := (len(cells) - 1) * self.width) > MAX_COEFFICIENTS:
            raise DataError(
                f"The model for {self.name!r} would have {size:,} coefficients; the limit "
                f"is {MAX_COEFFICIENTS:,}. Merge levels."
            )
        self._fit(classes)
        return self

    def _at(self, p: Array, classes: Index, weights: Array) -> Branches:
        scores = (classes == np.arange(1, self.family.classes)[:, None, None]) - p.T[1:, :, None]
        return Branches(self._levels[:, classes], weights, scores)

    def branches(self, x: Array, count: int) -> Branches:
        p = self.family.probabilities(combine(x, self._coefficients))
        return self._at(p, np.broadcast_to(np.arange(self.family.classes), p.shape), p)

    def draw(self, x: Array, uniform: Array) -> Branches:
        p = self.family.probabilities(combine(x, self._coefficients))
        classes = (p.cumsum(axis=1)[:, :-1] < uniform[:, None]).sum(axis=1, keepdims=True)
        return self._at(p, classes, np.ones(classes.shape))


Factor = NormalFactor | LevelFactor
