"""The test of Anderson and Rubin (1949), and the set of effects that it accepts, however weak the instruments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from pybridge.arrays import Array

_NEGLIGIBLE = 1e-13


class AndersonRubin:
    """Tests that the instruments are unrelated to outcome − effect × treatment.

    `reduced_form` is plain data, so that a stored result can give its set at any level. Its `slopes` are those of
    the outcome on k instruments, and then those of the treatment. They have a `covariance`, and `df` degrees of
    freedom, which are None in the limit.
    """

    def __init__(self, reduced_form: Mapping[str, Any]) -> None:
        slopes = np.array(reduced_form["slopes"], float).reshape(2, -1)
        self.k, self.df = slopes.shape[1], float(reduced_form.get("df") or math.inf)
        covariance = np.array(reduced_form["covariance"], float).reshape(2, self.k, 2, self.k).swapaxes(1, 2)
        sizes = np.sqrt((slopes**2).sum(axis=1) + np.einsum("iikk->i", covariance))
        sizes[sizes == 0] = 1
        self._unit = float(sizes[0] / sizes[1])  # of the effect; within, all is free of units
        self._slopes = slopes / sizes[:, None]
        self._covariance = covariance / np.outer(sizes, sizes)[:, :, None, None]
        self._covariance += _NEGLIGIBLE * np.eye(2)[:, :, None, None] * np.eye(self.k)  # a fit may be exact

    def statistic(self, effect: float) -> float:
        """The F statistic for an effect."""
        mix = np.array([1.0, -effect / self._unit])
        gap, variance = mix @ self._slopes, np.einsum("i,j,ijkl->kl", mix, mix, self._covariance)
        return float(gap @ np.linalg.solve(variance, gap)) / self.k

    def p_value(self, effect: float) -> float:
        from scipy.special import chdtrc, fdtrc

        f = max(self.statistic(effect), 0)
        return float(chdtrc(self.k, self.k * f) if self.df == math.inf else fdtrc(self.k, self.df, f))

    def accepted(self, level: float) -> list[list[float]]:
        """Return the set as intervals in order. There can be none or several, and the outer ends can be infinite."""
        from scipy.special import chdtri, fdtri

        limit = chdtri(self.k, 1 - level) / self.k if self.df == math.inf else fdtri(self.k, self.df, level)
        pieces: list[list[float]] = []
        for low, high in pairwise([-math.inf, *self._crossings(float(limit)), math.inf]):
            inside = self._unit * math.tan((math.atan(low / self._unit) + math.atan(high / self._unit)) / 2)
            if self.statistic(inside) <= limit:
                pieces.append([pieces.pop()[0] if pieces and pieces[-1][1] == low else low, high])
        return pieces

    def columns(self, estimate: Array, level: float) -> dict[str, Array]:
        """The test of no effect, with the estimate's sign, and the span of the set, which is NaN if that is empty."""
        pieces = self.accepted(level) or [[math.nan, math.nan]]
        return {
            "statistic": np.copysign(math.sqrt(max(self.statistic(0), 0)), estimate),
            "p_value": np.array([self.p_value(0)]),
            "conf_low": np.array([pieces[0][0]]),
            "conf_high": np.array([pieces[-1][1]]),
        }

    def _crossings(self, limit: float) -> list[float]:
        """Effects among which are all those where the statistic meets `limit`.

        There k × limit × variance − gap gap' is singular. It is quadratic in the effect, so these are eigenvalues.
        """
        from scipy.linalg import eigvals

        m = self.k * limit * self._covariance - np.einsum("ik,jl->ijkl", self._slopes, self._slopes)
        zero, one = np.zeros((self.k, self.k)), np.eye(self.k)
        roots = eigvals(
            np.block([[zero, one], [-m[0, 0], m[0, 1] + m[1, 0]]]), np.block([[one, zero], [zero, m[1, 1]]])
        )
        real = np.isfinite(roots) & (np.abs(roots.imag) <= 1e-6 * (1 + np.abs(roots.real)))
        return sorted(set((roots.real[real] * self._unit).tolist()))
