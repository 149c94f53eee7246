"""What the further columns of a list of ties say: which rows are ties at all, and how strong they are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pybridge.arrays import Array
from pybridge.errors import DataError, listing, suggestion
from pybridge.io.ties.ids import Positions, find
from pybridge.remedies import Option

_WEIGHT_NAMES = ("weight", "weights", "w", "value", "strength", "tie")
_HOUSEHOLD = 12  # in groups of up to this size, everyone may really be tied to everyone
_BLANKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".", "-", "–")
_ANSWERS = {"false": "0", "no": "0", "n": "0", "f": "0", "true": "1", "yes": "1", "y": "1", "t": "1", "x": "1"}


class Weights(NamedTuple):
    """A number for each row, which is 0 where the row is no tie."""

    values: Array
    notes: list[str]


def is_weight_name(name: str) -> bool:
    return name.strip().casefold() in _WEIGHT_NAMES


def blank(column: pd.Series[Any], ids: pd.Index[Any]) -> NDArray[np.bool_]:
    """The cells that name nobody."""
    if column.dtype.kind in "iuf":
        return column.isna().to_numpy()
    codes, values = pd.factorize(column)
    empty = np.array([isinstance(value, str) and value.strip().casefold() in _BLANKS for value in values] + [True])
    if empty[:-1].any():
        empty[:-1] &= find(pd.Series(values), ids) < 0
    return empty[codes]


def as_numbers(column: pd.Series[Any]) -> Array | None:
    """Numbers, with 0 and 1 for no and yes and NaN for blanks; or None if the column holds anything else."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    try:
        codes, values = pd.factorize(column)
        words = [normalize("NFKC", str(value)).strip().casefold() for value in values]
        # A comma before exactly three digits may group thousands, so it is left to fail.
        words = [word if word[-4:-3] == "," and word[:2] != "0," else word.replace(",", ".") for word in words]
        numbers: Array = np.array(["nan" if w in _BLANKS else _ANSWERS.get(w, w) for w in words] + ["nan"], float)
    except (TypeError, ValueError):
        return None
    return numbers[codes]


def is_all_words(column: pd.Series[Any]) -> bool:
    """Whether it says what kind each tie is, rather than how strong: no cell is a number, a yes or a no."""
    if column.dtype.kind in "biuf":
        return False
    words = column.astype(str).drop_duplicates().str.strip().str.casefold()
    return not (words.isin([*_ANSWERS, *_BLANKS]) | words.str.contains(r"\d")).any()


def weigh(further: Mapping[str, pd.Series[Any]], tie_weight: str | None, tails: Positions, heads: Positions) -> Weights:
    """Use, report or ask about each further column. `tails` and `heads` are rows of the units, or -1."""
    chosen = [name for name in further if is_weight_name(name)][:1]
    if tie_weight is not None:
        alike = [name for name in further if name.casefold() == tie_weight.casefold()]
        if tie_weight not in further and len(alike) != 1:
            raise DataError(f"The ties have no column or attribute {tie_weight!r}. {suggestion(tie_weight, further)}")
        chosen = list(dict.fromkeys([*chosen, tie_weight if tie_weight in further else alike[0]]))
    others = {name: column for name, column in further.items() if name not in chosen}
    numbers = {name: _required(further[name], name) for name in chosen}
    notes = []
    no_zeros = not any((values == 0).any() for values in numbers.values())
    if others and no_zeros and (marker := _marker(others, tails, heads, has_weights=bool(chosen))):
        numbers = {marker: _required(others.pop(marker), marker), **numbers}
        notes.append(f"The table lists every pair, so only those marked in {marker!r} are ties.")
    values, untied = np.ones(len(tails)), np.zeros(len(tails), bool)
    for values in numbers.values():  # the last are the weights
        untied |= values == 0
    for name, column in numbers.items():
        if not (np.isfinite(column) & (column >= 0) | untied | (tails == heads) & (tails >= 0)).all():
            raise DataError(
                f"Some ties have a missing or negative weight in {name!r}. Give 0 for no tie, or remove the weights."
            )
    notes += [f"Not used from the ties: {listing(others)}."] * bool(others)
    return Weights(np.where(untied, 0, np.where(values > 0, values, 1)), notes)


def _required(column: pd.Series[Any], name: str) -> Array:
    if (numbers := as_numbers(column)) is None:
        odd = next((cell for cell in column.astype(str).unique() if as_numbers(pd.Series([cell])) is None), "")
        raise DataError(
            f"The ties' weights in {name!r} are not all numbers: one is {odd!r:.50}. "
            "Give 0 for no tie and a positive number for a tie, or remove the weights."
        )
    return numbers


def _marker(others: Mapping[str, pd.Series[Any]], tails: Positions, heads: Positions, has_weights: bool) -> str | None:
    """The column that marks the ties in a table of all pairs. Zeros anywhere else could mean either, so ask."""
    between = (tails != heads) | (tails < 0)
    numbers = {name: found[between] for name, column in others.items() if (found := as_numbers(column)) is not None}
    zeros = [name for name, values in numbers.items() if (values == 0).any() and not _counts_rows(values)]
    share, largest = _pairs_listed(tails, heads)
    if share > 0.6 and largest > 3:
        binary = [name for name in zeros if set(np.nan_to_num(numbers[name], nan=1)) == {0, 1}]
        if share > 0.9 and len(binary) == 1 and not np.isnan(numbers[binary[0]]).any():
            return binary[0]
        answers = range(2, 8 if largest > _HOUSEHOLD else 3)
        few = [name for name, column in others.items() if column[between].astype(str).nunique(dropna=False) in answers]
        if doubtful := binary or zeros or few:
            raise DataError(
                f"The table of ties lists every pair or most, and {listing(doubtful)} may say which pairs are tied. "
                "Keep only the rows that are ties, and the two columns of ids."
            )
    elif zeros and not has_weights:
        raise DataError(
            f"The ties have zeros in {listing(zeros)}. If 0 means no tie, remove those rows, or pass ",
            Option("tie_weight", zeros[0]),
            " to weigh the ties by it. If every row is a tie, leave that column or attribute out.",
        )
    elif not has_weights and (ticked := [name for name, values in numbers.items() if _is_ticked(values)]):
        raise DataError(
            f"Only some rows of the ties are marked in {listing(ticked)}. If a blank means no tie, remove those rows. "
            "If every row is a tie, leave that column or attribute out."
        )
    return None


def _is_ticked(values: Array) -> bool:
    """Whether there are only marks, such as 1 or x, and blanks."""
    marked, empty = values == 1, np.isnan(values)
    return bool(marked.any() and empty.any() and (marked | empty).all())


def _counts_rows(values: Array) -> bool:
    return len(values) > 2 and bool((np.diff(values) > 0).all() and (values == values.round()).all())


def _pairs_listed(tails: Positions, heads: Positions) -> tuple[float, int]:
    """The share that is listed of the pairs within connected groups, such as villages; and the largest group."""
    from scipy.sparse.csgraph import connected_components

    kept = (tails >= 0) & (heads >= 0) & (tails != heads)
    if not kept.any():
        return 0, 0
    low, high = np.minimum(tails, heads)[kept], np.maximum(tails, heads)[kept]
    pairs = sparse.csr_array((np.ones(len(low), bool), (low, high)), shape=(high.max() + 1,) * 2)
    pairs.sum_duplicates()
    sizes = np.bincount(connected_components(pairs, directed=False)[1])
    return pairs.nnz / (sizes * (sizes - 1) / 2).sum(), int(sizes.max())
