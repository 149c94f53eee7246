"""Bounds from each stratum's programme, with the margins of their interval and a test of the graph."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.errors import DataError, listing
from pybridge.estimators.confounded.bounded_part import require_size
from pybridge.estimators.confounded.coding import (
    Outcome,
)
from pybridge.estimators.confounded.held_out_bounds import Margin, Observations, Splitting, frequencies
from pybridge.estimators.confounded.response_types import Programme, programme_size
from pybridge.identification.confounded_parts import ConfoundedPart
from pybridge.remedies import Option, say

MAX_CONSTRAINTS = 50_000  # in all strata together
_THIN = 20  # rows in a stratum's average arm, below which its own best bound is mostly noise
_SIGNS = 1.0, -1.0, 0.0  # a lower bound on 0 that is positive shows that no model fits
_EXACT_CAP, _REFUTED = 100.0, 0.005
Sides = tuple[Mapping[str, int], Mapping[str, int]]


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


class Solution:
    """Each stratum's sharp bounds where its rows support them, and held-out bounds for the rest and the interval."""

    def __init__(
        self,
        sample: Sample,
        rows: Rows,
        part: ConfoundedPart,
        codes: Mapping[str, Index],
        levels: Mapping[str, int],
        contrast: Sides,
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
            level, fraction, scores = outcome.codes, np.zeros(rows.size), outcome.scores
        levels = {**levels, name: len(scores)}
        require_size(len(strata) * programme_size(part, levels, contrast[0]), MAX_CONSTRAINTS)
        programme = Programme(part, levels, {z: codes[z][arms] for z in part.instruments}, contrast, scores)
        cell = np.ravel_multi_index((*(codes[v] for v in causes), level), [levels[v] for v in part.parents])
        weights = rows.full_weights
        weight, count = (ones, weights) if sample.counted else (np.asarray(weights / weights.mean()), ones)
        cluster = zeros if rows.clusters is None else _combined([rows.clusters], rows.size)[0]
        seen = Observations(stratum, arm, cell, fraction, weight, count, cluster).merged()
        shape = len(strata), programme.arms, programme.cells
        table = seen.table(seen.stratum, shape)

        self.tabulated = False  # the weights are the cells' shares, and the number of observations is unknown
        if rows.weights is not None and rows.clusters is None and not fraction.any():
            repeats = np.bincount(np.ravel_multi_index((stratum, arm, cell), shape))
            self.tabulated = sample.n < 2 if sample.counted else bool(np.ptp(repeats[repeats > 0]) == 0)
        arms_seen = table.any(axis=2).sum(axis=1)
        thin: Mask = np.bincount(seen.stratum, seen.copies) < _THIN * arms_seen * np.maximum(arms_seen / 4, 1)
        thin &= shape[1] > 1  # a few rows in one arm do not show that the stratum has no other
        thin &= not self.tabulated and (shape[0] > 1 or shape[1] > 4)

        units = sample.n / shape[0] / shape[1] if rows.clusters is None else (cluster.max() + 1) / shape[1] * 5
        self.small = bool(units < 100)
        cap = 1 if self.small else 2  # 2 is enough for Balke and Pearl's bounds; with few rows it only adds noise
        self._split = Splitting(seen, shape, 3 if self.small else 5, rows.clusters is not None, seed)
        observed, expected = frequencies(table[~thin]), self._split.chances
        own, held = np.split(
            programme.best_scores(
                np.concatenate([observed] * 3 + [expected] * 2),
                np.r_[np.repeat(_SIGNS, len(observed)), np.repeat(_SIGNS[:2], len(expected))],
                np.repeat([_EXACT_CAP, 1, cap], [2 * len(observed), len(observed), 2 * len(expected)]),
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

    def narrow_to(self, other: Solution) -> None:
        """Take each bound, and each end of the interval, from `other` where that is tighter."""
        inward = np.array(_SIGNS[:2])
        ours, theirs = (inward * s.margins["centres"] - 2 * s.margins["errors"] for s in (self, other))
        for key in "centres", "errors":
            self.margins[key] = np.where(theirs > ours, other.margins[key], self.margins[key])
        self.margins["bounds"] = np.clip(self.margins["bounds"], *other.margins["bounds"])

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
        # The excess is skewed, so twice its variance keeps false alarms rare.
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
                f"{thin.sum():,} of {len(thin):,} strata have few rows for the instrument's levels. Their bounds are "
                "estimated from held-out rows, which keeps them from being too narrow."
            )
