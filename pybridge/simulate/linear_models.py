"""Random DAGs and linear models, as in Guo and Perković's simulations."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.errors import GraphError, QueryError, require_option
from pybridge.graph.core import MAX_EDGES, Graph
from pybridge.graph.names import Edge, Names, as_name, as_names
from pybridge.inference.bootstrap import seed_sequence

ERROR_TYPES = ("normal", "t", "logistic", "uniform")

# For each type: the range of its parameter, and the variance that a parameter gives.
_PARAMETERS: dict[str, tuple[tuple[float, float], Callable[[Array], Array]]] = {
    "normal": ((0.5, 6.0), lambda variance: variance),
    "t": ((0.5, 1.5), lambda squared_scale: squared_scale * 5 / 3),
    "logistic": ((0.4, 0.7), lambda scale: (scale * np.pi) ** 2 / 3),
    "uniform": ((1.2, 2.1), lambda half_width: half_width**2 / 3),
}


def random_dag(nodes: int, degree: float = 3.0, *, seed: Any = None) -> Graph:
    """Return an Erdős–Rényi DAG on V1, V2, ... in a random causal order, of mean degree `degree`.

    Parameters
    ----------
    nodes : int
        The number of nodes.
    degree : float
        The expected number of edges at a node.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same graph.

    Returns
    -------
    Graph

    Examples
    --------
    >>> import pybridge as pb
    >>> sorted(pb.simulate.random_dag(4, degree=2, seed=0).nodes)
    ['V1', 'V2', 'V3', 'V4']
    """
    if nodes < 1 or not 0 <= degree * nodes / 2 <= MAX_EDGES:
        raise QueryError(f"A random DAG needs at least one node, and from 0 to {MAX_EDGES:,} edges.")
    rng = np.random.default_rng(seed_sequence(seed))
    pairs = nodes * (nodes - 1) // 2
    chosen = np.sort(rng.choice(pairs, rng.binomial(pairs, min(degree / max(nodes - 1, 1), 1)), replace=False))
    heads = ((1 + np.sqrt(1 + 8 * chosen)) // 2).astype(int)
    tails = chosen - heads * (heads - 1) // 2
    names = [f"V{i + 1}" for i in range(nodes)]
    order = rng.permutation(names).tolist()
    return Graph(nodes=names, directed=[(order[i], order[j]) for i, j in zip(tails, heads)])


@dataclass(frozen=True)
class LinearModel:
    """Each node is a weighted sum of its parents plus an independent error of one type.

    Parameters
    ----------
    graph : Graph
        A DAG. Its hidden nodes are simulated but not returned.
    coefficients : mapping
        The weight of each edge, by (parent, child).
    variances : mapping
        The variance of each node's error.
    errors : {"normal", "t", "logistic", "uniform"}
        The errors' distribution. "t" has 5 degrees of freedom.

    Examples
    --------
    >>> import pybridge as pb
    >>> model = pb.simulate.LinearModel(pb.Graph("X -> Y"), {("X", "Y"): 2.0}, {"X": 1.0, "Y": 1.0})
    >>> model.effect("X", "Y").to_dict()
    {'X': 2.0}
    >>> float(model.covariance().loc["Y", "Y"])
    5.0
    >>> model.sample(100, seed=0).shape
    (100, 2)
    """

    graph: Graph
    coefficients: Mapping[Edge, float]
    variances: Mapping[str, float]
    errors: str = "normal"

    def __post_init__(self) -> None:
        require_option("errors", self.errors, ERROR_TYPES)
        if self.graph.undirected or self.graph.bidirected or self.graph.kind in ("pag", "mag"):
            raise GraphError("A linear model needs a DAG. Write confounders as hidden nodes, and direct each edge.")

    def sample(self, n: int, *, seed: Any = None) -> pd.DataFrame:
        """Draw `n` rows of the observed nodes.

        Parameters
        ----------
        n : int
            The number of rows.
        seed : int or numpy.random.Generator, optional
            The same seed gives the same rows.

        Returns
        -------
        pandas.DataFrame
            One column for each observed node.
        """
        rng = np.random.default_rng(seed_sequence(seed))
        shape = len(self.graph.nodes), n
        standard_noise: dict[str, Callable[[], Array]] = {
            "normal": lambda: rng.standard_normal(shape),
            "t": lambda: rng.standard_t(5, shape) * np.sqrt(3 / 5),
            "logistic": lambda: rng.logistic(0, np.sqrt(3) / np.pi, shape),
            "uniform": lambda: rng.uniform(-np.sqrt(3), np.sqrt(3), shape),
        }
        return pd.DataFrame(self._observed_values(standard_noise[self.errors]()))

    def covariance(self) -> pd.DataFrame:
        """The exact covariance matrix of the observed nodes.

        Returns
        -------
        pandas.DataFrame
            Labelled by node on both axes.
        """
        loadings = pd.DataFrame(self._observed_values(np.eye(len(self.graph.nodes))))
        return loadings.T @ loadings

    def effect(self, treatment: Names, outcome: str) -> pd.Series[float]:
        """The true joint effect.

        Parameters
        ----------
        treatment : str or list of str
            The nodes that are set together.
        outcome : str
            The node whose mean is measured.

        Returns
        -------
        pandas.Series
            The change in the outcome for one unit of each treatment, with the others held fixed.
        """
        names = as_names(treatment)
        values = {node: np.array([float(node == name) for name in names]) for node in self.graph.nodes}
        self._propagate(values, fixed=names)
        return pd.Series(values[as_name(outcome)], list(names))

    def _observed_values(self, noise: Array) -> dict[str, Array]:
        values = dict(zip(self.graph.position, noise))
        for node, column in values.items():
            column *= np.sqrt(self.variances[node])
        self._propagate(values)
        return {node: values[node] for node in self.graph.nodes if node not in self.graph.hidden}

    def _propagate(self, values: dict[str, Array], fixed: tuple[str, ...] = ()) -> None:
        for node in self.graph.position:
            for parent in () if node in fixed else sorted(self.graph.parents[node]):
                values[node] += self.coefficients[parent, node] * values[parent]


def linear_model(graph: Graph, errors: str = "normal", *, seed: Any = None) -> LinearModel:
    """Draw a linear model on a DAG, with coefficients from ±U(0.1, 2) and errors of random scales.

    Parameters
    ----------
    graph : Graph
        A DAG. Write confounders as hidden nodes.
    errors : {"normal", "t", "logistic", "uniform"}
        The errors' distribution.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same model.

    Returns
    -------
    LinearModel
        It gives samples, and the true covariances and effects.

    Examples
    --------
    >>> import pybridge as pb
    >>> model = pb.simulate.linear_model(pb.Graph("X -> Y"), seed=0)
    >>> bool(model.effect("X", "Y")["X"] == model.coefficients["X", "Y"])
    True
    """
    require_option("errors", errors, ERROR_TYPES)
    rng = np.random.default_rng(seed_sequence(seed))
    edges, nodes = sorted(graph.directed), sorted(graph.nodes)
    coefficients = rng.uniform(0.1, 2, len(edges)) * rng.choice([-1, 1], len(edges))
    bounds, variance = _PARAMETERS[errors]
    variances = variance(rng.uniform(*bounds, len(nodes)))
    return LinearModel(graph, dict(zip(edges, coefficients.tolist())), dict(zip(nodes, variances.tolist())), errors)
