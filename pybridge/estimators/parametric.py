"""The four parametric ways to the outcome's mean under interventions, which `_draft` then compares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.data.sample import Sample
from pybridge.diagnostics.model_fit import linear_fit_tests, misfit_warnings
from pybridge.diagnostics.overlap import overlap_warnings
from pybridge.errors import QueryError
from pybridge.estimators.finish import Draft, MeansDraft
from pybridge.estimators.linear.g_regression import PathEffects
from pybridge.estimators.linear.slopes import Slopes
from pybridge.estimators.remarks import remarked
from pybridge.estimators.task import FormulaTask
from pybridge.graph.names import quoted
from pybridge.graph.walks import reach
from pybridge.identification.formula import Probability, Quotient
from pybridge.identification.mpdag import Bucket, causal_buckets
from pybridge.inference.uncertainty import Uncertainty
from pybridge.models.moments import Moments
from pybridge.models.panels import LinearData
from pybridge.questions.comparison import Comparison
from pybridge.remedies import Code, say

_Settings = Sequence[Mapping[str, float]]
_Fitted = tuple[Array, Array, Callable[[Array], Uncertainty | None]]
"""Loadings and parameters, whose product is the mean under each setting, and the errors of combinations."""


def path_slopes(task: FormulaTask) -> Draft:
    buckets = causal_buckets(task.query)
    slopes = _slopes(task, [bucket.parents + bucket.members for bucket in buckets], partial(PathEffects, buckets))
    tests = linear_fit_tests(slopes.data, buckets)
    models = {v: f"{quoted(v)} ~ {' + '.join(map(quoted, b.parents))} (linear)" for b in buckets for v in b.members}
    return _draft(task, "G-regression", partial(_linear_means, task, slopes), slopes.data.typical, models, tests)


def closed_form(task: FormulaTask) -> Draft:
    from pybridge.estimators.g_formula.closed_form import FormulaSlopes, variable_groups

    formula, models = task.effect.formula, dict.fromkeys(task.effect.affected, "linear")
    groups = [task.effect.variables] if task.se == "model" else variable_groups(formula)
    slopes = _slopes(task, groups, partial(FormulaSlopes, formula))
    terms = [term for term in formula.subterms() if isinstance(term, Probability)]
    tests = linear_fit_tests(slopes.data, [Bucket(term.of, term.given) for term in terms])
    means = partial(_linear_means, task, slopes)
    draft = _draft(task, "the linear closed form", means, slopes.data.typical, models, tests)
    draft.notes.append("Assumed: each variable is linear in its causes.")
    return draft


def cell_frequencies(task: FormulaTask) -> Draft:
    from pybridge.estimators.g_formula.frequencies import CellFrequencies

    method, warnings = "cell frequencies", []

    def means(settings: _Settings) -> _Fitted:
        cells = CellFrequencies(_rows(task, method), task.effect, settings)
        found = np.array([cells.distribution(i)[1] for i in range(len(settings))])
        if task.se and not (found * (1 - found)).all():
            warnings.append("A compared probability is exactly 0 or 1, so intervals are rough.")
        return np.eye(len(found)), found, cells.uncertainty

    draft = _draft(task, method, means, None, {}, {})
    draft.warnings[:0] = warnings
    return draft


def factor_models(task: FormulaTask) -> Draft:
    from pybridge.estimators.g_formula.factor_models import FactorModels

    method, simulated = "a generalised linear model per factor", dict[str, Any]()
    sample = _rows(task, method)
    models = FactorModels(sample, task.query.graph, task.effect, task.given, task.models)

    def typical(name: str) -> tuple[float, float]:
        moments = Moments.of(models.rows.values[:, [sample.column[name]]], models.rows.weights)
        return float(moments.mean[0]), float(moments.spread([name])[0])

    def means(settings: _Settings) -> _Fitted:
        found, uncertainty, simulated["monte_carlo_error"] = models.means(settings, task.seed)
        return np.eye(len(found)), found, uncertainty

    draft = _draft(task, method, means, typical, models.descriptions, models.fit_tests())
    draft.warnings[:0] = models.warnings
    if (noise := simulated["monte_carlo_error"]) is not None:
        draft.facts = {**draft.facts, **simulated}
        draft.notes.append(f"Monte Carlo error: {noise:.0%} of the standard error, which includes it.")
    return draft


def _rows(task: FormulaTask, method: str) -> Sample:
    if task.se in ("model", "bootstrap"):
        raise QueryError(f"The estimator here, {method}, has only robust errors. Leave out se=.")
    assert isinstance(task.columns, Sample)
    return task.columns


def _slopes(task: FormulaTask, groups: Sequence[Sequence[str]], make: Callable[..., Slopes]) -> Slopes:
    query = task.query
    inputs = [name for name in (*query.treatment, *query.given) if name in task.effect.formula.free]
    data = LinearData(task.columns, [*groups, (*inputs, *query.outcome)], task.rows, inputs)
    return make(data, inputs, query.only_outcome, level=True)


def _linear_means(task: FormulaTask, slopes: Slopes, settings: _Settings) -> _Fitted:
    """E[Y | do(a)] = mean of Y + slopes · (a − mean of A)."""
    data = slopes.data
    values = np.array([[setting.get(name, 0) for name in data.design.variables] for setting in settings], float)
    shifts = data.design.expand(values)[:, slopes.sources] - data.mean[slopes.sources]
    parameters = np.append(slopes.slopes, data.mean[slopes.target])
    return np.column_stack([shifts, np.ones(len(settings))]), parameters, partial(slopes.uncertainty, task)


def _draft(
    task: FormulaTask,
    method: str,
    fit: Callable[[_Settings], _Fitted],
    typical: Callable[[str], tuple[float, float]] | None,
    models: dict[str, str],
    fit_tests: Mapping[str, float],
) -> Draft:
    """`typical` gives the mean and the spread of a continuous variable, and `fit_tests` each model's p-value."""
    query, effect, contrast = task.query, task.effect, task.question.contrast
    treated = [task.variables[name] for name in query.treatment]
    centres = {
        v.name: typical(v.name) if typical and v.name in effect.variables else (0, 1) for v in treated if v.continuous
    }
    comparison = Comparison(treated, contrast, centres)
    loadings, parameters, errors = fit([{**setting, **task.given} for setting in comparison.interventions])
    values, gradient = comparison.linearised(loadings, parameters)
    shown = loadings[: len(comparison.shown) * isinstance(task.columns, Sample)]
    size = len(values) + len(shown)
    both = errors(np.vstack([gradient, shown])) if task.se else None
    both = both or Uncertainty(np.full((size, size), np.nan))
    uncertainty, of_means = both.take(slice(len(values))), both.take(slice(len(values), None))
    draft = Draft(
        method=method,
        treatment=query.treatment,
        outcome=query.only_outcome,
        terms=[term.label for term in comparison.terms],
        values=values,
        covariance=uncertainty.covariance,
        query=query,
        varied=comparison.varied(),
        basis=task.identification,
        scale=contrast.scale,
        n=task.columns.n,
        se=task.se,
        uncertainty=uncertainty,
        notes=_notes(task, models),
        facts={"models": models, "fit_tests": fit_tests} if fit_tests else {"models": models},
        warnings=misfit_warnings(fit_tests, not any(isinstance(term, Quotient) for term in effect.kernel.subterms())),
    )
    if models:
        draft.notes.append(_parametric(fit_tests, bool(draft.warnings)))
    if isinstance(task.columns, Sample):
        asked = {
            v.name: [shown[v.name] for shown in comparison.shown if contrast.names_values or not v.continuous]
            for v in treated
            if v.name in effect.variables
        }
        asked |= {name: [value] for name, value in task.given.items() if task.variables[name].continuous}
        draft.warnings += overlap_warnings(task.columns, _confounders(task), asked, task.given)
        draft.means = MeansDraft(comparison.index(), shown @ parameters, of_means.covariance, of_means.df)
        draft.sample = task.columns
    return remarked(task, draft)


def _confounders(task: FormulaTask) -> dict[str, list[str]]:
    """For each treatment, what the formula conditions on beside it, other than its effects."""
    terms, found = [term for term in task.effect.kernel.subterms() if isinstance(term, Probability)], {}
    for name in task.query.treatment:
        if name in task.effect.variables and not task.variables[name].continuous:
            later = reach([name], task.query.graph.children)
            found[name] = sorted({v for term in terms if name in term.given for v in term.given} - later)
    return found


def _parametric(fit_tests: Mapping[str, float], rejected: bool) -> str:
    claim = "This estimate is parametric: it is right only if its models are."
    if not fit_tests or rejected:
        return claim
    return f"{claim} Tests for curves and interactions found no misfit."


def _notes(task: FormulaTask, models: Mapping[str, str]) -> list[str]:
    outcome = task.variables[task.query.only_outcome]
    notes = [] if outcome.continuous else [f"The mean is the probability of {outcome.name} = {outcome.label(1)}."]
    written = [f"Assumed: {model}" for model in models.values() if "~" in model]
    more = say("Assumed: more, in ", Code("diagnostics['models']", "$diagnostics$models"), ".")
    return notes + (written if len(written) <= 8 else [*written[:7], more])
