"""Warnings that the data hold few rows like those that a comparison asks about."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.graph.core import Graph
from pybridge.graph.walks import reach
from pybridge.identification.formula import Formula, Probability
from pybridge.models.contract import Classifier
from pybridge.models.design import Design
from pybridge.models.families import Multinomial
from pybridge.models.glm import GLM

_ROWS = 5_000  # enough for a warning
_MOST_COEFFICIENTS = 300
_RARE = 1 / 25  # of a level's overall share
_MANY = 0.02


def overlap_warnings(
    sample: Sample,
    graph: Graph,
    kernel: Formula,
    asked: Mapping[str, Sequence[float]],
    given: Mapping[str, float],
    model: Classifier | None = None,
) -> Iterator[str]:
    """Check the values `asked` of a continuous variable against its range, and of others against the confounders.

    `model` gives the chance of each level. The default is logistic, with main effects.
    """
    terms = [term for term in kernel.subterms() if isinstance(term, Probability)]
    checks = {}
    for name, values in asked.items():
        later = reach([name], graph.children)
        confounders = sorted({v for term in terms if name in term.given for v in term.given} - later)
        if values and (confounders or sample.variables[name].continuous):
            checks[name] = confounders
    if not checks:
        return
    step = max(sample.tally.kept // _ROWS, 1)
    rows = Rows.join(sample.fold(partial(_thin, step), list.__iadd__))
    for name, level in given.items():
        if name in sample.column and not sample.variables[name].continuous:
            rows = rows.take(rows.values[:, sample.column[name]] == level)
    for name, confounders in checks.items() if rows.size else ():
        variable, own = sample.variables[name], rows.values[:, sample.column[name]]
        if variable.continuous:
            slack = np.ptp(own) * (0.2 if step > 1 else 1e-9)
            for value in asked[name]:
                if not own.min() - slack <= value <= own.max() + slack:
                    yield f"Poor overlap: {name} = {variable.label(value)} lies outside the observed range."
            continue
        for level, chance in _chances(sample, rows, name, confounders, model).items():
            rare = np.average(chance < _RARE * np.average(chance, weights=rows.weights), weights=rows.weights)
            if level in asked[name] and rare > _MANY:
                yield (
                    f"Poor overlap: for {rare:.0%} of the rows, {name} = {variable.label(level)} is very unlikely "
                    "given the confounders, so the estimate leans on few rows or on extrapolation."
                )


def _thin(step: int, rows: Rows) -> list[Rows]:
    return [rows.take(np.arange(0, rows.size, step))]


def _chances(
    sample: Sample, rows: Rows, name: str, confounders: list[str], model: Classifier | None
) -> dict[float, Array]:
    """Each row's chance of each level of the treatment."""
    levels, classes = np.unique(rows.values[:, sample.column[name]], return_inverse=True)
    variables = [sample.variables[v] for v in confounders]
    width = 1 + sum(max(len(variable.levels) - 1, 1) for variable in variables)
    if not 0 < (len(levels) - 1) * width <= _MOST_COEFFICIENTS:
        return {}
    design = Design(variables)
    x = design.expand(rows.values[:, [sample.column[v] for v in confounders]])
    model = GLM(Multinomial(len(levels)), design.labels, name) if model is None else model
    return dict(zip(levels.tolist(), model.fit(x, classes, sample_weight=rows.weights).predict_proba(x).T))
