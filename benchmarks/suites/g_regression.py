"""G-regression beside eff2, on CPDAGs of random DAGs of mean degree 4, with two treatments."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import SHARED, Row, cli_seconds, python_seconds, r_has, run_r, seconds

_EFF2 = """
data <- as.data.frame(matrix(readBin(input$data, "double", input$rows * ncol(input$amat)), input$rows))
invisible(loadNamespace("eff2"))
list(time = seconds(eff2::estimateEffect(data, input$x, input$y, input$amat, bootstrap = input$bootstrap)))
"""


def eff2_seconds(
    folder: Path, data: pd.DataFrame, graph: pb.Graph, treatment: list[str], outcome: str, bootstrap: bool = False
) -> float | None:
    if not r_has("eff2"):
        return None
    data[list(graph.nodes)].to_numpy().T.tofile(folder / "data")
    x, y = [graph.nodes.index(name) + 1 for name in treatment], graph.nodes.index(outcome) + 1
    amat = graph.to_adjacency("pcalg").to_numpy().tolist()
    return run_r(_EFF2, data=folder / "data", rows=len(data), amat=amat, x=x, y=y, bootstrap=bootstrap)["time"]


def beside_eff2(folder: Path, nodes: int, rows: int, target: float, degree: int = 4) -> Iterator[Row]:
    dag = pb.simulate.random_dag(nodes, degree, seed=nodes)
    graph, data = dag.cpdag(), pb.simulate.linear_model(dag, seed=1).sample(rows, seed=2)
    query = workloads.demanding_query(graph, 2)
    fit = partial(pb.g_regression, data, graph, *query)
    used = len(fit().diagnostics["variables"])
    workload = f"{nodes} nodes{', degree ' + str(degree) if degree != 4 else ''}, {rows:,} rows, {used} columns used"
    ours, theirs = seconds(fit), eff2_seconds(folder, data, graph, *query)
    yield Row("g_regression", "Python", workload, ours, "eff2, no errors", theirs, target)
    if rows > 1000:
        for name, table in ("polars", pl.from_pandas(data)), ("Arrow", pa.table(data)):
            ours = seconds(partial(pb.g_regression, table, graph, *query))
            yield Row("g_regression", "Python", f"the same, as {name}", ours, "eff2, no errors", theirs, target)
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        yield Row("extra memory", "Python", workload, peak, "the columns used", used * rows * 8 / 1e6, 1, "MB")
    elif nodes >= 50 and degree == 4:
        yield Row("Graph", "Python", f"{nodes} nodes", seconds(graph.replace), "one eff2 call", theirs, 20)
        if nodes == 50:
            theirs = eff2_seconds(folder, data, graph, *query, bootstrap=True)
            yield Row("g_regression", "Python", workload, ours, "eff2 with its bootstrap", theirs, 5000)


def run(folder: Path) -> Iterator[Row]:
    for nodes, rows, target in (20, 1000, 10), (50, 1000, 10), (100, 1000, 100), (500, 1000, 1000), (50, 10**6, 30):
        yield from beside_eff2(folder, nodes, rows, target)
    yield from beside_eff2(folder, 100, 1000, 100, degree=10)

    # Ten times the size should cost about ten times as much; a hub's regression is quadratic by nature.
    chains = [workloads.chain(nodes) for nodes in (1000, 10_000)]
    small, large = (seconds(partial(pb.g_regression, workloads.noise(g, 1000), g, "V0", g.nodes[-1])) for g in chains)
    yield Row("g_regression", "Python", "chain of 10,000 nodes", large, "10 × a chain of 1,000", 10 * small, 0.7)
    hubs = [workloads.hub(size) for size in (100, 1000)]
    small, large = (seconds(partial(pb.g_regression, workloads.noise(g, 5000), g, "A", "Y")) for g in hubs)
    yield Row("g_regression", "Python", "1,000 confounders", large, "100 × 100 confounders", 100 * small, 0.7)
    graph = workloads.hub(3)
    small, large = (
        seconds(partial(pb.g_regression, workloads.noise(g, 1000), graph, "A", "Y")) for g in (graph, hubs[1])
    )
    yield Row("g_regression", "Python", "5 of 1,000 columns", large, "the 5 alone", small, 0.7)

    pandas = python_seconds("-c", "import pandas")
    yield Row("import", "Python", "", python_seconds("-c", "import pybridge"), "import pandas", pandas, 1 / 1.5)
    if (sachs := SHARED / "data" / "sachs").is_dir():
        files = sachs / "observational.csv", sachs / "bnlearn_edges.csv"
        ours = cli_seconds("estimate", *files, "-t", "erk", "-o", "akt", "--method", "parametric")
        yield Row("estimate, parametric", "CLI", "Sachs", ours, "import pandas", pandas, 0.5)
        ours = cli_seconds("identify", sachs / "bnlearn_edges.csv", "-t", "erk", "-o", "akt")
        yield Row("identify", "CLI", "Sachs", ours, "import pandas", pandas, 0.5)
