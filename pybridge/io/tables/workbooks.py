"""The table in an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import re
from typing import Any

from pybridge.errors import listing
from pybridge.io.files import Unreadable
from pybridge.io.tables.sheets import HEAD_RECORDS, HeaderTest, Sheet, as_text, find_table
from pybridge.remedies import Code

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_CELLS = 50_000_000
MAX_UNPACKED_BYTES = 2_000_000_000
_TYPED_NUMBER = re.compile(r"\s*[-+−]?\d[\d ]*[.,][\d.,]+\s*")
_EITHER_MARK = re.compile(r"[-+−]?[1-9]\d?\d?[.,]\d\d\d")
_DECIMAL = re.compile(r"^[^,]*,\d+$|^[^.]*\.\d+$")  # the last mark stands only once


def find_in_workbook(
    raw: bytes, sheet: str | None = None, is_header: HeaderTest | None = None, decimal: str | None = None
) -> Sheet:
    """Find the table on the named sheet, or else on the first visible one that holds one."""
    from zipfile import BadZipFile
    from zlib import error as BadStream

    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    has_merges = b"vnd.oasis.opendocument" not in raw[:200]  # calamine reads none from OpenDocument

    def table_on(page: Any, rows: int | None = None) -> Sheet:
        cells = page.to_python(nrows=rows)
        if has_merges:
            _fill_merged(cells, page)
        mark = decimal or _decimal_mark(cells)
        if mark == ",":  # the true numbers are written as those that were typed as text
            cells = [[str(v).replace(".", ",") if type(v) is float and v % 1 else v for v in row] for row in cells]
        return find_table(as_text(cells), ",", is_header)._replace(decimal=mark)

    try:
        _check_size(raw)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if sheet is not None and sheet not in book.sheet_names:
            raise Unreadable(f"It has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names)}.")
        names = [sheet] if sheet else [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        pages = [page for name in names if (page := book.get_sheet_by_name(name, load_merged_cells=has_merges)).height]
    except (CalamineError, BadZipFile, BadStream, NotImplementedError, RuntimeError, EOFError) as error:
        raise Unreadable(f"It is not a workbook that can be opened ({error}). Save it again, or as CSV.") from None
    tables = [page for page in pages if page.height > 1 and page.width > 1] or pages
    if not tables:
        raise Unreadable("It is empty.")
    found = table_on(tables[0])
    for other in tables[1:]:
        if table_on(other, HEAD_RECORDS).names == found.names:
            raise Unreadable(
                f"The sheets {tables[0].name!r} and {other.name!r} have the same columns. "
                "Keep one in the file; for data, ",
                Code("read_table(path, sheet=...)", "readxl::read_excel(path, sheet = ...)"),
                " also chooses.",
            )
    return found


def _fill_merged(cells: list[list[Any]], page: Any) -> None:
    """A cell that spans several rows of one column holds its value in each."""
    first_row, first_column = page.start
    for (top, left), (bottom, right) in page.merged_cell_ranges:
        rows, column = cells[top - first_row : bottom - first_row + 1], left - first_column
        if left == right and top >= first_row and rows and 0 <= column < len(rows[0]):
            for row in rows[1:]:
                row[column] = rows[0][column]


def _decimal_mark(cells: list[list[Any]]) -> str:
    """The mark in numbers that were typed as text. True numbers have none, and so tell nothing about it."""
    typed = [v.strip() for row in cells for v in row if type(v) is str and _TYPED_NUMBER.fullmatch(v)]
    marks = {
        re.findall("[.,]", text)[-1] for text in typed if not _EITHER_MARK.fullmatch(text) and _DECIMAL.search(text)
    }
    for text in typed if not marks else ():
        if "," in text and _EITHER_MARK.fullmatch(text):
            raise Unreadable(
                f"The cell {text!r} is text, whose comma may be a decimal mark or may group thousands. "
                "Make it a number, or use ",
                Code("read_table(path, decimal=...)", "read_data(path, decimal = ...)"),
                ".",
            )
    return "," if "," in marks else "."


def _check_size(raw: bytes) -> None:
    """A sheet is held as a full rectangle, so one stray cell far from the table could exhaust the memory."""
    from zipfile import ZipFile

    if not raw.startswith(b"PK"):
        return
    with ZipFile(io.BytesIO(raw)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"It unpacks to more than {MAX_UNPACKED_BYTES // 10**6:,} MB. Save it as CSV or Parquet.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                xml = archive.read(name)
                # Only columns from AA on can make a sheet too large. An empty cell closes its own tag.
                letters = set(re.findall(rb' r="([A-Z]{2,3})\d++"[^>/]*+>', xml))
                width = max((sum((c - 64) * 26**k for k, c in enumerate(name[::-1])) for name in letters), default=0)
                rows = re.findall(rb' r="[A-Z]++(\d{4,10})"[^>/]*+>', xml) if width else []
                if width * max(map(int, set(rows)), default=0) > MAX_CELLS:
                    raise Unreadable(f"A sheet spans more than {MAX_CELLS:,} cells. Clear those far from the table.")
