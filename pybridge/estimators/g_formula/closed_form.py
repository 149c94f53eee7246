"""Any formula in closed form under a linear model.

Each subterm is treated as exp(−xᵀ J x / 2) in its free variables, centred. Products add their J,
quotients subtract, and a sum is a Schur complement. The slopes depend on covariances alone, so
they hold whatever the distribution of the errors.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.g_formula.autodiff import Computation
from pybridge.estimators.linear.fit_rows import FitRows
from pybridge.estimators.linear.slopes import Share, Slopes
from pybridge.identification.formula import Formula, Probability, Sum, powers
from pybridge.identification.mpdag import Bucket
from pybridge.models.least_squares import block, invert, require_rows
from pybridge.models.panels import LinearData


class _Form(NamedTuple):
    """The step of the computation that holds J, and the variables on its axes."""

    step: int
    names: tuple[str, ...]


def variable_groups(formula: Formula) -> list[tuple[str, ...]]:
    """The sets of variables whose covariances the formula needs."""
    return [term.given + term.of for term in formula.subterms() if isinstance(term, Probability)]


class FormulaSlopes(Slopes):
    """The slopes of E[outcome] on the formula's other free variables, `inputs`."""

    def __init__(self, formula: Formula, data: LinearData, inputs: Sequence[str], outcome: str, level: bool) -> None:
        super().__init__(data, inputs, outcome, level)
        self._steps = Computation()
        self._leaves: dict[int, tuple[int, list[int]]] = {}  # step -> panel, and places in it
        self._buckets: dict[int, Bucket] = {}  # step -> the regression that it stands for
        self.parameters = 1
        forms: dict[Formula, _Form] = {}
        for term in formula.subterms():
            if isinstance(term, Probability):
                forms[term] = self._conditional(term)
            elif isinstance(term, Sum) or term is formula:
                body, over = (term.body, term.over) if isinstance(term, Sum) else (term, ())
                forms[term] = self._integrate([(forms[f], power) for f, power in powers(body)], set(over))
        self._result = forms[formula]
        self._y, self._x = self._result.names.index(outcome), [self._result.names.index(name) for name in inputs]
        self.slopes = self._slopes_at([panel.correlation for panel in data.panels])
        self._gradients = self._differentiate()

    def _conditional(self, term: Probability) -> _Form:
        """J of P(of | given) is the precision of both, less the precision of `given`."""
        data, names, given = self.data, term.given + term.of, len(term.given)
        self.parameters = max(self.parameters, len(names))
        if data.n is not None:
            require_rows(data.n, len(names), term.of[0])
        panel, leaf = data.panel_of(names), self._steps.leaf()
        self._leaves[leaf] = panel, [data.panels[panel].place[c] for c in data.design.columns(names)]
        self._buckets[leaf] = Bucket(term.of, term.given)
        both = self._precision(leaf, names, len(names))
        return self._combine([(both, 1), (self._precision(leaf, names, given), -1)]) if given else both

    def _precision(self, leaf: int, names: tuple[str, ...], count: int) -> _Form:
        def backward(slope: Array, inverse: Array, whole: Array) -> list[Array]:
            return [np.pad(-inverse @ slope @ inverse, (0, len(whole) - count))]

        step = self._steps.add([leaf], lambda whole: invert(whole[:count, :count], names[:count]), backward)
        return _Form(step, names[:count])

    def _combine(self, terms: Sequence[tuple[_Form, int]]) -> _Form:
        names = tuple(dict.fromkeys(name for form, _ in terms for name in form.names))
        place = {name: i for i, name in enumerate(names)}
        cells = [(np.ix_(*[[place[name] for name in form.names]] * 2), power) for form, power in terms]

        def forward(*matrices: Array) -> Array:
            total = np.zeros((len(names), len(names)))
            for (cell, power), matrix in zip(cells, matrices):
                total[cell] += power * matrix
            return total

        steps = [form.step for form, _ in terms]
        return _Form(self._steps.add(steps, forward, lambda slope, *_: [power * slope[c] for c, power in cells]), names)

    def _eliminate(self, form: _Form, gone: set[str]) -> _Form:
        out = [i for i, name in enumerate(form.names) if name in gone]
        kept = [i for i, name in enumerate(form.names) if name not in gone]

        def projector(matrix: Array) -> Array:
            rows = np.eye(len(matrix))[kept]
            rows[:, out] = -np.linalg.solve(block(matrix, out, out), block(matrix, out, kept)).T
            return rows

        def backward(slope: Array, _: Array, matrix: Array) -> list[Array]:
            rows = projector(matrix)
            return [rows.T @ slope @ rows]

        step = self._steps.add([form.step], lambda matrix: projector(matrix) @ matrix[:, kept], backward)
        return _Form(step, tuple(form.names[i] for i in kept))

    def _integrate(self, terms: list[tuple[_Form, int]], over: set[str]) -> _Form:
        """Multiply the terms in turn, summing out each variable after the last term that mentions it."""
        last = {name: i for i, (form, _) in enumerate(terms) for name in form.names if name in over}
        pending: list[tuple[_Form, int]] = []
        for i, (form, power) in enumerate(terms):
            pending.append((form, power))
            if gone := {name for name in form.names if last.get(name) == i}:
                pending = [(self._eliminate(self._combine(pending), gone), 1)]
        return self._combine(pending)

    def _slopes_at(self, correlations: Sequence[Array]) -> Array:
        self._steps.run({leaf: block(correlations[panel], at, at) for leaf, (panel, at) in self._leaves.items()})
        matrix = self._steps.values[self._result.step]
        slopes: Array = -matrix[self._y, self._x] / matrix[self._y, self._y] * self.units
        return slopes

    def _slopes_from(self, correlations: list[Array]) -> Array:
        return np.array([self._slopes_at(draw) for draw in zip(*correlations)])

    def _differentiate(self) -> dict[int, Array]:
        """Each slope's derivative by each leaf's correlation matrix, in standard units."""
        matrix, y = self._steps.values[self._result.step], self._y
        gradients = {leaf: np.zeros((len(self._x), len(at), len(at))) for leaf, (_, at) in self._leaves.items()}
        for k, x in enumerate(self._x):
            slope = np.zeros_like(matrix)
            slope[y, x] = slope[x, y] = -0.5 / matrix[y, y]
            slope[y, y] = matrix[y, x] / matrix[y, y] ** 2
            for leaf, share in self._steps.gradient(self._result.step, slope).items():
                gradients[leaf][k] = (share + share.T) / 2
        return gradients

    def _model_covariance(self, n: float) -> Array:
        (panel,) = self.data.panels  # the normal theory needs every covariance
        whole = np.zeros((len(self._x), *panel.correlation.shape))
        for leaf, (_, at) in self._leaves.items():
            whole[:, np.array(at)[:, None], at] += self._gradients[leaf]
        weighted = whole @ panel.correlation * self.units[:, None, None]
        covariance: Array = 2 * np.einsum("aij,bji->ab", weighted, weighted) / (n - self.parameters)
        return covariance

    def _shares(self) -> list[Share]:
        """Write each leaf's quadratic form in its regression's inputs and residuals."""
        shares, forms = [], {}
        for leaf, bucket in self._buckets.items():
            fit, gradient = self.data.fit(bucket), self._gradients[leaf]
            width = len(fit.inputs)
            on_spreads = gradient[:, width:, width:]
            on_slopes = 2 * (gradient[:, :width, width:] + fit.coefficients @ on_spreads)
            for j, right in enumerate(np.eye(len(fit.outputs))):
                shares.append(Share(fit, on_slopes[:, :, j].T, right, float(fit.variances[j])))
            both = block(self.data.panels[fit.panel].correlation, fit.places, fit.places)
            forms[bucket] = on_spreads, both[width:, width:] - both[width:, :width] @ fit.coefficients
        self.through_spreads = partial(_quadratic, forms)
        return shares


def _quadratic(forms: dict[Bucket, tuple[Array, Array]], fits: dict[Bucket, FitRows]) -> Array:
    """Each row's eᵀ G e − tr(G Ω), summed over the regressions."""
    total = 0.0
    for bucket, (gradient, omega) in forms.items():
        e = fits[bucket].residuals
        total += np.einsum("tki,ik->ti", gradient @ e.T, e).T - (gradient * omega).sum(axis=(1, 2))
    return np.asarray(total)
