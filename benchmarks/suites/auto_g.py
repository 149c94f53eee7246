"""`auto_g` beside autognet, and beside one product of the network's CSR matrix with a vector."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

import pybridge as pb
from benchmarks.harness import Row, cli_seconds, peak_megabytes, r_has, run_r, seconds
from pybridge.estimators.network.gibbs import LANES, Block, Conditional
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.responses import BINARY
from pybridge.estimators.network.runner import Runner
from pybridge.identification.program import Copy
from pybridge.simulate import MEDIATOR_GRAPH, auto_logistic, mediator_study, random_network

AUTOGNET = """
units <- read.csv(input$units)[c("Y", "A", "C1", "C2")]
edges <- as.matrix(read.csv(input$edges)) + 1
ties <- matrix(0, nrow(units), nrow(units)); ties[edges] <- 1; ties <- ties + t(ties)
fit <- autognet::agcParam(units, "A", "Y", ties, B = 10, R = 5)
time <- system.time(effects <- autognet::agcEffect(fit, burnin = 9, thin = 1, R = 50, burnin_R = 10))
list(draw = time[["elapsed"]] / nrow(effects))
"""
TARGET = """
units <- read.csv(input$units); edges <- read.csv(input$edges)
list(target = seconds(pybridge::target(units, edges, "A", "Y", 0.05, covariates = c("C1", "C2"), unit = "id")))
"""


def usual_study(ties: sparse.csr_array) -> pd.DataFrame:
    """Two binary covariates, a binary outcome Y and a continuous one Z. Pull falls with the mean degree."""
    rng, units, degree = np.random.default_rng(0), ties.shape[0], ties.sum(axis=1)
    c1, c2 = rng.integers(2, size=(2, units))
    a, pull = (c1 - c2 > rng.logistic(size=units)).astype(int), 1 / degree.mean()
    field = -0.5 + 0.5 * c1 - 0.3 * c2 + 0.8 * a + pull * (ties @ (a + 0.3 * c1) - 1.25 * degree)
    z = field + rng.normal(size=units)
    y = auto_logistic(ties, field, 1.2 * pull, seed=0).astype(int)
    return pd.DataFrame({"C1": c1, "C2": c2, "A": a, "Y": y, "Z": z + 0.1 * pull * (ties @ z)})


def analysis(data: pd.DataFrame, ties: object, outcome: str = "Y", **keywords: object) -> float:
    model = keywords if "graph" in keywords else {"covariates": ["C1", "C2"], "allocation": 0.5, **keywords}
    with warnings.catch_warnings(action="ignore", category=pb.PybridgeWarning):
        return seconds(partial(pb.auto_g, data, ties, "A", outcome, threads=1, progress=False, seed=0, **model))


def choice(data: pd.DataFrame, ties: object, outcome: str) -> float:
    options = {"covariates": ["C1", "C2"], "threads": 1, "progress": False, "seed": 0}
    with warnings.catch_warnings(action="ignore", category=pb.PybridgeWarning):
        return seconds(partial(pb.target, data, ties, "A", outcome, 0.05, **options))


def product(ties: sparse.csr_array) -> float:
    return seconds(partial(ties.__matmul__, np.ones(ties.shape[0])), 0.2)


def sweep(ties: sparse.csr_array) -> float:
    """One sweep of a binary block on one thread, divided by the chains that it advances."""
    field = np.random.default_rng(0).standard_normal((1, ties.shape[0], LANES), np.float32)
    network, ones = Network(ties), np.ones((1, LANES), np.float32)
    model = Conditional(Copy("Y"), BINARY, field, [], network.mutual, -0.3 * ones, ones, np.ones(1, np.uint64))
    block = Block([model], network, Runner())
    return seconds(partial(block.sweep, block.start(), 0, {}), 0.2) / LANES


def run(folder: Path) -> Iterator[Row]:
    units, edges = folder / "units.csv", folder / "edges.csv"
    for size in 200, 2_000:
        ties = random_network(size, seed=0)
        data, pairs = usual_study(ties), pd.DataFrame(dict(zip(("from", "to"), sparse.triu(ties).nonzero())))
        data.to_csv(units, index_label="id")
        pairs.to_csv(edges, index=False)
        peer = run_r(AUTOGNET, units=units, edges=edges)["draw"] if size == 200 and r_has("autognet") else None
        beside = ("autognet, one parameter draw", peer) if peer else ("", None)
        yield Row("auto_g", "Python", f"{size:,} units", analysis(data, pairs), *beside, peer and 50)
        options = ["--unit", "id", "-t", "A", "-o", "Y", "-c", "C1", "-c", "C2", "--allocation", "0.5", "--seed", "0"]
        yield Row("auto-g", "CLI", f"{size:,} units", cli_seconds("auto-g", units, edges, *options), *beside)
        yield Row("target", "Python", f"{size:,} units", choice(data, pairs, "Y"))
        options[-4:-2] = "--budget", "0.05"
        yield Row("target", "CLI", f"{size:,} units", cli_seconds("target", units, edges, *options))
        if r_has("pybridge"):
            yield Row("target", "R", f"{size:,} units", run_r(TARGET, units=units, edges=edges)["target"])

    times = {}
    for size in 20_000, 200_000:
        ties = random_network(size, seed=0)
        data, one, large = usual_study(ties), product(ties), size == 200_000
        yield Row("sweep, per chain", "Python", f"{size:,} units", sweep(ties), "a CSR product", one, 2)
        for name, ours in {
            "binary outcome": analysis(data, ties),
            "continuous outcome": analysis(data, ties, "Z"),
            "the paper's mediator": analysis(mediator_study(ties, seed=0), ties, graph=MEDIATOR_GRAPH),
        }.items():
            workload = f"{size:,} units, {name}"
            yield Row("auto_g", "Python", workload, ours, "5,000 CSR products", 5_000 * one, 1 if large else None)
            if large:
                yield Row("auto_g", "Python", workload, ours, "13 times its time at 20,000", 13 * times[name], 1)
            times[name] = ours

    for name, ties in {
        "hubs": random_network(100_000, 4, hubs=True, seed=0),
        "100 ties each": random_network(10_000, 100, seed=0),
        "one long chain": nx.to_scipy_sparse_array(nx.path_graph(100_000), dtype=float),
    }.items():
        workload, data = f"{ties.shape[0]:,} units, {name}", usual_study(ties)
        yield Row("sweep, per chain", "Python", workload, sweep(ties), "a CSR product", product(ties), 2)
        yield Row("auto_g", "Python", workload, analysis(data, ties), "5,000 CSR products", 5_000 * product(ties))
    for hubs in False, True:
        ties = random_network(100_000, 4, hubs=hubs, seed=0)
        data = usual_study(ties)
        for outcome, name in ("Y", "binary"), ("Z", "continuous"):
            workload = f"100,000 units{' with hubs' * hubs}, {name} outcome"
            five = 5 * analysis(data, ties, outcome)
            yield Row("target", "Python", workload, choice(data, ties, outcome), "five analyses", five, 1)

    ties = random_network(20_000, seed=0)
    data, sites = usual_study(ties), np.random.default_rng(1).integers(800, size=20_000)
    for outcome, name in ("Y", "binary"), ("Z", "continuous"):
        few, many = (analysis(data.assign(C2=pd.Categorical(sites % count)), ties, outcome) for count in (8, 800))
        yield Row("auto_g", "Python", f"20,000 units, 800 levels, {name} outcome", many, "4 times 8 levels", 4 * few, 1)

    code = """
import pybridge as pb
ties = pb.simulate.random_network(1_000_000, seed=0)
pb.auto_g(pb.simulate.mediator_study(ties, seed=0), ties, "A", "Y", graph=pb.simulate.MEDIATOR_GRAPH, seed=0)"""
    yield Row("auto_g", "Python", "1,000,000 units, the paper's mediator", peak_megabytes(code), "2 GB", 2_000, 1, "MB")
