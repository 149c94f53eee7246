"""Confounders with few rows for each level, such as families or small sites.

A penalty on their levels leaves confounding behind, so rows are then compared only within a level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.estimators.robust.coded_levels import MANY_LEVELS, coded_categories, too_many_levels, treated_clusters
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.nuisances import Learning

_FARTHEST = 3  # standard deviations of the rows compared, over which an effect's trend is followed


def small_levels(learning: Learning, adjusted: Sequence[str], treatment: str, outcome: str) -> str | None:
    """The confounder with the most levels, if those are small."""
    return most_if_small(learning, adjusted, coded_categories(learning, adjusted, treatment, outcome), treatment)


def most_if_small(learning: Learning, adjusted: Sequence[str], codes: dict[str, int], treatment: str) -> str | None:
    """The same, where the numbers that are `codes` have been found."""
    if not (learning.whole and adjusted):
        return None
    sizes = {name: len(learning.sample.variables[name].levels) for name in adjusted} | codes
    name, clusters = max(sizes, key=sizes.__getitem__), treated_clusters(learning, treatment)
    return name if sizes[name] >= too_many_levels(learning.sample.n if clusters is None else len(clusters)) else None


def lost_freedom(learning: Learning, *names: str, units: Index | None = None) -> float:
    """The factor by which a mean for each level makes the errors look too small, unless clusters hold whole levels.

    `units` has a row for each independent unit, if those are not the rows.
    """
    codes, clusters = [_codes(learning, name) for name in names], learning.rows.clusters
    counts = learning.observations if units is None else np.bincount(units, minlength=learning.rows.size)
    counts = counts * (np.bincount(codes[0], counts)[codes[0]] > 1)
    spent = sum(np.count_nonzero(np.bincount(c, counts)) for c in codes if clusters is None or _splits(clusters, c))
    return float(np.sqrt(counts.sum() / max(counts.sum() - spent, 1e-9)))


def _codes(learning: Learning, name: str) -> Index:
    return np.unique(learning.column(name), return_inverse=True)[1]


def _splits(groups: Index, levels: Index) -> bool:
    """Whether some level lies in several groups."""
    return bool(len(np.unique(groups * (levels.max() + 1) + levels)) > levels.max() + 1)


@dataclass(frozen=True)
class Within:
    """Rows are compared within the levels of the first of `names`, and of the others, which cross it."""

    names: Sequence[str]
    codes: Sequence[Index]
    weights: Array

    @classmethod
    def of(cls, learning: Learning, name: str, adjusted: Sequence[str]) -> Within:
        wide = (v for v in adjusted if len(learning.sample.variables[v].levels) >= MANY_LEVELS)
        names = [name, *(v for v in wide if _splits(_codes(learning, v), _codes(learning, name)))]
        return cls(names, [_codes(learning, v) for v in names], learning.rows.full_weights)

    def residual(self, learning: Learning, model: Regression, values: Array) -> Array:
        """The learner gives one confounder's levels their own means. Crossed ones need an exact projection."""
        held_out = learning.mean(model := model._replace(within=self.names[0]), values, {})
        if len(self.codes) == 1:
            return values - held_out
        from scipy.sparse import csr_array, hstack
        from scipy.sparse.linalg import lsqr

        rows, roots = np.arange(len(values)), np.sqrt(self.weights)
        x = hstack([csr_array((roots / np.sqrt(np.bincount(c, self.weights)[c]), (rows, c))) for c in self.codes])
        rest = roots * (values - _fitted(learning, model))
        return np.asarray((rest - x @ lsqr(x, rest, atol=1e-10, btol=1e-10)[0]) / roots)

    def shares(self, treated: Array) -> Array:
        """The share treated at each row's level."""
        levels = self.codes[0]
        return np.asarray(np.bincount(levels, self.weights * treated) / np.bincount(levels, self.weights))[levels]

    def level_chance(self, treated: Array, copies: Array) -> Array:
        """The chance of treatment at each row's level: its share, drawn towards the overall one as its size demands."""
        shares, sizes = self.shares(treated), np.bincount(self.codes[0], copies)[self.codes[0]]
        mean = float(np.average(treated, weights=copies))
        within = float(copies @ (treated - shares) ** 2) / max(float(copies @ (1 - 1 / sizes)), 1e-9)
        between = max(mean * (1 - mean) - within, 0.01 * mean * (1 - mean))
        return np.asarray(mean + (shares - mean) * between / (between + within / sizes))

    def can_reach(self, modifier: Array, treated: Array, member: Array) -> bool:
        """Whether the `modifier` varies enough among the rows compared to follow a trend to the population's mean."""
        compared = self.weights * (treated - self.shares(treated)) ** 2
        if not (compared.any() and member.any()):
            return False
        centre = np.average(modifier, weights=compared)
        spread = np.sqrt(np.average((modifier - centre) ** 2, weights=compared))
        distance = abs(np.average(modifier, weights=self.weights * member) - centre)
        return bool(spread > 1e-6 and distance < _FARTHEST * spread)


def row_chance(learning: Learning, treatment: str, treated: Array, others: tuple[str, ...]) -> Array:
    """The chance of treatment by the `others` alone. It must be a function of those, so no row is left out."""
    learning.mean(model := Regression(treatment, others, after="any arm"), treated, {})
    return _fitted(learning, model)


def _fitted(learning: Learning, model: Regression) -> Array:
    names, predictor, _ = learning.models[model]
    return predictor.predict(learning.table(names))
