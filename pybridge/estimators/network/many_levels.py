"""Covariates of many levels, fitted once on sparse columns and then carried by a few dense ones.

The dense columns are the levels' fitted effects, and the part of each other column that the levels explain. The
small model has the same estimates as the large one, and by Frisch and Waugh's theorem the same influence on them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from pybridge.arrays import Array
from pybridge.estimators.network.exposures import Frame, Term
from pybridge.estimators.network.fitting import Fit, too_few, weighted_products
from pybridge.estimators.network.neighbourhoods import Ties

Levels = tuple[str, int, Ties | None]
"""A variable, its number of levels, and the ties along which they act, if they are the neighbours'."""

HELPER = "(levels)"
_PRIOR = 4.0  # in log odds or logarithms: a level that predicts its units perfectly stays finite
_MAX_STEPS = 30


def _indicators(sets: Sequence[Levels], frame: Frame) -> sparse.csr_array:
    blocks = []
    for name, count, ties in sets:
        places = frame.values[name].astype(np.intp), np.arange(frame.size + 1)
        own = sparse.csr_array((np.ones(frame.size), *places), shape=(frame.size, count))
        blocks.append(sparse.diags_array(ties.weight) @ ties.matrix @ own if ties else own)
    return sparse.csr_array(sparse.hstack(blocks, "csr"))


def _solver(z: sparse.csr_array, slope: Array, ridge: float) -> Callable[[Array], Array]:
    products = z.T @ (sparse.diags_array(slope) @ z) + ridge * sparse.eye_array(z.shape[1])
    if products.nnz <= z.shape[1]:
        return lambda right: np.asarray(right.T / products.diagonal()).T
    from scipy.linalg import cho_factor, cho_solve

    # The first set's indicators do not overlap, so only what they leave of the others needs a dense factor.
    products = sparse.csr_array(products)
    first = int(np.flatnonzero(np.diff(sparse.tril(products, -1, "csr").indptr))[0])
    diagonal, shared = products.diagonal()[:first, None], products[:first, first:].toarray()
    left = products[first:, first:].toarray() - (scaled := shared / np.sqrt(diagonal)).T @ scaled
    factor = cho_factor(left, overwrite_a=True, check_finite=False)

    def solve(right: Array) -> Array:
        top, bottom = np.split(right.reshape(len(right), -1), [first])
        rest = cho_solve(factor, bottom - shared.T @ (top / diagonal), check_finite=False)
        return np.vstack([(top - shared @ rest) / diagonal, rest]).reshape(right.shape)

    return solve


def act_on_neighbors(fit: Fit, levels: Levels, frame: Frame) -> bool:
    """Whether the residuals of each level's neighbours add up to more than chance would give."""
    z = _indicators([levels], frame)
    variance = z.power(2).T @ fit.slope * fit.dispersion
    squares = (z.T @ fit.residual)[variance > 0] ** 2 / variance[variance > 0]
    return bool(squares.sum() > len(squares) + 2.5 * np.sqrt(2 * len(squares)))


def absorb(fit: Fit, sets: Sequence[Levels], frame: Frame) -> tuple[list[Term], Array]:
    """Add the `sets` of levels to a fit. Return the terms that carry them, and each unit's leverage from them."""
    z, x, response, rows = _indicators(sets, frame), fit.regressors.x, fit.response, fit.rows
    if rows.sum() <= z.shape[1] + fit.width:
        raise too_few(fit.regressors.of.name, int(rows.sum()), z.shape[1] + fit.width, fit.observed.coding)
    ridge, basis = 1e-6 if response.linear else _PRIOR**-2, fit.basis
    effects, dense = np.zeros(z.shape[1]), np.where(fit.informative.sum() < rows.sum(), 0, fit.theta[: fit.width])
    for _ in range(_MAX_STEPS):
        mean = response.mean(x @ dense + z @ effects)
        slope, residual = response.variance(mean) * rows, (fit.y - mean) * rows
        solve, shared = _solver(z, slope, ridge), z.T @ (x * slope[:, None])
        explained, alone = solve(shared), solve(z.T @ residual - ridge * effects)
        left = basis.T @ (weighted_products(x, slope) + np.diag(fit.penalty) - shared.T @ explained) @ basis
        score = residual @ x - fit.penalty * dense - shared.T @ alone
        step = basis @ np.linalg.lstsq(left, basis.T @ score, rcond=1e-9)[0]
        move = alone - explained @ step
        change = x @ step + z @ move
        share = 1.0 if response.linear else min(2.5 / np.abs(change[fit.informative]).max(initial=1e-9), 1)
        dense, effects = dense + share * step, effects + share * move
        if response.linear or change**2 @ slope < 0.1:
            break
    # An average over all units weighs each alike, where the fit weighs it by its slope.
    tables = np.column_stack([effects, explained[:, 1:], solve(z.T @ np.ones(len(x)))])
    columns = partial(_columns, sets, tables - explained[:, :1] * (slope @ (z @ tables)) / slope.sum())
    name = " + ".join(f"{ties.name}({name})" if ties else name for name, _, ties in sets)
    spreads = frame.once(columns).std(axis=1)
    terms = [
        Term(f"{HELPER} {k}", partial(_column, columns, k, spreads[k]), group=name, support=1e-6 * rows.sum())
        for k in np.flatnonzero(spreads > 1e-7).tolist()
    ]
    leverage = slope * (z.power(2) @ (1 / (z.power(2).T @ slope + ridge)))
    return terms, np.minimum(leverage, 0.9)


def _columns(sets: Sequence[Levels], tables: Array, frame: Frame) -> Array:
    return np.asarray(_indicators(sets, frame) @ tables).T


def _column(columns: Callable[[Frame], Array], k: int, spread: float, frame: Frame) -> Array:
    column: Array = frame.once(columns)[k] / spread
    return column
