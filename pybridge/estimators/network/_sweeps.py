"""The compiled loops. Each is serial and releases the GIL, so threads can share them and a fork is safe.

Values have the shape (batch, unit, lane) and coefficients (batch, lane). A lane is one chain. The three sweeps
take the same arguments: each redraws the units in turn from the latest values of their neighbours, and puts the
linear predictors in `predictor` unless that is empty.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pybridge.estimators.network._compiling import compiled, inlined
from pybridge.estimators.network._lanes import LANES, anywhere, each, load, prefetch, store, truncate, where

Values = NDArray[Any]
TieArrays = tuple[Values, Values, Values, Values, Values]
"""Where each unit's neighbours start, the neighbours, the ties' strengths (empty if all are 1), and the factors that
turn a unit's sum into its `nb` and into its share."""

_AHEAD = 24  # ties
_LARGE_MEAN = 20
_SHORT_SUM = 64  # terms that are added in single precision
POOL_BITS = 16


@inlined
def _offset(key: Any, step: int) -> Any:
    """Where in the pool of noise an update reads: the SplitMix64 hash of its place in the run."""
    z = key + np.uint64(step) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z >> np.uint64(64 - POOL_BITS)


@inlined
def _across(neighbors: Values, values: Values, b: int, tie: int) -> Any:
    prefetch(values, (b, neighbors[min(tie + _AHEAD, len(neighbors) - 1)], 0))
    return load(values, (b, neighbors[tie], 0))


@inlined
def _neighbor_sum(ties: TieArrays, values: Values, b: int, i: int) -> Any:
    starts, neighbors, strengths, weight, _ = ties
    total = each(0)
    for tie in range(starts[i], starts[i + 1]):
        total = total + _across(neighbors, values, b, tie) * each(strengths[tie] if len(strengths) else np.float32(1))
    return each(weight[i]) * total


@inlined
def _smaller(a: Any, b: Any) -> Any:
    return where(a - b, b, a)


@inlined
def _exp(x: Any) -> Any:
    """To five digits between −20 and 20, and constant beyond."""
    y = _smaller(where(x + each(20), x, each(-20)), each(20)) * each(1 / 32)
    found = each(1)
    for k in range(7, 0, -1):
        found = each(1) + found * y * each(1 / k)
    for _ in range(5):
        found = found * found
    return found


@compiled
def add_input(
    ties: TieArrays, source: Values, own: Values, others: Values, scale: Values, slopes: Values, field: Values
) -> None:
    """Set `field` to `source` plus `scale` (1 if empty) times a model's terms in `own` and the neighbours' `others`.

    `slopes` has the shape (batch, 2, kind, lane): terms alone and times `own`, for the kinds 1, nb and, if there
    are five, share, at least one and at least two. Given independent probabilities, each term is its expectation.
    """
    starts, neighbors, strengths, weight, to_share = ties
    curved = slopes.shape[2] > 2
    for b in range(field.shape[0]):
        for i in range(field.shape[1]):
            total, none, one = each(0), each(1), each(0)
            for tie in range(starts[i], starts[i + 1]):
                value = _across(neighbors, others, b, tie)
                total = total + value * each(strengths[tie] if len(strengths) else np.float32(1))
                if curved:
                    none, one = none - none * value, one + (none - one) * value
            gathered = total * each(weight[i])
            alone = load(slopes, (b, 0, 1, 0)) * gathered
            crossed = load(slopes, (b, 1, 0, 0)) + load(slopes, (b, 1, 1, 0)) * gathered
            if curved:
                share, some = total * each(to_share[i]), each(1) - none
                alone = alone + load(slopes, (b, 0, 2, 0)) * share + load(slopes, (b, 0, 3, 0)) * some
                alone = alone + load(slopes, (b, 0, 4, 0)) * (some - one)
                crossed = crossed + load(slopes, (b, 1, 2, 0)) * share + load(slopes, (b, 1, 3, 0)) * some
                crossed = crossed + load(slopes, (b, 1, 4, 0)) * (some - one)
            added = (alone + crossed * load(own, (b, i, 0))) * each(scale[i] if len(scale) else np.float32(1))
            store(field, (b, i, 0), load(source, (b, i, 0)) + added)


@compiled
def add_ramps(
    ties: TieArrays,
    source: Values,
    own: Values,
    crossed: bool,
    others: Values,
    shapes: Values,
    slopes: Values,
    field: Values,
) -> None:
    """Set `field` to `source` plus ramps in the neighbours' `others`, times `own` if they are `crossed` with it.

    A row of `shapes` says whether a ramp is in the share, where it starts, and how steep it is.
    """
    weight, to_share = ties[3:]
    for b in range(field.shape[0]):
        for i in range(field.shape[1]):
            gathered, added = _neighbor_sum(ties, others, b, i), each(0)
            share = gathered * each(to_share[i] / weight[i])
            for k in range(len(shapes)):
                risen = ((share if shapes[k, 0] else gathered) - each(shapes[k, 1])) * each(shapes[k, 2])
                added = added + load(slopes, (k, b, 0)) * _smaller(where(risen, risen, each(0)), each(1))
            store(field, (b, i, 0), load(source, (b, i, 0)) + (added * load(own, (b, i, 0)) if crossed else added))


@compiled
def sweep_binary(
    ties: TieArrays, field: Values, coupling: Values, state: Values, noise: Any, shape: Values, predictor: Values
) -> None:
    """`noise` is a pool of logistic draws, a key for each batch, and the time. `shape` is not used."""
    (pool, keys, time), units = noise, field.shape[1]
    for b in range(field.shape[0]):
        for i in range(units):
            log_odds = load(field, (b, i, 0)) + load(coupling, (b, 0)) * _neighbor_sum(ties, state, b, i)
            store(state, (b, i, 0), log_odds - load(pool, (0, _offset(keys[b], time * units + i))))
            if predictor.size:
                store(predictor, (b, i, 0), log_odds)


@compiled
def sweep_normal(
    ties: TieArrays, field: Values, coupling: Values, state: Values, noise: Any, shape: Values, predictor: Values
) -> None:
    """The pool holds normal draws, and `shape` is the residual standard deviation."""
    (pool, keys, time), units = noise, field.shape[1]
    for b in range(field.shape[0]):
        for i in range(units):
            mean = load(field, (b, i, 0)) + load(coupling, (b, 0)) * _neighbor_sum(ties, state, b, i)
            store(state, (b, i, 0), mean + load(shape, (b, 0)) * load(pool, (0, _offset(keys[b], time * units + i))))
            if predictor.size:
                store(predictor, (b, i, 0), mean)


@compiled
def sweep_count(
    ties: TieArrays, field: Values, coupling: Values, state: Values, noise: Any, shape: Values, predictor: Values
) -> None:
    """The pool holds uniform draws and their normal quantiles. A neighbour's count acts up to the cap in `shape`.

    Small means invert the Poisson distribution, and large ones use its Cornish-Fisher expansion.
    """
    (pool, keys, time), units = noise, field.shape[1]
    starts, neighbors, strengths, weight, _ = ties
    for b in range(field.shape[0]):
        for i in range(units):
            total = each(0)
            for tie in range(starts[i], starts[i + 1]):
                capped = _smaller(_across(neighbors, state, b, tie), load(shape, (b, 0)))
                total = total + capped * each(strengths[tie] if len(strengths) else np.float32(1))
            log_mean = load(field, (b, i, 0)) + load(coupling, (b, 0)) * total * each(weight[i])
            spread, at = _exp(_smaller(log_mean, each(20)) * each(0.5)), _offset(keys[b], time * units + i)
            mean, z = spread * spread, load(pool, (1, at))
            large = mean - each(_LARGE_MEAN)
            small = where(large, each(0), mean)
            chance, count = _exp(each(0) - small), each(0)
            left = load(pool, (0, at)) - chance
            for k in range(1, 3 * _LARGE_MEAN):
                if not anywhere(left):
                    break
                count = where(left, each(k), count)
                chance = chance * small * each(1 / k)
                left = left - chance
            expansion = truncate(mean + spread * z + (z * z + each(2)) * each(1 / 6))
            store(state, (b, i, 0), where(large, expansion, count))
            if predictor.size:
                store(predictor, (b, i, 0), log_mean)


@compiled
def relax(ties: TieArrays, field: Values, coupling: Values, state: Values, factor: float, moved: Values) -> None:
    """One step of successive over-relaxation towards a normal block's mean.

    `moved` gets, for each batch, the sums of the squared moves and of the squared values.
    """
    for b in range(field.shape[0]):
        moves, squares = each(0), each(0)
        for i in range(field.shape[1]):
            old = load(state, (b, i, 0))
            move = load(field, (b, i, 0)) + load(coupling, (b, 0)) * _neighbor_sum(ties, state, b, i) - old
            store(state, (b, i, 0), old + each(factor) * move)
            moves, squares = moves + move * move, squares + old * old
        store(moved, (0, b, 0), moves)
        store(moved, (1, b, 0), squares)


@inlined
def _flush(recent: Values, waiting: Values, row: int, totals: Values, b: int) -> None:
    for lane in range(LANES):
        totals[row, b, lane] += recent[row, lane]
    store(recent, (row, 0), each(0))
    waiting[row] = 0


@compiled
def add_totals(values: Values, factor: Values, member: Values, totals: Values) -> None:
    """Add each unit's value, times its `factor`, to the row of `totals` of which it is a `member`; −1 is none."""
    recent, waiting = np.zeros((len(totals), LANES), np.float32), np.zeros(len(totals), np.int64)
    for b in range(values.shape[0]):
        for i in range(values.shape[1]):
            row = member[i]
            if row >= 0:
                store(recent, (row, 0), load(recent, (row, 0)) + load(values, (b, i, 0)) * each(factor[i]))
                waiting[row] += 1
                if waiting[row] == _SHORT_SUM:
                    _flush(recent, waiting, row, totals, b)
        for row in range(len(totals)):
            _flush(recent, waiting, row, totals, b)


@compiled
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
