"""An estimate as a short table, for a terminal and for a notebook."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from pybridge.graph.names import quoted
from pybridge.remedies import Interface, say, spelt

_SCALES = {
    "difference": "Effect",
    "ratio": "Ratio of means for the effect",
    "odds_ratio": "Odds ratio for the effect",
}


class Report(NamedTuple):
    title: str
    table: list[list[str]]
    notes: list[str]


def number(value: float) -> str:
    """Write a number with four decimals, or in scientific notation if that would hide it."""
    if math.isnan(value):
        return "-"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e7 else f"{value:.3e}"


def report(
    method: str,
    treatment: Sequence[str],
    outcome: str,
    scale: str,
    n: float | None,
    columns: Mapping[str, Any],
    diagnostics: Mapping[str, Any],
) -> Report:
    """Lay out an estimate. The diagnostics' `notes` and `warnings` are printed below it."""
    title = f"{_SCALES[scale]} of {', '.join(map(quoted, treatment))} on {quoted(outcome)}, by {method}"
    table = [["term", "estimate", "std. error", "95% interval", "p-value"]]
    keys = "term", "estimate", "std_error", "conf_low", "conf_high", "p_value"
    for term, estimate, error, low, high, p in zip(*(columns[key] for key in keys)):
        interval = "-" if math.isnan(low) else f"[{number(low)}, {number(high)}]"
        p_value = "-" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"
        table.append([term if term.isprintable() else quoted(term), number(estimate), number(error), interval, p_value])

    facts = [] if n is None else [f"n = {n:,.0f}"]
    if dropped := diagnostics.get("dropped_rows"):
        facts.append(f"{dropped:,} row{'s' * (dropped > 1)} with missing values dropped")
    facts += [f"{key}: {diagnostics[key]}" for key in ("errors", "weights", "columns") if diagnostics.get(key)]
    notes = ["; ".join(facts)] if facts else []
    by_kind: dict[str, list[str]] = {}
    for name, description in diagnostics.get("variables", {}).items():
        by_kind.setdefault(description.partition(":")[0], []).append(quoted(name))
    if by_kind:
        shown = {
            kind: ", ".join(names if len(names) <= 10 else [*names[:10], "..."]) for kind, names in by_kind.items()
        }
        notes.append("; ".join(f"{kind}: {names}" for kind, names in shown.items()))
    notes += diagnostics.get("notes", [])
    notes += [say("Warning: ", warning) for warning in diagnostics.get("warnings", [])]
    return Report(title, table, notes)


def text(report: Report, interface: Interface) -> str:
    widths = [max(map(len, column)) for column in zip(*report.table)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:]))])
        for row in report.table
    ]
    return "\n".join([report.title, "", *lines, "", *(spelt(note, interface) for note in report.notes)]).rstrip()


def html(report: Report) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in report.table[1:])
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(report.title)}</b></p>'
        f"<table><thead>{row(report.table[0], 'th')}</thead><tbody>{body}</tbody></table>"
        f"<p><small>{'<br>'.join(map(escape, report.notes))}</small></p></div>"
    )
