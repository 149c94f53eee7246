"""The command `auto-g`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import pybridge as pb
from pybridge.cli.options import add_names, add_roles
from pybridge.remedies import printout

if TYPE_CHECKING:
    from pybridge.cli.options import Commands

_CHOICES = {
    "method": (("pseudolikelihood", "coding"), "fit on all units, or on an independent set"),
    "neighbors": (("sum", "mean"), "how the neighbours' values enter a model"),
    "se": (("sandwich", "bootstrap"), "the kind of standard error"),
    "missing": (("error", "drop"), "what a missing value does"),
    "unknown_ties": (("error", "drop"), "what a tie to a unit outside the table does"),
}
_NUMBERS = {
    "baseline": (float, "the probability of treatment to compare with (default: 0)"),
    "draws": (int, "bootstrap draws (default: 200)"),
    "precision": (float, "the Monte Carlo error allowed, as a share of the standard error (default: 0.1)"),
    "threads": (int, "by default, all cores"),
    "seed": (int, "makes the answer repeatable"),
}


def register(commands: Commands) -> None:
    parser = commands.add_parser("auto-g", help=auto_g.__doc__, description=auto_g.__doc__)
    parser.set_defaults(run=auto_g)
    parser.add_argument("units", help="a table with one row for each unit")
    parser.add_argument("edges", help="a table whose first two columns are the ids of tied units")
    parser.add_argument("--unit", metavar="COLUMN", help="the column of ids; by default, row names or numbers from 0")
    add_roles(parser)
    add_names(parser, "-c", "--covariate", "--covariates", help="a covariate of the usual model")
    parser.add_argument("--graph", type=Path, metavar="FILE", help="one unit's graph, with nb(X) for its neighbours' X")
    parser.add_argument(
        "--allocation",
        type=float,
        nargs="+",
        action="extend",
        metavar="P",
        help="the probability of treatment (default: 1); several give a curve",
    )
    add_names(parser, "--discrete", help="a column of integer codes that are categories")
    for name, (choices, words) in _CHOICES.items():
        parser.add_argument(f"--{name.replace('_', '-')}", choices=choices, help=f"{words} (default: {choices[0]})")
    for name, (kind, words) in _NUMBERS.items():
        parser.add_argument(f"--{name}", type=kind, help=words)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def auto_g(options: argparse.Namespace) -> pb.Estimate | str:
    """Estimate direct and spillover effects on one network."""
    names = "unit", "discrete", "allocation", *_CHOICES, *_NUMBERS
    keywords = {name: value for name in names if (value := getattr(options, name)) is not None}
    if len(options.allocation or ()) == 1:
        keywords["allocation"] = options.allocation[0]
    question = options.treatment, options.outcome, options.covariate, options.graph
    result = pb.auto_g(options.units, options.edges, *question, progress=sys.stderr.isatty(), **keywords)
    if result.curve is None or options.json:
        return result
    return printout(result, "cli") + f"\n\n{result.curve.to_string(index=False, float_format='{:.4g}'.format)}"
