"""How a survey drew its units: in stages, and at each stage within strata."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Index
from pybridge.errors import DataError
from pybridge.remedies import Code

LONELY = ("fail", "adjust", "average", "remove", "certainty")


class Draws(NamedTuple):
    """One stage as the rows hold it. Ids and strata are codes from 0; the sizes are those of the row's stratum."""

    ids: Index
    strata: Index
    population: Array | None = None
    """The number of units that could have been drawn or, if none exceeds 1, the share that was."""
    drawn: Array | None = None
    """Needed only if the rows are a subset of the sample."""


class Stage(NamedTuple):
    """`unit` is given for each last-stage unit, `stratum` for each of this stage's units, the rest for each stratum."""

    unit: Index
    stratum: Index
    drawn: Array
    share: Array
    """The sampling fraction; 0 for drawing with replacement."""
    earlier: Array
    """The product of the earlier stages' fractions."""


class Sampling(NamedTuple):
    """`lonely` says what a stratum with a single unit adds to the variance."""

    stages: list[Stage]
    lonely: str

    def describe(self) -> str:
        strata, units = len(self.stages[0].drawn), len(self.stages[0].stratum)
        parts = ["survey design", f"{units:,} sampling units" + f" in {strata:,} strata" * (strata > 1)]
        return ", ".join(parts + ["finite population"] * bool(self.stages[0].share.any()))


def number_stages(draws: list[Draws], lonely: str) -> tuple[Sampling, Index, Array]:
    """Return the sampling, each row's last-stage unit, and its chance of being drawn if population sizes are known.

    An id names a unit only within its stratum and earlier units. After a stage with replacement, none matters.
    """
    unit, chance, stages = np.zeros(len(draws[0].ids), np.intp), np.ones(len(draws[0].ids)), []
    for ids, strata, population, drawn in draws:
        stratum = _pairs(unit, strata)
        unit = _pairs(stratum, ids)
        of_unit = _for_each(unit, stratum)
        sizes = np.bincount(of_unit).astype(float) if drawn is None else _for_each(stratum, drawn)
        share = np.zeros(len(sizes)) if population is None else _fractions(population, stratum, sizes)
        stages.append(Stage(unit, of_unit, sizes, share, _for_each(stratum, chance)))
        if lonely == "fail" and (alone := int(((sizes == 1) & (share < 1 - 1e-7)).sum())):
            raise DataError(
                f"At stage {len(stages)} of the design, {alone:,} of the strata hold only one sampling unit, which "
                "shows no variance. Merge each with a similar stratum, or, to err on the safe side, set ",
                Code("lonely='adjust'", 'options(survey.lonely.psu = "adjust")'),
                ".",
            )
        if population is None:
            break
        chance = chance * share[stratum]
    return Sampling([stage._replace(unit=_for_each(unit, stage.unit)) for stage in stages], lonely), unit, chance


def _pairs(outer: Index, inner: Index) -> Index:
    return pd.factorize(outer * (int(inner.max()) + 1) + inner)[0]


def _for_each(groups: Index, values: Array | Index) -> np.ndarray:
    found = np.empty(groups.max() + 1, values.dtype)
    found[groups] = values
    return found


def _fractions(population: Array, stratum: Index, drawn: Array) -> Array:
    sizes = _for_each(stratum, population)
    if not np.allclose(sizes[stratum], population):
        raise DataError("The population size (fpc) differs between rows of one stratum. Give each stratum one size.")
    share = sizes if sizes.max() <= 1 else drawn / np.maximum(sizes, 1e-300)
    if not ((share >= 0) & (share <= 1 + 1e-9)).all():
        raise DataError("A population size (fpc) is below the number of units drawn from it. Correct it.")
    return np.asarray(np.minimum(share, 1))
