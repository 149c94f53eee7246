"""Removing from variables what a set of others, discrete or continuous, says about them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from math import comb

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Index
from pybridge.data.rows import take_rows
from pybridge.errors import DataError
from pybridge.models.absorbing import within_levels
from pybridge.models.basis import combine, span
from pybridge.models.design import products, side_by_side, with_intercept
from pybridge.models.families import Multinomial
from pybridge.models.glm import fit_glm
from pybridge.remedies import Option, say

MAX_COEFFICIENTS = 1_500
_MOST_TERMS = 120
_MOST_BENDS = 12
_ROWS_PER_TERM = 15
_TOLERANCE = 1e-10


class Conditioning:
    """Weighted least squares within the cells of the discrete variables, on splines and products of the others.

    `discrete` holds the indicators of each discrete variable, and `sites` the levels of one more that has too many
    for that. `continuous` holds standardised columns, and `curves` gives so many `bends` for each. Where cells alone
    cannot give the mean of a `category` (its name and indicators), the model takes in a multinomial logit.
    `copies` is how many observations each row stands for, and `further` holds terms that an earlier fit missed.
    """

    def __init__(
        self,
        discrete: Sequence[Array],
        sites: Index | None,
        continuous: Array,
        curves: Callable[[int], list[Array]],
        category: tuple[str, Array] | None,
        weights: Array,
        copies: Array,
        further: Sequence[Array] = (),
    ) -> None:
        self.weights, n = weights, float(copies.sum())
        indicators = side_by_side(continuous[:, :0], *discrete)
        coarsest = np.zeros(len(weights), np.intp) if sites is None else sites
        self.cells = _cells(discrete, coarsest)
        saturated = not discrete or self.cells.max() < n / 2
        if not saturated:
            self.cells = coarsest
        self._cell_weights = np.bincount(self.cells, weights)
        terms = _terms(indicators, continuous, curves, self.cells, n)
        terms = side_by_side(terms, *further) if further else terms
        self.probabilities = None
        if category and (continuous.size or not saturated):
            linear = with_intercept(side_by_side(indicators, continuous))
            self.probabilities = p = _multinomial_logit(*category, side_by_side(linear, terms), sites, weights)
            # With the fit's slopes among the terms, its estimation error is removed as well.
            terms = side_by_side(terms, p, products(p * (1 - p), linear))
        terms = self._centred(terms if saturated else side_by_side(terms, indicators))
        self._basis = combine(terms, span(terms, weights, _TOLERANCE).whiten / weights.sum() ** 0.5)
        leverage = (1 / self._cell_weights[self.cells] + (self._basis**2).sum(axis=1)) * weights / copies
        self.inflation: Array = np.where(leverage < 1 - 1e-8, 1 / np.maximum(1 - leverage, 1e-8), 0)
        """1 / (1 − leverage): what undoes the shrinking of a squared residual."""

    def by_cell(self, x: Array) -> Array:
        """The columns' means, with a row for each cell."""
        if len(self._cell_weights) == 1:
            return (self.weights @ x / self._cell_weights)[None]
        sums = [np.bincount(self.cells, column * self.weights) for column in x.T]
        return (np.reshape(sums, (x.shape[1], len(self._cell_weights))) / self._cell_weights).T

    def _centred(self, x: Array) -> Array:
        means = self.by_cell(x)
        return x - (means if len(means) == 1 else take_rows(means, self.cells))

    def residuals(self, x: Array) -> Array:
        """Return the residuals of the columns `x`, scaled to a mean square of 1, or 0 where nothing is left."""
        left = self._centred(x)
        left -= combine(self._basis, (self._basis.T * self.weights) @ left)
        size = np.sqrt(self.weights @ (left * left) / self._cell_weights.sum())
        left *= np.where(size > _TOLERANCE, 1 / np.maximum(size, _TOLERANCE), 0)
        return left


def _codes(indicators: Array) -> Index:
    return (indicators @ np.arange(1, indicators.shape[1] + 1)).astype(np.intp)


def _cells(discrete: Sequence[Array], cells: Index) -> Index:
    for indicators in discrete:
        cells = pd.factorize(cells * (indicators.shape[1] + 1) + _codes(indicators))[0]
    return cells


def _terms(indicators: Array, continuous: Array, curves: Callable[[int], list[Array]], cells: Index, n: float) -> Array:
    """The continuous variables, and then each further group of terms in them that `n` rows can afford."""
    count, size, most = continuous.shape[1], cells.max() + 1, min(n / _ROWS_PER_TERM, _MOST_TERMS)
    if not count:
        return continuous
    terms = [continuous]

    def room() -> int:
        return int(most) - sum(term.shape[1] for term in terms)

    def add_products(degree: int) -> None:
        if comb(count + degree - 1, degree) - count <= room() - spare:
            groups = combinations_with_replacement(range(count), degree)
            terms.extend(continuous[:, group].prod(axis=1, keepdims=True) for group in groups if group[0] < group[-1])

    spare = 2 * count if 3 * count <= most else 0  # a cubic in each comes before any product
    if size > 1 and size * (count + 1) <= most - spare:
        terms = [products(with_intercept(continuous), np.equal(cells[:, None], np.arange(size), order="F"))]
    elif indicators.shape[1] * count <= room() - spare:
        terms.append(products(continuous, indicators))
    add_products(2)
    each, spare = min(room() // count, round(2 * n**0.2), _MOST_BENDS), 0
    if each < 2:
        return side_by_side(*terms, *[continuous**2] * (each == 1))
    terms += curves(each)
    add_products(3)
    if 0 < 2 * count * indicators.shape[1] <= min(room(), _MOST_BENDS):
        terms += [products(cubic, indicators) for cubic in curves(2)]
    return side_by_side(*terms)


def _multinomial_logit(name: str, indicators: Array, terms: Array, sites: Index | None, weights: Array) -> Array:
    """The fitted probabilities of all levels but the first. A slight penalty keeps them finite under separation."""
    if indicators.shape[1] * terms.shape[1] > MAX_COEFFICIENTS:
        raise DataError(
            f"A model of {name!r} given its parents would need more than {MAX_COEFFICIENTS:,} coefficients. ",
            say("Merge levels, or leave it out with ", Option("among"), "."),
        )
    terms = terms if sites is None else within_levels(terms, sites, weights)
    x, family = combine(terms, span(terms, weights, _TOLERANCE).whiten), Multinomial(indicators.shape[1] + 1)
    fit = fit_glm(x, _codes(indicators), family, weights, levels=sites, ridge=0.01 / weights.sum(), tolerance=1e-7)
    return family.moments(fit.predictors(x, sites))[0]
