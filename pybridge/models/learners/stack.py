"""The default learner: a convex blend of penalised models, by how well each predicts the rows that it left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.models.learners.leave_out import LeftOut
from pybridge.models.learners.links import LOGIT, Link, Log
from pybridge.models.learners.members import Members, Predictors
from pybridge.models.learners.problem import Learned, Problem

Predict = Callable[[Array], Array]
_SKEWED = 0.5


@dataclass(frozen=True)
class Blend:
    """A constant, plus a weighted sum of predictions."""

    constant: float
    parts: Sequence[tuple[float, Predict]] = ()

    def predict(self, values: Array) -> Array:
        return sum((weight * part(values) for weight, part in self.parts), np.full(len(values), self.constant))


@dataclass(frozen=True)
class _Classes:
    """Probabilities from each class's model against the rest. Two classes need only the second's."""

    parts: Sequence[Predict]

    def predict(self, values: Array) -> Array:
        chances = [part(values) for part in self.parts]
        found = np.maximum(chances if len(chances) > 1 else [1 - chances[0], chances[0]], 1e-300)
        return np.asarray(found / found.sum(axis=0)).T


class _Member(NamedTuple):
    """A model of (target - `origin`) / `unit`."""

    name: str
    fit: LeftOut
    origin: float
    unit: float


def learn_stack(problem: Problem) -> Learned:
    predictors = Predictors(problem)
    if not problem.classes:
        return _learn_mean(problem, predictors)
    if problem.classes == 1:
        return Learned(_Certain().predict, _Certain(), "one class")
    labels = range(problem.classes == 2, problem.classes)
    fits = [_learn_mean(problem._replace(target=(problem.target == k) * 1.0), predictors) for k in labels]
    description = max((fit.description for fit in fits), key=len)
    return Learned(_Classes([f.held_out for f in fits]).predict, _Classes([f.model.predict for f in fits]), description)


class _Certain:
    def predict(self, values: Array) -> Array:
        return np.ones((len(values), 1))


def _learn_mean(problem: Problem, predictors: Predictors) -> Learned:
    seen = problem.target[problem.weights > 0]
    low, high = float(seen.min()), float(seen.max())
    mean = low + float(np.average(problem.target - low, weights=problem.weights))
    if low == high or not (predictors.covariates or predictors.groupings):
        return Learned(Blend(mean).predict, Blend(mean), "the mean")
    members = _members(problem, predictors, low, high, mean)
    own = [member.origin + member.unit * member.fit.own - mean for member in members]
    if problem.classes:  # the overall share, towards which overconfident probabilities shrink
        own.append(np.zeros(len(problem.target)))
    shares = convex_weights((np.array(own) - (problem.target - mean)).T / (high - low), problem.weights)
    used = [(share, member) for share, member in zip(shares.tolist(), members) if share > 0]
    constant = mean + sum(share * (member.origin - mean) for share, member in used)
    held_out = Blend(constant, [(share * member.unit, member.fit.predict) for share, member in used])
    model = Blend(constant, [(share * member.unit, member.fit.model.predict) for share, member in used])
    description = ", ".join(f"{member.name} ({share:.0%})" for share, member in used if share >= 0.005)
    return Learned(held_out.predict, model, description or "the mean")


def _members(problem: Problem, predictors: Predictors, low: float, high: float, mean: float) -> list[_Member]:
    target = np.where(problem.weights > 0, problem.target, low)
    unit_range = (target - low) / (high - low)
    if ((target == low) | (target == high)).all():
        return _grown(Members(problem, predictors, unit_range, LOGIT), "logistic ", low, high - low)
    centred = unit_range - (mean - low) / (high - low)
    spread = float(np.sqrt(np.average(centred**2, weights=problem.weights)))
    standard, unit = centred / spread, spread * (high - low)
    linear = Members(problem, predictors, standard, Link(standard.min() - 0.5 / spread, standard.max() + 0.5 / spread))
    members = _grown(linear, "", mean, unit)
    skewness = float(np.average(standard**2 * standard, weights=problem.weights))
    if abs(skewness) > _SKEWED:  # measured from the near end of its range, the target is non-negative
        origin = low if skewness > 0 else high
        ratio = (target - origin) / (mean - origin)
        logged = Members(problem, predictors, ratio, Log(-30, float(np.log(1.5 * ratio.max()))))
        if logged.loss(logged.plain) * ((mean - origin) / unit) ** 2 < linear.loss(linear.plain):
            members += _grown(logged, "log-linear ", origin, mean - origin)
    return members


def _grown(members: Members, link: str, origin: float, unit: float) -> list[_Member]:
    found = [_Member(f"{link}main effects", members.plain, origin, unit)]
    if flexible := members.flexible():
        found.append(_Member(f"{link}splines and products", flexible, origin, unit))
    return found


def convex_weights(errors: Array, weights: Array) -> Array:
    """The shares, non-negative and summing to 1, in which a few columns of `errors` have the least mean square."""
    gram, count = (errors.T * weights) @ errors, errors.shape[1]
    gram += np.diag(1e-8 * gram.diagonal() + 1e-20 * weights.sum())
    best, least = np.zeros(count), np.inf
    for size in range(1, count + 1):
        for support in map(list, combinations(range(count), size)):
            shares = np.linalg.solve(gram[np.ix_(support, support)], np.ones(size))
            if (shares > 0).all() and 1 / shares.sum() < least:
                best, least = np.zeros(count), 1 / shares.sum()
                best[support] = shares * least
    return best
