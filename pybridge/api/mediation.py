"""`mediation`: how much of an effect runs through some mediators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pybridge.api.arguments import as_query
from pybridge.api.docstrings import documented
from pybridge.api.richer_data import pools_imputations, takes_surveys
from pybridge.api.tasks import as_contrast, as_data, as_group, as_learners, as_values
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError, listing, require_option
from pybridge.estimators.methods import run
from pybridge.estimators.staged_choice import mediation_task
from pybridge.estimators.task import Task
from pybridge.graph.names import Names
from pybridge.progress import watched
from pybridge.questions.query import make_query, observed_nodes
from pybridge.questions.question import Population, Question
from pybridge.remedies import Option
from pybridge.results.estimates import Estimate


@watched
@pools_imputations
@takes_surveys
@documented
def mediation(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    mediators: Names | None = None,
    contrast: Any = None,
    method: str = "auto",
    *,
    scale: str = "difference",
    given: Mapping[Any, Any] | None = None,
    population: str = "all",
    by: str | None = None,
    learner: Any = None,
    se: str | None = "robust",
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    na_values: NaValues = None,
    seed: int | None = None,
) -> Estimate:
    """Split an effect into the part that runs through some mediators, and the rest.

    With Y(a, M(b)) the outcome under treatment a and the mediators that b would give, the natural direct effect is
    E Y(a, M(b)) - E Y(b), and the indirect one is what is left of the total. Where the graph does not identify them,
    the error shows why, and which nodes to add to the mediators. With `missing="adjust"`, rows whose outcome or
    mediators were lost are counted in.

    Parameters
    ----------
    {question}
    mediators : str or list of str
        A path is indirect if it meets any of them.
    contrast : pair, optional
        The levels `(a, b)`. By default each level is compared with the first, and a continuous treatment gets slopes.
    method : {"auto", "doubly_robust", "parametric"}
        By default the models are flexible, and the treatment's levels may interact with the mediators. "parametric"
        uses linear models without interactions, and gives the product of coefficients.
    scale : {"difference", "ratio", "odds_ratio"}
        On the scales of ratios, the two parts multiply to the total.
    given, population, by, learner
        As for `estimate`.
    se : {"robust", None}
        The kind of standard error.
    {rows}
    seed : int, optional
        Changes the models' folds.

    Returns
    -------
    Estimate
        The terms "total", "direct" and "indirect". Where the total is clearly not zero,
        `tables["proportion_mediated"]` has indirect / total with its interval.

    Examples
    --------
    >>> import pybridge as pb
    >>> graph = pb.Graph("C -> A -> M -> Y; A -> Y; C -> Y")
    >>> data = pb.simulate.linear_model(graph, seed=1).sample(500, seed=1)
    >>> pb.mediation(data, graph, "A", "Y", "M").terms
    ('total', 'direct', 'indirect')
    """
    given, by = as_values(given, "given"), as_group(by)
    query = as_query(graph, treatment, outcome, list(given), data=data)
    if by is not None:
        make_query(query.graph, query.treatment, query.outcome, [*given, by])  # checks its role
    if len(query.treatment) > 1:
        raise QueryError(f"Natural effects are those of one treatment, not {listing(query.treatment)}. Ask for each.")
    names = observed_nodes(query.drawn or query.graph, mediators, "mediator")
    if not names:
        raise QueryError("No mediator is named. Name one or more in ", Option("mediators"), ".")
    if shared := [name for name in names if name in (*query.treatment, query.only_outcome, *given, by)]:
        raise QueryError(f"{listing(shared)} is a mediator and has another role too. Give each node one role.")
    require_option("se", se, ("robust", None))
    rows = RowOptions(missing, weights, weight_type, cluster, discrete, na_values)
    question = Question(query, as_contrast(contrast, query, scale), Population(given, population, by))
    task = Task(as_data(data), question, rows, se, seed=seed)
    return run("natural_effects", mediation_task(task, names, method, as_learners(learner, None)))
