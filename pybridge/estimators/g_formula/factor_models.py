"""Formulas without a quotient of sums on mixed data, by a generalised linear model for each factor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil, prod
from typing import Any

import numpy as np

from pybridge import progress
from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import take_rows
from pybridge.data.sample import Sample
from pybridge.diagnostics.model_fit import MOST_TESTED, TESTED_ROWS, lack_of_fit
from pybridge.errors import DataError, QueryError, listing, suggestion
from pybridge.estimators.g_formula import branching
from pybridge.estimators.g_formula.factor_errors import errors_of_means
from pybridge.graph.core import Graph
from pybridge.graph.names import quoted
from pybridge.identification.factorization import Factorization
from pybridge.identification.program import Copy, Draw, unroll
from pybridge.inference.bootstrap import seed_sequence
from pybridge.inference.held_out import Regression
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.absorbing import with_many_levels
from pybridge.models.factors import Factor, LevelFactor, NormalFactor
from pybridge.models.predictors import FormulaTerms, MainEffects, stands_alone

_JOINT_LEVELS = 8  # a discrete block with no more levels than this is one multinomial model
_MOST_CLASSES = 12  # of a response whose model absorbs a variable: each level costs their square
_CHUNK = 32_768  # branches at a time
_PILOT_ROWS = 40
_FEWEST_ROWS = 10  # that carry the weight, when an effect of the treatment is given
_FIRST_ROUNDS, _MOST_ROUNDS = 8, 200


class FactorModels:
    """The fitted factors of a formula. `given` holds the subgroup's values, and `models` the user's formulas."""

    def __init__(
        self, sample: Sample, graph: Graph, effect: Factorization, given: Mapping[str, float], models: Mapping[str, str]
    ) -> None:
        self._sample, self._models = sample, models
        self.rows = sample.collect()
        self._outcome = Copy(effect.outcome[0])
        self._outcomes = self.rows.values[:, sample.column[self._outcome.name]]
        self._origin = float(self._outcomes[0])  # taken off before summing, so that a large mean loses no digits
        self._subgroup = {name: value for name, value in given.items() if not sample.variables[name].continuous}
        program = unroll(effect, graph, modelled=given.keys() - self._subgroup.keys())
        self._observed = program.observed
        self._pinned = {Copy(name): given[name] for name in effect.given if name in effect.affected}
        self._averaged = np.flatnonzero(self._matching([c.name for c in self._observed if c == Copy(c.name)]))
        self._fitted_on: list[Index] = []
        self.descriptions: dict[str, str] = {}
        self.warnings: list[str] = []
        self._steps = steps = [self._fit(part) for draw in program.draws for part in self._split(draw)]
        for name in models.keys() - {copy.name for step in steps for copy in step.draw.of}:
            if name not in effect.variables:
                raise QueryError(
                    f"The formula has no factor for {name!r} to model. {suggestion(name, effect.variables)}"
                )
            self.warnings.append(f"The model for {name!r} is not used: the formula needs none for it.")

    def _split(self, draw: Draw) -> Iterator[Draw]:
        """Write a block as one model for each variable, discrete ones first, by the chain rule."""
        variables = self._sample.variables
        members = sorted(draw.of, key=lambda copy: variables[copy.name].continuous)
        discrete = [copy for copy in members if not variables[copy.name].continuous]
        joint = prod(len(variables[copy.name].levels) for copy in discrete) <= _JOINT_LEVELS
        first = max(len(discrete), 1) if joint and self._models.keys().isdisjoint(c.name for c in discrete) else 1
        yield Draw(tuple(members[:first]), draw.given)
        for i in range(first, len(members)):
            yield Draw((members[i],), (*draw.given, *members[:i]))

    def _matching(self, names: Sequence[str]) -> Mask:
        """The rows that are in the subgroup, as far as `names` say."""
        inside = np.ones(self.rows.size, bool)
        for name in self._subgroup.keys() & names:
            inside &= self.rows.values[:, self._sample.column[name]] == self._subgroup[name]
        if not inside.any():
            raise DataError(f"Positivity fails: no row has the given values of {listing(self._subgroup)} together.")
        return inside

    def _fit(self, draw: Draw) -> branching.Step:
        """Fit one factor. Without a formula it is fitted within the subgroup, so that the effect can differ there."""
        sample, name = self._sample, ", ".join(copy.name for copy in draw.of)
        formula = self._models.get(name)
        within = [] if formula else [c.name for c in draw.given if c == Copy(c.name) and c.name in self._subgroup]
        draw = draw._replace(given=tuple(copy for copy in draw.given if copy.name not in within))
        self._fitted_on.append(np.flatnonzero(self._matching(within)))
        rows = self.rows.take(self._fitted_on[-1]) if within else self.rows
        variables = [sample.variables[copy.name] for copy in draw.given]
        text = formula or " + ".join(quoted(variable.name) for variable in variables) or "1"
        classes = prod(len(sample.variables[copy.name].levels) for copy in draw.of)
        many, names = with_many_levels(variables) if classes <= _MOST_CLASSES else [], [v.name for v in variables]
        absorbed = next((v.name for v in many if not formula or stands_alone(formula, v.name, names)), None)
        draw = draw._replace(given=tuple(sorted(draw.given, key=lambda copy: copy.name == absorbed)))
        parents, response = (
            rows.values[:, [sample.column[c.name] for c in copies]] for copies in (draw.given, draw.of)
        )
        variables = [variable for variable in variables if variable.name != absorbed]
        terms = (
            FormulaTerms(variables, name, formula, parents[:, : len(variables)], absorbed)
            if formula
            else MainEffects(variables)
        )
        kind: type[Factor] = NormalFactor if sample.variables[draw.of[0].name].continuous else LevelFactor
        n = float(rows.full_weights.sum()) if sample.counted else rows.size
        factor = kind(name, terms, parents, rows.full_weights, n, absorbed).fit(response)

        where = ", within the subgroup" if within else ""
        left = ", ".join(quoted(copy.name) for copy in draw.of)
        self.descriptions[name] = f"{left} ~ {text} ({factor.family.name}{where})"
        if terms.omitted:
            self.warnings.append(
                f"The model for {name!r} leaves out {listing(terms.omitted)}, which the graph asks for."
            )
        if factor.separated:
            self.warnings.append(
                f"The model for {name!r} predicts {factor.separated:,} rows perfectly, so errors may be too small."
            )
        return branching.Step(draw, factor)

    def fit_tests(self) -> dict[str, float]:
        """The p-value of each model's lack of fit, where there is something to test."""
        found, sample = {}, self._sample
        for step, fitted in list(zip(self._steps, self._fitted_on))[-MOST_TESTED:]:
            some = np.random.default_rng(0).choice(len(fitted), min(len(fitted), TESTED_ROWS), replace=False)
            rows, p_values = self.rows.take(fitted[some]), []
            inputs = [(sample.variables[c.name], rows.values[:, sample.column[c.name]]) for c in step.draw.given]
            for k in range(min(step.factor.residuals.shape[1], _MOST_CLASSES)):
                x, residuals, levels, precision, _ = step.factor.regression(k)
                rest = (None if part is None else part[some] for part in (levels, precision))
                regression = Regression(take_rows(x, some), residuals[some], *rest)  # type: ignore[arg-type]
                p_values.append(lack_of_fit(regression, inputs, rows, sample.counted))
            if tested := [p for p in p_values if p is not None]:
                found[step.factor.name] = min(min(tested) * len(tested), 1.0)
        return found

    def means(
        self, settings: Sequence[Mapping[str, float]], seed: Any
    ) -> tuple[Array, Callable[[Array], Uncertainty], float | None]:
        """Return the outcome's mean under each setting, the errors of any combinations, and the Monte Carlo share."""
        root = seed_sequence(seed)
        steps = self._plan(settings, root)
        if all(step.ways for step in steps):
            exact = [self._round(steps, self._averaged, setting, root) for setting in progress.steps(settings, "mean")]
            return self._means(exact) + self._origin, partial(self._uncertainty, exact, None), None

        # All settings share a round's random numbers, so that their differences are precise.
        copies = 2 * ceil(_CHUNK / 4 / len(self._averaged))
        total: list[branching.Totals] = []
        ratios: list[list[float]] = []
        wanted, weights = _FIRST_ROUNDS, self.rows.full_weights[self._averaged]
        while True:
            for child in progress.steps(root.spawn(wanted - len(ratios)), "Monte Carlo round"):
                latest = [self._round(steps, self._averaged, setting, child, copies) for setting in settings]
                ratios.append([float(np.divide(*(t.by_row @ weights))) for t in latest])
                total = list(map(_add, total, latest)) if total else latest
            means, uncertainty = self._means(total), self._uncertainty(total, None, np.eye(len(total)))
            noise = np.atleast_2d(np.cov(ratios, rowvar=False)) / len(ratios)
            relative = _largest_ratio(noise, uncertainty.covariance)
            if relative <= 0.1 or wanted == _MOST_ROUNDS:
                return means + self._origin, partial(self._uncertainty, total, noise), relative
            wanted = min(ceil(wanted * (relative / 0.08) ** 2), _MOST_ROUNDS)

    def _plan(self, settings: Sequence[Mapping[str, float]], seed: np.random.SeedSequence) -> list[branching.Step]:
        few = self._averaged[:: ceil(len(self._averaged) / _PILOT_ROWS)]

        def pilot(steps: list[branching.Step]) -> Array:
            totals = [self._round(steps, few, setting, seed).by_row for setting in (settings[0], settings[-1])]
            return np.array([by_row[0] / max(by_row[1].mean(), 1e-300) for by_row in totals])

        # A hundredth of the standard error of the outcome's plain mean.
        tolerance = 0.01 * self._outcomes.std() / self._sample.n**0.5
        return branching.plan_branches(self._steps, self._pinned, len(self._averaged), pilot, tolerance)

    def _round(
        self,
        steps: list[branching.Step],
        chosen: Index,
        setting: Mapping[str, float],
        seed: np.random.SeedSequence,
        copies: int = 1,
    ) -> branching.Totals:
        """Run `copies` of each `chosen` row through the steps."""
        rng = np.random.default_rng(seed)
        size = max(_CHUNK // (copies * prod(step.ways or 1 for step in steps)), 1)
        by_row, gradients = [], [np.zeros(())] * len(steps)
        for first in progress.steps(range(0, len(chosen), size), "block of rows"):
            rows = self.rows.take(np.tile(chosen[first : first + size], copies))
            start = {Copy(name): np.full(rows.size, float(value)) for name, value in setting.items()}
            start |= {copy: rows.values[:, self._sample.column[copy.name]] for copy in self._observed}
            part = branching.run(
                steps, start, rows.full_weights / copies, self._pinned, self._outcome, self._origin, rng
            )
            by_row.append(part.by_row.reshape(2, copies, -1).mean(axis=1))
            gradients = [a + b for a, b in zip(gradients, part.gradients)]
        return branching.Totals(np.hstack(by_row), gradients)

    def _means(self, totals: list[branching.Totals]) -> Array:
        means, weights = np.zeros(len(totals)), self.rows.full_weights[self._averaged]
        for k, (by_row, _) in enumerate(totals):
            outcome, mass = by_row @ weights
            largest = by_row[1].max()
            if not largest > 0 or (
                self._pinned and (by_row[1] / largest).sum() < min(_FEWEST_ROWS, len(by_row[1]) / 4)
            ):
                raise DataError(
                    f"Positivity fails: under this treatment, hardly any rows would have the given value of "
                    f"{listing(copy.name for copy in self._pinned)}. Choose a less extreme one."
                )
            means[k] = outcome / mass
        return means

    def _uncertainty(self, totals: list[branching.Totals], noise: Array | None, combinations: Array) -> Uncertainty:
        factors = [(step.factor, fitted) for step, fitted in zip(self._steps, self._fitted_on)]
        found = errors_of_means(self._sample, self.rows, self._averaged, factors, totals, combinations)
        if noise is None:
            return found
        return found._replace(covariance=found.covariance + combinations @ noise @ combinations.T)


def _add(left: branching.Totals, right: branching.Totals) -> branching.Totals:
    return branching.Totals(left.by_row + right.by_row, [a + b for a, b in zip(left.gradients, right.gradients)])


def _largest_ratio(noise: Array, covariance: Array) -> float:
    """The largest ratio of Monte Carlo error to standard error, over the means and their differences."""

    def variances(matrix: Array) -> Array:
        own = matrix.diagonal()
        return np.append(own, own[:, None] + own - 2 * matrix)

    sampling = variances(covariance)
    matter = sampling > 1e-12 * sampling.max()
    return float(np.sqrt(np.max(variances(noise)[matter] / sampling[matter], initial=0)))
