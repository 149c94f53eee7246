"""`bounds` on an effect that the graph identifies: they meet at the estimate."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybridge.data.covariance import Covariance
from pybridge.data.derived import DerivedSource
from pybridge.data.parts import Source
from pybridge.data.sources import MemorySource
from pybridge.estimators.confounded.coding import as_levels, needs_contrast, read_outcome
from pybridge.estimators.confounded.effect_bounds import BoundsTask
from pybridge.estimators.confounded.partialling import sample_of
from pybridge.graph.core import Graph
from pybridge.graph.text import Statements
from pybridge.results.bounded_effects import Bounds
from pybridge.results.estimates import Estimate


class Mean(NamedTuple):
    """The outcome whose mean is to be estimated, with `notes` on how it was made."""

    data: Source | Covariance
    graph: Graph
    outcome: str
    notes: list[str]


def as_mean(task: BoundsTask) -> Mean | None:
    """One level of the outcome becomes a column and a node of its own. None if the table cannot take a column."""
    graph, name = task.query.graph, task.query.only_outcome
    if task.outcome_level is None:
        return Mean(task.data, graph, name, [])
    if not isinstance(task.data, MemorySource):
        return None
    sample = sample_of(replace(task, rows=replace(task.rows, missing="drop")), [name])
    known = ~np.isnan(column := sample.with_gaps(name))
    variable, values = as_levels(sample.variables[name], column[known])
    codes = np.full(len(column), -1)
    codes[known] = read_outcome(variable, values, None, task.outcome_level).values
    new = f"{name} is {variable.label(variable.value_of(task.outcome_level))}"
    while new in task.data or new in graph.nodes:
        new += "'"
    renamed = {node: new if node == name else node for node in graph.nodes}
    said = Statements(graph.kind, list(renamed.values()))
    for a, symbol, b in graph.edges:
        said.add(renamed[a], symbol, renamed[b])
    data = DerivedSource(task.data, added={new: pd.Categorical.from_codes(codes, pd.Index([False, True]))})
    return Mean(data, Graph(**said.keywords()), new, sample.notes)


def point_bounds(estimate: Estimate, outcome: str, notes: list[str]) -> Bounds:
    if len(estimate.terms) > 1:
        raise needs_contrast()
    both, errors = np.repeat(estimate.values, 2), np.repeat(estimate.std_error.to_numpy(), 2)
    margins = {"bounds": both, "centres": both, "errors": errors, "df": estimate.df, "widest": math.inf}
    kept = "variables", "dropped_rows", "weights", "errors", "adjusted_for", "warnings"
    said = {key: estimate.diagnostics[key] for key in kept if key in estimate.diagnostics}
    said["notes"] = ["The graph identifies the effect, so the bounds meet.", *notes, *estimate.diagnostics["notes"]]
    names = estimate.terms[0], estimate.treatment, outcome, estimate.method
    return Bounds(float(both[0]), float(both[1]), True, *names, estimate.n, margins, said)
