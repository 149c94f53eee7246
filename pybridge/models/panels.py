"""Many least-squares regressions from one pass over the rows."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.data.covariance import Covariance
from pybridge.data.parts import Source
from pybridge.data.rows import Rows, take_rows
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.variables import Variable
from pybridge.errors import DataError, listing
from pybridge.identification.mpdag import Bucket
from pybridge.inference.group_sums import GroupSums
from pybridge.inference.jackknife import block_rows
from pybridge.models.absorbing import with_many_levels, within_levels
from pybridge.models.design import Design, with_intercept
from pybridge.models.least_squares import block, invert, require_rows
from pybridge.models.moments import Moments, resampled_covariance

_PANEL_WIDTH = 96


class Absorbed(NamedTuple):
    """A variable with many levels: its column in the rows, and each level's share and standardised means."""

    name: str
    column: int
    shares: Array
    means: Array


class Panel(NamedTuple):
    """Some columns of the design, standardised, with their covariance: within levels, if a variable is `absorbed`."""

    columns: list[int]
    place: dict[int, int]
    moments: Moments
    spread: Array
    correlation: Array
    far_from_zero: bool
    absorbed: Absorbed | None = None

    def levels(self, rows: Rows) -> Index | None:
        return None if self.absorbed is None else rows.values[:, self.absorbed.column].astype(np.intp)

    def standardise(self, x: Array, levels: Index | None) -> Array:
        """Return this panel's part of the design's columns, standardised, and centred within any `levels`."""
        own = x if len(self.columns) == x.shape[1] else x[:, self.columns]
        own = own - self.moments.origin - self.moments.offset if self.far_from_zero else own - self.moments.mean
        own *= 1 / self.spread
        if self.absorbed and levels is not None:
            own -= take_rows(self.absorbed.means, levels)
        return own

    def resampled(self, x: Array, levels: Index | None, weights: Array) -> Array:
        """The covariance of the standardised columns under each row of `weights`."""
        own = self.standardise(x, levels)
        if levels is None:
            return resampled_covariance(own, weights)
        return np.array([resampled_covariance(within_levels(own, levels, w), w[None])[0] for w in weights])


class Fit(NamedTuple):
    """A regression of standardised columns. `inputs` and `outputs` are of the design; `places`, both in the panel."""

    bucket: Bucket
    panel: int
    inputs: list[int]
    outputs: list[int]
    places: list[int]
    inverse: Array
    coefficients: Array
    variances: Array
    """Of each output's residuals."""
    parameters: int


class LinearData:
    """The moments of each of `groups` of variables, from rows, a `Sample` or a `Covariance`.

    Groups are packed into panels, and only moments within a panel are computed. So a long
    chain of small regressions costs its length, not its square. If the variables whose slopes are `wanted`
    are named, another with many levels is absorbed, one in each group.
    """

    def __init__(
        self,
        data: Source | Sample | Covariance,
        groups: Sequence[Sequence[str]],
        options: RowOptions,
        wanted: Container[str] | None = None,
    ) -> None:
        names = list(dict.fromkeys(name for group in groups for name in group))
        self.sample = (
            Sample(data, names, options) if isinstance(data, Source) else None if isinstance(data, Covariance) else data
        )
        variables = list(self.sample.variables.values() if self.sample else map(Variable, names))
        self._absorbed = set() if wanted is None else _to_absorb(variables, groups, wanted)
        self.design, packed = Design(variables, self._absorbed), _pack(groups, self._absorbed)
        layout = [sorted(self.design.columns(panel)) for panel in packed]
        if isinstance(data, Covariance):
            matrices = (data.matrix([names[c] for c in columns]) for columns in layout)
            moments, self.n = [Moments(1.0, np.zeros(len(m)), np.zeros(len(m)), m) for m in matrices], data.n
        elif self.sample:
            size = block_rows(self.sample, len(self.design.labels))
            moments, self.n = (
                self.sample.fold(partial(_panel_moments, self.design, layout), _merge, size),
                self.sample.n,
            )

        self._panels_of: dict[str, set[int]] = {name: set() for name in names}
        for i, panel in enumerate(packed):
            for name in panel:
                self._panels_of[name].add(i)
        self.panels: list[Panel] = []
        self.spread, self.mean = np.ones(len(self.design.labels)), np.zeros(len(self.design.labels))
        if self.n is not None:
            require_rows(self.n, 1, names[0])
        for columns, part in zip(layout, moments):
            spread = part.spread([self.design.labels[c] for c in columns])
            correlation = part.covariance / spread / spread[:, None]
            place, far = {c: i for i, c in enumerate(columns)}, bool((np.abs(part.origin) > 1e3 * spread).any())
            self.panels.append(Panel(columns, place, part, spread, correlation, far))
            self.spread[columns], self.mean[columns] = spread, part.mean
        if self.sample and self._absorbed:
            self._absorb(self.sample, packed)

    def _absorb(self, sample: Sample, packed: list[dict[str, None]]) -> None:
        """Take what lies between the levels out of the covariance of each panel with an absorbed variable."""
        for i, (panel, names) in enumerate(zip(self.panels, packed)):
            for name in self._absorbed.intersection(names):
                column = sample.column[name]
                sums = sample.fold(partial(_level_sums, self.design, panel, column), GroupSums.merge).table()
                means = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)
                shares = sums[:, 0] / sample.tally.weight
                within = panel.correlation - (means.T * shares) @ means
                self.panels[i] = panel._replace(correlation=within, absorbed=Absorbed(name, column, shares, means))

    def panel_of(self, names: Sequence[str]) -> int:
        """Return a panel that holds all of `names`, which must lie within one of the groups."""
        if len(self.panels) == 1:
            return 0
        found = set.intersection(*sorted((self._panels_of[name] for name in names), key=len))
        if self._absorbed and self._absorbed.isdisjoint(names):
            return min(i for i in found if self.panels[i].absorbed is None)
        return min(found)

    def fit(self, bucket: Bucket, correlations: Sequence[Array] | None = None) -> Fit:
        """Regress a bucket's members on its parents. `correlations` replaces each panel's, perhaps by a stack."""
        index = self.panel_of(bucket.members + bucket.parents)
        panel = self.panels[index]
        inputs, outputs = self.design.columns(bucket.parents), self.design.columns(bucket.members)
        parameters = len(inputs) + (int(np.count_nonzero(panel.absorbed.shares)) if panel.absorbed else 1)
        if self.n is not None:
            require_rows(self.n, parameters, bucket.members[0])
        correlation = panel.correlation if correlations is None else correlations[index]
        places, labels = [panel.place[c] for c in inputs + outputs], [self.design.labels[c] for c in inputs]
        both, width = block(correlation, places, places), len(inputs)
        if panel.absorbed and (flat := [a for j, a in enumerate(labels) if both[..., j, j].min() < 1e-12]):
            raise DataError(
                f"The columns {listing([*flat, panel.absorbed.name])} are collinear: {listing(flat)} does not vary "
                f"within any level of {panel.absorbed.name!r}, so their effects cannot be told apart. Remove one of "
                "them from the graph."
            )
        inverse, cross = invert(both[..., :width, :width], labels), both[..., :width, width:]
        coefficients = inverse @ cross
        variances = (both[..., width:, width:] - cross.swapaxes(-1, -2) @ coefficients).diagonal(0, -2, -1)
        if self.sample is None and variances.min() < -1e-8:
            involved = listing(bucket.members + bucket.parents)
            raise DataError(f"The covariance matrix of {involved} is not positive definite. Check its entries.")
        variances = np.maximum(variances, 1e-16)
        return Fit(bucket, index, inputs, outputs, places, inverse, coefficients, variances, parameters)

    def typical(self, name: str) -> tuple[float, float]:
        """The mean and the spread of a continuous variable."""
        column = self.design.span[name].start
        return float(self.mean[column]), float(self.spread[column])


def _to_absorb(variables: list[Variable], groups: Sequence[Sequence[str]], wanted: Container[str]) -> set[str]:
    chosen: set[str] = set()
    for name in (variable.name for variable in with_many_levels(variables)):
        if name not in wanted and all(chosen.isdisjoint(group) for group in groups if name in group):
            chosen.add(name)
    return chosen


def _pack(groups: Sequence[Sequence[str]], absorbed: set[str]) -> list[dict[str, None]]:
    """Groups share a panel only if they hold the same absorbed variable, or none."""
    if not absorbed and sum(map(len, groups)) <= _PANEL_WIDTH:
        return [dict.fromkeys(name for group in groups for name in group)]
    by_absorbed: dict[str, list[dict[str, None]]] = {}
    for group in groups:
        panels = by_absorbed.setdefault(min(absorbed.intersection(group), default="") if absorbed else "", [{}])
        new = [name for name in group if name not in panels[-1]]
        if new and panels[-1] and len(panels[-1]) + len(new) > max(_PANEL_WIDTH, 2 * len(group)):
            panels.append({})
        panels[-1].update(dict.fromkeys(group))
    return [panel for panels in by_absorbed.values() for panel in panels]


def _level_sums(design: Design, panel: Panel, column: int, rows: Rows) -> GroupSums:
    x = with_intercept(panel.standardise(design.expand(rows.values), None))
    return GroupSums(rows.values[:, column].astype(np.intp), x if rows.weights is None else x * rows.weights[:, None])


def _panel_moments(design: Design, layout: list[list[int]], rows: Rows) -> list[Moments]:
    x = design.expand(rows.values)
    return [Moments.of(x if len(columns) == x.shape[1] else x[:, columns], rows.weights) for columns in layout]


def _merge(left: list[Moments], right: list[Moments]) -> list[Moments]:
    return [a.merge(b) for a, b in zip(left, right)]
