"""The covariance of the fitted parameters: a jackknife over clusters, and the cross terms of neighbours' scores."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import sparse

from pybridge.arrays import Array, Index
from pybridge.estimators.network.fitting import Fit, slices, span_of, weighted_products
from pybridge.estimators.network.neighbourhoods import Network, Ties
from pybridge.estimators.network.responses import BINARY, expit
from pybridge.inference.group_sums import sum_by

_LEAST_SHARE = 0.02  # of the variance from the units' own terms, that cross terms must leave
_NEGLIGIBLE_LEVERAGE = 0.05


class Influence:
    """Each unit's `values` of influence on one model's parameters. `bread` is the inverse information."""

    def __init__(self, fit: Fit, values: Array) -> None:
        self.fit, x = fit, fit.regressors.x
        information, basis = fit.information(x, fit.slope), fit.basis
        if not np.array_equal(fit.informative, fit.rows):
            basis = fit.span(fit.informative).whiten
        self._basis, self._information = basis, basis.T @ information @ basis
        self.bread: Array = basis @ np.linalg.solve(self._information, basis.T)
        pull = values[:, : fit.width]
        np.matmul(self.bread, x.T, out=pull.T)
        if fit.excess is not None:
            pull += np.outer(fit.excess, self.bread[:, fit.regressors.coupled])
        # A hub pulls the fit towards itself, which shrinks its residual. Its leverage gives the one without it.
        self.leverage = np.clip(fit.slope * np.einsum("ij,ij->i", pull, x) + fit.absorbed, 0, 1 - 1e-4)
        if fit.response.linear:  # a lone treated unit has no residual left, so the common variance makes up the loss
            residual = np.copysign(np.sqrt(fit.residual**2 + self.leverage * fit.dispersion), fit.residual)
            values[:, -1] = (residual**2 / fit.dispersion - 1) * fit.rows / (2 * fit.rows.sum())
        else:
            residual = fit.residual / np.maximum(1 - self.leverage, np.sqrt(1 - self.leverage) / 2)
        # Separated units have no residual to speak of, so the model's own variance stands in.
        residual[fit.penalised] = np.copysign(np.sqrt(fit.slope[fit.penalised]), residual[fit.penalised])
        pull *= residual[:, None]
        self.values, self._residual = values, residual

    def weights(self, gradient: Array) -> Array:
        """The weight of each unit's response in the estimates that have the columns of `gradient`."""
        fit, direction = self.fit, self.bread.T @ gradient[: self.fit.width]
        found: Array = (direction.T @ fit.regressors.x.T).T
        return found if fit.excess is None else found + np.outer(fit.excess, direction[fit.regressors.coupled])

    def _instruments(self, rows: Index) -> Array:
        z = self.fit.regressors.x[rows]
        if self.fit.excess is not None:
            z[:, self.fit.regressors.coupled] += self.fit.excess[rows]
        return z

    def changes(self, clusters: Index, count: int) -> Array:
        """How the parameters change without each cluster, by one Newton step."""
        fit, found = self.fit, sum_by(clusters, self.values, count)
        order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters, minlength=count)
        ends, leverage = np.cumsum(sizes), np.bincount(clusters, self.leverage - fit.absorbed, count)
        for cluster in np.flatnonzero((leverage > _NEGLIGIBLE_LEVERAGE) & (sizes > 1)):
            rows = order[ends[cluster] - sizes[cluster] : ends[cluster]]
            z, x = self._instruments(rows) @ self._basis, fit.regressors.x[rows] @ self._basis
            rest = self._information - (z.T * fit.slope[rows]) @ x
            step = np.linalg.lstsq(rest, fit.residual[rows] @ z, rcond=1e-7)[0]
            found[cluster, : fit.width] = self._basis @ step
        return found

    def of_cluster_effects(self, clusters: Index, count: int) -> Array | float:
        """Where each cluster has an intercept, its residuals add up to 0 and hide that intercept's own variance."""
        fit = self.fit
        squares, slopes = (np.bincount(clusters, values, count) for values in (self._residual**2, fit.slope))
        if np.sum(np.bincount(clusters, fit.residual, count) ** 2) > 0.2 * squares.sum():
            return 0.0
        sums = np.column_stack([np.bincount(clusters, column * fit.slope, count) for column in fit.regressors.x.T])
        pull = sums / np.maximum(slopes, 1e-300)[:, None] @ self.bread.T
        return weighted_products(pull, squares)


class Sandwich:
    """`root` is the R with R Rᵀ the parameters' covariance that is symmetric once they are standardised.

    Unlike a root made of eigenvectors, it does not turn when rounding breaks a tie between eigenvalues.
    """

    def __init__(
        self, fits: Sequence[Fit], network: Network, clusters: Index | None = None, dependent: bool = False
    ) -> None:
        """With `dependent`, neighbours' scores are related in ways that the models do not give."""
        self._places, self._clusters = slices(fits), clusters
        values = np.zeros((network.size, self._places[-1].stop), order="F")
        self._parts = [Influence(fit, values[:, place]) for fit, place in zip(fits, self._places)]
        own = values.T @ values
        total, ties = own.copy(), network.mutual.pattern
        if clusters is not None:
            count = int(clusters.max()) + 1
            changes = np.hstack([part.changes(clusters, count) for part in self._parts])
            total, (heads, tails) = changes.T @ changes, network.mutual.ends
            across = clusters[heads] != clusters[tails]
            ties = sparse.csr_array((np.ones(across.sum()), (heads[across], tails[across])), shape=ties.shape)
        for part, place in zip(self._parts, self._places):
            fit, slopes = part.fit, slice(place.start, place.start + part.fit.width)
            prior = part.bread * fit.penalty @ part.bread.T * (fit.dispersion if fit.response.linear else 1)
            own[slopes, slopes] += prior
            total[slopes, slopes] += prior if clusters is None else prior + part.of_cluster_effects(clusters, count)
            if fit.regressors.coupled is not None and ties.nnz and not dependent:
                total[slopes, slopes] += part.bread @ _expected_cross_terms(fit, clusters) @ part.bread.T
        for (a, here), (b, there) in product(zip(fits, self._places), repeat=2):
            if ties.nnz and (dependent or (a is not b and _reads(a, b) and _reads(b, a))):  # no model gives these
                total[here, there] += values[:, here].T @ (ties @ values[:, there])
        for part in self._parts:
            del part.values
        self._take_root(own, total)

    def _take_root(self, own: Array, total: Array) -> None:
        size = np.sqrt(np.maximum(own.diagonal(), 1e-300))
        whiten = span_of(own, size).whiten
        shares, turn = np.linalg.eigh(whiten.T @ total @ whiten)
        turned = own @ whiten @ turn * np.sqrt(np.maximum(shares, _LEAST_SHARE)) / size[:, None]
        left, spreads, _ = np.linalg.svd(turned, full_matrices=False)
        self.root: Array = size[:, None] * (left * spreads @ left.T)
        self._inverse = left / spreads @ left.T / size[:, None]

    def degrees_of_freedom(self, slopes: Array) -> Array:
        """(Σ v)² / Σ v² over clusters or units, for the estimates that have these `slopes` along the root's columns."""
        found = []
        for gradient in (self._inverse @ slopes).T:
            v = sum(
                part.weights(gradient[place, None])[:, 0] ** 2 * part.fit.slope * part.fit.dispersion
                for part, place in zip(self._parts, self._places)
            )
            shares = np.asarray(v) if self._clusters is None else np.bincount(self._clusters, v)
            found.append(shares.sum() ** 2 / squares if (squares := shares @ shares) > 0 else np.inf)
        return np.array(found)


def _reads(a: Fit, b: Fit) -> bool:
    return any(exposure.ties and exposure.copy == b.regressors.of for exposure in a.regressors.exposures)


def _pairs(ties: Ties, fit: Fit, clusters: Index | None) -> tuple[Index, Index, Array]:
    """The two ends and the strength of each tie between fitted units that no cluster holds."""
    i, j = ties.ends
    kept = i < j if fit.informative.all() else (i < j) & fit.informative[i] & fit.informative[j]
    places = np.flatnonzero(kept if clusters is None else kept & (clusters[i] != clusters[j]))
    return i[places], j[places], ties.matrix.data[places]


def _expected_cross_terms(fit: Fit, clusters: Index | None) -> Array:
    """Σ over ties of E[scoreᵢ scoreⱼᵀ | the other units], which is far less noisy than the products themselves.

    Unit i's score is rᵢ (xᵢ + wᵢ uⱼ e), where r is the residual, uⱼ is the change from j's observed value,
    w is the weight of a neighbour, and e picks the coupling. For counts, this holds to first order in the coupling.
    """
    x, at, exposure = fit.regressors.x, fit.regressors.coupled, fit.regressors.echo
    assert exposure is not None and exposure.ties is not None  # noqa: PT018
    i, j, strength = _pairs(exposure.ties, fit, clusters)
    w_i, w_j, size = exposure.ties.weight[i] * strength, exposure.ties.weight[j] * strength, len(x)
    pull_i, pull_j = fit.theta[at] * w_i, fit.theta[at] * w_j
    half = np.zeros((fit.width, fit.width))
    if fit.response.name == BINARY.name:
        y_i, y_j, pull = fit.y[i], fit.y[j], (pull_i + pull_j) / 2
        alone_i, alone_j = fit.predictor[i] - pull_i * y_j, fit.predictor[j] - pull_j * y_i
        p_j = expit(alone_j + BINARY.cumulant(alone_i + pull) - BINARY.cumulant(alone_i))
        plain, with_i, with_j, with_both = np.zeros((4, len(i)))
        given_i = expit(alone_j), expit(alone_j + pull_j)
        for b in 0, 1:
            shared = (p_j if b else 1 - p_j) * BINARY.variance(expit(alone_i + pull_i * b))
            for a in 0, 1:
                term = shared * (b - given_i[a]) * (2 * a - 1)
                plain += term
                with_i += term * (a - y_i)
                with_j += term * (b - y_j)
                with_both += term * (a - y_i) * (b - y_j)
        half[:, at] = x.T @ (np.bincount(i, with_i * w_j, size) + np.bincount(j, with_j * w_i, size))
    else:
        both = fit.slope[i] * fit.slope[j] * fit.dispersion
        plain, with_both = -both * (pull_i + pull_j) / 2, both * fit.dispersion
    starts = np.append(0, np.bincount(i, minlength=size).cumsum())
    pairs = sparse.csr_array((plain, j, starts), shape=(size, size))
    half += x.T @ np.array([pairs @ column for column in x.T]).T
    half[at, at] += with_both @ (w_i * w_j)
    return half + half.T
