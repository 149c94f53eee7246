"""`sensitivity`: what a confounder that the graph omits could do to an adjusted effect (Cinelli and Hazlett 2020)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import QueryError, listing
from pybridge.estimators.confounded.bias_limits import Bias
from pybridge.estimators.confounded.partialling import Units, linear_residuals, sample_of
from pybridge.estimators.confounded.short_fits import ShortFit, arms_fit, slope_fit
from pybridge.estimators.finish import warn
from pybridge.estimators.spare_columns import adjusted_without_gaps
from pybridge.estimators.task import Task
from pybridge.graph.names import quoted
from pybridge.questions.comparison import require_variation
from pybridge.remedies import Option, say
from pybridge.results.sensitivities import Sensitivity

_MANY_CAPPED = 0.05
_LOG_RATIO_PER_SD = 0.91  # VanderWeele and Ding's (2017) conversion for a continuous outcome


@dataclass(frozen=True, kw_only=True)
class SensitivityTask(Task):
    adjusted: Sequence[str]
    benchmark: tuple[str, ...]
    times: Array
    share: float
    alpha: float
    flexible: bool


def sensitivity(task: SensitivityTask) -> Sensitivity:
    task = replace(task, adjusted=sorted(adjusted_without_gaps(task, task.query, task.adjusted, task.benchmark)))
    sample = sample_of(task, [task.query.only_outcome, *task.query.treatment, *task.adjusted])
    outcome, treatment = (sample.variables[name] for name in sample.names[:2])
    require_variation(outcome, "outcome")
    if len(outcome.levels) > 2:
        raise QueryError(f"The outcome {outcome.name!r} has no mean. Recode it to two levels or to numbers.")
    term, levels = _compared(task, treatment)
    units = Units(sample)
    method, fit_for = _estimator(task, units, levels)
    fit = fit_for(task.adjusted)
    others = [name for name in task.adjusted if name not in task.benchmark]
    bias = Bias(units, fit, fit_for(others) if task.benchmark else fit, task.share, task.alpha, task.se == "robust")
    table = pd.DataFrame(bias.benchmarked(task.times if task.benchmark else np.empty(0)))

    notes = [f"Adjusted for: {', '.join(map(quoted, task.adjusted)) or 'nothing'}. The term is {term}."]
    notes += [f"The mean is the probability of {outcome.name} = {outcome.label(1)}."] * (not outcome.continuous)
    warnings = [
        f"Poor overlap: for {fit.capped:.0%} of the rows a level of {treatment.name!r} is very unlikely, so the "
        "estimate is more fragile than these values say."
    ] * (fit.capped > _MANY_CAPPED)
    if task.benchmark:
        notes.append("Each row moves the estimate towards 0 by the most that such a confounder could.")
        if (table["estimate"] == fit.effect).any():
            warnings.append(f"{listing(task.benchmark)} shows no confounding in these rows. Try another benchmark.")
        if len(impossible := table["times"][table["estimate"].isna()]):
            warnings.append(
                f"No confounder can be {impossible.min():g} times as strong as {listing(task.benchmark)}: it would "
                f"explain more than all of {treatment.name!r}."
            )
    elif task.adjusted:
        notes.append(say("Compare with a measured confounder, as in ", Option("benchmark", task.adjusted[0]), "."))
    log_ratio = _log_ratio(units, fit, task.share, notes)
    margin = bias.quantile * bias.error
    for message in warnings:
        warn(message)
    said = {
        "se": task.se,
        "errors": f"{task.se}, {bias.clusters:,} clusters" if bias.clusters else task.se,
        "adjustment_set": list(task.adjusted),
    }
    return Sensitivity(
        term=term,
        estimate=fit.effect,
        std_error=bias.error,
        conf_low=fit.effect - margin,
        conf_high=fit.effect + margin,
        robustness_value=bias.robustness(),
        robustness_value_alpha=bias.robustness_of_interval(),
        e_value=_e_value(log_ratio),
        e_value_alpha=_e_value(log_ratio * (1 - margin / bias.gap) if bias.gap > margin else 0 * log_ratio),
        bias_scale=bias.scale,
        table=table,
        benchmark=task.benchmark,
        share=task.share,
        alpha=task.alpha,
        treatment=task.query.treatment,
        outcome=outcome.name,
        method=method,
        n=units.n,
        diagnostics=sample.diagnostics() | said | {"notes": [*sample.notes, *notes], "warnings": warnings},
    )


def _compared(task: Task, treatment: Variable) -> tuple[str, tuple[float, float] | None]:
    """The term's label, and the two levels of a discrete treatment."""
    require_variation(treatment, "treatment")
    high, low, name = task.question.contrast.high, task.question.contrast.low, treatment.name
    if treatment.continuous:
        if high:
            raise QueryError(f"{name!r} is continuous, so this is about its slope. Leave out ", Option("contrast"), ".")
        return name, None
    if not high and len(treatment.levels) > 2:
        example = Option("contrast", [treatment.levels[1], treatment.levels[0]])
        raise QueryError(f"{name!r} has {len(treatment.levels)} levels. Name two, as in ", example, ".")
    first, second = (treatment.value_of(high[name]), treatment.value_of(low[name])) if high and low else (1, 0)
    if first == second:
        raise QueryError("The contrast compares a treatment with itself. Name two different levels.")
    return f"{name}: {treatment.label(first)} vs {treatment.label(second)}", (first, second)


def _estimator(
    task: SensitivityTask, units: Units, levels: tuple[float, float] | None
) -> tuple[str, Callable[[Sequence[str]], ShortFit]]:
    """The method's name, and its fit for any adjustment set."""
    outcome, treatment = units.sample.names[:2]
    models = None
    if task.flexible:
        from pybridge.estimators.confounded.flexible_models import Models

        models = Models(units, task.seed)
    two_valued = len(units.sample.variables[treatment].levels) <= 2
    if models and levels and not (two_valued and models.sparse(task.adjusted)):
        return "doubly robust adjustment", partial(arms_fit, units, models, levels)
    if not two_valued:
        raise QueryError(
            f"Least squares takes a treatment with two levels or a number. For {treatment!r}, keep the defaults ",
            *(Option("method", "auto"), " and ", Option("se", "robust"), "."),
        )
    both, signs = units.columns([outcome, treatment]), np.array([1, -1 if levels == (0, 1) else 1])
    if levels == (0, 1):
        both[:, 1] = 1 - both[:, 1]

    def fit(given: Sequence[str]) -> ShortFit:
        linear = slope_fit(units, both, linear_residuals(units, both, given, outcome), given)  # it checks the columns
        if not (models and given):
            return linear
        left = models.residuals(given)
        return slope_fit(units, both, left._replace(values=left.values * signs), given)

    return "doubly robust regression (partially linear)" if models else "least squares", fit


def _log_ratio(units: Units, fit: ShortFit, share: float, notes: list[str]) -> float:
    """The logarithm of the risk ratio that a confounder must explain, or NaN if the fitted risks have none."""
    outcome, treatment = (units.sample.variables[name] for name in units.sample.names[:2])
    spread, step, low = units.spread(units.rows.values[:, :2]), fit.effect, fit.baseline
    if treatment.continuous:
        step, low = step * spread[1], low - step * spread[1] / 2
        notes.append(f"The E-value is for a rise of one standard deviation in {quoted(treatment.name)}.")
    if outcome.continuous:
        notes.append("The E-value is approximate, as the outcome is continuous.")
        return float(_LOG_RATIO_PER_SD * share * step / spread[0])
    if min(low, low + step) <= 0:
        notes.append("There is no E-value, as a fitted risk is not above 0.")
        return math.nan
    return math.log((low + step) / (low + step * (1 - share)))


def _e_value(log_ratio: float) -> float:
    ratio = math.exp(abs(log_ratio))
    return ratio + math.sqrt(ratio * (ratio - 1))
