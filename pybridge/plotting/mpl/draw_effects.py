"""Estimates as pictures: a forest plot, allocation curves and a heat map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from pybridge.errors import QueryError
from pybridge.graph.colors import ESTIMATE_COLOR
from pybridge.plotting.layout.picture import label
from pybridge.plotting.mpl.canvas import AS_TEXT, new_axes

MAX_ROWS = 500
_GREY = "#BBBBBB"
Columns = Mapping[str, Any] | pd.DataFrame  # estimate, conf_low and conf_high


def _as_text_legend(ax: Axes, **keywords: Any) -> None:
    for text in ax.legend(frameon=False, **keywords).get_texts():
        text.update(AS_TEXT)


def forest(rows: Sequence[str], series: Mapping[str, Columns], title: str, scale: str, ax: Axes | None) -> Axes:
    """Draw a point and an interval for each row of each series. Ratios stand on a logarithmic axis."""
    if len(rows) > MAX_ROWS:
        raise QueryError(f"A forest plot holds at most {MAX_ROWS} rows, not {len(rows):,}. Plot some of them.")
    if ax is None:
        lines = max(len(series), *(row.count("\n") + 1 for row in rows), 1)
        longest = max((len(line) for row in rows for line in row.splitlines()), default=0)
        ax = new_axes(5 + 0.08 * longest, min(1.2 + (0.14 + 0.17 * lines) * len(rows), 60))
    handles = []
    for k, columns in enumerate(series.values()):
        y = np.arange(len(rows)) + 0.6 * ((k + 0.5) / len(series) - 0.5)
        color = ESTIMATE_COLOR if len(series) == 1 else f"C{k}"
        ax.hlines(y, columns["conf_low"], columns["conf_high"], colors=color)
        handles += ax.plot(columns["estimate"], y, "os^Dv"[k % 5], color=color, markersize=5)
    ax.axvline(0 if scale == "difference" else 1, color=_GREY, linewidth=1, zorder=0)
    if scale != "difference":
        _ratio_axis(ax)
    ax.set_yticks(range(len(rows)), rows, **AS_TEXT)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    has_intervals = any(np.isfinite(columns["conf_low"]).any() for columns in series.values())
    ax.set_xlabel(title + has_intervals * "\nwith 95% intervals", **AS_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    if len(series) > 1:
        _as_text_legend(ax, handles=handles, labels=list(series), loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _ratio_axis(ax: Axes) -> None:
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(
        MaxNLocator(6) if high < 6 * low else LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,))
    )
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def curves(table: pd.DataFrame, treatment: str, outcome: str, ax: Axes | None) -> Axes:
    """Draw each term against the allocation, with its band: side by side, or together on the axes given."""
    terms = list(dict.fromkeys(table["term"]))
    if ax is None:
        first = new_axes(1.2 + 2.4 * len(terms), 3.2, columns=len(terms))
        panels = first.figure.axes
    else:
        panels = [ax] * len(terms)
    for k, (term, panel) in enumerate(zip(terms, panels)):
        rows = table[table["term"] == term].sort_values("allocation")
        color = ESTIMATE_COLOR if ax is None else f"C{k}"
        panel.plot(rows["allocation"], rows["estimate"], "o-", color=color, markersize=3, label=term)
        panel.fill_between(rows["allocation"], rows["conf_low"], rows["conf_high"], color=color, alpha=0.2, lw=0)
        if term != "mean":
            panel.axhline(0, color=_GREY, linewidth=1, zorder=0)
        if ax is None:
            panel.set_title(term, **AS_TEXT)
        panel.set_xlabel("allocation")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(f"{treatment} on {outcome}\nwith 95% bands", **AS_TEXT)
    if ax is not None:
        _as_text_legend(ax)
    return panels[0]


def heat_map(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw treatments down and outcomes across. A pair that is not identified is grey."""
    terms = table["term"].fillna(table["treatment"]) if "term" in table else table["treatment"]
    (row_of, rows), outcomes = pd.factorize(terms), set(table["outcome"])
    columns = pd.Index([v for v in dict.fromkeys([*table["treatment"], *table["outcome"]]) if v in outcomes])
    cells = row_of, columns.get_indexer(pd.Index(table["outcome"]))
    effects, unknown = np.full((2, len(rows), len(columns)), np.nan)
    effects[cells] = table["estimate"].to_numpy(float, na_value=np.nan)
    unknown[cells] = np.where(np.isnan(effects[cells]), 1, np.nan)
    size = max(len(rows), len(columns))
    cell = min(0.5, max(0.2, 8 / size), 24 / size)  # inches
    if ax is None:
        margin = 0.08 * max(len(label(str(name))) for name in [*rows, *columns])
        ax = new_axes(2.4 + margin + cell * len(columns), max(1.3 + margin + cell * len(rows), 2.5), "compressed")

    # A few huge effects would bleach the rest, so the scale ends at a high quantile.
    sizes = np.abs(effects[np.isfinite(effects) & (effects != 0)])
    limit = float(np.quantile(sizes, 0.95, method="higher")) if sizes.size else 1.0
    ax.imshow(unknown, cmap=ListedColormap([_GREY]), interpolation="nearest")
    image = ax.imshow(effects, colormaps["RdBu_r"], CenteredNorm(halfrange=limit), interpolation="nearest")
    extend = "both" if (sizes > limit).any() else "neither"
    ax.figure.colorbar(image, ax=ax, label="total effect", shrink=0.8, extend=extend)
    if size <= 16:
        for i, j in np.argwhere(np.isfinite(effects) & (effects != 0)):
            value = effects[i, j]
            shown = f"{value:.0f}" if 10 <= abs(value) < 1e4 else f"{value:.2g}"
            ax.text(
                j, i, shown, ha="center", va="center", size=7, color="white" if abs(value) > 0.6 * limit else "black"
            )
    step = -(-size // 200)
    look = {"fontsize": min(10, 60 * cell * step), **AS_TEXT}
    ax.set_yticks(range(0, len(rows), step), [label(str(v)) for v in rows[::step]], **look)
    ax.set_xticks(range(0, len(columns), step), [label(str(v)) for v in columns[::step]], rotation=90, **look)
    ax.set(xlabel="outcome", ylabel="treatment")
    if np.isfinite(unknown).any():
        key = Patch(facecolor=_GREY, label="not identified")
        ax.legend(handles=[key], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    return ax
