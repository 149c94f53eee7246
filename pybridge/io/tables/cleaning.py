"""A table that was just read, with its missing codes blanked and its spellings merged as an estimator would."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pybridge.data.columns import Labels, read_column, without_codes
from pybridge.data.levels import Seen, interpret
from pybridge.data.missing_codes import Code, MissingCodes
from pybridge.data.sources import PandasSource
from pybridge.data.spellings import merged_spellings
from pybridge.data.value_labels import Declared, attach
from pybridge.errors import DataError


def cleaned(frame: pd.DataFrame, codes: MissingCodes, verbatim: Container[int], varied: Iterable[int]) -> pd.DataFrame:
    """Change `frame` in place. Merged spellings are recorded in its `attrs`, for results to report."""
    declared: dict[str, Declared] = {}
    if codes.by_column:
        source = PandasSource(frame)
        source.require(codes.named)
        declared |= source.declared
        for i, name in enumerate(map(str, frame.columns)):
            if own := codes.by_column.get(name) if i in verbatim else codes.of(name):
                column = _blanked(frame.iloc[:, i], name, source.about(name).with_synonyms(own), i in verbatim)
                frame.isetitem(i, column)
    for i in varied:
        if (name := str(frame.columns[i])) not in codes.literal:
            column = frame.iloc[:, i]
            groups = merged_spellings({word: n for word, n in column.value_counts().items() if isinstance(word, str)})
            frame.isetitem(i, column.replace({word: group[0] for group in groups for word in group[1:]}).array)
            declared[name] = Declared(spellings=groups)
    return attach(frame, declared)


def _blanked(column: pd.Series[Any], name: str, codes: frozenset[Code], verbatim: bool) -> Any:
    """Without its codes, a column of text may turn out to hold numbers."""
    read = without_codes(read_column(column, name), codes)
    missing = read.codes < 0 if isinstance(read, Labels) else np.isnan(read)
    if not (missing & column.notna()).any():
        return column
    if isinstance(read, Labels) and read.declared:
        return column.mask(missing).cat.remove_unused_categories()
    if isinstance(read, Labels) and not verbatim:
        try:
            meaning = interpret(name, Seen.of(read), as_labels=False, literal=False, merged=())
        except DataError:  # it is raised again if the column is used
            return column.mask(missing)
        if meaning.levels is None and not meaning.dates:
            return meaning.apply(read)
    return column.mask(missing)
