"""A covariance matrix in place of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.sources import MemorySource
from pybridge.errors import DataError, listing
from pybridge.remedies import Code, Option


class Covariance:
    """A covariance matrix, which the linear estimators take in place of the rows.

    Parameters
    ----------
    frame : pandas.DataFrame
        The matrix, with the variables' names on both axes, in any order. Rows without names are
        taken to be in the order of the columns.
    n : float, optional
        The number of rows behind the matrix. Without it there are estimates but no standard errors.

    Examples
    --------
    >>> import pandas as pd
    >>> import pybridge as pb
    >>> matrix = pd.DataFrame([[1.0, 2.0], [2.0, 5.0]], index=["X", "Y"], columns=["X", "Y"])
    >>> effect = pb.g_regression(pb.Covariance(matrix, n=400), "X -> Y", "X", "Y")
    >>> print(f"{effect.estimate['X']:.2f} ({effect.std_error['X']:.2f})")
    2.00 (0.05)
    """

    def __init__(self, frame: pd.DataFrame, n: float | None = None) -> None:
        if not isinstance(frame, pd.DataFrame):
            named = Code("pandas.DataFrame(matrix, names, names)", "a matrix with dimnames")
            raise DataError("A covariance matrix needs names: pass ", named, ".")
        if n is not None and not (isinstance(n, Real) and 2 <= float(n) < np.inf):
            raise DataError(Option("n", n), " must be the number of rows behind the covariance matrix: 2 or more.")
        self.n = n
        self.source = MemorySource(frame, frame.columns.tolist())
        self._column = {str(label): i for i, label in enumerate(frame.columns.tolist())}
        self._row = {str(label): i for i, label in enumerate(frame.index.tolist())}
        if frame.shape[0] != frame.shape[1]:
            raise DataError(
                f"A covariance matrix is square, but this has the shape {frame.shape}. Use ",
                Code("data.cov()", "cov(data)"),
                ".",
            )
        if self._row.keys() != self._column.keys():
            if not frame.index.equals(pd.RangeIndex(len(frame))):
                odd = sorted(self._row.keys() ^ self._column.keys())
                raise DataError(f"The covariance matrix's rows and columns have different names: {listing(odd)}.")
            self._row = self._column
        try:
            self._values: Any = frame.to_numpy(dtype=float, na_value=np.nan, copy=True)
        except (TypeError, ValueError):
            raise DataError("A covariance matrix holds only numbers. Move a column of names into the index.") from None

    def matrix(self, names: Sequence[str]) -> Array:
        """Return the part for `names`, checked."""
        self.source.require(names)
        matrix: Array = self._values[np.ix_([self._row[v] for v in names], [self._column[v] for v in names])]
        for i, j in np.argwhere(~np.isfinite(matrix))[:1]:
            raise DataError(f"The covariance of {names[i]!r} and {names[j]!r} is missing or infinite. Fill it in.")
        scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
        for i, j in np.argwhere(np.abs(matrix - matrix.T) > 1e-6 * scale)[:1]:
            raise DataError(f"The covariance matrix is not symmetric at {names[i]!r} and {names[j]!r}. Correct it.")
        for i in np.flatnonzero(matrix.diagonal() < 0)[:1]:
            raise DataError(f"The variance of {names[i]!r} is negative. Correct it.")
        return matrix
