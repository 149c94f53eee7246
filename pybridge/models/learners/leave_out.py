"""A ridge regression's predictions for rows that it has not seen: new ones, and each of its own, left out.

Leaving out is exact for the identity link, and one Newton step for the others (Rad and Maleki 2020).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import take_rows
from pybridge.models.basis import combine
from pybridge.models.learners.features import Grouping, Table, Term
from pybridge.models.learners.links import Link
from pybridge.models.learners.normal_equations import Equations, Levels, blocks
from pybridge.models.learners.ridge import Ridge

Effects = tuple[Grouping, Array]


@dataclass(frozen=True)
class RidgeModel:
    """The fit on all rows. `effects` are those of each variable with many levels."""

    terms: list[Term]
    coefficients: Array
    effects: list[Effects]
    link: Link

    def blocks(self, rows: int) -> list[slice]:
        return blocks(rows, len(self.coefficients) // 4)

    def level_effects(self, values: Array) -> Array | float:
        return sum((effects[grouping.codes(values)] for grouping, effects in self.effects), 0.0)

    def predictor(self, values: Array) -> Array:
        parts = [Table(values[rows]).matrix(self.terms) @ self.coefficients for rows in self.blocks(len(values))]
        return np.concatenate(parts) + self.level_effects(values)

    def predict(self, values: Array) -> Array:
        return self.link.predict(self.predictor(values))


class LeftOut:
    """Predicts each row of `fit` without one observation of it, or without all rows in its group of `groups`."""

    def __init__(self, fit: Ridge, groups: Index | None, earlier: list[Effects]) -> None:
        self._training, self._solution, self._groups = fit.training, fit.solution, groups
        rows = fit.training
        effects = [*earlier, (rows.grouping, fit.solution.effects)] if rows.grouping else earlier
        self.model = RidgeModel([term.term for term in fit.terms], fit.solution.coefficients, effects, rows.link)
        self.eta = self._leave_rows_out(fit) if groups is None else self._leave_groups_out(fit, groups)
        self.own = rows.link.predict(self.eta)

    def predict(self, values: Array) -> Array:
        """The predictions for the training rows with changed `values`."""
        return self.own if values is self._training.values else self.model.link.predict(self.predictor(values))

    def predictor(self, values: Array) -> Array:
        rows = self._training
        if values is rows.values:
            return self.eta
        eta, changed = self.eta.copy(), np.flatnonzero((values != rows.values).any(axis=1))
        for block in self.model.blocks(len(changed)):
            these = changed[block]
            new, old = take_rows(values, these), take_rows(rows.values, these)
            x = Table(old).matrix(self.model.terms)
            change = Table(new).matrix(self.model.terms)
            change -= x
            eta[these] += self.model.level_effects(new) - self.model.level_effects(old)
            if self._groups is None:  # each row's score pulls the coefficients, and leaving it out undoes that
                moved = np.flatnonzero(change.any(axis=0))
                pulls = combine(self._solution.centred(x, rows.levels.take(these)), self._solution.inverse[:, moved])
                eta[these] += change @ self.model.coefficients
                eta[these] -= np.einsum("ij,ij->i", change[:, moved], pulls) * self._scores[these]
            else:
                eta[these] += np.einsum("ij,ij->i", change, self._group_coefficients[self._groups[these]])
        return eta

    def pull(self, values: Array, factors: Array) -> Array:
        """How each row's target moves weighted sums of the other units' predictions. `factors` hold the weights."""
        rows, solution = self._training, self._solution
        x = Table(values).matrix(self.model.terms)
        mean = rows.link.predict(x @ self.model.coefficients + self.model.level_effects(values))
        x, factors = solution.centred(x, rows.levels), factors * rows.link.variance(mean)[:, None]
        found = self._directions @ (x.T @ factors)
        within = np.zeros(len(x)) + rows.levels.spread(1 / solution.level_precision)
        if rows.levels.size:
            found += within[:, None] * rows.levels.spread(rows.levels.sums(factors))
        if self._groups is None:
            one_copy = rows.unit_weights / np.maximum(rows.weights, 1e-300)
            found -= ((np.einsum("ij,ij->i", self._directions, x) + within) * one_copy)[:, None] * factors
        else:
            groups = Levels(self._groups, len(self._group_coefficients))
            for own, factor in zip(found.T, factors.T):
                own -= np.einsum("ij,ij->i", self._directions, groups.spread(groups.sums(x, factor)))
            if rows.levels.size:
                distinct, cells = np.unique(self._groups * rows.levels.size + rows.levels.codes, return_inverse=True)
                found -= within[:, None] * Levels(cells, len(distinct)).sums(factors)[cells]
        return np.asarray(found * (rows.weights > 0)[:, None])

    @cached_property
    def _directions(self) -> Array:
        x = Table(self._training.values).matrix(self.model.terms)
        return combine(self._solution.centred(x, self._training.levels), self._solution.inverse)

    def _leave_rows_out(self, fit: Ridge) -> Array:
        rows, solution = fit.training, fit.solution
        within = np.zeros(len(fit.eta)) + rows.levels.spread(1 / solution.level_precision)
        leverage, through_level = within.copy(), within.copy()
        for block in blocks(*fit.x.shape):
            x, levels = fit.x[block], rows.levels.take(block)
            centred = solution.centred(x, levels)
            direction = combine(centred, solution.inverse)
            leverage[block] += np.einsum("ij,ij->i", centred, direction)
            if levels.size:
                through_level[block] -= np.einsum("ij,ij->i", x - centred, direction)
        kept = np.maximum(1 - rows.unit_weights * fit.variance * leverage, 1e-9)
        self._scores = rows.unit_weights * (rows.target - fit.mean) / kept
        self.level_effects: Array = rows.levels.spread(solution.effects) - through_level * self._scores
        return np.asarray(fit.eta - leverage * self._scores)

    def _leave_groups_out(self, fit: Ridge, groups: Index) -> Array:
        rows = fit.training
        eta, self.level_effects = rows.offset.copy(), np.zeros(len(groups))
        self._group_coefficients = np.zeros((groups.max() + 1, fit.x.shape[1]))
        for group in np.unique(groups):
            held = np.flatnonzero(groups == group)
            x, levels = fit.x[held], rows.levels.take(held)
            rest = fit.solve(
                fit.equations.without(Equations.of(x, fit.working_weights[held], fit.working_moments[held], levels))
            )
            self._group_coefficients[group], self.level_effects[held] = rest.coefficients, levels.spread(rest.effects)
            eta[held] += rest.predictor(x, levels)
        return eta
