"""Adjacency matrices in both conventions, to and from edges."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pybridge.errors import GraphError, listing
from pybridge.graph.edges import EDGE_TYPES, symbol_of
from pybridge.graph.kinds import ANCESTRAL
from pybridge.graph.names import Names, as_names, edge_text
from pybridge.graph.text import Statements
from pybridge.remedies import Code

if TYPE_CHECKING:
    import pandas as pd

_MARK_OF_CODE = {1: "circle", 2: "arrow", 3: "tail"}


def read_matrix(matrix: Any, convention: str | None, nodes: Names | None, kind: str | None) -> Statements:
    """Return the nodes and edges of a square 0/1 matrix, or of pcalg's matrix of a PAG or MAG."""
    import numpy as np

    transposed, coded = _is_transposed(convention), str(kind).lower() in ANCESTRAL
    try:
        values = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=float)
    except (TypeError, ValueError):
        raise GraphError("An adjacency matrix holds only 0 and 1. Move a column of names into the index.") from None
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise GraphError(f"An adjacency matrix must be square, but this one has the shape {values.shape}.")
    names, row_names = _labels(matrix, nodes, len(values))
    if row_names != names:
        row_of = {name: i for i, name in enumerate(row_names)}
        values = values[[row_of[name] for name in names]]
    rows, columns = np.nonzero(values)
    entries = values[rows, columns]
    if coded:
        _require_pcalg(transposed)
        return _read_codes(names, zip(rows, columns, entries, values[columns, rows]))
    for k in np.flatnonzero(entries != 1)[:1]:
        raise GraphError(
            f"The matrix holds {entries[k]:g} in row {names[rows[k]]!r}, column {names[columns[k]]!r}, but "
            "only 0 and 1 are edges. For pcalg's PAG, state the kind 'pag'. Settle conflict marks first; "
            "for weights, pass matrix != 0."
        )
    both_ways = values[columns, rows].tolist()
    tails, heads = (columns, rows) if transposed else (rows, columns)
    marks = list(zip(tails.tolist(), heads.tolist(), both_ways))
    directed = [(names[i], names[j]) for i, j, both in marks if not both]
    return Statements(None, names, directed, [(names[i], names[j]) for i, j, both in marks if both and i <= j])


def _read_codes(names: tuple[str, ...], cells: Iterable[tuple[int, int, int, int]]) -> Statements:
    """The cell in row i and column j holds the mark at j of the edge from i."""
    said = Statements(None, names)
    for i, j, here, back in cells:
        if here not in _MARK_OF_CODE or back not in _MARK_OF_CODE:
            raise GraphError(
                f"The matrix holds {here:g} in row {names[i]!r}, column {names[j]!r}, and {back:g} opposite. In a PAG "
                "or MAG both ends of an edge have a mark: 1 for a circle, 2 for an arrowhead or 3 for a tail."
            )
        said.add(names[i], symbol_of(_MARK_OF_CODE[back], _MARK_OF_CODE[here]), names[j])
    return said


def _require_pcalg(transposed: bool) -> None:
    if not transposed:
        raise GraphError("The matrix of a PAG or MAG holds pcalg's codes for marks. State the convention 'pcalg'.")


def write_matrix(said: Statements, convention: str | None) -> pd.DataFrame:
    """Return the 0/1 matrix of these edges, with names on both axes."""
    import numpy as np
    import pandas as pd

    remedy = Code("to_networkx() or str(graph)", "convert_graph()")
    if said.marks["hidden"] or said.marks["selected"]:
        raise GraphError("A 0/1 matrix cannot mark hidden or selected nodes. Use ", remedy, ".")
    transposed, index = _is_transposed(convention), {node: i for i, node in enumerate(said.nodes)}
    values = np.zeros((len(index), len(index)), dtype=int)
    if said.kind in ANCESTRAL:
        _require_pcalg(transposed)
        code = {mark: code for code, mark in _MARK_OF_CODE.items()}
        for a, symbol, b in said.edges():
            values[index[b], index[a]], values[index[a], index[b]] = (code[mark] for mark in EDGE_TYPES[symbol].marks)
        return pd.DataFrame(values, index=said.nodes, columns=said.nodes)
    for a, symbol, b in said.edges():
        if symbol not in ("->", "--"):
            raise GraphError(f"A 0/1 matrix cannot hold {edge_text((a, b), symbol)}. Use ", remedy, ".")
        values[index[a], index[b]] = 1
        if symbol == "--":
            values[index[b], index[a]] = 1
    return pd.DataFrame(values.T if transposed else values, index=said.nodes, columns=said.nodes)


def _is_transposed(convention: str | None) -> bool:
    if convention not in ("pcalg", "from-to"):
        raise GraphError(
            "State the matrix's convention, since packages read it in opposite directions: 'from-to' if a 1 "
            "in row A, column B means A -> B, or 'pcalg' if it means B -> A."
        )
    return convention == "pcalg"


def _labels(matrix: Any, nodes: Names | None, size: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the names of the columns and of the rows. An axis numbered 0, 1, ... has none of its own."""
    axes = [list(getattr(matrix, axis, ())) if hasattr(matrix, "columns") else [] for axis in ("columns", "index")]
    if sorted(map(str, axes[0])) == sorted(map(str, axes[1])) and axes[0] != axes[1]:
        columns, rows = map(as_names, axes)
    else:
        columns, rows = (() if axis == list(range(size)) else as_names(axis) for axis in axes)
    stated = as_names(nodes)
    names = columns or rows or stated or (as_names(axes[0]) if nodes is None else ())
    if len(names) != size:
        raise GraphError(f"The matrix has {size} rows and {len(names)} names. Pass one name a row as nodes=.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GraphError(f"The matrix names {listing(repeated)} more than once. Give each node its own name.")
    for other, what in (rows, "its rows"), (stated, "nodes="):
        if other and sorted(other) != sorted(names):
            odd = sorted(set(other) ^ set(names))
            raise GraphError(f"The names in the matrix's columns and in {what} differ: {listing(odd)}.")
    return names, rows or names
