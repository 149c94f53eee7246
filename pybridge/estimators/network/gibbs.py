"""Gibbs sampling of one block, in many chains at once. Units are updated one at a time, in the order of the rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pybridge.errors import DataError, listing
from pybridge.estimators.network import _sweeps
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values
from pybridge.estimators.network.exposures import Source
from pybridge.estimators.network.neighbourhoods import Network, Ties
from pybridge.estimators.network.responses import Response, noise_pool
from pybridge.estimators.network.runner import Runner
from pybridge.identification.program import Copy

_NOWHERE = np.empty((0, 0, LANES), np.float32)
_MAX_RELAXATIONS = 5_000
State = dict[Source, Values]


class Push(NamedTuple):
    """Some terms of a model. `add` takes the values of the `sources` and a field, and writes the new field."""

    sources: tuple[Source, ...]
    add: Callable[[Mapping[Source, Values], Values, Values], None]


class Conditional(NamedTuple):
    """One variable's model in each chain: a `field`, the terms still to be added to it, and `keys` to its noise.

    `coupling` is the coefficient of the variable's own values along `ties`. `shape` is what its family's sweep takes.
    """

    of: Copy
    response: Response
    field: Values
    pushes: Sequence[Push]
    ties: Ties | None
    coupling: Values
    shape: Values
    keys: Values

    def given(self, values: Mapping[Source, Values]) -> Conditional:
        """Return this model with the terms that have their `values` moved into the field."""
        field, left = self.field, []
        for push in self.pushes:
            if all(source in values for source in push.sources):
                before, field = field, np.empty_like(field) if field is self.field else field
                push.add(values, before, field)
            else:
                left.append(push)
        return self._replace(field=field, pushes=left)


class Mixing(NamedTuple):
    """After `sweeps` sweeps, chains from opposite starts differed by `gap` a unit."""

    sweeps: int
    gap: float


class Block:
    """Variables that depend on each other, given everything before them.

    Noise is a function of the keys and of the sweeps left to run, so runs with the same keys are coupled.
    """

    def __init__(self, members: Sequence[Conditional], network: Network, runner: Runner) -> None:
        self.members, self.network, self.runner = members, network, runner
        self.independent = len(members) == 1 and members[0].ties is None
        self.solvable = len(members) == 1 and members[0].response.linear

    def draw(self, sweeps: int, keep: Copy | None = None) -> tuple[State, Values]:
        """Return the state after `sweeps` sweeps, and the linear predictor of `keep` at its last update."""
        state = self.start()
        kept = {m.of: np.empty_like(m.field) for m in self.members if m.of == keep}
        for time in reversed(range(sweeps)):
            self.sweep(state, time, {} if time else kept)
        return state, next(iter(kept.values()), _NOWHERE)

    def start(self) -> State:
        """Zeros, or for one normal variable its exact mean."""
        if self.solvable:
            return {(self.members[0].of, 0): self.mean().copy() if self.independent else self.mean()}
        return {(m.of, 0): np.zeros(m.field.shape, m.response.dtype) for m in self.members}

    def sweep(self, state: State, time: int, predictors: Mapping[Copy, Values]) -> None:
        """Update each variable in turn, unit by unit."""
        self.runner.tick()
        for m in self.members:
            ties, noise = (
                m.ties.arrays if m.ties else self.network.no_ties,
                (noise_pool(m.response.quantiles), m.keys, time),
            )
            predictor = predictors.get(m.of, _NOWHERE)
            m.response.sweep(ties, m.given(state).field, m.coupling, state[m.of, 0], noise, m.shape, predictor)

    def mean(self) -> Values:
        """The mean of one normal variable: one sparse linear system a chain, solved by over-relaxation."""
        (member,) = self.members
        if member.ties is None:
            return member.field
        feedback = min(member.ties.feedback(float(np.median(member.coupling))), 0.9999)
        factor = 2 / (1 + np.sqrt(1 - feedback**2)) if feedback > 0.7 else 1.0
        state, moved = member.field.copy(), np.empty((2, *member.coupling.shape), np.float32)
        for _ in range(_MAX_RELAXATIONS):
            self.runner.tick()
            _sweeps.relax(member.ties.arrays, member.field, member.coupling, state, factor, moved)
            if moved[0].sum() <= 1e-10 * moved[1].sum() < np.inf:
                return state
        raise self._stuck(f"its mean did not settle in {_MAX_RELAXATIONS:,} steps")

    def mixing(self, tolerance: float) -> Mixing:
        """Run pairs of chains from opposite starts on the same noise, until they differ by less than `tolerance`.

        Half of the pairs start from all low and all high, and half from a random pattern and its opposite.
        """
        if self.independent:
            return Mixing(1, 0.0)
        if self.solvable and (ties := self.members[0].ties):  # from the mean, each sweep keeps at most this share
            feedback = float(np.clip(ties.feedback(float(np.median(self.members[0].coupling))), 0.01, 0.999))
            sweeps = int(np.ceil(np.log(tolerance) / np.log(feedback)))
            return Mixing(sweeps, feedback**sweeps)
        low, rng = self.start(), np.random.default_rng(0)
        high = {source: values.copy() for source, values in low.items()}
        for m in self.members:
            octets = rng.integers(256, size=m.field.size // 8, dtype=np.uint8) & np.uint8(0b01010101)
            pattern, step = np.unpackbits(octets).reshape(m.field.shape), m.shape[:, None].astype(m.response.dtype)
            low[m.of, 0] += pattern * step
            high[m.of, 0] += (1 - pattern) * step
        cells = sum(values.size for values in low.values())
        most = int(np.clip(1e10 / (cells * (1 + self.network.mutual.count.mean())), 300, 10_000))
        for sweeps in range(1, most + 1):
            for state in low, high:
                self.sweep(state, sweeps, {})
            gap = sum(_distance(low[source], high[source]) for source in low) / cells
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
    if a.dtype == np.uint8:
        return float(np.count_nonzero(a != b))
    difference = a - b
    return float(np.abs(difference, out=difference).sum())
