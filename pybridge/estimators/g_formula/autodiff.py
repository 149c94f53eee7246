"""A record of array operations that can be run forward for values and backward for derivatives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pybridge.arrays import Array


class _Step(NamedTuple):
    inputs: Sequence[int]
    forward: Callable[..., Array]
    backward: Callable[..., Iterable[Array]]


class Computation:
    """Steps are known by their numbers."""

    def __init__(self) -> None:
        self._steps: list[_Step | None] = []
        self.values: list[Array] = []

    def leaf(self) -> int:
        """Add a value that `run` will be given."""
        self._steps.append(None)
        return len(self._steps) - 1

    def add(
        self, inputs: Sequence[int], forward: Callable[..., Array], backward: Callable[..., Iterable[Array]]
    ) -> int:
        """Add `forward(*inputs)`. `backward(slope, result, *inputs)` passes a derivative on to each input."""
        self._steps.append(_Step(inputs, forward, backward))
        return len(self._steps) - 1

    def run(self, leaves: Mapping[int, Array]) -> None:
        values = self.values
        values.clear()
        for i, step in enumerate(self._steps):
            values.append(leaves[i] if step is None else step.forward(*(values[j] for j in step.inputs)))

    def gradient(self, result: int, slope: Array) -> dict[int, Array]:
        """Return the derivative of `(slope * values[result]).sum()` for each leaf that it depends on."""
        slopes = {result: slope}
        for i in range(result, -1, -1):
            if i in slopes and (step := self._steps[i]):
                passed = step.backward(slopes.pop(i), self.values[i], *(self.values[j] for j in step.inputs))
                for j, share in zip(step.inputs, passed):
                    slopes[j] = slopes[j] + share if j in slopes else share
        return slopes
