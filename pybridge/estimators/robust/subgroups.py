"""The groups that `given=` and `by=` ask about, as columns on which the rows' scores are regressed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.data.variables import Variable, level_text
from pybridge.errors import DataError, QueryError
from pybridge.estimators.robust.curve_basis import CurveBasis, crossed, quantiles
from pybridge.estimators.robust.nuisances import Fits, Learning
from pybridge.questions.question import Population
from pybridge.remedies import Option

MAX_GROUPS = 100
MAX_SMOOTHED = 2
_FEW_VALUES = 12  # a number with no more values than this is taken as levels


@dataclass(frozen=True)
class Subgroups:
    """Rows have the `exact` values, and fall into the levels of `by`. Scores are smoothed on other given numbers."""

    exact: Mapping[str, float]
    smoothed: Mapping[str, tuple[CurveBasis, float]]
    by: str | None
    levels: tuple[Any, ...]
    labels: tuple[str, ...]

    def members(self, fits: Fits) -> Array:
        """A column for each group, with 1 for its rows."""
        inside = np.ones((1, fits.rows.size))
        for name, value in self.exact.items():
            inside = inside * (fits.column(name) == value)
        return (inside * (fits.column(self.by) == np.arange(len(self.labels))[:, None]) if self.by else inside).T

    def basis(self, fits: Fits) -> Array:
        x = self.members(fits)
        for name, (curve, _) in self.smoothed.items():
            x = crossed(x, curve(fits.column(name)))
        return x

    @property
    def readout(self) -> Array:
        """For each group, the combination of the coefficients on `basis` that is its mean."""
        x = np.eye(len(self.labels))
        for curve, value in self.smoothed.values():
            x = crossed(x, curve(np.full(len(x), value)))
        return x

    def sizes(self, learning: Learning) -> Array:
        """The observations in each group."""
        count = partial(_sizes, self, learning.on_blocks(), learning.sample.counted)
        return count(learning.rows) if learning.whole else learning.sample.fold(count, operator.add)


def subgroups_of(learning: Learning, population: Population) -> Subgroups:
    exact, smoothed = {}, {}
    for name, written in population.given.items():
        variable, values = learning.sample.variables[name], learning.column(name)
        value = variable.value_of(written)
        if variable.continuous and not values.min() <= value <= values.max():
            raise outside_range(variable, value, values)
        if not variable.continuous or (len(np.unique(values)) <= _FEW_VALUES and value in values):
            exact[name] = value
        else:
            smoothed[name] = CurveBasis.of(values, learning.rows.full_weights, learning.sample.n / 2), value
    if len(smoothed) > MAX_SMOOTHED:
        limit = f" can hold at most {MAX_SMOOTHED} continuous variables. Cut some into groups, or use "
        raise QueryError(Option("given"), limit, Option("method", "parametric"), ".")
    groups = _groups(learning, population.by) if population.by else (None, (None,), ("",))
    return Subgroups(exact, smoothed, *groups)


def outside_range(variable: Variable, value: float, values: Array) -> DataError:
    return DataError(
        f"{variable.name} = {variable.label(value)} lies outside the observed range, {values.min():.6g} to "
        f"{values.max():.6g}. Choose a value within it, or extrapolate a linear model with ",
        Option("method", "parametric"),
        ".",
    )


def _groups(learning: Learning, name: str) -> tuple[str, tuple[Any, ...], tuple[str, ...]]:
    """The variable whose levels are the groups, those levels, and their labels."""
    variable, values = learning.sample.variables[name], learning.column(name)
    if len(variable.levels) > MAX_GROUPS:
        limit = f" makes at most {MAX_GROUPS} groups, and {name!r} has {len(variable.levels):,} levels. Merge some."
        raise QueryError(Option("by"), limit)
    if not variable.continuous:
        return name, variable.levels, tuple(f"{name} = {level_text(level)}" for level in variable.levels)
    if len(distinct := np.unique(values)) <= _FEW_VALUES:
        ends, levels = distinct[:-1], tuple(distinct.tolist())
        labels = tuple(f"{name} = {level_text(level)}" for level in levels)
    else:
        ends = np.unique(quantiles(values, learning.rows.full_weights, np.array([0.25, 0.5, 0.75])))
        ends = ends[ends < distinct[-1]] if ends[0] < distinct[-1] else distinct[-2:-1]
        ends = learning.sample.source.agreed(f"quartiles of {name}", ends)
        texts = next(t for digits in range(3, 18) if len(set(t := [_rounded(x, digits) for x in ends])) == len(ends))
        middle = (f"{low} < {name} <= {high}" for low, high in zip(texts, texts[1:]))
        levels = labels = (f"{name} <= {texts[0]}", *middle, f"{name} > {texts[-1]}")
    learning.cut(Variable(f"{name}\0group", "discrete", levels), name, ends)
    return f"{name}\0group", levels, labels


def _rounded(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _sizes(groups: Subgroups, fits_of: Callable[[Rows], Fits], counted: bool, rows: Rows) -> Array:
    return (rows.full_weights if counted else np.ones(rows.size)) @ groups.members(fits_of(rows))
