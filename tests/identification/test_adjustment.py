from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import random_arrows, random_mpdag, random_query
from partial_cases import TABLE_D, recorded_covariance, recorded_graph

import pybridge as pb


def valid_sets(nodes, arrows, treatment, outcome, candidates):
    """All subsets that meet the adjustment criterion in one DAG, from its paths and networkx's d-separation."""
    dag = nx.DiGraph(list(arrows))
    dag.add_nodes_from(nodes)
    paths = [p for a in treatment for y in outcome for p in nx.all_simple_paths(dag, a, y)]
    paths = [p for p in paths if not set(p[1:]) & set(treatment)]
    forbidden = {d for p in paths for v in p[1:] for d in (v, *nx.descendants(dag, v))}
    dag.remove_edges_from(p[:2] for p in paths)
    subsets = (frozenset(s) for k in range(len(candidates) + 1) for s in combinations(candidates, k))
    return {s for s in subsets if not s & forbidden and nx.is_d_separator(dag, set(treatment), set(outcome), s)}


def assert_agrees(graph, treatment, outcome, candidates, valid, exclude):
    for size in range(len(candidates) + 1):
        for nodes in combinations(candidates, size):
            assert pb.is_adjustment_set(graph, treatment, outcome, nodes) == (frozenset(nodes) in valid)
    best = pb.adjustment_set(graph, treatment, outcome)
    assert frozenset(best) in valid if valid else best is None
    minimal = [sorted(s) for s in valid if not any(other < s for other in valid) and not s & set(exclude)]
    assert sorted(pb.adjustment_sets(graph, treatment, outcome, exclude)) == sorted(minimal)


def test_sets_in_an_mpdag_are_those_valid_in_all_its_dags():
    rng = np.random.default_rng(0)
    for _ in range(150):
        graph, members = random_mpdag(rng, 6, 0.45, 0.25)
        treatment, outcome, _ = random_query(rng, graph.nodes, 2, 2)
        others = sorted(set(graph.nodes) - {*treatment, *outcome})
        valid = set.intersection(*(valid_sets(graph.nodes, dag, treatment, outcome, others) for dag in members))
        assert_agrees(graph, treatment, outcome, others, valid, others[: rng.integers(2)])


def test_sets_with_hidden_nodes_agree_with_brute_force():
    rng = np.random.default_rng(1)
    for _ in range(120):
        order, arrows = random_arrows(rng, 9, 0.33)
        hidden = rng.choice(order[:5], 2, replace=False).tolist()
        graph = pb.Graph(nodes=order, directed=arrows, hidden=hidden)
        treatment, outcome, _ = random_query(rng, order[5:], 2)
        others = sorted(set(order) - {*treatment, *outcome, *hidden})
        valid = valid_sets(order, arrows, treatment, outcome, others)
        assert_agrees(graph, treatment, outcome, others, valid, others[: rng.integers(2)])


def test_optimal_sets_and_estimates_agree_with_pcalg(reference):
    compared = 0
    for case in reference("baselines.jsonl"):
        graph, data = recorded_graph(case), recorded_covariance(case)
        for query in (q for q in case["queries"] if "optimal_adjustment_set" in q):
            question, expected = (graph, query["treatment"], query["outcome"]), query["optimal_adjustment_set"]
            assert pb.adjustment_set(*question) == (expected and sorted(expected)), (case["id"], query)
            if expected is not None:
                compared += 1
                assert_allclose(pb.adjust(data, *question).estimate, query["adjusted_effect"], 1e-8, 1e-8)
    assert compared > 100


def test_sets_that_pcalg_misses_are_found(reference):
    for case in reference("pcalg_wrong.jsonl"):
        found = pb.adjustment_set(recorded_graph(case), case["treatment"], case["outcome"])
        assert found == sorted(case["brute_force_best"])


def test_joint_ida_agrees_with_pcalg(reference):
    for case in reference("baselines.jsonl"):
        graph, data = recorded_graph(case), recorded_covariance(case)
        for query in case["queries"]:
            for method in "rrc", "mcd":
                found = pb.joint_ida(data, graph, query["treatment"], query["outcome"], method)
                found, expected = found.values.reshape(-1, len(query["treatment"])), query[f"joint_ida_{method}"]
                close = np.isclose(found[:, None], expected, 1e-8, 1e-8).all(axis=2)
                assert len(found) == len(expected), (case["id"], query, method)
                assert close.any(axis=0).all(), (case["id"], query, method)


@pytest.mark.parametrize("method", ["rrc", "mcd"])
def test_joint_ida_finds_the_true_effect_and_bootstraps(method):
    model = pb.simulate.linear_model(pb.Graph("C -> A -> L -> B -> Y; C -> Y; L -> Y; A -> Y"), seed=1)
    exact = pb.joint_ida(pb.Covariance(model.covariance()), model.graph, ["B", "A"], "Y", method)
    assert_allclose(exact.estimate[["A", "B"]], model.effect(["A", "B"], "Y"))
    spread = np.std(
        [pb.joint_ida(model.sample(300, seed=s), model.graph, ["B", "A"], "Y", method).values for s in range(100)], 0
    )
    fit = pb.joint_ida(model.sample(300, seed=0), model.graph, ["B", "A"], "Y", method, "bootstrap", seed=0)
    assert_allclose(fit.std_error, spread, rtol=0.3)


def test_a_distant_confounder_is_blocked_at_any_step():
    graph = pb.Graph("R -> S; S -> T; T -> A; A -> Y; R -> Y")
    assert pb.adjustment_sets(graph, "A", "Y") == [["R"], ["S"], ["T"]]
    assert pb.adjustment_sets(graph, "A", "Y", exclude=["R", "T"]) == [["S"]]
    assert not pb.is_adjustment_set(graph, "A", "Y", [])


def test_many_confounders_and_many_sets_need_no_search():
    names = [f"C{i}" for i in range(40)]
    graph = pb.Graph("T -> Y", directed=[(c, end) for c in names for end in "TY"])
    assert pb.adjustment_sets(graph, "T", "Y") == [sorted(names)] == [pb.adjustment_set(graph, "T", "Y")]
    doubled = pb.Graph("T -> Y; " + "; ".join(f"T <- {c} -> D{c} -> Y" for c in names))
    assert len(set(map(tuple, pb.adjustment_sets(doubled, "T", "Y", limit=30.0)))) == 30


def test_a_long_back_door_chain_needs_no_recursion():
    graph = pb.Graph("10000 -> A -> Y; 0 -> Y", directed=[(i, i + 1) for i in range(10_000)])
    assert pb.adjustment_sets(graph, "A", "Y", limit=2) == [["0"], ["1"]]


def test_no_adjustment_and_no_valid_set_differ():
    assert pb.adjustment_set("A -> Y", "A", "Y") == []
    assert pb.adjustment_set("A -> Y; A <-> Y", "A", "Y") is None
    assert not pb.is_adjustment_set("hidden: U; U -> A -> Y; U -> Y", "A", "Y", "U")
    with pytest.raises(pb.NotIdentifiedError):
        pb.adjust(TABLE_D, "A -> Y; A <-> Y", "A", "Y")
    with pytest.raises(pb.QueryError, match="identified, but no adjustment set"):
        pb.adjust(TABLE_D, "A -> C -> Y; A <-> Y", "A", "Y")
    with pytest.raises(pb.QueryError, match="'chain'"):
        pb.adjustment_set(pb.Graph("A -> Y -- C", kind="chain"), "A", "Y")


def test_a_treatment_without_a_path_is_not_left_confounded():
    assert pb.adjustment_set("C -> A; C -> Y", "A", "Y") == ["C"]
    assert pb.adjust(TABLE_D, "C -> A; C -> Y", "A", "Y").estimate["A"] == 0
    assert pb.adjust(TABLE_D, "Y -> A", "A", "Y").estimate["A"] == 0


def test_the_users_set_is_checked():
    assert_allclose(pb.adjust(TABLE_D, "C -> A -> Y; C -> Y", "A", "Y", using="C").estimate, 2)
    with pytest.raises(pb.QueryError, match="non-causal path open"):
        pb.adjust(TABLE_D, "C -> A -> Y; C -> Y", "A", "Y", using=[])
    with pytest.raises(pb.QueryError, match="'C' is on a causal path"):
        pb.adjust(TABLE_D, "A -> C -> Y", "A", "Y", using="C")


def test_adjust_matches_statsmodels_with_a_discrete_covariate():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"G": rng.integers(3, size=200)})
    data["A"] = data.G**2 + rng.normal(size=200)
    data["Y"] = data.A + (data.G == 1) + rng.normal(size=200) * data.A
    fit = pb.adjust(data, "G -> A -> Y; G -> Y", "A", "Y", discrete="G")
    expected = smf.ols("Y ~ A + C(G)", data).fit(cov_type="HC3")
    assert_allclose([fit.estimate["A"], fit.std_error["A"]], [expected.params["A"], expected.bse["A"]])
    assert fit.diagnostics["adjustment_set"] == ["G"]


def test_a_graph_may_be_the_name_of_a_file(tmp_path):
    (tmp_path / "graph.txt").write_text("C -> A -> Y; C -> Y")
    assert pb.adjustment_set(str(tmp_path / "graph.txt"), "A", "Y") == ["C"]
