"""`check_graph`."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pybridge.api.arguments import as_graph
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.diagnostics.graph_fit import misfit_table, run_tests
from pybridge.errors import QueryError
from pybridge.graph.names import Names
from pybridge.identification.implications import implications
from pybridge.questions.query import observed_graph, observed_nodes
from pybridge.remedies import Option
from pybridge.results.frames import annotated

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
    na_values: NaValues = None,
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
    missing : {"error", "drop"}
        What to do with rows that lack a value.
    weights : str, optional
        The column of weights.
    weight_type : {"sampling", "frequency"}
        Whether a weight is an inverse chance of selection or a count of rows.
    cluster : str, optional
        The column that groups dependent rows.
    discrete : names, optional
        Numeric columns whose values are categories.

    Returns
    -------
    pandas.DataFrame
        A row for each pair that the graph separates: `x`, `y`, `given`, `partial_correlation`,
        `statistic`, `df`, `p_value`, Holm's `p_adjusted`, and `rejected`.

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
    options = RowOptions(missing, weights, weight_type, cluster, discrete, na_values)
    tested, facts = run_tests(data, list(implications(observed, nodes)), options)
    return annotated(misfit_table(tested, alpha), facts, pybridge="check_graph", alpha=alpha)
