"""Networks as surveys give them, and the table of their units."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pybridge.errors import DataError, listing
from pybridge.graph.names import Names
from pybridge.inputs.columns import Array, Column, Labels
from pybridge.inputs.sample import RowOptions, Sample
from pybridge.inputs.sources import Source, open_source
from pybridge.inputs.tables import read_table
from pybridge.inputs.variables import Variable, level_text

Positions = NDArray[np.integer[Any]]


class Units(NamedTuple):
    """One row for each unit, none dropped. `values` holds numbers or the positions of levels, and NaN."""

    ids: pd.Index[Any]
    variables: dict[str, Variable]
    values: dict[str, Array]


class Nominations(NamedTuple):
    """A simple undirected network in the order of the rows, and the counts of what was done to get it."""

    adjacency: sparse.csr_array
    counts: dict[str, int]


def read_units(data: Any, names: Iterable[str], unit: str | None, missing: str, discrete: Names | None) -> Units:
    """Read the columns `names`, and the ids from the column `unit` or else from the index."""
    if from_file := _is_path(data) and os.path.isfile(os.path.expanduser(data)):
        data = read_table(data, text=[unit or ""])
    source = open_source(data)
    source.from_file |= from_file
    in_index = isinstance(data, pd.DataFrame) and (unit is None or (unit not in source and unit == data.index.name))
    variables, values = {}, {}
    for name in names:
        variables[name] = variable = Sample(source, [name], RowOptions("drop", discrete=discrete)).variables[name]
        parts = _parts(source, name, as_labels=variable.kind == "discrete")
        values[name] = np.concatenate([_positions(part, variable) for part in parts])
        if np.isinf(values[name]).any():
            raise DataError(f"The column {name!r} holds infinite values. Correct or remove them.")
    if len(lengths := {len(column) for column in values.values()}) > 1:
        raise DataError("The columns differ in length. Give one value for each unit.")
    absent = [f"{count:,} in {name!r}" for name in sorted(values) if (count := np.isnan(values[name]).sum())]
    if absent and missing == "error":
        raise DataError(
            f"Values are missing: {', '.join(absent)}. Fill them in, or pass missing='drop' to leave out of "
            "each fit the units whose own or neighbours' values are missing."
        )
    ids = data.index if in_index else pd.RangeIndex(lengths.pop()) if unit is None else _ids(source, unit)
    return Units(ids, variables, values)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _parts(source: Source, name: str, *, as_labels: bool) -> list[Column]:
    return list(source.map({name: as_labels}, lambda part: part[name]))


def _positions(column: Column, variable: Variable) -> Array:
    if isinstance(column, Labels):
        position = {level: i for i, level in enumerate(variable.levels)}
        table: Array = np.array([*(position.get(level, np.nan) for level in column.levels), np.nan])
        return table.take(column.codes)
    numbers = column.astype(float)
    if variable.continuous:
        return numbers
    return np.where(np.isfinite(numbers), numbers != variable.levels[0], numbers)


def _ids(source: Source, name: str) -> pd.Index[Any]:
    source.require([name])
    parts = [
        pd.Index(part.levels, tupleize_cols=False).take(part.codes) if (part.codes >= 0).all() else None
        for part in _parts(source, name, as_labels=True)
        if isinstance(part, Labels)
    ]
    if len(known := [part for part in parts if part is not None]) < len(parts):
        raise DataError(f"Some ids are missing in the column {name!r}. Give every unit an id.")
    ids: pd.Index[Any] = known[0].append(known[1:])
    return ids


def read_network(network: Any, ids: pd.Index[Any], unknown_ties: str) -> Nominations:
    """Read a networkx graph, a table or file whose first two columns are ids, or a matrix in the order of the rows."""
    size = len(ids)
    if sparse.issparse(network) or (isinstance(network, np.ndarray) and network.shape == (size, size) and size > 2):
        return _read_matrix(network, size)
    if not ids.is_unique:
        raise DataError(
            f"The ids {listing(ids[ids.duplicated()].unique(), 5)} stand for several rows. "
            "Give each unit one row, and name the column of ids with unit=."
        )
    ends = _tie_ends(network, ids)
    tails, heads = (_find(end, ids) for end in ends)
    unknown = (tails < 0) | (heads < 0)
    if unknown.any() and (unknown_ties == "error" or unknown.all()):
        strangers = pd.concat([ends[0][tails < 0], ends[1][heads < 0]]).drop_duplicates()
        remedy = "" if unknown.all() else " Pass unknown_ties='drop' to drop these ties, or add the units."
        raise DataError(
            f"{unknown.sum():,} of {len(unknown):,} ties name units that are not in the table, such as "
            f"{listing(strangers.head(5).tolist())}; the table's ids begin {listing(ids[:3].tolist())}. "
            f"Check that unit= names the column of ids.{remedy}"
        )
    counted = simplify(tails[~unknown], heads[~unknown], size, int(unknown.sum()))
    if hasattr(network, "is_directed") and not network.is_directed():
        counted.counts["one_way"] = 0
    return counted


def _read_matrix(matrix: Any, size: int) -> Nominations:
    if matrix.shape != (size, size):
        raise DataError(
            f"The matrix has the shape {matrix.shape}, but the table has {size:,} rows. "
            "Give it one row and one column for each unit, in the order of the table."
        )
    entries = sparse.coo_array(matrix)
    if not (entries.data >= 0).all():
        raise DataError("The matrix has missing or negative entries. Give 1 for a tie and 0 for none.")
    tied = entries.data != 0
    counted = simplify(entries.row[tied], entries.col[tied], size)
    counted.counts["weighted"] = int((entries.data[tied] != 1).sum())
    return counted


def _tie_ends(network: Any, ids: pd.Index[Any]) -> list[pd.Series[Any]]:
    """The ids at the two ends of each tie."""
    if hasattr(network, "is_directed") and hasattr(network, "adj"):
        network = list(network.edges())
    if _is_path(network):
        table = read_table(network, text=True)
        header = pd.Series(table.columns[:2])
        ends = _tie_ends(table, ids)
        headless = (_find(header, ids) >= 0).any() and header.tolist() != ["0", "1"]
        if header.tolist() == ["0", "1"] and (_find(header, ids) >= 0).all():
            raise DataError("The first line of the ties, 0 and 1, may be a header or a tie. Add the header from,to.")
        return (
            [pd.concat([header[i : i + 1], end], ignore_index=True) for i, end in enumerate(ends)] if headless else ends
        )
    if isinstance(network, list | tuple | np.ndarray):
        if not all(isinstance(tie, list | tuple | np.ndarray) and len(tie) >= 2 for tie in network[:100]):
            raise DataError("A list of ties must hold pairs of ids, such as [(1, 2), (2, 3)].")
        network = pd.DataFrame(network) if len(network) else pd.DataFrame(columns=[0, 1])
    elif isinstance(network, dict):
        network = pd.DataFrame(network)
    elif hasattr(network, "to_pandas"):
        network = network.to_pandas()
    if not isinstance(network, pd.DataFrame):
        raise DataError(
            f"The network is a {type(network).__name__}. Pass a networkx graph, a table whose first two columns "
            "are unit ids, or a sparse matrix; the arguments come in the order data, network, treatment, outcome."
        )
    if network.shape[1] < 2:
        raise DataError("The table of ties needs two columns of unit ids, and has fewer.")
    if network.shape[1] >= len(network) == len(ids) > 3:
        raise DataError(
            "The network looks like an adjacency matrix, not a list of ties. List the ties as pairs of ids, "
            "or pass scipy.sparse.csr_array(matrix) in the order of the table's rows."
        )
    return [network.iloc[:, i].reset_index(drop=True) for i in range(2)]


def _find(wanted: pd.Series[Any], ids: pd.Index[Any]) -> Positions:
    """The row of each id, or -1. An id that matches none as it is may match as text: 7, 7.0 and "7" are one."""
    if wanted.dtype == ids.dtype and ids.dtype.kind == "i":
        return ids.get_indexer(pd.Index(wanted))
    codes, distinct = pd.factorize(wanted)
    flat = ids.to_flat_index()
    rows = flat.get_indexer(pd.Index(distinct, tupleize_cols=False))
    if (rows < 0).any():
        spelt = pd.Series(np.arange(len(ids)), list(map(_spelling, flat.tolist())))
        spelt = spelt[~spelt.index.duplicated(keep=False)]
        rows[rows < 0] = spelt.reindex(list(map(_spelling, distinct[rows < 0].tolist())), fill_value=-1)
    return np.append(rows, -1)[codes]


def _spelling(value: Any) -> str:
    text = level_text(value).strip()
    if re.fullmatch(r"-?\d+\.0+|\d(\.\d+)?e\+\d\d", text):  # as pandas and R write whole numbers
        return level_text(float(text))
    return text


def simplify(tails: Positions, heads: Positions, size: int, unknown: int = 0) -> Nominations:
    """Tie two units if either names the other."""
    other = tails != heads
    index = np.int32 if 2 * len(tails) + size < 2**31 else np.int64
    pairs = tails[other].astype(index), heads[other].astype(index)
    named = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(size, size))
    adjacency = (named + named.T).astype(float).tocsr()
    counts = {
        "units": size,
        "ties": adjacency.nnz // 2,
        "isolates": int((np.diff(adjacency.indptr) == 0).sum()),
        "one_way": adjacency.nnz - named.nnz,
        "repeated": len(pairs[0]) - named.nnz,
        "self_ties": int((~other).sum()),
        "unknown": unknown,
        "weighted": 0,
    }
    return Nominations(adjacency, counts)
