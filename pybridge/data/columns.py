"""One column of any table, as numbers or as labels. What its text means is settled in `levels`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pybridge.data.dates import as_days, date_text
from pybridge.data.missing_codes import Code, as_code
from pybridge.errors import DataError

_R_MISSING = np.iinfo(np.int32).min  # R's integer NA, as reticulate and rpy2 pass it on
_NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_TIME_TYPES = ("date", "datetime", "datetime64", "timedelta", "timedelta64")


class Labels(NamedTuple):
    """A discrete column: positions in `levels`, with -1 for missing. Declared levels keep their order."""

    codes: NDArray[np.integer[Any]]
    levels: Sequence[Any]
    declared: bool
    ordered: bool = False


class Days(np.ndarray[Any, Any]):
    """Numbers that were dates."""


class Durations(np.ndarray[Any, Any]):
    """Numbers of days that were spans of time."""


Column = NDArray[Any] | Labels


def read_column(values: Any, name: str, *, as_labels: bool = False) -> Column:
    """Return numbers (NaN for missing) or labels, without copying a plain numeric column."""
    if type(values) is np.ndarray and values.dtype == float and values.ndim == 1 and not as_labels:
        return values
    library = type(values).__module__.partition(".")[0]
    if library == "polars":
        values = _from_polars(values, as_labels)
    if library in ("polars", "pyarrow") and hasattr(values.type, "ordered"):
        coded = values.combine_chunks() if hasattr(values, "chunks") else values
        codes = coded.indices.cast("int64").fill_null(-1).to_numpy()
        places, levels = pd.factorize(coded.dictionary.to_pandas())  # a dictionary may hold repeats and nulls
        return Labels(np.append(places, -1)[codes], levels.tolist(), True, values.type.ordered)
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
    if values.dtype == object and "rpy2" in sys.modules:
        values = _without_r_missing(values)

    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return read_column(values.array.__arrow_array__(), name, as_labels=as_labels)
    if isinstance(dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        return Labels(categorical.codes, categorical.categories.tolist(), True, bool(dtype.ordered))
    inferred = pd.api.types.infer_dtype(values) if dtype.kind == "O" else ""
    if dtype.kind in "mM" or inferred in _TIME_TYPES or isinstance(dtype, pd.PeriodDtype):
        return _times(values, dtype.kind == "m" or inferred.startswith("timedelta"), as_labels)
    if inferred == "time" or str(dtype).startswith(("time32", "time64")):  # of day: read as it is from a file
        values = pd.Series(values).astype(object).map(str, na_action="ignore")
    if not as_labels:
        if dtype.kind in "fiu":
            plain = isinstance(dtype, np.dtype)
            return np.asarray(getattr(values, "values", values)) if plain else values.to_numpy(float, na_value=np.nan)
        if dtype.kind == "c":
            raise DataError(f"The column {name!r} has the type {dtype}. Convert it to numbers or to labels.")
        if inferred in _NUMBER_TYPES:
            return pd.Series(values).astype(object).to_numpy(float, na_value=np.nan)
    return _labels(values, name)


def _from_polars(values: Any, as_labels: bool) -> Any:
    kind = str(values.dtype)
    if kind.startswith("Categorical"):  # its order is an accident of reading; only an Enum declares one
        values = values.cast(str)
    elif kind.endswith("Int128"):  # Arrow has no such type
        short = values.cast(int, strict=False)
        values = short if short.null_count() == values.null_count() else values.cast(str if as_labels else float)
    return values.to_arrow()


def _without_r_missing(values: Any) -> Any:
    """rpy2's converter to pandas leaves R's NA among text and truth values as objects of its own."""
    foreign = {kind for kind in set(map(type, values)) if kind.__module__.startswith("rpy2") and "NA" in kind.__name__}
    return np.array([None if type(v) in foreign else v for v in values], object) if foreign else values


def _times(values: Any, spans: bool, as_labels: bool) -> Column:
    days = as_days(values, spans=spans)
    if not as_labels:
        return days.view(Durations if spans else Days)
    codes, levels = pd.factorize(days)
    return Labels(codes, levels.tolist() if spans else date_text(levels), declared=False)


def _labels(values: Any, name: str) -> Labels:
    dtype = values.dtype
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
    """Return the column with `codes` as missing values."""
    if not codes or isinstance(column, Days):
        return column
    if isinstance(column, Labels):
        missing = np.array([*(as_code(level) in codes for level in column.levels), False])
        return column._replace(codes=np.where(missing[column.codes], -1, column.codes.astype(np.intp)))
    numbers = np.array([code for code in codes if isinstance(code, float)])
    if column.dtype == np.float32:  # which holds 99.9 as another number
        numbers = numbers.astype(np.float32)
    return np.where(np.isin(column, numbers), np.nan, column).view(type(column))


def column_length(column: Column) -> int:
    return len(column.codes if isinstance(column, Labels) else column)


def mixed_types(name: str) -> DataError:
    return DataError(f"The column {name!r} holds numbers in some parts and text in others. Give it one type.")
