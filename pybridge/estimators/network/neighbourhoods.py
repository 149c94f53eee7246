"""The network as the models see it: who counts as a neighbour, and with what weight."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pybridge.arrays import Array, Index, Mask
from pybridge.estimators.network import _sweeps

_HUB_SHARE = 0.4
_HUB_REACH = 3
_HUB_DEGREE = 5  # times the usual degree
DIRECTIONS = {"both": ("both",), "out": ("out",), "in": ("in",), "separate": ("out", "in")}


class Ties:
    """Row i of `matrix` holds the units that act on unit i. Over no neighbours, a sum and a mean are 0.

    In a model, their values are written `name`(X), and `reach` is written `reach_name`.
    """

    def __init__(
        self, matrix: sparse.csr_array, by_mean: bool = False, name: str = "nb", reach_name: str = "degree"
    ) -> None:
        self.matrix, self.by_mean, self.name = matrix, by_mean, name
        self.reach_name = reach_name.replace("degree", "isolate") if by_mean else reach_name
        self.size, self.weighted = matrix.shape[0], bool((matrix.data != 1).any())
        self.count = np.diff(matrix.indptr).astype(float)
        total = matrix @ np.ones(self.size) if self.weighted else self.count
        self.to_share = 1 / np.where(total > 0, total, 1)
        self.weight = self.to_share if by_mean else np.ones(self.size)
        self.reach = (total > 0).astype(float) if by_mean else total
        """What `gather` gives for a column of ones: the degree, or whether the unit has neighbours."""
        self.most_reach: float | None = None
        self._extremes: dict[bool, float] = {}

    @cached_property
    def arrays(self) -> _sweeps.TieArrays:
        matrix = self.matrix
        strengths, weight, to_share = (
            x.astype(np.float32) for x in (matrix.data[: None if self.weighted else 0], self.weight, self.to_share)
        )
        return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), strengths, weight, to_share

    @cached_property
    def pattern(self) -> sparse.csr_array:
        """The matrix with every strength set to 1."""
        return self.matrix.sign() if self.weighted else self.matrix

    @cached_property
    def ends(self) -> tuple[Index, Index]:
        """For each entry of the matrix, the unit that is acted on and the unit that acts."""
        return np.repeat(np.arange(self.size), np.diff(self.matrix.indptr)), self.matrix.indices.astype(np.intp)

    @cached_property
    def degrees(self) -> tuple[Index, Index, Index]:
        """The distinct numbers of neighbours, a unit that has each, and the place of each unit's among them."""
        return np.unique(self.count.astype(np.intp), return_index=True, return_inverse=True)

    def sums(self, values: Array) -> Array:
        return np.asarray(self.matrix @ values)

    def gather(self, values: Array) -> Array:
        """Each unit's sum or mean of `values` over its neighbours."""
        sums = self.sums(values)
        return (sums.T * self.weight).T if self.by_mean or self.most_reach else sums

    @cached_property
    def damped(self) -> Ties:
        """With a hub's sums scaled down to those of a unit with `_HUB_REACH` times the usual degree."""
        most = _HUB_REACH * float(self.reach.sum()) / max(int(np.count_nonzero(self.reach)), 1)
        if self.reach.max() <= most:
            return self
        found = Ties(self.matrix, False, self.name, self.reach_name)
        found.weight = np.minimum(most * self.to_share, 1)
        found.reach, found.most_reach = np.minimum(self.reach, most), most
        return found

    @property
    def has_hubs(self) -> bool:
        """Whether some unit has far more neighbours than chance would give it."""
        return bool(self.count.max() * np.count_nonzero(self.count) > _HUB_DEGREE * self.count.sum())

    def all_neighbors(self, mask: Mask) -> Mask:
        """The units all of whose neighbours are in `mask`."""
        return mask if mask.all() else self.pattern @ (~mask).astype(float) == 0

    def feedback(self, coupling: float) -> float:
        """The largest eigenvalue of `coupling` × `gather`, or a bound on it. A normal block needs it under 1."""
        bound = abs(coupling) * float(self.reach.max())
        return bound if bound < 0.7 else abs(coupling) * self._extreme(coupling > 0)

    def _extreme(self, largest: bool) -> float:
        if largest not in self._extremes:
            from scipy.sparse.linalg import eigsh

            root = sparse.diags_array(np.sqrt(self.weight))
            matrix = root @ self.matrix @ root * (1 if largest else -1)
            start = np.random.default_rng(0).random(self.size)
            found = eigsh(matrix, 1, which="LA", v0=start, tol=1e-3, return_eigenvectors=False)
            self._extremes[largest] = float(found[0])
        return self._extremes[largest]


class ScaledTies(Ties):
    """Ties along which what each unit passes on is multiplied by its factor. The matrix is built only if needed."""

    def __init__(self, ties: Ties, factors: Array) -> None:
        kept = "by_mean", "name", "reach_name", "size", "count", "to_share", "weight", "reach", "most_reach"
        vars(self).update({name: getattr(ties, name) for name in kept}, weighted=True)
        self._plain, self._factors = ties.matrix, factors

    @cached_property
    def matrix(self) -> sparse.csr_array:  # type: ignore[override]
        plain = self._plain
        return sparse.csr_array((plain.data * self._factors[plain.indices], plain.indices, plain.indptr), plain.shape)

    def sums(self, values: Array) -> Array:
        return np.asarray(self._plain @ (values.T * self._factors).T)


class Network:
    """A block uses the `mutual` ties, and a variable upstream acts along each of the `followed`.

    Row i of `outgoing` holds the units that i names.
    """

    def __init__(
        self,
        adjacency: sparse.csr_array,
        neighbors: str = "sum",
        id_order: NDArray[Any] | None = None,
        outgoing: sparse.csr_array | None = None,
        direction: str = "both",
    ) -> None:
        self._id_order, self.size, by_mean = id_order, adjacency.shape[0], neighbors == "mean"
        self.mutual = Ties(adjacency, by_mean, reach_name="degree" if direction == "both" else "mutual_degree")
        self.followed = [self.mutual]
        if direction != "both" and outgoing is not None:
            ways = {"out": outgoing, "in": outgoing.T.tocsr()}
            self.followed = [
                Ties(ways[way], by_mean, *((f"nb_{way}", f"degree_{way}") if direction == "separate" else ()))
                for way in DIRECTIONS[direction]
            ]

    @cached_property
    def no_ties(self) -> _sweeps.TieArrays:
        starts, *rest = self.mutual.arrays
        return np.zeros_like(starts), *rest  # type: ignore[return-value]

    @property
    def nearest(self) -> Ties:
        """The one set of ties that best says whose treatment reaches a unit."""
        return self.followed[0] if len(self.followed) == 1 else self.mutual

    @cached_property
    def return_trips(self) -> Array:
        """What each unit gets back of its own value, out along the `nearest` ties and home along the mutual ones."""
        plain = self.nearest is self.mutual and not self.mutual.weighted
        both = self.mutual.matrix if plain else self.mutual.matrix.multiply(self.nearest.matrix.T)
        return np.asarray(self.mutual.weight * (both @ self.nearest.weight))

    def independent_set(self, eligible: Mask) -> Mask:
        """A large set of `eligible` units, no two of them tied, which does not depend on the order of the rows.

        The largest sets hold only units with few ties, and say little about the others. So some
        well-connected units come first, until their neighbours make up `_HUB_SHARE` of the units.
        """
        order = np.arange(self.size) if self._id_order is None else self._id_order
        ties, left, degree = self.mutual.matrix[order][:, order], eligible[order], self.mutual.count[order]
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


def among(ties: Ties, exists: Mask, name: str, *, mutual: bool) -> Ties:
    """The ties to the units that have the variable `name`; if `mutual`, only those between two of them."""
    kept = sparse.diags_array(exists.astype(float))
    matrix = sparse.csr_array((kept @ ties.matrix if mutual else ties.matrix) @ kept)
    matrix.eliminate_zeros()
    return Ties(matrix, ties.by_mean, ties.name, f"{ties.reach_name} with {name}")
