"""Columns as the levels that a programme over response types needs."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.variables import Variable, level_text
from pybridge.errors import DataError, QueryError, listing
from pybridge.questions.comparison import require_variation
from pybridge.remedies import Option

FEW_VALUES = 10
QUARTERS = 4


def as_levels(variable: Variable, values: Array) -> tuple[Variable, Array]:
    """A column of a few repeated numbers as a discrete one. Any other is returned as it is."""
    if variable.continuous and len(np.unique(values[:100])) <= FEW_VALUES:
        levels = np.unique(values)
        if len(levels) <= FEW_VALUES and ((levels % 1 == 0).all() or len(values) >= 4 * len(levels)):
            return Variable(variable.name, "discrete", tuple(levels.tolist())), levels.searchsorted(values).astype(
                float
            )
    return variable, values


def quarters(values: Array) -> Index:
    """The quarter of the rows that each value is in. A coarser instrument is still an instrument."""
    return np.asarray(np.quantile(values, np.arange(1, QUARTERS) / QUARTERS).searchsorted(values))


class Outcome(NamedTuple):
    """The outcome in each row on a scale from 0 to 1, whose true length is `span`.

    A discrete one also has each row's level in `codes`, and each level's value on that scale in `scores`.
    """

    values: Array
    span: float
    note: str
    codes: Index | None = None
    scores: Array = np.array([0.0, 1.0])


def read_outcome(variable: Variable, values: Array, limits: tuple[float, float] | None, level: Any) -> Outcome:
    """`variable` and `values` come from `as_levels`. The user may give the outcome's `limits`, or one `level`."""
    name, codes = variable.name, None if variable.continuous else values.astype(np.intp)
    if level is not None and codes is None:
        raise QueryError(f"{name!r} is continuous, so it has no levels. Give its ", Option("outcome_range"), ".")
    numeric = all(isinstance(value, Real) for value in variable.levels)
    if limits is None:
        require_variation(variable, "outcome")
    if codes is not None and (level is not None or (len(variable.levels) == 2 and not (limits and numeric))):
        wanted = 1 if level is None else variable.value_of(level)
        scores = np.equal(np.arange(len(variable.levels)), wanted).astype(float)
        return Outcome(
            scores[codes], 1.0, f"The mean is the probability of {name} = {variable.label(wanted)}.", codes, scores
        )
    if not numeric:
        raise QueryError(
            f"The outcome {name!r} has the levels {listing(variable.levels)}, and so no mean. Bound the probability "
            "of one with ",
            Option("outcome_level", variable.levels[-1]),
            ".",
        )
    numbers = values if codes is None else np.array(variable.levels, float)
    least, most = float(numbers.min()), float(numbers.max())
    if limits is None and codes is None:
        raise QueryError(
            f"Bounds need the lowest and highest values that {name!r} could ever take. Give them with ",
            Option("outcome_range"),
            f". In these rows it runs from {least:.4g} to {most:.4g}.",
        )
    low, high = limits or (least, most)
    if least < low or most > high:
        raise DataError(
            f"{name!r} runs from {least:.6g} to {most:.6g}, which is outside ",
            Option("outcome_range", [low, high]),
            ". Widen the range, or declare any codes for missing values with ",
            Option("na_values"),
            ".",
        )
    scaled = (numbers - low) / (high - low)
    note = f"Assumed: {name} lies between {level_text(low)} and {level_text(high)}, under any treatment."
    if codes is None:
        return Outcome(scaled, high - low, note)
    scores = np.r_[scaled, [end for end in (0.0, 1.0) if end not in scaled]]
    return Outcome(scaled[codes], high - low, note, codes, scores)


def compared_levels(treatment: list[Variable], high: Any, low: Any) -> tuple[dict[str, int], dict[str, int]]:
    """The two interventions as positions of levels. Without them, one treatment with two levels is compared."""
    for variable in treatment:
        require_variation(variable, "treatment")
        if variable.continuous:
            raise DataError(
                f"The treatment {variable.name!r} is continuous, and the data bound nothing at a dose that almost "
                "nobody took. Group it into levels, or name it in ",
                Option("discrete"),
                ".",
            )
    if high is None:
        if len(treatment) > 1 or len(treatment[0].levels) > 2:
            raise needs_contrast()
        return {treatment[0].name: 1}, {treatment[0].name: 0}
    first, second = ({v.name: int(v.value_of(side[v.name])) for v in treatment} for side in (high, low))
    if first == second:
        raise QueryError("The contrast compares a treatment with itself. Name two different levels.")
    return first, second


def needs_contrast() -> QueryError:
    return QueryError("Bounds compare two settings of the treatment. Name them with ", Option("contrast"), ".")
