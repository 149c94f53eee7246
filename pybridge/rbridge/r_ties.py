"""Networks and their units as `ties.R` hands them over."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pybridge.io.ties.forms import NodeTies, from_matrix
from pybridge.io.ties.units import RowNamed


def with_ties(arguments: dict[str, Any]) -> dict[str, Any]:
    """Rebuild the decoded arguments `network` and, if there is one, `data`."""
    parts = arguments["network"]
    rebuilt = {"network": _FORMS[parts.pop("form")](**parts) if isinstance(parts, dict) else parts}
    if "data" in arguments:
        rebuilt["data"] = RowNamed(arguments["data"]["table"], _row_names(arguments["data"]["rows"]))
    return arguments | rebuilt


def _row_names(rows: pd.DataFrame | None) -> pd.Index[Any] | None:
    return None if rows is None else pd.Index(rows.iloc[:, 0].array)


def _table(table: pd.DataFrame, rows: pd.DataFrame | None) -> pd.DataFrame:
    return table if rows is None else table.set_axis(pd.Index(rows.iloc[:, 0].array))


def _matrix(entries: pd.DataFrame, shape: list[int], rows: list[str], columns: list[str]) -> NodeTies:
    i, j, values = (column.to_numpy() for _, column in entries.items())
    return from_matrix(sparse.coo_array((values, (i - 1, j - 1)), shape=tuple(shape)), rows or None, columns or None)


def _graph(ties: pd.DataFrame, nodes: pd.DataFrame, size: int, directed: bool, unobserved: int) -> NodeTies:
    tails, heads = ties.iloc[:, :2].to_numpy(np.int64).T - 1
    further = {str(name): column for name, column in ties.iloc[:, 2:].items()}
    labels = {str(name): column for name, column in nodes.items()}
    notes = (f"{unobserved:,} ties that the network marks as missing were left out.",) * bool(unobserved)
    return NodeTies(tails, heads, further, size, labels, directed, notes=notes)


_FORMS: dict[str, Any] = {"table": _table, "matrix": _matrix, "graph": _graph}
