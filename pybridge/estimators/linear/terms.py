"""The terms of a least-squares estimator: one for each column of each treatment."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from pybridge.data.variables import Variable
from pybridge.models.design import contrast_labels
from pybridge.models.panels import LinearData


class SlopeTerm(NamedTuple):
    """`column` is of the design, or -1 for a treatment that is absorbed, or in no regression and so without effect."""

    treatment: str
    label: str
    column: int


def slope_terms(data: LinearData, treatment: Iterable[str]) -> list[SlopeTerm]:
    design, terms = data.design, []
    for name in treatment:
        found = [SlopeTerm(name, design.labels[c], c) for c in design.span.get(name, ())]
        if not found and name in design.span:  # it is absorbed
            found = [SlopeTerm(name, label, -1) for label in contrast_labels(design.variables[name])]
        terms += found or [SlopeTerm(name, name, -1)]
    return terms


def findings(data: LinearData, outcomes: Iterable[str], **facts: Any) -> dict[str, Any]:
    """What every draft from `data` says of its rows and variables."""
    variables = data.design.variables
    facts |= {} if data.sample else {"variables": dict.fromkeys(variables, "continuous")}
    two_levels = [variables[name] for name in outcomes if name in variables and len(variables[name].levels) == 2]
    return {"n": data.n, "sample": data.sample, "notes": [*map(_what_is_modelled, two_levels)], "facts": facts}


def _what_is_modelled(outcome: Variable) -> str:
    if outcome.kind == "binary" and outcome.levels[1] - outcome.levels[0] != 1:
        return f"The outcome {outcome.name} is used as a number, {outcome.label(0)} or {outcome.label(1)}."
    return f"The effect is on the probability of {outcome.name} = {outcome.label(1)}, by a linear model."
