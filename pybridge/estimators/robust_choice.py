"""Whether a doubly robust estimator can answer a question, and from which columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from pybridge.data.covariance import Covariance
from pybridge.data.sample import Sample
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.columns_used import formula_fields
from pybridge.estimators.task import FormulaTask, Learners, RobustTask, Task
from pybridge.graph.names import as_names
from pybridge.graph.walks import reach
from pybridge.identification.adjustment import BackDoorGraph, optimal_set
from pybridge.identification.algorithms import supports
from pybridge.identification.factorization import Factorization, factorize
from pybridge.identification.formula import probability
from pybridge.identification.mpdag import obstacle_to_regression
from pybridge.identification.verdict import Identification
from pybridge.questions.query import Query
from pybridge.remedies import Option

NO_PLAN = (
    "no valid adjustment set exists for this question, nor a front door for discrete treatments, nor a sequence of "
    "treatments whose confounders are measured. Leave it out."
)
_NAME = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[\w.]++(?!\s*(?:\(|=[^=]))""")  # or text; no function or keyword


def acting_treatments(query: Query) -> tuple[str, ...]:
    """Those with a path to the outcome or the subgroup that avoids the others."""
    graph = query.graph
    steps = (graph.parents,) if graph.partly_known else (graph.parents, graph.neighbors)
    leading = reach([*query.outcome, *query.given], *steps, avoid=query.treatment)
    onward = (graph.children,) if graph.partly_known else (graph.children, graph.neighbors)
    return tuple(a for a in query.treatment if any(not leading.isdisjoint(step[a]) for step in onward))


def adjustment_set(query: Query, extra: Collection[str] = ()) -> set[str] | None:
    """The optimal set, widened to hold `extra` and stay valid. None if no such set is valid."""
    if not supports(query.graph, "adjustment sets") or (best := optimal_set(query)) is None:
        return None
    if best.issuperset(extra):
        return best
    paths = BackDoorGraph(query, extra)
    widest = (paths.nodes - paths.forbidden).union(extra)
    return next((nodes for nodes in (best.union(extra), widest) if paths.is_valid(nodes)), None)


def robust_task(
    task: Task, identification: Identification, learners: Learners, cells_first: bool
) -> tuple[str, RobustTask] | None:
    """The method and its task, or None if the graph and the variables' types allow none."""
    by = task.question.population.by
    subgroup = {*task.query.given, *filter(None, [by])}
    if not subgroup.isdisjoint(reach(task.query.treatment, task.query.graph.children)):
        return None
    query = replace(task.query, treatment=acting_treatments(task.query), given=())
    adjusted = adjustment_set(query, subgroup | _named_in(learners.formulas, query))
    if adjusted is None:
        return None if subgroup or learners.formulas else _paths_task(task, identification, query, learners)
    task = replace(task, rows=replace(task.rows, adjustable=query.only_outcome))
    effect = _adjustment(task.query, query, adjusted)
    by_cells = (
        _cells_task(task, identification, query, adjusted)
        if cells_first and adjusted.isdisjoint(task.query.treatment)
        else None
    )
    if by_cells:
        effect, columns, adjusted = by_cells.effect, by_cells.columns, set(by_cells.effect.baseline)
    else:
        columns = _sample(task, effect, adjusted)
    fields = formula_fields(task, identification, effect, columns, learners.formulas)
    return "doubly_robust", RobustTask(
        **fields, acting=query.treatment, adjusted=tuple(sorted(adjusted)), learners=learners, by_cells=by_cells
    )


def _adjustment(asked: Query, query: Query, adjusted: set[str]) -> Factorization:
    return factorize(
        replace(query, given=asked.given), [probability(query.outcome, adjusted.union(query.treatment))], query.outcome
    )


def _sample(task: Task, effect: Factorization, adjusted: Collection[str]) -> Sample:
    """Clusters are categories, whatever their ids look like."""
    assert not isinstance(task.data, Covariance)
    rows = task.rows
    if rows.cluster and rows.cluster in adjusted:
        rows = replace(rows, discrete=[*as_names(rows.discrete, DataError), rows.cluster])
    return Sample(task.data, effect.variables, rows)


def _cells_task(task: Task, identification: Identification, query: Query, best: set[str]) -> FormulaTask | None:
    """Cell frequencies use a minimal set, which needs the fewest cells, unless numbers would add precision to it."""
    with suppress(DataError):
        sample = _sample(task, _adjustment(task.query, query, best), best)
        if any(variable.continuous for variable in sample.variables.values()):
            sample.fold(lambda rows: None, lambda a, b: None)  # raises if a value is missing
            return None
    paths = BackDoorGraph(query, task.query.given)
    minimal = (paths.minimal_set() or set()).union(task.query.given)
    minimal = minimal if len(minimal) < len(best) and paths.is_valid(minimal) else best
    effect = _adjustment(task.query, query, minimal)
    sample = _sample(task, effect, minimal)
    if any(variable.continuous for variable in sample.variables.values()):
        return None
    return FormulaTask(**formula_fields(task, identification, effect, sample, {}))


def _paths_task(
    task: Task, identification: Identification, query: Query, learners: Learners
) -> tuple[str, RobustTask] | None:
    regression = query.graph.kind in ("dag", "cpdag", "mpdag") and not obstacle_to_regression(query)
    if not regression or task.rows.missing == "adjust":
        return None
    effect = identification.factorization
    sample = _sample(task, effect, effect.baseline)
    numbers = all(sample.variables[name].continuous for name in (*query.treatment, *effect.affected))
    if not numbers or task.question.population.whom != "all":
        return None
    fields = formula_fields(task, identification, effect, sample, {})
    return "flexible_paths", RobustTask(**fields, acting=query.treatment, adjusted=effect.baseline, learners=learners)


def _named_in(formulas: Mapping[str, str], query: Query) -> set[str]:
    """The nodes that the user's models adjust for."""
    if others := sorted(formulas.keys() - {*query.treatment, *query.outcome}):
        raise QueryError(
            Option("method", "doubly_robust"),
            f" has models for the outcome and the treatment, and none for {listing(others)}. Leave that out.",
        )
    words = (word.strip("`") for text in formulas.values() for word in _NAME.findall(text))
    named = set(words).intersection(query.graph.nodes).difference(query.treatment, query.outcome)
    if named and adjustment_set(query) is not None and adjustment_set(query, named) is None:
        harmful = [name for name in sorted(named) if adjustment_set(query, [name]) is None] or sorted(named)
        raise QueryError(f"By the graph, adjusting for {listing(harmful)} would bias this effect. Leave it out.")
    return named
