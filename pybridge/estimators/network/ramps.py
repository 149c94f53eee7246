"""Adding the terms that bend a summary of the neighbours' treatments to the fields of many chains."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from pybridge.arrays import Array, Index
from pybridge.estimators.network._sweeps import Values, add_ramps
from pybridge.estimators.network.exposures import Exposure, Source, Term
from pybridge.estimators.network.gibbs import Push


def ramp_pushes(terms: Sequence[Term], coefficients: Values, chances: Array | None) -> Iterator[Push]:
    """With each arm's common chance in `chances`, the terms are replaced by their expectations."""
    passes: dict[tuple[Exposure | None, Exposure], list[int]] = {}
    for place, term in enumerate(terms):
        if term.others and term.others.ramp:
            passes.setdefault((term.own, term.others._replace(ramp=None, kind="nb")), []).append(place)
    for (own, summed), places in passes.items():
        ramps, slopes = tuple(terms[place].exposures[-1] for place in places), coefficients[places]
        sources = (own or summed).source, summed.source
        if chances is None:
            yield Push(sources, partial(_add_drawn, ramps, own, slopes))
        else:
            yield Push(sources, partial(_add_expected, ramps, own, slopes, float(chances[summed.level - 1])))


def _add_drawn(
    ramps: Sequence[Exposure],
    own: Exposure | None,
    slopes: Values,
    values: Mapping[Source, Values],
    before: Values,
    field: Values,
) -> None:
    first = ramps[0]
    assert first.ties is not None
    shapes = np.array([(x.kind == "share", x.ramp[0], 1 / np.ptp(x.ramp)) for x in ramps if x.ramp], np.float32)
    mine, others = values[(own or first).source], values[first.source]
    add_ramps(first.ties.arrays, before, mine, bool(own), others, shapes, slopes, field)


def _add_expected(
    ramps: tuple[Exposure, ...],
    own: Exposure | None,
    slopes: Values,
    chance: float,
    values: Mapping[Source, Values],
    before: Values,
    field: Values,
) -> None:
    """The expectation is linear in each neighbour's chance, so a tangent gives the effect of any one of them."""
    assert ramps[0].ties is not None
    tables, rows = _tangents(ramps, chance)
    level, rise = (np.einsum("rd,rbl->bdl", table, slopes).take(rows, axis=1) for table in tables)
    ties = ramps[0].ties.matrix.astype(np.float32)
    for batch, others in zip(rise, values[ramps[0].source]):
        batch *= ties @ others
    level += rise
    np.add(before, np.multiply(level, values[own.source], out=level) if own else level, out=field)


def _tangents(ramps: tuple[Exposure, ...], chance: float) -> tuple[Values, Values]:
    """Each ramp's expectation as a line in the expected count, for each degree; and each unit's place among those."""
    assert ramps[0].ties is not None
    degrees, examples, rows = ramps[0].ties.degrees
    place = np.repeat(np.arange(len(degrees)), degrees + 1)
    starts = np.cumsum(degrees + 1) - degrees - 1
    trials, counts = degrees[place], np.arange(len(place)) - starts[place]
    heights, above = (np.array([x.summary(counts.astype(float) + k, examples[place]) for x in ramps]) for k in (0, 1))
    mean = np.add.reduceat(heights * _binomial(counts, trials, chance), starts, axis=1)
    rise = np.add.reduceat((above - heights) * _binomial(counts, trials - 1, chance), starts, axis=1)
    return np.array([mean - rise * degrees * chance, rise], np.float32), rows


def _binomial(k: Index, trials: Index, chance: float) -> Array:
    rest = np.maximum(trials - k, 0)
    ways = gammaln(k + rest + 1) - gammaln(k + 1) - gammaln(rest + 1)
    return np.asarray(np.exp(ways + xlogy(k, chance) + xlog1py(rest, -chance)) * (k <= trials))
