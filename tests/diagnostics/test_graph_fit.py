"""`check_graph` with curves, with many levels, and with an effect in mind."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pybridge as pb
from pybridge.identification.implications import bears_on

FORK = "C -> X; C -> Y"


def rejections(draw, graph, runs, **keywords):
    rng = np.random.default_rng(0)
    return np.mean([pb.check_graph(draw(rng), graph, **keywords)["rejected"].any() for _ in range(runs)])


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("column", "curve"),
    [
        (np.exp, lambda z: z),
        (lambda z: np.exp(2 * z), lambda z: z),
        (lambda z: z, lambda z: 2 * np.sin(2 * z)),
        (lambda z: z, abs),
    ],
)
def test_a_curve_is_no_false_alarm_and_hides_no_edge(column, curve, binary):
    def draw(rng, edge=0.0):
        z, e, f = rng.normal(size=(3, 1_000))
        y = curve(z) + edge * e + f
        return {"C": column(z), "X": curve(z) + e, "Y": y > 0.5 if binary else y}

    assert rejections(draw, FORK, 100) <= 0.1
    assert rejections(lambda rng: draw(rng, 0.25), FORK, 10) == 1


@pytest.mark.parametrize(("sites", "binary"), itertools.product([60, 500], [False, True]))
def test_many_sites_are_conditioned_on_and_tested(sites, binary):
    def draw(rng):
        site, (c, e, f) = np.arange(2_000) % sites, rng.normal(size=(3, 2_000))
        shared = rng.normal(size=sites)[site] + c
        y = rng.random(2_000) < expit(shared) if binary else shared + f
        return {"S": pd.Categorical(site), "C": c, "X": shared + e, "Y": y}

    assert rejections(draw, FORK + "; S -> X; S -> Y", 80) <= 0.1
    assert rejections(draw, FORK + "; S -> X", 3, among=["S", "Y"]) == 1
    assert rejections(draw, FORK + "; C -> S", 3, among=["S", "X"]) == 1


@pytest.mark.parametrize("seed", range(30, 56))
def test_wild_columns_do_not_stop_the_tests(seed):
    rng = np.random.default_rng(seed)
    n, data, raw, edges = int(rng.choice([40, 150, 600])), {}, {}, []
    for node in "ABCDEF":
        parents = [other for other in raw if rng.random() < 0.5]
        edges += [f"{other} -> {node}" for other in parents]
        z = raw[node] = 0.6 * sum(raw[other] for other in parents) + rng.normal(size=n)
        data[node] = [z, np.exp(z) + 1000, (z > 0.5) * 1, pd.qcut(z, 5, labels=list("abcde"))][rng.integers(4)]
    assert pb.check_graph(data, "; ".join([*edges, *raw]))["p_value"].between(0, 1).all()


def test_rejections_say_whether_they_could_change_the_effect():
    drawn = "C -> A -> Y; C -> Y; K -> A; K -> Y; Z -> A"
    data = pb.simulate.linear_model(pb.Graph(drawn + "; C -> K; Z -> Y"), seed=2).sample(5_000, seed=2)
    table = pb.check_graph(data, drawn, treatment="A", outcome="Y").query("rejected")
    assert {"".join(sorted(x + y)): flag for x, y, flag in table[["x", "y", "could_change_effect"]].to_numpy()} == {
        "CK": False,
        "YZ": True,
    }
    assert "could_change_effect" not in pb.check_graph(data, drawn)


def test_an_edge_that_is_called_harmless_leaves_the_estimate_true():
    """The oracle is a linear model with the added edge: its exact covariance, and its true effect."""
    rng, names, harmless = np.random.default_rng(0), list("ABCDEF"), 0
    for _ in range(40):
        arrows = np.triu(rng.random((6, 6)) < 0.4, 1)
        graph = pb.Graph("; ".join([*(f"{names[i]} -> {names[j]}" for i, j in np.argwhere(arrows)), *names]))
        a, y = sorted(rng.choice(6, 2, replace=False))
        matters = bears_on(graph, [names[a]], [names[y]])
        for i, j in itertools.permutations(range(6), 2):
            if arrows[i, j] or arrows[j, i] or matters(names[i], names[j]):
                continue
            slopes, noise = arrows * rng.uniform(0.5, 1, (6, 6)), np.eye(6)
            noise[i, j] = noise[j, i] = 0.5
            slopes[i, j] = 0.7 * (np.linalg.inv(np.eye(6) - slopes)[j, i].round(9) == 0)
            total, harmless = np.linalg.inv(np.eye(6) - slopes), harmless + 1
            matrix = pb.Covariance(pd.DataFrame(total.T @ noise @ total, names, names))
            assert pb.g_regression(matrix, graph, names[a], names[y]).values == pytest.approx(total[a, y], abs=1e-9)
    assert harmless > 200
