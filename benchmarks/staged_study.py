"""How often the default's intervals cover on front doors, treatments in sequence and mediation.

Run `python -m benchmarks.staged_study --help`. It prints a Markdown table.
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pybridge as pb
from benchmarks.staged_designs import DESIGNS, Design


def fit(design: Design, data: pd.DataFrame, **options: Any) -> pb.Estimate:
    question = data, design.graph, list(design.high), "Y"
    options |= {"missing": "adjust"} if design.lose else {}
    options |= {} if design.slopes else {"contrast": (design.high, design.low)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.PybridgeWarning)
        if design.mediators:
            return pb.mediation(*question, design.mediators, **options)
        return pb.estimate(*question, **options)


def run(name: str, rows: int, seed: int, method: str) -> Any:
    """For each term: the estimate, the ends of its interval, and the CPU seconds of the call."""
    data, start = DESIGNS[name].data(rows, seed), time.process_time()
    result = fit(DESIGNS[name], data, method=method)
    return result.tidy()[["estimate", "conf_low", "conf_high"]].assign(seconds=time.process_time() - start).to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.staged_study", description=__doc__)
    parser.add_argument("designs", nargs="*", help=f"any of {', '.join(DESIGNS)}, or their start; by default, all")
    parser.add_argument("--runs", type=int, default=200, help="data sets for each design (default: 200)")
    parser.add_argument("--rows", type=int, default=2000, help="rows in each (default: 2000)")
    parser.add_argument("--workers", type=int, default=1, help="processes (default: 1)")
    parser.add_argument("--seed", type=int, default=1000, help="the first data set's seed (default: 1000)")
    parser.add_argument("--method", choices=("auto", "parametric"), default="auto")
    options = parser.parse_args()
    starts = tuple(word for word in options.designs if word not in DESIGNS) if options.designs else ("",)
    if not (chosen := [name for name in DESIGNS if name in options.designs or name.startswith(starts)]):
        parser.error("no such design")

    print("| Design | Truth | Bias | RMSE | Width | Coverage | CPU s |\n|---|--:|--:|--:|--:|--:|--:|")
    coverages, seeds = [], range(options.seed, options.seed + options.runs)
    for name in chosen:
        jobs = (delayed(run)(name, options.rows, seed, options.method) for seed in seeds)
        runs, truths = np.array(Parallel(options.workers)(jobs)), DESIGNS[name].truth()
        terms = [", total", ", direct", ", indirect"] if DESIGNS[name].mediators else [""]
        for term, truth, (estimates, low, high, seconds) in zip(terms, truths, runs.transpose(1, 2, 0)):
            coverages.append(np.mean((low <= truth) & (truth <= high)))
            errors = estimates - truth
            figures = truth, errors.mean(), np.sqrt(np.mean(errors**2)), np.median(high - low)
            cells = *(f"{x:.3f}" for x in figures), f"{coverages[-1]:.1%}", f"{np.median(seconds):.3f}"
            print(f"| {name.replace('_', ' ')}{term} | {' | '.join(cells)} |", flush=True)
    print(f"\nCoverage in {options.runs} runs of each: mean {np.mean(coverages):.1%}, least {min(coverages):.1%}.")


if __name__ == "__main__":
    main()
