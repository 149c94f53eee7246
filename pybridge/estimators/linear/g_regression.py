"""G-regression (Guo and Perković 2022): regress each bucket on its parents, then trace the paths."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.linear.paths import path_variance, small_sample, squared_paths, trace
from pybridge.estimators.linear.slopes import Share, Slopes
from pybridge.identification.mpdag import Bucket
from pybridge.models.least_squares import block
from pybridge.models.panels import LinearData


class PathEffects(Slopes):
    """The effects that run through `buckets`, which are in causal order.

    Adjustment is the case of one bucket: the outcome, with the treatment and the set as parents.
    """

    def __init__(
        self, buckets: Sequence[Bucket], data: LinearData, treatment: Sequence[str], outcome: str, level: bool = False
    ) -> None:
        super().__init__(data, treatment, outcome, level)
        for bucket in buckets:
            for name in bucket.members:
                data.design.require_quantity(name, "mediator")
        self.buckets = buckets
        self.fits = [data.fit(bucket) for bucket in buckets]
        self.parameters = max((fit.parameters for fit in self.fits), default=1)
        self.from_treatment = trace(self.fits, self.sources, len(data.spread))
        self.slopes = self.from_treatment[self.target] * self.units

    def _slopes_from(self, correlations: list[Array]) -> Array:
        fits = [self.data.fit(bucket, correlations) for bucket in self.buckets]
        slopes = trace(fits, self.sources, len(self.data.spread))[..., self.target, :] * self.units
        return np.broadcast_to(slopes, (len(correlations[0]), len(self.sources)))

    def _shares(self) -> list[Share]:
        to_outcome = trace(self.fits, [self.target], len(self.data.spread), backward=True)[:, 0]
        squares, shares = squared_paths(self.fits, self.target), []
        for fit in self.fits:
            u, v = self.from_treatment.take(fit.inputs, 0), to_outcome.take(fit.outputs)
            shares.append(Share(fit, fit.inverse @ u, v, path_variance(fit, squares), in_level=True))
        return shares

    def _model_covariance(self, n: float) -> Array:
        covariance = np.zeros((len(self.sources),) * 2)
        for fit, left, v, _, _ in self._shares():
            both = block(self.data.panels[fit.panel].correlation, fit.places, fit.places)
            right, width = np.concatenate([-fit.coefficients @ v, v]), len(fit.inputs)
            residual_variance = max(float(right @ both @ right), 0) * small_sample(fit, n)
            covariance += left.T @ both[:width, :width] @ left * (residual_variance / n)
        return np.asarray(covariance * self.units * self.units[:, None])
