"""How a linear predictor becomes a mean. Each link is canonical, so its slope is also the variance function."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array


@dataclass(frozen=True)
class Link:
    """The identity. Predictors are held between `low` and `high`, so that no row is extrapolated wildly."""

    low: float
    high: float
    name = "identity"
    least_penalty = 0.0

    def start(self, mean: float) -> float:
        return mean

    def mean(self, eta: Array) -> Array:
        return eta

    def variance(self, mean: Array) -> Array:
        return np.ones(len(mean))

    def cumulant(self, eta: Array) -> Array:
        return eta * eta / 2

    def predict(self, eta: Array) -> Array:
        return self.mean(eta.clip(self.low, self.high))


class Log(Link):
    name = "log"
    least_penalty = 1e-3

    def start(self, mean: float) -> float:
        return float(np.log(mean))

    def mean(self, eta: Array) -> Array:
        return np.asarray(np.exp(eta.clip(-30, 30)))

    def variance(self, mean: Array) -> Array:
        return mean

    def cumulant(self, eta: Array) -> Array:
        return self.mean(eta)


class Logit(Link):
    name = "logit"
    least_penalty = 0.05  # keeps coefficients finite where a column separates the classes

    def start(self, mean: float) -> float:
        return float(np.log(mean / (1 - mean)))

    def mean(self, eta: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-eta.clip(-30, 30))))

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def cumulant(self, eta: Array) -> Array:
        return np.asarray(np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta))))


LOGIT = Logit(-15, 15)
