"""Draws of missing covariates, by predictive mean matching among donors that are resampled for each draw."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network.exposures import Coded, Frame
from pybridge.estimators.network.neighbourhoods import Ties

_DONORS = 5
_MOST_LEVELS = 12


class Imputer:
    """Only the `covariates` keep their values in a simulation. Any other gap gets a value that no fit uses."""

    def __init__(
        self,
        coded: Mapping[str, Coded],
        covariates: Collection[str],
        treatment: str,
        ties: Ties,
        rng: np.random.Generator,
    ) -> None:
        self._coded, self._rng = coded, rng
        self._gaps = {name: gaps for name in coded if len(gaps := np.flatnonzero(~coded[name].known))}
        self.drawn = [name for name in self._gaps if name in covariates]
        self._problems: dict[str, tuple[Array, Array]] = {}
        columns = {name: _columns(coded[name]) for name in coded if self.drawn and name in (*covariates, treatment)}
        for name in self.drawn:
            around = ties.matrix @ np.hstack([columns[name], columns[treatment]]) * ties.to_share[:, None]
            others = [block for other, block in columns.items() if other != name]
            self._problems[name] = np.column_stack([np.ones(ties.size), ties.count, around, *others]), columns[name]

    def frame(self, likeliest: bool = False) -> Frame:
        """One completed table. With `likeliest`, each missing number is its prediction."""
        values = {name: coded.values for name, coded in self._coded.items()}
        for name, gaps in self._gaps.items():
            coded, values[name] = self._coded[name], values[name].copy()
            known = np.flatnonzero(coded.known)
            donors = self._rng.choice(known, len(known))
            if name not in self._problems:
                values[name][gaps] = coded.values[self._rng.choice(donors, len(gaps))]
                continue
            x, y = self._problems[name]
            predicted = x @ np.linalg.lstsq(x[donors].T @ x[donors], x[donors].T @ y[donors], rcond=1e-10)[0]
            if likeliest and coded.variable.continuous:
                values[name][gaps] = predicted[gaps, 0]
                continue
            score = predicted @ np.linalg.eigh(np.atleast_2d(np.cov(predicted.T)))[1][:, -1]
            jitter = 1e-6 * (score.std() or 1)  # units with equal scores must not all get the same donors
            theirs, ours = (score[units] + jitter * self._rng.random(len(units)) for units in (donors, gaps))
            order = np.argsort(theirs)
            nearby = np.searchsorted(theirs[order], ours) + self._rng.integers(-_DONORS, _DONORS, len(gaps))
            values[name][gaps] = coded.values[donors[order[np.clip(nearby, 0, len(donors) - 1)]]]
        return Frame(values)


def _columns(coded: Coded) -> Array:
    """The value, or indicators of the commonest levels, centred, and 0 where it is missing."""
    known, columns = coded.known, coded.values[:, None]
    if coded.levels != (0,):
        commonest = np.argsort(-np.bincount(coded.values[known].astype(np.intp)), kind="stable")[:_MOST_LEVELS]
        columns = (columns == commonest) * 1.0
    return np.where(known[:, None], columns - columns[known].mean(axis=0), 0)
