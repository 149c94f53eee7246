"""Data frames that R saved, read without R."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybridge.data.value_labels import Declared, apply_labels, attach
from pybridge.errors import listing
from pybridge.io.files import MAX_TABLE_BYTES, FilePath, Unreadable, read_bytes, suffix_of

R_FILES = (".rds", ".rda", ".rdata")


class _Classed(NamedTuple):
    """An R object that has a class."""

    value: Any
    attributes: Mapping[str, Any]

    def inherits(self, *names: str) -> bool:
        return not set(self.attributes["class"]).isdisjoint(names)


class _EveryClass(dict[Any, Any]):
    """rdata's own constructors drop value labels and dates, so every class is kept as it is."""

    def get(self, key: Any, default: Any = None) -> Any:
        return _Classed


def read_r_file(path: FilePath) -> pd.DataFrame:
    """Read the data frame in an .rds file, or the only one in an .RData file."""
    from rdata import conversion, parser

    raw, single = read_bytes(path, MAX_TABLE_BYTES), suffix_of(path) == ".rds"
    try:
        parsed = parser.parse_data(raw, extension=".rds" if single else ".rda")
        saved = conversion.convert(parsed, _EveryClass(), default_encoding=parsed.extra.encoding or "utf-8")
    except Exception as error:  # the parser has no error of its own
        raise Unreadable(f"It is not an R file that can be opened ({error!r:.100}). Save it again.") from None
    objects = saved if isinstance(saved, dict) and not single else {"": saved}
    frames = {name: x for name, x in objects.items() if isinstance(x, _Classed) and x.inherits("data.frame")}
    if len(frames) != 1:
        found = f"the data frames {listing(map(str, frames))}" if frames else "no data frame"
        raise Unreadable(f"It holds {found}. Save one data frame with saveRDS().")
    (frame,) = frames.values()
    names = list(map(str, frame.attributes.get("names", ())))
    if len(names) > len(frame.value):
        raise Unreadable(f"It has several columns named {max(names, key=names.count)!r}. Rename them.")
    columns, declared = {}, {}
    for name in names:
        columns[name], declared[name] = _column(frame.value[name])
    rows = np.asarray(frame.attributes["row.names"])
    try:
        return attach(pd.DataFrame(columns, index=rows if rows.dtype.kind == "U" else None), declared)
    except ValueError:
        raise Unreadable("A column is itself a table. Give one value for each row.") from None


def _column(column: Any) -> tuple[Any, Declared]:
    if not isinstance(column, _Classed):
        return _vector(column), Declared()
    values, attributes = _vector(column.value), column.attributes
    if column.inherits("haven_labelled", "labelled") and "labels" in attributes:
        labels = _named(attributes["labels"])
        ranges = [attributes["na_range"].tolist()] if "na_range" in attributes else []
        return apply_labels(values, labels, np.asarray(attributes.get("na_values", ())).tolist(), ranges)
    if column.inherits("haven_labelled_spss"):
        return _column(_Classed(column.value, {**attributes, "labels": None}))
    if column.inherits("factor"):
        places, levels = pd.factorize(pd.Series(attributes["levels"].tolist(), dtype=object))  # NA may be a level
        codes = np.append(-1, places)[np.nan_to_num(values).astype(int)]
        values = pd.Categorical.from_codes(codes, pd.Index(levels.tolist()), ordered=column.inherits("ordered"))
    elif column.inherits("Date", "POSIXct"):
        values = pd.to_datetime(values * (86_400.0 if column.inherits("Date") else 1), unit="s").to_numpy()
    elif column.inherits("integer64"):
        values = pd.arrays.IntegerArray(whole := values.view(np.int64), whole == np.iinfo(np.int64).min)
    return values, Declared()


def _named(vector: Any) -> dict[Any, str]:
    """rdata gives a named vector of numbers as an xarray, and drops the names of one of text."""
    names = vector.coords["dim_0"].values.tolist() if hasattr(vector, "coords") else []
    return dict(zip(np.asarray(vector).tolist(), names)) if names else {}


def _vector(values: Any) -> Any:
    if isinstance(values, list | dict | _Classed):  # a list column, which is refused if it is used
        return pd.Series(list(values), dtype=object).to_numpy() if isinstance(values, list) else None
    values = values if isinstance(values, np.ndarray) else np.asarray(values)
    if values.ndim > 1:  # scale() gives a matrix of one column
        return values[:, 0] if values.shape[1:] == (1,) else pd.Series(values.tolist(), dtype=object).to_numpy()
    if np.ma.is_masked(values):
        mask = np.ma.getmaskarray(values)
        return (
            pd.arrays.BooleanArray(values.data, mask) if values.dtype == bool else np.where(mask, np.nan, values.data)
        )
    return np.asarray(values, object if values.dtype.kind == "U" else values.dtype.newbyteorder("="))
