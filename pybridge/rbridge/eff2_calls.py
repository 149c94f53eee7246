"""eff2's two functions, for the R package's `estimateEffect` and `isIdentified`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

import pybridge
from pybridge.arrays import Index, Mask
from pybridge.errors import DataError, listing
from pybridge.graph.core import Graph
from pybridge.graph.meek import Pattern
from pybridge.graph.names import Edge, Names, as_names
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
    marks = _marks(size, filled.tobytes()) if (cells.take(filled) == 1).all() else None
    if marks is None:
        return None
    starts, ends = ([int(position) - 1 for position in side] for side in (treatment, outcome))
    if not marks.has_line.take(starts).any():
        return True
    between = _reached(starts, marks.tails, marks.heads, size)
    if not between.take(ends).any():
        return True
    between &= _reached(ends, marks.heads, marks.tails, size)
    pattern, arrows = marks.pattern(between.take(marks.heads), starts)  # Meek's rules need no other edges
    pattern.close(arrows)
    return not offending_path(pattern, {*map(str, starts)}, {*map(str, ends)})


class _Marks(NamedTuple):
    """The ones of a matrix in pcalg's coding. An undirected edge has two, which are `lines`."""

    tails: Index
    heads: Index
    lines: Mask
    has_line: Mask  # for each node

    def pattern(self, kept: Mask, nodes: Sequence[int] = ()) -> tuple[Pattern, list[Edge]]:
        """The graph of the `kept` marks and any further `nodes`, and its arrows."""
        tails, heads = ([*map(str, side[kept].tolist())] for side in (self.tails, self.heads))
        lines = self.lines[kept]
        arrows = [*compress(zip(tails, heads), (~lines).tolist())]
        return Pattern(
            [*{*tails, *heads, *map(str, nodes)}], arrows, compress(zip(tails, heads), lines.tolist())
        ), arrows


@lru_cache(1)
def _marks(size: int, filled: bytes) -> _Marks | None:
    """From the positions of the ones. None unless they stand for some DAG."""
    positions = np.frombuffer(filled, np.intp)
    tails, heads = np.divmod(positions, size)
    if (tails == heads).any():
        return None
    mirrored = heads * size + tails
    lines = positions.take(positions.searchsorted(mirrored), mode="clip") == mirrored
    marks = _Marks(tails, heads, lines, np.bincount(tails, lines, size) > 0)

    # Dor and Tarsi's removal of sinks, at once for all that need no test: those with no neighbour, or with one
    # neighbour and no parent. A mark's load keeps its tail from being such a sink if the loads add up to 2.
    loads, left = 2.0 - (lines & (np.bincount(heads, ~lines, size) == 0).take(tails)), -1
    while left != (left := int(np.count_nonzero(loads))) and left:
        stays = np.bincount(tails, loads, size) > 1
        loads *= stays.take(heads) & stays.take(tails)
    if not left:
        return marks
    core = marks.pattern(loads > 0)[0]
    return marks if len(core.member_order()) == len(core.parents) else None


def _reached(starts: list[int], tails: Index, heads: Index, size: int) -> Mask:
    seen, count = np.zeros(size, bool), 0
    seen[starts] = True
    while count != (count := int(np.count_nonzero(seen))):
        seen[heads[seen.take(tails)]] = True
    return seen
