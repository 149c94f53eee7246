"""The methods of `Graph` that read and write other libraries' objects."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from pybridge.graph import matrices
from pybridge.graph.names import Names
from pybridge.graph.text import Statements

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


class Conversions(ABC):
    """Each reader makes the keywords of `Graph`, and each writer starts from its statements."""

    @abstractmethod
    def _statements(self) -> Statements: ...

    @classmethod
    def from_adjacency(
        cls, matrix: Any, convention: str | None = None, nodes: Names | None = None, kind: str | None = None
    ) -> Self:
        """Read a 0/1 matrix.

        Parameters
        ----------
        matrix : DataFrame, array or sparse matrix
            Square. Two opposite 1s are a `--` edge. A PAG or MAG has pcalg's codes for the mark at the
            column's node: 1 for a circle, 2 for an arrowhead and 3 for a tail.
        convention : {"from-to", "pcalg"}
            Whether a 1 in row A, column B is A -> B or B -> A. It must be stated.
        nodes : list of str, optional
            The names, in order, if the matrix has none.
        kind : str, optional
            As in `Graph`.

        Returns
        -------
        Graph
            The checked graph.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph.from_adjacency([[0, 1], [0, 0]], "from-to", ["A", "B"])
        Graph('kind: dag; A -> B')
        """
        return cls(**matrices.read_matrix(matrix, convention, nodes, kind).keywords(kind))

    @classmethod
    def from_networkx(cls, graph: nx.Graph[Any], kind: str | None = None) -> Self:
        """Read a networkx graph. With a kind that has `--` edges, two opposite arrows are one such edge.

        Parameters
        ----------
        graph : networkx.Graph
            An edge may have a `type`, such as "<->", and a node a mark, such as `hidden=True`.
        kind : str, optional
            As in `Graph`.

        Returns
        -------
        Graph
            The checked graph.

        Examples
        --------
        >>> import pybridge as pb
        >>> import networkx as nx
        >>> pb.Graph.from_networkx(nx.DiGraph([("A", "B")]))
        Graph('kind: dag; A -> B')
        """
        from pybridge.graph.networkx import read_networkx

        return cls(**read_networkx(graph, kind))

    @classmethod
    def from_causal_learn(cls, fit: Any, nodes: Names | None = None, kind: str | None = None) -> Self:
        """Read a result of causal-learn.

        Parameters
        ----------
        fit : object
            What `pc`, `ges` or `fci` returned, or the graph in it. Latent nodes are hidden.
        nodes : list of str, optional
            The columns that the search was given, in order. They replace its names X1, X2, ...
        kind : str, optional
            By default a PAG from `fci`; otherwise a CPDAG, or an MPDAG if it has arrows that no collider forces.

        Returns
        -------
        Graph
            The checked graph.

        Examples
        --------
        >>> import pybridge as pb
        >>> from causallearn.graph.GeneralGraph import GeneralGraph
        >>> from causallearn.graph.GraphNode import GraphNode
        >>> fit = GeneralGraph([GraphNode("X1"), GraphNode("X2")])
        >>> pb.Graph.from_causal_learn(fit, nodes=["dose", "pain"]).nodes
        ('dose', 'pain')
        """
        from pybridge.graph.causal_learn import read_causal_learn

        return cls(**read_causal_learn(fit, nodes, kind))

    def to_adjacency(self, convention: str | None = None) -> pd.DataFrame:
        """Return the 0/1 matrix, which cannot hold `<->` or node marks; for a PAG or MAG, pcalg's codes.

        Parameters
        ----------
        convention : {"from-to", "pcalg"}
            Whether a 1 in row A, column B is A -> B or B -> A. It must be stated.

        Returns
        -------
        pandas.DataFrame
            With the names on both axes. A `--` edge is a 1 in both directions.

        Examples
        --------
        >>> import pybridge as pb
        >>> pb.Graph("A -> B").to_adjacency("from-to")
           A  B
        A  0  1
        B  0  0
        """
        return matrices.write_matrix(self._statements(), convention)

    def to_networkx(self) -> nx.DiGraph[str]:
        """Return a networkx graph whose edges carry a `type`; `--`, `<->` and `o-o` go both ways.

        Returns
        -------
        networkx.DiGraph
            A MultiDiGraph if there are `<->` edges.

        Examples
        --------
        >>> import pybridge as pb
        >>> list(pb.Graph("A -> B").to_networkx().edges(data="type"))
        [('A', 'B', '->')]
        """
        from pybridge.graph.networkx import write_networkx

        return write_networkx(self._statements())
