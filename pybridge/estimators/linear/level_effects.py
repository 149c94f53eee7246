"""The effects of each level of an absorbed variable against its first, at the cost of a few columns.

A row's influence on them all is linear in a few features, apart from one further term for the row's own level. So
the sums that the jackknife needs come from the features' moments, with a correction that each row makes to one effect.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.parts import Source
from pybridge.data.rows import Rows, take_rows
from pybridge.data.sample import Sample
from pybridge.estimators.linear.fit_rows import FitReader, FitRows
from pybridge.estimators.linear.paths import path_variance, squared_paths, trace
from pybridge.estimators.task import Task
from pybridge.identification.mpdag import Bucket
from pybridge.inference.group_sums import sum_by
from pybridge.inference.jackknife import Totals
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.absorbing import Absorbed, with_many_levels
from pybridge.models.design import products, side_by_side
from pybridge.models.panels import Fit, LinearData

_LEVELS_PER_CARRIER = 16  # with fewer, a column for each level is quicker
_MOST_SQUARES = 200  # products of features whose moments are quicker than a column for each level


class _Step(NamedTuple):
    """One regression on the way to the outcome."""

    fit: Fit
    loadings: Array  # a row for each level; a column for each input, and one for being in the first level
    direct: bool  # whether the variable is among the parents
    to_outcome: Array
    variance: float


class LevelEffects:
    """The effects of the variable `absorbed` on one `outcome`, through `fits` in causal order."""

    def __init__(self, data: LinearData, absorbed: Absorbed, fits: Sequence[Fit], outcome: str) -> None:
        target = data.design.span[outcome].start
        to_outcome = trace(fits, [target], len(data.spread), backward=True)[:, 0]
        squares, count = squared_paths(fits, target), len(absorbed.shares)
        self.absorbed, self.unit, self.steps = absorbed, data.spread[target], list[_Step]()
        effects: dict[int, Array] = {}
        for fit in fits:
            own, width = data.panels[fit.panel].absorbed, len(fit.inputs)
            shifts = np.zeros((count, len(fit.places)))
            direct = absorbed.name in fit.bucket.parents
            if own and direct:
                shifts += (own.means - own.means[0])[:, fit.places]
            u = np.reshape([effects.get(c, np.zeros(count)) for c in fit.inputs], (width, count)).T - shifts[:, :width]
            effects.update(zip(fit.outputs, (shifts[:, width:] + u @ fit.coefficients).T))
            loadings = np.column_stack([u @ fit.inverse, np.full(count, -direct / absorbed.shares[0])])
            self.steps.append(_Step(fit, loadings, direct, to_outcome[fit.outputs], path_variance(fit, squares)))
        self.slopes = effects[target][1:] * self.unit

    def totals(self, fits: Mapping[Bucket, FitRows], rows: Rows, counted: bool, joint: bool) -> Totals:
        """The sums over some rows, for each level but the first; if `joint`, with the products of all pairs."""
        absorbed, count = self.absorbed, len(self.absorbed.shares)
        levels, weights = absorbed.levels(rows)[0], rows.full_weights
        once, twice = (weights, weights) if counted else (weights**2, weights**4)
        features, inputs, alone = [], [], np.zeros(count, bool)
        further, v = np.zeros(rows.size), np.zeros((2, rows.size))  # the own level's v, without and with that term
        for fit, loadings, direct, to_outcome, variance in self.steps:
            part = fits[fit.bucket]
            x, residuals = side_by_side(part.inputs, (levels == 0)[:, None]), part.held_out @ to_outcome
            own = np.einsum("ij,ij->i", x, take_rows(loadings, levels))
            own = np.array([own, own + direct / absorbed.shares[levels]])
            further += (own[1] - own[0]) * residuals
            v += own * own * variance
            features.append(x * residuals[:, None])
            inputs.append(x)
            if part.alone is not None:
                lone = part.alone.any(axis=1)
                few = part._replace(alone=part.alone[lone])
                alone |= np.isnan(few.squared(np.zeros((lone.sum(), count)), loadings[:, :-1].T)).any(axis=0)

        scaled = [step.loadings * step.variance**0.5 for step in self.steps]
        sums: Array = np.sum([_squared_sums(x, loadings, once) for x, loadings in zip(inputs, scaled)], axis=0)
        sums += np.bincount(levels, (v[1] - v[0]) * once, count)
        squares = _fourth_power_sums(inputs, scaled, twice) + np.bincount(
            levels, (v[1] ** 2 - v[0] ** 2) * twice, count
        )
        x, loadings = side_by_side(*features), side_by_side(*(step.loadings for step in self.steps))[1:]
        halves = loadings @ ((x.T * once) @ x) / 2 + sum_by(levels, x * (further * once)[:, None], count)[1:]
        of_further = np.bincount(levels, further**2 * once, count)[1:]
        if joint:
            changes = halves @ loadings.T + loadings @ halves.T + np.diag(of_further)
        else:
            changes = 2 * np.einsum("lj,lj->l", halves, loadings) + of_further
        return Totals(changes, np.where(alone, np.nan, sums)[1:], squares[1:])


def _squared_sums(x: Array, loadings: Array, weights: Array) -> Array:
    """Σ w (x · λ)² for each row λ of `loadings`."""
    return np.asarray(np.einsum("lj,lj->l", loadings @ ((x.T * weights) @ x), loadings))


def _fourth_power_sums(inputs: list[Array], loadings: list[Array], weights: Array) -> Array:
    """Σ w (Σₖ (xₖ · λₖ)²)² for each level."""
    if sum(x.shape[1] ** 2 for x in inputs) <= _MOST_SQUARES:
        squares = (side_by_side(*(products(x, x) for x in side)) for side in (inputs, loadings))
        return _squared_sums(next(squares), next(squares), weights)
    some = (slice(start, start + 64) for start in range(0, len(loadings[0]), 64))
    return np.concatenate([sum((own[s] @ x.T) ** 2 for x, own in zip(inputs, loadings)) ** 2 @ weights for s in some])


def absorbing_treatment(
    task: Task, groups: Sequence[Sequence[str]], wanted: Collection[str], carriers: Callable[[str], Collection[str]]
) -> tuple[LinearData, Absorbed | None]:
    """Read the data, and absorb a `wanted` treatment if it has many levels for the `carriers` of its effect."""
    if not isinstance(task.data, Source) or task.se not in ("robust", None) or task.rows.cluster:
        return LinearData(task.data, groups, task.rows, wanted), None
    sample = Sample(task.data, (name for group in groups for name in group), task.rows)
    for name, count in ((v.name, len(v.levels)) for v in with_many_levels(sample.variables.values())[:1]):
        if name in wanted and 0 < _LEVELS_PER_CARRIER * len(carriers(name)) <= count:
            data = LinearData(sample, groups, task.rows, set(wanted) - {name}, most=1)
            return data, next(p.absorbed for p in data.panels if p.absorbed and p.absorbed.name == name)
    return LinearData(sample, groups, task.rows, wanted), None


def level_errors(data: LinearData, effects: Sequence[LevelEffects], joint: bool = False) -> Uncertainty:
    """Robust variances without clusters, for `effects` end to end; or if `joint`, the covariance for a single one."""
    sample = data.sample
    assert sample is not None
    reader = FitReader(data, (step.fit for one in effects for step in one.steps))
    summarise = partial(_all_totals, reader, effects, sample.counted, joint)
    totals, sizes = sample.fold(summarise, lambda a, b: (a[0].merge(b[0]), a[1] + b[1]))
    lone = np.tile((sizes[1:] <= 1) | (sizes[0] <= 1), len(effects))  # a level's only row carries its effect
    units = np.repeat([one.unit for one in effects], len(sizes) - 1) / sample.tally.weight
    totals = Totals(totals.products * units**2, np.where(lone, np.nan, totals.v), totals.v_squared)
    return totals.uncertainty(float(sample.n), False)


def _all_totals(
    reader: FitReader, effects: Sequence[LevelEffects], counted: bool, joint: bool, rows: Rows
) -> tuple[Totals, Array]:
    """Also count each level's observations."""
    fits, absorbed = reader.read(rows), effects[0].absorbed
    totals = Totals(*map(np.concatenate, zip(*(one.totals(fits, rows, counted, joint) for one in effects))))
    sizes = np.bincount(absorbed.levels(rows)[0], rows.weights if counted else None, len(absorbed.shares))
    return totals, sizes.astype(float)
