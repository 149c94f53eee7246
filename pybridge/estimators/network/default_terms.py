"""The default model: every input as it is, and a spillover that may curve and depend on a unit's own treatment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.estimators.network.exposures import KINDS, Column, Exposure, Frame, Term
from pybridge.estimators.network.fitting import weighted_products
from pybridge.estimators.network.model_inputs import MANY_LEVELS, Inputs
from pybridge.estimators.network.regressors import Regressors, constant_term, reach_terms
from pybridge.estimators.network.spillover_terms import sent
from pybridge.estimators.network.unit_graph import Input, Model

UNITS_PER_TERM = 8
_SUPPORT = {"one": 2.0, "two": 2.0, "nb": 1.0, "share": 0.5}  # about the units that a term must rest on


def has_many_levels(inputs: Inputs, x: Input) -> bool:
    return len(inputs.coded[x.copy.name].levels) >= MANY_LEVELS


def default_terms(inputs: Inputs, model: Model) -> list[Term]:
    """All but the covariates of many levels. The optional terms come last, in the order of their importance."""
    used = [x for x in model.inputs if not has_many_levels(inputs, x) and not _shared_by_neighbors(inputs, model, x)]
    plain = [term for x in used for term in inputs.plain_terms(model, x)]
    terms = reach_terms(ties for x in model.inputs for ties in inputs.ties(model, x)) + plain
    effects = [term for term in plain if any(x.copy == inputs.plan.treatment for x in term.exposures)]
    shapes = list(_shapes(inputs, effects))
    for ties in dict.fromkeys(term.others.ties for term in effects if term.others):
        if ties and not ties.by_mean and (isolates := ties.count == 0).any():  # no evidence about neighbours
            terms.append(
                constant_term(ties.reach_name.replace("degree", "isolate"), isolates * 1.0, support=4, prior=3)
            )
        if ties and not ties.by_mean and np.ptp(ties.reach) > 0:  # or else A:nb(A) would stand in for A:degree
            degree = constant_term(ties.reach_name, ties.reach - ties.reach.mean())
            limits = {"support": ties.reach.var(), "prior": 2.5 / ties.reach.mean()}
            shapes += [times(term, degree)._replace(**limits) for term in effects if term.own]
    modified, by_sender = [], list[Term]()
    for groups in inputs.study.modifiers:
        own = Input(model.of._replace(name=groups.name, scope=0), False)
        listed = own in model.fixed and not inputs.study.variables[groups.name].continuous
        for level, label in list(enumerate(groups.labels))[1:]:
            indicator = constant_term(f"{groups.name} = {label}", (groups.member == level) * 1.0, group=groups.name)
            terms += [] if listed else [indicator._replace(support=1e-3)]
            inside = groups.member == level
            if np.ptp((inside == inputs.study.population) * 1) == 0:  # the rounds of a trial may not pass on alike
                passed = (sent(term, indicator, inside - inside.mean()) for term in effects if term.others)
                by_sender += [term._replace(support=0.5) for term in passed]
            modified += [
                (times(term, indicator)._replace(support=term.support or 1e-3), term) for term in effects + shapes
            ]
    plain, curved = ([new for new, old in modified if old in some] for some in (effects, shapes))
    return terms + plain + by_sender + shapes + curved


def _shared_by_neighbors(inputs: Inputs, model: Model, x: Input) -> bool:
    """The neighbours' levels of a variable that ties never leave, such as the village, only repeat the degree."""
    coded = inputs.coded[x.copy.name]
    if not x.neighbors or x not in model.fixed or coded.levels == (0,) or Input(x.copy, False) not in model.fixed:
        return False
    heads, tails = inputs.network.mutual.ends
    return not (np.abs(coded.values[heads] - coded.values[tails]) > 0).any()


def _shapes(inputs: Inputs, effects: Sequence[Term]) -> Iterator[Term]:
    """At least one and at least two treated neighbours, their share, and all of it again for the treated."""
    own, spills = [t.own for t in effects if t.own], [t.others for t in effects if t.others]

    def term(mine: Exposure | None, others: Exposure, kind: str) -> Term:
        exposure, reach = others._replace(kind=kind), 1.0
        if kind == "nb" and others.ties:
            reach = float(others.ties.reach.mean()) or 1.0
        label = f"{inputs.label(mine)}:" if mine else ""
        prior = (1.5 if mine and kind != "nb" else 2.5) / reach
        support = _SUPPORT[kind] * reach**2
        name = others.copy.name
        group = f"{name}:" * bool(mine) + KINDS[kind].label.format(f"{others.ties and others.ties.name}({name})")
        return Term(label + inputs.label(exposure), None, mine, exposure, group=group, support=support, prior=prior)

    summed = [x for x in spills if x.ties and not x.ties.by_mean and np.ptp(x.ties.reach) > 0]
    yield from (term(None, x, kind) for kind in ("one", "two") for x in spills)
    yield from (term(mine, x, "nb") for mine in own for x in spills)
    yield from (term(None, x, "share") for x in summed)
    yield from (term(mine, x, kind) for kind in ("one", "two") for mine in own for x in spills)
    yield from (term(mine, x, "share") for mine in own for x in summed)


def times(term: Term, factor: Term) -> Term:
    """A term times a fixed one, whose centre is left in it."""
    fixed = factor.fixed if term.fixed is None or factor.fixed is None else partial(_product, term.fixed, factor.fixed)
    return Term(
        f"{term.label}:{factor.label}",
        fixed,
        term.own,
        term.others,
        scale=term.scale * factor.scale,
        group=f"{term.group or term.label}:{factor.group or factor.label}",
        prior=min(term.prior, 2.5),
    )


def _product(left: Column, right: Column, frame: Frame) -> Array:
    return frame.once(left) * frame.once(right)


def supported(regressors: Regressors, rows: Mask) -> Regressors:
    """Leave out each optional term that too few units set apart from earlier ones, or that is one too many."""
    support = np.array([term.support for term in regressors.terms])
    left = weighted_products(regressors.x, rows)
    kept, least = support == 0, 1e-9 * left.diagonal()
    room = rows.sum() / UNITS_PER_TERM - kept.sum()
    for i in np.argsort(~kept, kind="stable"):
        if left[i, i] > max(support[i], least[i]) and (kept[i] or room >= 1):
            room, kept[i] = room - (not kept[i]), True
            left -= np.outer(left[i], left[i] / left[i, i])
    return regressors if kept.all() else regressors.only(kept)
