"""The line of one edge, kept clear of the nodes' boxes. A point is a complex number."""

from __future__ import annotations

import cmath
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

Clear = Callable[[complex, complex], bool]
_ROUNDING = 1.6  # how far from a corner its curve may start
_HEAD = complex(0.62, 0.23)  # an arrowhead's length and half its width
_RADIUS = 0.24  # of a circle mark


class Box(NamedTuple):
    centre: complex
    width: float
    height: float

    def overlap(self, start: complex, end: complex, margin: float) -> tuple[float, float] | None:
        """The shares of the way from `start` to `end` at which a line enters and leaves this box."""
        enter, leave, offset, step = 0.0, 1.0, start - self.centre, end - start
        for at, speed, size in (offset.real, step.real, self.width), (offset.imag, step.imag, self.height):
            half = size / 2 + margin
            if speed:
                low, high = sorted(((-half - at) / speed, (half - at) / speed))
                enter, leave = max(enter, low), min(leave, high)
            elif abs(at) > half:
                return None
        return (enter, leave) if enter <= leave else None


def straightened(points: Sequence[complex], clear: Clear) -> list[complex]:
    """Drop the corners that a clear line can skip."""
    if clear(points[0], points[-1]):
        return [points[0], points[-1]]
    kept = [points[0]]
    for point, following in pairwise(points[1:]):
        if not clear(kept[-1], following):
            kept.append(point)
    return [*kept, points[-1]]


def rounded(points: Sequence[complex], clear: Clear) -> list[complex]:
    """Replace each corner by the widest curve that stays clear."""
    line = [points[0]]
    for before, corner, after in zip(points, points[1:], points[2:]):
        curve = [corner]
        for reach in 8 * _ROUNDING, _ROUNDING, _ROUNDING / 3:
            start, end = (corner + (p - corner) * min(0.5, reach / abs(p - corner)) for p in (before, after))
            trial = _bezier(start, corner, end, 6)
            if all(clear(a, b) for a, b in pairwise(trial)):
                curve = trial
                break
        line += curve
    return [*line, points[-1]]


def arc(start: complex, end: complex, clear: Clear) -> list[complex] | None:
    """Return a clear arc to either side of the straight line, if there is one."""
    length = abs(end - start)
    for bulge in 1, -1, 0.55, -0.55:
        control = (start + end) / 2 + 1j * (end - start) / length * bulge * min(1.4 + length / 4, 5)
        curve = _bezier(start, control, end, 16)
        if all(clear(a, b) for a, b in pairwise(curve)):
            return curve
    return None


def leaving(points: Sequence[complex], box: Box) -> list[complex]:
    """Cut off the start of a line, up to where it leaves `box`."""
    for i, (a, b) in enumerate(pairwise(points)):
        if (shares := box.overlap(a, b, 0.12)) and shares[1] < 1:
            return [a + (b - a) * shares[1], *points[i + 1 :]]
    return list(points)


def with_head(points: Sequence[complex]) -> tuple[list[complex], list[complex]]:
    """Return a line that starts at the base of an arrowhead, and the head's corners, tip first."""
    tip = points[0]
    i = next((i for i, point in enumerate(points) if abs(point - tip) > _HEAD.real), len(points) - 1)
    back = (points[i] - tip) / abs(points[i] - tip)
    return [tip + back * _HEAD.real, *points[i:]], [tip, tip + back * _HEAD, tip + back * _HEAD.conjugate()]


def with_circle(points: Sequence[complex]) -> tuple[list[complex], list[complex]]:
    """Return a line that starts at the far side of a circle mark, and that circle as a closed line."""
    tip = points[0]
    i = next((i for i, point in enumerate(points) if abs(point - tip) > 2 * _RADIUS), len(points) - 1)
    back = (points[i] - tip) / abs(points[i] - tip) * _RADIUS
    return [tip + 2 * back, *points[i:]], [tip + back + back * cmath.exp(2j * cmath.pi * k / 20) for k in range(21)]


def _bezier(start: complex, control: complex, end: complex, steps: int) -> list[complex]:
    shares = (i / steps for i in range(steps + 1))
    return [(1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end for t in shares]
