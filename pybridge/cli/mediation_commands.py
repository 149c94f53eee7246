"""The command `mediation`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import pybridge as pb
from pybridge.cli.effect_commands import _add_values, _contrast, _values
from pybridge.cli.options import add_command, add_names, add_roles, graph_of, row_keywords
from pybridge.questions.question import POPULATIONS, SCALES

if TYPE_CHECKING:
    from pybridge.cli.options import Commands


def register(commands: Commands) -> None:
    parser = add_command(commands, "mediation", mediation)
    add_roles(parser)
    add_names(parser, "-m", "--mediators", "--mediator", help="a mediator")
    parser.add_argument("--contrast", nargs="+", metavar="LEVEL", help="two levels A B, for the effect of A against B")
    parser.add_argument(
        "--method",
        choices=("auto", "doubly_robust", "parametric"),
        default="auto",
        help="parametric uses linear models without interactions",
    )
    parser.add_argument("--scale", choices=SCALES, default="difference")
    _add_values(parser, "--given", "a subgroup")
    parser.add_argument("--population", choices=POPULATIONS, default="all", help="whose effect to average")
    parser.add_argument("--by", metavar="NAME", help="a node whose levels, or quartiles, each get their own terms")
    parser.add_argument("--se", choices=("robust", "none"), default="robust")
    parser.add_argument("--seed", type=int)


def mediation(options: argparse.Namespace) -> pb.Estimate:
    """Split an effect into the part that runs through some mediators, and the rest."""
    graph = graph_of(options)
    plain = ("treatment", "outcome", "mediators", "method", "scale", "population", "by", "seed")
    return pb.mediation(
        options.data,
        graph,
        contrast=_contrast(options.contrast, options.treatment or graph.treatment),
        given=_values(options.given),
        se=None if options.se == "none" else options.se,
        **{key: getattr(options, key) for key in plain},
        **row_keywords(options),
    )
