"""The result of `sensitivity`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pybridge.graph.names import quoted
from pybridge.remedies import Interface
from pybridge.results import printing
from pybridge.results.estimates import plain
from pybridge.results.printing import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity:
    """How strong a hidden confounder must be to explain away the `share` of an estimate.

    One that explains r2_outcome of the outcome's remaining variance, and r2_treatment of the treatment's, moves the
    estimate by at most `bias_scale` × √(r2_outcome × r2_treatment / (1 − r2_treatment)). The values ending in
    `_alpha` are for the end of the interval at level 1 − `alpha`. `table` has a row for each multiple of `benchmark`.
    """

    term: str
    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    robustness_value: float
    robustness_value_alpha: float
    e_value: float
    e_value_alpha: float
    bias_scale: float
    table: pd.DataFrame
    benchmark: tuple[str, ...]
    share: float
    alpha: float
    treatment: tuple[str, ...]
    outcome: str
    method: str
    n: float
    diagnostics: dict[str, Any]

    def tidy(self) -> pd.DataFrame:
        """A copy of `table`: times, estimate, conf_low, conf_high, r2_treatment, r2_outcome."""
        return self.table.copy()

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON. A missing number is None."""
        return dict(plain(vars(self)))

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the contours of the estimate over a confounder's two strengths, with the benchmarks."""
        from pybridge.api.plot import plot_estimate

        return plot_estimate(self, None, ax)

    def _report(self) -> printing.Report:
        a, y, level = quoted(self.treatment[0]), quoted(self.outcome), f"{100 * (1 - self.alpha):g}%"
        table = [["hidden confounder", f"explains of {a}", f"of {y}", "estimate", f"{level} interval"]]
        rows = [(0, self.estimate, self.conf_low, self.conf_high, 0, 0), *self.table.itertuples(index=False)]
        for times, estimate, low, high, *shares in rows:
            name = f"{times:g} x {', '.join(map(quoted, self.benchmark))}" if times else "none"
            interval = f"[{number(low)}, {number(high)}]" if low == low else "-"
            table.append([name, *(f"{r2:.1%}" if r2 == r2 else "-" for r2 in shares), number(estimate), interval])
        part = "the estimate" if self.share == 1 else f"{100 * self.share:g}% of the estimate"
        reached = "0" if self.share == 1 else number(self.estimate * (1 - self.share))
        findings = [
            f"Robustness value: {self.robustness_value:.1%}. A hidden confounder that explains less than that of what "
            f"is left of both {a} and {y} cannot explain away {part}. "
            + (
                f"At {self.robustness_value_alpha:.1%}, the {level} interval reaches {reached}."
                if self.robustness_value_alpha
                else f"The {level} interval holds {reached} already."
            )
        ]
        if self.e_value == self.e_value:
            findings.append(
                f"E-value: {self.e_value:.2f}, and {self.e_value_alpha:.2f} for the interval: the least risk ratio "
                f"that it would need with {a} or with {y}."
            )
        report = printing.report(
            self.method, self.treatment, self.outcome, "difference", self.n, defaultdict(list), self.diagnostics
        )
        title = report.title.replace("Effect", "Sensitivity of the effect", 1)
        return report._replace(title=title, table=table, notes=[*findings, "", *report.notes])

    def text(self, interface: Interface = "python") -> str:
        """The printout, with any advice in the spelling of "python", "r" or "cli"."""
        return printing.text(self._report(), interface)

    __repr__ = text

    def _repr_html_(self) -> str:
        return printing.html(self._report())
