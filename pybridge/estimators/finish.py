"""The last step of every estimator: guards, degrees of freedom, diagnostics and warnings."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.sample import Sample
from pybridge.errors import PybridgeWarning
from pybridge.identification.formula import Formula
from pybridge.identification.verdict import Identification
from pybridge.inference.sandwich import Uncertainty
from pybridge.inference.support import Level, Support
from pybridge.results.estimates import Diagnostics, Estimate, inference_columns
from pybridge.results.frames import annotated


@dataclass(kw_only=True)
class Findings:
    """What any estimator says beside its numbers. `facts` are diagnostics of its own."""

    n: float | None
    se: str | None
    uncertainty: Uncertainty | None = None
    sample: Sample | None = None
    compared: Sequence[Sequence[Level]] = ()
    """For each term, the levels of discrete treatments that it compares."""
    subgroup: Mapping[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class MeansDraft:
    """The outcome's mean under each intervention of `index`, which sets the `levels`."""

    index: pd.Index[Any]
    values: Array
    covariance: Array
    levels: Sequence[Sequence[Level]]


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
    scale: str = "difference"
    means: MeansDraft | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    by_error: Mapping[str, Callable[[Array], pd.DataFrame]] = field(default_factory=dict)
    """Further tables, each made from the terms' final standard errors."""


@dataclass(kw_only=True)
class TableDraft(Findings):
    """More estimates than have a joint covariance. `errors` has a row for each term, and `lay_out` takes them."""

    errors: Array
    lay_out: Callable[[Array], pd.DataFrame]


def finish(draft: Draft | TableDraft) -> Estimate | pd.DataFrame:
    """Return the result that the user gets, and raise its warnings."""
    df = draft.uncertainty.df if draft.uncertainty else None
    counted = draft.sample if draft.se in ("robust", "bootstrap") else None
    support = Support(counted, draft.compared, draft.subgroup, df)
    lost, term_df = support.limit(draft.compared)
    result: Estimate | pd.DataFrame
    if isinstance(draft, TableDraft):
        result = draft.lay_out(np.where(lost[:, None] & (draft.errors > 0), np.nan, draft.errors))
        diagnostics = _diagnostics(draft, support)
        annotated(result, diagnostics, n=draft.n, df=term_df)
    else:
        tables = draft.tables | ({"means": _means_table(draft.means, support)} if draft.means else {})
        covariance = np.where(lost[:, None] | lost, np.nan, draft.covariance) if lost.any() else draft.covariance
        tables |= {name: lay_out(np.sqrt(covariance.diagonal())) for name, lay_out in draft.by_error.items()}
        diagnostics = _diagnostics(draft, support)
        result = Estimate(
            terms=tuple(draft.terms),
            values=draft.values,
            covariance=covariance,
            n=draft.n,
            method=draft.method,
            treatment=draft.treatment,
            outcome=draft.outcome,
            basis=draft.basis,
            diagnostics=dict(diagnostics),
            scale=draft.scale,
            df=term_df,
            tables=tables,
        )
    for message in diagnostics["warnings"]:
        warn(message)
    return result


def warn(message: str) -> None:
    """Raise a `PybridgeWarning` at the user's own line."""
    level = 1
    while sys._getframe(level).f_globals.get("__name__", "").startswith("pybridge.") and sys._getframe(level).f_back:
        level += 1
    warnings.warn(PybridgeWarning(message), stacklevel=level + 1)


def _diagnostics(draft: Findings, support: Support) -> Diagnostics:
    clusters = draft.uncertainty and draft.uncertainty.clusters
    said: Any = {"variables": {}, "dropped_rows": 0, **(draft.sample.diagnostics() if draft.sample else {})}
    said |= draft.facts
    said |= {"se": draft.se, "errors": f"{draft.se}, {clusters:,} clusters" if clusters else draft.se}
    diagnostics: Diagnostics = said | {"notes": draft.notes, "warnings": draft.warnings + support.warnings}
    return diagnostics


def _means_table(means: MeansDraft, support: Support) -> pd.DataFrame:
    lost, freedom = support.limit(means.levels)
    errors = np.where(lost, np.nan, np.sqrt(np.maximum(means.covariance.diagonal(), 0)))
    columns = inference_columns(means.values, errors, freedom)
    return pd.DataFrame({key: columns[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}, means.index)
