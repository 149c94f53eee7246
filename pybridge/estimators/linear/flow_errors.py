"""The standard errors of thousands of estimates, in one pass over the rows and without their covariances."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.estimators.linear.fit_rows import FitReader
from pybridge.estimators.linear.flows import Backflow, Flow
from pybridge.estimators.linear.terms import SlopeTerm
from pybridge.inference.jackknife import Influence, jackknife, variances
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.panels import LinearData
from pybridge.progress import steps

_CLUSTER_CELLS = 10_000_000  # the most sums, of one estimate in one cluster, that a pass holds


def tabulate(
    data: LinearData,
    flows: Sequence[Flow | Backflow],
    se: str | None,
    terms: Sequence[SlopeTerm],
    places: Iterable[int | Index],
    width: int,
) -> tuple[Array, Array, Uncertainty | None]:
    """Return the slopes and their errors, with a row for each term. Each flow's go in the columns `places`.

    The `Uncertainty` holds only the number of clusters, and degrees of freedom in the same shape.
    """
    row_of = np.zeros(len(data.spread) + 1, dtype=np.intp)
    row_of[[term.column for term in terms]] = np.arange(len(terms))
    values, errors, df = (np.full((len(terms), width), x) for x in (0.0, 0.0 if se else np.nan, np.inf))
    found, start = _variances(data, flows, se), 0
    for flow, place in zip(flows, places):
        cells, own = (row_of[flow.sources], place), slice(start, start := start + len(flow.slopes))
        values[cells] = flow.slopes
        if found:
            errors[cells] = np.sqrt(found.covariance[own]) * flow.units
            df[cells] = found.df[own] if isinstance(found.df, np.ndarray) else found.df
    return values, errors, found and Uncertainty(np.zeros((0, 0)), df, found.clusters)


def _variances(data: LinearData, flows: Sequence[Flow | Backflow], se: str | None) -> Uncertainty | None:
    """The variances of all flows' slopes in standard units, end to end: "robust", or "model" (not for a `Backflow`)."""
    flows = [flow for flow in flows if len(flow.slopes)]
    if se is None or data.n is None or not flows:
        return None
    fits = [step[0] for flow in flows for step in flow.steps]
    if se == "model" or data.sample is None:
        found = np.concatenate([flow.model_variances(data) for flow in flows if isinstance(flow, Flow)])
        df = [data.n - max(step[0].parameters for step in flow.steps) for flow in flows]
        return Uncertainty(found / data.n, np.repeat(np.array(df, float), [len(flow.slopes) for flow in flows]))
    reader = FitReader(data, fits)
    if data.sample.options.cluster:
        return _clustered(data.sample, reader, flows)
    return variances(data.sample, partial(_influences, reader, flows))


def _influences(reader: FitReader, flows: Sequence[Flow | Backflow], rows: Rows) -> Iterator[Influence]:
    fits = reader.read(rows)
    return (influence for flow in steps(flows, "set of effects") for influence in flow.influences(fits))


def _clustered(sample: Sample, reader: FitReader, flows: Sequence[Flow | Backflow]) -> Uncertainty:
    """Every estimate needs a sum for every cluster, so many estimates take several passes."""
    at_once = min(max(_CLUSTER_CELLS // reader.held_out.cluster_count, 1), 2048)
    ends = np.cumsum([len(flow.slopes) for flow in flows]).tolist()
    starts = [0, *ends[:-1]]
    diagonals, dfs = [], []
    for first in steps(range(0, ends[-1], at_once), "pass"):
        parts = [
            (flow, range(first - start, first - start + at_once))
            for flow, start, end in zip(flows, starts, ends)
            if start < first + at_once and end > first
        ]
        found = jackknife(sample, partial(_some_influences, reader, parts))
        diagonals.append(found.covariance.diagonal().copy())
        dfs.append(np.asarray(found.df))
    return Uncertainty(np.concatenate(diagonals), np.concatenate(dfs), found.clusters)


def _some_influences(reader: FitReader, parts: Sequence[tuple[Flow | Backflow, range]], rows: Rows) -> Influence:
    fits, kept = reader.read(rows), []
    for flow, wanted in parts:
        passed = 0
        for values, squares, _ in flow.influences(fits):
            if passed + values.shape[1] > wanted.start:
                some = slice(max(wanted.start - passed, 0), wanted.stop - passed)
                kept.append((values[:, some], squares[:, some]))
            passed += values.shape[1]
            if passed >= wanted.stop:
                break
    return Influence(*(np.concatenate(side, axis=1) for side in zip(*kept)))
