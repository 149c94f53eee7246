"""Robust errors of cell frequencies. Each table is a regression with a mean for each stratum of its conditions."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.estimators.g_formula.cell_counts import Cells, Counter
from pybridge.inference.group_sums import KeySums
from pybridge.inference.jackknife import Influence, inflation


class CellInfluence:
    """The rows' influence on estimates whose `gradients` are by the cells' `shares`. `heads` are each table's outcomes.

    A stratum whose rows all agree shows no variance, so `unseen` is the covariance of one more typical row in each.
    """

    def __init__(
        self, sample: Sample, counter: Counter, heads: Mapping[Cells, tuple[str, ...]], shares: Array, gradients: Array
    ) -> None:
        self._counter, self._total, self._counted = counter, sample.tally.weight, sample.counted
        self._means, self._variances = np.zeros((2, *gradients.shape))
        self._stratum_shares, self._strata = np.ones(counter.size), np.arange(counter.size)
        self._dominant = np.zeros(gradients.shape, bool)
        self.unseen = np.zeros((len(gradients),) * 2)
        for cells, names in heads.items():
            across = tuple(cells.dense.index(name) for name in names if name in cells.dense)
            self._split(cells, across, shares, gradients, sample)
        self._deviations, self._units = gradients - self._means, None
        self._design_based = sample.source.sampling is not None
        if sample.options.cluster and not self._design_based:
            keys, sums = sample.fold(self._unit_shares, KeySums.merge).table()
            self._units = keys, sums[:, 0]

    def _split(self, cells: Cells, across: tuple[int, ...], shares: Array, gradients: Array, sample: Sample) -> None:
        """Fill in each cell's stratum, and there the gradients' mean and their variance in a typical row."""
        table, n = self._counter.table, sample.n
        own, gradient = table(shares, cells), table(gradients, cells)
        if not across:
            table(self._means, cells)[...] = gradient
            return
        within, stratum = tuple(axis + 1 for axis in across), own.sum(axis=across, keepdims=True)
        mean = (gradient * own).sum(axis=within, keepdims=True) / np.maximum(stratum, 1e-300)
        pooled = n * own.sum(axis=tuple(set(range(own.ndim)) - set(across)), keepdims=True) + 0.5
        typical = (gradient - mean) * np.sqrt(pooled / pooled.sum() * (stratum > 0))
        variance = (typical * typical).sum(axis=within, keepdims=True)
        table(self._means, cells)[...], table(self._variances, cells)[...] = mean, variance
        table(self._stratum_shares, cells)[...] = np.maximum(stratum, 1e-300)
        table(self._strata, cells)[...] = table(self._strata, cells).min(axis=across, keepdims=True)
        if sample.options.cluster not in cells.grouped:  # else a stratum leaves the population with its cluster
            weight = np.sqrt(variance) * stratum
            half = weight.sum(axis=tuple(range(1, weight.ndim)), keepdims=True) / 2
            table(self._dominant, cells)[...] = weight > half + 1e-9
        if (agree := (own > 0).sum(axis=across, keepdims=True) == 1).any():
            added = (typical * agree).reshape(len(gradients), -1)
            self.unseen += added @ added.T / n**2

    def _keys(self, cells: Index, rows: Rows) -> Index:
        assert rows.clusters is not None
        return rows.clusters * (self._counter.size + 1) + cells

    def _unit_shares(self, rows: Rows) -> KeySums:
        """Each cluster's share in each stratum, and in the whole sample, which counts as one stratum more."""
        strata = [self._strata[cells] for cells in self._counter.cells(rows)] + [np.full(rows.size, self._counter.size)]
        keys = np.concatenate([self._keys(stratum, rows) for stratum in strata])
        return KeySums([(keys, np.tile(rows.full_weights / self._total, len(strata))[:, None])])

    def _share(self, strata: Index, rows: Rows) -> Array:
        """The share that the row's unit has in the row's stratum, of the whole sample."""
        if self._design_based:  # no unit is left out
            return np.zeros(rows.size)
        if self._units is None:
            return (np.ones(rows.size) if self._counted else rows.full_weights) / self._total
        keys, shares = self._units
        return np.asarray(shares[keys.get_indexer(pd.Index(self._keys(strata, rows), copy=False))])

    def __call__(self, rows: Rows) -> Influence:
        between, within, squares = np.zeros((3, len(self._means), rows.size))
        for cells in self._counter.cells(rows):
            factor = inflation(np.minimum(self._share(self._strata[cells], rows) / self._stratum_shares[cells], 1))
            between += self._means.take(cells, axis=1)
            within += self._deviations.take(cells, axis=1) * factor
            squares += self._variances.take(cells, axis=1)
            if not factor.all():
                squares[self._dominant.take(cells, axis=1) & (factor == 0)] = np.nan
        squares += between * between
        within += between * inflation(self._share(np.full(rows.size, self._counter.size), rows))
        return Influence(within.T, squares.T)
