"""The result of `bounds`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pybridge.graph.names import quoted
from pybridge.remedies import Interface
from pybridge.results import printing
from pybridge.results.estimates import inference_columns, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Bounds:
    """The effect lies between `lower` and `upper`. They are `sharp` if no valid bounds can be narrower.

    `margins` holds what the interval is made from.
    """

    lower: float
    upper: float
    sharp: bool
    term: str
    treatment: tuple[str, ...]
    outcome: str
    method: str
    n: float | None
    margins: Mapping[str, Any]
    diagnostics: dict[str, Any]

    @staticmethod
    def _limits(margins: Mapping[str, Any], level: float) -> list[float]:
        """Each bound, widened by its own two-sided margin. R calls this too."""
        centres, errors, ends = (np.array(margins[key], float) for key in ("centres", "errors", "bounds"))
        columns, widest = inference_columns(centres, errors, margins.get("df"), level), float(margins["widest"])
        limits = np.minimum(columns["conf_low"][0], ends[0]), np.maximum(columns["conf_high"][1], ends[1])
        return list(map(float, np.clip(limits, -widest, widest)))

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row: term, lower, upper, conf_low, conf_high."""
        return pd.DataFrame([self._row(level)])

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """An interval that allows for sampling error in both bounds, as the columns conf_low and conf_high."""
        return self.tidy(level).set_index("term")[["conf_low", "conf_high"]]

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        described = {key: getattr(self, key) for key in ("sharp", "method", "treatment", "outcome", "n", "diagnostics")}
        return dict(plain(self._row() | described))

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the bounds inside their interval."""
        from pybridge.api.plot import plot_estimate

        return plot_estimate(self, None, ax)

    def _row(self, level: float = 0.95) -> dict[str, Any]:
        low, high = self._limits(self.margins, level)
        return {"term": self.term, "lower": self.lower, "upper": self.upper, "conf_low": low, "conf_high": high}

    def _report(self) -> printing.Report:
        term, *numbers = self._row().values()
        lower, upper, low, high = map(printing.number, numbers)
        sharp = (
            "sharp: the graph and the data allow none narrower" if self.sharp else "valid, but may not be the narrowest"
        )
        said = self.diagnostics | {"notes": [f"The bounds are {sharp}.", *self.diagnostics["notes"]]}
        report = printing.report(
            self.method, self.treatment, self.outcome, "difference", self.n, defaultdict(list), said
        )
        row = [term if term.isprintable() else quoted(term), lower, upper, f"[{low}, {high}]"]
        title = report.title.replace("Effect", "Bounds on the effect", 1)
        return report._replace(title=title, table=[["term", "lower", "upper", "95% interval"], row])

    def text(self, interface: Interface = "python") -> str:
        """The printout, with any advice in the spelling of "python", "r" or "cli"."""
        return printing.text(self._report(), interface)

    __repr__ = text

    def _repr_html_(self) -> str:
        return printing.html(self._report())
