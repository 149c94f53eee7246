"""Confounders with few rows for each level, such as families or small sites.

A penalty on their levels leaves confounding behind, so rows are then compared only within a level.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.estimators.robust.nuisances import Learning

_MANY_LEVELS = 20


def small_levels(learning: Learning, adjusted: Sequence[str], treatment: str, outcome: str) -> str | None:
    """The confounder with the most levels, if those are small. Whole numbers count if they act as ids.

    The bias falls with the square of the rows in a level, and the standard error with the root of all rows.
    """
    n, sizes = learning.sample.n, {}
    fewest = max(n / max(8, 1.2 * n**0.25), _MANY_LEVELS)
    for name in adjusted if learning.whole else ():
        variable, values = learning.sample.variables[name], learning.column(name)
        if len(variable.levels) >= fewest:
            sizes[name] = len(variable.levels)
        elif variable.continuous and np.ptp(values) >= fewest and (values == values.round()).all():
            distinct, levels = np.unique(values, return_inverse=True)
            if fewest <= len(distinct) <= len(values) / 1.5:
                alike = [_agreement(levels, learning.column(column)) for column in (treatment, outcome)]
                sizes |= {name: len(distinct)} if min(alike) > 1.5 and sum(alike) > 6 else {}
    return max(sizes, key=sizes.__getitem__, default=None)


def lost_freedom(learning: Learning, name: str) -> float:
    """The factor by which a mean for each level makes the errors look too small, unless clusters hold whole levels."""
    levels, clusters = np.unique(learning.column(name), return_inverse=True)[1], learning.rows.clusters
    sizes = np.bincount(levels, learning.observations)
    if clusters is not None and len(np.unique(clusters * len(sizes) + levels)) == len(sizes):
        return 1.0
    return float(np.sqrt(sizes[sizes > 1].sum() / max((sizes[sizes > 1] - 1).sum(), 1e-9)))


def _agreement(levels: Index, values: Array) -> float:
    """By how many standard errors rows with the same number are more alike than rows with neighbouring ones."""
    order = np.lexsort((np.random.default_rng(0).random(len(levels)), levels))
    steps, across = np.abs(np.diff(values[order])), np.diff(levels[order]) > 0
    error = steps.std() * np.sqrt(1 / across.sum() + 1 / (~across).sum())
    return float((steps[across].mean() - steps[~across].mean()) / error) if error else 0.0
