"""Every least-squares estimator ends in the same guards."""

import numpy as np
import pandas as pd
import pytest

import pybridge as pb

GRAPH = "C -> A -> Y; C -> Y"
ERRORS = {
    "g_regression": lambda *a, **k: pb.g_regression(*a, **k).std_error.iloc[0],
    "adjust": lambda *a, **k: pb.adjust(*a, **k).std_error.iloc[0],
    "joint_ida": lambda *a, **k: pb.joint_ida(*a, se="bootstrap", draws=50, seed=1, **k).std_error.iloc[0],
    "total_effects": lambda *a, **k: pb.total_effects(*a, **k)["std_error"].iloc[0],
    "possible_effects": lambda *a, **k: pb.possible_effects(*a, **k)["std_error_A"].iloc[0],
}


def study(treated, clusters=20):
    rng = np.random.default_rng(1)
    a, c = (np.arange(500) < treated) * 1, rng.normal(size=500)
    return pd.DataFrame({"A": a, "C": c, "Y": a + c + rng.normal(size=500), "site": np.arange(500) * clusters // 500})


@pytest.mark.parametrize("name", ERRORS)
@pytest.mark.parametrize(("treated", "cluster"), [(1, None), (25, "site")])
def test_one_treated_row_or_cluster_gives_no_error(name, treated, cluster):
    with pytest.warns(pb.PybridgeWarning, match="no standard error") as caught:
        assert np.isnan(ERRORS[name](study(treated), GRAPH, "A", "Y", cluster=cluster))
    assert {warning.filename for warning in caught} == {__file__}


def test_the_table_of_possible_effects_has_g_regressions_degrees_of_freedom():
    arguments = study(250, clusters=4), GRAPH, "A", "Y"
    table, fit = pb.possible_effects(*arguments, cluster="site"), pb.g_regression(*arguments, cluster="site")
    assert table.attrs["df"] == fit.df < 4
