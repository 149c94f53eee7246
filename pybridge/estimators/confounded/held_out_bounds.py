"""Bounds whose scores are chosen on other rows than those they are averaged over (Ji, Lei and Spector 2023).

The best bound in a sample is the highest of several noisy ones, and so too tight. A held-out one is a plain mean.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.inference.group_sums import sum_by
from pybridge.inference.jackknife import from_clusters

_BORROWED = 4.0  # rows' worth of the other strata's frequencies, which steady a thin stratum's


class Observations(NamedTuple):
    """Kinds of row, each with so many `copies` of one `weight`.

    An outcome between two levels counts towards the next `cell` by its `fraction`.
    """

    stratum: Index
    arm: Index
    cell: Index
    fraction: Array
    weight: Array
    copies: Array
    cluster: Index

    def take(self, index: Index) -> Observations:
        return Observations._make(column[index] for column in self)

    def merged(self) -> Observations:
        """Alike rows as one, in an order that does not depend on the table's."""
        columns: list[Any] = [x for x in self._replace(copies=self.copies[:1]) if x.min() < x.max()] or [self.cell]
        if all(x.dtype.kind == "i" for x in columns):  # one sort, of narrow integers if they fit
            key = np.ravel_multi_index(tuple(columns), [int(x.max()) + 1 for x in columns])
            columns = [key.astype(np.min_scalar_type(key.max()))]
        order = np.lexsort(columns)
        first = np.flatnonzero(np.r_[True, np.any([np.diff(x[order]) != 0 for x in columns], axis=0)])
        return self.take(order[first])._replace(copies=np.add.reduceat(self.copies[order], first))

    def table(self, groups: Index, shape: tuple[int, int, int]) -> Array:
        """The total weight in each group, arm and cell."""
        place, mass = np.ravel_multi_index((groups, self.arm, self.cell), shape), self.copies * self.weight
        size, above = shape[0] * shape[1] * shape[2], mass * self.fraction
        totals = np.bincount(place, mass - above, size) + np.bincount(place + (self.fraction > 0), above, size)
        return np.asarray(totals.reshape(shape))


class Margin(NamedTuple):
    """A held-out bound, as each stratum's share of it, with its standard error and degrees of freedom."""

    shares: Array
    error: float
    df: float


def frequencies(table: Array) -> Array:
    """Each arm's cells as proportions, which are all zero for an arm with no rows."""
    return np.asarray(table / np.maximum(table.sum(axis=-1, keepdims=True), 1e-300))


class Splitting:
    """The rows of each stratum in an odd number of `folds`. `chances` is what half of the others expect in each.

    No two folds choose scores for each other, which would correlate their errors where bounds nearly tie.
    """

    def __init__(
        self, seen: Observations, shape: tuple[int, int, int], folds: int, clustered: bool, seed: int | None
    ) -> None:
        random, strata = np.random.default_rng(seed or 0), shape[0]
        if clustered:
            self._seen, fold = seen, (random.permutation(seen.cluster.max() + 1) % folds)[seen.cluster]
        else:
            whole = np.ceil(seen.copies)
            counts = random.multinomial(whole.astype(np.int64), [1 / folds] * folds) * (seen.copies / whole)[:, None]
            kind, fold = np.nonzero(counts)
            self._seen = seen.take(kind)._replace(copies=counts[kind, fold])
        self._clustered, self._strata, self._block = clustered, strata, self._seen.stratum * folds + fold
        self._held = self._seen.table(self._block, (strata * folds, *shape[1:]))
        held = self._held.reshape(strata, folds, *shape[1:])
        others = np.sum([np.roll(held, step, axis=1) for step in range(1, folds // 2 + 1)], axis=0)
        expected = frequencies(others + _BORROWED * frequencies(others.sum(axis=0) + 0.5))
        self.chances: Array = expected.reshape(self._held.shape) * self._held.any(axis=2, keepdims=True)

    def margin(self, scores: Array) -> Margin:
        """Average the `scores`, which were chosen for `chances`, over the rows that were held out."""
        seen, block, in_arm = self._seen, self._block, self._held.sum(axis=2)
        share = in_arm.sum(axis=1) / in_arm.sum()
        bounds = share * (scores * frequencies(self._held)).sum(axis=(1, 2))

        expected = (scores * self.chances).sum(axis=2)
        score = scores[block, seen.arm, seen.cell]
        score = score + seen.fraction * (scores[block, seen.arm, seen.cell + (seen.fraction > 0)] - score)
        pull = seen.weight * share[block] / in_arm[block, seen.arm]
        between = (expected.sum(axis=1) - share @ expected.sum(axis=1)) / in_arm.sum()
        change = pull * (score - expected[block, seen.arm]) + seen.weight * between[block]
        if self._clustered:
            sums = sum_by(
                seen.cluster, np.column_stack([change, pull**2]) * seen.copies[:, None], seen.cluster.max() + 1
            )
            found = from_clusters(sums[:, :1], sums[:, 1:])
            variance, df = found.covariance.item(), np.asarray(found.df).item()
        else:
            variance, df = seen.copies @ change**2, (seen.copies @ pull**2) ** 2 / (seen.copies @ pull**4)
        if not seen.fraction.any():  # a few rows that all agree are no proof that all others would
            spread = (scores**2 * self.chances).sum(axis=2) - expected**2
            variance = max(variance, seen.copies @ (pull**2 * spread[block, seen.arm]))
        return Margin(bounds.reshape(self._strata, -1).sum(axis=1), float(np.sqrt(variance)), float(df))
