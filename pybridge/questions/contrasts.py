"""Which settings of the treatment are compared, and on which scale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, listing
from pybridge.graph.names import as_name

SCALES = ("difference", "ratio", "odds_ratio")
MAX_SETTINGS = 1_000
_HALF_STEP = 0.05  # standard deviations on either side of the mean, for a slope

Setting = tuple[float, ...]


class Term(NamedTuple):
    """The mean under `high` against the mean under `low`; a slope divides by `per`."""

    label: str
    high: Setting
    low: Setting
    per: float | None = None


class Means(NamedTuple):
    """The outcome's mean under each setting is `loadings @ parameters`. Differences so lose no digits."""

    loadings: Array
    parameters: Array
    covariance: Array

    @classmethod
    def direct(cls, means: Array, covariance: Array) -> Means:
        return cls(np.eye(len(means)), means, covariance)


class Comparison:
    """The terms for a user's `contrast`. `typical` has the mean and spread of each continuous treatment."""

    def __init__(
        self, treatment: Sequence[Variable], contrast: Any, typical: Mapping[str, tuple[float, float]], scale: str
    ) -> None:
        self.treatment, self.scale = treatment, scale
        if contrast is None:
            reference = tuple(typical[v.name][0] if v.continuous else 0 for v in treatment)
            self.terms = [term for i in range(len(treatment)) for term in self._default_terms(i, reference, typical)]
        else:
            high, reference = self._read(contrast)
            labels = (f"{v.name}: {v.label(a)} vs {v.label(b)}" for v, a, b in zip(treatment, high, reference))
            self.terms = [Term(", ".join(labels), high, reference)]
        self.shown = list(dict.fromkeys([reference, *(term.high for term in self.terms if term.per is None)]))
        self.settings = list(dict.fromkeys([*self.shown, *(s for term in self.terms for s in (term.high, term.low))]))
        if len(self.settings) > MAX_SETTINGS:
            raise QueryError(
                f"This would compare {len(self.settings):,} levels of the treatment; the limit is {MAX_SETTINGS:,}. "
                "Name two with contrast=, or convert the column to numbers if it is a quantity."
            )

    def _default_terms(self, i: int, reference: Setting, typical: Mapping[str, tuple[float, float]]) -> list[Term]:
        variable = self.treatment[i]

        def at(value: float) -> Setting:
            return (*reference[:i], value, *reference[i + 1 :])

        if not variable.continuous:
            require_variation(variable, "treatment")
            labels = [variable.label(level) for level in range(len(variable.levels))]
            return [
                Term(f"{variable.name}: {labels[k]} vs {labels[0]}", at(k), reference) for k in range(1, len(labels))
            ]
        if self.scale != "difference":
            raise QueryError(f"A ratio compares two values of {variable.name!r}. Name them with contrast=(a, b).")
        mean, spread = typical[variable.name]
        high, low = mean + _HALF_STEP * spread, mean - _HALF_STEP * spread
        return [Term(variable.name, at(high), at(low), high - low)]

    def _read(self, contrast: Any) -> tuple[Setting, Setting]:
        names = [variable.name for variable in self.treatment]
        contrast = contrast.tolist() if hasattr(contrast, "tolist") else contrast
        if not isinstance(contrast, list | tuple) or len(contrast) != 2:
            raise QueryError(f"contrast={contrast!r:.60} must be a pair (a, b), for the effect of a against b.")
        sides = []
        for side in contrast:
            if not isinstance(side, Mapping) and len(names) > 1:
                raise QueryError(f"With several treatments, contrast= takes two dicts with the keys {listing(names)}.")
            values = (
                {as_name(k, QueryError): v for k, v in side.items()} if isinstance(side, Mapping) else {names[0]: side}
            )
            if values.keys() != set(names):
                raise QueryError(f"The contrast sets {listing(values)}, but the treatment is {listing(names)}.")
            sides.append(tuple(variable.value_of(values[variable.name]) for variable in self.treatment))
        return sides[0], sides[1]

    def levels(self, setting: Setting) -> list[tuple[str, int]]:
        """The level that a setting gives each discrete treatment."""
        return [(v.name, int(value)) for v, value in zip(self.treatment, setting) if not v.continuous]

    def compared(self) -> list[list[tuple[str, int]]]:
        """For each term, the levels in which its two settings differ."""
        return [sorted(set(self.levels(term.high)) ^ set(self.levels(term.low))) for term in self.terms]

    def effects(self, means: Means) -> tuple[Array, Array]:
        """Return each term's estimate and their covariance, by the delta method."""
        row = {setting: means.loadings[i] for i, setting in enumerate(self.settings)}
        high, low = (np.array([row[getattr(term, side)] for term in self.terms]) for side in ("high", "low"))
        if self.scale == "difference":
            gradient = (high - low) / np.array([[term.per or 1.0] for term in self.terms])
            return gradient @ means.parameters, gradient @ means.covariance @ gradient.T
        a, b = high @ means.parameters, low @ means.parameters
        odds = self.scale == "odds_ratio"
        if min(a.min(), b.min()) <= 0 or (odds and max(a.max(), b.max()) >= 1):
            raise DataError(
                f"The means compared run from {min(a.min(), b.min()):.4g} to {max(a.max(), b.max()):.4g}, so their "
                f"{self.scale.replace('_', ' ')} has no meaning or no interval. Use scale='difference'."
            )
        rest_a, rest_b = (1 - a, 1 - b) if odds else (np.ones_like(a), np.ones_like(b))
        values = (a / rest_a) / (b / rest_b)
        gradient = values[:, None] * (high / (a * rest_a)[:, None] - low / (b * rest_b)[:, None])
        return values, gradient @ means.covariance @ gradient.T


def require_variation(variable: Variable, role: str) -> None:
    if len(variable.levels) == 1:
        raise DataError(
            f"The {role} {variable.name!r} is constant in the rows used, so nothing can be compared. "
            "Add rows in which it varies."
        )
