"""How often 95% intervals cover where a few rows or clusters carry the estimate.

python -m benchmarks.interval_coverage [--runs 1000] [--estimators g_regression parametric auto]
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import pybridge as pb

GRAPH = pb.Graph("C -> A -> Y; C -> Y")
PAIRED = pb.Graph("C -> A -> Y; C -> Y; pair -> A; pair -> Y")
Design = Callable[[np.random.Generator], pd.DataFrame]


def rows(rng: np.random.Generator, a: np.ndarray, noise: np.ndarray | float = 1.0) -> pd.DataFrame:
    """The effect is 1."""
    c = rng.normal(size=len(a))
    return pd.DataFrame({"C": c, "A": a, "Y": a + c + noise * rng.normal(size=len(a))})


def clusters(rng: np.random.Generator, sizes: list[int], doses: np.ndarray) -> pd.DataFrame:
    """One dose for each cluster, and cluster effects of SD 0.5."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    data = rows(rng, doses[group])
    return data.assign(group=group, Y=data["Y"] + 0.5 * rng.normal(size=len(sizes))[group])


def few(rng: np.random.Generator, count: int, size: int, dose: bool = False) -> np.ndarray:
    chosen = rng.permutation(size) < count
    return chosen * (rng.uniform(0.5, 3, size) if dose else 1)


DESIGNS: dict[str, Design] = {
    "one cluster of 1,000 and 39 of 25": lambda rng: clusters(rng, [1000] + [25] * 39, few(rng, 20, 40)),
    "4 clusters": lambda rng: clusters(rng, [50] * 4, few(rng, 2, 4)),
    "3 of 30 clusters treated": lambda rng: clusters(rng, [30] * 30, few(rng, 3, 30)),
    "a dose in 3 of 30 clusters": lambda rng: clusters(rng, [30] * 30, few(rng, 3, 30, dose=True)),
    "a dose in 1 of 30 clusters": lambda rng: clusters(rng, [30] * 30, few(rng, 1, 30, dose=True)),
    "15 matched pairs of clusters": lambda rng: clusters(rng, [20] * 30, np.arange(30) % 2).assign(
        pair=lambda data: pd.Categorical(data["group"] // 2)
    ),
    "3 of 500 rows treated": lambda rng: rows(rng, few(rng, 3, 500)),
    "a dose in 5 of 1,000 rows": lambda rng: rows(rng, few(rng, 5, 1000, dose=True)),
    "a lognormal dose, log SD 2": lambda rng: rows(rng, rng.lognormal(0, 2, 1000)),
    "12 rows": lambda rng: rows(rng, rng.normal(size=12)),
    "noise that grows with the dose, 60 rows": lambda rng: rows(rng, a := rng.normal(size=60), abs(a)),
    "sampling weights of log SD 1.5": lambda rng: rows(rng, few(rng, 150, 300)).assign(w=rng.lognormal(0, 1.5, 300)),
    "2,000 ordinary rows": lambda rng: rows(rng, few(rng, 1000, 2000)),
}


def coverage(design: Design, estimator: str, runs: int) -> str:
    rng, intervals = np.random.default_rng(0), []
    for _ in range(runs):
        data = design(rng)
        question = data, PAIRED if "pair" in data else GRAPH, "A", "Y"
        columns = {"cluster": "group" if "group" in data else None, "weights": "w" if "w" in data else None}
        if estimator == "g_regression":
            fit = pb.g_regression(*question, **columns)
        else:
            fit = pb.estimate(*question, method=estimator, **columns)
        found = fit.columns()
        intervals.append([found["conf_low"][0], found["conf_high"][0]])
    low, high = np.transpose(intervals)
    shown = ~np.isnan(low)
    if not shown.any():
        return "no interval"
    return f"{np.mean((low <= 1) & (high >= 1), where=shown):.1%}" + f" (of {shown.sum()})" * (not shown.all())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--estimators", nargs="+", default=["g_regression", "parametric", "auto"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", pb.PybridgeWarning)
    print("| design | " + " | ".join(options.estimators) + " |\n|---|" + "--:|" * len(options.estimators))
    for name, design in DESIGNS.items():
        cells = [coverage(design, estimator, options.runs) for estimator in options.estimators]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
