"""How alike the compared rows are in their confounders, before and after weighting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pybridge.arrays import Array

_BINS = 25


def standardised_differences(
    x: Array, labels: pd.Index[str], before: Sequence[Array], after: Sequence[Array]
) -> pd.DataFrame:
    """Each column's mean in an arm minus that in the first, for the arm in which this is largest.

    `before` and `after` have each arm's weights. The unit is the pooled standard deviation before weighting.
    """
    x = x - x[0]
    variances = [_mean((x - _mean(x, weights)) ** 2, weights) for weights in before]
    spread, columns = np.sqrt(np.mean(variances, axis=0)), {}
    for name, arms in ("before", before), ("after", after):
        gaps = np.array([_mean(x, weights) for weights in arms[1:]]) - _mean(x, arms[0])
        columns[name] = _ratio(gaps[np.abs(gaps).argmax(axis=0), np.arange(x.shape[1])], spread)
    return pd.DataFrame(columns, labels)


def correlations(
    x: Array, labels: pd.Index[str], before: tuple[Array, Array], after: tuple[Array, Array]
) -> pd.DataFrame:
    """Each column's correlation with a dose, for two pairs of the dose and the rows' weights."""
    x, columns = x - x[0], {}
    for name, (dose, weights) in ("before", before), ("after", after):
        left, right = x - _mean(x, weights), (dose - _mean(dose, weights))[:, None]
        spread = np.sqrt(_mean(left**2, weights) * _mean(right**2, weights))
        columns[name] = _ratio(_mean(left * right, weights), spread)
    return pd.DataFrame(columns, labels)


def chance_histogram(chance: Array, arms: Mapping[str, Array], of: str) -> pd.DataFrame:
    """The share of each arm's weight in each interval of the chance `of` one arm."""
    edges, bins = np.linspace(0, 1, _BINS + 1), np.minimum((chance * _BINS).astype(np.intp), _BINS - 1)
    shares = [np.bincount(bins, weights, _BINS) / weights.sum() for weights in arms.values()]
    low, high = np.tile(edges[:-1], len(arms)), np.tile(edges[1:], len(arms))
    named = {"arm": np.repeat([*arms], _BINS).tolist(), "chance_of": of}
    return pd.DataFrame({**named, "low": low, "high": high, "share": np.concatenate(shares)})


def _mean(x: Array, weights: Array) -> Array:
    return np.asarray(weights @ x / weights.sum())


def _ratio(top: Array, bottom: Array) -> Array:
    """Where nothing varies, there is no difference or an endless one."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.abs(top) <= 1e-12 * (bottom + (bottom == 0)), 0, top / bottom)
