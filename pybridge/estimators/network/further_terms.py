"""Curves, products and effect modifiers, which join a default model where a score test calls for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from pybridge.arrays import Array
from pybridge.estimators.network.default_terms import UNITS_PER_TERM, times
from pybridge.estimators.network.exposures import Column, Frame, Term
from pybridge.estimators.network.fitting import Fit, weighted_products
from pybridge.estimators.network.model_inputs import Inputs
from pybridge.estimators.network.neighbourhoods import Ties
from pybridge.estimators.network.regressors import constant_term
from pybridge.estimators.network.responses import BINARY
from pybridge.estimators.network.spillover_terms import KNOT_UNITS, broken_lines, sent, with_own
from pybridge.estimators.network.unit_graph import Model

_SHAPE, _LIKELY, _UNLIKELY = 0.05, 0.01, 0.001  # the p-values under which a candidate joins
_FEW_VALUES = 8
_MOST_PAIRED = 12
_TESTED_UNITS = 100_000
_KNOTS = [0.05, 0.275, 0.5, 0.725, 0.95], [0.01, 0.15, 0.38, 0.62, 0.85, 0.99]


class Candidate(NamedTuple):
    """Terms that are tested together, and join with their `company`. Their `sequels` then become candidates."""

    terms: list[Term]
    level: float
    sequels: Sequence[Candidate] = ()
    company: Sequence[Term] = ()
    robust: bool = False
    """Whether the test must also pass on the residuals' own variances, so that a few hubs cannot carry it."""


class _Curve:
    """Orthonormal columns that bend a line: an indicator for each of a few values, or a natural spline."""

    def __init__(self, column: Column, sample: Array, quantiles: Sequence[float]) -> None:
        self._column, distinct = column, sample[np.append(True, np.diff(sample) > 0)]
        self._few = len(distinct) <= _FEW_VALUES
        self._knots = distinct if self._few else np.unique(sample[(np.array(quantiles) * len(sample)).astype(int)])
        if len(self._knots) < 3 and not self._few:  # one value is very common
            self._knots = np.unique(distinct[(np.array(quantiles) * len(distinct)).astype(int)])
        self._sample, self.width = sample, max(len(self._knots) - 2, 0)

    @cached_property
    def _turn(self) -> Array:
        factor = np.linalg.qr(self._raw(self._sample).T, mode="r") / len(self._sample) ** 0.5
        return np.linalg.pinv(factor, 1e-9)[:, 2:].T

    def _raw(self, x: Array) -> Array:
        knots = self._knots
        if self._few:
            return np.vstack([np.ones(len(x)), x, x == knots[2:, None]])
        beyond = np.maximum(x - knots[:, None], 0)
        cubes = beyond * beyond * beyond
        cubes = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
        return np.vstack([np.ones(len(x)), x, cubes[:-1] - cubes[-1]])

    def __call__(self, frame: Frame) -> Array:
        found: Array = self._turn @ self._raw(self._column(frame))
        return found

    def terms(self, name: str, ties: Ties | None = None, first: int = 1) -> list[Term]:
        group = f"{ties.name}(curve({name}))" if ties else f"curve({name})"
        columns = (partial(_curve_column, self, k, ties) for k in range(self.width))
        return [Term(f"{group}[{k}]", column, group=group, prior=2.5) for k, column in enumerate(columns, first)]


def _curve_column(curve: _Curve, k: int, ties: Ties | None, frame: Frame) -> Array:
    column: Array = frame.once(curve)[k]
    return ties.gather(column) if ties else column


def candidates(inputs: Inputs, model: Model, terms: Sequence[Term]) -> Iterator[Candidate]:
    """What might join the `terms` of a default model."""
    present = {term.label for term in terms}
    effects = [t for t in terms if len(t.exposures) == 1 and t.exposures[0].copy == inputs.plan.treatment]
    own, spills = (
        [t for t in effects if t.own and not t.fixed],
        [t for t in effects if not (t.own or t.fixed or t.support)],
    )
    shapes = [t for t in effects if t.support and t.others and t.others.kind in ("one", "share") and not t.fixed]
    for term in spills:
        # One part alone would fit the middle of the data, and carry a wrong slope out to all or none treated.
        parts = broken_lines(inputs, term.exposures[0])
        whole = [bend for part in parts for bend in part]
        crossed = Candidate([with_own(mine, bend) for mine in own for bend in whole], _LIKELY)
        yield from (Candidate(part, _SHAPE if len(part) > 1 else _LIKELY, [crossed], whole, True) for part in parts)
    covariates: list[list[Term]] = []
    curved: list[tuple[Term, list[Ties | None]]] = []
    for copy in dict.fromkeys(x.copy for x in model.fixed):
        ways = [ties for x in model.fixed if x.copy == copy for ties in inputs.ties(model, x)]
        coded = inputs.coded[copy.name]
        if len(coded.levels) < _MOST_PAIRED:
            mine = inputs.own_terms(copy)
            covariates += [mine] * (mine[0].label in present)
            for way in filter(None, ways) if mine[0].label in present else ():
                if np.ptp(way.to_share) > 0:
                    yield Candidate([_other_summary(term, way) for term in mine], _SHAPE)
                along = [spill for spill in spills if spill.exposures[0].ties is way]
                yield Candidate([sent(s, t, t.fixed(inputs.frame)) for s in along for t in mine if t.fixed], _LIKELY)
            curved += [(mine[0], ways)] * coded.variable.continuous
    for ties in dict.fromkeys(term.others.ties for term in spills if term.others):
        if ties and np.ptp(ties.count) > 0:
            name = ties.reach_name.replace("isolate", "degree")
            logarithm = np.log1p(ties.count)
            degree = constant_term(f"log1p({name})", logarithm - logarithm.mean(), prior=2.5)
            yield Candidate([degree, *_curves(inputs, degree)[0].terms(name)], _LIKELY)
            yield Candidate([times(effect, degree) for effect in own], _LIKELY)
            if not ties.most_reach:
                yield Candidate([times(effect, degree) for effect in spills + shapes], _LIKELY, (), [degree], True)
    modified: dict[str, list[Candidate]] = {}
    for term, ways in curved:
        rough, fine = _curves(inputs, term)
        for ties in ways:
            bends, finer = rough.terms(term.label, ties), fine.terms(term.label, ties, first=rough.width + 1)
            sequels = [Candidate(finer, _LIKELY)]
            sequels += [Candidate([times(t, bend) for t in own for bend in bends], _LIKELY)] * (ties is None)
            yield Candidate(bends, _UNLIKELY if ties else _LIKELY, sequels)
            if ties is None:  # the effect may bend where the outcome, on average, hardly does
                received = [times(t, x) for t in spills for x in (term, *bends)]
                modified[term.label] = [Candidate([*bends, *received], _LIKELY)]
                yield Candidate([*bends, *sequels[1].terms], _UNLIKELY)
    for covariate in covariates:
        yield Candidate([times(effect, term) for effect in own for term in covariate], _LIKELY)
        curving = [times(effect, term) for effect in shapes for term in covariate]
        yield Candidate(
            [times(effect, term) for effect in spills for term in covariate],
            _LIKELY,
            [Candidate(curving, _SHAPE), *modified.get(covariate[0].label, ())],
        )
        yield Candidate(curving, _UNLIKELY)
    for left, right in combinations(covariates[:_MOST_PAIRED], 2):
        if len(left) * len(right) <= _MOST_PAIRED:
            yield Candidate([times(a, b) for a in left for b in right], _UNLIKELY if len(covariates) > 4 else _LIKELY)


def _other_summary(term: Term, ties: Ties) -> Term:
    """The neighbours' mean of a covariate where the model has their sum, and the reverse."""
    name = f"{'sum' if ties.by_mean else 'mean'} of {ties.name}"
    label, group = (f"{name}({words})" for words in (term.label, term.group or term.label))
    return Term(label, partial(_gathered, term, ties), scale=term.scale, group=group, prior=2.5)


def _gathered(term: Term, ties: Ties, frame: Frame) -> Array:
    assert term.fixed is not None
    return np.asarray(ties.matrix @ frame.once(term.fixed) * (1 if ties.by_mean else ties.to_share))


def _curves(inputs: Inputs, term: Term) -> list[_Curve]:
    """A rough curve and a fine one."""
    assert term.fixed is not None
    sample = np.sort(term.fixed(inputs.frame)[:: -(-inputs.frame.size // KNOT_UNITS)])
    return [_Curve(term.fixed, sample, quantiles) for quantiles in _KNOTS]


def called_for(fit: Fit, offered: Sequence[Candidate], frame: Frame) -> list[Candidate]:
    """The candidates that pass Rao's score test, the clearest first, as far as the units leave room for them."""
    units = int(fit.informative.sum())
    room = units / UNITS_PER_TERM - fit.width
    if fit.response.name == BINARY.name:
        events = float(fit.y @ fit.informative)
        room = min(room, min(events, units - events) / 3 - fit.width)
    offered = [candidate for candidate in offered if 0 < len(candidate.terms) <= room]
    if not offered:
        return []
    # On a large network the test takes every so many rows, with their residuals made orthogonal again.
    rows = slice(None, None, -(-len(fit.y) // _TESTED_UNITS))
    x, slope = np.asfortranarray(fit.regressors.x[rows]), fit.slope[rows]
    information = fit.basis.T @ (weighted_products(x, slope) + np.diag(fit.penalty)) @ fit.basis
    bread = fit.basis @ np.linalg.pinv(information, 1e-10, hermitian=True) @ fit.basis.T
    residual = fit.residual[rows] - slope * (x @ (bread @ (fit.residual[rows] @ x)))
    plain = {
        term.exposures[0]: x[:, i]
        for i, term in enumerate(fit.regressors.terms)
        if term.exposures and not term.fixed and len(term.exposures) == 1
    }
    tested: list[tuple[float, int, Candidate]] = []
    for candidate in offered:
        z = np.ones((len(candidate.terms), len(x)))
        for column, term in zip(z, candidate.terms):
            column *= frame.once(term.fixed)[rows] if term.fixed else 1
            for exposure in term.exposures:
                if (straight := exposure._replace(ramp=None)) not in plain:
                    plain[straight] = straight.column(frame)[rows]
                column *= exposure.ramped(plain[straight])
        weighted = z * slope
        shared, whole = weighted @ x, weighted @ z.T
        squares, directions = np.linalg.eigh(whole - shared @ bread @ shared.T)
        new = squares > 1e-6 * whole.trace() + 0.05 * (not fit.response.linear)
        score = z @ residual @ directions[:, new]
        statistic = np.sum(score**2 / squares[new]) / fit.dispersion
        if candidate.robust and new.any() and chdtrc(new.sum(), statistic) < candidate.level:
            each = directions[:, new].T @ (z - shared @ bread @ x.T) * residual
            statistic = min(statistic, score @ np.linalg.lstsq(each @ each.T, score, rcond=1e-10)[0])
        if new.any() and chdtrc(new.sum(), statistic) < candidate.level:
            tested.append((2.5 * new.sum() - statistic, len(tested), candidate))
    # A strong term that is missing can make others look needed. Those wait for the next round.
    chosen, taken = [], set[str]()
    for loss, _, candidate in sorted(tested):
        labels = {term.label for term in [*candidate.terms, *candidate.company]}
        if len(labels) <= room and taken.isdisjoint(labels) and loss <= min(tested)[0] / 4:
            chosen.append(candidate)
            room, taken = room - len(labels), taken | labels
    return chosen
