"""Edge lists and adjacency matrices in a delimited file or a workbook."""

from __future__ import annotations

import re
from collections.abc import Sequence
from unicodedata import normalize

from pybridge.data.spellings import lookalikes
from pybridge.errors import GraphError, listing
from pybridge.graph.attributes import add_edge, is_type, plain_key, table_types
from pybridge.graph.core import Graph
from pybridge.graph.dashes import DrawnEdge, line_styles, question_dashes
from pybridge.graph.text import Statements
from pybridge.io.graphs.meaning import make_graph
from pybridge.io.tables.sheets import Record, Sheet, records

MAX_MATRIX_NODES = 5_000
_ENDS = (
    *(("from", "to"), ("source", "target"), ("parent", "child"), ("cause", "effect"), ("tail", "head")),
    *(("src", "dst"), ("fromnode", "tonode"), ("sourcenode", "targetnode"), ("node1", "node2"), ("v", "w")),
)
_ENTRIES = {"": 0.0, "0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0}


def end_columns(names: Sequence[str]) -> tuple[int, int] | None:
    """Where an edge list with this header has the two ends of each edge."""
    keys = [plain_key(name) for name in names]
    return next(((keys.index(a), keys.index(b)) for a, b in _ENDS if a in keys and b in keys), None)


def is_header(names: Sequence[str]) -> bool:
    """Whether this row can only be an edge list's header."""
    return any({a, b} <= set(map(plain_key, names)) for a, b in _ENDS[:2])


def read_sheet(sheet: Sheet, kind: str | None, convention: str | None) -> Graph:
    """Read an edge list, or a square table of numbers as an adjacency matrix."""
    rows = [row for row in sheet.body() if not (row.filled == 1 and row.cells[0].startswith("#"))]
    if (
        len(sheet.names) > 2
        and not sheet.names[-1]
        and not any(row.cells[len(sheet.names) - 1 :] > [""] for row in rows)
    ):
        sheet = sheet._replace(names=sheet.names[:-1])  # each row ends with a separator
        rows = [row._replace(cells=row.cells[: len(sheet.names)]) for row in rows]
    ends, size = end_columns(sheet.names), len(rows)
    numeric = all(_entry(cell) is not None for row in rows[:3] for cell in row.cells[1:])
    binary = size > 1 and all(_entry(cell) in (0, 1) for row in rows[:3] for cell in row.cells[-size:])
    if size and len(sheet.names) - size in (0, 1) and (binary or (numeric and ends is None)):
        return _read_matrix(sheet, rows, kind, convention)
    if ends and not is_header(sheet.names) and any(sheet.names[i] in row.cells for row in rows for i in ends):
        ends = None  # "parent,child" is then an edge itself
    if ends is None and numeric and len(sheet.names) > 3:
        raise GraphError(
            f"The table has {len(sheet.names)} columns and {len(rows)} rows below its header. An adjacency matrix "
            "is square with the nodes' names in its first row, and an edge list has the columns 'from' and 'to'."
        )
    if ends is None:
        ends, rows = _ends_without_header(sheet, rows), [sheet.header, *rows]
    else:
        rows = [row for row in rows if row.cells != sheet.names]
    said = _read_edges(sheet, rows, *ends)
    _check_spellings(said)
    said.join_opposite_arrows(kind)
    return make_graph(said, kind)


def _ends_without_header(sheet: Sheet, rows: list[Record]) -> tuple[int, int]:
    """The first row is an edge too if one of its names comes again."""
    first = sheet.names
    ends = (0, 2) if len(first) == 3 and is_type(first[1]) else (0, 1)
    plain = len(first) == 2 or (len(first) == 3 and any(map(is_type, first)))
    on_top = next(row for row in records(sheet.text, sheet.separator) if row.filled) == sheet.header
    if plain and on_top and all(first) and any(first[i] in row.cells for row in rows for i in ends):
        return ends
    raise GraphError(
        f"The table starts with {listing([name[:30] for name in first])}. Put the header 'from' and 'to' above an "
        "edge list; an adjacency matrix is square, with the nodes' names in its first row."
    )


def _read_edges(sheet: Sheet, rows: list[Record], tail: int, head: int) -> Statements:
    width, keys = len(sheet.names), [plain_key(name) for name in sheet.names]
    if keys.count(keys[tail]) > 1 or keys.count(keys[head]) > 1:
        raise GraphError(f"The edge list has several columns {sheet.names[tail]!r} or {sheet.names[head]!r}. Keep one.")
    others = [i for i in range(width) if i not in (tail, head)]
    columns = [(sheet.names[i], ["".join(row.cells[i : i + 1]) for row in rows]) for i in others]
    # A program that took numbered nodes for decimal numbers wrote each with ".0".
    floats = [i for i in (tail, head) if all(re.fullmatch(r"(\d+\.0)?", "".join(row.cells[i : i + 1])) for row in rows)]
    said, spelling = Statements(), dict[str, str]()  # an accent can be one character or two
    drawn: list[DrawnEdge] = []
    for row, written, style in zip(rows, table_types(columns, len(rows)), line_styles(columns, len(rows))):
        lone = len(row.cells) == 1 and tail == 0 and re.fullmatch(r"[\w.]+", row.cells[0])
        cells = row.cells + [""] * (width - 1) if lone else row.cells
        if len(cells) < width or any(cells[width:]):
            raise sheet.uneven(row)
        a, b = (cells[i].removesuffix(".0") if i in floats else cells[i] for i in (tail, head))
        a, b = (spelling.setdefault(normalize("NFC", name), name) for name in (a, b))
        if a and b:
            add_edge(said, a, "->" if written is None else written, b)
            drawn.append((a, written or "->", b, style))
        elif a and not written and not re.fullmatch(r"(?i)(grand )?total:?|sum", a):
            said.nodes.append(a)
        else:
            raise GraphError(f"The edge on line {row.line} lacks one of its ends. Name it, or remove the row.")
    question_dashes(said, drawn)
    return said


def _check_spellings(said: Statements) -> None:
    """A name typed in two ways would cut the graph apart, unless an edge shows that they are two nodes."""
    pairs = {(a, b) for a, _, b in said.edges()}
    for a, b, *_ in lookalikes(sorted({name for pair in pairs for name in pair})):
        if (a, b) not in pairs and (b, a) not in pairs:
            raise GraphError(
                f"The edge list has both {a[:50]!a} and {b[:50]!a}. If they are one node, spell it one way; "
                "if they are two, rename one or write the graph as text."
            )


def _entry(cell: str) -> float | None:
    try:
        return _ENTRIES[cell] if cell in _ENTRIES else float(cell.replace(",", "."))
    except ValueError:
        return _ENTRIES.get(cell.lower())


def _read_matrix(sheet: Sheet, rows: list[Record], kind: str | None, convention: str | None) -> Graph:
    import pandas as pd

    size, width = len(rows), len(sheet.names)
    if size > MAX_MATRIX_NODES:
        raise GraphError(f"A matrix in a file may have at most {MAX_MATRIX_NODES:,} nodes. Save an edge list.")
    if all(name in ("0", "1") for name in sheet.names) and width > size:
        raise GraphError("The matrix has no names. Put the nodes' names in a row above it.")
    names, values = sheet.names[-size:], []
    for row in rows:
        if len(row.cells) != width:
            raise sheet.uneven(row)
        values.append([_entry(cell) for cell in row.cells[-size:]])
        if None in values[-1]:
            word = row.cells[-size:][values[-1].index(None)]
            raise GraphError(f"Line {row.line} of the matrix holds {word[:30]!r}. Its entries are 0 and 1.")
    row_names = [row.cells[0] for row in rows] if width > size else names
    numbered = any(row_names == [str(i + first) for i in range(size)] for first in (0, 1))
    index = names if numbered and set(row_names) != set(names) else row_names
    return Graph.from_adjacency(pd.DataFrame(values, index, names, dtype=float), convention, kind=kind)
