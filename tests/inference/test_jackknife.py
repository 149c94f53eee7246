"""Robust errors against estimates that are really made again without each row or cluster."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import pybridge as pb
from pybridge.data.sample import RowOptions, Sample
from pybridge.inference.jackknife import Influence, jackknife
from pybridge.io.opening import open_source

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
BACK_DOOR, SITES = "C -> A -> Y; C -> Y", "C -> A -> Y; C -> Y; site -> A; site -> Y"


def study(n, seed=0):
    rng = np.random.default_rng(seed)
    site, c = rng.integers(12, size=n), rng.lognormal(size=n)
    a = c + site / 4 + rng.normal(size=n)
    data = pd.DataFrame({"site": pd.Categorical(site), "C": c, "A": a, "w": rng.integers(1, 4, n)})
    data["Y"] = a + c + np.sin(site) + rng.normal(size=n) * (1 + abs(a) / 3)
    return data.assign(crossing=rng.integers(7, size=n), nested=2 * site + rng.integers(2, size=n), row=np.arange(n))


def left_out(estimate, data, unit):
    changes = np.array([estimate(data[data[unit] != g]) for g in data[unit].unique()]) - estimate(data)
    return changes.T @ changes


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("unit", ["row", "site", "crossing", "nested"])
@pytest.mark.parametrize("graph", [BACK_DOOR, SITES])
def test_one_regression_gives_the_exact_jackknife(graph, unit, weights):
    def slope(rows):
        x = np.c_[rows[["A", "C"]], pd.get_dummies(rows["site"]) if graph == SITES else np.ones(len(rows))]
        root = np.sqrt(rows[weights].to_numpy()) if weights else np.ones(len(rows))
        return np.linalg.lstsq(x.astype(float) * root[:, None], rows["Y"] * root)[0][:1]

    data, options = study(70), {"weights": weights, "cluster": None if unit == "row" else unit}
    fit = pb.g_regression(data, graph, "A", "Y", **options)
    assert_allclose(fit.values, slope(data))
    assert_allclose(fit.covariance, left_out(slope, data, unit))
    factors = pb.estimate(
        data, graph, "A", "Y", models={"Y": "A + C" + " + site" * (graph == SITES)}, method="parametric", **options
    )
    assert_allclose([factors.covariance.item(), factors.df], [fit.covariance.item(), fit.df], 1e-5)


@pytest.mark.parametrize("cluster", [None, "crossing"])
@pytest.mark.parametrize("graph", [BACK_DOOR, SITES])
@pytest.mark.parametrize("outcome", ["Y", "B"])
def test_a_frequency_weight_is_that_many_rows(graph, cluster, outcome):
    data = study(200).assign(B=lambda rows: rows["w"] % 2 ^ (rows["Y"] > 3))
    data["Y"], options = data[outcome], {"cluster": cluster, "method": "parametric"}
    counted = pb.estimate(data, graph, "A", "Y", weights="w", weight_type="frequency", **options)
    repeated = pb.estimate(data.loc[data.index.repeat(data["w"])], graph, "A", "Y", **options)
    assert_allclose(counted.tidy().iloc[:, 1:], repeated.tidy().iloc[:, 1:], 1e-5)
    assert_allclose(counted.means, repeated.means, 1e-5)


def test_degrees_of_freedom_come_from_the_squared_weights():
    data = study(70)
    weights = np.linalg.pinv(np.c_[data[["A", "C"]], np.ones(70)])[0]
    for cluster, v in (None, weights**2), ("nested", np.bincount(data["nested"], weights**2)):
        assert pb.adjust(data, BACK_DOOR, "A", "Y", cluster=cluster).df == pytest.approx(v.sum() ** 2 / (v @ v))


@pytest.mark.parametrize(
    ("graph", "discrete"),
    [
        ("C -> A -> M -> Y; C -> Y", ""),
        ("C -> A -> M -> Y; C -> M; A <-> Y", ""),
        ("C -> A -> M -> Y; C -> Y", "AMY"),
        ("C -> A -> M -> Y; C -> M; A <-> Y", "AY"),
        ("C -> A -> Y; C -> Y; site -> A; site -> Y", "AY"),
        ("C -> A -> Y; C -> Y", "CAY"),
        ("A -> M -> Y; A <-> Y", "AMY"),
    ],
)
def test_parametric_estimators_are_near_the_cluster_jackknife(graph, discrete):
    rng, n = np.random.default_rng(3), 900
    data, before = pd.DataFrame({"g": rng.integers(12, size=n), "site": pd.Categorical(rng.integers(12, size=n))}), 0
    for name in "CAMY":
        z = 0.7 * before + rng.normal(size=12)[data["g"]] * 0.4
        before = data[name] = (rng.random(n) < expit(z)) * 1 if name in discrete else z + rng.normal(size=n)

    def estimates(rows, se=None):
        fit = pb.estimate(rows, graph, "A", "Y", (1, 0), se=se, cluster="g", method="parametric")
        return np.r_[fit.std_error, fit.means["std_error"]] if se else np.r_[fit.values, fit.means["estimate"]]

    assert_allclose(estimates(data, "robust"), np.sqrt(left_out(estimates, data, "g").diagonal()), rtol=0.05)


def test_many_light_clusters_beside_a_heavy_one_stream_in_blocks():
    data = study(60_000)
    data["g"] = np.maximum(data["row"] // 4, 5_000)
    data["Y"] += np.random.default_rng(1).normal(size=15_000)[data["g"]] * data["A"] / 5
    x, y = np.c_[data[["A", "C"]], np.ones(len(data))], data["Y"].to_numpy()
    sums = pd.DataFrame((x[:, :, None] * np.c_[x, y][:, None]).reshape(len(x), -1)).groupby(data["g"]).sum()
    rest = (sums.sum() - sums).to_numpy().reshape(-1, 3, 4)
    changes = np.linalg.solve(rest[..., :3], rest[..., 3:])[:, 0, 0] - np.linalg.lstsq(x, y)[0][0]
    for rows in data, data.sample(frac=1, random_state=0):
        assert_allclose(pb.adjust(rows, BACK_DOOR, "A", "Y", cluster="g").covariance, changes @ changes, 2e-3)


@pytest.mark.parametrize("unit", ["row", "crossing"])
def test_ratios_of_sums_get_the_exact_jackknife_from_their_leverage(unit):
    def difference(rows):
        means = [np.average(arm["Y"], weights=arm["w"]) for _, arm in rows.groupby("A")]
        return np.diff(means)

    data = study(50).assign(A=lambda rows: (rows["A"] > 3) * 1)
    options = RowOptions(weights="w", cluster=None if unit == "row" else unit)
    sample = Sample(open_source(data), ["A", "Y"], options)
    rows = sample.collect()
    arms, y = np.eye(2)[data["A"]], rows.values[:, 1:]
    arms /= np.average(arms, 0, rows.weights)
    influence = Influence(arms * (y - np.average(arms * y, 0, rows.weights)), arms**2, arms)
    found = jackknife(sample, lambda _: influence, rows, gradient=np.array([[-1.0, 1]]))
    assert_allclose(found.covariance, left_out(difference, data, unit))


def test_the_bootstrap_covers_where_two_clusters_are_treated():
    cluster, covered = np.repeat(np.arange(20), 5), 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        data = {"A": (cluster < 2) * 1, "Y": rng.normal(size=20)[cluster] + rng.normal(size=100), "site": cluster}
        fit = pb.g_regression(data, "A -> Y", "A", "Y", cluster="site", se="bootstrap", draws=100, seed=seed)
        low, high = fit.conf_int().iloc[0]
        covered += low < 0 < high
    assert covered >= 0.93 * 300
