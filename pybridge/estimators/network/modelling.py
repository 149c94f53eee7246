"""Choose and fit the model of each variable that the treatment affects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.errors import DataError
from pybridge.estimators.network import many_levels
from pybridge.estimators.network.default_terms import default_terms, has_many_levels, supported, times
from pybridge.estimators.network.exposures import Exposure, Frame, Term
from pybridge.estimators.network.fitting import Fit, Observed, too_few
from pybridge.estimators.network.formula_terms import UserModel
from pybridge.estimators.network.further_terms import called_for, candidates
from pybridge.estimators.network.model_inputs import Inputs
from pybridge.estimators.network.regressors import Regressors
from pybridge.estimators.network.runner import Runner
from pybridge.estimators.network.shocks import NEAR_RUNAWAY, set_shocks_apart
from pybridge.estimators.network.unit_graph import Input, Model
from pybridge.remedies import Option, say

_ROUNDS = 6
_FEW_UNITS = 200
_EXPLOSIVE = 2.0


class Modelled(NamedTuple):
    """A fit, the units that have all its fixed inputs, and what the result should say of it."""

    fit: Fit
    settled: Mask
    omitted: list[Input]
    notes: list[str]
    warnings: list[str]
    never_treated: bool
    alike: bool
    """Whether neighbours are more alike than contagion explains, so that nb(Y) has an instrument."""


def fit_model(inputs: Inputs, model: Model, runner: Runner) -> Modelled:
    runner.phase = "auto-g: fitting"
    notes, warnings, never_treated, alike = list[str](), list[str](), False, False
    if (text := inputs.study.formulas.get(model.of.name)) is not None:
        written = UserModel(inputs, model, text)
        used, regressors = written.used, Regressors(model.of, written.terms, inputs.frame, written.opaque)
        fit = _with_levels(Fit(regressors, _observed(inputs, model, used)), _level_sets(inputs, model, written.wide))
    else:
        model, derived = _without_derived_columns(inputs, model, notes, warnings)
        used = list(model.inputs)
        model = _without_constant_treatment(inputs, model, warnings)
        never_treated = len(model.inputs) < len(used)
        fit = _fit_default(inputs, model, derived, runner)
        if fit.rows.sum() < _FEW_UNITS and fit.feedback(fit.theta) > NEAR_RUNAWAY:
            used.remove(echo := Input(model.of, True))
            model = model._replace(varying=tuple(x for x in model.varying if x != echo))
            fit = _fit_default(inputs, model, derived, runner)
            warnings.append(f"So few units gave no stable coefficient for nb({model.of.name}), and it was left out.")
        clusters, is_outcome = inputs.study.clusters, model.of == inputs.plan.outcome
        while True:
            alike = set_shocks_apart(fit, None if clusters is None else clusters.member, is_outcome)
            if not _can_explode(fit):
                break
            inputs.caps[model.of.name] = float(np.ceil(inputs.caps[model.of.name] / 2))
            fit = _fit_default(inputs, model, derived, runner)
        if alike:
            notes.append(
                f"Neighbours' {model.of.name} are more alike than contagion explains, so nb({model.of.name}) is "
                "estimated from their covariates and treatments alone, and shrunk towards 0."
            )
    _require_varied_degrees(fit)
    settled = inputs.known(model, (x for x in used if x in model.fixed)) & ~fit.beyond
    return Modelled(fit, settled, [x for x in model.inputs if x not in used], notes, warnings, never_treated, alike)


def _can_explode(fit: Fit) -> bool:
    """Whether counts that all reach a cap, which could be lower, might keep each other there."""
    place, echo = fit.regressors.coupled, fit.regressors.echo
    if place is None or echo is None or echo.ties is None or not 1 < echo.cap < np.inf:
        return False
    return echo.ties.feedback(max(float(fit.theta[place]), 0) * echo.cap) > _EXPLOSIVE


def _observed(inputs: Inputs, model: Model, used: Sequence[Input]) -> Observed:
    observed = inputs.observed(model, used)
    if observed.rows.sum() <= len(used) + 2:
        raise too_few(model.of.name, int(observed.rows.sum()), len(used) + 1, observed.coding)
    return observed


def _level_sets(inputs: Inputs, model: Model, wide: Sequence[Input]) -> list[many_levels.Levels]:
    return [(x.copy.name, len(inputs.coded[x.copy.name].levels) + 1, t) for x in wide for t in inputs.ties(model, x)]


def _with_levels(fit: Fit, sets: Sequence[many_levels.Levels]) -> Fit:
    if not sets:
        return fit
    old = fit.regressors
    helpers, leverage = many_levels.absorb(fit, sets, Frame(old.frame.values))
    terms = [*(term._replace(support=0) for term in old.terms), *helpers]
    return Fit(supported(Regressors(old.of, terms, old.frame, old.opaque), fit.rows), fit.observed, None, leverage)


def _fit_default(inputs: Inputs, model: Model, derived: Sequence[Term], runner: Runner) -> Fit:
    observed, frame = _observed(inputs, model, model.inputs), Frame(inputs.frame.values)
    sets = _level_sets(inputs, model, [x for x in model.fixed if has_many_levels(inputs, x)])
    own = {name for name, _, ties in sets if ties is None}
    absorbed = [levels for levels in sets if levels[2] is None or levels[0] not in own]

    def fitted(terms: Sequence[Term], start: Fit | None) -> tuple[list[Term], Fit]:
        runner.tick()
        fit = Fit(supported(Regressors(model.of, terms, frame), observed.rows), observed, start)
        kept = [term._replace(support=min(term.support, 1e-3)) for term in fit.regressors.terms]
        return kept, _with_levels(fit, absorbed)

    terms, fit = fitted([*default_terms(inputs, model), *derived], None)
    if acting := [s for s in sets if s not in absorbed and many_levels.act_on_neighbors(fit, s, frame)]:
        absorbed += acting
        terms, fit = fitted(terms, fit)
    offered = list(candidates(inputs, model, terms))
    for _ in range(_ROUNDS):
        if not (chosen := called_for(fit, offered, frame)):
            break
        labels = {term.label for term in terms}
        joining = (term for c in chosen for term in [*c.company, *c.terms] if term.label not in labels)
        new = {term.label: term._replace(support=term.support or 1e-2) for term in joining}
        try:
            terms, fit = fitted([*terms, *new.values()], fit)
        except DataError:  # the plainer model stands
            break
        labels |= new.keys()
        offered += [sequel for c in chosen for sequel in c.sequels]
        offered = [c for c in offered if not labels.issuperset(term.label for term in c.terms)]
    return fit


def _require_varied_degrees(fit: Fit) -> None:
    regressors = fit.regressors
    if (
        "degree" in regressors.labels[:2]
        and fit.beyond.mean() > 0.05
        and np.ptp(degree := regressors.x[fit.rows, 1]) == 0
    ):
        raise DataError(
            f"All units fitted for {regressors.of.name!r} have {degree[0]:g} ties, so nothing can be said of the "
            "units with another degree. Use ",
            Option("method", "pseudolikelihood"),
            " or ",
            Option("neighbors", "mean"),
            ", or fill in missing values.",
        )


def _without_constant_treatment(inputs: Inputs, model: Model, warnings: list[str]) -> Model:
    """Where only units without an outcome were treated, as in a first round, the spillover can still be found."""
    own, name = Input(inputs.plan.treatment, False), model.of.name
    given = inputs.coded[own.copy.name].values[inputs.coded[name].known]
    if own not in model.varying or own._replace(neighbors=True) not in model.varying or (given > 0).any():
        return model
    warnings.append(
        f"No unit with a value of {name!r} was treated, so its direct effect is unknown. The other terms count only "
        "the neighbours' treatments."
    )
    return model._replace(varying=tuple(x for x in model.varying if x != own))


def _without_derived_columns(
    inputs: Inputs, model: Model, notes: list[str], warnings: list[str]
) -> tuple[Model, list[Term]]:
    """A covariate that was computed from the treatment must change with it, so the term that it equals replaces it."""
    treatment, frame, found = inputs.plan.treatment, inputs.frame, {}
    if len(inputs.study.arms.levels) > 2 or not any(x.copy == treatment for x in model.varying):
        return model, []
    numbers = [x.copy for x in model.fixed if not x.neighbors and x.copy.name != treatment.name]
    numbers = [copy for copy in numbers if len(inputs.coded[copy.name].levels) == 1]
    rows = np.flatnonzero(inputs.known(model, model.inputs))[:2_000]
    if len(rows) < 20 or not numbers:
        return model, []
    treated, own = frame.values[treatment.name][rows] == 1, inputs.term(Exposure(treatment, 1), fixed=False)
    spills = {term: term.exposures[0].column(frame)[rows] for term in _spillovers(inputs, model)}
    for copy in numbers:
        column = frame.values[copy.name][rows]
        same = [term for term, values in spills.items() if _alike(column, values)]
        if (~treated).sum() >= 10 and treated.any() and np.ptp(column[~treated]) == 0 < np.ptp(column[treated]):
            others = [c for c in numbers if c != copy and _alike(column[treated], frame.values[c.name][rows][treated])]
            same = [times(own, *inputs.own_terms(other))._replace(prior=np.inf) for other in others]
            if not same and np.mean(column[treated] == column[~treated][0]) ** (~treated).sum() < 1e-6:
                warnings.append(
                    say(
                        f"{copy.name!r} varies only among the treated, but no allocation changes it. If it was "
                        "computed from the treatment, write that term in ",
                        Option("models"),
                        " instead.",
                    )
                )
        if same:
            found[copy] = same[0]
            notes.append(f"{copy.name} is the term {same[0].label}, which replaces it and changes with the treatment.")
    return model._replace(fixed=tuple(x for x in model.fixed if x.copy not in found)), [
        term._replace(support=1e-3) for term in found.values()
    ]


def _spillovers(inputs: Inputs, model: Model) -> Iterator[Term]:
    x = Input(inputs.plan.treatment, True)
    for ties in inputs.ties(model, x) if x in model.varying else ():
        for kind in "nb", "share", "one":
            yield inputs.term(Exposure(x.copy, 1, ties, kind), fixed=False)


def _alike(a: Array, b: Array) -> bool:
    a, b = a - a.mean(), b - b.mean()
    return bool((a @ b) ** 2 > (1 - 1e-6) * (a @ a) * (b @ b))
