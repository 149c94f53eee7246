"""The forms in which each variable may enter a model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.models.learners.features import Combined, Feature, Indicators, Joined, Line, Table
from pybridge.models.learners.splines import Tabulation, fit_spline, fit_warp

MAX_CODES = 50
"""A number with at most so many distinct values may be a code for categories, and is offered indicators."""

_SURFACE_BENDS = (2, 5, 9)


@dataclass(eq=False)
class Covariate:
    """One variable's features.

    `raw` is its main effect, and `line` the same with outliers drawn in. `shapes` are what it may add by itself.
    `sides` are what it brings to a product, from plain to detailed, and `probe` is a cheap stand-in for them.
    """

    column: int
    seen: Tabulation
    raw: Feature
    line: Feature
    probe: Feature
    sides: list[Feature]
    shapes: list[Feature] = field(default_factory=list)
    ordered: bool = False

    def side(self, detail: int) -> Feature:
        return self.sides[min(detail, len(self.sides) - 1)]


def describe(column: int, variable: Variable, seen: Tabulation) -> Covariate:
    """Build the features of a variable that has at least two values."""
    shares = seen.counts / seen.counts.sum()
    if len(shares) == 2 or not variable.continuous:
        first = int(len(shares) == 2)
        indicators = Indicators(column, seen.values[first:], shares[first:])
        return Covariate(column, seen, indicators, indicators, indicators, [indicators])

    low, high = _fences(seen)
    raw = line = Line(column, *seen.moments(seen.values))
    if low > seen.values[0] or high < seen.values[-1]:
        line = fenced = Line(column, *seen.moments(seen.values.clip(low, high)), low, high)
    else:
        fenced = replace(raw, low=low, high=high)
    warp = fit_warp(column, seen, low, high) if len(shares) > 5 else None
    source = warp or fenced
    straight: tuple[Feature, ...] = (line, warp) if warp else (line,)
    found = Covariate(column, seen, raw, line, source, [line], ordered=True)

    coarse = seen._replace(values=seen.values.clip(low, high)).coarsened()
    points = Table(np.broadcast_to(coarse.values[:, None], (len(coarse.values), column + 1)))
    spline = fit_spline(source, Tabulation.of(points[source][:, 0], coarse.counts))
    if spline:
        found.shapes += [Joined((*straight, spline)), warp] if warp else [spline]
        for bends in sorted({min(bends, spline.width) for bends in _SURFACE_BENDS}):
            leading = np.eye(spline.width, bends) / np.sqrt(spline.sizes[:bends]) / 2
            found.sides.append(Joined((*straight, Combined(spline, leading))))
        found.probe = Joined((source, Combined(spline, np.eye(spline.width, min(2, spline.width)))))
    if len(shares) <= min(MAX_CODES, seen.counts.sum() / 3):
        found.shapes.append(Indicators(column, seen.values, shares))
        found.sides += found.shapes[-1:] if len(shares) <= 12 else []
    elif (heaps := shares > max(0.05, 5 / len(shares))).any():  # as the zeros among earnings
        found.shapes.append(Indicators(column, seen.values[heaps], shares[heaps]))
    return found


def _fences(seen: Tabulation) -> tuple[float, float]:
    """Limits beyond which a value is an outlier: half the range of the bulk away from it."""
    edge = float(np.clip(2.5 / seen.counts.sum(), 0.01, 0.25))
    edges: Array = np.array([edge, 1 - edge])
    low, high = seen.quantiles(edges)
    return low - (high - low) / 2, high + (high - low) / 2
