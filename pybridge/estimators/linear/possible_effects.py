"""The table of the effects that a partly known graph leaves possible."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from pybridge.arrays import Array
from pybridge.estimators.finish import TableDraft, shown_df
from pybridge.estimators.linear.flow_errors import tabulate
from pybridge.estimators.linear.flows import Flow, fit_buckets
from pybridge.estimators.linear.slope_estimates import beyond_regression
from pybridge.estimators.linear.terms import findings, slope_terms
from pybridge.estimators.task import Task
from pybridge.identification.enumeration import effect_cases
from pybridge.identification.mpdag import obstacle_to_regression
from pybridge.identification.verdict import decide
from pybridge.models.panels import LinearData
from pybridge.progress import steps


@dataclass(frozen=True, kw_only=True)
class CasesTask(Task):
    limit: int


def possible_effects(task: CasesTask) -> TableDraft:
    """Estimate each case by G-regression. A treatment with no path has the effect 0 exactly."""
    query, outcome = task.query, task.query.only_outcome
    if edge := obstacle_to_regression(query):
        decide(query).require()
        raise beyond_regression(edge)
    cases, outcomes = effect_cases(query, task.limit), frozenset([outcome])
    buckets = list(dict.fromkeys(bucket for case in cases for bucket in case.buckets))
    data = LinearData(task.data, [b.parents + b.members for b in buckets] or [(outcome,)], task.rows, query.treatment)
    data.design.require_quantity(outcome, "outcome")
    fits = fit_buckets(data, buckets, outcomes)
    flows = [Flow(data, fits, case.buckets, query.treatment, outcomes) for case in steps(cases, "case")]

    terms = slope_terms(data, query.treatment)
    values, errors, uncertainty = tabulate(data, flows, task.se, terms, range(len(cases)), len(cases))
    names = [t.label if len(data.design.span.get(t.treatment, ())) > 1 else t.treatment for t in terms]
    lay_out = partial(_with_df, names, outcome, [case.text for case in cases], values)
    said = findings(data, [outcome], treatment=list(query.treatment))
    said["notes"] += [
        f"The column {name!r} is the effect of {t.label}." for name, t in zip(names, terms) if name != t.label
    ]
    return TableDraft(errors=errors, lay_out=lay_out, se=task.se, uncertainty=uncertainty, **said)


def _with_df(
    terms: Sequence[str], outcome: str, assumes: Sequence[str], values: Array, errors: Array, df: Array
) -> pd.DataFrame:
    """`attrs["df"]` has each term's fewest degrees of freedom, and `attrs["df_by_case"]` each case's own."""
    frame = effect_table(terms, outcome, assumes, values, errors)
    frame.attrs["df"] = shown_df(df.min(axis=1).tolist())
    if frame.attrs["df"] is not None and len(assumes) > 1:
        frame.attrs["df_by_case"] = dict(zip(assumes, map(shown_df, df.T.tolist())))
    return frame


def effect_table(
    terms: Sequence[str], outcome: str, assumes: Sequence[str], values: Array, errors: Array
) -> pd.DataFrame:
    """Lay out a row for each case. The treatments keep their names; a clashing column gets a trailing underscore."""
    names = list(terms)
    for name in (*(f"std_error_{term}" for term in terms), "assumes"):
        while name in names:
            name += "_"
        names.append(name)
    frame = pd.DataFrame(dict(zip(names, (*values, *errors.reshape(values.shape, order="F"), assumes))))
    frame.attrs.update(pybridge="possible_effects", terms=list(terms), outcome=outcome)
    return frame
