"""Where the table stands in a delimited text: its separator, its header and its body."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

from pybridge.io.files import Unreadable

HeaderTest = Callable[[list[str]], object]
HEAD_RECORDS = 60
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n|\Z)")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")


class Record(NamedTuple):
    """One row of cells, with its first line's number, the place where it ends, and how many cells are not empty."""

    cells: list[str]
    line: int
    end: int
    filled: int

    @property
    def has_numbers(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.cells))


class Sheet(NamedTuple):
    """A table in UTF-8 `text`. `names` starts with "" if the rows have names, and `head` holds the first rows."""

    text: bytes
    separator: str
    header: Record
    names: list[str]
    head: list[Record]
    decimal: str | None = None

    def body(self) -> Iterator[Record]:
        """The rows below the header that are not empty."""
        return (row for row in records(self.text, self.separator) if row.end > self.header.end and row.filled)

    def uneven(self, row: Record) -> Unreadable:
        """The error for a row with too few or too many cells."""
        return Unreadable(
            f"Line {row.line} has {len(row.cells)} cell{'s' * (len(row.cells) != 1)}, but the header on line "
            f"{self.header.line} has {len(self.names)}. Give each row one cell for each column, and put a value "
            f"that holds {self.separator!r} in quotes."
        )


def records(text: bytes, separator: str) -> Iterator[Record]:
    """Split `text` into rows of cells without surrounding spaces."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(text):
            end = match.end()
            yield (match[0].strip() if separator == " " else match[0]).decode()

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line, start = 1, 0
    try:
        for cells in reader:
            if end == len(text) and reader.line_num > line and text.count(b'"', start) % 2:
                raise csv.Error
            cells = list(map(str.strip, cells))
            yield Record(cells, line, end, len(cells) - cells.count(""))
            line, start = reader.line_num + 1, end
    except csv.Error:
        raise Unreadable(f"A cell on line {line} does not end. Close its quote.") from None


def find_table(text: bytes, separator: str | None = None, is_header: HeaderTest | None = None) -> Sheet:
    """Find the separator and the header, passing over titles and empty rows."""
    separator = separator or _separator(text)
    head = _without_prose(text, separator, list(_head(text, separator)))
    known = next((i for i, row in enumerate(head) if is_header and is_header(row.cells)), None)
    at = _header_position(head) if known is None else known
    header, rows = head[at], [row for row in head[at + 1 :] if row.filled]
    names = header.cells.copy()
    names[0] = names[0].removeprefix("# ")  # as numpy writes it
    widths = Counter(len(row.cells) for row in rows if row.filled > 1)
    if set(widths) == {len(names) + 1}:
        # R's write.table leaves out the header of the row names; other programs end each row with a separator.
        if not any(row.cells[-1] for row in rows if row.filled > 1):
            names.append("")
        elif _are_row_names([row.cells[0] for row in rows], separator):
            names.insert(0, "")
    elif not names[-1] and set(widths) == {len(names) - 1}:
        names.pop()
    if names[0] == "Unnamed: 0":
        names[0] = ""
    return Sheet(text, separator, header, names, rows)


def _without_prose(text: bytes, separator: str, head: list[Record]) -> list[Record]:
    """Drop titles that commas cut into cells. They have a space after each comma, unlike the header below them."""
    for at, (row, below) in enumerate(pairwise(head[:6])):
        line = text[head[at - 1].end if at else 0 : row.end]
        if line.count(separator.encode()) != line.count(f"{separator} ".encode()):
            is_header = len(set(row.cells)) == row.filled == len(below.cells) and not row.has_numbers
            return head[at:] if is_header and below.has_numbers else head
    return head


def _are_row_names(cells: list[str], separator: str) -> bool:
    """Row names differ. Between commas, numbers must also rise, or they may be halves of decimal numbers."""
    if separator == "," and all(cell.lstrip("-").isdecimal() and len(cell) < 20 for cell in cells):
        with suppress(ValueError):
            return all(int(a) < int(b) for a, b in pairwise(cells))
    return len(set(cells)) == len(cells)


def _head(text: bytes, separator: str) -> Iterator[Record]:
    """The first rows: fewer where they are very long."""
    for count, row in enumerate(islice(records(text, separator), HEAD_RECORDS)):
        yield row
        if count > 5 and row.end > 50_000:
            return


def _separator(text: bytes) -> str:
    """The separator that cuts the most lines into equally many cells. Commas lose a tie: they may be decimal."""
    if stated := re.match(rb'"?sep=([\t;|, :])"?[\r\n]', text):
        return stated[1].decode()
    present = [separator for separator in "\t;|, " if separator.encode() in text[:20_000]]
    if present in ([], [","]):
        return ","
    scores = {separator: _agreement(text, separator) for separator in present}
    return max(scores, key=scores.__getitem__) if max(scores.values()) > 0 else ","


def _agreement(text: bytes, separator: str) -> float:
    widths: list[int] = []
    with suppress(Unreadable):
        widths.extend(len(row.cells) for row in _head(text, separator) if row.filled)
    width, count = max(Counter(w for w in widths if w > 1).items(), key=lambda item: item[1], default=(0, 0))
    count += width > 2 and widths[0] == width - 1 and separator != ","  # the header of rows with names
    # Spaces also stand inside names and titles, so they must do clearly better.
    return 0.7 * count - 0.5 if separator == " " else count


def _header_position(head: Sequence[Record]) -> int:
    most = max((row.filled for row in head), default=0)
    if not most:
        raise Unreadable("It is empty.")
    wide = [i for i, row in enumerate(head) if row.filled > most / 2 and row.cells[0] != "sep="]
    wide = [i for i in wide if not head[i].cells[0].startswith("#")] if _has_comments(head) else wide
    if not wide:
        raise Unreadable("It has no row of column names.")
    for at, below in pairwise(wide[1:7]):
        # Words above numbers are the header if an empty row, or a row of group names, comes before them.
        upper, row, first = head[at - 1], head[at], head[wide[0]]
        if first.filled == most and not first.has_numbers and any(r.has_numbers for r in head[wide[0] : at]):
            break  # the data have begun
        groups = at - 1 == wide[0] and len(set(upper.cells[1:]) - {""}) < len(set(row.cells[1:]) - {""})
        distinct = len(set(row.cells) - {""}) == row.filled >= most - 1
        if distinct and not row.has_numbers and head[below].has_numbers and (groups or not upper.filled):
            return at
    return wide[0]


def _has_comments(head: Sequence[Record]) -> bool:
    """Whether lines that start with # stand above the header, as opposed to being the header."""
    first = next((row for row in head if row.filled and not row.cells[0].startswith("#")), None)
    return first is not None and not first.has_numbers and first.line > 1 and head[0].cells[:1] not in (["#"], [])


def as_text(rows: Iterable[Iterable[Any]], separator: str = ",") -> bytes:
    """Write rows as delimited text. Whole numbers, which a workbook holds as floats, lose their ".0"."""
    text = io.StringIO()
    whole = ([int(v) if isinstance(v, float) and v.is_integer() and abs(v) < 1e15 else v for v in row] for row in rows)
    csv.writer(text, delimiter=separator).writerows(whole)
    return text.getvalue().encode()
