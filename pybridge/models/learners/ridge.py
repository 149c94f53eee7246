"""A generalised ridge regression with one penalty for each term, set by empirical Bayes (MacKay 1992)."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.learners.features import Grouping, Table, Term, width
from pybridge.models.learners.links import Link, Logit
from pybridge.models.learners.normal_equations import NO_LEVELS, Equations, Levels, Solution
from pybridge.progress import tick

_MAX_STEPS = 25
_NEGLIGIBLE = 0.2  # a change in the fit, in units of one coefficient's sampling variance
EXACT = 1e-10  # the dispersion of a standardised target that is fitted without error


@dataclass(frozen=True)
class Training:
    """The rows that teach a model. `unit_weights` are the weights of one observation in each."""

    values: Array
    target: Array
    weights: Array
    unit_weights: Array
    clusters: Index | None
    link: Link
    offset: Array
    grouping: Grouping | None = None

    @cached_property
    def levels(self) -> Levels:
        return levels_of(self.grouping, self.values)

    @cached_property
    def observations(self) -> float:
        """Kish's effective number of them."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.unit_weights))

    def take(self, rows: Index, scale: Array) -> Training:
        """Some of the rows, with their weights multiplied by `scale`."""
        return replace(
            self,
            values=np.asfortranarray(self.values[rows]),
            target=self.target[rows],
            weights=self.weights[rows] * scale,
            unit_weights=self.unit_weights[rows] * scale,
            clusters=None if self.clusters is None else self.clusters[rows],
            offset=self.offset[rows],
        )

    def dispersion(self, mean: Array, freedom: float) -> float:
        """The variance of a score over its information, after so many degrees of `freedom` were fitted."""
        variance = self.link.variance(mean)
        squares = variance
        if not isinstance(self.link, Logit):
            squares = (self.target - mean) ** 2 / max(1 - freedom / self.observations, 0.05)
        return max(float((self.weights * self.unit_weights) @ squares / (self.weights @ variance)), EXACT)

    def design_effect(self, scores: Array) -> float:
        """How many times clusters raise the variance of the sums of the columns of `scores`, which are weighted."""
        if self.clusters is None:
            return 1.0
        sums = Levels(self.clusters, int(self.clusters.max()) + 1).sums(scores)
        copies = np.divide(self.weights, self.unit_weights, out=np.ones(len(scores)), where=self.weights > 0)
        return max(float((sums**2).sum() / ((scores**2).sum(axis=1) @ (1 / copies) + 1e-300)), 1.0)


def levels_of(grouping: Grouping | None, values: Array) -> Levels:
    return Levels(grouping.codes(values), len(grouping.levels) + 1) if grouping else NO_LEVELS


class Penalised(NamedTuple):
    """A term and its penalty. `caution` multiplies the penalty that the data suggest, and 0 leaves the term free."""

    term: Term
    penalty: float = 1.0
    caution: float = 1.0
    optional: bool = False


class Ridge:
    """The fit of `terms`, whose columns are `x`. The first term is the intercept.

    The absorbed levels' penalty comes last in `penalties`.
    """

    def __init__(
        self,
        training: Training,
        terms: Sequence[Penalised],
        x: Array,
        levels: Penalised,
        start: Solution | None = None,
    ) -> None:
        self.training, self.x, self._terms = training, x, [*terms, levels]
        self._widths = np.array([width(term.term) for term in terms])
        self._caution = np.array([term.caution for term in self._terms])
        total = float(training.weights.sum())
        self._limits = max(training.link.least_penalty, 1e-8 * total), 1e6 * total
        self.penalties = np.clip([term.penalty * bool(term.caution) for term in self._terms], *self._limits)
        self._term_freedom = np.zeros(len(self._terms))
        self._iterate(start)

    @property
    def terms(self) -> list[Penalised]:
        return [term._replace(penalty=penalty) for term, penalty in zip(self._terms[:-1], self.penalties.tolist())]

    @property
    def levels(self) -> Penalised:
        return self._terms[-1]._replace(penalty=float(self.penalties[-1]))

    def coefficients_by_term(self) -> list[tuple[Term, Array]]:
        parts = np.split(self.solution.coefficients, np.cumsum(self._widths[:-1]))
        return [(term.term, part) for term, part in zip(self._terms, parts)]

    @property
    def freedom(self) -> float:
        return float(self._term_freedom.sum())

    @property
    def level_freedom(self) -> float:
        return float(self._term_freedom[-1])

    @property
    def misfit(self) -> float:
        return float(self.training.weights @ (self.training.target - self.mean) ** 2)

    def extended(self, added: Sequence[Penalised], table: Table) -> Ridge:
        """Fit again with more terms, and without the optional ones that have shrunk to nothing."""
        kept = [not term.optional or freedom > 0.3 for term, freedom in zip(self.terms, self._term_freedom.tolist())]
        terms = [*(term for term, keep in zip(self.terms, kept) if keep), *added]
        start = self.solution._replace(coefficients=self.solution.coefficients[np.repeat(kept, self._widths)])
        return Ridge(self.training, terms, table.matrix([term.term for term in terms]), self.levels, start)

    def relaxed(self, shares: Sequence[float]) -> Ridge:
        """The fit with only these `shares` of the penalties."""
        other = copy(self)
        other.penalties = np.clip(self.penalties * shares, *self._limits)
        other._iterate(self.solution, fixed=True)
        return other

    def solve(self, equations: Equations) -> Solution:
        return equations.solve(np.repeat(self.penalties[:-1], self._widths), self.penalties[-1])

    @cached_property
    def whitened(self) -> Array:
        """The columns, times the roots of the working weights."""
        return self.x if (self.working_weights == 1).all() else self.x * np.sqrt(self.working_weights)[:, None]

    @cached_property
    def gradient(self) -> Array:
        """What is left of the penalised score of each column, which is 0 at the exact optimum."""
        scores = self.training.weights * (self.training.target - self.mean)
        left = scores @ self.x - np.repeat(self.penalties[:-1], self._widths) * self.solution.coefficients
        by_level = self.training.levels.sums(scores[:, None])[:, 0] - self.penalties[-1] * self.solution.effects
        return np.asarray(left - by_level @ self.solution.level_means)

    def _iterate(self, start: Solution | None, fixed: bool = False) -> None:
        rows, linear = self.training, type(self.training.link) is Link
        coefficients, effects = np.zeros(self.x.shape[1]), np.zeros(rows.levels.size)
        if start:
            coefficients[: len(start.coefficients)], effects = start.coefficients, start.effects
        else:
            coefficients[0] = rows.link.start(float(np.average(rows.target, weights=rows.weights)))
        self._move(self.x @ coefficients + rows.levels.spread(effects) + rows.offset)
        for step in range(_MAX_STEPS):
            tick("learning a model")
            if not (linear and (step or fixed)):
                self._linearise()
            self.solution = self.solve(self.equations)
            for _ in range(0 if fixed or not (step or linear or start) else 2):
                if linear:
                    self._move(self.solution.predictor(self.x, rows.levels) + rows.offset)
                self._learn_penalties()
                self.solution = self.solve(self.equations)
            eta = self.solution.predictor(self.x, rows.levels) + rows.offset
            change = self.working_weights @ (eta - self.eta) ** 2
            if linear:
                self._move(eta)
            else:
                self._descend(coefficients, effects, eta)
            coefficients, effects = self.solution[:2]
            if change < _NEGLIGIBLE * self.dispersion and (step or linear or start):
                break

    def _linearise(self) -> None:
        """Set up Newton's step. Its weights are kept, so that they always match the solution's inverse."""
        rows = self.training
        self.variance = rows.link.variance(self.mean)
        self.working_weights: Array = rows.weights * self.variance
        self.working_moments = self.working_weights * (self.eta - rows.offset) + rows.weights * (
            rows.target - self.mean
        )
        self.equations = Equations.of(self.x, self.working_weights, self.working_moments, rows.levels)

    def _move(self, eta: Array) -> None:
        self.eta, self.mean = eta, self.training.link.mean(eta)
        self.dispersion = self.training.dispersion(self.mean, self.freedom)

    def _descend(self, coefficients: Array, effects: Array, eta: Array) -> None:
        """Halve Newton's step until it lowers the penalised deviance."""
        reached, new = self._deviance(coefficients, effects, self.eta), self.solution
        for _ in range(30):
            if self._deviance(new.coefficients, new.effects, eta) <= reached + 1e-6 * self.dispersion:
                break
            new = new._replace(coefficients=(new.coefficients + coefficients) / 2, effects=(new.effects + effects) / 2)
            eta = (eta + self.eta) / 2
        self.solution = new
        self._move(eta)

    def _deviance(self, coefficients: Array, effects: Array, eta: Array) -> float:
        rows = self.training
        misfit = rows.weights @ (rows.link.cumulant(eta) - rows.target * eta)
        return float(2 * misfit + self.penalties @ self._by_term(coefficients**2, float(effects @ effects)))

    def _by_term(self, columns: Array, levels: float) -> Array:
        return np.append(np.add.reduceat(columns, np.cumsum(self._widths) - self._widths), levels)

    def _learn_penalties(self) -> None:
        """Set each penalty to the dispersion, times the term's degrees of freedom, over its squared coefficients."""
        coefficients, effects, inverse, means, precision = self.solution
        variances = self._by_term(inverse.diagonal(), (1 / precision).sum() + np.vdot(means @ inverse, means))
        freedom = np.maximum(np.append(self._widths, len(effects)) - self.penalties * variances, 1e-9)
        sizes = self._by_term(coefficients**2, float(effects @ effects))
        self._term_freedom = freedom
        self.penalties = np.clip(self._caution * self.dispersion * freedom / (sizes + 1e-30), *self._limits)
