"""Graphs and data that several of these test files use."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd

import pybridge as pb

TABLE_D = pd.DataFrame({"C": [1, -1] * 4, "A": [2, 0, 0, -2] * 2, "Y": [8, -2, 4, -6, 6, -4, 2, -8]})


def recorded_graph(case):
    return pb.Graph(**{key: case[key] for key in ("nodes", "directed", "undirected", "kind")})


def recorded_covariance(case):
    return pb.Covariance(pd.DataFrame(case["cov"], case["nodes"], case["nodes"]), n=case["n"])


def complete(size):
    names = [f"V{i}" for i in range(size)]
    return pb.Graph(undirected=combinations(names, 2), kind="cpdag")


def noise(graph, rows=200, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, len(graph.nodes)))
    return pd.DataFrame(values + values[:, :1], columns=graph.nodes)


def model_of(graph, arrows, seed):
    return pb.simulate.linear_model(pb.Graph(nodes=graph.nodes, directed=sorted(arrows)), seed=seed)


def chain(size):
    """A chain in which each node is nearly its parent, so that effects survive its length."""
    names = [f"V{i}" for i in range(size)]
    values = np.random.default_rng(0).normal(size=(size, 30)) * 0.01
    values[0] *= 100
    return pb.Graph(directed=pairwise(names)), dict(zip(names, values.cumsum(axis=0)))
