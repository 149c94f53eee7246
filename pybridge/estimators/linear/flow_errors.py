"""The standard errors of thousands of estimates, in one pass over the rows and without their covariances."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.estimators.linear.flows import Backflow, Flow
from pybridge.estimators.linear.terms import SlopeTerm
from pybridge.inference.sandwich import Uncertainty, degrees_of_freedom, sandwich
from pybridge.models.design import Design
from pybridge.models.panels import LinearData

_CLUSTER_CELLS = 10_000_000  # the most sums, of one estimate in one cluster, that a pass holds


def tabulate(
    data: LinearData,
    flows: Sequence[Flow | Backflow],
    se: str | None,
    terms: Sequence[SlopeTerm],
    places: Iterable[int | Index],
    width: int,
) -> tuple[Array, Array, Uncertainty | None]:
    """Return the slopes and their errors, with a row for each term. Each flow's go in the columns `places`."""
    row_of = np.zeros(len(data.spread) + 1, dtype=np.intp)
    row_of[[term.column for term in terms]] = np.arange(len(terms))
    values, errors = np.zeros((len(terms), width)), np.full((len(terms), width), 0.0 if se else np.nan)
    by_flow, uncertainty = _standard_errors(data, flows, se)
    for flow, error, place in zip(flows, by_flow, places):
        values[row_of[flow.sources], place], errors[row_of[flow.sources], place] = flow.slopes, error
    return values, errors, uncertainty


def _standard_errors(
    data: LinearData, flows: Sequence[Flow | Backflow], se: str | None
) -> tuple[list[Array], Uncertainty | None]:
    """Return the errors of each flow's slopes: "robust", "model" (not for a `Backflow`), or NaN for None.

    The `Uncertainty` holds only the degrees of freedom and the number of clusters.
    """
    sizes, sample = [len(flow.slopes) for flow in flows], data.sample
    if se is None or data.n is None or not any(sizes):
        return [np.full(size, np.nan) for size in sizes], None
    parameters = 1 + max(len(step[0].inputs) for flow in flows for step in flow.steps)
    found = Uncertainty(np.zeros((0, 0)), degrees_of_freedom(data.n - parameters))
    if se == "model" or sample is None:
        variances = np.concatenate([flow.model_variances(data) for flow in flows if isinstance(flow, Flow)]) / data.n
    elif sample.options.cluster:
        variances, found = _clustered(sample, _Scale.of(data), flows)
    else:
        squares = sample.fold(partial(_squares, _Scale.of(data), flows, sample.counted), operator.add)
        variances = squares / sample.tally.weight**2
    return [np.sqrt(part) * flow.units for flow, part in zip(flows, np.split(variances, np.cumsum(sizes)))], found


class _Scale(NamedTuple):
    design: Design
    origin: Array
    offset: Array
    spread: Array

    @classmethod
    def of(cls, data: LinearData) -> _Scale:
        origin, offset = np.zeros((2, len(data.spread)))
        for panel in data.panels:
            origin[panel.columns], offset[panel.columns] = panel.moments.origin, panel.moments.offset
        return cls(data.design, origin, offset, data.spread)

    def standardise(self, rows: Rows) -> Array:
        x = self.design.expand(rows.values) - self.origin
        x -= self.offset
        x /= self.spread
        return x


def _squares(scale: _Scale, flows: Sequence[Flow | Backflow], counted: bool, rows: Rows) -> Array:
    x = scale.standardise(rows)
    influences = (influence for flow in flows for influence in flow.influences(x))
    if rows.weights is None:
        return np.concatenate([np.einsum("ij,ij->j", influence, influence) for influence in influences])
    weights = rows.weights if counted else rows.weights**2
    return np.concatenate([weights @ (influence * influence) for influence in influences])


def _clustered(sample: Sample, scale: _Scale, flows: Sequence[Flow | Backflow]) -> tuple[Array, Uncertainty]:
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
        found = sandwich(sample, partial(_some_influences, scale, parts))
        variances.append(found.covariance.diagonal().copy())
    return np.concatenate(variances), found


def _cluster_count(rows: Rows) -> int:
    assert rows.clusters is not None
    return int(rows.clusters.max()) + 1


def _some_influences(scale: _Scale, parts: Sequence[tuple[Flow | Backflow, range]], rows: Rows) -> Array:
    x, kept = scale.standardise(rows), []
    for flow, wanted in parts:
        passed = 0
        for influence in flow.influences(x):
            if passed + influence.shape[1] > wanted.start:
                kept.append(influence[:, max(wanted.start - passed, 0) : wanted.stop - passed])
            passed += influence.shape[1]
            if passed >= wanted.stop:
                break
    return np.concatenate(kept, axis=1)
