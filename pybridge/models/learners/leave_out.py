"""A ridge regression's predictions for rows that it has not seen: new ones, and each of its own, left out.

Leaving out is exact for the identity link, and one Newton step for the others (Rad and Maleki 2020).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.basis import combine
from pybridge.models.learners.equations import Equations, blocks
from pybridge.models.learners.features import Grouping, Table, Term, width
from pybridge.models.learners.links import Link
from pybridge.models.learners.ridge import Ridge

Effects = tuple[Grouping, Array]
_KEPT_CELLS = 6_000_000


@dataclass(frozen=True)
class RidgeModel:
    """The fit on all rows. `effects` are those of each variable with many levels."""

    terms: list[Term]
    coefficients: Array
    effects: list[Effects]
    link: Link

    def matrices(self, values: Array) -> Iterator[tuple[slice, Array]]:
        for rows in blocks(len(values), sum(map(width, self.terms)) // 4):
            yield rows, Table(values[rows]).matrix(self.terms)

    def predictor(self, values: Array) -> Array:
        eta = np.concatenate([x @ self.coefficients for _, x in self.matrices(values)])
        return np.asarray(eta + sum(effects[grouping.codes(values)] for grouping, effects in self.effects))

    def predict(self, values: Array) -> Array:
        return self.link.predict(self.predictor(values))


class LeftOut:
    """Predicts each row of `fit` without one observation of it, or without all rows in its group of `groups`."""

    def __init__(self, fit: Ridge, groups: Index | None, earlier: list[Effects]) -> None:
        self._training, self._solution, self._groups = fit.training, fit.solution, groups
        self._kept_pulls: dict[int, Array] = {}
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
        eta = self.level_effects + rows.offset
        for grouping, effects in self.model.effects:
            if (values[:, grouping.column] != rows.values[:, grouping.column]).any():
                eta += effects[grouping.codes(values)] - effects[grouping.codes(rows.values)]
        for block, x in self.model.matrices(values):
            if self._groups is None:
                eta[block] += x @ self.model.coefficients - np.einsum("ij,ij->i", x, self._pulls(block))
            else:
                eta[block] += np.einsum("ij,ij->i", x, self._group_coefficients[self._groups[block]])
        return eta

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

    def _pulls(self, block: slice) -> Array:
        """How far each row of a block pulls each coefficient. The first blocks' are kept."""
        if (pulls := self._kept_pulls.get(block.start)) is None:
            x = Table(self._training.values[block]).matrix(self.model.terms)
            pulls = combine(self._solution.centred(x, self._training.levels.take(block)), self._solution.inverse)
            pulls *= self._scores[block, None]
            if block.start * x.shape[1] < _KEPT_CELLS:
                self._kept_pulls[block.start] = pulls
        return pulls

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
