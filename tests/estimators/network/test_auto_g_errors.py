"""Standard errors, seeds, threads and processes."""

import multiprocessing
import subprocess
import sys
import threading
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from network_oracles import SMALL, block, copies, pick
from numpy.testing import assert_allclose, assert_array_equal

import pybridge as pb
from pybridge.estimators.network import runner
from pybridge.estimators.network.fitting import Fit
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.regressors import Regressors, code_columns
from pybridge.estimators.network.scores import covariance_root
from pybridge.estimators.network.unit_graph import UnitGraph, make_plan
from pybridge.io.ties.tie_lists import read_units
from pybridge.simulate import MEDIATOR_GRAPH, mediator_study, random_network

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
TIES = random_network(3000, seed=0)
DATA = mediator_study(TIES, seed=0)


def run(**keywords):
    return pb.auto_g(DATA, TIES, "A", "Y", **{"covariates": "C1", "allocation": 0.5, "seed": 0, **keywords})


@pytest.mark.parametrize("binary", [True, False])
def test_the_sandwich_matches_the_spread_of_pseudolikelihood_fits(binary):
    """Without the neighbours' cross terms, the coupling's error would be about 30% too small."""
    rng, network = np.random.default_rng(0), Network(copies(SMALL, 300))
    plan, a = make_plan(UnitGraph.usual("A", "Y", []), "A", "Y"), rng.integers(2, size=(300, 5))
    field, inverse = a + 0.3 * a @ SMALL - 0.6 * SMALL.sum(axis=1) - 0.5, np.linalg.inv(np.eye(5) - 0.35 * SMALL)
    fits, errors = [], []
    for _ in range(300):
        if binary:
            y = pick(block(SMALL, field, 1), rng)
        else:
            y = field @ inverse + rng.multivariate_normal(np.zeros(5), inverse, 300)
        coded = code_columns(read_units({"A": a.ravel(), "Y": y.ravel()}, "AY", None, "error", None), plan)
        fit = Fit(Regressors(plan.models[0], coded, network), network, "pseudolikelihood")
        to_user, width = coded["Y"].scale * fit.regressors.to_user @ fit.basis, fit.width
        fits.append(to_user @ fit.theta[:width])
        errors.append(np.linalg.norm(to_user @ covariance_root([fit], network)[:width], axis=1))
    assert_allclose(np.mean(errors, axis=0), np.std(fits, axis=0), rtol=0.1)


@pytest.mark.parametrize("keywords", [{}, {"method": "coding"}, {"covariates": None, "graph": MEDIATOR_GRAPH}])
def test_bootstrap_and_sandwich_agree(keywords):
    assert_allclose(
        run(se="bootstrap", draws=128, precision=0.3, **keywords).std_error, run(**keywords).std_error, rtol=0.25
    )


def test_the_papers_effect_is_recovered():
    ties = random_network(20_000, seed=1)
    e = pb.auto_g(mediator_study(ties, seed=1), ties, "A", "Y", graph=MEDIATOR_GRAPH, seed=1)
    assert abs(e.estimate["overall"] + 0.455) < 2.5 * e.std_error["overall"]
    assert_allclose(e.std_error["overall"], 0.031 / np.sqrt(10), rtol=0.1)


def test_the_monte_carlo_error_is_honest():
    results = [run(seed=seed, allocation=1) for seed in range(20)]
    claimed = pd.DataFrame(e.diagnostics["monte_carlo_error"] for e in results)
    assert (claimed < 0.1 * results[0].std_error).all(axis=None)
    assert (pd.DataFrame(e.estimate for e in results).std() < 1.4 * claimed.mean()).all()


def test_a_curve_comes_from_one_fit():
    e = run(allocation=np.array([0.5, 0, 1]))
    assert list(e.curve) == ["allocation", "term", "estimate", "std_error", "conf_low", "conf_high"]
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
    monkeypatch.setattr(runner, "QUIET_SECONDS", 0)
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
assert all(f.stats.cache_hits and not f.stats.cache_misses for f in (add_input, sweep_binary))
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(pb.__file__).parents[1])
