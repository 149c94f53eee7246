"""Options that several commands share."""

from __future__ import annotations

import argparse
import csv
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pybridge as pb
from pybridge.graph.kinds import EDGES_OF_KIND

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[Any]


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], Any], *, data: bool = True
) -> argparse.ArgumentParser:
    """Add a command on a graph, and perhaps on data. The docstring of `run` is its help."""
    parser: argparse.ArgumentParser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=partial(_run_on_data, run) if data else run)
    if data:
        parser.add_argument("data", help="a CSV, Excel, Parquet, Stata, SPSS, SAS or RDS file, or a Parquet folder")
    parser.add_argument("graph", help="a graph file")
    parser.add_argument("--kind", type=str.lower, choices=EDGES_OF_KIND, help="needed if the graph has -- edges")
    parser.add_argument("--convention", choices=("from-to", "pcalg"), help="needed if the graph is a 0/1 matrix")
    parser.add_argument("--cpdag", action="store_true", help="use the CPDAG of the graph")
    knowledge = parser.add_argument_group("background knowledge", "Each of these can be repeated.")
    knowledge.add_argument("--required", action="append", metavar="'A -> B'", help="a direction that holds")
    knowledge.add_argument("--forbidden", action="append", metavar="'A -> B'", help="a direction that does not")
    knowledge.add_argument(
        "--tiers", "--tier", action="append", metavar="A,B", type=_names, help="the nodes of one time, earliest first"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    if data:
        parser.add_argument("--missing", choices=("error", "drop", "adjust"), default="error", help="what a gap does")
        parser.add_argument("--weights", metavar="COLUMN", help="a column of weights")
        parser.add_argument("--weight-type", choices=("sampling", "frequency"), default="sampling")
        parser.add_argument("--cluster", metavar="COLUMN", help="a column of cluster ids")
        add_names(parser, "--discrete", help="a column of integer codes that are categories")
        parser.add_argument(
            "--na-values",
            action="append",
            metavar="[COLUMN=]CODES",
            help="codes for a missing value, as in age=98,99; age= says that age has none; can be repeated",
        )
        parser.add_argument("--imputations", nargs="+", metavar="FILE", help="further imputed tables, to be pooled")
        survey = parser.add_argument_group("survey design", "Any of these makes the errors design-based.")
        survey.add_argument("--strata", metavar="COLUMN", help="the strata in which clusters, or rows, were drawn")
        survey.add_argument("--fpc", metavar="COLUMN", help="the number of them in the stratum's population")
        survey.add_argument("--subset", metavar="COLUMN", help="true or 1 for the rows to analyse")
        survey.add_argument("--lonely", choices=("fail", "adjust", "average", "remove"), help="for one-unit strata")
    return parser


def _run_on_data(run: Callable[[argparse.Namespace], Any], options: argparse.Namespace) -> Any:
    """Make the options that describe the data a part of `options.data`."""
    if options.imputations:
        paths = options.data, *options.imputations
        options.data = [pb.read_table(path) if path.lower().endswith((".parquet", ".pq")) else path for path in paths]
    if design := {key: value for key in ("strata", "fpc", "subset", "lonely") if (value := getattr(options, key))}:
        from pybridge.data.surveys import Survey

        options.data = Survey(options.data, weights=options.weights, cluster=options.cluster, **design)
        options.weights = options.cluster = None
    return run(options)


def add_names(parser: argparse.ArgumentParser, *flags: str, help: str) -> None:
    """Add an option that takes a name and can be repeated."""
    parser.add_argument(*flags, action="append", metavar="NAME", help=f"{help}; can be repeated")


def add_roles(parser: argparse.ArgumentParser) -> None:
    add_names(parser, "-t", "--treatment", help="by default, the one that the graph marks")
    add_names(parser, "-o", "--outcome", help="by default, the one that the graph marks")


def graph_of(options: argparse.Namespace) -> pb.Graph:
    graph = pb.read_graph(options.graph, options.kind, convention=options.convention)
    if options.cpdag:
        graph = graph.cpdag()
    if options.required or options.forbidden or options.tiers:
        return graph.orient("\n".join(options.required or ()), "\n".join(options.forbidden or ()), options.tiers or ())
    return graph


def _names(text: str) -> list[str]:
    return [name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name]


def row_keywords(options: argparse.Namespace) -> dict[str, Any]:
    keywords = {key: getattr(options, key) for key in ("missing", "weights", "weight_type", "cluster", "discrete")}
    return keywords | ({"na_values": _na_values(options.na_values)} if options.na_values else {})


def _na_values(entries: list[str]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for entry in entries:
        column, _, listed = entry.rpartition("=")
        codes.setdefault(column or "*", []).extend(code.strip("'") for code in _names(listed.strip("[]")))
    return codes
