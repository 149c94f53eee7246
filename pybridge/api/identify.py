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

    Hidden nodes are projected out first. Raises `UndecidedError` for a conditional query that no
    known algorithm settles.

    Parameters
    ----------
    graph : Graph
        Or graph text, the path of a file, or a networkx or causal-learn graph.
    treatment, outcome : str or list of str, optional
        By default, those that the graph marks.
    given : str or list of str, optional
        The variables that the effect is conditional on.

    Returns
    -------
    Identification
        It has `identified`, the formula as `estimand`, and otherwise a `witness`: the hedge or the path that
        stands in the way.

    Examples
    --------
    >>> import pybridge as pb
    >>> pb.identify("X -> M -> Y; X <-> Y", "X", "Y").identified
    True
    >>> pb.identify("X -> Y; X <-> Y", "X", "Y").witness.nodes
    ('X', 'Y')
    """
    return decide(as_query(graph, treatment, outcome, given))
