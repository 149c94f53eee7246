"""Noticing ids that are counted from another start, by the ids themselves or by what the tied units have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pybridge.arrays import Array
from pybridge.errors import DataError, listing
from pybridge.io.ties.ids import Positions, numbering, spelling
from pybridge.remedies import Option

_MOST_COLUMNS = 8
_FEW_CROSSINGS = 5


def check_no_offset(named: pd.Series[Any], ids: pd.Index[Any]) -> None:
    """Refuse ids that are counted from another start. Dropping the strangers would give each tie to the wrong units."""
    theirs, ours = numbering(named.dropna().map(spelling).drop_duplicates().to_numpy()), numbering(ids)
    if theirs is None or ours is None:
        return
    strange, aligned = ~np.isin(theirs, ours), ours.min() - theirs.min()
    from_zero = theirs.min() == 0 and ours.min() == 1 and ours.max() == len(ours)
    for shift in (1, -1, *([aligned] * int(aligned == ours.max() - theirs.max()))):
        left = ~np.isin(theirs + shift, ours)
        gain, changed = int(strange.sum() - left.sum()), int((strange != left).sum())
        if gain > 0 and (not left.any() or (shift == 1 and from_zero) or gain**2 > 16 * changed):
            outside = listing(map(int, np.sort(theirs[strange])[:3]))
            raise DataError(
                f"The network's ids seem to be offset by {abs(shift):.0f} from the table's: they run from "
                f"{theirs.min():.0f} to {theirs.max():.0f}, and the table's from {ours.min():.0f} to {ours.max():.0f}. "
                f"{_remedy(shift)} If they are right, and some (such as {outside}) are not in the table, remove those "
                "from the network. Also check that ",
                Option("unit"),
                " names the column of ids.",
            )


def _remedy(shift: float) -> str:
    change = f"add {shift:.0f} to" if shift > 0 else f"subtract {-shift:.0f} from"
    return f"If one side counts from another start, {change} the network's ids."


def check_no_hidden_offset(
    ends: Sequence[pd.Series[Any]], rows: Sequence[Positions], ids: pd.Index[Any], columns: Sequence[Array]
) -> None:
    """Refuse ids that fit the table as well when shifted by 1, if only then tied units have anything in common.

    `rows` are those of the `ends`. `columns` are the outcome, the treatment, and anything else known of the units.
    """
    if not columns or not len(ends[0]) or (ours := numbering(ids)) is None:
        return
    complete = all((found >= 0).all() for found in rows)
    edges = {1: ours.argmax(), -1: ours.argmin()}
    shifts = [shift for shift, edge in edges.items() if not (complete and any((found == edge).any() for found in rows))]
    for shift in shifts:
        numbers = (pd.to_numeric(np.asarray(end), errors="coerce") for end in ends)
        moved = [pd.Index(ours).get_indexer(pd.Index(end + shift)) for end in numbers]
        if _speak_for(_pairs(moved, len(ours)), _pairs(rows, len(ours)), columns[:_MOST_COLUMNS]):
            raise DataError(
                "The network's ids seem to be offset by 1 from the table's: tied units have far more in common once "
                f"they are shifted. {_remedy(shift)} If they are right, put a letter before the ids on both sides."
            )


def _pairs(rows: Sequence[Positions], size: int) -> sparse.coo_array:
    kept = (rows[0] >= 0) & (rows[1] >= 0) & (rows[0] != rows[1])
    named = sparse.csr_array((np.ones(kept.sum()), (rows[0][kept], rows[1][kept])), shape=(size, size))
    return sparse.coo_array((named + named.T).sign())


def _speak_for(shifted: sparse.coo_array, given: sparse.coo_array, columns: Sequence[Array]) -> bool:
    """Whether only the `shifted` ties stay within groups, join like units, or link a treatment to an outcome."""
    for values in columns:
        there, here = (np.count_nonzero(np.abs(values[t.row] - values[t.col]) > 0) // 2 for t in (shifted, given))
        if shifted.nnz > given.nnz / 2 and not there and here >= _FEW_CROSSINGS:
            return True
    x = np.array([np.clip(np.nan_to_num((c - np.nanmean(c)) / (np.nanstd(c) or 1)), -3, 3) for c in columns])
    x -= x.mean(axis=1, keepdims=True)
    x[0] -= np.linalg.lstsq(x[1:] @ x[1:].T, x[1:] @ x[0], rcond=1e-10)[0] @ x[1:]

    def squared_scores(ties: sparse.coo_array) -> Array:
        around = (ties @ x.T).T
        products = np.vstack([x * around, x[0] * around[1]])
        twice = np.append(np.full(len(x), 2), 1)  # a tie between like units counts at both its ends
        return np.asarray(products.sum(axis=1) ** 2 / np.maximum(twice * (products**2).sum(axis=1), 1e-9))

    strong, weak = squared_scores(shifted), squared_scores(given)
    return bool(((strong > 20 + 5 * weak) & (strong > weak.max())).any())
