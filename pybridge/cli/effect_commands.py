"""The commands `identify`, `estimate` and `distribution`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pybridge as pb
from pybridge.cli.answers import table_answer
from pybridge.cli.options import add_command, add_names, add_roles, graph_of, row_keywords

if TYPE_CHECKING:
    from pybridge.cli.options import Commands


def register(commands: Commands) -> None:
    parser = add_command(commands, "identify", identify, data=False)
    add_roles(parser)
    add_names(parser, "--given", help="a variable to condition on")

    parser = add_command(commands, "estimate", estimate)
    add_roles(parser)
    _add_values(parser, "--given", "a subgroup")
    parser.add_argument(
        "--contrast",
        nargs="+",
        metavar="LEVEL",
        help="two levels A B, for the effect of A against B; with several treatments, two of the form X=1,Z=0",
    )
    parser.add_argument("--scale", choices=("difference", "ratio", "odds_ratio"), default="difference")
    parser.add_argument(
        "--models", "--model", action="append", metavar="FORMULA", help="such as 'Y ~ A * age'; can be repeated"
    )
    parser.add_argument(
        "--method",
        choices=("auto", "doubly_robust", "parametric"),
        default="auto",
        help="parametric uses main effects, or your models",
    )
    parser.add_argument(
        "--population",
        choices=("all", "treated", "untreated", "overlap"),
        default="all",
        help="whose effect to average",
    )
    parser.add_argument("--by", metavar="NAME", help="a node whose levels, or quartiles, each get their own terms")
    parser.add_argument("--at", nargs="+", metavar="DOSE", help="doses, each to be compared with the first")
    parser.add_argument("--se", choices=("robust", "model", "bootstrap", "none"), default="robust")
    parser.add_argument("--draws", type=int, default=1000, help="the number of bootstrap resamples")
    parser.add_argument("--seed", type=int)

    parser = add_command(commands, "distribution", distribution)
    _add_values(parser, "--do", "a treatment and its level")
    add_names(parser, "-o", "--outcome", help="by default, the one that the graph marks")
    _add_values(parser, "--given", "a subgroup")


def identify(options: argparse.Namespace) -> pb.Identification:
    """Say whether an effect can be learned from observational data, and by which formula."""
    return pb.identify(graph_of(options), options.treatment, options.outcome, options.given)


def estimate(options: argparse.Namespace) -> pb.Estimate:
    """Estimate an effect, with its standard error and interval."""
    graph = graph_of(options)
    return pb.estimate(
        options.data,
        graph,
        options.treatment,
        options.outcome,
        _contrast(options.contrast, options.treatment or graph.treatment),
        _values(options.given),
        options.seed,
        options.scale,
        options.models,
        se=None if options.se == "none" else options.se,
        draws=options.draws,
        method=options.method,
        population=options.population,
        by=options.by,
        at=options.at and [dose for doses in options.at for dose in doses.split(",")],
        **row_keywords(options),
    )


def distribution(options: argparse.Namespace) -> Any:
    """Give the outcome's distribution under an intervention, from discrete data."""
    keywords = {key: getattr(options, key) for key in ("weights", "weight_type", "missing", "na_values")}
    do, given = _values(options.do), _values(options.given)
    found = pb.distribution(options.data, graph_of(options), do, options.outcome, given, **keywords)
    frame = found.to_frame()
    frame.attrs = {**found.attrs, "variables": {}}
    return table_answer(frame, options)


def _add_values(parser: argparse.ArgumentParser, flag: str, what: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar="NAME=VALUE", help=f"{what}; can be repeated")


def _values(assignments: list[str]) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or name in values:
            raise pb.QueryError(f"Write {assignment!r} as NAME=VALUE, and give each name one value.")
        values[name] = value
    return values


def _contrast(sides: list[str] | None, treatment: Sequence[str]) -> list[Any] | None:
    if sides and len(treatment) > 1:
        return [_values(side.split(",")) for side in sides]
    return sides[0].split(",") if sides and len(sides) == 1 else sides
