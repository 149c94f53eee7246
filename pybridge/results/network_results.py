"""Estimates from a network: with a check of the fit, with each unit's fitted value, and with whom to treat."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pybridge.results import printing
from pybridge.results.estimates import Estimate, inference_columns, plain

_BY_UNIT = "units", "choice", "pictured_units", "pictured_ties"
_PRINTED_IDS = 30


class NetworkEstimate(Estimate):
    """With several allocations, `estimate` is the first's, and `tidy()` and the printout have all."""

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return cls(**{field.name: getattr(estimate, field.name) for field in fields(estimate)})

    @property
    def check(self) -> pd.DataFrame:
        """Statistics of the data, beside their mean and 95% range in networks simulated from the fitted models."""
        return self.tables["check"]

    @property
    def fitted(self) -> pd.Series[float]:
        """Each unit's expected outcome, given all else that was observed, its neighbours' outcomes included."""
        return self.tables["units"].set_index("id")["fitted"]

    @property
    def residuals(self) -> pd.Series[float]:
        return self.tables["units"].set_index("id")["residual"]

    def _all_columns(self, level: float = 0.95) -> dict[str, Any]:
        curve = self.curve
        if curve is None or len(curve) == len(self.terms):
            return self.columns(level)
        df = curve["df"].to_numpy()
        numbers = (
            curve["estimate"].to_numpy(),
            curve["std_error"].to_numpy(),
            tuple(df) if np.isfinite(df).any() else None,
        )
        return {"allocation": curve["allocation"], "term": curve["term"], **inference_columns(*numbers, level)}

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row a term, or with several allocations one for each allocation and term."""
        return pd.DataFrame(self._all_columns(level))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON, without the tables that have a row for each unit."""
        return Estimate.to_dict(replace(self, tables={k: v for k, v in self.tables.items() if k not in _BY_UNIT}))

    def _report(self) -> printing.Report:
        columns = self._all_columns()
        if "allocation" in columns:
            shown = (f"{x:g}" if isinstance(x, float) else x for x in columns["allocation"])
            columns["term"] = [f"{term} at {x}" for term, x in zip(columns["term"], shown)]
        return printing.report(self.method, self.treatment, self.outcome, self.scale, self.n, columns, self.diagnostics)


class Targeting(NetworkEstimate):
    """The terms `mean` and `gain` of a choice of units."""

    @property
    def chosen(self) -> list[Any]:
        """The ids of the units to treat, the most useful first."""
        return list(self.tables["choice"]["id"].tolist())

    @property
    def worth(self) -> pd.Series[float]:
        """About what each chosen unit's treatment adds to the sum of the outcomes, once the others are treated."""
        return self.tables["choice"].set_index("id")["worth"]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"chosen": plain(self.chosen)}

    def _report(self) -> printing.Report:
        report, chosen = super()._report(), self.chosen
        ids = ", ".join(str(x) if str(x).isprintable() else repr(x) for x in chosen[:_PRINTED_IDS])
        rest = f", and {len(chosen) - _PRINTED_IDS:,} more" * (len(chosen) > _PRINTED_IDS)
        return report._replace(notes=[f"Chosen, the most useful first: {ids}{rest}", *report.notes])
