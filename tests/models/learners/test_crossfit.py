"""What must not change a learner's answer."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from learning import classification, regression, rms, typed
from scipy.special import expit
from threadpoolctl import threadpool_info, threadpool_limits

N = 900


def study(seed=0, rows=N):
    random = np.random.default_rng(seed)
    x, z, w, e = random.normal(size=(4, rows))
    group, dose = random.integers(4, size=rows), random.integers(6, size=rows) * 1.0
    a = (random.random(rows) < expit(x * z + (group == 1))).astype(int)
    y = np.exp(0.6 * x) + x * z + 2 * (w > 0.5) + (group == 2) * a + np.sin(dose) + e
    return [a, x, np.exp(z), w, group, dose], y


def answers(columns, y, **options):
    fit = regression(columns, y, treatments=["x0"], **options)
    return np.array([fit.held_out(), fit.held_out({"x0": 1})])


@pytest.mark.parametrize("seed", range(3))
def test_units_origins_order_and_labels_do_not_matter(seed):
    (a, x, z, w, group, dose), y = columns, _ = study(seed)
    changed = [np.array([2, 0, 3, 1])[group], w + 1e6, 3 - 7 * dose, z * -1e-9, x * 1e9]
    fit = regression([1 - a, *changed], 5e6 - 1e3 * y, treatments=["x0"])
    found = (5e6 - np.array([fit.held_out(), fit.held_out({"x0": 0})])) / 1e3
    np.testing.assert_allclose(found, answers(columns, y), atol=1e-5)
    chances = classification(columns[1:], a).held_out()
    np.testing.assert_allclose(classification(changed, 1 - a).held_out()[:, ::-1], chances, atol=1e-5)


def test_neither_the_seed_nor_the_order_of_rows_matters():
    (columns, y), order = study(), np.random.default_rng(0).permutation(N)
    shuffled = answers([x[order] for x in columns], y[order], seed=5)
    np.testing.assert_allclose(shuffled, answers(columns, y)[:, order], atol=1e-6)


def test_a_frequency_weight_is_that_many_rows():
    (columns, y), counts = study(), np.arange(N) % 3 + 1
    repeated = answers([x.repeat(counts) for x in columns], y.repeat(counts))
    np.testing.assert_allclose(
        answers(columns, y, weights=counts * 1.0, counted=True).repeat(counts, 1), repeated, atol=1e-6
    )


def test_a_measurement_on_repeated_rows_is_not_taken_for_a_label():
    random = np.random.default_rng(0)
    x, a = random.normal(50, 10, 300).round(2).repeat(5), random.integers(2, size=300).repeat(5)
    assert rms(classification([x], a).held_out() - 0.5) < 0.25


def test_sampling_weights_undo_a_selection_on_the_outcome_whatever_their_scale():
    random = np.random.default_rng(0)
    x, e = random.normal(size=(2, 6000))
    chance = np.where(e > 0, 0.8, 0.2)
    x, y, weights = np.array([x, x**2 + e, 1 / chance])[:, random.random(6000) < chance]
    found = regression([x], y, weights).held_out()
    assert rms(found - x**2) < 0.12
    np.testing.assert_allclose(regression([x], y, weights * 1e6).held_out(), found, atol=1e-7)


def test_threads_change_no_digit_and_leave_no_limit_behind():
    columns, y = study()
    expected = answers(columns, y)
    with threadpool_limits(2):
        assert (answers(columns, y) == expected).all()
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert all((found == expected).all() for found in pool.map(lambda _: answers(columns, y), range(4)))
    assert threadpool_info() == before


def test_a_model_pickles_without_its_rows():
    columns, y = study(rows=6000)
    model, values = regression(columns, y, treatments=["x0"]).model, typed(columns)[0]
    assert len(stored := pickle.dumps(model)) < y.nbytes
    assert (pickle.loads(stored).predict(values) == model.predict(values)).all()
    assert model.predict(values[:0]).shape == (0,)


FORK = """
import os, signal, sys
import numpy as np
from learning import regression, rules
x, mean = rules(np.random.default_rng(0), 3200)
regression(x[:5], x[0] ** 2 + x[5])
assert "sklearn" not in sys.modules
from sklearn.ensemble import HistGradientBoostingRegressor as Trees
Trees(max_iter=2).fit(np.array(x).T, mean)  # this starts OpenMP's threads
if not os.fork():
    signal.alarm(100)
    regression(x, mean, learner=Trees(max_iter=2))
    os._exit(0 if "boosted" in regression(x, mean).description else 1)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_boosting_is_imported_only_when_used_and_survives_a_fork():
    tests = Path(__file__).parents[2]
    paths = os.pathsep.join(map(str, [tests.parent, tests / "support"]))
    subprocess.run(
        [sys.executable, "-c", FORK], env=os.environ | {"OMP_NUM_THREADS": "2", "PYTHONPATH": paths}, check=True
    )
