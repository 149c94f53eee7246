"""The questions that `estimate` takes, its reports, and its refusals."""

import json
import multiprocessing

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pybridge as pb
from pybridge.estimators.robust import learning_rows

GRAPH = "C -> A -> M -> Y; C -> Y; S -> A; S -> Y; Z -> A; C -> D -> Y"
pytestmark = pytest.mark.filterwarnings("ignore:Poor overlap")


def study(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    C, Z, e, f = rng.normal(size=(4, n))
    S = rng.choice(["f", "m"], n)
    A, D = (rng.random(n) < expit(C + 0.3 * Z + (S == "m") - 0.5)) * 1, C + f
    Y = A * (1 + (S == "m")) + C + 0.5 * D + e
    return pd.DataFrame(
        {"C": C, "Z": Z, "S": S, "A": A, "D": D, "M": A + rng.normal(size=n), "Y": Y, "k": rng.integers(1, 4, n)}
    )


DATA = study()


def fit(data=DATA, treatment="A", graph=GRAPH, **options):
    return pb.estimate(data, graph, treatment, "Y", **options)


def test_formulas_give_the_textbook_estimator_and_its_balance():
    from sklearn.linear_model import LogisticRegression

    found = fit(method="doubly_robust", models=["Y ~ A * S + C", "A ~ C + S + Z"])
    A, Y, male = DATA.A.to_numpy(), DATA.Y.to_numpy(), (DATA.S == "m").to_numpy(float)
    inputs = np.column_stack([DATA.C, male, DATA.Z])
    p = LogisticRegression(C=1e12, tol=1e-10).fit(inputs, A).predict_proba(inputs)[:, 1]

    def design(a):
        return np.column_stack([male**0, a + 0 * male, male, a * male, DATA.C])

    beta = np.linalg.lstsq(design(A), Y, rcond=None)[0]
    weights = [(1 - A) / (1 - p), A / p]
    means = [(design(a) @ beta).mean() + np.average(Y - design(A) @ beta, weights=weights[a]) for a in (0, 1)]
    assert found.means["estimate"].tolist() == pytest.approx(means, abs=2e-3)
    pooled = np.sqrt((DATA.C[A == 0].var(ddof=0) + DATA.C[A == 1].var(ddof=0)) / 2)
    gaps = [np.average(DATA.C, weights=w[1]) - np.average(DATA.C, weights=w[0]) for w in ([1 - A, A], weights)]
    assert found.balance.loc["C"].tolist() == pytest.approx(np.array(gaps) / pooled, abs=5e-3)
    assert found.diagnostics["effective_n"] == pytest.approx(
        sum(weights).sum() ** 2 / (sum(weights) ** 2).sum(), rel=0.02
    )


def test_groups_have_their_own_terms_sizes_and_test():
    found = fit(by="S")
    assert found.terms == ("A: 1 vs 0 | S = f", "A: 1 vs 0 | S = m")
    assert list(found.diagnostics["subgroup_n"].values()) == DATA.S.value_counts().sort_index().tolist()
    assert found.values == pytest.approx([fit(given={"S": s}).values[0] for s in "fm"])
    z = np.diff(found.values)[0] / np.hypot(*found.std_error)
    assert np.log(found.diagnostics["heterogeneity_p"]) == pytest.approx(np.log(2 * stats.norm.sf(z)), rel=0.25)
    assert found.means.index.tolist() == [("f", 0), ("f", 1), ("m", 0), ("m", 1)]
    assert "for everyone in each group of S" in found.text()
    assert list(fit(by="C").diagnostics["subgroup_n"].values()) == [375] * 4
    assert fit(treatment="D", by="C").values == pytest.approx([0.5] * 4, abs=0.2)


def test_the_test_of_groups_keeps_its_level():
    p = [fit(study(400, seed), by="Z").diagnostics["heterogeneity_p"] for seed in range(60)]
    assert 0.35 < np.mean(p) < 0.65


def test_a_group_that_opens_a_path_widens_the_set():
    found = fit(graph="C -> A -> Y; C -> Z; D -> Z; D -> Y", by="Z")
    assert found.diagnostics["adjusted_for"] == ["D", "Z"]
    with pytest.raises(pb.NotIdentifiedError):
        fit(graph="A -> Y; A <-> S; S <-> Y", by="S")


def test_named_doses_give_means_and_a_curve():
    found = fit(treatment="D", at=[-1, 0, 1.5])
    assert found.terms == ("D: 0 vs -1", "D: 1.5 vs -1")
    assert found.means.index.tolist() == [-1, 0, 1.5]
    assert found.values == pytest.approx(found.means["estimate"].to_numpy()[1:] - found.means["estimate"].iloc[0])
    curve = found.dose_response
    assert (
        np.abs(curve["estimate"] - 0.5 * curve.index - (DATA.Y - 0.5 * DATA.D).mean()) < 4 * curve["std_error"]
    ).all()
    linear = fit(treatment="D", graph="C -> D -> Y; C -> Y", at=[0, 50], method="parametric")
    assert linear.means.index.tolist() == [0, 50]


def test_a_dose_between_few_others_is_interpolated_with_a_warning():
    data = DATA.assign(D=DATA.k**2, Y=DATA.Z + DATA.k**2)
    with pytest.warns(pb.PybridgeWarning, match="no row has D between 4 and 9"):
        found = fit(data, "D", "D -> Y", contrast=(6, 1))
    assert abs(found.values[0] - 5) < 3 * found.std_error.iloc[0] < 0.4


def test_small_levels_are_not_thinned(monkeypatch):
    data = DATA.assign(C=pd.Categorical(DATA.index // 3))
    whole = fit(data)
    monkeypatch.setattr(learning_rows, "LEARNING_ROWS", 500)
    assert fit(data).values == whole.values
    assert "compared only within a level" in whole.text()


def test_the_printout_and_the_estimand_say_what_was_estimated():
    found = fit(DATA.drop(columns="M"), population="treated")
    assert "The change in mean Y if A were 1 rather than 0, for the treated." in found.text()
    assert "M" not in found.estimand.variables
    assert "M" in fit(graph="A -> M -> Y", method="parametric").estimand.variables
    assert json.loads(json.dumps(found.to_dict()))["balance"][0]["variable"] == "C"


def test_a_zero_from_the_graph_has_no_interval():
    for options in {}, {"population": "treated"}, {"scale": "ratio"}:
        found = fit(DATA.assign(Y=DATA.Y + 9), graph="C -> A; C -> Y", **options)
        assert found.conf_int().isna().all().all()
        assert "comes from the graph" in found.text()


def test_a_mediator_as_subgroup_points_to_mediation():
    with pytest.warns(pb.PybridgeWarning, match=r"mediation\(\)"):
        fit(given={"M": 1})
    with pytest.raises(pb.QueryError, match=r"affects 'M'.*mediation\(\)"):
        fit(by="M")


def test_cells_are_counted_until_one_is_empty():
    data = DATA.assign(Y=DATA.Y > 1, k=DATA.k.astype(str))
    graph = "S -> A -> M -> Y; S -> Y; k -> A; k -> Y"
    found = fit(data.drop(columns="M"), graph=graph)
    cells = data.groupby(["S", "k", "A"]).Y.mean().unstack()
    assert found.method == "cell frequencies"
    assert found.values[0] == pytest.approx(np.average(cells[1] - cells[0], weights=data.groupby(["S", "k"]).size()))
    assert found.balance["after"].abs().max() < 1e-9
    with pytest.warns(pb.PybridgeWarning, match="Poor overlap"):
        assert "doubly robust" in fit(data.query("not (S == 'f' and k == '1' and A == 1)"), graph=graph).method


def test_units_order_and_counts_do_not_matter():
    found = fit()
    moved = fit(DATA.assign(C=1e6 + 1e3 * DATA.C, Y=DATA.Y * 1e-6).iloc[::-1], seed=7)
    assert moved.values * 1e6 == pytest.approx(found.values, abs=0.2 * found.std_error.iloc[0])
    assert fit().values == found.values
    models = {"method": "doubly_robust", "models": ["Y ~ A * S + C", "A ~ C + S"]}
    counted = fit(weights="k", weight_type="frequency", **models)
    repeated = fit(DATA.loc[DATA.index.repeat(DATA.k)], **models)
    assert (counted.n, counted.diagnostics["effective_n"]) == pytest.approx(
        (repeated.n, repeated.diagnostics["effective_n"])
    )
    pd.testing.assert_frame_equal(counted.tidy(), repeated.tidy(), rtol=1e-5)


def test_a_learner_of_scikit_learn_is_used():
    from sklearn.dummy import DummyClassifier, DummyRegressor

    blind = fit(learner=(DummyRegressor(), DummyClassifier()))
    assert blind.values[0] == pytest.approx(DATA.groupby("A").Y.mean().diff().iloc[1], abs=0.02)


def _value(seed):
    return fit(study(500, seed)).values[0]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_agree_with_their_parent():
    expected = [_value(0), _value(1)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(_value, [0, 1]).get(60) == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": "C", "population": "treated", "weights": "k"},
        {"cluster": "site", "missing": "adjust"},
        {"treatment": "D", "given": {"C": 0.5}},
        {"treatment": "D", "at": [0, 1]},
    ],
    ids=str,
)
def test_large_tables_are_learned_from_a_share_of_their_rows(options, tmp_path, monkeypatch):
    data = study(12_000).assign(site=np.arange(12_000) % 300)
    if "missing" in options:
        data["Y"] = data.Y.where(data.Z + data.C < 1)
    whole = fit(data, **options)
    monkeypatch.setattr(learning_rows, "LEARNING_ROWS", 3_000)
    data.to_parquet(tmp_path / "rows.parquet", row_group_size=2_500)
    thinned = fit(data, **options)
    assert 0 < np.abs((thinned.values - whole.values) / whole.std_error).max() < 0.8
    assert thinned.std_error.to_numpy() == pytest.approx(whole.std_error, rel=0.2)
    assert thinned.diagnostics["effective_n"] == pytest.approx(whole.diagnostics["effective_n"], rel=0.25)
    sources = [tmp_path / "rows.parquet", pytest.importorskip("dask.dataframe").from_pandas(data, 5)]
    for streamed in (fit(source, **options) for source in sources):
        assert streamed.n == 12_000
        assert streamed.values == pytest.approx(thinned.values, rel=1e-6)
        assert streamed.covariance == pytest.approx(thinned.covariance, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "robust"}, pb.QueryError, "not an option"),
        ({"population": "everyone"}, pb.QueryError, "not an option"),
        ({"population": "treated", "method": "parametric"}, pb.QueryError, "needs the doubly robust"),
        ({"by": "S", "models": "Y ~ A"}, pb.QueryError, "Add method='doubly_robust'"),
        ({"method": "doubly_robust", "se": "bootstrap"}, pb.QueryError, "only robust errors"),
        ({"method": "doubly_robust", "models": "M ~ A"}, pb.QueryError, "none for 'M'"),
        ({"method": "doubly_robust", "models": "Y ~ A + M"}, pb.QueryError, "adjusting for 'M' would bias"),
        ({"by": "nope"}, pb.QueryError, "not a node"),
        ({"by": ["S", "C"]}, pb.QueryError, "one node"),
        ({"by": "S", "given": {"S": "f"}}, pb.QueryError, "twice"),
        ({"treatment": "D", "population": "treated"}, pb.QueryError, "continuous"),
        ({"treatment": "D", "contrast": (50, 0)}, pb.DataError, "outside the observed range.*method='parametric'"),
        ({"given": {"C": 50}}, pb.DataError, "outside the observed range"),
        ({"treatment": "D", "at": range(500)}, pb.QueryError, "1 to 200"),
        ({"treatment": ["A", "D"], "at": [0, 1]}, pb.QueryError, "one treatment"),
        ({"learner": "forest"}, pb.QueryError, "scikit-learn"),
        ({"data": DATA.assign(Y=DATA.Y.where(DATA.C < 1))}, pb.DataError, "missing='adjust'"),
        ({"data": DATA.assign(C=DATA.C.where(DATA.Y < 1)), "missing": "adjust"}, pb.DataError, "in 'C'"),
        ({"data": DATA.assign(Y=DATA.Y.where(DATA.A == 0)), "missing": "adjust"}, pb.DataError, "A = 1, Y observed"),
        ({"data": DATA.query("S == 'f' or A == 1"), "by": "S"}, pb.DataError, "no row has A = 0, S = m"),
        ({"data": DATA.assign(D=2 * DATA.C), "treatment": "D"}, pb.DataError, "collinear"),
        ({"data": DATA.assign(A=DATA.S == "m"), "graph": "S -> A -> Y; S -> Y"}, pb.DataError, "decide between"),
        ({"data": DATA.assign(Y=(DATA.Y > 1) & (DATA.A == 1)), "scale": "ratio"}, pb.DataError, "no ratio"),
    ],
)
def test_refusals_name_their_cause(options, error, message):
    with pytest.raises(error, match=message):
        fit(**options)


def test_the_plots_show_the_results_numbers():
    plt = pytest.importorskip("matplotlib.pyplot")
    found, treated, curve = fit(), fit(population="treated"), fit(treatment="D", at=[0, 1], by="S")
    assert {label.get_text() for label in found.plot("balance").get_yticklabels()} == set(found.balance.index)
    assert "Chance of A = 1" in found.plot("overlap").get_xlabel()
    assert found.tables["overlap"].groupby("arm")["share"].sum().tolist() == pytest.approx([1, 1])
    assert [text.get_text() for text in curve.plot().get_legend().get_texts()] == ["S = f", "S = m"]
    assert [t.get_text() for t in pb.plot([found, treated]).get_yticklabels()] == ["for everyone", "for the treated"]
    assert [t.get_text() for t in pb.plot({"a": found, "b": found}).get_yticklabels()] == ["a", "b"]
    with pytest.raises(pb.QueryError, match="different scales"):
        pb.plot([found, fit(DATA.assign(Y=DATA.Y + 9), scale="ratio")])
    plt.close("all")
