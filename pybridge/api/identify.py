"""`identify`."""

from __future__ import annotations

from typing import Any

from pybridge.api.arguments import as_query
from pybridge.graph.names import Names
from pybridge.identification.verdict import Identification, decide


def identify(
    graph: Any, treatment: Names | None = None, outcome: Names | None = None, given: Names | None = None
) -> Identification:
    """Decide whether P(outcome | do(treatment), given) can be learned from observational data.

    The result has `identified`, the formula as `estimand`, and otherwise a `witness`: the hedge
    or the path that stands in the way. Hidden nodes are projected out first. Raises
    `UndecidedError` for a conditional query that no known algorithm settles.
    """
    return decide(as_query(graph, treatment, outcome, given))
