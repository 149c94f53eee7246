"""The forms in which each variable may enter a model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.models.learners.features import Combined, Feature, Indicators, Joined, Line, Table
from pybridge.models.learners.splines import Spline, Tabulation, Warp, fit_spline, fit_warp

MAX_CODES = 50
"""A number with at most so many distinct values may be a code for categories, and is offered indicators."""

_SURFACE_BENDS = (2, 5, 9)
_NEAR = 0.01  # the share of the rows on each side of a cut that count as close to it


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
    if max(low - seen.values[0], seen.values[-1] - high) > (high - low) / 8:
        line = fenced = Line(column, *seen.moments(seen.values.clip(low, high)), low, high)
    else:
        fenced = replace(raw, low=low, high=high)
    warp = fit_warp(column, seen, low, high) if len(shares) > 5 else None
    source = warp or fenced
    straight: tuple[Feature, ...] = (line, warp) if warp else (line,)
    found = Covariate(column, seen, raw, line, source, [line], ordered=True)

    spline = _spline(column, source, seen._replace(values=seen.values.clip(low, high)))
    if spline:
        found.shapes += [Joined((*straight, spline)), warp] if warp else [spline]
        counts = sorted({min(bends, spline.width) for bends in _SURFACE_BENDS})
        found.sides += [Joined((*straight, _leading(spline, bends))) for bends in counts]
        found.probe = Joined((source, Combined(spline, np.eye(spline.width, min(2, spline.width)))))
    if len(shares) <= min(MAX_CODES, seen.counts.sum() / 3):
        found.shapes.append(Indicators(column, seen.values, shares))
        found.sides += found.shapes[-1:] if len(shares) <= 12 else []
    elif (heaps := shares > max(0.05, 5 / len(shares))).any():  # as the zeros among earnings
        found.shapes.append(Indicators(column, seen.values[heaps], shares[heaps]))
    return found


def magnified(covariate: Covariate, cut: float) -> Feature | None:
    """A curve with most of its detail close to `cut`, for a sharp change that is no clean jump."""
    seen, (low, high) = covariate.seen, _fences(covariate.seen)
    seen = seen._replace(values=seen.values.clip(low, high))
    share = seen.counts[seen.values <= cut].sum() / seen.counts.sum()
    unit = float(np.ptp(seen.quantiles(share + np.array([-_NEAR, _NEAR])))) / 2
    if len(seen.values) <= MAX_CODES or not unit > 1e-9 * (high - low):
        return None
    warp = Warp(covariate.column, cut, unit, *seen.moments(np.arcsinh((seen.values - cut) / unit)), low, high)
    spline = _spline(covariate.column, warp, seen)
    return spline and Joined((warp, _leading(spline, min(_SURFACE_BENDS[-1], spline.width))))


def _spline(column: int, source: Feature, seen: Tabulation) -> Spline | None:
    coarse = seen.coarsened()
    points = Table(np.broadcast_to(coarse.values[:, None], (len(coarse.values), column + 1)))
    return fit_spline(source, Tabulation.of(points[source][:, 0], coarse.counts))


def _leading(spline: Spline, bends: int) -> Feature:
    """The smoothest bends, shrunk less than in a curve, since a product multiplies their sizes."""
    return Combined(spline, np.eye(spline.width, bends) / np.sqrt(spline.sizes[:bends]) / 2)


def _fences(seen: Tabulation) -> tuple[float, float]:
    """Limits beyond which a value is an outlier: half the range of the bulk away from it."""
    edge = float(np.clip(2.5 / seen.counts.sum(), 0.01, 0.25))
    edges: Array = np.array([edge, 1 - edge])
    low, high = seen.quantiles(edges)
    return low - (high - low) / 2, high + (high - low) / 2
