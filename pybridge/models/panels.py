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
from pybridge.models.absorbing import Absorbed, with_many_levels, within_levels
from pybridge.models.design import MAX_LEVELS, Design, with_intercept
from pybridge.models.least_squares import block, invert, require_rows
from pybridge.models.moments import Moments, resampled_covariance

_PANEL_WIDTH = 96


class Panel(NamedTuple):
    """Some columns of the design, standardised, with their covariance: within levels, if a variable is `absorbed`."""

    columns: list[int]
    place: dict[int, int]
    moments: Moments
    spread: Array
    correlation: Array
    far_from_zero: bool
    absorbed: Absorbed | None = None

    def levels(self, rows: Rows) -> list[Index]:
        """The rows' levels of each absorbed variable."""
        return self.absorbed.levels(rows) if self.absorbed else []

    def standardise(self, x: Array, levels: Sequence[Index] = ()) -> Array:
        """Return this panel's part of the design's columns, standardised, and centred within any `levels`."""
        own = x if len(self.columns) == x.shape[1] else x[:, self.columns]
        own = own - self.moments.origin - self.moments.offset if self.far_from_zero else own - self.moments.mean
        own *= 1 / self.spread
        if self.absorbed and levels:
            own -= take_rows(self.absorbed.means, levels[0])
            if self.absorbed.crossed:
                own -= take_rows(self.absorbed.crossed.effects, levels[1])
        return own

    def resampled(self, x: Array, levels: Sequence[Index], weights: Array) -> Array:
        """The covariance of the standardised columns, within any `levels`, under each row of `weights`."""
        own = self.standardise(x, levels)
        if not levels:
            return resampled_covariance(own, weights)
        return np.array(
            [resampled_covariance(within_levels(own, levels[0], w, *levels[1:]), w[None])[0] for w in weights]
        )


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
    are named, others with many levels are absorbed: up to `most` in each group. Leaving out a cluster allows for one.
    """

    def __init__(
        self,
        data: Source | Sample | Covariance,
        groups: Sequence[Sequence[str]],
        options: RowOptions,
        wanted: Container[str] | None = None,
        most: int = 2,
    ) -> None:
        names = list(dict.fromkeys(name for group in groups for name in group))
        self.sample = (
            Sample(data, names, options) if isinstance(data, Source) else None if isinstance(data, Covariance) else data
        )
        variables = list(self.sample.variables.values() if self.sample else map(Variable, names))
        most = 1 if options.cluster else most
        self._absorbed = set() if wanted is None else _to_absorb(variables, groups, wanted, most)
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
            many = with_many_levels(sample.variables[name] for name in self._absorbed.intersection(names))
            if not many:
                continue
            columns, counts = [sample.column[v.name] for v in many], [len(v.levels) for v in many]
            found = sample.fold(partial(_level_sums, self.design, panel, columns, counts[-1]), _merge_sums)
            first, *others = (sums.table() / sample.tally.weight for sums in found)
            first = first[: counts[0]]
            absorbed = Absorbed(many[0].name, columns[0], first[:, 0], first[:, 1:] / np.maximum(first[:, :1], 1e-300))
            within = panel.correlation - first[:, 1:].T @ absorbed.means
            if others:
                cells = others[1][: counts[0] * counts[1], 0]
                cells = np.pad(cells, (0, counts[0] * counts[1] - len(cells))).reshape(counts)
                absorbed, explained = absorbed.crossed_with(many[1].name, columns[1], cells, others[0][: counts[1], 1:])
                within -= explained
            self.panels[i] = panel._replace(correlation=within, absorbed=absorbed)

    def panel_of(self, names: Sequence[str]) -> int:
        """Return a panel that holds all of `names`, which must lie within one of the groups."""
        if len(self.panels) == 1:
            return 0
        found = set.intersection(*sorted((self._panels_of[name] for name in names), key=len))
        if self._absorbed:
            own = self._absorbed.intersection(names)
            return min(i for i in found if own == set(a.names if (a := self.panels[i].absorbed) else ()))
        return min(found)

    def fit(self, bucket: Bucket, correlations: Sequence[Array] | None = None) -> Fit:
        """Regress a bucket's members on its parents. `correlations` replaces each panel's, perhaps by a stack."""
        index = self.panel_of(bucket.members + bucket.parents)
        panel = self.panels[index]
        inputs, outputs = self.design.columns(bucket.parents), self.design.columns(bucket.members)
        parameters = len(inputs) + (panel.absorbed.intercepts if panel.absorbed else 1)
        if self.n is not None:
            require_rows(self.n, parameters, bucket.members[0])
        correlation = panel.correlation if correlations is None else correlations[index]
        places, labels = [panel.place[c] for c in inputs + outputs], [self.design.labels[c] for c in inputs]
        both, width = block(correlation, places, places), len(inputs)
        if panel.absorbed and (flat := [a for j, a in enumerate(labels) if both[..., j, j].min() < 1e-12]):
            raise DataError(
                f"The columns {listing([*flat, *panel.absorbed.names])} are collinear: {listing(flat)} does not vary "
                f"within any level of {listing(panel.absorbed.names)}, so their effects cannot be told apart. Remove "
                "one of them from the graph."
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


def _to_absorb(
    variables: list[Variable], groups: Sequence[Sequence[str]], wanted: Container[str], most: int
) -> set[str]:
    chosen: set[str] = set()
    for variable in with_many_levels(v for v in variables if v.levels and v.name not in wanted):
        room = most if len(variable.levels) <= MAX_LEVELS else 1  # a second one costs the square of its levels
        if all(len(chosen.intersection(group)) < room for group in groups if variable.name in group):
            chosen.add(variable.name)
    return chosen


def _pack(groups: Sequence[Sequence[str]], absorbed: set[str]) -> list[dict[str, None]]:
    """Groups share a panel only if they hold the same absorbed variables."""
    if not absorbed and sum(map(len, groups)) <= _PANEL_WIDTH:
        return [dict.fromkeys(name for group in groups for name in group)]
    by_absorbed: dict[frozenset[str], list[dict[str, None]]] = {}
    for group in groups:
        panels = by_absorbed.setdefault(frozenset(absorbed.intersection(group) if absorbed else ()), [{}])
        new = [name for name in group if name not in panels[-1]]
        if new and panels[-1] and len(panels[-1]) + len(new) > max(_PANEL_WIDTH, 2 * len(group)):
            panels.append({})
        panels[-1].update(dict.fromkeys(group))
    return [panel for panels in by_absorbed.values() for panel in panels]


def _level_sums(design: Design, panel: Panel, columns: list[int], count: int, rows: Rows) -> list[GroupSums]:
    """Sums of 1 and the columns by each variable's levels; and of 1 by their pairs, the second having `count`."""
    x = with_intercept(panel.standardise(design.expand(rows.values)))
    x = x if rows.weights is None else x * rows.weights[:, None]
    levels = [rows.values[:, column].astype(np.intp) for column in columns]
    pairs = [GroupSums(levels[0] * count + second, x[:, :1]) for second in levels[1:]]
    return [*(GroupSums(own, x) for own in levels), *pairs]


def _merge_sums(left: list[GroupSums], right: list[GroupSums]) -> list[GroupSums]:
    return [*map(GroupSums.merge, left, right)]


def _panel_moments(design: Design, layout: list[list[int]], rows: Rows) -> list[Moments]:
    x = design.expand(rows.values)
    return [Moments.of(x if len(columns) == x.shape[1] else x[:, columns], rows.weights) for columns in layout]


def _merge(left: list[Moments], right: list[Moments]) -> list[Moments]:
    return [a.merge(b) for a, b in zip(left, right)]
