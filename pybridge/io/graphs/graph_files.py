"""Graphs saved as files: which format a file has, and its reader."""

from __future__ import annotations

import os
import re

from pybridge.errors import GraphError
from pybridge.graph.core import Graph
from pybridge.graph.text import MAX_TEXT_LENGTH
from pybridge.io.files import FilePath, Unreadable, as_utf8, read_bytes, suffix_of
from pybridge.io.graphs import dagitty, tabular
from pybridge.io.graphs.foreign_text import reader_of
from pybridge.io.tables.sheets import find_table
from pybridge.io.tables.workbooks import WORKBOOKS, find_in_workbook


def read_graph(path: FilePath, kind: str | None = None, *, convention: str | None = None) -> Graph:
    """Read graph text, dagitty, Tetrad, DOT, GraphML, GML, or an edge list or adjacency matrix as CSV or a workbook.

    Parameters
    ----------
    path : str or Path
        The file, or the text of one of the five other programs' formats.
    kind : str, optional
        Needed where the graph has `--` edges and the file does not say what they mean.
    convention : {"from-to", "pcalg"}, optional
        Needed for a matrix: whether a 1 in row A, column B is A -> B or B -> A.

    Returns
    -------
    Graph
        The checked graph.

    Examples
    --------
    >>> import pybridge as pb
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.dagitty")
    ...     _ = path.write_text("dag { X -> Y }")
    ...     pb.read_graph(path)
    Graph('kind: dag; X -> Y')
    """
    if not isinstance(path, str | os.PathLike):
        raise GraphError(f"read_graph() takes the path of a file, not a {type(path).__name__}.")
    if isinstance(path, str) and not os.path.isfile(path) and (read := reader_of(path)):
        return read(path, kind)
    try:
        raw, suffix = read_bytes(path, MAX_TEXT_LENGTH), suffix_of(path)
        if suffix in WORKBOOKS:
            graph = tabular.read_sheet(find_in_workbook(raw, is_header=tabular.is_header), kind, convention)
        else:
            graph = graph_from_text(as_utf8(raw).decode(), suffix, kind, convention)
        if not graph.nodes:
            raise Unreadable("It holds no nodes.")
    except Unreadable as error:
        raise GraphError(f"Cannot read {os.fspath(path)[:300]!r}: ", error.message) from None
    return graph


def graph_from_text(text: str, suffix: str = "", kind: str | None = None, convention: str | None = None) -> Graph:
    """Read a graph in the format that its text shows, or else that the file's extension names."""
    if read := reader_of(text):
        return read(text, kind)
    if suffix == ".dagitty" and "{" in text:
        return dagitty.read_dagitty(text, kind)
    if suffix in (".dot", ".gv") and "{" in text:
        raise GraphError("A DOT file starts with 'digraph {' or 'digraph name {'. Remove what comes before that.")
    if suffix in (".csv", ".tsv") or _looks_like_table(text):
        return tabular.read_sheet(find_table(text.encode(), is_header=tabular.is_header), kind, convention)
    return Graph(text, kind)


def _looks_like_table(text: str) -> bool:
    """Whether it starts with an edge list's header, or has numbers or tabs and no edge of the graph text."""
    start = text[:5_000]
    first = re.split(r"[\r\n]", start.lstrip(), maxsplit=1)[0]
    if not re.search("->|<-|--|o-o|[:#]", first) and tabular.end_columns(re.split(r'[\s,;"]+', first)):
        return True
    return not re.search("->|<-|--|o-o|kind:", text) and bool(re.search(r"\b[01][ ,;]++[01]\b|\S[\t,]\S", start))
