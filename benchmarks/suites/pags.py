"""IDP beside PAGId, on the true PAGs of random ADMGs with directed degree 3 and bidirected degree 0.5."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import Row, cli_seconds, r_has, run_r, seconds
from benchmarks.pag_workloads import true_pag
from benchmarks.suites.identification import first_call
from pybridge.graph.walks import reach

_IN_R = """
amat <- structure(input$amat, dimnames = list(input$nodes, input$nodes))
each <- function(f) unlist(Map(f, input$x, input$y), use.names = FALSE)
"""
_PAGID = """list(
  time = each(function(x, y) seconds(PAGId::IDP(amat, x, y), 0.05)), id = each(function(x, y) PAGId::IDP(amat, x, y)$id)
)"""
_OURS = """amat <- structure(amat, type = "pag")
list(time = each(function(x, y) seconds(pybridge::identify_effect(amat, x, y), 0.05)))"""


def random_pag(nodes: int, seed: int) -> pb.Graph:
    return true_pag(workloads.confounded(pb.simulate.random_dag(nodes, 3, seed=seed), 0.5, seed))


def queries(graph: pb.Graph, each: int = 3) -> list[tuple[str, str]]:
    """As many identified effects as others, each of a possible ancestor of its outcome."""
    found: dict[bool, list[tuple[str, str]]] = {True: [], False: []}
    rng = np.random.default_rng(0)
    for outcome in rng.choice(graph.nodes, 500).tolist():
        if ancestors := sorted(reach([outcome], graph.end_marks.possible_parents) - {outcome}):
            treatment = str(rng.choice(ancestors))
            found[pb.identify(graph, treatment, outcome).identified].append((treatment, outcome))
    return found[True][:each] + found[False][:each]


def printed_seconds(graph: pb.Graph, treatment: str, outcome: str) -> float:
    """The verdict with its formula or witness as text, the first time that a graph is asked."""
    return first_call(graph.replace, lambda built: str(pb.identify(built, treatment, outcome)))


def from_matrix_seconds(matrix: pd.DataFrame, treatment: str, outcome: str) -> float:
    """The same, with reading and checking pcalg's matrix."""
    return seconds(
        lambda: str(pb.identify(pb.Graph.from_adjacency(matrix, "pcalg", kind="pag"), treatment, outcome)), 0.03
    )


def run(folder: Path) -> Iterator[Row]:
    ours, whole, theirs, in_r = [], [], [], []
    for seed in range(3):
        asked, matrix = queries(graph := random_pag(40, seed)), graph.to_adjacency("pcalg")
        ours += [printed_seconds(graph, *query) for query in asked]
        whole += [from_matrix_seconds(matrix, *query) for query in asked]
        inputs = {"amat": matrix.to_numpy().tolist(), "nodes": graph.nodes} | dict(zip("xy", zip(*asked)))
        if r_has("PAGId"):
            answer = run_r(_IN_R + _PAGID, **inputs)
            assert answer["id"] == [pb.identify(graph, *query).identified for query in asked]
            theirs += answer["time"]
        if r_has("pybridge"):
            in_r += run_r(_IN_R + _OURS, **inputs)["time"]
    peer = median(theirs) if theirs else None
    yield Row("identify", "Python", "PAG of 40 nodes", median(ours), "PAGId", peer, 30)
    yield Row("read, check and identify", "Python", "PAG of 40 nodes", median(whole), "PAGId", peer, 30)
    if in_r:
        yield Row("identify", "R", "PAG of 40 nodes", median(in_r), "PAGId", peer, 30)
    (path := folder / "pag.txt").write_text(str(graph))
    yield Row("identify", "CLI", "PAG of 40 nodes", cli_seconds("identify", path, "-t", asked[0][0], "-o", asked[0][1]))

    small, large = random_pag(100, 0), random_pag(1000, 0)
    jobs = {
        "identify": lambda graph: mean(printed_seconds(graph, *query) for query in queries(graph)),
        "build and check": lambda graph: seconds(graph.replace, 0.2),
    }
    for feature, job in jobs.items():
        yield Row(feature, "Python", "PAG of 1,000 nodes", job(large), "10 × 100 nodes", 10 * job(small), 0.5)
