"""G-regression (Guo and Perković 2022): regress each bucket on its parents, then trace the paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.linear.slopes import PanelInfluence, Slopes
from pybridge.identification.mpdag import Bucket
from pybridge.models.least_squares import block
from pybridge.models.panels import Fit, LinearData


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
        self, data: LinearData, buckets: Sequence[Bucket], treatment: Sequence[str], outcome: str, level: bool = False
    ) -> None:
        super().__init__(data, treatment, outcome, level)
        for bucket in buckets:
            for name in bucket.members:
                data.design.require_quantity(name, "mediator")
        self.buckets = buckets
        self.fits = [data.fit(bucket) for bucket in buckets]
        self.parameters = 1 + max((len(fit.inputs) for fit in self.fits), default=0)
        self.from_treatment = self._trace(self.fits)
        self.slopes = self.from_treatment[self.target] * self.units

    def _trace(self, fits: Sequence[Fit], stack: tuple[int, ...] = ()) -> Array:
        """The effect of each source on every column: Λ[A, S] (I − Λ[S, S])⁻¹, by substitution."""
        effects = np.zeros((*stack, len(self.data.spread), len(self.sources)))
        effects[..., self.sources, range(len(self.sources))] = 1
        for fit in fits:
            effects[..., fit.outputs, :] = fit.coefficients.swapaxes(-1, -2) @ effects.take(fit.inputs, -2)
        return effects

    def _slopes_from(self, correlations: list[Array]) -> Array:
        fits = [self.data.fit(bucket, correlations) for bucket in self.buckets]
        slopes: Array = self._trace(fits, correlations[0].shape[:1])[:, self.target] * self.units
        return slopes

    def _terms(self, n: float) -> Iterator[_Term]:
        to_outcome = np.zeros(len(self.data.spread))
        to_outcome[self.target] = 1
        for fit in reversed(self.fits):
            u, v = self.from_treatment.take(fit.inputs, 0), to_outcome.take(fit.outputs)
            through = fit.coefficients @ v
            to_outcome[fit.inputs] += through
            small_sample = (n / (n - len(fit.inputs) - 1)) ** 0.5
            place = self.data.panels[fit.panel].place
            both = [place[c] for c in fit.inputs + fit.outputs]
            left = fit.inverse @ u * (small_sample * self.units)
            yield _Term(fit.panel, both[: len(fit.inputs)], left, both, np.concatenate([-through, v]))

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
    sides = (loadings.reshape(-1, len(centred)) @ centred).reshape(*loadings.shape[:2], -1)
    total: Array = np.einsum("tki,ki->ti", sides[:-1], sides[-1])
    return total
