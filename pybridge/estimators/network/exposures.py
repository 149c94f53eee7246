"""The parts of a model's terms: coded variables, and what each unit is exposed to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.data.variables import Variable
from pybridge.estimators.network.neighbourhoods import Ties
from pybridge.identification.program import Copy

T = TypeVar("T")
Source = tuple[Copy, int]
"""A variable's value, or with a number above 0 the indicator of that level."""


class Kind(NamedTuple):
    """A summary of the neighbours' values. `place` is its place among the slopes of `_sweeps.add_input`.

    `of` takes their weighted sum, or if `counted` their plain sum, and the units' factors for nb and for the share.
    """

    label: str
    place: int
    counted: bool
    of: Callable[[Array, Array, Array], Array]


KINDS = {
    "nb": Kind("{}", 1, False, lambda total, weight, to_share: total * weight),
    "share": Kind("share of {}", 2, False, lambda total, weight, to_share: total * to_share),
    "one": Kind("{}>=1", 3, True, lambda count, *_: (count > 0.5) * 1.0),
    "two": Kind("{}>=2", 4, True, lambda count, *_: (count > 1.5) * 1.0),
}


class Coded(NamedTuple):
    """A variable as (value − centre) / scale, or as the positions of its levels, with NaN where it is not known."""

    variable: Variable
    values: Array
    centre: float = 0.0
    scale: float = 1.0
    levels: tuple[int, ...] = (0,)
    """The columns that stand for it: the value itself, or an indicator for each level but the first."""

    @property
    def known(self) -> Mask:
        return ~np.isnan(self.values)

    def label(self, level: int) -> str:
        variable = self.variable
        return f"{variable.name}: {variable.label(level)} vs {variable.label(0)}" if level else variable.name


class Exposure(NamedTuple):
    """A unit's own value, or with `ties` a summary of its neighbours' values, each cut off at `cap`.

    With a `ramp`, it is how far the summary has come from the first of these numbers to the second, from 0 to 1.
    """

    copy: Copy
    level: int = 0
    ties: Ties | None = None
    kind: str = "nb"
    cap: float = np.inf
    ramp: tuple[float, float] | None = None

    @property
    def source(self) -> Source:
        return self.copy, self.level

    def total(self, values: Array) -> Array:
        """The neighbours' sum that this kind summarises."""
        assert self.ties is not None
        values = np.minimum(values, self.cap) if self.cap < np.inf else values
        return np.asarray(self.ties.pattern @ values) if KINDS[self.kind].counted else self.ties.sums(values)

    def summary(self, total: Array, rows: Any = slice(None)) -> Array:
        assert self.ties is not None
        return self.ramped(KINDS[self.kind].of(total.T, self.ties.weight[rows], self.ties.to_share[rows]).T)

    def ramped(self, summary: Array) -> Array:
        if self.ramp is None:
            return summary
        risen = (summary - self.ramp[0]) / (self.ramp[1] - self.ramp[0])
        return np.clip(risen, 0, 1, out=risen)

    def of(self, values: Array) -> Array:
        """The exposure, from a value of its source for each unit, or from several columns of such."""
        return values if self.ties is None else self.summary(self.total(values))

    def column(self, frame: Frame) -> Array:
        return self.of(frame.source(self.source))


Reader = Callable[[Exposure], Array]


class Frame:
    """The coded values of each variable, with nothing missing. The copies in `instead` have other values."""

    def __init__(self, values: dict[str, Array], instead: Mapping[Copy, Array] | None = None) -> None:
        self.values, self._instead, self._kept = values, instead or {}, dict[Any, Any]()
        self.size = len(next(iter(values.values())))

    def source(self, source: Source) -> Array:
        values = self._instead.get(source[0], self.values[source[0].name])
        return (values == source[1]) * 1.0 if source[1] else values

    def once(self, compute: Callable[[Frame], T]) -> T:
        """What `compute` gives for this frame, which several terms may need."""
        if compute not in self._kept:
            self._kept[compute] = compute(self)
        found: T = self._kept[compute]
        return found


Column = Callable[[Frame], Array]


class Term(NamedTuple):
    """One column of a model: the product of a `fixed` column and of exposures to what is set or drawn.

    Failing that, it is the column numbered `opaque` of the user's formula. In the user's units, the term is `scale`
    times its column, plus `centre` times the reach of the ties `base`, or without them times 1.
    """

    label: str
    fixed: Column | None = None
    own: Exposure | None = None
    others: Exposure | None = None
    opaque: int | None = None
    scale: float = 1.0
    centre: float = 0.0
    base: Ties | None = None
    group: str = ""
    """How the printed model shows this term, with others like it. By default, as its label."""
    support: float = 0.0
    """The term is left out unless earlier terms leave this much of its sum of squares."""
    prior: float = np.inf
    """The standard deviation of a normal penalty on its coefficient, in a family that is not linear."""

    @property
    def exposures(self) -> list[Exposure]:
        return [exposure for exposure in (self.own, self.others) if exposure is not None]

    @property
    def varies(self) -> bool:
        return self.own is not None or self.others is not None or self.opaque is not None
