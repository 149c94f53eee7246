"""The terms of a least-squares estimator: one for each column of each treatment."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from pybridge.models.panels import LinearData


class SlopeTerm(NamedTuple):
    """`column` is of the design, or -1 for a treatment that is in no regression, and so has the effect 0."""

    treatment: str
    label: str
    column: int
    compared: list[tuple[str, int]]


def slope_terms(data: LinearData, treatment: Iterable[str]) -> list[SlopeTerm]:
    design, terms = data.design, []
    for name in treatment:
        discrete = name in design.span and not design.variables[name].continuous
        own = enumerate(design.span.get(name, ()), 1)
        found = [SlopeTerm(name, design.labels[c], c, [(name, 0), (name, k)] * discrete) for k, c in own]
        terms += found or [SlopeTerm(name, name, -1, [])]
    return terms


def findings(data: LinearData, terms: Iterable[SlopeTerm], **facts: Any) -> dict[str, Any]:
    """What every draft from `data` says of its rows and variables."""
    facts |= {} if data.sample else {"variables": dict.fromkeys(data.design.variables, "continuous")}
    return {"n": data.n, "sample": data.sample, "compared": [term.compared for term in terms], "facts": facts}
