"""A few smooth functions of one number, on which scores are regressed."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array

_HEAP = 0.1  # a zero, or an end of the range, that this share of the rows has need not lie on the curve


class CurveBasis(NamedTuple):
    """Natural cubic splines with a constant, and an indicator for each of the `heaps`."""

    knots: Array
    heaps: Array

    @classmethod
    def of(cls, values: Array, weights: Array, observations: float, most: int = 1_000) -> CurveBasis:
        """The knots grow in number with the sample, faster than is best for the error, so that bias stays small.

        The outer two lie far out: a curve that had to be straight in the tails would ripple all the way in.
        """
        distinct, index = np.unique(values, return_inverse=True)
        shares = np.bincount(index, weights) / weights.sum()
        heaped = (shares >= _HEAP) & np.isin(distinct, (0, distinct[0], distinct[-1]))
        if (~heaped).sum() < 3:
            return cls(distinct, np.empty(0))
        count = min(round(2.5 * observations**0.2), max(int(observations / 10), 2), int((~heaped).sum()), most)
        tails_too = np.array([NormalDist().cdf(z) for z in np.linspace(-2.5, 2.5, count)])
        places = 0.8 * tails_too + 0.2 * np.linspace(0.01, 0.99, count)
        knots = np.unique(quantiles(distinct[~heaped], shares[~heaped], places))
        if len(knots) > 2:
            knots[[0, -1]] += 3 * (knots[[0, -1]] - knots[[1, -2]])
        return cls(knots, distinct[heaped])

    def __call__(self, values: Array) -> Array:
        columns = [np.ones(len(values)), *(values == self.heaps[:, None])]
        if len(self.knots) > 1:
            x, knots = ((v - self.knots[0]) / np.ptp(self.knots) for v in (values, self.knots))
            beyond = np.maximum(x - knots[:, None], 0)
            cubes = beyond * beyond * beyond
            bends = (cubes[:-1] - cubes[-1]) / (1 - knots[:-1, None])
            columns += [x, *(bends[:-1] - bends[-1])]
        return np.array(columns).T


def quantiles(values: Array, weights: Array, shares: Array) -> Array:
    """The smallest values at or below which these shares of the weight lie."""
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return np.asarray(values[order][np.searchsorted(reached, shares * reached[-1] * (1 - 1e-12))])


def crossed(left: Array, right: Array) -> Array:
    """Each row's Kronecker product."""
    return np.asarray((left.T[:, None] * right.T[None]).reshape(-1, len(left)).T)


def kronecker(left: Array, right: Array) -> Array:
    """Each row of `left` crossed with each of `right`."""
    return np.asarray(np.kron(left, right), float)
