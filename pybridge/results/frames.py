"""A result table as text for a terminal. It stays quick for a million rows, which `to_string` does not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pybridge.graph.names import quoted
from pybridge.results.printing import number

if TYPE_CHECKING:
    import pandas as pd


def annotated(frame: pd.DataFrame, diagnostics: Mapping[str, Any], **facts: Any) -> pd.DataFrame:
    """Fill `frame.attrs`. pandas copies them at every step, so continuous variables go unlisted."""
    variables = {name: kind for name, kind in diagnostics.get("variables", {}).items() if kind != "continuous"}
    frame.attrs.update({**diagnostics, **facts, "variables": variables})
    return frame


def text(frame: pd.DataFrame) -> str:
    """Align numbers to the right and words to the left."""
    columns = []
    for name, column in frame.items():
        kind = column.dtype.kind
        cells = [str(name), *map(number if kind == "f" else str, column.tolist())]
        cells = [cell if cell.isprintable() else quoted(cell) for cell in cells]
        width, pad = max(map(len, cells)), str.rjust if kind in "fi" else str.ljust
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns))


def footer(frame: pd.DataFrame) -> str:
    """Say how many rows were used and dropped, and how the discrete variables were read."""
    facts = [f"n = {frame.attrs['n']:,.0f}"]
    if dropped := frame.attrs["dropped_rows"]:
        facts.append(f"{dropped:,} row{'s' * (dropped > 1)} with missing values dropped")
    facts += [f"{quoted(name)} is {kind}" for name, kind in frame.attrs["variables"].items()]
    return "; ".join(facts)
