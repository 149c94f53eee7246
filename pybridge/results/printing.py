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
    question: str
    table: list[list[str]]
    notes: list[str]


def number(value: float, error: float = math.nan) -> str:
    """Write a number as far as the third digit of its `error`, or the second of a small one; else to four decimals."""
    if math.isnan(value):
        return "-"
    if not 0 < error < math.inf:
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e7 else f"{value:.3e}"
    place = math.floor(math.log10(error))
    if place < -7 or max(error, abs(value)) >= 1e12:
        return number(value)
    decimals = max(2 - place, 0) if place >= -2 else 1 - place
    return f"{value:z.{decimals}f}"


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
    errors = [error for error in columns["std_error"] if 0 < error < math.inf]
    alike = bool(errors) and max(errors) < 30 * min(errors)  # then all rows get the same decimals
    for term, estimate, error, low, high, p in zip(*(columns[key] for key in keys)):
        unit = min(errors) if alike else error
        interval = "-" if math.isnan(low) else f"[{number(low, unit)}, {number(high, unit)}]"
        label = term if term.isprintable() else quoted(term)
        table.append([label, number(estimate, unit), number(error, unit), interval, _p_value(p)])
    if sizes := diagnostics.get("subgroup_n"):
        table = [[*row, size] for row, size in zip(table, ["n", *(f"{size:,}" for size in sizes.values())])]

    facts = [] if n is None else [f"n = {n:,.0f}"]
    if facts and sizes:
        facts[0] += " in all"
    if diagnostics.get("adjusted_for") and "effective_n" in diagnostics:
        facts.append(f"effective n = {diagnostics['effective_n']:,.0f}")
    if dropped := diagnostics.get("dropped_rows"):
        facts.append(f"{dropped:,} row{'s' * (dropped > 1)} with missing values dropped")
    facts += [f"{key}: {diagnostics[key]}" for key in ("errors", "weights", "columns") if diagnostics.get(key)]
    notes = ["; ".join(facts)] if facts else []
    if not math.isnan(p := diagnostics.get("heterogeneity_p", math.nan)):
        notes.insert(0, f"Test that the effect is the same in all groups: p {'< 0.0001' if p < 1e-4 else f'= {p:.4f}'}")
    if "adjusted_for" in diagnostics:
        notes.append(f"adjusted for: {_names([*map(quoted, diagnostics['adjusted_for'])]) or 'nothing'}")
    by_kind: dict[str, list[str]] = {}
    for name, description in diagnostics.get("variables", {}).items():
        by_kind.setdefault(description.partition(":")[0], []).append(quoted(name))
    if by_kind:
        notes.append("; ".join(f"{kind}: {_names(names)}" for kind, names in by_kind.items()))
    notes += diagnostics.get("notes", [])
    notes += [say("Warning: ", warning) for warning in diagnostics.get("warnings", [])]
    question = diagnostics.get("question", "")
    return Report(title, question if question.isprintable() else quoted(question), table, notes)


def _p_value(p: float) -> str:
    return "-" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def _names(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:10], f"and {len(names) - 10:,} more"])


def text(report: Report, interface: Interface) -> str:
    widths = [max(map(len, column)) for column in zip(*report.table)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:]))])
        for row in report.table
    ]
    heading = filter(None, [report.title, report.question])
    return "\n".join([*heading, "", *lines, "", *(spelt(note, interface) for note in report.notes)]).rstrip()


def html(report: Report) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in report.table[1:])
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(report.title)}</b>'
        f"{'<br>' * bool(report.question)}{escape(report.question)}</p>"
        f"<table><thead>{row(report.table[0], 'th')}</thead><tbody>{body}</tbody></table>"
        f"<p><small>{'<br>'.join(map(escape, report.notes))}</small></p></div>"
    )
