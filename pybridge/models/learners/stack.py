"""The default learner: a convex blend of penalised models, by how well each predicts the rows that it left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.learners.boosting import Boosted
from pybridge.models.learners.inputs import Inputs
from pybridge.models.learners.leave_out import LeftOut
from pybridge.models.learners.links import LOGIT, Link, Log
from pybridge.models.learners.members import Members
from pybridge.models.learners.problem import Learned, Problem, Pull

Predict = Callable[[Array], Array]
_SKEWED = 0.5
_PRICE_OF_A_MEMBER = 0.01  # a small share of a crude model barely improves predictions, but brings its bias along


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


@dataclass(frozen=True)
class _ByArm:
    """A model for each of the `levels` of the treatment in `column`."""

    column: int
    levels: Sequence[float]
    parts: Sequence[Predict]

    def nearest(self, values: Array) -> Index:
        return np.asarray(np.abs(values[:, self.column, None] - self.levels).argmin(axis=1))

    def predict(self, values: Array) -> Array:
        found, nearest = np.zeros(len(values)), self.nearest(values)
        for arm in np.flatnonzero(np.bincount(nearest)).tolist():
            np.copyto(found, self.parts[arm](values), where=nearest == arm)
        return found


class _Member(NamedTuple):
    """A model of (target - `origin`) / `unit`."""

    name: str
    fit: LeftOut | Boosted
    origin: float
    unit: float


def learn_stack(problem: Problem) -> Learned:
    inputs = Inputs(problem)
    learned = _learn(problem, inputs)
    own = learned.held_out(problem.values)
    if problem.classes:
        commonest = np.bincount(problem.target.astype(np.intp), problem.weights).argmax()
        residuals = (problem.target == commonest) - own[:, commonest]
    else:
        residuals = problem.target - own
    scores = problem.weights * residuals / (np.abs(residuals).max() or 1)
    if code := inputs.hidden_grouping(scores, problem.folds.clusters):
        variables = [v._replace(kind="discrete") if i == code.column else v for i, v in enumerate(problem.variables)]
        return learn_stack(problem._replace(variables=variables))
    return learned if problem.within is None else _centred_within(problem, problem.within, learned)


def _centred_within(problem: Problem, column: int, learned: Learned) -> Learned:
    """Let each row count in its own level's mean, as with fixed effects. A row alone then has no residual."""
    codes = np.unique(problem.values[:, column], return_inverse=True)[1]
    shares = problem.weights / problem.folds.copies / (np.bincount(codes, problem.weights)[codes] + 1e-300)
    pull = np.minimum(shares, 1) * (problem.target - learned.held_out(problem.values))
    return learned._replace(held_out=lambda values: learned.held_out(values) + pull)


def _learn(problem: Problem, inputs: Inputs) -> Learned:
    if not problem.classes:
        return _learn_mean(problem, inputs)
    if problem.classes == 1:
        return Learned(_Certain().predict, _Certain(), "one class")
    labels = range(int(problem.classes == 2), problem.classes)
    fits = [_learn_mean(problem._replace(target=(problem.target == k) * 1.0), inputs) for k in labels]
    description = max((fit.description for fit in fits), key=len)
    return Learned(_Classes([f.held_out for f in fits]).predict, _Classes([f.model.predict for f in fits]), description)


class _Certain:
    def predict(self, values: Array) -> Array:
        return np.ones((len(values), 1))


def _learn_mean(problem: Problem, inputs: Inputs) -> Learned:
    mean = _mean(problem)
    if np.ptp(problem.target[problem.weights > 0]) == 0 or not (inputs.covariates or inputs.groupings):
        return Learned(Blend(mean).predict, Blend(mean), "the mean")
    members, effect_varies = _members(problem, inputs)
    arms = inputs.arms(problem) if effect_varies else []
    if not arms:
        return _blend(problem, members)
    blends, column = [], inputs.treatments[0].column
    for level in arms:  # an arm may need another link or other terms than the rest
        own = problem._replace(weights=problem.weights * (problem.values[:, column] == level))
        alone = _members(own, inputs.untreated())[0] if np.ptp(own.target[own.weights > 0]) else []
        blends.append(_blend(own, members + alone))
    held_out = _ByArm(column, arms, [blend.held_out for blend in blends])
    model = _ByArm(column, arms, [blend.model.predict for blend in blends])
    description = "by arm: " + "; ".join(dict.fromkeys(blend.description for blend in blends))

    def pull(values: Array, factors: Array) -> Array:
        nearest, pulls = held_out.nearest(values), dict[int, Pull]()
        pulls.update((arm, own) for arm in np.unique(nearest).tolist() if (own := blends[arm].pull))
        return sum((own(values, factors * (nearest == arm)[:, None]) for arm, own in pulls.items()), 0 * factors)

    return Learned(held_out.predict, model, description, pull)


def _mean(problem: Problem) -> float:
    first = problem.target[problem.weights.argmax()]
    return float(first + np.average(problem.target - first, weights=problem.weights))


def _blend(problem: Problem, members: list[_Member]) -> Learned:
    mean = _mean(problem)
    own = [member.origin - mean + member.unit * member.fit.own for member in members]
    if problem.classes:  # the overall share, towards which overconfident probabilities shrink
        own.append(np.zeros(len(problem.target)))
    errors = (np.array(own) - (problem.target - mean)).T / members[0].unit
    shares = convex_weights(errors, problem.weights, 0 if problem.classes else _PRICE_OF_A_MEMBER)
    used = [(share, member) for share, member in zip(shares.tolist(), members) if share > 0]
    constant = mean + sum(share * (member.origin - mean) for share, member in used)
    held_out = Blend(constant, [(share * member.unit, member.fit.predict) for share, member in used])
    model = Blend(constant, [(share * member.unit, member.fit.model.predict) for share, member in used])
    names = dict.fromkeys(member.name for _, member in sorted(used, key=lambda pair: -pair[0]))

    def pull(values: Array, factors: Array) -> Array:
        return sum((share * member.fit.pull(values, factors) for share, member in used), 0 * factors)

    return Learned(held_out.predict, model, " + ".join(names) or "the mean", pull)


def _members(problem: Problem, inputs: Inputs) -> tuple[list[_Member], bool]:
    """The models under each link that suits the target, and whether the treatment's effect varies widely."""
    mean, seen = _mean(problem), problem.target[problem.weights > 0]
    low, high = float(seen.min()), float(seen.max())
    target = np.where(problem.weights > 0, problem.target, low)
    # Only a linear model can give small groups their own means without a penalty, which would leave confounding behind.
    small_groups = problem.within is not None or inputs.has_small_groups(problem.weights.sum())
    linear_only = small_groups and not problem.classes
    if not linear_only and ((target == low) | (target == high)).all():
        logistic = Members(problem, inputs, (target == high) * 1.0, LOGIT)
        return _grown(logistic, "logistic ", low, high - low), logistic.effect_varies
    centred = (target - mean) / (high - low)
    spread = float(np.sqrt(np.average(centred**2, weights=problem.weights)))
    standard, unit = centred / spread, spread * (high - low)
    linear = Members(problem, inputs, standard, Link(standard.min() - 0.5 / spread, standard.max() + 0.5 / spread))
    members = _grown(linear, "", mean, unit)
    skewness = float(np.average(standard**2 * standard, weights=problem.weights))
    if abs(skewness) > _SKEWED and not linear_only:  # from the near end of its range, the target is non-negative
        origin = low if skewness > 0 else high
        ratio = (target - origin) / (mean - origin)
        logged = Members(problem, inputs, ratio, Log(-30, float(np.log(1.5 * ratio.max()))))
        losses = [linear.loss(member.fit) for member in members]  # the link alone must close a good part of the gap
        if logged.loss(logged.plain) * ((mean - origin) / unit) ** 2 < losses[0] ** 0.6 * min(losses) ** 0.4:
            members += _grown(logged, "log-linear ", origin, mean - origin, boosting=False)
    return members, linear.effect_varies


def _grown(members: Members, link: str, origin: float, unit: float, boosting: bool = True) -> list[_Member]:
    found = [_Member(f"{link}main effects", members.plain, origin, unit)]
    if flexible := members.flexible():
        found.append(_Member(f"{link}splines and products", flexible, origin, unit))
    if boosting and (boosted := members.boosted(flexible or members.plain)):
        found.append(_Member("boosted trees", boosted, origin, unit))
    return found


def convex_weights(errors: Array, weights: Array, price: float = 0) -> Array:
    """The shares, non-negative and summing to 1, in which a few columns of `errors` have the least mean square.

    Each column that is used must lower it by the share `price`.
    """
    gram, count = (errors.T * weights) @ errors, errors.shape[1]
    gram += np.diag(1e-8 * gram.diagonal() + 1e-20 * weights.sum())
    best, least = np.zeros(count), np.inf
    for size in range(1, min(count, 3) + 1):
        for support in map(list, combinations(range(count), size)):
            shares = np.linalg.solve(gram[np.ix_(support, support)], np.ones(size))
            if (shares > 0).all() and (loss := (1 + price) ** size / shares.sum()) < least:
                best, least = np.zeros(count), loss
                best[support] = shares / shares.sum()
    return best
