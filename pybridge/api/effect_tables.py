"""`possible_effects` and `total_effects`."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pybridge.api.arguments import as_graph, as_limit, as_query
from pybridge.api.docstrings import documented
from pybridge.api.richer_data import takes_surveys
from pybridge.api.tasks import as_data, as_errors
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError
from pybridge.estimators.linear.possible_effects import CasesTask
from pybridge.estimators.methods import tabulate
from pybridge.estimators.task import Task
from pybridge.graph.names import Names
from pybridge.identification.enumeration import MAX_CASES
from pybridge.progress import watched
from pybridge.questions.query import Query, observed_graph, observed_nodes
from pybridge.questions.question import Question

MAX_PAIRS = 10_000_000
_ERRORS = ("robust", "model", None)


@watched
@takes_surveys
@documented
def possible_effects(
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
    limit: int | None = MAX_CASES,
) -> pd.DataFrame:
    """List each distinct effect that the graph leaves possible, once (Guo and Perković 2021).

    Parameters
    ----------
    {question}
    se : {"robust", "model", None}
        The kind of standard error.
    {rows}
    limit : int or None
        More rows than this are a `QueryError`.

    Returns
    -------
    DataFrame
        A column for each treatment, then `std_error_<treatment>` for each, then `assumes`: the directions
        under which the row is the G-regression estimate, as text that `Graph.orient` takes.

    Examples
    --------
    {study}
    >>> pb.possible_effects(data, graph.cpdag(), "A", "Y").round(2)
          A  std_error_A         assumes
    0  1.89         0.04  A -> C; A -> M
    1 -0.14         0.01  A -> C; M -> A
    2  2.02         0.04          C -> A
    """
    question, rows = (
        Question(as_query(graph, treatment, outcome, data=data)),
        RowOptions(missing, weights, weight_type, cluster, discrete, na_values),
    )
    se = as_errors(se, data, rows, _ERRORS)
    return tabulate("possible_effects", CasesTask(as_data(data), question, rows, se, limit=as_limit(limit)))


@watched
@takes_surveys
@documented
def total_effects(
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
) -> pd.DataFrame:
    """Estimate the effect of each treatment, on its own, on each outcome.

    Parameters
    ----------
    data : table, path or Covariance
        Columns are matched to nodes by name.
    graph : Graph, str or path
        The causal graph, or anything that reads as one.
    treatment, outcome : str or list of str, optional
        By default, every node.
    se : {"robust", "model", None}
        The kind of standard error.
    {rows}

    Returns
    -------
    DataFrame
        `treatment`, `outcome`, `identified`, `estimate` and `std_error`, and also `term`, the contrast, if a
        treatment is discrete. Each row is what `g_regression` gives for that pair, or NaN if it is not identified.

    Examples
    --------
    {study}
    >>> pb.total_effects(data, graph, outcome="Y").round(2)
      treatment outcome  identified  estimate  std_error
    0         C       Y        True     -3.43       0.17
    1         A       Y        True      2.02       0.04
    2         M       Y        True     -1.92       0.01
    """
    whole = as_graph(graph, data)
    observed = observed_graph(whole)
    treatments = observed.nodes if treatment is None else observed_nodes(whole, treatment, "treatment")
    outcomes = observed.nodes if outcome is None else observed_nodes(whole, outcome, "outcome")
    if not 0 < len(treatments) * len(outcomes) <= MAX_PAIRS:
        raise QueryError(
            f"There are {len(treatments) * len(outcomes):,} pairs, and from 1 to {MAX_PAIRS:,} can be listed. "
            "Choose some with treatment= or outcome=."
        )
    question, rows = (
        Question(Query(observed, treatments, outcomes)),
        RowOptions(missing, weights, weight_type, cluster, discrete, na_values),
    )
    frame = tabulate("total_effects", Task(as_data(data), question, rows, as_errors(se, data, rows, _ERRORS)))
    frame.attrs["outcome"] = None if outcome is None else list(outcomes)
    return frame
