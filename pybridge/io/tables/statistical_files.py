"""The files of Stata, SPSS and SAS, with their value labels and missing codes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from pybridge.data.value_labels import apply_labels, attach
from pybridge.io.files import MAX_TABLE_BYTES, FilePath, Unreadable, read_bytes, suffix_of

STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


def read_statistical_file(path: FilePath) -> pd.DataFrame:
    """Read the file. Stata's .a to .z and SAS's special missing values are gaps like any other."""
    from io import BytesIO

    import pyreadstat

    kind = STATISTICAL[suffix_of(path)]
    raw = read_bytes(path, MAX_TABLE_BYTES)
    try:
        # SPSS's codes are blanked below, so that the result can name them.
        frame, about = getattr(pyreadstat, f"read_{kind}")(
            BytesIO(raw), **({"user_missing": True} if kind == "sav" else {})
        )
        labels = about.variable_value_labels
        if catalog := _catalog(Path(path).expanduser()) if kind in ("sas7bdat", "xport") else None:
            formats = pyreadstat.read_sas7bcat(str(catalog))[1].value_labels
            labels = {name: formats[key] for name, key in about.variable_to_label.items() if key in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise Unreadable(f"It is not a {suffix_of(path)} file that can be opened ({error}). Save it again.") from None

    columns: dict[str, Any] = {}
    declared = {}
    for name, column in frame.items():
        ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, ())]
        kind_of_values = pd.api.types.infer_dtype(column)
        if kind_of_values in ("integer", "empty") and column.dtype == object:  # Stata's integers with gaps
            column = column.astype(float)
        columns[name] = column
        if (ranges or name in labels) and kind_of_values in ("integer", "floating", "string"):
            text = kind_of_values == "string"
            own = {code: label for code, label in labels.get(name, {}).items() if isinstance(code, str) == text}
            columns[name], declared[name] = apply_labels(column, own, ranges=ranges)
    return attach(pd.DataFrame(columns), declared)


def _catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    candidates = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next((candidate for candidate in candidates if candidate.is_file()), None)
