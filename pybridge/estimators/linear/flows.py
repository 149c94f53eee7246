"""Many G-regression estimates from shared regressions, each row's influence on them carried along the paths.

An effect then costs as much as its outcome has parents, however long its paths are.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.estimators.linear.fit_rows import FitRows
from pybridge.estimators.linear.paths import path_variance, small_sample, squared_paths, trace
from pybridge.identification.mpdag import Bucket
from pybridge.inference.jackknife import Influence
from pybridge.models.least_squares import block, combine
from pybridge.models.panels import Fit, LinearData

_TARGETS_AT_ONCE = 512


class _Step(NamedTuple):
    """One regression of a flow. Its arrays have a row for each source that reaches it."""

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
        effects = trace([fits[bucket] for bucket in buckets], columns.tolist(), len(data.spread))
        reached: dict[int, Index] = {}
        self.steps: list[_Step] = []
        sources, targets, slopes = [columns[:0]], [columns[:0]], [np.zeros(0)]
        for bucket in buckets:
            fit, mask = fits[bucket], np.zeros(len(columns), dtype=bool)
            for column in fit.inputs:
                if column in reached:
                    mask[reached[column]] = True
                if column in own:
                    mask[own[column]] = True
            places = np.flatnonzero(mask)
            u = effects.take(fit.inputs, 0).take(places, 1).T
            carried = [(j, _among(places, reached[c])) for j, c in enumerate(fit.inputs) if c in reached]
            wanted = [k for k, name in enumerate(bucket.members) if name in outcomes]
            self.steps.append(_Step(fit, places, u @ fit.inverse, carried, wanted))
            reached.update(dict.fromkeys(fit.outputs, places))
            for k in wanted:
                sources.append(columns[places])
                targets.append(np.full(len(places), fit.outputs[k]))
                slopes.append(effects[fit.outputs[k]].take(places))
        self.width = len(columns)
        self.sources, self.targets = np.concatenate(sources), np.concatenate(targets)
        self.units = data.spread[self.targets] / data.spread[self.sources]
        self.slopes = np.concatenate(slopes) * self.units

    def influences(self, fits: Mapping[Bucket, FitRows]) -> Iterator[Influence]:
        """Yield the influence of some rows on the slopes, in their order and in standard units."""
        last_use = {column: i for i, step in enumerate(self.steps) for column in step.fit.inputs}
        held: dict[int, Influence] = {}
        for i, (fit, _, loadings, carried, wanted) in enumerate(self.steps):
            rows = fits[fit.bucket]
            weights = combine(rows.inputs, loadings.T)
            values, squares = weights[:, :, None], rows.squared(weights, loadings.T)[:, :, None]
            in_place = len(fit.outputs) == 1
            values = np.multiply(values, rows.held_out[:, None], out=values if in_place else None, order="F")
            squares = np.multiply(squares, fit.variances, out=squares if in_place else None, order="F")
            for j, places in carried:
                column, slopes = fit.inputs[j], fit.coefficients[j]
                earlier = held.pop(column) if last_use[column] == i else held[column]
                values[:, places] += np.multiply(earlier.values[:, :, None], slopes, order="F")
                squares[:, places] += np.multiply(earlier.squared_weights[:, :, None], slopes * slopes, order="F")
            found = [Influence(values[..., k], squares[..., k]) for k in range(len(fit.outputs))]
            held.update((column, own) for column, own in zip(fit.outputs, found) if column in last_use)
            yield from (found[k] for k in wanted)

    def model_variances(self, data: LinearData) -> Array:
        """Σₖ (uᵀ Σ⁻¹ u)(vᵀ Ωₖ v) for each slope, in standard units."""
        wanted = [(step.fit.outputs[k], step.reached_by) for step in self.steps for k in step.wanted]
        left, omegas = np.zeros((len(self.steps), self.width)), []
        for i, (fit, places, loadings, _, _) in enumerate(self.steps):
            panel = data.panels[fit.panel]
            x, y = ([panel.place[c] for c in columns] for columns in (fit.inputs, fit.outputs))
            left[i, places] = (loadings @ block(panel.correlation, x, x) * loadings).sum(axis=1) * small_sample(
                fit, data.n
            )
            omegas.append(block(panel.correlation, y, y) - block(panel.correlation, y, x) @ fit.coefficients)
        variances, fits = [np.zeros(0)], [step.fit for step in self.steps]
        for start in range(0, len(wanted), _TARGETS_AT_ONCE):
            some = wanted[start : start + _TARGETS_AT_ONCE]
            to_target = trace(fits, [column for column, _ in some], len(data.spread), backward=True)
            right = np.array(
                [(omega @ (v := to_target[fit.outputs]) * v).sum(axis=0) for fit, omega in zip(fits, omegas)]
            )
            variances += [row[places] for row, (_, places) in zip(right.T @ left, some)]
        return np.maximum(np.concatenate(variances), 0)


class Backflow:
    """The single effects of many treatments on one outcome, each regression adding its share to those that reach it."""

    def __init__(self, data: LinearData, fits: Sequence[Fit], treatments: Iterable[str], outcome: str) -> None:
        target = data.design.span[outcome].start
        to_outcome = trace(fits, [target], len(data.spread), backward=True)[:, 0]
        squares = squared_paths(fits, target)
        self.steps = [(fit, to_outcome[fit.outputs], path_variance(fit, squares)) for fit in fits]
        inputs = {column for fit in fits for column in fit.inputs}
        self.sources = np.array([c for c in data.design.columns(treatments) if c in inputs], dtype=np.intp)
        self.targets = np.full(len(self.sources), target)
        self.units = data.spread[target] / data.spread[self.sources]
        self.slopes = to_outcome[self.sources] * self.units
        effects = trace(fits, self.sources.tolist(), len(data.spread))
        self._reached_by = [np.flatnonzero(effects[fit.inputs].any(axis=0)) for fit in fits]
        self._loadings = [fit.inverse @ effects[fit.inputs][:, some] for fit, some in zip(fits, self._reached_by)]

    def influences(self, fits: Mapping[Bucket, FitRows]) -> Iterator[Influence]:
        size = len(next(iter(fits.values())).inputs)
        values, squares = np.zeros((2, len(self.sources), size)).swapaxes(1, 2)
        for (fit, v, variance), places, loadings in zip(self.steps, self._reached_by, self._loadings):
            rows = fits[fit.bucket]
            weights = combine(rows.inputs, loadings)
            values[:, places] += weights * (rows.held_out @ v)[:, None]
            squares[:, places] += rows.squared(weights, loadings) * variance
        yield Influence(values, squares)


def fit_buckets(data: LinearData, buckets: Sequence[Bucket], outcomes: frozenset[str]) -> dict[Bucket, Fit]:
    """Fit each regression once."""
    for bucket in buckets:
        for name in bucket.members:
            data.design.require_quantity(name, "outcome" if name in outcomes else "mediator")
    return {bucket: data.fit(bucket) for bucket in buckets}


def _among(places: Index, some: Index) -> Index | slice:
    """Where `some` stand in `places`: as a slice if they stand together, which spares two copies."""
    index = np.searchsorted(places, some)
    together = len(index) and index[-1] - index[0] == len(index) - 1
    return slice(index[0], index[-1] + 1) if together else index
