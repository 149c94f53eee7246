"""Forward selection of terms by their marginal likelihood, after Tipping and Faul (2003)."""

from __future__ import annotations

import numpy as np

from pybridge.arrays import Array
from pybridge.models.learners.features import Table, width
from pybridge.models.learners.links import Logit
from pybridge.models.learners.proposals import Proposal, Proposer
from pybridge.models.learners.ridge import EXACT, Penalised, Ridge

_ROUNDS = 6
_MAX_ADDED_COLUMNS = 300
_SIGNAL_TO_NOISE = 2.0 ** np.arange(-2, 30)[:, None]


def grow(fit: Ridge, table: Table, propose: Proposer) -> Ridge:
    """Add the proposed terms that the data clearly support, until there are none."""
    most = fit.x.shape[1] + _MAX_ADDED_COLUMNS
    for _ in range(_ROUNDS):
        proposals = propose(fit) if fit.dispersion > 100 * EXACT else []
        if not proposals or not (added := _select(fit, table, proposals, most - fit.x.shape[1])):
            break
        fit = fit.extended(added, table)
    return fit


def _evidence(scores: Array, information: Array, dispersion: float) -> tuple[float, float]:
    """Twice the log Bayes factor of a term at its best penalty, and that penalty."""
    sizes, rotation = np.linalg.eigh(information) if len(scores) > 1 else (information[0], np.ones((1, 1)))
    if sizes[-1] <= 1e-7:
        return 0.0, 1.0
    penalties, sizes = sizes[-1] / _SIGNAL_TO_NOISE, np.maximum(sizes, 0)
    gains = ((scores @ rotation) ** 2 / dispersion / (penalties + sizes) - np.log1p(sizes / penalties)).sum(axis=1)
    best = gains.argmax()
    return float(gains[best]), float(penalties[best, 0])


def _needed(proposal: Proposal) -> float:
    return float(1 + 2 * np.log(proposal.rivals))


def _spans(proposals: list[Proposal]) -> list[slice]:
    ends = np.cumsum([width(proposal.term) for proposal in proposals]).tolist()
    return list(map(slice, [0, *ends], ends))


def _select(fit: Ridge, table: Table, proposals: list[Proposal], room: int) -> list[Penalised]:
    """Take the best supported proposal, update the others' evidence as if it were fitted, and repeat."""
    rows, solution = fit.training, fit.solution
    weights, residuals, dispersion = fit.working_rows()[0], rows.target - fit.mean, fit.dispersion
    x, spans = table.matrix([proposal.term for proposal in proposals]), _spans(proposals)
    weighted = x * weights[:, None]
    level_sums = rows.levels.sums(weighted)
    level_means = level_sums / solution.level_precision[:, None]
    shared = fit.x.T @ weighted - solution.level_means.T @ level_sums
    explained = solution.inverse @ shared
    scores = (rows.weights * residuals) @ x
    scores -= fit.gradient() @ explained

    def information_of(a: slice | list[int]) -> Array:
        own = weighted[:, a].T @ x[:, a]
        return np.asarray(own - shared[:, a].T @ explained[:, a] - level_sums[:, a].T @ level_means[:, a])

    passed = [
        (proposal, span)
        for proposal, span in zip(proposals, spans)
        if _evidence(scores[span], information_of(span), dispersion)[0] > 0.7 * _needed(proposal)
    ]
    kept = [column for _, span in passed for column in range(span.start, span.stop)]
    proposals = [proposal for proposal, _ in passed]
    waiting = list(zip(proposals, _spans(proposals)))
    information, scores, mixture = information_of(kept), scores[kept], np.eye(len(kept))
    x, explained, level_means = x[:, kept], explained[:, kept], level_means[:, kept]

    added = []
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
        blend = mixture[:, span] @ step
        refit = explained @ blend
        change = x @ blend - fit.x @ refit - rows.levels.spread(level_means @ blend - solution.level_means @ refit)
        remaining = residuals - rows.link.variance(fit.mean) * change
        robust, design_effect = _robust_dispersion(fit, weights, change, remaining)
        if robust > dispersion and _evidence(scores[span], information[span, span], robust)[0] <= _needed(proposal):
            continue
        added.append(Penalised(proposal.term, penalty, design_effect))
        room -= width(proposal.term)
        if not isinstance(rows.link, Logit):
            dispersion *= max(float(rows.weights @ remaining**2 / (rows.weights @ residuals**2)), 0.25)
        residuals, overlap = remaining, inverse @ information[span]
        scores = scores - information[:, span] @ step
        mixture = mixture - mixture[:, span] @ overlap
        information = information - information[:, span] @ overlap
    return added


def _robust_dispersion(fit: Ridge, weights: Array, change: Array, residuals: Array) -> tuple[float, float]:
    """The jackknife's dispersion along a `change` in the fit, and the part of it that is due to clusters.

    It keeps a term from being chosen for one outlier, a noisy region or a few clusters.
    """
    rows = fit.training
    information = weights * change**2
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
