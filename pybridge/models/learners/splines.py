"""Smooth functions of one number: a warp that tames its tails, and a natural cubic spline."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.learners.features import Combined, Feature, Table

_NORMAL_SCORES = np.linspace(-2.25, 2.25, 19)
_PROBABILITIES = np.array([NormalDist().cdf(score) for score in _NORMAL_SCORES])
_COARSE = 512
_WARP_SCALES = 2.0 ** np.arange(-5, 2)


class Tabulation(NamedTuple):
    """A column's distinct `values` in order, how many observations have each, and each row's place among them."""

    values: Array
    counts: Array
    codes: Index

    @classmethod
    def of(cls, x: Array, copies: Array) -> Tabulation:
        values, codes = np.unique(x, return_inverse=True)
        return cls(values, np.bincount(codes, copies).astype(float), codes)

    def quantiles(self, probabilities: Array) -> Array:
        """Quantiles that run through the middle of each tie, so that they are distinct and survive a change of sign."""
        middles = np.cumsum(self.counts) - self.counts / 2
        return np.asarray(np.interp(probabilities * self.counts.sum(), middles, self.values))

    def coarsened(self) -> Tabulation:
        """A few hundred means of neighbouring values, which are enough to shape a basis. It has no `codes`."""
        if len(self.values) <= _COARSE:
            return self
        bins = ((np.cumsum(self.counts) - self.counts / 2) * (_COARSE / self.counts.sum())).astype(np.intp)
        counts, sums = (
            np.bincount(bins, self.counts).astype(float),
            np.bincount(bins, self.counts * (self.values - self.values[0])),
        )
        return Tabulation(self.values[0] + sums[counts > 0] / counts[counts > 0], counts[counts > 0], self.codes[:0])

    def moments(self, x: Array) -> tuple[float, float]:
        """The mean and standard deviation of `x`, which has an entry for each distinct value."""
        shares = self.counts / self.counts.sum()
        mean = float(x[0] + shares @ (x - x[0]))
        unit = float(np.abs(x - mean).max())
        return mean, unit * float(np.sqrt(shares @ ((x - mean) / unit) ** 2))


@dataclass(frozen=True, eq=False)
class Warp:
    """asinh((x - origin) / unit), standardised: a logarithm far from the origin, and a line near it."""

    column: int
    origin: float
    unit: float
    centre: float
    scale: float
    low: float
    high: float
    width = 1

    def evaluate(self, table: Table) -> Array:
        x = table.values[:, self.column, None].clip(self.low, self.high)
        return np.asarray((np.arcsinh((x - self.origin) / self.unit) - self.centre) / self.scale)


def fit_warp(column: int, seen: Tabulation, low: float, high: float) -> Warp | None:
    """Return the warp that makes a skewed or heavy-tailed column most nearly normal, or None if it needs none."""
    quantiles = seen.quantiles(_PROBABILITIES)
    first, middle, last = quantiles[[0, len(quantiles) // 2, -1]]
    near = min(middle - first, last - middle)
    if near <= 1e-9 * (last - first):
        return None
    origins = np.array([*quantiles[::3], first - near / 4, last + near / 4, first - near, last + near])
    units = near * _WARP_SCALES
    misfits = _misfit(np.arcsinh((quantiles - origins[:, None, None]) / units[:, None]))
    if _misfit((quantiles - middle) / (last - first)) < max(0.02, 2 * misfits.min()):
        return None
    i, j = np.unravel_index(misfits.argmin(), misfits.shape)
    warped = np.arcsinh((seen.values.clip(low, high) - origins[i]) / units[j])
    return Warp(column, origins[i], units[j], *seen.moments(warped), low, high)


def _misfit(quantiles: Array) -> Array:
    """The share of the quantiles' variance that a normal distribution leaves unexplained."""
    return np.asarray(
        1 - (quantiles @ _NORMAL_SCORES / len(_NORMAL_SCORES)) ** 2 / quantiles.var(-1) / _NORMAL_SCORES.var()
    )


@dataclass(frozen=True, eq=False)
class Spline:
    """The bends of a natural cubic spline, in the basis of Demmler and Reinsch (1975).

    The columns are uncorrelated with each other and with the source, and shrink as they get rougher, so that a
    ridge penalty is the integral of the squared second derivative. `sizes` are their standard deviations.
    """

    source: Feature
    knots: Array
    coefficients: Array
    sizes: Array

    @property
    def width(self) -> int:
        return len(self.sizes)

    def evaluate(self, table: Table) -> Array:
        return (self.coefficients.T @ _radial(table[self.source][:, 0], self.knots)).T


def fit_spline(source: Feature, seen: Tabulation) -> Spline | None:
    """Return a spline in `source`, whose values are `seen`, if it can bend at all."""
    count = int(np.clip(2.8 * seen.counts.sum() ** 0.2, 4, 18))
    if len(seen.values) <= count:
        knots = seen.values
    else:  # between even spacing, which serves the tails, and quantiles, which serve the bulk
        edge = max(0.002, min(1.5 / seen.counts.sum(), 0.05))
        quantiles = seen.quantiles(np.linspace(edge, 1 - edge, count))
        knots = (2 * quantiles + np.linspace(quantiles[0], quantiles[-1], count)) / 3
    if len(knots) < 3 or knots[-1] - knots[0] < 1e-6:
        return None
    natural = np.linalg.qr(np.vander(knots, 2), mode="complete")[0][:, 2:]
    roughness, rotation = np.linalg.eigh(natural.T @ np.abs(knots - knots[:, None]) ** 3 @ natural)
    kept = roughness > 1e-10 * roughness[-1]
    bends = natural @ rotation[:, kept] / np.sqrt(roughness[kept])
    x = _radial(seen.values, knots)
    gram = (x * (seen.counts / seen.counts.sum())) @ x.T
    bends = np.vstack([bends, -np.linalg.solve(gram[-2:, -2:], gram[-2:, :-2] @ bends)])
    variances, rotation = np.linalg.eigh(bends.T @ gram @ bends)
    order = np.flatnonzero(variances > max(1e-8 * variances[-1], 1e-12))[::-1]
    if not order.size:
        return None
    return Spline(
        source, knots, bends @ rotation[:, order] / np.sqrt(variances[-1]), np.sqrt(variances[order] / variances[-1])
    )


def spline_of_sum(table: Table, parts: Feature, coefficients: Array, copies: Array) -> Spline | None:
    """Return a spline in a weighted sum of the columns of `parts`, which are centred."""
    spread = float(np.sqrt(np.average((table[parts] @ coefficients) ** 2, weights=copies)))
    if spread < 1e-3:
        return None
    source, used = Combined(parts, coefficients[:, None] / spread), copies > 0
    return fit_spline(source, Tabulation.of(table[source][used, 0].round(9), copies[used]).coarsened())


@dataclass(frozen=True, eq=False)
class Slope:
    """The derivative of a `spline` with these `coefficients`, up to a factor."""

    spline: Spline
    coefficients: Array
    width = 1

    def evaluate(self, table: Table) -> Array:
        blend = self.spline.coefficients @ (
            self.coefficients / (np.linalg.norm(self.coefficients * self.spline.sizes) + 1e-300)
        )
        distances = table[self.spline.source] - self.spline.knots
        return np.asarray(3 * (distances * np.abs(distances)) @ blend[:-2, None] + blend[-1])


def _radial(x: Array, knots: Array) -> Array:
    """A row for each knot's cubed distance, then a row of ones, and `x`."""
    rows = np.empty((len(knots) + 2, len(x)))
    distances = np.abs(np.subtract(x, knots[:, None], out=rows[:-2]), out=rows[:-2])
    distances *= distances * distances
    rows[-2], rows[-1] = 1, x
    return rows
