"""What is left of some columns once others have been allowed for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.covariance import Covariance
from pybridge.data.rows import take_rows
from pybridge.data.sample import Sample
from pybridge.errors import QueryError
from pybridge.estimators import columns_used
from pybridge.estimators.task import Task
from pybridge.inference.group_sums import sum_by
from pybridge.models.basis import combine, span
from pybridge.models.design import Design, side_by_side
from pybridge.models.least_squares import require_rows


def sample_of(task: Task, names: Sequence[str]) -> Sample:
    if isinstance(task.data, Covariance):
        raise QueryError("This needs the rows, not a covariance matrix. Pass the table.")
    return columns_used.sample_of(task, names)


class Units:
    """How the rows of a sample count. `weights` sum to the number of observations."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.rows = sample, sample.collect()
        self.n, weights = float(sample.n), self.rows.full_weights
        self.weights = weights * (self.n / weights.sum())

    def columns(self, names: Sequence[str]) -> Array:
        return self.rows.values.T[[self.sample.column[name] for name in names]].T

    def design(self, names: Sequence[str]) -> Array:
        """The columns as regressors, with indicators for levels."""
        return Design(self.sample.variables[name] for name in names).expand(self.columns(names))

    def mean(self, values: Array) -> Array:
        return np.asarray(self.weights @ values / self.n)

    def products(self, left: Array, right: Array) -> Array:
        """The mean product of each column of `left` with each of `right`."""
        return np.asarray((left if self.rows.weights is None else (left.T * self.weights).T).T @ right / self.n)

    def spread(self, values: Array) -> Array:
        """Each column's standard deviation, or infinity for a constant one, so that it vanishes on that scale."""
        deviation = np.sqrt(self.mean((values - self.mean(values)) ** 2))
        return np.where(deviation > 1e-14 * np.abs(self.mean(values)), deviation, np.inf)

    def from_the_others(self, centred: Array) -> Array:
        """Each value less the mean of the other units, which are rows or clusters."""
        clusters, size = self.rows.clusters, 1.0 if self.sample.counted else self.weights
        total = size * centred
        if clusters is not None:
            size, total = (np.bincount(clusters, self.weights * x)[clusters] for x in (1, centred))
        return np.asarray(centred + total / np.maximum(self.n - size, 1e-9))

    def orthonormal(self, centred: Array, scale: Array) -> Array:
        """Uncorrelated combinations with a mean square of 1. Those that are negligible on `scale` are left out."""
        if not centred.shape[1]:
            return centred
        weights = None if self.rows.weights is None else self.weights
        return combine(centred, span(centred, weights, 1e-5, scale).whiten)


class Residuals(NamedTuple):
    """`leverage` is a row's pull on its own fit, times the number of observations; the fit took `parameters`."""

    values: Array
    leverage: Array
    parameters: int
    widening: float = 1.0
    """The factor by which errors look too small, for any fitting that those two do not count."""


def linear_residuals(units: Units, targets: Array, given: Sequence[str], response: str) -> Residuals:
    """Residuals from least squares. Redundant columns among `given` do no harm.

    The variable with the most levels is removed by centring within them, which costs no more than one column.
    """
    count, name = max(((len(units.sample.variables[name].levels), name) for name in given), default=(0, ""))
    finest = name if count > 10 else None
    x = units.design([name for name in given if name != finest])
    columns = side_by_side(targets, x)
    centred, leverage, means = columns - units.mean(columns), np.ones(len(x)), 1
    if finest is not None:
        level = units.columns([finest])[:, 0].astype(np.intp)
        sizes = np.bincount(level, units.weights)
        centred -= take_rows(sum_by(level, centred * units.weights[:, None], len(sizes)), level) / sizes[level, None]
        leverage, means = units.n / sizes[level], int(np.count_nonzero(sizes))
    left, basis = centred[:, : targets.shape[1]], units.orthonormal(centred[:, targets.shape[1] :], units.spread(x))
    require_rows(units.n, means + basis.shape[1] + 1, response)
    left = left - combine(basis, units.products(basis, left))
    return Residuals(left, leverage + np.einsum("ij,ij->i", basis, basis), means + basis.shape[1])
