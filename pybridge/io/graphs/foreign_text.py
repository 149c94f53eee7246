"""Which other program's format a text has, whether it comes from a file or a string."""

from __future__ import annotations

import re
from collections.abc import Callable

from pybridge.graph.core import Graph
from pybridge.io.graphs import braces, dagitty, dot, tetrad

_GML = re.compile(r"""(?:\s++|\#[^\n]*+|(?!graph\b)\w++[ \t]++(?:"[^"]*+"|[\d.]++))*+graph\s*+\[\s*+\w++\s*+[^=\s]""")


def reader_of(text: str) -> Callable[[str, str | None], Graph] | None:
    """Return the reader of GraphML, DOT, dagitty, Tetrad or GML, or None if the text is none of these."""
    if re.match(r"\s*+<(?:[?!]|(?:\w++:)?graphml)", text):
        from pybridge.io.graphs.graphml import read_graphml

        return read_graphml
    if header := braces.header_type(text):
        return dot.read_dot if header in ("digraph", "graph") else dagitty.read_dagitty
    if _GML.match(text):
        from pybridge.io.graphs.gml import read_gml

        return read_gml
    return tetrad.read_tetrad if tetrad.is_tetrad(text) else None
