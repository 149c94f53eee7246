"""Rubin's rules (1987) for estimates from several imputed tables. Every array has a first axis for the imputations."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array


class Pooled(NamedTuple):
    """`missing_information` is the share of the information on each estimate that the gaps have cost."""

    values: Array
    variances: Array
    df: Array
    missing_information: Array


def pool(values: Array, variances: Array, complete_df: Array | float) -> Pooled:
    """Pool each estimate by itself, with the degrees of freedom of Barnard and Rubin (1999)."""
    m = len(values)
    between = (1 + 1 / m) * values.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    share = np.divide(between, total, out=np.zeros_like(total), where=total > 0)
    df = _joined_df(share**2 / (m - 1), share, complete_df)
    return Pooled(values.mean(axis=0), total, df, np.where(total == total, share + (1 - share) * 2 / (df + 3), np.nan))


def total_covariance(values: Array, covariances: Array) -> Array:
    """The mean covariance within the imputations, plus that between them."""
    m, deviations = len(values), values - values.mean(axis=0)
    return np.asarray(covariances.mean(axis=0) + (1 + 1 / m) / (m - 1) * deviations.T @ deviations)


def joint_p_value(values: Array, covariances: Array, complete_df: float) -> float:
    """The test D1 that all values are 0 (Li, Raghunathan and Rubin, 1991), on no more df than the data have."""
    from scipy.special import fdtrc

    kept = covariances.mean(axis=0).diagonal() > 0
    values, covariances = values[:, kept], covariances[:, kept][:, :, kept]
    if not kept.any() or np.isnan(within := covariances.mean(axis=0)).any():
        return float("nan")
    scale = np.outer(*[np.sqrt(within.diagonal())] * 2)
    inverse = np.linalg.pinv(within / scale, 1e-10, hermitian=True) / scale
    k, mean = int(np.linalg.matrix_rank(within / scale, 1e-10, hermitian=True)), values.mean(axis=0)
    r = max(np.trace((total_covariance(values, covariances) - within) @ inverse) / k, 1e-12)
    t = k * (len(values) - 1)
    df = 4 + (t - 4) * (1 + (1 - 2 / t) / r) ** 2 if t > 4 else t * (1 + 1 / k) * (1 + 1 / r) ** 2 / 2
    return float(fdtrc(k, _joined_df(1 / df, r / (1 + r), complete_df), mean @ inverse @ mean / k / (1 + r)))


def _joined_df(inverse_df: Array | float, share: Array | float, complete_df: Array | float) -> Array:
    """Join the degrees of freedom that the number of imputations gives with those of the observed data."""
    observed = (1 - 2 / (complete_df + 3)) * complete_df * np.maximum(1 - share, 1e-12)
    with np.errstate(divide="ignore"):
        return np.asarray(1 / (inverse_df + 1 / observed))
