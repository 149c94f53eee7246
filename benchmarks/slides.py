"""Reproduce the three tables of Guo and Perković's slides on G-regression, and print ours beside theirs."""

import argparse
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import pybridge as pb
from benchmarks.harness import r_has, run_r
from pybridge.graph.walks import reach
from pybridge.inference.bootstrap import run_tasks

NODES, ROWS, TREATMENTS = (20, 50, 100), (100, 1000), (1, 2, 3, 4)
DEGREES = 2, 3, 4, 5
RIVALS = "adj.O", "IDA.M", "IDA.R"
_MODELS_PER_TASK = 25
_TRIES = 100

# The slides' figures: a line for each number of treatments, and a column for each of NODES (and of ROWS within it).
SLIDES = {
    "true": {
        "adj.O": [
            [1.3, 1.3, 1.4, 1.3, 1.5, 1.5],
            [3.4, 4.2, 4.7, 4.9, 4.2, 4.5],
            [6.3, 5.9, 7.4, 7.2, 7.8, 8.0],
            [9.3, 9.3, 12, 14, 12, 12],
        ],
        "IDA.M": [
            [20, 19, 61, 48, 103, 108],
            [62, 65, 220, 182, 293, 356],
            [93, 119, 354, 396, 749, 771],
            [154, 222, 533, 895, 1188, 1604],
        ],
        "IDA.R": [
            [20, 19, 61, 48, 103, 108],
            [33, 38, 121, 113, 176, 199],
            [30, 39, 171, 135, 342, 312],
            [48, 50, 187, 214, 405, 432],
        ],
    },
    "GES": {
        "adj.O": [
            [1.0, 1.0, 1.2, 1.3, 1.8, 1.6],
            [2.0, 3.1, 2.4, 3.1, 3.2, 3.7],
            [3.3, 5.2, 4.0, 5.9, 4.7, 5.5],
            [4.6, 7.9, 5.0, 9.0, 10, 8.9],
        ],
        "IDA.M": [
            [2.9, 4.1, 4.5, 10, 7.3, 18],
            [4.2, 6.6, 7.3, 14, 13, 22],
            [6.2, 6.8, 12, 16, 15, 28],
            [9.5, 9.0, 13, 20, 19, 37],
        ],
        "IDA.R": [
            [2.9, 4.1, 4.5, 10, 7.3, 18],
            [2.7, 4.6, 4.5, 9.6, 8.5, 15],
            [3.1, 4.1, 5.8, 7.8, 7.6, 14],
            [3.6, 4.2, 4.9, 8.2, 8.1, 15],
        ],
    },
    "not estimable": {
        "adj.O": [[0, 0, 0], [17, 10, 5], [30, 18, 15], [36, 29, 22]],
        "IDA.M": [[29, 32, 32], [47, 51, 50], [61, 59, 63], [72, 69, 71]],
        "IDA.R": [[29, 32, 32], [47, 51, 50], [61, 59, 63], [72, 69, 71]],
    },
}

_GES_IN_R = """
suppressMessages(library(pcalg))
lapply(input$files, function(file) {
  x <- matrix(readBin(file, "double", file.size(file) / 8), ncol = input$nodes, byrow = TRUE)
  1 * as(ges(new("GaussL0penObsScore", x, intercept = TRUE))$essgraph, "matrix")
})
"""


def learn(tables: list[pd.DataFrame], learner: str) -> list[pb.Graph]:
    """The CPDAG that GES with the BIC finds in each table."""
    names = list(tables[0])
    if learner == "causal-learn":
        from causallearn.search.ScoreBased.GES import ges

        return [pb.Graph.from_causal_learn(ges(table.to_numpy()), names) for table in tables]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{i}.bin") for i in range(len(tables))]
        for table, file in zip(tables, files):
            table.to_numpy().tofile(file)
        matrices = run_r(_GES_IN_R, files=files, nodes=len(names))
    return [pb.Graph.from_adjacency(matrix, "from-to", names, "cpdag") for matrix in matrices]


def draw_query(rng: np.random.Generator, dag: pb.Graph, cpdag: pb.Graph, size: int) -> tuple[list[str], str] | None:
    """Draw treatments that have children, then a descendant that all share, until the CPDAG identifies the effect."""
    later = {node: reach(dag.children[node], dag.children) for node in dag.nodes if dag.children[node]}
    causes = list(later)
    for _ in range(_TRIES if len(causes) >= size else 0):
        treatment = [causes[i] for i in rng.choice(len(causes), size, replace=False)]
        if shared := sorted(set.intersection(*map(later.get, treatment))):
            outcome = shared[rng.integers(len(shared))]
            if pb.identify(cpdag, treatment, outcome):
                return treatment, outcome
    return None


def log_ratios(data: pb.Covariance, graph: pb.Graph, treatment: list[str], outcome: str, truth: np.ndarray) -> dict:
    """Each rival's log squared error, less G-regression's; NaN where the rival has no estimate."""
    question = data, graph, treatment, outcome
    fits = {}
    if pb.adjustment_set(*question[1:]) is not None:
        fits["adj.O"] = pb.adjust(*question)
    if not any(graph.neighbors[node] for node in treatment):
        fits |= {"IDA.M": pb.joint_ida(*question, "mcd"), "IDA.R": pb.joint_ida(*question, "rrc")}

    def log_error(fit: pb.Estimate) -> float:
        return np.log(((fit.values - truth) ** 2).sum())

    ours = log_error(pb.g_regression(*question))
    return {rival: log_error(fits[rival]) - ours if rival in fits else np.nan for rival in RIVALS}


def simulate(nodes: int, indices: range, seed: int, learner: str | None) -> list[dict]:
    """Run some models. Each has a seed of its own, so the split into tasks changes nothing."""
    runs = []
    for index in indices:
        rng = np.random.default_rng([seed, nodes, index])
        degree = int(rng.choice(DEGREES))
        dag = pb.simulate.random_dag(nodes, degree, seed=rng)
        model, cpdag = pb.simulate.linear_model(dag, str(rng.choice(pb.simulate.ERROR_TYPES)), seed=rng), dag.cpdag()
        queries = [query for size in TREATMENTS if (query := draw_query(rng, dag, cpdag, size))]
        runs += [(model, queries, model.sample(rows, seed=rng), cpdag) for rows in ROWS]
    graphs = learn([run[2] for run in runs], learner) if learner else [run[3] for run in runs]
    records = []
    for (model, queries, table, _), graph in zip(runs, graphs):
        data = pb.Covariance(table.cov())
        for treatment, outcome in queries:
            if pb.identify(graph, treatment, outcome):
                ratios = log_ratios(data, graph, treatment, outcome, model.effect(treatment, outcome).to_numpy())
                cell = {"nodes": nodes, "rows": len(table), "treatments": len(treatment)}
                records.append(cell | ratios)
    return records


def study(models: dict[int, int], seed: int, learner: str | None = None) -> pd.DataFrame:
    """One row for each instance, on the true CPDAG or on `learner`'s. `models` counts the models of each size."""
    tasks = [
        (nodes, range(count)[start : start + _MODELS_PER_TASK], seed, learner)
        for nodes, count in models.items()
        for start in range(0, count, _MODELS_PER_TASK)
    ]
    return pd.DataFrame([record for records in run_tasks(simulate, tasks) for record in records])


def markdown(cells: pd.DataFrame, slides: dict, headings: dict, digits: int) -> str:
    """Lay out `cells`, indexed by treatments and then as `headings` is, with the slides' figures in brackets."""
    shown = {key: (i, text) for i, (key, text) in enumerate(headings.items()) if key in cells.index.droplevel(0)}
    lines = [["Estimator", "Treatments", *(text for _, text in shown.values())], ["---", *["--:"] * (1 + len(shown))]]
    for rival in slides:
        for size, theirs in zip(TREATMENTS, slides[rival]):
            ours = {i: cells[rival].get((size, *np.atleast_1d(key)), np.nan) for key, (i, _) in shown.items()}
            figures = (f"{x:.{digits * (x < 10)}f} ({theirs[i]})" for i, x in ours.items())
            lines.append([rival, str(size), *figures])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ratio_table(instances: pd.DataFrame, slides: dict) -> str:
    groups = instances.groupby(["treatments", "nodes", "rows"])[list(RIVALS)]
    headings = {(nodes, rows): f"{nodes} nodes, n = {rows}" for nodes in NODES for rows in ROWS}
    counts, errors = groups.count().to_numpy(), groups.sem().to_numpy()
    return (
        f"{markdown(np.exp(groups.mean()), slides, headings, 1)}\n\n"
        f"A cell rests on {counts.min():,} to {counts.max():,} instances, and its Monte Carlo error is "
        f"{np.nanmin(errors):.0%} to {np.nanmax(errors):.0%}."
    )


def share_table(instances: pd.DataFrame) -> str:
    marks = instances[list(RIVALS)].isna()
    shares = marks.groupby([instances["treatments"], instances["nodes"]]).mean()
    return markdown(100 * shares, SLIDES["not estimable"], {nodes: f"{nodes} nodes" for nodes in NODES}, 0)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.slides", description=__doc__)
    parser.add_argument("--models", type=int, default=1000, help="models of each size, for the true CPDAG")
    parser.add_argument("--ges-models", type=int, default=500, help="models of 20 nodes for GES; fewer of larger sizes")
    parser.add_argument("--ges-nodes", type=int, nargs="+", choices=NODES, help="by default all; 20 for causal-learn")
    parser.add_argument("--learner", choices=("pcalg", "causal-learn"), help="by default pcalg, if it is installed")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    learner = options.learner or ("pcalg" if r_has("pcalg") else "causal-learn")
    sizes = options.ges_nodes or (NODES if learner == "pcalg" else NODES[:1])
    with joblib.parallel_config(n_jobs=options.workers):
        known = study(dict.fromkeys(NODES, options.models), options.seed)
        print(f"## Squared error relative to G-regression, true CPDAG\n\n{ratio_table(known, SLIDES['true'])}\n")
        print(f"## Percentage of identified effects that a rival cannot estimate\n\n{share_table(known)}\n", flush=True)
        learned = study({nodes: options.ges_models * NODES[0] // nodes for nodes in sizes}, options.seed, learner)
        print(f"## Squared error relative to G-regression, GES of {learner}\n\n{ratio_table(learned, SLIDES['GES'])}")


if __name__ == "__main__":
    main()
