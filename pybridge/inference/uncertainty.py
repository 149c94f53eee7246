"""A covariance matrix, with the degrees of freedom of each estimate."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError

LARGE_SAMPLE = 100
"""From this many degrees of freedom on, intervals without clusters use the normal distribution."""


class Uncertainty(NamedTuple):
    """`df` is one number or one for each estimate, or None for the normal distribution.

    NaN in `df` marks an estimate that a single row or cluster carries, and that so has no error.
    """

    covariance: Array
    df: Array | float | None = None
    clusters: int | None = None

    def take(self, index: Any) -> Uncertainty:
        """Return the part for the estimates that a slice or positions pick."""
        df = self.df[index] if isinstance(self.df, np.ndarray) else self.df
        return Uncertainty(self.covariance[index][:, index], df, self.clusters)


def require_clusters(count: int) -> None:
    if count < 2:
        raise DataError("All rows are in one cluster, and clustered errors need at least two. Leave out cluster=.")
