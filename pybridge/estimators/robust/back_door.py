"""Adjustment, by the doubly robust estimator that suits the treatments."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from math import prod

from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.arms import adjustment_plans, compare_arms
from pybridge.estimators.robust.cell_means import MAX_CELLS
from pybridge.estimators.robust.doses import (
    MAX_JOINT,
    compare_doses,
    few_doses,
    require_observed_range,
)
from pybridge.estimators.robust.levels_and_slopes import compare_levels_and_slopes
from pybridge.estimators.robust.partially_linear import compare_slopes
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.weight_checks import check_weights
from pybridge.estimators.task import RobustTask
from pybridge.remedies import Option, say


def doubly_robust(task: RobustTask) -> Draft:
    if task.by_cells:
        with suppress(DataError):  # a cell that the formula needs is empty
            return _cell_frequencies(task)
    analysis, whom = Analysis(task), task.question.population.whom
    if task.question.contrast.names_values and not task.learners.formulas:
        take_doses_as_levels(analysis)
    numbers = [name for name in task.acting if analysis.variables[name].continuous]
    if numbers and whom != "all":
        raise QueryError(
            Option("population", whom),
            f" needs a treatment with levels, and {listing(numbers)} is continuous. Leave it out, or name the levels "
            "as such with ",
            say(Option("discrete", numbers), "."),
        )
    within = analysis.sparse
    if within and whom in ("treated", "untreated") and len(task.acting) > 1:
        raise DataError(
            f"{within!r} has so few rows for each level that the joint effect among the {whom} cannot be freed of "
            "its confounding. Merge levels, or compare rows within each level by ",
            say(Option("population", "overlap"), "."),
        )
    for name in numbers if task.question.contrast.names_values else ():
        require_observed_range(analysis, name)
    if numbers and not within and len(task.acting) <= MAX_JOINT:
        if task.question.contrast.names_values:
            return compare_doses(analysis)
        if len(numbers) < len(task.acting):
            return compare_levels_and_slopes(analysis)
    return compare_slopes(analysis, within) if numbers or within else compare_arms(analysis)


def take_doses_as_levels(analysis: Analysis) -> None:
    contrast = analysis.task.question.contrast
    for name in analysis.task.acting:
        variable = analysis.variables[name]
        if variable.continuous and (doses := few_doses(analysis, name)) is not None:
            named = [*contrast.at, *(side[name] for side in (contrast.high, contrast.low) if side)]
            if all(variable.value_of(dose) in doses for dose in named):
                analysis.variables[name] = Variable(name, "discrete", tuple(doses.tolist()))
                analysis.learning.cut(analysis.variables[name], name, doses[:-1])


def _cell_frequencies(task: RobustTask) -> Draft:
    from pybridge.estimators.parametric import cell_frequencies

    assert task.by_cells
    draft = cell_frequencies(task.by_cells)
    if prod(len(task.variables[name].levels) for name in (*task.acting, *task.adjusted)) <= MAX_CELLS:
        analysis = Analysis(replace(task, learners=task.learners._replace(full_cell=0)))
        plans = adjustment_plans(analysis, analysis.comparison())
        check_weights(analysis, list(dict.fromkeys(plans)), draft, warn=False)
        if analysis.groups.exact:
            size = round(float(analysis.groups.sizes(analysis.learning)[0]))
            draft.facts = {**draft.facts, "subgroup_n": dict.fromkeys(draft.terms, size)}
    return draft
