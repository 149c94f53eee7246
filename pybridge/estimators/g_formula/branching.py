"""The outcome's mean under fitted factors, with its derivatives, by branching each row into its possible values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.identification.program import Copy, Draw
from pybridge.models.factors import Branches, Factor, Inputs, LevelFactor, NormalFactor

_NODES = 3, 6, 12, 24, 48, 96  # of Gauss–Hermite quadrature
_BUDGET = 4_000_000  # branches in all
_MOST_PER_ROW = 4_096


class Step(NamedTuple):
    """A draw and its model. `ways` is the number of branches, or 0 to draw one at random."""

    draw: Draw
    factor: Factor
    ways: int = 0


class Totals(NamedTuple):
    """Along the first axis: the weighted outcome, and the weight. Their ratio is the mean."""

    by_row: Array
    gradients: list[Array]


def plan_branches(
    steps: Sequence[Step],
    pinned: Mapping[Copy, float],
    rows: int,
    pilot: Callable[[list[Step]], Array],
    tolerance: float,
) -> list[Step]:
    """Enumerate every level and use quadrature where that fits the budget; otherwise draw at random.

    The number of nodes doubles until the results of a `pilot` run move by less than `tolerance`.
    """
    used = {copy for step in steps for copy in step.draw.given}

    def ways(step: Step, nodes: int) -> int:
        seen, last = not pinned.keys().isdisjoint(step.draw.of), used.isdisjoint(step.draw.of)
        if isinstance(step.factor, LevelFactor):
            return step.factor.family.classes if nodes or seen or last else 0
        return 1 if seen else 2 if last else nodes  # two nodes are exact for the outcome's own mean

    plans = [[step._replace(ways=ways(step, nodes)) for step in steps] for nodes in (*_NODES, 0)]
    sizes = [prod(step.ways for step in plan) for plan in plans]
    results = cache(lambda i: pilot(plans[i]))
    # A random draw must find every level's chance too, in each of many rounds.
    levels = sum(step.factor.family.classes for step in steps if isinstance(step.factor, LevelFactor))
    for i in range(len(_NODES) - 1):
        if sizes[i] > max(_BUDGET // rows, 64, 4 * levels) or sizes[i + 1] > _MOST_PER_ROW:
            break
        if sizes[i] == sizes[i + 1] or np.abs(results(i) - results(i + 1)).mean() <= tolerance:
            return plans[i]
    return plans[-1]


def run(
    steps: Sequence[Step],
    start: Mapping[Copy, Array],
    weights: Array,
    pinned: Mapping[Copy, float],
    outcome: Copy,
    origin: float,
    rng: np.random.Generator,
) -> Totals:
    """Branch the rows `start` through `steps`. Values in `pinned` are conditioned on.

    Random draws are antithetic: the second half of the rows must repeat the first.
    """
    last_use = {copy: i for i, step in enumerate(steps) for copy in step.draw.given} | {outcome: len(steps)}
    values, reached = dict(start), np.ones(len(weights))
    tree = []
    for i, step in enumerate(steps):
        parents = np.array([values[copy] for copy in step.draw.given]).reshape(-1, len(reached)).T
        x = step.factor.inputs(parents, reached)
        branches = _branch(step, x, pinned, rng)
        tree.append((step.factor, x, reached, branches))
        count = branches.weights.shape[1]
        values = {copy: column.repeat(count) for copy, column in values.items() if last_use.get(copy, -1) > i}
        values |= {copy: table.ravel() for copy, table in zip(step.draw.of, branches.values)}
        reached = (reached[:, None] * branches.weights).ravel()

    # The derivative of a mean by a factor's parameters is the mean of the outcome times that factor's score.
    below = np.array([values[outcome] - origin, np.ones(len(reached))])
    gradients = []
    for factor, x, reached, branches in reversed(tree):
        weighted = below.reshape(2, *branches.weights.shape) * branches.weights
        by_row = branches.scored(weighted) * (reached * weights.repeat(len(reached) // len(weights)))
        gradients.append(factor.gradient(x, by_row))
        below = weighted @ np.ones(weighted.shape[2])  # numpy sums a short last axis slowly
    return Totals(below, gradients[::-1])


def _branch(step: Step, x: Inputs, pinned: Mapping[Copy, float], rng: np.random.Generator) -> Branches:
    factor, of = step.factor, step.draw.of
    if isinstance(factor, NormalFactor) and of[0] in pinned:
        return factor.pinned(x, pinned[of[0]])
    if not step.ways:
        uniform = rng.random(len(x.x) // 2)
        return factor.draw(x, np.concatenate([uniform, 1 - uniform]))
    branches = factor.branches(x, step.ways)
    for copy, table in zip(of, branches.values):
        if copy in pinned:
            branches = branches._replace(weights=branches.weights * (table == pinned[copy]))
    return branches
