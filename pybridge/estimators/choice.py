"""Which method `estimate` uses, for the kind of graph and the types of the variables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pybridge.data.covariance import Covariance
from pybridge.data.sample import Sample
from pybridge.errors import QueryError, require_option
from pybridge.estimators.columns_used import formula_fields
from pybridge.estimators.robust_choice import NO_PLAN, acting_treatments, adjustment_set, robust_task
from pybridge.estimators.spare_nodes import without_spare_nodes
from pybridge.estimators.task import FormulaTask, Learners, Task
from pybridge.graph.walks import reach
from pybridge.identification.factorization import Factorization
from pybridge.identification.mpdag import obstacle_to_regression
from pybridge.identification.verdict import Identification, decide
from pybridge.remedies import Call, Option, say

METHODS = ("auto", "doubly_robust", "parametric")


def choose(task: Task, method: str, learners: Learners) -> tuple[str, FormulaTask]:
    """Return the name of the method, and its task."""
    require_option("method", method, METHODS)
    identification, models = decide(task.query).require(), learners.formulas
    _check_groups(task)
    if not (acting := acting_treatments(task.query)):  # the graph gives the answer
        rows = replace(task.rows, missing="drop") if task.rows.missing == "adjust" else task.rows
        name, chosen = _parametric(replace(task, rows=rows), identification, models)
        return name, replace(chosen, rows=task.rows)
    needs, obstacle = _needs_robust(task, method, learners), _obstacle(task, method, models)
    if not (obstacle or models) and adjustment_set(replace(task.query, treatment=acting, given=())) is None:
        task = without_spare_nodes(task, acting)
        identification = identification if task.query is identification.query else decide(task.query).require()
    if not obstacle and (found := robust_task(task, identification, learners, cells_first=not needs)):
        return found
    if needs:
        obstacle = obstacle or NO_PLAN
        raise QueryError(needs, " needs the doubly robust estimator, but ", obstacle)
    return _parametric(task, identification, models)


def _needs_robust(task: Task, method: str, learners: Learners) -> Option | None:
    """The first option that the parametric estimators lack."""
    population = task.question.population
    asked = [
        (population.whom != "all", Option("population", population.whom)),
        (population.by, Option("by", population.by)),
        (task.rows.missing == "adjust", Option("missing", "adjust")),
        (learners.regressor is not None or learners.classifier is not None, Option("learner")),
        (method == "doubly_robust", Option("method", method)),
    ]
    return next((option for used, option in asked if used), None)


def _obstacle(task: Task, method: str, models: Mapping[str, str]) -> str | None:
    """What asks for a parametric estimator, with the remedy."""
    if isinstance(task.data, Covariance):
        return "that needs the rows, not a covariance matrix. Pass the table."
    if method == "parametric":
        return say(Option("method", method), " was asked for. Leave out one of them.")
    if task.se in ("model", "bootstrap"):
        return say("that has only robust errors. Leave out ", Option("se", task.se), ".")
    if models and method == "auto":
        return say(Option("models"), " alone gives a parametric fit. Add ", Option("method", "doubly_robust"), ".")
    return None


def _check_groups(task: Task) -> None:
    query, by = task.query, task.question.population.by
    if by is None:
        return
    if by in reach(query.treatment, query.graph.children):
        raise QueryError(
            f"The treatment affects {by!r}, so its groups are not the same units under each treatment. Group by "
            "something that comes before the treatment. For the part of the effect that runs through it, use ",
            Call("mediation"),
            ".",
        )
    decide(replace(query, given=(*query.given, by))).require()


def _parametric(task: Task, identification: Identification, models: Mapping[str, str]) -> tuple[str, FormulaTask]:
    query = task.query
    columns, effect = _read(task, identification, bool(models))
    chosen = FormulaTask(**formula_fields(task, identification, effect, columns, models))
    continuous = {name for name in effect.variables if chosen.variables[name].continuous}
    regression = query.graph.kind in ("dag", "cpdag", "mpdag") and not query.given and not obstacle_to_regression(query)
    suits = {
        "cell_frequencies": not continuous,
        "path_slopes": regression and continuous.issuperset((*effect.affected, *effect.outcome)),
        "closed_form": len(continuous) == len(effect.variables),
    }
    if models and isinstance(columns, Covariance):
        raise QueryError("models= needs the rows, not a covariance matrix. Pass the table.")
    return next((name for name, fits in suits.items() if fits and not models), "factor_models"), chosen


def _read(task: Task, identification: Identification, has_models: bool) -> tuple[Sample | Covariance, Factorization]:
    """Cell frequencies use the shortest formula, which needs the fewest cells. Models gain from the whole one."""
    whole = identification.factorization
    if isinstance(task.data, Covariance):
        return task.data, whole
    if not has_models and (shortest := identification.shortest) is not whole:
        sample = Sample(task.data, shortest.variables, task.rows)
        if not any(variable.continuous for variable in sample.variables.values()):
            return sample, shortest
    return Sample(task.data, whole.variables, task.rows), whole
