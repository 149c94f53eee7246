"""What an auto-g result says about its models, its network and its sampler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.estimators.network.fitting import span_among
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.regressors import Coded
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.unit_effects import TERMS
from pybridge.results.estimates import inference_columns

_HANDLED = {
    "one_way": "listed in one direction count for both ends",
    "repeated": "repeated were counted once",
    "self_ties": "self-ties were dropped",
    "weighted": "with a weight other than 1 count as plain ties",
    "zero_weight": "of weight 0 were dropped",
    "unknown": "to units outside the table were dropped",
}


def coefficient_table(simulator: Simulator, covariance: Array) -> pd.DataFrame:
    """One row for each coefficient, in the user's units. One that the data do not determine is NaN."""
    rows: list[tuple[str, str, float, float]] = []
    for copy, fit in simulator.fits.items():
        regressors, place, width = fit.regressors, simulator.places[copy], fit.width
        response, own = regressors.response, covariance[place, place]
        to_user = response.scale * regressors.to_user @ fit.basis
        values = to_user @ fit.theta[:width]
        values[0] += response.centre[0]
        errors = np.sqrt(np.abs(np.einsum("ij,jk,ik->i", to_user, own[:width, :width], to_user)))
        scales = np.abs(regressors.to_user).max(axis=1, keepdims=True)
        free = (np.abs(regressors.to_user / scales @ span_among(regressors.x, fit.informative)[1]) > 1e-6).any(axis=1)
        values[free] = errors[free] = np.nan
        name = copy.name + "'" * copy.scope
        rows += zip([name] * len(values), regressors.labels, values, errors)
        if not fit.binary:
            spread = float(response.scale[0] * np.exp(fit.theta[-1]))
            rows.append((name, "residual sd", spread, spread * np.sqrt(own[-1, -1])))
    models, terms, estimates, spreads = zip(*rows)
    return pd.DataFrame({"model": models, "term": terms, **inference_columns(np.array(estimates), np.array(spreads))})


def curve_table(allocations: Sequence[float], values: Array, errors: Array) -> pd.DataFrame:
    """One row for each allocation and term."""
    columns = inference_columns(values, errors)
    kept = {key: columns[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}
    return pd.DataFrame({"allocation": np.repeat(allocations, len(TERMS)), "term": TERMS * len(allocations), **kept})


def network_note(counts: Mapping[str, int]) -> str:
    handled = [f"{counts[key]:,} {words}" for key, words in _HANDLED.items() if counts[key]]
    size = f"Network: {counts['units']:,} units, {counts['ties']:,} ties, {counts['isolates']:,} isolates"
    return "; ".join([size, *handled]) + "."


def unit_counts(simulator: Simulator) -> tuple[dict[str, Any], list[str]]:
    """How many units each fit and the average used, and sentences that say so."""
    fitted = {copy.name: int(fit.rows.sum()) for copy, fit in simulator.fits.items()}
    averaged = simulator.network.size
    left = averaged - int(np.logical_and.reduce([fit.covered for fit in simulator.fits.values()]).sum())
    notes = [f"Units fitted: {', '.join(f'{n:,} for {name}' for name, n in fitted.items())}; averaged: {averaged:,}."]
    if left:
        notes.append(
            f"{left:,} units are simulated at average covariates where their own or a neighbour's are missing, "
            "or are of a category that no fitted unit has."
        )
    for copy, fit in simulator.fits.items():
        if separated := int((fit.rows & ~fit.informative).sum()):
            notes.append(f"A rare category or degree predicts {copy.name} perfectly in {separated:,} units.")
    return {"units_fitted": fitted, "units_averaged": averaged, "units_at_average_covariates": left}, notes


def thin_data(simulator: Simulator, treatment: Coded) -> list[str]:
    """Warn of models that rest on few treated units or few events, or that needed a penalty."""
    found = []
    for copy, fit in simulator.fits.items():
        if fit.penalised.any():
            found.append(
                f"A mediator or the neighbours' values predict {copy.name} perfectly in {fit.penalised.sum():,} "
                "units. Its model was fitted with Firth's penalty, and the answer leans on that. Consider a graph= "
                "without that edge."
            )
        if (arm := _rarer(treatment.columns[fit.rows & treatment.known, 0])) < 10:
            found.append(
                f"In the fit of {copy.name}, only {arm} units have the rarer treatment. The intervals assume that "
                "they vary as much as the others do."
            )
        if fit.binary and (events := _rarer(fit.y[fit.rows])) < 3 * fit.width:
            found.append(
                f"The model of {copy.name} has {fit.width} coefficients and only {events} units with the rarer "
                "value, so estimates and intervals are unreliable. Use fewer covariates, or a simpler graph=."
            )
    return found


def _rarer(values: Array) -> int:
    return int(min(values.sum(), len(values) - values.sum()))


def extrapolations(levels: Sequence[float], treatment: Coded, network: Network) -> list[str]:
    """Warn of allocations that under 1% of the neighbourhoods, counted by their size, come up to."""
    treated, known = treatment.columns[:, 0] * treatment.known, treatment.known.astype(float)
    size = known + network.adjacency @ known
    share = (treated + network.adjacency @ treated) / np.maximum(size, 1)
    far = [a for a in dict.fromkeys(levels) if min(size @ (share >= a), size @ (share <= a)) < 0.01 * size.sum()]
    if not far:
        return []
    named = " and ".join(f"{a:g}" for a in far)
    return [
        f"The allocation {named} lies far outside the data: {treated.sum() / known.sum():.0%} of "
        "units are treated, and under 1% of neighbourhoods are treated at such a rate. The answer is an "
        "extrapolation of the models; choose an allocation and baseline nearer to the observed rate."
    ]
