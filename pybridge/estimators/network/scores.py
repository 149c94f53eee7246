"""The covariance of the fitted parameters: a sandwich whose filling adds the cross terms of neighbours' scores."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import sparse

from pybridge.arrays import Array
from pybridge.estimators.network.fitting import Fit, expit, span_among
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.unit_graph import Input

_LEAST_SHARE = 0.02  # of the variance from the units' own terms, that cross terms must leave


def slices(fits: Sequence[Fit]) -> list[slice]:
    """Where each model's parameters stand among those of all."""
    ends = np.cumsum([len(fit.theta) for fit in fits]).tolist()
    return [slice(end - len(fit.theta), end) for fit, end in zip(fits, ends)]


def covariance_root(fits: Sequence[Fit], network: Network, confounded_ties: bool = False) -> Array:
    """Return R, with one row for each parameter, such that R Rᵀ is their covariance."""
    places = slices(fits)
    influence = np.zeros((network.size, places[-1].stop), order="F")
    cross = np.zeros((places[-1].stop, places[-1].stop))
    for fit, place in zip(fits, places):
        bread = _influence(fit, influence[:, place])
        if fit.coupled is not None:
            slopes = slice(place.start, place.start + fit.width)
            cross[slopes, slopes] = bread @ _expected_cross_terms(fit, network) @ bread
    for (a, here), (b, there) in product(zip(fits, places), repeat=2):
        mutual = Input(b.model.of, True) in a.model.varying and Input(a.model.of, True) in b.model.varying
        if confounded_ties or (mutual and a is not b):  # no one model gives these terms' expectation
            cross[here, there] = influence[:, here].T @ (network.adjacency @ influence[:, there])

    whiten = span_among(influence / max(np.abs(influence).max(), 1e-300), np.ones(network.size, bool)).whiten
    own = influence.T @ influence
    whiten /= np.sqrt(np.einsum("ik,ij,jk->k", whiten, own, whiten))
    shares, turn = np.linalg.eigh(whiten.T @ (own + cross) @ whiten)
    root: Array = own @ whiten @ turn * np.sqrt(np.maximum(shares, _LEAST_SHARE))
    return root


def _influence(fit: Fit, influence: Array) -> Array:
    """Fill in each unit's influence on the parameters, and return the inverse information."""
    x, used = fit.x, fit.informative
    mean = expit(fit.linear_predictor) if fit.binary else fit.linear_predictor
    slope = mean * (1 - mean) * used if fit.binary else used
    whiten = span_among(x, used).whiten
    bread: Array = whiten @ np.linalg.inv(whiten.T @ ((x.T * slope) @ x) @ whiten) @ whiten.T
    pull = np.matmul(x, bread.T, out=influence[:, : fit.width])
    # A hub pulls the fit towards itself, which shrinks its residual. Dividing by √(1 − leverage) undoes that.
    leverage = slope * np.einsum("ij,ij->i", pull, x)
    residual = (fit.y - mean) * used / np.sqrt(np.maximum(1 - leverage, 1e-4))
    if not fit.binary:  # a lone treated unit has no residual left, so the common variance makes up the loss
        raw = (fit.y - mean) * used
        residual = np.copysign(np.sqrt(raw**2 + np.maximum(leverage, 0) * np.exp(2 * fit.theta[-1])), raw)
    # Separated units have no residual to speak of, so the model's own variance stands in.
    residual[fit.penalised] = np.copysign(np.sqrt(slope[fit.penalised], dtype=float), residual[fit.penalised])
    pull *= residual[:, None]
    if not fit.binary:
        influence[:, -1] = (residual**2 / np.exp(2 * fit.theta[-1]) - 1) * used / (2 * used.sum())
    return bread


def _expected_cross_terms(fit: Fit, network: Network) -> Array:
    """Σ over ties of E[scoreᵢ scoreⱼᵀ | the other units], which is far less noisy than the products themselves.

    Unit i's score is rᵢ (xᵢ + wᵢ uⱼ e), where r is the residual, uⱼ is the change from j's observed value,
    w is the weight of a neighbour, and e picks the coupling.
    """
    i, j = network.pairs
    both = fit.informative[i] & fit.informative[j]
    i, j, x, at = i[both], j[both], fit.x, fit.coupled
    w_i, w_j, y_i, y_j, predictor = network.weight[i], network.weight[j], fit.y[i], fit.y[j], fit.linear_predictor
    pull_i, pull_j = fit.theta[at] * w_i, fit.theta[at] * w_j
    pull = (pull_i + pull_j) / 2
    if fit.binary:
        alone_i, alone_j = predictor[i] - pull_i * y_j, predictor[j] - pull_j * y_i
        p_j = expit(alone_j + np.logaddexp(0, alone_i + pull) - np.logaddexp(0, alone_i))
        plain, with_i, with_j, with_both = np.zeros((4, len(i)))
        for b in 0, 1:
            p_i = expit(alone_i + pull_i * b)
            for a in 0, 1:
                term = (p_j if b else 1 - p_j) * p_i * (1 - p_i) * (2 * a - 1) * (b - expit(alone_j + pull_j * a))
                plain += term
                with_i += term * (a - y_i)
                with_j += term * (b - y_j)
                with_both += term * (a - y_i) * (b - y_j)
    else:
        variance = np.exp(2 * fit.theta[-1])
        plain, with_i, with_j = -variance * pull, np.zeros(len(i)), np.zeros(len(i))
        with_both = np.full(len(i), variance**2)
    size = network.size
    half: Array = x.T @ np.asarray(sparse.csr_array((plain, (i, j)), shape=(size, size)) @ x)
    half[:, at] += x.T @ (np.bincount(i, with_i * w_j, size) + np.bincount(j, with_j * w_i, size))
    half[at, at] += with_both @ (w_i * w_j)
    return half + half.T
