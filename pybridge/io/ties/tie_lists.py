"""A network in any form, as ties between the rows of its units."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pybridge.arrays import Array
from pybridge.errors import DataError, listing
from pybridge.io.ties import ids as matching
from pybridge.io.ties.forms import UNNAMED, NodeTies, TieList, from_igraph, from_matrix, from_networkx, require_distinct
from pybridge.io.ties.ids import Positions, Roster, find
from pybridge.io.ties.offsets import check_no_hidden_offset, check_no_offset
from pybridge.io.ties.tie_tables import read_tie_table
from pybridge.io.ties.weights import is_all_words, weigh
from pybridge.remedies import Option, say


class Nominations(NamedTuple):
    """A network without self-ties, in the order of the rows. Entries are weights if these were asked for, or else 1."""

    adjacency: sparse.csr_array  # symmetric: the larger of the two directions
    counts: dict[str, int]  # of the network, and of what was done to get it
    outgoing: sparse.csr_array  # the row names the column
    directed: bool = True  # false if the source says that its ties have no direction
    notes: tuple[str, ...] = ()


def read_network(
    network: Any,
    roster: Roster | pd.Index[Any],
    unknown_ties: str,
    *,
    tie_weight: str | None = None,
    evidence: Sequence[Array] = (),
) -> Nominations:
    """Read a graph object, a matrix, a table or a file, and match its ids to the units'.

    `evidence` holds the outcome, the treatment and other columns, which may show that the match is off by one.
    """
    roster = roster if isinstance(roster, Roster) else Roster(roster)
    ties = _in_common_form(network, roster.ids, tie_weight)
    if isinstance(ties, TieList):
        matching.require_unique(roster.ids)
        matching.check_no_other_ids(roster, [ties.tails, ties.heads])
        tails, heads = find(ties.tails, roster.ids), find(ties.heads, roster.ids)
        ends, notes, directed = [ties.tails, ties.heads], [*ties.notes], ties.directed
    else:
        names, notes = _node_ids(ties, roster)
        rows = np.arange(ties.size) if names is None else _node_rows(names, roster, unknown_ties)
        tails, heads, directed = rows[ties.tails], rows[ties.heads], ties.directed
        ends = [names.take(end) for end in (ties.tails, ties.heads)] if names is not None else []
    further = ties.further
    if list(further) == [UNNAMED] and (tie_weight or not is_all_words(further[UNNAMED])):
        further = {tie_weight or "weight": further[UNNAMED]}
    weights, remarks = weigh(further, tie_weight, tails, heads)
    tied, unknown = weights > 0, (tails < 0) | (heads < 0)
    if unknown.any():
        check_no_offset(pd.concat(ends).drop_duplicates(), roster.ids)
    if ends and (isinstance(ties, TieList) or (rows >= 0).sum() < len(roster.ids) or (rows < 0).any()):
        check_no_hidden_offset([end[tied] for end in ends], [tails[tied], heads[tied]], roster.ids, evidence)
    if unknown.any():
        _check_strangers([end[tied] for end in ends], tails[tied], heads[tied], roster, unknown_ties)
    kept = tied & ~unknown
    used = None if tie_weight is None else weights[kept]
    found = simplify(tails[kept], heads[kept], len(roster.ids), used, directed=directed)
    weighted = 0 if tie_weight else int((weights[tied] != 1).sum())
    found.counts.update(unknown=int((unknown & tied).sum()), weighted=weighted, zero_weight=int((~tied).sum()))
    return found._replace(notes=(*notes, *remarks))


def _in_common_form(network: Any, ids: pd.Index[Any], tie_weight: str | None) -> TieList | NodeTies:
    if isinstance(network, str | os.PathLike):
        from pybridge.io.ties.tie_files import read_tie_file

        network = read_tie_file(network, ids)
    if isinstance(network, TieList | NodeTies):
        return network
    libraries = {cls.__module__.partition(".")[0] for cls in type(network).__mro__ if cls.__name__ == "Graph"}
    if libraries & {"networkx", "igraph"}:
        return from_networkx(network) if "networkx" in libraries else from_igraph(network)
    is_square = isinstance(network, np.ndarray) and network.shape == (len(ids),) * 2 and len(ids) > 2
    if is_square or sparse.issparse(network):
        return from_matrix(network)
    table = _as_table(network, ids)
    matching.require_unique(ids)
    return read_tie_table(table, ids, tie_weight)


def _as_table(network: Any, ids: pd.Index[Any]) -> pd.DataFrame:
    if isinstance(network, pd.Series) and _lists_neighbors(network, ids):
        network = network.to_dict()
    if isinstance(network, Mapping) and not isinstance(network, Set):  # networkx's view of its edges is both
        matching.require_unique(ids)
        if len(network) > 1 and (find(pd.Series(list(network)), ids) >= 0).mean() > 0.5:  # each unit's neighbours
            network = [
                (a, b, others[b]) if isinstance(others, Mapping) else (a, b)
                for a, others in network.items()
                for b in others
            ]
        elif network and all(isinstance(key, tuple) and len(key) == 2 for key in network):
            network = [(*pair, value) for pair, value in network.items()]
        elif len({len(column) if isinstance(column, Sized) else -1 for column in network.values()}) == 1:
            network = pd.DataFrame({name: pd.Series(column) for name, column in network.items()})
    if isinstance(network, pd.DataFrame):
        return network
    if isinstance(network, pd.Series) and network.index.nlevels == 2:  # a stacked matrix, or counts by pair
        return network.to_frame(network.name or "weight").reset_index(names=["from", "to"])
    if type(network).__name__ == "LazyFrame":
        network = network.collect()
    if hasattr(network, "to_pandas"):
        return pd.DataFrame(network.to_pandas())
    if isinstance(network, np.ndarray) and network.ndim == 2:
        return _upright(pd.DataFrame(network))
    if not isinstance(network, Iterable):
        raise DataError(
            f"The network is a {type(network).__name__}. Pass a networkx graph, a table whose first two columns "
            "are unit ids, or a sparse matrix; the arguments come in the order data, network, treatment, outcome."
        )
    ties = list(network)
    if ties and all(isinstance(tie, Mapping) for tie in ties):
        return pd.DataFrame(ties)
    if not all(isinstance(tie, list | tuple | np.ndarray) and len(tie) >= 2 for tie in ties):
        raise DataError("A list of ties must hold pairs of ids, such as [(1, 2), (2, 3)].")
    if ties and all(isinstance(tie[-1], Mapping) for tie in ties):  # as networkx lists edges with their data
        return pd.DataFrame([{**tie[-1], "from": tie[0], "to": tie[1]} for tie in ties])
    return _upright(pd.DataFrame([tuple(tie) for tie in ties])) if ties else pd.DataFrame(columns=["from", "to"])


def _lists_neighbors(cells: pd.Series[Any], ids: pd.Index[Any]) -> bool:
    """Whether each cell holds the units that its label names, rather than the two ends of a tie."""
    is_labelled = cells.index.name is not None or len(cells) == len(ids) or not isinstance(cells.index, pd.RangeIndex)
    return is_labelled and cells.index.is_unique and all(isinstance(cell, list | set | np.ndarray) for cell in cells)


def _upright(table: pd.DataFrame) -> pd.DataFrame:
    """Two long rows hold the two ends, as `numpy.nonzero` gives them."""
    return table.T if len(table) == 2 and table.shape[1] > 3 else table


def _node_ids(ties: NodeTies, roster: Roster) -> tuple[pd.Series[Any] | None, list[str]]:
    """The label of the nodes that matches most ids, or None if they have no names and follow the rows."""
    by_key = {key.casefold(): label for key, label in ties.labels.items()}
    keys = [(roster.unit or "").casefold(), "node", "name", "vertex.names", "label", "id", "key"]
    if candidates := [key for key in keys if key in by_key and by_key[key].notna().any()]:
        matching.require_unique(roster.ids)
        if "node" in candidates:  # networkx's nodes are the ids, unless an attribute is named as they are
            candidates = candidates[: candidates.index("node") + 1]
        matched = {key: len(set(find(by_key[key], roster.ids)) - {-1}) for key in candidates}
        best = max(matched, key=matched.__getitem__)
        if not matched[best] and roster.unit and "number" in by_key and (find(by_key["number"], roster.ids) >= 0).all():
            return by_key["number"], [*ties.notes, "The nodes' labels are not the ids, so their numbers were matched."]
        require_distinct(by_key[best])
        return by_key[best], [*ties.notes]
    if ties.size != len(roster.ids):
        raise DataError(
            f"The matrix has the shape {(ties.size,) * 2}"
            if ties.is_matrix
            else f"The network has {ties.size:,} nodes",
            f", but the table has {len(roster.ids):,} rows. Name the nodes by their ids, or give one for each row, "
            "in the order of the table.",
        )
    if roster.unit or not ties.is_matrix:
        matching.check_row_order(roster)
        matching.check_no_other_ids(roster, [])
    in_order = ["The network has no names, so it was taken to follow the order of the rows."] * bool(roster.unit)
    return None, [*ties.notes, *in_order]


def _node_rows(names: pd.Series[Any], roster: Roster, unknown_ties: str) -> Positions:
    matching.check_no_other_ids(roster, [names])
    rows = find(names, roster.ids)
    if (rows < 0).any() and (rows >= 0).sum() < len(roster.ids):  # each side has units that the other lacks
        check_no_offset(names, roster.ids)
        if unknown_ties == "error":
            is_hopeless = _is_mismatched(rows, rows, roster)
            raise _strangers_error("The network has nodes", names[rows < 0], roster.ids, is_hopeless)
    return rows


def _is_mismatched(tails: Positions, heads: Positions, roster: Roster) -> bool:
    """Whether the ids are plainly not the network's. Unless the user named them, missing most ties is enough."""
    is_unknown = (tails < 0) | (heads < 0)
    return bool(is_unknown.all() or (not roster.unit and 2 * ((tails < 0) & (heads < 0)).sum() > len(tails)))


def _check_strangers(
    ends: list[pd.Series[Any]], tails: Positions, heads: Positions, roster: Roster, unknown_ties: str
) -> None:
    if not (count := ((tails < 0) | (heads < 0)).sum()):
        return
    strangers = pd.concat([ends[0][tails < 0], ends[1][heads < 0]]).drop_duplicates()
    matching.check_no_misspelling(strangers, roster.ids)
    if (is_hopeless := _is_mismatched(tails, heads, roster)) or unknown_ties == "error":
        raise _strangers_error(f"{count:,} of {len(tails):,} ties name units", strangers, roster.ids, is_hopeless)


def _strangers_error(subject: str, strangers: pd.Series[Any], ids: pd.Index[Any], is_hopeless: bool) -> DataError:
    matching.check_no_misspelling(strangers, ids)
    from_zero = "0" in map(matching.spelling, strangers.tolist()) and find(pd.Series([1]), ids)[0] >= 0
    drop = say(" If they are outside the study, pass ", Option("unknown_ties", "drop"), " to drop their ties.")
    return DataError(
        f"{subject} that are not in the table, such as {listing(strangers.head(5).tolist())}; "
        f"the table's ids begin {listing(ids[:3].tolist())}. Check that ",
        Option("unit"),
        " names the column of ids.",
        " If the network counts from 0 and the table from 1, add 1 to the network's ids." * bool(from_zero),
        "" if is_hopeless else drop,
    )


def simplify(
    tails: Positions, heads: Positions, size: int, weights: Array | None = None, *, directed: bool = True
) -> Nominations:
    """Drop self-ties and repeats. In `adjacency`, two units are tied if either names the other."""
    other = tails != heads
    index = np.int32 if 2 * len(tails) + size < 2**31 else np.int64
    pairs = tails[other].astype(index), heads[other].astype(index)
    named = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(size, size))
    named.sum_duplicates()  # scipy 1.13.0 leaves them in
    if weights is None:
        adjacency, outgoing = (named + named.T).astype(float).tocsr(), named.astype(float)
    else:
        outgoing = _weighted(pairs if directed else (np.minimum(*pairs), np.maximum(*pairs)), weights[other], size)
        adjacency = outgoing.maximum(outgoing.T).tocsr()
    counts = {
        "units": size,
        "ties": adjacency.nnz // 2,
        "isolates": int((np.diff(adjacency.indptr) == 0).sum()),
        "one_way": (adjacency.nnz - named.nnz) * directed,
        "repeated": len(pairs[0]) - named.nnz,
        "self_ties": int((~other).sum()),
    }
    return Nominations(adjacency, counts, outgoing if directed else adjacency, directed)


def _weighted(pairs: tuple[Positions, Positions], weights: Array, size: int) -> sparse.csr_array:
    _, first, which = np.unique(pairs[0].astype(np.int64) * size + pairs[1], return_index=True, return_inverse=True)
    if differing := (weights != weights[first][which]).sum():
        raise DataError(
            f"{differing:,} ties are listed again with another weight. Give each tie once, with the sum, the mean or "
            "the latest of its weights."
        )
    return sparse.csr_array((weights[first], (pairs[0][first], pairs[1][first])), shape=(size, size))
