"""The covariance of an estimator from each row's influence on it, with weights and clusters."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.inference.uncertainty import Uncertainty, require_clusters

Influence = Callable[[Rows], Array]
"""Gives a column for each estimate, whose weighted mean over the rows is about estimate − truth."""

_LARGE_SAMPLE = 100
_ClusterSums = list[tuple[NDArray[np.intp], Array]]


def degrees_of_freedom(residual: float) -> float | None:
    """The residual degrees of freedom in a small sample, and None in a large one."""
    return residual if residual < _LARGE_SAMPLE else None


def sandwich(sample: Sample, influence: Influence, parameters: int = 1, rows: Rows | None = None) -> Uncertainty:
    """Return the robust covariance, or the clustered one if the sample has clusters.

    `rows` are all of the sample's, if they have been collected.
    """
    if not sample.options.cluster:
        summarise = partial(_scatter, influence, sample.counted)
        scatter = sample.fold(summarise, operator.add) if rows is None else summarise(rows)
        return Uncertainty(scatter / sample.tally.weight**2, degrees_of_freedom(sample.n - parameters))
    by_cluster = partial(_cluster_sums, influence)
    pieces = sample.fold(by_cluster, _merge_cluster_sums) if rows is None else by_cluster(rows)
    sums = _compact(pieces)[1] / sample.tally.weight
    count = len(sums)
    require_clusters(count)
    return Uncertainty(sums.T @ sums * count / (count - 1) * (sample.n - 1) / sample.n, count - 1, count)


def _scatter(influence: Influence, counted: bool, rows: Rows) -> Array:
    values = influence(rows)
    if rows.weights is not None:
        values = values * (np.sqrt(rows.weights) if counted else rows.weights)[:, None]
    return values.T @ values


def _cluster_sums(influence: Influence, rows: Rows) -> _ClusterSums:
    assert rows.clusters is not None
    return [_compact([(rows.clusters, influence(rows) * rows.full_weights[:, None])])]


def _merge_cluster_sums(left: _ClusterSums, right: _ClusterSums) -> _ClusterSums:
    """Append, and add up only when the new pieces outweigh the first, which keeps the cost linear."""
    left += right
    return [_compact(left)] if len(left) * len(left[-1][0]) > 2 * len(left[0][0]) else left


def _compact(pieces: _ClusterSums) -> tuple[NDArray[np.intp], Array]:
    clusters, index = np.unique(np.concatenate([ids for ids, _ in pieces]), return_inverse=True)
    values = np.concatenate([sums for _, sums in pieces])
    sums = np.array([np.bincount(index, column, len(clusters)) for column in values.T], dtype=float)
    return clusters, sums.reshape(-1, len(clusters)).T
