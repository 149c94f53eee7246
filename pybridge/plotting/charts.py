"""A chart as plain data. matplotlib and R each draw any chart, and know nothing of particular plots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pybridge.graph.colors import ESTIMATE_COLOR

GREY = "#BBBBBB"
_COLORS = ESTIMATE_COLOR, "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"


def series_color(number: int) -> str:
    return _COLORS[number % len(_COLORS)]


@dataclass(frozen=True)
class Layer:
    """Marks of one kind and colour. Coordinates are one-dimensional and equally long, and NaN is not drawn.

    points, line: at x, y.
    segments, bars: from x, y to x2, y2, which are a bar's opposite corners. An infinite end runs to the edge.
    band: between y and y2, along x.
    labels: `text` centred at x, y.
    rules: lines across the panel, upright at each x and level at each y.
    """

    kind: Literal["points", "line", "segments", "bars", "band", "labels", "rules"]
    x: Any = ()
    y: Any = ()
    x2: Any = ()
    y2: Any = ()
    text: Sequence[str] = ()
    color: str = ESTIMATE_COLOR
    opacity: float = 1.0
    size: float = 1.0  # times the usual size of a point, a line or a letter
    shape: int = 0  # of points: a circle, a square, a triangle, a diamond, and round again
    legend: str = ""  # the layer's entry in the legend, if it has one


@dataclass(frozen=True)
class Tiles:
    """A matrix as square cells, with values[i, j] at x = j, y = i. NaN is not drawn.

    `colors` spread evenly between the `limits`, on a scale titled `legend`. A single colour is a plain entry.
    """

    values: Any
    colors: Sequence[str]
    limits: tuple[float, float] = (0.0, 1.0)
    legend: str = ""
    kind: Literal["tiles"] = "tiles"


@dataclass(frozen=True)
class Axis:
    """An axis of numbers, or of `categories` at 0, 1, ..., which run rightwards or downwards."""

    label: str = ""
    categories: Sequence[str] = ()
    log: bool = False
    visible: bool = True


@dataclass(frozen=True)
class Panel:
    layers: Sequence[Layer | Tiles]
    x: Axis
    y: Axis
    title: str = ""


@dataclass(frozen=True)
class Chart:
    """Panels side by side. The size, in inches, is for a new figure."""

    panels: Sequence[Panel]
    width: float = 6.0
    height: float = 4.0
