"""`estimate` and `distribution`: from any identified formula to numbers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pybridge.api.arguments import as_query
from pybridge.api.regressions import describe_errors, settle_errors
from pybridge.data.covariance import Covariance
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable, level_text
from pybridge.diagnostics.overlap import overlap_warnings
from pybridge.errors import DataError, PybridgeWarning, QueryError, require_option
from pybridge.estimators.parametric import Task, choose
from pybridge.graph.names import Names, as_name
from pybridge.identification.factorization import Factorization
from pybridge.identification.verdict import Identification, decide
from pybridge.inference.support import Freedom, Support
from pybridge.io.opening import open_source
from pybridge.models.predictors import read_models
from pybridge.questions.contrasts import SCALES, Comparison, Means, require_variation
from pybridge.results.estimates import Estimate, inference_columns


def distribution(
    data: Any,
    graph: Any,
    do: Mapping[Any, Any],
    outcome: Names | None = None,
    given: Mapping[Any, Any] | None = None,
    weights: str | None = None,
    *,
    missing: str = "error",
    weight_type: str = "sampling",
) -> pd.Series[float]:
    """Return P(outcome | do, given) from cell frequencies, indexed by the outcome's levels.

    Every column counts as discrete. Raises `DataError`, naming the cell, if the formula needs a
    combination of levels that no row has. `attrs` says how many rows were used and dropped.
    """
    from pybridge.estimators.g_formula.frequencies import CellFrequencies

    do, given = _values(do, "do"), _values(given, "given")
    effect = decide(as_query(graph, list(do), outcome, list(given), data=data)).shortest
    sample = Sample(open_source(data), effect.variables, RowOptions(missing, weights, weight_type), all_discrete=True)
    setting = {
        name: sample.variables[name].value_of(value) for name, value in (do | given).items() if name in sample.column
    }
    values = CellFrequencies(sample, effect, [setting]).distribution()
    found = _cells({name: sample.variables[name].levels for name in effect.outcome})
    every = _cells({name: sample.known_levels[name] for name in effect.outcome})
    result = pd.Series(values.ravel(), found, name="probability").reindex(every, fill_value=0.0)
    result.attrs.update(n=sample.n, **sample.diagnostics())
    return result


def estimate(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    contrast: Any = None,
    given: Mapping[Any, Any] | None = None,
    seed: int | None = None,
    scale: str = "difference",
    models: Mapping[Any, str] | Sequence[str] | str | None = None,
    *,
    se: str | None = "robust",
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    draws: int = 1000,
) -> Estimate:
    """Estimate an effect on any graph, by the estimator that suits the data; the result names it.

    `contrast=(a, b)` compares E[outcome | do(a)] with E[outcome | do(b)], on the `scale`
    "difference", "ratio" or "odds_ratio". By default a continuous treatment gets its slope at its
    mean, and each level of a discrete one is compared with the first. `given` names a subgroup,
    as in {"sex": "F"}, and `models` sets factors' models, as in {"Y": "A * age + I(age**2)"}.
    """
    require_option("scale", scale, SCALES)
    given = _values(given, "given")
    identification = decide(as_query(graph, treatment, outcome, list(given), data=data))
    query, formulas = identification.require().query, read_models(models)
    options = RowOptions(missing, weights, weight_type, cluster, discrete)
    se = settle_errors(data, se, options)
    source, effect = _read(data, identification, options, bool(formulas))
    variables = _variables(source, effect.variables, query.treatment, options)
    response = _check_outcome(variables[query.only_outcome], scale, source)
    subgroup = {name: variables[name].value_of(value) for name, value in given.items() if name in variables}

    task = Task(source, query, effect, variables, subgroup, formulas, se, draws, seed)
    estimator = choose(task)
    treated = [variables[name] for name in query.treatment]
    typical = {
        v.name: estimator.typical(v.name) if v.name in effect.variables else (0, 1) for v in treated if v.continuous
    }
    comparison = Comparison(treated, contrast, typical, scale)
    means = estimator.means([dict(zip(query.treatment, setting)) | subgroup for setting in comparison.settings])
    values, covariance = comparison.effects(means)

    df = estimator.uncertainty.df if estimator.uncertainty else None
    term_df: Freedom = df
    diagnostics = task.diagnostics | describe_errors(se, estimator.uncertainty)
    diagnostics["notes"][:0] = _notes(response, given, task.diagnostics["models"])
    tables = {}
    if isinstance(source, Sample):
        asked = {
            v.name: [setting[i] for setting in comparison.shown if contrast is not None or not v.continuous]
            for i, v in enumerate(treated)
            if v.name in effect.variables
        }
        asked |= {name: [value] for name, value in subgroup.items() if variables[name].continuous}
        diagnostics["warnings"] += overlap_warnings(source, query.graph, effect.kernel, asked, subgroup)
        diagnostics |= source.diagnostics()
        within = {name: value for name, value in subgroup.items() if not (formulas or variables[name].continuous)}
        support = Support(source, query.treatment if se in ("robust", "bootstrap") else (), within)
        covariance, term_df = support.limit(comparison.compared(), covariance, df)
        tables["means"] = _means_table(comparison, means, support, df)
        diagnostics["warnings"] += support.warnings
    for message in diagnostics["warnings"]:
        warnings.warn(message, PybridgeWarning, stacklevel=2)
    terms = tuple(term.label for term in comparison.terms)
    described = estimator.method, query.treatment, query.only_outcome, identification, diagnostics
    return Estimate(terms, values, covariance, source.n, *described, scale, term_df, tables)


def _cells(levels: Mapping[str, Sequence[Any]]) -> pd.Index[Any]:
    axes = [pd.Index(values, name=name, tupleize_cols=False) for name, values in levels.items()]
    return pd.MultiIndex.from_product(axes) if len(axes) > 1 else axes[0]


def _values(values: Mapping[Any, Any] | None, keyword: str) -> dict[str, Any]:
    if not isinstance(values, Mapping | None):
        raise QueryError(f"{keyword}= takes a value for each variable, as in {{'X': 1}}, not {values!r:.60}.")
    return {as_name(name, QueryError): value for name, value in (values or {}).items()}


def _read(
    data: Any, identification: Identification, options: RowOptions, has_models: bool
) -> tuple[Sample | Covariance, Factorization]:
    """Cell frequencies use the shortest formula, which needs the fewest cells. Models gain from the whole one."""
    whole = identification.factorization
    if isinstance(data, Covariance):
        return data, whole
    source = open_source(data)
    if not has_models and (shortest := identification.shortest) is not whole:
        sample = Sample(source, shortest.variables, options)
        if not any(variable.continuous for variable in sample.variables.values()):
            return sample, shortest
    return Sample(source, whole.variables, options), whole


def _variables(
    source: Sample | Covariance, used: Sequence[str], treatment: Sequence[str], options: RowOptions
) -> dict[str, Variable]:
    """The variables' types. A treatment without effect needs no column, but one that it has names its levels."""
    variables = {name: Variable(name) for name in (*used, *treatment)}
    if isinstance(source, Sample):
        for name in treatment:
            if name not in used and name in source.source:
                with suppress(DataError):
                    found = Sample(source.source, [name], RowOptions("drop", discrete=options.discrete)).variables
                    variables |= found if len(found[name].levels) > 1 else {}
        variables |= source.variables
    return variables


def _check_outcome(outcome: Variable, scale: str, source: Sample | Covariance) -> Variable:
    require_variation(outcome, "outcome")
    if len(outcome.levels) > 2:
        raise QueryError(
            f"The outcome {outcome.name!r} has {len(outcome.levels)} levels, and so no mean. Use distribution() "
            "for the probability of each, or recode it to two levels or to numbers."
        )
    if scale == "odds_ratio" and outcome.continuous:
        raise QueryError(f"An odds ratio needs an outcome with two levels, but {outcome.name!r} is continuous.")
    if scale != "difference" and isinstance(source, Covariance):
        raise QueryError("A ratio needs means, which a Covariance lacks. Pass the table.")
    return outcome


def _notes(outcome: Variable, given: Mapping[str, Any], models: Mapping[str, str]) -> list[str]:
    notes = [] if outcome.continuous else [f"The mean is the probability of {outcome.name} = {outcome.label(1)}."]
    if given:
        notes.append("Subgroup: " + ", ".join(f"{name} = {level_text(value)}" for name, value in given.items()))
    written = [f"Assumed: {model}" for model in models.values() if "~" in model]
    return notes + (written if len(written) <= 8 else [*written[:7], "Assumed: more, in diagnostics['models']."])


def _means_table(comparison: Comparison, means: Means, support: Support, df: float | None) -> pd.DataFrame:
    loadings = means.loadings[: len(comparison.shown)]
    set_levels = [comparison.levels(setting) for setting in comparison.shown]
    covariance, freedom = support.limit(set_levels, loadings @ means.covariance @ loadings.T, df)
    columns = inference_columns(loadings @ means.parameters, np.sqrt(np.maximum(covariance.diagonal(), 0)), freedom)
    levels = [
        pd.Index(
            [value if v.continuous else v.levels[int(value)] for value in values], name=v.name, tupleize_cols=False
        )
        for v, values in zip(comparison.treatment, zip(*comparison.shown))
    ]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    return pd.DataFrame({key: columns[key] for key in ("estimate", "std_error", "conf_low", "conf_high")}, index)
