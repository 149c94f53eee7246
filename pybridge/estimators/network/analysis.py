"""Terms and their covariance, simulated until the Monte Carlo error is small beside the standard error."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network.contrasts import Contrasts
from pybridge.estimators.network.exposures import Frame
from pybridge.estimators.network.fitting import Fit, weighted_products
from pybridge.estimators.network.simulation import Simulator
from pybridge.estimators.network.unit_effects import ERROR, MEAN, prepare, simulate
from pybridge.io.tables.memory import reuse_freed_memory

_TASK_UNITS = 8_192  # batches × units in one task, which keeps it in cache
_STEP = 0.35  # at most how far a finite difference moves a linear predictor
_ERROR_NOISE = 0.3  # times the precision: the relative Monte Carlo error that a standard error may have
_MAX_UNIT_CHAINS = 400_000_000
_SAMPLED_UNITS = 2_000
_MANY_UNITS = 50_000
_PROBED_UNITS = 20_000
_FEWEST_CHAINS = 12
_REACH = 2.0  # standard deviations
_MOST_WIDENING = 1.25
_SECANT_UNITS = 12_000


class Averages(NamedTuple):
    """The terms and their Monte Carlo errors, from `chains` chains for each policy."""

    values: Array
    errors: Array
    ratio: float
    """The largest Monte Carlo error, as a share of its standard error."""
    chains: int


class Analysis:
    """Simulates some contrasts of an outcome that is `centre` + `scale` × its coded value. Threads change nothing.

    A standard error under `lenience` times the largest does not set the precision.
    """

    def __init__(
        self,
        simulator: Simulator,
        contrasts: Contrasts,
        centre: float,
        scale: float,
        precision: float,
        seed: np.random.SeedSequence,
        lenience: float = 0.0,
    ) -> None:
        self.simulator, self.precision, self._seed, self._lenience = simulator, precision, seed, lenience
        self._contrasts, self._centre, self._scale = contrasts, centre, scale
        size = simulator.network.size
        reuse_freed_memory()
        self._task = LANES * int(np.clip(_TASK_UNITS // size, 1, 256))
        self._first = 2 * LANES if size < 1_000 and not simulator.linear else LANES
        self._runs: list[Array] = []  # at the fitted parameters
        self._most = int(np.clip(_MAX_UNIT_CHAINS // size, 512, 2_000 / precision**2))

        simulator.runner.phase = "auto-g: checking convergence"
        pilot = _whole_batches(max(500 * LANES // size, 1)), precision * min(0.01, 0.3 / size**0.5), seed.spawn(1)[0]
        self._on_effects = np.abs(contrasts.weights[..., MEAN + 1 :]).sum(axis=2)
        needs = zip(contrasts.policies, self._on_effects.any(axis=0))
        self.settings = simulator.runner.map(prepare, [(simulator, *need, *pilot) for need in needs])

    def delta_covariance(self, root: Array) -> tuple[Array, Array]:
        """The delta method, by central differences along the columns of a root of the parameters' covariance.

        Returns the covariance, and the terms' slopes along each column.
        """
        steps = self._steps(root)
        units, solved = self.simulator.averaging.sizes.min(), all(map(self.simulator.solves, self._contrasts.policies))
        roomy = not solved or len(steps) + _FEWEST_CHAINS <= LANES
        if units >= _MANY_UNITS and roomy and (found := self._from_one_run(root, steps, [0.1] if solved else [1, -1])):
            return found
        if solved and units >= _PROBED_UNITS:
            return self._from_one_pair(root, 0.1 * steps)
        change = root.T * steps[:, None]
        return self._covariance(self.simulator.theta + change, self.simulator.theta - change, np.diag(0.5 / steps))

    def widened(self, covariance: Array, root: Array, slopes: Array) -> Array:
        """Raise each error to the term's change per standard deviation, out to the steeper end of its interval.

        Where a term flattens, as a probability does near 0 or 1, its slope at the estimate is too small to reach back.
        """
        directions = _REACH * (root @ (slopes / np.maximum(np.linalg.norm(slopes, axis=0), 1e-300))).T
        count, theta = len(directions), self.simulator.theta
        chains = _whole_batches(2 * count * max(_SECANT_UNITS // self.simulator.network.size, 1))
        moved = theta + np.resize(np.vstack([directions, -directions]), (chains, len(theta)))
        seeds, repeats = self._seeds(moved), chains // (2 * count)
        change = self._terms(self._run(moved, seeds, 2) - self._run(np.tile(theta, (chains, 1)), seeds, 2))
        sides = change[: repeats * 2 * count].reshape(repeats, 2, count, count).mean(axis=0).diagonal(0, 1, 2)
        ratios = np.abs(sides).max(axis=0) / _REACH / np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        factors = np.clip(ratios, 1, _MOST_WIDENING)
        return np.asarray(covariance * np.outer(factors, factors))

    def _from_one_run(self, root: Array, steps: Array, sides: list[float]) -> tuple[Array, Array] | None:
        """Among many units a step dwarfs the noise, so one run holds both its sides, and chains that are not moved.

        Linear models need only one side, at a shorter step. Returns None if the noise is not small after all.
        """
        self.simulator.runner.phase = "auto-g: standard errors"
        count = len(steps)
        moved = np.vstack([side * root.T * steps[:, None] for side in sides])
        theta = self.simulator.theta + np.pad(
            moved, [(0, _whole_batches(len(moved) + _FEWEST_CHAINS) - len(moved)), (0, 0)]
        )
        found = self._run(theta, self._seeds(theta), 3)
        self._runs.append(found[:, len(moved) :])
        terms = self._terms(found)
        still, lengths = terms[len(moved) :], np.ptp([0, *sides]) * steps
        lower = terms[count : 2 * count] if len(sides) > 1 else still.mean(axis=0)
        slopes = (terms[:count] - lower) / lengths[:, None]
        variance, noise = (slopes**2).sum(axis=0), 2 * still.var(axis=0, ddof=1) * np.sum(lengths**-2)
        quiet = (noise <= 0.4 * self.precision * np.maximum(variance, self._lenience**2 * variance.max())).all()
        return (slopes.T @ slopes, slopes) if quiet else None

    def _from_one_pair(self, root: Array, steps: Array) -> tuple[Array, Array]:
        """In linear models only the probes are random, and a short step on the same probes is all but exact."""
        self.simulator.runner.phase = "auto-g: standard errors"
        theta, tasks = np.tile(self.simulator.theta, (self._task, 1)), ceil(len(steps) / self._task)
        seeds = self._seeds(theta)
        moved = theta[0] + np.resize(root.T * steps[:, None], (tasks * self._task, len(root)))
        self._runs.append(still := self._run(theta, seeds, 3))
        change = self._run(moved, seeds * tasks, 3) - np.concatenate([still] * tasks, axis=1)
        slopes = self._terms(change)[: len(steps)] / steps[:, None]
        return slopes.T @ slopes, slopes

    def bootstrap_covariance(self, refits: Array) -> Array:
        """The covariance of the terms over refitted parameters."""
        count = len(refits)
        centring = (np.eye(count) - 1 / count) / np.sqrt(count - 1)
        return self._covariance(refits, np.tile(self.simulator.theta, (count, 1)), centring)[0]

    def changes_on(self, frames: Iterable[Frame]) -> Array:
        """How the terms change with the covariates of each frame, on the same noise."""
        self.simulator.runner.phase = "auto-g: missing covariates"
        theta = np.tile(self.simulator.theta, (LANES, 1))
        seeds = self._seeds(theta)
        before = self._run(theta, seeds, 2)
        changes = (self._run(theta, seeds, 2, self.simulator.on(frame)) - before for frame in frames)
        return np.array([self._terms(change).mean(axis=0) for change in changes])

    def averages(self, errors: Array) -> Averages:
        """Add chains until each term's Monte Carlo error is under `precision` times its standard error."""
        self.simulator.runner.phase = "auto-g: effects"
        allowed = self.precision * np.maximum(errors, self._lenience * errors.max()) + 1e-6 * self._scale
        runs, count, wanted = self._runs, 0, 0 if self._runs else self._first
        while True:
            if wanted > count:
                theta = np.tile(self.simulator.theta, (_whole_batches(wanted - count), 1))
                runs.append(self._run(theta, self._seeds(theta), 3))
            found = np.concatenate(runs, axis=1)
            count = found.shape[1]
            if self._narrow_groups(found[:, :, 0, ERROR], allowed):
                runs, count, wanted = [], 0, self._first
                continue
            terms = self._terms(found)
            noise = terms.std(axis=0, ddof=1) / np.sqrt(count)
            excess = float((noise / allowed).max())
            if excess < 1 or count >= self._most:
                values = terms.mean(axis=0) + self._centre * self._contrasts.weights[..., MEAN].sum(axis=1)
                return Averages(values, noise, excess * self.precision, count)
            wanted = min(ceil(1.15 * count * excess**2), self._most)

    def _narrow_groups(self, errors: Array, allowed: Array) -> bool:
        """Halve the groups wherever the extrapolation clearly errs, as it can near hubs. Says whether any was."""
        certain = np.abs(errors.mean(axis=1)) - 2.5 * errors.std(axis=1) / np.sqrt(errors.shape[1])
        wide = (np.minimum(self._on_effects, 1) * self._scale * certain > 0.3 * allowed[:, None]).any(axis=0)
        for i in np.flatnonzero(wide):
            self.settings[i] = self.settings[i]._replace(group_size=self.settings[i].group_size // 2)
        return bool(wide.any())

    def _covariance(self, upper: Array, lower: Array, combine: Array) -> tuple[Array, Array]:
        """GᵀG and G, where G is `combine` times the differences of the terms between two sets of parameters.

        The two sides share their noise. What noise is left is measured by repeats, and subtracted.
        """
        self.simulator.runner.phase = "auto-g: standard errors"
        count = len(upper)
        found = np.empty((0, count, len(self._contrasts.names)))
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
            variance = np.maximum((slopes**2 - noise).sum(axis=0), 1e-10 * self._scale**2)
            variance = np.maximum(variance, self._lenience**2 * variance.max())
            excess = float((np.sqrt((slopes**2 * noise).sum(axis=0)) / variance).max()) / _ERROR_NOISE / self.precision
            if excess < 1 or repeats * count >= self._most / 8:
                values, vectors = np.linalg.eigh(slopes.T @ slopes - scatter.T @ scatter)
                covariance: Array = vectors * np.maximum(values, 0) @ vectors.T
                constant = ~slopes.any(axis=0)
                covariance[constant] = covariance[:, constant] = 0
                return covariance, slopes
            wanted = ceil(repeats * min(1.15 * excess**2, 4))

    def _steps(self, root: Array) -> Array:
        """For each column, a step that is large against the noise and small against the curvature."""
        moves = np.full(root.shape[1], 1e-300)
        for copy, fit in self.simulator.fits.items():
            own = root[self.simulator.places[copy]]
            slopes = own[: fit.width]
            for products in self._typical_products(fit):
                moves = np.maximum(moves, np.sqrt(np.abs(np.einsum("ik,ik->k", slopes, products @ slopes))))
            for term, slope in zip(fit.regressors.terms, np.abs(slopes)):
                for x in term.exposures:
                    if x.copy != self.simulator.plan.treatment:
                        source = self.simulator.fits[x.copy]  # counts feed back in proportion to their mean
                        gain = 1 if source.response.linear else max(4 * source.response.variance(source.mean).mean(), 1)
                        moves = np.maximum(moves, slope * gain * (np.sqrt(np.mean(x.ties.reach**2)) if x.ties else 1))
            if fit.response.linear:
                moves = np.maximum(moves, np.abs(own[-1]))
                if (coupled := fit.regressors.coupled) is not None:  # stay well inside the positive definite region
                    feedback, coupling = fit.feedback(fit.theta), abs(fit.theta[coupled])
                    rate = feedback / coupling if coupling else self.simulator.network.mutual.reach.max()
                    moves = np.maximum(moves, 7 * np.abs(own[coupled]) * rate / (1 - feedback))
        return np.asarray(np.minimum(_STEP / moves, 1e6))

    def _typical_products(self, fit: Fit) -> Iterable[Array]:
        """The mean products of a model's columns in the data, and with everyone in each arm."""
        regressors, treatment, size = fit.regressors, self.simulator.plan.treatment, self.simulator.network.size
        rows = slice(None, None, -(-size // _SAMPLED_UNITS))
        x, ones = regressors.x[rows].copy("F"), np.ones(size)
        full = {e: e.column(regressors.frame) if e.copy != treatment else e.of(ones) for e in regressors.exposures}
        yield fit.products / fit.rows.sum()
        for arm in range(len(self.settings[0].policy.chances) + 1):
            read = {e: v[rows, None] * (e.copy != treatment or e.level == arm) for e, v in full.items()}
            for place, values in regressors.varying_columns(read.__getitem__, rows):
                x[:, place] = values[:, 0]
            yield weighted_products(x, ones[rows]) / len(x)

    def _seeds(self, theta: Array) -> list[np.random.SeedSequence]:
        return self._seed.spawn(ceil(len(theta) / self._task))

    def _run(
        self, theta: Array, seeds: Sequence[np.random.SeedSequence], groups: int, simulator: Simulator | None = None
    ) -> Array:
        """What `simulate` gives, for each setting and each row of `theta`. All settings share their noise."""
        parts, simulator = np.split(theta, range(self._task, len(theta), self._task)), simulator or self.simulator
        tasks = [(simulator, setting, *part, groups) for setting in self.settings for part in zip(parts, seeds)]
        found = np.concatenate(simulator.runner.map(simulate, tasks))
        return found.reshape(len(self.settings), len(theta), *found.shape[1:])

    def _terms(self, found: Array) -> Array:
        """From the shape (policy, chain, average, quantity) to (chain, term)."""
        weights, averages = self._contrasts.weights, np.array(self._contrasts.averages)
        terms = np.empty((found.shape[1], len(averages)))
        for average in range(found.shape[2]):
            here = averages == average
            terms[:, here] = np.tensordot(found[:, :, average], weights[here], ((0, 2), (1, 2)))
        return terms * self._scale


def _whole_batches(chains: int) -> int:
    return ceil(chains / LANES) * LANES
