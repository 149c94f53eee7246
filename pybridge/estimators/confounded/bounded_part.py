"""Which part of the graph `bounds` works on, given the columns' types and the size of the programme."""

from __future__ import annotations

import math
from dataclasses import replace

from pybridge.errors import QueryError, listing
from pybridge.estimators.confounded.coding import QUARTERS, as_levels
from pybridge.estimators.confounded.partialling import sample_of
from pybridge.estimators.confounded.response_types import programme_size
from pybridge.estimators.spare_columns import without_gaps
from pybridge.estimators.task import Task
from pybridge.identification.confounded_parts import ConfoundedPart, instrument_part, whole_part
from pybridge.identification.instruments import Instruments, InstrumentSearch, is_fully_known
from pybridge.remedies import Call, Option, say

MAX_PROGRAMME = 10_000
_MOST_ARMS = 32  # further instruments would leave too few rows in each combination


class _LevelCounts(dict[str, int]):
    """How many levels each column has, or 0 if it is continuous. A column is read when it is first asked for."""

    def __init__(self, task: Task) -> None:
        self._task = replace(task, rows=replace(task.rows, missing="drop"))

    def __missing__(self, name: str) -> int:
        sample = sample_of(self._task, [name])
        variable = sample.variables[name]
        if variable.continuous:
            variable, _ = as_levels(variable, sample.collect().values[:, 0])
        self[name] = len(variable.levels)
        return self[name]


def choose_part(task: Task, notes: list[str]) -> ConfoundedPart | None:
    """Return the part that gives the tightest bounds, or None for those that need no graph."""
    query, counts = task.query, _LevelCounts(task)
    if not is_fully_known(query.graph):
        return None

    def arms(instruments: list[str]) -> int:
        return math.prod(counts[name] or QUARTERS for name in instruments)

    def size(part: ConfoundedPart) -> float:
        levels = {name: counts[name] or QUARTERS for name in part.names} | {query.only_outcome: 2}
        return programme_size(part, levels, query.treatment)

    def usable(found: Instruments) -> bool:
        return all(counts[name] for name in found.given) and (len(found.nodes) == 1 or arms(found.nodes) <= _MOST_ARMS)

    whole = whole_part(query)
    fits = programme_size(whole, dict.fromkeys(whole.names, 2), query.treatment) <= MAX_PROGRAMME
    inner = whole.parents.keys() - {*query.treatment, *query.outcome}
    fits = fits and without_gaps(task, inner, lambda _: True) == inner
    fits = fits and all(counts[name] for name in whole.names if name != query.only_outcome)
    fits = (
        fits
        and size(whole) <= MAX_PROGRAMME
        and (len(whole.instruments) < 2 or arms([*whole.instruments]) <= _MOST_ARMS)
    )
    if whole.complete and len(whole.parents) == 2 and not whole.instruments:
        return None
    if fits and whole.complete:
        return whole
    if len(query.treatment) == 1 and counts[query.treatment[0]]:
        search = InstrumentSearch(query)
        if found := search.best(usable):
            part = instrument_part(query, found)
            require_size(size(part), MAX_PROGRAMME)
            return part
        for node, given in search.each():
            unfit = listing(name for name in given if not counts[name])
            notes.append(
                say(
                    f"The instrument {node!r} is not used, as it holds only given the continuous {unfit}. ",
                    *(Call("instrumental"), " can use it. If the numbers are codes for categories, name them in "),
                    *(Option("discrete"), "."),
                )
            )
            break
    return whole if fits and whole.instruments else None


def require_size(size: float, limit: int) -> None:
    if size > limit:
        count = f"{size:,.0f}" if size < 1e12 else "over a trillion"
        raise QueryError(
            f"The linear programme would have {count} constraints; the limit is {limit:,}. Merge levels of the "
            "treatment, the instruments or the strata. Or mark the instruments as hidden, for wider bounds."
        )
