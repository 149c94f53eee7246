"""Studies as they are really run: one data set of each design in the coverage study, and what a result says."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from network_oracles import fitted
from numpy.testing import assert_allclose
from scipy import sparse

import pybridge as pb
from benchmarks import auto_g_cases as cases
from pybridge.cli.main import main
from pybridge.estimators.network import study
from pybridge.simulate import random_network

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")


def make(design, seed=0, **keywords):
    return design(np.random.default_rng(seed), **keywords)


@pytest.mark.parametrize("name", cases.DESIGNS)
def test_the_truth_is_recovered(name):
    """The mean of eight runs is precise enough to show the bias of a model of main effects."""
    found = pd.concat(cases.one_run(name, run) for run in range(3 if name == "missing_covariate" else 8))
    scores = ((found.estimate - found.truth) / found.std_error).groupby(found.term)
    assert (abs(scores.mean()) * np.sqrt(scores.size()) < 3.3).all()
    assert (scores.std() < 2).all()


def test_a_few_components_are_clusters_only_where_they_show_shocks():
    found = [make(cases.uneven_villages, spread=spread).analyse().diagnostics["clusters"] for spread in (0, 1)]
    assert found[0] is None
    assert found[1] >= 10


def test_neighbours_who_are_only_alike_do_not_multiply_the_spillover():
    rng, ties = np.random.default_rng(0), random_network(20_000, 4, seed=0)
    hidden = rng.normal(size=20_000)
    case = cases.study(
        rng, ties, lambda own, a, c: own + c + 0.25 * ties @ (a + c), shock=0.5 * (hidden + ties @ hidden)
    )
    e = case.analyse(seed=0)
    assert "more alike than contagion explains" in str(e)
    assert abs(e.estimate["overall"] - 2) < 3 * e.std_error["overall"] < 0.5


def test_a_policy_for_the_first_round_counts_only_what_that_round_passes_on():
    case = make(cases.told_by_the_first_round)
    first, inside = ~case.data.later.to_numpy() * 1.0, case.data.later
    e = case.analyse(allocation=inside * 1.0, seed=0)
    assert "nb(A:later)" in e.diagnostics["models"]["Y"]
    assert abs(e.estimate["spillover"]) < 3 * e.std_error["spillover"]
    e, truth = case.analyse(allocation=first, seed=0), (case.expected(first) - case.expected(0 * first))[inside].mean()
    assert abs(e.estimate["overall"] - truth) < 3 * e.std_error["overall"]


def test_neighbours_without_an_outcome_that_cost_most_of_the_fit_are_named():
    case = make(cases.saturating)
    gaps = case._replace(data=case.data.assign(Y=case.data.Y.mask(case.data.index % 4 == 0)))
    assert "because a neighbour lacks Y" in str(gaps.analyse(missing="drop"))


def test_isolates_do_not_silence_the_warning_of_extrapolation():
    ties = sparse.block_diag([random_network(900, 12, seed=0), sparse.csr_array((300, 300))], "csr")
    with pytest.warns(pb.PybridgeWarning, match="allocation 1 and 0 lies far outside"):
        make(cases.study, ties=ties, mean=lambda own, a, c: own + c).analyse()


def test_a_stray_value_in_a_binary_outcome_is_named():
    case = make(cases.saturating_for_the_untreated)
    with pytest.raises(pb.DataError, match=r"0\.5"):
        case._replace(data=case.data.assign(Y=case.data.Y.mask(case.data.index == 700, 0.5))).analyse()


def test_outcomes_of_one_round_ask_for_a_population():
    with pytest.raises(pb.DataError, match="population="):
        make(cases.second_round)._replace(keywords={}).analyse()


def test_counts_get_a_log_link_and_scores_do_not():
    case = make(cases.counts)
    assert "Poisson" in str(case.analyse())
    assert "linear" in str(case.analyse(family="normal"))
    scores = np.round(50 + 8 * case.data.C + 5 * case.data.A + np.random.default_rng(1).normal(0, 6, cases.N))
    assert "linear" in str(case._replace(data=case.data.assign(Y=scores)).analyse())


def test_a_column_made_from_the_treatment_is_replaced_or_warned_of():
    case = make(cases.product_column)
    assert "AC is the term A:C" in str(case.analyse())
    with pytest.warns(pb.PybridgeWarning, match="only among the treated.*models="):
        case.analyse(covariates=["AC"])


def test_the_result_prints_its_models_and_their_units():
    e = make(cases.curved_confounder).analyse(seed=0)
    assert f"Model (linear; 1,000 units): Y ~ {e.diagnostics['models']['Y']}" in str(e)
    assert {"curve(C)", "nb(curve(C))", "nb(A)>=1", "A:nb(A)"} <= set(e.diagnostics["models"]["Y"].split(" + "))
    assert {"check", "coefficients"} <= set(json.loads(json.dumps(e.to_dict())))
    assert "units" not in e.to_dict()


def test_subgroups_get_effects_of_their_own():
    case = make(cases.study, ties=random_network(4000, seed=0), mean=lambda own, a, c: own * (1 + c))
    e = case.analyse(by="C", allocation=0.5, seed=0)
    direct = [term for term in e.terms if term.startswith("direct | C = ")]
    truth = 1 + case.data.C.groupby(pd.qcut(case.data.C, 4), observed=True).mean().to_numpy()
    assert (abs(e.estimate[direct] - truth) < 3 * e.std_error[direct]).all()
    assert list(e.diagnostics["subgroup_sizes"].values()) == [1000] * 4


def test_the_check_shows_a_wrong_model():
    case = make(cases.study, ties=random_network(4000, 4, seed=0), mean=lambda own, a, c: own + c)
    count = case.ties @ case.data.A
    case = case._replace(data=case.data.assign(Y=case.data.Y + 2 * (count > 0)))
    right, wrong = (case.analyse(seed=0, models=models).check for models in (None, "Y ~ A + nb(A) + C"))
    assert_allclose(right.observed[:5], case.data.Y.groupby(count).mean(), atol=1e-5)
    assert right.observed.between(right.low, right.high).all()
    assert wrong.observed[0] < wrong.low[0]

    case = make(cases.contagion_in_villages)
    right, wrong = (case.analyse(seed=0, models=m).check.iloc[-1] for m in ("Y ~ A + C + nb(Y)", "Y ~ A + C"))
    tails, heads = case.ties.nonzero()
    assert_allclose(right.observed, np.corrcoef(case.data.Y[tails], case.data.Y[heads])[0, 1], atol=1e-5)
    assert right.low < right.observed < right.high
    assert wrong.observed > wrong.high


def test_many_levels_give_the_regression_with_all_their_indicators(monkeypatch):
    monkeypatch.setattr("pybridge.estimators.network.modelling.candidates", lambda *_: [])
    case = make(cases.many_sites)
    a, y, sites = case.data.A, case.data.Y, pd.get_dummies(case.data.C).to_numpy(float)
    near = case.ties @ a
    x = np.column_stack([a, near, case.ties @ y, near >= 1, near >= 2, a * near, a * (near >= 1), a * (near >= 2)])
    peer = sm.OLS(y.to_numpy(), np.hstack([x, sites, case.ties @ sites[:, 1:]])).fit(cov_type="HC2")
    e = case.analyse(seed=0)
    assert_allclose(list(map(fitted(e, "Y"), ["A", "nb(A)", "nb(Y)"])), peer.params[:3], atol=1e-4)
    assert_allclose(e.coefficients.set_index("term").std_error[["A", "nb(A)"]], peer.bse[:2], rtol=0.05)
    written = case.analyse(models="Y ~ C + A + log1p(nb(A))", seed=0)
    peer = sm.OLS(y.to_numpy(), np.column_stack([a, np.log1p(near), sites])).fit()
    assert_allclose(written.coefficients.estimate[1:3], peer.params[:2], atol=1e-4)


def test_reordering_a_large_network_keeps_each_unit_its_own(monkeypatch):
    case = make(cases.one_way_and_weighted)
    case = case._replace(data=case.data.assign(p=(case.data.C > 0) * 0.8, young=case.data.index % 3 == 0))
    plain = case.analyse(allocation="p", by="young", seed=0)
    monkeypatch.setattr(study, "_CACHED_UNITS", 0)
    reordered = case.analyse(allocation=case.data.p[::-1], by="young", seed=0)
    assert_allclose(reordered.estimate, plain.estimate, atol=0.01)
    pd.testing.assert_series_equal(reordered.residuals, plain.residuals)


def test_the_forest_keeps_the_mean_off_the_axis_of_effects():
    e = make(cases.saturating).analyse()
    assert [label.get_text() for label in e.plot().get_yticklabels()] == ["direct", "spillover", "total", "overall"]
    assert e.plot("mean").get_xlabel().startswith("Mean of Y")


def test_the_command_line_takes_every_option(tmp_path, capsys):
    case = make(cases.one_way_and_weighted)
    data = case.data.assign(arm=np.resize(["a", "b", "c"], cases.N), late=case.data.C > -1, town=case.data.index % 20)
    data.to_csv(tmp_path / "units.csv", index_label="id")
    ties = case.ties.tocoo()
    pd.DataFrame({"from": ties.row, "to": ties.col, "talks": ties.data}).to_csv(tmp_path / "ties.csv", index=False)
    files = [str(tmp_path / "units.csv"), str(tmp_path / "ties.csv")]
    options = "--unit id -t arm -o Y --direction in --tie-weight talks --cluster town --population late --by A --seed 1"
    options = [*options.split(), "--family", "normal", "--model", "Y ~ arm * A + nb(arm) + C", "--na-values=-99"]
    keywords = {"direction": "in", "tie_weight": "w", "cluster": "town", "population": "late", "by": "A", "seed": 1}
    keywords |= {"models": "Y ~ arm * A + nb(arm) + C"}
    assert main(["auto-g", *files, *options, "--allocation", "b=0.3,c=0.2", "--json"]) == 0
    expected = pb.auto_g(data, case.ties, "arm", "Y", allocation={"b": 0.3, "c": 0.2}, **keywords)
    assert_allclose([row["estimate"] for row in json.loads(capsys.readouterr().out)["terms"]], expected.estimate, 1e-4)
    options += ["--budget", "0.04", "--arm", "c", "--goal", "min", "--among", "late"]
    assert main(["target", *files, *options, "--json"]) == 0
    chosen = pb.target(data, case.ties, "arm", "Y", 0.04, "min", arm="c", among="late", **keywords).chosen
    assert list(map(int, json.loads(capsys.readouterr().out)["chosen"])) == chosen
    assert main(["target", *files, *options, "--check"]) == 0
    assert "correlation between neighbours" in capsys.readouterr().out


def test_a_second_round_that_was_never_treated_still_shows_spillover():
    ties, first = cases.unequal(2000, 6), np.arange(2000) % 2 == 0
    case = make(cases.study, ties=ties, mean=lambda own, a, c: c + 0.4 * (ties @ a), chance=lambda c: 0.6 * first)
    data = case.data.assign(Y=case.data.Y.mask(first), later=~first, offer=first * 1.0)
    with pytest.warns(pb.PybridgeWarning, match="direct effect is unknown"):
        e = pb.auto_g(data, ties, "A", "Y", "C", population="later", allocation="offer", seed=0)
    assert e.estimate[["direct", "total"]].isna().all()
    assert abs(e.estimate["overall"] - 0.4 * (ties @ first)[~first].mean()) < 3 * e.std_error["overall"]


def test_columns_named_like_the_words_of_a_formula():
    case = make(cases.share_with_unequal_degrees)
    plain = case.analyse(models="Y ~ A + nb(A * C) + nb(A) + C", seed=0)
    data = case.data.rename(columns={"A": "T", "C": "degree"})
    renamed = pb.auto_g(data, case.ties, "T", "Y", "degree", models="Y ~ T + nb(T * degree) + nb(T) + degree", seed=0)
    assert_allclose(renamed.coefficients.estimate, plain.coefficients.estimate)
