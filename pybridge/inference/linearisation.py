"""The design-based covariance of a total, and so of any estimate whose influences are summed (Binder, 1983)."""

from __future__ import annotations

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.stages import Sampling, Stage
from pybridge.errors import DataError
from pybridge.inference.group_sums import sum_by
from pybridge.inference.uncertainty import Uncertainty


def design_based(sampling: Sampling, units: Index, totals: Array, pull: Array) -> Uncertainty:
    """`totals` has a row for each of the last-stage `units` that have rows; the sample's other units count as zeros.

    The degrees of freedom are the first-stage units that have rows, less their strata. `pull`, shaped like `totals`, is
    positive where a unit bears on an estimate: one that rests on few units, as in a subgroup, has fewer.
    """
    covariance = sum(
        _stage_covariance(stage, stage.unit[units], totals, sampling.lonely, first=not k)
        for k, stage in enumerate(sampling.stages)
    )
    first = sampling.stages[0]
    present = np.unique(first.unit[units])
    df = len(present) - len(np.unique(first.stratum[present]))
    if df < 1:
        raise DataError("No stratum has two sampling units among the rows used, so there is no error. Merge strata.")
    pull = sum_by(first.unit[units], np.abs(pull), len(first.stratum))
    bearing = (pull > 1e-14 * pull.sum(axis=0)).sum(axis=0)
    each = np.select([bearing == 0, bearing == 1], [df, np.nan], np.minimum(df, bearing - 1))
    return Uncertainty(np.asarray(covariance), each, len(present))


def _stage_covariance(stage: Stage, units: Index, totals: Array, lonely: str, first: bool) -> Array:
    count, drawn = len(stage.drawn), stage.drawn
    totals = sum_by(units, totals, len(stage.stratum))
    means = sum_by(stage.stratum, totals, count) / drawn[:, None]
    factor = stage.earlier * (1 - stage.share) * drawn / np.maximum(drawn - 1, 1)
    alone = (drawn == 1) & (stage.share < 1 - 1e-7)
    used = np.bincount(stage.stratum[units], minlength=count) > 0
    if lonely == "adjust":
        means[alone] = totals.sum(axis=0) / drawn[used].sum() if first else 0
    elif lonely == "average":
        factor = factor * used.sum() / max((used & ~alone).sum(), 1)
    deviations, unseen = totals - means[stage.stratum], drawn - np.bincount(stage.stratum, minlength=count)
    factor = factor * used
    return np.asarray((deviations.T * factor[stage.stratum]) @ deviations + (means.T * (factor * unseen)) @ means)
