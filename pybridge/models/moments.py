"""Means and covariances that merge stably."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError, listing


class Moments(NamedTuple):
    """Weighted moments. The mean is `origin + offset`, kept apart so that a mean of 1e9 loses no digits."""

    weight: float
    origin: Array
    offset: Array
    scatter: Array

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> Moments:
        """The moments of the columns of `values`."""
        size, count = values.shape
        # A column of ones gives the sums too, and BLAS is quickest on a multiple of four columns.
        x = np.empty((size, count // 4 * 4 + 4), order="F")
        x[:, count:] = 1
        with np.errstate(over="ignore", invalid="ignore"):
            if weights is None:
                spaced = values[:: size // 32 + 1]
                origin = spaced.sum(axis=0) / len(spaced)
            else:
                origin = weights @ values / weights.sum()
            np.subtract(values, origin, out=x[:, :count])
            if weights is not None:
                x *= np.sqrt(weights)[:, None]
            products = x.T @ x
            weight, sums = float(products[-1, -1]), products[-1, :count]
            return cls(weight, origin, sums / weight, products[:count, :count] - sums[:, None] * (sums / weight))

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of rows (Chan, Golub and LeVeque 1983)."""
        weight = self.weight + other.weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        between = gap[:, None] * gap * (self.weight / weight * other.weight)
        return Moments(
            weight,
            self.origin,
            self.offset + gap * (other.weight / weight),
            self.scatter + other.scatter + between,
        )

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    @property
    def covariance(self) -> Array:
        return self.scatter / self.weight

    def spread(self, labels: Sequence[str]) -> Array:
        """Return the standard deviations. Raises `DataError` for a constant column."""
        variance = self.scatter.diagonal() / self.weight
        usable = (np.sqrt(np.abs(variance)) > 1e-15 * np.abs(self.origin)) & (variance > 0) & (variance < np.inf)
        if not usable.all():
            if not np.isfinite(variance).all():
                huge = [label for label, v in zip(labels, variance) if not np.isfinite(v)]
                raise DataError(f"The values of {listing(huge)} are too large to square. Rescale them.")
            constant = [label for label, fine in zip(labels, usable) if not fine]
            raise DataError(
                f"The column {listing(constant)} is constant in the rows used, so no slope can be fitted. "
                "Remove it from the graph, or add rows in which it varies."
            )
        return np.sqrt(variance)


def resampled_covariance(centred: Array, weights: Array) -> Array:
    """Return one covariance matrix of the columns of `centred` for each row of `weights`."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    means = shares @ centred
    products: Array = (centred.T * shares[:, None, :]) @ centred
    products -= means[:, :, None] * means[:, None, :]
    return products
