"""Data frames that R saved, read without R. rdata parses them; its converter would drop value labels and dates."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pybridge.data.value_labels import Declared, apply_labels, attach
from pybridge.errors import listing
from pybridge.io.files import MAX_TABLE_BYTES, FilePath, Unreadable, read_bytes, suffix_of

R_FILES = (".rds", ".rda", ".rdata")


class _Object:
    """An R object, as rdata's parser gives it."""

    def __init__(self, parsed: Any, encoding: str) -> None:
        self._parsed, self._encoding = parsed.referenced_object or parsed, encoding
        self.type: str = self._parsed.info.type.name

    def _child(self, parsed: Any) -> _Object:
        return _Object(parsed, self._encoding)

    def elements(self) -> list[_Object]:
        return [*map(self._child, self._parsed.value)]

    def pairs(self) -> dict[str, _Object]:
        """The entries of a pairlist."""
        found, rest = {}, self
        while rest.type == "LIST":
            name = self._child(rest._parsed.tag)._parsed.value
            found[self._text(name)], rest = rest.elements()
        return found

    @property
    def attributes(self) -> dict[str, _Object]:
        return self._child(self._parsed.attributes).pairs() if self._parsed.attributes else {}

    def attribute(self, name: str) -> list[Any]:
        return list(found.values().tolist()) if (found := self.attributes.get(name)) else []

    def inherits(self, *names: str) -> bool:
        return not set(self.attribute("class")).isdisjoint(names)

    def _text(self, parsed: Any) -> Any:
        from rdata.conversion import convert_char

        return convert_char(parsed, default_encoding=self._encoding)

    def values(self) -> Any:
        """The values of a vector, with NA as pandas holds it."""
        values = self._parsed.value
        if self.type == "STR":
            return np.array([*map(self._text, values)], object)
        if self.type not in ("LGL", "INT", "REAL"):
            return np.array([], object)
        if np.ma.is_masked(values):
            mask = np.ma.getmaskarray(values)
            return pd.arrays.BooleanArray(values.data, mask) if self.type == "LGL" else np.where(mask, np.nan, values)
        return np.asarray(values, values.dtype.newbyteorder("="))


def read_r_file(path: FilePath) -> pd.DataFrame:
    """Read the data frame in an .rds file, or the only one in an .RData file."""
    from rdata.parser import parse_data

    raw = read_bytes(path, MAX_TABLE_BYTES)
    try:
        parsed = parse_data(raw, extension=".rds" if suffix_of(path) == ".rds" else ".rda")
    except Exception as error:  # the parser has no error of its own
        raise Unreadable(f"It is not an R file that can be opened ({error!r:.100}). Save it again.") from None
    saved = _Object(parsed.object, parsed.extra.encoding or "utf-8")
    objects = {"": saved} if suffix_of(path) == ".rds" else saved.pairs() or {"": saved}
    frames = {name: found for name, found in objects.items() if found.inherits("data.frame")}
    if len(frames) != 1:
        held = f"the data frames {listing(frames)}" if frames else "no data frame"
        raise Unreadable(f"It holds {held}. Save one data frame with saveRDS().")
    (table,) = frames.values()
    names, rows = table.attribute("names"), table.attribute("row.names")
    numbered = len(rows) == 2 and rows[0] != rows[0]  # R's short form, c(NA, -n)
    index = (
        pd.Index(rows)
        if rows and isinstance(rows[0], str)
        else pd.RangeIndex(abs(int(rows[1])) if numbered else len(rows))
    )
    columns = [_column(column, len(index)) for column in table.elements()]
    frame = pd.DataFrame(dict(enumerate(values for values, _ in columns)), index).set_axis(names, axis=1)
    return attach(frame, {name: declared for name, (_, declared) in zip(names, columns)})


def _column(column: _Object, rows: int) -> tuple[Any, Declared]:
    values = column.values()
    if len(values) != rows:  # a list or a matrix, which is refused only if it is used
        return np.fromiter(([] for _ in range(rows)), object, rows), Declared()
    if column.inherits("factor"):
        places, levels = pd.factorize(pd.Series(column.attribute("levels"), dtype=object))  # NA may be a level
        codes = np.append(-1, places)[np.nan_to_num(values).astype(int)]
        return pd.Categorical.from_codes(codes, pd.Index(levels.tolist()), column.inherits("ordered")), Declared()
    if column.inherits("integer64"):
        return pd.arrays.IntegerArray(whole := values.view(np.int64), whole == np.iinfo(np.int64).min), Declared()
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.nan, values)  # arithmetic on R's NA raises a warning
    if column.inherits("Date", "POSIXct"):
        seconds = np.where(np.isfinite(values), values, np.nan) * (86_400 if column.inherits("Date") else 1)
        return pd.to_datetime(seconds, unit="s").to_numpy(), Declared()
    labels = column.attributes.get("labels")
    if labels or column.inherits("haven_labelled"):
        named = dict(zip(labels.values().tolist(), labels.attribute("names"))) if labels else {}
        span = column.attribute("na_range")
        return apply_labels(values, named, column.attribute("na_values"), [span] if span else [])
    return values, Declared()
