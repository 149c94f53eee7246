"""Whether a straight line fits the rows that the models learned from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pybridge.arrays import Array
from pybridge.diagnostics.model_fit import TESTED_ROWS, lack_of_fit
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.inference.held_out import Regression
from pybridge.models.design import with_intercept


def line_test(analysis: Analysis, x: Array, y: Array, names: Sequence[str]) -> float | None:
    """The p-value of regressing `y` on `x`, against curves in the variables `names` and their products."""
    fits = analysis.learning
    most = TESTED_ROWS * 5  # a test that lost its power in large tables would let their bias through
    picked = np.arange(fits.rows.size)
    if len(picked) > most:
        picked = np.sort(np.random.default_rng(0).choice(len(picked), most, replace=False))
    x, y = x[picked] - x[picked].mean(axis=0), y[picked] - y[picked].mean()
    regression = Regression(with_intercept(x / np.maximum(x.std(axis=0), 1e-300)), y[:, None])
    inputs = [(analysis.variables[name], fits.column(name)[picked]) for name in names]
    return lack_of_fit(regression, inputs, fits.rows.take(picked), analysis.sample.counted and fits.whole)
