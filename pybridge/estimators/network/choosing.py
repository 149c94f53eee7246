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

_FEW_ABLE = 300
_SMALL_NETWORK = 2_000
_ALL_SETS_CELLS = 5_000_000
_MANY_SETS = 10**12  # beyond these, further starts gain next to nothing
_BATCH_CELLS = 50_000
_FINALISTS = 24
_FINAL_CELLS = 600_000
_USUAL_SWEEPS = 10


class Search:
    """Chooses `budget` of the units that are `able`, to raise `sign` times the outcome by giving them the `arm`."""

    def __init__(
        self,
        simulator: Simulator,
        root: Array,
        able: Mask,
        budget: int,
        arm: int,
        arms: int,
        sign: float,
        rng: np.random.Generator,
    ) -> None:
        """`root` is a root of the parameters' covariance."""
        self._simulator, self._root, self._able, self._budget, self._rng = simulator, root, able, budget, rng
        self._arm, self._arms, self._sign = arm, arms, sign
        self._jitter = rng.random(len(able))  # among equals, the order of the rows must not decide
        self._effort = int(np.clip(100_000 // len(able), 4, 24))
        count = int(able.sum())
        self._all_sets = min(budget, count - budget) < 30 and comb(count, budget) * len(able) <= _ALL_SETS_CELLS
        self._small = len(able) <= _SMALL_NETWORK and (count <= _FEW_ABLE or self._all_sets)
        reach = np.bincount(simulator.network.nearest.matrix.indices, minlength=len(able)).astype(float)
        self._hubs = self._sets([self._top(reach, able, budget)])[:, 0] if np.ptp(reach) else None
        self.theta = self._steadied(simulator.theta)
        """The parameters by which the units are chosen."""

    def _steadied(self, theta: Array) -> Array:
        """Shrink the default model's further terms in the spillover, as far as they look like noise (James and Stein).

        They keep an estimate unbiased, but a search of a large network would chase their errors.
        """
        covariance, simulator = self._root @ self._root.T, self._simulator
        for of, fit in () if self._small else simulator.fits.items():
            terms = list(enumerate(fit.regressors.terms, simulator.places[of].start))
            for crossed in True, False:
                some = [i for i, t in terms if t.others and not t.fixed and t.prior < np.inf and bool(t.own) == crossed]
                if some:
                    pull = covariance[:, some] @ (inverse := np.linalg.pinv(covariance[np.ix_(some, some)]))
                    noise = min(1.5 * len(some) / max(float(theta[some] @ inverse @ theta[some]), 1e-300), 1)
                    shrunk = theta - noise * pull @ theta[some]
                    theta = shrunk if self._stable(shrunk) else theta
                    covariance = covariance - noise * pull @ covariance[some]
        return theta

    def field(self, theta: Array) -> MeanField:
        return MeanField(self._simulator, theta, self._arm, self._sign)

    def policy(self, chances: Array | Mask, count: int | None = None) -> Policy:
        return Policy(in_one_arm(chances * 1.0, self._arm, self._arms), count)

    def best(self) -> Mask:
        self._simulator.runner.phase = "target: choosing"
        field, units = self.field(self.theta), np.flatnonzero(self._able)
        if self._small and self._all_sets:
            return self._confirmed(field, self._sets(combinations(units.tolist(), self._budget)))
        chosen = self._exchanged(field, self._greedy(field, 2 * self._effort))
        if not self._small:
            return chosen
        if comb(len(units), self._budget) > _MANY_SETS:
            return self._confirmed(field, self._climbed(field, chosen))
        count = int(np.clip(12_000 // (len(self._able) * self._budget), 1, 6))
        starts = [chosen, *self._sets(self._rng.choice(units, self._budget, replace=False) for _ in range(count)).T]
        if (width := min(_ALL_SETS_CELLS // (self._budget * len(units) * len(self._able)), 100)) >= 5:
            starts.append(self._from_beam(field, units.tolist(), width))
        return self._confirmed(field, np.hstack([self._climbed(field, start) for start in starts]))

    def _from_beam(self, field: MeanField, units: list[int], width: int) -> Mask:
        """Grow the `width` best sets unit by unit, which finds units that are useful only together."""
        beam = [frozenset[int]()]
        for _ in range(self._budget):
            grown = list(dict.fromkeys(some | {unit} for some in beam for unit in units if unit not in some))
            beam = [grown[i] for i in _ranked(field, self._sets(grown))[:width]]
        return self._sets(beam[:1])[:, 0]

    def _top(self, worth: Array, among: Mask, count: int) -> Index:
        units = np.flatnonzero(among)
        score = worth[units] + 1e-9 * np.abs(worth).max() * self._jitter[units] + 1e-300 * self._jitter[units]
        return units[np.argpartition(-score, count - 1)[:count]] if count < len(units) else units

    def _greedy(self, field: MeanField, rounds: int) -> Mask:
        """Add the units of the greatest worth, a few at first, and linearise again after each round."""
        chosen = np.zeros_like(self._able)
        for size in np.unique(np.ceil(self._budget * np.linspace(0, 1, rounds + 1)[1:] ** 1.5).astype(int)):
            chosen[self._top(field.worth(chosen)[1], self._able & ~chosen, size - chosen.sum())] = True
        # Where a unit needs several treated neighbours, no hub is worth much alone, and yet they are together.
        if self._hubs is not None and field.values(self._hubs[:, None])[0] > field.values(chosen[:, None])[0]:
            return self._hubs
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
        for _ in range(self._effort):
            worth, inside = field.worth(chosen)[1], set(np.flatnonzero(chosen).tolist())
            leaving, joining = self._top(-worth, chosen, 6), self._top(worth, self._able & ~chosen, 24)
            sets = self._sets([inside, *(inside - {out} | {new} for out in leaving for new in joining)])
            values = field.values(sets)
            if values.max() <= values[0] + 1e-9 * abs(values[0]):
                break
            chosen = sets[:, values.argmax()]
        return sets

    def _confirmed(self, field: MeanField, sets: Mask) -> Mask:
        """The best of the `sets`. Unless the approximation is exact, the sampler decides among its favourites."""
        simulator, order = self._simulator, _ranked(field, sets)
        if simulator.linear:
            return sets[:, order[0]]
        finalists = list({sets[:, i].tobytes(): sets[:, i] for i in order[: 4 * _FINALISTS]}.values())[:_FINALISTS]
        seed = np.random.SeedSequence(self._rng.integers(2**63))
        setting = prepare(simulator, self.policy(finalists[0]), False, 8 * LANES, 1e-3, seed)
        sweeps = max(sum(block.sweeps for block in setting.mixing.values()), _USUAL_SWEEPS)
        theta = np.tile(simulator.theta, (LANES * -(-_FINAL_CELLS * _USUAL_SWEEPS // (sweeps * len(sets) * LANES)), 1))
        runs = (simulate(simulator, setting._replace(policy=self.policy(one)), theta, seed) for one in finalists)
        return finalists[int(np.argmax([self._sign * run[:, 0, MEAN].mean() for run in runs]))]

    def optimism(self) -> tuple[float, float]:
        """By how much a choice looks better under the parameters that made it, and the error of that figure.

        The parameters of the choice stand in for the true ones, and opposite draws around them for fitted ones.
        """
        simulator, rounds = self._simulator, 2 + self._effort // 4
        simulator.runner.phase = "target: checking for luck"
        truth = self.field(self.theta)
        usual, found = self._greedy(truth, rounds)[:, None], []
        usual_value = truth.values(usual)[0]
        for _ in range(self._effort // 2):
            error, pair = self._root @ self._rng.standard_normal(len(self.theta)), []
            for _ in range(10):
                if not (self._stable(self.theta + error) and self._stable(self.theta - error)):
                    error = error / 2
            for theta in self.theta + error, self.theta - error:
                chosen, field = self._greedy(self.field(self._steadied(theta)), rounds)[:, None], self.field(theta)
                pair.append(field.values(chosen)[0] - field.values(usual)[0] - truth.values(chosen)[0] + usual_value)
            found.append(np.mean(pair))
        return max(float(np.mean(found)), 0), float(np.std(found, ddof=1) / np.sqrt(len(found)))

    def _stable(self, theta: Array) -> bool:
        """Whether no block is much nearer to running away than in the fit."""
        for of, fit in self._simulator.fits.items():
            fitted = fit.feedback(fit.theta)
            if fit.feedback(theta[self._simulator.places[of]]) > fitted + abs(1 - fitted) / 2:
                return False
        return True


def _ranked(field: MeanField, sets: Mask) -> Index:
    batches = np.array_split(sets, -(-sets.size // _BATCH_CELLS), axis=1)
    return np.argsort(-np.concatenate([field.values(batch) for batch in batches]), kind="stable")
