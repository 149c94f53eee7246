"""The compiled loops. Each is serial and releases the GIL, so threads can share them and a fork is safe.

Values have the shape (batch, unit, lane) and coefficients (batch, lane). A lane is one chain.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from pybridge.estimators.network._lanes import each, load, prefetch, store

Values = NDArray[Any]
Ties = tuple[Values, Values, Values]
"""Where each unit's neighbours start, the neighbours, and the weight that the unit gives to each."""

_AHEAD = 24  # ties
POOL_BITS = 16
F = TypeVar("F", bound=Callable[..., Any])


def _compiled(function: F) -> F:
    options = {"nogil": True, "fastmath": True, "error_model": "numpy"}
    try:
        compiled: F = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        compiled = numba.njit(**options)(function)
    return compiled


def _inlined(function: F) -> F:
    inlined: F = numba.njit(inline="always")(function)
    return inlined


@_inlined
def _offset(key: Any, step: int) -> Any:
    """Where in the pool of noise an update reads: the SplitMix64 hash of its place in the run."""
    z = key + np.uint64(step) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z >> np.uint64(64 - POOL_BITS)


@_inlined
def _neighbor_sum(ties: Ties, values: Values, b: int, i: int) -> Any:
    starts, neighbors, weight = ties
    total = each(0)
    for tie in range(starts[i], starts[i + 1]):
        prefetch(values, (b, neighbors[min(tie + _AHEAD, len(neighbors) - 1)], 0))
        total = total + load(values, (b, neighbors[tie], 0))
    return each(weight[i]) * total


@_compiled
def add_input(ties: Ties, source: Values, values: Values, own: Values, others: Values, field: Values) -> None:
    """Set `field` to `source`, plus `own` times each unit's value, plus `others` times its neighbours' sum."""
    for b in range(field.shape[0]):
        for i in range(field.shape[1]):
            here = b, i, 0
            added = load(others, (b, 0)) * _neighbor_sum(ties, values, b, i) + load(own, (b, 0)) * load(values, here)
            store(field, here, load(source, here) + added)


@_compiled
def sweep_binary(
    ties: Ties, field: Values, coupling: Values, state: Values, pool: Values, keys: Values, time: int, odds: Values
) -> None:
    """Redraw each unit in turn from the latest values of its neighbours. `odds`, unless empty, gets the log odds."""
    units, keep = field.shape[1], odds.size > 0
    for b in range(field.shape[0]):
        key = keys[b]
        for i in range(units):
            here = b, i, 0
            log_odds = load(field, here) + load(coupling, (b, 0)) * _neighbor_sum(ties, state, b, i)
            store(state, here, log_odds - load(pool, (_offset(key, time * units + i),)))
            if keep:
                store(odds, here, log_odds)


@_compiled
def sweep_normal(
    ties: Ties, field: Values, coupling: Values, state: Values, pool: Values, keys: Values, time: int, spread: Values
) -> None:
    """Redraw each unit in turn from the latest values of its neighbours."""
    units = field.shape[1]
    for b in range(field.shape[0]):
        key = keys[b]
        for i in range(units):
            mean = load(field, (b, i, 0)) + load(coupling, (b, 0)) * _neighbor_sum(ties, state, b, i)
            store(state, (b, i, 0), mean + load(spread, (b, 0)) * load(pool, (_offset(key, time * units + i),)))


@_compiled
def relax(ties: Ties, field: Values, coupling: Values, state: Values, factor: float, moved: Values) -> None:
    """One step of successive over-relaxation towards a normal block's mean. `moved` gets the sums of squares."""
    for b in range(field.shape[0]):
        squares = each(0)
        for i in range(field.shape[1]):
            old = load(state, (b, i, 0))
            move = load(field, (b, i, 0)) + load(coupling, (b, 0)) * _neighbor_sum(ties, state, b, i) - old
            store(state, (b, i, 0), old + each(factor) * move)
            squares = squares + move * move
        store(moved, (b, 0), squares)


@_compiled
def independent_set(starts: Values, neighbors: Values, eligible: Values) -> Values:
    """Choose eligible units no two of which are tied, always taking one with the fewest neighbours left."""
    units = len(eligible)
    left, chosen, degree = eligible.copy(), np.zeros(units, np.bool_), np.zeros(units, np.int64)
    # One stack of units for each degree. A unit is pushed again whenever its degree falls.
    top = np.full(units + 1, -1, np.int64)
    entry, below = np.empty(units + len(neighbors), np.int64), np.empty(units + len(neighbors), np.int64)
    for i in range(units - 1, -1, -1):
        for tie in range(starts[i], starts[i + 1]):
            degree[i] += left[neighbors[tie]]
        entry[i], below[i], top[degree[i]] = i, top[degree[i]], i
    pushed, least = units, 0
    while least < units:
        if top[least] < 0:
            least += 1
            continue
        i, top[least] = entry[top[least]], below[top[least]]
        if not left[i]:
            continue
        chosen[i], left[i] = True, False
        for tie in range(starts[i], starts[i + 1]):
            j = neighbors[tie]
            if left[j]:
                left[j] = False
                for onward in range(starts[j], starts[j + 1]):
                    k = neighbors[onward]
                    if left[k]:
                        degree[k] -= 1
                        entry[pushed], below[pushed], top[degree[k]] = k, top[degree[k]], pushed
                        pushed, least = pushed + 1, min(least, degree[k])
    return chosen
