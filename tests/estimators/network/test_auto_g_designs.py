"""Directions, weights, arms, allocations, counts, formulas and subgroups, against exact enumeration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from network_fixtures import no_selection  # noqa: F401
from network_oracles import (
    SMALL,
    STRENGTHS,
    block,
    copies,
    fitted,
    pick,
    plain_gibbs,
    policy_terms,
    spillover_shape,
    states,
)
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import pybridge as pb
from pybridge.estimators.network import modelling
from pybridge.estimators.network.default_terms import default_terms
from pybridge.estimators.network.exposures import Term
from pybridge.estimators.network.further_terms import Candidate
from pybridge.estimators.network.spillover_terms import sent, with_own

pytestmark = [pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning"), pytest.mark.usefixtures("no_selection")]
COPIES, N, S = 300, len(SMALL), states(len(SMALL))
C = np.array([0.3, -1.0, 0.8, 1.5, -0.4])
NAMED = np.zeros((N, N))
NAMED[[0, 0, 1, 2, 2, 3], [1, 2, 2, 0, 3, 2]] = 2, 0.5, 1, 1.5, 1, 0.5
FAMILIES = ["binary", "normal"]


def analyse(ties=SMALL, **keywords):
    columns = {name: keywords.pop(name) for name in list(keywords) if isinstance(keywords[name], np.ndarray)}
    data = pd.DataFrame({name: np.broadcast_to(x, (COPIES, len(ties))).ravel() for name, x in columns.items()})
    return pb.auto_g(data, copies(ties, COPIES), "A", "Y", precision=0.03, seed=1, **keywords)


def chances(*treated, n=N):
    rows = np.array([np.broadcast_to(x, n) for x in treated], float)
    return np.vstack([1 - rows.sum(axis=0), rows])


def outcomes(family, mutual, field, rng):
    if family == "binary":
        return pick(block(mutual, field - 1, 0.5), rng)
    inverse = np.linalg.inv(np.eye(N) - 0.2 * mutual)
    return field @ inverse + rng.multivariate_normal(np.zeros(N), inverse, COPIES)


def mean(family, mutual, field, coupling):
    return (
        block(mutual, field, coupling) @ S
        if family == "binary"
        else np.linalg.solve(np.eye(N) - coupling * mutual, field)
    )


def assert_exact(e, exact, terms=slice(5)):
    noise, errors = pd.Series(e.diagnostics["monte_carlo_error"]).iloc[terms], e.std_error.iloc[terms]
    assert (noise <= 0.031 * errors + 1e-5).all()
    assert (abs(e.estimate.iloc[terms] - exact) <= 4 * noise + 0.015 * errors).all(), (
        e.estimate.iloc[terms] - exact
    ) / errors


def start(seed=0):
    rng = np.random.default_rng(seed)
    return rng, (rng.random((COPIES, N)) < 0.5) * 1.0


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("direction", "rate"), [("both", 1), ("out", 0.4), ("in", 1), ("separate", 0.6)])
def test_directions_and_weights(direction, rate, weighted, family):
    (rng, a), named = start(), NAMED if weighted else np.sign(NAMED)
    mutual = np.maximum(named, named.T)
    ways = {"both": {"": mutual}, "out": {"": named}, "in": {"": named.T}, "separate": {"_out": named, "_in": named.T}}
    y = outcomes(family, mutual, a + 0.5 * a @ named.T - 0.3 * mutual.sum(axis=1), rng)
    e = analyse(NAMED, A=a, Y=y, direction=direction, tie_weight="w" if weighted else None, allocation=rate)
    b = fitted(e, "Y")

    def expected(a):
        field = b("intercept") + b("A") * a + b("mutual_degree") * mutual.sum(axis=1)
        for end, ties in ways[direction].items():
            field += b(f"degree{end}") * ties.sum(axis=1) + b(f"isolate{end}") * ~ties.any(axis=1)
            field += b(f"nb{end}(A)") * (ties @ a) + spillover_shape(b, ties, a, a, name=f"nb{end}(A)")
        return mean(family, mutual, field, b("nb(Y)"))

    assert_exact(e, policy_terms(expected, chances(rate), chances(0)))
    assert ("ties are made mutual" in str(e)) == (direction != "both")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("weighted", "rate"), [(False, 1), (False, 0.4), (False, [0.2, 0.9, 0.5, 0.3, 0.6]), (True, 1), (True, 0.4)]
)
def test_ramps_and_senders(weighted, rate, family, monkeypatch):
    def offered(inputs, model, terms):
        own, spill = (next(term for term in terms if term.label == label) for label in ("A", "nb(A)"))
        summed, (c,) = spill.others, inputs.own_terms(model.fixed[0].copy)
        ramps = [
            Term("most", others=summed._replace(kind="share", ramp=(0.6, 0.9))),
            Term("many", others=summed._replace(ramp=(1.2, 3))),
        ]
        more = [*ramps, with_own(own, ramps[0]), sent(spill, c, c.fixed(inputs.frame))]
        return [Candidate(more, 1)]

    def few(inputs, model):
        return [term for term in default_terms(inputs, model) if not term.support]

    monkeypatch.setattr(modelling, "default_terms", few)
    monkeypatch.setattr(modelling, "candidates", offered)
    monkeypatch.setattr(modelling, "called_for", lambda fit, offered, frame: offered)
    (rng, a), ties = start(), SMALL * STRENGTHS if weighted else SMALL
    y = outcomes(family, ties, a + (a @ ties > 1.2) - 0.5 * ties.sum(axis=1), rng)
    e = analyse(ties, A=a, Y=y, C=C, p=np.full(N, rate), covariates="C", allocation="p", tie_weight="w")
    b, degree = fitted(e, "Y"), ties.sum(axis=1)
    assert all(b(term) for term in ("most", "many", "A:most", "nb(A:C)"))

    def expected(a):
        most, many = np.clip([(ties @ a / np.maximum(degree, 1e-9) - 0.6) / 0.3, (ties @ a - 1.2) / 1.8], 0, 1)
        field = b("intercept") + b("degree") * degree + b("C") * C + b("nb(C)") * (ties @ C) + b("A") * a
        field += ties @ (a * (b("nb(A)") + b("nb(A:C)") * (C - C.mean())))
        return mean(family, ties, field + most * (b("most") + b("A:most") * a) + b("many") * many, b("nb(Y)"))

    assert_exact(e, policy_terms(expected, chances(rate), chances(0)))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("own", [[1, 0, 0, 1, 1], [0.2, 0.9, 0.5, 0.3, 0.6], [0, 0.5, 1, 0.05, 0.3]])
def test_allocations_per_unit_with_a_population_and_subgroups(own, family):
    (rng, a), inside, young = start(1), np.array([1, 1, 1, 0, 1]), np.array([1, 0, 0, 1, 1])
    y = outcomes(family, SMALL, a * (1 + young) + 0.4 * a @ SMALL - 0.5 * SMALL.sum(axis=1), rng)
    model = "Y ~ A * young + A * nb(A) + nb(Y)"
    columns = {"A": a, "Y": y, "p": np.array(own), "q": np.array(own[::-1]), "inside": inside, "young": young}
    e = analyse(**columns, models=model, allocation="p", baseline="q", population="inside", by="young")
    b = fitted(e, "Y")

    def expected(a):
        fixed = b("intercept") + b("degree") * SMALL.sum(axis=1) + b("young") * young
        field = fixed + a * (b("A") + b("A:young") * young + b("A:nb(A)") * (SMALL @ a)) + b("nb(A)") * (SMALL @ a)
        return mean(family, SMALL, field, b("nb(Y)"))

    for k, averaged in enumerate([inside, inside * (1 - young), inside * young]):
        assert_exact(e, policy_terms(expected, chances(own), chances(own[::-1]), averaged), slice(5 * k, 5 * k + 5))
    assert (e.n, e.terms[6]) == (4 * COPIES, "direct | young = 0")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shares", [{"cash": 0.3, "food": 0.4}, {"food": 1}, {"cash": 0.95, "food": 0.05}])
def test_several_arms(shares, family):
    rng = np.random.default_rng(2)
    arm, names = rng.integers(3, size=(COPIES, N)), np.array(["base", "cash", "food"])
    y = outcomes(family, SMALL, (arm == 1) - 0.5 * (arm == 2) + 0.4 * (arm == 2) @ SMALL - 0.3 * SMALL.sum(axis=1), rng)
    e = analyse(A=names[arm], Y=y, allocation=shares, baseline={"base": 0.8, "cash": 0.2})
    b = fitted(e, "Y")

    def expected(arm):
        field = b("intercept") + b("degree") * SMALL.sum(axis=1) + b("isolate") * ~SMALL.any(axis=1)
        for k in 1, 2:
            field += b(f"A={names[k]}") * (arm == k) + b(f"nb(A={names[k]})") * (SMALL @ (arm == k))
            for own in 1, 2:
                labels = f"A={names[own]}", f"nb(A={names[k]})"
                field += spillover_shape(b, SMALL, arm == own, (arm == k) * 1.0, *labels, alone=own == 1)
        return mean(family, SMALL, field, b("nb(Y)"))

    cash, food = shares.get("cash", 0), shares["food"]
    assert_exact(e, policy_terms(expected, chances(cash, food), chances(0.2, 0)))
    if cash:
        assert_allclose(
            cash * e.estimate["direct: cash"] + food * e.estimate["direct: food"], (cash + food) * e.estimate["direct"]
        )


def test_a_plain_probability_stands_for_each_arm_in_turn():
    rng = np.random.default_rng(3)
    arm = rng.integers(3, size=(COPIES, N))
    y = (arm == 1) + 3 * (arm == 2) + rng.normal(size=arm.shape)
    each, one = analyse(A=arm, Y=y), analyse(A=arm, Y=y, everyone=np.array(2), allocation="everyone")
    assert_allclose(each.estimate[[f"{term}: 2" for term in one.terms]], one.estimate, atol=0.005)
    assert abs(each.estimate["overall: 1"] - 1) < 3 * each.std_error["overall: 1"]


@pytest.mark.parametrize("rate", [1, 0.4])
def test_a_block_of_counts(rate):
    """The equilibrium of a path of three units, over the counts up to the cap that neighbours see."""
    rng, path = np.random.default_rng(4), np.eye(3, k=1) + np.eye(3, k=-1)
    a = (rng.random((COPIES, 3)) < 0.5) * 1.0
    y = plain_gibbs(path, -0.7 + 0.6 * a + 0.2 * a @ path, 0.15, lambda x: rng.poisson(np.exp(x)), COPIES, 20, 4)
    e = analyse(path, A=a, Y=y, models="Y ~ A + nb(A) + nb(Y)", allocation=rate)
    b, cap = fitted(e, "Y"), int(np.ceil(np.quantile(y, 0.99)))
    counts = np.array(list(product(range(cap + 1), repeat=3)))

    def expected(a):
        rates = np.exp(
            b("intercept") + b("degree") * path.sum(axis=1) + b("A") * a + (b("nb(A)") * a + b("nb(Y)") * counts) @ path
        )
        chance = np.where(counts == cap, stats.poisson.sf(cap - 1, rates), stats.poisson.pmf(counts, rates))
        joint, found = np.full([cap + 1] * 3, 1 / len(counts)), np.zeros(3)
        for i in [0, 1, 2] * 15:
            found[i] = joint.ravel() @ rates[:, i]
            joint = joint.sum(axis=i, keepdims=True) * chance[:, i].reshape(joint.shape)
        return found

    assert "Poisson" in str(e)
    assert_exact(e, policy_terms(expected, chances(rate, n=3), chances(0, n=3)))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rate", [1, 0.5])
def test_any_formula_changes_with_the_treatment(rate, family):
    (rng, a), ties = start(5), SMALL * STRENGTHS
    y = outcomes(family, ties, a * C + np.log1p(a @ ties) - 0.4 * ties.sum(axis=1), rng)
    model = "A:C + log1p(nb(A)) + I(nb(A) > 0) + nb(A * C) + I((1 - A) * nb(A)) + nb(C^2) + nb(Y)"
    e = analyse(ties, A=a, C=C, Y=y, models={"Y": model}, tie_weight="w", allocation=rate)
    table = e.coefficients.set_index("term").estimate

    def columns(a):
        near = a @ ties
        found = {
            "intercept": 1,
            "degree": ties.sum(axis=1),
            "nb(C^2)": C**2 @ ties,
            "A:C": a * C,
            "nb(A * C)": a * C @ ties,
        }
        return found | {
            "log1p(nb(A))": np.log1p(near),
            "I(nb(A) > 0)[TRUE]": near > 0,
            "I((1 - A) * nb(A))": (1 - a) * near,
        }

    def expected(a):
        return mean(family, ties, sum(table[term] * x for term, x in columns(a).items()), table["nb(Y)"])

    assert_exact(e, policy_terms(expected, chances(rate), chances(0)))
    predictor = sum(table[term] * x for term, x in columns(a).items()) + table["nb(Y)"] * y @ ties
    assert_allclose(e.fitted, (expit(predictor) if family == "binary" else predictor).ravel(), atol=1e-6)
    assert_allclose(e.fitted + e.residuals, y.ravel(), atol=1e-9)


def test_a_formula_that_crosses_the_treatment_with_a_mediator():
    rng, a = start(6)
    m = pick(block(SMALL, -1 + 1.5 * a, 0.4), rng)
    y = 2 * a * m + 0.5 * m @ SMALL + rng.normal(size=m.shape)
    graph, models = "A -> M; M -- nb(M); A -> Y; M -> Y; nb(M) -> Y", ["Y ~ A * M + nb(M)", "M ~ A + nb(M)"]
    e = analyse(A=a, M=m, Y=y, graph=graph, models=models)
    bm, by, degree = fitted(e, "M"), fitted(e, "Y"), SMALL.sum(axis=1)

    def expected(a):
        m = block(SMALL, bm("intercept") + bm("degree") * degree + bm("A") * a, bm("nb(M)")) @ S
        return (
            by("intercept")
            + by("degree") * degree
            + by("A") * a
            + (by("M") + by("A:M") * a) * m
            + by("nb(M)") * m @ SMALL
        )

    assert_exact(e, policy_terms(expected, chances(1), chances(0)))


def test_a_block_among_the_units_that_have_an_outcome():
    (rng, a), later = start(7), np.array([1, 1, 0, 1, 1])
    among = SMALL * np.outer(later, later)
    y = np.where(later, outcomes("binary", among, a + 0.5 * a @ SMALL, rng), np.nan)
    e = analyse(A=a, Y=y, later=later, population="later", models="Y ~ A + nb(A) + nb(Y)", allocation=0.7)
    b = fitted(e, "Y")
    fixed = b("intercept") + b("degree") * SMALL.sum(axis=1) + b("degree with Y") * among.sum(axis=1)
    expected = lambda a: mean("binary", among, fixed + b("A") * a + b("nb(A)") * (SMALL @ a), b("nb(Y)"))  # noqa: E731
    assert_exact(e, policy_terms(expected, chances(0.7), chances(0), later))
    assert e.diagnostics["units_fitted"] == {"Y": 4 * COPIES}


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"direction": "up"}, pb.QueryError, "separate"),
        ({"direction": "separate"}, pb.DataError, "Every tie is mutual"),
        ({"allocation": {1: 0.7, 0: 0.7}}, pb.QueryError, "add up to 1.4"),
        ({"allocation": {2: 0.5}}, pb.DataError, "levels in the data"),
        ({"allocation": "C"}, pb.DataError, "probability from 0 to 1"),
        ({"allocation": [0.5] * 202}, pb.QueryError, "from 1 to 201"),
        ({"population": "C"}, pb.DataError, "true and false"),
        ({"by": "Y"}, pb.QueryError, "treatment affects"),
        ({"by": "row"}, pb.QueryError, "limit for subgroups"),
        ({"cluster": [1, 2]}, pb.DataError, "name of a column"),
        ({"cluster": "one"}, pb.DataError, "at least two"),
        ({"family": "count"}, pb.DataError, "do not suit"),
        ({"models": "C ~ A"}, pb.QueryError, "models only 'Y'"),
        ({"models": "Y ~ A + Y"}, pb.QueryError, "but not Y"),
        ({"models": "Y ~ A * nb(Y)"}, pb.QueryError, "must enter as they are"),
        ({"models": "Y ~ A + nb(A"}, pb.QueryError, "not closed"),
        ({"models": "Y ~ 0 + A"}, pb.QueryError, "intercept"),
        ({"models": "Y ~ A + nb(A)", "graph": "A -> Y"}, pb.QueryError, r"but not nb\(A\)"),
    ],
)
def test_bad_designs(keywords, error, words):
    rng, a = start()
    rows = np.char.add("r", (np.arange(a.size) % 50).astype(str)).reshape(a.shape)
    with pytest.raises(error, match=words):
        analyse(A=a, Y=rng.normal(size=a.shape), C=C, one=np.array(1), row=rows, **keywords)
