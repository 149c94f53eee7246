"""`auto_g` and `target`: direct and spillover effects from one observed network, and whom to treat."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from pybridge.api.allocations import (
    columns_in,
    is_list,
    is_per_unit,
    read_allocations,
    read_baseline,
    without_idle_names,
)
from pybridge.api.network_studies import column_name, number, read_study, true_in
from pybridge.api.richer_data import pools_imputations
from pybridge.data.missing_codes import NaValues
from pybridge.errors import QueryError, require_option
from pybridge.estimators.methods import run
from pybridge.estimators.network.estimator import NetworkTask
from pybridge.estimators.network.targeting import TargetTask
from pybridge.graph.names import Names
from pybridge.progress import watched
from pybridge.remedies import Option
from pybridge.results.network_results import NetworkEstimate, Targeting

F = TypeVar("F", bound=Callable[..., object])
_STUDY = """\
data : table or path
    One row for each unit.
network : graph object, table, path or sparse matrix
    A table's first two columns are ids: the unit that names, and the one named. A matrix is in the order of the rows.
treatment, outcome : str, optional
    A column with two or more arms, and one that is binary, a count or continuous. By default, those `graph` marks."""
_MODEL = """\
covariates : str or list of str, optional
    The confounders of the usual model, in which own and neighbours' values act and outcomes interact.
graph : str, Graph or path, optional
    In place of `covariates`: one unit's graph, with nb(X) for its neighbours' X.
unit : str, optional
    The column of ids. By default, the index."""
_OPTIONS = """\
method : {"pseudolikelihood", "coding"}
    Fit on all units, or on a set of which no two are tied.
neighbors : {"sum", "mean"}
    How the neighbours' values enter a model.
se : {"sandwich", "bootstrap", None}
    The standard errors. The bootstrap resamples clusters, and without them is parametric.
missing : {"error", "drop"}
    With "drop", a fit leaves out the units that lack a value it needs. They stay in the network, and a
    missing covariate is drawn.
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
direction : {"both", "out", "in", "separate"}
    Who acts on a unit: anyone tied to it, those that it names, those that name it, or each with terms of their own.
tie_weight : str, optional
    The column or attribute of the ties that holds their strength.
cluster : str, optional
    A column of groups that share shocks. By default the network's components, if there are enough of them.
models : str, list or dict, optional
    Formulas that replace default models, such as {"Y": "A * nb(A) + age + nb(Y)"}.
family : {"normal", "count", "binary"} or dict, optional
    The family of the outcome, or of each variable named. By default the data decide.
population : str, optional
    A true/false column: the units whose outcomes are averaged. The others need not have one.
by : str, optional
    A column: the terms again for each of its levels, or quartiles if it is continuous.
na_values : number, str, list or dict, optional
    Codes that stand for a missing value, in all columns or by column."""


def _documented(function: F) -> F:
    text = inspect.getdoc(function) or ""
    function.__doc__ = text.replace("{study}", _STUDY).replace("{model}", _MODEL).replace("{options}", _OPTIONS)
    return function


def _shared(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name in read_study.__annotations__}


@watched
@pools_imputations
@_documented
def auto_g(
    data: Any,
    network: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    covariates: Names | None = None,
    graph: Any = None,
    *,
    unit: str | None = None,
    allocation: Any = 1.0,
    baseline: Any = 0.0,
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
    direction: str = "both",
    tie_weight: str | None = None,
    cluster: str | None = None,
    models: Any = None,
    family: str | Mapping[str, str] | None = None,
    population: str | None = None,
    by: str | None = None,
    na_values: NaValues = None,
) -> NetworkEstimate:
    """Estimate direct and spillover effects by auto-g-computation (Tchetgen Tchetgen, Fulcher and Shpitser 2021).

    Parameters
    ----------
    {study}
    {model}
    allocation : float, str, dict or list of these
        The probability with which each unit is treated, independently; a column of each unit's own; or a share for
        each arm. With a list, `.estimate` is that of the first, and `.curve` has all.
    baseline : float, str or dict
        The allocation to compare with.
    {options}

    Returns
    -------
    Estimate
        The terms mean, direct, spillover, total and overall. `.coefficients` holds the fitted models, `.check`
        compares them with the data, and `.fitted` and `.residuals` have a value for each unit.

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
    shared = _shared(locals())
    allocation = list(allocation) if is_list(allocation) and not hasattr(allocation, "__len__") else allocation
    study = read_study(**shared, also=columns_in(allocation, baseline))
    allocation, baseline = (without_idle_names(value, study) for value in (allocation, baseline))
    curve = is_list(allocation) and not is_per_unit(allocation, study)
    task = NetworkTask(study, read_allocations(allocation, study), read_baseline(baseline, study), curve)
    return NetworkEstimate.of(run("auto_g", task))


@watched
@_documented
def target(
    data: Any,
    network: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    budget: float | None = None,
    goal: str = "max",
    covariates: Names | None = None,
    graph: Any = None,
    *,
    unit: str | None = None,
    among: str | None = None,
    arm: Any = None,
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
    direction: str = "both",
    tie_weight: str | None = None,
    cluster: str | None = None,
    models: Any = None,
    family: str | Mapping[str, str] | None = None,
    population: str | None = None,
    by: str | None = None,
    na_values: NaValues = None,
) -> Targeting:
    """Choose the units to treat under a budget, by the models of `auto_g`.

    Parameters
    ----------
    {study}
    budget : int or float
        How many units to treat, or below 1 their share.
    goal : {"max", "min"}
        Whether to raise or to lower the mean outcome.
    {model}
    among : str, optional
        A true/false column: the units that can be treated.
    arm : optional
        The level to give, if the treatment has several arms.
    {options}

    Returns
    -------
    Estimate
        `.chosen` holds the ids. The term mean is the mean outcome if they are treated, and gain is its change from
        treating as many at random, which is negative for the goal "min". `.plot()` draws the choice on the network.

    Examples
    --------
    >>> import pybridge as pb
    >>> network = pb.simulate.random_network(1000, hubs=True, seed=0)
    >>> data = pb.simulate.mediator_study(network, seed=0)
    >>> t = pb.target(data, network, "A", "Y", 50, "min", graph=pb.simulate.MEDIATOR_GRAPH, seed=0)
    >>> len(t.chosen), t.terms
    (50, ('mean', 'gain'))
    """
    shared = _shared(locals())
    require_option("goal", goal, ("max", "min"))
    if isinstance(budget, bool) or not (isinstance(budget, Real) and budget > 0):
        raise QueryError(Option("budget"), f" is the number of units to treat, or their share, and not {budget!s:.50}.")
    among = column_name("among", among)
    study = read_study(**shared, also=columns_in(among))
    able = np.ones(len(study.ids), bool) if among is None else true_in(study, "among", among)
    count = number("budget", max(round(budget * able.sum()), 1) if budget < 1 else budget, 1, able.sum(), whole=True)
    arms = study.arms
    place = 1 if arm is None else int(arms.value_of(arm))
    if not place or (arm is None and len(arms.levels) > 2):
        raise QueryError(
            f"Say which arm the chosen units get in place of {arms.levels[0]!r}, as in ",
            Option("arm", arms.levels[1]),
            ".",
        )
    return Targeting.of(run("target", TargetTask(study, int(count), goal, able, place)))
