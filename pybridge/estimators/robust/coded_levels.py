"""Which confounders have many levels. Whole numbers can name them, as postcodes and the ids of sites do."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.diagnostics.thinning import one_row_each
from pybridge.estimators.robust.nuisances import Learning
from pybridge.models.learners.covariates import MAX_CODES

MANY_LEVELS = 20
_LEAST_VARIATION = 0.15  # of the treatment, within levels; with less, the number is a measure of the unit treated
_NULL_MEAN, _NULL_SPREAD = 0.92, 1.5  # of a squared normal capped at 4; the spread allows for shared neighbours


def treated_clusters(learning: Learning, treatment: str) -> Index | None:
    """One row of each cluster, if whole clusters were treated."""
    return one_row_each(learning.rows.clusters, learning.column(treatment))


def too_many_levels(units: float) -> float:
    """From so many on, a penalty leaves a bias. It falls with the square of a level's units, the error with a root."""
    return float(max(units / max(8, 1.2 * units**0.25), MANY_LEVELS))


def coded_categories(learning: Learning, names: Iterable[str], treatment: str, outcome: str) -> dict[str, int]:
    """Count the levels of each number with many whole values, between which treatment and outcome both jump about."""
    first, found = treated_clusters(learning, treatment), dict[str, int]()
    units = slice(None) if first is None else first
    counted = first is None and learning.sample.counted and learning.whole
    copies = learning.observations if counted else np.ones(learning.rows.size)[units]
    small = too_many_levels(learning.sample.n if first is None else len(first))
    fewest = min(small, MAX_CODES + 1)
    for name in (name for name in names if learning.sample.variables[name].continuous):
        values = learning.column(name)[units]
        if np.ptp(values) < fewest - 1 or (values != values.round()).any():
            continue
        distinct, levels = np.unique(values, return_inverse=True)
        if not fewest <= len(distinct) <= copies.sum() / 1.5:
            continue
        (a, varies), (y, _) = (_jumps(levels, learning.column(v)[units], copies) for v in (treatment, outcome))
        sizes = np.bincount(levels, copies).astype(float)
        suspect = len(distinct) >= small and a + y > _proof_needed(distinct, sizes)
        if varies > _LEAST_VARIATION and (suspect or (min(a, y) > 1.5 and a + y > 6)):
            found[name] = len(distinct)
    return found


def _proof_needed(values: Array, counts: Array) -> float:
    """Small levels hide their jumps. But ids, unlike most measurements, fill their range evenly, or come in sets."""
    dispersion = counts.var() / counts.mean()
    if dispersion < 0.1:
        return 0.0
    even = np.ptp(values) < 1.1 * np.sqrt(12 * _variance(values, counts))
    return 3.0 if dispersion < 1.5 and even else np.inf


def _variance(values: Array, weights: Array) -> float:
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def _jumps(levels: Index, values: Array, copies: Array) -> tuple[float, float]:
    """The z statistic for means that differ from their neighbours', and the share of the variance within levels."""
    counts = np.bincount(levels, copies).astype(float)
    means = np.bincount(levels, values * copies) / counts
    within = copies @ (values - means[levels]) ** 2 / (copies.sum() - len(counts))
    if not (within and np.ptp(values)):
        return 0.0, 0.0
    squares = np.minimum(np.diff(means, 2) ** 2 / np.convolve(within / counts, [1, 4, 1], "valid"), 4)
    z = (squares.mean() - _NULL_MEAN) * np.sqrt(len(squares)) / _NULL_SPREAD
    return float(z), float(within / _variance(values, copies))
