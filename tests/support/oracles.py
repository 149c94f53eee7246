"""Brute-force answers that share no code with the library."""

import itertools
import string

import networkx as nx
import numpy as np
import pandas as pd

import pybridge as pb


def colliders(arrows, skeleton):
    return {
        (a, c, b)
        for (a, c), (b, d) in itertools.permutations(arrows, 2)
        if c == d and a < b and frozenset((a, b)) not in skeleton
    }


def member_dags(directed, undirected):
    """Every DAG with this skeleton, these arrows and no other unshielded collider, as a set of arrows."""
    skeleton = {frozenset(edge) for edge in [*directed, *undirected]}
    wanted = colliders(directed, skeleton)
    partial = [frozenset(map(tuple, directed))]
    for a, b in undirected:
        extended = [arrows | {edge} for arrows in partial for edge in ((a, b), (b, a))]
        partial = [arrows for arrows in extended if colliders(arrows, skeleton) == wanted]
    return [arrows for arrows in partial if nx.is_directed_acyclic_graph(nx.DiGraph(list(arrows)))]


def random_arrows(rng, size, density):
    order = [f"V{i}" for i in rng.permutation(size)]
    return order, [pair for pair in itertools.combinations(order, 2) if rng.random() < density]


def random_mpdag(rng, size, density=0.5, known=0.2):
    """An MPDAG, made by enumeration from a DAG with some of its arrows known, and its member DAGs."""
    order, arrows = random_arrows(rng, size, density)
    found = colliders(arrows, {frozenset(edge) for edge in arrows})
    fixed = [e for e in arrows if any(e in ((a, c), (b, c)) for a, c, b in found) or rng.random() < known]
    members = member_dags(fixed, [edge for edge in arrows if edge not in fixed])
    directed = [edge for edge in arrows if all(edge in member for member in members)]
    undirected = [edge for edge in arrows if edge not in directed]
    return pb.Graph(nodes=sorted(order), directed=directed, undirected=undirected, kind="mpdag"), members


def random_query(rng, nodes, most_treatments=2, most_outcomes=1, most_given=0):
    left = rng.permutation(sorted(nodes)).tolist()
    outcome = [left.pop()]
    treatment = [left.pop()]
    given = []
    for role, extra in (treatment, most_treatments - 1), (outcome, most_outcomes - 1), (given, most_given):
        role += [left.pop() for _ in range(min(rng.integers(extra + 1), len(left)))]
    return treatment, outcome, given


def effect_in_dag(covariance, arrows, treatment, outcome):
    """The joint effect if the DAG is true: regress each node on its parents, cut, and invert."""
    names = list(covariance.columns)
    weights = pd.DataFrame(0.0, names, names)
    for node in set(names) - set(treatment):
        if parents := [a for a, b in arrows if b == node]:
            weights.loc[parents, node] = np.linalg.solve(
                covariance.loc[parents, parents], covariance.loc[parents, node]
            )
    total = pd.DataFrame(np.linalg.inv(np.eye(len(names)) - weights.to_numpy()), names, names)
    return total.loc[list(treatment), outcome].to_numpy()


class DiscreteModel:
    """A random chain-graph model, with a hidden parent for each bidirected edge.

    A block's distribution is a normalised product of one table for each node with its parents
    and one for each undirected edge.
    """

    def __init__(self, rng, nodes, directed, undirected=(), bidirected=(), hidden=(), most_levels=2):
        confounders = {f"_u{i}": edge for i, edge in enumerate(bidirected)}
        self.observed = [node for node in nodes if node not in hidden]
        self.nodes = [*self.observed, *hidden, *confounders]
        self.levels = {v: int(rng.integers(2, most_levels + 1)) if v in nodes else 2 for v in self.nodes}
        arrows = [*directed, *((u, end) for u, edge in confounders.items() for end in edge)]
        lines = nx.Graph(list(undirected))
        lines.add_nodes_from(self.nodes)
        self.blocks = []
        for block in nx.connected_components(lines):
            scopes = [[v, *(a for a, b in arrows if b == v)] for v in sorted(block)]
            scopes += [edge for edge in undirected if edge[0] in block]
            potential = 1.0
            for scope in scopes:
                shape = [self.levels[v] if v in scope else 1 for v in self.nodes]
                potential = potential * rng.uniform(0.1, 1, shape) ** 2
            self.blocks.append((block, potential))

    def table(self, do=None):
        """The joint distribution of the observed nodes, after the intervention."""
        do = do or {}
        joint = np.ones([self.levels[v] for v in self.nodes])
        for block, potential in self.blocks:
            free = tuple(self.nodes.index(v) for v in block if v not in do)
            joint = joint * (potential / potential.sum(axis=free, keepdims=True))
        for node, level in do.items():
            shape = [-1 if v == node else 1 for v in self.nodes]
            joint = joint * (np.arange(self.levels[node]) == level).reshape(shape)
        return joint.sum(axis=tuple(range(len(self.observed), len(self.nodes))))

    def rows(self):
        return as_rows(self.table(), self.observed)

    def truth(self, do, outcome, given):
        letters = dict(zip(self.observed, string.ascii_letters))
        kept = "".join(letters[v] for v in [*given, *outcome])
        table = np.einsum(f"{''.join(letters.values())}->{kept}", self.table(do))[tuple(given.values())]
        return (table / table.sum()).ravel()


def as_rows(table, names):
    """A joint table as one row a cell, with its probability in the column p."""
    return pd.DataFrame({**dict(zip(names, np.indices(table.shape).reshape(table.ndim, -1))), "p": table.ravel()})


def exact_rows(hidden="", **chance_of_one):
    """The exact table of a binary model, whose `hidden` variables are fair coins."""
    names = [*hidden, *chance_of_one]
    rows = as_rows(np.full((2,) * len(names), 0.5 ** len(hidden)), names)
    for name, formula in chance_of_one.items():
        chance = rows.eval(formula)
        rows["p"] *= np.where(rows[name], chance, 1 - chance)
    return rows.groupby(list(chance_of_one), as_index=False)["p"].sum()


def covered(fits, truth):
    """The share of 95% intervals that hold the truth."""
    intervals = np.array([fit.conf_int().to_numpy() for fit in fits])
    share = np.mean((intervals[..., 0] <= truth) & (truth <= intervals[..., 1]))
    print(f"coverage: {share:.1%}")
    return share
