"""The two forms to which every network is brought: ties between ids, and ties between numbered nodes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pybridge.errors import DataError
from pybridge.io.ties.ids import Positions

UNNAMED = "column 3"  # a tie's one value, where the source gives it no name: its weight, by whatever name


class TieList(NamedTuple):
    """Each tie's two ids, and its `further` columns."""

    tails: pd.Series[Any]
    heads: pd.Series[Any]
    further: Mapping[str, pd.Series[Any]]
    notes: tuple[str, ...] = ()
    directed: bool = True


class NodeTies(NamedTuple):
    """Ties between the positions of `size` nodes. Of the nodes' `labels`, one may hold their ids."""

    tails: Positions
    heads: Positions
    further: Mapping[str, pd.Series[Any]]
    size: int
    labels: Mapping[str, pd.Series[Any]]
    directed: bool = True
    is_matrix: bool = False
    notes: tuple[str, ...] = ()


def from_matrix(matrix: Any, rows: Any = None, columns: Any = None) -> NodeTies:
    """Read a matrix in which the row names the column. One side's labels serve both if it is square."""
    try:
        numbers: Any = matrix if sparse.issparse(matrix) else np.asarray(matrix, float)
        entries = sparse.coo_array(numbers)
    except (TypeError, ValueError):
        raise DataError("The matrix has entries that are not numbers. Give 1 for a tie and 0 for none.") from None
    tails, heads, size = entries.row, entries.col, entries.shape[0]
    labels = {}
    if rows is not None and columns is not None:
        sides = [pd.Series(list(side), dtype=object) for side in (rows, columns)]
        for side in sides:
            require_distinct(side)
        codes, names = pd.factorize(pd.concat(sides), use_na_sentinel=False)
        tails, heads, size, labels = codes[tails], codes[size + heads], len(names), {"name": pd.Series(names)}
    elif size != entries.shape[1]:
        raise DataError(f"The matrix has the shape {entries.shape}. Give it one row and one column for each unit.")
    elif rows is not None or columns is not None:
        labels = {"name": pd.Series(list(columns if rows is None else rows))}
    gaps = np.isnan(entries.data) & (tails != heads)
    sides_blank = (gaps & (entries.row < entries.col)).sum(), (gaps & (entries.row > entries.col)).sum()
    is_half = size > 2 and sorted(sides_blank) == [0, size * (size - 1) // 2]
    kept = ~np.isnan(entries.data) | (gaps & (not is_half))  # the diagonal, or one triangle, is often left blank
    if not (entries.data[kept] >= 0).all():
        raise DataError("The matrix has missing or negative entries. Give 1 for a tie and 0 for none.")
    kept &= entries.data != 0
    further = {UNNAMED: pd.Series(entries.data[kept])}
    return NodeTies(tails[kept], heads[kept], further, size, labels, directed=not is_half, is_matrix=True)


def require_distinct(names: pd.Series[Any]) -> None:
    if len(repeated := names[names.duplicated() & names.notna()]):
        raise DataError(f"The network names {repeated.tolist()[0]!r} twice. Give each unit one id.")


def from_networkx(graph: Any) -> NodeTies:
    """The nodes themselves are the label "node"."""
    position = {node: i for i, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    tails, heads = (np.fromiter((position[edge[end]] for edge in edges), int, len(edges)) for end in (0, 1))
    further = _columns([edge[2] for edge in edges])
    labels = _columns([attributes for _, attributes in graph.nodes(data=True)]) | {"node": pd.Series(list(graph))}
    return NodeTies(tails, heads, further, len(position), labels, graph.is_directed())


def from_igraph(graph: Any) -> NodeTies:
    tails, heads = np.array(graph.get_edgelist(), int).reshape(-1, 2).T
    further, labels = ({key: pd.Series(items[key]) for key in items.attributes()} for items in (graph.es, graph.vs))
    return NodeTies(tails, heads, further, graph.vcount(), labels, graph.is_directed())


def _columns(records: list[Mapping[Any, Any]]) -> dict[str, pd.Series[Any]]:
    """Attributes as columns. A tie without a weight has the weight 1, as in networkx."""
    keys = dict.fromkeys(key for record in records for key in record)
    return {str(k): pd.Series([record.get(k, 1 if k == "weight" else None) for record in records]) for k in keys}
