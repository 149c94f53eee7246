"""The result that every estimator returns."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.errors import QueryError
from pybridge.identification.formula import Formula
from pybridge.identification.verdict import Identification
from pybridge.inference.anderson_rubin import AndersonRubin
from pybridge.remedies import Interface
from pybridge.results import printing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Diagnostics(TypedDict):
    """What every result says of itself. Each method adds keys of its own."""

    variables: dict[str, str]
    dropped_rows: int
    se: str | None
    errors: str | None
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """Estimated effects with their joint covariance, which is NaN where no errors were asked for.

    Intervals and tests use Student's t where `df` is set (for all terms or for each), and the normal otherwise. On the
    scales "ratio" and "odds_ratio" they are made on the logarithm, and the test is against 1.
    """

    terms: tuple[str, ...]
    values: Array
    covariance: Array
    n: float | None
    method: str
    treatment: tuple[str, ...]
    outcome: str
    basis: Identification | Formula | None = None
    diagnostics: dict[str, Any] = field(default_factory=dict)
    scale: str = "difference"
    df: float | tuple[float, ...] | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def _index(self) -> pd.Index[str]:
        return pd.Index(self.terms, name="term")

    @property
    def estimate(self) -> pd.Series[float]:
        return pd.Series(self.values, self._index, name="estimate", copy=True)

    @property
    def std_error(self) -> pd.Series[float]:
        return pd.Series(self._errors, self._index, name="std_error")

    @property
    def cov(self) -> pd.DataFrame:
        return pd.DataFrame(self.covariance, self._index, self._index.rename(None), copy=True)

    @property
    def estimand(self) -> Formula | None:
        """The formula that was estimated."""
        return self.basis.estimand if isinstance(self.basis, Identification) else self.basis

    @property
    def means(self) -> pd.DataFrame | None:
        """From `estimate`: E[outcome | do(a)], with its error, for each level compared."""
        return self.tables.get("means")

    @property
    def balance(self) -> pd.DataFrame | None:
        """Each confounder's standardised difference between the arms, or correlation with the dose: before, after."""
        return self.tables.get("balance")

    @property
    def dose_response(self) -> pd.DataFrame | None:
        """With named doses: the outcome's mean along the treatment's range."""
        return self.tables.get("dose_response")

    @property
    def coefficients(self) -> pd.DataFrame | None:
        """The fitted conditional models, where the estimator has any."""
        return self.tables.get("coefficients")

    @property
    def curve(self) -> pd.DataFrame | None:
        """From `auto_g`: a row for each allocation and term."""
        return self.tables.get("curve")

    @property
    def _errors(self) -> Array:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0))

    def columns(self, level: float = 0.95) -> dict[str, Any]:
        """The columns of `tidy`, as arrays."""
        return {
            "term": list(self.terms),
            **inference_columns(
                self.values, self._errors, self.df, level, self.scale, self.diagnostics.get("reduced_form")
            ),
        }

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row a term: term, estimate, std_error, statistic, p_value, conf_low, conf_high."""
        return pd.DataFrame(self.columns(level))

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """The intervals, as the columns conf_low and conf_high."""
        columns = self.columns(level)
        return pd.DataFrame({key: columns[key] for key in ("conf_low", "conf_high")}, self._index)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON. A missing number is None."""
        estimand = self.estimand
        described = {key: getattr(self, key) for key in ("method", "treatment", "outcome", "scale", "n", "df")}
        result: dict[str, Any] = plain(
            {
                **described,
                "terms": records(self.columns()),
                "cov": self.covariance,
                "estimand": estimand and str(estimand),
                **self.tables,
                "diagnostics": self.diagnostics,
            }
        )
        return result

    def plot(self, terms: str | list[str] | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw all or some `terms` as a forest plot or as curves; or the plot named, such as "balance" or "overlap"."""
        from pybridge.api.plot import plot_estimate

        return plot_estimate(self, terms, ax)

    def _report(self) -> printing.Report:
        return printing.report(
            self.method, self.treatment, self.outcome, self.scale, self.n, self.columns(), self.diagnostics
        )

    def text(self, interface: Interface = "python") -> str:
        """The printout, with any advice in the spelling of "python", "r" or "cli"."""
        return printing.text(self._report(), interface)

    __repr__ = text

    def _repr_html_(self) -> str:
        return printing.html(self._report())


def inference_columns(
    values: Array,
    errors: Array,
    df: float | tuple[float, ...] | None = None,
    level: float = 0.95,
    scale: str = "difference",
    reduced_form: Mapping[str, Any] | None = None,
) -> dict[str, Array]:
    """Return estimate, std_error, statistic, p_value, conf_low and conf_high."""
    if not (isinstance(level, float) and 0 < level < 1):
        raise QueryError(f"level={level!r} must lie between 0 and 1, such as 0.95.")
    with np.errstate(divide="ignore", invalid="ignore"):
        centre, spread = (values, errors) if scale == "difference" else (np.log(values), errors / values)
        statistic = centre / spread
    if df is None:
        quantile: Any = NormalDist().inv_cdf((1 + level) / 2)
        p_value = np.array([math.erfc(abs(z) / math.sqrt(2)) for z in statistic.tolist()])
    else:
        from scipy.special import stdtr, stdtrit

        quantile, p_value = (
            stdtrit(np.array(df, float), (1 + level) / 2),
            2 * stdtr(np.array(df, float), -np.abs(statistic)),
        )
    low, high = centre - quantile * spread, centre + quantile * spread
    if scale != "difference":
        low, high = np.exp(low), np.exp(high)
    names = "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"
    columns = dict(zip(names, (values, errors, statistic, p_value, low, high)))
    return columns | AndersonRubin(reduced_form).columns(values, level) if reduced_form else columns


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Turn columns into one dict for each row."""
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def plain(value: Any) -> Any:
    """Return `value` in the types that JSON has. A table becomes its rows, and NaN becomes None."""
    if isinstance(value, pd.DataFrame):
        value = (value.reset_index(allow_duplicates=True) if any(value.index.names) else value).to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else None if value is pd.NA else str(value)
