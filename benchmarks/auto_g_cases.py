"""Coverage of auto-g's default model on designs that a model of main effects gets wrong.

    python -m benchmarks.auto_g_cases [--runs 400] [--workers 1] [design ...]

Every seed is a function of the design and the run, so the figures do not depend on `--workers`.
"""

import argparse
import warnings
import zlib
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

import pybridge as pb
from pybridge.inference.bootstrap import run_tasks
from pybridge.simulate import auto_logistic, random_network

N = 1000
LEAST_COVERAGE = 0.9


class Case(NamedTuple):
    """`expected(a)` is each unit's true mean outcome under the treatments `a`."""

    data: pd.DataFrame
    ties: Any
    expected: Callable
    keywords: dict = {}  # noqa: RUF012

    def analyse(self, **more):
        options = {"covariates": ["C"], "threads": 1, "progress": False, **self.keywords, **more}
        return pb.auto_g(self.data, self.ties, "A", "Y", **options)

    def truth(self, rng):
        size, rate = len(self.data), self.keywords.get("allocation", 1)
        inside = self.data[self.keywords["population"]] if "population" in self.keywords else np.ones(size, bool)
        draws = [np.ones(size)] if rate == 1 else [(rng.random(size) < rate) * 1.0 for _ in range(20)]
        mean, none = (np.mean([self.expected(a)[inside] for a in some]) for some in (draws, [np.zeros(size)]))
        found = {"mean": mean, "overall": mean - none}
        if rate == 1 and "own" in self.expected.__code__.co_varnames:  # no echo, so a unit's own can be set apart
            untreated = self.expected(np.ones(size), np.zeros(size))[inside].mean()
            found |= {"direct": mean - untreated, "spillover": untreated - none}
        return found


network = cache(random_network)


@cache
def unequal(units, degree, seed=0):
    """Ties at random, so that degrees are Poisson."""
    ends = np.random.default_rng(seed).integers(units, size=(2, units * degree // 2))
    named = sparse.csr_array((ends[0] != ends[1], ends), shape=(units, units), dtype=float)
    named.eliminate_zeros()
    return (named + named.T).sign()


@cache
def villages(count, size, degree, regular=True):
    parts = (random_network(size, degree, seed=k) if regular else unequal(size, degree, k) for k in range(count))
    return sparse.csr_array(sparse.block_diag(list(parts)))


def share(ties, a):
    return ties @ a / np.maximum(ties.sum(axis=1), 1)


def study(rng, ties, mean, *, chance=lambda c: 0.5, c=None, family="normal", shock=0.0, **keywords):
    """`mean(own, a, c)` is the linear predictor. The truth averages over the `shock`, a draw for each unit."""
    size = ties.shape[0]
    c = rng.normal(size=size) if c is None else c
    a = (rng.random(size) < chance(c)) * 1.0
    link = {"normal": np.asarray, "binary": expit, "count": np.exp}[family]
    centre = link(mean(a, a, c) + shock)
    draw = {"normal": rng.normal, "binary": lambda p: rng.binomial(1, p), "count": rng.poisson}[family]
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    spread = keywords.pop("shock_sd", 0)

    def expected(a, own=None):
        return weights @ link(mean(a if own is None else own, a, c) + spread * nodes[:, None]) / weights.sum()

    return Case(pd.DataFrame({"C": c, "A": a, "Y": draw(centre)}), ties, expected, keywords)


def saturating(rng):
    ties = network(N, 5, seed=0)
    return study(rng, ties, lambda own, a, c: own + c + (ties @ a > 0))


def untreated_only(rng):
    ties = network(N, 4, seed=0)
    return study(rng, ties, lambda own, a, c: own + c + (1 - own) * share(ties, a))


def village_shocks(rng, spillover=1.0, regular=True, rates=(0.2, 0.8), spread=0.5, family="normal"):
    ties, village = villages(30, 40, 4, regular), np.repeat(np.arange(30), 40)
    rate, shock = rng.permutation(np.resize(rates, 30))[village], rng.normal(0, spread, 30)[village]
    mean = lambda own, a, c: own + c + spillover * share(ties, a) - 1  # noqa: E731
    return study(rng, ties, mean, chance=lambda c: rate, shock=shock, shock_sd=spread, family=family)


def missing_covariate(rng, units=10_000):
    case = study(rng, network(units, 4, seed=0), lambda own, a, c: own + 2 * c - 3, family="binary", allocation=0.5)
    data = case.data.assign(C=case.data.C.mask(rng.random(units) < 0.2))
    return case._replace(data=data, keywords=case.keywords | {"missing": "drop"})


def counts(rng):
    ties = network(N, 4, seed=0)
    return study(rng, ties, lambda own, a, c: 0.7 * c - 0.5 * own - 0.25 * (ties @ a) + 0.3, family="count")


def product_formula(rng):
    ties = network(N, 4, seed=0)
    mean = lambda own, a, c: c + 2 * own * c + 0.2 * (ties @ a)  # noqa: E731
    return study(rng, ties, mean, c=rng.integers(2, size=N) * 1.0, models="Y ~ A * C + nb(A)")


def product_column(rng):
    case = product_formula(rng)
    return case._replace(data=case.data.assign(AC=case.data.A * case.data.C), keywords={"covariates": ["C", "AC"]})


def second_round(rng):
    ties = unequal(2 * N, 6)
    case = study(rng, ties, lambda own, a, c: 0.5 * own + c + share(ties, a) - 0.7, family="binary")
    later = rng.random(2 * N) < 0.5
    return case._replace(
        data=case.data.assign(Y=case.data.Y.where(later), later=later), keywords={"population": "later"}
    )


def told_by_the_first_round(rng):
    ties, later = unequal(2 * N, 4), rng.random(2 * N) < 0.5
    case = study(rng, ties, lambda own, a, c: 0.5 * own + c + share(ties, a * ~later), population="later")
    return case._replace(data=case.data.assign(Y=case.data.Y.where(later), later=later))


def share_with_unequal_degrees(rng):
    ties = unequal(N, 6)
    return study(rng, ties, lambda own, a, c: own + c + 2 * share(ties, a))


def saturating_for_the_untreated(rng):
    ties = unequal(N, 4)
    return study(rng, ties, lambda own, a, c: own + 0.5 * c + 1.2 * (1 - own) * (ties @ a > 0) - 1, family="binary")


def root_with_hubs(rng):
    ties = network(N, 4, hubs=True, seed=0)
    return study(rng, ties, lambda own, a, c: own + c + 0.5 * np.sqrt(ties @ a))


def curved_confounder(rng):
    ties = network(N, 4, seed=0)
    mean = lambda own, a, c: own + c**2 + 0.2 * (ties @ (a + c**2))  # noqa: E731
    return study(rng, ties, mean, chance=lambda c: expit(0.6 * c**2 - 0.6))


def skewed_confounder(rng):
    ties = unequal(N, 4)
    mean = lambda own, a, c: own * (1 + np.log(c)) + 2 * np.log(c) + 0.2 * (ties @ a)  # noqa: E731
    return study(rng, ties, mean, c=rng.lognormal(0, 0.7, N), chance=lambda c: c / (1 + c))


def one_way_and_weighted(rng):
    fixed = np.random.default_rng(0)
    named = sparse.csr_array(
        (fixed.uniform(0.2, 2, 3 * N), (np.repeat(np.arange(N), 3), fixed.integers(N, size=3 * N)))
    )
    named = sparse.csr_array(sparse.triu(named, 1) + sparse.tril(named, -1))
    return study(rng, named, lambda own, a, c: own + c + 0.3 * (named @ a), direction="out", tie_weight="weight")


def overdispersed_counts(rng):
    ties = unequal(N, 4)
    mean = lambda own, a, c: 1 + 0.5 * c + 0.4 * own + 0.5 * share(ties, a)  # noqa: E731
    return study(rng, ties, mean, family="count", shock=rng.normal(0, 0.6, N), shock_sd=0.6)


def many_sites(rng):
    ties, site = network(2 * N, 4, seed=0), rng.integers(100, size=2 * N)
    effect = rng.normal(size=100)[site]
    mean = lambda own, a, c: own + c + 0.2 * (ties @ a) + 0.3 * (ties @ c) - 1  # noqa: E731
    case = study(rng, ties, mean, c=effect, chance=expit)
    return case._replace(data=case.data.assign(C=pd.Categorical(site)))


def small_network(rng):
    ties = unequal(100, 4)
    return study(rng, ties, lambda own, a, c: own + 0.5 * c + 0.2 * (ties @ a) - 1, family="binary", allocation=0.5)


def majority(rng):
    ties = unequal(N, 6)
    return study(rng, ties, lambda own, a, c: own + c + (share(ties, a) > 0.5))


def at_least_three(rng):
    ties = unequal(N, 6)
    return study(rng, ties, lambda own, a, c: own + c + (ties @ a >= 3))


def mean_of_a_confounder(rng):
    ties = unequal(N, 4)
    mean = lambda own, a, c: own + c + share(ties, a) + 2 * share(ties, c)  # noqa: E731
    return study(rng, ties, mean, chance=lambda c: expit(c + 2 * share(ties, c)))


def influential_senders(rng):
    ties = unequal(N, 4)
    return study(rng, ties, lambda own, a, c: own + c + 0.3 * ties @ (a * (1 + c)), chance=expit)


def counts_with_hubs(rng):
    ties = network(N, 4, hubs=True, seed=0)
    return study(rng, ties, lambda own, a, c: 0.4 * own + 0.5 * c + 0.5 * np.log1p(ties @ a), family="count")


def uneven_villages(rng, sizes=(10, 15, 20, 30, 40, 60, 100, 150, 250, 300), spread=0.5):
    ties = sparse.csr_array(sparse.block_diag([unequal(size, 4, k) for k, size in enumerate(sizes)]))
    rate = np.repeat(rng.permutation(np.resize((0.2, 0.8), len(sizes))), sizes)
    shock = np.repeat(rng.normal(0, spread, len(sizes)), sizes)
    return study(rng, ties, lambda own, a, c: (own + c + share(ties, a)) / 2, chance=lambda c: rate, shock=shock)


def contagion_in_villages(rng):
    ties, c = villages(30, 40, 4), rng.normal(size=1200)
    draw = lambda a: auto_logistic(ties, 0.5 * c + 0.7 * a + 0.1 * (ties @ a) - 1.5, 0.4, seed=rng)  # noqa: E731
    a = rng.integers(2, size=1200)
    return Case(pd.DataFrame({"C": c, "A": a, "Y": draw(a)}), ties, lambda a: np.mean([draw(a) for _ in range(10)], 0))


DESIGNS = {
    "saturating": saturating,
    "untreated_only": untreated_only,
    "village_shocks": village_shocks,
    "missing_covariate": missing_covariate,
    "counts": counts,
    "product_formula": product_formula,
    "product_column": product_column,
    "second_round": second_round,
    "shocks_without_spillover": lambda rng: village_shocks(rng, 0),
    "shocks_at_one_rate": lambda rng: village_shocks(rng, 2, False, (0.5,), 1.0),
    "shocks_with_a_binary_outcome": lambda rng: village_shocks(rng, 1, False, spread=0.8, family="binary"),
    "contagion_in_villages": contagion_in_villages,
    "share_with_unequal_degrees": share_with_unequal_degrees,
    "saturating_for_the_untreated": saturating_for_the_untreated,
    "root_with_hubs": root_with_hubs,
    "curved_confounder": curved_confounder,
    "skewed_confounder": skewed_confounder,
    "one_way_and_weighted": one_way_and_weighted,
    "overdispersed_counts": overdispersed_counts,
    "many_sites": many_sites,
    "small_network": small_network,
    "told_by_the_first_round": told_by_the_first_round,
    "majority": majority,
    "at_least_three": at_least_three,
    "mean_of_a_confounder": mean_of_a_confounder,
    "influential_senders": influential_senders,
    "counts_with_hubs": counts_with_hubs,
    "few_uneven_villages": uneven_villages,
    "hamlets": lambda rng: uneven_villages(rng, (8,) * 150, 1.0),
}


def one_run(design, run):
    """Each term's error and interval. A refusal counts as an interval that misses."""
    rng = np.random.default_rng([zlib.crc32(design.encode()), run])
    case = DESIGNS[design](rng)
    truth = pd.Series(case.truth(rng), name="truth")
    with warnings.catch_warnings(action="ignore", category=pb.PybridgeWarning):
        try:
            return case.analyse(seed=run).tidy().join(truth, "term", "inner")
        except pb.DataError:
            return truth.rename_axis("term").reset_index()


def summarise(design, runs):
    found = pd.concat(run_tasks(one_run, [(design, run) for run in range(runs)]))
    found = found.assign(
        error=found.estimate - found.truth, covered=found.truth.between(found.conf_low, found.conf_high)
    )
    columns = {"truth": ("truth", "mean"), "bias": ("error", "mean"), "sd": ("error", "std")}
    columns |= {"mean_se": ("std_error", "mean"), "coverage": ("covered", "mean"), "answered": ("estimate", "count")}
    return found.groupby("term", sort=False).agg(**columns)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="*", help=f"by default all: {', '.join(DESIGNS)}")
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    with joblib.parallel_config(n_jobs=options.workers):
        table = pd.concat({design: summarise(design, options.runs) for design in options.designs or DESIGNS})
    print(table.round(3).to_string())
    missed = table.index[table.coverage < LEAST_COVERAGE].tolist()
    print(f"MISSED: {missed}" if missed else f"met: every coverage is at least {LEAST_COVERAGE:.0%}")
    return int(bool(missed))


if __name__ == "__main__":
    # Workers find cached functions by their module's name, and cannot import __main__.
    raise SystemExit(import_module("benchmarks.auto_g_cases").main())
