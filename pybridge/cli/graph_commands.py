"""The commands `possible-effects`, `total-effects`, `adjustment-set` and `check-graph`."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pybridge as pb
from pybridge.cli.options import add_command, add_names, add_roles, graph_of, row_keywords
from pybridge.graph.names import quoted
from pybridge.remedies import spelt

if TYPE_CHECKING:
    import pandas as pd

    from pybridge.cli.options import Commands

_MISFITS_SHOWN = 10


@dataclass(frozen=True)
class _Answer:
    """A result with its own words for the terminal."""

    text: str
    content: Any

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> Any:
        return self.content


def register(commands: Commands) -> None:
    parser = add_command(commands, "possible-effects", possible_effects)
    add_roles(parser)
    _add_errors(parser)
    parser.add_argument("--limit", type=int, default=argparse.SUPPRESS, help="the most rows to allow")

    parser = add_command(commands, "total-effects", total_effects)
    add_names(parser, "-t", "--treatment", help="by default, every node")
    add_names(parser, "-o", "--outcome", help="by default, every node")
    _add_errors(parser)

    parser = add_command(commands, "adjustment-set", adjustment_set, data=False)
    add_roles(parser)
    parser.add_argument("--minimal", action="store_true", help="list the minimal valid sets")
    add_names(parser, "--exclude", help="list the minimal sets without this node")
    parser.add_argument("--limit", type=int, default=100, help="the most minimal sets to list")
    parser.add_argument("--check", nargs="*", action="extend", metavar="NAME", help="say whether this set is valid")

    parser = add_command(commands, "check-graph", check_graph)
    parser.add_argument("--alpha", type=float, default=0.05, help="the chance of any false rejection")
    add_names(parser, "--among", help="test only the pairs of these nodes")
    add_names(parser, "-t", "--treatment", help="say which rejections could change this treatment's effect")
    add_names(parser, "-o", "--outcome", help="the outcome of that effect")


def possible_effects(options: argparse.Namespace) -> _Answer:
    """List the effects that a partly known graph leaves possible, with the directions that each assumes."""
    keywords = row_keywords(options) | ({"limit": options.limit} if "limit" in options else {})
    graph = graph_of(options)
    return _table(
        pb.possible_effects(options.data, graph, options.treatment, options.outcome, options.se, **keywords), options
    )


def total_effects(options: argparse.Namespace) -> _Answer:
    """Estimate the effect of each node on each other one."""
    graph, keywords = graph_of(options), row_keywords(options)
    return _table(
        pb.total_effects(options.data, graph, options.treatment, options.outcome, options.se, **keywords), options
    )


def adjustment_set(options: argparse.Namespace) -> _Answer:
    """Find the optimal adjustment set, list the minimal ones, or check one."""
    question = graph_of(options), options.treatment, options.outcome
    pb.identify(*question).require()
    if options.check is not None:
        valid = pb.is_adjustment_set(*question, options.check)
        text = f"{_set_text(options.check)} is {'a' if valid else 'not a'} valid adjustment set."
        return _Answer(text, {"identified": True, "nodes": options.check, "valid": valid})
    none = "The effect is identified, but no adjustment set{} is valid. Use pybridge estimate."
    if options.minimal or options.exclude:
        sets = pb.adjustment_sets(*question, options.exclude, options.limit)
        lines = [*map(_set_text, sets), *["There may be more. Raise --limit."] * (len(sets) == options.limit)]
        text = "\n".join(lines) or none.format(" without the excluded nodes" if options.exclude else "")
        return _Answer(text, {"identified": True, "adjustment_sets": sets})
    best = pb.adjustment_set(*question)
    return _Answer(none.format("") if best is None else _set_text(best), {"identified": True, "adjustment_set": best})


def check_graph(options: argparse.Namespace) -> _Answer:
    """Test the independences that the graph implies, and list the worst misfits."""
    keywords = row_keywords(options) | {key: getattr(options, key) for key in ("among", "treatment", "outcome")}
    frame = pb.check_graph(options.data, graph_of(options), options.alpha, **keywords)
    if options.json:
        return _table(frame, options)
    if frame.empty:
        return _Answer("The graph implies no independence that can be tested.", [])
    rejected = int(frame["rejected"].sum())
    verdict = f"The data reject {rejected:,} of {len(frame):,} implied independences at level {options.alpha:g}."
    if rejected and "could_change_effect" in frame:
        verdict += f" Of those, {frame['could_change_effect'].sum():,} could change the effect."
    return _Answer(f"{verdict} The worst:\n\n{_table(frame.head(max(rejected, _MISFITS_SHOWN)), options)}", None)


def _add_errors(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--se", choices=("robust", "model"), default="robust", help="the kind of standard error")


def _set_text(nodes: list[str]) -> str:
    return "{" + ", ".join(map(quoted, nodes)) + "}" if nodes else "{} (no adjustment)"


def _table(frame: pd.DataFrame, options: argparse.Namespace) -> _Answer:
    """JSON holds the rows. Text adds what happened to the data, which JSON leaves to standard error."""
    from pybridge.results.estimates import plain
    from pybridge.results.frames import footer, text

    if options.json:
        if frame.attrs.get("dropped_rows"):
            print("pybridge:", footer(frame), file=sys.stderr)
        return _Answer("", plain(frame))
    notes = [spelt(note, "cli") for note in frame.attrs.get("notes", [])]
    return _Answer("\n".join([text(frame), "", footer(frame), *notes]), None)
