"""The search for the best units to treat, and how much the data that chose them flatter their gain."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations
from math import comb

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network.mean_field import MeanField
from pybridge.estimators.network.policies import Policy, in_one_arm
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.unit_effects import MEAN, prepare, simulate

_SMALL = 300  # units, up to which sets are compared one by one
_ALL_SETS_CELLS = 1_000_000
_FINALISTS = 24
_FINAL_CELLS = 600_000


class Search:
    """Chooses `budget` of the units that are `able`, to raise `sign` times the outcome by giving them the `arm`."""

    def __init__(
        self, simulator: Simulator, able: Mask, budget: int, arm: int, arms: int, sign: float, rng: np.random.Generator
    ) -> None:
        self._simulator, self._able, self._budget, self._rng = simulator, able, budget, rng
        self._arm, self._arms, self._sign = arm, arms, sign
        self._jitter = rng.random(len(able))  # among equals, the order of the rows must not decide
        self._effort = int(np.clip(100_000 // len(able), 4, 24))

    def field(self, theta: Array) -> MeanField:
        return MeanField(self._simulator, theta, self._arm, self._sign)

    def policy(self, chances: Array | Mask, count: int | None = None) -> Policy:
        return Policy(in_one_arm(chances * 1.0, self._arm, self._arms), count)

    def best(self) -> Mask:
        self._simulator.runner.phase = "target: choosing"
        field, units = self.field(self._simulator.theta), np.flatnonzero(self._able)
        if len(self._able) <= 10 * _SMALL and comb(len(units), self._budget) * len(self._able) <= _ALL_SETS_CELLS:
            return self._confirmed(field, self._sets(map(list, combinations(units, self._budget))))
        chosen = self._exchanged(field, self._greedy(field, 2 * self._effort))
        if len(self._able) > _SMALL:
            return chosen
        starts = self._sets(self._rng.choice(units, self._budget, replace=False) for _ in range(3))
        return self._confirmed(field, np.hstack([self._climbed(field, start) for start in (chosen, *starts.T)]))

    def _top(self, worth: Array, among: Mask, count: int) -> Index:
        units = np.flatnonzero(among)
        score = worth[units] + 1e-9 * np.abs(worth).max() * self._jitter[units] + 1e-300 * self._jitter[units]
        return units[np.argpartition(-score, count - 1)[:count]] if count < len(units) else units

    def _greedy(self, field: MeanField, rounds: int) -> Mask:
        """Add the units of the greatest worth, a few at first, and linearise again after each round."""
        chosen = np.zeros_like(self._able)
        for size in np.unique(np.ceil(self._budget * np.linspace(0, 1, rounds + 1)[1:] ** 1.5).astype(int)):
            chosen[self._top(field.worth(chosen)[1], self._able & ~chosen, size - chosen.sum())] = True
        return chosen

    def _exchanged(self, field: MeanField, chosen: Mask) -> Mask:
        """Exchange the least useful for the most promising, in smaller numbers whenever that fails."""
        count = -(-min(self._budget, int(self._able.sum()) - self._budget) // 8)
        value, worth = field.worth(chosen)
        for _ in range(self._effort if count else 0):
            tried = chosen.copy()
            tried[self._top(-worth, chosen, count)], tried[self._top(worth, self._able & ~chosen, count)] = False, True
            if (found := field.worth(tried))[0] > value:
                chosen, (value, worth) = tried, found
            elif not (count := count // 3):
                break
        return chosen

    def _sets(self, members: Iterable[Iterable[int]]) -> Mask:
        units = np.array([list(some) for some in members])
        sets = np.zeros((len(self._able), len(units)), bool)
        sets[units, np.arange(len(units))[:, None]] = True
        return sets

    def _climbed(self, field: MeanField, chosen: Mask) -> Mask:
        """Make the best single exchange until none helps. Return the last set and those one exchange from it."""
        for _ in range(4 * self._effort):
            worth, inside = field.worth(chosen)[1], set(np.flatnonzero(chosen))
            leaving, joining = self._top(-worth, chosen, 6), self._top(worth, self._able & ~chosen, 24)
            sets = self._sets([inside, *(inside - {out} | {new} for out in leaving for new in joining)])
            values = field.values(sets)
            if values.max() <= values[0] + 1e-9 * abs(values[0]):
                break
            chosen = sets[:, values.argmax()]
        return sets

    def _confirmed(self, field: MeanField, sets: Mask) -> Mask:
        """The best of the `sets`. Unless the approximation is exact, the sampler decides among its favourites."""
        simulator, order = self._simulator, np.argsort(-field.values(sets), kind="stable")
        if simulator.linear or len(self._able) > _SMALL:
            return sets[:, order[0]]
        finalists = list({sets[:, i].tobytes(): sets[:, i] for i in order[: 4 * _FINALISTS]}.values())[:_FINALISTS]
        seed, chains = np.random.SeedSequence(self._rng.integers(2**63)), _FINAL_CELLS // len(sets) // LANES * LANES
        setting = prepare(simulator, self.policy(finalists[0]), False, 8 * LANES, 1e-3, seed)
        theta = np.tile(simulator.theta, (chains, 1))
        runs = (simulate(simulator, setting._replace(policy=self.policy(one)), theta, seed) for one in finalists)
        return finalists[int(np.argmax([self._sign * run[:, 0, MEAN].mean() for run in runs]))]

    def optimism(self, root: Array) -> tuple[float, float]:
        """By how much a choice looks better under the parameters that made it, and the error of that figure.

        The fitted parameters stand in for the true ones, and pairs of opposite draws around them for fitted ones.
        """
        simulator, rounds = self._simulator, 2 + self._effort // 4
        simulator.runner.phase = "target: checking for luck"
        truth = self.field(simulator.theta)
        usual, found = self._greedy(truth, rounds)[:, None], []
        usual_value = truth.values(usual)[0]
        for _ in range(self._effort // 2):
            error, pair = root @ self._rng.standard_normal(root.shape[1]), []
            while not (self._stable(simulator.theta + error) and self._stable(simulator.theta - error)):
                error = error / 2
            for field in map(self.field, (simulator.theta + error, simulator.theta - error)):
                chosen = self._greedy(field, rounds)[:, None]
                pair.append(field.values(chosen)[0] - field.values(usual)[0] - truth.values(chosen)[0] + usual_value)
            found.append(np.mean(pair))
        return max(float(np.mean(found)), 0), float(np.std(found, ddof=1) / np.sqrt(len(found)))

    def _stable(self, theta: Array) -> bool:
        fits, places = self._simulator.fits, self._simulator.places
        return all(fit.feedback(theta[places[of]]) <= (1 + fit.feedback(fit.theta)) / 2 for of, fit in fits.items())
