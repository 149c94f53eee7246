"""What a table of ties is: a list of pairs, columns of nominations, or a labelled matrix."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from pybridge.errors import DataError, listing
from pybridge.io.ties.forms import NodeTies, TieList
from pybridge.io.ties.ids import find, numbering, spelling
from pybridge.io.ties.tie_matrices import NO_NAME, as_matrix
from pybridge.io.ties.weights import as_numbers, blank, is_weight_name
from pybridge.remedies import Option

_ENDS = ("from", "to"), ("source", "target"), ("ego", "alter"), ("sender", "receiver"), ("tail", "head")
_OF_PAIRS = ("id", "node", "unit", "person", "vertex", "actor", "end", "v", "x", "var", "column")  # as in id1, id2
_FEW = 12  # so few numbers are a rating, a count or an age, though they may also be ids
_RANK = re.compile(r"\d+(?:st|nd|rd|th)?(?![a-z])|(?<![a-z])(?:first|second|third|fourth|fifth)|\d+|(?<=\w[\W_])[a-j]$")


def read_tie_table(table: pd.DataFrame, ids: pd.Index[Any], tie_weight: str | None) -> TieList | NodeTies:
    """Decide what the table's columns mean, or ask."""
    if (matrix := as_matrix(table, ids)) is not None:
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
    if NO_NAME.fullmatch(names[0]) and NO_NAME.fullmatch(names[1]):
        names = [f"column {i + 1}" if NO_NAME.fullmatch(name) else name for i, name in enumerate(names)]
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
    index, stems = table.index, set(_stems([str(name) for name in table.columns]))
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
    """What friend1, Friend_2, friend_c and "4th friend" share; or "" for a name without a rank."""
    rest, ranks = _RANK.subn("", name.casefold())
    return re.sub(r"[\W_]+", "", rest) if ranks and name[:7] != "column " else ""


def _stems(names: list[str]) -> list[str]:
    """After the first column, a plain friend goes with friend2 and friend3, but not with a lone friend2020."""
    ranked = [*map(_stem, names)]
    plain = ["", *(re.sub(r"[\W_]+", "", name.casefold()) for name in names[1:])]
    return [stem or (word if ranked.count(word) > 1 else "") for stem, word in zip(ranked, plain)]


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
    stems = _stems(names)
    respondents = [i for i, column in enumerate(columns) if _names_each_once(column, ids)]
    alike = [i for i, stem in enumerate(stems) if stem and stem == stems[ego]]
    if len(alike) > 2 or (len(alike) == 2 and any(blank(columns[i], ids).any() for i in alike)):
        # The table begins with the nominations, so the respondent's id stands further right.
        if len(own := [i for i in respondents if i not in alike]) == 1:
            return own[0], alike
        if len(alike) > 2:
            raise DataError(f"Put the id of the unit that names others before {listing(names[i] for i in alike)}.")
    others = [i for i, name in enumerate(names) if i != ego and name != tie_weight and not is_weight_name(name)]
    id_like = {i: count for i in others if (count := _distinct_ids(columns[i], ids))}
    groups = [[i for i in others if stems[i] == stems[first]] for first in (*alters, *id_like) if stems[first]]
    group = next((group for group in groups if len(group) > 1), [])
    if len(group) == 2 and stems[group[0]] in _OF_PAIRS and id_like.keys() >= {*group}:  # as in wave, id1, id2
        if ego in respondents:
            raise _doubt([names[i] for i in group], [names[ego]])
        return group[0], group[1:]
    if group and not _distinct_ids(columns[ego], ids) and ego not in respondents:  # a school or a wave comes first
        if len(own := [i for i in respondents if i not in group]) != 1:
            raise _doubt([names[i] for i in group], [names[ego]])
        ego, alters = own[0], group
        id_like.pop(ego, None)
    elif group and (alters[0] in group or alters[0] not in id_like):
        alters = group
    elif plain[ego] in dict(_ENDS) and not columns[ego].is_unique:
        return ego, alters
    egos = columns[ego].nunique()
    is_wide = egos == columns[ego].count() and egos > 2
    least = min(egos, max(columns[i].nunique() for i in alters))
    if doubtful := [i for i, count in id_like.items() if (is_wide and i not in alters) or count > 4 * least]:
        raise _doubt([names[i] for i in doubtful], [names[i] for i in (ego, *alters) if i not in doubtful])
    return ego, alters


def _doubt(doubtful: list[str], ends: list[str]) -> DataError:
    return DataError(
        f"In the table of ties, {listing(doubtful)} may hold units' ids, beside {listing(ends)}. If they are further "
        "nominations, name all such columns alike, as in id, friend1, friend2. If one is a weight, pass ",
        Option("tie_weight"),
        ". Otherwise keep only the columns that say who names whom, in that order.",
    )


def _names_each_once(column: pd.Series[Any], ids: pd.Index[Any]) -> bool:
    return _is_plain(column) and column.is_unique and bool((find(column, ids) >= 0).all())


def _is_plain(column: pd.Series[Any]) -> bool:
    return column.dtype.kind not in "bmM" and (column.dtype != object or all(map(pd.api.types.is_hashable, column)))


def _distinct_ids(column: pd.Series[Any], ids: pd.Index[Any]) -> int:
    """How many units the column names, if it seems to hold ids, and else 0."""
    if not _is_plain(column):
        return 0
    values = pd.Series(column.unique())
    values = values[~blank(values, ids)]
    known = values[find(values, ids) >= 0]
    numbers = as_numbers(known)
    if 2 * len(known) <= len(values):
        return 0
    start = numbers.min() if numbers is not None and column.count() > 5 * len(known) > 5 else 0
    return 0 if numbers is not None and numbers.max() - start <= min(_FEW, len(ids) / 2) else len(known)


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
    fillers = _fillers(egos, heads, ids)
    named = ~blank(heads, ids) & ~heads.isin(fillers).to_numpy()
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
    notes += [f"There, {listing(map(spelling, fillers))} names nobody."] * bool(fillers)
    notes += [f"Not used from the table of ties: {listing(rest)}."] * bool(rest)
    return TieList(tails[named], heads[named], further, tuple(notes))


def _fillers(egos: pd.Series[Any], heads: pd.Series[Any], ids: pd.Index[Any]) -> list[Any]:
    """Codes such as 0 or -9 that are nobody's id, and that one respondent gives twice."""
    cells = pd.DataFrame({"row": np.arange(len(heads)) % max(len(egos), 1), "value": heads})[find(heads, ids) < 0]
    twice = cells["value"][cells.duplicated()].dropna().unique()
    return [code for code in twice if re.fullmatch(r"0|-\d+", spelling(code)) and not (egos == code).any()]
