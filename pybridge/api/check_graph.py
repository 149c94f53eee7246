"""`check_graph`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pybridge.api.arguments import as_graph
from pybridge.api.effect_tables import annotated
from pybridge.data.covariance import Covariance
from pybridge.data.sample import RowOptions, Sample
from pybridge.diagnostics.independence import RowTests, Tests, covariance_tests, holm
from pybridge.errors import DataError, QueryError
from pybridge.graph.names import Names, quoted
from pybridge.identification.implications import Implication, implications
from pybridge.io.opening import open_source
from pybridge.models.panels import LinearData
from pybridge.questions.query import observed_graph, observed_nodes

MAX_NODES = 3_000


def check_graph(
    data: Any,
    graph: Any,
    alpha: float = 0.05,
    *,
    among: Names | None = None,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
) -> pd.DataFrame:
    """Test the conditional independences that the graph implies, and list the worst misfits first.

    Each pair that the graph separates has one row: `x`, `y`, `given`, `partial_correlation`,
    `statistic`, `df`, `p_value`, Holm's `p_adjusted`, and `rejected`. If the graph is right, the
    chance that any row is rejected is at most about `alpha`. `among` keeps the pairs of those nodes.
    """
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise QueryError(f"alpha={alpha!r:.50} must lie between 0 and 1, such as 0.05.")
    whole = as_graph(graph, data)
    observed = observed_graph(whole)
    nodes = set(observed.nodes if among is None else observed_nodes(whole, among, "variable"))
    if len(nodes) > MAX_NODES:
        raise QueryError(f"The pairs of at most {MAX_NODES:,} nodes can be tested. Choose some with among=.")
    options = RowOptions(missing, weights, weight_type, cluster, discrete)
    claims = list(implications(observed, nodes))
    tested, facts = _run(data, claims, options) if claims else ([], {})

    counts = [len(tests.others) for _, tests in tested]
    numbers = np.concatenate([np.zeros((4, 0)), *(np.array(tests[1:]) for _, tests in tested)], axis=1)
    order = np.lexsort((-numbers[1], numbers[3]))
    correlation, statistic, df, p_value = numbers[:, order]
    claim_of, adjusted = np.repeat(np.arange(len(tested)), counts)[order], holm(p_value)
    frame = pd.DataFrame(
        {
            "x": pd.Index([other for _, tests in tested for other in tests.others], dtype=str).take(order),
            "y": pd.Index([claim.node for claim, _ in tested], dtype=str).take(claim_of),
            "given": pd.Index([", ".join(map(quoted, claim.given)) for claim, _ in tested], dtype=str).take(claim_of),
            "partial_correlation": correlation,
            "statistic": statistic,
            "df": df.astype(int),
            "p_value": p_value,
            "p_adjusted": adjusted,
            "rejected": adjusted <= alpha,
        }
    )
    return annotated(frame, facts, pybridge="check_graph", alpha=alpha)


def _run(
    data: Any, claims: list[Implication], options: RowOptions
) -> tuple[list[tuple[Implication, Tests]], dict[str, Any]]:
    names = sorted(set[str]().union(*((claim.node, *claim.others, *claim.given) for claim in claims)))
    if isinstance(data, Covariance):
        if data.n is None:
            raise DataError("Tests need the number of rows. Pass Covariance(frame, n=...).")
        linear, place = LinearData(data, [names], options), {name: i for i, name in enumerate(names)}
        tested = [(claim, covariance_tests(linear.panels[0].correlation, place, data.n, claim)) for claim in claims]
        return tested, {"n": data.n, **linear.diagnostics()}
    sample = Sample(open_source(data), names, options)
    rows = RowTests(sample)
    return [(claim, tests) for claim in claims for tests in rows.run(claim)], {"n": sample.n, **sample.diagnostics()}
