"""The table of single effects for many pairs, sharing the bucket regressions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.estimators.finish import TableDraft, shown_df
from pybridge.estimators.linear.flow_errors import tabulate
from pybridge.estimators.linear.flows import Backflow, Flow, fit_buckets
from pybridge.estimators.linear.level_effects import LevelEffects, absorbing_treatment, level_errors
from pybridge.estimators.linear.slope_estimates import beyond_regression
from pybridge.estimators.linear.terms import SlopeTerm, findings, slope_terms
from pybridge.estimators.task import Task
from pybridge.graph.names import edge_text
from pybridge.graph.walks import reach
from pybridge.identification.mpdag import Bucket
from pybridge.identification.pairs import Pairs
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.absorbing import Absorbed
from pybridge.models.panels import Fit, LinearData
from pybridge.progress import steps

_TREATMENTS_AT_ONCE = 64  # keeps a flow's influences in cache


def total_effects(task: Task) -> TableDraft:
    """Estimate the effect of each of the query's treatments, on its own, on each of its outcomes."""
    graph, outcomes = task.query.graph, task.query.outcome
    if graph.has_blocks:
        raise beyond_regression(edge_text(graph.undirected[0], "--"))
    pairs = Pairs(graph, task.query.treatment, outcomes)
    for node in pairs.bucket_of:
        if graph.siblings[node]:
            raise beyond_regression(edge_text((min(graph.siblings[node]), node), "<->"))
    groups = [bucket.parents + bucket.members for bucket in pairs.buckets(pairs.bucket_of)] or [outcomes[:1]]
    data, absorbed = absorbing_treatment(task, groups, pairs.open, lambda name: pairs.carriers([name]))
    responses = pairs.outcomes.intersection(pairs.bucket_of)
    fits = fit_buckets(data, pairs.buckets(pairs.bucket_of), pairs.outcomes)
    flows, terms = _flows(data, pairs, fits, task.se), slope_terms(data, pairs.open)

    place = {name: j for j, name in enumerate(outcomes)}
    place_of = np.zeros(len(data.spread), dtype=np.intp)
    for name in responses:
        place_of[data.design.span[name].start] = place[name]
    places = (place_of[flow.targets] for flow in flows)
    values, errors, uncertainty = tabulate(data, flows, task.se, terms, places, len(outcomes))
    if absorbed and (effects := _by_level(data, pairs, fits, absorbed)):
        cells = np.ix_(
            [i for i, term in enumerate(terms) if term.treatment == absorbed.name], [place[y] for y in effects]
        )
        values[cells] = np.transpose([one.slopes for one in effects.values()])
        if task.se:
            uncertainty = uncertainty or Uncertainty(np.zeros((0, 0)), np.full(values.shape, np.inf))
            variances, df, _ = level_errors(data, [*effects.values()])
            errors[cells] = np.sqrt(np.maximum(variances, 0)).reshape(len(effects), -1).T
            np.asarray(uncertainty.df)[cells] = np.asarray(df).reshape(len(effects), -1).T
    lay_out = partial(_pair_table, pairs, terms, place, values)
    said = findings(data, [name for name in outcomes if name in pairs.bucket_of], pybridge="total_effects")
    return TableDraft(errors=errors, lay_out=lay_out, se=task.se, uncertainty=uncertainty, **said)


def _by_level(data: LinearData, pairs: Pairs, fits: dict[Bucket, Fit], absorbed: Absorbed) -> dict[str, LevelEffects]:
    """The effects of an absorbed treatment on each outcome that it reaches."""
    later, found = pairs.carriers([absorbed.name]), {}
    for outcome in sorted((later & pairs.outcomes) - pairs.open[absorbed.name]):
        way = pairs.buckets(reach([outcome], pairs.graph.parents, within=later))
        found[outcome] = LevelEffects(data, absorbed, [fits[bucket] for bucket in way], outcome)
    return found


def _pair_table(
    pairs: Pairs, terms: list[SlopeTerm], place: dict[str, int], values: Array, errors: Array, df: Array
) -> pd.DataFrame:
    """A row for each treatment (or each contrast of a discrete one) and each other outcome.

    `attrs["df"]` has the fewest degrees of freedom among each treatment's (or contrast's) effects.
    """
    identified, listed = np.ones((2, *values.shape), dtype=bool)
    for i, term in enumerate(terms):
        if unidentified := pairs.open[term.treatment]:
            identified[i, [place[name] for name in unidentified]] = False
        if term.treatment in place:
            listed[i, place[term.treatment]] = False
    values[~identified] = errors[~identified] = np.nan
    rows, places = np.nonzero(listed)
    columns = {
        "treatment": pd.Index([term.treatment for term in terms]).take(rows),
        "outcome": pd.Index(list(place)).take(places),
        "identified": identified[listed],
        "estimate": values[listed],
        "std_error": errors[listed],
    }
    if any(term.label != term.treatment for term in terms):
        columns["term"] = pd.Index([term.label for term in terms]).take(rows)
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["df"] = shown_df(np.where(identified, df, np.inf).min(axis=1, initial=np.inf).tolist())
    return frame


def _flows(data: LinearData, pairs: Pairs, fits: dict[Bucket, Fit], se: str | None) -> Sequence[Flow | Backflow]:
    """Start from the outcomes if they are few, and else from the treatments."""
    sources = pairs.graph.in_order(source for source in pairs.open if data.design.span.get(source))
    targets = sorted(pairs.outcomes.intersection(pairs.bucket_of))
    if se != "model" and 8 * len(targets) < len(sources):
        leading = (reach([target], pairs.graph.parents, within=pairs.bucket_of) for target in targets)
        return [
            Backflow(data, [fits[b] for b in pairs.buckets(nodes)], sources, y) for y, nodes in zip(targets, leading)
        ]
    batches = (sources[start : start + _TREATMENTS_AT_ONCE] for start in range(0, len(sources), _TREATMENTS_AT_ONCE))
    return [
        Flow(data, fits, pairs.buckets(pairs.carriers(some)), some, pairs.outcomes)
        for some in steps(batches, "set of treatments")
    ]
