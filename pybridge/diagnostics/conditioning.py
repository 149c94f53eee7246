"""Removing from variables what a set of others, discrete or continuous, says about them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array
from pybridge.errors import DataError
from pybridge.models.families import Multinomial
from pybridge.models.glm import fit_glm

MAX_COEFFICIENTS = 1_500
_MOST_TERMS = 100
_ROWS_PER_TERM = 15
_TOLERANCE = 1e-10


class Conditioning:
    """Weighted least squares within the cells of the discrete variables, on a polynomial in the continuous ones.

    `discrete` holds the indicator lines of each discrete variable, and `continuous` standardised
    lines. Where cells alone cannot give the mean of a `category` (its name and indicators), the
    model takes in a multinomial logit. `copies` is how many observations each row stands for.
    """

    def __init__(
        self,
        discrete: Sequence[Array],
        continuous: Array,
        category: tuple[str, Array] | None,
        weights: Array,
        copies: Array,
    ) -> None:
        self.weights, n = weights, float(copies.sum())
        indicators = np.concatenate([continuous[:0], *discrete])
        self.cells = _cells(discrete, len(weights))
        saturated = self.cells.max() < n / 2
        if not saturated:
            self.cells = np.zeros_like(self.cells)
        self._cell_weights = np.bincount(self.cells, weights)
        terms = _terms(indicators, continuous, self.cells, min(n / _ROWS_PER_TERM, _MOST_TERMS))
        self.probabilities = None
        if category and (len(continuous) or not saturated):
            linear = np.concatenate([np.ones((1, len(weights))), indicators, continuous])
            self.probabilities = p = _multinomial_logit(*category, np.concatenate([linear, terms]), weights)
            # With the fit's slopes among the terms, its estimation error is removed as well.
            terms = np.concatenate([terms, p, *(line * (1 - line) * linear for line in p)])
        if not saturated:
            terms = np.concatenate([terms, indicators])
        self._basis = _orthonormal(self._centred(terms), weights)
        leverage = (1 / self._cell_weights[self.cells] + (self._basis**2).sum(axis=0)) * weights / copies
        self.inflation: Array = np.where(leverage < 1 - 1e-8, 1 / np.maximum(1 - leverage, 1e-8), 0)
        """1 / (1 − leverage): what undoes the shrinking of a squared residual."""

    def by_cell(self, lines: Array) -> Array:
        """Each line's mean in each cell."""
        if len(self._cell_weights) == 1:
            return (lines @ self.weights / self._cell_weights)[:, None]
        sums = [np.bincount(self.cells, line * self.weights) for line in lines]
        return np.reshape(sums, (len(lines), len(self._cell_weights))) / self._cell_weights

    def _centred(self, lines: Array) -> Array:
        means = self.by_cell(lines)
        return lines - (means if means.shape[1] == 1 else means[:, self.cells])

    def residuals(self, lines: Array) -> Array:
        """Return the residuals of `lines`, scaled to a mean square of 1, or 0 where nothing is left."""
        left = self._centred(lines)
        left -= (left @ (self._basis * self.weights).T) @ self._basis
        size = np.sqrt((left * left) @ self.weights / self._cell_weights.sum())
        left *= np.where(size > _TOLERANCE, 1 / np.maximum(size, _TOLERANCE), 0)[:, None]
        return left


def _codes(indicators: Array) -> NDArray[np.intp]:
    return (np.arange(1, len(indicators) + 1) @ indicators).astype(np.intp)


def _cells(discrete: Sequence[Array], size: int) -> NDArray[np.intp]:
    cells = np.zeros(size, dtype=np.intp)
    for lines in discrete:
        cells = np.unique(cells * (len(lines) + 1) + _codes(lines), return_inverse=True)[1]
    return cells


def _terms(indicators: Array, continuous: Array, cells: NDArray[np.intp], most: float) -> Array:
    """The continuous variables, and then each further group of terms in them that the rows can afford."""
    count, size = len(continuous), cells.max() + 1
    if not count:
        return continuous
    terms = [continuous]
    if size > 1 and size * (count + 1) <= most:
        within = cells == np.arange(size)[:, None]
        terms = [within, *(line * within for line in continuous)]
    elif (len(indicators) + 1) * count <= most:
        terms += [line * indicators for line in continuous]
    for degree in 2, 3:
        room = most - sum(map(len, terms))
        if count**degree / degree <= room:
            products = combinations_with_replacement(continuous, degree)
            terms.append(np.array([np.prod(factors, axis=0) for factors in products]))
        elif count <= room:
            terms.append(continuous**degree)
    return np.concatenate(terms)


def _orthonormal(lines: Array, weights: Array) -> Array:
    """A basis of the span of `lines`, orthonormal under `weights`."""
    if not len(lines):
        return lines
    root = np.sqrt(weights)
    directions, sizes, _ = np.linalg.svd((lines * root).T, full_matrices=False)
    basis: Array = directions.T[sizes > _TOLERANCE * weights.sum() ** 0.5] / root
    return basis


def _multinomial_logit(name: str, indicators: Array, terms: Array, weights: Array) -> Array:
    """The fitted probabilities of all levels but the first."""
    if len(indicators) * len(terms) > MAX_COEFFICIENTS:
        raise DataError(
            f"A model of {name!r} given its parents would need more than {MAX_COEFFICIENTS:,} coefficients. "
            "Merge levels, or leave it out with among=."
        )
    basis = _orthonormal(terms, weights) * weights.sum() ** 0.5
    family = Multinomial(len(indicators) + 1)
    return family.moments(basis.T @ fit_glm(basis.T, _codes(indicators), family, weights).coefficients)[0].T
