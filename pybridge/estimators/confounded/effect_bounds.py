"""`bounds`: the least and the greatest effect that the data and the graph allow."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.arrays import Index
from pybridge.estimators.confounded.bounded_part import MAX_PROGRAMME, choose_part
from pybridge.estimators.confounded.coding import (
    QUARTERS,
    as_levels,
    compared_levels,
    quarters,
    read_outcome,
)
from pybridge.estimators.confounded.partialling import sample_of
from pybridge.estimators.confounded.response_types import programme_size
from pybridge.estimators.confounded.stratum_bounds import Sides, Solution
from pybridge.estimators.finish import warn
from pybridge.estimators.task import Task
from pybridge.graph.names import quoted
from pybridge.identification.confounded_parts import ConfoundedPart, whole_part
from pybridge.identification.instruments import is_fully_known
from pybridge.results.bounded_effects import Bounds

_QUICK_PROGRAMME, _ROWS_PER_CELL = 2_000, 20  # a larger one takes seconds, and on fewer rows adds only noise


@dataclass(frozen=True, kw_only=True)
class BoundsTask(Task):
    outcome_range: tuple[float, float] | None
    outcome_level: Any


def bounds(task: BoundsTask) -> Bounds:
    query, notes = task.query, list[str]()
    part, name = choose_part(task, notes), query.only_outcome
    sample = sample_of(task, [name, *query.treatment, *(part.names if part else ())])
    rows = sample.collect()
    read = {v.name: as_levels(v, column) for v, column in zip(sample.variables.values(), rows.values.T)}
    outcome = read_outcome(*read.pop(name), task.outcome_range, task.outcome_level)
    treatment, asked = [read[name][0] for name in query.treatment], task.question.contrast
    high, low = contrast = compared_levels(treatment, asked.high, asked.low)
    term = ", ".join(f"{v.name}: {v.label(high[v.name])} vs {v.label(low[v.name])}" for v in treatment)

    cut = [z for z in (part.instruments if part else ()) if read[z][0].continuous]
    codes = {v: quarters(column) if v in cut else column.astype(np.intp) for v, (_, column) in read.items()}
    levels = {v: QUARTERS if v in cut else len(variable.levels) for v, (variable, _) in read.items()}

    def without_graph() -> Solution:
        return Solution(sample, rows, *_without_graph(codes, contrast, name), outcome._replace(codes=None), task.seed)

    if part is None:
        method, sharp, solution = "Manski's method", _is_bow(task), without_graph()
    else:
        counts = levels | {name: len(outcome.scores)}
        cells, tabulated = math.prod(counts[v] for v in part.names), rows.weights is not None and not sample.counted
        limit = MAX_PROGRAMME if tabulated or sample.n >= _ROWS_PER_CELL * cells else _QUICK_PROGRAMME
        if programme_size(part, counts, query.treatment) > limit:  # then only the outcome's mean is used
            outcome = outcome._replace(codes=None)
        method, sharp = "linear programming", part.complete and not cut and outcome.codes is not None
        notes += _assumptions(part, query.treatment, cut)
        solution = Solution(sample, rows, part, codes, levels, contrast, outcome, task.seed)
        if solution.small or not solution.exact:
            solution.narrow_to(without_graph())
    said = {
        **sample.diagnostics(),
        "instruments": [*part.instruments] if part else [],
        "strata": [*part.strata] if part else [],
    }
    said |= {"notes": [*sample.notes, outcome.note, *notes, *solution.notes], "warnings": solution.warnings}
    for message in solution.warnings:
        warn(message)
    margins = {key: value * outcome.span for key, value in solution.margins.items()} | {
        "widest": outcome.span,
        "df": solution.df,
    }
    lower, upper = map(float, solution.margins["bounds"] * outcome.span)
    n = None if solution.tabulated else sample.n
    return Bounds(lower, upper, sharp and solution.exact, term, query.treatment, name, method, n, margins, said)


def _is_bow(task: Task) -> bool:
    """Whether the graph says nothing that could narrow Manski's bounds."""
    if not is_fully_known(task.query.graph):
        return False
    whole = whole_part(task.query)
    return whole.complete and not whole.instruments and {*whole.parents} == {*task.query.treatment, *task.query.outcome}


def _without_graph(
    codes: Mapping[str, Index], contrast: Sides, outcome: str
) -> tuple[ConfoundedPart, dict[str, Index], dict[str, int], Sides]:
    """All treatments as one, with a level for each side of the contrast and one for anything else."""
    high, low = (np.all([codes[name] == level for name, level in side.items()], axis=0) for side in contrast)
    name = next(iter(contrast[0]))
    part = ConfoundedPart({name: [], outcome: [name]})
    return part, {name: high + 2 * low.astype(np.intp)}, {name: 3}, ({name: 1}, {name: 2})


def _assumptions(part: ConfoundedPart, treatment: Sequence[str], cut: Sequence[str]) -> list[str]:
    names = [quoted(z) + " (in quarters)" * (z in cut) for z in part.instruments if z not in treatment]
    within = f", within each level of {', '.join(map(quoted, part.strata))}" * bool(part.strata)
    through = f"to the outcome only through {', '.join(map(quoted, treatment))}{within}"
    return [f"Assumed: {', '.join(names)} {'are' if len(names) > 1 else 'is'} tied {through}."] * bool(names)
