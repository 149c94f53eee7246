"""The identified formula as a simulation: from treatment vectors to each unit's expected outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import TieArrays, Values, add_input
from pybridge.estimators.network.exposures import KINDS, Exposure, Frame, Source
from pybridge.estimators.network.fitting import Fit, slices
from pybridge.estimators.network.gibbs import Block, Conditional, Mixing, Push, State
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.policies import Averaging, Policy
from pybridge.estimators.network.ramps import ramp_pushes
from pybridge.estimators.network.regressors import Regressors
from pybridge.estimators.network.responses import BINARY, expit
from pybridge.estimators.network.runner import Runner
from pybridge.estimators.network.unit_graph import Plan
from pybridge.identification.program import Copy

Chains = dict[Copy, Conditional]
_CACHED_UNITS = 2_048
UNSCALED = np.empty(0, np.float32)


class Simulator:
    """The fitted models on their network. With a `frame`, its covariates stand in for those of the fit."""

    def __init__(
        self,
        plan: Plan,
        fits: Sequence[Fit],
        network: Network,
        runner: Runner,
        averaging: Averaging,
        frame: Frame | None = None,
    ) -> None:
        self.plan, self.network, self.runner, self.averaging = plan, network, runner, averaging
        self.fits = {fit.regressors.of: fit for fit in fits}
        self.regressors = {of: fit.regressors.on(frame) if frame else fit.regressors for of, fit in self.fits.items()}
        self.places = dict(zip(self.fits, slices(fits)))
        self.theta = np.concatenate([fit.theta for fit in fits])
        self._fixed = {
            of: np.ascontiguousarray(r.x[:, : r.fixed_count], np.float32) for of, r in self.regressors.items()
        }

        # A mean can stand for a draw only where nothing but linear models follow.
        self.drawn: set[Copy] = set()
        self.linear = True
        for block in reversed(plan.blocks):
            fit = self.fits[block[0].of]
            plain = len(block) == 1 and fit.response.linear and not fit.regressors.opaque
            self.linear &= plain
            if not plain or block[0].of in self.drawn:
                self.drawn.update(x.copy for model in block for x in model.varying)
        self._mixed_over = self._last_mediator()

    def on(self, frame: Frame) -> Simulator:
        return Simulator(self.plan, list(self.fits.values()), self.network, self.runner, self.averaging, frame)

    def solves(self, policy: Policy) -> bool:
        """Whether the chances of treatment give the mean outcomes, so that no treatment need be drawn."""
        ramps = [x.ties for r in self.regressors.values() for x in r.exposures if x.ramp and x.ties]
        binomial = not ramps or not (any(ties.weighted for ties in ramps) or np.ptp(policy.chances, axis=1).any())
        return self.linear and binomial and policy.exactly is None

    @property
    def crossings(self) -> set[int]:
        """How many ties a treatment can cross on its way to an outcome: 0, 1, or 2 for two or more."""
        found = {self.plan.treatment: {0}}
        for block in self.plan.blocks:
            for model in block * 3 * len(block):
                read = self.regressors[model.of].exposures
                arriving = {min(n + bool(x.ties), 2) for x in read for n in found.get(x.copy, ())}
                found.setdefault(model.of, set()).update(arriving)
        return found[self.plan.outcome]

    def chains(self, theta: Array, rng: np.random.Generator, chances: Array | None = None) -> Chains:
        """Set up one chain for each row of `theta`, of which there is a multiple of `LANES`.

        With each arm's `chances`, the chains take chances of treatment near those in place of draws.
        """
        batches = np.ascontiguousarray(theta.reshape(-1, LANES, theta.shape[1]).transpose(2, 0, 1), np.float32)
        chains = {}
        for of, fit in self.fits.items():
            own, regressors = batches[self.places[of]], self.regressors[of]
            coupled, exposure = regressors.coupled, regressors.echo
            bound = exposure.cap if exposure and exposure.cap < np.inf else 1
            chains[of] = Conditional(
                of,
                fit.response,
                self._fixed[of] @ np.ascontiguousarray(own[: regressors.fixed_count].swapaxes(0, 1)),
                [*self._pushes(regressors, own), *ramp_pushes(regressors.terms, own, chances)],
                exposure.ties if exposure else None,
                np.zeros_like(own[0]) if coupled is None else own[coupled],
                np.exp(own[-1]) if fit.response.linear else np.full_like(own[0], bound),
                rng.integers(2**64, size=len(own[0]), dtype=np.uint64),
            )
        return chains

    def treatments(self, treated: Values) -> State:
        return {(self.plan.treatment, arm): values for arm, values in enumerate(treated, 1)}

    def blocks(self, chains: Chains, values: State) -> Iterator[Block]:
        """Each block in turn, given the `values` as they are by then."""
        for models in self.plan.blocks:
            yield Block([chains[model.of].given(values) for model in models], self.network, self.runner)

    def outcomes(
        self, chains: Chains, treated: Values, mixing: dict[Copy, Mixing], cells: Any = ..., tolerance: float = 0
    ) -> Values:
        """The outcome's mean given the rest of each chain, everywhere or in flat `cells` shaped (..., batch, lane).

        `mixing` holds the sweeps that each block needs. Those not in it are found, to `tolerance`, and added.
        """
        values, outcome = self.treatments(treated), self.plan.outcome
        mediator = None
        for block in self.blocks(chains, values):
            first = block.members[0].of
            if block.solvable and first not in self.drawn:
                predictor = values[first, 0] = block.mean()
            elif block.independent and first == outcome:
                predictor = block.members[0].field
            elif block.independent and first not in self.drawn:
                values[first, 0] = block.members[0].response.mean(block.members[0].field)
            else:
                if first not in mixing:
                    mixing[first] = block.mixing(tolerance)
                state, predictor = block.draw(mixing[first].sweeps, first if first == self._mixed_over else outcome)
                if first == self._mixed_over:
                    mediator = predictor
                else:
                    values.update(state)
            del block
        response = self.fits[outcome].response
        if response.linear:
            return predictor if cells is ... else predictor.take(cells)
        if mediator is not None:  # what the mediator's value 1 adds, in each lane
            ones, step = np.ones((len(mediator), 1, LANES), np.float32), np.zeros((len(mediator), 1, LANES), np.float32)
            (push,) = (p for p in chains[outcome].pushes if p.sources[0][0] == self._mixed_over)
            push.add({push.sources[0]: ones}, step, step)

        def means(pick: Callable[[Values], Values]) -> Values:
            picked = pick(predictor)
            if mediator is None:
                return response.mean(picked)
            low, high = response.mean(picked), response.mean(picked + (step if cells is ... else step[:, 0]))
            high -= low
            high *= expit(pick(mediator))
            return np.add(low, high, out=low)

        if cells is not ...:
            return means(methodcaller("take", cells))
        found = np.empty_like(predictor)
        for start in range(0, self.network.size, _CACHED_UNITS):
            piece = np.s_[:, start : start + _CACHED_UNITS]
            found[piece] = means(itemgetter(piece))
        return found

    def _pushes(self, regressors: Regressors, coefficients: Values) -> Iterator[Push]:
        """Terms that share their sources, their ties and their fixed factor are added in one pass."""
        passes: dict[tuple[Any, ...], Values] = {}
        plain = [(i, term) for i, term in enumerate(regressors.terms) if term.exposures and i != regressors.coupled]
        for place, term in sorted(plain, key=lambda pair: pair[1].others is None):
            first, last = term.exposures[0], term.exposures[-1]
            if last.ramp:
                continue
            key = first.source, last.source, term.fixed, last.ties
            if term.others is None:
                key = next((other for other in passes if other[:3] == key[:3]), key)
            slopes = passes.setdefault(key, np.zeros((coefficients.shape[1], 2, 1 + len(KINDS), LANES), np.float32))
            slopes[:, int(bool(term.own)), KINDS[last.kind].place if term.others else 0] += coefficients[place]
        for (own, others, fixed, ties), slopes in passes.items():
            scale = regressors.multipliers[fixed].astype(np.float32) if fixed else UNSCALED
            needed = slopes if slopes[:, :, 2:].any() else np.ascontiguousarray(slopes[:, :, :2])
            arrays = ties.arrays if ties else self.network.no_ties
            yield Push((own, others), partial(_add_products, arrays, own, others, scale, needed))
        if regressors.opaque:
            sources = tuple(exposure.source for exposure in regressors.opaque.exposures)
            yield Push(sources, partial(self._add_opaque, regressors, coefficients))

    def _add_opaque(
        self,
        regressors: Regressors,
        coefficients: Values,
        values: Mapping[Source, Values],
        before: Values,
        field: Values,
    ) -> None:
        assert regressors.opaque is not None
        batches, units, _ = field.shape
        seen = {x: x.of(values[x.source].swapaxes(0, 1).reshape(units, -1)) for x in regressors.opaque.exposures}
        field[:], step = before, max(_CACHED_UNITS // batches, 1)
        for start in range(0, units, step):
            self.runner.tick()
            rows = slice(start, start + step)
            for place, column in regressors.opaque_columns(partial(_rows_of, seen, rows), rows):
                field[:, rows] += (column.reshape(-1, batches, LANES) * coefficients[place]).swapaxes(0, 1)

    def _last_mediator(self) -> Copy | None:
        """A binary variable that only shifts its own unit's outcome, which is then averaged over it exactly."""
        if len(self.plan.blocks) < 2 or any(len(block) > 1 for block in self.plan.blocks[-2:]):
            return None
        mediator, outcome = (self.fits[block[0].of] for block in self.plan.blocks[-2:])
        of, regressors = mediator.regressors.of, outcome.regressors
        uses = [term for term in regressors.terms if any(exposure.copy == of for exposure in term.exposures)]
        shifts = len(uses) == 1 and not (uses[0].others or uses[0].fixed or regressors.opaque)
        alone = regressors.coupled is None and not outcome.response.linear
        return of if shifts and alone and mediator.response.name == BINARY.name else None


def _add_products(
    ties: TieArrays,
    own: Source,
    others: Source,
    scale: Values,
    slopes: Values,
    values: Mapping[Source, Values],
    before: Values,
    field: Values,
) -> None:
    add_input(ties, before, values[own], values[others], scale, slopes, field)


def _rows_of(seen: Mapping[Exposure, Array], rows: slice, exposure: Exposure) -> Array:
    return seen[exposure][rows]
