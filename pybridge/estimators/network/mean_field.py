"""The mean-field approximation, in which each variable is replaced by its mean. It is exact for linear models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.estimators.network.exposures import KINDS, Exposure
from pybridge.estimators.network.neighbourhoods import Ties
from pybridge.estimators.network.responses import BINARY
from pybridge.estimators.network.simulation import Simulator
from pybridge.identification.program import Copy

_TOLERANCE = 1e-5
_MAX_STEPS = 300
_STEP = 1e-4


class _Solved(NamedTuple):
    """One model at the fixed point. Its linear predictor is `upstream` + `rest`, and has about this `variance`."""

    read: dict[Exposure, Array]
    upstream: Array
    rest: Array
    variance: Any
    mean: Array


class MeanField:
    """The average outcome, times `sign`, when some units get the `arm` and the others the first level.

    Arrays have a row for each unit and a column for each set of treated units.
    """

    def __init__(self, simulator: Simulator, theta: Array, arm: int, sign: float) -> None:
        self._simulator, self._arm, self._treatment = simulator, arm, simulator.plan.treatment
        self._theta = {of: theta[place] for of, place in simulator.places.items()}
        self._fixed = {
            of: (r.x[:, : r.fixed_count] @ self._theta[of][: r.fixed_count])[:, None]
            for of, r in simulator.regressors.items()
        }
        self._weight = (simulator.averaging.member >= 0) * sign / len(simulator.averaging.units)
        self._means = {of: fit.mean[:, None] for of, fit in simulator.fits.items()}
        self._worths: dict[Copy, Array] = dict.fromkeys(self._means, np.zeros((len(self._weight), 1)))

    def values(self, treated: Mask) -> Array:
        return np.asarray(self._weight @ self._solve(treated)[self._simulator.plan.outcome].mean)

    def worth(self, treated: Mask) -> tuple[float, Array]:
        """The value of one set, and what each unit's treatment adds to it, or would add."""
        treated = treated[:, None]
        solved, found = self._solve(treated), np.zeros(treated.shape)
        for of, worth in self._adjoint(solved).items():
            here = [x for x in solved[of].read if x.copy == self._treatment and x.level == self._arm]
            for ties in dict.fromkeys(x.ties for x in here):
                exposures = [x for x in here if x.ties is ties]
                if ties is None:
                    found += np.multiply(worth, self._change(of, solved[of], {exposures[0]: (~treated).astype(float)}))
                else:
                    found += self._along(ties, of, solved[of], exposures, treated, worth)
        value = self._weight @ solved[self._simulator.plan.outcome].mean[:, 0]
        return float(value), np.where(treated, -found, found)[:, 0]

    def _along(
        self, ties: Ties, of: Copy, solved: _Solved, exposures: list[Exposure], treated: Mask, worth: Array
    ) -> Array:
        """What switching each unit does through those that it acts on."""
        total, count = ties.matrix @ (treated * 1.0), ties.pattern @ (treated * 1.0)

        def change(rows: Any, step: Any, strength: Any) -> Array:
            counted = np.clip(count[rows] + step, 0, ties.count[rows, None])
            summed = total[rows] + step * strength if ties.weighted else counted
            read = {x: x.summary(counted if KINDS[x.kind].counted else summed, rows) for x in exposures}
            return np.asarray(worth[rows] * self._change(of, solved, read, rows))

        if ties.weighted:
            heads, tails = ties.ends
            changes = change(heads, 1.0 - 2 * treated[tails], ties.matrix.data[:, None])
            return np.bincount(tails, changes[:, 0], ties.size).astype(float)[:, None]
        down, up = (ties.matrix.T @ change(slice(None), step, 1) for step in (-1, 1))
        return np.asarray(np.where(treated, down, up))

    def _change(self, of: Copy, solved: _Solved, changed: Mapping[Exposure, Array], rows: Any = slice(None)) -> Array:
        """The change in a variable's mean when only these exposures change."""
        read = {x: values[rows] for x, values in solved.read.items()} | dict(changed)
        variance = solved.variance[rows] if np.ndim(solved.variance) else solved.variance
        blurred = self._simulator.fits[of].response.blurred
        before = blurred(solved.upstream[rows] + solved.rest[rows], variance)
        return blurred(self._upstream(of, read, rows) + solved.rest[rows], variance) - before

    def _upstream(self, of: Copy, read: Mapping[Exposure, Array], rows: Any = slice(None), mixed: int = 0) -> Array:
        """The varying terms, with the block's own values at 0. A formula takes a binary mediator as a mixture."""
        regressors, fits = self._simulator.regressors[of], self._simulator.fits
        inputs = regressors.opaque.exposures if regressors.opaque else ()
        binary = [x for x in inputs if not x.ties and x.copy in fits and fits[x.copy].response is BINARY]
        if mixed < len(binary):
            chance = read[x := binary[mixed]]
            low, high = (self._upstream(of, {**read, x: np.full_like(chance, a)}, rows, mixed + 1) for a in (0, 1))
            return low + chance * (high - low)
        total = np.zeros(np.broadcast_shapes(self._fixed[of][rows].shape, *(v.shape for v in read.values())))
        for place, column in regressors.varying_columns(lambda x: read.get(x, np.zeros((1, 1))), rows):
            total += self._theta[of][place] * column
        return total

    def _drawn_terms(self, of: Copy) -> list[tuple[Exposure, float]]:
        """The plain terms in variables that are drawn, with their coefficients."""
        terms = zip(self._simulator.regressors[of].terms, self._theta[of])
        return [(x, slope) for term, slope in terms for x in term.exposures if x.copy != self._treatment]

    def _variance(self, of: Copy, means: Mapping[Copy, Array]) -> Any:
        """Of the linear predictor, if its inputs were independent."""
        total: Any = 0.0
        for x, slope in [] if self._simulator.fits[of].response.linear else self._drawn_terms(of):
            fit = self._simulator.fits[x.copy]
            own = (
                slope**2
                * fit.response.variance(np.minimum(means[x.copy], x.cap))
                * (fit.dispersion if fit.response.linear else 1)
            )
            if x.ties:
                own = (x.ties.matrix.power(2) if x.ties.weighted else x.ties.matrix) @ own * x.ties.weight[:, None] ** 2
            total = total + own
        return total

    def _solve(self, treated: Mask) -> dict[Copy, _Solved]:
        simulator, solved = self._simulator, {}
        simulator.runner.tick()
        means, arms = dict(self._means), {True: treated.astype(float), False: np.zeros(treated.shape)}
        for block in simulator.plan.blocks:
            peers = [model.of for model in block]
            for of in peers:
                read = {
                    x: x.of(arms[x.level == self._arm] if x.copy == self._treatment else means[x.copy])
                    for x in simulator.regressors[of].exposures
                    if x.copy not in peers
                }
                solved[of] = _Solved(read, self._upstream(of, read), self._fixed[of], 0.0, means[of])
            share, last = 1.0, np.inf
            for step in range(_MAX_STEPS):
                moved, coupled = 0.0, False
                for of in peers:
                    within = [slope * x.of(means[x.copy]) for x, slope in self._drawn_terms(of) if x.copy in peers]
                    variance = self._variance(of, means) if step in (0, 2, 5, 10) else solved[of].variance
                    rest, coupled = sum(within, self._fixed[of]), coupled or bool(within)
                    mean = simulator.fits[of].response.blurred(solved[of].upstream + rest, variance)
                    solved[of], change = solved[of]._replace(rest=rest, variance=variance, mean=mean), mean - means[of]
                    means[of] = mean if share == 1 else means[of] + share * change
                    moved += float(np.vdot(change, change) / max(float(np.vdot(mean, mean)), 1e-300))
                if not coupled or moved < _TOLERANCE**2:
                    break
                share, last = 0.6 if moved > 0.5 * last else share, moved  # a slow iteration may be swinging
        if treated.shape[1] == 1:
            self._means = means
        return solved

    def _adjoint(self, solved: Mapping[Copy, _Solved]) -> dict[Copy, Array]:
        """What a rise in each unit's mean of each variable is worth: the solution of the transposed system."""
        simulator = self._simulator
        direct = {of: self._weight[:, None] * (of == simulator.plan.outcome) for of in solved}
        for block in reversed(simulator.plan.blocks):
            peers = [model.of for model in block]
            slopes = {
                of: (simulator.fits[of].response.blurred(s.upstream + s.rest + _STEP, s.variance) - s.mean) / _STEP
                for of, s in solved.items()
                if of in peers
            }
            links = [
                (of, x, slope * slopes[of]) for of in peers for x, slope in self._drawn_terms(of) if x.copy in peers
            ]
            self._worths |= self._with_echoes({of: direct[of] for of in peers}, links)
            for of in peers:
                for x, values in solved[of].read.items():
                    if x.copy != self._treatment:
                        slope = self._change(of, solved[of], {x: values + _STEP}) / _STEP
                        direct[x.copy] = direct[x.copy] + _back(x, slope * self._worths[of])
        return self._worths

    def _with_echoes(self, direct: dict[Copy, Array], links: list[tuple[Copy, Exposure, Array]]) -> dict[Copy, Array]:
        """Add what comes back through a block, starting from the last solution. Stop early if it grows without end."""
        worths, share, last = {of: self._worths[of] for of in direct}, 1.0, np.inf
        least = sum(np.vdot(values, values) for values in direct.values())
        for _ in range(_MAX_STEPS):
            new = {of: direct[of] + sum(_back(x, s * worths[v]) for v, x, s in links if x.copy == of) for of in direct}
            size, moved = (sum(np.sum((new[of] - k * worths[of]) ** 2) for of in new) for k in (0, 1))
            if not links or moved <= 1e-7 * size or size > 1e6 * least:
                return new if size <= 1e6 * least else direct
            share, last = 0.6 if moved > 0.5 * last else share, moved
            worths = {of: worths[of] + share * (new[of] - worths[of]) for of in new}
        return worths


def _back(exposure: Exposure, values: Array) -> Array:
    """The transpose of gathering."""
    ties = exposure.ties
    return np.asarray(ties.matrix.T @ (values * ties.weight[:, None])) if ties else values
