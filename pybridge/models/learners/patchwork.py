"""A search that ends in a patchwork of products has probably missed the true form. Two other forms are then tried."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pybridge.models.learners.covariates import Covariate
from pybridge.models.learners.features import Combined, Feature, Pairs, Step, Table
from pybridge.models.learners.proposals import Proposer
from pybridge.models.learners.remainder import Remainder
from pybridge.models.learners.ridge import Penalised, Ridge
from pybridge.models.learners.rules import find_rules
from pybridge.models.learners.selection import Grown, grow
from pybridge.models.learners.sigmoids import find_sigmoids
from pybridge.models.learners.splines import Spline

_PROMISING = 1.1  # a fresh start with up to so many times the misfit may still win


def mended(grown: Grown, table: Table, proposer: Proposer, treatments: Sequence[Covariate]) -> Grown:
    """The best of this search and of those from fresh starts."""
    least = _expected_misfit(grown.fit, 0)
    for start, freedom in _fresh_starts(grown.fit, table, proposer.strongest(12), treatments):
        if _expected_misfit(start, freedom) < _PROMISING * least:
            other = grow(start, table, proposer)
            if (misfit := _expected_misfit(other.fit, freedom)) < least:
                grown, least = other, misfit
    return grown


def _expected_misfit(fit: Ridge, more_freedom: float) -> float:
    """Generalised cross-validation."""
    return fit.misfit / max(1 - (fit.freedom + more_freedom) / fit.training.observations, 0.05) ** 2


def _fresh_starts(
    fit: Ridge, table: Table, strongest: Sequence[Covariate], treatments: Sequence[Covariate]
) -> Iterator[tuple[Ridge, float]]:
    """Fits with rules or sigmoids in place of the products, and the degrees of freedom that their penalties miss."""
    treated = {feature for c in treatments for feature in (*c.sides, *c.shapes)}
    chosen = {term: tuple(f for f in term.term if f not in treated) for term in fit.terms if term.optional}
    joint = {term: own for term, own in chosen.items() if len(own) > 1 or any(map(_is_sum, own))}
    steps = [len(own) for own in chosen.values() if any(isinstance(feature, Step) for feature in own)]
    sums = any(_is_sum(feature) for own in joint.values() for feature in own)
    searches = [find_rules] * (sum(steps) >= 5 and max(steps) > 1) + [find_sigmoids] * (sums and len(joint) > 1)
    if not searches or len(numbers := [c for c in strongest if c.line.width == 1 and c not in treatments]) < 3:
        return
    terms = [term for term in fit.terms if term not in joint]
    plain = Ridge(fit.training, terms, table.matrix([term.term for term in terms]), fit.levels)
    for search in searches:
        features, freedom = search(table, numbers, Remainder(plain, _PROMISING * fit.misfit))
        if features:
            added = [Penalised((feature,), fit.dispersion, optional=True) for feature in features]
            yield plain.extended(added, table).extended([], table), freedom


def _is_sum(feature: Feature) -> bool:
    """Whether it is a curve in a weighted sum, or all the products of pairs, which can stand for one."""
    return isinstance(feature, Pairs) or (isinstance(feature, Spline) and isinstance(feature.source, Combined))
