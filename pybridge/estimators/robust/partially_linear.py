"""The partially linear model: regress what the confounders leave of the outcome on what they leave of the treatment.

Its slope is a weighted average of the true ones, and the usual coefficient under a linear model.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import DataError, listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.remarks import remarked
from pybridge.estimators.robust.arms import whom_asked
from pybridge.estimators.robust.coded_levels import treated_clusters
from pybridge.estimators.robust.curve_basis import CurveBasis, crossed, kronecker
from pybridge.estimators.robust.engine import Regression, got
from pybridge.estimators.robust.equations import Equation, Solved
from pybridge.estimators.robust.nuisances import Fits, Learning
from pybridge.estimators.robust.residuals import filled_outcome, outcome_model, residual_beside
from pybridge.estimators.robust.robust_analysis import Analysis, FittedMeans
from pybridge.estimators.robust.small_levels import Within, lost_freedom, row_chance
from pybridge.estimators.robust.subgroups import Subgroups
from pybridge.estimators.robust.weight_checks import check_dose, gaps_in_overlap
from pybridge.remedies import Option, say

_LITTLE_LEFT = 0.02  # of the treatment's variance
_NONE_LEFT = 1e-6


@dataclass(frozen=True)
class PartiallyLinear:
    """`model` names the outcome, the confounders and the treatments. Numbers among those have their `centres`.

    A number that has one of the `curves` enters by its splines. The effect may follow a trend in each of the
    `modifiers`, whose means are 0 in the population that `member` marks.
    """

    model: Regression
    treatments: Sequence[Variable]
    centres: Mapping[str, float]
    groups: Subgroups
    within: Within | None
    has_formula: bool
    curves: Mapping[str, CurveBasis]
    modifiers: Sequence[Array] = ()
    member: Array | None = None
    all_levels: bool = False
    """Whether a trend carries the effect to the levels of `within` in which the treatment does not vary."""

    def columns(self, values: Mapping[str, Array]) -> list[Array]:
        """Each number and each level but the first, with the products of a level and another treatment."""
        columns: list[Array] = []
        numbers: list[Array] = []
        for v in self.treatments:
            if v.name in self.curves:
                numbers += [*self.curves[v.name](values[v.name]).T[1:]]
            elif v.continuous:
                numbers.append(values[v.name] - self.centres[v.name])
            else:
                own = [1.0 * (values[v.name] == level) for level in range(1, len(v.levels))]
                columns += [*own, *(earlier * new for earlier in columns for new in own)]
        return [*numbers, *columns, *(number * level for number in numbers for level in columns)]

    def residuals(self, fits: Fits) -> tuple[Array, Array, Array]:
        """The treatments' columns, what the confounders leave of those, and what they leave of the outcome."""
        adjusted, names = self.model.history, [v.name for v in self.treatments]
        columns = self.columns({name: fits.column(name) for name in names})
        columns += [column * modifier for modifier in self.modifiers for column in columns]
        rests = []
        for i, column in enumerate(columns):
            if not self.curves and (len(columns) == len(self.centres) or len(columns) == 1):
                column, model = fits.column(names[i]), Regression(names[i], adjusted)
            else:
                model = Regression(", ".join(names), adjusted, after=i + 1)
            rests.append(self._residual(fits, model, column))
        outcome, x, left_of_x = filled_outcome(fits, self.model), np.array(columns).T, np.array(rests).T
        if self.has_formula:  # it holds the treatment, which is set to its own prediction
            expected = {name: fits.column(name) - rest for name, rest in zip(self.centres, rests)}
            left = outcome - fits.mean(self.model, fits.column(self.model.of), expected)
        else:
            model = Regression(self.model.of, adjusted)
            left = residual_beside(fits, model, outcome, x, left_of_x, partial(self._residual, fits))
        return x, left_of_x, left

    def _residual(self, fits: Fits, model: Regression, values: Array) -> Array:
        if not self.within:
            return values - fits.mean(model, values, {})
        assert isinstance(fits, Learning)  # small levels are never thinned
        return self.within.residual(fits, model, values)

    def equations(self, fits: Fits) -> list[Equation]:
        """The slopes, then the mean of each column, of the outcome and of each modifier; each for every group."""
        columns, rests, outcome = self.residuals(fits)
        x, readout = self.groups.basis(fits), self.groups.readout
        return [
            Equation(crossed(rests, x), outcome, kronecker(np.eye(rests.shape[1]), readout)),
            *(Equation(x, column, readout, self.member, noisy=False) for column in columns.T),
            Equation(x, filled_outcome(fits, self.model), readout, self.member),
            *(Equation(x, modifier, readout, self.member, noisy=False) for modifier in self.modifiers),
        ]

    def means(self, solved: Solved, settings: Array, jacobian: Array) -> FittedMeans:
        """A modifier's mean is 0, but its error counts."""
        groups, count, width = len(self.groups.labels), len(self.modifiers), settings.shape[1]
        values = solved.values[: len(solved.values) - count * groups]
        found = linear_means(solved, values, np.pad(settings, ((0, 0), (0, count * width))))
        trends = values.reshape(-1, groups)[width : width * (count + 1)].T.reshape(groups, count, width)
        extra = [np.kron(settings @ own.T, group) for own, group in zip(trends, np.eye(groups))]
        loadings = np.concatenate([found.loadings, extra], axis=2)
        return FittedMeans(solved, loadings, np.pad(found.parameters, (0, count * groups)), jacobian)


def partially_linear(analysis: Analysis, within: str | None = None) -> PartiallyLinear:
    task = analysis.task
    treatments = [analysis.variables[name] for name in task.acting]
    centres = {v.name: analysis.typical(v.name)[0] for v in treatments if v.continuous}
    model = outcome_model(analysis.outcome, task.adjusted, task.acting, analysis.lost_outcomes)
    fits, bent = analysis.learning, centres if within and task.question.contrast.names_values else ()
    each = analysis.sample.n / 4 / len(analysis.groups.labels)
    curves = {name: CurveBasis.of(fits.column(name), fits.rows.full_weights, each) for name in bent}
    has_formula = analysis.outcome in task.learners.formulas
    fits.sparse = None  # outcomes that are filled in from their level's own mean would hide the slope's error
    levels = Within.of(fits, within, task.adjusted) if within else None
    found = PartiallyLinear(model, treatments, centres, analysis.groups, levels, has_formula, curves)
    one_arm_each = len(treatments) == 1 and not centres and task.question.population.whom != "overlap"
    return _for_population(analysis, found, levels) if levels and one_arm_each else found


def _for_population(analysis: Analysis, model: PartiallyLinear, within: Within) -> PartiallyLinear:
    """The rows compared differ from those asked about only in their chances of treatment, so follow trends in those."""
    fits, whom = analysis.learning, whom_asked(analysis, analysis.comparison())
    name, others = analysis.task.acting[0], tuple(v for v in analysis.task.adjusted if v not in within.names)
    treated, modifiers = np.asarray(fits.column(name) > 0, float), []
    member = np.sum([got(fits, arm) for arm in whom.arms] or [np.ones(len(treated))], axis=0)
    if whom.arms and within.can_reach(chance := within.level_chance(treated, fits.observations), treated, member):
        modifiers.append(chance)
    all_levels = bool(modifiers)
    if others and within.can_reach(chance := row_chance(fits, name, treated, others), treated, member):
        modifiers.append(chance)
    x, roots = analysis.groups.basis(fits), np.sqrt(within.weights * member)
    centred = [m - x @ np.linalg.lstsq(x * roots[:, None], m * roots)[0] for m in modifiers]
    return replace(model, modifiers=centred, member=member, all_levels=all_levels)


def compare_slopes(analysis: Analysis, within: str | None) -> Draft:
    """With `within`, rows are compared only with others at the same level of that confounder."""
    model, comparison, task = partially_linear(analysis, within), analysis.comparison(), analysis.task
    columns, rests, _ = model.residuals(analysis.learning)
    warnings = check_variation(analysis, columns, rests)
    solved = Solved(analysis.learning, model.equations)
    settings = {name: np.array([s[name] for s in comparison.interventions], float) for name in task.acting}
    widening = np.ones(len(solved.values))
    if model.within:
        units = treated_clusters(analysis.learning, task.acting[0])
        factor = lost_freedom(analysis.learning, *model.within.names, units=units)
        widening[: columns.shape[1] * len(analysis.groups.labels)] = factor
    means = model.means(solved, np.array(model.columns(settings)).T, np.diag(widening))
    draft = analysis.draft("doubly robust regression (partially linear)", comparison, means)
    draft.warnings += warnings + (gaps_in_overlap(analysis) if task.question.population.whom == "all" else [])
    check_dose(analysis, columns[:, 0], rests[:, 0], None, draft)
    if within:
        note = "each counts by how much the treatment varies in it"
        if model.all_levels:
            note = "it is taken to follow a straight line in their chance of treatment"
        else:
            whom = whom if (whom := task.question.population.whom) in ("treated", "untreated") else "rows"
            remarked(task, draft, f"the {whom} at those levels of {within} in which the treatment varies")
        draft.notes.append(
            f"{within} has few rows for each level, so rows are compared only within a level. If the effect differs "
            f"between levels, {note}."
        )
    if model.curves:
        draft.notes.append(f"Assumed: the curve in {listing(model.curves)} has one shape at all levels of {within}.")
    elif model.centres and task.question.contrast.names_values:
        draft.notes.append(f"Assumed: the outcome is linear in {listing(model.centres)}.")
    elif len(task.acting) == 1 and model.centres:
        average = "If the effect is not a straight line, this is an average slope; "
        draft.notes.append(say(average, Option("at"), " gives the curve."))
    return draft


def linear_means(solved: Solved, values: Array, settings: Array, jacobian: Array | None = None) -> FittedMeans:
    """E Y(a) = the outcome's mean + slopes · (a − the treatments' mean).

    `values` are the slopes, the treatments' means and the outcome's, each for every group.
    """
    count = settings.shape[1]
    table = values.reshape(2 * count + 1, -1)
    loadings = []
    for group, own in zip(np.eye(table.shape[1]), table.T):
        fixed = np.tile([*-own[:count], 1], (len(settings), 1))
        loadings.append(np.kron(np.hstack([settings - own[count:-1], fixed]), group))
    parameters = table.copy()
    parameters[count:-1] = 0  # the loadings hold these means already; only their errors are still to count
    return FittedMeans(solved, np.array(loadings), parameters.ravel(), jacobian)


def check_variation(analysis: Analysis, columns: Array, rests: Array) -> list[str]:
    weights, names = analysis.learning.rows.weights, listing(analysis.task.acting)
    spread = np.average((columns - np.average(columns, 0, weights)) ** 2, 0, weights)
    left = float((np.average(rests**2, 0, weights) / np.where(spread > 0, spread, 1)).min())
    if left < _NONE_LEFT:
        raise DataError(
            f"Positivity fails: {names} is collinear with the confounders {listing(analysis.task.adjusted)}, so their "
            "effects cannot be told apart. Check the graph, or add rows in which it varies by itself."
        )
    if left < _LITTLE_LEFT:
        return [f"Poor overlap: the confounders predict all but {left:.2%} of the variance of {names}."]
    return []
