"""A variable with many levels gives what its indicators would."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import pybridge as pb

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
GRAPH = "S -> A -> M -> Y; S -> Y; C -> A; C -> Y; T -> M"


def study(sites=30, n=900):
    rng = np.random.default_rng(0)
    s, t, c = rng.integers(sites, size=n), rng.integers(12, size=n), rng.normal(size=n)
    a = np.sin(s) + c + rng.normal(size=n)
    m = a + np.cos(t) + rng.normal(size=n)
    data = pd.DataFrame({"S": pd.Categorical(s), "T": pd.Categorical(t), "C": c, "A": a, "M": m})
    return data.assign(Y=m + c + np.sin(s) + rng.normal(size=n), w=rng.uniform(1, 2, n), g=rng.integers(9, size=n))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"se": "model"},
        {"weights": "w"},
        {"cluster": "g"},
        {"cluster": "S"},
        {"se": "bootstrap", "seed": 1, "draws": 20},
    ],
)
@pytest.mark.parametrize("estimator", [pb.g_regression, pb.adjust])
def test_linear_estimators_equal_those_on_indicators(estimator, options):
    data = study()
    indicators = pd.get_dummies(data[["S", "T"]], drop_first=True, dtype=float)
    edges = [f"{name} -> {child}" for name in indicators for child in ("AY" if name[0] == "S" else "M")]
    graph = "; ".join(["A -> M -> Y; C -> A; C -> Y", *edges])
    fit, expected = (
        estimator(data, GRAPH, "A", "Y", **options),
        estimator(data.join(indicators), graph, "A", "Y", **options),
    )
    assert_allclose(fit.tidy().iloc[:, 1:], expected.tidy().iloc[:, 1:], 1e-6, 1e-30)
    if estimator is pb.g_regression and "seed" not in options:
        assert_allclose(pb.total_effects(data, GRAPH, "A", "Y", **options)["std_error"], fit.std_error)
        assert_allclose(pb.possible_effects(data, GRAPH, "A", "Y", **options)["std_error_A"], fit.std_error)


def with_indicators(data, edges, names):
    """The data and the graph with each of `names` replaced by its indicators."""
    indicators = pd.get_dummies(data[list(names)], drop_first=True, dtype=float)
    pairs = [
        (column, head)
        for tail, head in pb.Graph(edges).directed
        for column in ([tail] if tail not in names else indicators)
        if column[0] == tail
    ]
    return data.join(indicators), pb.Graph(directed=pairs)


ROW_OPTIONS = [{}, {"weights": "w"}, {"weights": "g", "weight_type": "frequency"}, {"se": None}]


@pytest.mark.parametrize(
    "options", [*ROW_OPTIONS, {"se": "model"}, {"cluster": "g"}, {"se": "bootstrap", "seed": 1, "draws": 9}]
)
@pytest.mark.parametrize("sites", [30, 250])  # of 250, some have one row
def test_two_crossed_variables_equal_their_indicators(options, sites):
    if sites == 250 and ("seed" in options or "cluster" in options):
        sites = 11
    data, edges = study(sites), GRAPH + "; T -> Y; S -> M"
    data["S"] = data["S"].where(data["g"] > 0).cat.remove_unused_categories()
    data = data.dropna()
    dense = with_indicators(data, edges, "ST")
    for estimator in pb.g_regression, partial(pb.estimate, method="parametric"):
        fit, expected = estimator(data, edges, "A", "Y", **options), estimator(*dense, "A", "Y", **options)
        assert_allclose(fit.tidy().iloc[:, 1:], expected.tidy().iloc[:, 1:], 1e-6, 1e-30)


def test_nested_variables_are_refused():
    data = study(48).assign(T=lambda rows: pd.Categorical(rows["S"].cat.codes // 4))
    with pytest.raises(pb.DataError, match="levels of 'T' are made of whole levels of 'S'"):
        pb.g_regression(data, GRAPH + "; T -> Y", "A", "Y")


@pytest.mark.parametrize("options", ROW_OPTIONS)
@pytest.mark.parametrize(("sites", "edges"), [(60, GRAPH), (200, GRAPH), (60, "S -> A -> M -> Y; S -> M; C -> Y")])
def test_the_effects_of_many_levels_equal_those_of_their_indicators(options, sites, edges, monkeypatch):
    data = study(sites).query("g > 0")  # of 200 sites, some have one row
    results = []
    for levels_per_carrier in 1, np.inf:
        monkeypatch.setattr("pybridge.estimators.linear.level_effects._LEVELS_PER_CARRIER", levels_per_carrier)
        results.append((pb.total_effects(data, edges, **options), pb.g_regression(data, edges, "S", "Y", **options)))
    (table, fit), (expected_table, expected) = results
    pd.testing.assert_frame_equal(table, expected_table, rtol=1e-6)
    assert_allclose(table.attrs["df"] or 0, expected_table.attrs["df"] or 0, 1e-5)
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy(), rtol=1e-6)
    assert_allclose(fit.covariance, expected.covariance, 1e-6, 1e-12)


@pytest.mark.parametrize("variant", ["rrc", "mcd"])
@pytest.mark.parametrize("options", [{}, {"se": "bootstrap", "seed": 1, "draws": 9}, {"weights": "w"}])
def test_joint_ida_equals_that_on_indicators(variant, options):
    data = study()
    fit = pb.joint_ida(data, GRAPH, ["A", "M"], "Y", variant, **options)
    expected = pb.joint_ida(*with_indicators(data, GRAPH, "ST"), ["A", "M"], "Y", variant, **options)
    assert_allclose(fit.tidy().iloc[:, 1:], expected.tidy().iloc[:, 1:], 1e-6, 1e-30)


@pytest.mark.parametrize("site", ["S", "factor(S)", "S + S:C"])
def test_a_formula_with_a_site_term_agrees_with_statsmodels(site):
    data = study()
    model = smf.ols(f"Y ~ A * I(C**2) + C + {site.replace('factor(S)', 'S')}", data).fit()
    fit = pb.estimate(
        data, "S -> A -> Y; S -> Y; C -> A; C -> Y", "A", "Y", (1, 0), models=f"Y ~ A * I(C^2) + C + {site}"
    )
    assert_allclose(fit.means["estimate"].sort_index(), [model.predict(data.assign(A=a)).mean() for a in (0, 1)])


def test_a_logistic_model_agrees_with_statsmodels():
    data = study().assign(A=lambda rows: (rows["A"] > 0) * 1)
    data["Y"] = (np.random.default_rng(1).random(900) < expit(data["Y"] / 3)) * 1
    model = smf.logit("Y ~ A + S + M", data).fit(disp=False)
    fit = pb.estimate(data, "S -> A -> Y; S -> Y; M -> A; M -> Y", "A", "Y", method="parametric")
    assert_allclose(fit.means["estimate"], [model.predict(data.assign(A=a)).mean() for a in (0, 1)])


def test_factor_models_equal_those_written_out():
    data = study().assign(M=lambda rows: pd.qcut(rows["M"], 3, list("abc")), Y=lambda rows: (rows["w"] > 1.5) * 1)
    question = data, GRAPH, "A", "Y", (1, 0)
    fit, written = (
        pb.estimate(*question, models=m, method="parametric") for m in (None, {"M": "0 + A + T", "Y": "0 + M + C + S"})
    )
    assert_allclose(fit.tidy().iloc[:, 1:], written.tidy().iloc[:, 1:], 1e-4)


def test_more_levels_than_indicators_allow():
    fit = pb.g_regression(study(5_000, 30_000), GRAPH, "A", "Y")
    assert fit.estimate.item() == pytest.approx(1, abs=3 * fit.std_error.item())


@pytest.mark.parametrize("binary", [False, True])
def test_a_treatment_that_never_varies_within_a_level_is_refused(binary):
    data = study().assign(A=lambda rows: rows["S"].cat.codes % 2, Y=lambda rows: rows["Y"] > 0 if binary else rows["Y"])
    with pytest.raises(pb.DataError, match="collinear"):
        pb.estimate(data, "S -> A -> Y; S -> Y; C -> A; C -> Y", "A", "Y", method="parametric")


@pytest.mark.parametrize("cluster", [None, "g"])
def test_parts_on_disk_and_in_dask_give_the_same(cluster, tmp_path):
    import cloudpickle
    import dask
    import dask.dataframe as dd

    data = (
        study()
        .sort_values("S")
        .assign(S=lambda rows: "s" + rows["S"].astype(str), T=lambda rows: "t" + rows["T"].astype(str))
    )
    for i in range(3):
        data.iloc[300 * i : 300 * (i + 1)].to_parquet(tmp_path / f"{i}.parquet")
    expected = pb.g_regression(data, GRAPH, "A", "Y", cluster=cluster, weights="w").tidy()

    def as_if_remote(graph, keys, **_):
        return dask.get(cloudpickle.loads(cloudpickle.dumps(graph)), keys)

    with dask.config.set(scheduler=as_if_remote):
        for source in tmp_path, dd.from_pandas(data.reset_index(drop=True), npartitions=3):
            pd.testing.assert_frame_equal(
                pb.g_regression(source, GRAPH, "A", "Y", cluster=cluster, weights="w").tidy(), expected
            )
