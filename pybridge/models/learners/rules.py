"""Rules such as "old, and heavy, and a smoker", found one at a time, with all their cuts then placed again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.models.learners.covariates import Covariate
from pybridge.models.learners.features import Table
from pybridge.models.learners.remainder import Found, Remainder

_MAX_RULES, _MAX_CONDITIONS = 20, 4
_BINS, _STARTS = 32, 3


class _Condition(NamedTuple):
    """The variable at this position lies above the `cut`, or else not."""

    variable: int
    cut: float
    above: bool


@dataclass(frozen=True, eq=False)
class Rule:
    """1 where all `conditions` hold. They are about the table's `columns`."""

    columns: Sequence[int]
    conditions: Sequence[_Condition]
    width = 1

    def evaluate(self, table: Table) -> Array:
        return np.asarray(_inside(table.values[:, self.columns].T, self.conditions), float)[:, None]


def find_rules(table: Table, covariates: Sequence[Covariate], remainder: Remainder) -> Found:
    """Add rules while each explains clearly more than the best of so many would by chance."""
    columns = [c.column for c in covariates]
    x, price = np.ascontiguousarray(table.values[:, columns].T), 2 * np.log(_BINS * len(columns))
    quantiles = [c.seen.quantiles(np.arange(1, _BINS) / _BINS) for c in covariates]
    coarse = _Cuts(x, remainder.weights, [np.unique(each) for each in quantiles])
    exact = _Cuts(x, remainder.weights, [(seen[1:] + seen[:-1]) / 2 for seen in map(np.unique, x)])
    halves = [float(c.seen.quantiles(np.array(0.5))) for c in covariates]
    rules: list[list[_Condition]] = []
    fitted = remainder.fit(np.empty((table.size, 0)))
    while len(rules) < _MAX_RULES:
        least = price * fitted.dispersion
        rule = coarse.best_rule(halves, fitted.residuals, least)
        wider = remainder.fit(_indicators(x, [*rules, rule]))
        rule = exact.placed_again(rule, wider.residuals, wider.coefficients[-1], least)
        wider = remainder.fit(_indicators(x, [*rules, rule]))
        if fitted.misfit - wider.misfit < least * len(rule):
            break
        if not rules and remainder.is_hopeless(fitted, wider, _MAX_RULES // 2):
            break
        rules, fitted = [*rules, rule], wider
    for _ in range(2 if rules else 0):
        residuals = fitted.residuals
        for k, size in enumerate(fitted.coefficients):
            old, rules[k] = rules[k], exact.placed_again(rules[k], residuals, size, price * fitted.dispersion)
            residuals = residuals + size * (1.0 * _inside(x, old) - _inside(x, rules[k]))
        fitted = remainder.fit(_indicators(x, rules))
    return Found([Rule(columns, rule) for rule in rules], 2 * sum(map(len, rules)))


def _inside(x: Array, conditions: Sequence[_Condition]) -> Mask:
    inside = np.ones(x.shape[1], bool)
    for variable, cut, above in conditions:
        inside &= (x[variable] > cut) == above
    return inside


def _indicators(x: Array, rules: Sequence[Sequence[_Condition]]) -> Array:
    return np.array([_inside(x, rule) for rule in rules], float).T


class _Cuts:
    """Some `cuts` for each row of `x`, and sums on either side of them. The last cut has all values below it."""

    def __init__(self, x: Array, weights: Array, cuts: Sequence[Array]) -> None:
        self._x, self._weights, bins = x, weights, max(map(len, cuts)) + 1
        self._cuts = np.array([np.pad(own, (0, bins - len(own)), constant_values=np.inf) for own in cuts])
        self._codes = np.array([i * bins + np.searchsorted(own, x[i]) for i, own in enumerate(cuts)])

    def best_rule(self, halves: Sequence[float], residuals: Array, least: float) -> list[_Condition]:
        """Grow rules from those `halves` of the variables in which a second cut gains most."""
        scores = self._weights * residuals
        starts = [[_Condition(i, half, above)] for i, half in enumerate(halves) for above in (False, True)]
        pairs = sorted((self._extended(start, scores) for start in starts), reverse=True)
        found = []
        for gain, rule in pairs[:_STARTS]:
            while True:
                for _ in rule:
                    gain, rule = self._extended(rule[1:], scores)
                if len(rule) == _MAX_CONDITIONS or (longer := self._extended(rule, scores))[0] < gain + least / 2:
                    break
                rule = longer[1]
            found.append((gain - least * len(rule), rule))
        return max(found)[1]

    def placed_again(self, rule: list[_Condition], residuals: Array, size: float, least: float) -> list[_Condition]:
        """For a rule that adds `size`: choose each condition again, and one more. Each must gain the `least`."""
        gains = self._weights * size * (2 * (residuals + size * _inside(self._x, rule)) - size)
        for drop in [*[1] * len(rule), *[0] * (len(rule) < _MAX_CONDITIONS)]:
            rest = rule[drop:]
            sums = self._sums(np.flatnonzero(_inside(self._x, rest)), gains)
            useful = sums.max() > sums[0, 0, -1] + least / (1 + drop)
            rule = [*rest, self._condition(sums)] if useful or not rest else rest
        return rule

    def _extended(self, rule: list[_Condition], scores: Array) -> tuple[float, list[_Condition]]:
        rows, total = np.flatnonzero(_inside(self._x, rule)), self._weights.sum()
        sums, weights = self._sums(rows, scores), self._sums(rows, self._weights)
        gains = sums * sums / (weights * (1 - weights / total) + 1e-3 * total)
        return float(gains.max()), [*rule, self._condition(gains)]

    def _sums(self, rows: Index, values: Array) -> Array:
        """Over these `rows`, at or below each cut and then above it."""
        each = np.bincount(self._codes[:, rows].ravel(), np.tile(values[rows], len(self._x)), self._cuts.size)
        below = each.reshape(self._cuts.shape).cumsum(axis=1)
        return np.array([below, below[:, -1:] - below], float)

    def _condition(self, gains: Array) -> _Condition:
        """The best one. Where no row lies between several cuts, the middle of them."""
        above, variable, first = np.unravel_index(gains.argmax(), gains.shape)
        tied = np.flatnonzero(gains[above, variable] == gains[above, variable, first])
        return _Condition(int(variable), float(self._cuts[variable, tied[len(tied) // 2]]), bool(above))
