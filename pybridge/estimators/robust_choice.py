"""Whether a doubly robust estimator can answer a question, and from which columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from pybridge.data.sample import Sample
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.columns_used import formula_fields, sample_of
from pybridge.estimators.spare_columns import adjusted_without_gaps
from pybridge.estimators.staged_choice import cells_of_formula, front_door_task, sequence_task
from pybridge.estimators.task import FormulaTask, Learners, RobustTask, Task
from pybridge.graph.walks import reach
from pybridge.identification.adjustment import BackDoorGraph, optimal_set
from pybridge.identification.algorithms import supports
from pybridge.identification.factorization import Factorization, factorize
from pybridge.identification.formula import probability
from pybridge.identification.mpdag import obstacle_to_regression
from pybridge.identification.verdict import Identification
from pybridge.questions.query import Query
from pybridge.remedies import Option, say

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
    if not task.subgroup.isdisjoint(reach(task.query.treatment, task.query.graph.children)):
        return None
    query = replace(task.query, treatment=acting_treatments(task.query), given=())
    adjusted = adjustment_set(query, wanted := task.subgroup | _named_in(learners.formulas, query))
    if adjusted is None:
        return _staged_task(task, identification, query, learners, cells_first)
    if staged := _followed_up(task, identification, query, learners):
        return staged
    if task.rows.missing != "adjust":  # there, any cause of the outcome may explain its gaps
        adjusted = adjusted_without_gaps(task, query, adjusted, wanted)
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
        columns = sample_of(task, effect.variables)
    fields = formula_fields(task, identification, effect, columns, learners.formulas)
    return "doubly_robust", RobustTask(
        **fields, acting=query.treatment, adjusted=tuple(sorted(adjusted)), learners=learners, by_cells=by_cells
    )


def _adjustment(asked: Query, query: Query, adjusted: set[str]) -> Factorization:
    return factorize(
        replace(query, given=asked.given), [probability(query.outcome, adjusted.union(query.treatment))], query.outcome
    )


def _cells_task(task: Task, identification: Identification, query: Query, best: set[str]) -> FormulaTask | None:
    """Cell frequencies use a minimal set, which needs the fewest cells, unless numbers would add precision to it."""
    with suppress(DataError):
        sample = sample_of(task, _adjustment(task.query, query, best).variables)
        if any(variable.continuous for variable in sample.variables.values()):
            sample.fold(lambda rows: None, lambda a, b: None)  # raises if a value is missing
            return None
    paths = BackDoorGraph(query, task.query.given)
    minimal = (paths.minimal_set() or set()).union(task.query.given)
    minimal = minimal if len(minimal) < len(best) and paths.is_valid(minimal) else best
    effect = _adjustment(task.query, query, minimal)
    sample = sample_of(task, effect.variables)
    if any(variable.continuous for variable in sample.variables.values()):
        return None
    return FormulaTask(**formula_fields(task, identification, effect, sample, {}))


def _staged_task(
    task: Task, identification: Identification, query: Query, learners: Learners, cells_first: bool
) -> tuple[str, RobustTask] | None:
    """For an effect that no set adjusts for."""
    population, several = task.question.population, len(query.treatment) > 1
    staged: RobustTask | None
    name, staged = "sequential", sequence_task(task, identification, query, learners) if several else None
    if staged and not (population.given or population.by):
        with suppress(DataError):  # G-regression needs every mediator's column
            staged = replace(staged, by_paths=_paths_task(task, identification, query, learners))
    if not staged:
        name, staged = "front_door", front_door_task(task, identification, query, learners)
    if not staged:
        plain = not (population.given or population.by or learners.formulas)
        paths = _paths_task(task, identification, query, learners) if plain else None
        return ("flexible_paths", paths) if paths else None
    if population.whom != "all" and (several or (query.drawn and query.drawn.ancestral)):
        raise QueryError(
            Option("population", population.whom),
            f" needs an adjustment set {'with several treatments' if several else 'on a PAG or MAG'}, and none exists "
            "here. Leave it out, or name a subgroup with ",
            say(Option("given"), "."),
        )
    assert isinstance(staged.columns, Sample)
    by_cells = cells_of_formula(task, identification, staged.columns) if cells_first else None
    return name, replace(staged, by_cells=by_cells)


def _followed_up(
    task: Task, identification: Identification, query: Query, learners: Learners
) -> tuple[str, RobustTask] | None:
    """A set that adjusts for all treatments at once cannot allow for units that drop out between them."""
    if task.rows.missing == "adjust" and len(query.treatment) > 1 and task.question.population.whom == "all":
        with suppress(DataError):  # the visits may need columns that adjustment does not
            staged = None if learners.formulas else sequence_task(task, identification, query, learners)
            if staged and not staged.gaps.keys() <= set(query.outcome):
                return "sequential", staged
    return None


def _paths_task(task: Task, identification: Identification, query: Query, learners: Learners) -> RobustTask | None:
    regression = query.graph.kind in ("dag", "cpdag", "mpdag") and not obstacle_to_regression(query)
    if not regression or task.rows.missing == "adjust":
        return None
    effect = identification.factorization
    sample = sample_of(task, effect.variables)
    numbers = all(sample.variables[name].continuous for name in (*query.treatment, *effect.affected))
    if not numbers or task.question.population.whom != "all":
        return None
    fields = formula_fields(task, identification, effect, sample, {})
    return RobustTask(**fields, acting=query.treatment, adjusted=effect.baseline, learners=learners)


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
