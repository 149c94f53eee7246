"""Tests of conditional independence from the products of residuals (Shah and Peters 2020).

The products' variance is estimated twice: row by row, which is right under heteroscedasticity,
and as if the two variables were shuffled within cells, which is right for rare categories. The
smaller of the two statistics counts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr

from pybridge.arrays import Array
from pybridge.data.rows import take_rows
from pybridge.data.sample import Sample
from pybridge.diagnostics.conditioning import Conditioning
from pybridge.diagnostics.level_tests import between_levels
from pybridge.diagnostics.missed_shapes import SortedColumn, missed_terms
from pybridge.errors import DataError
from pybridge.identification.implications import Implication
from pybridge.inference.uncertainty import require_clusters
from pybridge.models.b_splines import bends
from pybridge.models.design import Design, products, side_by_side
from pybridge.models.least_squares import block, least_squares, require_rows
from pybridge.models.moments import Moments
from pybridge.remedies import Option, say

_MOST_LEVELS = 50  # of a variable that gets indicators
MAX_CONTRASTS = 1_000
_MOST_FITS = 4
_CELLS_AT_ONCE = 200_000
_CACHED_CELLS = 50_000_000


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
    slopes = least_squares(correlation, given, ends, claim.given).coefficients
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
        many = [v.name for v in variables if len(v.levels) > _MOST_LEVELS]
        self.sites = {name: np.unique(rows.values[:, sample.column[name]], return_inverse=True)[1] for name in many}
        self.design = Design((v if v.continuous else v._replace(kind="discrete") for v in variables), many)
        self.x, self.clusters = self.design.expand(rows.values), rows.clusters
        self._bends = lru_cache(max(_CACHED_CELLS // (16 * rows.size), 1))(self._bends_of)
        self._sorted = lru_cache(max(_CACHED_CELLS // (16 * rows.size), 1))(self._sorted_of)
        for name, span in self.design.span.items():
            if not span:
                continue
            column = self.x[:, span.start : span.start + 1]
            moments = Moments.of(column, self.weights)
            spread = moments.spread([name])
            if sample.variables[name].continuous:
                column[:] = (column - moments.origin - moments.offset) / spread

    def _bends_of(self, name: str, count: int) -> Array:
        return bends(self.x[:, self.design.span[name].start], count, self.copies)

    def _sorted_of(self, name: str) -> SortedColumn:
        return SortedColumn(self.x[:, self.design.span[name].start], self.copies)

    def _response(self, given: Sequence[str], node: str) -> _Response:
        """Fit `node`, and again with any shapes that its residuals show. One good fit of the two keeps the level."""
        columns, further = [self._sorted(v) for v in given if self.design.variables[v].continuous], list[Array]()
        for _ in range(_MOST_FITS):
            y = _Response(self._conditioning(given, node, further), self.x[:, self.design.span[node]])
            missed = [term for one in y.residuals.T[:3] for term in missed_terms(columns, one, self.copies)]
            further += missed
            if not missed or sum(term.shape[1] for term in further) > min(self.n / 8, 120):
                break
        return y

    def _conditioning(self, given: Sequence[str], node: str, further: Sequence[Array]) -> Conditioning:
        design, variables = self.design, self.design.variables
        numbers = [v for v in given if variables[v].continuous]
        many = sorted(self.sites.keys() & given, key=lambda v: (len(variables[v].levels), v))
        discrete = [self.x[:, design.span[v]] for v in given if v not in (*numbers, *many)]
        discrete += [Design([variables[v]]).expand(self.sites[v][:, None].astype(float)) for v in many[:-1]]
        return Conditioning(
            discrete,
            self.sites[many[-1]] if many else None,
            self.x[:, design.columns(numbers)],
            lambda count: [self._bends(v, count) for v in numbers],
            None if variables[node].continuous else (node, self.x[:, design.span[node]]),
            self.weights,
            self.copies,
            further,
        )

    def _against_sites(self, other: str, sites: str, residuals: Array) -> Tests:
        statistic, df = between_levels(residuals, self.sites[sites], self.weights, self.copies, self.clusters)
        return Tests([other], *np.array([[np.nan], [statistic], [df], [chdtrc(max(df, 1), statistic)]]))

    def run(self, claim: Implication) -> Iterator[Tests]:
        design, node = self.design, claim.node
        require_rows(self.n, len(design.columns(claim.given)) + 2, node)
        by_width: dict[int, list[str]] = {}
        for other in claim.others:
            by_width.setdefault(len(design.span[other]), []).append(other)
        response, widest = self.x[:, design.span[node]], max(by_width)
        if widest * response.shape[1] > MAX_CONTRASTS or (node in self.sites and 0 in by_width):
            raise DataError(
                f"{node!r} and {by_width[widest if response.size else 0][0]!r} have too many levels to test; the "
                f"limit is {MAX_CONTRASTS:,} contrasts, unless only one has more than {_MOST_LEVELS} levels. ",
                say("Merge levels, or leave one out with ", Option("among"), "."),
            )
        if node in self.sites:
            for other in claim.others:
                yield self._against_sites(other, node, self._response(claim.given, other).residuals)
            return
        y = self._response(claim.given, node)
        yield from (self._against_sites(other, other, y.residuals) for other in by_width.pop(0, []))
        for width, others in by_width.items():
            step = max(_CELLS_AT_ONCE // (width * response.size), 1)
            for start in range(0, len(others), step):
                some = others[start : start + step]
                yield self._tests(some, y.conditioning.residuals(self.x[:, design.columns(some)]), y)

    def _tests(self, others: list[str], x: Array, y: _Response) -> Tests:
        """`x` has equally many columns of residuals for each of `others`."""
        count, width, levels = len(others), x.shape[1] // len(others), y.residuals.shape[1]
        scores = (x.T @ (y.residuals * self.weights[:, None])).reshape(count, -1)
        sums = np.zeros((count * width**2, 2 * levels**2))
        step = max(10 * _CELLS_AT_ONCE // max(sums.shape), 1)
        for rows in (slice(start, start + step) for start in range(0, len(x), step)):
            squares = y.squares(rows) * (self.weights[rows] ** 2 / self.copies[rows])[:, None]
            sums += products(x[rows], x[rows], count).T @ squares
        shaped = sums.reshape(count, width, width, 2, levels, levels).transpose(3, 0, 1, 4, 2, 5)
        robust, shuffled = shaped.reshape(2, *scores.shape, -1)
        if self.starts is not None:
            sums_by_cluster = [np.add.reduceat(x.T * (one * self.weights), self.starts, axis=1) for one in y.inflated.T]
            totals = np.stack(sums_by_cluster, axis=1).reshape(*scores.shape, -1)
            robust = totals @ totals.swapaxes(1, 2)
        floor = 1e-12 * self.weights.sum()
        first, rank = _quadratic_form(scores, robust, floor)
        second, df = _quadratic_form(scores, shuffled, floor)
        p_value = chdtrc(np.maximum(df, 1), np.minimum(first, second))
        if self.starts is not None:
            first, by_cluster = _hotelling(first, np.maximum(rank, 1), len(self.starts))
            p_value = np.maximum(by_cluster, chdtrc(np.maximum(df, 1), second))
        correlation = scores[:, 0] / self.weights.sum() if scores.shape[1] == 1 else np.full(count, np.nan)
        return Tests(others, correlation, np.minimum(first, second), df, p_value)


class _Response:
    """The residuals of the later variable of a pair, and their covariance in each row."""

    def __init__(self, conditioning: Conditioning, columns: Array) -> None:
        self.conditioning, weights = conditioning, conditioning.weights
        self.residuals = y = conditioning.residuals(columns)
        self.inflated = inflated = y * np.sqrt(conditioning.inflation)[:, None]
        if (p := conditioning.probabilities) is None:
            self._by_cell = side_by_side(*(conditioning.by_cell(inflated * one[:, None]) for one in inflated.T))
        else:
            self._units = np.sqrt(weights @ inflated**2 / np.maximum(weights @ (p * (1 - p)), 1e-300))

    def squares(self, rows: slice) -> Array:
        """Each row's y yᵀ, and beside that its expectation from the row's cell or fitted probabilities."""
        observed = products(self.inflated[rows], self.inflated[rows])
        if (p := self.conditioning.probabilities) is None:
            return side_by_side(observed, take_rows(self._by_cell, self.conditioning.cells[rows]))
        expected = -products(p[rows], p[rows])
        expected[:, :: p.shape[1] + 1] += p[rows]
        return side_by_side(observed, expected * np.outer(self._units, self._units).ravel())


def _quadratic_form(scores: Array, variance: Array, floor: float) -> tuple[Array, Array]:
    """sᵀ V⁺ s and the rank of V, for a stack of them."""
    sizes, directions = np.linalg.eigh(variance)
    kept = sizes > np.maximum(1e-9 * sizes[:, -1:], floor)
    along = np.einsum("ti,tik->tk", scores, directions)
    return (along**2 / np.where(kept, sizes, np.inf)).sum(axis=1), kept.sum(axis=1)


def _hotelling(uncentred: Array, rank: Array, clusters: int) -> tuple[Array, Array]:
    """Hotelling's T² of the clusters' totals and its p-value. The uncentred form cannot exceed their number."""
    if rank.max() >= clusters:
        raise DataError(f"A test has at least as many contrasts as the {clusters} clusters. Merge levels.")
    statistic = (clusters - 1) * uncentred / np.maximum(clusters - uncentred, 1e-12)
    ratio = statistic * (clusters - rank) / (rank * (clusters - 1))
    return statistic, np.asarray(fdtrc(rank, clusters - rank, ratio), dtype=float)


def holm(p_values: Array) -> Array:
    """Adjust sorted p-values so that the chance of any false rejection is held, whatever their dependence."""
    return np.minimum(np.maximum.accumulate(p_values * np.arange(len(p_values), 0, -1)), 1)
