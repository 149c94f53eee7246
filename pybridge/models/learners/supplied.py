"""The user's own model in place of ours: a scikit-learn estimator, or a formula."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.rows import take_rows
from pybridge.errors import QueryError
from pybridge.models.absorbing import level_means, with_many_levels
from pybridge.models.basis import span
from pybridge.models.design import Design
from pybridge.models.families import BINOMIAL, NORMAL, Family, Multinomial
from pybridge.models.glm import GLM, fit_glm
from pybridge.models.learners.problem import Learned, Predictor, Problem
from pybridge.models.learners.threads import safe_after_fork
from pybridge.progress import steps
from pybridge.remedies import Option


class Formula(NamedTuple):
    """The right-hand side `text` of a model for `response`."""

    response: str
    text: str


def read_learner(learner: Any) -> tuple[Any, Any]:
    """Return the regressor and the classifier that the user gave, with None where ours is to be used."""
    pair = tuple(learner) if isinstance(learner, list | tuple) else (learner, None)
    if len(pair) != 2 or not all(model is None or _offers(model, "predict") for model in pair):
        raise QueryError(
            Option("learner"),
            " takes a scikit-learn regressor, such as RandomForestRegressor(), or a pair of a regressor and a "
            f"classifier, not {learner!r:.60}.",
        )
    if pair[1] is not None and not _offers(pair[1], "predict_proba"):
        raise QueryError("The second of the pair in ", Option("learner"), " must be a classifier with predict_proba.")
    if getattr(pair[0], "_estimator_type", "") == "classifier" or _offers(pair[0], "predict_proba"):
        raise QueryError(
            Option("learner"), " got a classifier where it needs a regressor. Pass (regressor, classifier)."
        )
    return pair[0], pair[1]


def _offers(model: Any, method: str) -> bool:
    return not isinstance(model, type) and hasattr(model, "fit") and hasattr(model, method)


def learn_formula(problem: Problem, formula: Formula) -> Learned:
    """Fit a formula once, on all rows, as the textbook estimator does: it has too few terms to need folds."""
    from pybridge.models.predictors import FormulaTerms

    used = problem.weights > 0
    values, target = take_rows(problem.values, used), problem.target[used]
    family: Family = NORMAL
    if problem.classes or np.isin(target, (0, 1)).all():
        family = Multinomial(problem.classes) if problem.classes else BINOMIAL
    model: Predictor | None = _absorbing(problem, formula, family)
    if model is None:
        terms = FormulaTerms(problem.variables, formula.response, formula.text, problem.values)
        fitted = GLM(family, terms.labels, formula.response).fit(terms(values), target, problem.weights[used])
        model = _FormulaModel(terms, fitted, problem.classes)
    return Learned(model.predict, model, f"{formula.response} ~ {formula.text} ({family.name})")


@dataclass(frozen=True)
class _FormulaModel:
    terms: Any
    fitted: GLM
    classes: int

    def predict(self, values: Array) -> Array:
        if self.fitted.family == NORMAL:
            return self.fitted.predict(self.terms(values))
        probabilities = self.fitted.predict_proba(self.terms(values))
        return probabilities if self.classes else probabilities[:, 1]


def _absorbing(problem: Problem, formula: Formula, family: Family) -> _AbsorbingModel | None:
    """The same fit without a column for each of a confounder's many levels, or None if it needs those."""
    from pybridge.models.predictors import FormulaTerms, stands_alone

    names, used = [variable.name for variable in problem.variables], problem.weights > 0
    many = with_many_levels(v for i, v in enumerate(problem.variables) if i not in problem.treatments)
    name = next((v.name for v in many if stands_alone(formula.text, v.name, names)), None)
    if name is None or problem.classes > 2:
        return None
    column, others = names.index(name), [i for i, other in enumerate(names) if other != name]
    variables, weights = [problem.variables[i] for i in others], problem.weights[used]
    terms = FormulaTerms(variables, formula.response, formula.text, problem.values[:, others], name)
    x, levels = terms(problem.values[used][:, others])[:, 1:], problem.values[used, column].astype(np.intp)
    if not np.bincount(levels, minlength=len(problem.variables[column].levels)).all():
        return None
    means = level_means(x, levels, weights) if x.shape[1] else np.zeros((levels.max() + 1, 0))
    x = x - means[levels]
    scale = np.sqrt(np.average(x**2, 0, weights))
    whiten, vanishing = span(x, weights, 1e-4, np.where(scale > 0, scale, 1))
    if vanishing.size:  # the plain fit names the collinear columns
        return None
    fit = fit_glm(x @ whiten, problem.target[used], family, weights, levels=levels)
    slopes = whiten @ fit.coefficients
    return _AbsorbingModel(terms, column, slopes, fit.intercepts - means @ slopes, family, problem.classes)


@dataclass(frozen=True)
class _AbsorbingModel:
    terms: Any
    column: int
    slopes: Array
    intercepts: Array
    family: Family
    classes: int

    def predict(self, values: Array) -> Array:
        x, levels = self.terms(np.delete(values, self.column, axis=1))[:, 1:], values[:, self.column].astype(np.intp)
        eta = x @ self.slopes + self.intercepts[levels]
        if not isinstance(self.family, Multinomial):
            return np.asarray(eta[:, 0])
        probabilities = self.family.probabilities(eta)
        return probabilities if self.classes else probabilities[:, 1]


def learn_estimator(problem: Problem, estimator: Any) -> Learned:
    """Fit a copy of `estimator` without each fold of each split."""
    design, folds = Design(problem.variables), problem.folds
    x = design.expand(problem.values)
    fits: list[tuple[Index, Array, _Copy]] = []
    for split in steps(range(folds.splits), "split"):
        for share in steps(folds.held_out(split), "fitting the learner, fold"):
            weights = problem.weights * (1 - share)
            held = np.flatnonzero(share)
            copy = _Copy(estimator, x, problem, weights if weights.any() else problem.weights)
            fits.append((held, share[held] / folds.splits, copy))

    def held_out(values: Array) -> Array:
        x = design.expand(values)
        total = np.zeros((len(x), problem.classes) if problem.classes else len(x))
        for held, share, copy in fits:
            total[held] += (copy.predict(x[held]).T * share).T
        return total

    model = _Average(design, [copy for _, _, copy in fits[: len(fits) // folds.splits]])
    return Learned(held_out, model, f"{type(estimator).__name__}, cross-fitted")


class _Copy:
    """A copy of the user's estimator, fitted on the rows of positive weight."""

    def __init__(self, estimator: Any, x: Array, problem: Problem, weights: Array) -> None:
        used = np.flatnonzero(weights > 0)
        self._classes, self._seen = problem.classes, np.unique(problem.target[used])
        self._model = _seeded(deepcopy(estimator))
        options = {}
        if np.ptp(weights[used]) > 0 or (problem.folds.counted and weights.max() != 1):
            options[_weight_keyword(estimator)] = weights[used]
        if len(self._seen) > 1:
            with safe_after_fork():
                self._model.fit(x[used], problem.target[used].astype(int if self._classes else float), **options)

    def predict(self, x: Array) -> Array:
        found: Array
        with safe_after_fork():
            if self._classes:
                found = np.zeros((len(x), self._classes))
                found[:, self._seen.astype(int)] = self._model.predict_proba(x) if len(self._seen) > 1 else 1
            else:
                found = np.ravel(self._model.predict(x)) if len(self._seen) > 1 else np.full(len(x), self._seen[0])
        if not np.isfinite(found).all():
            raise QueryError("The model in ", Option("learner"), " predicted values that are not finite.")
        return np.asarray(found, float)


def _seeded(model: Any) -> Any:
    """Fix each seed that the user left open, so that the same call gives the same number."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    if unset := {name: 0 for name, value in settings.items() if name.endswith("random_state") and value is None}:
        model.set_params(**unset)
    return model


def _weight_keyword(model: Any) -> str:
    """The name under which `fit` takes weights. A pipeline passes them to its last step."""
    if steps := getattr(model, "steps", None):
        return f"{steps[-1][0]}__{_weight_keyword(steps[-1][1])}"
    parameters = inspect.signature(model.fit).parameters
    if "sample_weight" in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values()):
        return "sample_weight"
    raise QueryError(f"{type(model).__name__} takes no weights. Pass another ", Option("learner"), ", or none.")


@dataclass(frozen=True)
class _Average:
    design: Design
    copies: Sequence[_Copy]

    def predict(self, values: Array) -> Array:
        x = self.design.expand(values)
        return np.asarray(np.mean([copy.predict(x) for copy in self.copies], axis=0))
