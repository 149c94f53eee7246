"""How good the units are that `target` chooses, and whether its interval covers their true gain.

    python -m benchmarks.auto_g_targeting [--runs 200] [--workers 1] [small] [large]

"small" tries every set of units under the fitted model, exactly. "large" scores each choice by the true model.
"""

import argparse
import warnings
import zlib
from importlib import import_module
from itertools import combinations, product

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

import pybridge as pb
from benchmarks.auto_g_cases import N, network, share, study, unequal, village_shocks
from pybridge.inference.bootstrap import run_tasks
from pybridge.simulate import auto_logistic

BUDGET = 50
SMALL_MODEL = "Y ~ A * C + nb(A) + I(nb(A) >= 1) + I(nb(A) >= 2) + A:nb(A) + nb(Y)"


def small_run(binary, run):
    """The share of the best gain. The model is fitted on copies of a network, and only the first is treated."""
    rng, size, copies = np.random.default_rng([binary, run]), *((11, 50) if binary else (40, 15))
    ties, c, budget = unequal(size, 3, run).toarray(), rng.normal(size=size), 3 + run % 2
    whole, all_c = sparse.csr_array(sparse.kron(sparse.eye_array(copies), ties)), np.tile(c, copies)

    def columns(ties, a, c):
        near = a @ ties
        return [a, a * c, near, near >= 1, near >= 2, a * near]

    a, slopes = rng.integers(2, size=size * copies) * 1.0, rng.normal(0, [0.7, 0.5, 0.3, 0.6, 0.6, 0.2])
    field, pull = slopes @ columns(whole, a, all_c), rng.uniform(-1, 1)
    if binary:
        y = auto_logistic(whole, field - pull * whole.sum(axis=1) / 2, pull, seed=rng)
    else:
        inverse = np.linalg.inv(np.eye(size) - 0.7 * pull / np.linalg.eigvalsh(ties)[-1] * ties)
        y = (field.reshape(copies, size) @ inverse + rng.multivariate_normal(0 * c, inverse, copies)).ravel()
    data = {"A": a, "C": all_c, "Y": y, "first": np.arange(len(a)) < size}
    goal, options = ("max", "min")[run // 2 % 2], {"among": "first", "population": "first", "progress": False}
    with warnings.catch_warnings(action="ignore", category=pb.PybridgeWarning):
        t = pb.target(data, whole, "A", "Y", budget, goal, models=SMALL_MODEL, seed=run, **options)
    b = t.coefficients.set_index("term").estimate
    names = ["A", "A:C", "nb(A)", "I(nb(A) >= 1)[TRUE]", "I(nb(A) >= 2)[TRUE]", "A:nb(A)"]
    sets = [sorted(t.chosen), *map(list, combinations(range(size), budget))]
    a = np.eye(size)[sets].sum(axis=1)
    field = (
        b["intercept"] + b["degree"] * ties.sum(axis=1) + b["C"] * c + np.tensordot(b[names], columns(ties, a, c), 1)
    )
    if binary:
        states = np.array(list(product((0, 1), repeat=size)), float)
        means = softmax(field @ states.T + b["nb(Y)"] / 2 * (states @ ties * states).sum(axis=1), 1) @ states.mean(
            axis=1
        )
    else:
        means = np.linalg.solve(np.eye(size) - b["nb(Y)"] * ties, field.T).mean(axis=0)
    gains = (means - means[1:].mean()) * (1 if goal == "max" else -1)
    return gains[0] / gains.max()


def small(runs):
    shares = {
        name: pd.Series(run_tasks(small_run, [(binary, run) for run in range(runs)]))
        for name, binary in (("binary, 11 units", True), ("continuous, 40 units", False))
    }
    table = pd.DataFrame({name: {"mean": x.mean(), "least": x.min()} for name, x in shares.items()}).T
    return table, {"every choice has at least 98% of the best gain": (table.least >= 0.98).all()}


def hubs_and_modifier(rng, family="normal"):
    ties = network(N, 4, hubs=True, seed=0)
    return study(rng, ties, lambda own, a, c: own * (1 + c) + 0.5 * c + 0.12 * (ties @ a) - 1, family=family)


def nothing_to_gain(rng):
    ties = network(N, 4, seed=0)
    return study(rng, ties, lambda own, a, c: own + c + 0.2 * (ties @ a))


def no_effect(rng):
    return study(rng, network(N, 4, hubs=True, seed=0), lambda own, a, c: c, family="binary")


def saturating(rng):
    ties = unequal(N, 4)
    return study(rng, ties, lambda own, a, c: 0.5 * own + c + (1 - own) * (ties @ a > 0))


def shares(rng):
    ties = unequal(N, 4)
    return study(rng, ties, lambda own, a, c: own * (1 + 0.2 * c) + c + share(ties, a))


DESIGNS = {
    "hubs, effect differs": hubs_and_modifier,
    "the same, binary": lambda rng: hubs_and_modifier(rng, "binary"),
    "nothing to gain": nothing_to_gain,
    "no effect": no_effect,
    "saturating": saturating,
    "shares": shares,
    "village shocks": lambda rng: village_shocks(rng, regular=False),
}


def large_run(design, run):
    rng = np.random.default_rng([zlib.crc32(design.encode()), run])
    case = DESIGNS[design](rng)
    size = len(case.data)
    with warnings.catch_warnings(action="ignore", category=pb.PybridgeWarning):
        t = pb.target(case.data, case.ties, "A", "Y", BUDGET, covariates="C", threads=1, progress=False, seed=run)

    def mean(units):
        return case.expected(np.bincount(units, minlength=size) * 1.0).mean()

    chance = np.mean([mean(rng.permutation(size)[:BUDGET]) for _ in range(300)])
    gain, (low, high) = mean(t.chosen) - chance, t.conf_int().loc["gain"]
    by_degree = mean(np.argsort(-case.ties.sum(axis=1), kind="stable")[:BUDGET]) - chance
    found = {"true gain": gain, "by degree": by_degree, "beats degree": gain > by_degree}
    return found | {"bias": t.estimate["gain"] - gain, "mean_se": t.std_error["gain"], "coverage": low <= gain <= high}


def large(runs):
    found = {design: pd.DataFrame(run_tasks(large_run, [(design, run) for run in range(runs)])) for design in DESIGNS}
    table = pd.DataFrame({design: rows.mean() for design, rows in found.items()}).T
    return table, {
        "coverage is at least 90%": (table.coverage >= 0.9).all(),
        "it beats degree where the effect differs": (table["true gain"] > table["by degree"]).iloc[:2].all(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="small or large; by default, both")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--workers", type=int, default=1)
    options, met = parser.parse_args(), True
    with joblib.parallel_config(n_jobs=options.workers):
        for part in options.parts or ("small", "large"):
            table, targets = {"small": small, "large": large}[part](options.runs)
            print(table.round(4).to_string())
            for target, holds in targets.items():
                print("met:   " if holds else "MISSED:", target, flush=True)
                met &= holds
    return 0 if met else 1


if __name__ == "__main__":
    # Workers find cached functions by their module's name, and cannot import __main__.
    raise SystemExit(import_module("benchmarks.auto_g_targeting").main())
