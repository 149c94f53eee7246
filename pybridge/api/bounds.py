"""`bounds`."""

from __future__ import annotations

import math
from typing import Any

from pybridge.api.arguments import as_query
from pybridge.api.docstrings import documented
from pybridge.api.tasks import as_contrast, as_data
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions
from pybridge.errors import QueryError
from pybridge.estimators.confounded import effect_bounds, identified_bounds
from pybridge.graph.names import Names
from pybridge.identification.verdict import decide
from pybridge.progress import watched
from pybridge.questions.question import Question
from pybridge.remedies import Option
from pybridge.results.bounded_effects import Bounds


@watched
@documented
def bounds(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    contrast: Any = None,
    outcome_range: Any = None,
    weights: str | None = None,
    *,
    outcome_level: Any = None,
    missing: str = "error",
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    na_values: NaValues = None,
    seed: int | None = None,
) -> Bounds:
    """Find the least and the greatest effect of a discrete treatment that the data and the graph allow.

    Raises `DataError` if the data contradict the graph by more than noise.

    Parameters
    ----------
    {question}
    contrast : pair, optional
        The two levels to compare, or two dicts for several treatments. One treatment with two levels needs none.
    outcome_range : pair of numbers, optional
        The lowest and highest values that the outcome could take. A continuous outcome needs it.
    outcome_level : optional
        Bound the effect on the probability of this level of a discrete outcome, instead of on its mean.
    {rows}
    seed : int, optional
        For the split of the rows behind the interval.

    Returns
    -------
    Bounds
        It has `lower`, `upper`, `sharp` and `conf_int()`.

    Examples
    --------
    >>> import pybridge as pb
    >>> data = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [40, 10, 20, 30]}
    >>> found = pb.bounds(data, "X -> Y; X <-> Y", "X", "Y", weights="n", weight_type="frequency")
    >>> round(found.lower, 3), round(found.upper, 3), found.sharp
    (-0.3, 0.7, True)
    """
    query, limits = as_query(graph, treatment, outcome, data=data), _as_range(outcome_range)
    rows = RowOptions(missing, weights, weight_type, cluster, discrete, na_values)
    question = Question(query, as_contrast(contrast, query, "difference"))
    task = effect_bounds.BoundsTask(
        as_data(data), question, rows, "robust", seed=seed, outcome_range=limits, outcome_level=outcome_level
    )
    if decide(query).identified and (asked := identified_bounds.as_mean(task)):
        from pybridge.api.estimate import estimate

        options: Any = {"missing": missing, "weights": weights, "weight_type": weight_type, "cluster": cluster}
        options |= {"discrete": discrete, "na_values": na_values, "seed": seed}
        fit = estimate(asked.data, asked.graph, query.treatment, asked.outcome, contrast, **options)
        return identified_bounds.point_bounds(fit, query.only_outcome, asked.notes)
    return effect_bounds.bounds(task)


def _as_range(limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    try:
        low, high = map(float, () if isinstance(limits, str) else limits)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        example = Option("outcome_range", [0, 100])
        raise QueryError("The range takes two finite numbers in order, as in ", example, f", not {limits!r:.60}.")
    return low, high
