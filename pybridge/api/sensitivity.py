"""`sensitivity`."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from pybridge.api.arguments import as_graph, as_query
from pybridge.api.docstrings import documented
from pybridge.api.richer_data import takes_surveys
from pybridge.api.tasks import as_contrast, as_data, as_errors
from pybridge.arrays import Array
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError, listing, require_option
from pybridge.estimators.confounded import omitted_confounders
from pybridge.estimators.robust_choice import adjustment_set
from pybridge.graph.names import Names
from pybridge.identification.adjustment import BackDoorGraph
from pybridge.identification.verdict import decide
from pybridge.progress import watched
from pybridge.questions.query import Query, observed_nodes
from pybridge.questions.question import Question
from pybridge.remedies import Call, Option
from pybridge.results.sensitivities import Sensitivity


@watched
@takes_surveys
@documented
def sensitivity(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    benchmark: Names | None = None,
    times: Any = (1, 2, 3),
    share: float = 1.0,
    alpha: float = 0.05,
    method: str = "auto",
    se: str = "robust",
    *,
    contrast: Any = None,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    na_values: NaValues = None,
    seed: int | None = None,
) -> Sensitivity:
    """Say how strong a confounder that the graph omits would have to be to overturn an adjusted effect.

    Parameters
    ----------
    {question}
    benchmark : str or list of str, optional
        A measured confounder to compare with. Several are taken together.
    times : number or list of numbers
        How many times as strong as the benchmark the hidden confounder is.
    share : float
        The part of the estimate that the confounder must explain away.
    alpha : float
        Intervals have the level 1 - alpha.
    method : {"auto", "doubly_robust", "parametric"}
        "parametric" is least squares. "auto" is doubly robust, unless `se` is "model".
    se : {"robust", "model"}
        "model" assumes equal variances.
    contrast : pair, optional
        The two levels to compare, if the treatment has more.
    {rows}
    seed : int, optional
        The source of all randomness.

    Returns
    -------
    Sensitivity
        It has `robustness_value`, `robustness_value_alpha`, `e_value`, the benchmarks in `table`, and `plot()`.

    Examples
    --------
    {study}
    >>> pb.sensitivity(data, graph, "A", "Y", benchmark="C").table["times"].tolist()
    [1.0, 2.0, 3.0]
    """
    require_option("method", method, ("auto", "doubly_robust", "parametric"))
    if (method, se) == ("doubly_robust", "model"):
        raise QueryError("The doubly robust estimator has no model-based errors. Use ", Option("se", "robust"), ".")
    if not (isinstance(share, Real) and 0 < float(share) <= 1):
        raise QueryError(f"share={share!r:.50} must be above 0 and at most 1.")
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise QueryError(f"alpha={alpha!r:.50} must lie between 0 and 1, such as 0.05.")
    graph = as_graph(graph, data)
    query, benchmark = as_query(graph, treatment, outcome), observed_nodes(graph, benchmark, "benchmark")
    rows = RowOptions(missing, weights, weight_type, cluster, discrete, na_values)
    task = omitted_confounders.SensitivityTask(
        adjusted=_adjusted(query, benchmark),
        data=as_data(data),
        question=Question(query, as_contrast(contrast, query, "difference")),
        rows=rows,
        se=as_errors(se, data, rows, ("robust", "model")),
        seed=seed,
        benchmark=benchmark,
        times=_as_times(times),
        share=float(share),
        alpha=float(alpha),
        flexible=method != "parametric" and se != "model",
    )
    return omitted_confounders.sensitivity(task)


def _adjusted(query: Query, benchmark: tuple[str, ...]) -> list[str]:
    """The optimal adjustment set, with the benchmark."""
    if len(query.treatment) > 1:
        raise QueryError(f"Sensitivity takes one treatment, not {listing(query.treatment)}. Ask for each in turn.")
    decide(query).require()
    if not BackDoorGraph(query).causal:
        raise QueryError(
            f"The graph has no causal path to {query.only_outcome!r}, so there is no effect to explain away."
        )
    nodes = adjustment_set(query)
    if nodes is None:
        raise QueryError(
            "No adjustment set is valid, and sensitivity is defined for adjustment. To see what a confounder would "
            "do, add its <-> edge to the graph, and use ",
            *(Call("estimate"), " or ", Call("bounds"), "."),
        )
    wanted = adjustment_set(query, benchmark)
    if wanted is None:
        unfit = [name for name in benchmark if name not in nodes]
        choices = f" Choose among {listing(sorted(nodes))}." * bool(nodes)
        raise QueryError(f"{listing(unfit)} cannot be adjusted for, so it is no benchmark.{choices}")
    return sorted(wanted)


def _as_times(times: Any) -> Array:
    try:
        values = np.array(times, float, ndmin=1)
    except (TypeError, ValueError):
        values = np.zeros(1)
    if values.ndim > 1 or not (np.isfinite(values) & (values > 0)).all():
        raise QueryError(f"times={times!r:.50} must be numbers above 0, as in ", Option("times", [1, 2, 3]), ".")
    return values
