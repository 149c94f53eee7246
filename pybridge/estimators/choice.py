"""Which method `estimate` uses, for the kind of graph and the types of the variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pybridge.data.covariance import Covariance
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError
from pybridge.estimators.task import Task
from pybridge.identification.factorization import Factorization
from pybridge.identification.mpdag import obstacle_to_regression
from pybridge.identification.verdict import Identification, decide
from pybridge.questions.comparison import require_variation


@dataclass(frozen=True, kw_only=True)
class FormulaTask(Task):
    """A task with its formula, and the columns of that. `given` holds the subgroup's values as the rows hold them."""

    identification: Identification
    effect: Factorization
    columns: Sample | Covariance
    variables: Mapping[str, Variable]
    given: Mapping[str, float]
    models: Mapping[str, str]


def choose(task: Task, models: Mapping[str, str]) -> tuple[str, FormulaTask]:
    """Return the name of the method, and its task."""
    query = task.query
    identification = decide(query).require()
    columns, effect = _read(task, identification, bool(models))
    variables = _variables(columns, effect.variables, query.treatment, task.rows)
    _check_outcome(variables[query.only_outcome], task)
    given = {n: variables[n].value_of(value) for n, value in task.question.population.given.items() if n in variables}

    continuous = {name for name in effect.variables if variables[name].continuous}
    regression = query.graph.kind in ("dag", "cpdag", "mpdag") and not query.given and not obstacle_to_regression(query)
    suits = {
        "cell_frequencies": not continuous,
        "path_slopes": regression and continuous.issuperset((*effect.affected, *effect.outcome)),
        "closed_form": len(continuous) == len(effect.variables),
    }
    if models and isinstance(columns, Covariance):
        raise QueryError("models= needs the rows, not a covariance matrix. Pass the table.")
    method = next((name for name, fits in suits.items() if fits and not models), "factor_models")
    read = {"identification": identification, "effect": effect, "columns": columns, "variables": variables}
    return method, FormulaTask(**{**vars(task), **read}, given=given, models=models)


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


def _variables(
    columns: Sample | Covariance, used: Sequence[str], treatment: Sequence[str], options: RowOptions
) -> dict[str, Variable]:
    """The variables' types. A treatment without effect needs no column, but one that it has names its levels."""
    variables = {name: Variable(name) for name in (*used, *treatment)}
    if isinstance(columns, Sample):
        for name in treatment:
            if name not in used and name in columns.source:
                with suppress(DataError):
                    found = Sample(columns.source, [name], RowOptions("drop", discrete=options.discrete)).variables
                    variables |= found if len(found[name].levels) > 1 else {}
        variables |= columns.variables
    return variables


def _check_outcome(outcome: Variable, task: Task) -> None:
    require_variation(outcome, "outcome")
    scale = task.question.contrast.scale
    if len(outcome.levels) > 2:
        raise QueryError(
            f"The outcome {outcome.name!r} has {len(outcome.levels)} levels, and so no mean. Use distribution() "
            "for the probability of each, or recode it to two levels or to numbers."
        )
    if scale == "odds_ratio" and outcome.continuous:
        raise QueryError(f"An odds ratio needs an outcome with two levels, but {outcome.name!r} is continuous.")
    if scale != "difference" and isinstance(task.data, Covariance):
        raise QueryError("A ratio needs means, which a covariance matrix lacks. Pass the table.")
