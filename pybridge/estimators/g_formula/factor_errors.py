"""Robust errors of means under fitted factors, each row's unit being left out of the fits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import Rows, take_rows
from pybridge.data.sample import Sample
from pybridge.estimators.g_formula.branching import Totals
from pybridge.inference.group_sums import sum_by
from pybridge.inference.held_out import Bread, HeldOut, Regression
from pybridge.inference.jackknife import Influence, inflation, jackknife
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.absorbing import level_means
from pybridge.models.basis import combine
from pybridge.models.factors import Factor, NormalFactor

_CARRIED = 0.15  # of an estimate's absolute weights; a lone treated row has half of them


def errors_of_means(
    sample: Sample,
    every: Rows,
    averaged: Index,
    factors: Sequence[tuple[Factor, Index]],
    totals: Sequence[Totals],
    combinations: Array,
) -> Uncertainty:
    """The errors of `combinations` of the means of `totals`, which are over the rows `averaged` among `every` row.

    A row influences a mean through its own baseline values, and through each of the `factors` that was fitted to it.
    """
    rows = every.take(averaged)
    shares = rows.full_weights / sample.tally.weight
    loadings = combinations / [total.by_row[1] @ shares for total in totals]
    means = [np.divide(*(total.by_row @ shares)) for total in totals]
    baseline = np.empty((len(totals), rows.size))
    for row, total, mean in zip(baseline, totals, means):
        np.subtract(total.by_row[0], mean * total.by_row[1], out=row)
    root = np.sqrt(shares / shares.sum())
    baseline *= root
    spread = ((loadings @ (baseline @ baseline.T)) * loadings).sum(axis=1).clip(min=0)
    of_unit = np.full(rows.size, 1 / sample.tally.weight) if sample.counted else shares
    of_unit = of_unit if rows.clusters is None else np.bincount(rows.clusters, shares).astype(float)[rows.clusters]
    baseline *= (1 if sample.source.sampling else inflation(of_unit / shares.sum())) / root

    parts: list[tuple[Index, Callable[[slice], Influence]]] = []
    parts.append((averaged, lambda some: Influence((loadings @ baseline[:, some]).T, spread)))
    carried = np.zeros(len(combinations), bool)
    for i, (factor, fitted) in enumerate(factors):
        by_mean = [total.gradients[i][0] - mean * total.gradients[i][1] for total, mean in zip(totals, means)]
        gradients = np.tensordot(loadings, by_mean, 1) / sample.tally.weight
        through_fit = _ThroughFactor(sample, every.take(fitted), factor, gradients)
        parts.append((fitted, through_fit))
        carried |= through_fit.carried
    numbered = every._replace(values=np.arange(every.size, dtype=float)[:, None])
    result = jackknife(sample, partial(_summed, parts, len(carried)), numbered, width=len(carried))
    return result._replace(df=np.where(carried, np.nan, np.asarray(result.df)))


def _summed(parts: list[tuple[Index, Callable[[slice], Influence]]], count: int, numbered: Rows) -> Influence:
    """Add up influences that each cover some rows, for a run of rows whose values are their numbers."""
    first = int(numbered.values[0, 0])
    values, squares = np.zeros((2, count, numbered.size)).swapaxes(1, 2)
    for covered, influence in parts:
        start, stop = covered.searchsorted([first, first + numbered.size])
        found = influence(slice(start, stop))
        places = slice(None) if stop - start == numbered.size else covered[start:stop] - first
        values[places] += found.values
        squares[places] += found.squared_weights
    return Influence(values, squares)


class _ThroughFactor:
    """For the `rows` that the factor was fitted to. A multinomial model is left out class by class."""

    def __init__(self, sample: Sample, rows: Rows, factor: Factor, gradients: Array) -> None:
        shares = rows.full_weights / sample.tally.weight
        gradients = gradients / shares.sum()
        self._inputs, self._directions = factor.fitted, factor.directions(gradients)
        self._variances = np.maximum(shares @ factor.residuals**2 / shares.sum(), 1e-100)
        self._on_spread = (gradients[:, 1, -1], factor.on_spread()) if isinstance(factor, NormalFactor) else None
        self._residuals: list[Array] = []
        self.carried = np.zeros(len(gradients), bool)
        """Whether a single unit carries each quantity."""
        lone = _in_lone_levels(factor.fitted.levels, rows, sample.counted)
        for k, (slopes, _) in enumerate(self._directions):
            regression = factor.regression(k)
            assert regression.precision is not None
            precise = shares * regression.precision
            held_out = HeldOut(sample, [_bread(regression, precise)], partial(_only, regression), rows)
            residuals, alone = held_out.residuals(0, regression, rows)
            self._residuals.append(residuals * regression.precision[:, None])
            if alone is not None or lone is not None:
                weights, levels = self._weights(k, slice(None)), regression.levels
                own = np.zeros_like(weights) if alone is None else alone[:, 1:] @ slopes
                if lone is not None and levels is not None:
                    own += take_rows(level_means(weights, levels, precise), levels) * lone[:, None]
                self.carried |= _carried(own, weights, shares, rows.clusters)

    def _weights(self, k: int, some: slice) -> Array:
        (x, levels), (slopes, intercepts) = self._inputs, self._directions[k]
        weights = combine(x[some], slopes)
        if levels is not None:
            weights += take_rows(intercepts, levels[some])
        return weights

    def __call__(self, some: slice) -> Influence:
        values = squares = np.zeros(())
        for k, (residuals, variance) in enumerate(zip(self._residuals, self._variances)):
            weights = self._weights(k, some)
            values, squares = values + weights * residuals[some], squares + weights * weights * variance
        if self._on_spread:
            values = values + np.outer(self._on_spread[0], self._on_spread[1][some]).T
        return Influence(values, squares)


def _only(regression: Regression, rows: Rows) -> list[Regression]:
    return [regression]


def _bread(regression: Regression, weights: Array) -> Bread:
    x, levels = regression.x, regression.levels
    level_shares = None if levels is None else np.bincount(levels, weights).astype(float)
    return Bread(np.linalg.inv((x.T * weights) @ x).astype(float), False, level_shares)


def _in_lone_levels(levels: Index | None, rows: Rows, counted: bool) -> Mask | None:
    """The rows whose level has only one unit, if there are any."""
    if levels is None:
        return None
    if rows.clusters is None:
        lone = np.bincount(levels, rows.weights if counted else None) <= 1
    else:
        one = np.zeros(levels.max() + 1, np.intp)
        one[levels] = rows.clusters
        lone = np.bincount(levels, rows.clusters != one[levels]) == 0
    return mask if (mask := lone[levels]).any() else None


def _carried(own: Array, weights: Array, shares: Array, clusters: Index | None) -> Mask:
    """Whether one unit has much of an estimate's `weights` in the part, `own`, that no other unit can check.

    A mean gives each row the same weight just for being in the population, and that leaves with the row.
    """
    excess = np.minimum(np.abs(own), np.abs(own - shares @ weights / shares.sum())) * shares[:, None]
    by_unit = excess if clusters is None else sum_by(clusters, excess, int(clusters.max()) + 1)
    return np.asarray(by_unit.max(axis=0) > _CARRIED * (shares @ np.abs(weights)))
