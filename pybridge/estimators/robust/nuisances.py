"""The models of an analysis. Each is fitted when it is first asked for, and then predicts any block of the table."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Index, Mask
from pybridge.data.rows import Rows
from pybridge.data.sample import Sample
from pybridge.data.variables import Variable
from pybridge.estimators.robust import cell_means
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.learning_rows import LearningRows, learning_rows
from pybridge.estimators.robust.plans import Chance, observes
from pybridge.estimators.task import Learners
from pybridge.inference.bootstrap import seed_sequence
from pybridge.models.learners.crossfit import Fit, Probabilities, classify, regress
from pybridge.models.learners.folds import Folds
from pybridge.models.learners.problem import Described, Predictor
from pybridge.models.learners.supplied import Formula

Setting = Mapping[str, float | Array]


@dataclass
class Columns:
    """The variables of a sample, and those that are made from them."""

    position: Mapping[str, int]
    variables: dict[str, Variable]
    cuts: dict[str, tuple[str, Array]] = field(default_factory=dict)

    def cut(self, variable: Variable, source: str, upper_ends: Array) -> None:
        """Let `variable` stand for intervals of the column `source`. The last needs no upper end."""
        self.variables[variable.name], self.cuts[variable.name] = variable, (source, upper_ends)

    def read(self, rows: Rows, name: str) -> Array:
        if name in self.cuts:
            source, upper_ends = self.cuts[name]
            return np.searchsorted(upper_ends, rows.values[:, self.position[source]]).astype(float)
        if columns := observes(name):
            return np.where(np.isnan(rows.values[:, [self.position[column] for column in columns]]).any(axis=1), 0, 1.0)
        values = rows.values[:, self.position[name]]
        return np.where(missing, 0, values) if (missing := np.isnan(values)).any() else values


class _Model(NamedTuple):
    names: tuple[str, ...]
    predictor: Predictor
    held_out: dict[Hashable, Array]
    """The predictions for the learning rows, by the values that were set."""


@dataclass
class Fits:
    """One block of the table, with predictions that never rest on the row predicted."""

    rows: Rows
    columns: Columns
    models: dict[Hashable, _Model]
    learned: LearningRows
    slopes: dict[Hashable, Array] = field(default_factory=dict)
    """Rough ones, found on the learning rows, for the models of what they leave."""
    _known: dict[Hashable, Array] = field(default_factory=dict)

    def column(self, name: str) -> Array:
        if name not in self._known:
            self._known[name] = self.columns.read(self.rows, name)
        return self._known[name]

    def table(self, names: Sequence[str], at: Setting | None = None) -> Array:
        values = np.empty((self.rows.size, len(names)), order="F")
        for i, name in enumerate(names):
            values[:, i] = at[name] if at and name in at else self.column(name)
        return values

    def mean(self, regression: Regression, target: Array, at: Setting) -> Array:
        """An array in `at` must be the same function of the rows at every call."""
        return self._predicted(regression, at)

    def chances(self, name: str, given: tuple[str, ...], at: Setting) -> Array:
        """A column for each level of `name`."""
        return self._predicted((name, given), at)

    def chance(self, chance: Chance) -> Array:
        return self.chances(chance.name, chance.given, dict(chance.at))[:, int(chance.level)]

    @cached_property
    def _places(self) -> tuple[Index, Index]:
        return self.learned.find(self.rows)

    def _predicted(self, key: Hashable, at: Setting) -> Array:
        if (key, _key(at)) not in self._known:
            model, (here, there) = self.models[key], self._places
            found = np.array(model.predictor.predict(self.table(model.names, at)))
            found[here] = model.held_out[_key(at)][there]
            self._known[key, _key(at)] = found
        return self._known[key, _key(at)]


class Learning(Fits):
    """The rows that the models learn from. Ask here first for whatever the table's other blocks will be asked."""

    def __init__(self, sample: Sample, treatments: Sequence[str], learners: Learners, seed: Any = None) -> None:
        learned = learning_rows(sample, treatments)
        super().__init__(learned.rows, Columns(sample.column, sample.variables.copy()), {}, learned)
        self.sample, self.learners = sample, learners
        self.sparse: str | None = None
        """A confounder with small levels, each of which gets its own mean in every regression."""
        self.descriptions: dict[str, str] = {}
        self.classifiers: dict[tuple[str, tuple[str, ...]], Probabilities] = {}
        """Those that were learned, with what was clipped."""
        self._described: Described = {}
        self._regressions: dict[Regression, Fit] = {}
        self._discrete = [name for name in treatments if not sample.variables[name].continuous]
        self._seed = None if seed is None else int(seed_sequence(seed).generate_state(1)[0])
        self._held_out: dict[Hashable, Callable[[Setting], Array]] = {}

    @property
    def whole(self) -> bool:
        """Whether these are all of the table's rows."""
        return self.learned.picker is None

    @property
    def observations(self) -> Array:
        """How many observations each row stands for."""
        return self.rows.full_weights if self.sample.counted else self.learned.copies

    def cut(self, variable: Variable, source: str, upper_ends: Array) -> None:
        self.columns.cut(variable, source, upper_ends)
        self._known.pop(variable.name, None)

    def on_blocks(self) -> Callable[[Rows], Fits]:
        """The models, for any block that `sample.fold` gives. It can be sent to other processes."""
        if self.whole:
            return lambda rows: self
        return partial(Fits, columns=self.columns, models=self.models, learned=self.learned, slopes=self.slopes)

    def mean(self, regression: Regression, target: Array, at: Setting) -> Array:
        if regression not in self.models:
            self._regress(regression, target)
        return self._predicted(regression, at)

    def chances(self, name: str, given: tuple[str, ...], at: Setting) -> Array:
        if (name, given) not in self.models:
            self._classify(name, given)
        return self._predicted((name, given), at)

    def _predicted(self, key: Hashable, at: Setting) -> Array:
        model = self.models[key]
        if _key(at) not in model.held_out:
            model.held_out[_key(at)] = self._held_out[key]({name: at[name] for name in model.names if name in at})
        return model.held_out[_key(at)]

    def pull(self, regression: Regression, at: Setting, factors: Array) -> tuple[Array, Array]:
        """Each row's target's factor in the means of the `factors` times a model's predictions, and its residual."""
        if regression not in self._regressions:
            return np.zeros_like(factors), np.zeros(len(factors))
        fit, names = self._regressions[regression], self.models[regression].names
        return fit.pull({name: at[name] for name in names if name in at}, factors), fit.residuals

    def _regress(self, regression: Regression, target: Array) -> None:
        names, train = self._inputs((*regression.history, *regression.treatments))
        learner = self._learner(regression.of, self.learners.regressor, formula=not regression.after)
        treatments = [name for name in regression.treatments if name in names]
        adjusted = learner is not None or len(names) > 1 or names != tuple(treatments)
        if self._has_full_cells(names, train, self.learners.full_cell if adjusted else 1, learner):
            return self._by_cells(regression, regression.of, names, target, train)
        variables = [self.columns.variables[name] for name in names]
        within = regression.within or (self.sparse if self.sparse in names else None)
        values, folds = self.table(names), self._folds(names, within)
        fit = regress(
            values,
            variables,
            target,
            folds,
            treatments=treatments,
            learner=learner,
            train=train,
            within=within,
            described=self._described,
        )
        self._regressions[regression] = fit
        self._keep(regression, regression.of, names, fit.model, fit.held_out, fit.description)

    def _classify(self, name: str, given: tuple[str, ...]) -> None:
        names, train = self._inputs(given)
        labels, classes = self.column(name), 2 if observes(name) else len(self.columns.variables[name].levels)
        learner = self._learner(name, self.learners.classifier, formula=True)
        if self._has_full_cells(names, train, self.learners.full_cell * classes if names else 1, learner):
            return self._by_cells((name, given), name, names, labels, train, classes)
        variables, folds = [self.columns.variables[name] for name in names], self._folds(names)
        fit = classify(
            self.table(names),
            variables,
            labels,
            classes,
            folds,
            learner=learner,
            train=train,
            described=self._described,
        )
        self.classifiers[name, given] = fit
        self._keep((name, given), name, names, fit.model, fit.held_out, fit.description)

    def _inputs(self, names: Sequence[str]) -> tuple[tuple[str, ...], Mask | None]:
        """The predictors, and the rows that teach: those in which all that must be observed is."""
        seen = [self.column(name) > 0 for name in names if observes(name)]
        return tuple(name for name in names if not observes(name)), np.all(seen, axis=0) if seen else None

    def _learner(self, name: str, default: Any, formula: bool) -> Any:
        text = self.learners.formulas.get(name) if formula else None
        return default if text is None else Formula(name, text)

    def _has_full_cells(self, names: tuple[str, ...], train: Mask | None, least: float, learner: Any) -> bool:
        if isinstance(learner, Formula) or (learner is not None and names):
            return False
        if self._is_table_of_shares:
            least = min(least, 1)
        clusters = None if self._adjusts_for_clusters(names) else self.rows.clusters
        rows = Rows(self.table(names), self.rows.weights, clusters)
        variables = [self.columns.variables[name] for name in names]
        return cell_means.smallest_cell(rows if train is None else rows.take(train), variables, self._counted) >= least

    @cached_property
    def _is_table_of_shares(self) -> bool:
        """Whether the rows are no sample, but weighted cells. Columns that are not used repeat each cell alike."""
        cells = prod(len(variable.levels) for variable in self.sample.variables.values())
        if self.sample.counted or not self.sample.options.weights or not cells:
            return False
        counts = np.unique(np.nan_to_num(self.rows.values, nan=-1), axis=0, return_counts=True)[1]
        return bool(counts.max() == 1 or (len(counts) == cells and counts.min() == counts.max()))

    @property
    def _counted(self) -> bool:
        return self.sample.counted and self.whole

    def _by_cells(
        self, key: Hashable, of: str, names: tuple[str, ...], target: Array, train: Mask | None, classes: int = 0
    ) -> None:
        weights = self.rows.full_weights * (True if train is None else train)
        variables = [self.columns.variables[name] for name in names]
        cells = cell_means.cell_means(self.table(names), variables, target, weights, classes)
        self._keep(key, of, names, cells, lambda at: cells.predict(self.table(names, at)), cell_means.DESCRIPTION)

    def _keep(
        self,
        key: Hashable,
        of: str,
        names: tuple[str, ...],
        predictor: Predictor,
        held_out: Callable[[Setting], Array],
        description: str,
    ) -> None:
        self.models[key], self._held_out[key] = _Model(names, predictor, {}), held_out
        self.descriptions.setdefault(of.replace("\0", " "), description)

    def _folds(self, names: tuple[str, ...], within: str | None = None) -> Folds:
        """A held-out cluster would be an unseen level to a model that adjusts for it."""
        strata = np.zeros(self.rows.size)
        for name in self._discrete:
            strata = strata * len(self.columns.variables[name].levels) + self.column(name)
        whole = not (within or self._adjusts_for_clusters(names))
        return Folds(self.rows, strata, counted=self._counted, whole_clusters=whole, seed=self._seed)

    def _adjusts_for_clusters(self, names: tuple[str, ...]) -> bool:
        """Whether a predictor is the cluster under any name, or has levels that mostly lie within one."""
        clusters = self.rows.clusters
        if clusters is None or self.sample.options.cluster in names:
            return clusters is not None
        for name in names:
            if (count := len(self.columns.variables[name].levels)) > 2 and name not in self._discrete:
                levels = self.column(name).astype(np.intp)
                spans = np.bincount(np.unique(clusters * count + levels) % count, minlength=count)
                if np.mean(spans[levels] == 1) > 0.5:
                    return True
        return False


def _key(at: Setting) -> Hashable:
    return tuple((name, None if isinstance(value, np.ndarray) else value) for name, value in at.items())
