"""The terms of a result, as combinations of what is simulated under each policy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network.policies import Allocation, Policy
from pybridge.estimators.network.unit_effects import DIRECT, MEAN, OWN

TERMS = ("mean", "direct", "spillover", "total", "overall")


class Contrasts(NamedTuple):
    """Term t is the sum of `weights[t, policy, quantity]` times that quantity, in the average `averages[t]`."""

    names: list[str]
    allocations: list[float | str]
    policies: list[Policy]
    weights: Array
    averages: list[int]


def five_terms(
    allocations: Sequence[Allocation],
    baseline: Policy,
    crossings: set[int],
    arms: Sequence[str],
    subgroups: Sequence[str],
) -> Contrasts:
    """The five terms for each allocation, over all units and then in each subgroup.

    Where no unit acts on another, there is no spillover. Where every path crosses exactly one tie, none leads back
    to the treated unit, and the direct effect is 0. With several `arms`, a unit's own treatment is the allocation's
    mix of them, and each arm of a mix gets a direct effect too.
    """
    policies = {policy.key: policy for policy in [*(allocation.policy for allocation in allocations), baseline]}
    place, shape = {key: i for i, key in enumerate(policies)}, (len(policies), len(arms) + 3)

    def quantity(policy: Policy, which: int | slice, weight: Array | float = 1.0) -> Array:
        found = np.zeros(shape)
        found[place[policy.key], which] = weight
        return found

    def mean_and_own(policy: Policy) -> tuple[Array, Array]:
        return quantity(policy, MEAN), quantity(policy, OWN, crossings != {1} and bool(policy.chances.any()))

    base_mean, base_own = mean_and_own(baseline)
    rows = []
    for value, policy, suffix in allocations:
        shares, (mean, own) = policy.chances.mean(axis=1), mean_and_own(policy)
        mix = shares / shares.sum() if shares.any() else np.array([suffix == f": {arm}" or not suffix for arm in arms])
        direct = quantity(policy, DIRECT, mix / mix.sum() * (crossings != {1}))
        spillover = (mean - own - base_mean + base_own) * any(crossings)
        terms = dict(zip(TERMS, (mean, direct, spillover, direct + spillover, spillover + own - base_own)))
        if np.count_nonzero(mix) > 1:
            each = np.eye(len(arms)) * (crossings != {1})
            terms |= {f"direct: {arm}": quantity(policy, DIRECT, one) for arm, one in zip(arms, each)}
        for average, subgroup in enumerate(["", *subgroups]):
            rows += [(name + suffix + subgroup, value, weights, average) for name, weights in terms.items()]
    names, values, weights, averages = map(list, zip(*rows))
    return Contrasts(names, values, list(policies.values()), np.array(weights), averages)


def gain_terms(chosen: Policy, at_random: Policy, subgroups: Sequence[str]) -> Contrasts:
    """The mean outcome under a choice of units, and its gain over a choice at random."""
    weights, averages = np.zeros((2, 2, len(chosen.chances) + 3)), range(len(subgroups) + 1)
    weights[:, :, MEAN] = [[1, 0], [1, -1]]
    names = [name + subgroup for subgroup in ["", *subgroups] for name in ("mean", "gain")]
    tiled = np.tile(weights, (len(averages), 1, 1))
    return Contrasts(names, [""] * len(names), [chosen, at_random], tiled, np.repeat(averages, 2).tolist())
