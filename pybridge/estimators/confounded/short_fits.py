"""An adjusted effect, with the two moments that limit what an omitted confounder could do to it.

They are the outcome's residual variance, and the second moment of the weights that the estimate gives the rows
(Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis 2022).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError, listing
from pybridge.estimators.confounded.partialling import Residuals, Units

if TYPE_CHECKING:
    from pybridge.estimators.confounded.flexible_models import Models


class ShortFit(NamedTuple):
    """The arrays have an entry for each row. The means of the last two are the two moments."""

    effect: float
    influence: Array
    weights: Array
    squared_residuals: Array
    squared_weights: Array
    baseline: float
    """The outcome's mean under the lower treatment; for a slope, at the treatment's mean."""
    df: float
    capped: float = 0.0
    """The share of rows with a chance of treatment that was capped."""


def slope_fit(units: Units, both: Array, left: Residuals, given: Sequence[str]) -> ShortFit:
    """The slope of one residual on the other. `both` holds the outcome and the treatment."""
    (y, a), variance = left.values.T, float(units.mean(left.values[:, 1] ** 2))
    treatment = units.sample.variables[units.sample.names[1]]
    if variance < 1e-9 * units.spread(both)[1] ** 2:
        raise DataError(
            f"{treatment.name!r} does not vary among rows that agree in {listing(given)}. Add rows in which it does."
        )
    effect, weights = float(units.mean(y * a)) / variance, a / variance
    residuals, means = y - effect * a, units.mean(both)
    leverage = (left.leverage + a * weights) / units.n * (1 if units.sample.counted else units.weights)
    if units.rows.clusters is not None:
        leverage = 0 * leverage  # the jackknife allows for each cluster's
    influence = (
        left.widening * weights * residuals * np.divide(1, 1 - leverage, out=0 * leverage, where=leverage < 1 - 1e-8)
    )
    baseline = means[0] - effect * means[1] * (not treatment.continuous)
    df = units.n - left.parameters - 1
    return ShortFit(effect, influence, weights, residuals**2, 2 / variance - weights**2, float(baseline), df)


def arms_fit(units: Units, models: Models, levels: tuple[float, float], given: Sequence[str]) -> ShortFit:
    """The doubly robust comparison of two levels of a treatment."""
    predicted, raw, errors, chances = np.stack([models.arm(level, given) for level in levels], axis=1)
    own = raw / units.mean(raw.T)[:, None]
    high, low = predicted + own * errors
    effect, weights = float(units.mean(high - low)), own[0] - own[1]

    compared = 1.0 * (weights != 0)  # the residuals of other arms cannot reach the estimate
    residuals = np.where(own[0] > 0, errors[0], errors[1]) ** 2 * compared
    variance = units.mean(residuals) / units.mean(compared)
    residuals = variance + (residuals - variance * compared) / units.mean(compared)
    # Twice the expected square less the square has the same mean, and is robust to errors in the chances.
    squares = 2 / chances[0] + 2 / chances[1] - (raw[0] - raw[1]) ** 2
    if units.mean(squares) < 0.9 * sum(1 / units.mean(1.0 * (w > 0)) for w in own):  # less than in a trial
        squares = weights**2
    baseline = float(units.mean(low))
    return ShortFit(effect, high - low - effect, weights, residuals, squares, baseline, units.n, models.capped(given))
