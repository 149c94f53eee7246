"""eff2's two functions, for the R package's `estimateEffect` and `isIdentified`."""

from __future__ import annotations

from typing import Any

import pybridge
from pybridge.errors import DataError, listing
from pybridge.graph.core import Graph
from pybridge.graph.names import Names, as_names
from pybridge.remedies import Code, Option

DRAWS = 100  # as in eff2


def estimate_effect(data: Any, graph: Graph, x: Names, y: Names, bootstrap: bool, seed: int | None) -> dict[str, Any]:
    """One effect for each of `x`, and their bootstrap covariance if it is asked for."""
    try:
        fit = pybridge.g_regression(data, graph, x, y, "bootstrap" if bootstrap else None, draws=DRAWS, seed=seed)
    except DataError as error:  # eff2 has no keyword for missing values
        drop, omit = Option("missing", "drop"), Code("data.dropna()", "na.omit(data)")
        raise DataError(*(omit if part == drop else part for part in error.message.parts)) from None
    if len(fit.terms) != len(as_names(x)):
        raise DataError(f"A treatment has more than two categories: {listing(fit.terms)}. Use g_regression().")
    return {"effect": fit.values, "cov": fit.covariance}


def is_identified(graph: Graph, x: Names, y: Names) -> bool:
    return pybridge.identify(graph, x, y).identified
