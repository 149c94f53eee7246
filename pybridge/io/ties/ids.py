"""Matching the ids in a network to the rows of its units, and refusing a match that may be the wrong one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pybridge.arrays import Array
from pybridge.data.variables import level_text
from pybridge.errors import DataError, listing
from pybridge.remedies import Option

Positions = NDArray[np.integer[Any]]
_ID_NAME = re.compile(r"(?i:(^|[._ ])(id|unit|node))$|[a-z]I[Dd]$")


class Roster(NamedTuple):
    """The units' ids, from the column `unit` or else from the index. The `unused` columns of `table` may be ids too."""

    ids: pd.Index[Any]
    unit: str | None = None
    table: Any = None
    unused: Sequence[str] = ()


def find(wanted: pd.Series[Any], ids: pd.Index[Any]) -> Positions:
    """The row of each id, or -1. An id that matches none as it is may match as text: 7, 7.0 and "7" are one."""
    if all(isinstance(side.dtype, np.dtype) and side.dtype.kind in "if" for side in (wanted, ids)):
        return ids.get_indexer(pd.Index(wanted))
    codes, distinct = pd.factorize(wanted)
    flat = ids.to_flat_index()
    rows = flat.get_indexer(pd.Index(distinct, tupleize_cols=False))
    if (rows < 0).any():
        spelt = pd.Series(np.arange(len(ids)), list(map(spelling, flat.tolist())))
        spelt = spelt[~spelt.index.duplicated(keep=False)]
        rows[rows < 0] = spelt.reindex(list(map(spelling, distinct[rows < 0].tolist())), fill_value=-1)
    return np.append(rows, -1)[codes]


def spelling(value: Any) -> str:
    text = level_text(value).strip()
    if re.fullmatch(r"-?\d+\.0+|\d(\.\d+)?e\+\d\d", text):  # as pandas and R write whole numbers
        return level_text(float(text))
    return text


def id_order(ids: pd.Index[Any]) -> Positions:
    """The rows in an order that depends on their ids alone: by value, and text by length first."""
    if ids.dtype.kind in "iuf":
        return np.argsort(ids.to_numpy(), kind="stable")
    text = np.array(list(map(spelling, ids.tolist())))
    return np.lexsort((text, np.char.str_len(text)))


def numbering(values: Any) -> Array | None:
    """`values` as numbers, if these are whole and distinct."""
    with suppress(TypeError, ValueError, OverflowError):
        for part in values[:50], values:
            numbers = np.asarray(part, float)
            if numbers.ndim != 1 or not (numbers == numbers.round()).all() or len(pd.unique(numbers)) < len(numbers):
                return None
        return numbers if len(numbers) else None
    return None


def _is_shuffled(numbers: Array | None) -> bool:
    """Whether these are the rows' own numbers, from 0 or 1, in another order."""
    if numbers is None or numbers.min() not in (0, 1):
        return False
    return bool(np.ptp(numbers) == len(numbers) - 1 and (np.diff(numbers) < 0).any())


def check_row_order(roster: Roster) -> None:
    """Unit 7 of a network without names may be the seventh row, or the row with the id 7."""
    if _is_shuffled(numbering(roster.ids)):
        raise DataError(
            f"The ids in {roster.unit!r}" if roster.unit else "The rows' labels",
            " number the units in another order than the rows, and the network has no names, so it may follow either. "
            "If it follows the ids, sort the data by them. If it follows the rows, pass it as a matrix without ",
            Option("unit"),
            ".",
        )


def _other_ids(roster: Roster) -> Iterator[tuple[str, Array]]:
    """The unused columns that number the units, and differently from the index."""
    own = numbering(roster.ids) if roster.unused else None
    for name in roster.unused if own is not None else ():
        with suppress(KeyError, DataError):
            numbers = numbering(roster.table[name])
            is_other = numbers is not None and not np.array_equal(numbers, own)  # type: ignore[arg-type]
            if numbers is not None and is_other and (_ID_NAME.search(name) or _is_shuffled(numbers)):
                yield name, numbers


def check_no_other_ids(roster: Roster, ends: Sequence[pd.Series[Any]]) -> None:
    """Sorting or filtering a table may renumber its rows, so the network's numbers may be those of a column.

    Without `ends`, the network has no names.
    """
    for name, numbers in _other_ids(roster):
        if ends:
            named = pd.concat(ends).drop_duplicates()
            fits = (find(named, pd.Index(numbers)) >= 0).sum() >= max((find(named, roster.ids) >= 0).sum(), 1)
        else:
            fits = _is_shuffled(numbers)
        if fits:
            raise DataError(
                f"The column {name!r} numbers the units differently from the rows, and the network may follow it. "
                "If it does, pass ",
                Option("unit", name),
                ". If the network follows the rows, leave that column out of the data.",
            )


def require_unique(ids: pd.Index[Any]) -> None:
    if not ids.is_unique:
        raise DataError(
            f"The ids {listing(ids[ids.duplicated()].unique(), 5)} stand for several rows. "
            "Give each unit one row, and name the column of ids with ",
            Option("unit"),
            ".",
        )


def check_no_misspelling(strangers: pd.Series[Any], ids: pd.Index[Any]) -> None:
    """Refuse an id that is a unit's but for letter case, spaces or leading zeros. Dropping it would lose true ties."""

    def loosely(value: Any) -> str:
        return re.sub(r"^0+(?=.)|\s", "", spelling(value).casefold())

    if ids.dtype.kind in "iuf" and strangers.dtype.kind in "iuf":
        return
    known = {loosely(value): value for value in ids.tolist()}
    for stranger in strangers.dropna().tolist():
        if len(parts := re.split(r"[,;|]\s*|\s+", str(stranger))) > 1 and all(loosely(p) in known for p in parts):
            raise DataError(f"The cell {stranger!r:.50} seems to name several units. Give each its own row or column.")
        if (alike := known.get(loosely(stranger))) is not None:
            raise DataError(
                f"The network names {stranger!r}, which is not in the table, though {alike!r} is. Write the ids alike "
                "in both. If these are two units, add the one that is missing or remove its ties."
            )
