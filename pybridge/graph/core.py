"""The one immutable graph type."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, filterfalse
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

from pybridge.errors import GraphError, suggestion
from pybridge.graph import kinds
from pybridge.graph.ancestral import Marks, member_arrows
from pybridge.graph.conversions import Conversions
from pybridge.graph.edges import EDGE_TYPES, GraphEdge
from pybridge.graph.meek import Pattern, compelled_parents
from pybridge.graph.names import Edge, Names, as_edges, as_names, edge_text
from pybridge.graph.projection import projected_edges
from pybridge.graph.text import MARKS, Statements, parse, write
from pybridge.graph.walks import Adjacency

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 1_000_000
MAX_EDGES = 5_000_000
_NONE = frozenset[str]()
_KEPT = "nodes", "siblings", *MARKS, *(of.keyword for of in EDGE_TYPES.values())
_STEPS = "parents", "children", "neighbors"


class Graph(Conversions):
    """A causal graph: a DAG, ADMG, CPDAG, MPDAG, PAG, MAG, chain graph or segregated graph.

    It is checked once and never changes. A CPDAG or MPDAG is closed under Meek's rules. Each
    keyword is also an attribute, and `edges` lists all edges with the marks at their ends.
    `parents`, `children`, `neighbors` (by `--`) and `siblings` (by `<->`) map each node to a set.

    Parameters
    ----------
    text : str, optional
        Statements such as "X -> M -> Y; X <-> Y; hidden: M", or the text of dagitty, DOT, Tetrad, GraphML
        or GML. The other arguments add to it.
    kind : {"dag", "admg", "cpdag", "mpdag", "pag", "mag", "chain", "segregated"}, optional
        Needed if there are `--` edges: their direction is unknown in a CPDAG or MPDAG, and they mean mutual
        dependence in a chain or segregated graph. Circles imply a PAG; a MAG must be stated.
    nodes : str or list of str, optional
        Nodes to include even if they have no edge.
    directed, undirected, bidirected : list of pairs, optional
        The `->`, `--` and `<->` edges.
    hidden, selected : str or list of str, optional
        Nodes that are not measured, and nodes that decide who is in the sample.
    treatment, outcome : str or list of str, optional
        The defaults of a query.
    partially_directed, nondirected : list of pairs, optional
        The `o->` and `o-o` edges of a PAG.

    Examples
    --------
    >>> import pybridge as pb
    >>> graph = pb.Graph("X -> M -> Y; X <-> Y")
    >>> graph.kind, graph.directed
    ('admg', (('X', 'M'), ('M', 'Y')))
    >>> graph.edges[0].marks
    ('tail', 'arrow')
    """

    kind: str
    nodes: tuple[str, ...]
    directed: tuple[Edge, ...]
    undirected: tuple[Edge, ...]
    bidirected: tuple[Edge, ...]
    partially_directed: tuple[Edge, ...]
    nondirected: tuple[Edge, ...]
    hidden: tuple[str, ...]
    selected: tuple[str, ...]
    treatment: tuple[str, ...]
    outcome: tuple[str, ...]
    parents: Mapping[str, frozenset[str]]
    children: Mapping[str, frozenset[str]]
    neighbors: Mapping[str, frozenset[str]]
    siblings: Mapping[str, frozenset[str]]
    position: Mapping[str, int]
    """Each node's place in a causal order in which blocks and buckets stand together."""
    _marks: Marks
    _member: Graph

    def __init__(
        self,
        text: str | None = None,
        kind: str | None = None,
        *,
        nodes: Names | None = None,
        directed: Iterable[Any] = (),
        undirected: Iterable[Any] = (),
        bidirected: Iterable[Any] = (),
        hidden: Names | None = None,
        selected: Names | None = None,
        treatment: Names | None = None,
        outcome: Names | None = None,
        partially_directed: Iterable[Any] = (),
        nondirected: Iterable[Any] = (),
    ) -> None:
        if not isinstance(text, str | None):
            raise GraphError(
                f"Graph() takes text such as 'A -> B', not a {type(text).__name__}. Use directed=[...], "
                "Graph.from_networkx, Graph.from_adjacency or read_graph."
            )
        said = _read(text, kind) if text else Statements()
        listed = {"directed": directed, "undirected": undirected, "bidirected": bidirected}
        listed |= {"partially_directed": partially_directed, "nondirected": nondirected}
        edges = {
            symbol: of.distinct(said.by_type[symbol] + as_edges(listed[of.keyword], of.keyword))
            for symbol, of in EDGE_TYPES.items()
        }
        names = tuple(dict.fromkeys(chain(as_names(nodes), said.nodes, *chain(*edges.values()))))
        if len(names) > MAX_NODES or sum(map(len, edges.values())) > MAX_EDGES:
            raise GraphError(f"A graph may have at most {MAX_NODES:,} nodes and {MAX_EDGES:,} edges.")
        kind = kinds.settle_kind(said.kind if kind is None else kind, edges)

        arrows, lines, arcs = edges["->"], edges["--"], edges["<->"]
        pattern = Pattern(names, arrows, lines)
        _check_edges(pattern, edges)
        if kind == "cpdag" or (kind == "mpdag" and lines):
            arrows += kinds.close_pattern(pattern, arrows, kind)
            edges["--"] = [(a, b) for a, b in lines if b in pattern.neighbors[a]]
        siblings = Pattern(names, (), arcs).neighbors if arcs else dict.fromkeys(names, _NONE)
        kinds.check_segregated(pattern.neighbors, siblings)

        fields = vars(self)
        fields.update({of.keyword: tuple(edges[symbol]) for symbol, of in EDGE_TYPES.items()}, kind=kind, nodes=names)
        fields.update({key: _frozen(getattr(pattern, key)) for key in _STEPS}, siblings=_frozen(siblings))
        if self.ancestral:
            self._set_member()
        else:
            self._set_order()
        for mark, marked in zip(MARKS, (hidden, selected, treatment, outcome)):
            stated = (*said.marks[mark], *as_names(marked))
            fields[mark] = stated and tuple(dict.fromkeys(stated))
            for name in fields[mark]:
                if name not in self.position:
                    raise GraphError(f"The {mark} node {name!r} is not in the graph. {suggestion(name, names)}")
        if self.hidden and self.ancestral:
            raise GraphError(
                f"A {kind.upper()} holds only measured nodes, and allows for hidden ones by itself, but "
                f"{self.hidden[0]!r} is marked as hidden. Remove the mark, or draw a DAG with that node."
            )
        if self.hidden and self.partly_known:
            raise GraphError(
                f"A {kind.upper()} assumes that every node is measured, but {self.hidden[0]!r} is hidden. "
                "Direct the undirected edges and use a DAG, or remove the mark."
            )

    def _set_order(self) -> None:
        order = kinds.causal_order(self, self.neighbors, arrows_inside=self.kind in kinds.PARTLY_KNOWN)
        vars(self)["position"] = MappingProxyType(dict(zip(order, range(len(order)))))

    def _set_member(self) -> None:
        marks = Marks(self.nodes, self._by_type())
        member = Graph(nodes=self.nodes, directed=member_arrows(marks, self.kind), bidirected=self.bidirected)
        vars(self).update(_marks=marks, _member=member, position=member.position)

    def _redirected(self, kind: str, settled: list[Edge], opened: list[Edge]) -> Graph:
        """This graph with some `--` edges settled as arrows, and some arrows opened. It is not checked again."""
        gone = {*opened, *EDGE_TYPES["--"].distinct(settled)}
        graph = object.__new__(Graph)
        fields = vars(graph)
        fields.update({key: vars(self)[key] for key in _KEPT}, kind=kind)
        fields["directed"] = (*filterfalse(gone.__contains__, self.directed), *settled)
        fields["undirected"] = (*filterfalse(gone.__contains__, self.undirected), *EDGE_TYPES["--"].distinct(opened))
        tails, heads = ([edge[end] for edge in chain(settled, opened)] for end in (0, 1))
        fields["parents"] = _toggled(self.parents, heads, tails)
        fields["children"] = _toggled(self.children, tails, heads)
        fields["neighbors"] = _toggled(self.neighbors, tails + heads, heads + tails)
        graph._set_order()
        return graph

    @property
    def partly_known(self) -> bool:
        """Whether some edge's direction is unknown."""
        return bool(self.undirected) and self.kind in kinds.PARTLY_KNOWN

    @property
    def ancestral(self) -> bool:
        """Whether this is a PAG or MAG, whose edges speak of ancestors and may hide confounders."""
        return self.kind in kinds.ANCESTRAL

    @property
    def end_marks(self) -> Marks:
        """Of a PAG or MAG: the marks at the ends of its edges, and which arrows are `visible`."""
        if not self.ancestral:
            raise AttributeError("Only a PAG or MAG has end_marks. Use edges.")
        return self._marks

    @property
    def representative(self) -> Graph:
        """For a PAG or MAG, one DAG or ADMG that it stands for. Any other graph is its own."""
        return self._member if self.ancestral else self

    @property
    def has_blocks(self) -> bool:
        """Whether some `--` edge means that two nodes depend on each other."""
        return bool(self.undirected) and self.kind in kinds.WITH_BLOCKS

    @cached_property
    def narrowest_kind(self) -> str:
        """The simplest kind that means the same, which chooses the algorithms: a CPDAG without `--` is a DAG."""
        kind = self.kind
        for symbol, simpler in kinds.KIND_WITHOUT.items():
            kind = kind if getattr(self, EDGE_TYPES[symbol].keyword) else simpler.get(kind, kind)
        return kind

    @cached_property
    def edges(self) -> tuple[GraphEdge, ...]:
        """Every edge as (start, symbol, end), with the `marks` at its two ends: "tail", "arrow" or "circle"."""
        return tuple(map(GraphEdge._make, self._statements().edges()))

    def in_order(self, nodes: Iterable[str]) -> list[str]:
        """Sort `nodes` so that causes come before their effects.

        Parameters
        ----------
        nodes : iterable of str
            Nodes of this graph.

        Returns
        -------
        list of str
            The nodes, with those of a block or bucket together.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("C -> B -> A").in_order(["A", "C"])
        ['C', 'A']
        """
        return sorted(nodes, key=self.position.__getitem__)

    def cpdag(self) -> Graph:
        """Return the CPDAG: what observational data alone can tell of this DAG or MPDAG.

        Returns
        -------
        Graph
            Of kind "cpdag".

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("A -> B -> C").cpdag()
        Graph('kind: cpdag; A -- B; B -- C')
        """
        if self.hidden or self.narrowest_kind not in ("dag", *kinds.PARTLY_KNOWN):
            raise GraphError("Only a DAG or an MPDAG without hidden nodes has a CPDAG.")
        order = list(self.position)
        member: Adjacency = self.parents
        if self.undirected:
            pattern = Pattern(self.nodes, self.directed, self.undirected)
            order, member = pattern.to_member(), pattern.parents
        compelled = compelled_parents(order, member)
        return self._redirected("cpdag", [], [(a, b) for a, b in self.directed if a not in compelled[b]])

    def orient(self, required: Iterable[Any] = (), forbidden: Iterable[Any] = (), tiers: Iterable[Names] = ()) -> Graph:
        """Add background knowledge. Raises `GraphError` with the conflict if no DAG fits.

        Parameters
        ----------
        required, forbidden : str or list of pairs, optional
            Arrows, as pairs or as text such as "A -> B; C -> B".
        tiers : list of lists of str, optional
            Groups of nodes, earliest first.

        Returns
        -------
        Graph
            The MPDAG, with all that follows from the knowledge.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("A -- B -- C", "cpdag").orient("A -> B")
        Graph('kind: mpdag; A -> B; B -> C')
        """
        from pybridge.graph.knowledge import oriented_edges

        return self._redirected("mpdag", oriented_edges(self, required, forbidden, tiers), [])

    def project(self) -> Graph:
        """Return the graph of the observed nodes: an ADMG, or a segregated graph if there are blocks.

        Returns
        -------
        Graph
            The latent projection. A PAG, a MAG or a graph with edges of unknown direction is returned as it is.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("X <- U -> Y; hidden: U").project()
        Graph('kind: admg; X <-> Y')
        """
        return self if self.partly_known or self.ancestral else self._projection

    @cached_property
    def _projection(self) -> Graph:
        hidden = set(self.hidden)
        directed, bidirected = projected_edges(self, list(self.position), hidden)
        observed = {key: [v for v in getattr(self, key) if v not in hidden] for key in ("nodes", *MARKS)}
        kind = kinds.PROJECTED_KIND.get(self.kind, self.kind)
        return self.replace(kind=kind, directed=directed, bidirected=bidirected, **observed)

    def replace(self, **changes: Any) -> Graph:
        """Return a graph with some of the constructor's keywords changed.

        Parameters
        ----------
        **changes
            Keywords of `Graph`, each in place of its present value.

        Returns
        -------
        Graph
            A new graph, checked again.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("A -> B").replace(outcome="B").outcome
        ('B',)
        """
        return Graph(**{**self.to_dict(), **changes})

    def to_dict(self) -> dict[str, Any]:
        """Return plain lists from which `Graph(**d)` makes this graph again.

        Returns
        -------
        dict
            The keywords of `Graph` but `text`, ready for JSON. Only a PAG has those for circles.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("A -> B").to_dict()["directed"]
        [['A', 'B']]
        """
        keywords = self._statements().keywords()
        edge_lists = (of.keyword for of in EDGE_TYPES.values() if of.keyword in keywords)
        return keywords | {key: list(map(list, keywords[key])) for key in edge_lists}

    def to_dagitty(self) -> str:
        """Return dagitty's model code, for dagitty.net and for R.

        Returns
        -------
        str
            Text that `read_graph` also reads from a file.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("A -> B").to_dagitty().splitlines()
        ['dag {', 'A', 'B', 'A -> B', '}']
        """
        from pybridge.io.graphs.exports import dagitty

        return dagitty(self._statements())

    def to_dot(self) -> str:
        """Return DOT, for Graphviz.

        Returns
        -------
        str
            Text that `read_graph` also reads from a file.

        Examples
        --------
        >>> import pybridge as pb
        >>> '"A" -> "B";' in pb.Graph("A -> B").to_dot()
        True
        """
        from pybridge.io.graphs.exports import dot

        return dot(self._statements())

    def plot(
        self,
        treatment: Names | None = None,
        outcome: Names | None = None,
        given: Names | None = None,
        *,
        witness: Any = True,
        direction: str = "down",
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the graph in layers.

        Parameters
        ----------
        treatment, outcome : str or list of str, optional
            By default, those that the graph marks.
        given : str or list of str, optional
            The variables that the effect is conditional on.
        witness : bool or Witness, default True
            Whether to mark why the effect is not identified, or the witness to mark.
        direction : {"down", "right"}, default "down"
            Which way the arrows point.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.axes.Axes
            The axes with the drawing.

        Examples
        --------
        >>> import pybridge as pb
        >>> ax = pb.Graph("X -> Y; X <-> Y").plot("X", "Y")
        """
        from pybridge.api.plot import plot_graph

        return plot_graph(self, treatment, outcome, given, witness, direction, ax)

    def _by_type(self) -> dict[str, tuple[Edge, ...]]:
        return {symbol: getattr(self, of.keyword) for symbol, of in EDGE_TYPES.items()}

    def _statements(self) -> Statements:
        said = Statements(self.kind, self.nodes, marks={mark: list(getattr(self, mark)) for mark in MARKS})
        for symbol, edges in self._by_type().items():
            said.by_type[symbol] += edges
        return said

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        return self.kind, *map(frozenset, (self.nodes, *self._by_type().values(), self.hidden, self.selected))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __str__(self) -> str:
        return write(self._statements())

    def __repr__(self) -> str:
        text = str(self).replace("\n", "; ")
        edges = sum(map(len, self._by_type().values()))
        return f"Graph({text!r})" if len(text) <= 400 else f"<{self.kind}: {len(self.nodes)} nodes, {edges} edges>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Graph, **self.to_dict()), ()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Graph never changes. Use graph.replace(...) to make another.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)


def _read(text: str, kind: str | None) -> Statements:
    """Read graph text, or else another program's."""
    try:
        return parse(text)
    except GraphError as error:
        fault = error
    from pybridge.io.graphs.foreign_text import reader_of

    if read := reader_of(text):
        return read(text, kind)._statements()
    raise fault


def _frozen(adjacency: Adjacency) -> MappingProxyType[str, frozenset[str]]:
    return MappingProxyType({node: frozenset(others) if others else _NONE for node, others in adjacency.items()})


def _toggled(adjacency: Any, nodes: list[str], others: list[str]) -> MappingProxyType[str, frozenset[str]]:
    """`adjacency` with each of `others` added to its node's set, or taken out if it is there."""
    changes: defaultdict[str, list[str]] = defaultdict(list)
    for node, other in zip(nodes, others):
        changes[node].append(other)
    toggled = adjacency.copy()
    while changes:  # freeing each list as its set is made spares the garbage collector
        node, some = changes.popitem()
        toggled[node] = toggled[node].symmetric_difference(some) or _NONE
    return MappingProxyType(toggled)


def _check_edges(pattern: Pattern, by_type: Mapping[str, Sequence[Edge]]) -> None:
    for symbol, edges in by_type.items():
        for a, b in () if symbol == "->" else edges:  # such an arrow is reported as a cycle
            if a == b:
                raise GraphError(f"The edge {edge_text((a, b), symbol)} joins a node to itself. Remove it.")
    for a, b in by_type["--"]:
        if b in pattern.children[a] or b in pattern.parents[a]:
            arrow = (a, b) if b in pattern.children[a] else (b, a)
            raise GraphError(f"The graph has both {edge_text(arrow)} and {edge_text((a, b), '--')}. Keep one.")
