"""Many least-squares regressions from one pass over the rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.covariance import Covariance
from pybridge.data.parts import Source
from pybridge.data.rows import Rows
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.errors import DataError, listing
from pybridge.identification.mpdag import Bucket
from pybridge.models.design import Design
from pybridge.models.least_squares import block, least_squares, require_rows
from pybridge.models.moments import Moments, resampled_covariance

_PANEL_WIDTH = 96


class Panel(NamedTuple):
    """Some columns of the design, standardised, with their correlation matrix."""

    columns: list[int]
    place: dict[int, int]
    moments: Moments
    spread: Array
    correlation: Array
    far_from_zero: bool

    def centre(self, x: Array) -> Array:
        """Return this panel's part of the design's columns, centred."""
        own = x if len(self.columns) == x.shape[1] else x[:, self.columns]
        return own - self.moments.origin - self.moments.offset if self.far_from_zero else own - self.moments.mean

    def resampled(self, x: Array, weights: Array) -> Array:
        """The covariance of the standardised columns under each row of `weights`."""
        return resampled_covariance(self.centre(x) / self.spread, weights)


class Fit(NamedTuple):
    """A regression of standardised columns. `inputs` and `outputs` are columns of the design."""

    panel: int
    inputs: list[int]
    outputs: list[int]
    inverse: Array
    coefficients: Array


class LinearData:
    """The moments of each of `groups` of variables, from rows, a `Sample` or a `Covariance`.

    Groups are packed into panels, and only moments within a panel are computed. So a long
    chain of small regressions costs its length, not its square.
    """

    def __init__(
        self, data: Source | Sample | Covariance, groups: Iterable[Sequence[str]], options: RowOptions
    ) -> None:
        packed = _pack(groups)
        names = list(dict.fromkeys(name for panel in packed for name in panel))
        self.sample = (
            Sample(data, names, options) if isinstance(data, Source) else None if isinstance(data, Covariance) else data
        )
        self.design = Design(self.sample.variables.values() if self.sample else map(Variable, names))
        layout = [sorted(self.design.columns(panel)) for panel in packed]
        if isinstance(data, Covariance):
            matrices = (data.matrix([names[c] for c in columns]) for columns in layout)
            moments, self.n = [Moments(1.0, np.zeros(len(m)), np.zeros(len(m)), m) for m in matrices], data.n
        elif self.sample:
            moments, self.n = self.sample.fold(partial(_panel_moments, self.design, layout), _merge), self.sample.n

        self._panels_of: dict[str, set[int]] = {name: set() for name in names}
        for i, panel in enumerate(packed):
            for name in panel:
                self._panels_of[name].add(i)
        self.panels: list[Panel] = []
        self.spread, self.mean = np.ones(len(self.design.labels)), np.zeros(len(self.design.labels))
        if self.n is not None:
            require_rows(self.n, 1, names[0])
        for columns, part in zip(layout, moments):
            spread = part.spread([self.design.labels[c] for c in columns])
            correlation = part.covariance / spread / spread[:, None]
            place, far = {c: i for i, c in enumerate(columns)}, bool((np.abs(part.origin) > 1e3 * spread).any())
            self.panels.append(Panel(columns, place, part, spread, correlation, far))
            self.spread[columns], self.mean[columns] = spread, part.mean

    def panel_of(self, names: Sequence[str]) -> int:
        """Return a panel that holds all of `names`, which must lie within one of the groups."""
        if len(self.panels) == 1:
            return 0
        return min(set.intersection(*sorted((self._panels_of[name] for name in names), key=len)))

    def fit(self, bucket: Bucket, correlations: Sequence[Array] | None = None) -> Fit:
        """Regress a bucket's members on its parents. `correlations` replaces each panel's, perhaps by a stack."""
        index = self.panel_of(bucket.members + bucket.parents)
        panel = self.panels[index]
        inputs, outputs = self.design.columns(bucket.parents), self.design.columns(bucket.members)
        if self.n is not None:
            require_rows(self.n, len(inputs) + 1, bucket.members[0])
        correlation = panel.correlation if correlations is None else correlations[index]
        x, y = [panel.place[c] for c in inputs], [panel.place[c] for c in outputs]
        coefficients, inverse = least_squares(correlation, x, y, [self.design.labels[c] for c in inputs])
        if self.sample is None and ((coefficients * block(correlation, x, y)).sum(axis=-2) > 1 + 1e-8).any():
            involved = listing(bucket.members + bucket.parents)
            raise DataError(f"The covariance matrix of {involved} is not positive definite. Check its entries.")
        return Fit(index, inputs, outputs, inverse, coefficients)

    def typical(self, name: str) -> tuple[float, float]:
        """The mean and the spread of a continuous variable."""
        column = self.design.span[name].start
        return float(self.mean[column]), float(self.spread[column])


def _pack(groups: Iterable[Sequence[str]]) -> list[dict[str, None]]:
    panels: list[dict[str, None]] = [{}]
    for group in groups:
        new = [name for name in group if name not in panels[-1]]
        if new and panels[-1] and len(panels[-1]) + len(new) > max(_PANEL_WIDTH, 2 * len(group)):
            panels.append({})
        panels[-1].update(dict.fromkeys(group))
    return panels


def _panel_moments(design: Design, layout: list[list[int]], rows: Rows) -> list[Moments]:
    x = design.expand(rows.values)
    return [Moments.of(x if len(columns) == x.shape[1] else x[:, columns], rows.weights) for columns in layout]


def _merge(left: list[Moments], right: list[Moments]) -> list[Moments]:
    return [a.merge(b) for a, b in zip(left, right)]
