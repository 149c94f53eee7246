"""`plot`: the picture that suits a graph, a verdict, an estimate or a table of effects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pybridge.errors import QueryError, UndecidedError
from pybridge.graph.core import Graph
from pybridge.graph.names import Names
from pybridge.identification.verdict import Identification, decide
from pybridge.identification.witnesses import Witness
from pybridge.plotting.layout.picture import layout
from pybridge.questions.query import make_query

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from pybridge.results.estimates import Estimate


def plot(
    result: Graph | Identification | Estimate | Sequence[Estimate] | Mapping[Any, Estimate] | pd.DataFrame,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw a graph, a verdict, an estimate, or the table of `possible_effects`, `total_effects` or `check_graph`.

    Needs matplotlib.

    Parameters
    ----------
    result : Graph, Identification, Estimate, DataFrame, or a list or dict of Estimates
        What to draw. Several estimates share one forest plot, in which a dict's keys are their labels.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    **options
        Those of the object's own `plot` method. For an estimate, `terms` is some of its terms or the name of a plot.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, or the first of several. Save the picture with `ax.figure.savefig(path)`.

    Examples
    --------
    >>> import pybridge as pb
    >>> data = {"A": [0.0, 1.0, 2.0, 3.0, 4.0, 5.0], "Y": [0.1, 2.2, 3.9, 6.1, 7.8, 10.0]}
    >>> ax = pb.plot(pb.g_regression(data, pb.Graph("A -> Y"), "A", "Y"))
    >>> ax.get_xlabel().splitlines()
    ['Effect of A on Y', 'with 95% intervals']
    """
    if isinstance(result, Graph | Identification):
        return result.plot(ax=ax, **options)
    return plot_estimate(result, ax=ax, **options)


def plot_graph(
    graph: Graph,
    treatment: Names | None,
    outcome: Names | None,
    given: Names | None,
    witness: Witness | bool,
    direction: str,
    ax: Axes | None,
) -> Axes:
    """Draw a graph. With `witness=True`, the reason is marked if the effect is not identified."""
    from pybridge.plotting.mpl.draw_graphs import draw_graph, text_width

    proof = witness if isinstance(witness, Witness) else None
    if witness is True:
        with suppress(QueryError, UndecidedError):  # a graph without a question is still worth drawing
            proof = decide(make_query(graph, treatment, outcome, given)).witness
    return draw_graph(layout(graph, treatment, outcome, given, proof, direction=direction, measure=text_width()), ax)


def plot_estimate(result: object, terms: Names | None = None, ax: Axes | None = None) -> Axes:
    """Draw a result's default plot, of all or some `terms`, or the plot that `terms` names."""
    from pybridge.plotting.catalog import chart_of
    from pybridge.plotting.fields import fields_of
    from pybridge.plotting.mpl.draw_charts import draw_chart

    return draw_chart(chart_of(fields_of(result), terms), ax)
