"""What an adjustment set does not predict."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.plans import observed

_SKEWED = 1.0
_STEEP = 0.25  # the share of the outcome's variance from which the treatments' part matters more than a link


def residual(fits: Fits, name: str, adjusted: tuple[str, ...]) -> Array:
    """A number, or the position of a two-level variable's level, minus its prediction from `adjusted`."""
    values = fits.column(name)
    return values - fits.mean(Regression(name, adjusted), values, {})


def partialled(fits: Fits, name: str, linear: tuple[str, ...], adjusted: tuple[str, ...]) -> tuple[Array, Array]:
    """What `adjusted` leaves of the variables in which `name` is `linear`, and of `name` itself."""
    rests = np.array([residual(fits, parent, adjusted) for parent in linear]).T
    model = Regression(name, adjusted, after=linear)
    return rests, residual_beside(fits, model, fits.column(name), fits.table(linear), rests)


def residual_beside(
    fits: Fits,
    model: Regression,
    outcome: Array,
    columns: Array,
    rests: Array,
    left: Callable[[Regression, Array], Array] | None = None,
) -> Array:
    """What the confounders leave of an `outcome` that is to be regressed on the `rests` of the treatments' `columns`.

    Roughly the treatments' part is taken out before the model learns. Otherwise the errors of their models would
    bias the slopes, by more the steeper those are.
    """
    if model not in fits.slopes:
        fits.slopes[model] = _rough_slopes(fits, outcome, columns, rests)
    slopes = fits.slopes[model]
    net = outcome - columns @ slopes
    return (left(model, net) if left else net - fits.mean(model, net, {})) + rests @ slopes


def _rough_slopes(fits: Fits, outcome: Array, columns: Array, rests: Array) -> Array:
    """They are 0 for an outcome that needs its own link: a binary one, or one that stays skewed."""
    weights, count = fits.rows.full_weights, columns.shape[1]
    x = np.column_stack([rests, columns - rests, outcome])
    x = (x - np.average(x, 0, weights)) * np.sqrt(weights)[:, None]
    scale = np.tile(np.linalg.norm(x[:, :count], axis=0) + 1e-300, 2)
    slopes = (np.linalg.lstsq(x[:, :-1] / scale, x[:, -1], rcond=1e-6)[0] / scale)[:count]
    net = outcome - columns @ slopes
    net = (net - np.average(net, weights=weights)) / (np.ptp(net) or 1)
    skewed = abs(np.average(net**3, weights=weights)) > _SKEWED * np.average(net**2, weights=weights) ** 1.5
    binary = np.isin(outcome, (outcome.min(), outcome.max())).all()
    steep = np.average((rests @ slopes) ** 2, weights=weights) > _STEEP * np.average(x[:, -1] ** 2) / weights.mean()
    return np.asarray(slopes * (not binary and (steep or not skewed)))


def outcome_model(outcome: str, adjusted: tuple[str, ...], treatments: tuple[str, ...], lost: bool) -> Regression:
    """The outcome's regression on treatments and confounders. If some are `lost`, it learns from the others."""
    return Regression(outcome, adjusted, (*treatments, observed(outcome)) if lost else treatments)


def filled_outcome(fits: Fits, model: Regression) -> Array:
    """The outcome, or, if some are lost, a score with the same mean given treatments and confounders."""
    values = fits.column(model.of)
    if observed(model.of) not in model.treatments:
        return values
    fitted = fits.mean(model, values, {})
    return fitted + seen_weight(fits, model) * (values - fitted)


def seen_weight(fits: Fits, model: Regression) -> Array | float:
    """For how many rows each row's outcome stands: 0 if it is lost."""
    if (seen := observed(model.of)) not in model.treatments:
        return 1.0
    return fits.column(seen) / fits.chances(seen, (*model.history, *model.treatments[:-1]), {})[:, 1]
