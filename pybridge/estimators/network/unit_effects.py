"""Each chain's estimate of the mean outcome and of the direct effects, at a cost linear in the ties.

A direct effect needs each unit's outcome with its own treatment switched and no other. Switching one unit a run
would cost N², so each of four functions gets all units' effects from a few runs. Each returns, for every average and
chain, the mean outcome; what the units' own treatments add to it; each arm's direct effect; and an error that
should be 0.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from math import comb, prod
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values, add_input
from pybridge.estimators.network.gibbs import Mixing
from pybridge.estimators.network.neighbourhoods import Ties
from pybridge.estimators.network.policies import Policy
from pybridge.estimators.network.simulation import UNSCALED, Chains, Simulator
from pybridge.identification.program import Copy

MEAN, OWN, DIRECT, ERROR = 0, 1, slice(2, -1), -1
_SHIFT = 0.12  # the log odds by which switching one group may move the other units
_NUDGE = 1 / 64
_NUDGES = (np.unpackbits(np.arange(256, dtype=np.uint8)).reshape(256, 8) * 2 * _NUDGE - _NUDGE).astype(np.float32)
_LEAST_CHANCE = 0.1


class Setting(NamedTuple):
    """How one policy is simulated."""

    policy: Policy
    mixing: dict[Copy, Mixing]
    effects: Callable[[Run], list[Array]]
    group_size: int = 0


class Run(NamedTuple):
    simulator: Simulator
    setting: Setting
    chains: Chains
    treated: Values
    rng: np.random.Generator
    groups: int = 3

    def outcomes(self, cells: object = ...) -> Values:
        return self.simulator.outcomes(self.chains, self.treated, self.setting.mixing, cells)


def prepare(
    simulator: Simulator, policy: Policy, direct: bool, chains: int, tolerance: float, seed: np.random.SeedSequence
) -> Setting:
    """Choose how to find the effects, and find how long each block takes to forget its start under this policy."""
    setting = Setting(policy, {}, _mean_alone)
    if not simulator.solves(policy):
        run = _start(simulator, setting, np.tile(simulator.theta, (chains, 1)), seed)
        simulator.outcomes(
            run.chains, run.treated, setting.mixing, np.zeros((1, chains // LANES, LANES), int), tolerance
        )
    if not direct:
        return setting
    if not any(simulator.crossings):
        return setting._replace(effects=_all_at_once)
    if simulator.solves(policy):
        return setting._replace(effects=_probed)
    if policy.all_chances.min() >= _LEAST_CHANCE - 1e-9:
        return setting._replace(effects=_weighted)
    return setting._replace(effects=_switched, group_size=_group_size(run))


def simulate(
    simulator: Simulator, setting: Setting, theta: Array, seed: np.random.SeedSequence, groups: int = 3
) -> Array:
    """Run one chain for each row of `theta`, and return an array of the shape (chain, average, quantity).

    Each chain keeps one treatment vector until it reaches equilibrium. The same `seed` gives the same noise.
    """
    found = setting.effects(_start(simulator, setting, theta, seed)._replace(groups=groups))
    quantities = np.zeros((len(setting.policy.chances) + 3, *found[0].shape))
    quantities[: len(found)] = found
    return quantities.reshape(len(quantities), -1, len(theta)).T


def _start(simulator: Simulator, setting: Setting, theta: Array, seed: np.random.SeedSequence) -> Run:
    rng, policy, shape = np.random.default_rng(seed), setting.policy, (simulator.network.size, len(theta) // LANES)
    if simulator.solves(policy):
        return Run(simulator, setting, simulator.chains(theta, rng, policy.chances[:, 0]), policy.expected(*shape), rng)
    return Run(simulator, setting, simulator.chains(theta, rng), policy.draw(*shape, rng), rng)


def _mean_alone(run: Run) -> list[Array]:
    return [run.simulator.averaging(run.outcomes())]


def _all_at_once(run: Run) -> list[Array]:
    """Where no unit acts on another, all can be switched together."""
    average, own, direct = run.simulator.averaging, [], []
    run.treated[:] = 0
    untreated = run.outcomes().copy()
    for arm, chance in zip(run.treated, run.setting.policy.chances):
        arm[:] = 1
        change = run.outcomes() - untreated
        arm[:] = 0
        own.append(average(change, chance))
        direct.append(average(change))
    return [average(untreated) + np.sum(own, axis=0), np.sum(own, axis=0), *direct]


def _weighted(run: Run) -> list[Array]:
    """Where every arm is common, a unit's own is a coin flip, and weighting gives its outcome under each.

    The unit's mean over the other chains of its batch is subtracted, which takes away most of the noise.
    """
    average, outcomes, chances = run.simulator.averaging, run.outcomes(), run.setting.policy.all_chances
    mean = average(outcomes)
    departure = outcomes - (outcomes @ np.full(LANES, 1 / LANES, np.float32))[..., None]
    untreated, treated = average(departure, 1 / chances[0]), []
    for arm, chance in zip(run.treated, chances[1:]):
        part = np.multiply(departure, arm, out=outcomes)
        treated.append(average(part, 1 / chance))
        untreated -= average(part, 1 / chances[0])
    return [mean, *((x - untreated) * LANES / (LANES - 1) for x in (average(departure), *treated))]


def _probed(run: Run) -> list[Array]:
    """In linear models a direct effect is a trace: known for a power series, probed for the rest (Hutchinson 1989)."""
    average, before, own, direct = run.simulator.averaging, run.outcomes(), [], []
    near, far = run.simulator.network.nearest, run.simulator.network.mutual
    for arm, chance in zip(run.treated, run.setting.policy.chances):
        nudges, change = _probe(run, arm, before)
        first, second = _series(near, far, nudges[0, :, -1].astype(float), change[0, :, -1])
        slopes = np.zeros((2, len(nudges), 2, 2, LANES), np.float32)
        slopes[0, :, 0, 1], slopes[1, :, 1, 0], slopes[1, :, 0, 1] = 1, -first, -second
        inner = np.zeros_like(nudges, np.float32)
        add_input(near.arrays, inner, nudges, nudges, UNSCALED, slopes[0], inner)
        add_input(far.arrays, change, inner, inner, UNSCALED, slopes[1], change)
        change *= nudges
        known = second * run.simulator.network.return_trips
        own.append(average(change, chance) / _NUDGE**2 + average.of_units(known * chance)[:, None, None])
        direct.append(average(change) / _NUDGE**2 + average.of_units(known)[:, None, None])
    return [average(before), np.sum(own, axis=0), *direct]


def _probe(run: Run, arm: Values, before: Values) -> tuple[Values, Values]:
    """Nudge the chances of one arm up or down at random, and return the nudges and the change in the outcomes."""
    octets = run.rng.integers(256, size=arm.size // 8, dtype=np.uint8)
    nudges = _NUDGES.take(octets, axis=0).reshape(arm.shape)
    arm += nudges
    change = run.outcomes()
    if len(run.treated) > 1:
        arm -= nudges
    return nudges, np.subtract(change, before, out=change)


def _series(near: Ties, far: Ties, nudges: Array, change: Values) -> Array:
    """About how outcomes respond to the treatments one and two ties away."""
    powers = np.array([nudges, gathered := near.gather(nudges), far.gather(gathered)])
    return np.asarray(np.linalg.lstsq(powers @ powers.T, powers @ change, rcond=1e-10)[0][1:])


def _switched(run: Run) -> list[Array]:
    """Three small random groups are switched, in all eight combinations and on the same noise.

    A unit's outcome is a polynomial in the number of others switched, and is extrapolated from one, two and three
    groups to none. That is exact for groups of one, and for all interactions of fewer than three other units. The
    error is what the same extrapolation gives for a fourth group, which is left alone.
    """
    average, size, arms = run.simulator.averaging, run.setting.group_size, len(run.treated) + 1
    outcomes = run.outcomes()
    mean, cells = average(outcomes), _groups(run, size, run.groups if size > 1 else 0)
    before = outcomes.take(cells)
    del outcomes
    groups, flat, numbers = max(len(cells) - 1, 1), run.treated.reshape(arms - 1, -1), np.arange(1, arms)
    present = np.tensordot(numbers, flat[:, cells[:groups]], 1)
    changes, error = np.zeros((arms, *present.shape), np.float32), np.zeros(mean.shape)
    others = [count * size - 1 for count in range(1, groups + 1)]
    for shift in range(1, arms):
        new = (present + shift) % arms
        for count, here in enumerate(others, 1):
            weight = prod(there / (there - here) for there in others if there != here) / comb(groups - 1, count - 1)
            for chosen in map(list, combinations(range(groups), count)):
                flat[:, cells[chosen]] = np.equal.outer(numbers, new[chosen])
                change = run.outcomes(cells) - before
                flat[:, cells[chosen]] = np.equal.outer(numbers, present[chosen])
                changes[shift, chosen] += weight * change[chosen]
                if size > 1:
                    error -= (-1) ** count * change[-1].mean(axis=0, dtype=float)
    under = [np.take_along_axis(changes, ((arm - present) % arms)[None], 0)[0] for arm in range(arms)]
    units = (cells[:groups] // LANES % run.simulator.network.size).reshape(-1, *cells.shape[2:])
    direct = [(arm - under[0]).reshape(units.shape).astype(float) for arm in under[1:]]
    chances = [chance[units] if len(chance) > 1 else chance for chance in run.setting.policy.chances]
    own = np.sum([effect * chance for effect, chance in zip(direct, chances)], axis=0)
    return [mean, *(average.of_sample(values, units) for values in (own, *direct)), error]


def _groups(run: Run, size: int, groups: int) -> Values:
    """Flat cells of the shape (group, member, batch, lane). The last group is never switched, unless it is alone.

    Chains are dealt their units from a shuffled deck, so that all units are switched about equally often.
    """
    units, hand, chains = run.simulator.averaging.units, max(groups, 1) * size, run.treated.shape[1] * LANES
    deck, turn = np.divmod(np.arange(chains), len(units) // hand)
    decks = run.rng.permuted(np.tile(units, (deck[-1] + 1, 1)), axis=1)
    places = np.arange((groups + 1) * size)[:, None] + hand * turn
    batch, lane = np.divmod(np.arange(chains), LANES)
    cells: Values = (batch * run.simulator.network.size + decks[deck, places % len(units)]) * LANES + lane
    return cells.reshape(groups + 1, size, -1, LANES)


def _group_size(run: Run) -> int:
    """As many units as can be switched at once while the others' linear predictors move by about `_SHIFT`."""
    simulator, share = run.simulator, 0.05
    treated = run.treated.copy()
    flipped = run.rng.random(treated.shape[2]) < share
    treated[0][:, flipped] = 1 - treated[:, :, flipped].sum(axis=0, dtype=np.uint8)
    treated[1:, :, flipped] = 0
    moves: dict[Copy, float] = {}
    largest = 1.0
    for of, fit in simulator.fits.items():
        low, high = (run.chains[of].given(simulator.treatments(x)).field[..., 0] for x in (run.treated, treated))
        shift = float(np.abs(high - low).mean()) / share
        for term, slope in zip(fit.regressors.terms, np.abs(fit.theta)):
            for x in term.exposures:
                shift += slope * moves.get(x.copy, 0) * (x.ties.reach.mean() if x.ties else 1)
        moves[of] = shift * float(fit.response.variance(fit.mean).mean())
        largest = largest if fit.response.linear and not fit.regressors.bent else max(largest, shift)
    return max(int(len(simulator.averaging.units) * _SHIFT / largest), 1)
