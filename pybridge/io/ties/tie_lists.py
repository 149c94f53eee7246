"""Networks as surveys give them, and the table of their units."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pybridge.arrays import Array
from pybridge.data.columns import Column, Labels
from pybridge.data.parts import Source
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable, level_text
from pybridge.errors import DataError, listing
from pybridge.graph.names import Names
from pybridge.io.opening import open_source
from pybridge.io.tables.table_files import read_table
from pybridge.remedies import Code, Option, say

Positions = NDArray[np.integer[Any]]
_WEIGHT_NAMES = ("weight", "weights", "w", "value", "strength", "tie")
_DROP_UNKNOWN = Option("unknown_ties", "drop")


class Units(NamedTuple):
    """One row for each unit, none dropped. `values` holds numbers or the positions of levels, and NaN."""

    ids: pd.Index[Any]
    variables: dict[str, Variable]
    values: dict[str, Array]


class Nominations(NamedTuple):
    """A simple undirected network in the order of the rows, and the counts of what was done to get it."""

    adjacency: sparse.csr_array
    counts: dict[str, int]


class TieMatrix(NamedTuple):
    """A weight for each tie, as R's graphs and matrices give it. Without `names` it follows the rows of the table."""

    weights: sparse.coo_array
    names: list[list[str]]  # of the rows and of the columns, or one list for both
    directed: bool


def read_units(data: Any, names: Iterable[str], unit: str | None, missing: str, discrete: Names | None) -> Units:
    """Read the columns `names`, and the ids from the column `unit` or else from the index."""
    if from_file := _is_path(data) and os.path.isfile(os.path.expanduser(data)):
        data = read_table(data, text=[unit or ""])
    source = open_source(data)
    source.from_file |= from_file
    in_index = isinstance(data, pd.DataFrame) and (unit is None or (unit not in source and unit == data.index.name))
    variables, values = {}, {}
    for name in names:
        source.require([name])
        if all(map(_is_empty, _parts(source, name, as_labels=False))):
            raise DataError(f"The column {name!r} has no values. Fill it in, or leave it out.")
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
            f"Values are missing: {', '.join(absent)}. Fill them in, or pass ",
            Option("missing", "drop"),
            " to leave out of each fit the units whose own or neighbours' values are missing.",
        )
    ids = data.index if in_index else pd.RangeIndex(lengths.pop()) if unit is None else _ids(source, unit)
    if isinstance(data, Mapping) and unit is None:
        used = [data[name] for name in values if isinstance(data.get(name), pd.Series)]
        ids = used[0].index if used else ids
    return Units(ids, variables, values)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _parts(source: Source, name: str, *, as_labels: bool) -> list[Column]:
    return list(source.map({name: as_labels}, lambda part: part[name]))


def _is_empty(column: Column) -> bool:
    return bool((column.codes < 0).all() if isinstance(column, Labels) else np.isnan(column).all())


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


def read_network(network: Any, ids: pd.Index[Any], unknown_ties: str, *, named: bool = False) -> Nominations:
    """Read a networkx graph, a table or file whose first two columns are ids, or a matrix in the order of the rows.

    Unless the ids were `named` by the user, a network that mostly misses them is refused whatever `unknown_ties` says.
    """
    size = len(ids)
    if isinstance(network, TieMatrix):
        counted = read_network(_by_name(network) if network.names else network.weights, ids, unknown_ties, named=named)
        counted.counts["one_way"] *= network.directed
        counted.counts["zero_weight"] = int((network.weights.data == 0).sum())
        return counted
    if sparse.issparse(network) or (isinstance(network, np.ndarray) and network.shape == (size, size) and size > 2):
        return _read_matrix(network, size)
    if not ids.is_unique:
        raise DataError(
            f"The ids {listing(ids[ids.duplicated()].unique(), 5)} stand for several rows. "
            "Give each unit one row, and name the column of ids with ",
            Option("unit"),
            ".",
        )
    *ends, weights = _tie_columns(network, ids)
    if (weights < 0).any() or weights.isna().any():
        raise DataError("Some ties have a missing or negative weight. Give 0 for no tie, or remove the weights.")
    ends = [end[weights > 0] for end in ends]
    tails, heads = (_find(end, ids) for end in ends)
    unknown = (tails < 0) | (heads < 0)
    mismatched = unknown.all() or (not named and 2 * ((tails < 0) & (heads < 0)).sum() > len(unknown))
    if unknown.any() and (unknown_ties == "error" or mismatched):
        strangers = pd.concat([ends[0][tails < 0], ends[1][heads < 0]]).drop_duplicates()
        remedy = "" if mismatched else say(" Pass ", _DROP_UNKNOWN, " to drop these ties, or add the units.")
        raise DataError(
            f"{unknown.sum():,} of {len(unknown):,} ties name units that are not in the table, such as "
            f"{listing(strangers.head(5).tolist())}; the table's ids begin {listing(ids[:3].tolist())}. "
            "Check that ",
            Option("unit"),
            " names the column of ids.",
            remedy,
        )
    counted = simplify(tails[~unknown], heads[~unknown], size, int(unknown.sum()))
    counted.counts.update(weighted=int((~weights.isin((0, 1))).sum()), zero_weight=int((weights == 0).sum()))
    if _is_networkx(network):
        nodes = pd.Series(list(network))
        if unknown_ties == "error" and len(strangers := nodes[_find(nodes, ids) < 0]):
            raise DataError(
                f"The network has nodes that are not in the table, such as {listing(strangers.head(5).tolist())}; "
                f"the table's ids begin {listing(ids[:3].tolist())}. Check that ",
                Option("unit"),
                " names the column of ids; if it does, pass ",
                _DROP_UNKNOWN,
                ".",
            )
        counted.counts["one_way"] *= network.is_directed()
    return counted


def _by_name(ties: TieMatrix) -> pd.DataFrame:
    rows, columns = pd.Index(ties.names[0]), pd.Index(ties.names[-1])
    for names in rows, columns:
        if not names.is_unique:
            raise DataError(f"The network names {listing(names[names.duplicated()])} twice. Give each unit one id.")
    entries = ties.weights
    tails, heads = pd.Categorical.from_codes(entries.row, rows), pd.Categorical.from_codes(entries.col, columns)
    return pd.DataFrame({"from": tails, "to": heads, "weight": entries.data})


def id_order(ids: pd.Index[Any]) -> Positions:
    """The rows in an order that depends on their ids alone: by value, and text by length first."""
    if ids.dtype.kind in "iuf":
        return np.argsort(ids.to_numpy(), kind="stable")
    text = np.array(list(map(_spelling, ids.tolist())))
    return np.lexsort((text, np.char.str_len(text)))


def _is_networkx(network: Any) -> bool:
    return any(cls.__module__.startswith("networkx.") and cls.__name__ == "Graph" for cls in type(network).__mro__)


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


def _tie_columns(network: Any, ids: pd.Index[Any]) -> list[pd.Series[Any]]:
    """The ids at the two ends of each tie, and its weight."""
    if _is_networkx(network):
        network = pd.DataFrame(list(network.edges(data="weight", default=1)), columns=["from", "to", "weight"])
    elif _is_path(network):
        network = read_table(network, text=True)
        header = pd.Series(network.columns[:2])
        if header.tolist() == ["0", "1"]:
            if (_find(header, ids) >= 0).all():
                raise DataError("The first line of the ties, 0,1, may be a header or a tie. Add the header from,to.")
        elif (_find(header, ids) >= 0).any():
            network = pd.DataFrame([header.tolist(), *network.iloc[:, :2].to_numpy().tolist()])
    elif type(network) in (dict, defaultdict):
        if len(network) > 1 and (_find(pd.Series(list(network)), ids) >= 0).mean() > 0.5:  # each unit's neighbours
            network = pd.DataFrame([(a, b) for a, others in network.items() for b in others], columns=[0, 1])
        elif len({len(column) if isinstance(column, Sized) else -1 for column in network.values()}) == 1:
            network = pd.DataFrame({name: pd.Series(column) for name, column in network.items()})
    elif hasattr(network, "to_pandas"):
        network = network.to_pandas()
    elif isinstance(network, np.ndarray) and network.ndim == 2:
        network = pd.DataFrame(network)
    elif isinstance(network, Iterable) and not isinstance(network, pd.DataFrame):
        pairs = list(network)
        if not all(isinstance(tie, list | tuple | np.ndarray) and len(tie) >= 2 for tie in pairs):
            raise DataError("A list of ties must hold pairs of ids, such as [(1, 2), (2, 3)].")
        network = pd.DataFrame([tie[:2] for tie in pairs], columns=[0, 1])
    if not isinstance(network, pd.DataFrame):
        raise DataError(
            f"The network is a {type(network).__name__}. Pass a networkx graph, a table whose first two columns "
            "are unit ids, or a sparse matrix; the arguments come in the order data, network, treatment, outcome."
        )
    if network.shape[1] < 2:
        raise DataError("The table of ties needs two columns of unit ids, and has fewer.")
    is_wide = network.shape[1] >= len(network) > 3
    if is_wide and (len(network) == len(ids) or network.iloc[:, 1:].isin((0, 1)).to_numpy().all()):
        raise DataError(
            "The network looks like an adjacency matrix, not a list of ties. List the ties as pairs of ids, or pass ",
            Code("scipy.sparse.csr_array(matrix)", "as.matrix(network)"),
            " in the order of the table's rows.",
        )
    table = network.reset_index(drop=True)
    weighing = [i for i, name in enumerate(table.columns) if i > 1 and str(name).strip().lower() in _WEIGHT_NAMES]
    weights = pd.to_numeric(table.iloc[:, weighing[0]], errors="coerce") if weighing else pd.Series(1, table.index)
    return [table.iloc[:, 0], table.iloc[:, 1], weights.astype(float)]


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
    named.sum_duplicates()  # scipy 1.13.0 leaves them in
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
        "zero_weight": 0,
    }
    return Nominations(adjacency, counts)
