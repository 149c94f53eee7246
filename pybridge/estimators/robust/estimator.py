"""Adjustment, by the doubly robust estimator that suits the treatments."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from math import prod

from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.analysis import Analysis
from pybridge.estimators.robust.arms import adjustment_plans, compare_arms
from pybridge.estimators.robust.cell_means import MAX_CELLS
from pybridge.estimators.robust.doses import compare_doses, few_doses
from pybridge.estimators.robust.partially_linear import compare_slopes
from pybridge.estimators.robust.weight_checks import check_weights
from pybridge.estimators.task import RobustTask
from pybridge.remedies import Option, say

_MANY_LEVELS = 20


def doubly_robust(task: RobustTask) -> Draft:
    if task.by_cells:
        with suppress(DataError):  # a cell that the formula needs is empty
            return _cell_frequencies(task)
    analysis, whom = Analysis(task), task.question.population.whom
    if task.question.contrast.names_values and not task.learners.formulas:
        _take_doses_as_levels(analysis)
    numbers = [name for name in task.acting if analysis.variables[name].continuous]
    if numbers and whom != "all":
        raise QueryError(
            Option("population", whom),
            f" needs a treatment with levels, and {listing(numbers)} is continuous. Leave it out, or name the levels "
            "as such with ",
            say(Option("discrete", numbers), "."),
        )
    sparse = sparse_confounder(analysis)
    if numbers and len(task.acting) == 1 and task.question.contrast.names_values and not sparse:
        return compare_doses(analysis)
    if numbers or (sparse and whom in ("all", "overlap")):
        return compare_slopes(analysis, sparse)
    draft = compare_arms(analysis)
    if sparse:
        draft.warnings.append(
            say(
                f"{sparse} has too few rows for each level to be adjusted for in full among the {whom}. ",
                *(Option("population", "overlap"), " compares rows only within a level."),
            )
        )
    return draft


def sparse_confounder(analysis: Analysis) -> str | None:
    """The confounder whose levels have so few rows each that a penalty on them would leave confounding behind.

    That bias falls with the square of the rows in a level, and the standard error with the root of all rows.
    """
    task, n = analysis.task, analysis.sample.n
    levels, name = max(((len(analysis.variables[name].levels), name) for name in task.adjusted), default=(0, ""))
    sparse = levels >= _MANY_LEVELS and n / levels < max(20, 3 * n**0.25)
    return name if sparse and not task.learners.formulas else None


def _take_doses_as_levels(analysis: Analysis) -> None:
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
