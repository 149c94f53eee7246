"""The R package, with all conversion counted: beside R's own packages, and beside the same call in Python.

As in Python, a `causal_graph` is built once, except in calls marked `afresh`.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pandas as pd

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import Row, python_seconds, r_has, run_r, seconds

_PACKAGE = Path(__file__).resolve().parents[2] / "r_compat" / "rpkg"
_SET_UP = """
library(pybridge)
values <- readBin(input$data, "double", input$rows * length(input$names))
d <- stats::setNames(as.data.frame(matrix(values, input$rows)), input$names)
g <- read_graph(input$graph)
x <- input$x; y <- input$y
afresh <- function(call) { assign("held", NULL, pybridge:::session); call }  # forget the last graph
"""
_AS_EFF2 = (
    "amat <- unname(convert_graph(g, 'amat')[names(d), names(d)]); i <- match(x, names(d)); j <- match(y, names(d))"
)


class Case(NamedTuple):
    """One R call. Its yardstick is a call of the R package `peer`, or a Python function."""

    feature: str
    ours: str
    yardstick: str | Callable[[], object]
    peer: str = ""
    target: float | None = None


def compare(
    folder: Path, workload: str, data: pd.DataFrame, graph: pb.Graph, query: tuple, cases: list[Case], before: str = ""
) -> Iterator[Row]:
    data.to_numpy(float).T.tofile(folder / "data")
    (folder / "graph.txt").write_text(str(graph))
    calls = {f"ours{i}": case.ours for i, case in enumerate(cases)}
    calls |= {f"peer{i}": case.yardstick for i, case in enumerate(cases) if case.peer and r_has(case.peer)}
    script = f"{_SET_UP}{before}\nlist({', '.join(f'{key} = seconds({call}, 0.3)' for key, call in calls.items())})"
    inputs = {"data": folder / "data", "graph": folder / "graph.txt", "rows": len(data), "names": list(data.columns)}
    times = run_r(script, **inputs, x=query[0], y=query[1])
    for i, case in enumerate(cases):
        theirs = seconds(case.yardstick, 0.3) if callable(case.yardstick) else times.get(f"peer{i}")
        yield Row(case.feature, "R", workload, times[f"ours{i}"], case.peer or "in Python", theirs, case.target)


def linear_problem(nodes: int, rows: int) -> tuple[pd.DataFrame, pb.Graph, tuple]:
    """A CPDAG, and the query with two treatments that uses the median number of columns."""
    dag = pb.simulate.random_dag(nodes, 4, seed=nodes)
    graph = dag.cpdag()
    queries = [workloads.identified_query(graph, 2, seed) for seed in range(9)]
    queries.sort(key=lambda query: len(pb.identify(graph, *query).estimand.variables))
    return pb.simulate.linear_model(dag, seed=1).sample(rows, seed=2), graph, queries[4]


def as_in_eff2(folder: Path) -> Iterator[Row]:
    estimate, verdict = "estimateEffect(d, i, j, amat)", "isIdentified(amat, i, j)"
    bootstrap = "estimateEffect(d, i, j, amat, TRUE)"
    in_turn = "{{ {0}isIdentified(amat, i, j); {0}isIdentified(reversed, nrow(amat) + 1 - i, nrow(amat) + 1 - j) }}"
    before = f"{_AS_EFF2}; reversed <- amat[nrow(amat):1, nrow(amat):1]"
    for nodes in 50, 100, 500:
        cases = [
            Case("isIdentified, two graphs in turn", in_turn.format(""), in_turn.format("eff2::"), "eff2", 1),
            Case("isIdentified, again on that matrix", verdict, f"eff2::{verdict}", "eff2"),
        ]
        if nodes < 500:  # there, the suite g_regression has eff2's seconds
            cases.append(Case("estimateEffect", f"afresh({estimate})", f"eff2::{estimate}", "eff2", 10))
        if nodes == 50:
            cases.append(Case("estimateEffect, bootstrap", f"afresh({bootstrap})", f"eff2::{bootstrap}", "eff2", 200))
        yield from compare(folder, f"{nodes} nodes, 1,000 rows", *linear_problem(nodes, 1000), cases, before)

    data, graph, query = linear_problem(50, 10**6)
    fit = partial(pb.g_regression, data, graph, *query)
    cases = [
        Case("g_regression", "afresh(g_regression(d, g, x, y))", fit, target=1 / 1.3),
        Case("estimateEffect", f"afresh({estimate})", partial(fit, se=None), target=1 / 1.3),
    ]
    workload = f"50 nodes, 1,000,000 rows, {len(fit().diagnostics['variables'])} columns used"
    yield from compare(folder, workload, data, graph, query, cases, _AS_EFF2)


def every_function(folder: Path, nodes: int) -> Iterator[Row]:
    data, graph, (x, y) = linear_problem(nodes, 2000)
    dag = pb.simulate.random_dag(nodes, 4, seed=nodes)
    estimators = {name: getattr(pb, name) for name in ("g_regression", "adjust", "joint_ida", "possible_effects")}
    x = x if pb.adjustment_set(graph, x, y) is not None else next([v] for v in x if pb.identify(graph, v, y))
    cases = [
        *(Case(name, f"{name}(d, g, x, y)", partial(call, data, graph, x, y)) for name, call in estimators.items()),
        Case(
            "estimate_effect, parametric",
            "estimate_effect(d, g, x, y, method = 'parametric')",
            partial(pb.estimate, data, graph, x, y, method="parametric"),
        ),
        Case("total_effects", "total_effects(d, g)", partial(pb.total_effects, data, graph)),
        Case("check_graph", "check_graph(d, g)", partial(pb.check_graph, data, graph)),
        Case("identify_effect", "identify_effect(g, x, y)", lambda: pb.identify(graph, x, y).to_dict()),
        Case("adjustment_sets", "adjustment_sets(g, x, y)", partial(pb.adjustment_sets, graph, x, y)),
        Case("read_graph", "read_graph(input$graph)", partial(pb.read_graph, folder / "graph.txt")),
        Case("project", "afresh(project(dag))", lambda: dag.replace().project()),
        Case("adjustment_set", "adjustment_set(g, x, y)", "pcalg::optAdjSet(amat, i, j)", "pcalg"),
        Case(
            "is_adjustment_set",
            "is_adjustment_set(dag, x, y, z)",
            "dagitty::isAdjustmentSet(as_dagitty, z, x, y)",
            "dagitty",
        ),
        Case("cpdag", "afresh(cpdag(as_nel))", "pcalg::dag2cpdag(as_nel)", "pcalg"),
        Case("orient", "orient(g, g$undirected[1, ])", "pcalg::addBgKnowledge(amat, ends[1], ends[2])", "pcalg"),
        Case(
            "possible_effects",
            "afresh(possible_effects(d, cpdag_nel, x[1], y))",
            "pcalg::ida(i[1], j, cov(d), cpdag_nel, 'local', type = 'cpdag')",
            "pcalg",
        ),
    ]
    (folder / "dag.txt").write_text(str(dag))
    before = f"""{_AS_EFF2}
      dag <- causal_graph(read_graph(file.path(dirname(input$graph), "dag.txt")), nodes = names(d))
      g <- causal_graph(g, nodes = names(d))
      z <- adjustment_set(dag, x, y)
      ends <- match(g$undirected[1, ], names(d))
      dimnames(amat) <- list(seq_along(d), seq_along(d))
      delayedAssign("as_dagitty", convert_graph(dag, "dagitty"))
      delayedAssign("as_nel", convert_graph(dag, "graphNEL"))
      delayedAssign("cpdag_nel", convert_graph(g, "graphNEL"))"""
    cases = [case for case in cases if "_nel" not in case.ours or r_has("graph")]
    yield from compare(folder, f"{nodes} nodes, 2,000 rows", data, graph, (x, y), cases, before)


def hidden_confounding(folder: Path, nodes: int) -> Iterator[Row]:
    graph = workloads.confounded(pb.simulate.random_dag(nodes, 4, seed=nodes), 1)
    theirs = "causaleffect::causal.effect(y, x, G = as_igraph, simp = FALSE)"
    cases = [Case("identify_effect", "identify_effect(g, x, y)", theirs, "causaleffect", 10)]
    before = "delayedAssign('as_igraph', convert_graph(g, 'causaleffect'))"
    query = workloads.identified_query(graph, 1)
    yield from compare(folder, f"ADMG of {nodes} nodes", workloads.noise(graph, 1), graph, query, cases, before)


def categories(folder: Path, rows: int) -> Iterator[Row]:
    graph = pb.Graph("C -> A -> M -> Y; C -> Y")
    codes = workloads.discrete_rows(graph, rows, 2)
    data = codes.astype("category")
    cases = [
        Case("distribution", "distribution(d, g, c(A = 1), y)", partial(pb.distribution, data, graph, {"A": 1}, "Y")),
        Case(
            "estimate_effect, with a formula",
            "estimate_effect(d, g, x, y, models = Y ~ M * C)",
            partial(pb.estimate, data, graph, "A", "Y", models="Y ~ M * C"),
        ),
    ]
    yield from compare(folder, f"{rows:,} rows of factors", codes, graph, ("A", "Y"), cases, "d[] <- lapply(d, factor)")


def network(folder: Path, units: int) -> Iterator[Row]:
    ties = pb.simulate.random_network(units, seed=1)
    data = pb.simulate.mediator_study(ties, seed=1)
    fit = partial(pb.auto_g, data, ties, "A", "Y", "C1", allocation=0.7, baseline=0.3, progress=False, seed=1)
    call = "auto_g(d, {}, x, y, 'C1', allocation = 0.7, baseline = 0.3, progress = FALSE, seed = 1)"
    cases = [Case("auto_g, sparse matrix", call.format("w"), fit), Case("auto_g, igraph", call.format("net"), fit)]
    before = "w <- random_network(nrow(d), seed = 1); net <- igraph::graph_from_adjacency_matrix(w, 'undirected')"
    yield from compare(folder, f"{units:,} units", data, pb.Graph("A -> Y"), ("A", "Y"), cases, before)


def first_call() -> Row:
    in_r = "pybridge::g_regression(list(A = 1:4, Y = c(1, 3, 4, 6)), 'A -> Y', 'A', 'Y')"
    in_python = (
        "import pybridge; print(pybridge.g_regression({'A': [1, 2, 3, 4], 'Y': [1, 3, 4, 6]}, 'A -> Y', 'A', 'Y'))"
    )
    ours = seconds(lambda: subprocess.run(["Rscript", "-e", in_r], check=True, capture_output=True), 3)
    return Row(
        "g_regression", "R", "the first call in a new process", ours, "in Python", python_seconds("-c", in_python)
    )


def run(folder: Path) -> Iterator[Row]:
    if not all(map(r_has, ["reticulate", "generics", "jsonlite", "igraph"])):
        print("The suite from_r needs R with reticulate, generics, jsonlite and igraph.", file=sys.stderr)
        return
    subprocess.run(["R", "CMD", "INSTALL", "-l", folder, _PACKAGE], check=True, capture_output=True)
    libraries = os.pathsep.join(filter(None, [str(folder), os.environ.get("R_LIBS")]))
    with patch.dict(os.environ, R_LIBS=libraries, RETICULATE_PYTHON=sys.executable):
        yield from as_in_eff2(folder)
        sizes = {every_function: (30, 150), hidden_confounding: (50, 500), categories: (200_000,), network: (2000,)}
        for part, each in sizes.items():
            for size in each:
                yield from part(folder, size)
        yield first_call()
