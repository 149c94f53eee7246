"""The commands `instruments`, `instrumental`, `bounds` and `sensitivity`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import pybridge as pb
from pybridge.cli.effect_commands import _contrast
from pybridge.cli.options import add_command, add_names, add_roles, graph_of, row_keywords
from pybridge.graph.names import quoted

if TYPE_CHECKING:
    from pybridge.cli.options import Commands


def register(commands: Commands) -> None:
    add_roles(add_command(commands, "instruments", instruments, data=False))

    parser = _add_estimator(commands, instrumental)
    add_names(parser, "--using", help="an instrument; by default, the graph's")
    _add_method(parser, "two-stage least squares")
    parser.add_argument("--se", choices=("robust", "model", "none"), default="robust")

    parser = _add_estimator(commands, bounds)
    _add_contrast(parser)
    parser.add_argument(
        "--outcome-range", nargs="+", action="extend", type=float, metavar="LIMIT", help="its lowest and highest value"
    )
    parser.add_argument("--outcome-level", metavar="LEVEL", help="bound the effect on this level's probability")

    parser = _add_estimator(commands, sensitivity)
    add_names(parser, "--benchmark", help="a measured confounder to compare with")
    parser.add_argument("--times", nargs="+", action="extend", type=float, help="multiples of it; by default 1 2 3")
    parser.add_argument("--share", type=float, default=1.0, help="the part of the estimate to explain away")
    parser.add_argument("--alpha", type=float, default=0.05, help="intervals have the level 1 - alpha")
    _add_method(parser, "least squares")
    parser.add_argument("--se", choices=("robust", "model"), default="robust")
    _add_contrast(parser)


def instruments(options: argparse.Namespace) -> Any:
    """List the graph's instruments, each with what it must be conditioned on."""
    found = pb.instruments(graph_of(options), options.treatment, options.outcome)
    if options.json:
        return [{"instrument": node, "given": given} for node, given in found]
    lines = [quoted(node) + f" given {', '.join(map(quoted, given))}" * bool(given) for node, given in found]
    return "\n".join(lines) or "The graph has no instrument for this effect."


def instrumental(options: argparse.Namespace) -> pb.Estimate:
    """Estimate an effect by instruments, with an interval that holds however weak they are."""
    se = None if options.se == "none" else options.se
    return pb.instrumental(**_shared(options), using=options.using, method=options.method, se=se)


def bounds(options: argparse.Namespace) -> pb.Bounds:
    """Give the least and the greatest effect that the data and the graph allow."""
    return pb.bounds(**_shared(options), outcome_range=options.outcome_range, outcome_level=options.outcome_level)


def sensitivity(options: argparse.Namespace) -> pb.Sensitivity:
    """Say how strong a hidden confounder would have to be to overturn an adjusted effect."""
    keywords = {key: getattr(options, key) for key in ("benchmark", "times", "share", "alpha", "method", "se")}
    return pb.sensitivity(**_shared(options), **{key: value for key, value in keywords.items() if value is not None})


def _add_estimator(commands: Commands, run: Any) -> argparse.ArgumentParser:
    parser = add_command(commands, run.__name__, run)
    add_roles(parser)
    parser.add_argument("--seed", type=int)
    return parser


def _add_method(parser: argparse.ArgumentParser, parametric: str) -> None:
    choices = "auto", "doubly_robust", "parametric"
    parser.add_argument("--method", choices=choices, default="auto", help=f"parametric is {parametric}")


def _add_contrast(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--contrast", nargs="+", action="extend", metavar="LEVEL", help="as for estimate")


def _shared(options: argparse.Namespace) -> dict[str, Any]:
    graph = graph_of(options)
    shared = {key: getattr(options, key) for key in ("data", "treatment", "outcome", "seed")}
    if "contrast" in options:
        shared["contrast"] = _contrast(options.contrast, options.treatment or graph.treatment)
    return {**shared, "graph": graph, **row_keywords(options)}
