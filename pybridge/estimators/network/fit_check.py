"""Statistics of the data, beside those of networks simulated from the fitted models under the observed treatment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Index, Mask
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network._sweeps import Values, add_input
from pybridge.estimators.network.gibbs import Mixing
from pybridge.estimators.network.model_inputs import Inputs
from pybridge.estimators.network.policies import Averaging, Policy
from pybridge.estimators.network.simulation import UNSCALED, Simulator
from pybridge.identification.program import Copy

_MOST_ROWS = 8
_TOLERANCE = 0.01


def check_table(
    inputs: Inputs, simulator: Simulator, mixing: Mapping[Copy, Mixing], rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each statistic: its units, its value in the data, and its mean and 95% range in the simulations."""
    simulator.runner.phase = "auto-g: checking the fit"
    plan, size = simulator.plan, simulator.network.size
    coded, arms = inputs.coded[plan.outcome.name], np.arange(1, len(inputs.study.arms.levels))
    treated = inputs.frame.values[plan.treatment.name]
    values = simulator.treatments(Policy(np.equal.outer(arms, treated)).expected(size, 1, np.uint8))
    for block in simulator.blocks(simulator.chains(np.tile(simulator.theta, (LANES, 1)), rng), values):
        values.update(block.draw((mixing.get(block.members[0].of) or block.mixing(_TOLERANCE)).sweeps)[0])
    outcomes = values[plan.outcome, 0].astype(np.float32, copy=False)
    outcomes[0, :, 0] = inputs.frame.values[plan.outcome.name]  # the first lane holds the data
    rows = [
        (name, units, found * coded.scale + coded.centre)
        for name, units, found in _by_neighbors(inputs, outcomes, coded.known)
    ]
    rows += _agreement(inputs, simulator, outcomes, coded.known)
    found = np.array([row[2] for row in rows]).reshape(-1, LANES)
    middle, spread = found[:, 1:].mean(axis=1), 2.07 * found[:, 1:].std(axis=1, ddof=1)  # Student's t, for a new draw
    columns = {"observed": found[:, 0], "simulated": middle, "low": middle - spread, "high": middle + spread}
    return pd.DataFrame({"statistic": [row[0] for row in rows], "units": [row[1] for row in rows], **columns})


def _by_neighbors(inputs: Inputs, outcomes: Values, known: Mask) -> Iterator[tuple[str, int, Array]]:
    ties, name = inputs.network.nearest, inputs.plan.treatment.name
    counts = (ties.pattern @ (inputs.frame.values[name] > 0)).astype(np.intp)
    known = known & ties.all_neighbors(inputs.coded[name].known)
    if not known.any():
        return
    frequency = np.bincount(counts[known])
    starts = np.flatnonzero(frequency)
    if len(starts) > _MOST_ROWS:
        quantiles = np.searchsorted(frequency.cumsum(), np.array([0.2, 0.4, 0.6, 0.8, 0.95]) * known.sum())
        starts = np.union1d(starts[:3], quantiles)
    average = Averaging(np.where(known, np.searchsorted(starts, counts, "right") - 1, -1), len(starts))
    for start, end, units, found in zip(starts, [*starts[1:], len(frequency)], average.sizes, average(outcomes)[1:]):
        last = start + np.flatnonzero(frequency[start:end])[-1]
        number = f"{start} to {last}" if last > start else str(start)
        yield f"mean with {number} treated neighbour{'s' * (number != '1')}", int(units), found[0]


def _agreement(inputs: Inputs, simulator: Simulator, outcomes: Values, known: Mask) -> list[tuple[str, int, Array]]:
    """The correlation across ties. A model does not simulate shocks, so it is within clusters that allow for them."""
    ties, clusters = inputs.network.mutual, inputs.study.clusters
    within = clusters is not None and simulator.fits[simulator.plan.outcome].excess is not None
    member: Index = np.where(known, clusters.member if clusters and within else 0, -1)
    present = np.bincount(member[known]) > 0
    average = Averaging(np.where(known, (present.cumsum() - 1)[member], -1), int(present.sum()))
    means = average(outcomes)[1:, 0].astype(np.float32)
    outcomes -= means[average.member] if within else means
    outcomes[0, ~known] = 0
    around, slopes = np.zeros_like(outcomes), np.zeros((1, 2, 2, LANES), np.float32)
    slopes[0, 1, 1] = 1
    add_input(ties.arrays, around, outcomes, outcomes, UNSCALED, slopes, around)
    reach = ties.gather(known.astype(float))
    products, squares = average(around)[0, 0], average(np.square(outcomes, out=outcomes), reach)[0, 0]
    name = "correlation between neighbours" + " within clusters" * within
    return [(name, int((known & (reach > 0)).sum()), products / np.maximum(squares, 1e-300))]
