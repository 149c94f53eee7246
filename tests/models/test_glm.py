import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from pybridge.models.basis import span
from pybridge.models.families import BINOMIAL, NORMAL, POISSON, Multinomial
from pybridge.models.glm import GLM, fit_glm

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        (NORMAL, LinearRegression()),
        (POISSON, PoissonRegressor(alpha=0, **EXACT)),
        (BINOMIAL, LogisticRegression(C=1e12, **EXACT)),
        (Multinomial(3), LogisticRegression(C=1e12, **EXACT)),
    ],
)
def test_predictions_are_those_of_scikit_learn(rng, family, peer):
    x, new, weights = rng.normal(size=(400, 2)), rng.normal(size=(9, 2)), rng.random(400)
    y = rng.poisson(np.exp(x[:, 0] / 2))
    if isinstance(family, Multinomial):
        y = np.minimum(y, family.classes - 1)
    ours, theirs = (model.fit(x, y, sample_weight=weights) for model in (GLM(family), peer))
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-6)
    if isinstance(family, Multinomial):
        assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), atol=1e-6)


@pytest.mark.parametrize("rate", [0.05, 3, 1e6, 1e9])
def test_poisson_fit_and_information_are_those_of_statsmodels(rng, rate):
    x = sm.add_constant(rng.normal(size=500))
    y = rng.poisson(rate * np.exp(x[:, 1] / 2))
    ours, theirs = fit_glm(x, y, POISSON), sm.GLM(y, x, sm.families.Poisson()).fit()
    assert_allclose(ours.coefficients[:, 0], theirs.params, atol=1e-7)
    assert_allclose(ours.inverse_information, theirs.cov_params(), rtol=1e-3)


def test_firth_maximises_the_penalised_likelihood_under_separation(rng):
    x, weights = sm.add_constant(rng.normal(size=20)), rng.integers(1, 3, 20).astype(float)
    y = (x[:, 1] > 0).astype(float)

    def loss(b):
        p = expit(x @ b)
        likelihood = weights @ (y * (x @ b) - np.logaddexp(0, x @ b))
        return -likelihood - np.linalg.slogdet((x.T * weights * p * (1 - p)) @ x)[1] / 2

    assert fit_glm(x, y, BINOMIAL, weights).separated.any()
    best = minimize(loss, np.zeros(2), method="Nelder-Mead", tol=1e-9).x
    assert_allclose(fit_glm(x, y, BINOMIAL, weights, firth=True).coefficients[:, 0], best, atol=1e-4)


@pytest.mark.parametrize(("noise", "rank"), [(1e-10, 3), (3e-6, 2)])
def test_span_keeps_what_exceeds_the_noise(rng, noise, rank):
    (a, b, c), weights = rng.normal(size=(3, 200)), rng.random(200)
    x = np.column_stack([a, b, a + b, a + 1e-8 * c])
    whiten, vanishing = span(x, weights, noise)
    assert_allclose(((x @ whiten).T * weights) @ (x @ whiten) / weights.sum(), np.eye(rank), atol=1e-6)
    assert vanishing.shape == (4, 4 - rank)
    assert np.abs(x @ vanishing).max() < noise
