"""`auto_g`: direct and spillover effects from one observed network."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from pybridge.errors import DataError, GraphError, PybridgeWarning, QueryError, require_option
from pybridge.estimators.network import report
from pybridge.estimators.network.analysis import Analysis
from pybridge.estimators.network.fitting import fit_model
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.regressors import Regressors, code_columns
from pybridge.estimators.network.resampling import refits
from pybridge.estimators.network.runner import Runner, usable_cores
from pybridge.estimators.network.scores import covariance_root
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.unit_effects import TERMS
from pybridge.estimators.network.unit_graph import Plan, UnitGraph, make_plan
from pybridge.graph.core import Graph
from pybridge.graph.names import Names, as_name, as_names
from pybridge.graph.text import Statements, parse
from pybridge.inference.bootstrap import seed_sequence
from pybridge.io.ties.tie_lists import id_order, read_network, read_units
from pybridge.results.estimates import Estimate

MAX_ALLOCATIONS = 201
MAX_DRAWS = 5_000
_THREAD_UNITS = range(2_000, 1_500_000)  # fewer units gain nothing from threads; threads × units bounds the memory


def auto_g(
    data: Any,
    network: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    covariates: Names | None = None,
    graph: Any = None,
    *,
    unit: str | None = None,
    allocation: float | Iterable[float] = 1.0,
    baseline: float = 0.0,
    method: str = "pseudolikelihood",
    neighbors: str = "sum",
    se: str | None = "sandwich",
    missing: str = "error",
    unknown_ties: str = "error",
    discrete: Names | None = None,
    draws: int = 200,
    precision: float = 0.1,
    threads: int | None = None,
    progress: bool = True,
    seed: int | None = None,
) -> Estimate:
    """Estimate direct and spillover effects by auto-g-computation (Tchetgen Tchetgen, Fulcher and Shpitser 2021).

    `network` is a networkx graph, a table whose first two columns are ids from the column `unit` (by default
    the index), or a sparse matrix in the order of the rows. Give `covariates` for the usual model, or one
    unit's `graph`, with nb(X) for its neighbours' X. Units are treated independently with probability
    `allocation`, against `baseline`. With a list of allocations, the terms are those of the first and `.curve`
    has all. `se` is "sandwich", "bootstrap" (parametric, with `draws` refits) or None. The sampler runs until
    its error is under `precision` times the standard error.

    Raises `NotIdentifiedError` with a hedge, and `DataError` if a model cannot be fitted or does not mix.
    """
    require_option("method", method, ("pseudolikelihood", "coding"))
    require_option("neighbors", neighbors, ("sum", "mean"))
    require_option("se", se, ("sandwich", "bootstrap", None))
    require_option("missing", missing, ("error", "drop"))
    require_option("unknown_ties", unknown_ties, ("error", "drop"))
    allocations, baseline = _allocations(allocation), _number("baseline", baseline, 0, 1)
    draws, precision = int(_number("draws", draws, 2, MAX_DRAWS, whole=True)), _number("precision", precision, 1e-3, 1)
    cores = usable_cores() if threads is None else int(_number("threads", threads, 1, 4096, whole=True))
    simulation_seed, bootstrap_seed = seed_sequence(seed).spawn(2)
    plan = _plan(graph, treatment, outcome, covariates)

    units = read_units(data, plan.columns, None if unit is None else as_name(unit, DataError), missing, discrete)
    adjacency, counts = read_network(network, units.ids, unknown_ties, named=unit is not None)
    ties, coded = (
        Network(adjacency, neighbors, id_order(units.ids) if method == "coding" else None),
        code_columns(units, plan),
    )
    fits = [fit_model(Regressors(model, coded, ties), ties, method) for model in plan.models]
    root = covariance_root(fits, ties, plan.confounded_ties)

    cores = 1 if ties.size < _THREAD_UNITS.start else int(np.clip(_THREAD_UNITS.stop // ties.size, 1, cores))
    with Runner(cores, progress) as runner:
        simulator = Simulator(plan, fits, ties, runner)
        analysis = Analysis(simulator, allocations, baseline, precision, simulation_seed)
        said, notes = report.unit_counts(simulator)
        if se == "bootstrap":
            thetas = refits(
                simulator, {name: column.columns[:, 0] for name, column in coded.items()}, draws, bootstrap_seed
            )
            covariance, of_parameters = analysis.bootstrap_covariance(thetas), np.atleast_2d(np.cov(thetas.T))
            notes.append(f"Bootstrap: {len(thetas):,} of {draws:,} draws could be fitted.")
        else:
            covariance, of_parameters = analysis.delta_covariance(root), root @ root.T
        errors = np.sqrt(covariance.diagonal())
        values, noise, ratio, chains = analysis.averages(errors)

    mixing = [block for setting in analysis.settings for block in setting.mixing.values()]
    sweeps, gap = max((m.sweeps for m in mixing), default=0), max((m.gap for m in mixing), default=0.0)
    cautions = report.extrapolations([*allocations, baseline], coded[plan.treatment.name], ties)
    cautions += report.thin_data(simulator, coded[plan.treatment.name])
    if ratio > precision:
        cautions.append(f"After {chains:,} chains, the Monte Carlo error is still {ratio:.2g} of the standard error.")
    for caution in cautions:
        warnings.warn(caution, PybridgeWarning, stacklevel=2)
    level = units.variables[plan.treatment.name].label(1)
    notes = [
        f"Treated means {plan.treatment.name} = {level}; allocation {allocations[0]:g} against baseline {baseline:g}; "
        f"neighbour {neighbors}s." + " The other allocations are in the curve." * (len(allocations) > 1),
        report.network_note(counts),
        *notes,
        f"Monte Carlo error: at most {ratio:.2g} of a standard error, from {chains:,} chains"
        + (f"; chains from opposite starts met within {sweeps:,} sweeps." if sweeps > 1 else "."),
    ]
    diagnostics = {
        "variables": {name: variable.describe() for name, variable in units.variables.items()},
        "se": se,
        "errors": se,
        "allocation": allocations[0],
        "baseline": baseline,
        "neighbors": neighbors,
        "network": counts,
        **said,
        "monte_carlo_error": dict(zip(TERMS, noise.tolist())),
        "convergence": {"chains": chains, "sweeps": sweeps, "gap": gap, "error_ratio": ratio},
        "notes": notes,
        "warnings": cautions,
    }
    shown = 1.0 if se else np.nan
    tables = {"coefficients": report.coefficient_table(simulator, of_parameters * shown)}
    if _is_list(allocation):
        tables["curve"] = report.curve_table(allocations, values, errors * shown)
    first = slice(len(TERMS))
    return Estimate(
        TERMS,
        values[first],
        covariance[first, first] * shown,
        ties.size,
        f"auto-g ({method})",
        (plan.treatment.name,),
        plan.outcome.name,
        plan.identification,
        diagnostics,
        tables=tables,
    )


def _plan(graph: Any, treatment: Names | None, outcome: Names | None, covariates: Names | None) -> Plan:
    names = as_names(covariates, QueryError)
    if graph is not None and names:
        raise QueryError("Give covariates= or graph=, not both. A graph names its own covariates.")
    said = Statements() if graph is None else _statements(graph)
    roles: list[str] = []
    for role, given in ("treatment", treatment), ("outcome", outcome):
        roles += as_names(said.marks[role] if given is None else given, QueryError)
        if len(roles) != 1 + (role == "outcome"):
            raise QueryError(f"Auto-g takes exactly one {role}. Name it in the call.")
    if roles[0] == roles[1]:
        raise QueryError(f"{roles[0]!r} is both treatment and outcome. Give each column one role.")
    return make_plan(UnitGraph.usual(roles[0], roles[1], names) if graph is None else UnitGraph.read(said), *roles)


def _statements(graph: Any) -> Statements:
    if isinstance(graph, os.PathLike) or (isinstance(graph, str) and "->" not in graph and os.path.isfile(graph)):
        from pybridge.io.graphs.graph_files import read_graph

        graph = read_graph(graph, "segregated")
    if not isinstance(graph, str | Graph):
        raise GraphError(
            f"graph= takes text such as 'A -> Y; nb(A) -> Y', a Graph or a Path, not a {type(graph).__name__}."
        )
    return parse(str(graph))


def _is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def _allocations(allocation: Any) -> list[float]:
    found = [_number("allocation", value, 0, 1) for value in (allocation if _is_list(allocation) else [allocation])]
    if not 1 <= len(found) <= MAX_ALLOCATIONS:
        raise QueryError(f"allocation= takes from 1 to {MAX_ALLOCATIONS} probabilities, not {len(found):,}.")
    return found


def _number(keyword: str, value: Any, low: float, high: float, *, whole: bool = False) -> float:
    value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    if not (isinstance(value, Real) and low <= float(value) <= high and (not whole or float(value).is_integer())):
        raise QueryError(f"{keyword} must be a {'whole ' * whole}number from {low:g} to {high:,g}, not {value!s:.50}.")
    return float(value)
