"""A network study as the estimators get it, with every argument checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pybridge.arrays import Array, Index, Mask
from pybridge.data.variables import Variable
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.policies import Averaging
from pybridge.estimators.network.unit_graph import Plan
from pybridge.io.ties.ids import id_order
from pybridge.io.ties.tie_lists import Nominations

_CACHED_UNITS = 30_000
_FEW_COMPONENTS, _ENOUGH_COMPONENTS = 2.5, 7.5


class Groups(NamedTuple):
    """A column `name` that parts the units. `member` is the place of each unit's label, or one past the last."""

    name: str
    labels: list[str]
    member: Index


class Sampling(NamedTuple):
    se: str | None
    draws: int
    precision: float
    threads: int | None
    progress: bool
    seed: np.random.SeedSequence


@dataclass(frozen=True)
class Study:
    """`values` are numbers or the positions of levels, with NaN. `rows` says where in the user's table each unit is.

    The default models let the treatment's effects differ between the groups of each of the `modifiers`.
    """

    plan: Plan
    ids: pd.Index[Any]
    rows: Index
    variables: Mapping[str, Variable]
    values: Mapping[str, Array]
    ties: Nominations
    direction: str
    neighbors: str
    method: str
    formulas: Mapping[str, str]
    families: Mapping[str, str]
    population: Mask
    subgroups: Groups | None
    modifiers: Sequence[Groups]
    clusters: Groups | None
    sampling: Sampling
    notes: Sequence[str]
    few_components: Groups | None = None
    """The network's components, if they are too few to be clusters unless the data show shocks."""

    @property
    def arms(self) -> Variable:
        return self.variables[self.plan.treatment.name]

    def network(self) -> Network:
        order = id_order(self.ids) if self.method == "coding" else None
        return Network(self.ties.adjacency, self.neighbors, order, self.ties.outgoing, self.direction)

    def averaging(self) -> Averaging:
        if self.subgroups is None:
            return Averaging(np.where(self.population, 0, -1))
        return Averaging(np.where(self.population, self.subgroups.member, -1), len(self.subgroups.labels))

    def arranged(self) -> Study:
        """With its clusters found, and on a large network with neighbours near each other in memory."""
        from scipy.sparse.csgraph import breadth_first_order, reverse_cuthill_mckee

        ties, known = self.ties.adjacency, ~np.isnan(self.values[self.plan.outcome.name])
        reached = breadth_first_order(ties, int(np.diff(ties.indptr).argmax()), return_predecessors=False)
        giant = known[reached].sum() ** 2 * _FEW_COMPONENTS > known.sum() ** 2
        study = self if giant or self.clusters else self._with_components()
        order_matters = self.neighbors == "mean" or len(self.plan.models) > len(self.plan.blocks)
        if len(known) < _CACHED_UNITS or order_matters:
            return study
        if not giant:
            return study._in_order(reverse_cuthill_mckee(ties, symmetric_mode=True).astype(np.intp))
        return study._in_order(np.append(reached, np.flatnonzero(np.bincount(reached, minlength=len(known)) == 0)))

    def _with_components(self) -> Study:
        """The network's components are the clusters, if they give about 8 degrees of freedom."""
        from scipy.sparse.csgraph import connected_components

        member = connected_components(self.ties.adjacency, connection="strong")[1].astype(np.intp)
        for name in (x.copy.name for model in self.plan.models for x in model.fixed):
            if len(self.variables[name].levels) > _ENOUGH_COMPONENTS and not np.isnan(self.values[name]).any():
                level, first = self.values[name].astype(np.intp), np.zeros(member.max() + 1, np.intp)
                first[member] = level
                if (first[member] == level).all():  # a covariate such as the village, which holds whole components
                    return replace(self, clusters=Groups(name, [], level))
        sizes = np.bincount(member, ~np.isnan(self.values[self.plan.outcome.name]))
        components, worth = Groups("", [], member), sizes.sum() ** 2 / (sizes @ sizes)
        if worth >= _ENOUGH_COMPONENTS:
            return replace(self, clusters=components)
        return replace(self, few_components=components) if worth >= _FEW_COMPONENTS else self

    def _in_order(self, order: Index) -> Study:
        place = np.empty(len(order), self.ties.adjacency.indices.dtype)
        place[order] = np.arange(len(order))

        def matrix(ties: sparse.csr_array) -> sparse.csr_array:
            by_row = ties[order]
            return sparse.csr_array((by_row.data, place[by_row.indices], by_row.indptr), shape=ties.shape)

        def groups(old: Groups) -> Groups:
            return old._replace(member=old.member[order])

        adjacency = matrix(self.ties.adjacency)
        outgoing = adjacency if self.direction == "both" else matrix(self.ties.outgoing)
        return replace(
            self,
            ids=self.ids[order],
            rows=self.rows[order],
            values={name: values[order] for name, values in self.values.items()},
            ties=self.ties._replace(adjacency=adjacency, outgoing=outgoing),
            population=self.population[order],
            subgroups=self.subgroups and groups(self.subgroups),
            modifiers=list(map(groups, self.modifiers)),
            clusters=self.clusters and groups(self.clusters),
            few_components=self.few_components and groups(self.few_components),
        )
