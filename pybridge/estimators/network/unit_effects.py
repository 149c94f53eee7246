"""Each chain's estimate of the mean outcome and of the direct effect, at a cost linear in the ties.

The direct effect needs each unit's outcome with its own treatment switched and no other. Switching one unit a
run would cost N². So three small random groups are switched, in all eight combinations and on the same noise.
A unit's outcome is a polynomial in the number of others switched, and is extrapolated from one, two and three
groups to none. That is exact for groups of one, and for all interactions of fewer than three other units.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from math import comb, prod
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values, add_input
from pybridge.estimators.network.gibbs import Mixing
from pybridge.estimators.network.simulation import Chains, Simulator
from pybridge.identification.program import Copy

TERMS = ("mean", "direct", "spillover", "total", "overall")
_SHIFT = 0.12  # the log odds by which switching one group may move the other units


class Setting(NamedTuple):
    """How one allocation is simulated. With a `group_size` of 0, its direct effect is not."""

    allocation: float
    mixing: dict[Copy, Mixing]
    group_size: int
    series: tuple[float, float] = 0, 0
    """Where all models are linear, about how outcomes respond to the treatments one and two ties away."""


def term_weights(allocations: Sequence[float], baseline: float, crossings: set[int]) -> tuple[list[float], Array]:
    """The allocations to simulate, and each allocation's five terms as combinations of their means and direct effects.

    Where no unit acts on another, treating none and treating all tell everything. Where every path crosses
    exactly one tie, none leads back to the treated unit, and the direct effect is 0.
    """
    interference = any(crossings)
    levels = list(dict.fromkeys([*allocations, baseline])) if interference else [0.0, 1.0]
    found = dict(zip(levels, np.eye(2 * len(levels)).reshape(len(levels), 2, -1, 2)))

    def at(allocation: float) -> tuple[Array, Array, Array]:
        if not interference:
            none, effect = found[0][0], found[1][0] - found[0][0]
            return none + allocation * effect, effect, none
        mean, direct = found[allocation]
        direct = direct * (crossings != {1})
        return mean, direct, mean - allocation * direct

    base_mean, _, base_untreated = at(baseline)
    weights = []
    for mean, direct, untreated in map(at, allocations):
        weights += [mean, direct, untreated - base_untreated, untreated - base_untreated + direct, mean - base_mean]
    return levels, np.array(weights)


def prepare(
    simulator: Simulator, allocation: float, direct: bool, chains: int, tolerance: float, seed: np.random.SeedSequence
) -> Setting:
    """Find how long each block takes to forget its start at this allocation."""
    if simulator.linear and not direct:
        return Setting(allocation, {}, 0)
    rng = np.random.default_rng(seed)
    pilot = simulator.chains(np.tile(simulator.theta, (chains, 1)), rng)
    treated = _allocate(simulator, allocation, chains, rng)
    mixing: dict[Copy, Mixing] = {}
    outcomes = simulator.outcomes(pilot, treated, mixing, tolerance=tolerance)
    setting = Setting(allocation, mixing, _group_size(simulator) if direct else 0)
    if not simulator.linear:
        return setting
    signs, change = _probe(simulator, pilot, treated, outcomes, rng)
    powers = [signs[0, :, 0].astype(float)]
    for _ in range(2):
        powers.append(simulator.network.gather(powers[-1]))
    _, first, second = np.linalg.lstsq(np.transpose(powers), change[0, :, 0], rcond=1e-6)[0]
    return setting._replace(series=(first, second))


def simulate(
    simulator: Simulator, setting: Setting, theta: Array, seed: np.random.SeedSequence, groups: int = 3
) -> Array:
    """Return, for each row of `theta`, one chain's mean, direct effect and error of extrapolation.

    Each chain keeps one treatment vector until it reaches equilibrium. The same `seed` gives the same noise.
    """
    rng = np.random.default_rng(seed)
    chains = simulator.chains(theta, rng)
    treated = _allocate(simulator, setting.allocation, len(theta), rng)
    outcomes = simulator.outcomes(chains, treated, setting.mixing)
    found = np.zeros((3, len(treated), LANES))
    found[0] = outcomes.mean(axis=1, dtype=float)
    if setting.group_size and simulator.linear:
        signs, change = _probe(simulator, chains, treated, outcomes, rng)
        found[1] = _trace(simulator, signs, change, setting.series)
    elif setting.group_size:
        cells = _groups(simulator, len(theta), setting.group_size, groups if setting.group_size > 1 else 0, rng)
        before = outcomes.reshape(-1)[cells]
        del outcomes
        found[1:] = _switch(simulator, chains, setting, treated, cells, before)
    return found.reshape(3, -1).T


def _allocate(simulator: Simulator, allocation: float, chains: int, rng: np.random.Generator) -> Values:
    shape = chains // LANES, simulator.network.size, LANES
    if simulator.linear or allocation in (0, 1):
        return np.full(shape, allocation, np.float32 if simulator.linear else np.uint8)
    return (rng.random(shape, np.float32) < allocation).view(np.uint8)


def _probe(
    simulator: Simulator, chains: Chains, treated: Values, before: Values, rng: np.random.Generator
) -> tuple[Values, Values]:
    """Add random signs to the treatments of linear models, and return them with the change in the outcomes."""
    signs = rng.integers(2, size=treated.shape, dtype=np.int8).astype(np.float32)
    signs *= 2
    signs -= 1
    treated += signs
    return signs, np.subtract(simulator.outcomes(chains, treated, {}), before, out=before)


def _trace(simulator: Simulator, signs: Values, change: Values, series: tuple[float, float]) -> Array:
    """The direct effect is a trace: known for the power series, and probed for the rest (Hutchinson 1989)."""
    network, inner = simulator.network, np.zeros_like(signs)
    zero, one, first, second = (np.full((len(signs), LANES), value, np.float32) for value in (0, 1, *series))
    add_input(network.ties, inner, signs, -first, -second, inner)
    add_input(network.ties, change, inner, zero, one, change)
    known = series[1] * float(network.gather(network.weight).mean())
    probed: Array = np.multiply(change, signs, out=change).mean(axis=1, dtype=float)
    return probed + known


def _groups(simulator: Simulator, chains: int, size: int, groups: int, rng: np.random.Generator) -> Values:
    """Flat cells of the shape (group, member, batch, lane). The last group is never switched, unless it is alone.

    Chains are dealt their units from a shuffled deck, so that all units are switched about equally often.
    """
    units, hand = np.arange(simulator.network.size), max(groups, 1) * size
    deck, turn = np.divmod(np.arange(chains), len(units) // hand)
    decks = rng.permuted(np.tile(units, (deck[-1] + 1, 1)), axis=1)
    places = np.arange((groups + 1) * size)[:, None] + hand * turn
    batch, lane = np.divmod(np.arange(chains), LANES)
    cells: Values = (batch * simulator.network.size + decks[deck, places % len(units)]) * LANES + lane
    return cells.reshape(groups + 1, size, -1, LANES)


def _switch(
    simulator: Simulator, chains: Chains, setting: Setting, treated: Values, cells: Values, before: Values
) -> Array:
    """The direct effect, and what the same extrapolation gives for units left alone, which should be 0."""
    groups, size, flat = max(len(cells) - 1, 1), cells.shape[1], treated.reshape(-1)
    signs = 1 - 2.0 * flat[cells[:groups]]
    direct, error = np.zeros((2, *cells.shape[2:]))
    others = [count * size - 1 for count in range(1, groups + 1)]
    for count, here in enumerate(others, 1):
        lagrange = prod(there / (there - here) for there in others if there != here)
        for chosen in map(list, combinations(range(groups), count)):
            flat[cells[chosen]] ^= 1
            change = simulator.outcomes(chains, treated, setting.mixing, cells) - before
            flat[cells[chosen]] ^= 1
            direct += lagrange / comb(groups, count) * (signs[chosen] * change[chosen]).mean(axis=(0, 1))
            if size > 1:
                error -= (-1) ** count * change[-1].mean(axis=0, dtype=float)
    return np.array([direct, error])


def _group_size(simulator: Simulator) -> int:
    """As many units as can be switched at once while the others' log odds move by about `_SHIFT`."""
    reach = float(simulator.network.reach.mean())
    moves, largest = {simulator.plan.treatment: 1.0}, 1.0
    for copy, fit in simulator.fits.items():
        slopes = zip(fit.model.varying, np.abs(fit.theta[fit.fixed_count :]))
        shift = sum(slope * moves.get(x.copy, 0) * (reach if x.neighbors else 1) for x, slope in slopes)
        moves[copy] = shift / 4 if fit.binary else shift
        largest = max(largest, shift) if fit.binary else largest
    return max(int(simulator.network.size * _SHIFT / largest), 1)
