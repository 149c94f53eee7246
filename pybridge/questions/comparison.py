"""The terms of a contrast, and their estimates from the outcome's means."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError
from pybridge.questions.interventions import Intervention
from pybridge.questions.question import Contrast
from pybridge.remedies import Code, Option

MAX_INTERVENTIONS = 1_000
HALF_STEP = 0.05  # standard deviations on either side of the mean, for a slope


class Term(NamedTuple):
    """The mean under `high` against the mean under `low`; a slope divides by `per`."""

    label: str
    high: Intervention
    low: Intervention
    per: float | None = None


class Comparison:
    """The terms for a user's `contrast`. `typical` has the mean and spread of each continuous treatment."""

    def __init__(
        self, treatment: Sequence[Variable], contrast: Contrast, typical: Mapping[str, tuple[float, float]]
    ) -> None:
        self.treatment, self.scale = treatment, contrast.scale
        doses = [Intervention({v.name: v.value_of(dose)}) for v in treatment for dose in contrast.at]
        doses = list(dict.fromkeys(doses))
        if contrast.high is None or contrast.low is None:
            low = Intervention({v.name: typical[v.name][0] if v.continuous else 0 for v in treatment})
            if doses:
                low, *others = doses if len(doses) > 1 else [low, *doses]
                self.terms = [self._named_term(dose, low) for dose in others]
            else:
                self.terms = [term for variable in treatment for term in self._default_terms(variable, low, typical)]
        else:
            sides = contrast.high, contrast.low
            high, low = (Intervention({v.name: v.value_of(side[v.name]) for v in treatment}) for side in sides)
            self.terms = [self._named_term(high, low)]
        self.shown = doses or list(dict.fromkeys([low, *(term.high for term in self.terms if term.per is None)]))
        self.interventions = list(dict.fromkeys([*self.shown, *(s for t in self.terms for s in (t.high, t.low))]))
        if len(self.interventions) > MAX_INTERVENTIONS:
            raise QueryError(
                f"This would compare {len(self.interventions):,} levels of the treatment; "
                f"the limit is {MAX_INTERVENTIONS:,}. Name two with contrast=, or convert the column to numbers if "
                "it is a quantity."
            )

    def _named_term(self, high: Intervention, low: Intervention) -> Term:
        labels = (f"{v.name}: {v.label(high[v.name])} vs {v.label(low[v.name])}" for v in self.treatment)
        return Term(", ".join(labels), high, low)

    def _default_terms(
        self, variable: Variable, reference: Intervention, typical: Mapping[str, tuple[float, float]]
    ) -> list[Term]:
        at = partial(reference.setting, variable.name)
        if not variable.continuous:
            require_variation(variable, "treatment")
            labels = [variable.label(level) for level in range(len(variable.levels))]
            return [
                Term(f"{variable.name}: {labels[k]} vs {labels[0]}", at(k), reference) for k in range(1, len(labels))
            ]
        if self.scale != "difference":
            raise QueryError(
                f"A ratio compares two values of {variable.name!r}. Name them with ",
                Code("contrast=(a, b)", "contrast = c(a, b)"),
                ".",
            )
        mean, spread = typical[variable.name]
        high, low = mean + HALF_STEP * spread, mean - HALF_STEP * spread
        return [Term(variable.name, at(high), at(low), high - low)]

    def index(self) -> pd.Index[Any]:
        """The interventions that are shown, as the user knows their values."""
        levels = [
            pd.Index(
                [s[v.name] if v.continuous else v.levels[int(s[v.name])] for s in self.shown],
                name=v.name,
                tupleize_cols=False,
            )
            for v in self.treatment
        ]
        return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]

    def varied(self) -> list[list[str]]:
        """For each term, the treatments in which its two interventions differ."""
        return [[name for name in term.high if term.high[name] != term.low[name]] for term in self.terms]

    def linearised(self, loadings: Array, parameters: Array) -> tuple[Array, Array]:
        """Return each term's estimate, and its gradient in the parameters.

        The outcome's mean under each intervention is `loadings @ parameters`. Differences so lose no digits.
        """
        row = {setting: loadings[i] for i, setting in enumerate(self.interventions)}
        high, low = (np.array([row[getattr(term, side)] for term in self.terms]) for side in ("high", "low"))
        if self.scale == "difference":
            gradient = (high - low) / np.array([[term.per or 1.0] for term in self.terms])
            return gradient @ parameters, gradient
        a, b = high @ parameters, low @ parameters
        odds = self.scale == "odds_ratio"
        if min(a.min(), b.min()) <= 0 or (odds and max(a.max(), b.max()) >= 1):
            raise DataError(
                f"The means compared run from {min(a.min(), b.min()):.4g} to {max(a.max(), b.max()):.4g}, so their "
                f"{self.scale.replace('_', ' ')} has no meaning or no interval. Use ",
                Option("scale", "difference"),
                ".",
            )
        rest_a, rest_b = (1 - a, 1 - b) if odds else (np.ones_like(a), np.ones_like(b))
        values = (a / rest_a) / (b / rest_b)
        gradient = values[:, None] * (high / (a * rest_a)[:, None] - low / (b * rest_b)[:, None])
        return values, gradient


def require_variation(variable: Variable, role: str) -> None:
    if len(variable.levels) == 1:
        raise DataError(
            f"The {role} {variable.name!r} is constant in the rows used, so nothing can be compared. "
            "Add rows in which it varies."
        )
