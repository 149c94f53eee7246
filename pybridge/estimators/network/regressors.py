"""The columns of one conditional model, and the way back to the user's units."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.errors import DataError
from pybridge.estimators.network.exposures import Exposure, Frame, Reader, Term
from pybridge.estimators.network.neighbourhoods import Ties
from pybridge.identification.program import Copy

MAX_COEFFICIENTS = 2_000
MAX_CELLS = 500_000_000


class Opaque(NamedTuple):
    """A formula with terms that are no plain products. `columns` takes a frame, the exposures, and their rows."""

    exposures: tuple[Exposure, ...]
    columns: Callable[[Frame, Reader, Any], Array]


@dataclass(frozen=True)
class _Reach:
    ties: Ties

    def __call__(self, frame: Frame) -> Array:
        return 1 - self.ties.reach if self.ties.by_mean else self.ties.reach


def reach_terms(used: Iterable[Ties | None]) -> list[Term]:
    """The intercept, and each degree that varies. Without it, sums would make the answer depend on where zero is."""
    distinct: list[Ties] = []
    for ties in dict.fromkeys(used):
        if ties and np.ptp(ties.reach) > 0 and not any(np.array_equal(ties.reach, seen.reach) for seen in distinct):
            distinct.append(ties)
    return [Term("intercept"), *(Term(ties.reach_name, _Reach(ties)) for ties in distinct)]


def constant_term(label: str, column: Array, **more: Any) -> Term:
    return Term(label, lambda frame: column, **more)


def require_width(width: int, units: int) -> None:
    if width > MAX_COEFFICIENTS or width * units > MAX_CELLS:
        raise DataError(
            f"A model has {width:,} coefficients on {units:,} units; the limits are {MAX_COEFFICIENTS:,} "
            f"coefficients and {MAX_CELLS:,} for their product. Use fewer covariates, or merge levels."
        )


class Regressors:
    """The `terms` of the model `of` a variable, the first `fixed_count` of them fixed, and their columns `x`."""

    def __init__(self, of: Copy, terms: Sequence[Term], frame: Frame, opaque: Opaque | None = None) -> None:
        require_width(len(terms), frame.size)
        self.of, self.terms, self.opaque = of, sorted(terms, key=lambda term: term.varies), opaque
        self.frame, frame = Frame(frame.values), Frame(frame.values)  # the second keeps what only this step needs
        self.x = np.empty((frame.size, len(terms)), order="F")
        self.multipliers = {t.fixed: t.fixed(frame) for t in self.terms if t.varies and t.fixed}
        for column, term in zip(self.x.T, self.terms[: self.fixed_count]):
            column[:] = term.fixed(frame) if term.fixed else 1
        seen = {exposure: exposure.column(frame)[:, None] for exposure in self.exposures}
        for place, values in self.varying_columns(seen.__getitem__):
            self.x[:, place] = values[:, 0]

    @cached_property
    def fixed_count(self) -> int:
        return sum(not term.varies for term in self.terms)

    @property
    def labels(self) -> list[str]:
        return [term.label for term in self.terms]

    @property
    def exposures(self) -> list[Exposure]:
        """All that the model reads of variables that are set or drawn."""
        plain = [exposure for term in self.terms for exposure in term.exposures]
        return list(dict.fromkeys([*plain, *(self.opaque.exposures if self.opaque else ())]))

    @property
    def bent(self) -> bool:
        """Whether some term may change abruptly when a neighbour is switched."""
        return bool(self.opaque) or any(term.others and term.others.ramp for term in self.terms)

    @property
    def coupled(self) -> int | None:
        """The place of the neighbours' values of the variable itself, if the model has them."""
        return next((i for i, term in enumerate(self.terms) if term.others and term.others.copy == self.of), None)

    @property
    def echo(self) -> Exposure | None:
        """The exposure in the `coupled` term."""
        return None if (place := self.coupled) is None else self.terms[place].others

    def on(self, frame: Frame) -> Regressors:
        """The same terms on other values."""
        return Regressors(self.of, self.terms, frame, self.opaque)

    def only(self, kept: Mask) -> Regressors:
        """Without the terms that are not `kept`. This object must not be used again."""
        places, fewer = np.flatnonzero(kept), copy(self)
        for new, old in enumerate(places):
            self.x[:, new] = self.x[:, old]
        fewer.terms, fewer.x = [self.terms[i] for i in places], self.x[:, : len(places)]
        fewer.fixed_count = int(kept[: self.fixed_count].sum())
        return fewer

    def varying_columns(self, read: Reader, rows: Any = slice(None)) -> Iterable[tuple[int, Array]]:
        """Each varying term's place and values, from exposures that have the shape (rows, alternatives)."""
        for place, term in enumerate(self.terms):
            if term.exposures:
                first, *second = map(read, term.exposures)
                values = first * second[0] if second else first
                yield place, values * self.multipliers[term.fixed][rows, None] if term.fixed else values
        yield from self.opaque_columns(read, rows)

    def opaque_columns(self, read: Reader, rows: Any) -> Iterable[tuple[int, Array]]:
        if self.opaque:
            columns = self.opaque.columns(self.frame, read, rows)
            for place, term in enumerate(self.terms):
                if term.opaque is not None:
                    yield place, (columns[term.opaque] - term.centre) / term.scale

    def to_user(self) -> Array:
        """The matrix that turns coefficients on `x` into coefficients on the user's columns."""
        matrix = np.diag([1 / term.scale for term in self.terms])
        leading = self.x[
            :, : sum(term.fixed is None or isinstance(term.fixed, _Reach) for term in self.terms[: self.fixed_count])
        ]
        for base in dict.fromkeys(term.base for term in self.terms):
            parts = np.linalg.lstsq(leading.T @ leading, leading.T @ base.reach, rcond=None)[0] if base else np.ones(1)
            shifts = [term.centre / term.scale * (term.base is base) for term in self.terms]
            matrix[: len(parts)] -= np.outer(np.round(parts, 9), shifts)
        return matrix
