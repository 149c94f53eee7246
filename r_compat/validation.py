"""`cross_validate`: our answers beside those of eff2 and causaleffect."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import pybridge as pb
from pybridge.api.arguments import as_graph
from pybridge.errors import QueryError
from pybridge.graph.names import Names
from pybridge.io.opening import open_source
from pybridge.questions.query import Query, make_query
from pybridge.rbridge.graph_parts import parts_for
from r_compat import eff2, session

_SHARED = "identified", "estimate", "std_error", "seconds"
COLUMNS = [
    *("treatment", "outcome", "given", "term", "peer"),
    *(name for column in _SHARED for name in (column, f"peer_{column}")),
    "agrees",
]
# A standard error from eff2's 100 resamples is off by about 7%, and by more with heavy tails.
_BOOTSTRAP_FACTOR = 1.6


@dataclass(frozen=True, repr=False)
class Report:
    """`table` has a row for each query and treatment, with our answer beside the peer's."""

    table: pd.DataFrame

    @property
    def agrees(self) -> bool:
        """Whether all verdicts and estimates agree, and any bootstrap errors within their noise."""
        return bool(self.table["agrees"].all())

    def __bool__(self) -> bool:
        return self.agrees

    def __repr__(self) -> str:
        wrong = self.table[~self.table["agrees"]]
        peers = " and ".join(self.table["peer"].unique())
        title = f"disagrees with {peers} in {len(wrong)} of" if len(wrong) else f"agrees with {peers} in all"
        shown = (wrong if len(wrong) else self.table).drop(columns="peer").replace("", None).dropna(axis=1, how="all")
        return f"pybridge {title} {len(self.table)} rows\n{shown.to_string(index=False, max_rows=20)}"


def cross_validate(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    *,
    given: Names | None = None,
    queries: Iterable[Sequence[Names | None]] | None = None,
    bootstrap: bool = False,
    missing: str = "error",
    tolerance: float = 1e-8,
    seed: int | None = None,
) -> Report:
    """Answer one query, or many `queries` of (treatment, outcome) or (treatment, outcome, given), twice.

    On a DAG, CPDAG or MPDAG the peer is eff2: verdicts are compared, estimates unless `data` is None, and
    standard errors with `bootstrap`. With hidden confounding or `given`, causaleffect checks the verdicts.
    """
    if queries is not None and not (treatment is outcome is given is None):
        raise QueryError("Pass either one treatment and outcome, or queries=.")
    graph = as_graph(graph)
    asked = [(treatment, outcome, given)] if queries is None else list(queries)
    if not asked or any(isinstance(query, str) or len(query) not in (2, 3) for query in asked):
        raise QueryError("queries= is a list of (treatment, outcome) or (treatment, outcome, given).")
    linear = _Linear(data, bootstrap, missing, seed)
    rows = [row for query in asked for row in _compare(make_query(graph, *query), linear)]
    table = pd.DataFrame(rows, columns=COLUMNS)
    return Report(table.assign(agrees=_agreement(table, tolerance, bootstrap)))


def _agreement(table: pd.DataFrame, tolerance: float, bootstrap: bool) -> Any:
    ours, theirs = (table[[f"{side}estimate", f"{side}std_error"]].to_numpy(float).T for side in ("", "peer_"))
    agrees = np.isclose(ours[0], theirs[0], rtol=tolerance, atol=tolerance, equal_nan=True)
    if bootstrap:
        agrees &= ~(np.maximum(ours[1], theirs[1]) > _BOOTSTRAP_FACTOR * np.minimum(ours[1], theirs[1]) + tolerance)
    return (table["identified"] == table["peer_identified"]) & agrees


def _compare(query: Query, linear: _Linear) -> Iterator[dict[str, Any]]:
    by_eff2 = not (query.graph.bidirected or query.given)
    theirs, their_seconds = eff2.timed_verdict(query) if by_eff2 else _causaleffect_verdict(query)
    start = time.perf_counter()
    ours = pb.identify(query.graph, query.treatment, query.outcome, query.given).identified
    row: dict[str, Any] = {"seconds": time.perf_counter() - start, "peer_seconds": their_seconds}
    row |= {role: ", ".join(getattr(query, role)) for role in ("treatment", "outcome", "given")}
    row |= {"peer": "eff2" if by_eff2 else "causaleffect", "identified": ours, "peer_identified": theirs}
    if by_eff2 and ours and theirs and linear.source is not None:
        yield from (row | term for term in linear.compare(query))
    else:
        yield row


def _causaleffect_verdict(query: Query) -> tuple[bool, float]:
    parts = parts_for(query.graph, "causaleffect")
    session.require_package("causaleffect")
    with session.LOCK:
        value, seconds = session.call("causaleffect_is_identified", parts, query.treatment, query.outcome, query.given)
        return bool(value[0]), seconds[0]


class _Linear:
    """G-regression and eff2 on one table."""

    def __init__(self, data: Any, bootstrap: bool, missing: str, seed: int | None) -> None:
        self.source = None if data is None else open_source(data)
        self._bootstrap, self._missing, self._seed = bootstrap, missing, seed

    def compare(self, query: Query) -> Iterator[dict[str, Any]]:
        theirs = eff2.fit(eff2.Table(self.source, query, self._missing), query, self._bootstrap, self._seed)
        se = "bootstrap" if self._bootstrap else "robust"
        start = time.perf_counter()
        ours = pb.g_regression(
            self.source, query.graph, query.treatment, query.outcome, se, missing=self._missing, seed=self._seed
        )
        seconds = {"seconds": time.perf_counter() - start, "peer_seconds": theirs.diagnostics["seconds"]}
        names = "term", "estimate", "peer_estimate", "std_error", "peer_std_error"
        for values in zip(query.treatment, ours.estimate, theirs.estimate, ours.std_error, theirs.std_error):
            yield dict(zip(names, values)) | seconds
