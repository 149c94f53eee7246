"""The penalised models that the stack weighs: main effects, and main effects with the terms that the data support."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pybridge.arrays import Array
from pybridge.models.learners.agreement import agreement, grid
from pybridge.models.learners.boosting import Boosted, boost
from pybridge.models.learners.covariates import Covariate
from pybridge.models.learners.features import ByLevel, Feature, Grouping, Joined, Table, Term, width
from pybridge.models.learners.inputs import Inputs
from pybridge.models.learners.leave_out import Effects, LeftOut
from pybridge.models.learners.links import Link, Logit
from pybridge.models.learners.normal_equations import blocks
from pybridge.models.learners.patchwork import mended
from pybridge.models.learners.problem import Problem
from pybridge.models.learners.proposals import Proposer
from pybridge.models.learners.ridge import Penalised, Ridge, Training, levels_of
from pybridge.models.learners.selection import grow
from pybridge.models.learners.splines import Spline, spline_of_sum

_SEARCHED_ROWS, _SEARCHED_CELLS = 15_000, 1_000_000
_MAX_MODIFIERS, _MAX_USUAL = 400, 5
_LEAST_BOOSTED = 300
_RELIEF = 0.3  # the share of its penalty that a chosen term keeps


class Members:
    """The models of one `target` under one `link`. `plain` has main effects alone."""

    def __init__(self, problem: Problem, inputs: Inputs, target: Array, link: Link) -> None:
        self._problem, self._inputs, self._earlier = problem, inputs, list[Effects]()
        unit_weights = np.minimum(problem.weights, 1) if problem.folds.counted else problem.weights
        offset = np.zeros(len(target))
        self._rows = Training(
            problem.values, target, problem.weights, unit_weights, problem.folds.clusters, link, offset
        )
        lines = [c.line for c in inputs.others]
        for grouping in inputs.groupings[:-1]:  # one pass of backfitting
            self._rows = replace(self._rows, grouping=grouping)
            fitted = self._finish(self._main_effects(lines))
            self._rows = replace(self._rows, offset=self._rows.offset + fitted.level_effects)
            self._earlier = fitted.model.effects
        self._rows = replace(self._rows, grouping=inputs.groupings[-1] if inputs.groupings else None)
        self.effect_varies = self._cut_short = False
        self._leading: list[Covariate] = []
        self._fit = self._main_effects(lines)
        self.plain = self._finish(self._fit)
        if (raw := [c.raw for c in inputs.others]) != lines:  # an outlier may be a true point on the line
            left_out = self._finish(fit := self._main_effects(raw))
            if self.loss(left_out) < self.loss(self.plain):
                self._fit, self.plain = fit, left_out

    def loss(self, member: LeftOut | Boosted) -> float:
        return float(self._rows.weights @ (self._rows.target - member.own) ** 2)

    def flexible(self) -> LeftOut | None:
        """Search for further terms, on some of the rows if there are many, and fit them on all."""
        if not self._inputs.covariates:
            return None
        fit = self._search()
        treated = {f for c in self._inputs.treatments for f in (*c.sides, *c.shapes)}
        modifying = np.concatenate([b * (len(t) > 1 and bool(treated & {*t})) for t, b in fit.coefficients_by_term()])
        self.effect_varies = fit.working_weights @ (fit.x @ modifying) ** 2 > 0.5 * fit.misfit
        if len(fit.terms) == len(self._fit.terms):
            return None
        return self._finish(fit if fit.training is self._rows else self._refit(fit.terms, fit.levels, fit))

    def boosted(self, best: LeftOut) -> Boosted | None:
        """Boost the main effects if the search was cut short, or if like rows' residuals from `best` still agree."""
        rows = self._rows
        if (
            self._information() < _LEAST_BOOSTED * self._repeats(best)
            or len(self._leading) < 2
            or self.loss(best) < 1e-4 * len(rows.target)
        ):
            return None
        scores, folds = rows.weights * (rows.target - best.own), self._problem.folds
        if rows.clusters is None and (twins := self._inputs.twins()) is not None:
            # Trees would learn a repeated row from its copies, as in a bootstrap sample.
            scores, folds = np.bincount(twins, scores, len(scores)).astype(float), folds.with_clusters(twins)
        sizes = {min(size, len(self._leading)) for size in (2, 4, 8)}
        found = (agreement(scores, grid(self._leading[:size]), rows.clusters) for size in sizes)
        if not (self._cut_short or any(z > 3.5 and correlation > 0.03 for correlation, z in found)):
            return None
        return boost(self.plain, rows, [c.raw for c in self._inputs.covariates], folds, best.own)

    def _repeats(self, fit: LeftOut) -> float:
        """How many rows tell no more than one, because their clusters' residuals agree."""
        return self._rows.design_effect((self._rows.weights * (self._rows.target - fit.own))[:, None])

    def _search(self) -> Ridge:
        inputs, rows = self._inputs, self._searched_rows()
        table, terms = Table(rows.values), [*self._fit.terms, *self._modifiers()]
        fit = Ridge(rows, terms, table.matrix([term.term for term in terms]), self._fit.levels, self._fit.solution)
        proposer = Proposer(table, inputs.covariates, inputs.treatments, self._bent_sum(table, rows))
        fit, self._cut_short = mended(grow(fit, table, proposer), table, proposer, inputs.treatments)
        self._leading = [c for c in proposer.strongest(9) if c not in inputs.treatments]
        return fit

    def _main_effects(self, lines: Sequence[Feature]) -> Ridge:
        treatments = [c.raw for c in self._inputs.treatments if not c.ordered]
        free: list[Term] = [(), *((c.raw,) for c in self._inputs.treatments)]
        free += [pair for pair in combinations(treatments, 2) if width(pair) * 10 <= self._rows.observations]
        terms = [Penalised(term, caution=0) for term in free]
        levels = Penalised((), caution=float(self._problem.within is None))
        if lines:
            terms.append(Penalised((Joined(tuple(lines)),)))
        fit = self._refit(terms, levels)
        if lines and self._rows.clusters is not None:
            scores = self._rows.weights * (self._rows.target - fit.mean)
            caution = self._rows.design_effect(fit.x[:, -width(terms[-1].term) :] * scores[:, None])
            fit = Ridge(
                self._rows, [*fit.terms[:-1], fit.terms[-1]._replace(caution=caution)], fit.x, fit.levels, fit.solution
            )
        return fit

    def _refit(self, terms: Sequence[Penalised], levels: Penalised, start: Ridge | None = None) -> Ridge:
        values, plain = self._rows.values, [term.term for term in terms]
        x = np.empty((len(values), sum(map(width, plain))), order="F")
        for block in blocks(len(x), x.shape[1] // 4):
            Table(values[block]).matrix(plain, out=x[block])
        return Ridge(self._rows, terms, x, levels, start.solution if start else None)

    def _modifiers(self) -> list[Penalised]:
        """The terms that need no proof: a dose's curve, and each treatment times the main effects and its rates."""
        treatments, penalty = self._inputs.treatments, 0.01 * float(self._rows.weights.sum())
        terms: list[Term] = [(c.shapes[0],) for c in treatments if c.shapes]
        if self._inputs.others and treatments:
            products = [(c.line, *self._fit.terms[-1].term) for c in treatments]
            terms += products if sum(map(width, products)) <= _MAX_MODIFIERS else []
        for grouping in self._inputs.groupings:  # levels get no products, but confound only through the treatments
            for c in (c for c in treatments if c.line.width <= _MAX_USUAL):
                usual = self._usual(grouping, c.line)
                terms += [(usual,), (usual, c.line)]
        return [Penalised(term, penalty, self._fit.terms[-1].caution or 1.0) for term in terms]

    def _usual(self, grouping: Grouping, treatment: Feature) -> ByLevel:
        """The treatment's mean at each level, drawn towards the overall one as far as the level's size demands."""
        values, copies = self._problem.values, self._problem.folds.copies
        x, levels = Table(values)[treatment], levels_of(grouping, values)
        sizes = np.bincount(levels.codes, copies, levels.size)[:, None]
        means = levels.sums(x, copies) / np.maximum(sizes, 1e-300)
        within = copies @ (x - levels.spread(means)) ** 2 / max(copies.sum() - len(grouping.levels), 1) + 1e-9
        between = np.maximum(copies @ x**2 / copies.sum() - within, 0.01 * within)
        return ByLevel(grouping, means * sizes * np.sqrt(between) / (sizes * between + within))

    def _bent_sum(self, table: Table, rows: Training) -> list[Spline]:
        """A spline in the sum of the main effects, which mends a wrong link."""
        if len(self._inputs.others) < 2 or self._fit.freedom * 15 > self._information():
            return []
        (lines,), coefficients = self._fit.coefficients_by_term()[-1]
        spline = spline_of_sum(table, lines, coefficients, rows.weights)
        return [spline] if spline else []

    def _information(self) -> float:
        """The number of observations, which for a rare event is a few times that of the events."""
        share = float(np.average(self._rows.target, weights=self._rows.weights))
        return self._rows.observations * (4 * share * (1 - share) if isinstance(self._rows.link, Logit) else 1)

    def _finish(self, fit: Ridge) -> LeftOut:
        """Leave the rows out. A regression's main effects are first freed of their penalty, as far as the rows allow.

        A penalty leaves confounding behind, and where there are many rows for each coefficient it saves little.
        """
        if not self._problem.classes:
            mains, levels = sum(c.line.width for c in self._inputs.others), fit.training.levels.size
            shares = [_RELIEF] * len(fit.terms) + [min(4 * (mains + levels) / self._information(), 1) ** 2]
            if mains:  # they follow the free terms
                shares[sum(not term.caution for term in fit.terms)] = min(4 * mains / self._information(), 1) ** 2
            if fit.level_freedom**2 > 32 * levels and not isinstance(self._rows.link, Logit):  # they clearly differ
                shares[-1] = min(shares[-1], 0.01)
            fit = fit.relaxed(shares)
        return LeftOut(fit, self._problem.folds.groups, self._earlier)

    def _searched_rows(self) -> Training:
        """All rows, or a sample of them that keeps rare classes and rare treatments whole."""
        rows = self._rows
        most = int(np.clip(_SEARCHED_CELLS / len(self._inputs.covariates or [0]), 5_000, _SEARCHED_ROWS))
        if len(taught := np.flatnonzero(rows.weights)) <= most:
            return rows if len(taught) > 0.8 * len(rows.target) else rows.take(taught, np.ones(len(taught)))
        arms = [c.seen.codes for c in self._inputs.treatments if not c.ordered]
        by_class = isinstance(rows.link, Logit)
        strata = (
            rows.target.astype(np.intp)
            if by_class
            else arms[0]
            if len(arms) == 1
            else np.zeros(len(rows.target), np.intp)
        )
        sizes = np.bincount(strata, rows.weights > 0)
        chances = np.minimum(most * np.maximum(1 / sizes.sum(), 0.5 / len(sizes) / np.maximum(sizes, 1)), 1)[strata]
        kept = np.flatnonzero((self._problem.folds.random(1).random(len(strata)) < chances) & (rows.weights > 0))
        return rows.take(kept, chances.min() / chances[kept] if by_class else np.ones(len(kept)))
