"""What an adjustment set does not predict."""

from __future__ import annotations

from pybridge.arrays import Array
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.plans import observed


def residual(fits: Fits, name: str, adjusted: tuple[str, ...], within: str | None = None) -> Array:
    """A number, or the position of a two-level variable's level, minus its prediction from `adjusted`."""
    values = fits.column(name)
    return values - fits.mean(Regression(name, adjusted, within=within), values, {})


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
