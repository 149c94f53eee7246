"""Which rows are held out together."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows

FOLDS = 5
_MAX_GROUPS = 60
_SPLITS = ((1_000, 5), (3_000, 3), (10_000, 2))  # up to so many observations, so many splits


class Folds:
    """One assignment of `rows` to folds, shared by all the models of an analysis.

    Each fold gets its share of each of the `strata`, usually the treatment's levels. With `counted`, the weights are
    frequencies, and a row's copies are dealt to the folds one by one. Clusters stay whole if `whole_clusters`,
    which must be false where the cluster is itself a predictor.
    """

    def __init__(
        self,
        rows: Rows,
        strata: NDArray[Any] | None = None,
        *,
        counted: bool = False,
        whole_clusters: bool = True,
        seed: int | None = None,
    ) -> None:
        self.size, self.counted, self._seed = rows.size, counted and rows.weights is not None, seed or 0
        self.weights = rows.full_weights if self.counted else rows.full_weights / rows.full_weights.mean()
        self._strata = np.zeros(rows.size) if strata is None else strata
        clusters = by_first_row(rows.clusters) if whole_clusters and rows.clusters is not None else None
        self.clusters = clusters if clusters is not None and clusters.max() > 0 else None

    @property
    def copies(self) -> Array:
        """How many observations each row stands for."""
        return self.weights if self.counted else np.ones(self.size)

    @property
    def splits(self) -> int:
        """How many assignments are averaged, so that a small table's answer does not hang on one of them."""
        units = self.copies.sum() if self.clusters is None else self.clusters.max() + 1
        return 1 if units <= FOLDS else next((splits for most, splits in _SPLITS if self.copies.sum() <= most), 1)

    def held_out(self, split: int) -> Iterator[Array]:
        """Yield, for each fold of a split, the share of each row that is in it: 0 or 1, but for counted rows."""
        random = self.random(split)
        units = np.arange(self.size) if self.clusters is None else self.clusters
        copies = self.copies if self.clusters is None else np.ones(units.max() + 1)
        strata = np.bincount(units, self._stratum) / np.bincount(units)
        order = np.lexsort((random.random(len(copies)), strata))
        last = np.empty(len(copies))
        last[order] = np.cumsum(copies[order])
        for fold in range(FOLDS):
            share = (_dealt(last, fold) - _dealt(last - copies, fold)) / copies
            if share.any():
                yield np.asarray(share[units]).round(12)

    @cached_property
    def groups(self) -> Index | None:
        """For models that leave rows out cheaply: each cluster by itself, or a few together if there are many."""
        if self.clusters is None:
            return None
        return np.asarray(self.random(0).permutation(self.clusters.max() + 1)[self.clusters] % _MAX_GROUPS)

    def for_predictor(self, levels: Array) -> Folds:
        """These folds, with the clusters split if a held-out one would often bring unseen `levels` of a predictor."""
        if self.clusters is None:
            return self
        codes = by_first_row(levels)
        one = np.zeros(codes.max() + 1, np.intp)
        one[codes] = self.clusters
        confined = (np.bincount(codes, self.clusters != one[codes]) == 0)[codes]
        return self if confined.mean() < 0.5 else self.with_clusters(None)

    def with_clusters(self, clusters: Index | None) -> Folds:
        rows = Rows(np.empty((self.size, 0)), self.weights, clusters)
        return Folds(rows, self._strata, counted=self.counted, seed=self._seed)

    def random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream])

    @cached_property
    def _stratum(self) -> Index:
        return by_first_row(self._strata)


def _dealt(cards: Array, fold: int) -> Array:
    """How many of the first so many cards go to `fold`, when they are dealt in turn."""
    rounds, rest = np.divmod(cards, FOLDS)
    return np.asarray(rounds + np.clip(rest - fold, 0, 1))


def by_first_row(labels: NDArray[Any]) -> Index:
    """Number the labels in the order in which they appear, so that their names do not matter."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[codes])
