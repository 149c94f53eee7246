"""The one rule for robust errors.

A unit is a row, or a cluster if there are clusters. The covariance is the sum of the squared changes from
leaving out each unit (HC3, or the cluster jackknife). With v the sum of the squared weights that a unit's rows
have in an estimate, its interval uses Student's t on (Σ v)² / Σ v² degrees of freedom.
A survey's errors come from its design instead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.inference.group_sums import GroupSums
from pybridge.inference.linearisation import design_based
from pybridge.inference.uncertainty import Uncertainty, require_clusters

T = TypeVar("T")
_BLOCK_CELLS = 100_000
ALONE = 1e-8
"""A unit whose leverage is within this of 1 is fitted exactly: the other units say nothing about it."""


class Influence(NamedTuple):
    """What some rows do to the estimates. Each array has a row for each row, and a column for each estimate."""

    values: Array
    """Their weighted mean over the sample is about estimate − truth."""
    squared_weights: Array
    """The square of the factor on the row's outcome in `values`; NaN where its unit alone carries the estimate."""
    leverage: Array | None = None
    """For an estimate that is a ratio of sums: the row's term in the denominator, scaled to a weighted mean of 1.

    None says that `values` already come from fits that left out the row's unit.
    """


class Totals(NamedTuple):
    """Sums over units: of the changes' products (or only their squares), of v, and of v²."""

    products: Array
    v: Array
    v_squared: Array

    def merge(self, other: Totals) -> Totals:
        return Totals(*map(np.add, self, other))

    def uncertainty(self, units: float, clustered: bool) -> Uncertainty:
        df = np.divide(self.v * self.v, self.v_squared, out=np.full(len(self.v), units), where=self.v_squared != 0)
        return Uncertainty(self.products, np.minimum(df, units - 1.0), int(units) if clustered else None)


def jackknife(
    sample: Sample,
    influence: Callable[[Rows], Influence],
    rows: Rows | None = None,
    gradient: Array | None = None,
    width: int = 0,
) -> Uncertainty:
    """Return the estimates' covariance and degrees of freedom, in one pass. The sample must have been folded before.

    `rows` are all of the sample's, if they have been collected. With `gradient`, which has a row for each term
    and a column for each estimate, the result is for those terms: say, for differences of the arms' means.
    Where a row expands to many numbers, their `width` keeps the blocks small.
    """
    total, size = sample.tally.weight, block_rows(sample, width)
    if not sample.options.cluster:
        summarise = partial(_row_totals, influence, sample.counted, total, gradient)
        totals = _fold(sample, rows, summarise, Totals.merge, size)
        return totals._replace(products=totals.products / total**2).uncertainty(float(sample.n), False)
    if sampling := sample.source.sampling:
        by_unit, parts = _fold(sample, rows, partial(_weighted, influence, False), _merge_weighted, size)
        table = by_unit.table()
        units = np.flatnonzero(table[:, 0])
        values, v, *_ = np.split(table[units, 1:], parts, axis=1)
        return design_based(sampling, units, *_terms(values / total, np.nan_to_num(v), None, gradient))
    sums = cluster_sums(sample, influence, rows, size)
    changes = sums.values / total
    return from_clusters(
        changes, sums.squared_weights, None if sums.leverage is None else sums.leverage / total, gradient
    )


def block_rows(sample: Sample, width: int) -> int | None:
    """How many rows of `width` numbers stay in cache, or None if the sample's own blocks do."""
    return max(_BLOCK_CELLS // width, 1024) if width > 2 * len(sample.names) else None


def variances(sample: Sample, influences: Callable[[Rows], Iterable[Influence]]) -> Uncertainty:
    """Like `jackknife` without clusters, for very many estimates in batches: `covariance` is only the diagonal."""
    totals = sample.fold(partial(_row_squares, influences, sample.counted), Totals.merge)
    return totals._replace(products=totals.products / sample.tally.weight**2).uncertainty(float(sample.n), False)


def cluster_sums(
    sample: Sample, influence: Callable[[Rows], Influence], rows: Rows | None = None, size: int | None = None
) -> Influence:
    """Return the weighted sums of `influence`, with a row for each cluster that has rows, in their order."""
    summarise = partial(_weighted, influence, sample.counted)
    sums, parts = _fold(sample, rows, summarise, _merge_weighted, size)
    table = sums.table()
    return Influence(*np.split(table.T[1:].compress(table[:, 0] > 0, axis=1).T, parts, axis=1))


def from_clusters(
    changes: Array, squared_weights: Array, leverage: Array | None = None, gradient: Array | None = None
) -> Uncertainty:
    """Apply the rule to a row for each cluster: the change in each estimate from leaving it out, and its v.

    With `leverage`, the cluster's share of each estimate's denominator, `changes` are plain sums of influences.
    """
    require_clusters(len(changes))
    changes, v = _terms(changes, squared_weights, leverage, gradient)
    return Totals(changes.T @ changes, v.sum(axis=0), _squares(v)).uncertainty(float(len(changes)), True)


def inflation(leverage: Array) -> Array:
    """1 / (1 − leverage), which turns a residual into the one from leaving its unit out; 0 for a unit that is alone."""
    rest = 1 - leverage
    return np.divide(1, rest, out=np.zeros_like(rest), where=np.abs(rest) > ALONE)


def _fold(
    sample: Sample, rows: Rows | None, summarise: Callable[[Rows], T], merge: Callable[[T, T], T], size: int | None
) -> T:
    if rows is None:
        return sample.fold(summarise, merge, size)
    size = size or rows.size
    return reduce(merge, (summarise(rows.take(slice(start, start + size))) for start in range(0, rows.size, size)))


def _terms(values: Array, v: Array, leverage: Array | None, gradient: Array | None) -> tuple[Array, Array]:
    if leverage is not None:
        factor = inflation(leverage)
        values, v = values * factor, v if factor.all() else np.where(factor == 0, np.nan, v)
    if gradient is None:
        return values, v
    alone, squares = np.isnan(v), gradient.T**2
    v = np.where(alone @ squares > 0, np.nan, np.where(alone, 0, v) @ squares) if alone.any() else v @ squares
    return values @ gradient.T, v


def _squares(x: Array) -> Array:
    """Each column's sum of squares, as a stack of dot products, which takes half of einsum's time."""
    return np.asarray(x.T[:, None] @ x.T[:, :, None]).reshape(-1)


def _totals(values: Array, v: Array, weights: Array | None, counted: bool, joint: bool) -> Totals:
    """A frequency weight is that many units, and a sampling weight scales one."""
    if weights is None:
        return Totals(values.T @ values if joint else _squares(values), np.dot(np.ones(len(v)), v), _squares(v))
    root = (np.sqrt(weights) if counted else weights)[:, None]
    values, scaled = values * root, v * root**2
    v_squared = np.einsum("ij,ij->j", scaled, v if counted else scaled)
    return Totals(values.T @ values if joint else _squares(values), scaled.sum(axis=0), v_squared)


def _row_totals(
    influence: Callable[[Rows], Influence], counted: bool, total: float, gradient: Array | None, rows: Rows
) -> Totals:
    values, v, leverage = influence(rows)
    if leverage is not None:
        leverage = leverage * (1 if counted or rows.weights is None else rows.weights[:, None]) / total
    return _totals(*_terms(values, v, leverage, gradient), rows.weights, counted, joint=True)


def _row_squares(influences: Callable[[Rows], Iterable[Influence]], counted: bool, rows: Rows) -> Totals:
    parts = [_totals(values, v, rows.weights, counted, joint=False) for values, v, _ in influences(rows)]
    return Totals(*map(np.concatenate, zip(*parts)))


def _weighted(influence: Callable[[Rows], Influence], counted: bool, rows: Rows) -> tuple[GroupSums, int]:
    """A column of ones and then the influence's arrays, and how many arrays those are."""
    found = influence(rows)
    parts = [np.broadcast_to(part, found.values.shape).T for part in found if part is not None]
    if rows.weights is not None:
        parts = [part * (rows.weights**2 if i == 1 and not counted else rows.weights) for i, part in enumerate(parts)]
    return GroupSums(rows.clusters, np.concatenate([np.ones((1, rows.size)), *parts]).T), len(parts)


def _merge_weighted(left: tuple[GroupSums, int], right: tuple[GroupSums, int]) -> tuple[GroupSums, int]:
    return left[0].merge(right[0]), left[1]
