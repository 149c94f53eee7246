"""Terms that might improve a fit, found by cheap correlations with its residuals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.models.learners.covariates import Covariate, magnified
from pybridge.models.learners.features import Combined, Feature, Joined, Pairs, Step, Table, Term, width
from pybridge.models.learners.ridge import Ridge
from pybridge.models.learners.rules import Rule
from pybridge.models.learners.sigmoids import Sigmoid
from pybridge.models.learners.splines import Slope, Spline, spline_of_sum

_SHAPES, _PAIRS, _FEW = 12, 8, 3  # how many of each kind are proposed in a round
_MAX_PROBED = 60  # variables whose pairs are screened
_MAX_CROSSED = 12  # variables whose triples and sums are screened
_MAX_WIDTH = 200
_CUTS = 30  # the cuts of one variable are about as many independent chances


class Proposal(NamedTuple):
    """A term, and the number of like terms from which it was picked. The more `rivals`, the more proof it needs."""

    term: Term
    rivals: float


def _places(covariate: Covariate, table: Table) -> tuple[Array, Index]:
    """The distinct values in the `table`, which may be a sample of the rows, and each row's place among them."""
    if table.size == len(covariate.seen.codes):
        return covariate.seen.values, covariate.seen.codes
    return np.unique(table.values[:, covariate.column], return_inverse=True)


class Proposer:
    """Proposes curves, steps and products of the `covariates`, among which are the `treatments`."""

    def __init__(
        self, table: Table, covariates: Sequence[Covariate], treatments: Sequence[Covariate], sums: Sequence[Spline]
    ) -> None:
        self._table, self._covariates, self._treatments, self._sums = table, covariates, treatments, sums
        self._owner = {f: c for c in covariates for f in (c.raw, *c.sides, *c.shapes)}
        self._places = {c: _places(c, table) for c in covariates if c.ordered}
        self._places = {c: found for c, found in self._places.items() if len(found[0]) > 1}
        self._steps: dict[tuple[int, float], Step] = {}
        self._sizes: dict[Feature, Array] = {}
        self._magnified: dict[Step, Feature] = {}
        self._slopes: set[Spline] = set()
        lines = [c.line for c in covariates if c not in treatments and c.line.width == 1]
        self._all_pairs = Pairs(Joined(tuple(lines))) if len(lines) > 2 else None
        self._strength = dict.fromkeys(covariates, 0.0)

    def __call__(self, fit: Ridge) -> list[Proposal]:
        rows = fit.training
        self._scores, self._information = rows.weights * (rows.target - fit.mean), fit.working_weights
        present = [term.term for term in fit.terms]
        seen, found = set(map(frozenset, present)), []
        kinds = (
            self._shapes(fit),
            self._pairs(fit.dispersion),
            self._triples(present, fit.dispersion),
            self._bends(fit),
            self._refinements(present),
        )
        for proposal in (proposal for kind in kinds for proposal in kind):
            if frozenset(proposal.term) not in seen and width(proposal.term) <= min(_MAX_WIDTH, rows.observations / 2):
                seen.add(frozenset(proposal.term))
                found.append(proposal)
        return found

    def _signal(self, feature: Feature, scores: Array) -> float:
        """The largest squared score statistic of a column, up to the dispersion."""
        x = self._table[feature]
        if feature not in self._sizes:  # the weights change too little between rounds to matter to a screen
            self._sizes[feature] = self._information @ (x * x) + 1e-300
        return float(((scores @ x) ** 2 / self._sizes[feature]).max())

    def _crossed(self, left: Array, right: Array) -> Array:
        """The same for each column of `left` times each of `right`."""
        roots = np.sqrt(self._information)[:, None]
        squares = left * left * roots
        information = squares.T @ (squares if right is left else right * right * roots)
        return np.asarray(((left.T * self._scores) @ right) ** 2 / (information + 1e-9 * information.max() + 1e-300))

    def strongest(self, count: int) -> list[Covariate]:
        return sorted(self._covariates, key=lambda c: (c not in self._treatments, -self._strength[c]))[:count]

    def _shapes(self, fit: Ridge) -> Iterator[Proposal]:
        """Each variable by itself: a curve, indicators, a step, or a line freed from the others' penalty."""
        count, fitted = len(self._covariates), fit.training.weights * (fit.mean - fit.mean.mean())
        curves = {shape: self._signal(shape, self._scores) for c in self._covariates for shape in c.shapes}
        lines = {c.line: self._signal(c.line, self._scores) for c in self._covariates}
        for c in self._covariates:
            before = self._strength[c] or self._signal(c.line, fitted)
            self._strength[c] = max(before, lines[c.line], *(curves[shape] for shape in c.shapes))
        for signals, least in (curves, 2), (lines if count > 1 else {}, 0.3):
            best = sorted(signals, key=lambda f: -signals[f])[:_SHAPES]
            yield from (Proposal((f,), count) for f in best if signals[f] > least * fit.dispersion)
        steps = dict(self._step(covariate) for covariate in self.strongest(_MAX_PROBED) if covariate in self._places)
        yield from (Proposal((step,), _CUTS * count) for step in sorted(steps, key=lambda f: -steps[f])[:_PAIRS])
        if self._all_pairs:
            yield Proposal((self._all_pairs,), 2)

    def _step(self, covariate: Covariate, *partners: Feature) -> tuple[Step, float]:
        """The cut at which the running sum of the residuals peaks, as it does at a jump that a curve has smoothed."""
        values, places = self._places[covariate]
        peaks = np.zeros(len(values) - 1)
        for x in self._table.matrix([partners]).T:
            sums = np.cumsum(np.bincount(places, self._scores * x, len(values)))
            information = np.cumsum(np.bincount(places, self._information * x * x, len(values))) + 1e-300
            shares = information[:-1] / information[-1]
            peaks += (sums[:-1] - shares * sums[-1]) ** 2 / np.sqrt(shares * (1 - shares) + 0.01) / information[-1]
        tied = np.flatnonzero(peaks >= peaks.max() * (1 - 1e-9))
        cut = float(values[tied[0]] + (values[tied[-1] + 1] - values[tied[0]]) * 0.5)
        step = self._steps.setdefault((covariate.column, cut), Step(covariate.column, cut))
        self._owner[step] = covariate
        return step, float(peaks.max())

    def _pairs(self, dispersion: float) -> Iterator[Proposal]:
        """Products of two variables' lines, curves or steps."""
        probed = self.strongest(_MAX_PROBED)
        if len(probed) < 2:
            return
        probes = self._table.matrix([(c.probe,) for c in probed])
        starts = np.cumsum([0, *(c.probe.width for c in probed[:-1])])
        signals = np.maximum.reduceat(np.maximum.reduceat(self._crossed(probes, probes), starts), starts, axis=1)
        for c, signal in zip(probed, np.max(signals - np.diag(signals.diagonal()), axis=0)):
            self._strength[c] = max(self._strength[c], signal)
        first, second = np.triu_indices(len(probed), 1)
        order, count = np.argsort(-signals[first, second], kind="stable"), len(self._covariates)
        treated = first[order] < len(self._treatments)
        for chosen, rivals in (order[treated][:_FEW], count), (order[~treated][:_PAIRS], count**2 / 2):
            for rank, i in enumerate(chosen):
                a, b = probed[first[i]], probed[second[i]]
                yield Proposal((a.line, b.line), rivals)
                promising = signals[first[i], second[i]] > 2 * np.log(rivals) * dispersion
                if promising or rank < _FEW:
                    yield Proposal((a.side(1), b.side(1)), rivals)
                if promising and rank < _FEW:
                    yield from self._stepped((a, b), rivals)

    def _stepped(self, covariates: Sequence[Covariate], rivals: float) -> Iterator[Proposal]:
        """The product of a step in each, with each cut placed in turn. For a pair, also a step times a line."""
        ordered = [i for i, c in enumerate(covariates) if c in self._places]
        term = [c.line for c in covariates]
        if not ordered or width(tuple(term)) > _MAX_CROSSED:
            return
        for i in ordered if len(term) == 2 else ():
            yield Proposal((self._step(covariates[i], term[1 - i])[0], term[1 - i]), rivals * _CUTS)
        for i in ordered * 2 if len(ordered) > 1 or len(term) > 2 else ():
            term[i] = self._step(covariates[i], *term[:i], *term[i + 1 :])[0]
        yield Proposal(tuple(term), rivals * _CUTS ** len(ordered))

    def _triples(self, present: list[Term], dispersion: float) -> Iterator[Proposal]:
        """A third variable's line or step, times a product that is in the model or is one of strong variables."""
        thirds = [c for c in self.strongest(_MAX_PROBED) if c.line.width == 1]
        parents: list[Term] = list(combinations([c.line for c in thirds[:_MAX_CROSSED]], 2))
        parents += [t for t in present if 1 < len(t) < 4 and width(t) <= 4 and all(f in self._owner for f in t)]
        if not parents or not thirds:
            return
        x, starts = self._table.matrix(parents), np.cumsum([0, *map(width, parents[:-1])])
        signals = np.maximum.reduceat(self._crossed(x, self._table.matrix([(c.line,) for c in thirds])), starts)
        found: set[frozenset[Feature]] = set()
        for i in np.argsort(-signals, axis=None, kind="stable"):
            parent, third = parents[i // len(thirds)], thirds[i % len(thirds)]
            if third not in map(self._owner.get, parent) and frozenset((*parent, third.line)) not in found:
                found.add(frozenset((*parent, third.line)))
                yield Proposal((*parent, third.line), 2 * signals.size)
                if third in self._places and parent in present:
                    yield Proposal((*parent, self._step(third, *parent)[0]), _CUTS * signals.size)
                elif signals.flat[i] > 4 * np.log(signals.size) * dispersion:
                    yield from self._stepped([*(self._owner[f] for f in parent), third], signals.size)
            if len(found) == _FEW:
                break

    def _bends(self, fit: Ridge) -> Iterator[Proposal]:
        """A curve in a weighted sum of variables, along the residuals' principal Hessian direction (Li 1992).

        Once such a curve is in the model, its slope times the variables lets the fit turn the direction.
        """
        yield from (Proposal((spline,), 2) for spline in self._sums)
        for term, coefficients in fit.coefficients_by_term():
            spline = term[0] if len(term) == 1 else None
            if isinstance(spline, Spline) and isinstance(spline.source, Combined) and spline not in self._slopes:
                self._slopes.add(spline)
                yield Proposal((Slope(spline, coefficients), spline.source.source), 2)
        lines = Joined(tuple(c.line for c in self.strongest(_MAX_CROSSED) if c.ordered and c not in self._treatments))
        if lines.width < 2 or fit.training.observations < 30 * lines.width:
            return
        x = self._table[lines]
        sizes, rotation = np.linalg.eigh((x.T * self._information) @ x / self._information.sum())
        whiten = rotation[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        curvatures, directions = np.linalg.eigh(whiten.T @ ((x.T * self._scores) @ x) @ whiten)
        best = np.abs(curvatures).argmax()
        if curvatures[best] ** 2 / (2 * self._information.sum() * fit.dispersion) > 3 * lines.width:
            spline = spline_of_sum(self._table, lines, whiten @ directions[:, best], fit.training.weights)
            yield from [Proposal((spline,), np.exp(2 * lines.width))] if spline else []

    def _softened(self, feature: Feature) -> Feature:
        owner = self._owner[feature]
        if not isinstance(feature, Step):
            return owner.side(2)
        if feature not in self._magnified:
            self._magnified[feature] = magnified(owner, feature.cut) or feature
        return self._magnified[feature]

    def _refinements(self, present: list[Term]) -> Iterator[Proposal]:
        """More detail for each product in the model, products of its steps, and each term's change with a treatment."""
        rivals = max(len(present), 2)
        for term in present:
            owners = [self._owner.get(feature) for feature in term]
            if len(term) == 2 and (a := owners[0]) and (b := owners[1]):
                steps = tuple(feature for feature in term if isinstance(feature, Step))
                smooth = [c for c, feature in zip((a, b), term) if feature not in steps]
                detail = 1 + max((c.sides.index(f) for c, f in zip((a, b), term) if f in c.sides), default=0)
                for level in {min(detail, 3), max(detail, 2)}:
                    yield Proposal((*steps, *(c.side(level) for c in smooth)), rivals)
                    if len(steps) == 1:
                        yield Proposal((*steps, a.side(level - 1), b.side(level - 1)), rivals)
            if len(term) <= 2 and all(owners) and any(isinstance(feature, Step) for feature in term):
                yield Proposal(tuple(map(self._softened, term)), rivals)
            if term and (all(owners) or isinstance(term[0], Spline | Rule | Sigmoid)):
                yield from (Proposal((*term, t.line), rivals) for t in self._treatments if t not in owners)
        steps = tuple(term[0] for term in present if len(term) == 1 and isinstance(term[0], Step))
        yield from (Proposal(pair, rivals) for pair in combinations(steps, 2))
