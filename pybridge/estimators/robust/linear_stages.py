"""Natural effects where each stage is linear in the treatment: the difference method.

The treatment's slope given the history of a group is the part of its effect that enters at that group or later. So a
group's own part is the difference of two slopes. With least squares, this equals the product of coefficients.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.variables import Variable
from pybridge.diagnostics.model_fit import misfit_warnings
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.curve_basis import crossed, kronecker
from pybridge.estimators.robust.equations import Equation, Solved, added
from pybridge.estimators.robust.line_tests import line_test
from pybridge.estimators.robust.nuisances import Fits, Learning
from pybridge.estimators.robust.partially_linear import linear_means
from pybridge.estimators.robust.residuals import partialled, residual
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.subgroups import Subgroups
from pybridge.estimators.robust.weight_checks import check_dose
from pybridge.estimators.staged_tasks import MediationTask
from pybridge.models.absorbing import with_many_levels
from pybridge.models.design import Design, side_by_side
from pybridge.models.learners.normal_equations import Levels
from pybridge.questions.comparison import Comparison


@dataclass(frozen=True)
class _Stages:
    """Without `flexible`, each stage is linear in its history too. Numbers are taken from their `centres`."""

    treatment: str
    outcome: str
    histories: Sequence[tuple[str, ...]]
    variables: Mapping[str, Variable]
    centres: Mapping[str, float]
    groups: Subgroups
    flexible: bool
    absorbed: str | None = None
    """A confounder with many levels. In place of its indicators, columns are centred by their `cell_means`."""
    cell_means: Mapping[str, Array] | None = None

    def columns(self, name: str, values: Array) -> Array:
        return Design([self.variables[name]]).expand(values[:, None] - self.centres.get(name, 0))

    def regression(self, fits: Fits, history: tuple[str, ...]) -> tuple[Array, Array]:
        """The predictors, which start with the treatment's columns, and the response."""
        if self.flexible:
            return partialled(fits, self.outcome, (self.treatment,), history)
        names = [name for name in (self.treatment, *history, self.outcome) if name != self.absorbed]
        x = [self.columns(name, fits.column(name)) for name in names]
        if self.cell_means:
            cells = self._cells(fits)
            x = [columns - self.cell_means[name][cells] for name, columns in zip(names, x)]
        return side_by_side(*x[:-1], np.ones((fits.rows.size, 1))), x[-1][:, 0]

    def absorbing(self, learning: Learning, name: str) -> _Stages:
        stages = replace(self, absorbed=name)
        names = sorted({self.treatment, self.outcome}.union(*self.histories) - {name})
        sums = partial(stages._cell_sums, names, learning.on_blocks())
        weights, *totals = sums(learning.rows) if learning.whole else learning.sample.fold(sums, added)
        return replace(stages, cell_means={v: x / np.where(weights > 0, weights, 1) for v, x in zip(names, totals)})

    def _cells(self, fits: Fits) -> Index:
        """Each row's level within its subgroup. The rows outside all subgroups come first."""
        assert self.absorbed
        group = self.groups.members(fits) @ np.arange(1, len(self.groups.labels) + 1)
        return np.asarray(group * len(self.variables[self.absorbed].levels) + fits.column(self.absorbed), np.intp)

    def _cell_sums(self, names: Sequence[str], fits_of: Callable[[Rows], Fits], rows: Rows) -> list[Array]:
        assert self.absorbed
        fits, size = fits_of(rows), (len(self.groups.labels) + 1) * len(self.variables[self.absorbed].levels)
        cells = Levels(self._cells(fits), size)
        tables = [np.ones((rows.size, 1)), *(self.columns(name, fits.column(name)) for name in names)]
        return [cells.sums(x, rows.full_weights) for x in tables]

    def equations(self, fits: Fits) -> list[Equation]:
        """Each stage's slopes, then the mean of each of the treatment's columns, then the outcome's."""
        basis, readout, equations = self.groups.basis(fits), self.groups.readout, []
        treatment = self.columns(self.treatment, fits.column(self.treatment))
        for x, y in (self.regression(fits, history) for history in self.histories):
            equations.append(Equation(crossed(x, basis), y, kronecker(np.eye(treatment.shape[1], x.shape[1]), readout)))
        equations += [Equation(basis, column, readout, noisy=False) for column in treatment.T]
        return [*equations, Equation(basis, fits.column(self.outcome), readout)]


def linear_draft(
    analysis: Analysis,
    task: MediationTask,
    comparison: Comparison,
    settings: Sequence[Mapping[str, Mapping[str, float]]],
) -> Draft:
    """For each of the comparison's interventions, `settings` has the treatment's level in each kind of group."""
    fits, (name,), analysis.lost_outcomes = analysis.learning, task.acting, False
    centres = {n: float(fits.column(n).mean()) for n, variable in analysis.variables.items() if variable.continuous}
    histories = [group.history for group in task.groups]
    stages = _Stages(
        name, analysis.outcome, histories, analysis.variables, centres, analysis.groups, not task.parametric
    )
    wide = with_many_levels(analysis.variables[name] for name in histories[0])
    if task.parametric and wide and not analysis.groups.smoothed:
        stages = stages.absorbing(fits, wide[0].name)
    solved = Solved(fits, stages.equations)

    moved = [k for k, group in enumerate(task.groups) if group.levels[name] != "own"]
    levels = [np.array([setting[task.groups[k].levels[name]][name] for setting in settings], float) for k in moved]
    columns, count = side_by_side(*(stages.columns(name, each) for each in levels)), len(histories)
    width, differences = columns.shape[1] // len(moved), (np.eye(count) - np.eye(count, k=1))[moved]
    linear_map = np.zeros((2 * columns.shape[1] + 1, (count + 1) * width + 1))
    linear_map[: columns.shape[1], : count * width] = np.kron(differences, np.eye(width))
    linear_map[columns.shape[1] : -1, count * width : -1] = np.tile(np.eye(width), (len(moved), 1))
    linear_map[-1, -1] = 1
    jacobian = kronecker(linear_map, np.eye(len(analysis.groups.labels)))
    means = linear_means(solved, jacobian @ solved.values, columns, jacobian)

    method = "linear regressions" if task.parametric else "doubly robust regressions (partially linear)"
    draft = analysis.draft(method, comparison, means)
    _check_fit(analysis, stages, draft)
    if stages.flexible:
        check_dose(analysis, fits.column(name), residual(fits, name, histories[0]), None, draft)
    return draft


def _check_fit(analysis: Analysis, stages: _Stages, draft: Draft) -> None:
    name, tests = stages.treatment, {}
    for history in stages.histories:
        x, y = stages.regression(analysis.learning, history)
        if (p := line_test(analysis, x, y, [name, *history[::-1]])) is not None:
            tests[f"{stages.outcome} ~ {' + '.join([name, *history])}"] = p
    draft.facts = {**draft.facts, "fit_tests": tests}
    draft.warnings += misfit_warnings(tests, has_terms=False)
    linear = f"the outcome is linear in {name}, with one slope for all values of the mediators"
    draft.notes.append(f"Assumed: {linear if stages.flexible else 'linear models without interactions'}.")
