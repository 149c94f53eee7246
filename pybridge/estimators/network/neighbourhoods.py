"""The network as the models see it: who counts as a neighbour, and with what weight."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pybridge.arrays import Array, Mask
from pybridge.estimators.network import _sweeps

_HUB_SHARE = 0.4


class Network:
    """A simple undirected network. `neighbors` is "sum" or "mean"; over no neighbours, both are 0."""

    def __init__(
        self, adjacency: sparse.csr_array, neighbors: str = "sum", id_order: NDArray[Any] | None = None
    ) -> None:
        self._id_order = id_order
        self.adjacency, self.by_mean = adjacency, neighbors == "mean"
        self.size = adjacency.shape[0]
        self.degree = np.diff(adjacency.indptr).astype(float)
        self.weight = 1 / np.maximum(self.degree, 1) if self.by_mean else np.ones(self.size)
        self.reach = self.degree * self.weight
        """What `gather` gives for a column of ones: the degree, or whether the unit has neighbours."""
        starts, others = adjacency.indptr.astype(np.uint32), adjacency.indices.astype(np.uint32)
        self.ties: _sweeps.Ties = starts, others, self.weight.astype(np.float32)
        self.no_ties: _sweeps.Ties = np.zeros_like(starts), others, self.ties[2]
        self._extremes: dict[bool, float] = {}

    def gather(self, values: Array) -> Array:
        """Each unit's sum or mean of `values` over its neighbours."""
        return np.asarray(self.weight * (self.adjacency @ values))

    def all_neighbors(self, mask: Mask) -> Mask:
        """The units all of whose neighbours are in `mask`."""
        return mask if mask.all() else self.adjacency @ (~mask).astype(float) == 0

    def independent_set(self, eligible: Mask) -> Mask:
        """A large set of `eligible` units, no two of them tied, which does not depend on the order of the rows.

        The largest sets hold only units with few ties, and say little about the others. So some
        well-connected units come first, until their neighbours make up `_HUB_SHARE` of the units.
        """
        order = np.arange(self.size) if self._id_order is None else self._id_order
        ties, left, degree = self.adjacency[order][:, order], eligible[order], self.degree[order]
        ties.sort_indices()
        hubs = np.flatnonzero(left & (degree >= 1.5 * degree.mean()) & (degree > 0))
        first, budget = np.zeros(self.size, bool), _HUB_SHARE * left.sum()
        for i in np.random.default_rng(0).permutation(hubs).tolist():
            if left[i] and degree[i] <= budget:
                others = ties.indices[ties.indptr[i] : ties.indptr[i + 1]]
                budget -= left[others].sum()
                first[i], left[i], left[others] = True, False, False
        rest = _sweeps.independent_set(ties.indptr.astype(np.uint32), ties.indices.astype(np.uint32), left)
        chosen = np.empty(self.size, bool)
        chosen[order] = first | rest
        return chosen

    @cached_property
    def pairs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The two ends of each tie, listed once."""
        tails, heads = np.repeat(np.arange(self.size), np.diff(self.adjacency.indptr)), self.adjacency.indices
        return tails[tails < heads], heads[tails < heads].astype(np.intp)

    def feedback(self, coupling: float) -> float:
        """The largest eigenvalue of `coupling` × `gather`, or a bound on it. A normal block needs it under 1."""
        bound = abs(coupling) * float(self.reach.max())
        return bound if bound < 0.7 else abs(coupling) * self._extreme(coupling > 0)

    def _extreme(self, largest: bool) -> float:
        if largest not in self._extremes:
            from scipy.sparse.linalg import eigsh

            root = sparse.diags_array(np.sqrt(self.weight))
            matrix = root @ self.adjacency @ root * (1 if largest else -1)
            start = np.random.default_rng(0).random(self.size)
            found = eigsh(matrix, 1, which="LA", v0=start, tol=1e-3, return_eigenvectors=False)
            self._extremes[largest] = float(found[0])
        return self._extremes[largest]
