"""`sensitivity`: what a confounder that the graph omits could do to an adjusted effect (Cinelli and Hazlett 2020)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.confounded.partialling import Units, linear_residuals, sample_of
from pybridge.estimators.confounded.short_fits import ShortFit, arms_fit, slope_fit
from pybridge.estimators.finish import warn
from pybridge.estimators.task import Task
from pybridge.graph.names import quoted
from pybridge.inference.jackknife import Influence, jackknife
from pybridge.models.design import side_by_side
from pybridge.questions.comparison import require_variation
from pybridge.remedies import Option, say
from pybridge.results.sensitivities import Sensitivity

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
    sample = sample_of(task, [task.query.only_outcome, *task.query.treatment, *task.adjusted])
    outcome, treatment = (sample.variables[name] for name in sample.names[:2])
    require_variation(outcome, "outcome")
    if len(outcome.levels) > 2:
        raise QueryError(f"The outcome {outcome.name!r} has no mean. Recode it to two levels or to numbers.")
    term, levels = _compared(task, treatment)
    units = Units(sample)
    method, fit_for = _estimator(task, units, levels)
    fit = fit_for(task.adjusted)
    bias = _Bias(units, fit, task)

    notes = [f"Adjusted for: {', '.join(map(quoted, task.adjusted)) or 'nothing'}. The term is {term}."]
    notes += [f"The mean is the probability of {outcome.name} = {outcome.label(1)}."] * (not outcome.continuous)
    warnings, times = [], task.times[: len(task.times) * bool(task.benchmark)]
    strengths = times, times
    if task.benchmark:
        without = fit_for([name for name in task.adjusted if name not in task.benchmark])
        strengths = _benchmark_strengths(_moments(units, fit), _moments(units, without), times)
        notes.append("Each row moves the estimate towards 0 by the most that such a confounder could.")
        if np.isnan(strengths[0]).any():
            warnings.append(
                f"No confounder can be {times[np.isnan(strengths[0])].min():g} times as strong as "
                f"{listing(task.benchmark)}: it would explain more than all of {treatment.name!r}."
            )
    elif task.adjusted:
        notes.append(say("Compare with a measured confounder, as in ", Option("benchmark", task.adjusted[0]), "."))
    table = {"times": times, **bias.adjusted(*strengths), "r2_treatment": strengths[0], "r2_outcome": strengths[1]}

    log_ratio = _log_ratio(units, fit, task.share, notes)
    margin = bias.quantile * bias.error
    for message in warnings:
        warn(message)
    said = {"se": task.se, "errors": bias.described, "adjustment_set": list(task.adjusted)}
    return Sensitivity(
        term=term,
        estimate=fit.effect,
        std_error=bias.error,
        conf_low=fit.effect - margin,
        conf_high=fit.effect + margin,
        robustness_value=_equal_strength(bias.gap / bias.scale),
        robustness_value_alpha=bias.robustness_of_interval(),
        e_value=_e_value(log_ratio),
        e_value_alpha=_e_value(log_ratio * (1 - margin / bias.gap) if bias.gap > margin else 0 * log_ratio),
        bias_scale=bias.scale,
        table=pd.DataFrame(table),
        benchmark=task.benchmark,
        share=task.share,
        alpha=task.alpha,
        treatment=task.query.treatment,
        outcome=outcome.name,
        method=method,
        n=units.n,
        diagnostics=sample.diagnostics() | said | {"notes": notes, "warnings": warnings},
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


def _moments(units: Units, fit: ShortFit) -> tuple[float, float]:
    return float(units.mean(fit.squared_residuals)), float(units.mean(fit.squared_weights))


class _Bias:
    """The estimate and the `scale` of its bias, with their errors. `gap` is the part to be explained away."""

    def __init__(self, units: Units, fit: ShortFit, task: SensitivityTask) -> None:
        from scipy.special import stdtrit

        residual, weights = _moments(units, fit)
        if residual <= 1e-20 * units.spread(units.rows.values[:, :1])[0] ** 2:
            raise DataError("The outcome is predicted exactly, so nothing is left for a hidden confounder to explain.")
        self.effect, self.gap, self.scale = fit.effect, task.share * abs(fit.effect), math.sqrt(residual * weights)
        self._sign, self._alpha, self._df = math.copysign(1, fit.effect), task.alpha, fit.df
        self._covariance: Array | None = None
        self.error, self.described = self.scale / math.sqrt(fit.df), task.se
        if task.se == "robust":
            on_scale = self.scale * (fit.squared_residuals / residual + fit.squared_weights / weights - 2) / 2
            squares = (fit.weights**2)[:, None].repeat(2, axis=1)
            leverage = None if units.rows.clusters is None else squares / units.mean(squares)
            influence = Influence(side_by_side(fit.influence[:, None], on_scale[:, None]), squares, leverage)
            found = jackknife(units.sample, lambda _: influence, units.rows)
            self._covariance, self._df = found.covariance, float(np.asarray(found.df)[0])
            self.error = math.sqrt(found.covariance[0, 0])
            self.described = "robust" + f", {found.clusters or 0:,} clusters" * bool(found.clusters)
        if not self._df > 1:
            raise DataError("One row or cluster carries the estimate, so it has no error to compare with. Add more.")
        self.quantile = float(stdtrit(self._df, 1 - task.alpha / 2))

    def adjusted(self, r2_treatment: Array, r2_outcome: Array) -> dict[str, Array]:
        """The estimate nearest to 0 under confounders of these strengths, with its interval."""
        factor = self._sign * np.sqrt(r2_outcome * r2_treatment / (1 - r2_treatment))
        if (v := self._covariance) is None:
            errors = self.scale * np.sqrt((1 - r2_outcome) / (1 - r2_treatment) / (self._df - 1))
        else:
            errors = np.sqrt(v[0, 0] - 2 * factor * v[0, 1] + factor**2 * v[1, 1])
        estimate, margin = self.effect - factor * self.scale, self.quantile * errors
        return {"estimate": estimate, "conf_low": estimate - margin, "conf_high": estimate + margin}

    def robustness_of_interval(self) -> float:
        """The least strength, the same for treatment and outcome, at which the interval spans the gap."""
        from scipy.special import stdtrit

        if (v := self._covariance) is None:
            f, critical = self.gap / self.scale, stdtrit(self._df - 1, 1 - self._alpha / 2) / math.sqrt(self._df - 1)
            if f > max(critical, 1 / critical):  # then a confounder that explains less of the outcome does more harm
                return float((f**2 - critical**2) / (1 + f**2))
            return _equal_strength(max(f - critical, 0))
        t2 = self.quantile**2  # the least root of (gap - factor × scale)² = t² × variance(factor)
        a, b, c = (
            self.scale**2 - t2 * v[1, 1],
            self.gap * self.scale - t2 * self._sign * v[0, 1],
            self.gap**2 - t2 * v[0, 0],
        )
        return _equal_strength(c / (b + math.sqrt(max(b * b - a * c, 0)))) if c > 0 else 0.0


def _equal_strength(factor: float) -> float:
    """The r for which r / √(1 − r) is `factor`."""
    return float(2 * factor / (factor + math.sqrt(factor**2 + 4)))


def _benchmark_strengths(full: tuple[float, float], without: tuple[float, float], times: Array) -> tuple[Array, Array]:
    """The most that a confounder explains of treatment and outcome, if it is `times` as strong as what was left out."""
    treatment, outcome = max(1 - without[1] / full[1], 0), max(1 - full[0] / without[0], 0)
    r2_treatment = times * treatment / (1 - treatment)
    r2_treatment[r2_treatment >= 1] = np.nan
    shared = r2_treatment * treatment / (1 - times * treatment)  # with the benchmark, given the treatment
    return r2_treatment, np.minimum((np.sqrt(times) + np.sqrt(shared)) ** 2 / (1 - shared) * outcome / (1 - outcome), 1)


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
