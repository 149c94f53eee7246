"""What the doubly robust estimators share: their task, and the way from the outcome's means to a draft."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.sample import Sample
from pybridge.data.variables import Variable
from pybridge.errors import DataError
from pybridge.estimators.finish import Draft, MeansDraft
from pybridge.estimators.remarks import remarked
from pybridge.estimators.robust.coded_levels import coded_categories
from pybridge.estimators.robust.equations import Solved
from pybridge.estimators.robust.nuisances import Learning
from pybridge.estimators.robust.small_levels import most_if_small
from pybridge.estimators.robust.subgroups import subgroups_of
from pybridge.estimators.task import RobustTask
from pybridge.graph.names import as_names
from pybridge.inference.uncertainty import Uncertainty
from pybridge.questions.comparison import Comparison
from pybridge.results.estimates import inference_columns


@dataclass
class FittedMeans:
    """The outcome's mean in group g under intervention i is `loadings[g, i] @ parameters`.

    The parameters are the solved values, or functions of them with this `jacobian`.
    """

    solved: Solved
    loadings: Array
    parameters: Array
    jacobian: Array | None = None


class Analysis:
    def __init__(self, task: RobustTask) -> None:
        assert isinstance(task.columns, Sample)
        self.task, self.sample, self.outcome = task, task.columns, task.query.only_outcome
        self.learning = Learning(self.sample, task.acting, task.learners, task.seed)
        self.sparse: str | None = None
        """The confounder within whose levels rows must be compared, if there is one."""
        if task.learners.default:
            self._heed_many_levels()
        self.groups = subgroups_of(self.learning, task.question.population)
        self.variables: dict[str, Variable] = dict(self.task.variables)
        may_be_lost = not self.learning.whole or bool(np.isnan(self.learning.rows.values).any())
        self.lost_outcomes = task.rows.missing == "adjust" and may_be_lost

    def _heed_many_levels(self) -> None:
        """Read numbers that name categories as such. The rows of a small level share its fit, and so are a cluster."""
        task, rows, roles = self.task, self.sample.options, (self.task.acting[0], self.outcome)
        confounders = [v for v in task.adjusted if not (v in task.subgroup and task.variables[v].continuous)]
        codes = coded_categories(self.learning, confounders, *roles)
        self.sparse = most_if_small(self.learning, confounders, codes, roles[0])
        cluster = rows.cluster or (None if self.sparse in task.subgroup else self.sparse)
        if codes or cluster != rows.cluster:
            discrete = [*as_names(rows.discrete, DataError), *codes]
            rows = replace(rows, discrete=discrete, cluster=cluster)
            self.sample = Sample(self.sample.source, self.sample.names, rows)
            self.task = replace(task, columns=self.sample, variables={**task.variables, **self.sample.variables})
            self.learning = Learning(self.sample, task.acting, task.learners, task.seed)
        self.learning.sparse = self.sparse

    def comparison(self) -> Comparison:
        treatment = [self.variables[name] for name in self.task.query.treatment]
        typical = {v.name: self.typical(v.name) for v in treatment if v.continuous}
        return Comparison(treatment, self.task.question.contrast, typical)

    def typical(self, name: str) -> tuple[float, float]:
        """The mean and spread of a number."""
        if name not in self.task.acting:
            return 0, 1
        values, weights = self.learning.column(name), self.learning.rows.weights
        mean = float(np.average(values, weights=weights))
        return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))

    def draft(self, method: str, comparison: Comparison, means: FittedMeans, curve: Sequence[float] = ()) -> Draft:
        """The loadings are for the comparison's interventions, and then for the doses of the `curve`."""
        task, groups, parameters = self.task, self.groups, means.parameters
        effects = [comparison.linearised(loadings, parameters) for loadings in means.loadings]
        values = np.concatenate([values for values, _ in effects])
        shown = means.loadings[:, : len(comparison.shown)].reshape(-1, len(parameters))
        on_curve = means.loadings[:, len(comparison.interventions) :].reshape(-1, len(parameters))
        gradient = np.vstack([*(gradient for _, gradient in effects), shown, on_curve])
        found = Uncertainty(np.full((len(gradient),) * 2, np.nan))
        if task.se:
            found = means.solved.uncertainty(gradient if means.jacobian is None else gradient @ means.jacobian)
        ends = len(values), len(values) + len(shown)
        of_terms, of_means = found.take(slice(ends[0])), found.take(slice(*ends))
        terms = [term.label + f" | {group}" * bool(group) for group in groups.labels for term in comparison.terms]
        draft = Draft(
            method=method,
            treatment=task.query.treatment,
            outcome=self.outcome,
            terms=terms,
            values=values,
            covariance=of_terms.covariance,
            query=task.query,
            varied=comparison.varied() * len(groups.labels),
            scale=comparison.scale,
            n=self.sample.n,
            se=task.se,
            uncertainty=of_terms if task.se else None,
            sample=self.sample,
            means=MeansDraft(self._by_group(comparison.index()), shown @ parameters, of_means.covariance, of_means.df),
        )
        draft.facts = {"models": self.learning.descriptions, **self._subgroup_facts(draft)}
        if len(curve):
            index = self._by_group(pd.Index(curve, name=task.acting[0]))
            draft.tables["dose_response"] = _curve_table(index, on_curve @ parameters, found.take(slice(ends[1], None)))
        outcome = self.variables[self.outcome]
        if not outcome.continuous:
            draft.notes.append(f"The mean is the probability of {outcome.name} = {outcome.label(1)}.")
        draft.notes += [f"Assumed: {model}" for model in self.learning.descriptions.values() if "~" in model]
        if self.lost_outcomes:
            draft.notes.append(
                f"Rows with no {outcome.name} are counted in. Assumed: only the treatment, the variables adjusted for "
                "and chance decide which those are."
            )
        return remarked(task, draft)

    def _by_group(self, index: pd.Index[Any]) -> pd.Index[Any]:
        if not (by := self.task.question.population.by):
            return index
        rows = [row if index.nlevels > 1 else (row,) for row in index]
        cells = [(level, *row) for level in self.groups.levels for row in rows]
        return pd.MultiIndex.from_tuples(cells, names=[by, *index.names])

    def _subgroup_facts(self, draft: Draft) -> Mapping[str, Any]:
        groups, facts = self.groups, dict[str, Any]()
        if groups.by or groups.exact:
            sizes = np.repeat(groups.sizes(self.learning), len(draft.terms) // len(groups.labels))
            facts["subgroup_n"] = {term: round(size) for term, size in zip(draft.terms, sizes.tolist())}
        if len(groups.labels) > 1 and draft.uncertainty:
            facts["heterogeneity_p"] = _heterogeneity_p(draft, draft.uncertainty, len(groups.labels))
        return facts


def _curve_table(index: pd.Index[Any], values: Array, found: Uncertainty) -> pd.DataFrame:
    df = None if found.df is None else tuple(np.broadcast_to(found.df, len(values)).tolist())
    columns = inference_columns(values, np.sqrt(np.maximum(found.covariance.diagonal(), 0)), df)
    return pd.DataFrame({key: columns[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}, index)


def _heterogeneity_p(draft: Draft, found: Uncertainty, groups: int) -> float:
    """Wald's test that each term is the same in all groups, on the scale of its interval."""
    from scipy.special import fdtrc

    values, covariance = draft.values, found.covariance
    if draft.scale != "difference":
        values, covariance = np.log(values), covariance / np.outer(values, values)
    differences = np.kron(np.diff(np.eye(groups), axis=0), np.eye(len(values) // groups))
    spread, gaps = differences @ covariance @ differences.T, differences @ values
    kept = spread.diagonal() > 0
    if not kept.any() or found.df is None or np.isnan(found.df).any():
        return float("nan")
    scale = np.sqrt(spread.diagonal()[kept])
    spread, gaps = spread[kept][:, kept] / np.outer(scale, scale), gaps[kept] / scale
    count = np.linalg.matrix_rank(spread, 1e-10, hermitian=True)
    statistic = gaps @ np.linalg.pinv(spread, 1e-10, hermitian=True) @ gaps / count
    return float(fdtrc(count, 1 / np.mean(1 / np.asarray(found.df)), statistic))
