"""R's kinds of vector, and its operators on them. Numbers, logicals and text are numpy arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.errors import listing
from pybridge.models.formulas.r_syntax import Refused


class Categories(NamedTuple):
    """A factor; or, with the `numbers` that its levels stand for, a column of numbers that is read as categories."""

    codes: Index
    levels: tuple[Any, ...]
    is_ordered: bool = False
    numbers: tuple[float, ...] = ()
    declared: tuple[Any, ...] = ()

    @property
    def scale(self) -> tuple[Any, ...]:
        """The levels with those that no row has, which R counts too."""
        return self.declared if set(self.levels) <= set(self.declared) else self.levels

    def positions(self) -> Array:
        position = {level: i for i, level in enumerate(self.scale)}
        return np.array([position[level] for level in self.levels], float)[self.codes]


def spelt(value: Any) -> str:
    """as.character() of one value."""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return str(value)
    rounded = float(f"{value:.15g}")
    forms = np.format_float_positional(rounded, trim="-"), np.format_float_scientific(rounded, trim="-")
    return min(forms, key=len)


def as_text(value: Any) -> Any:
    if isinstance(value, Categories):
        return np.array([*map(spelt, value.levels)])[value.codes]
    distinct, codes = np.unique(value, return_inverse=True)
    return np.array([*map(spelt, distinct.tolist())], str)[codes].reshape(np.shape(value))


def is_text(value: Any) -> bool:
    return not value.numbers if isinstance(value, Categories) else np.asarray(value).dtype.kind in "UOT"


def as_numbers(value: Any) -> Array:
    if is_text(value):
        raise Refused("Categories and text are no numbers. Compare them with a level, or use as.numeric().")
    numbers: Array = np.array(value.numbers, float)[value.codes] if isinstance(value, Categories) else value
    return np.asarray(numbers, float)


def _defined(value: Any) -> Array:
    numbers = as_numbers(value)
    if np.isnan(numbers).any():
        raise Refused("A condition is undefined at some observed or simulated values.")
    return numbers


def as_logical(value: Any) -> Any:
    return _defined(value) != 0


def is_in(value: Any, choices: Any) -> Any:
    """%in%. A number beside text is compared as text."""
    if not is_text(value) and not is_text(choices):
        return np.isin(as_numbers(value), as_numbers(choices))
    if not isinstance(value, Categories):
        return np.isin(as_text(value), as_text(choices))
    matching = np.isin([*map(spelt, value.levels)], as_text(choices))
    if not matching.any():
        wanted = listing(np.unique(as_text(choices)).tolist())
        raise Refused(f"No row has the level {wanted}: the levels are {listing(value.levels)}.")
    return matching[value.codes]


def _equal(left: Any, right: Any) -> Any:
    if not is_text(left) and not is_text(right):
        return _ordering(operator.eq)(left, right)
    for one, other in (left, right), (right, left):
        if isinstance(one, Categories) and not isinstance(other, Categories) and np.ndim(other) == 0:
            return is_in(one, other)
    return as_text(left) == as_text(right)


def _ordering(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compared(left: Any, right: Any) -> Any:
        for one, other, sign in (left, right, 1), (right, left, -1):
            if isinstance(one, Categories) and is_text(one) and not isinstance(other, Categories):
                if np.ndim(other) or not one.is_ordered or str(as_text(other)) not in one.scale:
                    raise Refused("Only ordered categories are above or below one of their levels. Use %in%.")
                return compare(sign * one.positions(), sign * one.scale.index(str(as_text(other))))
        return compare(_defined(left), _defined(right))

    return compared


def _arithmetic(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: function(as_numbers(left), as_numbers(right))


def _sequence(first: Any, last: Any) -> Any:
    if np.ndim(first) or np.ndim(last) or abs(last - first) > 1e6:
        raise Refused("Inside a function, a:b counts from one number to another. For a product, write a * b.")
    return first + np.sign(last - first) * np.arange(int(abs(last - first) + 1e-10) + 1)


BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": _arithmetic(np.add),
    "-": _arithmetic(np.subtract),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "^": _arithmetic(np.power),
    **dict.fromkeys(("%%", "%"), _arithmetic(np.mod)),
    **dict.fromkeys(("%/%", "//"), _arithmetic(np.floor_divide)),
    ":": _arithmetic(_sequence),
    "==": _equal,
    "!=": lambda left, right: ~_equal(left, right),
    "<": _ordering(operator.lt),
    ">": _ordering(operator.gt),
    "<=": _ordering(operator.le),
    ">=": _ordering(operator.ge),
    **dict.fromkeys(("%in%", "in"), is_in),
    "&": lambda left, right: as_logical(left) & as_logical(right),
    "|": lambda left, right: as_logical(left) | as_logical(right),
}
UNARY: dict[str, Callable[[Any], Any]] = {
    "()": lambda value: value,
    "+": as_numbers,
    "-": lambda value: -as_numbers(value),
    "!": lambda value: ~as_logical(value),
}
