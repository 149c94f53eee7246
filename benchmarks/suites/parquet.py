"""A Parquet table of 20 million rows and 20 columns, which needs about 4 GB of temporary disk."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import Row, cli_seconds, peak_megabytes, seconds

MILLIONS = 20


def run(folder: Path) -> Iterator[Row]:
    graph, file = pb.simulate.random_dag(20, 4, seed=20), folder / "table.parquet"
    model = pb.simulate.linear_model(graph, seed=1)
    treatment, outcome = workloads.demanding_query(graph, 2)
    with pq.ParquetWriter(file, pa.table(model.sample(1)).schema) as writer:
        for seed in range(MILLIONS):
            writer.write_table(pa.table(model.sample(1_000_000, seed=seed)))
    used = list(pb.g_regression(model.sample(100), graph, treatment, outcome).diagnostics["variables"])

    def read() -> None:
        with pq.ParquetFile(file) as table:
            for group in range(table.num_row_groups):
                table.read_row_group(group, used)

    workload, twice = f"{MILLIONS} million rows, {len(used)} of 20 columns", 2 * seconds(read)
    ours = seconds(partial(pb.g_regression, file, graph, treatment, outcome))
    yield Row("g_regression", "Python", workload, ours, "reading them twice", twice, 0.5)
    (folder / "graph.txt").write_text(str(graph.replace(treatment=treatment, outcome=outcome)))
    yield Row(
        "estimate, parametric",
        "CLI",
        workload,
        cli_seconds("estimate", file, folder / "graph.txt", "--method", "parametric"),
        "reading them twice",
        twice,
        0.5,
    )
    code = f"import pybridge as pb; pb.estimate({str(file)!r}, {str(folder / 'graph.txt')!r}, method='parametric')"
    yield Row("peak memory", "Python", workload, peak_megabytes(code), "1 GB", 1000, 1, "MB")
