"""The columns behind an answer of `estimate`: their types, and whether they suit the question."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pybridge.data.covariance import Covariance
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError
from pybridge.estimators.task import Task
from pybridge.graph.names import as_names
from pybridge.identification.factorization import Factorization
from pybridge.identification.verdict import Identification
from pybridge.questions.comparison import require_variation


def formula_fields(
    task: Task,
    identification: Identification,
    effect: Factorization,
    columns: Sample | Covariance,
    models: Mapping[str, str],
) -> dict[str, Any]:
    """The fields of a `FormulaTask`."""
    variables = _variables(
        columns, columns.names if isinstance(columns, Sample) else effect.variables, task.query.treatment, task.rows
    )
    _check_outcome(variables[task.query.only_outcome], task)
    given = {n: variables[n].value_of(value) for n, value in task.question.population.given.items() if n in variables}
    read = {"identification": identification, "effect": effect, "columns": columns, "variables": variables}
    return {**vars(task), **read, "given": given, "models": models}


def sample_of(task: Task, names: Collection[str]) -> Sample:
    """Clusters are categories, whatever their ids look like."""
    assert not isinstance(task.data, Covariance)
    rows = task.rows
    if rows.cluster and rows.cluster in names and rows.cluster not in (*task.query.treatment, *task.query.outcome):
        rows = replace(rows, discrete=[*as_names(rows.discrete, DataError), rows.cluster])
    return Sample(task.data, names, rows)


def _variables(
    columns: Sample | Covariance, used: Sequence[str], treatment: Sequence[str], options: RowOptions
) -> dict[str, Variable]:
    """The variables' types. A treatment without effect needs no column, but one that it has names its levels."""
    variables = {name: Variable(name) for name in (*used, *treatment)}
    if isinstance(columns, Sample):
        for name in treatment:
            if name not in used and name in columns.source:
                with suppress(DataError):
                    found = Sample(
                        columns.source,
                        [name],
                        RowOptions("drop", discrete=options.discrete, na_values=options.na_values),
                    ).variables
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
