"""Estimates as weighted least squares on the rows' scores. A mean is the case of a column of ones."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.rows import Rows
from pybridge.errors import DataError
from pybridge.estimators.robust.model_noise import NOISY_MODELS, Predicted, model_noise
from pybridge.estimators.robust.nuisances import Fits, Learning
from pybridge.inference.jackknife import Influence, jackknife
from pybridge.inference.uncertainty import Uncertainty


class Equation(NamedTuple):
    """Regress `y` on `x`. Each row of `readout` combines the coefficients into one estimate."""

    x: Array
    y: Array
    readout: Array
    weight: Array | None = None
    noisy: bool = True
    """Whether `y` holds the row's own outcome, so that its weights bear on the degrees of freedom."""
    predicted: Sequence[Predicted] = ()
    """The parts of `y` that outcome models give."""


Build = Callable[[Fits], list[Equation]]
"""Gives the same equations for any block of rows. It must be picklable, and hold no rows."""


class _Solution(NamedTuple):
    coefficients: Array
    directions: Array
    """The inverse of the mean of weight × x xᵀ, times each readout."""


class Solved:
    """`values` has the estimates of all equations, in their order."""

    def __init__(self, learning: Learning, build: Build) -> None:
        self._learning = learning
        equations = build(learning)  # this fits the models
        if learning.whole:
            self._equations: Callable[[Rows], list[Equation]] = lambda rows: equations
            sums = _sums(self._equations, learning.rows)
        else:
            self._equations = partial(_built, build, learning.on_blocks())
            sums = learning.sample.fold(partial(_sums, self._equations), added)
        total = learning.sample.tally.weight
        self._solutions = [_solve(moments / total, e.readout) for moments, e in zip(sums, equations)]
        self.values = np.concatenate([e.readout @ s.coefficients for e, s in zip(equations, self._solutions)])

    def uncertainty(self, gradient: Array) -> Uncertainty:
        """For quantities with this gradient in the `values`."""
        learning, influence = self._learning, partial(_influence, self._equations, self._solutions)
        if learning.whole and learning.sample.n < NOISY_MODELS:
            found, noise = influence(learning.rows), model_noise(learning, self._uses(gradient), len(gradient))
            assert found.leverage is not None
            whole = Influence(
                np.hstack([found.values, noise]),
                np.hstack([found.squared_weights, 0 * noise]),
                np.hstack([found.leverage, 0 * noise]),
            )
            both = np.column_stack([gradient, np.eye(len(gradient))])
            return jackknife(learning.sample, lambda rows: whole, learning.rows, both)
        return jackknife(learning.sample, influence, learning.rows if learning.whole else None, gradient)

    def _uses(self, gradient: Array) -> Iterator[tuple[Predicted, Array, Array]]:
        equations = self._equations(self._learning.rows)
        own = np.split(gradient, np.cumsum([len(equation.readout) for equation in equations[:-1]]), axis=1)
        for equation, solution, columns in zip(equations, self._solutions, own):
            shares = equation.x @ solution.directions
            shares = shares if equation.weight is None else shares * equation.weight[:, None]
            yield from ((part, shares, columns) for part in equation.predicted)


def _built(build: Build, fits_of: Callable[[Rows], Fits], rows: Rows) -> list[Equation]:
    return build(fits_of(rows))


def _sums(equations: Callable[[Rows], list[Equation]], rows: Rows) -> list[Array]:
    sums = []
    for x, y, _, weight, *_ in equations(rows):
        weighted = x.T * (rows.full_weights if weight is None else rows.full_weights * weight)
        sums.append(np.column_stack([weighted @ x, weighted @ y]))
    return sums


def added(left: list[Array], right: list[Array]) -> list[Array]:
    return list(map(operator.add, left, right))


def _solve(moments: Array, readout: Array) -> _Solution:
    gram = moments[:, :-1]
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    scaled, wanted = gram / np.outer(scale, scale), readout.T / scale[:, None]
    inverse = np.linalg.pinv(scaled, 1e-12, hermitian=True)
    if (np.abs(scaled @ inverse @ wanted - wanted).max(axis=0) > 1e-3 * np.abs(wanted).max(axis=0)).any():
        raise DataError(
            "Positivity fails: among the rows asked about, the treatments do not vary enough, apart from each other "
            "and from the confounders, to be compared. Ask about a wider group, or about fewer treatments."
        )
    return _Solution(inverse @ (moments[:, -1] / scale) / scale, inverse @ wanted / scale[:, None])


def _influence(equations: Callable[[Rows], list[Equation]], solutions: list[_Solution], rows: Rows) -> Influence:
    count = sum(solution.directions.shape[1] for solution in solutions)
    found, start = [np.empty((rows.size, count), order="F") for _ in range(3)], 0
    for (x, y, readout, weight, noisy, _), (coefficients, directions) in zip(equations(rows), solutions):
        values, squared_weights, leverage = (table.T[start : start + len(readout)] for table in found)
        along = directions.T @ x.T
        share = along if weight is None else along * weight
        np.multiply(share, y - x @ coefficients, out=values)
        squared_weights[:] = share * share if noisy else 0
        np.multiply(share, along / np.einsum("ij,ji->i", readout, directions)[:, None], out=leverage)
        start += len(readout)
    return Influence(*found)
