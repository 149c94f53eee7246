"""`adjustment_set`, `adjustment_sets` and `is_adjustment_set`. They never see data."""

from __future__ import annotations

from itertools import islice
from typing import Any

from pybridge.api.arguments import as_graph, as_limit, as_query
from pybridge.errors import QueryError
from pybridge.graph.names import Names, as_names
from pybridge.identification.adjustment import BackDoorGraph, optimal_set
from pybridge.questions.query import observed_nodes


def adjustment_set(graph: Any, treatment: Names | None = None, outcome: Names | None = None) -> list[str] | None:
    """Return the optimal adjustment set.

    With hidden confounding the set is valid whenever any is, but need not have the least variance.
    `identify` says whether an effect without a valid set can be learned in another way.

    Parameters
    ----------
    graph : Graph
        Or graph text, the path of a file, or a networkx or causal-learn graph.
    treatment, outcome : str or list of str, optional
        By default, those that the graph marks.

    Returns
    -------
    list of str or None
        The sorted set. An empty list means that no adjustment is needed, and None that no set is valid.

    Examples
    --------
    >>> import pybridge as pb
    >>> pb.adjustment_set("X <- A -> B -> Y; X -> Y", "X", "Y")
    ['B']
    """
    found = optimal_set(as_query(graph, treatment, outcome))
    return None if found is None else sorted(found)


def adjustment_sets(
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    exclude: Names | None = (),
    limit: int | None = 100,
) -> list[list[str]]:
    """Return the minimal valid adjustment sets.

    Parameters
    ----------
    graph : Graph
        Or graph text, the path of a file, or a networkx or causal-learn graph.
    treatment, outcome : str or list of str, optional
        By default, those that the graph marks.
    exclude : str or list of str, optional
        Nodes that no set may hold.
    limit : int or None, default 100
        The search starts next to the outcome and stops after this many sets.

    Returns
    -------
    list of lists of str
        Smaller sets first. `[]` means that no set is valid, and `[[]]` that no adjustment is needed.

    Examples
    --------
    >>> import pybridge as pb
    >>> pb.adjustment_sets("X <- A -> B -> Y; X -> Y", "X", "Y")
    [['A'], ['B']]
    """
    query, whole = as_query(graph, treatment, outcome), as_graph(graph)
    excluded = observed_nodes(whole, set(as_names(exclude, QueryError)).difference(whole.hidden), "excluded variable")
    found = islice(BackDoorGraph(query).minimal_sets(excluded), as_limit(limit))
    return sorted(map(sorted, found), key=lambda nodes: (len(nodes), nodes))


def is_adjustment_set(
    graph: Any, treatment: Names | None = None, outcome: Names | None = None, nodes: Names | None = ()
) -> bool:
    """Whether adjusting for `nodes` gives the effect in every model of the graph.

    Parameters
    ----------
    graph : Graph
        Or graph text, the path of a file, or a networkx or causal-learn graph.
    treatment, outcome : str or list of str, optional
        By default, those that the graph marks.
    nodes : str or list of str, optional
        The covariates; by default, none.

    Returns
    -------
    bool
        False also if one of `nodes` is hidden.

    Examples
    --------
    >>> import pybridge as pb
    >>> pb.is_adjustment_set("X <- A -> B -> Y; X -> Y", "X", "Y", ["A"])
    True
    """
    query, whole = as_query(graph, treatment, outcome), as_graph(graph)
    given = set(as_names(nodes, QueryError))
    measured = observed_nodes(whole, given.difference(whole.hidden), "covariate")
    return len(measured) == len(given) and BackDoorGraph(query, given).is_valid(given)
