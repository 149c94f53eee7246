"""Sums of products of tables with named axes, planned before any table is filled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from opt_einsum.paths import greedy

from pybridge.arrays import Array
from pybridge.errors import DataError, listing
from pybridge.estimators.g_formula.autodiff import Computation
from pybridge.remedies import Call, Option, say

MAX_BYTES = 2 << 30
PATTERN = ""  # the axis of observed patterns; no variable has this name


class Table(NamedTuple):
    """The step of the computation that holds an array, and the names of its axes."""

    step: int
    axes: tuple[str, ...]


class Plan:
    """Adds operations on tables to a computation, and refuses once they need more than `MAX_BYTES`."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes, self.computation = sizes, Computation()
        self._bytes = 0

    def shape(self, axes: Sequence[str]) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in axes)

    def reserve(self, axes: Sequence[str]) -> tuple[str, ...]:
        """Count a table, with its derivative, against the limit."""
        cells = prod(self.shape(axes))
        self._bytes += 16 * cells
        if self._bytes > MAX_BYTES:
            raise DataError(
                f"Evaluating this formula needs {self._bytes >> 30:,} GiB or more, and the limit is {MAX_BYTES >> 30} "
                f"GiB: a table over {listing(filter(None, axes))} has {cells:,} cells. Merge levels, or give ",
                say(Call("estimate"), " ", Option("models"), " in place of cell frequencies."),
            )
        return tuple(axes)

    def reciprocal(self, table: Table) -> Table:
        def forward(values: Array) -> Array:
            return np.divide(1, values, out=np.zeros(values.shape), where=values > 1e-280)

        step = self.computation.add([table.step], forward, lambda slope, result, _: [-slope * result * result])
        return Table(step, self.reserve(table.axes))

    def contract(self, tables: Sequence[Table], over: Collection[str]) -> Table:
        """Multiply `tables` and sum over the axes `over`, two at a time in the order that opt_einsum finds."""
        left = list(tables)
        uses = Counter(axis for table in left for axis in table.axes)
        # Most tables have the pattern axis, so it says little about a good order.
        inputs = [frozenset(table.axes) - {PATTERN} for table in left]
        output = frozenset(uses).difference(over, [PATTERN])
        for positions in greedy(inputs, output, dict(self.sizes)) if len(left) > 2 else [range(len(left))]:
            pair = [left.pop(i) for i in sorted(positions, reverse=True)]
            mentioned = [axis for table in pair for axis in table.axes]
            uses.subtract(mentioned)
            kept = [axis for axis in dict.fromkeys(mentioned) if axis not in over or uses[axis]]
            kept.sort(key=PATTERN.__eq__)  # the long axis goes last, where numpy's inner loop runs
            uses.update(kept)
            left.append(self._multiply(pair, self.reserve(kept)))
        return left[0]

    def _multiply(self, tables: list[Table], kept: tuple[str, ...]) -> Table:
        number = {axis: i for i, axis in enumerate(dict.fromkeys(a for table in tables for a in table.axes))}
        axes = [[number[axis] for axis in table.axes] for table in tables]
        result = [number[axis] for axis in kept]

        def einsum(operands: Sequence[Array], inputs: Sequence[list[int]], output: list[int]) -> Array:
            arguments: list[Any] = [item for pair in zip(operands, inputs) for item in pair]
            return np.asarray(np.einsum(*arguments, output))

        def backward(slope: Array, _: Array, *values: Array) -> Iterator[Array]:
            for i, own in enumerate(axes):
                operands, inputs = [slope, *values[:i], *values[i + 1 :]], [result, *axes[:i], *axes[i + 1 :]]
                if not set(own) <= set().union(*inputs):  # ones bring back the axes that only this table has
                    operands, inputs = [*operands, np.ones(values[i].shape)], [*inputs, own]
                yield einsum(operands, inputs, own)

        steps = [table.step for table in tables]
        return Table(self.computation.add(steps, lambda *values: einsum(values, axes, result), backward), kept)
