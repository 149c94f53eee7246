"""The R package eff2, called by name with our graphs and tables."""

from __future__ import annotations

from typing import Any

import numpy as np

from pybridge.api.arguments import as_graph
from pybridge.data.sample import RowOptions, Sample
from pybridge.errors import DataError, NotIdentifiedError
from pybridge.graph.names import Names
from pybridge.identification.mpdag import causal_buckets
from pybridge.identification.verdict import decide
from pybridge.inference.bootstrap import seed_sequence
from pybridge.io.opening import open_source
from pybridge.models.design import Design
from pybridge.questions.query import Query, make_query
from pybridge.rbridge.graph_parts import parts_for
from pybridge.results.estimates import Estimate
from r_compat import session


def is_identified(graph: Any, treatment: Names | None = None, outcome: Names | None = None) -> bool:
    """Return eff2's verdict on a DAG, CPDAG or MPDAG."""
    return timed_verdict(make_query(as_graph(graph), treatment, outcome))[0]


def estimate_effect(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    bootstrap: bool = False,
    *,
    missing: str = "error",
    seed: int | None = None,
) -> Estimate:
    """Return eff2's estimate, with errors from its 100 resamples if `bootstrap` is set.

    Raises `NotIdentifiedError` if eff2 finds the effect unidentified.
    """
    query = make_query(as_graph(graph), treatment, outcome)
    if not timed_verdict(query)[0]:
        decide(query).require()  # for the witness
        raise NotIdentifiedError("eff2 finds that the effect is not identified.")
    return fit(Table(data, query, missing), query, bootstrap, seed)


class Table:
    """An R matrix with a column for each node, as eff2 wants it.

    Nodes that the answer does not use get noise, so if eff2 did use one, the two answers would differ.
    """

    def __init__(self, data: Any, query: Query, missing: str) -> None:
        nodes = query.graph.nodes
        used = {query.only_outcome}.union(*(bucket.parents + bucket.members for bucket in causal_buckets(query)))
        names = [node for node in nodes if node in used]
        sample = Sample(open_source(data), names, RowOptions(missing))
        for variable in sample.variables.values():
            if len(variable.levels) > 2:
                raise DataError(f"eff2 takes numbers, but {variable.name!r} has more than two categories.")
        x = Design(sample.variables.values()).expand(sample.collect().values)
        self.n, self.diagnostics = sample.n, sample.diagnostics()
        columns, rows, rng = dict(zip(names, x.T)), len(x), np.random.default_rng(0)
        with session.LOCK:
            self.matrix = session.call("new_matrix", rows, len(nodes))
            view = np.asarray(self.matrix.memoryview())
            for i, node in enumerate(nodes):
                view[:, i] = columns[node] if node in used else rng.random(rows)


def _parts(query: Query) -> dict[str, list[str]]:
    parts = parts_for(query.graph, "amat")
    session.require_package("eff2")
    return parts


def timed_verdict(query: Query) -> tuple[bool, float]:
    """Return eff2's verdict, and the seconds that it took inside R."""
    with session.LOCK:
        value, seconds = session.call("eff2_is_identified", _parts(query), query.treatment, query.outcome)
        return bool(value[0]), seconds[0]


def fit(table: Table, query: Query, bootstrap: bool, seed: int | None) -> Estimate:
    """Run eff2 on an identified query. The diagnostics hold the `seconds` that it took inside R."""
    r_seed = None if seed is None else int(seed_sequence(seed).generate_state(1)[0] >> 1)
    terms, outcome = query.treatment, query.only_outcome
    with session.LOCK:
        answer = session.call("eff2_estimate", table.matrix, _parts(query), terms, outcome, bool(bootstrap), r_seed)
        found = {key: np.array(list(value), dtype=float) for key, value in session.fields(answer).items()}
    covariance = found.get("se.cov", np.full(len(terms) ** 2, np.nan)).reshape(len(terms), -1)
    errors = "bootstrap" if bootstrap else None
    diagnostics = table.diagnostics | {"errors": errors, "seconds": float(found["seconds"][0])}
    return Estimate(terms, found["effect"], covariance, table.n, "eff2", terms, outcome, None, diagnostics)
