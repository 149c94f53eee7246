"""Any chart, drawn."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from pybridge.plotting.charts import Axis, Chart, Layer, Panel, Tiles, series_color
from pybridge.plotting.mpl.canvas import AS_TEXT, new_axes

_MOST_TICKS = 500


def draw_chart(chart: Chart, ax: Axes | None) -> Axes:
    """Draw on a new figure and return its first axes, or draw all panels together on `ax`."""
    if ax is None:
        ax = new_axes(chart.width, chart.height, "compressed", len(chart.panels))
        for panel, axes in zip(chart.panels, ax.figure.axes):
            _draw_panel(panel, axes)
    else:
        _draw_panel(chart.panels[0] if len(chart.panels) == 1 else _overlaid(chart), ax)
    return ax


def _overlaid(chart: Chart) -> Panel:
    """One panel, in which colours tell the chart's panels apart."""
    layers = [
        replace(layer, color=series_color(k), legend=panel.title)
        if isinstance(layer, Layer) and layer.kind != "rules"
        else layer
        for k, panel in enumerate(chart.panels)
        for layer in panel.layers
    ]
    return replace(chart.panels[0], layers=layers, title="")


def _draw_panel(panel: Panel, ax: Axes) -> None:
    marks = [layer for layer in panel.layers if isinstance(layer, Layer)]
    keys = {layer.legend: _draw_tiles(layer, ax) for layer in panel.layers if isinstance(layer, Tiles)}
    xs, ys = (
        np.concatenate([[], *(getattr(layer, key) for layer in marks for key in (name, name + "2"))]) for name in "xy"
    )
    _set_axis(panel.x, ax, "x", xs)
    _set_axis(panel.y, ax, "y", ys)
    keys |= {layer.legend: _draw_layer(layer, ax) for layer in marks}
    if panel.title:
        ax.set_title(panel.title, **AS_TEXT)
    if len(marks) == len(panel.layers):
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines["left"].set_visible(panel.y.visible and not panel.y.categories)
    if entries := {name: key for name, key in keys.items() if name and key}:
        place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        legend = ax.legend(entries.values(), entries, ncols=min(len(entries), 3), frameon=False, **place)
        for text in legend.get_texts():
            text.update(AS_TEXT)


def _set_axis(axis: Axis, ax: Axes, name: str, values: Any) -> None:
    """Label and scale the axis `name`, and give it room for the finite `values`."""
    drawn = getattr(ax, f"{name}axis")
    drawn.set_label_text(axis.label, **AS_TEXT)
    drawn.set_visible(axis.visible)
    ax.spines["bottom" if name == "x" else "left"].set_visible(axis.visible)
    if count := len(axis.categories):
        step = -(-count // _MOST_TICKS)
        inches = (ax.bbox.width if name == "x" else ax.bbox.height) / ax.figure.dpi
        look = {"fontsize": min(10, 72 * inches * step / count), "rotation": 90 * (name == "x"), **AS_TEXT}
        drawn.set_ticks(range(0, count, step), axis.categories[::step], **look)
        drawn.set_tick_params(length=0)
        ax.set(**{f"{name}lim": (-0.5, count - 0.5) if name == "x" else (count - 0.5, -0.5)})
        return
    if axis.log:
        ax.set(**{f"{name}scale": "log"})
    values = values[np.isfinite(values) & ((values > 0) | (not axis.log))]
    ax.update_datalim(np.column_stack([values, values]), updatex=name == "x", updatey=name == "y")
    ax.autoscale_view(scalex=name == "x", scaley=name == "y")
    if axis.log:
        low, high = getattr(ax, f"get_{name}lim")()
        steps = (1, 2, 5) if high < 500 * low else (1,)
        drawn.set_major_locator(MaxNLocator(6) if high < 6 * low else LogLocator(subs=steps))
        drawn.set_major_formatter(StrMethodFormatter("{x:g}"))
        drawn.set_minor_formatter(NullFormatter())


def _finite(values: Any, limits: tuple[float, float]) -> Any:
    return np.nan_to_num(np.asarray(values, float), nan=np.nan, neginf=min(limits), posinf=max(limits))


def _draw_layer(layer: Layer, ax: Axes) -> Artist:
    """Draw a layer, and return its key for the legend."""
    x, x2 = (_finite(values, ax.get_xlim()) for values in (layer.x, layer.x2))
    y, y2 = (_finite(values, ax.get_ylim()) for values in (layer.y, layer.y2))
    look: dict[str, Any] = {"color": layer.color, "alpha": layer.opacity}
    stroke = {**look, "linewidth": 1.5 * layer.size}
    match layer.kind:
        case "points":
            return ax.plot(x, y, "os^D"[layer.shape % 4], markersize=5 * layer.size, **look)[0]
        case "line":
            ax.plot(x, y, **stroke)
        case "segments":
            ends: Any = np.column_stack([x, y, x2, y2]).reshape(-1, 2, 2)
            ax.add_collection(LineCollection(ends, **stroke), autolim=False)
        case "bars":
            corners: Any = np.column_stack([x, y, x2, y, x2, y2, x, y2]).reshape(-1, 4, 2)
            ax.add_collection(PolyCollection(corners, linewidth=0, **look), autolim=False)
        case "band":
            ax.fill_between(x, y, y2, linewidth=0, **look)
        case "labels":
            for at_x, at_y, text in zip(x, y, layer.text):
                ax.text(at_x, at_y, text, ha="center", va="center", size=10 * layer.size, **look, **AS_TEXT)
        case "rules":
            for rule, places in (ax.axvline, x), (ax.axhline, y):
                for place in places:
                    rule(place, linewidth=layer.size, zorder=0, **look)
    return Patch(linewidth=0, **look) if layer.kind in ("bars", "band") else Line2D([], [], **stroke)


def _draw_tiles(tiles: Tiles, ax: Axes) -> Artist | None:
    is_scale = len(tiles.colors) > 1
    colors = LinearSegmentedColormap.from_list("", list(tiles.colors) * (1 if is_scale else 2))
    image = ax.imshow(tiles.values, colors, Normalize(*tiles.limits), interpolation="nearest")
    if not is_scale:
        return Patch(facecolor=tiles.colors[0])
    beyond = (tiles.values < tiles.limits[0]) | (tiles.values > tiles.limits[1])
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.8, extend="both" if beyond.any() else "neither")
    bar.set_label(tiles.legend, **AS_TEXT)
    return None
