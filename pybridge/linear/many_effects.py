"""Thousands of G-regression estimates with their errors, from shared regressions and one pass over the rows.

`PathEffects` works backward from one outcome. Here each row's influence is carried forward from
the treatments instead, so an effect costs as much as its outcome has parents.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pybridge.identification.mpdag import Bucket
from pybridge.inference.sandwich import sandwich
from pybridge.inputs.columns import Array
from pybridge.inputs.rows import Rows
from pybridge.inputs.sample import Sample
from pybridge.linear.design import Design
from pybridge.linear.moments import block
from pybridge.linear.regressions import Fit, LinearData

Index = NDArray[np.intp]
_CLUSTER_CELLS = 10_000_000  # the most sums, of one estimate in one cluster, that a pass holds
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
        design, n = data.design, data.n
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
            small_sample = (n / (n - len(fit.inputs) - 1)) ** 0.5 if n else 1.0
            wanted = [k for k, name in enumerate(bucket.members) if name in outcomes]
            self.steps.append(_Step(fit, places, u @ fit.inverse * small_sample, carried, wanted))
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


def fit_buckets(data: LinearData, buckets: Sequence[Bucket], outcomes: frozenset[str]) -> dict[Bucket, Fit]:
    """Fit each regression once."""
    for bucket in buckets:
        for name in bucket.members:
            data.design.require_quantity(name, "outcome" if name in outcomes else "mediator")
    return {bucket: data.fit(bucket) for bucket in buckets}


def standard_errors(data: LinearData, flows: Sequence[Flow], se: str | None) -> list[Array]:
    """Return the errors of each flow's slopes: "robust", "model", or NaN for None."""
    sizes, sample = [len(flow.slopes) for flow in flows], data.sample
    if se is None or data.n is None or not any(sizes):
        return [np.full(size, np.nan) for size in sizes]
    if se == "model" or sample is None:
        variances = np.concatenate([flow.model_variances(data) for flow in flows]) / data.n
    elif sample.options.cluster:
        variances = _clustered(sample, _Scale.of(data), flows)
    else:
        squares = sample.fold(partial(_squares, _Scale.of(data), flows, sample.counted), operator.add)
        variances = squares / sample.tally.weight**2
    return [np.sqrt(part) * flow.units for flow, part in zip(flows, np.split(variances, np.cumsum(sizes)))]


class _Scale(NamedTuple):
    design: Design
    origin: Array
    offset: Array
    spread: Array

    @classmethod
    def of(cls, data: LinearData) -> _Scale:
        origin, offset = np.zeros((2, len(data.spread), 1))
        for panel in data.panels:
            origin[panel.columns, 0], offset[panel.columns, 0] = panel.moments.origin, panel.moments.offset
        return cls(data.design, origin, offset, data.spread[:, None])

    def standardise(self, rows: Rows) -> Array:
        x = self.design.expand(rows.values) - self.origin
        x -= self.offset
        x /= self.spread
        return x


def _among(places: Index, some: Index) -> Index | slice:
    """Where `some` stand in `places`: as a slice if they stand together, which spares two copies."""
    index = np.searchsorted(places, some)
    together = len(index) and index[-1] - index[0] == len(index) - 1
    return slice(index[0], index[-1] + 1) if together else index


def _squares(scale: _Scale, flows: Sequence[Flow], counted: bool, rows: Rows) -> Array:
    x = scale.standardise(rows)
    influences = (lines for flow in flows for lines in flow.influences(x))
    if rows.weights is None:
        return np.concatenate([np.einsum("ij,ij->i", lines, lines) for lines in influences])
    weights = rows.weights if counted else rows.weights**2
    return np.concatenate([(lines * lines) @ weights for lines in influences])


def _clustered(sample: Sample, scale: _Scale, flows: Sequence[Flow]) -> Array:
    """Every estimate needs a sum for every cluster, so many estimates take several passes."""
    at_once = min(max(_CLUSTER_CELLS // sample.fold(_cluster_count, max), 1), 2048)
    ends = np.cumsum([len(flow.slopes) for flow in flows]).tolist()
    starts = [0, *ends[:-1]]
    variances = []
    for first in range(0, ends[-1], at_once):
        parts = [
            (flow, range(first - start, first - start + at_once))
            for flow, start, end in zip(flows, starts, ends)
            if start < first + at_once and end > first
        ]
        variances.append(sandwich(sample, partial(_some_influences, scale, parts)).covariance.diagonal().copy())
    return np.concatenate(variances)


def _cluster_count(rows: Rows) -> int:
    assert rows.clusters is not None
    return int(rows.clusters.max()) + 1


def _some_influences(scale: _Scale, parts: Sequence[tuple[Flow, range]], rows: Rows) -> Array:
    x, kept = scale.standardise(rows), []
    for flow, wanted in parts:
        passed = 0
        for lines in flow.influences(x):
            if passed + len(lines) > wanted.start:
                kept.append(lines[max(wanted.start - passed, 0) : wanted.stop - passed])
            passed += len(lines)
            if passed >= wanted.stop:
                break
    return np.concatenate(kept)
