"""The commands `possible-effects`, `total-effects`, `adjustment-set` and `check-graph`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import pybridge as pb
from pybridge.cli.answers import Answer, table_answer
from pybridge.cli.options import add_command, add_names, add_roles, graph_of, row_keywords
from pybridge.graph.names import quoted

if TYPE_CHECKING:
    from pybridge.cli.options import Commands

_MISFITS_SHOWN = 10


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


def possible_effects(options: argparse.Namespace) -> Answer:
    """List the effects that a partly known graph leaves possible, with the directions that each assumes."""
    keywords = row_keywords(options) | ({"limit": options.limit} if "limit" in options else {})
    graph = graph_of(options)
    return table_answer(
        pb.possible_effects(options.data, graph, options.treatment, options.outcome, options.se, **keywords), options
    )


def total_effects(options: argparse.Namespace) -> Answer:
    """Estimate the effect of each node on each other one."""
    graph, keywords = graph_of(options), row_keywords(options)
    return table_answer(
        pb.total_effects(options.data, graph, options.treatment, options.outcome, options.se, **keywords), options
    )


def adjustment_set(options: argparse.Namespace) -> Answer:
    """Find the optimal adjustment set, list the minimal ones, or check one."""
    question = graph_of(options), options.treatment, options.outcome
    pb.identify(*question).require()
    if options.check is not None:
        valid = pb.is_adjustment_set(*question, options.check)
        text = f"{_set_text(options.check)} is {'a' if valid else 'not a'} valid adjustment set."
        return Answer(text, {"identified": True, "nodes": options.check, "valid": valid})
    none = "The effect is identified, but no adjustment set{} is valid. Use pybridge estimate."
    if options.minimal or options.exclude:
        sets = pb.adjustment_sets(*question, options.exclude, options.limit)
        lines = [*map(_set_text, sets), *["There may be more. Raise --limit."] * (len(sets) == options.limit)]
        text = "\n".join(lines) or none.format(" without the excluded nodes" if options.exclude else "")
        return Answer(text, {"identified": True, "adjustment_sets": sets})
    best = pb.adjustment_set(*question)
    return Answer(none.format("") if best is None else _set_text(best), {"identified": True, "adjustment_set": best})


def check_graph(options: argparse.Namespace) -> Answer:
    """Test the independences that the graph implies, and list the worst misfits."""
    keywords = row_keywords(options) | {key: getattr(options, key) for key in ("among", "treatment", "outcome")}
    frame = pb.check_graph(options.data, graph_of(options), options.alpha, **keywords)
    if options.json:
        return table_answer(frame, options)
    if frame.empty:
        return Answer("The graph implies no independence that can be tested.", [])
    rejected = int(frame["rejected"].sum())
    verdict = f"The data reject {rejected:,} of {len(frame):,} implied independences at level {options.alpha:g}."
    if rejected and "could_change_effect" in frame:
        verdict += f" Of those, {frame['could_change_effect'].sum():,} could change the effect."
    return Answer(f"{verdict} The worst:\n\n{table_answer(frame.head(max(rejected, _MISFITS_SHOWN)), options)}", None)


def _add_errors(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--se", choices=("robust", "model"), default="robust", help="the kind of standard error")


def _set_text(nodes: list[str]) -> str:
    return "{" + ", ".join(map(quoted, nodes)) + "}" if nodes else "{} (no adjustment)"
