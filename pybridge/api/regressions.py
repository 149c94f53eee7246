"""`g_regression`, and the estimators that it improves on: `adjust` and `joint_ida`."""

from __future__ import annotations

from typing import Any

from pybridge.api.arguments import as_graph, as_limit, as_query
from pybridge.api.docstrings import documented
from pybridge.api.richer_data import pools_imputations, takes_surveys
from pybridge.api.tasks import as_data, as_errors
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError, require_option
from pybridge.estimators.linear.ida import VARIANTS, IdaTask
from pybridge.estimators.linear.slope_estimates import AdjustmentTask
from pybridge.estimators.methods import run
from pybridge.estimators.task import Task
from pybridge.graph.names import Names, as_names
from pybridge.identification.enumeration import MAX_CASES
from pybridge.progress import watched
from pybridge.questions.query import observed_nodes
from pybridge.questions.question import Question
from pybridge.results.estimates import Estimate


@watched
@pools_imputations
@takes_surveys
@documented
def g_regression(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    se: str | None = "robust",
    *,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    na_values: NaValues = None,
    draws: int = 1000,
    seed: int | None = None,
) -> Estimate:
    """Estimate the joint total effect under a linear model, efficiently (Guo and Perković 2022).

    Parameters
    ----------
    {question}
    se : {"robust", "model", "bootstrap", None}
        The kind of standard error. A `Covariance` as `data` gets "model".
    {rows}
    {bootstrap}

    Returns
    -------
    Estimate
        A slope for each treatment, or for each level of a discrete one.

    Raises
    ------
    NotIdentifiedError
        If the graph leaves the effect open. It shows the path at fault.

    Examples
    --------
    {study}
    >>> pb.g_regression(data, graph, "A", "Y").estimate.round(2).to_dict()
    {'A': 2.02}
    """
    question, rows = (
        Question(as_query(graph, treatment, outcome, data=data)),
        RowOptions(missing, weights, weight_type, cluster, discrete, na_values),
    )
    return run("g_regression", Task(as_data(data), question, rows, as_errors(se, data, rows), draws, seed))


@watched
@pools_imputations
@takes_surveys
@documented
def adjust(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    using: Names | None = None,
    se: str | None = "robust",
    *,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    na_values: NaValues = None,
    draws: int = 1000,
    seed: int | None = None,
) -> Estimate:
    """Regress the outcome on the treatment and a valid adjustment set, by least squares.

    Parameters
    ----------
    {question}
    using : str or list of str, optional
        A valid set. By default the optimal one, and then an effect that has no causal path is exactly 0.
    se : {"robust", "model", "bootstrap", None}
        The kind of standard error. A `Covariance` as `data` gets "model".
    {rows}
    {bootstrap}

    Returns
    -------
    Estimate
        The treatment's slopes. `diagnostics["adjustment_set"]` names the set.

    Raises
    ------
    NotIdentifiedError
        If the effect is not identified.
    QueryError
        If it is, but not by adjustment, or not by this set.

    Examples
    --------
    {study}
    >>> pb.adjust(data, graph, "A", "Y").diagnostics["adjustment_set"]
    ['C']
    """
    question, rows = (
        Question(as_query(graph, treatment, outcome, data=data)),
        RowOptions(missing, weights, weight_type, cluster, discrete, na_values),
    )
    nodes = (
        None
        if using is None
        else frozenset(observed_nodes(as_graph(graph), set(as_names(using, QueryError)), "covariate"))
    )
    return run("adjust", AdjustmentTask(as_data(data), question, rows, as_errors(se, data, rows), draws, seed, nodes))


@watched
@pools_imputations
@documented
def joint_ida(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    method: str = "rrc",
    se: str | None = None,
    *,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    na_values: NaValues = None,
    draws: int = 1000,
    seed: int | None = None,
    limit: int | None = MAX_CASES,
) -> Estimate:
    """Estimate the effect for each possible choice of the treatments' parents (Nandy, Maathuis and Richardson 2017).

    Parameters
    ----------
    {question}
    method : {"rrc", "mcd"}
        Recursive regression, or modified Cholesky.
    se : {None, "bootstrap"}
        The kind of standard error.
    {rows}
    {bootstrap}
    limit : int or None
        More choices than this are a `QueryError`.

    Returns
    -------
    Estimate
        A term for each treatment and each distinct estimate, named after the directions that it assumes.
        `tables["possible_effects"]` has a row for each distinct estimate.

    Examples
    --------
    {study}
    >>> pb.joint_ida(data, graph.cpdag(), "A", "Y").terms
    ('A if A -> C; A -> M', 'A if A -> C; M -> A', 'A if C -> A')
    """
    require_option("method", method, VARIANTS)
    question, rows = (
        Question(as_query(graph, treatment, outcome, data=data)),
        RowOptions(missing, weights, weight_type, cluster, discrete, na_values),
    )
    se = as_errors(se, data, rows, (None, "bootstrap"))
    return run(
        "joint_ida", IdaTask(as_data(data), question, rows, se, draws, seed, limit=as_limit(limit), variant=method)
    )
