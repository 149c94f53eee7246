"""The sampler and the five terms against exact enumeration, under the coefficients that were fitted."""

import numpy as np
import pandas as pd
import pytest
from network_fixtures import no_selection  # noqa: F401
from network_oracles import SMALL, block, copies, fitted, five_terms, pick, predictor, states, swept_block
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import pybridge as pb
from pybridge.estimators.network.neighbourhoods import Network

pytestmark = [pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning"), pytest.mark.usefixtures("no_selection")]
COPIES, N = 200, len(SMALL)
S, TIES = states(N), copies(SMALL, COPIES)
C = np.array([0.3, -1.0, 0.8, 1.5, -0.4])
RATES = [(1, 0), (0, 1), (0.3, 0.8), (0.999, 0.001)]


def frame(**columns):
    return pd.DataFrame({name: np.broadcast_to(x, (COPIES, N)).ravel() for name, x in columns.items()})


def start(seed):
    rng = np.random.default_rng(seed)
    return rng, (rng.random((COPIES, N)) < 0.5) * 1.0


def assert_exact(e, expected):
    exact = five_terms(expected, N, e.diagnostics["allocation"], e.diagnostics["baseline"])
    noise = pd.Series(e.diagnostics["monte_carlo_error"])
    assert (noise <= 0.03 * e.std_error + 1e-6).all()
    assert (abs(e.estimate - exact) <= 4 * noise + 0.01 * e.std_error).all(), (e.estimate - exact) / noise


def analyse(data, rates=(1, 0), **keywords):
    return pb.auto_g(data, TIES, "A", "Y", allocation=rates[0], baseline=rates[1], precision=0.03, seed=1, **keywords)


@pytest.mark.parametrize("rates", RATES)
def test_terms_of_a_binary_block(rates):
    rng, a = start(0)
    y = pick(block(SMALL, -1.5 + 0.5 * C + a + 0.6 * a @ SMALL - 0.3 * SMALL.sum(axis=1), 0.9), rng)
    e = analyse(frame(C=C, A=a, Y=y), rates, covariates=["C"])
    b = fitted(e, "Y")
    assert_exact(e, lambda a: block(SMALL, predictor(b, SMALL, C=C, A=a), b("nb(Y)")) @ S)


def test_terms_with_neighbor_means():
    rng, a = start(1)
    weights = SMALL / np.maximum(SMALL.sum(axis=1, keepdims=True), 1)
    y = pick(block(SMALL, -1.5 + a + a @ weights.T, 0.7), rng)
    e = analyse(frame(C=C, A=a, Y=y), (0.6, 0.1), covariates=["C"], neighbors="mean")
    b = fitted(e, "Y")
    assert_exact(e, lambda a: swept_block(weights, predictor(b, SMALL, weights, C=C, A=a), b("nb(Y)")) @ S)


def test_an_allocation_is_a_mixture_of_equilibria():
    rng, a = start(2)
    y = pick(block(SMALL, -1 - 1.2 * SMALL.sum(axis=1) + 4 * a, 2.2), rng)
    e = analyse(frame(A=a, Y=y), (0.25, 0), graph="A -> Y; Y -- nb(Y)")
    b = fitted(e, "Y")
    assert_exact(e, lambda a: block(SMALL, predictor(b, SMALL, A=a), b("nb(Y)")) @ S)

    redrawn = rng.integers(2, size=(20_000, N)) * 1.0
    for _ in range(60):
        field = predictor(b, SMALL, A=rng.random(redrawn.shape) < 0.25)
        for i in range(N):
            redrawn[:, i] = field[:, i] + b("nb(Y)") * redrawn @ SMALL[i] > rng.logistic(size=len(redrawn))
    assert abs(redrawn.mean() - e.estimate["mean"]) > 0.01


@pytest.mark.parametrize("rates", RATES[::2])
def test_confounded_outcome_conditions_on_the_observed_treatment(rates):
    rng, u = start(3)
    a = (rng.random(u.shape) < 0.2 + 0.6 * u) * 1.0
    m = pick(block(SMALL, -0.5 + 0.3 * C + 1.5 * a - 0.5 * a @ SMALL, -1), rng)
    y = rng.random(u.shape) < expit(-2 + 3 * u - 0.5 * a @ SMALL + 2 * m)
    graph = "C -> A; C -> M; C -> Y; A -> M; nb(A) -> M; M -- nb(M); M -> Y; nb(A) -> Y; A <-> Y"
    e = analyse(frame(C=C, A=a, M=m, Y=y), rates, graph=graph)
    bm, by = fitted(e, "M"), fitted(e, "Y")
    assert by("A'") > 1
    assert by("A") == 0

    def expected(set_to):
        of_m = block(SMALL, predictor(bm, SMALL, C=C, A=set_to), bm("nb(M)"))
        return of_m @ expit(predictor(by, SMALL, C=C, A=set_to, M=S) + by("A'") * a[:, None]).mean(axis=0)

    assert_exact(e, expected)


@pytest.mark.parametrize("rates", RATES[::2])
def test_terms_of_two_blocks_in_a_row(rates):
    rng, a = start(4)
    m = pick(block(SMALL, -1.5 + 1.5 * a + 0.4 * a @ SMALL, 0.6), rng)
    y = pick(block(SMALL, -1 + 0.5 * a + 1.5 * m + 0.7 * m @ SMALL, -0.8), rng)
    graph = "A -> M; nb(A) -> M; M -- nb(M); A -> Y; M -> Y; nb(M) -> Y; Y -- nb(Y)"
    e = analyse(frame(A=a, M=m, Y=y), rates, graph=graph)
    bm, by = fitted(e, "M"), fitted(e, "Y")

    def expected(a):
        of_m = block(SMALL, predictor(bm, SMALL, A=a), bm("nb(M)"))
        return of_m @ block(SMALL, predictor(by, SMALL, A=a, M=S), by("nb(Y)")) @ S

    assert_exact(e, expected)


def test_terms_of_a_block_of_two_variables():
    rng, a = start(5)
    both = np.block([[0.5 * SMALL, np.eye(N) - 0.6 * SMALL], [np.eye(N) - 0.6 * SMALL, 0 * SMALL]])
    m, y = np.hsplit(pick(block(both, np.hstack([-1.5 + 2 * a, 0 * a]), 1), rng), 2)
    e = analyse(frame(A=a, M=m, Y=y), (0.7, 0), graph="A -> M; M -- nb(M); M -- Y; M -- nb(Y)")
    bm, by = fitted(e, "M"), fitted(e, "Y")
    y_given_m = block(SMALL, predictor(by, SMALL, M=S), 0)

    def expected(a):
        # Separately fitted conditionals need not have a joint, so follow the sweeps: all of M, then all of Y.
        field = predictor(bm, SMALL, A=a, Y=S)
        joint = np.full((len(S), len(S)), 1 / len(S) ** 2)  # of (Y, M)
        p = [expit(field[:, i, None] + bm("nb(M)") * S @ SMALL[i]) for i in range(N)]
        for _ in range(40):
            for i in range(N):
                joint = (joint + joint[:, np.arange(len(S)) ^ 1 << N - 1 - i]) * np.where(S[:, i], p[i], 1 - p[i])
            joint = y_given_m.T * joint.sum(axis=0)
        return joint.sum(axis=1) @ S

    assert_exact(e, expected)


def normal_block(field, coupling, spread, rng):
    inverse = np.linalg.inv(np.eye(N) - coupling * SMALL)
    return field @ inverse + rng.multivariate_normal(np.zeros(N), spread**2 * inverse, COPIES)


@pytest.mark.parametrize("coupling", [-0.5, 0.2, 0.42])
def test_terms_of_a_normal_block(coupling):
    rng, a = start(6)
    y = normal_block(50 + C + 2 * a + a @ SMALL, coupling, 3, rng)
    e = analyse(frame(C=C, A=a, Y=y), (0.3, 0.8), covariates=["C"])
    b = fitted(e, "Y")
    assert_exact(e, lambda a: np.linalg.solve(np.eye(N) - b("nb(Y)") * SMALL, predictor(b, SMALL, C=C, A=a)))


def test_a_normal_block_before_a_logistic_model_is_drawn():
    rng, a = start(7)
    m = normal_block(1.5 * a + 0.3 * a @ SMALL, 0.25, 1.5, rng)
    y = rng.random(m.shape) < expit(-2 + 1.5 * m)
    e = analyse(frame(A=a, M=m, Y=y), graph="A -> M; nb(A) -> M; M -- nb(M); M -> Y")
    bm, by = fitted(e, "M"), fitted(e, "Y")
    inverse, z = np.linalg.inv(np.eye(N) - bm("nb(M)") * SMALL), np.linspace(-6, 6, 201)

    def expected(a, spread=None):
        spread = bm("residual sd") if spread is None else spread
        m = inverse @ predictor(bm, SMALL, A=a) + z[:, None] * spread * np.sqrt(inverse.diagonal())
        return softmax(-(z**2) / 2) @ expit(by("intercept") + by("M") * m)

    assert_exact(e, expected)
    assert abs(five_terms(lambda a: expected(a, 0), N, 1, 0)[4] - e.estimate["overall"]) > 0.1


def test_binary_mediators_before_a_continuous_outcome():
    rng, a = start(8)
    m = pick(block(SMALL, -1 + 1.5 * a, 0.5), rng)
    k = (rng.random(m.shape) < expit(-1 + m @ SMALL)) * 1.0
    y = normal_block(2 * m + k + 0.5 * k @ SMALL, 0.2, 1, rng)
    graph = "A -> M; M -- nb(M); nb(M) -> K; M -> Y; K -> Y; nb(K) -> Y; Y -- nb(Y)"
    e = analyse(frame(A=a, M=m, K=k, Y=y), (0.5, 0), graph=graph)
    bm, bk, by = (fitted(e, name) for name in "MKY")
    given_m = predictor(by, SMALL, M=S, K=expit(predictor(bk, SMALL, M=S))) @ np.linalg.inv(
        np.eye(N) - by("nb(Y)") * SMALL
    )
    assert_exact(e, lambda a: block(SMALL, predictor(bm, SMALL, A=a), bm("nb(M)")) @ given_m)


@pytest.mark.parametrize("allocation", [0, 1])
def test_direct_effect_near_a_hub(allocation):
    """Switching many leaves at once would move the hub, and through it every leaf."""
    leaves, stars, rng = 60, 30, np.random.default_rng(9)
    star = np.zeros((leaves + 1, leaves + 1))
    star[0, 1:] = star[1:, 0] = 1

    def expected(field, coupling):
        with_hub = (np.logaddexp(0, field[1:] + coupling) - np.logaddexp(0, field[1:])).sum()
        hub = expit(field[0] + with_hub)
        return np.append(hub, hub * expit(field[1:] + coupling) + (1 - hub) * expit(field[1:]))

    rates = np.where(rng.random(stars) < 0.7, abs(allocation - 0.03), 0.5)
    a = (rng.random((stars, leaves + 1)) < rates[:, None]) * 1.0
    away = abs(a - allocation)
    field = -0.6 + away + 0.5 * away @ star - np.append(30.0, np.zeros(leaves))
    hubs = rng.random(stars) < [expected(star, 1)[0] for star in field]
    y = np.column_stack([hubs, field[:, 1:] + hubs[:, None] > rng.logistic(size=(stars, leaves))])
    data = {"A": a.ravel(), "Y": y.ravel()}
    e = pb.auto_g(data, copies(star, stars), "A", "Y", allocation=allocation, baseline=1 - allocation, seed=1)
    b, base = fitted(e, "Y"), np.full(leaves + 1, float(allocation))
    outcome = lambda a: expected(predictor(b, star, A=a), b("nb(Y)"))  # noqa: E731
    switched = np.array([outcome(abs(base - one)) @ one for one in np.eye(leaves + 1)])
    exact = (1 - 2 * allocation) * (switched - outcome(base)).mean()
    assert abs(e.estimate["direct"] - exact) < 0.3 * e.std_error["direct"]


def test_standard_errors_are_the_delta_method(monkeypatch):
    """Under coding, the parameters' covariance is that of a plain regression on the independent set."""
    monkeypatch.setattr("pybridge.estimators.network.analysis._MOST_WIDENING", 1)
    rng, a = start(10)
    y = pick(block(SMALL, -1.5 + a + 0.4 * a @ SMALL, 0.6), rng)
    e = analyse(frame(A=a, Y=y), (0.7, 0.2), method="coding", models="Y ~ A + nb(A) + nb(Y)")
    names = ["intercept", "degree", "A", "nb(A)", "nb(Y)"]
    rows = Network(TIES).independent_set(np.ones(N * COPIES, bool))
    x = np.column_stack([np.ones(a.size), TIES.sum(axis=1), a.ravel(), TIES @ a.ravel(), TIES @ y.ravel()])[rows]
    sm = pytest.importorskip("statsmodels.api")
    peer = sm.Logit(y.ravel()[rows], x).fit(disp=0, cov_type="HC0")
    assert_allclose(list(map(fitted(e, "Y"), names)), peer.params, atol=1e-6)

    def terms(theta):
        b = lambda name: dict(zip(names, theta)).get(name, 0)  # noqa: E731
        return five_terms(lambda a: block(SMALL, predictor(b, SMALL, A=a), b("nb(Y)")) @ S, N, 0.7, 0.2)

    slopes = np.array([(terms(peer.params + step) - terms(peer.params - step)) / 2e-5 for step in 1e-5 * np.eye(5)])
    assert_allclose(e.std_error, np.sqrt(np.diag(slopes.T @ peer.cov_params() @ slopes)), rtol=0.05)
    monkeypatch.undo()
    wider = analyse(frame(A=a, Y=y), (0.7, 0.2), method="coding", models="Y ~ A + nb(A) + nb(Y)")
    assert 1.05 < wider.std_error["overall"] / e.std_error["overall"] <= 1.25
