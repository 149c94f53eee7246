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
    """Return the optimal adjustment set as a sorted list, or None where no set is valid.

    An empty list means that no adjustment is needed. With hidden confounding the set is valid
    whenever any is, but need not have the least variance. `identify` says whether an effect
    without a valid set can be learned in another way.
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
    """Return the minimal valid sets that hold no node of `exclude`, smaller ones first.

    The search starts next to the outcome and stops after `limit` sets. `[]` means that no set is
    valid, and `[[]]` that no adjustment is needed.
    """
    query, whole = as_query(graph, treatment, outcome), as_graph(graph)
    excluded = observed_nodes(whole, set(as_names(exclude, QueryError)).difference(whole.hidden), "excluded variable")
    found = islice(BackDoorGraph(query).minimal_sets(excluded), as_limit(limit))
    return sorted(map(sorted, found), key=lambda nodes: (len(nodes), nodes))


def is_adjustment_set(
    graph: Any, treatment: Names | None = None, outcome: Names | None = None, nodes: Names | None = ()
) -> bool:
    """Whether adjusting for `nodes` gives the effect in every model of the graph. A hidden node never does."""
    query, whole = as_query(graph, treatment, outcome), as_graph(graph)
    given = set(as_names(nodes, QueryError))
    measured = observed_nodes(whole, given.difference(whole.hidden), "covariate")
    return len(measured) == len(given) and BackDoorGraph(query, given).is_valid(given)
