"""A test of whether residuals differ between very many levels, in time that does not grow with their number."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Index
from pybridge.inference.group_sums import sum_by
from pybridge.models.basis import combine, span


def between_levels(
    residuals: Array, levels: Index, weights: Array, copies: Array, clusters: Index | None
) -> tuple[float, int]:
    """Return a chi-square statistic and its degrees of freedom.

    It sums the products of the residuals of distinct units at one level, which have mean 0 if the levels do not
    differ, and scales the sum by its standard error from the same products. A unit is a row, or with `clusters`
    a cluster's rows at that level. `copies` is how many observations each row stands for.
    """
    scores = combine(residuals, span(residuals, weights, 1e-6).whiten) * (weights / copies)[:, None]
    if clusters is not None:
        count = int(levels.max()) + 1
        cells, keys = pd.factorize(clusters * count + levels)
        scores, levels, copies = sum_by(cells, scores * copies[:, None], len(keys)), keys % count, np.ones(len(keys))
    sizes = np.bincount(levels, copies)
    per_pair, squares = (sizes > 1) / np.maximum(sizes, 1), (scores**2).sum(axis=1)
    sums = sum_by(levels, scores * copies[:, None], len(sizes))
    total = per_pair @ ((sums**2).sum(axis=1) - np.bincount(levels, squares * copies))
    products = sum((sum_by(levels, scores * (one * copies)[:, None], len(sizes)) ** 2).sum(axis=1) for one in scores.T)
    variance = 2 * per_pair**2 @ (products - np.bincount(levels, squares**2 * copies))
    df = max(int((sizes > 1).sum()) - 1, 0) * scores.shape[1]
    if not (df and variance > 1e-12 * per_pair**2 @ products):
        return 0.0, 0
    return max(df + float(total * np.sqrt(2 * df / variance)), 0.0), df
