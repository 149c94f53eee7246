"""Identification from a PAG or MAG: IDP and CIDP (Jaber, Ribeiro, Zhang and Bareinboim 2022).

They give the verdict. The formula comes from one MAG of the class, read as an ADMG: that graph
implies the independences of the class and no other constraint, so its formula for an effect that
is identified equals that of every other member.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from collections.abc import Set as AbstractSet
from dataclasses import replace

from pybridge.errors import UndecidedError
from pybridge.graph.ancestral import Marks
from pybridge.graph.core import Graph
from pybridge.graph.forced_tails import with_forced_tails
from pybridge.graph.names import quoted
from pybridge.graph.walks import components, reach, shortest_path
from pybridge.identification import segregated
from pybridge.identification.factorization import Factorization
from pybridge.identification.witnesses import PossibleConfounding, possible_confounding
from pybridge.questions.query import Query


class _Induced:
    """The subgraph on `nodes`. Which edges are visible stays as in the whole graph."""

    def __init__(self, marks: Marks, nodes: set[str]) -> None:
        self.marks, self.nodes = marks, nodes
        self._around: dict[str, set[str]] = {}

    def pc_component(self, nodes: Collection[str]) -> set[str]:
        """`nodes`, and all that a path of colliders without a visible edge joins to them."""
        marks, found, entered = self.marks, set(nodes), set[int]()
        for node in nodes:
            for other in marks.invisible[node] & self.nodes:
                found.add(other)
                if node in marks.into[other] and id(around := self._around_district(other)) not in entered:
                    entered.add(id(around))
                    found |= around
        return found

    def _around_district(self, node: str) -> set[str]:
        """The district of `node`, and the nodes that point into it by an edge that is not visible."""
        if node not in self._around:
            marks = self.marks
            district = reach([node], marks.siblings, within=self.nodes)
            around = district.union(*(marks.into[v] & marks.invisible[v] for v in district)) & self.nodes
            self._around.update(dict.fromkeys(district, around))
        return self._around[node]

    def region(self, nodes: Collection[str]) -> set[str]:
        found = self.pc_component(nodes)
        return found if len(found) == len(self.nodes) else self.buckets_of(found)

    def buckets_of(self, nodes: Iterable[str]) -> set[str]:
        return reach(nodes, self.marks.in_bucket, within=self.nodes)

    def blockers(self, bucket: set[str]) -> set[str]:
        """Possible descendants of `bucket` that may be confounded with it. Without any, it can be removed."""
        joined, children = self.pc_component(bucket) - bucket, self.marks.possible_children
        nearest = {child for node in bucket for child in children[node] if child in joined}
        return nearest or (joined and joined & reach(bucket, children, within=self.nodes))


def find_witness(query: Query) -> PossibleConfounding | None:
    """Why the joint effect on the outcome and `given` is not identified, or None if it is."""
    witness = _idp(query)
    return witness if not witness or (finished := _finished(query)).graph is query.graph else _idp(finished)


def _finished(query: Query) -> Query:
    """A "no" must not rest on a circle that can only be a tail."""
    return replace(query, graph=with_forced_tails(query.graph, [*query.treatment, *query.outcome, *query.given]))


def _idp(query: Query) -> PossibleConfounding | None:
    graph, treatment, targets = query.graph, set(query.treatment), {*query.outcome, *query.given}
    marks = graph.end_marks
    leading = reach(targets, marks.possible_parents, avoid=treatment)
    if witness := _invisible_start(graph, treatment, targets, leading):
        return witness
    tasks, seen = [(leading, set(marks.at))], set[frozenset[str]]()
    while tasks:  # each asks for Q[wanted] from Q[known]
        wanted, known = tasks.pop()
        known, blockers = _reduced(graph, wanted, known)
        if known <= wanted:
            continue
        wanted = wanted & known
        parts = _split(_Induced(marks, wanted), [*sorted(blockers & wanted), *sorted(wanted)])
        if not parts:
            return _stuck(graph, treatment, wanted, known)
        tasks += [(part, known) for part in parts if part and frozenset(part) not in seen]
        seen.update(map(frozenset, parts))
    _require_one_class(marks, treatment | targets)
    return None


def _require_one_class(marks: Marks, nodes: Iterable[str]) -> None:
    """Raise if the independences among the ancestors of `nodes` rest on a circle that the search left open."""
    relevant = reach(nodes, marks.possible_parents) if marks.undiscriminated else ()
    for a, b, c in marks.undiscriminated:
        if c in relevant:
            raise UndecidedError(
                f"The PAG is unfinished where this question needs it: a discriminating path ends in "
                f"{marks.path_text([a, b, c])}, so the data can tell whether {quoted(b)} is a collider there, but the "
                f"search left a circle. Write {quoted(b)} -> {quoted(c)} or {quoted(a)} <-> {quoted(b)} <-> "
                f"{quoted(c)}, or run the search with another alpha."
            )


def _invisible_start(
    graph: Graph, treatment: AbstractSet[str], targets: set[str], leading: set[str]
) -> PossibleConfounding | None:
    """The commonest obstacle: a proper possibly causal path whose first edge is not visible."""
    marks = graph.end_marks
    paths = [
        [source, *shortest_path(starts, targets, marks.possible_children, within=leading)]
        for source in sorted(treatment)
        if (starts := marks.possible_children[source] & marks.invisible[source] & leading)
    ]
    return possible_confounding(graph, path := min(paths, key=len), path[:2]) if paths else None


def _reduced(graph: Graph, wanted: set[str], known: set[str]) -> tuple[set[str], set[str]]:
    """Remove buckets outside `wanted` while one can go. Returns what is left, and the nodes that hold it there.

    Nodes that cannot be ancestors of `wanted` go at once. So do the parts that only visible edges
    join to the rest, unless they mix wanted nodes with others: Q is a product over such parts.
    """
    marks = graph.end_marks
    while True:
        known = reach(wanted & known, marks.possible_parents, within=known)
        parts = components(reach(known - wanted, marks.invisible, within=known), marks.invisible)
        mixed = set[str]().union(*(part for part in parts if not part.isdisjoint(wanted)))
        if len(mixed) < len(known):
            known = mixed
            continue
        induced, blockers = _Induced(marks, known), set[str]()
        outside = known - induced.buckets_of(wanted & known)
        for bucket in components(graph.in_order(outside)[::-1], marks.in_bucket):
            if not (found := induced.blockers(bucket)):
                known = known - bucket
                break
            blockers |= found
        else:
            return known, blockers


def _split(induced: _Induced, candidates: Iterable[str]) -> list[set[str]]:
    """Split by the region of the first of `candidates` whose region is not everything."""
    tried: set[str] = set()
    for node in candidates:
        if node not in tried:
            tried |= (bucket := induced.buckets_of([node]))
            if len(region := induced.region(bucket)) < len(induced.nodes):
                rest = induced.region(induced.nodes - region)
                return [region & rest, rest, region]
    return []


def _stuck(graph: Graph, treatment: set[str], wanted: set[str], known: set[str]) -> PossibleConfounding:
    """Describe a node that could not be removed: a treatment, if there is one."""
    marks = graph.end_marks
    induced = _Induced(marks, known)

    def pairs() -> Iterator[tuple[str, set[str]]]:
        for node in sorted(known - wanted, key=lambda node: (node not in treatment, -graph.position[node])):
            later = reach([node], marks.possible_children, within=known)
            if ends := (induced.pc_component([node]) & later) - (induced.buckets_of([node]) - wanted):
                yield node, ends

    source, ends = next(pairs())
    causal = shortest_path([source], ends, marks.possible_children, within=known)
    end = causal[-1]
    if end in marks.invisible[source]:
        return possible_confounding(graph, causal, [source, end])
    first, last = ({v for v in marks.invisible[node] & known if node in marks.into[v]} for node in (source, end))
    colliders = shortest_path(first, last, marks.siblings, within=known - {source, end})
    return possible_confounding(graph, causal, [source, *colliders, end])


def find_conditional_witness(query: Query) -> PossibleConfounding | None:
    """CIDP: exchange doing for seeing and back, where rule 2 allows, and then ask for the joint effect."""
    query = _finished(query)
    graph, marks = query.graph, query.graph.end_marks
    treatment, outcome, given = set(query.treatment), set(query.outcome), set(query.given)
    while True:
        leading = reach(outcome | given, marks.possible_parents, avoid=treatment)
        torn = [v for v in sorted(treatment) if marks.in_bucket[v] & leading]
        if not torn:
            break
        moved = reach(torn[:1], marks.in_bucket) & treatment
        if not _exchangeable(marks, moved, outcome, given, treatment - moved):
            return _invisible_start(graph, moved, outcome | given, leading)
        treatment, given = treatment - moved, given | moved
    while True:
        groups = (reach([node], marks.in_bucket) & given for node in sorted(given))
        moved = next((part for part in groups if _exchangeable(marks, part, outcome, given - part, treatment)), set())
        if not moved:
            return _idp(replace(query, treatment=tuple(sorted(treatment)), given=tuple(sorted(given))))
        treatment, given = treatment | moved, given - moved


def _exchangeable(marks: Marks, nodes: set[str], outcome: set[str], given: set[str], done: set[str]) -> bool:
    """Rule 2: whether setting `nodes` equals seeing them, given `given` and with `done` set.

    No path of definite status may be open, without the edges into `done` and the visible ones out of `nodes`.
    """
    at, known = marks.at, given | done
    opened = reach(given, marks.parents, avoid=done | nodes)

    def kept(a: str, b: str) -> bool:
        cut = (a in done and at[a][b] == "arrow") or (b in done and at[b][a] == "arrow")
        return not cut and b not in nodes and not (a in nodes and (a, b) in marks.visible)

    stack = [(a, b) for a in nodes for b in at[a] if kept(a, b)]
    seen = set(stack)
    while stack:
        before, node = stack.pop()
        if node in outcome:
            return False
        for after, leaving in at[node].items():
            ends = {at[node][before], leaving}
            if ends == {"arrow"}:
                passes = node in opened
            else:
                passes = node not in known and ("tail" in ends or (ends == {"circle"} and after not in at[before]))
            if passes and after != before and (node, after) not in seen and kept(node, after):
                seen.add((node, after))
                stack.append((node, after))
    return True


def derive(query: Query) -> Factorization:
    """Return the formula of an identified effect."""
    return segregated.derive_conditional(replace(query, graph=query.graph.representative))


def member(graph: Graph, nodes: Iterable[str]) -> tuple[Graph, Iterable[str]]:
    """One graph of the class, and its causal order."""
    _require_one_class(graph.end_marks, nodes)
    return graph.representative, graph.position


def obstacle(graph: Graph, treatment: Collection[str], outcome: Collection[str]) -> list[str]:
    """The nodes of the witness, or [] if the effect is identified."""
    witness = find_witness(Query(graph, tuple(treatment), tuple(outcome)))
    return list(witness.nodes) if witness else []
