"""The table of single effects for many pairs, sharing the bucket regressions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pybridge.graph.core import Graph
from pybridge.identification.mpdag import Bucket
from pybridge.identification.pairs import Pairs
from pybridge.linear.many_effects import Flow, fit_buckets, standard_errors
from pybridge.linear.regressions import LinearData

_TREATMENTS_AT_ONCE = 64  # keeps a flow's influences in cache


def estimate_pairs(
    data: LinearData,
    graph: Graph,
    pairs: Pairs,
    bucket_of: Mapping[str, Bucket],
    outcomes: Sequence[str],
    se: str | None,
) -> pd.DataFrame:
    """Return a row for each treatment (or each contrast of a discrete one) and each other outcome."""
    design, wanted = data.design, frozenset(outcomes)
    fits = fit_buckets(data, list(dict.fromkeys(bucket_of.values())), wanted)
    active = graph.in_order(source for source, carriers in pairs.carriers.items() if carriers)
    flows = []
    for start in range(0, len(active), _TREATMENTS_AT_ONCE):
        some = active[start : start + _TREATMENTS_AT_ONCE]
        carriers = graph.in_order(set[str]().union(*(pairs.carriers[source] for source in some)))
        flows.append(Flow(data, fits, list(dict.fromkeys(bucket_of[node] for node in carriers)), some, wanted))

    # A matrix has a line for each term and a place for each outcome.
    terms = [(source, column) for source in pairs.open for column in design.span.get(source, [-1])]
    place = {name: j for j, name in enumerate(outcomes)}
    line_of, place_of = np.zeros((2, len(design.labels) + 1), dtype=np.intp)
    line_of[[column for _, column in terms]] = np.arange(len(terms))
    for name in wanted.intersection(bucket_of):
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
