"""Nested regressions: each row's score under a plan.

Working backward from Q[K+1] = Y, each step fits Q[k] = E[Q[k+1] | history, its levels]. A row then scores
member × Q[1] + Σ w[k] (Q[k+1] − Q[k]). The mean of that is right if all the Q or all the w are.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.robust.plans import Arm, Chance, Dose, Mixture, Plan, Step, Whom, chances, observes


class Regression(NamedTuple):
    """A model of the column `of`, or of what the steps `after` made of it. Equal ones are fitted once."""

    of: str
    history: tuple[str, ...]
    treatments: tuple[str, ...] = ()
    after: Hashable = ()
    within: str | None = None
    """A variable of the history whose every level gets its own mean."""


class Nuisances(Protocol):
    """Some rows, with the models' predictions for each."""

    def column(self, name: str) -> Array:
        """A variable's values, with 0 for a missing one."""

    def mean(self, regression: Regression, target: Array, at: Mapping[str, float | Array]) -> Array:
        """E[target | history, treatments], with the treatments in `at` set."""

    def chance(self, chance: Chance) -> Array: ...

    def chances(self, name: str, given: tuple[str, ...], at: Mapping[str, float | Array]) -> Array:
        """A column for each level of `name`."""


class Score(NamedTuple):
    """`member` is each row's share in the population, and `start` is Q[1]. Each step has a weight and a residual."""

    member: Array
    start: Array
    weights: list[Array]
    residuals: list[Array]

    @property
    def total(self) -> Array:
        """Its mean, over that of `member`, is the outcome's mean under the plan."""
        return self.member * self.start + sum(w * r for w, r in zip(self.weights, self.residuals))


def score(plan: Plan | Mixture, fits: Nuisances) -> Score:
    if isinstance(plan, Mixture):
        return _mixed(plan, fits)
    own = [step_weight(step, fits) for step in plan.steps]
    target = later = fits.column(plan.outcome)
    residuals: list[Array] = []
    for k, step in reversed(list(enumerate(plan.steps))):
        model, smoothed = step_model(plan, k), step.dose and step.dose.kernel
        fitted, as_given = (fits.mean(model, target, at) for at in (dict(step.at), checked_at(step)))
        residuals.insert(0, later - as_given)
        # In a sequence the score is regressed, not the bare Q, so that each step is robust by itself.
        # A kernel's score is so noisy that the curve fitted to it would be too.
        target, later = fitted + own[k] * (target - fitted) if plan.sequential and not smoothed else fitted, fitted
    member, tilt = population(plan.whom, plan.steps[0].history, fits, len(later))
    weights = np.cumprod(own, axis=0) if plan.sequential else own
    return Score(member, later, [tilt * weight for weight in weights], residuals)


def step_model(plan: Plan, k: int) -> Regression:
    after = tuple(rest if plan.sequential else (rest.history, rest.at) for rest in plan.steps[k + 1 :])
    return Regression(plan.outcome, plan.steps[k].history, tuple(dict(plan.steps[k].at)), after)


def checked_at(step: Step) -> dict[str, float]:
    """The levels at which a step's residual is taken. A dose that is smoothed stays as the row got it."""
    return {name: level for name, level in step.at if not (step.dose and step.dose.kernel and name == step.dose.name)}


def step_weight(step: Step, fits: Nuisances) -> Array:
    """A step's own weight, before the population's and those of earlier visits."""
    levels, ratio = dict(step.at), product(fits, step.above) / product(fits, step.below)
    if step.dose:
        ratio = ratio * _dose_weight(step.dose, levels.pop(step.dose.name), fits)
    return got(fits, tuple(levels.items())) * ratio


def _dose_weight(dose: Dose, level: float, fits: Nuisances) -> Array:
    """No row has exactly this dose. Under these weights the doses stand for it, whatever their causes."""
    values, seen = fits.column(dose.name), tuple(filter(observes, dose.causes))
    if kernel := dose.kernel:
        own = np.arange(len(values)), fits.column(kernel.intervals).astype(np.intp)
        overall, given = (fits.chances(kernel.intervals, causes, {})[own] for causes in (seen, dose.causes))
        return np.asarray(kernel.weights(values, level) * overall / given)
    expected = fits.mean(Regression(dose.name, dose.causes), values, {})
    rest = values - expected
    return 1 + rest * (level - expected) / fits.mean(Regression(dose.name, seen, after=(dose.causes,)), rest**2, {})


def _mixed(mixture: Mixture, fits: Nuisances) -> Score:
    def pooled(weights: list[Array], values: list[Array]) -> tuple[Array, Array]:
        total = np.sum(weights, axis=0)
        return total, np.einsum("ij,ij->j", weights, values) / np.where(total, total, 1)

    scores = [score(plan, fits) for plan in mixture.plans]
    member, start = pooled([s.member for s in scores], [s.start for s in scores])
    steps = [
        pooled([s.weights[k] for s in scores], [s.residuals[k] for s in scores]) for k in range(len(scores[0].weights))
    ]
    tilt: Array | float = 1.0
    if mixture.overlap:  # one more step: from the arm that the row got to those that it might have got
        baseline, size = mixture.plans[0].steps[0].history, len(member)
        shares = [population(plan.whom, baseline, fits, size)[1] for plan in mixture.plans]
        expected = np.sum([share * s.start for share, s in zip(shares, scores)], axis=0)
        steps.insert(0, (member, start - expected))
        (member, tilt), start = population(mixture.overlap, baseline, fits, size), expected
    return Score(member, start, [tilt * weight for weight, _ in steps], [residual for _, residual in steps])


def population(whom: Whom, baseline: tuple[str, ...], fits: Nuisances, size: int) -> tuple[Array, Array | float]:
    """Each row's share in the population, and the share that its baseline variables lead one to expect."""
    if not whom.arms:
        return np.ones(size), 1.0
    received = np.array([got(fits, arm) for arm in whom.arms])
    expected = np.array([product(fits, chances(arm, baseline)) for arm in whom.arms])
    if not whom.overlap:
        return received.sum(axis=0), expected.sum(axis=0)
    tilt = 1 / (1 / expected).sum(axis=0)
    return (received * (tilt / expected) ** 2).sum(axis=0), tilt  # the tilt, plus the row's influence on it


def got(fits: Nuisances, arm: Arm) -> Array:
    """1 for the rows that are at these levels."""
    return np.asarray(np.all([fits.column(name) == level for name, level in arm], axis=0), float)


def product(fits: Nuisances, factors: Iterable[Chance]) -> Array | float:
    total: Array | float = 1.0
    for chance in factors:
        total = total * fits.chance(chance)
    return total
