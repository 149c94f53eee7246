"""The ways on from an effect that is not identified. Each is checked before it is offered."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from pybridge.graph.core import Graph
from pybridge.graph.names import edge_text, quoted
from pybridge.graph.walks import boundary, reach
from pybridge.identification.instruments import InstrumentSearch, is_fully_known
from pybridge.identification.mpdag import obstacle_to_regression
from pybridge.identification.witnesses import Hedge, Witness
from pybridge.questions.query import Query
from pybridge.remedies import Call, Option, say

_EFFORT = 100_000  # nodes and edges visited by each kind of search, so that a large graph's "no" stays quick
_MOST_TRIES, _MOST_SHOWN = 60, 3
_Unmeasured = str | tuple[str, str]  # a hidden node, or the confounder behind a <-> edge


@dataclass(frozen=True)
class NextStep:
    """One way on. `function` is the public function to call.

    An "instrument" has it in `nodes`, with what it needs as `given`. To "measure" are all the hidden `nodes` and the
    confounders behind all the <-> `edges`. The other kinds are "bounds", "possible_effects" and "everyone".
    All but "measure" answer the question without its `given`.
    """

    kind: str
    function: str
    text: str
    nodes: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    edges: tuple[tuple[str, str], ...] = ()

    def to_dict(self) -> dict[str, Any]:
        lists = {"nodes": list(self.nodes), "given": list(self.given), "edges": [list(edge) for edge in self.edges]}
        return {"kind": self.kind, "function": self.function, **lists, "text": self.text}


def find_next_steps(query: Query, witness: Witness, identifies: Callable[[Query], bool]) -> Iterator[NextStep]:
    """Yield what can be done with the data at hand, and then what could be measured."""
    graph = query.graph
    tries = max(2, min(_MOST_TRIES, _EFFORT // (len(graph.nodes) + len(graph.directed) + len(graph.bidirected))))
    if not query.given:
        yield from _with_these_data(query, tries)
    elif identifies(overall := replace(query, given=())):
        text = say("The effect on everyone is identified: call ", Call("identify"), " without ", Option("given"), ".")
        yield NextStep("everyone", "identify", text)
    else:
        for step in _with_these_data(overall, tries):
            yield replace(step, text=say("For everyone, not the subgroup: ", step.text))
    if isinstance(witness, Hedge):
        for wanted in islice(_measurements(query, witness, identifies, tries), _MOST_SHOWN):
            nodes = tuple(item for item in wanted if isinstance(item, str))
            edges = tuple(item for item in wanted if not isinstance(item, str))
            parts = [*map(quoted, nodes), *(f"what lies behind {edge_text(edge, '<->')}" for edge in edges)]
            text = say(f"Measuring {' and '.join(parts)} would identify the effect.")
            yield NextStep("measure", "identify", text, nodes, edges=edges)


def _with_these_data(query: Query, tries: int) -> Iterator[NextStep]:
    graph, single = query.graph, len(query.outcome) == 1
    if single and is_fully_known(graph) and len(query.treatment) == 1:
        for node, given in islice(InstrumentSearch(query).each(tries), _MOST_SHOWN):
            found = f"{quoted(node)} is an instrument" + f" given {_names(given)}" * bool(given)
            text = say(f"{found}: ", Call("instrumental"), " estimates the effect on those whom it moves.")
            yield NextStep("instrument", "instrumental", text, (node,), tuple(given))
    if single and graph.partly_known and not obstacle_to_regression(query):
        text = say(Call("possible_effects"), " estimates the effect under each direction of the open edges.")
        yield NextStep("possible_effects", "possible_effects", text)
    outcome = "a bounded outcome" if single else "one bounded outcome at a time"
    text = say(
        Call("bounds"), f" gives the range of effects that the data allow, for a discrete treatment and {outcome}."
    )
    yield NextStep("bounds", "bounds", text)


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:12])) + ", ..." * (len(names) > 12)


def _measurements(
    query: Query, hedge: Hedge, identifies: Callable[[Query], bool], tries: int
) -> Iterator[list[_Unmeasured]]:
    """Yield single things whose measurement is enough, or else one set from which none can be spared."""
    drawn = query.drawn if query.drawn and query.drawn.project() is query.graph else query.graph
    relevant = reach([*query.outcome, *query.given], drawn.parents, drawn.neighbors)
    near = reach(hedge.nodes, drawn.parents, within=set(drawn.hidden))
    treated = {*query.treatment, *boundary(query.treatment, drawn.parents)}
    edges = sorted(edge for edge in drawn.bidirected if relevant.issuperset(edge))
    candidates: list[_Unmeasured] = [*sorted(relevant.intersection(drawn.hidden)), *edges]

    def distance(item: _Unmeasured) -> tuple[bool, bool]:
        ends = [item] if isinstance(item, str) else item
        return not near.issuperset(ends), treated.isdisjoint(ends)

    def enough(items: list[_Unmeasured]) -> bool:
        return identifies(replace(query, graph=_after_measuring(drawn, items)))

    candidates = sorted(candidates, key=distance)[:tries]
    found = False
    for item in candidates:
        if enough([item]):
            found = True
            yield [item]
    if not found and enough(candidates):
        for item in candidates[::-1]:
            if enough(fewer := [other for other in candidates if other != item]):
                candidates = fewer
        yield candidates


def _after_measuring(graph: Graph, items: list[_Unmeasured]) -> Graph:
    """The observed graph. The confounder behind an edge becomes a new parent of its two ends."""
    prefix = "#" * (1 + max(map(len, graph.nodes)))
    arrows = [(f"{prefix}{i}", end) for i, item in enumerate(items) if not isinstance(item, str) for end in item]
    measured = graph.replace(
        directed=[*graph.directed, *arrows],
        bidirected=[edge for edge in graph.bidirected if edge not in items],
        hidden=[node for node in graph.hidden if node not in items],
    )
    return measured.project() if measured.hidden else measured
