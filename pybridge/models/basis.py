"""Orthonormal combinations of columns that may be redundant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError, listing
from pybridge.models.moments import Moments


class Span(NamedTuple):
    """`x @ whiten` has orthogonal columns with a mean square of 1, and `x @ vanishing` is zero."""

    whiten: Array
    vanishing: Array


def span(x: Array, weights: Array | None = None, noise: Array | float = 1e-10, scale: Array | float = 1.0) -> Span:
    """Split the combinations of the columns of `x / scale` into those larger than the columns' `noise` and the rest."""
    size, count = x.shape
    root = x if weights is None else x * np.sqrt(weights)[:, None]
    units, total = np.full(count, scale), max(size, 1) if weights is None else weights.sum()
    squares, directions = np.linalg.eigh(root.T @ root / np.outer(units, units) / total)
    sizes = np.sqrt(np.maximum(squares, 0))
    if count and sizes[0] < 1e-2 * sizes[-1] and np.min(noise) < 1e-6:  # squaring has lost digits that matter
        _, sizes, transposed = np.linalg.svd(np.linalg.qr(root, mode="r") / units / total**0.5)
        sizes, directions = np.pad(sizes, (0, count - len(sizes))), transposed.T
    kept = sizes > np.full(count, noise) @ np.abs(directions)
    directions = directions / units[:, None]
    return Span(directions[:, kept] / sizes[kept], directions[:, ~kept])


def combine(x: Array, coefficients: Array) -> Array:
    """`x @ coefficients`, with each column contiguous."""
    return (coefficients.T @ x.T).T


class Basis:
    """Uncorrelated, standardised combinations of the columns `x` of a model for `response`.

    Redundant columns are no fault in themselves. A prediction that depends on which of them is
    kept is: the data then hold no rows like it.
    """

    def __init__(self, x: Array, weights: Array, labels: Sequence[str], response: str) -> None:
        self._labels, self._response = labels, response
        moments = Moments.of(x, weights)
        spread = np.sqrt(np.maximum(moments.covariance.diagonal(), 0))
        constant = spread <= 1e-15 * np.abs(moments.mean)
        intercepts = np.flatnonzero(constant & (moments.mean != 0))
        self.has_intercept = bool(intercepts.size)
        self._centre = moments.mean * self.has_intercept
        self._centre[intercepts[:1]] = 0
        self._scale = np.where(constant, np.maximum(np.abs(moments.mean), 1), spread)
        # A column far from zero has lost digits, and its square can look redundant when it is not.
        remoteness = 1 + np.abs(self._centre) / self._scale
        self._whiten, self._unseen = span((x - self._centre) / self._scale, weights, 2e-13 * remoteness)
        shares = np.abs(self._unseen).max(axis=1, initial=0)
        if remote := [label for label, size in zip(labels, shares * remoteness) if size > 30]:
            raise DataError(
                f"In the model for {response!r}, {listing(remote)} cannot be told from the other terms: they are "
                "collinear, or far from zero for their spread. Remove one, or subtract a typical value from the column."
            )

    def __call__(self, x: Array, used: Array | None = None) -> Array:
        """The combinations in any rows. Those with a weight in `used` must be like the fitted ones."""
        standard = (x - self._centre) / self._scale
        if used is not None and self._unseen.size:
            beyond = (np.abs(combine(standard, self._unseen)) > 1e-4) & (used > 1e-9)[:, None]
            if beyond.any():
                sizes = np.abs(self._unseen[:, beyond.any(axis=0)]).max(axis=1)
                involved = [label for label, size in zip(self._labels, sizes) if size > 1e-5 and label != "Intercept"]
                raise DataError(
                    f"Positivity fails in the model for {self._response!r}: {listing(involved)} are constant or "
                    "collinear in the data, but not under the intervention. Merge levels, or simplify the model."
                )
        return combine(standard, self._whiten)
