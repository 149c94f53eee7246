"""`estimate`: the one call for any graph and any data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pybridge.api.arguments import as_query
from pybridge.api.docstrings import documented
from pybridge.api.tasks import as_contrast, as_data, as_errors, as_values
from pybridge.data.sample import RowOptions
from pybridge.estimators.choice import choose
from pybridge.estimators.methods import run
from pybridge.estimators.task import Task
from pybridge.graph.names import Names
from pybridge.models.predictors import read_models
from pybridge.questions.question import Population, Question
from pybridge.results.estimates import Estimate


@documented
def estimate(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    contrast: Any = None,
    given: Mapping[Any, Any] | None = None,
    seed: int | None = None,
    scale: str = "difference",
    models: Mapping[Any, str] | Sequence[str] | str | None = None,
    *,
    se: str | None = "robust",
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    draws: int = 1000,
) -> Estimate:
    """Estimate an effect on any graph, by the estimator that suits the data; the result names it.

    Parameters
    ----------
    {question}
    contrast : pair, optional
        `(a, b)` compares E[outcome | do(a)] with E[outcome | do(b)]; with several treatments, a and b are dicts. By
        default a continuous treatment gets its slope, and each level of a discrete one is compared with the first.
    given : dict, optional
        A subgroup, as in `{"sex": "F"}`.
    scale : {"difference", "ratio", "odds_ratio"}
        How the two means are compared.
    models : dict, optional
        Formulas for the factors, as in `{"Y": "A * age + I(age**2)"}`.
    se : {"robust", "model", "bootstrap", None}
        The kind of standard error. A `Covariance` as `data` gets "model".
    {rows}
    {bootstrap}

    Returns
    -------
    Estimate
        The terms, and in `means` the outcome's mean at each level compared.

    Examples
    --------
    {study}
    >>> pb.estimate(data, graph, "A", "Y", contrast=(1, 0)).terms
    ('A: 1 vs 0',)
    """
    given = as_values(given, "given")
    query, rows = (
        as_query(graph, treatment, outcome, list(given), data=data),
        RowOptions(missing, weights, weight_type, cluster, discrete),
    )
    question = Question(query, as_contrast(contrast, query, scale), Population(given))
    task = Task(as_data(data), question, rows, as_errors(se, data, rows), draws, seed)
    return run(*choose(task, read_models(models)))
