"""What estimators of slopes under a linear model share: the three kinds of standard error."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.estimators.linear.fit_rows import FitReader, FitRows
from pybridge.estimators.task import Task
from pybridge.identification.mpdag import Bucket
from pybridge.inference.bootstrap import bootstrap, held_to_jackknife
from pybridge.inference.jackknife import Influence, jackknife
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.panels import Fit, LinearData, Panel


class Share(NamedTuple):
    """A regression adds (inputs @ left) (residuals @ right) to a row's influence on the slopes, in standard units."""

    fit: Fit
    left: Array
    right: Array
    variance: float
    """Of `residuals @ right`, to weigh the regressions against each other."""
    in_level: bool = False
    """Whether `residuals @ right` is a part of the outcome."""


class _Level(NamedTuple):
    """The level's influence is `weights` on the panel's standardised columns. Each term takes `loadings` of it."""

    panel: Panel
    weights: Array
    loadings: Array
    unexplained: float


class Slopes(ABC):
    """The slope of `outcome` on each design column of `treatment`.

    With `level`, errors cover one more estimate: the outcome's mean with the treatment set to its own mean.
    """

    slopes: Array
    parameters: int
    """The number of coefficients in the largest regression."""
    through_spreads: Callable[[dict[Bucket, FitRows]], Array] | None = None
    """Each row's influence on the slopes through the residuals' covariances, if they depend on those."""

    def __init__(self, data: LinearData, treatment: Sequence[str], outcome: str, level: bool) -> None:
        data.design.require_quantity(outcome, "outcome")
        self.data, self.level = data, level
        self.sources, self.target = data.design.columns(treatment), data.design.span[outcome].start
        self.units = data.spread[self.target] / data.spread.take(self.sources)
        self._level_panel = data.panels[data.panel_of([*treatment, outcome])] if level else None

    @abstractmethod
    def _model_covariance(self, n: float) -> Array:
        """The slopes' covariance under homoscedastic errors."""

    @abstractmethod
    def _shares(self) -> list[Share]:
        """Each regression's share of the influence."""

    @abstractmethod
    def _slopes_from(self, correlations: list[Array]) -> Array:
        """A row of slopes for each matrix in the panels' stacks."""

    def uncertainty(self, task: Task, gradient: Array | None = None) -> Uncertainty | None:
        """Return "robust", "model" or "bootstrap" errors: of the estimates, or of `gradient` times them."""
        sample, n, count = self.data.sample, self.data.n, len(self.sources)
        if task.se is None or n is None:
            return None
        if task.se == "model" or sample is None:
            covariance = np.zeros((count + self.level,) * 2)
            covariance[:count, :count] = self._model_covariance(n)
            if level := self._level_terms(np.ones(1), []):
                covariance[-1, -1] = level.unexplained * self.data.spread[self.target] ** 2 / n
            covariance = covariance if gradient is None else gradient @ covariance @ gradient.T
            return Uncertainty(covariance, n - self.parameters)
        if task.se == "robust":
            return self._robust(gradient)
        drawn = bootstrap(sample.collect(), sample.counted, self._refit, task.draws, task.seed)
        covariance = drawn.covariance if gradient is None else gradient @ drawn.covariance @ gradient.T
        return held_to_jackknife(covariance, self._robust(gradient))

    def _robust(self, gradient: Array | None) -> Uncertainty:
        """Each term is put on the scale of a standardised slope, so that the squares of its weights stay finite."""
        assert self.data.sample is not None
        shares = self._shares()
        level, spreads, scale = None, self.through_spreads, self.units
        if gradient is not None:
            gradient = gradient * np.append(self.units, [self.data.spread[self.target]] * self.level)
            scale = np.maximum(np.abs(gradient).max(axis=1), 1e-300)
            gradient = (gradient / scale[:, None]).T
            shares = [share._replace(left=share.left @ gradient[: len(self.sources)]) for share in shares]
            level = self._level_terms(gradient[-1], shares)
            spreads = spreads and partial(_combined, spreads, gradient[: len(self.sources)])
        reader = FitReader(self.data, (share.fit for share in shares))
        influence = partial(_influence, reader, shares, len(scale), level, spreads)
        found = jackknife(self.data.sample, influence, width=len(scale) + len(self.data.spread))
        df = found.df
        if self.data.sample.source.sampling:  # as in svyglm, unless that leaves none
            df = np.where((rest := np.asarray(df) + 1 - self.parameters) > 0, rest, np.asarray(df))
        return Uncertainty(found.covariance * scale * scale[:, None], df, found.clusters)

    def _level_terms(self, loadings: Array, shares: Sequence[Share]) -> _Level | None:
        if (panel := self._level_panel) is None:
            return None
        weights = np.zeros(len(panel.columns))
        weights[[panel.place[c] for c in (*self.sources, self.target)]] = [*-self.slopes / self.units, 1]
        variance = weights @ panel.correlation @ weights - sum(share.variance for share in shares if share.in_level)
        return _Level(panel, weights, loadings, max(float(variance), 0))

    def _refit(self, rows: Rows, weights: Array) -> Array:
        data = self.data
        x = data.design.expand(rows.values)
        slopes = self._slopes_from([panel.resampled(x, panel.levels(rows), weights) for panel in data.panels])
        if not self.level:
            return slopes
        used = [*self.sources, self.target]
        shift = weights @ (x[:, used] - data.mean[used]) / weights.sum(axis=1, keepdims=True)
        return np.column_stack([slopes, shift[:, -1] - (slopes * shift[:, :-1]).sum(axis=1)])


def _combined(through_spreads: Callable[..., Array], gradient: Array, fits: dict[Bucket, FitRows]) -> Array:
    return through_spreads(fits) @ gradient


def _influence(
    reader: FitReader,
    shares: list[Share],
    count: int,
    level: _Level | None,
    through_spreads: Callable[..., Array] | None,
    rows: Rows,
) -> Influence:
    fits = reader.read(rows)
    values, squares = np.zeros((2, count, rows.size)).swapaxes(1, 2)
    rest = level.panel.standardise(reader.design.expand(rows.values)) @ level.weights if level else 0.0
    for fit, left, right, variance, in_level in shares:
        part, spread = fits[fit.bucket], variance**0.5
        left, constant = left * spread, level.loadings * spread if level and in_level else 0.0
        weights = np.dot(left.T, part.inputs.T).T
        if level and in_level:
            weights += constant
            rest = rest - part.residuals @ right
        squares += part.squared(weights, left, constant)
        weights *= np.dot(part.held_out, right / spread)[:, None]
        values += weights
    if level:
        values += np.outer(level.loadings, reader.held_out.of_mean(np.asarray(rest), rows)).T
        squares += level.loadings**2 * level.unexplained
    if through_spreads:
        values += reader.held_out.of_mean(through_spreads(fits), rows)
    return Influence(values, squares)
