"""Seeded graphs, queries and tables for the suites."""

from itertools import pairwise

import numpy as np
import pandas as pd

import pybridge as pb
from pybridge.graph.walks import reach


def identified_query(graph: pb.Graph, treatments: int, seed: int = 0) -> tuple[list[str], str]:
    """Draw an outcome, then treatments among its ancestors, until the effect is identified."""
    rng = np.random.default_rng(seed)
    while True:
        outcome = str(rng.choice(graph.nodes))
        ancestors = sorted(reach([outcome], graph.parents) - {outcome})
        if len(ancestors) >= treatments:
            treatment = rng.choice(ancestors, treatments, replace=False).tolist()
            if pb.identify(graph, treatment, outcome):
                return treatment, outcome


def demanding_query(graph: pb.Graph, treatments: int) -> tuple[list[str], str]:
    """Of nine identified queries, the one with the third most variables between treatment and outcome."""
    queries = [identified_query(graph, treatments, seed) for seed in range(9)]
    return sorted(queries, key=lambda query: len(pb.identify(graph, *query).factorization.variables))[6]


def confounded(dag: pb.Graph, degree: float, seed: int = 0) -> pb.Graph:
    """Add random bidirected edges of this mean degree."""
    pairs = np.random.default_rng(seed).choice(dag.nodes, (round(len(dag.nodes) * degree / 2), 2))
    return dag.replace(kind="admg", bidirected=[(a, b) for a, b in pairs if a != b])


def chain(nodes: int) -> pb.Graph:
    return pb.Graph(directed=pairwise(f"V{i}" for i in range(nodes)))


def hub(confounders: int) -> pb.Graph:
    return pb.Graph("A -> Y", directed=[(f"C{i}", node) for i in range(confounders) for node in "AY"])


def noise(graph: pb.Graph, rows: int) -> pd.DataFrame:
    """Independent columns, for graphs on which a linear model's variances would overflow."""
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, len(graph.nodes))), columns=graph.nodes)


def discrete_rows(dag: pb.Graph, rows: int, levels: int = 3) -> pd.DataFrame:
    """Rows from a random Bayesian network in which no cell is very rare."""
    rng, data = np.random.default_rng(0), {}
    for node in dag.position:
        parents = sorted(dag.parents[node])
        table = rng.dirichlet([8] * levels, (levels,) * len(parents)).cumsum(axis=-1)
        data[node] = (table[tuple(data[p] for p in parents)][..., :-1] < rng.random((rows, 1))).sum(axis=1)
    return pd.DataFrame(data)
