"""The residuals of weighted least-squares fits that leave out each row, or its cluster.

A row's is its residual over 1 − leverage. A cluster's come from refitting without it, which needs only its sums
of products. A cluster with too little leverage for that to matter is left out row by row.
A survey's design-based errors take the plain residuals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows, take_rows
from pybridge.data.sample import Sample
from pybridge.inference.group_sums import GroupSums, KeySums
from pybridge.inference.jackknife import ALONE, inflation

_NEGLIGIBLE = 0.0025  # a cluster's leverage for each coefficient, so that at most 400 clusters are refitted
_FEW_CLUSTERS = 255


class Regression(NamedTuple):
    """Some rows of a regression. With `levels`, each level has an intercept, and `x` is centred within them."""

    x: Array
    residuals: Array
    levels: Index | None = None
    precision: Array | None = None
    """A weight beside the user's: a generalised linear model's variance."""
    further_leverage: Array | None = None
    """Per unit of a row's share, from the intercepts of a second variable's levels. Not with clusters."""


class Bread(NamedTuple):
    """`inverse` is that of the mean of x xᵀ. `intercept` says that there is one beside `x`, which is then centred."""

    inverse: Array
    intercept: bool
    level_shares: Array | None = None
    """Each level's weight, over the sample's."""


class Residuals(NamedTuple):
    """`alone` is the part of [1, x] about which only the row's own unit says anything, or None if there is none."""

    values: Array
    alone: Array | None


class _Refits(NamedTuple):
    """For the clusters with a `place`: the fall in the coefficients of [1, x] without each, and what it alone fixes."""

    place: Index
    changes: Array
    alone: dict[int, Array]
    all_clusters: bool


class HeldOut:
    """For several regressions. `regressions` gives some rows of each; `rows` are all, if they have been collected."""

    def __init__(
        self,
        sample: Sample,
        breads: Sequence[Bread],
        regressions: Callable[[Rows], Iterable[Regression]],
        rows: Rows | None = None,
    ) -> None:
        self._breads, self._total, self._counted = breads, sample.tally.weight, sample.counted
        self._cells: dict[int, tuple[Any, Array]] = {}
        self._refits: dict[int, _Refits] = {}
        self._sampling = sample.source.sampling
        if self._sampling:
            self.cluster_count = len(self._sampling.stages[0].unit)
        if self._sampling or not sample.options.cluster:
            return

        def fold(summarise: Callable[..., Any], merge: Callable[[Any, Any], Any]) -> Any:
            each = partial(summarise, regressions)
            return sample.fold(each, merge) if rows is None else each(rows)

        if any(bread.level_shares is not None for bread in breads):
            cells = fold(self._cell_sums, partial(_merge_each, KeySums.merge))
            self._cells = {k: self._cell_shifts(k, *sums.table()) for k, sums in cells.items()}
        self._most_clusters = sample.most_clusters
        few = self._most_clusters <= _FEW_CLUSTERS
        if few:  # nearly all will be refitted, and their products give their leverages too
            every = dict.fromkeys(range(len(breads)), np.arange(self._most_clusters))
            products = fold(partial(self._products, every), partial(_merge_each, np.add))
            self._cluster_shares, leverages = products[-1], [_traces(b, products[k]) for k, b in enumerate(breads)]
        else:
            self._cluster_shares, *leverages = fold(self._leverage_sums, GroupSums.merge).table().T
        self.cluster_count, places = len(self._cluster_shares), {}
        for k, bread in enumerate(breads):
            heavy = leverages[k] > min(_NEGLIGIBLE * (len(bread.inverse) + 1), 0.5)
            if heavy.any():
                places[k] = np.where(heavy, heavy.cumsum() - 1, -1)
        if few:
            products = {k: products[k][place >= 0] for k, place in places.items()}
        elif places:
            products = fold(partial(self._products, places), partial(_merge_each, np.add))
        self._refits = {k: _refit(breads[k], place, products[k]) for k, place in places.items()}

    def residuals(self, k: int, regression: Regression, rows: Rows) -> Residuals:
        """Return regression k's residuals in `rows`."""
        if self._sampling:
            return Residuals(regression.residuals, None)
        x, residuals = self._without_own_cell(k, regression, rows)
        if k in self._refits and self._refits[k].all_clusters:
            return self._refitted(k, x, residuals, 0.0, rows)
        leverage, share = self._leverage(k, regression, x), self._unit_share(rows)
        leverage *= share if regression.precision is None else share * regression.precision
        if (level_shares := self._breads[k].level_shares) is not None and rows.clusters is None:
            of_level = share * (1 if regression.precision is None else regression.precision)
            of_level = of_level / level_shares[regression.levels]
            leverage = np.where(of_level < 1 - ALONE, leverage + of_level, 0)  # its level's only row says nothing
        if k in self._refits:
            return self._refitted(k, x, residuals, leverage, rows)
        if leverage.max() < 1 - ALONE:
            return Residuals(residuals / np.subtract(1, leverage, out=leverage)[:, None], None)
        alone = leverage >= 1 - ALONE
        return Residuals(residuals * inflation(np.minimum(leverage, 1))[:, None], _with_ones(x, 1) * alone[:, None])

    def of_mean(self, deviations: Array, rows: Rows) -> Array:
        """Turn deviations from a plain mean into those from the mean without the row's unit."""
        if self._sampling:
            return deviations
        share = self._unit_share(rows) if rows.clusters is None else self._cluster_shares[rows.clusters]
        return np.asarray((deviations.T / np.maximum(1 - share, ALONE)).T)

    def _unit_share(self, rows: Rows) -> Array | float:
        return 1 / self._total if self._counted or rows.weights is None else rows.weights / self._total

    def _shares(self, regression: Regression, rows: Rows) -> Array:
        shares = rows.full_weights / self._total
        return shares if regression.precision is None else shares * regression.precision

    def _leverage(self, k: int, regression: Regression, x: Array) -> Array:
        """Per unit of a row's share, and without its level's intercept."""
        bread = self._breads[k]
        leverage: Array = np.einsum("ji,ji->i", np.dot(bread.inverse, regression.x.T), x.T)
        leverage += bread.intercept if regression.further_leverage is None else regression.further_leverage
        return leverage

    def _cell_keys(self, k: int, regression: Regression, rows: Rows) -> Index:
        level_shares = self._breads[k].level_shares
        assert level_shares is not None
        assert rows.clusters is not None
        assert regression.levels is not None
        return rows.clusters * len(level_shares) + regression.levels

    def _cell_sums(self, regressions: Callable[[Rows], Iterable[Regression]], rows: Rows) -> dict[int, KeySums]:
        """A cell is the rows of one cluster at one level."""
        sums = {}
        for k, part in enumerate(regressions(rows)):
            if part.levels is not None:
                columns = _with_ones(part.x, 1, part.residuals) * self._shares(part, rows)[:, None]
                sums[k] = KeySums([(self._cell_keys(k, part, rows), columns)])
        return sums

    def _cell_shifts(self, k: int, keys: Any, sums: Array) -> tuple[Any, Array]:
        """How far each cell's level's means fall without the cell."""
        level_shares = self._breads[k].level_shares
        assert level_shares is not None
        of_level = level_shares[keys.to_numpy() % len(level_shares)]
        return keys, sums[:, 1:] * (inflation(sums[:, 0] / of_level) / of_level)[:, None]

    def _without_own_cell(self, k: int, regression: Regression, rows: Rows) -> tuple[Array, Array]:
        """The inputs and residuals, centred on what the other clusters hold at the row's level."""
        if k not in self._cells:
            return regression.x, regression.residuals
        keys, shifts = self._cells[k]
        shifts, width = take_rows(shifts, keys.get_indexer(self._cell_keys(k, regression, rows))), regression.x.shape[1]
        return regression.x + shifts[:, :width], regression.residuals + shifts[:, width:]

    def _leverage_sums(self, regressions: Callable[[Rows], Iterable[Regression]], rows: Rows) -> GroupSums:
        columns = [rows.full_weights / self._total]
        for k, part in enumerate(regressions(rows)):
            columns.append(self._leverage(k, part, self._without_own_cell(k, part, rows)[0]) * self._shares(part, rows))
        return GroupSums(rows.clusters, np.array(columns).T)

    def _products(
        self, places: dict[int, Index], regressions: Callable[[Rows], Iterable[Regression]], rows: Rows
    ) -> dict[int, Array]:
        """For each cluster with a place, [1, x] against [1, x, residuals]. The key -1 has every cluster's share."""
        assert rows.clusters is not None
        products, sorted_by = {-1: np.bincount(rows.clusters, rows.weights, self._most_clusters) / self._total}, None
        for k, part in enumerate(regressions(rows)):
            if k not in places:
                continue
            if places[k] is not sorted_by:
                sorted_by, (order, spans) = places[k], _sorted(places[k], rows.clusters)
            one = self._breads[k].intercept
            x, residuals = self._without_own_cell(k, part, rows)
            right = _with_ones(x, one, residuals).T.take(order, axis=1)
            left = right[: x.shape[1] + 1] if x is part.x else _with_ones(part.x, one).T.take(order, axis=1)
            equal = rows.weights is None and part.precision is None
            left = left * (1 / self._total if equal else self._shares(part, rows).take(order))
            products[k] = np.array([np.dot(left[:, span], right[:, span].T) for span in spans])
        return products

    def _refitted(self, k: int, x: Array, residuals: Array, leverage: Array | float, rows: Rows) -> Residuals:
        refits, one = self._refits[k], self._breads[k].intercept
        place = refits.place[rows.clusters]
        values = (
            residuals.copy("F") if refits.all_clusters else residuals / np.where(place < 0, 1 - leverage, 1)[:, None]
        )
        for column, changes in zip(values.T, refits.changes):
            for change, factor in zip(changes, [one, *x.T]):
                column += change.take(place) * factor
        if not refits.alone:
            return Residuals(values, None)
        z = _with_ones(x, one)
        alone = np.zeros_like(z)
        for at, projection in refits.alone.items():
            alone[place == at] = z[place == at] @ projection
        return Residuals(values, alone)


def _sorted(place: Index, clusters: Index) -> tuple[Index, list[slice]]:
    """The rows of the clusters that have a place, in the order of those; and each place's stretch of them."""
    keys = (place + 1).astype(np.min_scalar_type(place.max() + 1)).take(clusters)  # narrow integers sort by radix
    order = keys.argsort(kind="stable")
    ends = keys.take(order).searchsorted(np.arange(place.max() + 2, dtype=keys.dtype), "right")
    return order[ends[0] :], [*starmap(slice, pairwise((ends - ends[0]).tolist()))]


def _traces(bread: Bread, products: Array) -> Array:
    """Each cluster's leverage: the sum of its rows'."""
    inputs = slice(1, len(bread.inverse) + 1)
    return np.asarray(products[:, 0, 0] + np.einsum("gij,ij->g", products[:, inputs, inputs], bread.inverse))


def _refit(bread: Bread, place: Index, products: Array) -> _Refits:
    width = len(bread.inverse) + 1
    if _traces(bread, products).max() < 0.9:  # each cluster leaves enough to fit on
        whole = np.eye(width)
        whole[1:, 1:] = bread.inverse
        scaled = whole @ products
        changes = np.linalg.solve(np.eye(width) - scaled[:, :, :width], scaled[:, :, width:]).astype(float)
        alone: dict[int, Array] = {}
    else:
        changes, alone = _refit_where_possible(bread, products)
    # The place -1, of a cluster that is not refitted, takes the added zeros.
    return _Refits(place, np.concatenate([changes, np.zeros_like(changes[:1])]).T.copy(), alone, bool(place.min() >= 0))


def _refit_where_possible(bread: Bread, products: Array) -> tuple[Array, dict[int, Array]]:
    width = len(bread.inverse) + 1
    root = np.eye(width)
    sizes, directions = np.linalg.eigh(bread.inverse)
    root[1:, 1:] = directions * np.sqrt(np.maximum(sizes, 1e-300))
    leverages, directions = np.linalg.eigh(root.T @ products[:, :, :width] @ root)
    factors, forth = inflation(np.minimum(leverages, 1)), root @ directions
    changes = (forth * factors[:, None, :]) @ (forth.swapaxes(1, 2) @ products[:, :, width:])
    alone = {
        int(at): (forth[at] * (factors[at] == 0)) @ np.linalg.inv(forth[at])
        for at in np.flatnonzero(~factors.all(axis=1))
    }
    return changes, alone


def _with_ones(x: Array, one: float, *more: Array) -> Array:
    return np.concatenate([np.full((1, len(x)), float(one)), x.T, *(part.T for part in more)]).T


def _merge_each(merge: Callable[[Any, Any], Any], left: dict[int, Any], right: dict[int, Any]) -> dict[int, Any]:
    return {k: merge(part, right[k]) for k, part in left.items()}
