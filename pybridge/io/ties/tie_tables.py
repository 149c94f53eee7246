"""What a table of ties is: a list of pairs, columns of nominations, or a labelled matrix."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from pybridge.errors import DataError, listing
from pybridge.io.ties.forms import NodeTies, TieList, from_matrix
from pybridge.io.ties.ids import find, numbering, spelling
from pybridge.io.ties.weights import as_numbers, blank, is_weight_name
from pybridge.remedies import Option

_ENDS = ("from", "to"), ("source", "target"), ("ego", "alter"), ("sender", "receiver"), ("tail", "head")
_NO_NAME = re.compile(r"(V|X|column_?|\.\.\.)?\d+")  # what R, pandas and polars call a column without a header
_OF_PAIRS = ("id", "node", "unit", "person", "vertex", "actor", "end", "v", "x", "var", "column")  # as in id1, id2
_FEW = 12  # so few numbers are a rating or a count, though they may also be ids


def read_tie_table(table: pd.DataFrame, ids: pd.Index[Any], tie_weight: str | None) -> TieList | NodeTies:
    """Decide what the table's columns mean, or ask."""
    if (matrix := _as_matrix(table, ids)) is not None:
        return matrix
    if _has_egos_in_index(table, ids):
        table = table.reset_index(names=table.index.name or "id", allow_duplicates=True)
    if table.shape[1] < 2:
        raise DataError("The table of ties needs two columns of unit ids, and has fewer.")
    if table.shape[1] == 2 and pd.api.types.is_object_dtype(table.iloc[:, 1]) and table.iloc[:, 1].map(_is_list).any():
        lists = pd.DataFrame({"from": table.iloc[:, 0], "to": table.iloc[:, 1]}).explode("to")
        table = lists[lists["to"].notna()]
    names = [str(name).strip() for name in table.columns]
    columns = [column.reset_index(drop=True) for _, column in table.items()]
    if _NO_NAME.fullmatch(names[0]) and _NO_NAME.fullmatch(names[1]):
        names = [f"column {i + 1}" if _NO_NAME.fullmatch(name) else name for i, name in enumerate(names)]
    ego, alters = _ends(names, columns, ids, tie_weight)
    rest = {name: columns[i] for i, name in enumerate(names) if i != ego and i not in alters}
    if len(rest) + len(alters) + 1 < len(names):
        raise DataError("The table of ties has two columns of one name. Keep one, or rename the other.")
    if len(alters) > 1:
        return _nominations(columns[ego], [(names[i], columns[i]) for i in alters], rest, ids, tie_weight)
    is_mutual = "Type" in rest and len(table) > 0 and rest["Type"].isin(["Undirected"]).all()  # as Gephi writes
    if is_mutual:
        del rest["Type"]
    return TieList(columns[ego], columns[alters[0]], rest, directed=not is_mutual)


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | set | np.ndarray)


def _has_egos_in_index(table: pd.DataFrame, ids: pd.Index[Any]) -> bool:
    """Whether the rows are labelled by ids, rather than counted, and the columns are only nominations."""
    index, stems = table.index, {_stem(str(name)) for name in table.columns}
    if index.nlevels > 1 or len(stems) != 1 or (stems == {""} and table.shape[1] > 1) or stems & set(_OF_PAIRS):
        return False
    if table.shape[1] == 2 and index.name is None and numbering(index) is not None:
        return False  # what is left of a longer list of pairs has such labels too
    return (
        (index.name is not None or not isinstance(index, pd.RangeIndex))
        and index.is_unique
        and bool((find(index.to_series(), ids) >= 0).all())
    )


def _stem(name: str) -> str:
    """What friend1 and Friend_2 share."""
    return re.sub(r"[\W\d_]+", "", name.casefold()) if re.search(r"\d", name) and name[:7] != "column " else ""


def _ends(
    names: list[str], columns: list[pd.Series[Any]], ids: pd.Index[Any], tie_weight: str | None
) -> tuple[int, list[int]]:
    """The positions of the column that names others, and of those that hold whom it names."""
    plain = [re.sub(r"[\W_]+|id$", "", name.casefold()) for name in names]
    ego, alters = 0, [1]
    for tail, head in _ENDS:
        if plain.count(tail) == plain.count(head) == 1:
            ego, alters = plain.index(tail), [plain.index(head)]
            break
    if len(names) == 2:
        return ego, alters
    alike = [i for i, name in enumerate(names) if _stem(name) and _stem(name) == _stem(names[ego])]
    if len(alike) > 2 or (len(alike) == 2 and any(blank(columns[i], ids).any() for i in alike)):
        # The table begins with the nominations, so the respondent's id stands further right.
        own = [i for i, column in enumerate(columns) if i not in alike and (find(column, ids) >= 0).all()]
        if len(own := [i for i in own if columns[i].is_unique]) == 1:
            return own[0], alike
        if len(alike) > 2:
            raise DataError(f"Put the id of the unit that names others before {listing(names[i] for i in alike)}.")
    others = [i for i, name in enumerate(names) if i != ego and name != tie_weight and not is_weight_name(name)]
    id_like = {i: count for i in others if (count := _distinct_ids(columns[i], ids))}
    stems = Counter(_stem(names[i]) for i in others)
    first = next((i for i in (*alters, *id_like) if _stem(names[i]) and stems[_stem(names[i])] > 1), None)
    if first is not None and (first in alters or alters[0] not in id_like):
        alters = [i for i in others if _stem(names[i]) == _stem(names[first])]
    elif plain[ego] in dict(_ENDS) and not columns[ego].is_unique:
        return ego, alters
    egos = columns[ego].nunique()
    is_wide = egos == columns[ego].count() and egos > 2
    least = min(egos, max(columns[i].nunique() for i in alters))
    doubtful = [names[i] for i, count in id_like.items() if (is_wide and i not in alters) or count > 4 * least]
    if doubtful:
        raise DataError(
            f"In the table of ties, {listing(doubtful)} may hold units' ids, beside "
            f"{listing(names[i] for i in (ego, *alters) if names[i] not in doubtful)}. If they are further "
            "nominations, name all such columns alike, as in id, friend1, friend2. If one is a weight, pass ",
            Option("tie_weight"),
            ". Otherwise keep only the two columns with the ends of the ties.",
        )
    return ego, alters


def _distinct_ids(column: pd.Series[Any], ids: pd.Index[Any]) -> int:
    """How many units the column names, if it seems to hold ids, and else 0."""
    if column.dtype.kind in "bmM" or (column.dtype == object and not column.map(pd.api.types.is_hashable).all()):
        return 0
    values = pd.Series(column.unique())
    values = values[~blank(values, ids)]
    known = values[find(values, ids) >= 0]
    numbers = as_numbers(known)
    is_rating = numbers is not None and numbers.max(initial=0) <= min(_FEW, len(ids) / 2)
    return 0 if is_rating or 2 * len(known) <= len(values) else len(known)


def _nominations(
    egos: pd.Series[Any],
    alters: list[tuple[str, pd.Series[Any]]],
    rest: dict[str, pd.Series[Any]],
    ids: pd.Index[Any],
    tie_weight: str | None,
) -> TieList:
    """Stack friend1, friend2 and so on, with strength1, strength2 and so on if these are the weights."""
    heads = pd.concat([column.astype(object) for _, column in alters], ignore_index=True).infer_objects()
    tails = pd.concat([egos] * len(alters), ignore_index=True)
    named = ~blank(heads, ids)
    further = {}
    for stem in dict.fromkeys(map(_stem, rest)):
        group = [name for name in rest if _stem(name) == stem]
        if stem and len(group) == len(alters) and (is_weight_name(stem) or stem == _stem(f"{tie_weight}1")):
            numbered = {re.sub(r"\D", "", name): rest.pop(name) for name in group}
            if set(numbered) != set(order := [re.sub(r"\D", "", name) for name, _ in alters]):
                raise DataError(f"Number the columns {listing(group)} as the columns of nominations are numbered.")
            stacked = pd.concat([numbered[number].astype(object) for number in order], ignore_index=True)
            further[tie_weight if tie_weight and not is_weight_name(stem) else stem] = stacked[named]
    notes = [f"The ties are the nominations in {listing(name for name, _ in alters)}."]
    notes += [f"Not used from the table of ties: {listing(rest)}."] * bool(rest)
    return TieList(tails[named], heads[named], further, tuple(notes))


def _as_matrix(table: pd.DataFrame, ids: pd.Index[Any]) -> NodeTies | None:
    """A table whose headers are ids, or which has a row and a column for each unit."""
    height, width = table.shape
    if min(height, width) < 3:
        return None
    headers = [spelling(name) for name in table.columns]
    for body, rows in (table, table.index), (table.iloc[:, 1:], table.iloc[:, 0]):
        columns = headers[width - body.shape[1] :]
        is_square = len(columns) == height
        if not is_square and ((rows is table.index and isinstance(rows, pd.RangeIndex)) or 2 * len(columns) < height):
            continue
        labels = [spelling(label) for label in rows]
        has_labels = not isinstance(rows, pd.RangeIndex) and len(set(labels)) == height
        # R's read.csv turns the header 1001 into X1001, and "Ann Lee" into Ann.Lee.
        as_read = {re.sub(r"^(?=[\d_])", "X", re.sub(r"[^\w.]", ".", label)): label for label in labels}
        respelt = [name if name in labels else as_read.get(name, name) for name in columns]
        if has_labels and 2 * len(set(labels) & set(respelt)) > max(len(columns), 4):
            return from_matrix(_entries(body), labels, respelt)
        if not is_square or (rows is not table.index and not has_labels):
            continue
        are_ids = (find(pd.Series(columns), ids) >= 0).mean() > 0.5
        is_unnamed = all(map(_NO_NAME.fullmatch, columns)) and (
            not are_ids or isinstance(body.columns, pd.RangeIndex) or columns[0] in ("V1", "X1")
        )
        if is_unnamed and (height == len(ids) or height > _FEW):
            return from_matrix(_entries(body), labels if has_labels else None)
        if are_ids and not is_unnamed:
            return from_matrix(_entries(body), None, columns)
    return None


def _entries(body: pd.DataFrame) -> Any:
    """A matrix's numbers. Where only the ties are marked, and no 0 is written, a blank is no tie."""
    cells = body.to_numpy()
    if cells.dtype == object:
        numbers = as_numbers(pd.Series(cells.ravel()))
        if numbers is None:
            return cells
        cells = numbers.reshape(body.shape)
    return cells if (cells == 0).any() else np.nan_to_num(cells.astype(float), nan=0)
