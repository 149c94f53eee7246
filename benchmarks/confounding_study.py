"""How often the intervals of `instrumental`, `bounds` and `sensitivity` hold the true effect.

python -m benchmarks.confounding_study [--runs 1000] [--workers 2] [part of a design's name ...]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.special import expit

import pybridge as pb


def instrument(rng, f, n=500, k=1, kind="normal", curved=False, clusters=0):
    """The effect is 1. Each of k instruments adds `f` to the noncentrality, and the noise grows with the first."""
    group = np.arange(n) % (clusters or n)
    c, e = rng.normal(size=(2, n))
    u = (rng.normal(size=n) + rng.normal(size=n)[group]) / 2**0.5
    if kind == "levels":
        level = rng.integers(k + 1, size=n)
        columns, z = {"Z0": np.char.add("judge ", level.astype(str))}, (level[None] - k / 2) / level.std() * k**0.5
        noise = 0.5 + (level % 4 == 0) * 2
    else:
        z = (rng.random((k, n)) < 0.03) / 0.17 if kind == "rare" else rng.normal(size=(k, n))[:, group]
        columns, noise = {f"Z{j}": z[j] + curved * c**2 for j in range(k)}, 0.5 + np.minimum(np.abs(z[0]), 3)
    shape = c**2 if curved else c
    x = z.sum(axis=0) * (f / n * (1 + (n / (clusters or n) - 1) / 2)) ** 0.5 + shape + u
    data = {**columns, "C": c, "X": x, "Y": x + shape + (0.9 * u + 0.4 * e) * noise, "group": group}
    graph = "X -> Y; X <-> Y; C -> X; C -> Y;" + ";".join(f"C -> {name} -> X" for name in columns)
    options = {"method": "auto" if curved else "parametric", "cluster": "group" if clusters else None}
    return *pb.instrumental(data, graph, "X", "Y", **options).conf_int().to_numpy()[0], 1.0


def families(rng, n=600):
    """The effect is 1, and the instrument is random only within pairs of siblings."""
    family, (z, u, e) = np.arange(n) // 2, rng.normal(size=(3, n))
    shared = rng.normal(size=n)[family]
    x = z / 2 + shared + u
    data = {"C": family, "Z": z + shared, "X": x, "Y": x + 2 * shared + u + e}
    graph = "Z -> X -> Y; X <-> Y; C -> Z; C -> X; C -> Y"
    return *pb.instrumental(data, graph, "X", "Y", discrete="C").conf_int().to_numpy()[0], 1.0


def bounded(rng, compliers, n=500, strata=1, clusters=0):
    """The hardest case: never-takers would all fail if treated, and always-takers all succeed if not.

    So the true effect is the lower bound itself.
    """
    group = np.arange(n) % (clusters or n)
    c, kind, luck = rng.integers(strata, size=n), rng.random(n), rng.random(n)
    if clusters:
        luck = np.where(rng.random(n) < 0.5, rng.random(clusters)[group], luck)
    z = rng.permutation(clusters)[group] % 2 if clusters else rng.random(n) < 0.4 + 0.2 * (c % 2)
    always = kind > (1 + compliers) / 2
    x = np.where(kind < compliers, z, always)
    y = luck < np.where(kind < compliers, 0.3 + 0.3 * x, np.where(always, 0.6, 0.3)) + 0.2 * (c % 2)
    data = {"C": np.char.add("site ", c.astype(str)), "Z": 1 * z, "X": 1 * x, "Y": 1 * y, "group": group}
    graph = "Z -> X -> Y; X <-> Y" + "; C -> Z; C -> X; C -> Y" * (strata > 1)
    found = pb.bounds(data, graph, "X", "Y", cluster="group" if clusters else None)
    return *found.conf_int().to_numpy()[0], 0.3 * compliers - 0.35 * (1 - compliers)


def sensitive(rng, binary, method, n=1000):
    """The effect is 1, and the hidden U is as strong as the benchmark A. Without the bound, no interval holds it."""
    a, b, u, e = rng.normal(size=(4, n))
    shape = b if method == "parametric" else np.abs(b) - 0.8
    push = 0.5 * (a + shape + u)
    x = 1.0 * (rng.random(n) < expit(push)) if binary else push + rng.normal(size=n)
    data = {"A": a, "B": b, "X": x, "Y": x + 0.7 * (a + shape + u) + e * (0.5 + np.abs(b) / 2)}
    found = pb.sensitivity(data, "X -> Y; A -> X; A -> Y; B -> X; B -> Y", "X", "Y", "A", 1, method=method)
    return found.table["conf_low"].item(), found.conf_high, 1.0


DESIGNS = {
    f"instrumental, {name}, F = {f}": partial(instrument, f=max(f - 1, 0.05), **options)
    for name, options in {
        "one instrument": {},
        "50 rows": {"n": 50},
        "four instruments": {"k": 4},
        "a rare instrument": {"kind": "rare"},
        "20 judges": {"kind": "levels", "k": 19},
        "20 clusters": {"clusters": 20},
        "flexible, curved confounding": {"curved": True},
    }.items()
    for f in (1, 5, 50)
}
DESIGNS |= {
    "instrumental, flexible, 300 pairs of siblings": families,
    "bounds, everyone complies": partial(bounded, compliers=1),
    "bounds, 60% comply": partial(bounded, compliers=0.6),
    "bounds, nobody complies": partial(bounded, compliers=0),
    "bounds, 60 rows": partial(bounded, compliers=0.6, n=60),
    "bounds, 50 strata of 10 rows": partial(bounded, compliers=0.6, strata=50),
    "bounds, 20 clusters": partial(bounded, compliers=0.9, clusters=20),
    "sensitivity, least squares": partial(sensitive, binary=False, method="parametric"),
    "sensitivity, flexible slope": partial(sensitive, binary=False, method="auto"),
    "sensitivity, flexible, binary treatment": partial(sensitive, binary=True, method="auto"),
}


def one_run(name, seed):
    """The interval's ends and the truth. A refusal counts as a miss."""
    warnings.simplefilter("ignore", pb.PybridgeWarning)
    try:
        return DESIGNS[name](np.random.default_rng([seed, *name.encode()]))
    except pb.DataError:
        return np.nan, np.nan, np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    print("| Design | Coverage | Median width | Refused |\n|---|---|---|---|")
    with ProcessPoolExecutor(options.workers) as pool:
        for name in DESIGNS:
            if any(part in name for part in options.designs):
                low, high, truth = np.array([*pool.map(partial(one_run, name), range(options.runs), chunksize=25)]).T
                covered, width = np.mean((low <= truth) & (truth <= high)), np.nanmedian(high - low)
                print(f"| {name} | {covered:.1%} | {width:.2f} | {np.isnan(truth).sum()} |", flush=True)


if __name__ == "__main__":
    main()
