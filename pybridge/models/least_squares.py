"""Least squares, from the covariance matrix of standardised columns or from a stack of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError, listing

_COLLINEAR = 1e12  # a variance inflation beyond this is rounding error


class LeastSquares(NamedTuple):
    """`coefficients` has a column for each output. `inverse` is that of the inputs' covariance."""

    coefficients: Array
    inverse: Array


def least_squares(covariance: Array, inputs: list[int], outputs: list[int], labels: Sequence[str]) -> LeastSquares:
    """Regress the columns `outputs` on `inputs`, whose `labels` name them if they are collinear."""
    inverse = invert(block(covariance, inputs, inputs), labels)
    return LeastSquares(inverse @ block(covariance, inputs, outputs), inverse)


def combine(x: Array, coefficients: Array) -> Array:
    """Return `x @ coefficients` with contiguous columns, on which numpy's loops are quickest."""
    return (coefficients.T @ x.T).T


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
    involved = list(dict.fromkeys(label for label, size in zip(labels, np.abs(null).max(axis=1)) if size > 1e-5))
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
