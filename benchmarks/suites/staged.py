"""Front doors, treatments in sequence and mediation: their cost in rows and visits, and flexCausal beside them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Row, cli_seconds, r_has, run_r, seconds
from benchmarks.staged_designs import DESIGNS, Design, in_sequence
from benchmarks.staged_study import fit

_PACKAGE = Path(__file__).resolve().parents[2] / "r_compat" / "rpkg"
_DATA_SETS = 5
_FLEXCAUSAL = """
set.seed(1)
suppressMessages({library(flexCausal); library(SuperLearner)})
edges <- strsplit(c("CA", "CM", "CY", "AM", "MY"), "")
graph <- make.graph(vertices = c("C", "A", "M", "Y"), di_edges = edges, bi_edges = list(c("A", "Y")))
d <- read.csv(input$data)
on <- input$flexible
time <- system.time(capture.output(fit <- suppressWarnings(suppressMessages(estADMG(
  c(1, 0), d, graph = graph, treatment = "A", outcome = "Y", superlearner.seq = on, superlearner.Y = on,
  superlearner.A = on, superlearner.M = on, superlearner.L = on
)))))
list(t = time[["user.self"]], estimate = fit$TMLE$ACE)
"""


def cost(design: Design, rows: int = 2000) -> float:
    return seconds(partial(fit, design, design.data(rows, 0)))


def beside_flexcausal(folder: Path, data_sets: int = _DATA_SETS) -> Iterator[Row]:
    """Its TMLE with the default main effects, and with its default SuperLearner library, not cross-fitted."""
    design, path, ours = DESIGNS["front_door"], folder / "door.csv", []
    theirs: dict[bool, list[dict[str, float]]] = {False: [], True: []}
    for seed in range(data_sets):
        (data := design.data(2000, seed)).to_csv(path, index=False)
        ours.append(fit(design, data).values[0])
        for flexible, runs in theirs.items():
            runs.append(run_r(_FLEXCAUSAL, data=path, flexible=flexible))
    (truth,), time = design.truth(), cost(design)
    for flexible, runs in theirs.items():
        name, estimates = f"flexCausal, {'SuperLearner' if flexible else 'GLMs'}", [run["estimate"] for run in runs]
        median = float(np.median([run["t"] for run in runs]))
        yield Row("front door", "Python", "2,000 rows", time, name, median, 10 if flexible else None)
        own, peer = (float(np.sqrt(np.mean((np.array(each) - truth) ** 2))) for each in (ours, estimates))
        yield Row("front door", "Python", f"error in {data_sets} data sets", own, name, peer, 1, "RMSE")


def scaling() -> Iterator[Row]:
    door = DESIGNS["front_door"]
    back = door._replace(graph="A <- C -> Y; A <- M -> Y; A -> Y")
    for rows in 2000, 50_000:
        yield Row("front door", "Python", f"{rows:,} rows", cost(door, rows), "4 back doors", 4 * cost(back, rows), 1)
    for name in "front_door", "visits_3", "mediation":
        small, large = (cost(DESIGNS[name], rows) for rows in (20_000, 200_000))
        yield Row(name.replace("_", " "), "Python", "200,000 rows", large, "10 × 20,000 rows", 10 * small, 0.5)
    few, many = (cost(in_sequence(count), 5000) for count in (3, 12))
    yield Row("visits", "Python", "12 visits, 5,000 rows", many, "4 × 3 visits", 4 * few, 0.5)


def interfaces(folder: Path) -> Iterator[Row]:
    design, data, graph = DESIGNS["mediation"], folder / "data.csv", folder / "graph.txt"
    design.data(2000, 0).to_csv(data, index=False)
    graph.write_text(design.graph)
    row = partial(Row, "mediation", workload="2,000 rows")
    yield row("Python", ours=cost(design))
    if all(map(r_has, ["reticulate", "generics", "jsonlite"])):
        subprocess.run(["R", "CMD", "INSTALL", "-l", folder, _PACKAGE], check=True, capture_output=True)
        libraries = os.pathsep.join(filter(None, [str(folder), os.environ.get("R_LIBS")]))
        script = "d <- read.csv(input$data); list(t = seconds(pybridge::mediation(d, input$graph, 'A', 'Y', 'M')))"
        with patch.dict(os.environ, R_LIBS=libraries, RETICULATE_PYTHON=sys.executable):
            yield row("R", ours=run_r(script, data=data, graph=design.graph)["t"])
    yield row("CLI", ours=cli_seconds("mediation", data, graph, "-t", "A", "-o", "Y", "-m", "M"))


def run(folder: Path) -> Iterator[Row]:
    yield from scaling()
    yield from interfaces(folder)
    if all(map(r_has, ["flexCausal", "earth", "ranger"])):
        yield from beside_flexcausal(folder)
