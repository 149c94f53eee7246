"""Each row's influence on estimates through the other rows' predictions.

That noise cancels only as far as the weights balance the models' terms, which in a small table is not far.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.robust.engine import Nuisances, Regression, checked_at, score, step_model
from pybridge.estimators.robust.nuisances import Learning
from pybridge.estimators.robust.plans import Arm, Mixture, Plan

_Chain = tuple[tuple[Regression, Arm], ...]
NOISY_MODELS = 10_000
"""From so many observations on, the scores alone give the error."""


class Predicted(NamedTuple):
    """`factor` times the predictions of a model, with the treatments `at` some values.

    `targets` are the predictions on which it was fitted, then those on which their model was, and so on.
    """

    model: Regression
    at: Mapping[str, float]
    factor: Array | float = 1.0
    targets: _Chain = ()


def predictions(plan: Plan | Mixture, fits: Nuisances) -> list[list[Predicted]]:
    """The predictions in the start of a plan's score, and in each of its residuals."""
    if isinstance(plan, Mixture):
        return _mixed(plan, fits)
    fitted = [(step_model(plan, k), step.at) for k, step in enumerate(plan.steps)]
    found: list[list[Predicted]] = [[] for _ in range(len(fitted) + 1)]
    for k, (model, at) in enumerate(fitted):
        targets = () if plan.sequential else tuple(fitted[k + 1 :])  # a score is free of the later models' noise
        found[k].append(Predicted(model, dict(at), 1.0, targets))
        found[k + 1].append(Predicted(model, checked_at(plan.steps[k]), -1.0, targets))
    return found


def _mixed(mixture: Mixture, fits: Nuisances) -> list[list[Predicted]]:
    weights = np.array([[s.member, *s.weights] for s in (score(plan, fits) for plan in mixture.plans)])
    found: list[list[Predicted]] = [[] for _ in range(weights.shape[1] + bool(mixture.overlap))]
    for plan, shares in zip(mixture.plans, weights / np.where(total := weights.sum(axis=0), total, 1)):
        for parts, own, share in zip([] if mixture.overlap else found, predictions(plan, fits), shares):
            parts += [part._replace(factor=part.factor * share) for part in own]
    return found


def model_noise(learning: Learning, uses: Iterable[tuple[Predicted, Array, Array]], count: int) -> Array:
    """A use has each row's share in some estimates, and the gradient of all `count` quantities in those."""
    factors: dict[_Chain, dict[int, Array | float]] = defaultdict(lambda: defaultdict(float))
    for (model, at, factor, targets), shares, gradient in uses:
        for i in np.flatnonzero(gradient.any(axis=1)).tolist():
            factors[(model, tuple(at.items())), *targets][i] += factor * (shares @ gradient[i])
    noise = np.zeros((learning.rows.size, count))
    while factors:
        chain = max(factors, key=len)
        (model, levels), own = chain[0], factors.pop(chain)
        pulls, residuals = learning.pull(model, dict(levels), np.array([*own.values()]).T)
        noise[:, [*own]] += pulls * residuals[:, None]
        for i, pull in zip(own, pulls.T) if chain[1:] else ():
            factors[chain[1:]][i] += pull
    return noise
