"""Score tests of a regression against curves in its inputs and products of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, islice

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.variables import Variable
from pybridge.diagnostics.thinning import some_rows
from pybridge.identification.mpdag import Bucket
from pybridge.inference.group_sums import sum_by
from pybridge.inference.held_out import Regression
from pybridge.models.absorbing import MANY_LEVELS, with_many_levels, within_levels
from pybridge.models.b_splines import bends
from pybridge.models.basis import combine, span
from pybridge.models.design import Design, products, side_by_side
from pybridge.models.panels import LinearData
from pybridge.remedies import Option, say

TESTED_ROWS = 4_000
MOST_TESTED = 20
_LEVEL = 0.01  # the chance of any warning, if all models are right
_MOST_TERMS = 40


def lack_of_fit(
    regression: Regression,
    inputs: Sequence[tuple[Variable, Array]],
    rows: Rows,
    counted: bool,
    second: Index | None = None,
) -> float | None:
    """Return the p-value, or None if the model leaves nothing to test. `regression.x` holds any intercept.

    The levels of a `second` variable have intercepts too.
    """
    from scipy.special import chdtrc

    n = float(rows.full_weights.sum()) if counted else rows.size
    units = n if rows.clusters is None else len(np.unique(rows.clusters))
    extra = _further_terms(inputs, int(min(n / 10, _MOST_TERMS)))
    if not extra.size:
        return None
    weights = rows.full_weights * (1 if regression.precision is None else regression.precision)
    weights = weights / weights.sum()
    x, both = regression.x, side_by_side(regression.residuals, extra)
    if regression.levels is not None:
        x, both = np.hsplit(within_levels(side_by_side(x, both), regression.levels, weights, second), [x.shape[1]])
    x = combine(x, span(x, weights, 1e-6).whiten)
    both = both - combine(x, (x.T * weights) @ both)
    extra = combine(both[:, 1:], span(both[:, 1:], weights, 1e-5).whiten)[:, -max(int(units) // 4, 1) :]
    left = both[:, 0] ** 2 @ weights
    if not extra.size or left <= 1e-20 * (regression.residuals[:, 0] ** 2 @ weights):
        return None
    scores = extra * (both[:, 0] * weights)[:, None]
    total = scores.sum(axis=0)
    if rows.clusters is not None:
        scores = sum_by(np.unique(rows.clusters, return_inverse=True)[1], scores, int(units))
    elif counted:
        scores /= np.sqrt(rows.full_weights)[:, None]
    # Row by row, the variance is too small where outcomes are rare; so the model's own must reject too.
    statistics = total @ np.linalg.pinv(scores.T @ scores, hermitian=True) @ total, n * total @ total / left
    return float(chdtrc(len(total), min(statistics)))


def linear_fit_tests(data: LinearData, buckets: Sequence[Bucket]) -> dict[str, float]:
    """The p-value of each regression's lack of fit, for the last few. A covariance matrix has nothing to test."""
    buckets = [bucket for bucket in buckets if bucket.parents][-MOST_TESTED:]
    if data.sample is None or not buckets:
        return {}
    names = list(dict.fromkeys(name for bucket in buckets for name in bucket.parents + bucket.members))
    rows, found = some_rows(data.sample, names, TESTED_ROWS), dict[str, float]()
    column = dict(zip(names, rows.values.T))
    for members, parents in buckets:
        inputs = [(data.design.variables[name], column[name]) for name in parents if data.design.span[name]]
        many = with_many_levels(data.design.variables[name] for name in parents if not data.design.span[name])
        levels, second, *_ = *(column[variable.name].astype(np.intp) for variable in many), None, None
        x = side_by_side(np.ones((rows.size, 1)), *(_standardised(*one) for one in inputs))
        for name in members:
            regression = Regression(x, (column[name] - column[name].mean())[:, None], levels)
            if (p := lack_of_fit(regression, inputs, rows, data.sample.counted, second)) is not None:
                found[name] = min(p, found.get(name, 1.0))
    return found


def misfit_warnings(p_values: Mapping[str, float], has_terms: bool) -> list[str]:
    """Warn of the models that the data reject, allowing for their number. `has_terms` offers `models=`."""
    return [
        say(
            f"The model for {name!r} does not fit (p {'< 0.0001' if p < 1e-4 else f'= {p:.4f}'}): the data show a "
            "curve or an interaction that it lacks, so the estimate may be biased. Transform the columns",
            say(", or add terms with ", Option("models"), ".") if has_terms else ".",
        )
        for name, p in p_values.items()
        if p * len(p_values) < _LEVEL
    ]


def _further_terms(inputs: Sequence[tuple[Variable, Array]], most: int) -> Array:
    """Up to `most` columns: a curve in each number, and the products of pairs, those with the first inputs first."""
    usable = [(v, values) for v, values in inputs if len(v.levels) < MANY_LEVELS and np.ptp(values) > 0]
    numbers = [values for v, values in usable if v.continuous][: most // 3]
    terms = [bends(values, 3 if 6 * len(numbers) <= most else 2) for values in numbers]
    standard = [_standardised(*one) for one in usable[:most]]
    terms += [products(*pair) for pair in islice(combinations(standard, 2), most)]
    return side_by_side(*terms)[:, :most] if terms else np.zeros((0, 0))


def _standardised(variable: Variable, values: Array) -> Array:
    x = Design([variable]).expand(values[:, None])
    return np.asarray((x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300))
