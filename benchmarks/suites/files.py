"""Reading tables and graph files, and laying out pictures."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyreadstat

import pybridge as pb
from benchmarks.harness import Row, cli_seconds, python_seconds, r_has, run_r, seconds
from pybridge.plotting.layout.picture import layout

# The same job as read_graph: parse, list the edges and look for a cycle. At 1,000 nodes it takes minutes.
_DAGITTY = """
read <- function() {
  g <- dagitty::dagitty(paste(readLines(input$path), collapse = "\\n"))
  list(dagitty::edges(g), dagitty::isAcyclic(g))
}
list(s = seconds(read()))
"""


def run(folder: Path) -> Iterator[Row]:
    yield from tables(folder)
    yield from graphs(folder)
    yield from commands(folder)
    for nodes in 50, 500:
        yield Row("layout", "Python", f"{nodes} nodes", seconds(partial(layout, sparse_graph(nodes))))


def numbers(rows: int, columns: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(6)
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(columns)])


def sparse_graph(nodes: int) -> pb.Graph:
    rng = np.random.default_rng(0)
    return pb.Graph(directed=[(f"x{i}", f"x{j}") for j in range(1, nodes) for i in rng.integers(max(j - 20, 0), j, 2)])


def tables(folder: Path) -> Iterator[Row]:
    path, plain = folder / "table.csv", numbers(50_000, 10)
    mixed = plain.mask(plain > 2).assign(
        group=np.where(plain.x0 > 0, "treated", "größe"), id=plain.index.map("u{}".format)
    )
    for workload, frame, keywords in (
        ("1,000 x 10", numbers(1_000, 10), {}),
        ("50,000 x 10", plain, {}),
        ("500,000 x 10", numbers(500_000, 10), {}),
        ("200 x 5,000", numbers(200, 5_000), {}),
        ("50,000 x 12, text and gaps", mixed, {}),
        ("50,000 x 10, gaps in each column", plain.mask(plain > 1), {}),
        ("50,000 x 10, words", pd.DataFrame(np.where(plain > 0, "yes", "no"), columns=plain.columns), {}),
        ("50,000 x 10, decimal commas", plain, {"sep": ";", "decimal": ","}),
    ):
        frame.to_csv(path, index=False, **keywords)
        theirs = seconds(partial(pd.read_csv, path, **keywords))
        yield Row("read_table", "Python", workload, seconds(partial(pb.read_table, path)), "pandas", theirs, 1)
    plain[:5_000].to_excel(path := folder / "table.xlsx", index=False)
    theirs = seconds(partial(pd.read_excel, path))
    yield Row("read_table", "Python", "5,000 x 10, xlsx", seconds(partial(pb.read_table, path)), "pandas", theirs, 2)
    coded = plain.assign(x0=np.sign(plain.x0))
    pyreadstat.write_sav(coded, path := folder / "table.sav", variable_value_labels={"x0": {-1: "no", 1: "yes"}})
    theirs = seconds(partial(pd.read_spss, path))
    yield Row("read_table", "Python", "50,000 x 10, SPSS", seconds(partial(pb.read_table, path)), "pandas", theirs)


def graphs(folder: Path) -> Iterator[Row]:
    for nodes in 100, 1_000:
        graph = sparse_graph(nodes)
        dot, dagitty, graphml = (folder / f"graph.{suffix}" for suffix in ("dot", "dagitty", "graphml"))
        dot.write_text(graph.to_dot())
        dagitty.write_text(graph.to_dagitty())
        nx.write_graphml(graph.to_networkx(), graphml)
        for path, peer, theirs, target in (
            (dot, "pydot", seconds(partial(nx.nx_pydot.read_dot, dot)) if nodes <= 100 else None, 10),
            (graphml, "networkx", seconds(partial(nx.read_graphml, graphml)), None),
            (dagitty, "dagitty", run_r(_DAGITTY, path=dagitty)["s"] if nodes <= 100 and r_has("dagitty") else None, 10),
        ):
            ours = seconds(partial(pb.read_graph, path))
            yield Row("read_graph", "Python", f"{nodes:,} nodes, {path.suffix[1:]}", ours, peer, theirs, target)


def commands(folder: Path) -> Iterator[Row]:
    data, graph, query = folder / "data.csv", folder / "graph.txt", ("-t", "x2", "-o", "x9")
    graph.write_text(str(sparse_graph(10)))
    pandas = python_seconds("-c", "import pandas")
    yield Row("identify", "CLI", "10 nodes", cli_seconds("identify", graph, *query), "import pandas", pandas, 1)
    for rows in 1_000, 10_000:
        numbers(rows, 10).to_csv(data, index=False)
        ours = cli_seconds("estimate", data, graph, *query, "--method", "parametric")
        yield Row("estimate, parametric", "CLI", f"{rows:,} x 10, CSV", ours, "import pandas", pandas, 0.5)
