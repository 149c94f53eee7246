"""Doses with other treatments or within small levels, the tails of curves, and errors where models are noisy."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

import pybridge as pb
from pybridge.estimators.robust.curve_basis import CurveBasis

N = 3000
BOTH = {"contrast": ({"A": 1, "B": 1}, {"A": 0, "B": 0})}
pytestmark = pytest.mark.filterwarnings("ignore:Poor overlap")


def fit(columns, **options):
    treatments = [name for name in "AB" if name in columns]
    edges = [f"{c} -> {t}" for c in columns if c not in ("A", "B", "Y") for t in (*treatments, "Y")]
    graph = "; ".join(edges + [f"{t} -> Y" for t in treatments])
    return pb.estimate(pd.DataFrame(columns), graph, treatments, "Y", **options)


def assert_near(found, truth, largest_error):
    assert (found.std_error < largest_error).all()
    assert (abs(found.estimate - truth) < 3 * found.std_error).all()


def test_two_named_doses_follow_curves_and_products():
    c, d, e, f = np.random.default_rng(0).normal(size=(4, N))
    a, b = 0.5 * c + d, 0.5 * c + e
    assert_near(fit({"C": c, "A": a, "B": b, "Y": c + a * a + 0.5 * b + a * b + f}, **BOTH), 2.5, 0.2)


@pytest.mark.parametrize(("options", "truth"), [({}, [1, 0.5]), (BOTH, 1.5)])
def test_a_level_whose_effect_varies_beside_a_dose(options, truth):
    rng = np.random.default_rng(0)
    c, d, e = rng.normal(size=(3, N))
    a, b = 1 * (rng.random(N) < expit(c - 1)), c + d
    assert_near(fit({"C": c, "A": a, "B": b, "Y": c + a * (1 + 2 * c) + 0.5 * b + e}, **options), truth, 0.25)


def test_named_doses_bend_within_small_levels():
    rng = np.random.default_rng(0)
    level, (d, e) = rng.normal(size=N // 4).repeat(4), rng.normal(size=(2, N))
    a, person = 0.7 * level + d, (np.arange(N) // 4).astype(str)
    assert_near(fit({"P": person, "A": a, "Y": a * a + level + e}, at=[0, 1]), 1, 0.12)


@pytest.mark.parametrize("curve", [np.square, lambda x: 2 * np.cos(1.5 * x), lambda x: np.exp(x / 1.5)])
def test_smoothing_bias_is_small_beside_the_error_out_to_the_tails(curve):
    x, at = ndtri((np.arange(N) + 0.5) / N), np.linspace(-2.25, 2.25, 19)
    basis = CurveBasis.of(x, np.ones(N), N)
    weights = basis(at) @ np.linalg.pinv(basis(x))
    assert (abs(weights @ curve(x) - curve(at)) < 0.6 * np.linalg.norm(weights, axis=1)).all()


def test_errors_count_the_noise_of_a_model_with_many_confounders():
    found = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(40, 150))
        a = 1 * (rng.random(150) < expit(x.sum(axis=0) / 6.3))
        y = x.sum(axis=0) / 3 + a + rng.normal(size=150)
        e = fit({**{f"X{i}": column for i, column in enumerate(x)}, "A": a, "Y": y})
        found.append((e.estimate.iloc[0] - 1) / e.std_error.iloc[0])
    assert 0.6 < np.sqrt(np.mean(np.square(found))) < 1.2


def test_a_slope_beside_a_level_is_everyones():
    rng = np.random.default_rng(0)
    c, d, e = rng.normal(size=(3, N))
    a = 1 * (rng.random(N) < expit(c))
    assert_near(fit({"C": c, "A": a, "B": d, "Y": c + a + d * c + e}), [1, 0], 0.13)


def test_natural_effects_between_doses_follow_a_saturating_curve():
    c, d, e, f = np.random.default_rng(0).normal(size=(4, N))
    a = 0.5 * c + d
    m = np.tanh(2 * a) + 0.5 * c + e
    data = pd.DataFrame({"C": c, "A": a, "M": m, "Y": np.sin(a) + m + a * m + c + f})
    found = pb.mediation(data, "C -> A -> M -> Y; A -> Y; C -> M; C -> Y", "A", "Y", ["M"], contrast=(1, 0))
    assert_near(found, [np.sin(1) + 2 * np.tanh(2), np.sin(1), 2 * np.tanh(2)], 0.25)


def test_doses_over_visits_follow_saturating_curves():
    c, d, e, f, g = np.random.default_rng(0).normal(size=(5, 4 * N))
    a = 0.5 * c + d
    later = 0.5 * c + np.tanh(a) + e
    b = 0.4 * later + f
    data = pd.DataFrame({"C": c, "A": a, "L": later, "B": b, "Y": c + later + np.tanh(2 * a) + np.sin(b) + g})
    found = pb.estimate(data, "C -> A -> L -> B -> Y; C -> L -> Y; C -> Y; A -> Y", ["A", "B"], "Y", **BOTH)
    assert_near(found, np.tanh(1) + np.tanh(2) + np.sin(1), 0.15)


@pytest.mark.parametrize("question", ["slope", "mediation", "paths"])
def test_a_steeper_line_moves_the_slope_by_just_that_much(question):
    """The errors of the treatment's model must not count in proportion to its effect."""
    c, d, e, f, g, h = np.random.default_rng(0).normal(size=(6, 300))
    a = np.sin(2 * c) + 0.3 * c * d + e
    data = pd.DataFrame({"C": c, "D": d, "A": a, "M": a + f, "B": a + f + g, "Y": c * d + a + f + h})
    graph = "A -> M -> Y; A <- C -> Y; A <- D -> Y; A -> Y; M -> B"
    calls = {
        "slope": lambda table: pb.estimate(table, graph, "A", "Y"),
        "mediation": lambda table: pb.mediation(table, graph, "A", "Y", "M"),
        "paths": lambda table: pb.estimate(table, graph + " -> Y", ["A", "B"], "Y"),
    }
    flat, steep = (calls[question](data.assign(Y=data.Y + slope * a)) for slope in (0, 20))
    assert steep.values[0] - flat.values[0] == pytest.approx(20, abs=1e-4)
