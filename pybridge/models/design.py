"""Variables as columns of a regression: a number stays itself, and a discrete variable becomes indicators."""

from __future__ import annotations

from collections.abc import Container, Iterable

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import DataError
from pybridge.remedies import Call, say

MAX_LEVELS = 2_000


class Design:
    """The columns that stand for `variables`, which are in the order of the columns of `Rows.values`.

    An `absorbed` variable has none: the model gives each of its levels an intercept.
    """

    def __init__(self, variables: Iterable[Variable], absorbed: Container[str] = ()) -> None:
        self.variables = {variable.name: variable for variable in variables}
        self.span: dict[str, range] = {}
        self.labels: list[str] = []
        for name, variable in self.variables.items():
            start = len(self.labels)
            if name in absorbed:
                self.span[name] = range(start, start)
                continue
            if len(variable.levels) > MAX_LEVELS:
                raise DataError(
                    f"The column {name!r} has {len(variable.levels):,} levels; the limit is {MAX_LEVELS:,}. "
                    "Convert it to numbers if it is a quantity, or merge levels."
                )
            if variable.kind == "discrete" and len(variable.levels) > 1:
                self.labels += contrast_labels(variable)
            else:
                self.labels.append(name)
            self.span[name] = range(start, len(self.labels))
        self._plain = all(variable.continuous for variable in self.variables.values())

    def columns(self, names: Iterable[str]) -> list[int]:
        return [column for name in names for column in self.span[name]]

    def expand(self, values: Array) -> Array:
        """Return the design's columns for rows of the variables' values."""
        if self._plain:
            return values
        x = np.empty((len(values), len(self.labels)), order="F")
        for column, (name, variable) in zip(values.T, self.variables.items()):
            span = self.span[name]
            if variable.continuous:
                x[:, span.start] = column
            elif variable.kind == "binary":
                x[:, span.start] = np.where(column, variable.levels[-1], variable.levels[0])
            elif span:
                x[:, span.start : span.stop] = np.equal(column[:, None], np.arange(1, len(span) + 1), order="F")
        return x

    def require_quantity(self, name: str, role: str) -> None:
        """Raise unless `name` is one column, as the response of a regression must be."""
        if (count := len(self.variables[name].levels)) > 2:
            raise DataError(
                f"The {role} {name!r} has {count} levels, and a linear model needs a number. ",
                say("Use ", Call("estimate"), " for a discrete mediator, or ", Call("distribution")),
                " for a discrete outcome.",
            )


def contrast_labels(variable: Variable) -> list[str]:
    """Name each later level against the first."""
    first = variable.label(0)
    return [f"{variable.name}: {variable.label(i)} vs {first}" for i in range(1, len(variable.levels))]


def side_by_side(*tables: Array) -> Array:
    """The columns of all `tables`, each contiguous."""
    return np.concatenate([table.T for table in tables]).T


def with_intercept(x: Array) -> Array:
    """A column of ones, and then those of `x`."""
    return side_by_side(np.ones((len(x), 1)), x)


def products(left: Array, right: Array, groups: int = 1) -> Array:
    """Each column of `left` times each of `right`, within each of some equal `groups` of columns."""
    a, b = (x.reshape(len(x), x.shape[1] // groups, groups, order="F") for x in (left, right))
    return np.asarray(np.multiply(b[:, :, None], a[:, None], order="F")).reshape(len(a), -1, order="F")
