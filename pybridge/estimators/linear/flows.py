"""Many G-regression estimates from shared regressions, each row's influence on them carried along the paths.

An effect then costs as much as its outcome has parents, however long its paths are.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.identification.mpdag import Bucket
from pybridge.models.least_squares import block
from pybridge.models.panels import Fit, LinearData

_TARGETS_AT_ONCE = 512


class _Step(NamedTuple):
    """One regression of a flow. Its arrays have a line for each source that reaches it."""

    fit: Fit
    reached_by: Index
    loadings: Array  # uᵀ Σ⁻¹, on the inputs
    carried: list[tuple[int, Index | slice]]  # an input that is an earlier output, and the places of its sources
    wanted: list[int]  # the outputs that are targets


class Flow:
    """The effects of `treatments` on each of `outcomes`, through `buckets` in causal order.

    A treatment that is in no bucket is held fixed. One that is in a bucket is not, so its fellows'
    effects are those of single treatments. Only effects that have a path are listed: each has its
    design column in `sources` and in `targets`, and its size in `slopes`.
    """

    def __init__(
        self,
        data: LinearData,
        fits: dict[Bucket, Fit],
        buckets: Sequence[Bucket],
        treatments: Sequence[str],
        outcomes: frozenset[str],
    ) -> None:
        design = data.design
        columns = np.array(design.columns(a for a in treatments if a in design.span), dtype=np.intp)
        own = {column: i for i, column in enumerate(columns.tolist())}
        reached: dict[int, tuple[Index, Array]] = {}
        self.steps: list[_Step] = []
        sources, targets, slopes = [columns[:0]], [columns[:0]], [np.zeros(0)]
        for bucket in buckets:
            fit = fits[bucket]
            u, mask = np.zeros((len(columns), len(fit.inputs))), np.zeros(len(columns), dtype=bool)
            for j, column in enumerate(fit.inputs):
                if column in reached:
                    places, effects = reached[column]
                    u[places, j], mask[places] = effects, True
                if column in own:
                    u[own[column], j], mask[own[column]] = 1, True
            places = np.flatnonzero(mask)
            u = u[places]
            carried = [(j, _among(places, reached[c][0])) for j, c in enumerate(fit.inputs) if c in reached]
            wanted = [k for k, name in enumerate(bucket.members) if name in outcomes]
            self.steps.append(_Step(fit, places, u @ fit.inverse * _small_sample(data, fit), carried, wanted))
            effects = (u @ fit.coefficients).T
            reached.update((column, (places, line)) for column, line in zip(fit.outputs, effects))
            for k in wanted:
                sources.append(columns[places])
                targets.append(np.full(len(places), fit.outputs[k]))
                slopes.append(effects[k])
        self.width = len(columns)
        self.sources, self.targets = np.concatenate(sources), np.concatenate(targets)
        self.units = data.spread[self.targets] / data.spread[self.sources]
        self.slopes = np.concatenate(slopes) * self.units

    def influences(self, x: Array) -> Iterator[Array]:
        """Yield the influence of standardised rows on the slopes, in their order and in standard units."""
        last_use = {column: i for i, step in enumerate(self.steps) for column in step.fit.inputs}
        held: dict[int, Array] = {}
        for i, (fit, _, loadings, carried, wanted) in enumerate(self.steps):
            inputs = x[fit.inputs]
            residuals = x[fit.outputs] - fit.coefficients.T @ inputs
            influence = (loadings @ inputs) * residuals[:, None]
            for j, places in carried:
                column = fit.inputs[j]
                earlier = held.pop(column) if last_use[column] == i else held[column]
                influence[:, places] += fit.coefficients[j, :, None, None] * earlier
            held.update((column, lines) for column, lines in zip(fit.outputs, influence) if column in last_use)
            yield from (influence[k] for k in wanted)

    def model_variances(self, data: LinearData) -> Array:
        """Σₖ (uᵀ Σ⁻¹ u)(vᵀ Ωₖ v) for each slope, in standard units."""
        wanted = [(step.fit.outputs[k], step.reached_by) for step in self.steps for k in step.wanted]
        left, omegas = np.zeros((len(self.steps), self.width)), []
        for i, (fit, places, loadings, _, _) in enumerate(self.steps):
            panel = data.panels[fit.panel]
            x, y = ([panel.place[c] for c in columns] for columns in (fit.inputs, fit.outputs))
            left[i, places] = (loadings @ block(panel.correlation, x, x) * loadings).sum(axis=1)
            omegas.append(block(panel.correlation, y, y) - block(panel.correlation, y, x) @ fit.coefficients)
        variances = [np.zeros(0)]
        for start in range(0, len(wanted), _TARGETS_AT_ONCE):
            some = wanted[start : start + _TARGETS_AT_ONCE]
            to_target, right = np.zeros((len(data.spread), len(some))), np.zeros((len(self.steps), len(some)))
            to_target[[column for column, _ in some], range(len(some))] = 1
            for i in reversed(range(len(self.steps))):
                fit = self.steps[i].fit
                v = to_target[fit.outputs]
                right[i] = (omegas[i] @ v * v).sum(axis=0)
                to_target[fit.inputs] += fit.coefficients @ v
            variances += [line[places] for line, (_, places) in zip(right.T @ left, some)]
        return np.maximum(np.concatenate(variances), 0)


class Backflow:
    """The single effects of many treatments on one outcome: a `Flow` that runs against the arrows."""

    def __init__(self, data: LinearData, fits: Sequence[Fit], treatments: Iterable[str], outcome: str) -> None:
        target = data.design.span[outcome].start
        to_outcome = np.zeros(len(data.spread))
        to_outcome[target] = 1
        self.steps = []
        for fit in reversed(fits):
            v = to_outcome[fit.outputs]
            to_outcome[fit.inputs] += fit.coefficients @ v
            self.steps.append((fit, v * _small_sample(data, fit)))
        inputs = {column for fit in fits for column in fit.inputs}
        self.sources = np.array([c for c in data.design.columns(treatments) if c in inputs], dtype=np.intp)
        self.targets = np.full(len(self.sources), target)
        self.units = data.spread[target] / data.spread[self.sources]
        self.slopes = to_outcome[self.sources] * self.units

    def influences(self, x: Array) -> Iterator[Array]:
        influence = np.zeros(x.shape)
        for fit, v in self.steps:
            inputs = x[fit.inputs]
            residual = v @ x[fit.outputs] - fit.coefficients @ v @ inputs
            influence[fit.inputs] += fit.inverse @ inputs * residual + fit.coefficients @ influence[fit.outputs]
        yield influence[self.sources]


def fit_buckets(data: LinearData, buckets: Sequence[Bucket], outcomes: frozenset[str]) -> dict[Bucket, Fit]:
    """Fit each regression once."""
    for bucket in buckets:
        for name in bucket.members:
            data.design.require_quantity(name, "outcome" if name in outcomes else "mediator")
    return {bucket: data.fit(bucket) for bucket in buckets}


def _small_sample(data: LinearData, fit: Fit) -> float:
    return float(np.sqrt(data.n / (data.n - len(fit.inputs) - 1))) if data.n else 1.0


def _among(places: Index, some: Index) -> Index | slice:
    """Where `some` stand in `places`: as a slice if they stand together, which spares two copies."""
    index = np.searchsorted(places, some)
    together = len(index) and index[-1] - index[0] == len(index) - 1
    return slice(index[0], index[-1] + 1) if together else index
