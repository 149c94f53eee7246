"""Columns that would only add precision. No rows are dropped for their sake, since that can bias an estimate."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection

from pybridge.data.covariance import Covariance
from pybridge.estimators.columns_used import sample_of
from pybridge.estimators.task import Task
from pybridge.identification.adjustment import BackDoorGraph
from pybridge.questions.query import Query


def without_gaps(task: Task, names: Collection[str], is_enough: Callable[[set[str]], bool]) -> set[str]:
    """Return `names`, less those that are absent or would cost rows, as far as the rest `is_enough`."""
    source, kept = task.data, set(names)
    if isinstance(source, Covariance):
        return kept

    def leave_out(unfit: Callable[[str], bool]) -> None:
        for name in sorted(kept):
            if unfit(name) and is_enough(kept - {name}):
                kept.remove(name)

    def rows(columns: Collection[str]) -> int:
        roles = [name for name in (*task.query.treatment, *task.query.outcome) if name in source]
        return int(sample_of(task, [*roles, *sorted(columns)]).fold(lambda part: len(part.values), operator.add))

    leave_out(lambda name: name not in source)
    if task.rows.missing == "drop" and (spare := {name for name in kept if is_enough(kept - {name})}):
        needed = kept - spare
        if (most := rows(needed)) > rows(kept):
            leave_out(lambda name: name in spare and rows({*needed, name}) < most)
    return kept


def adjusted_without_gaps(task: Task, query: Query, adjusted: Collection[str], extra: Collection[str]) -> set[str]:
    """Return the part of a valid adjustment set that is worth its rows. It stays valid, and keeps `extra`."""
    return without_gaps(
        task, adjusted, lambda rest: rest.issuperset(extra) and BackDoorGraph(query, rest).is_valid(rest)
    )
