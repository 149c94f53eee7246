"""The commands `identify` and `estimate`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import pybridge as pb
from pybridge.cli.options import add_command, add_names, add_roles, graph_of, row_keywords

if TYPE_CHECKING:
    from pybridge.cli.options import Commands


def register(commands: Commands) -> None:
    parser = add_command(commands, "identify", identify, data=False)
    add_roles(parser)
    add_names(parser, "--given", help="a variable to condition on")

    parser = add_command(commands, "estimate", estimate)
    add_roles(parser)


def identify(options: argparse.Namespace) -> pb.Identification:
    """Say whether an effect can be learned from observational data, and by which formula."""
    return pb.identify(graph_of(options), options.treatment, options.outcome, options.given)


def estimate(options: argparse.Namespace) -> pb.Estimate:
    """Estimate an effect, with its standard error and interval."""
    return pb.g_regression(options.data, graph_of(options), options.treatment, options.outcome, **row_keywords(options))
