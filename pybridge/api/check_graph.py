"""`check_graph`."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pybridge.api.arguments import as_graph, as_query
from pybridge.api.docstrings import documented
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.diagnostics.graph_fit import misfit_table, run_tests
from pybridge.errors import QueryError
from pybridge.graph.names import Names
from pybridge.identification.implications import bears_on, implications
from pybridge.progress import watched
from pybridge.questions.query import observed_graph, observed_nodes
from pybridge.remedies import Option
from pybridge.results.frames import annotated

MAX_NODES = 3_000


@watched
@documented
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
    na_values: NaValues = None,
    treatment: Names | None = None,
    outcome: Names | None = None,
) -> pd.DataFrame:
    """Test the conditional independences that the graph implies, and list the worst misfits first.

    Parameters
    ----------
    data : table, path or Covariance
        The rows, or their covariance matrix with its `n`.
    graph : Graph or str
        The graph to test.
    alpha : float
        If the graph is right, the chance that any pair is rejected is at most about this.
    among : names, optional
        Keep only the pairs of these nodes.
    {rows}
    treatment, outcome : names, optional
        With these, the table says which rejections could change that effect.

    Returns
    -------
    pandas.DataFrame
        A row for each pair that the graph separates: `x`, `y`, `given`, `partial_correlation`,
        `statistic`, `df`, `p_value`, Holm's `p_adjusted`, and `rejected`. With a treatment,
        `could_change_effect` marks the rejected pairs between which an edge could change the effect's formula.

    Examples
    --------
    >>> import numpy as np
    >>> import pybridge as pb
    >>> c, x, y = np.random.default_rng(0).normal(size=(3, 500))
    >>> data = {"C": c, "X": c + x, "Y": c + x + y}
    >>> pb.check_graph(data, "C -> X; C -> Y")[["x", "y", "given", "rejected"]]
       x  y given  rejected
    0  X  Y     C      True
    """
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise QueryError(f"alpha={alpha!r:.50} must lie between 0 and 1, such as 0.05.")
    whole = as_graph(graph, data)
    observed = observed_graph(whole)
    nodes = set(observed.nodes if among is None else observed_nodes(whole, among, "variable"))
    if len(nodes) > MAX_NODES:
        raise QueryError(f"At most {MAX_NODES:,} nodes can be tested. Choose some with ", Option("among"), ".")
    query = None if treatment is None and outcome is None else as_query(whole, treatment, outcome)
    options = RowOptions(missing, weights, weight_type, cluster, discrete, na_values)
    tested, facts = run_tests(data, list(implications(observed, nodes)), options)
    table = misfit_table(tested, alpha)
    if query:
        matters, rows = (
            bears_on(observed, query.treatment, query.outcome),
            zip(table["x"], table["y"], table["rejected"]),
        )
        table["could_change_effect"] = pd.Series([rejected and matters(x, y) for x, y, rejected in rows], dtype=bool)
    return annotated(table, facts, pybridge="check_graph", alpha=alpha)
