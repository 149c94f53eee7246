"""G-regression (Guo and Perković 2022): regress each bucket on its parents, then trace the paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.linear.paths import small_sample, trace
from pybridge.estimators.linear.slopes import PanelInfluence, Slopes
from pybridge.identification.mpdag import Bucket
from pybridge.models.least_squares import block
from pybridge.models.panels import LinearData


class _Term(NamedTuple):
    """A bucket adds (leftᵀ x[inputs]) (rightᵀ x[both]) to the influence of a panel's standardised row x."""

    panel: int
    inputs: list[int]
    left: Array
    both: list[int]
    right: Array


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
        self.parameters = 1 + max((len(fit.inputs) for fit in self.fits), default=0)
        self.from_treatment = trace(self.fits, self.sources, len(data.spread))
        self.slopes = self.from_treatment[self.target] * self.units

    def _slopes_from(self, correlations: list[Array]) -> Array:
        fits = [self.data.fit(bucket, correlations) for bucket in self.buckets]
        slopes = trace(fits, self.sources, len(self.data.spread))[..., self.target, :] * self.units
        return np.broadcast_to(slopes, (len(correlations[0]), len(self.sources)))

    def _terms(self, n: float) -> Iterator[_Term]:
        to_outcome = trace(self.fits, [self.target], len(self.data.spread), backward=True)[:, 0]
        for fit in self.fits:
            u, v = self.from_treatment.take(fit.inputs, 0), to_outcome.take(fit.outputs)
            place = self.data.panels[fit.panel].place
            both = [place[c] for c in fit.inputs + fit.outputs]
            left = fit.inverse @ u * (small_sample(fit, n) * self.units)
            yield _Term(fit.panel, both[: len(fit.inputs)], left, both, np.concatenate([-fit.coefficients @ v, v]))

    def _model_covariance(self, n: float) -> Array:
        covariance = np.zeros((len(self.sources),) * 2)
        for panel, inputs, left, both, right in self._terms(n):
            correlation = self.data.panels[panel].correlation
            residual_variance = max(float(right @ block(correlation, both, both) @ right), 0)
            covariance += left.T @ block(correlation, inputs, inputs) @ left * (residual_variance / n)
        return covariance

    def _influences(self, n: float) -> dict[int, PanelInfluence]:
        by_panel: dict[int, list[_Term]] = {}
        for term in self._terms(n):
            by_panel.setdefault(term.panel, []).append(term)
        shares: dict[int, PanelInfluence] = {}
        for index, terms in by_panel.items():
            # With a panel's terms stacked, a block of rows needs one matrix product.
            spread = self.data.panels[index].spread
            loadings = np.zeros((len(terms), len(spread), len(self.sources) + 1))
            for matrix, term in zip(loadings, terms):
                matrix[term.inputs, :-1], matrix[term.both, -1] = term.left, term.right
            shares[index] = partial(_sum_of_products, np.ascontiguousarray(loadings.transpose(2, 0, 1) / spread))
        return shares


def _sum_of_products(loadings: Array, centred: Array) -> Array:
    sides = (loadings.reshape(-1, centred.shape[1]) @ centred.T).reshape(*loadings.shape[:2], -1)
    total: Array = np.einsum("tki,ki->ti", sides[:-1], sides[-1]).T
    return total
