"""A causal question, checked against its graph."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from pybridge.errors import QueryError, listing, suggestion
from pybridge.graph.core import Graph
from pybridge.graph.names import Names, as_names
from pybridge.remedies import Code


@dataclass(frozen=True, slots=True)
class Query:
    """P(outcome | do(treatment), given). `graph` holds the observed nodes only."""

    graph: Graph
    treatment: tuple[str, ...]
    outcome: tuple[str, ...]
    given: tuple[str, ...] = ()
    drawn: Graph | None = field(default=None, compare=False, repr=False)
    """The graph as the user drew it, if it has hidden nodes."""

    @property
    def only_outcome(self) -> str:
        """The outcome, for estimators that take exactly one."""
        if len(self.outcome) > 1:
            raise QueryError(f"This estimator takes one outcome, not {listing(self.outcome)}. Ask for each in turn.")
        return self.outcome[0]


def observed_graph(graph: Graph) -> Graph:
    """Return `graph` without its hidden nodes. Raises `QueryError` under selection."""
    if graph.selected:
        raise QueryError(
            f"The graph marks {listing(graph.selected)} as selected, and effects under selection bias are not "
            "supported. If the sample does not depend on it, use ",
            Code("graph.replace(selected=[])", "causal_graph(graph, selected = character())"),
            ".",
        )
    return graph.project() if graph.hidden else graph


def observed_nodes(graph: Graph, nodes: Names | None, role: str) -> tuple[str, ...]:
    """Return `nodes` as names, each a measured node of `graph` and listed once."""
    names = as_names(nodes, QueryError)
    for name in names:
        if name not in graph.position:
            raise QueryError(f"The {role} {name!r} is not a node of the graph. {suggestion(name, graph.nodes)}")
        if name in graph.hidden:
            raise QueryError(f"The {role} {name!r} is a hidden node. Choose a measured one.")
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise QueryError(f"The {role} {listing(repeated)} is listed twice. List it once.")
    return names


def make_query(graph: Graph, treatment: Names | None, outcome: Names | None, given: Names | None = None) -> Query:
    """Check a question. A treatment or outcome of None is the one that the graph marks."""
    observed = observed_graph(graph)
    roles = {
        "treatment": observed_nodes(graph, graph.treatment if treatment is None else treatment, "treatment"),
        "outcome": observed_nodes(graph, graph.outcome if outcome is None else outcome, "outcome"),
        "given": observed_nodes(graph, given, "given variable"),
    }
    for role in "treatment", "outcome":
        if not roles[role]:
            raise QueryError(f"No {role} is named. Name one in the call, or mark one in the graph.")
    for first, second in ("treatment", "outcome"), ("treatment", "given"), ("outcome", "given"):
        if shared := set(roles[first]).intersection(roles[second]):
            raise QueryError(f"{listing(sorted(shared))} is both {first} and {second}. Give each node one role.")
    return Query(observed, **roles, drawn=graph if graph.hidden else None)
