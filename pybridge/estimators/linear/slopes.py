"""What estimators of slopes under a linear model share: the three kinds of standard error."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.estimators.task import Task
from pybridge.inference.bootstrap import bootstrap
from pybridge.inference.sandwich import Uncertainty, degrees_of_freedom, sandwich
from pybridge.models.design import Design
from pybridge.models.panels import LinearData, Panel

PanelInfluence = Callable[[Array], Array]
"""Takes a panel's centred columns, and gives its share of each row's influence on each slope."""


class Slopes(ABC):
    """The slope of `outcome` on each design column of `treatment`.

    With `level`, errors cover one more estimate: the outcome's mean with the treatment set to its own mean.
    """

    slopes: Array
    parameters: int
    """The number of coefficients in the largest regression."""

    def __init__(self, data: LinearData, treatment: Sequence[str], outcome: str, level: bool) -> None:
        data.design.require_quantity(outcome, "outcome")
        self.data, self.level = data, level
        self.sources, self.target = data.design.columns(treatment), data.design.span[outcome].start
        self.units = data.spread[self.target] / data.spread[self.sources]
        self._level_panel = data.panel_of([*treatment, outcome]) if level else None

    @abstractmethod
    def _model_covariance(self, n: float) -> Array:
        """The slopes' covariance under homoscedastic errors."""

    @abstractmethod
    def _influences(self, n: float) -> dict[int, PanelInfluence]:
        """Each panel's share of the influence."""

    @abstractmethod
    def _slopes_from(self, correlations: list[Array]) -> Array:
        """A row of slopes for each matrix in the panels' stacks."""

    def uncertainty(self, task: Task) -> Uncertainty | None:
        """Return the covariance of the estimates: "robust", "model" or "bootstrap"."""
        sample, n, panels = self.data.sample, self.data.n, self.data.panels
        if task.se is None or n is None:
            return None
        level = None if self._level_panel is None else self._level_weights(panels[self._level_panel])
        if task.se == "model" or sample is None:
            covariance = np.zeros((len(self.sources) + self.level,) * 2)
            covariance[: len(self.sources), : len(self.sources)] = self._model_covariance(n)
            if level:
                covariance[-1, -1] = level[1] @ level[0].moments.covariance @ level[1] / n
            return Uncertainty(covariance, degrees_of_freedom(n - self.parameters))
        if task.se == "bootstrap":
            return bootstrap(sample.collect(), sample.counted, self._refit, task.draws, task.seed)
        shares = [(panels[index], share) for index, share in self._influences(n).items()]
        return sandwich(
            sample, partial(_influence, self.data.design, shares, len(self.sources), level), self.parameters
        )

    def _level_weights(self, panel: Panel) -> tuple[Panel, Array]:
        """The level's influence is this combination of the panel's centred columns."""
        weights = np.zeros(len(panel.columns))
        weights[[panel.place[c] for c in (*self.sources, self.target)]] = [*-self.slopes, 1]
        return panel, weights

    def _refit(self, rows: Rows, weights: Array) -> Array:
        data = self.data
        x = data.design.expand(rows.values)
        slopes = self._slopes_from([panel.resampled(x, weights) for panel in data.panels])
        if not self.level:
            return slopes
        used = [*self.sources, self.target]
        shift = weights @ (x[:, used] - data.mean[used]) / weights.sum(axis=1, keepdims=True)
        return np.column_stack([slopes, shift[:, -1] - (slopes * shift[:, :-1]).sum(axis=1)])


def _influence(
    design: Design,
    shares: list[tuple[Panel, PanelInfluence]],
    count: int,
    level: tuple[Panel, Array] | None,
    rows: Rows,
) -> Array:
    x = design.expand(rows.values)
    total = np.zeros((rows.size, count + bool(level)), order="F")
    for panel, share in shares:
        total[:, :count] += share(panel.centre(x))
    if level:
        total[:, -1] = level[0].centre(x) @ level[1]
    return total
