"""scikit-learn's gradient boosting, started from a penalised fit, for what splines and products cannot follow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.learners.features import Feature, Table, Term
from pybridge.models.learners.folds import Folds
from pybridge.models.learners.leave_out import LeftOut, RidgeModel
from pybridge.models.learners.ridge import Training
from pybridge.models.learners.threads import no_openmp_threads
from pybridge.progress import steps

_MAX_TREES = 200
_LEAST_GAIN = 0.03


@dataclass(frozen=True)
class BoostedModel:
    """The penalised fit, plus the trees of one fold."""

    start: RidgeModel
    terms: list[Term]
    trees: Any

    def predict(self, values: Array) -> Array:
        with no_openmp_threads():
            added = self.trees.predict(Table(values).matrix(self.terms)) if len(values) else 0
        return self.start.link.predict(self.start.predictor(values) + added)


class Boosted:
    """Each row's prediction by `start`, plus the trees of the `folds` that held it out, with its share in each."""

    def __init__(
        self, start: LeftOut, rows: Training, terms: list[Term], folds: list[tuple[Index, Array, Any]]
    ) -> None:
        self._start, self._values, self._terms, self._folds = start, rows.values, terms, folds
        self.model = BoostedModel(start.model, terms, folds[0][2])
        self.own = self._predict(rows.values)

    def predict(self, values: Array) -> Array:
        return self.own if values is self._values else self._predict(values)

    def pull(self, values: Array, factors: Array) -> Array:
        """That of the penalised fit, since trees have no slope."""
        return self._start.pull(values, factors)

    def _predict(self, values: Array) -> Array:
        eta, x = self._start.predictor(values).copy(), Table(values).matrix(self._terms)
        with no_openmp_threads():
            for held, share, trees in self._folds:
                eta[held] += share * trees.predict(x[held])
        return self._start.model.link.predict(eta)


def boost(start: LeftOut, rows: Training, features: Sequence[Feature], folds: Folds, rival: Array) -> Boosted | None:
    """Boost Newton's working residuals of `start`, if on the first fold that improves on the predictions `rival`."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    terms: list[Term] = [(feature,) for feature in features]
    x, variance = Table(rows.values).matrix(terms), np.maximum(rows.link.variance(start.own), 0.01)
    residuals, count = (rows.target - start.own) / variance, _MAX_TREES

    def grown(share: Array) -> Any:
        weights = rows.weights * (1 - share) * variance
        used = weights > 0
        trees = HistGradientBoostingRegressor(
            learning_rate=0.15, max_iter=count, max_leaf_nodes=12, early_stopping=False, random_state=0
        )
        return trees.fit(x[used], residuals[used], weights[used] if np.ptp(weights[used]) else None)

    shares = [share for split in range(folds.splits) for share in folds.held_out(split)]
    if not all((rows.weights * (1 - share)).any() for share in shares):
        return None
    with no_openmp_threads():
        held = np.flatnonzero(shares[0])
        weights, errors = (rows.weights * shares[0])[held], (rival - rows.target)[held]
        losses = []
        for added in grown(shares[0]).staged_predict(x[held]):
            change = rows.link.predict(start.eta[held] + added) - rival[held]
            step = np.clip(-(weights * errors) @ change / (weights @ change**2 + 1e-300), 0, 1)
            losses.append(weights @ (errors + step * change) ** 2)
        if min(losses) >= (1 - _LEAST_GAIN) * (weights @ errors**2):
            return None
        count = int(np.argmin(losses)) + 1
        return Boosted(
            start,
            rows,
            terms,
            [(np.flatnonzero(s), s[s > 0] / folds.splits, grown(s)) for s in steps(shares, "boosting, fold")],
        )
