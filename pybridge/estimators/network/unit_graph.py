"""From one unit's graph to the models that auto-g fits, by running the ID algorithm on small networks.

One unit and a pair settle the verdict while every `<->` edge stays inside a unit, since a hedge then lies in
one unit too. Edges such as `A <-> nb(Y)` join districts along the network, and a pair, having no odd cycle and
no friend of a friend, can hide that. So the formula is read on a path, and must be the same on a triangle.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pybridge.errors import GraphError, QueryError, listing, suggestion
from pybridge.graph.core import Graph
from pybridge.graph.names import Edge, edge_text
from pybridge.graph.text import Statements
from pybridge.graph.walks import components
from pybridge.identification.program import Copy, Draw, unroll
from pybridge.identification.verdict import Identification, decide
from pybridge.questions.query import make_query

SmallNetwork = tuple[tuple[int, int], ...]
_ALONE, _PAIR = (), ((0, 1),)
_TRIANGLE, _PATH = ((0, 1), (0, 2), (1, 2)), ((0, 1), (0, 2), (1, 3), (2, 4))
_NEIGHBORS = re.compile(r"nb\((.+)\)", re.DOTALL)


class Input(NamedTuple):
    """A regressor: a unit's own value, or the sum or mean over its neighbours."""

    copy: Copy
    neighbors: bool


class Model(NamedTuple):
    """One conditional model. `fixed` inputs keep their observed values; `varying` ones are set or drawn."""

    of: Copy
    fixed: tuple[Input, ...]
    varying: tuple[Input, ...]

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.fixed + self.varying


class Plan(NamedTuple):
    """Set the treatment, then draw the `blocks` in order. The models of one block are drawn together.

    `identification` holds the formula for a pair. With `confounded_ties`, neighbours share a hidden cause.
    """

    treatment: Copy
    outcome: Copy
    blocks: tuple[tuple[Model, ...], ...]
    identification: Identification
    confounded_ties: bool

    @property
    def models(self) -> list[Model]:
        return [model for block in self.blocks for model in block]

    @property
    def columns(self) -> list[str]:
        copies = [self.treatment, *(m.of for m in self.models), *(x.copy for m in self.models for x in m.inputs)]
        return list(dict.fromkeys(copy.name for copy in copies))


class Link(NamedTuple):
    """An edge of the unit graph, within one unit or `across` every tie."""

    tail: str
    mark: str
    head: str
    across: bool = False


@dataclass(frozen=True)
class UnitGraph:
    """The graph that every unit shares."""

    names: frozenset[str]
    links: frozenset[Link]
    hidden: frozenset[str] = frozenset()

    @classmethod
    def usual(cls, treatment: str, outcome: str, covariates: Sequence[str]) -> UnitGraph:
        """Own and neighbours' treatments and covariates act on the outcome, and neighbours' outcomes interact."""
        if repeated := {treatment, outcome}.intersection(covariates):
            raise QueryError(f"{listing(sorted(repeated))} cannot be a covariate too. Give each column one role.")
        links = {Link(name, "->", outcome, across) for name in (treatment, *covariates) for across in (False, True)}
        links |= {Link(outcome, "--", outcome, True), *(Link(name, "->", treatment) for name in covariates)}
        return cls(frozenset((treatment, outcome, *covariates)), frozenset(links))

    @classmethod
    def read(cls, said: Statements) -> UnitGraph:
        """Read statements in which nb(X) stands for the neighbours' X."""
        if (said.kind or "").lower() in ("pag", "mag") or any("o" in symbol for _, symbol, _ in said.edges()):
            raise GraphError("A unit graph cannot be a PAG or a MAG. Write each edge as ->, -- or <->.")
        if said.undirected and (said.kind or "").lower() in ("cpdag", "mpdag"):
            raise GraphError(f"In a unit graph -- means 'depend on each other', so its kind cannot be {said.kind!r}.")
        if said.marks["selected"]:
            raise QueryError("Effects under selection bias are not supported. Remove the 'selected' mark.")
        links = set()
        for mark, edges in ("->", said.directed), ("--", said.undirected), ("<->", said.bidirected):
            for edge in edges:
                (tail, tail_away), (head, head_away) = map(_split, edge)
                if tail == head and mark == "->" and tail_away != head_away:
                    raise GraphError(
                        f"The edge {edge_text(edge)} makes a cycle with every neighbour. For values that "
                        f"depend on each other, write {edge_text(edge, '--')}."
                    )
                links.add(Link(tail, mark, head, tail_away != head_away))
        names, hidden = (frozenset(_split(v)[0] for v in nodes) for nodes in (said.nodes, said.marks["hidden"]))
        return cls(names, frozenset(links), hidden)

    @property
    def consequences(self) -> dict[str, set[str]]:
        """For each variable, those that it acts on in any unit."""
        found: dict[str, set[str]] = {name: set() for name in self.names}
        for tail, mark, head, _ in self.links:
            found[tail] |= {head} if mark != "<->" else set()
            found[head] |= {tail} if mark == "--" else set()
        return found

    def expand(self, ties: SmallNetwork) -> Graph:
        """Return the segregated graph of a small network."""
        units = _units(ties)
        edges: dict[str, list[Edge]] = {"->": [], "--": [], "<->": []}
        for tail, mark, head, across in sorted(self.links):
            pairs = [*ties, *((j, i) for i, j in ties)] if across else zip(units, units)
            edges[mark] += [(_node(tail, i), _node(head, j)) for i, j in pairs]
        nodes, hidden = ([_node(v, i) for i in units for v in sorted(some)] for some in (self.names, self.hidden))
        if len(set(nodes)) < len(nodes):
            raise GraphError("A column's name clashes with the notation nb(X) for neighbours. Rename it.")
        return Graph(
            kind="segregated",
            nodes=nodes,
            directed=edges["->"],
            undirected=edges["--"],
            bidirected=edges["<->"],
            hidden=hidden,
        )


@lru_cache(maxsize=64)
def make_plan(graph: UnitGraph, treatment: str, outcome: str) -> Plan:
    """Identify the effect of all units' treatments on all outcomes. Raises `NotIdentifiedError` with a hedge."""
    for role, name in ("treatment", treatment), ("outcome", outcome):
        if name not in graph.names:
            raise QueryError(f"The {role} {name!r} is not a node of the graph. {suggestion(name, graph.names)}")
    verdicts = {}
    for ties in _ALONE, _PAIR, _TRIANGLE, _PATH:
        roles = ([_node(name, i) for i in _units(ties)] for name in (treatment, outcome))
        verdicts[ties] = decide(make_query(graph.expand(ties), *roles)).require()
    readings = [_read(verdicts[ties], ties, graph.names, unit) for ties in (_PATH, _TRIANGLE) for unit in range(3)]
    if unlike := [model for other in readings for model in set(other) ^ set(readings[0])]:
        raise _not_local(min(unlike).of.name)
    pair, own = verdicts[_PAIR], graph.names
    confounded_ties = any((a in own) != (b in own) for a, b in pair.query.graph.bidirected)
    return Plan(Copy(treatment), Copy(outcome), _blocks(readings[0]), pair, confounded_ties)


def _read(verdict: Identification, ties: SmallNetwork, names: Iterable[str], unit: int) -> list[Model]:
    """The models by which the formula draws the variables of `unit`."""
    graph, treated = verdict.query.graph, set(map(Copy, verdict.query.treatment))
    place = {_node(name, i): (name, i) for name in names for i in _units(ties)}
    near = {j for tie in ties if unit in tie for j in tie} - {unit}
    draws = unroll(verdict.factorization, graph).draws
    if not draws:  # the treatment cannot reach the outcome, whose model then only gives its mean
        draws = (Draw(tuple(map(Copy, verdict.query.outcome)), ()),)
        beside = {node: graph.parents[node] | graph.neighbors[node] for node in verdict.query.outcome}
    else:
        beside = {node: graph.parents[node] | others for node, others in graph.neighbors.items() if others}
    varying = treated.union(*(draw.of for draw in draws))

    def copy_of(copy: Copy) -> Copy:
        return Copy(place[copy.name][0], copy.scope)

    models = []
    for copy, given in ((copy, draw.given) for draw in draws for copy in draw.of if place[copy.name][1] == unit):
        sources: dict[tuple[bool, Input], set[int]] = {}
        for other in map(Copy, beside[copy.name]) if copy.name in beside else given:
            source = place[other.name][1]
            sources.setdefault((other in varying, Input(copy_of(other), source != unit)), set()).add(source)
        if any(found != near for (_, x), found in sources.items() if x.neighbors):
            raise _not_local(copy_of(copy).name)
        fixed, moving = (tuple(sorted(x for varies, x in sources if varies == kind)) for kind in (False, True))
        models.append(Model(copy_of(copy), fixed, moving))
    return models


def _blocks(models: Sequence[Model]) -> tuple[tuple[Model, ...], ...]:
    """Group the models that are inputs of each other, and put causes first."""
    name = {model.of: f"{model.of.scope} {model.of.name}" for model in models}
    uses = {(name[x.copy], name[m.of]) for m in models for x in m.varying if x.copy in name and x.copy != m.of}
    mutual = {(a, b) for a, b in uses if (b, a) in uses}
    graph = Graph(kind="chain", nodes=sorted(name.values()), directed=sorted(uses - mutual), undirected=sorted(mutual))
    model_of = {name[model.of]: model for model in models}
    parts = components(list(graph.position), graph.neighbors)
    return tuple(tuple(model_of[node] for node in sorted(part)) for part in parts)


def _not_local(name: str) -> QueryError:
    return QueryError(
        f"Hidden confounding between neighbours makes the formula for {name!r} depend on distant units, and one "
        "network cannot estimate that. Measure the confounder behind the <-> edge to nb(...), or use -- if "
        "neighbours act on each other."
    )


def _units(ties: SmallNetwork) -> range:
    return range(1 + max(map(max, ties), default=0))


def _node(name: str, unit: int) -> str:
    return name if unit == 0 else f"nb({name})" if unit == 1 else f"nb{unit}({name})"


def _split(node: str) -> tuple[str, bool]:
    """A node's variable, and whether it is the neighbours'."""
    match = _NEIGHBORS.fullmatch(node)
    if match and _NEIGHBORS.fullmatch(match[1]):
        raise GraphError(f"{node!r} reaches past the neighbours. Add those ties to the network instead.")
    return (match[1], True) if match else (node, False)
