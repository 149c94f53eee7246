"""Reproduce the simulation of Sherman and Shpitser (2018), and check coverage on a network with hubs.

    python -m benchmarks.auto_g_paper [--runs 1000] [--workers 1] [--models own] [paper] [hubs]

Every seed is a function of the study, the size and the draw, so the figures do not depend on `--workers`.
"""

import argparse
import warnings
from functools import cache
from importlib import import_module
from itertools import product

import joblib
import numpy as np
import pandas as pd

import pybridge as pb
from pybridge.inference.bootstrap import run_tasks
from pybridge.simulate import MEDIATOR_GRAPH, MEDIATOR_MODELS, auto_logistic, mediator_study, random_network

METHODS = "pseudolikelihood", "coding"
PUBLISHED = {400: (-0.455, 159), 800: (-0.453, 309), 1000: (-0.455, 384), 2000: (-0.456, 763)}  # Tables 3 and 1
HUB_UNITS, ALLOCATION = 1000, 0.5


@cache
def network(units, hubs):
    return random_network(units, 4 if hubs else 3, hubs=hubs, seed=units)


def contagion_study(ties, *, treated=None, seed):
    """The usual model, with coefficients so small that a hub's outcome is still uncertain."""
    units = ties.shape[0]
    c = np.random.default_rng(0).normal(size=units)
    a = (0.5 * c > seed.logistic(size=units) if treated is None else treated).astype(int)
    log_odds = -0.3 + 0.5 * c + 0.05 * (ties @ c) + 0.7 * a + 0.15 * (ties @ a) - 0.17 * ties.sum(axis=1)
    return pd.DataFrame({"C": c, "A": a, "Y": auto_logistic(ties, log_odds, 0.2, seed=seed)})


STUDIES = {
    "mediator": (mediator_study, {"graph": MEDIATOR_GRAPH}, MEDIATOR_MODELS),
    "contagion": (contagion_study, {"covariates": ["C"]}, "Y ~ A + nb(A) + C + nb(C) + nb(Y)"),
}


def intervene(study, units, hubs, draw):
    """One unbiased draw of the true terms, from the generating model itself."""
    rng, ties, generate = np.random.default_rng([0, units, hubs, draw]), network(units, hubs), STUDIES[study][0]
    treated = rng.random(units) < (ALLOCATION if hubs else 1)
    y, none = (generate(ties, treated=a, seed=rng).Y.to_numpy() for a in (treated, np.zeros(units, bool)))
    if not hubs:
        return {"overall": y.mean() - none.mean()}
    own, other = np.mean(y * treated) / ALLOCATION, np.mean(y * ~treated) / (1 - ALLOCATION)
    return {"direct": own - other, "spillover": other - none.mean()}


def analyse(study, units, hubs, draw, kinds):
    """Each method and kind of model on one data set. A refusal counts as an interval that misses."""
    (generate, question, own), ties, rows = STUDIES[study], network(units, hubs), []
    data = generate(ties, seed=np.random.default_rng([1, units, hubs, draw]))
    options = {"allocation": ALLOCATION if hubs else 1, "threads": 1, "progress": False, "seed": draw, **question}
    for models, method in product(kinds, METHODS):
        with warnings.catch_warnings(action="ignore", category=pb.PybridgeWarning):
            try:
                e = pb.auto_g(data, ties, "A", "Y", method=method, models=own if models == "own" else None, **options)
            except pb.DataError:
                continue
        rows.append(e.tidy().assign(models=models, method=method, fitted=e.diagnostics["units_fitted"]["Y"]))
    return rows


def summarise(study, units, hubs, draws, kinds):
    truths = pd.DataFrame(run_tasks(intervene, [(study, units, hubs, i) for i in range(3 * draws)])).mean()
    tasks = [(study, units, hubs, i, kinds) for i in range(draws)]
    found = pd.concat(row for rows in run_tasks(analyse, tasks) for row in rows)
    for (term, truth), models, method in product(truths.items(), kinds, METHODS):
        fits = found[(found.term == term) & (found.method == method) & (found.models == models)]
        yield {
            "study": study,
            "units": units,
            "term": term,
            "models": models,
            "method": method,
            "fitted": fits.fitted.min(),
            "truth": truth,
            "bias": fits.estimate.mean() - truth,
            "sd": fits.estimate.std(),
            "width": (fits.conf_high - fits.conf_low).mean(),
            "coverage": ((fits.conf_low <= truth) & (truth <= fits.conf_high)).sum() / draws,
            "refused": draws - len(fits),
        }


def paper(draws, kinds):
    table = pd.DataFrame(row for units in PUBLISHED for row in summarise("mediator", units, False, draws, kinds))
    truth, coding_set = np.array([PUBLISHED[units] for units in table.units]).T
    coding, pooled = table.method == "coding", table.groupby(["models", "method"]).coverage.mean()
    return table, {
        "the truth is within 0.005 of Table 3": (abs(table.truth - truth) <= 0.005).all(),
        "the coding sets are at least as large as in Table 1": (table.fitted >= coding_set).all(),
        "the bias is at most 0.006 (0.01 for coding below 1,000 units)": (
            abs(table.bias) <= np.where(coding & (table.units < 1000), 0.01, 0.006)
        ).all(),
        f"pooled coverage is 93 to 97%: {pooled.round(4).to_dict()}": pooled.between(0.93, 0.97).all(),
        "coverage is at least 92% at each size": (table.coverage >= 0.92).all(),
    }


def hubs(draws, kinds):
    """Twice as many draws, since each of the 16 coverages is judged alone."""
    table = pd.DataFrame(row for study in STUDIES for row in summarise(study, HUB_UNITS, True, 2 * draws, kinds))
    largest = network(HUB_UNITS, True).sum(axis=1).max()
    return table, {
        f"coverage is at least 93% with hubs of up to {largest:.0f} ties": (table.coverage >= 0.93).all(),
        "with the true models, it is at most 97%": (table.coverage[table.models == "own"] <= 0.97).all(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="paper or hubs; by default, both")
    parser.add_argument("--runs", "--draws", type=int, default=1000)
    parser.add_argument("--workers", "--jobs", type=int, default=1)
    parser.add_argument("--models", choices=("own", "default"), help="the true models, or auto_g's; by default, both")
    options, met = parser.parse_args(), True
    kinds = [options.models] if options.models else ["own", "default"]
    with joblib.parallel_config(n_jobs=options.workers):
        for part in options.parts or ("paper", "hubs"):
            table, targets = {"paper": paper, "hubs": hubs}[part](options.runs, kinds)
            print(table.round(4).to_string(index=False))
            for target, holds in targets.items():
                print("met:   " if holds else "MISSED:", target, flush=True)
                met &= holds
    return 0 if met else 1


if __name__ == "__main__":
    # Workers find cached functions by their module's name, and cannot import __main__.
    raise SystemExit(import_module("benchmarks.auto_g_paper").main())
