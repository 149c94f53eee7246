"""Gibbs sampling of one block, in many chains at once. Units are updated one at a time, in the order of the rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pybridge.errors import DataError, listing
from pybridge.estimators.network import _sweeps
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.runner import Runner
from pybridge.identification.program import Copy

_NOWHERE = np.empty((0, 0, LANES), np.float32)
_MAX_RELAXATIONS = 5_000


class Conditional(NamedTuple):
    """One variable's model in each chain. `inputs` gives the coefficients of own and of neighbours' values.

    `coupling` is that of the neighbours' values of the variable itself, and `spread` is None if it is binary.
    """

    of: Copy
    field: Values
    inputs: Mapping[Copy, tuple[Values, Values]]
    coupling: Values | None
    spread: Values | None
    keys: Values

    def given(self, values: Mapping[Copy, Values], network: Network) -> Conditional:
        """Return this model with those of its inputs that have `values` moved into the field."""
        field, left = self.field, {}
        for copy, (own, others) in self.inputs.items():
            if copy in values:
                source, field = field, np.empty_like(field) if field is self.field else field
                ties = network.ties if others.any() else network.no_ties
                _sweeps.add_input(ties, source, values[copy], own, others, field)
            else:
                left[copy] = own, others
        return self._replace(field=field, inputs=left)


class Mixing(NamedTuple):
    """After `sweeps` sweeps, chains from opposite starts differed by `gap` a unit."""

    sweeps: int
    gap: float


@cache
def noise_pool(binary: bool) -> Values:
    """Logistic or normal quantiles in a fixed random order. An update reads `LANES` of them from a random place."""
    count = 1 << _sweeps.POOL_BITS
    shares = (np.random.default_rng(0).permutation(count) + 0.5) / count
    values = np.log(shares / (1 - shares)) if binary else np.array(list(map(NormalDist().inv_cdf, shares.tolist())))
    return np.append(values, values[:LANES]).astype(np.float32)


class Block:
    """Variables that depend on each other, given everything before them.

    Noise is a function of the keys and of the sweeps left to run, so runs with the same keys are coupled.
    """

    def __init__(self, members: Sequence[Conditional], network: Network, runner: Runner) -> None:
        self.members, self.network, self.runner = members, network, runner
        self.independent = len(members) == 1 and members[0].coupling is None
        self.solvable = len(members) == 1 and members[0].spread is not None

    def draw(self, sweeps: int) -> tuple[dict[Copy, Values], dict[Copy, Values]]:
        """Return the state after `sweeps` sweeps, and each binary variable's log odds at its last update."""
        state = self.start()
        odds = {m.of: np.empty_like(m.field) for m in self.members if m.spread is None}
        for time in reversed(range(sweeps)):
            self.sweep(state, time, {} if time else odds)
        return state, odds

    def start(self) -> dict[Copy, Values]:
        """Zeros, or for one normal variable its exact mean."""
        if self.solvable:
            return {self.members[0].of: self.mean().copy() if self.independent else self.mean()}
        return {m.of: np.zeros(m.field.shape, np.uint8 if m.spread is None else np.float32) for m in self.members}

    def sweep(self, state: dict[Copy, Values], time: int, odds: Mapping[Copy, Values]) -> None:
        """Update each variable in turn, unit by unit."""
        self.runner.tick()
        for member in self.members:
            field, ties, coupling = member.given(state, self.network).field, self.network.ties, member.coupling
            if coupling is None:
                ties, coupling = self.network.no_ties, np.zeros((len(field), LANES), np.float32)
            shared = ties, field, coupling, state[member.of], noise_pool(member.spread is None), member.keys, time
            if member.spread is None:
                _sweeps.sweep_binary(*shared, odds.get(member.of, _NOWHERE))
            else:
                _sweeps.sweep_normal(*shared, member.spread)

    def mean(self) -> Values:
        """The mean of one normal variable: one sparse linear system a chain, solved by over-relaxation."""
        (member,) = self.members
        if member.coupling is None:
            return member.field
        feedback = min(self.network.feedback(float(np.median(member.coupling))), 0.9999)
        factor = 2 / (1 + np.sqrt(1 - feedback**2)) if feedback > 0.7 else 1.0
        state, moved = member.field.copy(), np.empty_like(member.coupling)
        size = np.einsum("bul,bul->", state, state) + 1e-30
        for step in range(_MAX_RELAXATIONS):
            self.runner.tick()
            _sweeps.relax(self.network.ties, member.field, member.coupling, state, factor, moved)
            if step % 16 == 15:
                size = np.einsum("bul,bul->", state, state)
            if moved.sum() < 1e-10 * size < np.inf:
                return state
        raise self._stuck(f"its mean did not settle in {_MAX_RELAXATIONS:,} steps")

    def mixing(self, tolerance: float) -> Mixing:
        """Run pairs of chains from opposite starts on the same noise, until they differ by less than `tolerance`.

        Half of the pairs start from all low and all high, and half from a random pattern and its opposite.
        """
        if self.independent:
            return Mixing(1, 0.0)
        low, high, rng = self.start(), self.start(), np.random.default_rng(0)
        for member in self.members:
            pattern = rng.integers(2, size=member.field.shape, dtype=np.uint8)
            pattern[..., ::2] = 0
            if member.spread is None:
                low[member.of], high[member.of] = pattern, 1 - pattern
            else:
                high[member.of] += (1 - 2 * pattern.astype(np.float32)) * member.spread[:, None]
        cells = sum(values.size for values in low.values())
        most = int(np.clip(1e10 / (cells * (1 + self.network.degree.mean())), 300, 10_000))
        for sweeps in range(1, most + 1):
            for state in low, high:
                self.sweep(state, sweeps, {})
            gap = sum(_distance(low[copy], high[copy]) for copy in low) / cells
            if gap < tolerance:
                return Mixing(sweeps, gap)
            if not gap < 1e6:
                raise self._stuck("its values grow without bound, so the block is not positive definite")
        raise self._stuck(f"after {most:,} sweeps, chains from opposite starts still differ by {gap:.2g} a unit")

    def _stuck(self, symptom: str) -> DataError:
        return DataError(
            f"The Gibbs sampler for {listing(member.of.name for member in self.members)} does not mix: {symptom}. "
            "The fitted dependence between neighbours is so strong that the outcome depends on where the network "
            "starts. Add what neighbours share, such as their village, as covariates, or try another allocation."
        )


def _distance(a: Values, b: Values) -> float:
    return float(np.count_nonzero(a != b) if a.dtype == np.uint8 else np.abs(a - b).sum())
