"""Standard errors, seeds, threads and processes."""

import multiprocessing
import os
import subprocess
import sys
import threading
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from network_oracles import SMALL, STRENGTHS, block, copies, pick, plain_gibbs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pybridge as pb
from pybridge.estimators.network import runner
from pybridge.simulate import MEDIATOR_GRAPH, MEDIATOR_MODELS, mediator_study, random_network

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
TIES = random_network(3000, seed=0)
DATA = mediator_study(TIES, seed=0)


def run(**keywords):
    return pb.auto_g(DATA, TIES, "A", "Y", **{"covariates": "C1", "allocation": 0.5, "seed": 0, **keywords})


@pytest.mark.parametrize("family", ["binary", "normal", "count"])
def test_the_sandwich_matches_the_spread_of_pseudolikelihood_fits(family):
    """Without the neighbours' cross terms, the coupling's error would be about 30% too small."""
    rng, runs = np.random.default_rng(0), 150
    bridges = sparse.coo_array((np.full(299, 1e-9), (np.arange(299) * 5 + 4, np.arange(299) * 5 + 9)), (1500, 1500))
    ties, a = copies(SMALL * STRENGTHS, 300) + bridges, rng.integers(2, size=(300, 5))
    weights = SMALL * STRENGTHS
    field, inverse = a + 0.3 * a @ weights - 0.6 * weights.sum(axis=1) - 0.5, np.linalg.inv(np.eye(5) - 0.3 * weights)
    ties = ties + sparse.coo_array((np.full(300, 1e-9), (np.arange(300) * 5, np.arange(300) * 5 + 4)), (1500, 1500))
    draw = {
        "binary": lambda: pick(block(weights, field, 1), rng),
        "normal": lambda: field @ inverse + rng.multivariate_normal(np.zeros(5), inverse, 300),
        "count": lambda: plain_gibbs(weights, field + 1.5, -0.15, lambda x: rng.poisson(np.exp(x)), 300, 6),
    }[family]
    options = {"models": "Y ~ A + nb(A) + nb(Y)", "tie_weight": "w", "family": family, "precision": 1, "seed": 0}
    fits = [pb.auto_g({"A": a.ravel(), "Y": draw().ravel()}, ties, "A", "Y", **options) for _ in range(runs)]
    assert fits[0].diagnostics["clusters"] is None  # faint ties join the copies
    estimates, errors = (np.array([e.coefficients[column] for e in fits]) for column in ("estimate", "std_error"))
    assert_allclose(errors.mean(axis=0), estimates.std(axis=0), rtol=0.15)


def test_clustered_errors_are_the_jackknife():
    rng, village = np.random.default_rng(0), np.repeat(np.arange(12), 50)
    ties, a = sparse.block_diag([random_network(50, seed=k) for k in range(12)], "csr"), rng.random(600) < 0.4
    data = {"A": a, "Y": a + rng.normal(size=12)[village] + rng.normal(size=600), "village": village}
    x = np.column_stack([np.ones(600), a, ties @ a])
    whole, *parts = (np.linalg.lstsq(x[village != k], data["Y"][village != k])[0] for k in range(-1, 12))
    terms = np.array([[1, 1, 3], [0, 1, 0], [0, 0, 3]])
    for cluster in None, "village":
        e = pb.auto_g(data, ties, "A", "Y", graph="A -> Y; nb(A) -> Y", models="Y ~ A + nb(A)", cluster=cluster, seed=0)
        assert_allclose(e.std_error[:3], np.linalg.norm((np.array(parts) - whole) @ terms.T, axis=0), rtol=0.03)
        assert e.diagnostics["clusters"] == 12
        assert 8 < np.min(e.df) <= np.max(e.df) <= 11
    resampled = pb.auto_g(
        data, ties, "A", "Y", graph="A -> Y; nb(A) -> Y", models="Y ~ A + nb(A)", se="bootstrap", seed=0
    )
    assert_allclose(resampled.std_error, e.std_error, rtol=0.25)


def test_one_giant_component_among_dyads_is_no_set_of_clusters():
    ties = sparse.block_diag([random_network(2000, seed=0), copies(1 - np.eye(2), 500)], "csr")
    assert pb.auto_g(DATA, ties, "A", "Y", seed=0).diagnostics["clusters"] is None


def test_rounding_does_not_move_seeded_errors():
    nudged = pb.auto_g(DATA.assign(C1=DATA.C1 * 3 + 0.1), TIES, "A", "Y", "C1", allocation=0.5, seed=0)
    assert_allclose(nudged.std_error, run().std_error, rtol=1e-4)


@pytest.mark.parametrize("keywords", [{}, {"method": "coding"}, {"covariates": None, "graph": MEDIATOR_GRAPH}])
def test_bootstrap_and_sandwich_agree(keywords):
    assert_allclose(
        run(se="bootstrap", draws=128, precision=0.3, **keywords).std_error, run(**keywords).std_error, rtol=0.25
    )


def test_the_papers_effect_is_recovered():
    ties = random_network(20_000, seed=1)
    e = pb.auto_g(mediator_study(ties, seed=1), ties, "A", "Y", graph=MEDIATOR_GRAPH, models=MEDIATOR_MODELS, seed=1)
    assert abs(e.estimate["overall"] + 0.455) < 2.5 * e.std_error["overall"]
    assert_allclose(e.std_error["overall"], 0.031 / np.sqrt(10), rtol=0.1)


def test_the_monte_carlo_error_is_honest():
    results = [run(seed=seed, allocation=1) for seed in range(20)]
    claimed = pd.DataFrame(e.diagnostics["monte_carlo_error"] for e in results)
    assert (claimed < 0.1 * results[0].std_error).all(axis=None)
    assert (pd.DataFrame(e.estimate for e in results).std() < 1.4 * claimed.mean()).all()


def test_a_curve_comes_from_one_fit():
    e = run(allocation=np.array([0.5, 0, 1]))
    assert list(e.curve) == ["allocation", "term", "estimate", "std_error", "conf_low", "conf_high", "df"]
    assert_allclose(e.tidy()[["allocation", "conf_low"]], e.curve[["allocation", "conf_low"]])
    assert "spillover at 1 " in str(e)
    curve = e.curve.set_index(["allocation", "term"]).estimate
    assert_array_equal(curve[0.5], e.estimate)
    assert curve[0, "spillover"] == curve[0, "overall"] == 0
    alone = run(allocation=1)
    assert alone.curve is None
    assert (abs(curve[1] - alone.estimate) < 0.4 * alone.std_error).all()


def test_no_errors_on_request():
    e = run(se=None)
    assert e.std_error.isna().all()
    assert_array_equal(e.estimate, run().estimate)


def test_threads_and_workers_change_nothing():
    options = {"se": "bootstrap", "draws": 40.0, "precision": 0.3}
    alone = run(threads=1, **options).to_dict()
    with joblib.parallel_config(n_jobs=2):
        assert run(threads=3, **options).to_dict() == alone
    assert run(seed=1, **options).to_dict() != alone


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_run_after_its_parent():
    expected = run(threads=2).values
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(run, kwds={"threads": 2}).get(60).values, expected)


def test_a_long_run_shows_progress_and_stops_when_interrupted(monkeypatch, capsys):
    monkeypatch.setattr("pybridge.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("pybridge.progress._REDRAW_SECONDS", 0)
    tick, sweeps, threads = runner.Runner.tick, [], threading.active_count()

    def interrupt(self):
        sweeps.append(self.phase)
        if len(sweeps) == 200:
            raise KeyboardInterrupt
        tick(self)

    monkeypatch.setattr(runner.Runner, "tick", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(precision=0.001, threads=2)
    assert "sweeps" in capsys.readouterr().err
    assert threading.active_count() <= threads
    assert len(sweeps) < 2_000


def test_only_auto_g_loads_numba_and_it_compiles_once():
    run()
    script = """
import sys, pybridge as pb, pybridge.cli.main
ties = pb.simulate.random_network(100, seed=0)
pb.g_regression({"A": [0, 1, 2, 3], "Y": [1, 3, 4, 8]}, "A -> Y", "A", "Y")
assert "numba" not in sys.modules
pb.auto_g({"A": [0, 1] * 50, "Y": [0, 0, 1, 1, 1] * 20}, ties, "A", "Y")
from pybridge.estimators.network._sweeps import add_input, sweep_binary
assert all(f.dispatcher.stats.cache_hits and not f.dispatcher.stats.cache_misses for f in (add_input, sweep_binary))
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(pb.__file__).parents[1])


def test_a_damaged_or_full_cache_compiles_again(tmp_path):
    (tmp_path / "kernel.py").write_text(
        "from pybridge.estimators.network._compiling import compiled\n@compiled\ndef double(x):\n    return 2 * x\n"
    )
    script = """
import importlib, pathlib, resource, signal, kernel
def works(from_cache):
    double = importlib.reload(kernel).double
    assert double(2) == 4 and bool(double.dispatcher.stats.cache_hits) == from_cache
works(False), works(True)
for ending in "nbi", "nbc":
    (file,) = pathlib.Path("cache").rglob("*." + ending)
    file.write_bytes(file.read_bytes()[:40])
    works(False), works(True)
file.write_bytes(b"")
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
works(False)
"""
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(Path(pb.__file__).parents[1])}
    subprocess.run([sys.executable, "-B", "-c", script], check=True, cwd=tmp_path, env=os.environ | settings)


def test_errors_from_one_pair_of_runs_are_those_of_central_differences(monkeypatch):
    rng, ties = np.random.default_rng(0), random_network(20_000, 4, hubs=True, seed=0)
    a, c = rng.integers(2, size=20_000), rng.integers(12, size=20_000)
    y = a + np.sqrt(ties @ a) + rng.normal(size=20_000)
    data = {"A": a, "C": c, "Y": y + 0.02 * ties @ rng.normal(size=20_000)}
    short = pb.auto_g(data, ties, "A", "Y", "C", discrete="C", allocation=0.5, seed=0)
    monkeypatch.setattr("pybridge.estimators.network.analysis._PROBED_UNITS", np.inf)
    central = pb.auto_g(data, ties, "A", "Y", "C", discrete="C", allocation=0.5, seed=0)
    assert len(short.coefficients) > 32
    assert_allclose(short.std_error, central.std_error, rtol=0.02)


def test_errors_on_hubs_reach_the_steeper_end_of_the_interval(monkeypatch):
    ties = random_network(600, 4, hubs=True, seed=1)

    def errors():
        fits = [
            pb.auto_g(mediator_study(ties, seed=seed), ties, "A", "Y", graph=MEDIATOR_GRAPH, allocation=0.5, seed=1)
            for seed in range(4)
        ]
        return np.array([fit.std_error["spillover"] for fit in fits])

    reaching = errors()
    monkeypatch.setattr("pybridge.estimators.network.neighbourhoods._HUB_DEGREE", np.inf)
    assert 1.02 < np.mean(reaching / errors()) <= 1.25
