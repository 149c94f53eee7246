"""Tables saved as files: delimited text, workbooks, Parquet and the formats of statistical programs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pybridge.data.missing_codes import MissingCodes, NaValues
from pybridge.data.variables import level_text
from pybridge.errors import DataError, require_option
from pybridge.io.files import MAX_TABLE_BYTES, FilePath, Unreadable, as_utf8, read_bytes, suffix_of
from pybridge.io.tables.cleaning import cleaned
from pybridge.io.tables.r_files import R_FILES, read_r_file
from pybridge.io.tables.sheets import Sheet, find_table
from pybridge.io.tables.statistical_files import STATISTICAL, read_statistical_file
from pybridge.io.tables.stored_types import stored_categories, without_accidental_order
from pybridge.io.tables.workbooks import WORKBOOKS, find_in_workbook

_OTHER_PROGRAMS = (".feather", ".json", ".pkl", ".zip", ".sas7bcat")


def read_table(
    path: FilePath,
    *,
    text: bool | str | Iterable[str] = False,
    decimal: str | None = None,
    sheet: str | None = None,
    na_values: NaValues = None,
) -> pd.DataFrame:
    """Read a delimited file, a workbook, or a Parquet, Stata, SPSS, SAS or R file, as people save them.

    The separator, decimal mark, header row and spellings of a missing value are found from the
    file; where it is ambiguous, a `DataError` says why. Row names become the index, and repeated
    column names stay as they are. Value labels give categories, and declared missing codes give gaps.

    Parameters
    ----------
    path : str or path-like
        The file. Delimited text may be compressed as .gz, .bz2 or .xz.
    text : bool, str or list of str, default False
        The columns to keep as written, such as ids, or True for all.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it open.
    sheet : str, optional
        The sheet of a workbook that holds the table.
    na_values : number, str, list or dict, optional
        Codes for a missing value: in all columns, or by column as in `{"age": [98, 99]}`.

    Returns
    -------
    pandas.DataFrame
        One row for each observation.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pybridge as pb
    >>> _ = Path("doses.csv").write_text("id;dose\\n007;1,5\\n008;2,25\\n")
    >>> pb.read_table("doses.csv", text="id")
        id  dose
    0  007  1.50
    1  008  2.25
    """
    require_option("decimal", decimal, (None, ".", ","))
    wanted = text if isinstance(text, bool) else [text] if isinstance(text, str) else list(text)
    codes = MissingCodes.read(na_values)
    frame, varied = load_table(path, wanted, decimal, sheet)
    if not (codes.by_column or varied):
        return frame
    return cleaned(frame, codes, _text_positions(list(map(str, frame.columns)), wanted), varied)


def load_table(
    path: FilePath, text: bool | list[str], decimal: str | None = None, sheet: str | None = None
) -> tuple[pd.DataFrame, list[int]]:
    """Read a file, and list the columns of text that spell a word in several ways, which are left as they are."""
    suffix = suffix_of(path)
    try:
        if suffix in _OTHER_PROGRAMS:
            raise Unreadable(f"{suffix} files are not read. Save it as CSV or Parquet, or pass it as a data frame.")
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, text), []
        if suffix in STATISTICAL or suffix in R_FILES:
            frame = read_r_file(path) if suffix in R_FILES else read_statistical_file(path)
            for i in _text_positions(list(frame.columns), text):
                frame.isetitem(i, frame.iloc[:, i].astype(object).map(level_text, na_action="ignore"))  # type: ignore[arg-type]
            return frame, []
        raw = read_bytes(path, MAX_TABLE_BYTES)
        found = find_in_workbook(raw, sheet, decimal=decimal) if suffix in WORKBOOKS else find_table(as_utf8(raw))
        return _frame(found, text, decimal)
    except Unreadable as error:
        raise DataError(f"Cannot read {os.fspath(path)!r}: ", error.message) from None


def _text_positions(names: Sequence[str], text: bool | list[str]) -> set[int]:
    """Where the text columns stand. Row names are ids too, whenever any column is."""
    if isinstance(text, bool):
        return set(range(len(names) * text))
    folded = {name.casefold() for name in text if name not in names}
    return {
        i for i, name in enumerate(names) if name in text or name.casefold() in folded or (text and not name and not i)
    }


def _frame(sheet: Sheet, text: bool | list[str], decimal: str | None) -> tuple[pd.DataFrame, list[int]]:
    import pyarrow as pa

    from pybridge.io.tables.delimited import read_columns

    columns, varied = read_columns(sheet, _text_positions(sheet.names, text), decimal)
    kept = [i for i, column in enumerate(columns) if sheet.names[i] or column.null_count < len(column)]
    row_names = columns[kept.pop(0)].to_pandas() if kept and kept[0] == 0 and not sheet.names[0] else None
    index, names = None if row_names is None else pd.Index(row_names).rename(None), [sheet.names[i] for i in kept]
    types = {columns[i].type.id for i in kept}
    if types == {pa.float64().id}:  # one block, without the cost that Arrow's conversion has for each column
        parts = [part for i in kept for part in getattr(columns[i], "chunks", [columns[i]])]
        values = np.require(pa.chunked_array(parts, pa.float64()).to_numpy(), requirements="W")
        frame = pd.DataFrame(values.reshape(len(kept), -1).T, index, names, copy=False)
    else:
        frame = pa.table([columns[i] for i in kept], list(map(str, kept))).to_pandas(use_threads=False)
        frame.columns = pd.Index(names)
        if index is not None:
            frame = frame.set_axis(index) if kept else pd.DataFrame(index=index)
    return frame, [place for place, i in enumerate(kept) if i in varied]


def _read_parquet(path: FilePath, text: bool | list[str]) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = without_accidental_order(pq.read_table(Path(path).expanduser()))
        frame: pd.DataFrame = table.to_pandas()
        frame = frame.astype(dict.fromkeys(stored_categories(table.schema).intersection(frame.columns), "category"))
        for i in _text_positions(list(map(str, frame.columns)), text):
            name = frame.columns[i]
            frame[name] = table[str(name)].cast(pa.string()).to_pandas().array
    except (OSError, pa.ArrowException) as error:
        raise Unreadable(f"It is not a Parquet file that can be opened ({error}).") from None
    return frame
