"""The default learner against simulated truths. The noise has an SD of 1, unless stated."""

import tracemalloc

import numpy as np
import pytest
from learning import classification, regression, rms, rules, typed
from scipy.optimize import minimize
from scipy.special import expit, softmax

from pybridge.models.learners.stack import convex_weights

N = 2000
SHAPES = {
    "line": lambda x: x[0] - x[1],
    "square": lambda x: x[0] ** 2,
    "wave": lambda x: np.sin(3 * x[0]),
    "product": lambda x: x[0] * x[1],
    "product of three": lambda x: x[0] * x[1] * x[2],
    "product of curves": lambda x: np.abs(x[0]) * np.tanh(2 * x[1]),
    "step": lambda x: 2.0 * (x[0] > 0.7),
    "rule": lambda x: 2.0 * ((x[0] > 0.3) & (x[1] < 0.5)),
    "curve in a sum": lambda x: 1.5 * np.cos(x[0] + x[1] + x[2]),
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", SHAPES)
def test_it_finds(shape, random):
    x, new = random.normal(size=(2, 5, N))
    fit = regression(list(x), SHAPES[shape](x) + random.normal(size=N))
    assert rms(fit.held_out() - SHAPES[shape](x)) < 0.2
    assert rms(fit.model.predict(new.T) - SHAPES[shape](new)) < 0.2


@pytest.mark.parametrize("form", ["rules", "sigmoids"])
def test_it_starts_afresh_after_a_patchwork_of_products(form):
    def error(seed):
        random = np.random.default_rng(seed)
        x, site = random.normal(size=(6, N)), random.integers(40, size=N)
        if form == "rules":
            mean = sum(3 * ((x[i] > -0.3) & (x[i + 1] < 0.4) & (x[i + 3] > -0.5)) for i in range(3))
        else:
            mean = 3 * expit(3 * random.normal(size=(2, 6)) @ x + 2).sum(axis=0)
        mean = mean + random.normal(size=40)[site]
        return rms(regression([*x, site], mean + random.normal(size=N)).held_out() - mean)

    assert np.mean([error(seed) for seed in range(3)]) < 0.25  # the sites alone cost 0.14


def test_needless_products_cost_little(random):
    x = random.normal(size=(25, 700))
    error = regression(list(x), x.sum(axis=0) + random.normal(size=700)).held_out() - x.sum(axis=0)
    assert rms(error) < 1.25 * np.sqrt(26 / 700)  # that of least squares


@pytest.mark.parametrize("levels", [7, 40, 300])
def test_categories_coded_as_numbers(levels, random):
    code, effects = random.integers(levels, size=20 * levels + N), random.normal(size=levels)
    error = regression([code + 1.0], effects[code] + random.normal(size=len(code))).held_out() - effects[code]
    assert rms(error) < 1.6 * np.sqrt(levels / len(code))


def test_a_skewed_column_may_act_through_its_logarithm_or_as_it_is(random):
    z, e = random.normal(size=(2, N))
    for mean in 2 * z, np.exp(2 * z):
        assert rms(regression([np.exp(2 * z)], mean + e).held_out() - mean) < 0.12


def test_counts_get_a_log_link(random):
    x = random.normal(size=(6, N))
    mean = np.exp(0.4 * x.sum(axis=0))
    fit = regression(list(x), random.poisson(mean))
    assert "log-linear" in fit.description
    assert rms(fit.held_out() / mean - 1) < 0.1


def test_each_arm_may_have_its_own_shape(random):
    x, a = random.normal(size=(8, 800)), (random.random(800) < 0.2).astype(int)
    means = 5 * np.exp(0.3 * x.sum(axis=0)), x.sum(axis=0)
    fit = regression([a, *x], np.choose(a, means) + random.normal(size=800), treatments=["x0"])
    assert rms(fit.held_out({"x0": 1}) - means[1]) < 0.5


def test_doses_can_be_set(random):
    c, d, e = random.normal(size=(3, N))
    fit = regression([c + d, c], np.sin(c + d) + 0.5 * (c + d) * c + e, treatments=["x0"])
    for dose in 0.5, c - 1:
        assert rms(fit.held_out({"x0": dose}) - np.sin(dose) - 0.5 * dose * c) < 0.15


def test_boosting_joins_only_where_it_pays(random):
    x, mean = rules(random, 3200)
    assert "boosted" in regression(x, mean + 0.3 * random.normal(size=3200)).description
    assert "boosted" not in regression(x, x[0] * x[1] + random.normal(size=3200)).description


def test_noise_is_not_learned(random):
    x, y = random.normal(size=(150, 200)), random.normal(size=200)
    assert 0.93 < rms(y - regression(list(x), y).held_out()) / y.std() < 1.1


def test_only_the_training_rows_teach(random):
    x, e = random.normal(size=(2, N))
    seen = random.random(N) < expit(x)
    assert rms(regression([x], np.where(seen, x**2 + e, np.nan), train=seen).held_out() - x**2) < 0.35


def test_an_outlier_is_not_extrapolated(random):
    x, e = random.normal(size=(2, 500))
    fit = regression([np.append(x[1:], 1e7)], np.append(x[1:], 0) + e)
    assert rms(fit.held_out()[:-1] - x[1:]) < 0.2
    assert np.abs([fit.held_out()[-1], *fit.model.predict(np.array([[-1e12], [1e12]]))]).max() < 10


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 10, 25])
def test_tiny_tables_give_sane_predictions(rows, random):
    for _ in range(5):
        x, y, a = random.normal(size=(4, rows)), random.exponential(size=rows), np.arange(rows) % 2
        fit = regression([a, *x], y, treatments=["x0"])
        assert np.abs(fit.held_out({"x0": 1}) - y.mean()).max() <= 1.5 * np.ptp(y) + 1e-12
        assert (classification(list(x), a).held_out() > 0).all()


def test_constant_repeated_and_collinear_columns_do_no_harm(random):
    x, z, e = random.normal(size=(3, 500))
    columns = [x, z, np.ones(500), x, x - 2 * z, np.zeros(500, int), 1.0 * (np.arange(500) == 3)]
    assert rms(regression(columns, x**2 + z + e).held_out() - x**2 - z) < 0.25
    np.testing.assert_allclose(regression(columns, x + z).held_out(), x + z, atol=0.01)
    assert (regression(columns, np.full(500, 0.1)).held_out() == 0.1).all()


def test_many_levels_need_no_indicator_matrix(random):
    site, other, x = random.integers(2000, size=40_000), random.integers(500, size=40_000), random.normal(size=40_000)
    mean = random.normal(size=2000)[site] + random.normal(size=500)[other] + x**2
    tracemalloc.start()
    fit = regression([site, other, x], mean + random.normal(size=40_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 500 * 8 / 2
    assert rms(fit.held_out() - mean) < 0.36
    assert np.isfinite(fit.model.predict(np.array([[2500.0, 0, 0]]))).all()  # a level never seen


def test_no_penalty_leaves_the_confounding_of_small_sites_behind(random):
    site, level = np.arange(8000) // 4, random.normal(size=2000).repeat(4)
    a = (random.random(8000) < expit(level)).astype(int)
    fit = regression([a, site], a + level + random.normal(size=8000), treatments=["x0"])
    assert np.mean(fit.held_out({"x0": 1}) - fit.held_out({"x0": 0})) == pytest.approx(1, abs=0.07)


def test_within_gives_the_residuals_of_fixed_effects(random):
    site, y = random.integers(150, size=400), random.integers(2, size=400) * 1.0
    means = np.bincount(site, y)[site] / np.bincount(site)[site]
    np.testing.assert_allclose(regression([site], y, within="x0").held_out(), means, atol=1e-4)


def test_a_site_that_is_also_the_cluster_is_still_adjusted_for(random):
    site, level = np.arange(N) // 50, random.normal(size=40).repeat(50)
    assert rms(regression([site], level + random.normal(size=N), clusters=site).held_out() - level) < 0.2


def test_a_cluster_does_not_predict_itself(random):
    cluster = np.arange(N) // 50
    x, a = random.normal(size=(3, 40))[:, cluster], random.integers(2, size=40)[cluster]
    chances = classification(list(x), a, clusters=cluster).held_out()[:, 1]
    assert rms(chances - a.mean()) < 0.15


def test_probabilities_are_calibrated_and_say_what_was_clipped(random):
    x = random.normal(size=(3, 5000))
    truth = softmax([0 * x[0], 2.5 * x[0], x[1] ** 2 - 1], axis=0).T
    labels = (truth.cumsum(axis=1) < random.random((5000, 1))).sum(axis=1)
    fit = classification(list(x), labels)
    chances = fit.held_out()
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert rms(chances - truth) < 0.035
    assert (chances >= fit.floor).all()
    assert 0 < fit.clipped.mean() < 0.2
    assert np.allclose(chances[fit.clipped], np.broadcast_to(fit.floor, chances.shape)[fit.clipped])
    assert rms(fit.model.predict(typed(list(x))[0]) - chances) < 0.01


def test_a_trial_gets_even_weights_however_many_covariates(random):
    chances = classification(list(random.normal(size=(40, 300))), np.arange(300) % 2).held_out()
    assert rms(chances - 0.5) < 0.06


def test_separated_classes_stay_finite(random):
    x = random.normal(size=500)
    fit = classification([x], (x > 0).astype(int))
    assert fit.clipped.any(axis=1).mean() > 0.7
    assert np.isfinite(fit.unclipped).all()


def test_convex_weights_match_a_general_optimiser(random):
    errors, weights = random.normal(size=(50, 3)) * [1, 2, 1] + random.normal(size=(50, 1)) * [1, 1, 3], np.ones(50)
    total = {"type": "eq", "fun": lambda s: s.sum() - 1}
    best = minimize(lambda s: rms(errors @ s), np.ones(3) / 3, bounds=[(0, 1)] * 3, constraints=total, tol=1e-12).x
    np.testing.assert_allclose(convex_weights(errors, weights), best, atol=1e-4)
