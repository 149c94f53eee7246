"""Auto-g-computation from end to end: fit each model, simulate the terms, and say what they rest on."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.errors import DataError
from pybridge.estimators.finish import Draft
from pybridge.estimators.network import report
from pybridge.estimators.network.analysis import Analysis
from pybridge.estimators.network.contrasts import Contrasts, five_terms
from pybridge.estimators.network.fit_check import check_table
from pybridge.estimators.network.model_inputs import Inputs
from pybridge.estimators.network.modelling import fit_model
from pybridge.estimators.network.policies import Allocation, Policy
from pybridge.estimators.network.resampling import refits
from pybridge.estimators.network.responses import COUNT
from pybridge.estimators.network.runner import Runner
from pybridge.estimators.network.scores import Sandwich
from pybridge.estimators.network.shocks import has_shocks
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.study import Study
from pybridge.estimators.network.unit_graph import Input
from pybridge.inference.uncertainty import LARGE_SAMPLE, Uncertainty
from pybridge.progress import silence

_IMPUTATIONS = 12
_STRAIGHT_UNITS = 20_000  # from here on, an interval is too short for a log link or a hub to bend it


class NetworkTask(NamedTuple):
    """Policies are in the order of the user's rows. With `curve`, every allocation is tabulated."""

    study: Study
    allocations: list[Allocation]
    baseline: Allocation
    curve: bool


class Terms(NamedTuple):
    """Estimates of some contrasts, and the draft of a result that holds them all."""

    draft: Draft
    df: Array
    noise: Array


class FittedStudy:
    """The models of a study, with the covariance of their parameters."""

    def __init__(self, study: Study, runner: Runner, likeliest: bool = False) -> None:
        self._seed = study.sampling.seed
        self.inputs = inputs = Inputs(study, self.rng(), likeliest)
        self.models = [fit_model(inputs, model, runner) for model in study.plan.models]
        if (few := study.few_components) and any(has_shocks(model.fit, few.member) for model in self.models):
            inputs.study = study = replace(study, clusters=few)
            self.models = [fit_model(inputs, model, runner) for model in study.plan.models]
        self.study = study
        fits = [model.fit for model in self.models]
        for fit in fits:
            fit.require_joint(fit.theta)
        self.clusters = None if study.clusters is None else study.clusters.member
        unmodelled = any(m.alike or Input(m.fit.regressors.of, True) in m.omitted for m in self.models)
        self.sandwich = Sandwich(fits, inputs.network, self.clusters, study.plan.confounded_ties or unmodelled)
        self.simulator = Simulator(study.plan, fits, inputs.network, runner, study.averaging())

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed.spawn(1)[0])

    @property
    def subgroups(self) -> list[str]:
        groups = self.study.subgroups
        return [f" | {groups.name} = {label}" for label in groups.labels] if groups else []

    def estimate(self, contrasts: Contrasts, lenience: float = 0.0) -> Terms:
        study, simulator, sampling = self.study, self.simulator, self.study.sampling
        outcome, seed = self.inputs.coded[study.plan.outcome.name], self._seed.spawn(1)[0]
        analysis = Analysis(simulator, contrasts, outcome.centre, outcome.scale, sampling.precision, seed, lenience)
        counts, notes = report.model_notes(self.inputs, self.models, simulator)
        clusters = None if self.clusters is None else int(np.count_nonzero(np.bincount(self.clusters, outcome.known)))
        df = np.full(len(contrasts.names), np.inf if clusters is None else clusters - 1.0)
        if sampling.se == "bootstrap":
            thetas = refits(simulator, self.clusters, sampling.draws, self._seed.spawn(1)[0])
            covariance, of_parameters = analysis.bootstrap_covariance(thetas), np.atleast_2d(np.cov(thetas.T))
            notes.append(f"Bootstrap: {len(thetas):,} of {sampling.draws:,} draws could be fitted.")
        else:
            covariance, slopes = analysis.delta_covariance(self.sandwich.root)
            bent = COUNT in self.inputs.responses.values() or self.inputs.network.mutual.has_hubs
            bent &= simulator.averaging.sizes.min() < _STRAIGHT_UNITS
            if (study.method == "coding" or bent) and not simulator.linear:  # there terms bend the most
                with suppress(DataError):
                    covariance = analysis.widened(covariance, self.sandwich.root, slopes)
            of_parameters = self.sandwich.root @ self.sandwich.root.T
            df = np.minimum(df, self.sandwich.degrees_of_freedom(slopes))
        values, noise, ratio, chains = analysis.averages(np.sqrt(covariance.diagonal()))
        if self.inputs.imputer.drawn:  # Rubin's rule, for an average in which only the covariates are drawn
            changes = analysis.changes_on(self.inputs.imputer.frame() for _ in range(_IMPUTATIONS))
            values, covariance = values + changes.mean(axis=0), covariance + np.cov(changes.T) * (1 + 1 / _IMPUTATIONS)

        mixing = [block for setting in analysis.settings for block in setting.mixing.values()]
        sweeps, gap = max((m.sweeps for m in mixing), default=0), max((m.gap for m in mixing), default=0.0)
        cautions = [warning for model in self.models for warning in model.warnings] + report.thin_data(
            self.inputs, simulator
        )
        if ratio > sampling.precision:
            cautions.append(
                f"After {chains:,} chains, the Monte Carlo error is still {ratio:.2g} of the standard error."
            )
        shown, df = 1.0 if sampling.se else np.nan, np.where((df < LARGE_SAMPLE) | bool(clusters), df, np.inf)
        tables = {
            "coefficients": report.coefficient_table(self.inputs, simulator, of_parameters * shown, clusters),
            "check": check_table(self.inputs, simulator, analysis.settings[0].mixing, self.rng()),
            "units": report.unit_table(self.inputs, simulator),
        }
        facts: dict[str, Any] = {
            "variables": {name: study.variables[name].describe() for name in study.plan.columns},
            "neighbors": study.neighbors,
            "direction": study.direction,
            "network": study.ties.counts,
            "clusters": clusters,
            **counts,
            "monte_carlo_error": {
                name: float(noise[contrasts.names.index(name)]) for name in dict.fromkeys(contrasts.names)
            },
            "convergence": {"chains": chains, "sweeps": sweeps, "gap": gap, "error_ratio": ratio},
        }
        draft = Draft(
            method=f"auto-g ({study.method})",
            treatment=(study.plan.treatment.name,),
            outcome=study.plan.outcome.name,
            terms=contrasts.names,
            values=values,
            covariance=covariance * shown,
            uncertainty=Uncertainty(covariance, df, clusters),
            basis=study.plan.identification,
            n=int(study.population.sum()),
            se=sampling.se,
            tables=tables,
            warnings=cautions,
            notes=[
                *report.network_notes(self.inputs, self.models, clusters),
                *notes,
                f"Monte Carlo error: at most {ratio:.2g} of a standard error, from {chains:,} chains"
                + (f"; chains from opposite starts met within {sweeps:,} sweeps." if sweeps > 1 else "."),
            ],
            facts=facts,
        )
        return Terms(draft, df, noise)


def fitted_study(study: Study, likeliest: bool = False) -> FittedStudy:
    if not study.sampling.progress:
        silence()
    return FittedStudy(study.arranged(), Runner(study.sampling.threads, len(study.ids)), likeliest)


def auto_g(task: NetworkTask) -> Draft:
    """The terms of the first allocation, and a curve of all."""
    fitted = fitted_study(task.study)
    study, arms = fitted.study, [fitted.study.arms.label(k) for k in range(1, len(fitted.study.arms.levels))]
    *allocations, baseline = (a._replace(policy=_in_order(a.policy, study)) for a in [*task.allocations, task.baseline])
    contrasts = five_terms(allocations, baseline.policy, fitted.simulator.crossings, arms, fitted.subgroups)
    draft, df, _ = fitted.estimate(contrasts)
    if any(model.never_treated for model in fitted.models):
        unknown = np.array([name.startswith(("direct", "total")) for name in contrasts.names])
        draft.values[unknown] = draft.covariance[unknown] = draft.covariance[:, unknown] = np.nan
    if task.curve:
        draft.tables["curve"] = report.curve_table(contrasts, draft.values, np.sqrt(draft.covariance.diagonal()), df)
    _keep_first(draft, contrasts.names)
    draft.notes.insert(0, report.policy_note(study, allocations, baseline))
    draft.warnings[:0] = report.extrapolations([*allocations, baseline], fitted.inputs)
    draft.facts = {**draft.facts, "allocation": allocations[0].value, "baseline": baseline.value}
    return draft


def _in_order(policy: Policy, study: Study) -> Policy:
    return policy if policy.chances.shape[1] == 1 else policy._replace(chances=policy.chances[:, study.rows])


def _keep_first(draft: Draft, names: Sequence[str]) -> None:
    """Keep the terms that come before the second allocation's."""
    repeated = np.flatnonzero(pd.Index(names).duplicated())
    first = slice(repeated[0] if len(repeated) else None)
    draft.terms, draft.values, draft.covariance = names[first], draft.values[first], draft.covariance[first, first]
    draft.uncertainty = draft.uncertainty and draft.uncertainty.take(first)
