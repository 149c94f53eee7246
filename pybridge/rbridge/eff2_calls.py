"""eff2's two functions, for the R package's `estimateEffect` and `isIdentified`."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

import pybridge
from pybridge.errors import DataError, GraphError, listing
from pybridge.graph.core import Graph
from pybridge.graph.kinds import close_pattern
from pybridge.graph.meek import Pattern
from pybridge.graph.names import Names, as_names
from pybridge.identification.mpdag import offending_path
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
    idle = fit.values == 0  # no path leads to the outcome, and eff2 gives such an effect the variance 0
    return {"effect": fit.values, "cov": np.where(idle[:, None] | idle, 0.0, fit.covariance)}


def is_identified(graph: Graph, x: Names, y: Names) -> bool:
    return pybridge.identify(graph, x, y).identified


def quick_verdict(amat: Any, x: float | list[float], y: float | list[float]) -> bool | None:
    """`is_identified` on R's own matrix, without a named graph. None leaves a fault for that function to explain."""
    size, cells = len(amat), amat.ravel("F")
    filled = (cells != 0).nonzero()[0]
    treatment, outcome = (side if isinstance(side, list) else [side] for side in (x, y))
    positions = {position for position in treatment + outcome if position in range(1, size + 1)}
    if not (treatment and outcome and len(positions) == len(treatment + outcome) and len(cells) == size * size):
        return None
    pattern = _pattern(size, filled.tobytes()) if (cells[filled] == 1).all() else None
    if pattern is None:
        return None
    return not offending_path(pattern, {str(int(i) - 1) for i in treatment}, {str(int(i) - 1) for i in outcome})


@lru_cache(1)
def _pattern(size: int, filled: bytes) -> Pattern | None:
    """The closed graph of a matrix in pcalg's coding, from the positions of its ones."""
    names = [*map(str, range(size))]
    tails, heads = np.divmod(np.frombuffer(filled, np.intp), size)
    if (tails == heads).any():
        return None
    marks = {(names[tail], names[head]) for tail, head in zip(tails.tolist(), heads.tolist())}
    lines = marks.intersection([(head, tail) for tail, head in marks])
    arrows = [*marks - lines]
    pattern = Pattern(names, arrows, lines)
    try:
        close_pattern(pattern, arrows, "mpdag")
    except GraphError:
        return None
    return pattern
