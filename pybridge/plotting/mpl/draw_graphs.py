"""A graph's layout, drawn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from pybridge.plotting.mpl.canvas import AS_TEXT, new_axes

_FONT_POINTS = 11
_LONGEST_SIDE = 40 * 72  # points; beyond it the whole picture shrinks
_LEGEND_ROW = 1.7


class _Label(Text):
    """Text that is one data unit high, so that it fits its box at any size of the axes."""

    def draw(self, renderer: Any) -> None:
        (_, bottom), (_, top) = self.get_transform().transform([(0, 0), (0, 1)])
        self.set_fontsize(abs(top - bottom) / renderer.points_to_pixels(1))
        super().draw(renderer)


def text_width() -> Callable[[str], float]:
    """Return a function that measures text in units of the font size."""
    font = FontProperties(size=_FONT_POINTS)
    return lambda text: text_to_path.get_text_width_height_descent(text, font, False)[0] / _FONT_POINTS


def draw_graph(picture: dict[str, Any], ax: Axes | None) -> Axes:
    """Draw what `layout` returned."""
    entries, nodes, edges = picture["legend"], picture["nodes"], picture["edges"]
    entry_width = max((0.52 * len(entry["label"]) + 4 for entry in entries), default=1)
    width = max(picture["width"], entry_width * min(len(entries), 2))
    columns = int(width / entry_width + 1e-9)
    foot = _LEGEND_ROW * -(-len(entries) // columns) + 0.5
    height = picture["height"] + foot
    unit = min(_FONT_POINTS, _LONGEST_SIDE / max(width, height))
    if ax is None:
        ax = new_axes(width * unit / 72, height * unit / 72, layout=None)
        ax.set_position((0, 0, 1, 1))
    left = (picture["width"] - width) / 2
    ax.set(xlim=(left, left + width), ylim=(-foot, picture["height"]), aspect="equal")
    ax.set_axis_off()

    thickness = max(unit / _FONT_POINTS, 0.3)
    lines = LineCollection(
        [list(zip(edge["x"], edge["y"])) for edge in edges],
        colors=[edge["color"] for edge in edges],
        linewidths=[edge["line_width"] * thickness for edge in edges],
        linestyles=[_dashes(edge) for edge in edges] or "-",
    )
    heads = [(list(zip(head["x"], head["y"])), edge["color"]) for edge in edges for head in edge["heads"]]
    tips = PolyCollection([corners for corners, _ in heads], facecolors=[color for _, color in heads], linewidths=0)
    boxes = PatchCollection([_box(node, thickness) for node in nodes], match_original=bool(nodes))
    rings = [(list(zip(ring["x"], ring["y"])), edge["color"]) for edge in edges for ring in edge["circles"]]
    circles = LineCollection([ring for ring, _ in rings], colors=[color for _, color in rings], linewidths=thickness)
    for collection in lines, tips, boxes, *[circles] * bool(rings):
        ax.add_collection(collection, autolim=False)
    for node in nodes:
        ax.add_artist(
            _Label(node["x"], node["y"], node["label"], color="black", va="center_baseline", ha="center", **AS_TEXT)
        )
    if entries:
        ax.legend(
            handles=[_key(entry) for entry in entries],
            loc="lower center",
            ncols=columns,
            frameon=False,
            fontsize=0.9 * _FONT_POINTS,
            borderaxespad=0.2,
            columnspacing=1.2,
        )
    return ax


def _dashes(style: dict[str, Any]) -> Any:
    return "--" if style["dashed"] else "-"


def _box(node: dict[str, Any], thickness: float) -> Patch:
    corner = node["x"] - node["width"] / 2, node["y"] - node["height"] / 2
    look = {"facecolor": node["fill"], "edgecolor": node["color"], "linestyle": _dashes(node)}
    shape = "round,pad=0,rounding_size=0.45"
    return FancyBboxPatch(corner, node["width"], node["height"], shape, lw=node["line_width"] * thickness, **look)


def _key(entry: dict[str, Any]) -> Artist:
    look = {"label": entry["label"], "linestyle": _dashes(entry), "linewidth": entry["line_width"]}
    if "fill" in entry:
        return Patch(facecolor=entry["fill"], edgecolor=entry["color"], **look)
    return Line2D([], [], color=entry["color"], **look)
