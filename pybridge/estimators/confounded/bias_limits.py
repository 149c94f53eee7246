"""The most that an omitted confounder can move an estimate (Cinelli and Hazlett 2020), with its uncertainty."""

from __future__ import annotations

import math

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError
from pybridge.estimators.confounded.partialling import Units
from pybridge.estimators.confounded.short_fits import ShortFit
from pybridge.inference.jackknife import Influence, jackknife


class Bias:
    """The `scale` of a fit's bias. `without` lacks the benchmark, and `gap` is the part to be explained away.

    Robust errors allow for the noise in the effect and in the logarithms of both fits' moments. The others are
    those of a regression that holds the confounder, and take its strength as known.
    """

    def __init__(
        self, units: Units, fit: ShortFit, without: ShortFit, share: float, alpha: float, robust: bool
    ) -> None:
        from scipy.special import stdtrit

        squares = np.array([x for f in (fit, without) for x in (f.squared_residuals, f.squared_weights)]).T
        moments = units.mean(squares)
        if moments[0] <= 1e-20 * units.spread(units.rows.values[:, :1])[0] ** 2:
            raise DataError("The outcome is predicted exactly, so nothing is left for a hidden confounder to explain.")
        self._values = np.r_[fit.effect, np.log(moments)]
        self.gap, self.scale = share * abs(fit.effect), math.sqrt(moments[0] * moments[1])
        self._sign, self._alpha, self._df = math.copysign(1, fit.effect), alpha, fit.df
        self._covariance: Array | None = None
        self.error, self.clusters = self.scale / math.sqrt(fit.df), None
        if robust:
            values = np.array([fit.influence, *(squares / moments - 1).T]).T
            v = np.broadcast_to((fit.weights**2)[:, None], values.shape)
            influence = Influence(values, v, None if units.rows.clusters is None else v / units.mean(v))
            self._covariance, df, self.clusters = jackknife(units.sample, lambda _: influence, units.rows)
            self.error, self._df = math.sqrt(self._covariance[0, 0]), float(np.asarray(df)[0])
        if not self._df > 1:
            raise DataError("One row or cluster carries the estimate, so it has no error to compare with. Add more.")
        self.quantile = float(stdtrit(self._df, 1 - alpha / 2))

    def benchmarked(self, times: Array) -> dict[str, Array]:
        """The estimate nearest to 0, and its interval, under confounders `times` as strong as the benchmark."""
        estimate, r2_treatment, r2_outcome = self._adjusted(self._values, times)
        if self._covariance is None:
            errors = self.scale * np.sqrt((1 - r2_outcome) / (1 - r2_treatment) / (self._df - 1))
        else:  # the delta method with steps of one standard error, as a weak benchmark's square root has no slope
            units = np.r_[self.scale, 1, 1, 1, 1]
            variances, directions = np.linalg.eigh(self._covariance / np.outer(units, units))
            steps = (directions * np.sqrt(np.maximum(variances, 0))).T * units
            up, down = (
                np.array([self._adjusted(self._values + s, times)[0] for s in side]) for side in (steps, -steps)
            )
            errors = np.nan_to_num(np.sqrt(((up - down) ** 2).sum(axis=0)) / 2, nan=np.inf)
        interval = {"conf_low": estimate - self.quantile * errors, "conf_high": estimate + self.quantile * errors}
        return {
            "times": times,
            "estimate": estimate,
            **interval,
            "r2_treatment": r2_treatment,
            "r2_outcome": r2_outcome,
        }

    def robustness(self) -> float:
        """The least strength, the same for treatment and outcome, that spans the gap."""
        return _equal_strength(self.gap / self.scale)

    def robustness_of_interval(self) -> float:
        """The least strength at which the interval spans the gap."""
        from scipy.special import stdtrit

        if self._covariance is None:
            f, critical = self.gap / self.scale, stdtrit(self._df - 1, 1 - self._alpha / 2) / math.sqrt(self._df - 1)
            if f > max(critical, 1 / critical):  # then a confounder that explains less of the outcome does more harm
                return float((f**2 - critical**2) / (1 + f**2))
            return _equal_strength(max(float(f - critical), 0))
        # The least root of (gap − factor × scale)² = t² × its variance.
        gradient = self.quantile * np.array([[self._sign, 0, 0, 0, 0], [0, self.scale / 2, self.scale / 2, 0, 0]])
        sizes = np.array([self.gap, self.scale])
        (c, b), (_, a) = np.outer(sizes, sizes) - gradient @ self._covariance @ gradient.T
        return _equal_strength(c / (b + math.sqrt(max(b * b - a * c, 0)))) if c > 0 else 0.0

    def _adjusted(self, values: Array, times: Array) -> tuple[Array, Array, Array]:
        """The estimate, and the most that the confounder explains of treatment and outcome; NaN if it cannot exist."""
        residual, weights, residual_without, weights_without = np.exp(values[1:])
        treatment, outcome = max(1 - weights_without / weights, 0), max(1 - residual / residual_without, 0)
        r2_treatment = times * treatment / (1 - treatment)
        r2_treatment[r2_treatment >= 1] = np.nan
        shared = r2_treatment * treatment / (1 - times * treatment)  # with the benchmark, given the treatment
        r2_outcome = np.minimum((np.sqrt(times) + np.sqrt(shared)) ** 2 / (1 - shared) * outcome / (1 - outcome), 1)
        bias = np.sqrt(residual * weights * r2_outcome * r2_treatment / (1 - r2_treatment))
        return values[0] - self._sign * bias, r2_treatment, r2_outcome


def _equal_strength(factor: float) -> float:
    """The r for which r / √(1 − r) is `factor`."""
    return float(2 * factor / (factor + math.sqrt(factor**2 + 4)))
