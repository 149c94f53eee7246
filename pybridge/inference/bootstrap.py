"""The bootstrap over rows or clusters. A seed gives the same draws on any number of workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.errors import DataError, QueryError
from pybridge.inference.uncertainty import Uncertainty, require_clusters
from pybridge.progress import steps

T = TypeVar("T")
MAX_DRAWS = 1_000_000
_BATCH_CELLS = 4_000_000
_FEW_UNITS = 30

Refit = Callable[[Rows, Array], Array]
"""Takes the rows and a row of weights for each draw; gives a row of estimates for each draw."""


def _is_whole(number: Any) -> bool:
    """Whether this is a whole number of any type: R sends 100 as 100.0."""
    return isinstance(number, Integral) or (isinstance(number, float) and number.is_integer())


def seed_sequence(seed: Any) -> np.random.SeedSequence:
    """Return the root of all randomness for a user's `seed`."""
    if isinstance(seed, np.random.Generator):
        return np.random.SeedSequence(seed.integers(2**63, size=2))
    if seed is None or (_is_whole(seed) and seed >= 0):
        return np.random.SeedSequence(None if seed is None else int(seed))
    raise QueryError(f"seed={seed!r:.50} is not a seed. Pass a whole number from 0 up, or leave it out.")


def run_tasks(function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> list[T]:
    """Call `function` on each task, in order, on the workers that `joblib.parallel_config` names."""
    tasks = list(tasks)
    if len(tasks) == 1:
        return [function(*tasks[0])]
    from joblib.parallel import Parallel, delayed, get_active_backend

    parallel = Parallel(return_as="generator" if get_active_backend()[0].supports_return_generator else "list")
    return list(steps(parallel(delayed(function)(*task) for task in tasks), "batch of resamples", len(tasks)))


def bootstrap(rows: Rows, counted: bool, refit: Refit, draws: int, seed: Any) -> Uncertainty:
    """Return the covariance of `refit` over `draws` resamples. The degrees of freedom are left to the caller."""
    if not _is_whole(draws) or not 2 <= draws <= MAX_DRAWS:
        raise QueryError(f"draws={draws!r} must be a whole number from 2 to {MAX_DRAWS:,}.")
    draws, clusters = int(draws), None
    if rows.clusters is not None:
        ids, index = np.unique(rows.clusters, return_inverse=True)
        rows, clusters = rows._replace(clusters=index), len(ids)
        require_clusters(clusters)
    batch = max(_BATCH_CELLS // max(rows.values.size, rows.values.shape[1] ** 2), 1)
    sizes = [min(batch, draws - start) for start in range(0, draws, batch)]
    tasks = [(rows, counted, refit, *task) for task in zip(sizes, seed_sequence(seed).spawn(len(sizes)))]
    usable = np.array([fit for fits in run_tasks(_refit_batch, tasks) for fit in fits])
    if len(usable) < max(draws / 2, 2):
        raise DataError(
            f"{draws - len(usable)} of {draws} resamples could not be fitted, as happens with few rows or "
            "rare categories. Use se='robust', or merge rare categories."
        )
    return Uncertainty(np.atleast_2d(np.cov(usable, rowvar=False)), None, clusters)


def held_to_jackknife(covariance: Array, jackknife: Uncertainty) -> Uncertainty:
    """Resamples understate the error of a term that few units carry, so it is then at least the jackknife's."""
    drawn, least = covariance.diagonal(), jackknife.covariance.diagonal()
    short = (np.asarray(jackknife.df) < _FEW_UNITS) & (drawn > 0) & (drawn < least)
    scale = np.sqrt(np.divide(least, drawn, out=np.ones(len(drawn)), where=short))
    return jackknife._replace(covariance=covariance * scale * scale[:, None])


def _refit_batch(rows: Rows, counted: bool, refit: Refit, draws: int, seed: np.random.SeedSequence) -> list[Array]:
    """Refit all draws at once; if that fails, one by one, leaving out those that cannot be fitted."""
    weights = _resample(rows, counted, draws, np.random.default_rng(seed))
    with suppress(DataError):
        return list(refit(rows, weights))
    fits = []
    for draw in weights:
        with suppress(DataError):
            fits.append(refit(rows, draw[None])[0])
    return fits


def _resample(rows: Rows, counted: bool, draws: int, rng: np.random.Generator) -> Array:
    weights = rows.full_weights
    if counted and rows.clusters is None:
        return rng.multinomial(round(weights.sum()), weights / weights.sum(), size=draws).astype(float)
    units = rows.size if rows.clusters is None else int(rows.clusters.max()) + 1
    picks = rng.integers(units, size=(draws, units)) + units * np.arange(draws)[:, None]
    counts = np.bincount(picks.ravel(), minlength=draws * units).reshape(draws, units)
    return weights * (counts if rows.clusters is None else counts[:, rows.clusters])
