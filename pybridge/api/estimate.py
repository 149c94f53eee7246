"""`estimate`: the one call for any graph and any data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pybridge.api.arguments import as_query
from pybridge.api.docstrings import documented
from pybridge.api.richer_data import pools_imputations, takes_surveys
from pybridge.api.tasks import as_contrast, as_data, as_errors, as_group, as_learners, as_values
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.estimators.choice import choose
from pybridge.estimators.methods import run
from pybridge.estimators.task import Task
from pybridge.graph.names import Names
from pybridge.identification.representative import settled
from pybridge.progress import watched
from pybridge.questions.query import make_query
from pybridge.questions.question import Population, Question
from pybridge.results.estimates import Estimate


@watched
@pools_imputations
@takes_surveys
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
    method: str = "auto",
    population: str = "all",
    by: str | None = None,
    at: Any = None,
    learner: Any = None,
    na_values: NaValues = None,
) -> Estimate:
    """Estimate an effect on any graph, by the estimator that suits the data; the result names it.

    Where the graph allows it, the estimator is doubly robust, with flexible models that need no choice from you.
    With `missing="adjust"`, rows whose outcome is missing are counted in.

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
        Your own formulas, as in `{"Y": "A * age + I(age**2)"}`. They make the fit parametric, unless the method is
        "doubly_robust"; then they are its models of the outcome and of the treatment.
    method : {"auto", "doubly_robust", "parametric"}
        "parametric" uses main effects or your `models`. It is more precise where they are right, and biased elsewhere.
    population : {"all", "treated", "untreated", "overlap"}
        Whose effect is averaged. "overlap" weights each row by how well it could have had either treatment.
    by : str, optional
        A node that the treatment does not affect. Each of its levels, or quartiles, gets its own terms.
    at : list of numbers, optional
        Doses of a continuous treatment. `means` has a row for each, and each is compared with the first.
    learner : scikit-learn regressor, or a pair of a regressor and a classifier, optional
        Replaces the default flexible models.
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
    given, by = as_values(given, "given"), as_group(by)
    query = as_query(graph, treatment, outcome, list(given), data=data)
    if by is not None:
        make_query(query.graph, query.treatment, query.outcome, [*given, by])  # checks its role
    query = settled(query, by)
    rows = RowOptions(missing, weights, weight_type, cluster, discrete, na_values)
    question = Question(query, as_contrast(contrast, query, scale, at), Population(given, population, by))
    task = Task(as_data(data), question, rows, as_errors(se, data, rows), draws, seed)
    return run(*choose(task, method, as_learners(learner, models)))
