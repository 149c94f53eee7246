"""Cubic splines for tests of fit: unpenalised, with knots that follow a skewed column far into its tails."""

from __future__ import annotations

from functools import cache
from statistics import NormalDist

import numpy as np

from pybridge.arrays import Array
from pybridge.models.basis import combine, span


def bends(x: Array, count: int, copies: Array | None = None) -> Array:
    """Return up to `count` (2 or more) standardised columns that, with `x` and a constant, span a cubic spline.

    They are uncorrelated with `x` and with each other. A column with few values gets any function of them.
    `copies` is how many observations each row stands for.
    """
    ordered = np.sort(x)
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(steps) <= 1:
        return np.zeros((len(x), 0))
    if len(steps) <= count + 1:
        basis = np.equal(ordered[steps + 1, None], x).astype(float)
    else:
        n = len(x) if copies is None else float(copies.sum())
        ranks = _knot_ranks(count - 2, round(n).bit_length()) * n
        places = ranks.astype(np.intp) if copies is None else copies[x.argsort()].cumsum().searchsorted(ranks, "right")
        inner = np.unique(ordered[places])
        basis = _b_splines(x, ordered[0], inner[(inner > ordered[0]) & (inner < ordered[-1])], ordered[-1])[1:]
    line = x - x.mean()
    line /= np.sqrt(line @ line)
    basis -= basis.mean(axis=1, keepdims=True)
    basis -= (basis @ line)[:, None] * line
    return combine(basis.T, span(basis.T, noise=1e-6).whiten)


@cache
def _knot_ranks(count: int, bits: int) -> Array:
    """Evenly spaced normal scores, which leave a few rows of about 2**bits beyond the last."""
    normal = NormalDist()
    reach = normal.inv_cdf(1 - min(8 / 2**bits, 0.2)) * min(count - 1, 5) / 5
    return np.array([normal.cdf(score) for score in np.linspace(-reach, reach, count)])


def _b_splines(x: Array, low: float, inner: Array, high: float) -> Array:
    """A row for each cubic B-spline, by de Boor's recursion on the four that are not zero at a point."""
    knots, piece = np.concatenate([[low] * 4, inner, [high] * 4]), np.searchsorted(inner, x, side="right")
    left, right = [x - knots[3 - j :][piece] for j in range(3)], [knots[4 + j :][piece] - x for j in range(3)]
    values = [np.ones(len(x))]
    for degree in 1, 2, 3:
        carried = np.zeros(len(x))
        for j in range(degree):
            part = values[j] / (right[j] + left[degree - 1 - j])
            values[j], carried = carried + right[j] * part, left[degree - 1 - j] * part
        values.append(carried)
    basis, cells = np.zeros((len(inner) + 4, len(x))), piece * len(x) + np.arange(len(x))
    for j, value in enumerate(values):
        basis.ravel()[j * len(x) :][cells] = value
    return basis
