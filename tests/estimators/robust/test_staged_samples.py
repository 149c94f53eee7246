"""Front doors, sequences and mediation on samples: against simulated truths, least squares and a published analysis."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pybridge as pb
from pybridge.cli.main import main
from pybridge.estimators.robust import learning_rows

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
DOOR, SPLIT = "C -> A -> M -> Y; M <- C -> Y; A <-> Y", "C -> A -> M -> Y; M <- C -> Y; A -> Y"
VISITS, TREATMENTS = "C -> A -> M -> B -> Y; M <- C -> Y; A -> Y; M -> Y", ["A", "B"]
ALWAYS = {"A": 1, "B": 1}, {"A": 0, "B": 0}


def study(rows=2000, seed=0, hidden=0, direct=1, later=0, levels=1, steep=0.7):
    """A unit more of A adds 1 to M, so from 0 to 1 it adds 1 to the mean of M²."""
    rng = np.random.default_rng(seed)
    c, u, e, f = rng.normal(size=(4, rows))
    a = rng.binomial(levels, expit(0.5 * c + hidden * u))
    m = a + 0.5 * c + e
    b = rng.binomial(1, expit(steep * (m - 0.5)))
    y = m**2 + direct * a + later * b + np.sin(c) + hidden * u + f
    return pd.DataFrame({"C": c, "A": a, "M": m, "B": b, "Y": y})


QUESTIONS = {
    "door": ({"hidden": 1, "direct": 0}, lambda data, **k: pb.estimate(data, DOOR, "A", "Y", **k), [1]),
    "visits": ({"later": 1}, lambda data, **k: pb.estimate(data, VISITS, TREATMENTS, "Y", ALWAYS, **k), [3]),
    "split": ({}, lambda data, **k: pb.mediation(data, SPLIT, "A", "Y", "M", **k), [2, 1, 1]),
}
each_question = pytest.mark.parametrize(("design", "ask", "truth"), QUESTIONS.values(), ids=QUESTIONS)


def assert_near(found, truth, most_error=0.3):
    assert (np.abs(found.values - truth) < 3.5 * found.std_error).all(), found
    assert found.std_error.max() < most_error


@each_question
def test_a_curved_truth_in_all_and_in_subgroups(design, ask, truth):
    data = study(**design)
    assert_near(ask(data), truth)
    assert_near(ask(data, given={"C": 1.0}), np.add(truth, [1, 0, 1][: len(truth)]), 0.8)
    assert len(ask(data, by="C").terms) == 4 * len(truth)


@each_question
def test_weights_clusters_and_ratios(design, ask, truth):
    data = study(**design)
    plain, twice = ask(data), ask(pd.concat([data] * 2).assign(id=[*range(len(data))] * 2), cluster="id")
    assert twice.std_error.to_numpy() == pytest.approx(plain.std_error.to_numpy(), rel=0.3)
    chance = np.where(data.Y > 2, 1, 0.4)
    kept = np.random.default_rng(1).random(len(data)) < chance
    assert_near(ask(data.assign(w=1 / chance)[kept], weights="w"), truth)
    means = plain.means.estimate.to_numpy()
    assert ask(data, scale="ratio").values[0] == pytest.approx(means[-1] / means[0])


@each_question
def test_a_large_file_with_drop_out(design, ask, truth, tmp_path, monkeypatch):
    monkeypatch.setattr(learning_rows, "LEARNING_ROWS", 2000)
    data = study(12_000, **design)
    dice = np.random.default_rng(2).random((2, len(data)))
    data.loc[dice[0] < 0.3 * expit(data.M), "Y"] = np.nan
    data.loc[dice[1] < 0.3 * expit(data.C + data.A), ["M", "B", "Y"]] = np.nan
    data.to_parquet(tmp_path / "study.parquet", row_group_size=5000)
    with pytest.raises(pb.DataError, match="missing='adjust'"):
        ask(data)
    assert_near(found := ask(tmp_path / "study.parquet", missing="adjust"), truth, 0.15)
    assert found.values == pytest.approx(ask(data, missing="adjust").values)


def test_few_doses_behind_a_front_door_are_levels():
    found = pb.estimate(study(hidden=1, direct=0, levels=2), DOOR, "A", "Y", (1, 0))
    assert "front-door" in found.method
    assert_near(found, [1])


def test_what_is_not_offered_is_refused():
    with pytest.raises(pb.QueryError, match="needs an adjustment set with several"):
        pb.estimate(study(), VISITS, TREATMENTS, "Y", population="treated")
    with pytest.raises(pb.QueryError, match="takes no formulas"):
        pb.estimate(study(), DOOR, "A", "Y", method="doubly_robust", models="Y ~ M")
    with pytest.raises(pb.DataError, match="no row has A = 1, B = 0"):
        pb.estimate(study().eval("B = A + B - A * B"), VISITS, TREATMENTS, "Y")
    for mediators, fault in (None, "No mediator"), ("Y", "another role"), ("m", "Did you mean 'M'"):
        with pytest.raises(pb.QueryError, match=fault):
            pb.mediation(study(), SPLIT, "A", "Y", mediators)


def test_the_weakest_visit_is_named():
    found = pb.estimate(study(steep=4), VISITS, TREATMENTS, "Y", ALWAYS)
    assert found.diagnostics["weakest_visit"] == "B"
    assert any(warning.startswith("Poor overlap at B") for warning in found.diagnostics["warnings"])
    balance = pb.estimate(study(), VISITS, TREATMENTS, "Y").balance
    assert list(balance.index) == [("A", "C"), ("B", "M")]
    assert balance.after.abs().max() < 0.1 < balance.before.min()
    assert len(found.plot("overlap").figure.axes) == 2


@pytest.mark.parametrize(("bend", "method"), [(0, "G-regression"), (0.5, "doubly robust sequential")])
def test_continuous_treatments_take_straight_lines_only_if_they_fit(bend, method):
    c, e, f, g, h = np.random.default_rng(0).normal(size=(5, 3000))
    a = 0.5 * c + e
    m = 0.7 * a + f
    b = 0.3 * m + 0.4 * bend * m**2 + g
    data = pd.DataFrame({"C": c, "A": a, "M": m, "B": b, "Y": a + b + m + bend * m**2 + c + h})
    found = pb.estimate(data, VISITS, TREATMENTS, "Y")
    assert found.method.startswith(method)
    assert_near(found, [1.7, 1])


def test_jobs_ii(shared):
    data = pd.read_csv(shared / "data/jobs2/jobs.csv")
    graph = "treat -> job_seek -> depress2; treat -> depress2;"
    graph += ";".join(f"job_seek <- {name} -> depress2" for name in ("econ_hard", "sex", "age"))
    question = data, graph, "treat", "depress2", "job_seek"
    linear, default = pb.mediation(*question, method="parametric"), pb.mediation(*question)
    assert linear.values[1:] == pytest.approx([-0.0403, -0.0157], abs=5e-5)
    assert (np.abs(default.values - linear.values) < default.std_error).all()
    assert "proportion_mediated" not in default.tables


def test_linear_mediation_has_the_errors_of_the_jackknife():
    data = study(150, levels=2).astype({"A": "category"})
    whole = pb.mediation(data, SPLIT, "A", "Y", "M", method="parametric")

    def products(rows):
        x = np.column_stack([rows.A == 1, rows.A == 2, np.ones(len(rows)), rows.C])
        first, second = np.linalg.lstsq(x, rows.M)[0], np.linalg.lstsq(np.column_stack([x, rows.M]), rows.Y)[0]
        direct, indirect = second[:2], first[:2] * second[-1]
        return np.column_stack([direct + indirect, direct, indirect]).ravel()

    assert whole.values == pytest.approx(products(data))
    changes = [products(data.drop(i)) - whole.values for i in data.index]
    assert whole.std_error.to_numpy() == pytest.approx(np.linalg.norm(changes, axis=0), rel=0.15)


def test_the_proportion_mediated_ends_where_a_test_rejects():
    found = pb.mediation(study(), SPLIT, "A", "Y", "M")
    share, *ends = found.tables["proportion_mediated"].iloc[0]
    assert share == pytest.approx(found.values[2] / found.values[0])
    for end in ends:
        gap = np.array([-end, 0, 1])
        assert abs(gap @ found.values) / np.sqrt(gap @ found.covariance @ gap) == pytest.approx(1.96, abs=0.03)
    assert "through M" in found.plot().get_yticklabels()[2].get_text()


def test_a_part_without_a_path_is_zero_by_the_graph():
    found = pb.mediation(study(), DOOR, "A", "Y", "M")
    assert (found.estimate["direct"], found.std_error.isna().tolist()) == (0, [False, True, False])


def test_the_command_line(tmp_path, capsys):
    (data := study(500)).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "graph.txt").write_text(SPLIT)
    files = [str(tmp_path / name) for name in ("data.csv", "graph.txt")]
    assert main(["mediation", *files, "-t", "A", "-o", "Y", "-m", "M", "--contrast", "0", "1", "--json"]) == 0
    printed = [term["estimate"] for term in json.loads(capsys.readouterr().out)["terms"]]
    assert printed == pytest.approx(pb.mediation(data, SPLIT, "A", "Y", "M", (0, 1)).values)


@pytest.mark.parametrize("thinned", [False, True])
def test_linear_mediation_among_many_sites_is_least_squares(thinned, monkeypatch):
    rng = np.random.default_rng(0)
    site, sex, (a, m, y) = rng.integers(40, size=4000), rng.integers(2, size=4000), rng.normal(size=(3, 4000))
    level, weights = rng.normal(size=40)[site], rng.uniform(1, 3, 4000)
    a, m = a + level, m + a + level * sex
    data = pd.DataFrame({"S": site.astype(str), "F": sex, "A": a, "M": m, "Y": y + a + m + level, "w": weights})
    if thinned:
        monkeypatch.setattr(learning_rows, "LEARNING_ROWS", 500)
    graph = "A -> M -> Y; A -> Y; S -> A; S -> M; S -> Y; F -> M"
    found = pb.mediation(data, graph, "A", "Y", "M", method="parametric", weights="w", by="F")
    for group in 0, 1:
        x = np.column_stack([a, np.eye(40)[site], m, data.Y]) * np.sqrt(weights * (sex == group))[:, None]
        total, direct = (np.linalg.lstsq(x[:, :end], x[:, -1])[0][0] for end in (-2, -1))
        assert found.values[3 * group : 3 * group + 3] == pytest.approx([total, direct, total - direct])


def test_errors_allow_for_rows_that_share_a_small_site():
    def miss(seed):
        rng = np.random.default_rng(seed)
        level, (a, m, y) = rng.normal(size=200).repeat(2), rng.normal(size=(3, 400))
        data = {"S": (np.arange(400) // 2).astype(str), "A": a + level, "M": a + m, "Y": a + m + y + level}
        graph = "A -> M -> Y; S -> A -> Y; M <- S -> Y"
        found = pb.mediation(pd.DataFrame(data), graph, "A", "Y", "M", method="parametric")
        return (found.values - [1, 0, 1]) / found.std_error.to_numpy()

    assert 0.85 < np.std([miss(seed) for seed in range(100)]) < 1.15


def test_a_small_studys_errors_count_the_noise_of_its_models():
    """With a mediator that the treatment moves far, the weights alone leave the models' noise out."""

    def miss(seed):
        rng = np.random.default_rng(seed)
        a, (c, m, y) = np.arange(120) % 2, rng.normal(size=(3, 120))
        data = pd.DataFrame({"C": c, "A": a, "M": m + 3 * a, "Y": c + m + 3 * a + y})
        found = pb.mediation(data, SPLIT, "A", "Y", "M")
        return found.values[1], found.std_error.iloc[1]

    misses, errors = np.array([miss(seed) for seed in range(80)]).T
    assert np.mean(np.abs(misses) < 2 * errors) > 0.9


@pytest.mark.parametrize("question", ["door", "visits"])
def test_pairs_that_confound_leave_no_bias(question):
    rng = np.random.default_rng(0)
    level, (u, e, m, y) = rng.normal(size=4000).repeat(2), rng.normal(size=(4, 8000))
    a = 1 * (level + u > 0) if question == "door" else level + e
    data = pd.DataFrame({"C": (np.arange(8000) // 2).astype(str), "A": a, "M": a + level + m, "B": 1 * (m + u > 0)})
    if question == "door":
        found = pb.estimate(data.assign(Y=data.M + level + u + y), DOOR, "A", "Y")
    else:
        found = pb.estimate(data.assign(Y=data.M + data.B + level + y), VISITS, TREATMENTS, "Y")
    assert found.values[0] == pytest.approx(1, abs=0.1)
    assert "its own intercept" in found.text()
