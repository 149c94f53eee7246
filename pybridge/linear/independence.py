"""Tests of conditional independence from the products of residuals (Shah and Peters 2020).

The products' variance is estimated twice: row by row, which is right under heteroscedasticity,
and as if the two variables were shuffled within cells, which is right for rare categories. The
smaller of the two statistics counts.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr

from pybridge.errors import DataError
from pybridge.identification.implications import Implication
from pybridge.inference.sandwich import require_clusters
from pybridge.inputs.columns import Array
from pybridge.inputs.sample import Sample
from pybridge.linear.conditioning import Conditioning
from pybridge.linear.design import Design
from pybridge.linear.moments import Moments, block, invert, require_rows

MAX_DEGREES = 400
_CELLS_AT_ONCE = 200_000


class Tests(NamedTuple):
    """One entry for each of `others`. A correlation is NaN unless both variables have one column."""

    others: list[str]
    correlation: Array
    statistic: Array
    df: Array
    p_value: Array


def covariance_tests(correlation: Array, place: dict[str, int], n: float, claim: Implication) -> Tests:
    """Test partial correlations, which is exact where errors are normal."""
    require_rows(n, len(claim.given) + 2, claim.node)
    given, ends = [place[v] for v in claim.given], [place[v] for v in (claim.node, *claim.others)]
    cross = block(correlation, given, ends)
    slopes = invert(block(correlation, given, given), claim.given) @ cross
    variances = 1 - (slopes * cross).sum(axis=0)
    covariances = correlation[ends[0], ends[1:]] - slopes[:, 0] @ cross[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        r = np.where(
            np.minimum(variances[0], variances[1:]) > 1e-12, covariances / np.sqrt(variances[0] * variances[1:]), 0
        )
        if variances.min() < -1e-8 or np.abs(r).max() > 1 + 1e-8:
            raise DataError(f"The covariance matrix is not positive definite around {claim.node!r}. Check its entries.")
        residual = n - len(given) - 2
        statistic = residual * r**2 / np.maximum(1 - r**2, 0)
    return Tests(claim.others, r, statistic, np.ones(len(r)), 2 * stdtr(residual, -np.sqrt(statistic)))


class RowTests:
    """The tests on a table, whose used columns are held in memory."""

    def __init__(self, sample: Sample) -> None:
        rows = sample.collect()
        self.n = sample.n
        self.starts = None
        if rows.clusters is not None:
            order = np.argsort(rows.clusters, kind="stable")
            self.starts = np.unique(rows.clusters[order], return_index=True)[1]
            rows = rows.take(order)
            require_clusters(len(self.starts))
        self.weights = rows.full_weights / (1 if sample.counted else rows.full_weights.mean())
        self.copies = self.weights if sample.counted else np.ones(rows.size)
        variables = sample.variables.values()
        self.design = Design(v if v.continuous else v._replace(kind="discrete") for v in variables)
        self.lines = self.design.expand(rows.values)
        for name, span in self.design.span.items():
            line = self.lines[span.start : span.start + 1]
            moments = Moments.of(line, self.weights)
            spread = moments.spread([name])
            if sample.variables[name].continuous:
                line[:] = (line - moments.origin - moments.offset) / spread

    def run(self, claim: Implication) -> Iterator[Tests]:
        design, variables = self.design, self.design.variables
        require_rows(self.n, len(design.columns(claim.given)) + 2, claim.node)
        by_width: dict[int, list[str]] = {}
        for other in claim.others:
            by_width.setdefault(len(design.span[other]), []).append(other)
        response = self.lines[design.span[claim.node]]
        if (degrees := max(by_width) * len(response)) > MAX_DEGREES or len(response) ** 2 > 9 * MAX_DEGREES:
            raise DataError(
                f"{claim.node!r} and {by_width[max(by_width)][0]!r} have too many levels to test: {degrees:,} "
                "contrasts. Merge levels, or leave one of them out with among=."
            )
        conditioning = Conditioning(
            [self.lines[design.span[v]] for v in claim.given if not variables[v].continuous],
            self.lines[design.columns(v for v in claim.given if variables[v].continuous)],
            response,
            not variables[claim.node].continuous,
            self.weights,
            self.copies,
        )
        y = conditioning.residuals(response)
        observed = (y[:, None] * y).reshape(-1, y.shape[1]) * conditioning.inflation
        expected = conditioning.cell_means(observed)
        if (p := conditioning.probabilities) is not None:
            shape = (np.eye(len(p))[:, :, None] * p - p[:, None] * p).reshape(observed.shape)
            scale = np.sqrt((observed @ self.weights / (shape @ self.weights)).reshape(len(p), -1).diagonal())
            expected = shape * np.outer(scale, scale).reshape(-1, 1)
        for width, others in by_width.items():
            step = max(_CELLS_AT_ONCE // (width**2 * y.shape[1]), 1)
            for start in range(0, len(others), step):
                some = others[start : start + step]
                x = conditioning.residuals(self.lines[design.columns(some)]).reshape(len(some), width, -1)
                yield self._tests(some, x, y, observed, expected, conditioning.inflation)

    def _tests(
        self, others: list[str], x: Array, y: Array, observed: Array, expected: Array, inflation: Array
    ) -> Tests:
        """`x` has the shape (others, columns, rows); `observed` and `expected` hold y yᵀ for each row."""
        count, width, size = x.shape
        weighted = y * self.weights
        scores = (x.reshape(-1, size) @ weighted.T).reshape(count, -1)
        squares = (x[:, :, None] * x[:, None]).reshape(-1, size)

        def variance(products: Array) -> Array:
            sums: Array = squares @ (products * (self.weights**2 / self.copies)).T
            return sums.reshape(count, width, width, len(y), len(y)).swapaxes(2, 3).reshape(*scores.shape, -1)

        if self.starts is None:
            robust = variance(observed)
        else:
            sums = np.stack([np.add.reduceat(x * line, self.starts, axis=-1) for line in weighted * inflation**0.5], 2)
            sums = sums.reshape(*scores.shape, -1)
            robust = sums @ sums.swapaxes(1, 2)
        floor = 1e-12 * self.weights.sum()
        first, _ = _quadratic_form(scores, robust, floor)
        second, df = _quadratic_form(scores, variance(expected), floor)
        statistic = np.minimum(first, second)
        correlation = scores[:, 0] / self.weights.sum() if scores.shape[1] == 1 else np.full(count, np.nan)
        return Tests(others, correlation, statistic, df, chdtrc(np.maximum(df, 1), statistic))


def _quadratic_form(scores: Array, variance: Array, floor: float) -> tuple[Array, Array]:
    """sᵀ V⁺ s and the rank of V, for a stack of them."""
    sizes, directions = np.linalg.eigh(variance)
    kept = sizes > np.maximum(1e-9 * sizes[:, -1:], floor)
    along = np.einsum("ti,tik->tk", scores, directions)
    return (along**2 / np.where(kept, sizes, np.inf)).sum(axis=1), kept.sum(axis=1)


def holm(p_values: Array) -> Array:
    """Adjust sorted p-values so that the chance of any false rejection is held, whatever their dependence."""
    return np.minimum(np.maximum.accumulate(p_values * np.arange(len(p_values), 0, -1)), 1)
