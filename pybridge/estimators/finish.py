"""The last step of every estimator: guards, degrees of freedom, diagnostics and warnings."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Mask
from pybridge.data.sample import Sample
from pybridge.errors import PybridgeWarning, listing
from pybridge.graph.walks import reach
from pybridge.identification.formula import Formula
from pybridge.identification.verdict import Identification
from pybridge.inference.uncertainty import LARGE_SAMPLE, Uncertainty
from pybridge.progress import wipe
from pybridge.questions.query import Query
from pybridge.results.estimates import Diagnostics, Estimate, inference_columns
from pybridge.results.frames import annotated

_AS_NORMAL = 1e9  # degrees of freedom; JSON has no infinity
_SILENT = ContextVar("silent", default=False)


@dataclass(kw_only=True)
class Findings:
    """What any estimator says beside its numbers. `facts` are diagnostics of its own."""

    n: float | None
    se: str | None
    uncertainty: Uncertainty | None = None
    """Its degrees of freedom are the terms'."""
    sample: Sample | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class MeansDraft:
    """The outcome's mean under each intervention of `index`. `df` is as in `Uncertainty`."""

    index: pd.Index[Any]
    values: Array
    covariance: Array
    df: Array | float | None = None


@dataclass(kw_only=True)
class Draft(Findings):
    """An `Estimate` to be."""

    method: str
    treatment: tuple[str, ...]
    outcome: str
    terms: Sequence[str]
    values: Array
    covariance: Array
    basis: Identification | Formula | None = None
    query: Query | None = None
    """With it, a term to which the graph gives no path is said to be so, and has no interval."""
    varied: Sequence[Collection[str]] = ()
    """For each term, the treatments that it varies. By default, all."""
    scale: str = "difference"
    means: MeansDraft | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    by_error: Mapping[str, Callable[[Array], pd.DataFrame]] = field(default_factory=dict)
    """Further tables, each made from the terms' final standard errors."""


@dataclass(kw_only=True)
class TableDraft(Findings):
    """More estimates than have a joint covariance. `errors` and their `df` have a row for each term."""

    errors: Array
    lay_out: Callable[[Array, Array], pd.DataFrame]
    """Takes the final errors and degrees of freedom, which are infinite for the normal distribution."""


def finish(draft: Draft | TableDraft) -> Estimate | pd.DataFrame:
    """Return the result that the user gets, and raise its warnings."""
    result = _table(draft) if isinstance(draft, TableDraft) else _estimate(draft)
    for message in draft.warnings:
        warn(message)
    return result


def _estimate(draft: Draft) -> Estimate:
    covariance, df = draft.covariance, _freedom(draft, draft.uncertainty and draft.uncertainty.df, len(draft.terms))
    alone = [term for term, x in zip(draft.terms, df) if x != x]
    if alone:
        draft.warnings.append(_carried_alone(draft, listing(alone)))
    pathless = _pathless(draft)
    if alone or any(pathless):
        lost: Mask = np.isnan(df) | pathless
        covariance = np.where(lost[:, None] | lost, np.nan, covariance)
        df = [inf if gone else x for x, gone in zip(df, lost)]
    if pathless and all(pathless):
        draft.se = None
    tables = draft.tables | ({"means": _means_table(draft, draft.means)} if draft.means else {})
    tables |= {name: lay_out(np.sqrt(covariance.diagonal())) for name, lay_out in draft.by_error.items()}
    return Estimate(
        terms=tuple(draft.terms),
        values=draft.values,
        covariance=covariance,
        n=draft.n,
        method=draft.method,
        treatment=draft.treatment,
        outcome=draft.outcome,
        basis=draft.basis,
        diagnostics=dict(_diagnostics(draft)),
        scale=draft.scale,
        df=shown_df(df),
        tables=tables,
    )


def _table(draft: TableDraft) -> pd.DataFrame:
    found = draft.uncertainty
    df = np.broadcast_to(inf if found is None or found.df is None else found.df, draft.errors.shape)
    if (alone := np.isnan(df)).any():
        draft.warnings.append(_carried_alone(draft, f"{alone.sum():,} of the estimates"))
    frame = draft.lay_out(np.where(alone, np.nan, draft.errors), np.where(df < _normal_from(draft), df, inf))
    return annotated(frame, _diagnostics(draft), n=draft.n)


def _normal_from(draft: Findings) -> float:
    return inf if draft.uncertainty and draft.uncertainty.clusters else LARGE_SAMPLE


def _freedom(draft: Findings, df: Array | float | None, count: int) -> list[float]:
    """Each estimate's degrees of freedom: infinite for the normal distribution, and NaN for no error."""
    each, large = df.tolist() if isinstance(df, np.ndarray) else [df or inf] * count, _normal_from(draft)
    return [inf if x >= large else x for x in each]


def shown_df(df: Sequence[float]) -> float | tuple[float, ...] | None:
    """As results hold them: None for the normal distribution, one number if all agree, or else one for each."""
    if not df or min(df) == inf:
        return None
    each = tuple(round(min(x, _AS_NORMAL), 6) for x in df)
    return each[0] if len(set(each)) == 1 else each


def _carried_alone(draft: Findings, what: str) -> str:
    unit = "cluster" if draft.uncertainty and draft.uncertainty.clusters else "row"
    return f"There is no standard error for {what}: a single {unit} carries the answer, and no other can check it."


def _pathless(draft: Draft) -> list[bool]:
    """Find the terms that are null by the graph alone, and say so."""
    query = draft.query
    if query is None:
        return [False] * len(draft.terms)
    graph = query.graph
    steps = (graph.parents,) if graph.partly_known else (graph.parents, graph.neighbors)
    leading = reach([*query.outcome, *query.given], *steps, avoid=query.treatment)
    idle = [a for a in query.treatment if leading.isdisjoint(graph.children[a])]
    idle = [a for a in idle if leading.isdisjoint(graph.neighbors[a])] if idle and not graph.partly_known else idle
    if query.given and isinstance(draft.basis, Formula):  # a treatment may reach only the given
        idle = [a for a in query.treatment if a in idle or a not in draft.basis.free]
    if not idle:
        return [False] * len(draft.terms)
    other = " that avoids the other treatments" * (len(query.treatment) > 1)
    null = 0 if draft.scale == "difference" else "ratio of 1"
    draft.notes.append(
        f"The graph has no causal path from {listing(idle)} to {draft.outcome!r}{other}. So the "
        f"{null} comes from the graph, not from the data, and has no interval."
    )
    return [set(names) <= set(idle) for names in draft.varied or [query.treatment] * len(draft.terms)]


@contextmanager
def without_warnings() -> Iterator[None]:
    """Results still list theirs. Unlike a warning filter, this leaves other threads alone."""
    token = _SILENT.set(True)
    try:
        yield
    finally:
        _SILENT.reset(token)


def warn(message: str) -> None:
    """Raise a `PybridgeWarning` at the user's own line."""
    if _SILENT.get():
        return
    wipe()
    level = 1
    while sys._getframe(level).f_globals.get("__name__", "").startswith("pybridge.") and sys._getframe(level).f_back:
        level += 1
    warnings.warn(PybridgeWarning(message), stacklevel=level + 1)


def _diagnostics(draft: Findings) -> Diagnostics:
    clusters = draft.uncertainty and draft.uncertainty.clusters
    said: Any = {"variables": {}, "dropped_rows": 0, **(draft.sample.diagnostics() if draft.sample else {})}
    said |= draft.facts
    said |= {"se": draft.se, "errors": f"{draft.se}, {clusters:,} clusters" if clusters and draft.se else draft.se}
    diagnostics: Diagnostics = said | {"notes": [*said.get("notes", []), *draft.notes], "warnings": draft.warnings}
    return diagnostics


def _means_table(draft: Draft, means: MeansDraft) -> pd.DataFrame:
    df = _freedom(draft, means.df, len(means.values))
    errors = np.where(np.isnan(df), np.nan, np.sqrt(np.maximum(means.covariance.diagonal(), 0)))
    columns = inference_columns(means.values, errors, shown_df([x if x == x else inf for x in df]))
    return pd.DataFrame({key: columns[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}, means.index)
