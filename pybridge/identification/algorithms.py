"""The table that takes each kind of graph to its algorithms. A kind is refused every task that its row omits."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, NamedTuple

from pybridge.errors import QueryError
from pybridge.graph.core import Graph
from pybridge.graph.names import edge_text
from pybridge.graph.walks import Partial
from pybridge.identification import mpdag, pag, segregated
from pybridge.identification.factorization import Factorization
from pybridge.identification.witnesses import Witness
from pybridge.questions.query import Query
from pybridge.remedies import Call

Task = Literal["formulas", "implications", "regressions", "adjustment sets", "total effects", "IDA estimates"]


class Algorithms(NamedTuple):
    """The `tasks` that a kind supports, and the steps of them that differ from kind to kind."""

    tasks: set[Task]
    witness: Callable[[Query], Witness | None]
    """Why the joint effect on the outcome and `given` is not identified."""
    derivation: Callable[[Query], Factorization]
    conditional_witness: Callable[[Query], Witness | None] | None = None
    """Decides a conditional effect whose joint effect is not identified. Without it, that is undecided."""
    member: Callable[[Graph, Iterable[str]], tuple[Partial, Iterable[str]]] = lambda graph, _: (graph, graph.position)
    """A graph, with its causal order, that has the same separations among the ancestors of some nodes."""
    open_path: Callable[[Any, Collection[str], Collection[str]], list[str]] = lambda *_: []
    """A path from treatment to outcome whose first edge splits the possible effects into cases.

    In a PAG or MAG, the nodes of any witness. Without one, `member` has the graph's adjustment sets.
    """


_ALWAYS: set[Task] = {"formulas", "implications", "regressions"}
_WITHOUT_BLOCKS: set[Task] = {*_ALWAYS, "adjustment sets", "total effects"}
_UNCONFOUNDED: set[Task] = {*_WITHOUT_BLOCKS, "IDA estimates"}
_IDC = segregated.find_witness, segregated.derive_conditional, segregated.find_conditional_witness
_MPDAG = Algorithms(_UNCONFOUNDED, mpdag.find_witness, mpdag.derive, None, mpdag.member_dag, mpdag.offending_path)
_PAG = Algorithms(
    {"formulas", "implications", "adjustment sets"},
    pag.find_witness,
    pag.derive,
    pag.find_conditional_witness,
    pag.member,
    pag.obstacle,
)
ALGORITHMS = {
    "dag": Algorithms(_UNCONFOUNDED, *_IDC),
    "admg": Algorithms(_WITHOUT_BLOCKS, *_IDC),
    **dict.fromkeys(("cpdag", "mpdag"), _MPDAG),
    **dict.fromkeys(("pag", "mag"), _PAG),
    **dict.fromkeys(("chain", "segregated"), Algorithms(_ALWAYS, segregated.find_witness, segregated.derive)),
}


def supports(graph: Graph, task: Task) -> bool:
    """Whether there is an algorithm for `task` on this graph."""
    return graph.narrowest_kind in ALGORITHMS and task in ALGORITHMS[graph.narrowest_kind].tasks


def algorithms_for(graph: Graph, task: Task) -> Algorithms:
    """Return the graph's row of the table. Raises `QueryError` unless it supports `task`."""
    if (row := ALGORITHMS.get(graph.narrowest_kind)) and task in row.tasks:
        return row
    fault = f"{task[0].upper()}{task[1:]} are not defined here for a graph of kind {graph.kind!r}"
    if not row:
        raise QueryError(f"{fault}. Use a graph of another kind: {', '.join(ALGORITHMS)}.")
    if graph.has_blocks:
        fault += f", in which {edge_text(graph.undirected[0], '--')} means mutual dependence"
    if graph.ancestral:
        fault += ", which allows for hidden confounders"
    raise QueryError(fault, ". Use ", Call("identify"), " and ", Call("estimate"), ".")
