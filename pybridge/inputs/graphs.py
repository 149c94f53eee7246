"""Graphs saved as files."""

from __future__ import annotations

import os
from pathlib import Path

from pybridge.graph.core import Graph


def read_graph(path: str | os.PathLike[str], kind: str | None = None, *, convention: str | None = None) -> Graph:
    """Read a graph from its text form or from a CSV edge list."""
    if Path(path).suffix.lower() == ".csv":
        import pandas as pd

        return Graph(directed=pd.read_csv(path, dtype=str)[["from", "to"]], kind=kind)
    return Graph(Path(path).read_text(encoding="utf-8-sig"), kind=kind)
