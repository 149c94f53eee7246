"""A question on a PAG or MAG, moved to an ordinary graph for the estimators."""

from __future__ import annotations

from dataclasses import replace

from pybridge.identification.verdict import decide
from pybridge.questions.query import Query


def settled(query: Query, by: str | None = None) -> Query:
    """Return `query` on a graph whose formulas and adjustment sets hold in all that its PAG or MAG stands for.

    Raises `NotIdentifiedError` unless the effect is identified, also within the levels of `by`.
    A query on another kind of graph is returned as it is.
    """
    if not query.graph.ancestral:
        return query
    decide(query).require()
    if by and by in query.graph.position and by not in (*query.treatment, *query.outcome, *query.given):
        decide(replace(query, given=(*query.given, by))).require()
    return replace(query, graph=query.graph.representative, drawn=query.graph)
