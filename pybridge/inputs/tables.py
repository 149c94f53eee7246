"""Tables saved as files."""

from __future__ import annotations

import os

import pandas as pd

from pybridge.errors import DataError


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a CSV file."""
    try:
        return pd.read_csv(path)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {os.fspath(path)!r}: {error}") from None
