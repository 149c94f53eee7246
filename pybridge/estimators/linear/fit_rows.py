"""What robust errors need from the rows: each regression's inputs, and its residuals without the row's unit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.identification.mpdag import Bucket
from pybridge.inference.held_out import Bread, HeldOut, Regression
from pybridge.models.design import Design
from pybridge.models.panels import Fit, LinearData, Panel

_ROUNDING = 1e-7


class FitRows(NamedTuple):
    """One regression in some rows, in standard units. `alone` is as in `Residuals`."""

    inputs: Array
    residuals: Array
    held_out: Array
    alone: Array | None

    def squared(self, weights: Array, loadings: Array, constant: Array | float = 0.0) -> Array:
        """Square the `weights`, which are `inputs @ loadings + constant`; NaN where one unit alone decides them."""
        squares = weights * weights
        if self.alone is not None:
            slopes, scale = self.alone[:, 1:] @ loadings, _ROUNDING * np.abs(loadings).sum(axis=0)
            squares[np.minimum(np.abs(slopes), np.abs(slopes + self.alone[:, :1] * constant)) > scale] = np.nan
        return squares


class FitReader:
    """Reads blocks of rows for some `fits`. It holds no data, so it can be sent to other processes."""

    def __init__(self, data: LinearData, fits: Iterable[Fit]) -> None:
        assert data.sample is not None
        self.design, self.panels = data.design, data.panels
        self.fits = list({fit.bucket: fit for fit in fits}.values())
        breads = []
        for fit in self.fits:
            absorbed = self.panels[fit.panel].absorbed
            breads.append(Bread(fit.inverse, absorbed is None, None if absorbed is None else absorbed.shares))
        self.held_out = HeldOut(data.sample, breads, partial(_regressions, self.design, self.panels, self.fits))

    def read(self, rows: Rows) -> dict[Bucket, FitRows]:
        return {fit.bucket: found for fit, found in zip(self.fits, self.each(rows))}

    def each(self, rows: Rows) -> Iterator[FitRows]:
        for k, regression in enumerate(_regressions(self.design, self.panels, self.fits, rows)):
            yield FitRows(regression.x, regression.residuals, *self.held_out.residuals(k, regression, rows))


def _regressions(design: Design, panels: list[Panel], fits: list[Fit], rows: Rows) -> Iterator[Regression]:
    x, standard = design.expand(rows.values), {}
    for fit in fits:
        panel = panels[fit.panel]
        if fit.panel not in standard:
            levels = panel.levels(rows)
            crossed = panel.absorbed and panel.absorbed.crossed
            further = crossed.leverage[levels[0], levels[1]] if crossed else None
            standard[fit.panel] = panel.standardise(x, levels).T, levels[0] if levels else None, further
        columns, first, further = standard[fit.panel]
        both, width = columns.take(fit.places, axis=0), len(fit.inputs)
        both[width:] -= np.dot(fit.coefficients.T, both[:width])
        yield Regression(both[:width].T, both[width:].T, first, None, further)
