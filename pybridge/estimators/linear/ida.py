"""Joint-IDA (Nandy, Maathuis and Richardson 2017), from a covariance matrix or a stack of them.

Both methods take the positions of the treatments, of each one's parents and of the outcome.
As in pcalg, their values depend on the order of the treatments.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pybridge.arrays import Array
from pybridge.models.least_squares import block, invert


def recursive_regression(
    sigma: Array, labels: Sequence[str], treatments: list[int], parents: list[list[int]], outcome: int
) -> Array:
    """Start from the single effects, and remove what passes through each other treatment in turn."""
    ends = [*treatments, outcome]
    single = []
    for source, own in zip(treatments, parents):
        single.append(_slopes(sigma, labels, [source, *own], ends)[..., 0, :] * [end not in own for end in ends])
    effects = []
    for i, own in enumerate(parents):
        theta = np.stack(single, axis=-2)
        for j in range(len(treatments)):
            if j != i:
                theta = theta - theta[..., :, j, None] * theta[..., None, j, :]
        effects.append(theta[..., i, -1] * (outcome not in own))
    return np.stack(effects, axis=-1)


def modified_cholesky(
    sigma: Array, labels: Sequence[str], treatments: list[int], parents: list[list[int]], outcome: int
) -> Array:
    """Cut each treatment from its parents in turn, then read the slopes off the covariance that is left.

    Zeroing a treatment's row in the Cholesky factor takes from every variable what its parents sent through it.
    """
    everything = list(range(len(labels)))
    for source, own in zip(treatments, parents):
        sent = _slopes(sigma, labels, own, [source])
        through = _slopes(sigma, labels, [source, *own], everything)[..., 0, :, None]
        change = np.broadcast_to(np.eye(len(labels)), sigma.shape).copy()
        change[..., own] -= through * sent.swapaxes(-1, -2)
        sigma = change @ sigma @ change.swapaxes(-1, -2)
    slopes: Array = sigma[..., treatments, outcome] / sigma[..., treatments, treatments]
    return slopes * [outcome not in own for own in parents]


def _slopes(sigma: Array, labels: Sequence[str], inputs: list[int], outputs: list[int]) -> Array:
    return invert(block(sigma, inputs, inputs), [labels[i] for i in inputs]) @ block(sigma, inputs, outputs)


METHODS = {"rrc": recursive_regression, "mcd": modified_cholesky}
