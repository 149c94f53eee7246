"""`auto_g`: direct and spillover effects from one observed network."""

from __future__ import annotations

import os
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from pybridge.errors import DataError, GraphError, QueryError, require_option
from pybridge.estimators.methods import run
from pybridge.estimators.network.estimator import NetworkTask
from pybridge.estimators.network.unit_graph import Plan, UnitGraph, make_plan
from pybridge.graph.core import Graph
from pybridge.graph.names import Names, as_name, as_names
from pybridge.graph.text import Statements, parse
from pybridge.inference.bootstrap import seed_sequence
from pybridge.io.ties.tie_lists import read_network, read_units
from pybridge.results.estimates import Estimate

MAX_ALLOCATIONS = 201
MAX_DRAWS = 5_000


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

    Parameters
    ----------
    data : table or path
        One row for each unit.
    network : networkx graph, table, path or sparse matrix
        A table's first two columns are the ids of tied units. A matrix is in the order of the rows.
    treatment, outcome : str, optional
        A column with two levels, and a binary or continuous one. By default, those that `graph` marks.
    covariates : str or list of str, optional
        The confounders of the usual model, in which own and neighbours' values act and outcomes interact.
    graph : str, Graph or path, optional
        In place of `covariates`: one unit's graph, with nb(X) for its neighbours' X.
    unit : str, optional
        The column of ids. By default, the index.
    allocation : float or list of float
        The probability with which each unit is treated, independently. With a list, the terms are those of
        the first, and `.curve` has all.
    baseline : float
        The allocation to compare with.
    method : {"pseudolikelihood", "coding"}
        Fit on all units, or on a set of which no two are tied.
    neighbors : {"sum", "mean"}
        How the neighbours' values enter a model.
    se : {"sandwich", "bootstrap", None}
        The standard errors. The bootstrap is parametric.
    missing : {"error", "drop"}
        With "drop", a fit leaves out the units that lack a value it needs. They stay in the network.
    unknown_ties : {"error", "drop"}
        What to do with ties to ids that are not in `data`.
    discrete : str or list of str, optional
        Columns of numbers to read as categories.
    draws : int
        The number of bootstrap refits.
    precision : float
        The sampler runs until its error is under this share of the standard error.
    threads : int, optional
        The most threads to use; by default, one for each core. No result depends on it.
    progress : bool
        Show a progress bar once a run has taken five seconds.
    seed : int, optional
        The same seed gives the same result.

    Returns
    -------
    Estimate
        The terms mean, direct, spillover, total and overall. `.coefficients` holds the fitted models.

    Raises
    ------
    NotIdentifiedError
        If the graph does not identify the effect. Its witness is a hedge.
    DataError
        If a model cannot be fitted, or its sampler does not mix.

    Examples
    --------
    >>> import pybridge as pb
    >>> network = pb.simulate.random_network(1000, seed=0)
    >>> data = pb.simulate.mediator_study(network, seed=0)
    >>> e = pb.auto_g(data, network, "A", "Y", graph=pb.simulate.MEDIATOR_GRAPH, allocation=0.5, seed=0)
    >>> e.terms
    ('mean', 'direct', 'spillover', 'total', 'overall')
    """
    require_option("method", method, ("pseudolikelihood", "coding"))
    require_option("neighbors", neighbors, ("sum", "mean"))
    require_option("se", se, ("sandwich", "bootstrap", None))
    require_option("missing", missing, ("error", "drop"))
    require_option("unknown_ties", unknown_ties, ("error", "drop"))
    allocations, baseline = _allocations(allocation), _number("baseline", baseline, 0, 1)
    draws, precision = int(_number("draws", draws, 2, MAX_DRAWS, whole=True)), _number("precision", precision, 1e-3, 1)
    threads = None if threads is None else int(_number("threads", threads, 1, 4096, whole=True))
    seeds, plan = seed_sequence(seed), _plan(graph, treatment, outcome, covariates)
    units = read_units(data, plan.columns, None if unit is None else as_name(unit, DataError), missing, discrete)
    ties = read_network(network, units.ids, unknown_ties, named=unit is not None)
    asked = plan, units, ties, allocations, baseline, _is_list(allocation)
    result: Estimate = run(
        "auto_g", NetworkTask(*asked, method, neighbors, se, draws, precision, threads, progress, seeds)
    )
    return result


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
