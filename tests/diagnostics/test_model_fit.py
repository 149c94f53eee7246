"""Parametric estimates say that they are, and test their models."""

import numpy as np
import pytest
from scipy.special import expit

import pybridge as pb

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")


def napkin(rng, curve):
    u, v, *e = rng.normal(size=(6, 1_000))
    w = u + v + e[0]
    z = w + e[1]
    a = z + u + e[2]
    return {"W": w, "Z": z, "A": a, "Y": a + curve * np.cos(a) + v + e[3]}, "W -> Z -> A -> Y; W <-> A; W <-> Y", {}


def front_door(rng, curve):
    u, *e = rng.normal(size=(4, 1_000))
    a = u + e[0]
    m = a + curve * a**2 / 3 + e[1]
    return {"A": a, "M": m, "Y": m + u + e[2]}, "A -> M -> Y; A <-> Y", {}


def unequal_noise(rng, curve):
    c, a = rng.lognormal(0, 0.5, 1_000), rng.integers(2, size=1_000)
    data = {"C": c, "A": a, "Y": a + c + 2 * curve * a * c + c * rng.normal(size=1_000)}
    return data, "C -> A -> Y; C -> Y", {"method": "parametric"}


def logistic(rng, curve):
    c, a = rng.normal(size=1_000), rng.integers(2, size=1_000)
    data = {"C": c, "A": a, "Y": rng.random(1_000) < expit(a + c - curve * c**2)}
    return data, "C -> A -> Y; C -> Y", {"method": "parametric"}


@pytest.mark.parametrize("design", [napkin, front_door, unequal_noise, logistic])
def test_a_wrong_model_is_warned_of_and_a_right_one_seldom(design):
    rng = np.random.default_rng(0)

    def printout(curve):
        data, graph, keywords = design(rng, curve)
        return str(pb.estimate(data, graph, "A", "Y", **keywords))

    right, wrong = [printout(0) for _ in range(60)], [printout(1) for _ in range(5)]
    assert all("is parametric" in text for text in right + wrong)
    assert sum("does not fit" in text for text in right) <= 2
    assert all("does not fit" in text for text in wrong)


def test_a_model_with_the_curve_passes():
    data, graph, _ = logistic(np.random.default_rng(1), 1)
    assert "found no misfit" in str(pb.estimate(data, graph, "A", "Y", models="Y ~ A + C + I(C**2)"))


def test_the_estimand_is_the_formula_that_was_fitted():
    data = front_door(np.random.default_rng(2), 0)[0]
    assert "M" in str(pb.estimate(data, "A -> M -> Y", "A", "Y", method="parametric").estimand)
