"""`plot`: the picture that suits a graph, a verdict, an estimate or a table of effects."""

from __future__ import annotations

import textwrap
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pybridge.errors import QueryError, UndecidedError, require_option
from pybridge.graph.core import Graph
from pybridge.graph.names import Names, as_names
from pybridge.identification.verdict import Identification, decide
from pybridge.identification.witnesses import Witness
from pybridge.plotting.layout.picture import label, layout
from pybridge.questions.query import make_query

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from pybridge.results.estimates import Estimate


def plot(result: Graph | Identification | Estimate | pd.DataFrame, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw a graph, a verdict, an estimate, or the table of `possible_effects` or `total_effects`.

    Draws on `ax` or on a new figure, and returns the axes: save with `ax.figure.savefig(path)`.
    `options` are those of the object's own `plot` method. Needs matplotlib.
    """
    import pandas as pd

    from pybridge.results.estimates import Estimate

    if isinstance(result, Graph | Identification | Estimate):
        return result.plot(ax=ax, **options)
    if isinstance(result, pd.DataFrame) and len(result):
        if {"treatment", "outcome", "identified", "estimate"} <= set(result.columns):
            from pybridge.plotting.mpl.draw_effects import heat_map

            return heat_map(result, ax, **options)
        if str(result.columns[-1]).rstrip("_") == "assumes" and len(result.columns) % 2 and result.shape[1] > 1:
            return _plot_possible_effects(result, ax, **options)
    raise QueryError(
        f"There is no picture of this {type(result).__name__}. Pass a Graph, the result of identify() or of an "
        "estimator, or rows of possible_effects() or total_effects()."
    )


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


def plot_estimate(result: Estimate, terms: Names | None, ax: Axes | None) -> Axes:
    """Draw the allocation curves if there are several allocations, and else a forest plot."""
    from pybridge.plotting.mpl.draw_effects import curves, forest

    table = result.curve
    several = table is not None and table["allocation"].nunique() > 1
    if table is None or not several:
        table = result.tidy()
    if terms is not None:
        wanted, known = as_names(terms, QueryError), list(dict.fromkeys(table["term"]))
        for term in wanted or [""]:
            require_option("terms", term, known)
        table = table[table["term"].isin(wanted)]
    treatment, outcome = ", ".join(map(label, result.treatment)), label(result.outcome)
    if several:
        return curves(table, treatment, outcome, ax)
    title = result._report().title.rpartition(", by ")[0]
    return forest([label(term, 60) for term in table["term"]], {"": table}, _wrapped(title), result.scale, ax)


def _plot_possible_effects(table: pd.DataFrame, ax: Axes | None) -> Axes:
    from pybridge.plotting.mpl.draw_effects import forest
    from pybridge.results.estimates import inference_columns

    # The columns are estimates, errors and assumptions. Their names may have been changed to avoid a clash.
    estimates, errors = table.iloc[:, :-1].to_numpy(float).T.reshape(2, -1, len(table))
    terms = table.attrs.get("terms", table.columns)
    series = {label(term, 60): inference_columns(*pair) for term, pair in zip(terms, zip(estimates, errors))}
    rows = [_wrapped(text) or "identified" for text in table.iloc[:, -1].fillna("")]
    title = f"Possible effects of {', '.join(map(label, table.attrs.get('treatment', series)))}"
    if "outcome" in table.attrs:
        title += f" on {label(table.attrs['outcome'])}"
    return forest(rows, series, _wrapped(title), "difference", ax)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 56, max_lines=3, placeholder=" ...", break_on_hyphens=False)
