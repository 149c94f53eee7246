"""`allocation=` and `baseline=`, as policies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pybridge.api.network_studies import MAX_ARMS, as_numbers, number, require_complete
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.network.policies import Allocation, Policy, in_one_arm
from pybridge.estimators.network.study import Study
from pybridge.io.ties.ids import find
from pybridge.remedies import Option

MAX_ALLOCATIONS = 201


def without_idle_names(value: Any, study: Study) -> Any:
    """The names of an R vector are ids or arms if there are such, and otherwise mean nothing."""
    if not (isinstance(value, Mapping) and list(value) == ["(named vector)"]):
        return value
    (named,) = value.values()
    if len(named) == len(study.ids) > MAX_ARMS:
        rows = find(pd.Series(list(named)), study.ids)
        if (rows >= 0).all():
            return pd.Series(list(named.values()), study.ids[rows])
    try:
        for name in named:
            study.arms.value_of(name)
    except DataError:
        if len(study.arms.levels) > 2:
            raise
        return list(named.values()) if len(named) > 1 else next(iter(named.values()))
    return named


def is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | Mapping)


def columns_in(*values: Any) -> list[str]:
    """The columns that allocations name."""
    return [
        x for value in values for x in (value if isinstance(value, list | tuple) else [value]) if isinstance(x, str)
    ]


def is_per_unit(value: Any, study: Study) -> bool:
    """One number for each unit, unless they rise steadily, as the allocations of a curve do."""
    if not is_list(value) or len(value) != len(study.ids) or (numbers := np.asarray(value)).dtype.kind not in "biuf":
        return False
    return len(value) > MAX_ALLOCATIONS or isinstance(value, pd.Series) or not (np.diff(numbers * 1.0) > 0).all()


def read_allocations(value: Any, study: Study) -> list[Allocation]:
    """With several arms, a plain probability stands for each arm in turn."""
    values = list(value) if is_list(value) and not is_per_unit(value, study) else [value]
    if not 1 <= len(values) <= MAX_ALLOCATIONS:
        raise QueryError(
            f"allocation= takes from 1 to {MAX_ALLOCATIONS} probabilities, or one for each of the {len(study.ids):,} "
            f"units, and not {len(values):,}."
        )
    return [allocation for one in values for allocation in _read("allocation", one, study)]


def read_baseline(value: Any, study: Study) -> Allocation:
    found = _read("baseline", value, study)
    if len(found) > 1 and found[0].policy.chances.any():
        example = {study.arms.levels[1]: 0.5}
        raise QueryError("With several arms, say which the baseline gives, as in ", Option("baseline", example), ".")
    return found[0]


def _read(keyword: str, value: Any, study: Study) -> list[Allocation]:
    arms, count = study.arms, len(study.arms.levels)
    if isinstance(value, Mapping):
        return [_shares(keyword, value, study)]
    if isinstance(value, str):
        require_complete(study, keyword, value)
        chances, variable = as_numbers(study, value), study.variables[value]
        if chances is None or (count > 2 and chances.max() > 1):  # the column names each unit's arm
            distinct, places = np.unique(study.values[value], return_inverse=True)
            given = np.array([arms.value_of(variable.label(x)) for x in distinct.tolist()])[places]
            return [Allocation(value, Policy(np.equal.outer(np.arange(1, count), given) * 1.0))]
    elif is_per_unit(value, study):
        chances, value = _by_unit(keyword, value, study), "per unit"
    else:
        chances = np.array([value := number(keyword, value, 0, 1)])
    if not ((chances >= 0) & (chances <= 1)).all():
        raise DataError(f"Each unit's {keyword} must be a probability from 0 to 1, and those of {value!r} are not.")
    suffixes = [f": {arms.label(arm)}" * (count > 2) for arm in range(1, count)]
    return [Allocation(value, Policy(in_one_arm(chances, arm, count)), end) for arm, end in enumerate(suffixes, 1)]


def _by_unit(keyword: str, values: Any, study: Study) -> Any:
    """A Series is matched to the ids by its index, unless that may only number the rows of the table."""
    if isinstance(values, pd.Series) and not values.index.equals(ids := study.ids):
        numbers_rows = values.index.name != ids.name and values.index.equals(pd.RangeIndex(len(ids)))
        if numbers_rows or not values.index.is_unique or ((rows := find(ids.to_series(), values.index)) < 0).any():
            raise DataError(
                f"The index of {keyword}= is not clearly the units' ids. Add it to the table, and pass its name."
            )
        values = values.iloc[rows]
    return np.asarray(values, float)


def _shares(keyword: str, given: Mapping[Any, Any], study: Study) -> Allocation:
    """The first level takes what is left."""
    arms, shares = study.arms, np.zeros(len(study.arms.levels))
    places = [int(arms.value_of(level)) for level in given]
    shares[places] = [number(f"A share in {keyword}", share, 0, 1) for share in given.values()]
    if len(shares) == 2 and places == [0]:
        shares[1] = 1 - shares[0]
    total = shares.sum()
    if not places or len(set(places)) < len(places) or total > 1 + 1e-6 or (0 in places and total < 1 - 1e-6):
        raise QueryError(
            f"The shares in {keyword}= add up to {total:g}. Give each of {listing(arms.levels)} one share, so that "
            f"they add up to 1, or leave out {arms.levels[0]!r}, which then takes the rest."
        )
    words = ", ".join(f"{arms.label(arm)}: {shares[arm]:.4g}" for arm in places)
    return Allocation(words, Policy(shares[1:, None] / max(total, 1)))
