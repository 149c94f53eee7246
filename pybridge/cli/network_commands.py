"""The commands `auto-g` and `target`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pybridge as pb
from pybridge.cli.options import add_names, add_roles, row_keywords
from pybridge.errors import QueryError
from pybridge.remedies import printout

if TYPE_CHECKING:
    from pybridge.cli.options import Commands

_CHOICES = {
    "direction": (("both", "out", "in", "separate"), "who acts on a unit: all tied to it, those it names, or so on"),
    "method": (("pseudolikelihood", "coding"), "fit on all units, or on an independent set"),
    "neighbors": (("sum", "mean"), "how the neighbours' values enter a model"),
    "se": (("sandwich", "bootstrap"), "the kind of standard error"),
    "missing": (("error", "drop"), "what a missing value does"),
    "unknown_ties": (("error", "drop"), "what a tie to a unit outside the table does"),
}
_NUMBERS = {
    "draws": (int, "bootstrap draws (default: 200)"),
    "precision": (float, "the Monte Carlo error allowed, as a share of the standard error (default: 0.1)"),
    "threads": (int, "by default, all cores"),
    "seed": (int, "makes the answer repeatable"),
}
_COLUMNS = {
    "unit": "the column of ids; by default, row names or numbers from 0",
    "tie_weight": "the column of the ties that holds their strength",
    "cluster": "groups that share shocks; by default, the network's components if there are enough",
    "population": "a true/false column: the units whose outcomes are averaged",
    "by": "the terms again for each of its levels",
}
_POLICY = "a probability, a column of them, or shares such as cash=0.3,food=0.3"


def register(commands: Commands) -> None:
    parser = _add_command(commands, "auto-g", auto_g)
    words = f"{_POLICY} (default: 1); several give a curve"
    parser.add_argument("--allocation", type=_policy, nargs="+", action="extend", metavar="P", help=words)
    parser.add_argument(
        "--baseline", type=_policy, action="append", metavar="P", help="the allocation to compare with (default: 0)"
    )
    parser = _add_command(commands, "target", target)
    parser.add_argument("--budget", type=float, required=True, help="how many units to treat, or below 1 their share")
    parser.add_argument("--goal", choices=("max", "min"), default="max", help="raise or lower the outcome")
    parser.add_argument("--among", metavar="COLUMN", help="a true/false column: the units that can be treated")
    parser.add_argument("--arm", metavar="LEVEL", help="the arm to give, if there are several")


def _add_command(commands: Commands, name: str, run: Callable[[argparse.Namespace], Any]) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    parser.add_argument("units", help="a table with one row for each unit")
    parser.add_argument("edges", help="a table whose first two columns are the ids of tied units, or a network file")
    add_roles(parser)
    add_names(parser, "-c", "--covariate", "--covariates", help="a covariate of the usual model")
    parser.add_argument("--graph", type=Path, metavar="FILE", help="one unit's graph, with nb(X) for its neighbours' X")
    words = "a formula such as 'Y ~ A * nb(A) + age', in place of a default model; can be repeated"
    parser.add_argument("--models", "--model", action="append", metavar="FORMULA", help=words)
    words = "normal, count or binary, for the outcome; or NAME=FAMILY; can be repeated"
    parser.add_argument("--family", action="append", help=words)
    add_names(parser, "--discrete", help="a column of integer codes that are categories")
    parser.add_argument("--na-values", action="append", metavar="[NAME=]CODE", help="a code for a missing value")
    parser.set_defaults(weights=None, weight_type=None)
    for keyword, words in _COLUMNS.items():
        parser.add_argument(_flag(keyword), metavar="COLUMN", help=words)
    for keyword, (choices, words) in _CHOICES.items():
        parser.add_argument(_flag(keyword), choices=choices, help=f"{words} (default: {choices[0]})")
    for keyword, (kind, words) in _NUMBERS.items():
        parser.add_argument(_flag(keyword), type=kind, help=words)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--check", action="store_true", help="also print the check of the fit")
    return parser


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def _policy(text: str) -> Any:
    try:
        if "=" not in text:
            return float(text)
        return {level: float(share) for level, _, share in (part.rpartition("=") for part in text.split(","))}
    except ValueError:
        return text


def _keywords(options: argparse.Namespace, *own: str) -> dict[str, Any]:
    names = "treatment", "outcome", "graph", "discrete", "models", *_COLUMNS, *_CHOICES, *_NUMBERS, *own
    keywords = {name: value for name in names if (value := getattr(options, name)) is not None}
    families = {name: family for name, _, family in (text.rpartition("=") for text in options.family or ())}
    if "" in families and len(families) > 1:
        raise QueryError("With several --family options, write each as NAME=FAMILY.")
    more = {
        "covariates": options.covariate,
        "family": families.get("", families),
        "na_values": row_keywords(options).get("na_values"),
    }
    return keywords | more | {"progress": sys.stderr.isatty()}


def _shown(result: Any, options: argparse.Namespace, *more: str) -> Any:
    check = [result.check.to_string(index=False, float_format="{:.4g}".format)] * options.check
    return result if options.json else "\n\n".join([printout(result, "cli"), *check, *more])


def auto_g(options: argparse.Namespace) -> Any:
    """Estimate direct and spillover effects on one network."""
    keywords = _keywords(options, "allocation", "baseline")
    for name in "allocation", "baseline":
        if len(keywords.get(name, ())) == 1:
            keywords[name] = keywords[name][0]
    return _shown(pb.auto_g(options.units, options.edges, **keywords), options)


def target(options: argparse.Namespace) -> Any:
    """Choose the units of a network to treat under a budget."""
    result = pb.target(options.units, options.edges, **_keywords(options, "budget", "goal", "among", "arm"))
    return _shown(result, options, result.worth.reset_index().to_string(index=False, float_format="{:.4g}".format))
