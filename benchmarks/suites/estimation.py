"""`distribution` and the estimators behind `estimate`, which have no peer, beside the cost of reading the rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pybridge as pb
from benchmarks import workloads
from benchmarks.harness import SHARED, Row, cli_seconds, python_seconds, seconds


def many_levels() -> Iterator[Row]:
    """Each call against itself on few levels, with 50,000 rows."""
    rng, n, back_door = np.random.default_rng(0), 50_000, "C -> A -> Y; C -> Y"
    sites, parametric = back_door + "; S -> A; S -> Y", partial(pb.estimate, method="parametric")

    def table(levels: int) -> pd.DataFrame:
        site, c = rng.integers(levels, size=n), rng.normal(size=n)
        shared = 0.7 * rng.normal(size=levels)[site] + c / 2
        a = (shared + rng.logistic(size=n) > 0) * 1
        y, other = a + shared + rng.logistic(size=n), rng.permutation(site)
        return pd.DataFrame({"S": pd.Categorical(site), "T": pd.Categorical(other), "C": c, "A": a, "Y": y})

    confounder = {
        "g_regression": lambda data: pb.g_regression(data, sites, "A", "Y"),
        "total_effects": lambda data: pb.total_effects(data, sites, "A"),
        "estimate, factor models": lambda data: parametric(data.assign(Y=data["Y"] > 1), sites, "A", "Y"),
        "total_effects, of the sites too": lambda data: pb.total_effects(data, sites),
        "g_regression, bootstrap": lambda data: pb.g_regression(data, sites, "A", "Y", se="bootstrap", draws=20),
        "g_regression, two sets of sites": lambda data: pb.g_regression(data, sites + "; T -> A; T -> Y", "A", "Y"),
        "joint_ida": lambda data: pb.joint_ida(data, sites, "A", "Y"),
        "estimate, a formula": lambda data: pb.estimate(data, sites, "A", "Y", models="Y ~ A * C + S"),
        "check_graph": lambda data: pb.check_graph(data, "C -> A; C -> Y; S -> A; S -> Y"),
    }
    arms = {
        "g_regression": lambda data: pb.g_regression(data, "C -> S -> Y; C -> Y", "S", "Y"),
        "estimate, factor models": lambda data: parametric(
            data.assign(Y=data["Y"] > 1), "C -> S -> Y; C -> Y", "S", "Y"
        ),
    }
    mediator = {"estimate, factor models": lambda data: parametric(data, "C -> A -> S -> Y; C -> Y", "A", "Y")}
    cases = (
        ("sites", confounder, 8, 800, 1 / 4),
        ("arms", arms, 10, 100, 1 / 10),
        ("levels of a mediator", mediator, 10, 100, 1 / 10),
    )
    for what, calls, few, many, target in cases:
        small, large = table(few), table(many)
        for name, call in calls.items():
            ours, yardstick = seconds(partial(call, large), 0.2), seconds(partial(call, small), 0.2)
            yield Row(name, "Python", f"{many} {what}", ours, f"{few} {what}", yardstick, target)

    for clusters in 50, 100_000:
        data = workloads.noise(pb.Graph(back_door), 1_000_000).assign(group=rng.integers(clusters, size=1_000_000))
        fit = partial(pb.g_regression, data, back_door, "A", "Y")
        yardstick = seconds(fit) + seconds(lambda data=data: data.groupby("group").sum())
        ours = seconds(partial(fit, cluster="group"))
        yield Row("g_regression", "Python", f"{clusters:,} clusters", ours, "no clusters + groupby", yardstick, 0.7)


def run(folder: Path) -> Iterator[Row]:
    yield from many_levels()
    edges = SHARED / "data" / "discrete_networks" / "alarm" / "edges.csv"
    if edges.exists():
        alarm, file = pb.read_graph(edges), folder / "alarm.csv"
        codes = workloads.discrete_rows(alarm, 100_000)
        for name, data, level in ("codes", codes, 1), ("words", codes.astype(str).radd("level "), "level 1"):
            data.to_csv(file, index=False)
            reading = seconds(partial(pd.read_csv, file))
            for treatment, outcome in ("CO", "BP"), ("VENTMACH", "BP"):
                ours = seconds(partial(pb.distribution, data, alarm, {treatment: level}, outcome))
                yield Row("distribution", "Python", f"alarm as {name}, {treatment} on BP", ours, "read_csv", reading, 1)
        ours = cli_seconds("distribution", file, edges, "--do", "CO=level 1", "-o", "BP")
        reading = python_seconds("-c", f"import pandas; pandas.read_csv({str(file)!r})")
        yield Row("distribution", "CLI", "alarm, 100,000 rows", ours, "a process that reads it", reading, 0.5)

    graph = pb.Graph("C -> A -> M -> Y; C -> M; C -> Y; A <-> Y")
    binary = {"cell frequencies": "CAMY", "linear closed form": "", "factor models": "AY"}
    for estimator, names in binary.items():
        times = []
        for rows in 100_000, 1_000_000:
            data = workloads.noise(graph, rows)
            data = data.assign(**{name: (data[name] > 0).astype(int) for name in names})
            times.append(seconds(partial(pb.estimate, data, graph, "A", "Y", method="parametric")))
        yield Row(
            f"estimate, {estimator}",
            "Python",
            "front-door, 1,000,000 rows",
            times[1],
            "10 × 100,000 rows",
            10 * times[0],
            0.7,
        )

    for estimator in "cell frequencies", "linear closed form":
        times = []
        for nodes in 1000, 10_000:
            graph = workloads.chain(nodes).replace(kind="admg", bidirected=[("V0", f"V{nodes - 1}")])
            data = workloads.noise(graph, 1000)
            data = np.sign(data) if estimator == "cell frequencies" else data
            times.append(seconds(partial(pb.estimate, data, graph, "V0", graph.nodes[-1], method="parametric")))
        yield Row(
            f"estimate, {estimator}", "Python", "chain of 10,000", times[1], "10 × 1,000 nodes", 10 * times[0], 0.7
        )
