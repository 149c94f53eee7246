"""Further shapes of a spillover: broken lines, thresholds, and effects that depend on who passes them on."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network.exposures import Exposure, Term
from pybridge.estimators.network.model_inputs import Inputs
from pybridge.estimators.network.neighbourhoods import ScaledTies

_KNOTS = np.array([0.1, 0.35, 0.65, 0.85, 0.97])
KNOT_UNITS = 4_000
_STEPS = {">=0.5": (0.4998, 0.4999), ">0.5": (0.5001, 0.5002), "=1": (0.9998, 0.9999)}


def broken_lines(inputs: Inputs, summed: Exposure) -> list[list[Term]]:
    """A broken line in the number of treated neighbours and one in their share, and steps at half and at all."""
    assert summed.ties is not None
    tied, lines = np.flatnonzero(summed.ties.count)[:: -(-inputs.frame.size // KNOT_UNITS)], []
    total = summed.total(inputs.frame.source(summed.source))[tied]
    for kind in ["nb"] * bool(np.ptp(summed.ties.reach[tied]) > 0) + ["share"]:
        straight = summed._replace(kind=kind)
        knots = np.unique(np.sort(straight.summary(total, tied).round(6))[(_KNOTS * len(tied)).astype(int)]).tolist()
        lines.append([_ramp(inputs, straight, f" from {a:.4g} to {b:.4g}", (a, b)) for a, b in pairwise(knots)])
    return lines + [[_ramp(inputs, straight, *step)] for step in _STEPS.items()]


def _ramp(inputs: Inputs, straight: Exposure, words: str, ramp: tuple[float, float]) -> Term:
    name = inputs.label(straight)
    return Term(name + words, others=straight._replace(ramp=ramp), group=f"curve({name})", support=1, prior=1.5)


def with_own(own: Term, term: Term) -> Term:
    return term._replace(label=f"{own.label}:{term.label}", group=f"{own.group or own.label}:{term.group}", own=own.own)


def sent(spill: Term, factor: Term, column: Array) -> Term:
    """A spillover times the `factor`, with this `column`, of each treated neighbour."""
    summed = spill.exposures[0]
    assert summed.ties is not None
    label = f"{spill.label[:-1]}:{factor.label})"
    group = f"{(spill.group or spill.label)[:-1]}:{factor.group or factor.label})"
    exposure = summed._replace(ties=ScaledTies(summed.ties, column))
    return Term(label, others=exposure, scale=factor.scale, group=group, prior=2.5)
