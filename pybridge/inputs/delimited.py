"""The body of a delimited table, read into Arrow columns."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pybridge.inputs import cells
from pybridge.inputs.cells import Cells
from pybridge.inputs.files import Unreadable
from pybridge.inputs.sheets import Sheet, as_text, records

_SUMMARY = re.compile(r"(grand )?totals?|sum|summe|gesamt|mean|average|mittelwert|moyenne", re.IGNORECASE)


def read_columns(sheet: Sheet, verbatim: Collection[int], decimal: str | None) -> list[Cells]:
    """Return one column for each of the sheet's names. Those at the positions `verbatim` stay text."""
    table = _without_summary(_without_empty_rows(_parse(sheet, verbatim, decimal)))
    columns: list[Cells] = table.columns
    marks = {i: cells.decimal_marks(c) for i, c in enumerate(columns) if c.type == pa.string() and i not in verbatim}
    # 1,234 and 1.234 mean what the file's other numbers show. Where none does, they stay text.
    shown = {mark for mark in marks.values() if len(mark) == 1} | {"." for c in columns if c.type == pa.float64()}
    usual = decimal or (shown.pop() if len(shown) == 1 else None)
    for i, fitting in marks.items():
        column = columns[i]
        if len(fitting) == 2 and usual:
            fitting = usual
        elif len(fitting) == 2:
            open_question = cells.is_ambiguous(column, ",") or (
                sheet.separator == ";" and cells.is_ambiguous(column, ".")
            )
            if open_question:
                raise Unreadable(
                    f"The column {sheet.names[i]!r} holds numbers such as {_example(column)!r}, whose mark may be a "
                    "decimal mark or may group thousands. Save the file without thousands separators, or use "
                    "read_table(path, decimal=...)."
                )
        columns[i] = cells.as_numbers(column, fitting[0]) if fitting else cells.as_words(column)
    for i in verbatim:
        columns[i] = cells.trimmed(columns[i])
    return columns


def _example(column: Cells) -> str:
    return str(column.filter(pc.match_substring_regex(column, "[.,]"))[0].as_py())


def _parse(sheet: Sheet, verbatim: Collection[int], decimal: str | None) -> pa.Table:
    separator, keys = sheet.separator, [str(i) for i in range(len(sheet.names))]
    body = sheet.text[sheet.header.end :]
    sample = body[: sheet.head[-1].end - sheet.header.end] if sheet.head else ""
    if separator == " " or f'{separator} "' in sample:
        body = sample = as_text((row.cells for row in sheet.body()), separator)
    raw = pa.py_buffer(body.encode() if body.strip() else b"\n")
    faults: list[str] = []
    notes: list[int] = []

    def judge(row: Any) -> str:
        """Pass over empty rows, comments and notes; any other row of the wrong length has shifted cells."""
        filled = next(records(row.text, separator)).filled if len(row.text) < 10_000 else 2
        if filled and not row.text.startswith(("#", "```")):
            if row.actual_columns > 1 or "\n" in row.text:
                faults.append(row.text)
                return "error"
            notes.append(row.text)
        return "skip"

    def read(**conversion: Any) -> pa.Table:
        block = max(1 << 22, 20 * len(sample[:2_000_000]))
        return csv.read_csv(
            raw,
            csv.ReadOptions(column_names=keys, use_threads=False, block_size=block),
            csv.ParseOptions(delimiter=separator, newlines_in_values='"' in body, invalid_row_handler=judge),
            csv.ConvertOptions(strings_can_be_null=True, true_values=[], false_values=[], **conversion),
        )

    # R quotes a category "NA" and not a missing value. That tells nothing in a file that quotes every cell.
    all_quoted = bool(re.fullmatch(rf'(?:"[^"]*+"(?:{re.escape(separator)}|\s*+))*+', sample))
    points_in_doubt = decimal == "," or (decimal is None and _may_group_by_points(sheet))
    try:
        table = read(
            null_values=cells.MISSING,
            quoted_strings_can_be_null=all_quoted,
            column_types={key: pa.string() for key in keys} if points_in_doubt else None,
        )
        columns = dict(zip(keys, table.columns))
        as_written = [key for i, (key, c) in enumerate(columns.items()) if i in verbatim or not _keeps_its_text(c)]
        if as_written:
            again = read(null_values=[""], include_columns=as_written, column_types=dict.fromkeys(keys, pa.string()))
            for key in as_written:
                text = again[key]
                columns[key] = text if int(key) in verbatim else pc.if_else(columns[key].is_null(), None, text)
    except pa.ArrowInvalid as error:
        raise (_uneven_row(sheet) if faults else Unreadable(f"{error}.")) from None
    ending = body[-10_000:].split()
    if any(note.split() != ending[-len(note.split()) :] and note not in body[-2_000:] for note in notes):
        raise _uneven_row(sheet)
    last = columns[keys[-1]]
    if len(last) and last.type == pa.string() and "\n" in (last[-1].as_py() or "") and body.count('"') % 2:
        raise Unreadable(f"The quote before {last[-1].as_py()[:30]!r} is never closed. Close or remove it.")
    return pa.table(columns)


def _may_group_by_points(sheet: Sheet) -> bool:
    """Whether 1.234 may be a thousand: the locale may use decimal commas, and no number shows otherwise."""
    values = [cell for row in sheet.head for cell in row.cells] if sheet.separator != "," else []
    if any(re.fullmatch(r"-?[\d.]+,\d+", value) for value in values):
        return True
    pointed = [value for value in values if re.fullmatch(r"-?\d*\.\d+", value)]
    return sheet.separator == ";" and all(re.fullmatch(r"-?[1-9]\d?\d?\.\d\d\d", value) for value in pointed)


def _keeps_its_text(column: Cells) -> bool:
    """Whether Arrow's guess lost nothing: it would rewrite dates, and round very long ids."""
    if column.type == pa.float64():
        first = column[0].as_py()
        return first is None or not 2**63 <= abs(first) < 1e40
    return bool(column.type in (pa.int64(), pa.string(), pa.null()))


def _uneven_row(sheet: Sheet) -> Unreadable:
    width = len(sheet.names)
    uneven = (row for row in sheet.body() if len(row.cells) != width and not row.cells[0].startswith("#"))
    row = next(uneven, sheet.header)
    return Unreadable(
        f"Line {row.line} has {len(row.cells)} cell{'s' * (len(row.cells) != 1)}, but the header on line "
        f"{sheet.header.line} has {width}. Give each row one cell for each column, and put a value that "
        f"holds {sheet.separator!r} in quotes."
    )


def _without_empty_rows(table: pa.Table) -> pa.Table:
    blanks = []
    for column in table.itercolumns():
        blanks.append((cells.trimmed(column) if column.type == pa.string() else column).is_null())
        if not pc.any(blanks[-1]).as_py():
            return table
    return table.filter(pc.invert(reduce(pc.and_, blanks)))


def _without_summary(table: pa.Table) -> pa.Table:
    """Drop a last row of totals, and refuse one that only looks like it."""
    for column in table.columns[:3] if len(table) > 2 else ():
        word = column[-1].as_py()
        if (
            isinstance(word, str)
            and _SUMMARY.fullmatch(word.strip(" :"))
            and column.index(word).as_py() == len(table) - 1
        ):
            raise Unreadable(f"Its last row, {word!r}, seems to sum up the others. Remove that row, or rename it.")
    return table
