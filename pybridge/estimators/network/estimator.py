"""Auto-g-computation from end to end: fit each model, simulate the terms, and say what they rest on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pybridge.estimators.finish import Draft
from pybridge.estimators.network import report
from pybridge.estimators.network.analysis import Analysis
from pybridge.estimators.network.fitting import Fit
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.regressors import Regressors, code_columns
from pybridge.estimators.network.resampling import refits
from pybridge.estimators.network.runner import Runner
from pybridge.estimators.network.scores import covariance_root
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.unit_effects import TERMS
from pybridge.estimators.network.unit_graph import Plan
from pybridge.io.ties.tie_lists import Nominations, Units, id_order


class NetworkTask(NamedTuple):
    """The checked arguments of `pybridge.auto_g`. With `curve`, every allocation is tabulated."""

    plan: Plan
    units: Units
    ties: Nominations
    allocations: list[float]
    baseline: float
    curve: bool
    method: str
    neighbors: str
    se: str | None
    draws: int
    precision: float
    threads: int | None
    progress: bool
    seed: np.random.SeedSequence


def auto_g(task: NetworkTask) -> Draft:
    """The five terms at the first allocation."""
    plan, units, allocations, baseline = task.plan, task.units, task.allocations, task.baseline
    network = Network(task.ties.adjacency, task.neighbors, id_order(units.ids) if task.method == "coding" else None)
    coded, treatment = code_columns(units, plan), plan.treatment.name
    fits = [Fit(Regressors(model, coded, network), network, task.method) for model in plan.models]
    root = covariance_root(fits, network, plan.confounded_ties)

    simulation_seed, bootstrap_seed = task.seed.spawn(2)
    with Runner(task.threads, task.progress, network.size) as runner:
        simulator = Simulator(plan, fits, network, runner)
        analysis = Analysis(simulator, allocations, baseline, task.precision, simulation_seed)
        counts, notes = report.unit_counts(simulator)
        if task.se == "bootstrap":
            thetas = refits(simulator, coded, task.draws, bootstrap_seed)
            covariance, of_parameters = analysis.bootstrap_covariance(thetas), np.atleast_2d(np.cov(thetas.T))
            notes.append(f"Bootstrap: {len(thetas):,} of {task.draws:,} draws could be fitted.")
        else:
            covariance, of_parameters = analysis.delta_covariance(root), root @ root.T
        errors = np.sqrt(covariance.diagonal())
        values, noise, ratio, chains = analysis.averages(errors)

    mixing = [block for setting in analysis.settings for block in setting.mixing.values()]
    sweeps, gap = max((m.sweeps for m in mixing), default=0), max((m.gap for m in mixing), default=0.0)
    cautions = report.extrapolations([*allocations, baseline], coded[treatment], network)
    cautions += report.thin_data(simulator, coded[treatment])
    if ratio > task.precision:
        cautions.append(f"After {chains:,} chains, the Monte Carlo error is still {ratio:.2g} of the standard error.")
    shown, first = 1.0 if task.se else np.nan, slice(len(TERMS))
    tables = {"coefficients": report.coefficient_table(simulator, of_parameters * shown)}
    return Draft(
        method=f"auto-g ({task.method})",
        treatment=(treatment,),
        outcome=plan.outcome.name,
        terms=TERMS,
        values=values[first],
        covariance=covariance[first, first] * shown,
        basis=plan.identification,
        n=network.size,
        se=task.se,
        tables=tables | ({"curve": report.curve_table(allocations, values, errors * shown)} if task.curve else {}),
        warnings=cautions,
        notes=[
            f"Treated means {treatment} = {units.variables[treatment].label(1)}; allocation {allocations[0]:g} "
            f"against baseline {baseline:g}; neighbour {task.neighbors}s."
            + " The other allocations are in the curve."
            * (len(allocations) > 1),
            report.network_note(task.ties.counts),
            *notes,
            f"Monte Carlo error: at most {ratio:.2g} of a standard error, from {chains:,} chains"
            + (f"; chains from opposite starts met within {sweeps:,} sweeps." if sweeps > 1 else "."),
        ],
        facts={
            "variables": {name: variable.describe() for name, variable in units.variables.items()},
            "allocation": allocations[0],
            "baseline": baseline,
            "neighbors": task.neighbors,
            "network": task.ties.counts,
            **counts,
            "monte_carlo_error": dict(zip(TERMS, noise.tolist())),
            "convergence": {"chains": chains, "sweeps": sweeps, "gap": gap, "error_ratio": ratio},
        },
    )
