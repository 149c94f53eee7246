"""Path tracing: the effects that run through regressions in causal order, Λ (I − Λ)⁻¹ by substitution."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pybridge.arrays import Array
from pybridge.models.panels import Fit


def trace(fits: Sequence[Fit], starts: Sequence[int], width: int, *, backward: bool = False) -> Array:
    """Return the effect of each of `starts` on each of the design's `width` columns, or `backward`, of each on them.

    The result has a column for each start. Stacks of coefficients give a stack of results.
    """
    effects = np.zeros((*(fits[0].coefficients.shape[:-2] if fits else ()), width, len(starts)))
    effects[..., starts, range(len(starts))] = 1
    for fit in reversed(fits) if backward else fits:
        if backward:
            effects[..., fit.inputs, :] += fit.coefficients @ effects.take(fit.outputs, -2)
        else:
            effects[..., fit.outputs, :] += fit.coefficients.swapaxes(-1, -2) @ effects.take(fit.inputs, -2)
    return effects


def squared_paths(fits: Sequence[Fit], target: int) -> dict[int, float]:
    """For each column, the sum over its paths to `target` of the squared product of their coefficients."""
    sums = {target: 1.0}
    for fit in reversed(fits):
        onward = [sums.get(column, 0.0) for column in fit.outputs]
        for column, row in zip(fit.inputs, fit.coefficients.tolist()):
            sums[column] = sums.get(column, 0.0) + sum(b * b * rest for b, rest in zip(row, onward))
    return sums


def path_variance(fit: Fit, squares: dict[int, float]) -> float:
    """The variance that a regression's residuals send to the target of `squares`, path by path."""
    return sum(squares.get(c, 0.0) * variance for c, variance in zip(fit.outputs, fit.variances.tolist())) + 1e-100


def small_sample(fit: Fit, n: float | None) -> float:
    """The factor on a regression's share of a model-based variance: n / its residual degrees of freedom."""
    return n / (n - fit.parameters) if n else 1.0
