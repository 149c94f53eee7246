"""Every estimator ends in the same guards."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pybridge as pb

GRAPH = "C -> A -> Y; C -> Y"


def parametric(data, *arguments, **keywords):
    return pb.estimate(data, *arguments, method="parametric", **keywords).std_error.iloc[0]


ERRORS = {
    "g_regression": lambda *a, **k: pb.g_regression(*a, **k).std_error.iloc[0],
    "bootstrap": lambda *a, **k: pb.g_regression(*a, se="bootstrap", draws=50, seed=1, **k).std_error.iloc[0],
    "adjust": lambda *a, **k: pb.adjust(*a, **k).std_error.iloc[0],
    "joint_ida": lambda *a, **k: pb.joint_ida(*a, se="bootstrap", draws=50, seed=1, **k).std_error.iloc[0],
    "total_effects": lambda *a, **k: pb.total_effects(*a, **k)["std_error"].iloc[0],
    "possible_effects": lambda *a, **k: pb.possible_effects(*a, **k)["std_error_A"].iloc[0],
    "path_slopes": parametric,
    "factor_models": lambda data, *a, **k: parametric(data.assign(Y=data["Y"] > 0.5), *a, **k),
    "cell_frequencies": lambda data, _, *a, **k: parametric(data.assign(Y=data["Y"] > 0.5), "A -> Y", *a, **k),
}


def study(treated, clusters=20):
    rng = np.random.default_rng(1)
    a, c = (np.arange(500) < treated) * 1, rng.normal(size=500)
    return pd.DataFrame({"A": a, "C": c, "Y": a + c + rng.normal(size=500), "site": np.arange(500) * clusters // 500})


@pytest.mark.parametrize("name", ERRORS)
@pytest.mark.parametrize(("treated", "cluster"), [(1, None), (25, "site"), (10, "site")])
def test_one_treated_row_or_cluster_gives_no_error(name, treated, cluster):
    with pytest.warns(pb.PybridgeWarning) as caught:
        assert np.isnan(ERRORS[name](study(treated), GRAPH, "A", "Y", cluster=cluster))
    assert any("no standard error" in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
@pytest.mark.parametrize("name", ERRORS)
def test_a_dose_in_one_cluster_has_no_error_and_in_two_has_one(name):
    for treated, lost in (25, True), (50, False):
        data = study(treated)
        data["A"] = data["A"] * (1 if name == "cell_frequencies" else np.linspace(1, 30, 500))
        assert np.isnan(ERRORS[name](data, GRAPH, "A", "Y", cluster="site")) == lost


@pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
@pytest.mark.parametrize("name", ["g_regression", "total_effects", "path_slopes", "factor_models"])
@pytest.mark.parametrize("levels", [4, 20])
@pytest.mark.parametrize("cluster", [None, "site"])
def test_a_confounder_level_of_one_row_or_cluster_costs_no_error(name, levels, cluster):
    data = study(0, levels).assign(A=np.arange(500) % 2, S=lambda rows: "s" + rows["site"].astype(str))
    data.loc[0, "S"] = "only"
    assert ERRORS[name](data, GRAPH + "; S -> A; S -> Y", "A", "Y", cluster=cluster) > 0


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("arms", [3, 12])
def test_only_the_lone_arm_loses_its_term_and_its_mean(arms, binary):
    data = study(0).assign(A=[f"arm {i % (arms - 1):02}" for i in range(499)] + ["lone"])
    with pytest.warns(pb.PybridgeWarning):
        fit = pb.estimate(data.assign(Y=data["Y"] > 0) if binary else data, GRAPH, "A", "Y", method="parametric")
    assert fit.std_error.isna().tolist() == [False] * (arms - 2) + [True]
    assert fit.means["std_error"].isna().tolist() == [False] * (arms - 1) + [True]


def test_each_possible_effect_is_drawn_with_g_regressions_interval():
    data, graph = study(250, clusters=4), pb.Graph("C -- A; C -> Y; A -> Y", kind="mpdag")
    table = pb.possible_effects(data, graph, "A", "Y", cluster="site")
    fits = [pb.g_regression(data, graph.orient(text), "A", "Y", cluster="site") for text in table["assumes"]]
    assert all(fit.df <= 3 for fit in fits)
    for rows in [0, 1], [1]:
        drawn = [
            np.ravel(c.get_segments())[::2] for c in pb.plot(table.iloc[rows]).collections if hasattr(c, "get_segments")
        ]
        assert_allclose(drawn[0], np.ravel([fits[i].conf_int() for i in rows]), 1e-5)


@pytest.mark.parametrize("function", [pb.g_regression, pb.adjust])
def test_a_two_level_outcome_says_which_level_is_modelled(function):
    data = study(250).assign(Y=lambda rows: np.where(rows["Y"] > 0, "dead", "survived"))
    assert "the probability of Y = survived" in str(function(data, GRAPH, "A", "Y"))


@pytest.mark.parametrize("function", [pb.g_regression, pb.adjust, pb.estimate])
def test_a_zero_from_the_graph_says_so_and_has_no_interval(function):
    fit = function(study(250), "C -> A; C -> Y", "A", "Y")
    assert fit.estimate.item() == 0
    assert fit.conf_int().isna().all(axis=None)
    assert "comes from the graph" in str(fit)
    assert "errors: robust" not in str(fit)
    assert pb.total_effects(study(250), "C -> A; C -> Y", "A", "Y")["std_error"].item() == 0


def test_a_path_to_the_subgroup_alone_gives_no_interval():
    fit = pb.estimate(study(250), "A -> C; Y", "A", "Y", given={"C": 0})
    assert fit.conf_int().isna().all(axis=None)
    assert "comes from the graph" in str(fit)


def test_only_the_treatment_without_a_path_loses_its_interval():
    fit = pb.g_regression(study(250), "C -> A -> Y", ["C", "A"], "Y")
    assert fit.std_error.isna().tolist() == [True, False]
