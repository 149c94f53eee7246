"""Ways to hand out the treatment, and the units whose outcomes are averaged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values, add_totals


class Policy(NamedTuple):
    """`chances` has a row for each arm but the first, and one column, or one for each unit.

    Units are assigned independently, unless `exactly` so many of those with a chance get the one arm.
    """

    chances: Array
    exactly: int | None = None

    @property
    def key(self) -> tuple[bytes, int | None]:
        return self.chances.tobytes(), self.exactly

    @property
    def all_chances(self) -> Array:
        """With a first row for the first arm."""
        return np.vstack([1 - self.chances.sum(axis=0), self.chances])

    def expected(self, units: int, batches: int, dtype: type = np.float32) -> Values:
        """The chances, in the shape (arm, batch, unit, lane)."""
        each: Values = np.broadcast_to(self.chances.astype(dtype)[:, None], (len(self.chances), batches, units))
        return np.repeat(each, LANES).reshape(*each.shape, LANES)

    def draw(self, units: int, batches: int, rng: np.random.Generator) -> Values:
        """Indicators in the shape (arm, batch, unit, lane)."""
        if np.isin(self.chances, (0, 1)).all():
            return self.expected(units, batches, np.uint8)
        if self.exactly is not None:
            treated, (arm, able) = self.expected(units, batches, np.uint8), np.nonzero(self.chances)
            hand = np.broadcast_to((np.arange(len(able)) < self.exactly)[:, None], (batches, len(able), LANES))
            treated[arm[0]][:, able] = rng.permuted(hand, axis=1)
            return treated
        dice = rng.bit_generator.random_raw(batches * units * LANES // 4).view(np.uint16).reshape(batches, units, LANES)
        bounds = np.round(self.chances.cumsum(axis=0) * 65_536)[:, None, :, None]
        below: Values = dice < bounds.astype(np.uint16 if bounds.max() < 65_536 else np.uint32)
        below[1:] ^= below[:-1].copy()
        return below.view(np.uint8)


class Averaging:
    """Averages over all units with a `member` from 0 up, and then over each of the first `subgroups` numbers."""

    def __init__(self, member: Index, subgroups: int = 0) -> None:
        self.member, self.subgroups = member.astype(np.int32), subgroups
        self.units = np.flatnonzero(member >= 0)
        self.sizes = np.bincount(member[self.units], minlength=subgroups)
        self._ones = np.ones(len(member), np.float32)

    def __call__(self, values: Values, factor: Array | None = None) -> Array:
        """From the shape (batch, unit, lane) to (average, batch, lane). Each unit's value is times its `factor`."""
        totals = np.zeros((len(self.sizes), len(values), LANES))
        add_totals(
            values, self._ones if factor is None else self._ones * factor.astype(np.float32), self.member, totals
        )
        parts = totals[: self.subgroups] / self.sizes[: self.subgroups, None, None]
        return np.concatenate([totals.sum(axis=0, keepdims=True) / len(self.units), parts])

    def of_units(self, values: Array) -> Array:
        """The averages of one number for each unit."""
        totals = np.bincount(self.member[self.units], values[self.units], len(self.sizes))
        return np.append(totals.sum() / len(self.units), (totals / np.maximum(self.sizes, 1))[: self.subgroups])

    def of_sample(self, values: Array, units: Index) -> Array:
        """Unbiased averages from random `units` along the first axis. The sample's mean stands in for the others."""
        count, total, mean = len(values), len(self.units), values.mean(axis=0)
        found = [mean]
        for subgroup in range(self.subgroups):
            weight = (self.member[units] == subgroup) * total / self.sizes[subgroup]
            departure = (weight * (values - mean)).sum(axis=0) * (1 - 1 / total) / max(count - 1, 1)
            found.append(mean + departure if count > 1 else weight[0] * mean)
        return np.array(found)


class Allocation(NamedTuple):
    """A policy as the result names it: by its `value` in the curve, and by a `suffix` to each term."""

    value: float | str
    policy: Policy
    suffix: str = ""


def in_one_arm(chances: Values | Sequence[float], arm: int, arms: int) -> Array:
    """The `Policy.chances` of giving only the arm numbered `arm`."""
    return np.outer(np.arange(1, arms) == arm, chances).astype(float)
