"""The tasks of front doors, treatments in sequence and natural effects: their stages, and the columns of those."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from pybridge.arrays import Index
from pybridge.data.covariance import Covariance
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.errors import DataError, QueryError, require_option
from pybridge.estimators.columns_used import formula_fields, sample_of
from pybridge.estimators.spare_nodes import without_spare_nodes
from pybridge.estimators.staged_tasks import DrawnTask, MediationTask, SequenceTask
from pybridge.estimators.task import FormulaTask, Learners, Task
from pybridge.graph.walks import reach
from pybridge.identification.draws import Group, drawn_groups
from pybridge.identification.natural_effects import natural_routes
from pybridge.identification.sequences import visits_of
from pybridge.identification.verdict import Identification, decide
from pybridge.questions.query import Query
from pybridge.remedies import Call, Option, say


def front_door_task(task: Task, identification: Identification, query: Query, learners: Learners) -> DrawnTask | None:
    """`query` has the treatments that act, and no subgroup. They must have levels, or few doses."""
    if (groups := drawn_groups(query, task.subgroup, whole=task.rows.missing == "adjust")) is None:
        return None
    drawn = DrawnTask(**_drawn_fields(task, identification, query, groups, learners))
    variables = drawn.variables
    if task.question.contrast.names_values and any(variables[name].continuous for name in query.treatment):
        from pybridge.estimators.robust.back_door import take_doses_as_levels
        from pybridge.estimators.robust.robust_analysis import Analysis

        take_doses_as_levels(analysis := Analysis(drawn))
        variables = analysis.variables
    return None if any(variables[name].continuous for name in query.treatment) else drawn


def sequence_task(task: Task, identification: Identification, query: Query, learners: Learners) -> SequenceTask | None:
    """Where units drop out, the columns with more gaps were measured later."""
    lost, gaps = task.rows.missing == "adjust", dict[str, int]()
    visits = visits_of(query, task.subgroup, {} if lost else None)
    if visits and lost:
        gaps = _gaps(task, [*visits[-1].past, visits[-1].treatment, *query.outcome])
        visits = visits_of(query, task.subgroup, gaps)
    if not visits:
        return None
    used = {name for v in visits for name in (v.past if lost else (*v.causes, *v.history))}.difference(query.treatment)
    baseline = task.subgroup.union(visits[0].past)
    fields = _fields(task, identification, query, used, baseline, learners)
    return SequenceTask(**fields, adjusted=tuple(sorted(used)), visits=visits, gaps=gaps)


def mediation_task(task: Task, mediators: Sequence[str], method: str, learners: Learners) -> MediationTask:
    require_option("method", method, ("auto", "doubly_robust", "parametric"))
    if isinstance(task.data, Covariance):
        raise QueryError(Call("mediation"), " needs the rows, not a covariance matrix. Pass the table.")
    task = without_spare_nodes(task, task.query.treatment, mediators)
    query, subgroup = replace(task.query, given=()), task.subgroup
    routes = natural_routes(query, mediators)
    if not subgroup.isdisjoint(reach(query.treatment, query.graph.children)):
        raise QueryError("A subgroup must be fixed before the treatment, but the graph lets the treatment affect it.")
    identification = decide(replace(query, given=tuple(sorted(subgroup)))).require()
    if not (routes.through or routes.around):
        raise QueryError(
            f"The graph has no causal path from {query.treatment[0]!r} to {query.only_outcome!r}, so there is no "
            "effect to divide. Check the arrows."
        )
    if (groups := drawn_groups(query, subgroup, routes.through, whole=task.rows.missing == "adjust")) is None:
        raise QueryError(
            "These natural effects are identified only by a quotient of sums, as the napkin graph's effect is, which ",
            say(Call("mediation"), " cannot estimate. ", Call("estimate"), " gives the total effect."),
        )
    fields = _drawn_fields(task, identification, query, groups, learners)
    return MediationTask(**fields, mediators=tuple(mediators), routes=routes, parametric=method == "parametric")


def cells_of_formula(task: Task, identification: Identification, columns: Sample) -> FormulaTask | None:
    """The task of cell frequencies, if these `columns` and the formula's are all discrete."""
    with suppress(DataError):
        if not any(variable.continuous for variable in columns.variables.values()):
            effect = identification.shortest
            sample = sample_of(task, effect.variables)
            if not any(variable.continuous for variable in sample.variables.values()):
                return FormulaTask(**formula_fields(task, identification, effect, sample, {}))
    return None


def _drawn_fields(
    task: Task, identification: Identification, query: Query, groups: Sequence[Group], learners: Learners
) -> dict[str, Any]:
    baseline, used = groups[0].history, groups[-1].history
    gaps = _gaps(task, [*query.outcome, *used]) if task.rows.missing == "adjust" else {}
    fields = _fields(task, identification, query, used, [*baseline, *query.treatment], learners)
    return {**fields, "adjusted": baseline, "groups": groups, "gaps": gaps}


def _fields(
    task: Task,
    identification: Identification,
    query: Query,
    used: Collection[str],
    complete: Collection[str],
    learners: Learners,
) -> dict[str, Any]:
    """Of the columns `used`, those that must be `complete` cannot be lost by dropping out."""
    if learners.formulas:
        raise QueryError(
            "No adjustment set exists here, so the doubly robust estimator has a model for each of several stages, and "
            "takes no formulas. Leave out ",
            say(Option("models"), ", or leave out ", Option("method"), " for a parametric fit."),
        )
    names = sorted({*used, *query.treatment, *query.outcome, *task.subgroup})
    later = tuple(name for name in names if name not in complete)
    task = replace(task, rows=replace(task.rows, adjustable=query.only_outcome, follow_up=later))
    fields = formula_fields(task, identification, identification.factorization, sample_of(task, names), {})
    return {**fields, "acting": query.treatment, "learners": learners}


def _gaps(task: Task, names: Sequence[str]) -> dict[str, int]:
    sample = sample_of(replace(task, rows=replace(task.rows, adjustable=names[0], follow_up=tuple(names))), names)
    counts = sample.fold(_count_gaps, operator.add).tolist()
    return {name: count for name, count in zip(sample.names, counts) if count}


def _count_gaps(rows: Rows) -> Index:
    return np.asarray(np.isnan(rows.values).sum(axis=0))
