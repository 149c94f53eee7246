"""What one part of a table shows of its columns' types: their labels, distinct values and extremes."""

from __future__ import annotations

import numpy as np

from pybridge.arrays import Array
from pybridge.data.columns import Column, Labels
from pybridge.data.levels import Seen
from pybridge.data.parts import Part
from pybridge.data.rows import Rows
from pybridge.data.stray_codes import Ends


def labels_in_part(part: Part) -> dict[str, Seen | None]:
    """The labels in each column of labels, and None for one of numbers. One with no values is left out."""
    found: dict[str, Seen | None] = {}
    for name, column in part.items():
        if isinstance(column, Labels):
            if (seen := Seen.of(column)).counts:
                found[name] = seen
        elif not np.isnan(column).all():
            found[name] = None
    return found


def ranks_of_ids(column: Column) -> Array | None:
    """Number the ids in use in their order, without a loop, if they are numbers."""
    if not isinstance(column, Labels) or column.declared or not column.levels:
        return None
    if not set(map(type, column.levels)) <= {int, float}:
        return None
    ids = np.array(column.levels)
    used = np.flatnonzero(np.bincount(column.codes.astype(np.intp) + 1)[1:])
    ranks = np.full(len(ids) + 1, np.nan)
    ranks[used[ids[used].argsort()]] = np.arange(len(used))
    return ranks


def ends_of_columns(count: int, rows: Rows) -> list[Ends]:
    return [Ends.of(rows.values[:, i]) for i in range(count)]


def distinct_values(columns: list[tuple[int, bool]], rows: Rows) -> list[set[float]]:
    """Each column's distinct values: all of them for labels, and no more than three for numbers."""
    found: list[set[float]] = []
    for column, labelled in columns:
        x = rows.values[:, column]
        x = x[x == x] if np.isnan(x.min()) else x
        if labelled or not len(x):
            found.append(set(np.flatnonzero(np.bincount(x.astype(np.intp))).tolist()))
        else:
            low, high = float(x.min()), float(x.max())
            found.append({low, high, *x[(x > low) & (x < high)][:1].tolist()})
    return found


def merge_distinct(
    columns: list[tuple[int, bool]], left: list[set[float]], right: list[set[float]]
) -> list[set[float]]:
    return [a | b if labelled or len(a) < 3 else a for (_, labelled), a, b in zip(columns, left, right)]
