"""The default learner."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array
from pybridge.models.design import Design, products, side_by_side, with_intercept
from pybridge.models.families import Multinomial
from pybridge.models.glm import GLM
from pybridge.models.learners.problem import Learned, Problem
from pybridge.models.learners.supplied import learn_estimator


@dataclass
class _Quadratic:
    classes: int
    treatments: list[int]

    def _terms(self, x: Array) -> Array:
        x = side_by_side(x, np.tanh((x - self._centre) / self._scale / 2) ** 2)
        return products(with_intercept(x), with_intercept(x[:, self.treatments]))

    def fit(self, x: Array, y: Array, sample_weight: Array | None = None) -> None:
        self._centre, self._scale = x.mean(axis=0), x.std(axis=0) + 1e-300
        self._model = (GLM(Multinomial(self.classes)) if self.classes else GLM()).fit(self._terms(x), y, sample_weight)

    def predict(self, x: Array) -> Array:
        return self._model.predict(self._terms(x))

    def predict_proba(self, x: Array) -> Array:
        return self._model.predict_proba(self._terms(x))


def learn_stack(problem: Problem) -> Learned:
    treatments = Design(problem.variables).columns(problem.variables[i].name for i in problem.treatments)
    return learn_estimator(problem, _Quadratic(problem.classes, treatments))
