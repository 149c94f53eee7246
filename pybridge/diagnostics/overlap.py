"""Warnings that the data hold few rows like those that a comparison asks about."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.data.sample import Sample
from pybridge.data.variables import Variable
from pybridge.diagnostics.thinning import one_row_each, some_rows
from pybridge.models.b_splines import bends
from pybridge.models.basis import combine, span
from pybridge.models.design import Design, side_by_side, with_intercept
from pybridge.models.families import BINOMIAL
from pybridge.models.glm import fit_glm
from pybridge.remedies import Call, Option, say

_ROWS = 2_000  # enough for a warning
_ROWS_PER_LEVEL = 20
_MOST_INDICATORS = 10
_MOST_TERMS = 80
_MOST_FITS = 5
_RARE = 1 / 25  # of a level's overall share
_MANY = 0.02
_EVIDENT = 6  # rows that would have had the level, if it were as common there as overall


def unlikely(chances: Array, share: Any) -> Mask:
    """Mark the rows whose chance of a level is a small part of its overall `share`."""
    return np.asarray(chances < _RARE * share)


def poor_overlap(treatment: Variable, level: float, fraction: float) -> str | None:
    """Return the warning that a level is unlikely for this `fraction` of the rows, if that is enough to matter."""
    if fraction <= _MANY:
        return None
    return say(
        f"Poor overlap: for {fraction:.0%} of the rows, {treatment.name} = {treatment.label(level)} is very unlikely "
        "given the confounders, so the estimate leans on few rows or on extrapolation. ",
        say("To ask only about rows that could have had either treatment, give ", Call("estimate"), " "),
        say(Option("population", "overlap"), "."),
    )


def overlap_warnings(
    sample: Sample,
    confounders: Mapping[str, Sequence[str]],
    asked: Mapping[str, Collection[float]] | None = None,
    given: Mapping[str, float] | None = None,
) -> list[str]:
    """Check each discrete treatment's levels against its `confounders`, among the rows with the `given` levels.

    `asked` restricts that to some levels. For a continuous variable, it holds values to check against the range.
    """
    variables, asked = sample.variables, asked or {}
    given = {name: x for name, x in (given or {}).items() if name in variables and not variables[name].continuous}
    ranged = [name for name, values in asked.items() if values and variables[name].continuous]
    confounders = {name: others for name, others in confounders.items() if others and not variables[name].continuous}
    if not (ranged or confounders):
        return []
    names = list(dict.fromkeys([*ranged, *given, *confounders, *(v for some in confounders.values() for v in some)]))
    size = max(_ROWS * (1 + 4 * bool(given or ranged)), _ROWS_PER_LEVEL * max(len(variables[v].levels) for v in names))
    rows = some_rows(sample, names, size)
    slack = 0.2 if rows.size < sample.tally.kept else 1e-9
    for name, level in given.items():
        rows = rows.take(rows.values[:, names.index(name)] == level)
    if not rows.size:
        return []
    column, found = dict(zip(names, rows.values.T)), list[str | None]()
    for name in ranged:
        low, high = column[name].min(), column[name].max()
        outside = [x for x in asked[name] if not low - slack * (high - low) <= x <= high + slack * (high - low)]
        found += [
            f"Poor overlap: {name} = {variables[name].label(x)} lies outside the observed range." for x in outside
        ]
    weights = rows.full_weights / (1 if sample.counted else rows.full_weights.mean())
    for name, others in confounders.items():
        first = one_row_each(rows.clusters, column[name])  # the other rows of a treated cluster are no evidence
        units, counts = (slice(None), weights) if first is None else (first, np.ones(len(first)))
        own, columns = column[name][units].astype(np.intp), [(variables[v], column[v][units]) for v in others]
        levels = [int(x) for x in asked.get(name, range(len(variables[name].levels)))]
        worst = sorted(_fractions(own, levels, columns, counts), key=lambda pair: -pair[1])
        found += [poor_overlap(variables[name], *pair) for pair in sorted(worst[:_MOST_FITS])]
    return [message for message in found if message]


def _fractions(
    own: Index, levels: list[int], confounders: list[tuple[Variable, Array]], weights: Array
) -> Iterator[tuple[int, float]]:
    """For each of `levels`, the fraction of the rows in which it is unlikely."""
    counts = np.bincount(own, weights, max(levels) + 1)
    levels, total = [level for level in levels if 0 < counts[level] < 0.999999 * counts.sum()], float(weights.sum())
    fractions, shares = dict.fromkeys(levels, 0.0), counts / total
    for variable, values in confounders:
        for level in levels if len(variable.levels) > _MOST_INDICATORS else ():
            fractions[level] = max(fractions[level], _never(own == level, values.astype(np.intp), weights))
        in_order = np.argsort(values) if variable.continuous else None
        for level in levels if in_order is not None else ():
            fractions[level] = max(fractions[level], _longest_gap(values[in_order], own[in_order] == level))
    own, weights, x = _model_rows(own, weights, confounders, _ROWS * max(len(levels) // 4, 1))
    # Least squares finds the levels whose chance comes anywhere near 0. Only those need a logistic fit.
    has, weights = np.equal(np.array(levels)[:, None], own), weights / weights.sum()
    rough = (has * weights) @ x @ x.T
    doubt = (rough < shares[levels, None] / 3) @ weights
    odds = None
    for i in np.argsort(-doubt)[:_MOST_FITS]:
        if doubt[i] > _MANY / 2:
            if odds is None or len(counts) > 2:
                fit = fit_glm(x, has[i].astype(np.intp), BINOMIAL, weights, ridge=0.02 / total, tolerance=1e-3)
                odds = combine(x, fit.coefficients)[:, 0]
            else:
                odds = -odds
            fraction = float(unlikely(0.5 + np.tanh(odds / 2) / 2, shares[levels[i]]) @ weights)
            if fraction * counts[levels[i]] >= _EVIDENT:
                fractions[levels[i]] = max(fractions[levels[i]], fraction)
    yield from fractions.items()


def _model_rows(
    own: Index, weights: Array, confounders: list[tuple[Variable, Array]], size: int
) -> tuple[Index, Array, Array]:
    """About `size` of the rows, with orthonormal terms: main effects, then curves and products as the rows afford."""
    picks = slice(None) if len(own) < 2 * size else np.random.default_rng(0).choice(len(own), size, replace=False)
    own, weights = own[picks], weights[picks]
    plain = [(v, values[picks]) for v, values in confounders if len(v.levels) <= _MOST_INDICATORS]
    if not plain:
        return own, weights, np.ones((len(own), 1))
    main = Design(v for v, _ in plain).expand(np.array([values for _, values in plain]).T)
    main = main - main.mean(axis=0)
    main /= np.maximum(np.abs(main).max(axis=0), 1e-300)
    rarest = np.bincount(own, weights)
    room = int(min(rarest[rarest > 0].min() / 5, _MOST_TERMS)) - main.shape[1]
    numbers, terms = [values for v, values in plain if v.continuous], [main]
    if numbers and (count := min(room // len(numbers), 4)) >= 2:
        terms += [bends(values, count) for values in numbers]
        room -= count * len(numbers)
    if main.shape[1] * (main.shape[1] - 1) / 2 <= room:
        terms += [main[:, :j] * main[:, j : j + 1] for j in range(1, main.shape[1])]
    x = with_intercept(side_by_side(*terms))
    return own, weights, combine(x, span(x, weights, 1e-6).whiten)


def _longest_gap(ordered: Array, has: Mask) -> float:
    """The fraction of the rows in the widest range of a number without the level, if it is evidently unlikely there."""
    places = np.flatnonzero(has)
    if (np.append(places, len(has)) - np.append(0, places)).max() * len(places) / len(
        has
    ) * _RARE < 2:  # ties only shorten it
        return 0.0
    seen = ordered[places]
    gap = (np.append(ordered.searchsorted(seen), len(has)) - np.append(0, ordered.searchsorted(seen, "right"))).max()
    return float(gap / len(has)) if gap * len(seen) / len(has) * _RARE >= 2 else 0.0


def _never(has: Mask, sites: Index, weights: Array) -> float:
    """The fraction of the rows in sites where no row has the level, if that is clearly more than chance leaves.

    Chance leaves as many as a common rate would, or, if rates differ, about as many as have just one such row.
    """
    sizes, counts = np.bincount(sites, weights), np.bincount(sites, weights * has)
    chance = (1 - counts.sum() / sizes.sum()) ** sizes
    empty, expected = sizes[counts == 0].sum(), max(chance @ sizes, sizes[(counts > 0) & (counts <= 1)].sum())
    noise = np.sqrt((chance * (1 - chance)) @ sizes**2)
    return float(empty / sizes.sum()) if empty - expected > max(3 * noise, _MANY * sizes.sum()) else 0.0
