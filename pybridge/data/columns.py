"""One column of any table, as numbers or as labels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pybridge.data.missing_codes import Code, as_code
from pybridge.errors import DataError
from pybridge.remedies import Option

_QUANTITY = re.compile(r"\s*[<>~$€£]?\s*[-+]?[\d.,]+\s*\D{0,6}")
_R_MISSING = np.iinfo(np.int32).min  # R's integer NA, as reticulate and rpy2 pass it on
_NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


class Labels(NamedTuple):
    """A discrete column: positions in `levels`, with -1 for missing. Declared levels keep their order."""

    codes: NDArray[np.integer[Any]]
    levels: Sequence[Any]
    declared: bool


Column = NDArray[Any] | Labels


def read_column(values: Any, name: str, *, as_labels: bool = False) -> Column:
    """Return numbers (NaN for missing) or labels, without copying a plain numeric column."""
    if type(values) is np.ndarray and values.dtype == float and values.ndim == 1 and not as_labels:
        return values
    library = type(values).__module__.partition(".")[0]
    if library == "polars":
        # The order of a polars Categorical is an accident of reading; only an Enum declares one.
        values = (values.cast(str) if str(values.dtype).startswith("Categorical") else values).to_arrow()
    if library in ("polars", "pyarrow") and hasattr(values.type, "ordered"):
        coded = values.combine_chunks() if hasattr(values, "chunks") else values
        codes = coded.indices.cast("int64").fill_null(-1).to_numpy()
        places, levels = pd.factorize(coded.dictionary.to_pandas())  # a dictionary may hold repeats and nulls
        return Labels(np.append(places, -1)[codes], levels.tolist(), declared=True)
    if library in ("polars", "pyarrow"):
        plain = str(values.type) in ("double", "float") or ("int" in str(values.type)[:4] and not values.null_count)
        values = values.to_numpy(zero_copy_only=False) if plain else values.to_pandas(integer_object_nulls=True)
    elif isinstance(values, np.ma.MaskedArray) or not hasattr(values, "dtype"):
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise DataError(f"The column {name!r} is a single value. Give one value for each row.")
        values = pd.Series(values)
    if values.ndim != 1:
        raise DataError(f"The column {name!r} has {values.ndim} dimensions. Give one value for each row.")

    if values.dtype == np.int32 and len(values) and values.min() == _R_MISSING:
        values = pd.arrays.IntegerArray(np.asarray(values), np.asarray(values) == _R_MISSING)

    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_column(values.array.__arrow_array__(), name, as_labels=as_labels)
    if isinstance(dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        return Labels(categorical.codes, categorical.categories.tolist(), declared=True)
    if not as_labels:
        if dtype.kind in "fiu":
            plain = isinstance(dtype, np.dtype)
            return np.asarray(getattr(values, "values", values)) if plain else values.to_numpy(float, na_value=np.nan)
        if dtype.kind in "mMc":
            raise DataError(f"The column {name!r} has the type {dtype}. Convert it to numbers or to labels.")
        if dtype.kind == "O" and pd.api.types.infer_dtype(values) in _NUMBER_TYPES:
            return pd.Series(values).astype(object).to_numpy(float, na_value=np.nan)
    if isinstance(dtype, np.dtype) and dtype.kind in "iu" and len(values) and 0 <= values.min() <= values.max() < 256:
        return Labels(np.asarray(values, np.uint8), range(int(values.max()) + 1), declared=False)
    try:
        codes, levels = pd.factorize(values)
    except TypeError:
        raise DataError(f"The column {name!r} holds lists or other objects. Give one plain value a row.") from None
    if dtype.kind == "f" and not np.isfinite(numbers := np.asarray(levels, float)).all():
        if np.isinf(numbers).any():
            raise DataError(f"The column {name!r} holds infinite values. Correct or remove them.")
        codes = np.where(np.isnan(numbers)[codes], -1, codes)  # Arrow tells NaN from missing
    return Labels(codes, levels.tolist(), declared=False)


def without_codes(column: Column, codes: frozenset[Code]) -> Column:
    if not codes:
        return column
    if isinstance(column, Labels):
        missing = np.array([*(as_code(level) in codes for level in column.levels), False])
        return column._replace(codes=np.where(missing[column.codes], -1, column.codes.astype(np.intp)))
    return np.where(np.isin(column, [code for code in codes if isinstance(code, float)]), np.nan, column)


def column_length(column: Column) -> int:
    return len(column.codes if isinstance(column, Labels) else column)


def mixed_types(name: str) -> DataError:
    return DataError(f"The column {name!r} holds numbers in some parts and text in others. Give it one type.")


def sorted_levels(levels: Sequence[Any]) -> list[Any]:
    """Sort levels by value, numbers before text."""
    return sorted(levels, key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v)))


def check_no_stray_words(name: str, levels: Sequence[Any]) -> None:
    """Refuse a text column that is meant as numbers, since one typo or unit would turn it into categories."""
    words = [level for level in levels if not _reads_as_number(level)]
    stray = len(levels) - len(words) >= max(len(words), 2)
    with_units = len(levels) > 10 and 2 * sum(bool(_QUANTITY.fullmatch(str(word))) for word in words) > len(levels)
    if words and (stray or with_units):
        raise DataError(
            f"The column {name!r} holds numbers, but also {words[0]!r:.50}. Write plain numbers, and leave a "
            "missing cell empty; if the values are categories, pass ",
            Option("discrete", [name]),
            ".",
        )


def _reads_as_number(level: Any) -> bool:
    try:
        float(level)
    except (TypeError, ValueError):
        return False
    return True
