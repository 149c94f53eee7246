"""CPDAGs, background knowledge, possible and total effects, adjustment and graph checks."""

# ruff: noqa: B023  (each closure is timed before its loop moves on)

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import pybridge as pb
from benchmarks.harness import Row, cli_seconds, peak_megabytes, python_seconds, r_has, run_r, seconds
from pybridge.graph.walks import reach

# Gives R scripts `amat`, in pcalg's convention.
_AMAT = """
suppressMessages(library(pcalg))
g <- input$graph; amat <- matrix(0, length(g$nodes), length(g$nodes), dimnames = list(g$nodes, g$nodes))
if (length(g$directed)) amat[g$directed[, 2:1, drop = FALSE]] <- 1
if (length(g$undirected)) amat[rbind(g$undirected, g$undirected[, 2:1])] <- 1
x <- match(input$treatment, g$nodes); y <- match(input$outcome, g$nodes)
"""

# Rules for ciflypy's search: it reaches ancestors, descendants, or the nodes joined by open walks.
_CIFLY_HEAD = "EDGES --> <--\nSETS X, W\nOUTPUT ...\n"
_CIFLY_UP = _CIFLY_HEAD + "START <-- AT X\n... | <-- | next not in W"
_CIFLY_DOWN = _CIFLY_HEAD + "START --> AT X\n... | --> | next not in W"


def peer(package: str, script: str, graph: pb.Graph, **inputs: object) -> dict[str, float]:
    if not (r_has(package) and (r_has("pcalg") or "amat" not in script)):
        return {}
    return run_r((_AMAT if "amat" in script else "") + script, graph=graph.to_dict(), **inputs)


def sparse(nodes: int, degree: float = 4) -> pb.Graph:
    return pb.simulate.random_dag(nodes, degree, seed=1)


def shapes(nodes: int) -> dict[str, pb.Graph]:
    return {
        "sparse": sparse(nodes),
        "chain": pb.Graph(directed=pairwise(range(nodes))),
        "hub": pb.Graph(directed=[(0, leaf) for leaf in range(1, nodes)]),
    }


def rows_of(dag: pb.Graph, rows: int) -> pd.DataFrame:
    """Rows from a model whose variances stay moderate in dense graphs and long chains."""
    coefficients = {(a, b): 0.8 / len(dag.parents[b]) for a, b in dag.directed}
    return pb.simulate.LinearModel(dag, coefficients, dict.fromkeys(dag.nodes, 1.0)).sample(rows, seed=1)


def far_pair(dag: pb.Graph) -> tuple[str, str]:
    """The node with the most ancestors, and the middle one of these."""
    outcome = max(list(dag.position)[-50:], key=lambda node: len(reach([node], dag.parents)))
    ancestors = dag.in_order(reach([outcome], dag.parents) - {outcome})
    return ancestors[len(ancestors) // 2], outcome


def orientation() -> Iterator[Row]:
    dag = sparse(500)
    cpdag = dag.cpdag()
    edge = cpdag.undirected[0]
    theirs = peer("pcalg", 'g <- as(t(amat), "graphNEL"); list(s = seconds(dag2cpdag(g)))', dag)
    yield Row("cpdag", "Python", "500 nodes", seconds(dag.cpdag), "pcalg dag2cpdag", theirs.get("s"), 10)
    script = "list(s = seconds(addBgKnowledge(amat, input$treatment, input$outcome)))"
    theirs = peer("pcalg", script, cpdag, treatment=edge[0], outcome=edge[1])
    ours = seconds(lambda: cpdag.orient([edge]))
    yield Row("orient", "Python", "500 nodes, one edge", ours, "pcalg addBgKnowledge", theirs.get("s"), 10)

    def both(dag: pb.Graph) -> tuple[float, float]:
        cpdag, tiers = dag.cpdag(), list(dag.position)
        return seconds(dag.cpdag, 0.3), seconds(lambda: cpdag.orient(tiers=tiers), 0.3)

    for (shape, small), large in zip(shapes(1_000).items(), shapes(10_000).values()):
        for feature, before, after in zip(("cpdag", "orient, every edge"), both(small), both(large)):
            yield Row(feature, "Python", f"10,000 nodes, {shape}", after, "10 x 1,000 nodes", 10 * before, 0.5)
    for feature, ours in zip(("cpdag", "orient, every edge"), both(pb.Graph(directed=combinations(range(150), 2)))):
        yield Row(feature, "Python", "150 nodes, complete", ours)


def possible(folder: Path) -> Iterator[Row]:
    for nodes in 100, 1_000:
        dag = sparse(nodes)
        cpdag, data = dag.cpdag(), rows_of(dag, 1_000)
        first = max(cpdag.nodes, key=lambda node: (len(cpdag.neighbors[node]), len(reach([node], dag.children))))
        outcome = dag.in_order(reach([first], cpdag.children, cpdag.neighbors) - {first})[-1]
        second = next(v for v in dag.in_order(reach([outcome], dag.parents)) if v not in (first, outcome))
        data.to_csv(folder / "data.csv", index=False)
        script = """
        s <- unname(cov(read.csv(input$file))); g <- as(unname(t(amat)), "graphNEL")
        graph::nodes(g) <- paste(1:nrow(s))
        list(ida = seconds(ida(x[1], y, s, g, method = "local")), joint = seconds(jointIda(x, y, s, g)))
        """
        question = {"treatment": [first, second], "outcome": outcome}
        theirs = peer("pcalg", script, cpdag, file=folder / "data.csv", **question) if nodes == 100 else {}
        target = 10 if nodes == 100 else None
        for treatment, key, name in ([first], "ida", "pcalg ida, local"), ([first, second], "joint", "pcalg jointIda"):
            ours = seconds(lambda: pb.possible_effects(data, cpdag, treatment, outcome))
            workload = f"{nodes:,} nodes, {len(treatment)} treated, 1,000 rows"
            yield Row("possible_effects", "Python", workload, ours, name, theirs.get(key), target)
        ours = seconds(lambda: pb.joint_ida(data, cpdag, [first, second], outcome))
        yield Row("joint_ida", "Python", workload, ours, "pcalg jointIda", theirs.get("joint"), target)
    dag = pb.Graph(directed=combinations(range(12), 2))
    cpdag, data = dag.cpdag(), rows_of(dag, 1_000)
    ours = seconds(lambda: pb.possible_effects(data, cpdag, 0, 11))
    yield Row("possible_effects", "Python", "12 nodes, complete: 1,025 effects", ours)


def totals(folder: Path) -> Iterator[Row]:
    dag = sparse(300)
    cpdag, data = dag.cpdag(), pb.simulate.linear_model(dag, seed=1).sample(2_000, seed=1)
    pair = pb.total_effects(data, cpdag).query("identified and estimate != 0").iloc[0]
    data.to_csv(folder / "data.csv", index=False)
    script = "d <- read.csv(input$file); list(s = seconds(eff2::estimateEffect(d, x, y, unname(amat))))"
    theirs = peer("eff2", script, cpdag, file=folder / "data.csv", treatment=pair.treatment, outcome=pair.outcome)
    small = seconds(lambda: pb.total_effects(data, cpdag), 1)
    yield Row("total_effects", "Python", "300 nodes, 2,000 rows", small, "eff2, one pair", theirs.get("s"), 5)
    longer = pd.concat([data] * 10)
    ours = seconds(lambda: pb.total_effects(longer, cpdag))
    yield Row("total_effects", "Python", "300 nodes, 20,000 rows", ours, "10 x 2,000 rows", 10 * small, 0.5)
    others = {"300 nodes, chain": shapes(300)["chain"], "300 nodes, hub": shapes(300)["hub"]}
    others |= {"300 nodes, degree 20": sparse(300, 20), "3,000 nodes": sparse(3_000)}
    for name, dag in others.items():
        data = rows_of(dag, 2_000)
        yield Row("total_effects", "Python", f"{name}, 2,000 rows", seconds(lambda: pb.total_effects(data, dag)))


def cifly_seconds(dag: pb.Graph, treatment: str, outcome: str) -> float | None:
    """pa(cn) without forb, unchecked, by ciflypy on a graph that it has already parsed."""
    if not find_spec("ciflypy"):
        return None
    import ciflypy

    index = dag.position
    edges = {"-->": [(index[a], index[b]) for a, b in dag.directed]}
    tables = [ciflypy.Ruletable(rules, table_as_string=True) for rules in (_CIFLY_UP, _CIFLY_DOWN)]
    up, down = ((ciflypy.Graph(edges, table), table) for table in tables)
    parents = [[index[parent] for parent in dag.parents[node]] for node in index]

    def search(way: tuple, starts: list[int], walls: list[int]) -> set[int]:
        return set(ciflypy.reach(way[0], {"X": starts, "W": walls}, way[1]))

    def optimal() -> set[int]:
        x = [index[treatment]]
        causal = search(up, [index[outcome]], x) & search(down, x, []) - set(x)
        return {p for node in causal for p in parents[node]} - search(down, list(causal), []) - set(x)

    assert optimal() == {index[node] for node in pb.adjustment_set(dag, treatment, outcome)}
    return seconds(optimal, 0.2)


def adjustment() -> Iterator[Row]:
    graphs = {"100 nodes": sparse(100), "1,000 nodes": sparse(1_000), "100 nodes, degree 20": sparse(100, 20)}
    graphs |= {"10,000 nodes": sparse(10_000), "10,000 nodes, chain": shapes(10_000)["chain"]}
    for name, dag in graphs.items():
        treatment, outcome = far_pair(dag)
        question, best = (dag, treatment, outcome), pb.adjustment_set(dag, treatment, outcome)
        ours = seconds(lambda: pb.adjustment_set(*question), 0.2)
        yield Row("adjustment_set", "Python", name, ours, "ciflypy", cifly_seconds(*question), 2)
        if name != "100 nodes":
            yield Row("adjustment_sets", "Python", name, seconds(lambda: pb.adjustment_sets(*question), 0.2))
            continue
        roles = {"treatment": treatment, "outcome": outcome}
        theirs = peer("pcalg", 'list(s = seconds(optAdjSet(as(t(amat), "graphNEL"), x, y)))', dag, **roles)
        yield Row("adjustment_set", "Python", name, ours, "pcalg optAdjSet", theirs.get("s"), 10)
        script = """
        library(dagitty); g <- dagitty(input$text); x <- input$treatment; y <- input$outcome
        list(sets = seconds(adjustmentSets(g, x, y, max.results = 100)),
             check = seconds(isAdjustmentSet(g, input$best, x, y)))
        """
        theirs = peer("dagitty", script, dag, text=dag.to_dagitty(), best=best, **roles)
        ours = seconds(lambda: pb.adjustment_sets(*question), 0.2)
        yield Row("adjustment_sets", "Python", name, ours, "dagitty", theirs.get("sets"), 10)
        ours = seconds(lambda: pb.is_adjustment_set(*question, best), 0.2)
        yield Row("is_adjustment_set", "Python", name, ours, "dagitty", theirs.get("check"), 10)


def checks(folder: Path) -> Iterator[Row]:
    for nodes in 30, 300:
        dag = sparse(nodes)
        data = rows_of(dag, 2_000)
        theirs = {}
        if nodes == 30:
            data.to_csv(folder / "data.csv", index=False)
            script = """
            g <- dagitty::dagitty(input$text); d <- read.csv(input$file)
            list(s = seconds(dagitty::localTests(g, d, type = "cis")))
            """
            theirs = peer("dagitty", script, dag, text=dag.to_dagitty(), file=folder / "data.csv")
        ours = seconds(lambda: pb.check_graph(data, dag))
        name, target = ("dagitty localTests", 10) if nodes == 30 else ("", None)
        yield Row("check_graph", "Python", f"{nodes} nodes, 2,000 rows", ours, name, theirs.get("s"), target)
    dag = sparse(30)
    binary = rows_of(dag, 2_000).pipe(lambda table: table.assign(**(table.iloc[:, ::2] > 0).astype(np.int8)))
    yield Row("check_graph", "Python", "30 nodes, half binary", seconds(lambda: pb.check_graph(binary, dag)))


def streaming(folder: Path) -> Iterator[Row]:
    """Memory should not grow with the rows."""
    dag = pb.Graph("C -> A -> M -> Y; C -> M; C -> Y")
    table, peaks = rows_of(dag, 1_000_000), {}
    for files in 1, 10:
        (path := folder / f"rows-{files}").mkdir()
        for i in range(files):
            table.to_parquet(path / f"{i}.parquet")
        for feature, graph in ("adjust", dag), ("possible_effects", dag.cpdag()), ("total_effects", dag):
            peak = peak_megabytes(f"import pybridge as pb; pb.{feature}({str(path)!r}, {str(graph)!r}, 'A', 'Y')")
            if files == 10:
                yield Row(feature, "Python", "Parquet, 10 million rows", peak, "1 million", peaks[feature], 0.5, "MB")
            peaks[feature] = peak


def commands(folder: Path) -> Iterator[Row]:
    start_up = python_seconds("-c", "import pandas")
    for nodes in 11, 110:
        dag = sparse(nodes)
        files = folder / "data.csv", folder / "graph.txt"
        rows_of(dag, 1_000).to_csv(files[0], index=False)
        files[1].write_text(str(dag))
        roles = [word for pair in zip(("-t", "-o"), far_pair(dag)) for word in pair]
        for command, *arguments in (
            ("possible-effects", *files, "--cpdag", *roles),
            ("total-effects", *files, "--cpdag"),
            ("adjustment-set", files[1], *roles),
            ("check-graph", *files),
        ):
            ours, target = cli_seconds(command, *arguments), 0.5 if nodes == 11 else None
            yield Row(command, "CLI", f"{nodes} nodes, 1,000 rows", ours, "import pandas", start_up, target)


def run(folder: Path) -> Iterator[Row]:
    yield from orientation()
    yield from possible(folder)
    yield from totals(folder)
    yield from adjustment()
    yield from checks(folder)
    yield from streaming(folder)
    yield from commands(folder)
