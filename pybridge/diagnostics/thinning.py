"""Enough of a sample's rows for a warning."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample

_GOLDEN = (5**0.5 - 1) / 2


def some_rows(sample: Sample, names: Sequence[str], size: int) -> Rows:
    """Return about `size` rows of the columns `names`, the same on every run. The sample must have been folded."""
    step = max(sample.tally.kept / size, 1)
    return Rows.join(sample.fold_columns(names, partial(_thin, len(names), step), list.__iadd__))


def one_row_each(clusters: Index | None, treatment: Array) -> Index | None:
    """The first row of each cluster, if whole clusters were treated."""
    if clusters is None:
        return None
    _, first, codes = np.unique(clusters, return_index=True, return_inverse=True)
    return first if len(first) < len(clusters) and (treatment == treatment[first][codes]).all() else None


def _thin(width: int, step: float, rows: Rows) -> list[Rows]:
    """One row from each stretch of `step`, at a place that follows no period in the rows' order."""
    rows = rows._replace(values=rows.values[:, :width])
    if step < 2:
        return [rows]
    stretches = np.arange(int(rows.size / step) + 1)
    picks = ((stretches + stretches * _GOLDEN % 1) * step).astype(np.intp)
    return [rows.take(picks[picks < rows.size])]
