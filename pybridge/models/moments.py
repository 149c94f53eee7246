"""Means and covariances that merge stably, and least squares on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError, listing

_COLLINEAR = 1e12  # a variance inflation beyond this is rounding error


class Moments(NamedTuple):
    """Weighted moments. The mean is `origin + offset`, kept apart so that a mean of 1e9 loses no digits."""

    weight: float
    origin: Array
    offset: Array
    scatter: Array

    @classmethod
    def of(cls, values: Array, weights: Array | None) -> Moments:
        """The moments of the lines of `values`."""
        count, size = values.shape
        # A line of ones gives the sums too, and BLAS is quickest on a multiple of four lines.
        lines = np.empty((count // 4 * 4 + 4, size))
        lines[count:] = 1
        with np.errstate(over="ignore", invalid="ignore"):
            if weights is None:
                spaced = values[:, :: size // 32 + 1]
                origin = spaced.sum(axis=1) / spaced.shape[1]
            else:
                origin = values @ weights / weights.sum()
            np.subtract(values, origin[:, None], out=lines[:count])
            if weights is not None:
                lines *= np.sqrt(weights)
            products = lines @ lines.T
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
    """Return one covariance matrix of the lines of `centred` for each line of `weights`."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    means = shares @ centred.T
    products: Array = (centred * shares[:, None, :]) @ centred.T
    products -= means[:, :, None] * means[:, None, :]
    return products


def block(matrix: Array, rows: Any, columns: Any) -> Array:
    """Take rows and columns of a matrix, or of each in a stack."""
    part: Array = matrix.take(rows, -2).take(columns, -1)
    return part


def invert(correlation: Array, labels: Sequence[str]) -> Array:
    """Invert a covariance matrix of standardised columns, or a stack of them, naming collinear columns."""
    try:
        inverse: Array = np.linalg.inv(correlation).astype(float, copy=False)
        inflation = inverse.diagonal(0, -2, -1)
        if not inflation.size or 0 < inflation.min() <= inflation.max() < _COLLINEAR:
            return inverse
    except np.linalg.LinAlgError:
        pass
    sizes, directions = np.linalg.eigh(correlation.reshape(-1, len(labels), len(labels))[0])
    if sizes[0] < -1e-8:
        raise DataError(f"The covariance matrix of {listing(labels)} is not positive definite. Check its entries.")
    null = directions[:, sizes <= max(sizes[0], 1 / _COLLINEAR)]
    involved = [label for label, size in zip(labels, np.abs(null).max(axis=1)) if size > 1e-5]
    raise DataError(
        f"The columns {listing(involved)} are collinear: one is a linear function of the others, so their "
        "effects cannot be told apart. Remove one of them from the graph."
    )


def require_rows(n: float, coefficients: int, response: str) -> None:
    """Raise unless a regression with this many coefficients leaves a residual."""
    if n <= coefficients:
        raise DataError(
            f"Too few rows: the regression for {response!r} has {coefficients} coefficients and needs at least "
            f"{coefficients + 1} rows, but there are {n:g}. Add rows, or use a graph with fewer parents."
        )
