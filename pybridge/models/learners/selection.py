"""Forward selection of terms by their marginal likelihood, after Tipping and Faul (2003)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.models.learners.features import Table, Term, width
from pybridge.models.learners.links import Logit
from pybridge.models.learners.proposals import Proposal, Proposer
from pybridge.models.learners.ridge import EXACT, Penalised, Ridge
from pybridge.progress import tick

_ROUNDS = 15
_MAX_ADDED_COLUMNS = 300
_BATCH_COLUMNS = 100
_WORTHWHILE = 0.005  # the search ends with a round that explains less than this share of what was left
_SIGNAL_TO_NOISE = 2.0 ** np.arange(-2, 30)[:, None]


class Grown(NamedTuple):
    """A search is `cut_short` if it ended for want of room or time."""

    fit: Ridge
    cut_short: bool = False


def grow(fit: Ridge, table: Table, propose: Proposer) -> Grown:
    """Add the proposed terms that the data clearly support."""
    most = fit.x.shape[1] + _MAX_ADDED_COLUMNS
    hopeless: dict[Term, float] = {}  # with the dispersion at the time: less noise may bring a term to light
    for done in range(_ROUNDS):
        room = most - fit.x.shape[1]
        if fit.dispersion < 100 * EXACT or room < _MAX_ADDED_COLUMNS / 20:
            return Grown(fit, fit.dispersion >= 100 * EXACT)
        proposals = [p for p in propose(fit) if fit.dispersion < 0.6 * hopeless.get(p.term, np.inf)]
        margins = {}
        for batch in _batches([p for p in proposals if width(p.term) <= room]):
            tick("choosing a model's terms")
            candidates = _Candidates(fit, table, batch)
            for proposal, span in zip(batch, candidates.spans):
                gain = _evidence(candidates.scores[span], candidates.information(span), fit.dispersion)[0]
                if gain > 0.7 * _needed(proposal):
                    margins[proposal] = gain - _needed(proposal)
                elif gain < 0.3 * _needed(proposal):
                    hopeless[proposal.term] = fit.dispersion
        ranked = sorted(margins, key=lambda proposal: -margins[proposal])
        if not ranked or not (added := _select(fit, table, next(_batches(ranked, 2 * _BATCH_COLUMNS)), room)):
            return Grown(fit)
        before, fit = fit.misfit, fit.extended(added, table)
        if done and fit.misfit > (1 - _WORTHWHILE) * before:
            return Grown(fit)
    return Grown(fit, cut_short=True)


def _batches(proposals: Sequence[Proposal], columns: int = _BATCH_COLUMNS) -> Iterator[list[Proposal]]:
    batch: list[Proposal] = []
    taken = 0
    for proposal in proposals:
        if batch and taken + width(proposal.term) > columns:
            yield batch
            batch, taken = [], 0
        batch.append(proposal)
        taken += width(proposal.term)
    yield from [batch] if batch else []


def _evidence(scores: Array, information: Array, dispersion: float) -> tuple[float, float]:
    """Twice the log Bayes factor of a term at its best penalty, and that penalty."""
    sizes, rotation = np.linalg.eigh(information) if len(scores) > 1 else (information[0], np.ones((1, 1)))
    if sizes[-1] <= 1e-5:
        return 0.0, 1.0
    penalties, kept = sizes[-1] / _SIGNAL_TO_NOISE, sizes > 1e-7 * sizes[-1]
    sizes, rotation = sizes[kept], rotation[:, kept]
    gains = ((scores @ rotation) ** 2 / dispersion / (penalties + sizes) - np.log1p(sizes / penalties)).sum(axis=1)
    best = gains.argmax()
    return float(gains[best]), float(penalties[best, 0])


def _needed(proposal: Proposal) -> float:
    return float(1 + 2 * np.log(proposal.rivals))


class _Candidates:
    """The scores and the information of the proposals' columns, beyond what `fit` already explains."""

    def __init__(self, fit: Ridge, table: Table, proposals: Sequence[Proposal]) -> None:
        rows, solution = fit.training, fit.solution
        ends = np.cumsum([width(proposal.term) for proposal in proposals]).tolist()
        self.spans = list(map(slice, [0, *ends], ends))
        self._fit, self._roots = fit, np.sqrt(fit.working_weights)
        self._x = table.matrix([proposal.term for proposal in proposals])
        self.scores = (rows.weights * (rows.target - fit.mean)) @ self._x
        self._x *= self._roots[:, None]
        self._level_sums = rows.levels.sums(self._x, self._roots)
        self._level_means = self._level_sums / solution.level_precision[:, None]
        self._shared = fit.whitened.T @ self._x - solution.level_means.T @ self._level_sums
        self._explained = solution.inverse @ self._shared
        self.scores -= fit.gradient @ self._explained

    def information(self, span: slice) -> Array:
        own = self._x[:, span].T @ self._x[:, span] - self._level_sums[:, span].T @ self._level_means[:, span]
        return np.asarray(own - self._shared[:, span].T @ self._explained[:, span])

    def design_effect(self, span: slice, residuals: Array) -> float:
        """How many times clusters raise the variance of these columns' scores."""
        rows, roots = self._fit.training, self._roots
        if rows.clusters is None:
            return 1.0
        centred = self._x[:, span] / np.where(roots > 0, roots, 1)[:, None] - roots @ self._x[:, span] / (roots @ roots)
        return rows.design_effect(centred * (rows.weights * residuals)[:, None])

    def change(self, coefficients: Array) -> Array:
        """How the predictor moves if the columns enter with these `coefficients`, and the rest is fitted again."""
        fit, others = self._fit, self._explained @ coefficients
        effects = self._level_means @ coefficients - fit.solution.level_means @ others
        own = self._x @ coefficients / np.where(self._roots > 0, self._roots, 1)
        return np.asarray(own - fit.x @ others - fit.training.levels.spread(effects))


def _select(fit: Ridge, table: Table, proposals: list[Proposal], room: int) -> list[Penalised]:
    """Take the best supported proposal, update the others' evidence as if it were fitted, and repeat."""
    rows, candidates = fit.training, _Candidates(fit, table, proposals)
    residuals, dispersion = rows.target - fit.mean, fit.dispersion
    scores, information = candidates.scores, candidates.information(slice(None))
    waiting, mixture = list(zip(proposals, candidates.spans)), np.eye(len(scores))
    added, binary = [], isinstance(rows.link, Logit)
    while waiting := [(proposal, span) for proposal, span in waiting if width(proposal.term) <= room]:
        found = [_evidence(scores[span], information[span, span], dispersion) for _, span in waiting]
        margins = [gain - _needed(proposal) for (gain, _), (proposal, _) in zip(found, waiting)]
        best = int(np.argmax(margins))
        if margins[best] <= 0:
            break
        (proposal, span), penalty = waiting[best], found[best][1]
        waiting = [pair for i, pair in enumerate(waiting) if i != best and margins[i] > -0.5 * _needed(pair[0])]
        inverse = np.linalg.inv(information[span, span] + penalty * np.eye(span.stop - span.start))
        step = inverse @ scores[span]
        change = candidates.change(mixture[:, span] @ step)
        remaining = residuals - fit.variance * change
        robust, design_effect = _robust_dispersion(fit, change, residuals if binary else remaining)
        robust = max(robust, dispersion * candidates.design_effect(span, residuals))
        if robust > dispersion and _evidence(scores[span], information[span, span], robust)[0] <= _needed(proposal):
            continue
        added.append(Penalised(proposal.term, penalty, design_effect, optional=True))
        room -= width(proposal.term)
        if not binary:
            dispersion *= float(np.clip(rows.weights @ remaining**2 / (rows.weights @ residuals**2), 0.25, 1))
        residuals, overlap = remaining, inverse @ information[span]
        scores = scores - information[:, span] @ step
        mixture = mixture - mixture[:, span] @ overlap
        information = information - information[:, span] @ overlap
    return added


def _robust_dispersion(fit: Ridge, change: Array, residuals: Array) -> tuple[float, float]:
    """The jackknife's dispersion along a `change` in the fit, and the part of it that is due to clusters.

    It keeps a term from being chosen for one outlier, a noisy region or a few clusters.
    """
    rows = fit.training
    information = fit.working_weights * change**2
    total = information.sum() + 1e-300
    shares = information / total
    if rows.clusters is None:
        shares *= rows.unit_weights / np.maximum(rows.weights, 1e-300)
    else:
        shares = np.bincount(rows.clusters, shares)[rows.clusters]
    scores = change * residuals / np.maximum(1 - shares, 0.01)
    design_effect = rows.design_effect((rows.weights * scores)[:, None])
    plain = (rows.weights * rows.unit_weights) @ scores**2 / total / max(1 - fit.freedom / rows.observations, 0.05)
    return float(plain * design_effect), design_effect
