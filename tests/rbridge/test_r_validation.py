"""r_compat.eff2 and cross_validate: against recorded answers anywhere, and against the live peers if present."""

import json
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import r_support
from r_support import installed_packages, need

import pybridge as pb
import r_compat
from r_compat import cross_validate, eff2, from_r

pytestmark = pytest.mark.r
r = r_support.r

QUERIES = int(os.environ.get("PYBRIDGE_PEER_QUERIES", 60))


@pytest.fixture
def ex1(shared):
    folder = shared / "reference"
    graph = pb.Graph.from_adjacency(pd.read_csv(folder / "ex1_cpdag.csv", index_col=0), "pcalg", kind="cpdag")
    return (
        pd.read_csv(folder / "ex1_data.csv"),
        graph,
        json.loads((folder / "ex1_expected.json").read_text())["queries"],
    )


@pytest.fixture
def replayed(r, ex1, monkeypatch):
    """cross_validate on eff2's example, with eff2 replaced by its recorded answers, which a test may spoil."""
    data, graph, recorded = ex1
    answers = {(tuple(q["treatment"]), (q["outcome"],)): q for q in recorded}

    def fit(table, query, bootstrap, seed):
        answer = answers[query.treatment, query.outcome]
        cov = np.diag(np.square(answer["bootstrap_se"]))
        terms, outcome = query.treatment, query.only_outcome
        return pb.Estimate(
            terms, np.array(answer["effect"]), cov, table.n, "eff2", terms, outcome, None, {"seconds": 1}
        )

    monkeypatch.setattr(
        eff2, "timed_verdict", lambda query: (answers[query.treatment, query.outcome]["identified"], 1.0)
    )
    monkeypatch.setattr(eff2, "fit", fit)
    return lambda: cross_validate(data, graph, queries=list(answers), bootstrap=True, seed=1)


def test_the_recorded_answers_agree(replayed):
    report = replayed()
    assert report.agrees
    assert set(report.table["identified"]) == {True, False}
    assert report.table["peer_estimate"].notna().sum() >= 2
    assert str(report).startswith("pybridge agrees with eff2 in all")


@pytest.mark.parametrize(
    ("key", "spoil"),
    [
        ("effect", lambda old: np.add(old, 1e-6)),
        ("effect", lambda old: np.multiply(old, np.nan)),
        ("bootstrap_se", lambda old: np.multiply(old, 2)),
        ("identified", lambda old: False),
    ],
)
def test_a_wrong_answer_from_the_peer_is_found(replayed, ex1, key, spoil):
    answer = next(query for query in ex1[2] if query["identified"])
    answer[key] = spoil(answer[key])
    report = replayed()
    assert not report.agrees
    assert report.table["agrees"].any()
    assert "disagrees" in str(report)


def test_a_wrong_answer_of_ours_is_found(replayed, monkeypatch):
    right = pb.g_regression
    monkeypatch.setattr(pb, "g_regression", lambda *a, **k: replace(fit := right(*a, **k), values=-fit.values))
    assert not replayed().agrees


def test_a_missing_peer_is_named_with_its_install_command(r, monkeypatch):
    if "eff2" in installed_packages():
        monkeypatch.setattr(r_compat.session, "call", lambda *arguments: [False])
    with pytest.raises(r_compat.RUnavailableError, match=r'install_github\("richardkwo/eff2"\)'):
        eff2.is_identified("A -> Y", "A", "Y")


def random_queries(graph, rng, count):
    """The outcome comes late in the causal order, so that most effects are not zero."""
    order = list(graph.position)
    for _ in range(count):
        last = rng.integers(len(order) // 2, len(order))
        yield rng.choice(order[:last], min(rng.integers(1, 4), last), replace=False).tolist(), order[last]


@pytest.mark.peer
def test_live_eff2_agrees_on_random_queries(r):
    need("eff2")
    rng, tables = np.random.default_rng(20), []
    for _ in range(QUERIES // 10):
        dag = pb.simulate.random_dag(int(rng.integers(4, 16)), rng.uniform(1.5, 4), seed=rng)
        data = pb.simulate.linear_model(dag, seed=rng).sample(300, seed=rng)
        graph = dag.cpdag()
        known = [edge for edge in dag.directed if edge not in graph.directed and rng.random() < 0.3]
        rest = [edge for edge in graph.undirected if set(edge) not in map(set, known)]
        graph = graph.replace(kind="mpdag", directed=[*graph.directed, *known], undirected=rest)
        report = cross_validate(data[rng.permutation(data.columns)], graph, queries=random_queries(dag, rng, 10))
        assert report.agrees, report
        tables.append(report.table)
    table = pd.concat(tables)
    assert (table["estimate"].abs() > 0.01).mean() > 0.2
    assert not table["identified"].all()


@pytest.mark.peer
def test_live_eff2_is_called_by_name_and_its_bootstrap_agrees(r, ex1):
    need("eff2")
    data, graph, recorded = ex1
    answer = next(query for query in recorded if query["identified"])
    query = data[data.columns[::-1]], graph, answer["treatment"], answer["outcome"]
    fit = eff2.estimate_effect(*query, bootstrap=True, seed=1)
    assert fit.estimate.to_dict() == pytest.approx(dict(zip(answer["treatment"], answer["effect"])))
    report = cross_validate(*query, bootstrap=True, seed=1)
    assert report.agrees
    assert report.table["peer_std_error"].tolist() == fit.std_error.tolist()
    with pytest.raises(pb.NotIdentifiedError):
        eff2.estimate_effect(data, graph, "V3", "V7")


@pytest.mark.peer
def test_live_eff2_gets_no_missing_values(r):
    need("eff2")
    data = {"A": [1, 1, 5, 5, None, 5], "Y": [1, 3, 4, 6, 9, 7], "Z": [1, 5, 2, 3, 4, None]}
    with pytest.raises(pb.DataError, match="1 in 'A'"):
        eff2.estimate_effect(data, "A -> Y; Z", "A", "Y")
    report = cross_validate(data, "A -> Y; Z", "A", "Y", missing="drop")
    assert report.agrees
    assert report.table["peer_estimate"].tolist() == pytest.approx([11 / 12])


@pytest.mark.peer
@pytest.mark.parametrize("unused", [{}, {"Z": np.nan}, {"Z": list("abcd") * 2}])
def test_live_eff2_needs_no_column_that_the_answer_does_not_use(r, unused):
    need("eff2")
    data = pd.DataFrame({"C": [1, -1] * 4, "A": [2, 0, 0, -2] * 2, "Y": [8, -2, 4, -6, 6, -4, 2, -8], **unused})
    query = data, "C -> A; C -> Y; A -> Y; Y -> Z", "A", "Y"
    assert eff2.estimate_effect(*query).values == pytest.approx([2])
    assert cross_validate(*query).agrees


@pytest.mark.peer
def test_live_causaleffect_agrees_on_verdicts(r, reference):
    need("causaleffect")
    for case in reference("admg_id.jsonl")[::40]:
        graph = pb.Graph(**{key: case[key] for key in ("nodes", "directed", "bidirected")})
        queries = [(q["treatment"], q["outcome"], q["given"]) for q in case["queries"]]
        report = cross_validate(None, graph, queries=queries)
        assert report.agrees
        assert report.table["peer_identified"].tolist() == [q["identified"] for q in case["queries"]]


@pytest.mark.peer
@pytest.mark.parametrize(
    "learn",
    [
        "pcalg::pc(list(C = cor(d), n = nrow(d)), pcalg::gaussCItest, 0.01, names(d))",
        "pcalg::ges(methods::new(methods::getClass('GaussL0penObsScore', where = asNamespace('pcalg')), d))",
    ],
)
def test_a_live_pcalg_fit_goes_straight_into_g_regression(r, shared, learn):
    need("pcalg", "eff2")
    path = shared / "data/sachs/observational.csv"
    fit, data = r(f"function(path) {{ d <- read.csv(path); {learn} }}")(str(path)), pd.read_csv(path)
    slopes = np.linalg.lstsq(data[["p38", "jnk"]].assign(one=1), data["pkc"])[0]
    graph = from_r(fit)
    assert graph.kind == "cpdag"
    assert pb.g_regression(data, fit, ["p38", "jnk"], "pkc").estimate.tolist() == pytest.approx(slopes[:2])
    assert cross_validate(data, fit, queries=[("erk", "akt"), (["p38", "jnk"], "pkc")]).agrees
