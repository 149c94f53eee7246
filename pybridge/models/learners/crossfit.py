"""The two things that estimators ask of a learner: a regression, and the probabilities of a treatment's levels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybridge.arrays import Array, Mask
from pybridge.data.variables import Variable
from pybridge.errors import DataError
from pybridge.models.learners.folds import Folds
from pybridge.models.learners.problem import Described, Learned, Predictor, Problem
from pybridge.models.learners.stack import learn_stack
from pybridge.models.learners.supplied import Formula, learn_estimator, learn_formula
from pybridge.models.learners.threads import one_thread

LEARNING_ROWS = 100_000
"""A larger table's models are learned from this many of its rows, and predict the others."""

Setting = Mapping[str, float | Array]


class Fit:
    """A cross-fitted model. `model.predict(values)` serves new rows, and `description` says what was fitted."""

    def __init__(self, problem: Problem, learned: Learned) -> None:
        self._values, self._held_out = problem.values, learned.held_out
        self._column = {variable.name: i for i, variable in enumerate(problem.variables)}
        self.model, self.description = learned.model, learned.description
        self._pull, self._weights = learned.pull, problem.folds.weights
        self._target, self._taught = problem.target, problem.weights > 0

    def held_out(self, at: Setting | None = None) -> Array:
        """Predict each row without its help, with the variables in `at` set to a value, or to one for each row."""
        return self._held_out(self._set(at))

    def pull(self, at: Setting, factors: Array) -> Array:
        """The factor on each row's target in the weighted mean of a column of `factors` × `held_out(at)`.

        It is 0 for a model whose slopes in the targets are unknown.
        """
        if self._pull is None:
            return np.zeros_like(factors)
        with one_thread():
            return self._pull(self._set(at), factors * self._weights[:, None])

    @cached_property
    def residuals(self) -> Array:
        return (self._target - self.held_out()) * self._taught

    def _set(self, at: Setting | None) -> Array:
        values = self._values.copy(order="F") if at else self._values
        for name, value in (at or {}).items():
            values[:, self._column[name]] = value
        return values


class Probabilities(Fit):
    """A cross-fitted classifier, with a column for each class. No probability is below its class's `floor`."""

    def __init__(self, problem: Problem, learned: Learned) -> None:
        counts = np.bincount(problem.target.astype(np.intp), problem.weights, problem.classes)
        self.floor = _floor(counts / counts.sum(), float(problem.folds.copies[problem.weights > 0].sum()))
        self.unclipped = learned.held_out(problem.values)
        self.clipped: Mask = self.unclipped < self.floor

        def held_out(values: Array) -> Array:
            return _clip(self.unclipped if values is problem.values else learned.held_out(values), self.floor)

        super().__init__(problem, Learned(held_out, _Clipped(learned.model, self.floor), learned.description))


def regress(
    values: Array,
    variables: Sequence[Variable],
    target: Array,
    folds: Folds,
    *,
    treatments: Sequence[str] = (),
    learner: Any = None,
    train: Mask | None = None,
    within: str | None = None,
    described: Described | None = None,
) -> Fit:
    """Regress `target` on `values`, which has a column for each of the `variables`.

    The other variables' effects may differ by the `treatments`. Only the rows in `train` teach the model, and the
    others' targets may be missing. `learner` is a scikit-learn regressor or a `Formula`. Our own learner gives each
    level of the variable `within` its own mean, without a penalty.
    """
    names = [variable.name for variable in variables]
    problem = _problem(values, variables, target, folds, train)._replace(
        treatments=tuple(map(names.index, treatments)), within=None if within is None else names.index(within)
    )
    return Fit(problem, _learn(problem._replace(described=described), learner))


def classify(
    values: Array,
    variables: Sequence[Variable],
    labels: NDArray[Any],
    classes: int,
    folds: Folds,
    *,
    learner: Any = None,
    train: Mask | None = None,
    described: Described | None = None,
) -> Probabilities:
    """Learn the probabilities of the `labels` 0, 1, ..., `classes` - 1. `learner` is a classifier or a `Formula`."""
    problem = _problem(values, variables, labels, folds, train)._replace(classes=classes, described=described)
    return Probabilities(problem, _learn(problem, learner))


def _problem(
    values: Array, variables: Sequence[Variable], target: NDArray[Any], folds: Folds, train: Mask | None
) -> Problem:
    weights = folds.weights if train is None else folds.weights * train
    if not weights.any():
        raise DataError("No row is left to fit a model on. Check the treatment's levels and the missing values.")
    return Problem(values, tuple(variables), np.where(weights > 0, target, 0.0), weights, folds)


def _learn(problem: Problem, learner: Any) -> Learned:
    if isinstance(learner, Formula):
        return learn_formula(problem, learner)
    for i, variable in enumerate(problem.variables):
        if len(variable.levels) > 2 and i not in problem.treatments:
            problem = problem._replace(folds=problem.folds.for_predictor(problem.values[:, i]))
    if learner is not None and problem.variables:
        return learn_estimator(problem, learner)
    with one_thread():
        learned = learn_stack(problem)
    return learned._replace(held_out=one_thread()(learned.held_out))


def _floor(shares: Array, observations: float) -> Array:
    """Gruber et al.'s (2022) bound of 5 / (√n log n) for two equal classes, lower in proportion for a rarer one."""
    n = max(observations, 3)
    return np.asarray(min(5 / (np.sqrt(n) * np.log(n)), 0.1) * np.clip(2 * shares, 1 / n, 1))


def _clip(probabilities: Array, floor: Array) -> Array:
    """Raise the probabilities to the floor, at the cost of those above it."""
    spare = np.maximum(probabilities - floor, 0)
    return np.asarray(floor + spare * ((1 - floor.sum()) / spare.sum(axis=1, keepdims=True)))


@dataclass(frozen=True)
class _Clipped:
    model: Predictor
    floor: Array

    def predict(self, values: Array) -> Array:
        return _clip(self.model.predict(values), self.floor)
