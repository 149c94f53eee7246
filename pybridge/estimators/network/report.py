"""What an auto-g result says about its models, its network and its sampler."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.estimators.network.contrasts import Contrasts
from pybridge.estimators.network.many_levels import HELPER
from pybridge.estimators.network.model_inputs import Inputs
from pybridge.estimators.network.modelling import Modelled
from pybridge.estimators.network.policies import Allocation
from pybridge.estimators.network.responses import BINARY
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.study import Study
from pybridge.remedies import Option, say
from pybridge.results.estimates import inference_columns

_NEIGHBORS = {
    "out": "A unit's neighbours are those that it names",
    "in": "A unit's neighbours are those that name it",
    "separate": "nb_out are the units that a unit names, and nb_in those that name it",
}
_HANDLED = {
    "one_way": "listed in one direction count for both ends",
    "repeated": "repeated were counted once",
    "self_ties": "self-ties were dropped",
    "weighted": "with a weight other than 1 count as plain ties",
    "zero_weight": "of weight 0 were dropped",
    "unknown": "to units outside the table were dropped",
}


def coefficient_table(inputs: Inputs, simulator: Simulator, covariance: Array, clusters: int | None) -> pd.DataFrame:
    """One row for each coefficient, in the user's units. One that the data do not determine is NaN."""
    rows: list[tuple[str, str, float, float]] = []
    for copy, fit in simulator.fits.items():
        regressors, place, width = fit.regressors, simulator.places[copy], fit.width
        coded, own = inputs.coded[copy.name], covariance[place, place]
        to_user = coded.scale * regressors.to_user()
        values = to_user @ fit.theta[:width]
        values[0] += coded.centre
        errors = np.sqrt(np.abs(np.einsum("ij,ij->i", to_user @ own[:width, :width], to_user)))
        scaled = to_user / fit.size
        unknown = (
            scaled / np.abs(scaled).max(axis=1, keepdims=True) @ (fit.span(fit.informative)[1] * fit.size[:, None])
        )
        free, helper = (np.abs(unknown) > 1e-6).any(axis=1), [label.startswith(HELPER) for label in regressors.labels]
        free[0] |= any(helper)
        values[free] = errors[free] = np.nan
        name = copy.name + "'" * copy.scope
        rows += [(name, *row) for *row, hidden in zip(regressors.labels, values, errors, helper) if not hidden]  # type: ignore[misc]
        if fit.response.linear:
            spread = float(coded.scale * np.exp(fit.theta[-1]))
            rows.append((name, "residual sd", spread, spread * np.sqrt(own[-1, -1])))
    models, terms, estimates, spreads = zip(*rows)
    columns = inference_columns(np.array(estimates), np.array(spreads), clusters and clusters - 1.0)
    return pd.DataFrame({"model": models, "term": terms, **columns})


def curve_table(contrasts: Contrasts, values: Array, errors: Array, df: Array) -> pd.DataFrame:
    """One row for each allocation and term."""
    columns = inference_columns(values, errors, tuple(np.round(df, 6)) if np.isfinite(df).any() else None)
    kept = {key: columns[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}
    return pd.DataFrame({"allocation": contrasts.allocations, "term": contrasts.names, **kept, "df": df})


def unit_table(inputs: Inputs, simulator: Simulator) -> pd.DataFrame:
    """Each unit's expected outcome given all else that was observed, in the order of the user's rows."""
    study, model = inputs.study, inputs.plan.models[list(simulator.fits).index(inputs.plan.outcome)]
    coded, fit, back = inputs.coded[model.of.name], simulator.fits[model.of], np.empty_like(study.rows)
    back[study.rows] = np.arange(len(back))
    mean = np.where(fit.rows | (inputs.known(model, model.inputs) & inputs.exists(model.of.name)), fit.mean, np.nan)
    columns = {"fitted": mean * coded.scale + coded.centre, "residual": (coded.values - mean) * coded.scale}
    return pd.DataFrame({"id": study.ids[back].to_flat_index(), **{name: x[back] for name, x in columns.items()}})


def policy_note(study: Study, allocations: Sequence[Allocation], baseline: Allocation) -> str:
    arms, values = study.arms, list(dict.fromkeys(_shown(allocation.value) for allocation in allocations))
    treated = f"Treated means {arms.name} = {arms.label(1)}"
    if len(arms.levels) > 2:
        treated = f"Untreated means {arms.name} = {arms.label(0)}"
    compared = f"allocation {values[0]}" if len(values) == 1 else "each allocation"
    return f"{treated}; {compared} against baseline {_shown(baseline.value)}; neighbour {study.neighbors}s."


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def network_notes(inputs: Inputs, models: Sequence[Modelled], clusters: int | None) -> list[str]:
    study, counts = inputs.study, inputs.study.ties.counts
    directed = study.direction != "both"
    handled = [
        f"{counts[k]:,} {words}" for k, words in _HANDLED.items() if counts[k] and not (directed and k == "one_way")
    ]
    size = f"Network: {counts['units']:,} units, {counts['ties']:,} ties, {counts['isolates']:,} isolates"
    notes = ["; ".join([size, *handled, *["ties count by their weight"] * inputs.network.mutual.weighted]) + "."]
    coupled = [model.fit for model in models if model.fit.regressors.coupled is not None]
    if directed:
        names = " and ".join(f"nb({fit.regressors.of.name})" for fit in coupled)
        notes.append(_NEIGHBORS[study.direction] + f"; for {names}, ties are made mutual" * bool(names) + ".")
    if study.clusters is not None:
        where = f"levels of {study.clusters.name}" if study.clusters.name else "components of the network"
        apart = ", and so does the dependence between neighbours" * any(fit.excess is not None for fit in coupled)
        notes.append(f"The errors allow for shocks shared within the {clusters:,} {where}{apart}.")
    return [*notes, *study.notes]


def model_notes(inputs: Inputs, models: Sequence[Modelled], simulator: Simulator) -> tuple[dict[str, Any], list[str]]:
    """Each model, how many units its fit and the average used, and sentences that say so."""
    fitted, written, notes = {}, {}, []
    for fit, _, omitted, remarks, *_ in models:
        name = fit.regressors.of.name
        fitted[name] = int(fit.rows.sum())
        written[name] = " + ".join(dict.fromkeys(t.group or t.label for t in fit.regressors.terms[1:])) or "1"
        left_out = ", ".join(f"nb({x.copy.name})" if x.neighbors else x.copy.name for x in omitted)
        notes.append(
            f"Model ({fit.response.words}; {fitted[name]:,} units): {name} ~ {written[name]}"
            + f"; it leaves out {left_out}" * bool(left_out)
        )
        notes += remarks
        known, echo = inputs.coded[name].known, fit.regressors.echo
        lost = int((known & ~echo.ties.all_neighbors(known)).sum()) if echo and echo.ties else 0
        if 2 * lost > known.sum():
            notes.append(
                say(
                    f"That fit leaves out {lost:,} units because a neighbour lacks {name}. To keep them, name the "
                    "units that have it with ",
                    Option("population"),
                    f", or write a formula without nb({name}) in ",
                    Option("models"),
                    ".",
                )
            )
        if separated := int((fit.rows & ~fit.informative).sum()):
            notes.append(f"A rare category or degree predicts {name} perfectly in {separated:,} units.")
    averaging, subgroups = simulator.averaging, inputs.study.subgroups
    sizes = dict(zip(subgroups.labels, averaging.sizes.tolist())) if subgroups else {}
    if subgroups or len(averaging.units) < simulator.network.size:
        each = (
            "".join(f"; {size:,} with {subgroups.name} = {label}" for label, size in sizes.items()) if subgroups else ""
        )
        notes.append(f"Outcomes are averaged over {len(averaging.units):,} units{each}.")
    if left := int((~np.logical_and.reduce([model.settled for model in models]))[averaging.units].sum()):
        notes.append(
            f"For {left:,} of the units, a covariate of their own or of a neighbour is missing and drawn from like "
            "units, or is a category that no fitted unit has."
        )
    counts = {"units_fitted": fitted, "units_averaged": len(averaging.units), "units_at_average_covariates": left}
    return counts | {"models": written} | ({"subgroup_sizes": sizes} if sizes else {}), notes


def thin_data(inputs: Inputs, simulator: Simulator) -> list[str]:
    """Warn of models that rest on few treated units or few events, or that needed a penalty."""
    found: list[str] = []
    treatment, arms = inputs.coded[inputs.plan.treatment.name], len(inputs.study.arms.levels)
    for copy, fit in simulator.fits.items():
        if fit.penalised.any():
            found.append(
                say(
                    f"A mediator or the neighbours' values predict {copy.name} perfectly in {fit.penalised.sum():,} "
                    "units. Its model was fitted with Firth's penalty, and the answer leans on that. Consider ",
                    Option("graph"),
                    " without that edge.",
                )
            )
        own = any(x.copy == inputs.plan.treatment and not x.ties for x in fit.regressors.exposures)
        given = treatment.values[(fit.rows | (not own)) & treatment.known].astype(np.intp)
        if (arm := np.bincount(given, minlength=arms).min()) < 10:
            found.append(
                f"In the fit of {copy.name}, only {arm} units have the rarer treatment. The intervals assume that "
                "they vary as much as the others do."
            )
        free, ones = np.count_nonzero(fit.penalty == 0), int(fit.y @ fit.rows)
        if fit.response is BINARY and (events := min(ones, fit.rows.sum() - ones)) < 3 * free:
            found.append(
                f"The model of {copy.name} has {free} coefficients and only {events} units with the rarer value, so "
                "estimates and intervals are unreliable. Use fewer covariates, or a simpler graph."
            )
    return found


def extrapolations(allocations: Sequence[Allocation], inputs: Inputs) -> list[str]:
    """Warn of allocations that under 1% of the neighbourhoods, counted by their size, come up to.

    An isolate has no neighbourhood, and neither has a unit without an outcome.
    """
    treatment, ties = inputs.coded[inputs.plan.treatment.name], inputs.network.nearest
    known, far = treatment.known * 1.0, []
    size = known + ties.pattern @ known
    weight = size * (ties.count > 0) * inputs.coded[inputs.plan.outcome.name].known
    for arm in range(1, len(inputs.study.arms.levels)):
        treated = (treatment.values == arm) * 1.0
        share = (treated + ties.pattern @ treated) / np.maximum(size, 1)
        for value, policy, _ in allocations:
            chance = policy.chances[arm - 1]
            rate = chance if len(chance) == 1 else weight @ (chance + ties.pattern @ chance) / max(weight @ size, 1)
            if min(weight @ (share >= rate), weight @ (share <= rate)) < 0.01 * weight.sum():
                far.append(_shown(value))
    if not far:
        return []
    return [
        f"The allocation {' and '.join(dict.fromkeys(far))} lies far outside the data: "
        f"{np.sum(treatment.values > 0) / known.sum():.0%} of units are treated, and under 1% of neighbourhoods are "
        "treated at such a rate. The answer is an extrapolation of the models; choose an allocation and baseline "
        "nearer to the observed rate."
    ]
