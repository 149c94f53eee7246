import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import covered

import pybridge as pb

TABLE_D = {"C": [1, -1] * 4, "A": [2, 0, 0, -2] * 2, "Y": [8, -2, 4, -6, 6, -4, 2, -8]}
BACK_DOOR = pb.Graph("C -> A; C -> Y; A -> Y")
DAG = pb.Graph("E -> A; E -> B; E -> Y; A -> B; A -> C; B -> C; C -> Y; B -> D; Z -> Y; A -> Z")
MODEL = pb.simulate.linear_model(DAG, seed=1)


@pytest.fixture
def data():
    return MODEL.sample(400, seed=2)


def numbers(fit):
    return np.append(fit.estimate, fit.cov)


def test_agrees_with_eff2s_recorded_answers(reference):
    for case in reference("g_regression.jsonl"):
        graph = pb.Graph(**{key: case[key] for key in ("nodes", "directed", "undirected", "kind")})
        covariance = pb.Covariance(pd.DataFrame(case["cov"], case["nodes"], case["nodes"]), n=case["n"])
        for query in case["queries"]:
            roles = query["treatment"], query["outcome"]
            assert pb.identify(graph, *roles).identified == query["identified"]
            if query["identified"]:
                assert_allclose(pb.g_regression(covariance, graph, *roles).estimate, query["effect"], 1e-8, 1e-8)


def test_eff2s_example(shared):
    folder = shared / "reference"
    expected, data = json.loads((folder / "ex1_expected.json").read_text()), pd.read_csv(folder / "ex1_data.csv")
    graphs = {
        "cpdag": pb.Graph.from_adjacency(pd.read_csv(folder / "ex1_cpdag.csv", index_col=0), "pcalg", kind="cpdag"),
        "dag": pb.Graph(directed=expected["dag"]),
    }
    for query in expected["queries"] + expected["dag_queries"]:
        arguments = data, graphs[query["graph"]], query["treatment"], query["outcome"]
        if query["identified"]:
            for se in "robust", "bootstrap":
                fit = pb.g_regression(*arguments, se=se, seed=1)
                assert_allclose(fit.estimate, query["effect"], 1e-8, 1e-8)
                assert_allclose(fit.std_error, query["bootstrap_se"], rtol=0.1, atol=1e-10)
        else:
            with pytest.raises(pb.NotIdentifiedError):
                pb.g_regression(*arguments)


@pytest.mark.parametrize(
    ("network", "treatment", "outcome", "stated"),
    [
        ("ecoli70", "asnA", "lacZ", 0.32121),
        ("magic-niab", "FT", "YLD", -0.0488),
        ("magic-irri", "FT", "YLD", 0.04137),
        ("arth150", "81", "793", 0.48226),
    ],
)
def test_real_gaussian_networks(shared, network, treatment, outcome, stated):
    folder = shared / "data" / "gaussian_networks" / network
    edges = pd.read_csv(folder / "edges.csv", dtype={"from": str, "to": str})
    variances = pd.read_csv(folder / "nodes.csv", dtype={"node": str}).set_index("node")["variance"]
    names = variances.index
    weights = edges.pivot(index="from", columns="to", values="coefficient").reindex(index=names, columns=names)
    total = pd.DataFrame(np.linalg.inv(np.eye(len(names)) - weights.fillna(0).to_numpy()), names, names)
    covariance = pb.Covariance(total.T @ total.mul(variances, axis=0), n=1000)
    found = pb.g_regression(covariance, pb.read_graph(folder / "edges.csv"), treatment, outcome).estimate[treatment]
    assert found == pytest.approx(total.loc[treatment, outcome], abs=1e-10)
    assert found == pytest.approx(stated, abs=1e-5)


def test_sachs_on_logarithms(shared):
    data, graph = (
        pd.read_csv(shared / "data/sachs/observational.csv"),
        pb.read_graph(shared / "data/sachs/bnlearn_edges.csv"),
    )
    assert pb.g_regression(np.log(data), graph, "erk", "akt").estimate["erk"] == pytest.approx(0.6346, abs=5e-5)


@pytest.mark.parametrize("errors", [*pb.simulate.ERROR_TYPES, "heteroscedastic"])
def test_default_intervals_cover(errors):
    rng = np.random.default_rng(3)
    graph = DAG.cpdag().replace(
        kind="mpdag", directed=[e for e in DAG.directed if e != ("B", "D")], undirected=[("B", "D")]
    )
    model = pb.simulate.linear_model(DAG, errors.replace("heteroscedastic", "normal"), seed=4)

    def draw():
        data = model.sample(500, seed=rng)
        if errors == "heteroscedastic":
            data["Y"] += 2 * data["C"] * rng.standard_normal(500)
        return data

    fits = [pb.g_regression(draw(), graph, ["A", "E"], "Y") for _ in range(1000)]
    assert 0.93 <= covered(fits, model.effect(["A", "E"], "Y").to_numpy()) <= 0.97


@pytest.mark.parametrize("ours", [{"se": "model"}, {}, {"weights": "w"}])
def test_one_regression_agrees_with_statsmodels(ours):
    rng = np.random.default_rng(5)
    n = 40_000  # several blocks of rows
    data = pd.DataFrame({"K": rng.choice(list("abc"), n), "A": rng.normal(size=n), "w": rng.uniform(0.5, 2, n)})
    data = data.assign(Y=data["A"] * (1 + rng.normal(size=n)) + (data["K"] == "b"))
    data["root"] = np.sqrt(data["w"]) if "weights" in ours else 1.0
    scaled = "I(root * Y) ~ 0 + root + I(root * (K == 'b')) + I(root * (K == 'c')) + I(root * A)"
    expected = smf.ols(scaled, data).fit(cov_type="nonrobust" if "se" in ours else "HC3")
    fit = pb.g_regression(data, "K -> A -> Y; K -> Y", ["K", "A"], "Y", **ours)
    assert list(fit.estimate.index) == ["K: b vs a", "K: c vs a", "A"]
    assert_allclose(fit.estimate, expected.params[1:], rtol=1e-9)
    assert_allclose(fit.cov, expected.cov_params().iloc[1:, 1:], rtol=1e-8)


def test_the_kinds_of_error_agree_under_homoscedastic_noise():
    data = MODEL.sample(5000, seed=6)
    robust = pb.g_regression(data, DAG, ["A", "E"], "Y").cov
    for other in (
        pb.g_regression(data, DAG, ["A", "E"], "Y", se="model"),
        pb.g_regression(data, DAG, ["A", "E"], "Y", se="bootstrap", seed=1),
        pb.g_regression(pb.Covariance(data.cov(), n=5000), DAG, ["A", "E"], "Y"),
    ):
        assert_allclose(other.cov, robust, atol=0.12 * robust.to_numpy().max())


def test_weights_and_clusters_match_repeated_rows(data):
    counts = np.random.default_rng(7).integers(0, 4, len(data))
    repeated = data.loc[data.index.repeat(counts)]
    counted = pb.g_regression(data.assign(w=counts), DAG, "A", "Y", weights="w", weight_type="frequency")
    assert counted.n == len(repeated)
    assert_allclose(numbers(counted), numbers(pb.g_regression(repeated, DAG, "A", "Y")))
    small, large = (pb.g_regression(data.assign(w=counts * k), DAG, "A", "Y", weights="w") for k in (1e-6, 1e6))
    assert_allclose(numbers(small), numbers(large))
    for se in "robust", "bootstrap":
        clustered = pb.g_regression(repeated.reset_index(), DAG, "A", "Y", se, cluster="index", seed=1)
        assert_allclose(clustered.std_error, small.std_error, rtol=0.08)


def test_table_d_in_any_order_and_any_table():
    for order in "CAY", "YAC":
        columns = {name: TABLE_D[name] for name in order} | {"extra": [None, "x"] * 4}
        for table in columns, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns):
            assert_allclose(pb.g_regression(table, BACK_DOOR, "A", "Y").estimate, 2)
    for convention, effect in ("pcalg", 3.5), ("from-to", 0):
        graph = pb.Graph.from_adjacency([[0, 0], [1, 0]], convention, nodes=["A", "Y"])
        assert_allclose(pb.g_regression(TABLE_D, graph, "A", "Y").estimate, effect)


def test_table_d_in_fresh_processes():
    for seed, order in enumerate(["CAY", "YAC"]):
        table = {name: TABLE_D[name] for name in order}
        code = f"import pybridge as pb; print(pb.g_regression({table}, {str(BACK_DOOR)!r}, 'A', 'Y').estimate['A'])"
        printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": str(seed)})
        assert float(printed) == pytest.approx(2)


@pytest.mark.parametrize("se", ["robust", "model", "bootstrap"])
def test_scale_and_shift(data, se):
    before = data.copy()
    plain = pb.g_regression(data, DAG, "A", "Y", se, seed=1).tidy()[["estimate", "std_error"]]
    assert data.equals(before)
    scaled = pb.g_regression(data.assign(A=data.A * 1e9, B=data.B * 1e-9, E=data.E * 1e9), DAG, "A", "Y", se, seed=1)
    assert_allclose(scaled.tidy()[["estimate", "std_error"]] * 1e9, plain, rtol=1e-9)
    assert_allclose(
        pb.g_regression(data + 1e9, DAG, "A", "Y", se, seed=1).tidy()[["estimate", "std_error"]], plain, rtol=1e-6
    )


def test_treatments_without_effect_get_zero_by_name_and_need_no_column():
    for order in ["Q", "A"], ["A", "Q"]:
        fit = pb.g_regression(TABLE_D, "A -> Y; Q", order, "Y")
        assert list(fit.estimate.index) == order
        assert fit.estimate.to_dict() == pytest.approx({"A": 3.5, "Q": 0})
    assert pb.g_regression(TABLE_D, "C -> A; Y -> A", "A", "C").estimate["A"] == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.assign(B=d.B.mask(d.index < 3), Y=d.Y.mask(d.index == 9)), "3 in 'B', 1 in 'Y'"),
        (lambda d: d.assign(B=np.nan), "400 in 'B'"),
        (lambda d: d.assign(C=d.C.mask(d.index == 5, np.inf)), "'C' holds infinite"),
        (lambda d: d.assign(E=0.1), "'E' is constant"),
        (lambda d: d.assign(Z=2 * d.C - d.E + 1e9), "'C', 'E', 'Z' are collinear"),
        (lambda d: d.head(4), "Too few rows"),
        (lambda d: d.head(0), "no rows"),
        (lambda d: pd.concat([d, d[["B"]]], axis=1), "2 columns named 'B'"),
        (lambda d: d.rename(columns={"Z": "z"}), "no column 'Z'. Did you mean 'z'"),
        (lambda d: d.assign(E=d.E.astype(object).mask(d.index == 7, "lost")), "'E' holds numbers, but also 'lost'"),
        (lambda d: d.assign(E=d.E.map("{:.1f} kg".format)), "'E' holds numbers, but also"),
        (lambda d: d.assign(B=pd.cut(d.B, 3)), "mediator 'B' has 3 levels.*estimate"),
        (lambda d: d.assign(E=1j), "Convert"),
        (lambda d: d.to_numpy(), "table with named columns"),
        (lambda d: {**d.to_dict("list"), "Y": [1.0, 2.0]}, "differ in length"),
    ],
)
def test_bad_data(data, spoil, message):
    with pytest.raises(pb.DataError, match=message):
        pb.g_regression(spoil(data), DAG, "A", "Y")


@pytest.mark.parametrize(
    "column",
    [
        pd.array([0, 0, 1, 1, None], "Int64"),
        pd.array([False, False, True, True, None], "boolean"),
        [False, False, True, True, None],
        ["a", "a", "b", "b", None],
        pd.Categorical(["a", "a", "b", "b", None], ["unused", "a", "b"]),
        np.array([0, 0, 1, 1, -(2**31)], np.int32),
        np.ma.array([0, 0, 1, 1, 7], mask=[0, 0, 0, 0, 1]),
        pa.array([0, 0, 1, 1, None]),
        pa.array(["a", "a", "b", "b", None]).dictionary_encode(),
        pl.Series([False, False, True, True, None]),
        pl.Series(["b", "b", "a", "a", None], dtype=pl.Enum(["b", "a"])),
    ],
)
@pytest.mark.parametrize("estimator", [pb.g_regression, pb.estimate])
def test_a_missing_value_of_any_type_stays_missing(column, estimator):
    data = {"A": column, "Y": [1, 3, 4, 6, 9]}
    with pytest.raises(pb.DataError, match="1 in 'A'"):
        estimator(data, "A -> Y", "A", "Y")
    fit = estimator(data, "A -> Y", "A", "Y", missing="drop")
    assert (fit.estimate.item(), fit.n) == (pytest.approx(3), 4)
    assert "1 row with missing values dropped" in str(fit)


def test_a_level_seen_only_in_dropped_rows_is_no_level():
    data = {"A": list("aabbc"), "Y": [1, 3, 4, 6, None]}
    assert pb.g_regression(data, "A -> Y", "A", "Y", missing="drop").estimate.to_dict() == {
        "A: b vs a": pytest.approx(3)
    }


def test_codes_are_categories_on_request_and_can_be_the_cluster(data):
    data["K"] = np.arange(400) % 8
    graph = "K -> A; K -> Y; A -> Y"
    coded = pb.g_regression(data, graph, "A", "Y", discrete=["K"], cluster="K")
    named = pb.g_regression(data.assign(K=data.K.map("k{}".format), id=data.K), graph, "A", "Y", cluster="id")
    assert_allclose(numbers(coded), numbers(named))
    assert coded.diagnostics["variables"]["K"].startswith("discrete")


def test_confounded_graphs_are_not_regressed(data):
    with pytest.raises(pb.NotIdentifiedError) as caught:
        pb.g_regression(data, "A -> Y; A <-> Y", "A", "Y")
    assert pickle.loads(pickle.dumps(caught.value)).witness.nodes == ("A", "Y")
    with pytest.raises(pb.QueryError, match="estimate"):
        pb.g_regression(data, "A -> B -> Y; A <-> Y", "A", "Y")


def test_many_panels_give_the_product_of_the_slopes():
    names = [f"V{i}" for i in range(250)]
    data = pd.DataFrame(
        np.random.default_rng(8).normal(size=(300, 250)) * np.r_[10, np.ones(249)], columns=names
    ).cumsum(axis=1)
    steps = [smf.ols("y ~ x", pd.DataFrame({"x": data[a], "y": data[b]})).fit() for a, b in zip(names, names[1:])]
    slopes, errors = np.array([(step.params["x"], step.bse["x"]) for step in steps]).T
    chain = pb.Graph(directed=zip(names, names[1:]))
    for se, tolerance in ("model", 1e-9), ("robust", 0.2):
        fit = pb.g_regression(data, chain, "V0", "V249", se)
        assert_allclose(fit.estimate, slopes.prod())
        assert_allclose(fit.std_error, slopes.prod() * np.linalg.norm(errors / slopes), rtol=tolerance)


def test_the_result(data):
    graph = DAG.replace(nodes=[], directed=[[v.replace("A", "<b>A") for v in edge] for edge in DAG.directed])
    fit = pb.g_regression(data.rename(columns={"A": "<b>A"}), graph, ["E", "<b>A"], "Y")
    table = fit.tidy()
    assert list(table) == ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert_allclose(fit.conf_int(0.9)["conf_high"], fit.estimate + 1.6448536 * fit.std_error)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["terms"] == table.to_dict("records")
    assert f"{fit.estimate['E']:.4f}" in str(fit)
    assert "&lt;b&gt;A" in fit._repr_html_()
    assert "<b>A" not in fit._repr_html_()
    assert pickle.loads(pickle.dumps(fit)).to_dict() == fit.to_dict()
    assert pb.g_regression(data, DAG, "A", "Y", se=None).to_dict()["terms"][0]["std_error"] is None
