"""Telling contagion from shocks that neighbours share, which also make their outcomes alike."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from pybridge.arrays import Array, Index
from pybridge.estimators.network.fitting import Fit, span_of, weighted_products

_LARGE_CLUSTER = 10
_SHOCKS = 0.05  # the p-value under which they are believed
_CONTRADICTION = 2.0  # standard deviations
_SLIGHT_FEEDBACK, NEAR_RUNAWAY = 0.1, 0.9
_FEEDBACK_PRIOR = 0.3  # a standard deviation


def has_shocks(fit: Fit, clusters: Index) -> bool:
    """Whether the residuals of the larger clusters add up to more than chance would give."""
    large = np.bincount(clusters, fit.informative) >= _LARGE_CLUSTER
    sums, variances = (np.bincount(clusters, values)[large] for values in (fit.residual, fit.slope * fit.dispersion))
    return bool(large.sum() > 1 and chdtrc(large.sum() - 1, np.sum(sums**2 / variances)) < _SHOCKS)


def set_shocks_apart(fit: Fit, clusters: Index | None, only_mean: bool) -> bool:
    """Instrument the neighbours' values of the response where shocks may pass for contagion.

    Says whether the weak instrument was needed. It gives no joint distribution, so `only_mean` must be wanted.
    """
    if clusters is not None and (excess := _beyond_shocks(fit, clusters)) is not None:
        fit.instrument(excess)
        if (feedback := fit.feedback(fit.theta)) > NEAR_RUNAWAY:
            fit.instrument(excess, _FEEDBACK_PRIOR * abs(float(fit.theta[fit.regressors.coupled])) / feedback)
    elif only_mean and (weak := _beyond_likeness(fit, clusters is not None)):
        fit.instrument(*weak)
        return fit.excess is not None
    return False


def _beyond_shocks(fit: Fit, clusters: Index) -> Array | None:
    """What to add to the neighbours' values of the response, so that a cluster's shock does not pass for contagion.

    Each neighbour's value is taken from the mean of its cluster, without the unit itself. That is unrelated to the
    unit's residual both under contagion and under shocks. In a small or dense cluster nothing would be left.
    """
    if (exposure := fit.regressors.echo) is None or exposure.ties is None:
        return None
    ties = exposure.ties
    counted = fit.rows | (ties.pattern @ fit.rows > 0)  # all of these have a value
    sizes, (heads, tails) = np.bincount(clusters, counted), ties.ends
    inside = clusters[heads] == clusters[tails]
    density = np.bincount(clusters[heads], inside & counted[heads], len(sizes)) / np.maximum(sizes * (sizes - 1), 1)
    suited = (sizes >= _LARGE_CLUSTER) & (density < 0.6)
    if not suited.any():
        return None
    values = np.minimum(fit.y, exposure.cap)
    values = (values - values[counted].mean()) * counted
    totals, there = np.bincount(clusters, values)[clusters[tails]], sizes[clusters[tails]]
    means = (totals - inside * values[heads]) / np.maximum(there - inside, 1) * suited[clusters[tails]]
    return -ties.weight * np.bincount(heads, ties.matrix.data * means, ties.size)


def _beyond_likeness(fit: Fit, clustered: bool) -> tuple[Array, float] | None:
    """What to add to the neighbours' values of the response to leave the part that their other inputs predict.

    Whatever makes neighbours alike, that part is unrelated to the unit's residual. It is a weak instrument, so it
    comes with a prior for the coefficient, and only where the fit claims more contagion than it bears out, or where
    shocks in small clusters bring the fit near to running away.
    """
    exposure, x, at = fit.regressors.echo, fit.regressors.x, fit.regressors.coupled
    if at is None or exposure is None or exposure.ties is None:
        return None
    gain = 1 if fit.response.linear else fit.slope.sum() / fit.informative.sum()
    coupling = max(float(fit.theta[at]), 0)
    if (feedback := exposure.ties.feedback(coupling * gain)) < _SLIGHT_FEEDBACK:
        return None
    rest, products = np.arange(fit.width) != at, weighted_products(x, fit.slope)
    whiten = span_of(products[np.ix_(rest, rest)], fit.size[rest]).whiten
    whiten = np.insert(whiten, at, 0, axis=0)

    def explained(values: Array) -> Array:
        return np.asarray(x @ (whiten @ (whiten.T @ ((values * fit.slope) @ x))))

    predicted = exposure.ties.gather(explained(np.minimum(fit.y, exposure.cap)))
    new, own = predicted - explained(predicted), x[:, at] - explained(x[:, at])
    shared, whole = float((new * fit.slope) @ own), float(new**2 @ fit.slope)
    left = max(whole - shared**2 / float(own**2 @ fit.slope), 1e-9 * len(x))
    if new @ fit.residual > -_CONTRADICTION * np.sqrt(left * fit.dispersion) and not (
        clustered and feedback > NEAR_RUNAWAY
    ):
        return None
    return new * max(shared, 0) / max(whole, 1e-9) - own, _FEEDBACK_PRIOR * coupling / feedback
