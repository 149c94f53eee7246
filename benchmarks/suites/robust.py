"""The default `estimate` beside DoubleML with LightGBM's defaults (both from PyPI), in CPU time on one thread."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import Row
from benchmarks.robust_designs import GROUPS, Case, coin, smooth, table
from benchmarks.robust_study import fit

_OTHER_DESIGNS = (
    "kang_schafer",
    "linear_2000_rows",
    "friedman",
    "decision_rules",
    "costs_with_zeros",
    "correlated_hundred",
)


def cpu_seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return float(np.median(times))


def double_ml(data: pd.DataFrame) -> None:
    from doubleml import DoubleMLData, DoubleMLIRM
    from lightgbm import LGBMClassifier, LGBMRegressor

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        learners = LGBMRegressor(verbose=-1, n_jobs=1), LGBMClassifier(verbose=-1, n_jobs=1)
        DoubleMLIRM(DoubleMLData(data, "Y", "A"), *learners).fit()


def beside_double_ml(workload: str, case: Case, target: float | None = None) -> Row:
    ours, repeats = cpu_seconds(partial(fit, case), 5), 3 if len(case.data) < 10_000 else 1
    theirs = (
        cpu_seconds(partial(double_ml, case.data), repeats) if find_spec("doubleml") and find_spec("lightgbm") else None
    )
    return Row("estimate", "Python", f"{workload}, {len(case.data):,} rows", ours, "DoubleML", theirs, target)


def sites(count: int, rows: int = 50_000) -> Case:
    random = np.random.default_rng(0)
    site, x = random.integers(count, size=rows), random.normal(size=rows)
    risk = random.normal(0, 0.7, count)[site] + x / 2
    a = coin(random, expit(risk))
    return Case(table([x, site.astype(str)], a, coin(random, expit(a + risk))), np.nan)


def run(folder: Path) -> Iterator[Row]:
    for rows, target in (2_000, 10), (100_000, 5):
        yield beside_double_ml("Smooth", smooth(np.random.default_rng(0), rows), target)
    designs = GROUPS["benchmarks"] | GROUPS["linear"] | GROUPS["unseen"]
    for name in _OTHER_DESIGNS:
        yield beside_double_ml(name.replace("_", " "), designs[name](np.random.default_rng(0)))
    few = cpu_seconds(partial(fit, sites(8)), 3)
    for count in 800, 2_000:
        ours = cpu_seconds(partial(fit, sites(count)), 3)
        yield Row("estimate", "Python", f"{count:,} sites, 50,000 rows", ours, "8 sites", few, 0.25)
