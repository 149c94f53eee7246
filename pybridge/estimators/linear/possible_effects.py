"""The table of the effects that a partly known graph leaves possible."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.estimators.linear.flow_errors import standard_errors
from pybridge.estimators.linear.flows import Flow, fit_buckets
from pybridge.identification.enumeration import Case
from pybridge.models.design import Design
from pybridge.models.panels import LinearData


def estimate_cases(
    data: LinearData, cases: Sequence[Case], treatment: Sequence[str], outcome: str, se: str | None
) -> pd.DataFrame:
    """Estimate each case by G-regression. A treatment with no path has the effect 0 exactly."""
    outcomes = frozenset([outcome])
    data.design.require_quantity(outcome, "outcome")
    fits = fit_buckets(data, list(dict.fromkeys(bucket for case in cases for bucket in case.buckets)), outcomes)
    flows = [Flow(data, fits, case.buckets, treatment, outcomes) for case in cases]
    terms: list[str] = []
    place = np.zeros(len(data.spread), dtype=np.intp)
    for name in treatment:
        for i, column in enumerate(data.design.span.get(name, ())):
            place[column] = len(terms) + i
        terms += column_names(data.design, name)
    values = np.zeros((len(cases), len(terms)))
    errors = np.full(values.shape, 0.0 if se else np.nan)
    for row, (flow, error) in enumerate(zip(flows, standard_errors(data, flows, se))):
        values[row, place[flow.sources]], errors[row, place[flow.sources]] = flow.slopes, error
    return effect_table(terms, values, errors, [case.text for case in cases])


def column_names(design: Design, treatment: str) -> list[str]:
    """A treatment's own name, or one name for each contrast if it has more than two levels."""
    span = design.span.get(treatment, ())
    return [design.labels[c] for c in span] if len(span) > 1 else [treatment]


def effect_table(terms: Sequence[str], values: Array, errors: Array, assumes: Sequence[str]) -> pd.DataFrame:
    """Lay out the table. The treatments keep their names; a clashing column gets a trailing underscore."""
    names = list(terms)
    for name in (*(f"std_error_{term}" for term in terms), "assumes"):
        while name in names:
            name += "_"
        names.append(name)
    frame = pd.DataFrame(dict(zip(names, (*values.T, *errors.T, assumes))))
    frame.attrs.update(pybridge="possible_effects", terms=list(terms))
    return frame
