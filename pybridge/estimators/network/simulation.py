"""The identified formula as a simulation: from treatment vectors to each unit's expected outcome."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values
from pybridge.estimators.network.fitting import Fit, expit
from pybridge.estimators.network.gibbs import Block, Conditional, Mixing
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.runner import Runner
from pybridge.estimators.network.scores import slices
from pybridge.estimators.network.unit_graph import Input, Plan
from pybridge.identification.program import Copy

Chains = dict[Copy, Conditional]
_CACHED_UNITS = 2_048


class Simulator:
    """The fitted models on their network."""

    def __init__(self, plan: Plan, fits: Sequence[Fit], network: Network, runner: Runner) -> None:
        self.plan, self.network, self.runner = plan, network, runner
        self.fits = {fit.model.of: fit for fit in fits}
        self.places = dict(zip(self.fits, slices(fits)))
        self.theta = np.concatenate([fit.theta for fit in fits])
        self._fixed = {fit.model.of: np.ascontiguousarray(fit.x[:, : fit.fixed_count], np.float32) for fit in fits}

        # A mean can stand for a draw only where nothing but linear models follow.
        self.drawn: set[Copy] = set()
        for block in reversed(plan.blocks):
            if len(block) > 1 or self.fits[block[0].of].binary or block[0].of in self.drawn:
                self.drawn.update(x.copy for model in block for x in model.varying)
        self.linear = not any(len(block) > 1 or self.fits[block[0].of].binary for block in plan.blocks)
        self._mixed_over = self._last_mediator()

    def chains(self, theta: Array, rng: np.random.Generator) -> Chains:
        """Set up one chain for each row of `theta`, of which there is a multiple of `LANES`."""
        batches = np.ascontiguousarray(theta.reshape(-1, LANES, theta.shape[1]).transpose(2, 0, 1), np.float32)
        zero, chains = np.zeros_like(batches[0]), {}
        for copy, fit in self.fits.items():
            own = batches[self.places[copy]]
            of = dict(zip(fit.model.varying, own[fit.fixed_count :]))
            chains[copy] = Conditional(
                copy,
                self._fixed[copy] @ np.ascontiguousarray(own[: fit.fixed_count].swapaxes(0, 1)),
                {c: (of.get(Input(c, False), zero), of.get(Input(c, True), zero)) for c, _ in of if c != copy},
                of.get(Input(copy, True)),
                None if fit.binary else np.exp(own[-1]),
                rng.integers(2**64, size=len(zero), dtype=np.uint64),
            )
        return chains

    def outcomes(
        self, chains: Chains, treated: Values, mixing: dict[Copy, Mixing], cells: Any = ..., tolerance: float = 0
    ) -> Values:
        """The outcome's mean given the rest of each chain, everywhere or in flat `cells` shaped (..., batch, lane).

        `mixing` holds the sweeps that each block needs. Those not in it are found, to `tolerance`, and added.
        """
        values, outcome = {self.plan.treatment: treated}, self.plan.outcome
        mediator = None
        for models in self.plan.blocks:
            first = models[0].of
            block = Block([chains[model.of].given(values, self.network) for model in models], self.network, self.runner)
            if block.solvable and first not in self.drawn:
                values[first] = block.mean()
            elif block.independent and first == outcome:
                odds = {outcome: block.members[0].field}
            else:
                if first not in mixing:
                    mixing[first] = block.mixing(tolerance)
                state, odds = block.draw(mixing[first].sweeps)
                values.update(state)
                if first == self._mixed_over:
                    mediator = odds.pop(first), chains[outcome].inputs[first][0]
                    del values[first]
                elif block.independent and first not in self.drawn:
                    values[first] = expit(odds[first])
        if not self.fits[outcome].binary:
            return values[outcome] if cells is ... else values[outcome].take(cells)

        def probabilities(pick: Callable[[Values], Values]) -> Values:
            log_odds = pick(odds[outcome])
            if mediator is None:
                return expit(log_odds)
            low, high = expit(log_odds), expit(log_odds + (mediator[1][:, None] if cells is ... else mediator[1]))
            high -= low
            high *= expit(pick(mediator[0]))
            return np.add(low, high, out=low)

        if cells is not ...:
            return probabilities(methodcaller("take", cells))
        found = np.empty_like(odds[outcome])
        for start in range(0, self.network.size, _CACHED_UNITS):
            piece = np.s_[:, start : start + _CACHED_UNITS]
            found[piece] = probabilities(itemgetter(piece))
        return found

    def _last_mediator(self) -> Copy | None:
        """A binary variable that acts only on its own unit's binary outcome, which is then averaged over it exactly."""
        if len(self.plan.blocks) < 2 or any(len(block) > 1 for block in self.plan.blocks[-2:]):
            return None
        mediator, outcome = (self.fits[block[0].of] for block in self.plan.blocks[-2:])
        alone = outcome.coupled is None and Input(mediator.model.of, True) not in outcome.model.varying
        return mediator.model.of if alone and mediator.binary and outcome.binary else None
