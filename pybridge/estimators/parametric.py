"""The four estimators behind `estimate`, under one interface, and the choice between them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.data.covariance import Covariance
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.errors import QueryError
from pybridge.estimators.linear.g_regression import PathEffects
from pybridge.estimators.linear.slopes import Slopes
from pybridge.graph.names import quoted
from pybridge.identification.factorization import Factorization
from pybridge.identification.mpdag import causal_buckets, obstacle_to_regression
from pybridge.inference.sandwich import Uncertainty
from pybridge.models.moments import Moments
from pybridge.models.panels import LinearData
from pybridge.questions.contrasts import Means
from pybridge.questions.query import Query

Settings = Sequence[Mapping[str, float]]


@dataclass
class Task:
    """What every estimator is given. `given` holds the subgroup's values as the rows hold them."""

    data: Sample | Covariance
    query: Query
    effect: Factorization
    variables: Mapping[str, Variable]
    given: Mapping[str, float]
    models: Mapping[str, str]
    se: str | None
    draws: int
    seed: Any
    diagnostics: dict[str, Any] = field(default_factory=lambda: {"models": {}, "notes": [], "warnings": []})


class Estimator(ABC):
    method: str
    uncertainty: Uncertainty | None = None

    def __init__(self, task: Task) -> None:
        self.task, self.effect, self.query = task, task.effect, task.query

    @abstractmethod
    def typical(self, name: str) -> tuple[float, float]:
        """The mean and the spread of a continuous variable."""

    @abstractmethod
    def means(self, settings: Settings) -> Means:
        """The outcome's mean under each setting of the treatment and the subgroup."""

    def _covariance(self, size: int) -> Array:
        return self.uncertainty.covariance if self.uncertainty else np.full((size, size), np.nan)

    def _sample(self) -> Sample:
        if self.task.se in ("model", "bootstrap"):
            raise QueryError(f"The estimator here, {self.method}, has only robust errors. Leave out se=.")
        assert isinstance(self.task.data, Sample)
        return self.task.data


class _Linear(Estimator):
    """E[Y | do(a)] = mean of Y + slopes · (a − mean of A)."""

    slopes: Slopes

    def _data(self, groups: Sequence[Sequence[str]]) -> LinearData:
        self.inputs = [name for name in (*self.query.treatment, *self.query.given) if name in self.effect.formula.free]
        return LinearData(self.task.data, [*groups, (*self.inputs, *self.query.outcome)], RowOptions())

    def typical(self, name: str) -> tuple[float, float]:
        data = self.slopes.data
        column = data.design.span[name].start
        return float(data.mean[column]), float(data.spread[column])

    def means(self, settings: Settings) -> Means:
        slopes, task = self.slopes, self.task
        data = slopes.data
        values = np.array([[setting.get(name, 0) for setting in settings] for name in data.design.variables], float)
        shifts = data.design.expand(values.T).T[slopes.sources].T - data.mean[slopes.sources]
        self.uncertainty = slopes.uncertainty(task.se, task.draws, task.seed) if task.se else None
        parameters = np.append(slopes.slopes, data.mean[slopes.target])
        return Means(np.column_stack([shifts, np.ones(len(settings))]), parameters, self._covariance(len(parameters)))


class GRegression(_Linear):
    method = "G-regression"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        buckets = causal_buckets(self.query)
        data = self._data([bucket.parents + bucket.members for bucket in buckets])
        self.slopes = PathEffects(data, buckets, self.inputs, self.query.only_outcome, level=True)
        for bucket in buckets:
            parents = " + ".join(map(quoted, bucket.parents))
            task.diagnostics["models"] |= {name: f"{quoted(name)} ~ {parents} (linear)" for name in bucket.members}


class LinearClosedForm(_Linear):
    method = "the linear closed form"

    def __init__(self, task: Task) -> None:
        from pybridge.estimators.g_formula.closed_form import FormulaSlopes, variable_groups

        super().__init__(task)
        formula = self.effect.formula
        data = self._data([self.effect.variables] if task.se == "model" else variable_groups(formula))
        self.slopes = FormulaSlopes(data, formula, self.inputs, self.query.only_outcome, level=True)
        task.diagnostics["models"] = dict.fromkeys(self.effect.affected, "linear")
        task.diagnostics["notes"].append("Assumed: each variable is linear in its causes.")


class CellFrequency(Estimator):
    method = "cell frequencies"

    def typical(self, name: str) -> tuple[float, float]:
        raise AssertionError("every variable is discrete")

    def means(self, settings: Settings) -> Means:
        from pybridge.estimators.g_formula.frequencies import CellFrequencies

        cells = CellFrequencies(self._sample(), self.effect, settings)
        means = np.array([cells.distribution(i)[1] for i in range(len(settings))])
        if self.task.se and not (means * (1 - means)).all():
            self.task.diagnostics["warnings"].append(
                "A compared probability is exactly 0 or 1, so intervals are rough."
            )
        self.uncertainty = cells.uncertainty() if self.task.se else None
        return Means.direct(means, self._covariance(len(means)))


class GeneralisedLinear(Estimator):
    method = "a generalised linear model per factor"

    def __init__(self, task: Task) -> None:
        from pybridge.estimators.g_formula.factor_models import FactorModels

        super().__init__(task)
        self.models = FactorModels(self._sample(), self.query.graph, self.effect, task.given, task.models)
        task.diagnostics["models"] = self.models.descriptions
        task.diagnostics["warnings"] += self.models.warnings

    def typical(self, name: str) -> tuple[float, float]:
        rows = self.models.rows
        moments = Moments.of(rows.values[:, [self._sample().column[name]]], rows.weights)
        return float(moments.mean[0]), float(moments.spread([name])[0])

    def means(self, settings: Settings) -> Means:
        means, uncertainty, noise = self.models.means(settings, self.task.seed)
        self.uncertainty = uncertainty if self.task.se else None
        if noise is not None:
            self.task.diagnostics["monte_carlo_error"] = noise
            self.task.diagnostics["notes"].append(
                f"Monte Carlo error: {noise:.0%} of the standard error, which includes it."
            )
        return Means.direct(means, self._covariance(len(means)))


def choose(task: Task) -> Estimator:
    """Pick the estimator for the kind of graph and the types of the variables."""
    query, effect = task.query, task.effect
    continuous = {name for name in effect.variables if task.variables[name].continuous}
    if task.models:
        if isinstance(task.data, Covariance):
            raise QueryError("models= needs the rows, not a Covariance. Pass the table.")
        return GeneralisedLinear(task)
    if not continuous:
        return CellFrequency(task)
    regression = query.graph.kind in ("dag", "cpdag", "mpdag") and not query.given and not obstacle_to_regression(query)
    if regression and continuous.issuperset((*effect.affected, *effect.outcome)):
        return GRegression(task)
    return LinearClosedForm(task) if len(continuous) == len(effect.variables) else GeneralisedLinear(task)
