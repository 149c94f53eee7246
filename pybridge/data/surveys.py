"""A table with the design of the survey that drew it."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array, Index
from pybridge.data.columns import Labels, column_length
from pybridge.data.derived import DerivedSource
from pybridge.data.parts import Source
from pybridge.data.sources import MemorySource
from pybridge.data.stages import LONELY, Draws, number_stages
from pybridge.errors import DataError, require_option
from pybridge.graph.names import Names, as_names
from pybridge.remedies import Option

WEIGHT, UNIT = "(survey weight)", "(sampling unit)"


@dataclass(frozen=True, eq=False)
class Survey:
    """A table with its sampling design, to pass as `data`. Errors are then design-based, by linearisation.

    Parameters
    ----------
    data : table, path, or list of imputed tables
        It is held in memory.
    weights : str, optional
        A column of sampling weights. By default they follow from `fpc`, or are equal.
    cluster : str or list of str, optional
        The ids of the sampling units, a column for each stage. An id counts within its stratum. By default, the rows.
    strata : str or list of str, optional
        The strata, a column for each of the first stages.
    fpc : str or list of str, optional
        For drawing without replacement: the units in the row's stratum of the population, or the share that was
        drawn. A column for each of the first stages.
    subset : str, optional
        A true/false column: the rows to analyse. Removing the others instead would lose a part of the design.
    lonely : {"fail", "adjust", "average", "remove", "certainty"}
        A stratum with one unit is an error, is compared with the mean of all units, gets the other strata's mean
        variance, or (the last two) adds no variance.
    drawn : str or list of str, optional
        If rows were removed already: the units that were drawn in the row's stratum, a column for each stage.

    Examples
    --------
    >>> import pybridge as pb
    >>> graph = pb.Graph("C -> A -> Y; C -> Y")
    >>> data = pb.simulate.linear_model(graph, seed=1).sample(600, seed=1)
    >>> data = data.assign(region=data.index % 5, town=data.index % 30, w=1 + data.index % 3)
    >>> pb.adjust(pb.Survey(data, weights="w", cluster="town", strata="region"), graph, "A", "Y").df
    23.0
    """

    data: Any
    _: KW_ONLY
    weights: str | None = None
    cluster: Names | None = None
    strata: Names | None = None
    fpc: Names | None = None
    subset: str | None = None
    lonely: str = "fail"
    drawn: Names | None = None

    def __post_init__(self) -> None:
        require_option("lonely", self.lonely, LONELY)
        for keyword in "weights", "subset":
            if not isinstance(getattr(self, keyword), str | None):
                raise DataError(Option(keyword), " takes the name of a column. Add the values to the table first.")
        stages = len(as_names(self.cluster, DataError)) or 1
        for keyword in "strata", "fpc", "drawn":
            if (count := len(as_names(getattr(self, keyword), DataError))) > stages:
                raise DataError(
                    Option(keyword),
                    f" takes a column for each stage, and names {count} for {stages}. Combine them into one column.",
                )

    def __repr__(self) -> str:
        named = (f"{key}={value!r}" for key, value in vars(self).items() if key != "data" and value is not None)
        return f"Survey(<{type(self.data).__name__}>, {', '.join(named)})"


def with_design(survey: Survey, table: Source) -> Source:
    """Return the rows to analyse, with their `sampling` and the columns `WEIGHT` and `UNIT`."""
    if not isinstance(table, MemorySource):
        raise DataError("A survey is held in memory, not streamed. Load the table first.")
    ids, strata, fpc, drawn = (
        as_names(x, DataError) for x in (survey.cluster, survey.strata, survey.fpc, survey.drawn)
    )
    named = [*ids, *strata, *fpc, *drawn, *filter(None, (survey.weights, survey.subset))]
    table.require(named)
    size = column_length(*table.first({(named or table.names)[0]: False}).values())
    if not size:
        raise DataError("The data have no rows to use: the survey, or this subset of it, is empty.")
    draws = [
        Draws(
            _codes(table, ids[k]) if ids else np.arange(size),
            _codes(table, strata[k]) if k < len(strata) else np.zeros(size, np.intp),
            _numbers(table, fpc[k]) if k < len(fpc) else None,
            _numbers(table, drawn[k]) if k < len(drawn) else None,
        )
        for k in range(len(ids) or 1)
    ]
    sampling, unit, chance = number_stages(draws, survey.lonely)
    weights = _numbers(table, survey.weights) if survey.weights else 1 / np.where(chance > 0, chance, 1)
    rows = np.flatnonzero(_truths(table, survey.subset)) if survey.subset else None
    if rows is not None:
        weights, unit = weights[rows], unit[rows]
    unit, used = pd.factorize(unit, sort=True)  # a sample numbers the clusters that it holds from 0
    source = DerivedSource(table, rows, {WEIGHT: weights, UNIT: unit})
    source.sampling = sampling._replace(stages=[stage._replace(unit=stage.unit[used]) for stage in sampling.stages])
    return source


def _require_complete(name: str, gaps: int) -> None:
    if gaps:
        raise DataError(f"The design's column {name!r} lacks {gaps:,} values. Fill them in, or remove those rows.")


def _codes(table: Source, name: str) -> Index:
    column = table.first({name: True})[name]
    assert isinstance(column, Labels)
    _require_complete(name, int((column.codes < 0).sum()))
    return column.codes.astype(np.intp)


def _numbers(table: Source, name: str) -> Array:
    column = table.first({name: False})[name]
    if isinstance(column, Labels):
        raise DataError(f"The design's column {name!r} does not hold numbers. Convert or correct it.")
    _require_complete(name, int(np.isnan(column).sum()))
    return np.asarray(column, float)


def _truths(table: Source, name: str) -> Array:
    column = table.first({name: True})[name]
    assert isinstance(column, Labels)
    if not set(column.levels) <= {0, 1}:
        raise DataError(f"The subset {name!r} must be a column of true and false, or of 1 and 0.")
    return np.array(column.levels, float)[_codes(table, name)]
