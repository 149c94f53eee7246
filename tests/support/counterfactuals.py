"""Structural models that are small enough to list every unit, with all of its counterfactuals."""

import numpy as np
import pandas as pd


class Units:
    """Each node is a random function of its parents, its hidden causes and its own noise, which can force any level."""

    def __init__(self, rng, order, directed, bidirected=(), levels=None):
        self.order, self.levels = list(order), dict.fromkeys(order, 2) | (levels or {})
        self.parents = {v: [a for a, b in directed if b == v] for v in order}
        self.hidden = {v: [edge for edge in bidirected if v in edge] for v in order}
        sizes = {v: self.levels[v] + 1 for v in order} | dict.fromkeys(bidirected, 2)
        self.noise = dict(zip(sizes, np.indices(list(sizes.values())).reshape(len(sizes), -1)))
        shares = {key: rng.uniform(0.2, 1, size) * np.append(np.ones(size - 1), size) for key, size in sizes.items()}
        self.p = np.prod([(shares[key] / shares[key].sum())[noise] for key, noise in self.noise.items()], axis=0)
        shapes = {v: [*map(self.levels.get, self.parents[v]), *[2] * len(self.hidden[v])] for v in order}
        self.functions = {v: rng.integers(self.levels[v], size=shapes[v]) for v in order}

    def world(self, do=None):
        """Each node's value in each unit. `do` sets a node to one level, or to a level for each unit."""
        values = {}
        for v in self.order:
            inputs = (*(values[a] for a in self.parents[v]), *(self.noise[edge] for edge in self.hidden[v]))
            own = np.where(self.noise[v] < self.levels[v], self.noise[v], self.functions[v][inputs])
            values[v] = own * 0 + do[v] if do and v in do else own
        return values

    def rows(self):
        shape = [self.levels[v] for v in self.order]
        cells = np.bincount(np.ravel_multi_index(tuple(self.world().values()), shape), self.p)
        return pd.DataFrame({**dict(zip(self.order, np.indices(shape).reshape(len(shape), -1))), "p": cells})

    def mean(self, outcome, do, among=1):
        return np.average(self.world(do)[outcome], weights=self.p * among)

    def natural_effects(self, treatment, outcome, mediators, among=1):
        """The total, direct and indirect effects of 1 against 0."""
        untreated = self.world({treatment: 0})
        settings = {treatment: 0}, {treatment: 1, **{m: untreated[m] for m in mediators}}, {treatment: 1}
        low, middle, high = (self.mean(outcome, do, among) for do in settings)
        return np.array([high - low, middle - low, high - middle])
