"""The body of a delimited table, read into Arrow columns."""

from __future__ import annotations

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pybridge.data.spellings import MISSING
from pybridge.io.files import Unreadable
from pybridge.io.tables import cells
from pybridge.io.tables.cells import Cells
from pybridge.io.tables.sheets import Sheet, as_text
from pybridge.remedies import Code

_FLOAT, _WHOLE, _TEXT, _NULL = (kind.id for kind in (pa.float64(), pa.int64(), pa.string(), pa.null()))
_SUMMARY = re.compile(r"(grand )?totals?|sum|summe|gesamt|mean|average|mittelwert|moyenne", re.IGNORECASE)


def read_columns(sheet: Sheet, verbatim: Collection[int], decimal: str | None) -> tuple[list[Cells], set[int]]:
    """Return one column for each of the sheet's names, and the positions of those that spell a word in several ways.

    The columns at the positions `verbatim` stay text.
    """
    decimal = sheet.decimal or decimal
    on_top = _marks_on_top(sheet)
    assumed = decimal or ("," if on_top == {","} else ".")
    body = _Body(sheet, assumed)
    columns = [body.written(i) if i in verbatim else body.guessed(i) for i in range(len(sheet.names))]
    types = [column.type.id for column in columns]
    floats = [i for i, kind in enumerate(types) if kind == _FLOAT]
    marks = {i: cells.decimal_marks(columns[i]) for i, kind in enumerate(types) if kind == _TEXT and i not in verbatim}

    # 1.234 and 1,234 mean what the file's other numbers show.
    shown = {mark for mark in marks.values() if len(mark) == 1}
    if not decimal and (shown - {assumed} or (sheet.separator == ";" and not on_top)):
        for i in floats:
            columns[i] = body.written(i)
            marks[i] = cells.decimal_marks(columns[i])
        shown = {mark for mark in marks.values() if len(mark) == 1}
    elif floats:
        shown.add(assumed)
    usual = decimal or (shown.pop() if len(shown) == 1 else None)
    varied = set()

    def converted(i: int) -> tuple[Cells, bool]:
        fitting = marks[i]
        mark = fitting if len(fitting) < 2 else usual or _only_reading(columns[i], sheet.names[i], sheet.separator)
        return (cells.as_numbers(columns[i], mark), False) if mark else cells.as_words(columns[i])

    with ThreadPoolExecutor(pa.cpu_count()) as threads:  # Arrow lets go of Python's lock
        in_threads = pa.cpu_count() > 1 and len(marks) > 1 and len(columns[0]) > 20_000
        for i, (column, respelt) in zip(marks, (threads.map if in_threads else map)(converted, marks)):
            columns[i] = column
            varied |= {i} if respelt else set()
    return [cells.trimmed(column) if i in verbatim else column for i, column in enumerate(columns)], varied


def _marks_on_top(sheet: Sheet) -> set[str]:
    """The decimal marks that the first rows leave no doubt about."""
    clear = re.compile(r"-?(?![1-9]\d?\d?[.,]\d\d\d$)\d+([.,])\d+(?:[eE][-+]?\d+)?")
    return {found[1] for row in sheet.head[:10] for cell in row.cells[:100] if (found := clear.fullmatch(cell))}


def _only_reading(column: Cells, name: str, separator: str) -> str:
    """A point is a decimal mark unless semicolons hint at another locale; a comma could be either."""
    doubtful = column.filter(pc.match_substring_regex(column, r"\d[.,]\d" if separator == ";" else r"\d,\d"))
    if len(doubtful):
        raise Unreadable(
            f"The column {name!r} holds numbers such as {doubtful[0].as_py()!r}, whose mark may be a decimal mark "
            "or may group thousands. Save the file without thousands separators, or use ",
            Code("read_table(path, decimal=...)", "read.csv(path, dec = ...)"),
            ".",
        )
    return "."


class _Body:
    """The rows of data, with the types that Arrow guesses and, when asked, as they are written."""

    def __init__(self, sheet: Sheet, decimal: str) -> None:
        self._sheet, self._keys = sheet, [str(i) for i in range(len(sheet.names))]
        separator = re.escape(sheet.separator)
        text, start = sheet.text, sheet.header.end
        top = text[start : sheet.head[-1].end].decode() if sheet.head else ""
        if sheet.separator == " " or f'{sheet.separator} "' in top:  # Arrow cannot skip such spaces
            text, start = as_text((row.cells for row in sheet.body()), sheet.separator), 0
        notes = _length_of_notes(text[max(start, len(text) - 3_000) :].decode(errors="ignore"), separator)
        # Arrow's threads abort the process if they let go of Python's memory while it exits, so they get a copy.
        body = memoryview(text)[start : len(text) - notes] or memoryview(b"\n")
        self._raw = pa.allocate_buffer(len(body))
        memoryview(self._raw).cast("B")[:] = body
        self._has_quotes = text.find(b'"', start) >= 0
        self._block = min(max(1 << 18, 100 * len(top)), 1 << 30)

        # R quotes a category "NA" and not a missing value. That tells nothing in a file that quotes every cell.
        all_quoted = bool(re.fullmatch(rf'(?:"[^"]*+"(?:{separator}|\s*+))*+', top))
        fraction = re.compile(rf"-?\d+[{decimal}]\d+")
        first = zip(self._keys, sheet.head[0].cells if sheet.head else ())
        likely: dict[str, Any] = {}
        for key, cell in first:
            if fraction.fullmatch(cell):
                likely[key] = pa.float64()
            elif cells.is_word(cell):
                likely[key] = pa.string()
        self._likely = likely
        table = self._read(
            likely, None, null_values=MISSING, quoted_strings_can_be_null=all_quoted, decimal_point=decimal
        )
        self._kept = self._data_rows(table)
        self._guessed = (table if self._kept is None else table.filter(self._kept)).columns
        self._check_last_row()

    def written(self, i: int) -> Cells:
        column = self._written.column(i)
        return column if self._kept is None else column.filter(self._kept)

    def guessed(self, i: int) -> Cells:
        """Numbers or text. Arrow would rewrite dates and round very long ids, so those stay text."""
        column = self._guessed[i]
        kind = column.type.id
        if kind == _NULL:
            return column.cast(pa.float64())
        if kind == _FLOAT:
            faithful = (
                self._keys[i] in self._likely or not len(column) or not 2**63 <= abs(column[0].as_py() or 0) < 1e40
            )
        else:
            faithful = kind in (_WHOLE, _TEXT)
        return column if faithful else pc.if_else(column.is_null(), None, self.written(i))

    @cached_property
    def _written(self) -> pa.Table:
        types = dict.fromkeys(self._keys, pa.string())
        return self._read(types, types, null_values=[""])

    def _read(self, likely: Any, certain: Any, **conversion: Any) -> pa.Table:
        """Read with the `likely` types, or else with the `certain` ones and an eye on uneven rows."""

        def attempt(judge: Any, types: Any) -> pa.Table:
            return csv.read_csv(
                self._raw,
                csv.ReadOptions(column_names=self._keys, use_threads=threads and not judge, block_size=self._block),
                csv.ParseOptions(delimiter=separator, newlines_in_values=self._has_quotes, invalid_row_handler=judge),
                csv.ConvertOptions(
                    strings_can_be_null=True,
                    check_utf8=False,
                    true_values=[],
                    false_values=[],
                    column_types=types,
                    **conversion,
                ),
            )

        separator = self._sheet.separator
        threads = pa.cpu_count() > 1 and len(self._raw) > self._block
        with suppress(pa.ArrowInvalid):
            return attempt(None, likely)
        try:
            return attempt(self._judge, certain)  # calling Python, so on one thread
        except pa.ArrowInvalid as error:
            rows = (row for row in self._sheet.body() if not row.cells[0].startswith("#"))
            uneven = next((row for row in rows if len(row.cells) != len(self._keys)), None)
            raise (self._sheet.uneven(uneven) if uneven else Unreadable(f"{str(error)[:200]}.")) from None

    def _judge(self, row: Any) -> str:
        """Pass over empty rows and comments. In any other row of the wrong length, cells may have shifted."""
        comment = row.text.startswith("#") and row.actual_columns == 1
        return "skip" if comment or not row.text.replace(self._sheet.separator, "").strip() else "error"

    def _data_rows(self, guessed: pa.Table) -> Cells | None:
        """Mark the rows that are neither empty nor the header again. None stands for all."""
        names = self._sheet.names
        suspect = None
        for column, name in zip(guessed.itercolumns(), names):
            if column.type.id == _TEXT:
                mask = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(["", name, None], pa.string()))
            elif column.null_count:
                mask = column.is_null()
            else:
                return None
            suspect = mask if suspect is None else pc.and_(suspect, mask)
            if not pc.any(suspect).as_py():
                return None
        written = [cells.trimmed(column).fill_null("") for column in self._written.columns]
        empty = reduce(pc.and_, (pc.equal(column, "") for column in written))
        header = reduce(pc.and_, map(pc.equal, written, names))
        return pc.invert(pc.or_(empty, header))

    def _check_last_row(self) -> None:
        rows = len(self._guessed[0])
        last = self._guessed[-1][-1].as_py() if rows and self._has_quotes else None
        if isinstance(last, str) and "\n" in last and bytes(self._raw).count(b'"') % 2:
            raise Unreadable(f"The quote before {last[:30]!r} is never closed. Close or remove it.")
        for column in self._guessed[:3] if rows > 2 else ():
            word = column[-1].as_py()
            if (
                isinstance(word, str)
                and _SUMMARY.fullmatch(word.strip(" :"))
                and column.index(word).as_py() == rows - 1
            ):
                raise Unreadable(f"Its last row, {word!r}, seems to sum up the others. Remove that row, or rename it.")


def _length_of_notes(text: str, separator: str) -> int:
    """The bytes after the data: below an empty row, lines that hold only a phrase in their first cell are notes."""
    end = at = len(text)
    for line in text.splitlines(keepends=True)[:0:-1]:
        at -= len(line)
        content = re.sub(rf"[\s{separator}]", " ", line).strip()
        if not content:
            end = at
        elif not re.fullmatch(rf'(?=[^{separator}]*[^\W\d]:? \w)(?:"[^"]*+"|[^{separator}]*+)[\s{separator}]*+', line):
            break
    return len(text[end:].encode())
