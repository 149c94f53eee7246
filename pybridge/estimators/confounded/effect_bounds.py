"""`bounds`: the least and the greatest effect that the data and the graph allow."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.errors import DataError, listing
from pybridge.estimators.confounded.bounded_part import MAX_PROGRAMME, choose_part, require_size
from pybridge.estimators.confounded.coding import (
    QUARTERS,
    Outcome,
    as_levels,
    compared_levels,
    needs_contrast,
    quarters,
    read_outcome,
)
from pybridge.estimators.confounded.held_out_bounds import SCORE_CAP, Margin, Observations, Splitting, frequencies
from pybridge.estimators.confounded.partialling import sample_of
from pybridge.estimators.confounded.response_types import Programme, programme_size
from pybridge.estimators.finish import warn
from pybridge.estimators.task import Task
from pybridge.graph.names import quoted
from pybridge.identification.confounded_parts import ConfoundedPart, whole_part
from pybridge.identification.instruments import is_fully_known
from pybridge.remedies import Option, say
from pybridge.results.bounded_effects import Bounds
from pybridge.results.estimates import Estimate

MAX_CONSTRAINTS = 50_000  # in all strata together
_THIN = 20  # rows in a stratum's average arm, below which its own best bound is mostly noise
_SIGNS = 1.0, -1.0, 0.0  # a lower bound on 0 that is positive shows that no model fits
_EXACT_CAP, _REFUTED = 100.0, 0.005
_Contrast = tuple[Mapping[str, int], Mapping[str, int]]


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
    if part is None:
        method, sharp = "Manski's method", _is_bow(task)
        part, codes, levels, contrast = _without_graph(codes, contrast, name)
        outcome = outcome._replace(codes=None)
    else:
        if programme_size(part, levels | {name: len(outcome.scores)}, query.treatment) > MAX_PROGRAMME:
            outcome = outcome._replace(codes=None)
        method, sharp = "linear programming", part.complete and not cut and outcome.codes is not None
        notes += _assumptions(part, query.treatment, cut)
    solution = _Solution(sample, rows, part, codes, levels, contrast, outcome, task.seed)
    said = {**sample.diagnostics(), "instruments": list(part.instruments), "strata": list(part.strata)}
    said |= {"notes": [outcome.note, *notes, *solution.notes], "warnings": solution.warnings}
    for message in solution.warnings:
        warn(message)
    margins = {key: value * outcome.span for key, value in solution.margins.items()} | {
        "widest": outcome.span,
        "df": solution.df,
    }
    lower, upper = map(float, solution.margins["bounds"] * outcome.span)
    n = None if solution.tabulated else sample.n
    return Bounds(lower, upper, sharp and solution.exact, term, query.treatment, name, method, n, margins, said)


def point_bounds(estimate: Estimate) -> Bounds:
    """An identified effect, whose bounds meet."""
    if len(estimate.terms) > 1:
        raise needs_contrast()
    both = np.repeat(estimate.values, 2)
    margins = {
        "bounds": both,
        "centres": both,
        "errors": np.repeat(estimate.std_error.to_numpy(), 2),
        "df": estimate.df,
    }
    said = {key: estimate.diagnostics[key] for key in ("variables", "dropped_rows", "warnings")}
    said["notes"] = ["The graph identifies the effect, so the bounds meet.", *estimate.diagnostics["notes"]]
    names = estimate.terms[0], estimate.treatment, estimate.outcome, estimate.method
    return Bounds(float(both[0]), float(both[1]), True, *names, estimate.n, margins | {"widest": math.inf}, said)


def _is_bow(task: Task) -> bool:
    """Whether the graph says nothing that could narrow Manski's bounds."""
    if not is_fully_known(task.query.graph):
        return False
    whole = whole_part(task.query)
    return whole.complete and not whole.instruments and {*whole.parents} == {*task.query.treatment, *task.query.outcome}


def _without_graph(
    codes: Mapping[str, Index], contrast: _Contrast, outcome: str
) -> tuple[ConfoundedPart, dict[str, Index], dict[str, int], _Contrast]:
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


def _combined(columns: Sequence[Index], size: int) -> tuple[Index, Index]:
    """Number the combinations that occur. Returns each row's number, and a row for each number."""
    number = np.zeros(size, np.intp)
    for column in columns:
        key = number * (column.max() + 1) + column
        if key.max() < 8 * size:
            number = (np.cumsum(np.bincount(key) > 0) - 1)[key]
        else:
            number = np.unique(key, return_inverse=True)[1]
    example = np.empty(number.max() + 1, np.intp)
    example[number] = np.arange(size)
    return number, example


class _Solution:
    """Each stratum's sharp bounds where its rows support them, and held-out bounds for the rest and the interval."""

    def __init__(
        self,
        sample: Sample,
        rows: Rows,
        part: ConfoundedPart,
        codes: Mapping[str, Index],
        levels: Mapping[str, int],
        contrast: _Contrast,
        outcome: Outcome,
        seed: int | None,
    ) -> None:
        self.notes, self.warnings, self._part = list[str](), list[str](), part
        *causes, name = part.parents
        stratum, strata = _combined([codes[v] for v in part.strata], rows.size)
        arm, arms = _combined([codes[z] for z in part.instruments], rows.size)
        zeros, ones = np.zeros(rows.size, np.intp), np.ones(rows.size)
        if outcome.codes is None:  # as a coin with that chance, which has the same mean and obeys the same graph
            level, fraction, scores = (outcome.values == 1).astype(np.intp), outcome.values % 1, np.array([0.0, 1.0])
        else:
            level, fraction, scores = outcome.codes, zeros * 0.0, outcome.scores
        levels = {**levels, name: len(scores)}
        require_size(len(strata) * programme_size(part, levels, contrast[0]), MAX_CONSTRAINTS)
        programme = Programme(part, levels, {z: codes[z][arms] for z in part.instruments}, contrast, scores)
        cell = np.ravel_multi_index((*(codes[v] for v in causes), level), [levels[v] for v in part.parents])
        weights = rows.full_weights
        weight, count = (ones, weights) if sample.counted else (weights / weights.mean(), ones)
        cluster = zeros if rows.clusters is None else _combined([rows.clusters], rows.size)[0]
        seen = Observations(stratum, arm, cell, fraction, weight, count, cluster).merged()
        shape = len(strata), programme.arms, programme.cells
        table = seen.table(seen.stratum, shape)

        self.tabulated = False  # the weights are the cells' shares, and the number of observations is unknown
        if rows.weights is not None and rows.clusters is None and not fraction.any():
            repeats = np.bincount(np.ravel_multi_index((stratum, arm, cell), shape))
            self.tabulated = sample.n < 2 if sample.counted else bool(np.ptp(repeats[repeats > 0]) == 0)
        arms_seen = table.any(axis=2).sum(axis=1)
        thin: Mask = (arms_seen > 1) & (np.bincount(seen.stratum, seen.count) < _THIN * arms_seen)
        thin &= not self.tabulated and (shape[0] > 1 or shape[1] > 4)

        units = sample.n / shape[0] / shape[1] if rows.clusters is None else (cluster.max() + 1) / shape[1] * 5
        self._split = Splitting(seen, shape, 5 if units >= 100 else 2, rows.clusters is not None, seed)
        observed, expected = frequencies(table[~thin]), self._split.chances
        own, held = np.split(
            programme.best_scores(
                np.concatenate([observed] * 3 + [expected] * 2),
                np.r_[np.repeat(_SIGNS, len(observed)), np.repeat(_SIGNS[:2], len(expected))],
                np.repeat([_EXACT_CAP, 1, SCORE_CAP], [2 * len(observed), len(observed), 2 * len(expected)]),
            ),
            [3 * len(observed)],
        )
        best = np.zeros((3, shape[0]))
        best[:, ~thin] = (own.reshape(3, *observed.shape) * observed).sum(axis=(2, 3))
        broken: Mask = best[2] > 1e-7
        self.exact = not (thin.any() or broken.any())
        if not self.exact:
            self._judge(programme, bool(broken.any()), thin)
        margins = [self._split.margin(scores) for scores in np.split(held, 2)]
        shares = np.where(thin | broken, [m.shares for m in margins], best[:2] * table.sum(axis=(1, 2)) / table.sum())
        self._summarise(shares.sum(axis=1) * _SIGNS[:2], margins)

    def _summarise(self, ends: Array, margins: list[Margin]) -> None:
        ends = np.clip(ends if ends[0] <= ends[1] else [ends.mean()] * 2, -1, 1) + 0.0
        centres, errors = [margins[0].shares.sum(), -margins[1].shares.sum()], [m.error for m in margins]
        self.df = max(margins[0].df, 1.0)
        if self.tabulated:
            centres, errors = [-1.0, 1.0], [0.0, 0.0]
            self.warnings.append(
                say(
                    "The rows look like the cells of a table, whose size is unknown, so the interval says nothing. If "
                    "the weights are counts, pass ",
                    Option("weight_type", "frequency"),
                    ".",
                )
            )
        self.margins = {"bounds": ends, "centres": np.array(centres), "errors": np.array(errors)}

    def _judge(self, programme: Programme, broken: bool, thin: Mask) -> None:
        """Tell noise from proof against the graph, by a held-out estimate of how far its inequalities are broken."""
        from scipy.special import stdtr

        names = listing(self._part.instruments)
        fault = f"The data break an inequality that the graph implies for {names}"
        cause = (
            f"Then {names} reaches the outcome by another path, or shares a cause with it. Add that edge to the graph"
        )
        if self.tabulated:
            counts = Option("weight_type", "frequency")
            raise DataError(
                f"{fault}, so they contradict it. {cause}. To allow for noise in counts, pass ", counts, "."
            )
        chances = self._split.chances
        excess = self._split.margin(programme.best_scores(chances, np.zeros(len(chances)), np.ones(len(chances))))
        # Folds that each chose an inequality for the other can double the variance.
        p = float(stdtr(excess.df, -excess.shares.sum() / math.sqrt(2 * excess.error**2 + 1e-14)))
        if p < _REFUTED:
            shown = "< 0.0001" if p < 1e-4 else f"= {p:.4f}"
            raise DataError(f"{fault}, by more than noise (p {shown}): they contradict the graph. {cause}.")
        if broken:
            self.warnings.append(
                f"{fault}, but by no more than noise could (p = {p:.2f}). The bounds are rough: trust the interval."
            )
        if thin.any():
            self.notes.append(
                f"{thin.sum():,} of {len(thin):,} strata have few rows. Their bounds are estimated from held-out rows, "
                "which keeps them from being too narrow."
            )
