"""The standard errors of thousands of estimates, in one pass over the rows and without their covariances."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.estimators.linear.flows import Backflow, Flow
from pybridge.inference.sandwich import sandwich
from pybridge.models.design import Design
from pybridge.models.panels import LinearData

_CLUSTER_CELLS = 10_000_000  # the most sums, of one estimate in one cluster, that a pass holds


def standard_errors(data: LinearData, flows: Sequence[Flow | Backflow], se: str | None) -> list[Array]:
    """Return the errors of each flow's slopes: "robust", "model" (not for a `Backflow`), or NaN for None."""
    sizes, sample = [len(flow.slopes) for flow in flows], data.sample
    if se is None or data.n is None or not any(sizes):
        return [np.full(size, np.nan) for size in sizes]
    if se == "model" or sample is None:
        variances = np.concatenate([flow.model_variances(data) for flow in flows if isinstance(flow, Flow)]) / data.n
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
        x = self.design.expand(rows.values).T - self.origin
        x -= self.offset
        x /= self.spread
        return x


def _squares(scale: _Scale, flows: Sequence[Flow | Backflow], counted: bool, rows: Rows) -> Array:
    x = scale.standardise(rows)
    influences = (lines for flow in flows for lines in flow.influences(x))
    if rows.weights is None:
        return np.concatenate([np.einsum("ij,ij->i", lines, lines) for lines in influences])
    weights = rows.weights if counted else rows.weights**2
    return np.concatenate([(lines * lines) @ weights for lines in influences])


def _clustered(sample: Sample, scale: _Scale, flows: Sequence[Flow | Backflow]) -> Array:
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


def _some_influences(scale: _Scale, parts: Sequence[tuple[Flow | Backflow, range]], rows: Rows) -> Array:
    x, kept = scale.standardise(rows), []
    for flow, wanted in parts:
        passed = 0
        for lines in flow.influences(x):
            if passed + len(lines) > wanted.start:
                kept.append(lines[max(wanted.start - passed, 0) : wanted.stop - passed])
            passed += len(lines)
            if passed >= wanted.stop:
                break
    return np.concatenate(kept).T
