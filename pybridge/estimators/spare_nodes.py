"""Effects that no set adjusts for: a node whose column is absent, or would cost rows, is hidden if the plan allows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from pybridge.data.covariance import Covariance
from pybridge.errors import PybridgeError
from pybridge.estimators.spare_columns import without_gaps
from pybridge.estimators.task import Task
from pybridge.identification.draws import drawn_groups, one_member
from pybridge.identification.natural_effects import natural_routes
from pybridge.identification.sequences import visits_of
from pybridge.identification.verdict import decide
from pybridge.questions.query import Query


def without_spare_nodes(task: Task, acting: Sequence[str], mediators: Collection[str] = ()) -> Task:
    """Return the task on the graph of the nodes that are worth their rows. It keeps its kind of plan."""
    query, subgroup = task.query, task.subgroup
    if isinstance(task.data, Covariance) or task.rows.missing == "adjust":  # any cause may explain who was lost
        return task
    if task.rows.missing != "drop" and all(name in task.data for name in query.graph.nodes):
        return task
    roles = {*query.treatment, *query.outcome, *subgroup, *mediators}

    def plan(asked: Query) -> tuple[str, set[str]]:
        formula = decide(replace(asked, given=tuple(sorted(subgroup)))).require().factorization
        kind, used = _plan(replace(asked, treatment=tuple(acting), given=()), subgroup, mediators)
        return kind, used.union(() if mediators else formula.variables, mediators, subgroup)

    def is_enough(rest: set[str]) -> bool:
        with suppress(PybridgeError):
            return rest >= roles & used and plan(_on(query, rest | roles))[0] == kind
        return False

    with suppress(PybridgeError):  # the estimator names the fault, if it meets it
        kind, used = plan(query)
        if (kept := without_gaps(task, used, is_enough)) != used:
            return replace(task, question=replace(task.question, query=_on(query, kept | roles)))
    return task


def _plan(query: Query, subgroup: set[str], mediators: Collection[str]) -> tuple[str, set[str]]:
    """The kind of plan, and the nodes that it uses."""
    if len(query.treatment) > 1 and (visits := visits_of(query, subgroup)):
        return "sequence", {name for visit in visits for name in (*visit.causes, *visit.history)}
    groups = drawn_groups(query, subgroup, natural_routes(query, mediators).through if mediators else ())
    return ("draws", {name for group in groups for name in group.history}) if groups else ("formula", set())


def _on(query: Query, nodes: set[str]) -> Query:
    """An identified effect is the same in all the DAGs of a partly known graph, so one of them serves."""
    graph = one_member(query.graph, nodes)
    graph = graph.replace(hidden=[name for name in graph.nodes if name not in nodes]).project()
    return replace(query, graph=graph.replace(kind=graph.narrowest_kind))
