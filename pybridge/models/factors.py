"""A generalised linear model for one factor of a formula, and the values that it lets a variable take."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import take_rows
from pybridge.errors import DataError
from pybridge.inference.held_out import Regression
from pybridge.models.absorbing import level_means, within_levels
from pybridge.models.basis import Basis
from pybridge.models.families import NORMAL, Family, Multinomial
from pybridge.models.glm import fit_glm
from pybridge.models.least_squares import require_rows
from pybridge.models.predictors import FormulaTerms, MainEffects

MAX_COEFFICIENTS = 5_000
_LEAST_VARIANCE = 1e-5  # of a row that is predicted perfectly, so that its leverage can still be found
_gauss_hermite = cache(np.polynomial.hermite_e.hermegauss)


class Branches(NamedTuple):
    """The values that can follow each row. The last two axes are row and branch."""

    values: Array  # one table for each variable
    weights: Array
    scored: Callable[[Array], Array]
    """Sums tables over the branches, times the log density's derivative by each linear predictor (and log spread)."""


class Inputs(NamedTuple):
    """A model's columns in some rows, and the rows' levels of its absorbed variable."""

    x: Array
    levels: Index | None


class _Factor:
    """The fitted distribution of some variables given `parents`.

    With `absorbed`, the last parent is that variable. It is not in `terms`: each of its levels has an intercept.
    """

    family: Family

    def __init__(
        self,
        name: str,
        terms: MainEffects | FormulaTerms,
        parents: Array,
        weights: Array,
        n: float,
        absorbed: str | None = None,
    ) -> None:
        self.name, self.terms, self._weights, self._absorbed = name, terms, weights / weights.sum(), absorbed
        self._level_means = np.zeros((0, 0))
        if absorbed:
            levels = parents[:, -1].astype(np.intp)
            self._level_means = level_means(terms(parents[:, :-1]), levels, weights)
            self._seen = np.append(np.bincount(levels) > 0, False)
        columns, levels_or_none = self._columns(parents, None)
        self._basis = Basis(columns, self._weights, terms.labels, name)
        self.fitted = Inputs(self._basis(columns), levels_or_none)
        self.width = self.fitted.x.shape[1]
        require_rows(n, self.width + (int(self._seen.sum()) if absorbed else 0), name)

    def _columns(self, parents: Array, used: Array | None) -> Inputs:
        if not self._absorbed:
            return Inputs(self.terms(parents), None)
        levels = parents[:, -1].astype(np.intp)
        if used is not None and (used[~self._seen.take(levels, mode="clip")] > 1e-9).any():
            raise DataError(
                f"Positivity fails in the model for {self.name!r}: it needs a level of {self._absorbed!r} that none "
                "of its rows has. Merge levels, or simplify the model."
            )
        levels = levels.clip(max=len(self._level_means) - 1)
        return Inputs(self.terms(parents[:, :-1]) - take_rows(self._level_means, levels), levels)

    def _fit(self, y: Array | Index) -> None:
        self._glm = fit_glm(self.fitted.x, y, self.family, self._weights, levels=self.fitted.levels)
        self._mean = self.family.moments(self._glm.predictors(*self.fitted))[0]
        self.residuals = self.family.targets(y) - self._mean
        self.separated = int(self._glm.separated.sum())

    def inputs(self, parents: Array, used: Array) -> Inputs:
        """The model's columns at new values of the parents; `used` is each row's weight."""
        columns, levels = self._columns(parents, used)
        return Inputs(self._basis(columns, used), levels)

    def gradient(self, inputs: Inputs, by_row: Array) -> Array:
        """Sum derivatives by the rows' linear predictors: for each coefficient, each level, and a constant input."""
        parts = [by_row @ inputs.x, by_row.sum(axis=-1, keepdims=True)]
        if inputs.levels is not None:
            sums = [
                np.bincount(inputs.levels, row, len(self._level_means)) for row in by_row.reshape(-1, len(inputs.x))
            ]
            parts.insert(1, np.reshape(sums, (*by_row.shape[:-1], -1)))
        return np.concatenate(parts, axis=-1)

    def directions(self, gradients: Array) -> list[tuple[Array, Array]]:
        """For quantities with these gradients, what multiplies each linear predictor's residual in the influence.

        That is a linear function of the inputs: its coefficients and its intercepts, a column for each quantity.
        """
        count = self.residuals.shape[1]
        by_predictor = gradients[:, :count, :-1].transpose(1, 2, 0)
        on_inputs, on_levels = self._glm.information.solve(
            by_predictor[:, : self.width].reshape(-1, len(gradients)), by_predictor[:, self.width :].swapaxes(0, 1)
        )
        return [(on_inputs[k * self.width : (k + 1) * self.width], on_levels[:, k].copy("F")) for k in range(count)]

    def regression(self, k: int) -> Regression:
        """The weighted least-squares step that the fit of linear predictor k ends in."""
        precision = np.maximum(self.family.covariance(self._mean, k, k), _LEAST_VARIANCE)
        x, levels = self.fitted
        x = x if levels is None else within_levels(x, levels, self._weights * precision)
        return Regression(x, (self.residuals[:, k] / precision)[:, None], levels, precision)


class NormalFactor(_Factor):
    family = NORMAL

    def fit(self, response: Array) -> NormalFactor:
        self._origin = float(response[:, 0] @ self._weights) * bool(self._basis.has_intercept or self._absorbed)
        self._fit(response[:, 0] - self._origin)
        variance = float(self.residuals[:, 0] ** 2 @ self._weights)
        self._spread = max(variance**0.5, 1e-7 * float(response.std()), 1e-150)
        return self

    def _at(self, mean: Array, z: Array, weights: Array) -> Branches:
        values = self._origin + mean + self._spread * z
        z = np.broadcast_to(z, values.shape)
        scored = partial(np.einsum, "spb,fpb->fsp", np.array([z / self._spread, z * z - 1]))
        return Branches(values[None], np.broadcast_to(weights, values.shape), scored)

    def branches(self, inputs: Inputs, count: int) -> Branches:
        """`count` quadrature nodes."""
        nodes, weights = _gauss_hermite(count)
        return self._at(self._glm.predictors(*inputs), nodes, weights / weights.sum())

    def draw(self, inputs: Inputs, uniform: Array) -> Branches:
        """One value for each row, by its quantile."""
        from scipy.special import ndtri

        return self._at(self._glm.predictors(*inputs), ndtri(np.clip(uniform, 1e-16, 1 - 1e-16))[:, None], np.ones(1))

    def pinned(self, inputs: Inputs, value: float) -> Branches:
        """The one branch `value`, weighted by its density up to a constant."""
        mean = self._glm.predictors(*inputs)
        z = (value - self._origin - mean) / self._spread
        return self._at(mean, z, np.exp(-z * z / 2))

    def on_spread(self) -> Array:
        """Each fitted row's influence on the log of the spread."""
        return np.asarray(((self.residuals[:, 0] / self._spread) ** 2 - 1) / 2)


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

    def branches(self, inputs: Inputs, count: int) -> Branches:
        p = self.family.probabilities(self._glm.predictors(*inputs))

        def scored(tables: Array) -> Array:
            return np.asarray(tables.swapaxes(1, 2)[:, 1:] - p.T[1:] * (tables @ np.ones(tables.shape[2]))[:, None])

        return Branches(np.broadcast_to(self._levels[:, None], (len(self._levels), *p.shape)), p, scored)

    def draw(self, inputs: Inputs, uniform: Array) -> Branches:
        p = self.family.probabilities(self._glm.predictors(*inputs))
        classes = (p.cumsum(axis=1)[:, :-1] < uniform[:, None]).sum(axis=1, keepdims=True)
        scores = (np.arange(1, self.family.classes)[:, None] == classes.T) - p.T[1:]
        return Branches(self._levels[:, classes], np.ones(classes.shape), lambda tables: tables.swapaxes(1, 2) * scores)


Factor = NormalFactor | LevelFactor
