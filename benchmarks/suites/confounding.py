"""Instruments, bounds and sensitivity beside dagitty, causaloptim and sensemakr."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import pybridge as pb
from benchmarks.harness import Row, cli_seconds, r_has, run_r, seconds

_PACKAGE = Path(__file__).resolve().parents[2] / "r_compat" / "rpkg"
_CAUSALOPTIM = """
suppressMessages(library(causaloptim))
g <- initialize_graph(igraph::graph_from_literal({edges}, X -+ Y, Ur -+ X, Ur -+ Y))
V(g)$leftside <- as.numeric(!V(g)$name %in% c("X", "Y", "Ur"))
effect <- "p{{Y(X = 1) = 1}} - p{{Y(X = 0) = 1}}"
"""


def trial(rows: int) -> pd.DataFrame:
    z, w, u, e = np.random.default_rng(0).random((4, rows))
    x = u < 0.1 + 0.5 * (z > 0.5) + 0.2 * (w > 0.5)
    return pd.DataFrame({"Z": z > 0.5, "W": w > 0.5, "X": x, "Y": e < 0.3 * x + 0.5 * u}).astype(float)


def villages() -> pd.DataFrame:
    """The shape of sensemakr's example: 1,276 rows and 493 coefficients, of which 486 are for villages."""
    values = np.random.default_rng(0).normal(size=(1276, 8))
    data = pd.DataFrame(values, columns=["X", "Y", *"ABCDEF"]).eval("Y = Y + X + A")
    return data.assign(V=["".join("abcdefghij"[int(d)] for d in str(i % 486)) + "ville" for i in range(1276)])


def compare(folder: Path, feature: str, workload: str, data, text: str, options: dict, peer: tuple) -> Iterator[Row]:
    """One job from each interface. `peer` is its package, its set-up and its call."""
    (folder / "graph.txt").write_text(text)
    graph, inputs = pb.Graph(text), [] if data is None else [folder / "data.csv"]
    if data is not None:
        data.to_csv(folder / "data.csv", index=False)
    read = "d <- read.csv(input$data, stringsAsFactors = TRUE)\n" * (data is not None)
    name, set_up, call = peer
    script = f"{read}{set_up}\nlist(t = seconds({call}))"
    theirs = run_r(script, data=folder / "data.csv")["t"] if name and r_has(name) else None

    function = partial(getattr(pb, feature), *([] if data is None else [data]), graph, "X", "Y", **options)
    yield Row(feature, "Python", workload, seconds(function, 0.3), name, theirs, theirs and 10)
    if r_has("pybridge"):
        keywords = "".join(f", {key} = '{value}'" for key, value in options.items())
        call = f"pybridge::{feature}({'d, ' * (data is not None)}g, 'X', 'Y'{keywords})"
        script = f"{read}g <- pybridge::read_graph(input$graph)\nlist(t = seconds({call}, 0.3))"
        ours = run_r(script, data=folder / "data.csv", graph=folder / "graph.txt")["t"]
        yield Row(feature, "R", workload, ours, name, theirs)
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    yield Row(
        feature, "CLI", workload, cli_seconds(feature, *inputs, folder / "graph.txt", "-t", "X", "-o", "Y", *flags)
    )


def jobs(folder: Path) -> Iterator[Row]:
    text = "Z -> X; X -> M; M -> Y; X <-> Y; C -> Z; C -> Y; W -> Z; D -> X; D <-> M"
    peer = "dagitty", f"g <- dagitty::dagitty('dag {{ {text} }}')", "dagitty::instrumentalVariables(g, 'X', 'Y')"
    yield from compare(folder, "instruments", "7 nodes", None, text, {}, peer)

    for workload, names in ("one instrument", "Z"), ("two instruments", "ZW"):
        set_up = _CAUSALOPTIM.format(
            edges=", ".join(f"{z} -+ X" for z in names) + ", Ul -+ Z, Ul -+ W" * (len(names) > 1)
        )
        peer = "causaloptim", set_up, "optimize_effect_2(analyze_graph(g, NULL, effect))"
        text = "X -> Y; X <-> Y;" + ";".join(f"{z} -> X" for z in names)
        yield from compare(folder, "bounds", f"{workload}, 2,000 rows", trial(2000), text, {}, peer)

    call = "sensemakr::sensemakr(lm(Y ~ ., d), treatment = 'X', benchmark_covariates = 'A', kd = 1:3)"
    text, options = "X -> Y;" + ";".join(f"X <- {c} -> Y" for c in "ABCDEFV"), {"benchmark": "A", "se": "model"}
    workload = "1,276 rows, 493 coefficients"
    yield from compare(folder, "sensitivity", workload, villages(), text, options, ("sensemakr", "", call))

    text = "Z -> X -> Y; X <-> Y; Z <- W -> Y"
    yield from compare(
        folder, "instrumental", "100,000 rows", trial(100_000), text, {"method": "parametric"}, ("", "", "")
    )


def run(folder: Path) -> Iterator[Row]:
    if all(map(r_has, ["reticulate", "generics", "jsonlite"])):
        subprocess.run(["R", "CMD", "INSTALL", "-l", folder, _PACKAGE], check=True, capture_output=True)
    libraries = os.pathsep.join(filter(None, [str(folder), os.environ.get("R_LIBS")]))
    with patch.dict(os.environ, R_LIBS=libraries, RETICULATE_PYTHON=sys.executable):
        yield from jobs(folder)

    for function in pb.bounds, pb.instrumental:
        small, large = (seconds(partial(function, trial(n), "Z -> X -> Y; X <-> Y", "X", "Y")) for n in (10**5, 10**6))
        yield Row(function.__name__, "Python", "1,000,000 rows", large, "10 × 100,000 rows", 10 * small, 0.5)

    def ways_on(nodes: int) -> float:
        graph = pb.simulate.random_dag(nodes, 4, seed=0)
        x, y = max(graph.directed, key=lambda edge: graph.position[edge[0]])
        graph = graph.replace(kind="admg", bidirected=[(x, y)])
        return seconds(lambda: str(pb.identify(graph, x, y)))

    yield Row("ways on", "Python", "2,000 nodes", ways_on(2000), "10 × 200 nodes", 10 * ways_on(200), 0.5)
