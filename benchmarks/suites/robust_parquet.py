"""The default estimator on a Parquet table of ten million rows, which needs about 1 GB of temporary disk."""

from collections.abc import Iterator
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pybridge as pb
from benchmarks.harness import Row, peak_megabytes
from benchmarks.robust_designs import smooth

GROUP = 250_000


def run(folder: Path) -> Iterator[Row]:
    schema = pa.table(smooth(np.random.default_rng(0), 10).data).schema
    edges = [(name, child) for name in schema.names if name not in ("A", "Y") for child in "AY"]
    (folder / "graph.txt").write_text(str(pb.Graph("A -> Y; treatment: A; outcome: Y", directed=edges)))
    times = []
    for rows in 1_000_000, 10_000_000:
        with pq.ParquetWriter(folder / "table.parquet", schema) as writer:
            for seed in range(rows // GROUP):
                writer.write_table(pa.table(smooth(np.random.default_rng(seed), GROUP).data))
        arguments = ["estimate", str(folder / "table.parquet"), str(folder / "graph.txt")]
        before = sum(getrusage(RUSAGE_CHILDREN)[:2])
        peak = peak_megabytes(f"from pybridge.cli.main import main; assert main({arguments!r}) == 0")
        times.append(sum(getrusage(RUSAGE_CHILDREN)[:2]) - before)
        yield Row("estimate, peak memory", "CLI", f"Smooth, {rows:,} rows", peak, "1 GB", 1000, 1, "MB")
    yield Row("estimate, CPU time", "CLI", "Smooth, 10,000,000 rows", times[1], "10 × a million", 10 * times[0], 1)
