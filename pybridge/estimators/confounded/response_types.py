"""The linear programme over response types (Balke and Pearl 1997), solved in its dual form.

A type says how each node would respond to any values of its parents. The dual gives each observable cell a score, such
that no type's scores add up to more than its effect. The mean score is then a lower bound, whoever chose the scores.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.errors import DataError
from pybridge.identification.confounded_parts import ConfoundedPart
from pybridge.progress import steps

_ROWS_AT_ONCE = 3_000  # HiGHS has a fixed cost for each call, and slows on much more


def _untyped(part: ConfoundedPart, treatment: Collection[str]) -> list[str]:
    """Treatments that may differ freely from one arm of the instruments to the next, and so need no types."""
    return [v for v, parents in part.parents.items() if v in treatment and set(parents) == set(part.instruments)]


def programme_size(part: ConfoundedPart, levels: Mapping[str, int], treatment: Collection[str]) -> float:
    """The number of constraints in one stratum's programme, found without making them."""
    untyped = _untyped(part, treatment)
    digits = sum(math.log10(levels[v]) for v in (*part.instruments, *untyped))
    for node, parents in part.parents.items():
        if node not in untyped:
            digits += math.log10(levels[node]) * min(math.prod(levels[parent] for parent in parents), 1000)
    return round(10**digits) if digits < 100 else math.inf


class Programme:
    """`arms` has each instrument's level in each arm. `scores` are the values of the outcome's levels."""

    def __init__(
        self,
        part: ConfoundedPart,
        levels: Mapping[str, int],
        arms: Mapping[str, Index],
        contrast: tuple[Mapping[str, int], Mapping[str, int]],
        scores: Array,
    ) -> None:
        self._part, self._levels = part, levels
        untyped = _untyped(part, contrast[0])
        counts = {
            node: levels[node] ** math.prod(levels[parent] for parent in parents)
            for node, parents in part.parents.items()
            if node not in untyped
        }
        self._types = dict(zip(counts, np.indices(list(counts.values())).reshape(len(counts), -1)))
        taken = np.indices([levels[node] for node in untyped]).reshape(len(untyped), -1 if untyped else 1, 1)
        seen = self._respond({z: arm[:, None, None] for z, arm in arms.items()} | dict(zip(untyped, taken)))
        shape = [levels[node] for node in part.parents]
        self.arms, self.cells = max(map(len, arms.values()), default=1), math.prod(shape)
        cell = np.ravel_multi_index(tuple(np.broadcast_arrays(*(seen[node] for node in part.parents))), shape)
        self._cell = np.broadcast_to(cell, (self.arms, taken.shape[1], math.prod(counts.values())))
        outcome, idle = list(part.parents)[-1], dict.fromkeys(arms, 0)
        high, low = (scores[self._respond({**idle, **side})[outcome]] for side in contrast)
        self.effect: Array = high - low
        """Each type's effect."""

    def _respond(self, fixed: Mapping[str, Index | int]) -> dict[str, Index | int]:
        """Every node's level, for each type. A type's digits are its responses to each setting of the parents."""
        values = dict(fixed)
        for node, parents in self._part.parents.items():
            if node not in fixed:
                setting: Index | int = 0
                for parent in parents:
                    setting = setting * self._levels[parent] + values[parent]
                values[node] = self._types[node] // self._levels[node] ** setting % self._levels[node]
        return values

    def best_scores(self, chances: Array, signs: Array, caps: Array) -> Array:
        """For each problem, the scores within ± its cap that give the highest lower bound on sign × effect.

        `chances` has for each problem a row of the cells' probabilities in each arm, or of zeros for an absent arm.
        """
        problems = np.column_stack([chances.reshape(len(chances), -1), signs * chances.any(axis=(1, 2)), caps])
        distinct, index = np.unique(problems, axis=0, return_inverse=True) if len(signs) > 20 else (problems, ...)
        step = max(1, _ROWS_AT_ONCE // self._cell.size)
        solved = [
            self._solve(distinct[start : start + step])
            for start in steps(range(0, len(distinct), step), "linear programme")
        ]
        return np.asarray(np.concatenate(solved)[index].reshape(chances.shape))

    def _solve(self, problems: Array) -> Array:
        """The unknowns are the scores, and for each arm and type the highest score that the type can get there."""
        from scipy.optimize import Bounds, milp
        from scipy.sparse import csc_array

        (arms, _, types), count, size = self._cell.shape, len(problems), self._cell.size
        chances, signs, caps = problems[:, :-2], problems[:, -2:-1], problems[:, -1:]
        scored, arm = arms * self.cells, np.arange(arms)[:, None, None]
        highest = scored + arm * types + np.arange(types)
        rows = np.concatenate([np.arange(size), np.arange(size), size + np.tile(np.arange(types), arms)])
        columns = [self._cell + arm * self.cells, np.broadcast_to(highest, self._cell.shape), highest]
        entries = np.repeat([1.0, -1.0, 1.0], [size, size, arms * types])
        height, width, block = size + types, scored + arms * types, np.arange(count)[:, None]
        places = (rows + block * height).ravel(), (np.concatenate(columns, axis=None) + block * width).ravel()
        matrix = csc_array(
            (np.tile(entries, count), tuple(np.array(places, np.int32))), (count * height, count * width)
        )

        present: Mask = chances.reshape(count, arms, -1).any(axis=2).repeat(self.cells, axis=1)
        limits = np.hstack([caps * present, np.broadcast_to(caps, (count, arms * types))]).ravel()
        found = milp(
            -np.hstack([chances, np.zeros((count, arms * types))]).ravel(),
            constraints=(matrix, -np.inf, np.hstack([np.zeros((count, size)), signs * self.effect]).ravel()),
            bounds=Bounds(-limits, limits),
            options={"presolve": False},
        )
        if found.x is None:
            raise DataError(f"The linear programme could not be solved ({found.message}). Merge rare levels.")
        return np.asarray(found.x.reshape(count, width)[:, :scored])
