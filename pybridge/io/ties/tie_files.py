"""Files of ties: tables, Pajek, UCINET's DL, GML and GraphML."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np
import pandas as pd

from pybridge.errors import DataError
from pybridge.io.files import MAX_TABLE_BYTES, FilePath, Unreadable, as_utf8, read_bytes, suffix_of
from pybridge.io.tables.table_files import read_table
from pybridge.io.ties.forms import NodeTies, from_networkx
from pybridge.io.ties.ids import find, numbering
from pybridge.io.ties.pajek import read_pajek
from pybridge.io.ties.ucinet import read_dl

_TEXT = ("", ".txt", ".dat", ".net", ".paj", ".pajek", ".dl", ".gml", ".graphml", ".xml")
_COMMENTS = r"\A(?:\s*+[%#].*+)*+\s*+"


def read_tie_file(path: FilePath, ids: pd.Index[Any]) -> pd.DataFrame | NodeTies:
    """A network file is known by how it begins, and any other file is a table."""
    try:
        if suffix_of(path) in _TEXT:
            text = as_utf8(read_bytes(path, MAX_TABLE_BYTES)).decode().replace("\r\n", "\n").replace("\r", "\n")
            for start, read in _FORMATS.items():
                if re.match(_COMMENTS + start, text, re.IGNORECASE):
                    return read(text)
    except Unreadable as error:
        raise DataError(f"Cannot read {os.fspath(path)!r}: ", error.message) from None
    return _with_first_row(read_table(path, text=True), ids)


def _with_first_row(table: pd.DataFrame, ids: pd.Index[Any]) -> pd.DataFrame:
    """Put back the first row of a file without a header."""
    header = pd.Series([str(name) for name in table.columns])
    height, width = table.shape
    if width < 2 or not isinstance(table.index, pd.RangeIndex) or not ids.is_unique:
        return table
    known, are_numbers = find(header, ids) >= 0, header.str.fullmatch(r"[-+]?\d[\d.,e+]*").to_numpy()
    if width > 2 and header.is_unique and width in (height, height + 1) and known[1:].mean() > 0.5:
        return table  # a matrix with labels
    if header.tolist() == [str(i) for i in range(width)]:  # as pandas heads columns without names
        if known[:2].all():
            raise DataError("The first line of the ties, 0,1, may be a header or a tie. Add the header from,to.")
        return table
    if not (known[:2].any() or are_numbers[:2].all()):
        return table
    return pd.DataFrame(np.vstack([header.to_numpy(object), table.to_numpy(object)]))


def _read_gml(text: str) -> NodeTies:
    import networkx as nx

    text = re.sub(r"multigraph \d", "", text)
    repeats_allowed = re.sub(r"(?m)(^|\s)graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    try:
        graph = nx.parse_gml(repeats_allowed, label=None)  # type: ignore[call-overload]
    except (nx.NetworkXError, AttributeError, TypeError, RecursionError) as error:
        raise Unreadable(f"It is not valid GML ({error!s:.200}).") from None
    return _of_file(graph)


def _read_graphml(text: str) -> NodeTies:
    import networkx as nx

    if "<!ENTITY" in text:
        raise Unreadable("It declares XML entities, which are not read. Save it without them.")
    if len(re.findall(r"<graph[\s>]", text)) > 1:
        raise Unreadable("It holds several graphs. Save the one with the ties by itself.")
    try:
        graph = nx.parse_graphml(text.lstrip(), force_multigraph=True)
    except (nx.NetworkXError, SyntaxError, KeyError, ValueError) as error:
        raise Unreadable(f"It is not valid GraphML ({error!s:.200}).") from None
    for *_, attributes in graph.edges(data=True):
        attributes.update(graph.graph.get("edge_default", {}) | attributes)
    return _of_file(graph)


def _of_file(graph: Any) -> NodeTies:
    """A file's own keys for its nodes are no ids if they only count them, as 0, 1, 2 or n0, n1, n2 do."""
    ties = from_networkx(graph)
    labels = dict(ties.labels)
    keys = labels.pop("node")
    numbers = numbering([str(key).removeprefix("n") for key in keys])
    only_counts = numbers is not None and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    labels["number" if only_counts else "key"] = keys
    further = {name: column for name, column in ties.further.items() if name not in ("id", "graphics")}
    return ties._replace(labels=labels, further=further)


_FORMATS = {
    r"\*(network|vertices)": read_pajek,
    r"dl[\s,]+(n[rcm]?|format|labels)\b": read_dl,
    r"((creator|version)\s.*+\s*+)*+graph\s*\[": _read_gml,
    r"<(\?xml|graphml|!)": _read_graphml,
}
