"""A table of ties that is a matrix, with or without labels."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from pybridge.io.ties.forms import NodeTies, from_matrix
from pybridge.io.ties.ids import find, spelling
from pybridge.io.ties.weights import as_numbers

NO_NAME = re.compile(r"(V|X|column_?|\.\.\.)?\d+")  # what R, pandas and polars call a column without a header
_WIDEST_LIST = 12  # a square table with more columns is no list of ties


def as_matrix(table: pd.DataFrame, ids: pd.Index[Any]) -> NodeTies | None:
    """A table whose headers are ids, or which has a row and a column for each unit."""
    height, width = table.shape
    if min(height, width) < 3:
        return None
    for body, rows in (
        (table, table.index),
        (table.iloc[:, 1:], table.iloc[:, 0]),
        (table.iloc[:, :-1], table.iloc[:, -1]),
    ):
        columns = [spelling(name) for name in body.columns]
        is_square = len(columns) == height
        if not is_square and ((rows is table.index and isinstance(rows, pd.RangeIndex)) or 2 * len(columns) < height):
            continue
        labels = [spelling(label) for label in rows]
        has_labels = not isinstance(rows, pd.RangeIndex) and len(set(labels)) == height
        # R's read.csv turns the header 1001 into X1001, and "Ann Lee" into Ann.Lee.
        as_read = {re.sub(r"^(?=[\d_])", "X", re.sub(r"[^\w.]", ".", label)).lower(): label for label in labels}
        respelt = [name if name in labels else as_read.get(name.lower(), name) for name in columns]
        if is_square and has_labels and columns == [*map(str, range(height))] and set(labels) != set(columns):
            return from_matrix(_entries(body), labels)  # pandas has only counted the columns
        if has_labels and 2 * len(set(labels) & set(respelt)) > max(len(columns), 4):
            return from_matrix(_entries(body), labels, respelt)
        if not is_square or (rows is not table.index and not has_labels):
            continue
        are_ids = (find(pd.Series(columns), ids) >= 0).mean() > 0.5
        is_unnamed = all(map(NO_NAME.fullmatch, columns)) and (
            not are_ids or isinstance(body.columns, pd.RangeIndex) or columns[0] in ("V1", "X1")
        )
        if is_unnamed and (height == len(ids) or height > _WIDEST_LIST):
            return from_matrix(_entries(body), labels if has_labels else None)
        if are_ids and not is_unnamed:
            return from_matrix(_entries(body), None, columns)
    return None


def _entries(body: pd.DataFrame) -> Any:
    """A matrix's numbers. Where only the ties are marked, and no 0 is written, a blank is no tie."""
    cells = body.to_numpy()
    if cells.dtype == object:
        numbers = as_numbers(pd.Series(cells.ravel()))
        if numbers is None:
            return cells
        cells = numbers.reshape(body.shape)
    return cells if (cells == 0).any() else np.nan_to_num(cells.astype(float), nan=0)
