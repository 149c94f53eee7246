"""A generalised linear model for one factor of a formula: normal, logistic or multinomial."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array
from pybridge.errors import DataError, listing
from pybridge.models.glm import class_probabilities, fit_multinomial
from pybridge.models.least_squares import require_rows
from pybridge.models.moments import Moments
from pybridge.models.predictors import FormulaTerms, MainEffects

MAX_COEFFICIENTS = 5_000
_gauss_hermite = cache(np.polynomial.hermite_e.hermegauss)


class Branches(NamedTuple):
    """The values that each particle can take next. The last two axes are particle and branch."""

    values: Array  # one line for each variable
    weights: Array
    scores: Array  # the derivative of the log density by each linear predictor, and by a normal's log spread


class Basis:
    """Uncorrelated, standardised combinations of a model's columns.

    Redundant columns are no fault in themselves. A prediction that depends on which of them is
    kept is: the data then hold no rows like it.
    """

    def __init__(self, lines: Array, weights: Array, labels: Sequence[str], response: str) -> None:
        self._labels, self._response = labels, response
        moments = Moments.of(lines.T, weights)
        spread = np.sqrt(np.maximum(moments.covariance.diagonal(), 0))
        constant = spread <= 1e-15 * np.abs(moments.mean)
        intercepts = np.flatnonzero(constant & (moments.mean != 0))
        self.has_intercept = bool(intercepts.size)
        self._centre = moments.mean * self.has_intercept
        self._centre[intercepts[:1]] = 0
        self._scale = np.where(constant, np.maximum(np.abs(moments.mean), 1), spread)
        weighted = self._standardise(lines) * np.sqrt(weights / weights.sum())
        _, sizes, directions = np.linalg.svd(np.linalg.qr(weighted.T, mode="r"))
        sizes = np.pad(sizes, (0, len(lines) - len(sizes)))
        # A column far from zero has lost digits, and its square can look redundant when it is not.
        remoteness = np.abs(directions) * (1 + np.abs(self._centre) / self._scale)
        seen = sizes > 2e-13 * remoteness.sum(axis=1)
        if remote := [label for label, size in zip(labels, remoteness[~seen].max(axis=0, initial=0)) if size > 30]:
            raise DataError(
                f"In the model for {response!r}, {listing(remote)} cannot be told from the other terms: they are "
                "collinear, or far from zero for their spread. Remove one, or subtract a typical value from the column."
            )
        self._whiten, self._unseen = directions[seen] / sizes[seen, None], directions[~seen]

    def _standardise(self, lines: Array) -> Array:
        return (lines - self._centre[:, None]) / self._scale[:, None]

    def __call__(self, lines: Array, used: Array | None = None) -> Array:
        standard = self._standardise(lines)
        if used is not None and self._unseen.size:
            beyond = np.abs(self._unseen @ standard)[:, used > 1e-9] > 1e-4
            if beyond.any():
                sizes = np.abs(self._unseen[beyond.any(axis=1)]).max(axis=0)
                involved = [label for label, size in zip(self._labels, sizes) if size > 1e-5 and label != "Intercept"]
                raise DataError(
                    f"Positivity fails in the model for {self._response!r}: {listing(involved)} are constant or "
                    "collinear in the data, but not under the intervention. Merge levels, or simplify the model."
                )
        whitened: Array = self._whiten @ standard
        return whitened


class Factor(ABC):
    """The fitted distribution of `response` given `parents`, both with one line for each variable."""

    family: str
    separated = 0

    def __init__(self, name: str, terms: MainEffects | FormulaTerms, parents: Array, weights: Array, n: float) -> None:
        self.name, self.terms, self._weights = name, terms, weights / weights.sum()
        lines = terms(parents)
        self._basis = Basis(lines, self._weights, terms.labels, name)
        self._x = self._basis(lines)
        self.width = len(self._x)
        require_rows(n, self.width, name)
        self._small_sample = (n / (n - self.width)) ** 0.5

    def inputs(self, parents: Array, used: Array) -> Array:
        """The model's columns at new values of the parents; `used` is each particle's weight."""
        return self._basis(self.terms(parents), used)

    @abstractmethod
    def branches(self, x: Array, count: int) -> Branches:
        """Every level, or `count` quadrature nodes."""

    @abstractmethod
    def draw(self, x: Array, uniform: Array) -> Branches:
        """One value for each particle, by its quantile."""

    @abstractmethod
    def influence(self, gradient: Array) -> Array:
        """Each fitted row's influence on a quantity with this gradient.

        The gradient has a line for each score, a column for each input, and a last column for a constant input.
        """


class NormalFactor(Factor):
    family = "linear, with normal errors"

    def fit(self, response: Array) -> NormalFactor:
        self._origin = float(response[0] @ self._weights) * self._basis.has_intercept
        self._coefficients = self._x @ ((response[0] - self._origin) * self._weights)
        self._residuals = response[0] - self._origin - self._coefficients @ self._x
        self._spread = max(float(self._residuals**2 @ self._weights) ** 0.5, 1e-7 * float(response.std()), 1e-150)
        return self

    def _at(self, x: Array, z: Array, weights: Array) -> Branches:
        values = (self._origin + self._coefficients @ x)[:, None] + self._spread * z
        z = np.broadcast_to(z, values.shape)
        return Branches(values[None], np.broadcast_to(weights, values.shape), np.array([z / self._spread, z * z - 1]))

    def branches(self, x: Array, count: int) -> Branches:
        nodes, weights = _gauss_hermite(count)
        return self._at(x, nodes, weights / weights.sum())

    def draw(self, x: Array, uniform: Array) -> Branches:
        from scipy.special import ndtri

        return self._at(x, ndtri(np.clip(uniform, 1e-16, 1 - 1e-16))[:, None], np.ones(1))

    def pinned(self, x: Array, value: float) -> Branches:
        """The one branch `value`, weighted by its density up to a constant."""
        z = (value - self._origin - self._coefficients @ x)[:, None] / self._spread
        return self._at(x, z, np.exp(-z * z / 2))

    def influence(self, gradient: Array) -> Array:
        on_spread = ((self._residuals / self._spread) ** 2 - 1) / 2
        total: Array = (
            (gradient[0, :-1] @ self._x) * self._residuals + gradient[1, -1] * on_spread
        ) * self._small_sample
        return total


class LevelFactor(Factor):
    """One discrete variable, or the joint levels of a small block."""

    def fit(self, response: Array) -> LevelFactor:
        codes = response.astype(np.intp)
        shape = tuple(codes.max(axis=1) + 1)
        cells, classes = np.unique(np.ravel_multi_index(tuple(codes), shape), return_inverse=True)
        self.levels = np.array(np.unravel_index(cells, shape), dtype=float)
        self.count = self.levels.shape[1]
        self.family = "logistic" if self.count <= 2 else "multinomial logistic"
        if (self.count - 1) * self.width > MAX_COEFFICIENTS:
            raise DataError(
                f"The model for {self.name!r} would have {(self.count - 1) * self.width:,} coefficients; the limit "
                f"is {MAX_COEFFICIENTS:,}. Merge levels."
            )
        self._coefficients, self._inverse = np.zeros((0, self.width)), np.zeros((0, 0))
        if self.count > 1:
            self._coefficients, self._inverse, perfect = fit_multinomial(self._x, classes, self.count, self._weights)
            self.separated = int(perfect.sum())
        is_class = classes == np.arange(self.count)[:, None]
        self._residuals = (is_class - class_probabilities(self._coefficients @ self._x))[1:]
        return self

    def _at(self, p: Array, classes: NDArray[Any], weights: Array) -> Branches:
        scores = (classes == np.arange(self.count)[:, None, None]) - p[:, :, None]
        return Branches(self.levels[:, classes], weights, scores[1:])

    def branches(self, x: Array, count: int) -> Branches:
        p = class_probabilities(self._coefficients @ x)
        return self._at(p, np.broadcast_to(np.arange(self.count), p.T.shape), p.T)

    def draw(self, x: Array, uniform: Array) -> Branches:
        p = class_probabilities(self._coefficients @ x)
        return self._at(p, (p.cumsum(axis=0)[:-1] < uniform).sum(axis=0)[:, None], np.ones((len(uniform), 1)))

    def influence(self, gradient: Array) -> Array:
        direction = (self._inverse @ gradient[:, :-1].ravel()).reshape(-1, self.width)
        total: Array = ((direction @ self._x) * self._residuals).sum(axis=0) * self._small_sample
        return total
