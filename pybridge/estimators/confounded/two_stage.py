"""`instrumental`: two-stage least squares on what the conditioning set does not predict."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.confounded.partialling import Residuals, Units, linear_residuals, sample_of
from pybridge.estimators.finish import Draft
from pybridge.estimators.spare_columns import without_gaps
from pybridge.estimators.task import Task
from pybridge.graph.names import quoted
from pybridge.graph.walks import reach
from pybridge.identification.instruments import Instruments, InstrumentSearch
from pybridge.inference.anderson_rubin import AndersonRubin
from pybridge.inference.group_sums import sum_by
from pybridge.inference.jackknife import Influence, jackknife
from pybridge.inference.uncertainty import Uncertainty, require_clusters
from pybridge.models.design import Design, products, side_by_side
from pybridge.models.least_squares import require_rows
from pybridge.questions.comparison import require_variation
from pybridge.remedies import Call, Option, say
from pybridge.results.printing import number

MAX_INSTRUMENTS = 200
_WEAK = 10  # the customary first-stage F


@dataclass(frozen=True, kw_only=True)
class InstrumentTask(Task):
    instruments: Instruments
    flexible: bool
    named: bool
    """Whether the user chose the instruments. Of the graph's own, one is enough."""


def instrumental(task: InstrumentTask) -> Draft:
    names, least, widest = task.instruments
    if not task.named and len(complete := without_gaps(task, names, bool)) < len(names):
        names, least, widest = InstrumentSearch(task.query).together([name for name in names if name in complete])
    given = sorted(without_gaps(task, widest, set(least).issubset))
    task = replace(task, instruments=Instruments(names, least, given))
    sample = sample_of(task, [task.query.only_outcome, *task.query.treatment, *names, *given])
    outcome, treatment = (sample.variables[name] for name in sample.names[:2])
    _check(outcome, treatment, [sample.variables[name] for name in names])
    units = Units(sample)
    targets = side_by_side(units.columns(sample.names[:2]), units.design(names))
    left = linear_residuals(units, targets, given, outcome.name)
    spread = units.spread(targets)
    varying = units.mean((left.values / spread) ** 2) > 1e-9
    _require_unexplained(varying, treatment.name, task.instruments)
    if flexible := task.flexible and bool(given):
        from pybridge.estimators.confounded.flexible_models import Models

        left = Models(units, task.seed).residuals(given, names)
    stages = _Stages(units, left, np.where(varying, spread, np.inf)[2:], outcome.name)

    draft = Draft(
        method="instrumental variables, with flexible confounders" if flexible else "two-stage least squares",
        treatment=(treatment.name,),
        outcome=outcome.name,
        terms=[treatment.name + ("" if treatment.continuous else f": {treatment.label(1)} vs {treatment.label(0)}")],
        values=np.array([stages.effect]),
        covariance=np.full((1, 1), np.nan),
        n=units.n,
        se=task.se,
        sample=sample,
        notes=_assumptions(outcome, treatment, task.instruments),
    )
    if outcome.name not in reach([treatment.name], task.query.graph.children):
        draft.notes.append("The graph has no causal path, and so gives 0. An estimate far from that contradicts it.")
    reduced_form = stages.reduced_form(task.se == "model")
    unequal = task.rows.cluster or (task.rows.weights and not sample.counted)
    first_stage = stages.first_stage_f(equal_variances=not unequal)
    facts: dict[str, Any] = {"instruments": names, "given": given, "first_stage_f": first_stage}
    draft.notes.insert(1, f"First-stage F: {first_stage:,.1f}.")
    if task.se:
        draft.uncertainty = stages.uncertainty(task.se == "model")
        draft.covariance = draft.uncertainty.covariance
        if math.isnan(reduced_form["df"] or 0):
            draft.uncertainty = draft.uncertainty._replace(df=math.nan)
        else:
            pieces = AndersonRubin(reduced_form).accepted(0.95)
            facts |= {"anderson_rubin": pieces, "reduced_form": reduced_form}
            _describe_set(draft, pieces, first_stage)
    draft.facts = facts
    return draft


class _Stages:
    """The regressions of the outcome and of the treatment on the instruments, which are made orthonormal."""

    def __init__(self, units: Units, left: Residuals, scale: Array, outcome: str) -> None:
        self.units, self.left, self.both = units, left, left.values[:, :2]
        self.z = units.orthonormal(left.values[:, 2:], scale)
        self.k = self.z.shape[1]
        require_rows(units.n, left.parameters + self.k, outcome)
        self.df = units.n - left.parameters - self.k
        self.slopes = units.products(self.both, self.z)
        self.errors = (self.both - self.z @ self.slopes.T) * left.widening
        self.strength = float(self.slopes[1] @ self.slopes[1])
        if self.strength <= 1e-26 * units.mean(self.both[:, 1] ** 2):
            raise DataError(
                "The instruments are exactly unrelated to the treatment in these rows, so there is no estimate. Use ",
                Call("bounds"),
                ".",
            )
        self.effect = float(self.slopes[0] @ self.slopes[1]) / self.strength

    def uncertainty(self, equal_variances: bool) -> Uncertainty:
        """The usual error of two-stage least squares, which means little if the instruments are weak."""
        units, residual = self.units, self.both @ [1, -self.effect] * self.left.widening
        if equal_variances:
            variance = units.mean(residual**2) / self.strength / (units.n - self.left.parameters - 1)
            return Uncertainty(np.full((1, 1), variance))
        covariance, clusters = self._sandwich((residual * (self.z @ self.slopes[1]) / self.strength)[:, None])
        if units.sample.source.sampling:
            return Uncertainty(covariance, None, clusters)
        return Uncertainty(covariance * (clusters / (clusters - 1) if clusters else 1), None, clusters)

    def first_stage_f(self, equal_variances: bool) -> float:
        if equal_variances:
            variance = self.units.mean(self.errors[:, 1] ** 2) / self.df
        else:  # the effective F of Montiel Olea and Pflueger (2013)
            variance = self._sandwich(self.z * self.errors[:, 1:])[0].diagonal().mean()
        return self.strength / self.k / float(variance) if variance > 1e-25 * self.strength else math.inf

    def reduced_form(self, equal_variances: bool) -> dict[str, Any]:
        """The slopes with their covariance, as `AndersonRubin` takes them.

        With several instruments the jackknife's matrix is too noisy to invert. The errors are then taken under each
        effect that is tested, so that the test keeps its size, also for an instrument's rare levels.
        """
        units, z = self.units, self.z
        df: float | None = self.df
        if equal_variances:
            covariance = np.kron(units.products(self.errors, self.errors) / self.df, np.eye(self.k))
        elif self.k == 1:
            clustered, apart = units.rows.clusters is not None, units.from_the_others(z[:, 0])[:, None]
            errors = self.errors if clustered else self.errors * self._regrown(self.left.leverage - 1)
            influence = Influence(apart * errors, (z * z)[:, [0, 0]], apart * z)
            found = jackknife(units.sample, lambda _: influence, units.rows)
            covariance, df = found.covariance, float(np.min(np.asarray(found.df)))
        else:
            errors = self.both * self._regrown(self.left.leverage) * self.left.widening
            covariance, df = self._sandwich(products(errors, z))[0], None
        return {"slopes": self.slopes.ravel(), "covariance": covariance.ravel(), "df": df}

    def _regrown(self, leverage: Array) -> Array:
        """The factor that gives residuals back the variance that fitting the conditioning set took from them."""
        share = leverage / self.units.n * (1 if self.units.sample.counted else self.units.weights)
        return np.asarray(1 / np.sqrt(np.maximum(1 - share, 1e-8)))[:, None]

    def _sandwich(self, influence: Array) -> tuple[Array, int | None]:
        """The plain covariance of the means of `influence`, and the number of clusters."""
        units, weights = self.units, self.units.weights[:, None]
        if units.sample.source.sampling:
            found = jackknife(units.sample, lambda _: Influence(influence, influence), units.rows)
            return found.covariance, found.clusters
        if units.rows.clusters is None:
            scaled = influence * (np.sqrt(weights) if units.sample.counted else weights) / units.n
            return scaled.T @ scaled, None
        count = np.count_nonzero(sizes := np.bincount(units.rows.clusters))
        require_clusters(int(count))
        sums = sum_by(units.rows.clusters, influence * weights, len(sizes)) / units.n
        return sums.T @ sums, int(count)


def _check(outcome: Variable, treatment: Variable, instruments: list[Variable]) -> None:
    for role, variable in ("outcome", outcome), ("treatment", treatment):
        require_variation(variable, role)
        if len(variable.levels) > 2:
            raise QueryError(
                f"The {role} {variable.name!r} has {len(variable.levels)} levels, and so no slope. "
                "Recode it to two levels or to numbers, or use ",
                Call("bounds"),
                ".",
            )
    for variable in instruments:
        require_variation(variable, "instrument")
    if (count := len(Design(instruments).labels)) > MAX_INSTRUMENTS:
        raise QueryError(
            f"The instruments and their levels make {count:,} columns; the limit is {MAX_INSTRUMENTS}. Combine them "
            "into a score, or name fewer with ",
            Option("using"),
            ".",
        )


def _require_unexplained(varying: Mask, treatment: str, instruments: Instruments) -> None:
    for names, varies in ([treatment], varying[1]), (instruments.nodes, varying[2:].any()):
        if not varies:
            raise DataError(
                f"{listing(names)} does not vary among rows that agree in {listing(instruments.nearest)}, which must "
                "be allowed for. Add rows in which it does, or use another instrument."
            )


def _assumptions(outcome: Variable, treatment: Variable, instruments: Instruments) -> list[str]:
    z, given = (", ".join(map(quoted, names)) for names in (instruments.nodes, instruments.nearest))
    a, y, several = quoted(treatment.name), quoted(outcome.name), len(instruments.nodes) > 1
    notes = [
        f"Instrument{'s' * several}: {z}" + f", given {given}" * bool(given) + ".",
        f"Assumed: {'each' if several else z} is tied to {y} only through {a}.",
        f"This is everyone's effect if all have the same. Otherwise it is a weighted mean over those whose treatment "
        f"{'the instruments move' if several else 'the instrument moves'} (the compliers), "
        "if nobody's moves the other way.",
    ]
    return notes + [f"The mean is the probability of {outcome.name} = {outcome.label(1)}."] * (not outcome.continuous)


def _describe_set(draft: Draft, pieces: list[list[float]], first_stage: float) -> None:
    draft.notes.append("The interval and p-value are Anderson and Rubin's, which hold however weak an instrument is.")
    if not pieces:
        draft.warnings.append(
            say(
                "No one effect fits all the instruments at the 95% level, so there is no interval. One of them is "
                "not valid, or they move people with different effects. Try each alone, with ",
                Option("using"),
                ".",
            )
        )
    elif len(pieces) > 1:
        shown = " and ".join(f"[{number(low)}, {number(high)}]" for low, high in pieces)
        draft.warnings.append(f"The 95% set is in pieces, {shown}: the data say little. The interval spans them.")
    elif not np.isfinite(pieces).all():
        draft.warnings.append("The data allow an effect of any size: the instrument is too weak, or too few carry it.")
    elif first_stage < _WEAK:
        draft.warnings.append("The instrument is weak. Trust the interval, not the estimate and its standard error.")
