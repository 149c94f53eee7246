"""Each row's influence on some quantities through a fitted factor, with the row's unit left out of the fit."""

from __future__ import annotations

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import Rows, take_rows
from pybridge.data.sample import Sample
from pybridge.inference.group_sums import sum_by
from pybridge.inference.held_out import Bread, HeldOut, Regression
from pybridge.inference.jackknife import Influence
from pybridge.models.factors import Factor, NormalFactor
from pybridge.models.levels import level_means

_CARRIED = 0.15  # of an estimate's absolute weights; a lone treated row has half of them


def through_factor(sample: Sample, rows: Rows, factor: Factor, gradients: Array) -> Influence:
    """For the `rows` that the factor was fitted to. A multinomial model is left out class by class."""
    shares = rows.full_weights / sample.tally.weight
    gradients = gradients / shares.sum()
    directions, lone = factor.directions(gradients), _in_lone_levels(factor.fitted.levels, rows, sample.counted)
    values, squares = np.zeros((2, len(gradients), rows.size)).swapaxes(1, 2)
    for k in range(factor.residuals.shape[1]):
        regression, (weights, slopes) = factor.regression(k), directions(k)
        assert regression.precision is not None
        precise = shares * regression.precision
        held_out = HeldOut(sample, [_bread(regression, precise)], lambda _, fit=regression: [fit], rows)  # type: ignore[misc]
        residuals, alone = held_out.residuals(0, regression, rows)
        if alone is not None or lone is not None:
            own = np.zeros_like(weights) if alone is None else alone[:, 1:] @ slopes
            if lone is not None and regression.levels is not None:
                own += take_rows(level_means(weights, regression.levels, precise), regression.levels) * lone[:, None]
            squares[:, _carried(own, weights, shares, rows.clusters)] = np.nan
        spread = max(float(factor.residuals[:, k] ** 2 @ shares / shares.sum()), 1e-100) ** 0.5
        weights *= spread
        squares += weights * weights
        weights *= residuals * (regression.precision / spread)[:, None]
        values += weights
    if isinstance(factor, NormalFactor):
        values += np.outer(gradients[:, 1, -1], factor.on_spread()).T
    return Influence(values, squares)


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
