"""Exponential families with their canonical links.

Each has `targets`, the responses as a column for each linear predictor η. `moments` gives their means and the
cumulant b(η), so that a row's log likelihood is targets · η − b(η); `covariance` gives that of two targets.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array, Index


@dataclass(frozen=True)
class _Numbers:
    def targets(self, y: Array | Index) -> Array:
        return np.asarray(y, dtype=float)[:, None]


class Normal(_Numbers):
    """Numbers, with the identity link. Its covariance is for a variance of 1."""

    name = "linear, with normal errors"

    def moments(self, eta: Array) -> tuple[Array, Array]:
        return eta, eta[:, 0] ** 2 / 2

    def covariance(self, mean: Array, j: int, k: int) -> Array:
        return np.ones(len(mean))


class Poisson(_Numbers):
    """Counts, with the log link."""

    name = "Poisson, with a log link"

    def moments(self, eta: Array) -> tuple[Array, Array]:
        mean = np.exp(np.minimum(eta, 500))
        return mean, mean[:, 0]

    def covariance(self, mean: Array, j: int, k: int) -> Array:
        return mean[:, 0]


@dataclass(frozen=True)
class Multinomial:
    """The classes 0, 1, ..., with the log odds of each later class against the first."""

    classes: int

    @property
    def name(self) -> str:
        return "logistic" if self.classes <= 2 else "multinomial logistic"

    def targets(self, y: Array | Index) -> Array:
        return np.asarray(np.equal(y[:, None], np.arange(1, self.classes), order="F"), dtype=float)

    def moments(self, eta: Array) -> tuple[Array, Array]:
        if self.classes == 2:
            small = np.exp(-np.abs(eta))
            return np.where(eta > 0, 1, small) / (1 + small), (np.maximum(eta, 0) + np.log(1 + small))[:, 0]
        odds, total, top = self._odds(eta)
        return np.divide(odds, total, out=odds)[:, 1:], (top + np.log(total))[:, 0]

    def covariance(self, mean: Array, j: int, k: int) -> Array:
        return mean[:, j] * ((j == k) - mean[:, k])

    def probabilities(self, eta: Array) -> Array:
        """A column for every class, the first included."""
        odds, total, _ = self._odds(eta)
        return np.divide(odds, total, out=odds)

    def _odds(self, eta: Array) -> tuple[Array, Array, Array]:
        odds = np.zeros((len(eta), self.classes), order="F")
        odds[:, 1:] = eta
        top = odds.max(axis=1, keepdims=True)
        np.exp(np.subtract(odds, top, out=odds), out=odds)
        return odds, odds.sum(axis=1, keepdims=True), top


Family = Normal | Poisson | Multinomial
NORMAL, POISSON, BINOMIAL = Normal(), Poisson(), Multinomial(2)
