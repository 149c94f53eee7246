"""G-regression (Guo and Perković 2022): regress each bucket on its parents, then trace the paths."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pybridge.identification.mpdag import Bucket
from pybridge.inference.bootstrap import bootstrap
from pybridge.inference.sandwich import Uncertainty, degrees_of_freedom, sandwich
from pybridge.inputs.columns import Array
from pybridge.inputs.rows import Rows
from pybridge.linear.design import Design
from pybridge.linear.moments import block, resampled_covariance
from pybridge.linear.regressions import Fit, LinearData, Panel


class PathEffects:
    """The effect on `outcome` of each design column of `treatment`, through `buckets` in causal order.

    Adjustment is the case of one bucket: the outcome, with the treatment and the set as parents.
    With `level`, a last estimate is the outcome's mean when the treatment is set to its own mean.
    """

    def __init__(
        self,
        data: LinearData,
        buckets: Sequence[Bucket],
        treatment: Sequence[str],
        outcome: str,
        level: bool = False,
    ) -> None:
        for bucket in buckets:
            for name in bucket.members:
                data.design.require_quantity(name, "outcome" if name == outcome else "mediator")
        data.design.require_quantity(outcome, "outcome")
        self.data, self.buckets, self.level = data, buckets, level
        self.sources, self.target = data.design.columns(treatment), data.design.span[outcome].start
        self.units = data.spread[self.target] / data.spread[self.sources]
        self.fits = [data.fit(bucket) for bucket in buckets]
        self.from_treatment = _forward(self.fits, self.sources, len(data.spread))
        self.slopes: Array = self.from_treatment[self.target] * self.units
        self._level_panel = data.panel_of([*treatment, outcome]) if level else None

    def uncertainty(self, se: str, draws: int = 0, seed: Any = None) -> Uncertainty:
        """Return the covariance of the slopes: "robust", "model" or "bootstrap"."""
        sample, n = self.data.sample, self.data.n
        assert n is not None
        parameters = 1 + max((len(fit.inputs) for fit in self.fits), default=0)
        if se == "model" or sample is None:
            return Uncertainty(self._model_covariance(n), degrees_of_freedom(n - parameters))
        if se == "bootstrap":
            return bootstrap(sample.collect(), sample.counted, self._refit, draws, seed)
        influence = partial(_influence, self.data.design, self._loadings(n), len(self.sources) + self.level)
        return sandwich(sample, influence, parameters)

    def _terms(self, n: float) -> list[tuple[Panel, list[int], Array, list[int], Array]]:
        """For each bucket, a row's influence is (leftᵀ x[inputs]) (rightᵀ x[inputs + outputs]), on standardised x."""
        to_outcome = np.zeros(len(self.data.spread))
        to_outcome[self.target] = 1
        terms = []
        for fit in reversed(self.fits):
            v = to_outcome[fit.outputs]
            through = fit.coefficients @ v
            to_outcome[fit.inputs] += through
            u = self.from_treatment[fit.inputs]
            small_sample = (n / (n - len(fit.inputs) - 1)) ** 0.5
            panel = self.data.panels[fit.panel]
            inputs = [panel.place[c] for c in fit.inputs]
            both = inputs + [panel.place[c] for c in fit.outputs]
            terms.append(
                (
                    panel,
                    inputs,
                    fit.inverse @ u * (small_sample * self.units),
                    both,
                    np.concatenate([-through, v]),
                )
            )
        return terms

    def _level_weights(self, panel: Panel) -> Array:
        """The level's influence is this combination of the panel's centred columns."""
        weights = np.zeros(len(panel.columns))
        weights[[panel.place[c] for c in (*self.sources, self.target)]] = [*-self.slopes, 1]
        return weights

    def _model_covariance(self, n: float) -> Array:
        count = len(self.sources)
        covariance = np.zeros((count + self.level,) * 2)
        for panel, inputs, left, both, right in self._terms(n):
            residual_variance = max(right @ block(panel.correlation, both, both) @ right, 0)
            covariance[:count, :count] += (
                left.T @ block(panel.correlation, inputs, inputs) @ left * (residual_variance / n)
            )
        if self._level_panel is not None:
            panel = self.data.panels[self._level_panel]
            weights = self._level_weights(panel)
            covariance[-1, -1] = weights @ panel.moments.covariance @ weights / n
        return covariance

    def _loadings(self, n: float) -> list[tuple[Panel, Array, Array]]:
        """Stack each panel's terms in one matrix, so that a block of rows needs one product."""
        by_panel: dict[int, list[tuple[list[int], Array, list[int], Array]]] = {}
        for fit, (_, *term) in zip(reversed(self.fits), self._terms(n)):
            by_panel.setdefault(fit.panel, []).append(tuple(term))  # type: ignore[arg-type]
        if self._level_panel is not None:
            by_panel.setdefault(self._level_panel, [])
        loadings = []
        for index, terms in by_panel.items():
            panel = self.data.panels[index]
            matrix = np.zeros((len(self.sources) + 1, len(terms), len(panel.columns)))
            for k, (inputs, left, both, right) in enumerate(terms):
                matrix[:-1, k, inputs], matrix[-1, k, both] = left.T, right
            level = self._level_weights(panel) if index == self._level_panel else np.zeros(0)
            loadings.append((panel, matrix / panel.spread, level))
        return loadings

    def _refit(self, rows: Rows, weights: Array) -> Array:
        data = self.data
        lines = data.design.expand(rows.values)
        stacks = [resampled_covariance(p.centre(lines) / p.spread[:, None], weights) for p in data.panels]
        fits = [data.fit(bucket, stacks) for bucket in self.buckets]
        slopes = _forward(fits, self.sources, len(data.spread), (len(weights),))[:, self.target] * self.units
        if not self.level:
            return slopes
        used = [*self.sources, self.target]
        shift = weights @ (lines[used] - data.mean[used, None]).T / weights.sum(axis=1, keepdims=True)
        return np.column_stack([slopes, shift[:, -1] - (slopes * shift[:, :-1]).sum(axis=1)])


def _forward(fits: Sequence[Fit], sources: list[int], width: int, stack: tuple[int, ...] = ()) -> Array:
    """The effect of each source on every column: Λ[A, S] (I − Λ[S, S])⁻¹, by substitution."""
    effects = np.zeros((*stack, width, len(sources)))
    effects[..., sources, range(len(sources))] = 1
    for fit in fits:
        effects[..., fit.outputs, :] = fit.coefficients.swapaxes(-1, -2) @ effects.take(fit.inputs, -2)
    return effects


def _influence(design: Design, loadings: list[tuple[Panel, Array, Array]], count: int, rows: Rows) -> Array:
    lines = design.expand(rows.values)
    total = np.zeros((count, rows.size))
    for panel, matrix, level in loadings:
        centred = panel.centre(lines)
        centred -= panel.moments.offset[:, None]
        sides = (matrix.reshape(-1, len(centred)) @ centred).reshape(*matrix.shape[:2], rows.size)
        total[: len(sides) - 1] += np.einsum("tki,ki->ti", sides[:-1], sides[-1])
        if level.size:
            total[-1] = level @ centred
    return total
