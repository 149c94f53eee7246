"""A problem's variables, sorted by how a penalised model takes them."""

from __future__ import annotations

from copy import copy

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.learners.agreement import agreement
from pybridge.models.learners.covariates import MAX_CODES, Covariate, describe
from pybridge.models.learners.features import Grouping
from pybridge.models.learners.problem import Problem
from pybridge.models.learners.splines import Tabulation

_MAX_INDICATORS = 30  # for the variable with the most levels; the others may have three times as many
_MAX_ARMS, _LEAST_ARM, _AMPLE_ARM = 6, 30, 5_000
_SMALL_GROUP = 25


class Inputs:
    """A problem's variables: `covariates` with their features, and `groupings` of many levels, the largest last."""

    def __init__(self, problem: Problem) -> None:
        known, keys = {} if problem.described is None else problem.described, list(enumerate(problem.variables))
        tabulated = {variable: covariate.seen for (_, variable), covariate in known.items()}
        seen = {i: tabulated.get(v) or Tabulation.of(problem.values[:, i], problem.folds.copies) for i, v in keys}
        seen = {i: found for i, found in seen.items() if len(found.values) > 1}
        factors = [i for i in seen if not problem.variables[i].continuous and i not in problem.treatments]
        factors.sort(key=lambda i: (len(seen[i].values), seen[i].counts @ seen[i].counts))
        wide = [i for i in factors if len(seen[i].values) > _MAX_INDICATORS * (1 if i == factors[-1] else 3)]
        if problem.within in seen:
            wide = [*(i for i in wide if i != problem.within), problem.within]
        self.groupings = [Grouping(i, seen[i].values) for i in wide]
        known |= {keys[i]: describe(*keys[i], seen[i]) for i in seen if i not in wide and keys[i] not in known}
        self.covariates = [known[keys[i]] for i in seen if i not in wide]
        self.treatments = [c for c in self.covariates if c.column in problem.treatments]
        self.others = [c for c in self.covariates if c.column not in problem.treatments]

    def arms(self, problem: Problem) -> list[float]:
        """The levels of the one treatment, if they are few and each has the rows for a model of its own.

        With ample rows in every arm, one model can afford all the products with the treatment.
        """
        if len(self.treatments) != 1 or len((seen := self.treatments[0].seen).values) > _MAX_ARMS:
            return []
        sizes = np.bincount(seen.codes, problem.folds.copies * (problem.weights > 0))
        return list(seen.values) if _LEAST_ARM <= sizes.min() <= _AMPLE_ARM else []

    def untreated(self) -> Inputs:
        """The same without the treatments."""
        others = copy(self)
        others.covariates, others.treatments = self.others, []
        return others

    def twins(self) -> Index | None:
        """For each observation, the first row with the same covariates; None if no two are alike."""
        codes = np.zeros(1, np.intp)
        for seen in sorted((c.seen for c in self.covariates), key=lambda seen: -len(seen.values)):
            if seen.counts.max() <= 1:
                return None
            _, first, codes = np.unique(codes * len(seen.values) + seen.codes, return_index=True, return_inverse=True)
            if len(first) == len(codes):
                break
        return np.asarray(first[codes])

    def has_small_groups(self, observations: float) -> bool:
        return any(observations < _SMALL_GROUP * len(grouping.levels) for grouping in self.groupings)

    def hidden_grouping(self, scores: Array, clusters: Index | None) -> Covariate | None:
        """A number that is really a code for many categories, as residuals that agree within its values show."""
        codes = [c for c in self.others if c.ordered and _may_be_numbered(c.seen)]
        found = {c: agreement(scores, c.seen.codes, clusters) for c in codes}
        clear = [c for c in codes if found[c].z > 5 and found[c].correlation > 0.02]
        return max(clear, key=lambda c: found[c].z, default=None)


def _may_be_numbered(seen: Tabulation) -> bool:
    """Whether the values are many, repeated and nearly consecutive. A measurement that marks a person's rows is not."""
    count = len(seen.values)
    return MAX_CODES < count <= seen.counts.sum() / 2 and bool(
        np.ptp(seen.values) < 1.26 * count * np.diff(seen.values).min()
    )
