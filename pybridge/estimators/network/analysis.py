"""The five terms and their covariance, simulated until the Monte Carlo error is small beside the standard error."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.unit_effects import TERMS, prepare, simulate, term_weights
from pybridge.io.tables.memory import reuse_freed_memory

_TASK_UNITS = 8_192  # batches × units in one task, which keeps it in cache
_STEP = 0.35  # at most how far a finite difference moves a linear predictor
_ERROR_NOISE = 0.3  # times the precision: the relative Monte Carlo error that a standard error may have
_MAX_UNIT_CHAINS = 400_000_000


class Averages(NamedTuple):
    """The terms of each allocation in turn, and their Monte Carlo errors, from `chains` chains each."""

    values: Array
    errors: Array
    ratio: float
    """The largest Monte Carlo error, as a share of its standard error."""
    chains: int


class Analysis:
    """Simulates the terms at several allocations against one baseline. No result depends on the threads."""

    def __init__(
        self,
        simulator: Simulator,
        allocations: Sequence[float],
        baseline: float,
        precision: float,
        seed: np.random.SeedSequence,
    ) -> None:
        self.simulator, self.precision, self._seed = simulator, precision, seed
        size = simulator.network.size
        reuse_freed_memory()
        self._task = LANES * int(np.clip(_TASK_UNITS // size, 1, 256))
        self._first = 2 * LANES if size < 10_000 else LANES
        self._most = int(np.clip(_MAX_UNIT_CHAINS // size, 512, 2_000 / precision**2))
        levels, weights = term_weights(allocations, baseline, simulator.plan.crossings)
        self._outcome = simulator.fits[simulator.plan.outcome].regressors.response
        self._weights = weights * self._outcome.scale

        simulator.runner.phase = "auto-g: checking convergence"
        pilot = _whole_batches(max(500 * LANES // size, 1)), precision * min(0.01, 0.3 / size**0.5), seed.spawn(1)[0]
        needs = zip(levels, map(np.any, weights[..., 1].T))
        self.settings = simulator.runner.map(prepare, [(simulator, *need, *pilot) for need in needs])

    def delta_covariance(self, root: Array) -> Array:
        """The delta method, by central differences along the columns of a root of the parameters' covariance."""
        steps = self._steps(root)
        change = root.T * steps[:, None]
        return self._covariance(self.simulator.theta + change, self.simulator.theta - change, np.diag(0.5 / steps))

    def bootstrap_covariance(self, refits: Array) -> Array:
        """The covariance of the terms over refitted parameters."""
        count = len(refits)
        centring = (np.eye(count) - 1 / count) / np.sqrt(count - 1)
        return self._covariance(refits, np.tile(self.simulator.theta, (count, 1)), centring)

    def averages(self, errors: Array) -> Averages:
        """Add chains until each term's Monte Carlo error is under `precision` times its standard error."""
        self.simulator.runner.phase = "auto-g: effects"
        allowed = self.precision * errors + 1e-6 * np.abs(self._weights).max()
        found, wanted = np.empty((len(self.settings), 0, 3)), self._first
        while True:
            theta = np.tile(self.simulator.theta, (_whole_batches(wanted - found.shape[1]), 1))
            found = np.concatenate([found, self._run(theta, self._seeds(theta), 3)], axis=1)
            count = found.shape[1]
            if self._narrow_groups(found[..., 2], allowed):
                found, wanted = found[:, :0], self._first
                continue
            terms = self._terms(found)
            noise = terms.std(axis=0, ddof=1) / np.sqrt(count)
            excess = float((noise / allowed).max())
            if excess < 1 or count >= self._most:
                values = terms.mean(axis=0) + self._outcome.centre * (np.arange(len(noise)) % len(TERMS) == 0)
                return Averages(values, noise, excess * self.precision, count)
            wanted = min(ceil(1.15 * count * excess**2), self._most)

    def _narrow_groups(self, errors: Array, allowed: Array) -> bool:
        """Halve the groups wherever the extrapolation clearly errs, as it can near hubs. Says whether any was."""
        certain = np.abs(errors.mean(axis=1)) - 2.5 * errors.std(axis=1) / np.sqrt(errors.shape[1])
        wide = (np.abs(self._weights[..., 1]) * certain > 0.3 * allowed[:, None]).any(axis=0)
        for i in np.flatnonzero(wide):
            self.settings[i] = self.settings[i]._replace(group_size=self.settings[i].group_size // 2)
        return bool(wide.any())

    def _covariance(self, upper: Array, lower: Array, combine: Array) -> Array:
        """GᵀG, where G is `combine` times the differences of the terms between two sets of parameters.

        The two sides share their noise. What noise is left is measured by repeats, and subtracted.
        """
        self.simulator.runner.phase = "auto-g: standard errors"
        count = len(upper)
        found = np.empty((0, count, len(self._weights)))
        wanted = max(min(4_000 // self.simulator.network.size, 256 // count), 2)
        while True:
            chains = _whole_batches((wanted - len(found)) * count)
            sides = [np.resize(side, (chains, side.shape[1])) for side in (upper, lower)]
            seeds, repeats = self._seeds(sides[0]), chains // count
            change = self._terms(self._run(sides[0], seeds, 2) - self._run(sides[1], seeds, 2))
            found = np.concatenate([found, combine @ change[: repeats * count].reshape(repeats, count, -1)])
            slopes, repeats = found.mean(axis=0), len(found)
            scatter = (found - slopes).reshape(repeats * count, -1) / np.sqrt(repeats * (repeats - 1))
            noise = found.var(axis=0, ddof=1) / repeats
            variance = np.maximum((slopes**2 - noise).sum(axis=0), 1e-10 * np.abs(self._weights).max() ** 2)
            excess = float((np.sqrt((slopes**2 * noise).sum(axis=0)) / variance).max()) / _ERROR_NOISE / self.precision
            if excess < 1 or repeats * count >= self._most / 8:
                values, vectors = np.linalg.eigh(slopes.T @ slopes - scatter.T @ scatter)
                covariance: Array = vectors * np.maximum(values, 0) @ vectors.T
                constant = ~slopes.any(axis=0)
                covariance[constant] = covariance[:, constant] = 0
                return covariance
            wanted = ceil(repeats * min(1.15 * excess**2, 4))

    def _steps(self, root: Array) -> Array:
        """For each column, a step that is large against the noise and small against the curvature."""
        network, moves = self.simulator.network, np.zeros(root.shape[1])
        reach = np.sqrt(np.mean(network.reach**2))
        for copy, fit in self.simulator.fits.items():
            own = root[self.simulator.places[copy]]
            slopes, spans = own[: fit.width], np.array([reach if x.neighbors else 1 for x in fit.model.varying])
            in_data = np.sqrt(np.abs(np.einsum("ik,ij,jk->k", slopes, fit.x.T @ fit.x / network.size, slopes)))
            moves = np.maximum(moves, in_data + spans @ np.abs(slopes[fit.fixed_count :]) / 2)
            if not fit.binary:
                moves = np.maximum(moves, np.abs(own[-1]))
                if fit.coupled is not None:  # stay well inside the positive definite region
                    coupling = float(fit.theta[fit.coupled])
                    feedback = network.feedback(coupling)
                    rate = feedback / abs(coupling) if coupling else network.reach.max()
                    moves = np.maximum(moves, 7 * np.abs(own[fit.coupled]) * rate / (1 - feedback))
        return _STEP / moves

    def _seeds(self, theta: Array) -> list[np.random.SeedSequence]:
        return self._seed.spawn(ceil(len(theta) / self._task))

    def _run(self, theta: Array, seeds: Sequence[np.random.SeedSequence], groups: int) -> Array:
        """What `simulate` gives, for each setting and each row of `theta`. All settings share their noise."""
        parts = np.split(theta, range(self._task, len(theta), self._task))
        tasks = [(self.simulator, setting, *part, groups) for setting in self.settings for part in zip(parts, seeds)]
        return np.concatenate(self.simulator.runner.map(simulate, tasks)).reshape(len(self.settings), len(theta), 3)

    def _terms(self, found: Array) -> Array:
        terms: Array = np.einsum("tsk,sck->ct", self._weights, found[..., :2])
        return terms


def _whole_batches(chains: int) -> int:
    return ceil(chains / LANES) * LANES
