"""The families of a conditional model: all that the fit and the sampler need to know of each."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network import _sweeps
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values


class Response(NamedTuple):
    """An exponential family with its canonical link. `variance` takes the mean, and is also the mean's slope.

    A `linear` family has a spread of its own, and its block's mean can be solved for. `sweep` draws values of the
    type `dtype` from a pool of `quantiles`. `blurred` is about the mean where the linear predictor has a variance.
    """

    name: str
    words: str
    mean: Callable[[Array], Array]
    variance: Callable[[Array], Array]
    cumulant: Callable[[Array], Array]
    blurred: Callable[[Array, Array], Array]
    sweep: Callable[..., None]
    quantiles: tuple[Callable[[Array], Array], ...]
    dtype: Any = np.float32
    linear: bool = False


def expit(log_odds: Array) -> Array:
    """1 / (1 + exp(−x)), in place where possible: several times faster than scipy's on float32."""
    values = np.negative(log_odds)
    with np.errstate(over="ignore", under="ignore"):
        np.exp(values, out=values)
        values += 1
        return np.divide(1, values, out=values)


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _exp(x: Array) -> Array:
    return np.exp(np.minimum(x, 40))


@cache
def noise_pool(quantiles: tuple[Callable[[Array], Array], ...]) -> Values:
    """Quantiles in a fixed random order, a row for each function. An update reads `LANES` from a random place."""
    count = 1 << _sweeps.POOL_BITS
    shares = (np.random.default_rng(0).permutation(count) + 0.5) / count
    return np.array([quantile(np.append(shares, shares[:LANES])) for quantile in quantiles], np.float32)


def _logistic_quantiles(shares: Array) -> Array:
    return np.log(shares / (1 - shares))


def _normal_quantiles(shares: Array) -> Array:
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))


BINARY = Response(
    "binary",
    "logistic",
    mean=expit,
    variance=lambda mean: mean * (1 - mean),
    cumulant=_softplus,
    blurred=lambda x, variance: expit(x / np.sqrt(1 + 0.35 * variance)),
    sweep=_sweeps.sweep_binary,
    quantiles=(_logistic_quantiles,),
    dtype=np.uint8,
)
NORMAL = Response(
    "normal",
    "linear",
    mean=np.asarray,
    variance=np.ones_like,
    cumulant=lambda x: x * x / 2,
    blurred=lambda x, variance: x,
    sweep=_sweeps.sweep_normal,
    quantiles=(_normal_quantiles,),
    linear=True,
)
COUNT = Response(
    "count",
    "Poisson, log link",
    mean=_exp,
    variance=np.asarray,
    cumulant=_exp,
    blurred=lambda x, variance: _exp(x + variance / 2),
    sweep=_sweeps.sweep_count,
    quantiles=(np.asarray, _normal_quantiles),
)
RESPONSES = {response.name: response for response in (BINARY, NORMAL, COUNT)}
