"""Whom to treat, against trying every set and against the true model."""

import numpy as np
import pandas as pd
import pytest
from network_oracles import fitted
from numpy.testing import assert_allclose
from scipy import sparse

import pybridge as pb
from benchmarks import auto_g_targeting as studies
from benchmarks.auto_g_cases import N, one_way_and_weighted
from pybridge.estimators.network import runner, study
from pybridge.simulate import MEDIATOR_GRAPH, mediator_study, random_network

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
CASE = studies.hubs_and_modifier(np.random.default_rng(0))


def run(budget=20, **keywords):
    return pb.target(CASE.data, CASE.ties, "A", "Y", budget, **{"covariates": "C", "seed": 0, **keywords})


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_the_choice_is_nearly_the_best_of_all_sets(binary, seed):
    assert studies.small_run(binary, seed) >= 0.98


def test_it_beats_degree_and_covers_the_true_gain():
    found = pd.DataFrame(studies.large_run("hubs, effect differs", seed) for seed in range(5))
    assert found["beats degree"].all()
    assert (abs(found.bias) < 3 * found.mean_se).all()


def test_a_lucky_choice_is_not_reported_as_a_gain():
    found = pd.DataFrame(studies.large_run("no effect", seed) for seed in range(8))
    assert (found.bias / found.mean_se).mean() < 0.9


@pytest.mark.parametrize("reorder", [False, True])
def test_in_a_linear_model_worth_is_one_transposed_solve(reorder, monkeypatch):
    monkeypatch.setattr(study, "_CACHED_UNITS", 0 if reorder else N + 1)
    case = one_way_and_weighted(np.random.default_rng(0))
    mutual, ids = case.ties.maximum(case.ties.T).toarray(), pd.Index([f"u{i}" for i in range(N)])
    data = case.data.assign(Y=np.linalg.solve(np.eye(N) - 0.05 * mutual, case.data.Y), id=ids)
    ties = pd.DataFrame({"from": ids[(e := case.ties.tocoo()).row], "to": ids[e.col], "weight": e.data})
    t = pb.target(data, ties, "A", "Y", 30, unit="id", models="Y ~ A + nb(A) + C + nb(Y)", seed=0, **case.keywords)
    b = fitted(t, "Y")
    worth = (b("A") * sparse.eye_array(N) + b("nb(A)") * case.ties.T) @ np.linalg.solve(
        np.eye(N) - b("nb(Y)") * mutual, np.ones(N)
    )
    best = np.argsort(-worth)[:30]
    assert set(t.chosen) == set(ids[best])
    assert_allclose(t.worth, worth[best], rtol=2e-3)
    assert_allclose(t.estimate["gain"] + t.diagnostics["optimism"], (worth[best].mean() - worth.mean()) * 30 / N, 1e-3)


def test_through_a_mediator_the_choice_beats_others_under_the_sampler():
    ties = random_network(1000, hubs=True, seed=0)
    data, options = mediator_study(ties, seed=0), {"graph": MEDIATOR_GRAPH, "seed": 0}
    t = pb.target(data, ties, "A", "Y", 100, "min", **options)
    data = data.assign(chosen=data.index.isin(t.chosen), hubs=data.index.isin(np.argsort(-ties.sum(axis=1))[:100]))
    means = pb.auto_g(data, ties, "A", "Y", allocation=["chosen", "hubs", 0.1], **options).curve.query("term == 'mean'")
    assert means.estimate.is_monotonic_increasing
    assert abs(t.estimate["mean"] - t.diagnostics["optimism"] - means.estimate.iloc[0]) < 0.3 * t.std_error["mean"]
    assert t.estimate["gain"] < 0


def test_budgets_and_who_can_be_treated():
    data = CASE.data.assign(poor=CASE.data.C < 0)
    t = pb.target(data, CASE.ties, "A", "Y", 0.1, covariates="C", among="poor", seed=0)
    assert len(set(t.chosen)) == round(0.1 * data.poor.sum())
    assert data.poor[t.chosen].all()
    assert_allclose(run(N).estimate["gain"], 0, atol=1e-6)
    assert run(1, models="Y ~ A + nb(A) + C").to_dict()["chosen"] == [np.argmax(CASE.ties.sum(axis=1))]
    assert "treat fewer" in str(run(N))


def test_the_picture_marks_the_chosen_units():
    t = run(10)
    axes = t.plot()
    assert {text.get_text() for text in axes.texts} == set(map(str, t.chosen))
    assert "10 units to treat" in axes.get_title()


def test_a_long_search_shows_progress_and_stops_when_interrupted(monkeypatch, capsys):
    monkeypatch.setattr("pybridge.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("pybridge.progress._REDRAW_SECONDS", 0)
    tick = runner.Runner.tick

    def interrupt(self):
        tick(self)
        if self.phase == "target: checking for luck":
            raise KeyboardInterrupt

    monkeypatch.setattr(runner.Runner, "tick", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert "sweeps" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"budget": None}, "number of units"),
        ({"budget": 0}, "number of units"),
        ({"budget": 2.5}, "whole number"),
        ({"budget": N + 1}, "from 1 to 1,000"),
        ({"goal": "up"}, "'min'"),
        ({"arm": 0}, "in place of 0"),
    ],
)
def test_bad_questions(keywords, words):
    with pytest.raises(pb.QueryError, match=words):
        run(**keywords)
