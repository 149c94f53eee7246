"""The table of single effects for many pairs, sharing the bucket regressions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pybridge.estimators.linear.flow_errors import standard_errors
from pybridge.estimators.linear.flows import Backflow, Flow, fit_buckets
from pybridge.graph.walks import reach
from pybridge.identification.pairs import Pairs
from pybridge.models.panels import LinearData

_TREATMENTS_AT_ONCE = 64  # keeps a flow's influences in cache


def estimate_pairs(data: LinearData, pairs: Pairs, outcomes: Sequence[str], se: str | None) -> pd.DataFrame:
    """Return a row for each treatment (or each contrast of a discrete one) and each other outcome."""
    design, flows = data.design, _flows(data, pairs, se)

    # A matrix has a line for each term and a place for each outcome.
    terms = [(source, column) for source in pairs.open for column in design.span.get(source, [-1])]
    place = {name: j for j, name in enumerate(outcomes)}
    line_of, place_of = np.zeros((2, len(design.labels) + 1), dtype=np.intp)
    line_of[[column for _, column in terms]] = np.arange(len(terms))
    for name in pairs.outcomes.intersection(pairs.bucket_of):
        place_of[design.span[name].start] = place[name]
    values = np.zeros((len(terms), len(outcomes)))
    errors = np.full(values.shape, 0.0 if se else np.nan)
    for flow, error in zip(flows, standard_errors(data, flows, se)):
        cells = line_of[flow.sources], place_of[flow.targets]
        values[cells], errors[cells] = flow.slopes, error
    identified, listed = np.ones((2, *values.shape), dtype=bool)
    for line, (source, _) in enumerate(terms):
        identified[line, [place[name] for name in pairs.open[source]]] = False
        if source in place:
            listed[line, place[source]] = False
    values[~identified] = errors[~identified] = np.nan

    lines, places = np.nonzero(listed)
    columns = {
        "treatment": pd.Index([source for source, _ in terms]).take(lines),
        "outcome": pd.Index(outcomes).take(places),
        "identified": identified[listed],
        "estimate": values[listed],
        "std_error": errors[listed],
    }
    labels = [source if column < 0 else design.labels[column] for source, column in terms]
    if labels != [source for source, _ in terms]:
        columns["term"] = pd.Index(labels).take(lines)
    return pd.DataFrame(columns, copy=False)


def _flows(data: LinearData, pairs: Pairs, se: str | None) -> Sequence[Flow | Backflow]:
    """Start from the outcomes if they are few, and else from the treatments."""
    fits = fit_buckets(data, pairs.buckets(pairs.bucket_of), pairs.outcomes)
    sources = pairs.graph.in_order(source for source in pairs.open if source in data.design.span)
    targets = sorted(pairs.outcomes.intersection(pairs.bucket_of))
    if se != "model" and 8 * len(targets) < len(sources):
        leading = (reach([target], pairs.graph.parents, within=pairs.bucket_of) for target in targets)
        return [
            Backflow(data, [fits[b] for b in pairs.buckets(nodes)], sources, y) for y, nodes in zip(targets, leading)
        ]
    batches = (sources[start : start + _TREATMENTS_AT_ONCE] for start in range(0, len(sources), _TREATMENTS_AT_ONCE))
    return [Flow(data, fits, pairs.buckets(pairs.carriers(some)), some, pairs.outcomes) for some in batches]
