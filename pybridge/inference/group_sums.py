"""Sums of columns within numbered groups, such as clusters or the levels of a variable."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Index


def sum_by(groups: Index, values: Array, count: int) -> Array:
    """Return a row of sums for each of `count` groups."""
    sums = np.empty((count, values.shape[1]), order="F")
    for j in range(values.shape[1]):
        sums[:, j] = np.bincount(groups, values[:, j], count)
    return sums


class GroupSums(NamedTuple):
    """A summary for `Sample.fold`: rows with their `groups`, or with None a row of sums for each group."""

    groups: Index | None
    values: Array

    def table(self) -> Array:
        """The sums, in which row g is group g's. Groups that did not occur have zeros."""
        return (
            self.values
            if self.groups is None
            else sum_by(self.groups, self.values, int(self.groups.max(initial=0)) + 1)
        )

    def merge(self, other: GroupSums) -> GroupSums:
        """Add in place. A block costs its rows, however many groups there are."""
        sums = self.table()
        needed = len(other.values) if other.groups is None else int(other.groups.max(initial=0)) + 1
        if needed > len(sums):
            shorter, sums = sums, np.zeros((max(needed, len(sums) * 3 // 2), sums.shape[1]), order="F")
            sums[: len(shorter)] = shorter
        if other.groups is None or needed <= len(other.groups):
            sums[:needed] += other.table()
        else:
            for total, column in zip(sums.T, other.values.T):
                np.add.at(total, other.groups, column)
        return GroupSums(None, sums)


class KeySums(NamedTuple):
    """A summary for `Sample.fold`: sums by keys that are too large for a table, such as those of pairs."""

    pieces: list[tuple[Index, Array]]

    def merge(self, other: KeySums) -> KeySums:
        """Append, and add up only when the new pieces outweigh the first, which keeps the cost linear."""
        pieces = self.pieces + other.pieces
        if len(pieces) * len(pieces[-1][0]) > 4 * len(pieces[0][0]):
            keys, sums = KeySums(pieces).table()
            pieces = [(keys.to_numpy(), sums)]
        return KeySums(pieces)

    def table(self) -> tuple[pd.Index[int], Array]:
        """The distinct keys, and a row of sums for each."""
        places, keys = pd.factorize(np.concatenate([keys for keys, _ in self.pieces]))
        return pd.Index(keys), sum_by(places, np.concatenate([values for _, values in self.pieces]), len(keys))
