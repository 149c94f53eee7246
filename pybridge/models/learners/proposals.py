"""Terms that might improve a fit, found by cheap correlations with its residuals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.models.learners.covariates import Covariate
from pybridge.models.learners.features import Feature, Joined, Pairs, Step, Table, Term, width
from pybridge.models.learners.ridge import Ridge

_SHAPES, _PAIRS, _TRIPLES = 12, 8, 3  # how many of each are proposed in a round
_MAX_PROBED = 120  # variables whose pairs are screened
_MAX_CROSSED = 12  # variables whose triples are screened
_MAX_WIDTH = 250


class Proposal(NamedTuple):
    """A term, and the number of like terms from which it was picked. The more `rivals`, the more proof it needs."""

    term: Term
    rivals: float


class Proposer:
    """Proposes curves, steps and products of the `covariates`, among which are the `treatments`."""

    def __init__(
        self, table: Table, covariates: Sequence[Covariate], treatments: Sequence[Covariate], extra: Sequence[Feature]
    ) -> None:
        self._table, self._covariates, self._treatments, self._extra = table, covariates, treatments, extra
        self._owner = {f: c for c in covariates for f in (c.raw, *c.sides, *c.shapes)}
        self._places = {c: np.searchsorted(c.seen.values, table.values[:, c.column]) for c in covariates if c.ordered}
        self._steps: dict[tuple[int, float], Step] = {}
        lines = [c.line for c in covariates if c not in treatments and c.line.width == 1]
        self._all_pairs = Pairs(Joined(tuple(lines))) if len(lines) > 2 else None
        self._strength = dict.fromkeys(covariates, 0.0)

    def __call__(self, fit: Ridge) -> list[Proposal]:
        rows = fit.training
        self._scores, self._information = rows.weights * (rows.target - fit.mean), fit.working_rows()[0]
        present = [term.term for term in fit.terms]
        seen, found = set(map(frozenset, present)), []
        for proposal in (*self._shapes(fit), *self._pairs(), *self._triples(present), *self._refinements(present)):
            if frozenset(proposal.term) not in seen and width(proposal.term) <= min(_MAX_WIDTH, rows.observations / 2):
                seen.add(frozenset(proposal.term))
                found.append(proposal)
        return found

    def _signal(self, x: Array) -> float:
        """The largest squared score statistic of a column, up to the dispersion."""
        return float(((self._scores @ x) ** 2 / (self._information @ (x * x) + 1e-300)).max())

    def _shapes(self, fit: Ridge) -> Iterator[Proposal]:
        count = len(self._covariates)
        shapes = [(c, shape) for c in self._covariates for shape in (c.line, *c.shapes)]
        signals = [self._signal(self._table[shape]) for _, shape in shapes]
        for (covariate, shape), signal in zip(shapes, signals):
            if shape is covariate.line and not self._strength[covariate]:
                x = self._table[shape]
                signal = float((((fit.training.weights * (fit.mean - fit.mean.mean())) @ x) ** 2).max())
                signal /= float(fit.training.weights.sum())
            self._strength[covariate] = max(self._strength[covariate], signal)
        curved = [(shape, signal) for (c, shape), signal in zip(shapes, signals) if shape is not c.line]
        for shape, _ in sorted(curved, key=lambda pair: -pair[1])[:_SHAPES]:
            yield Proposal((shape,), count)
        straight = [(shape, signal) for (c, shape), signal in zip(shapes, signals) if shape is c.line]
        for shape, _ in sorted(straight, key=lambda pair: -pair[1])[:_SHAPES] if count > 1 else ():
            yield Proposal((shape,), count)
        steps = sorted((self._step(covariate) for covariate in self._places), key=lambda pair: -pair[1])
        yield from (Proposal((step,), 50 * count) for step, _ in steps[:_SHAPES])
        yield from (Proposal((feature,), 2) for feature in self._extra)
        if self._all_pairs:
            yield Proposal((self._all_pairs,), 2)

    def _step(self, covariate: Covariate) -> tuple[Step, float]:
        """The cut at which the running sum of the residuals peaks, as it does at a jump that a curve has smoothed."""
        values, places = covariate.seen.values, self._places[covariate]
        sums = np.cumsum(np.bincount(places, self._scores, len(values)))[:-1]
        information = np.cumsum(np.bincount(places, self._information, len(values)))
        shares = information[:-1] / information[-1]
        sums -= shares * self._scores.sum()
        peaks = sums**2 / np.sqrt(np.abs(shares * (1 - shares)) + 0.01)
        tied = np.flatnonzero(peaks >= peaks.max() * (1 - 1e-9))
        cut = float(values[tied[0]] + (values[tied[-1] + 1] - values[tied[0]]) / 2)
        step = self._steps.setdefault((covariate.column, cut), Step(covariate.column, cut))
        self._owner[step] = covariate
        return step, float(peaks.max())

    def _strongest(self, count: int) -> list[Covariate]:
        return sorted(self._covariates, key=lambda c: (c not in self._treatments, -self._strength[c]))[:count]

    def _crossed(self, left: Array, right: Array) -> Array:
        """The squared score statistic of each column of `left` times each of `right`."""
        information = ((left * left).T * self._information) @ (right * right)
        return np.asarray(((left.T * self._scores) @ right) ** 2 / (information + 1e-9 * information.max() + 1e-300))

    def _pairs(self) -> Iterator[Proposal]:
        probed = self._strongest(_MAX_PROBED)
        if len(probed) < 2:
            return
        probes = self._table.matrix([(c.probe,) for c in probed])
        starts = np.cumsum([0, *(c.probe.width for c in probed[:-1])])
        signals = np.maximum.reduceat(np.maximum.reduceat(self._crossed(probes, probes), starts), starts, axis=1)
        first, second = np.triu_indices(len(probed), 1)
        order, count = np.argsort(-signals[first, second], kind="stable"), len(self._covariates)
        treated = first[order] < len(self._treatments)
        for chosen, rivals in (order[treated][: _PAIRS // 2], count), (order[~treated][:_PAIRS], count**2 / 2):
            for i in chosen:
                a, b = probed[first[i]], probed[second[i]]
                yield Proposal((a.line, b.line), rivals)
                yield Proposal((a.sides[:2][-1], b.sides[:2][-1]), rivals)

    def _triples(self, present: list[Term]) -> Iterator[Proposal]:
        lines = [c.line for c in self._strongest(_MAX_PROBED) if c.line.width == 1]
        parents: list[Term] = list(combinations(lines[:_MAX_CROSSED], 2))
        parents += [t for t in present if width(t) == 1 and 0 < len(t) < 4 and (t[1:] or isinstance(t[0], Step))]
        if not parents or not lines:
            return
        x = self._table.matrix(parents)
        signals = self._crossed(x - self._information @ x / self._information.sum(), self._table[Joined(tuple(lines))])
        found: dict[frozenset[Feature], Term] = {}
        for i in np.argsort(-signals, axis=None, kind="stable"):
            parent, line = parents[i // len(lines)], lines[i % len(lines)]
            if self._owner[line] not in map(self._owner.get, parent):
                found.setdefault(frozenset((*parent, line)), (*parent, line))
            if len(found) == _TRIPLES:
                break
        yield from (Proposal(term, 2 * signals.size) for term in found.values())

    def _refinements(self, present: list[Term]) -> Iterator[Proposal]:
        """More detail for each product in the model, products of its steps, and each term's change with a treatment."""
        rivals = max(len(present), 2)
        for term in present:
            owners = [self._owner.get(feature) for feature in term]
            if len(term) == 2 and (a := owners[0]) and (b := owners[1]):
                for i in range(1, max(len(a.sides), len(b.sides))):
                    yield Proposal((a.sides[: i + 1][-1], b.sides[: i + 1][-1]), rivals)
            if term and (all(owners) or term[0] in self._extra):
                yield from (Proposal((*term, t.line), rivals) for t in self._treatments if t not in owners)
        steps = [term[0] for term in present if len(term) == 1 and isinstance(term[0], Step)]
        yield from (Proposal(pair, rivals) for pair in combinations(steps, 2))
