import numpy as np
import pandas as pd
import pytest
from causallearn.graph.Dag import Dag
from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode
from causallearn.graph.NodeType import NodeType
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from numpy.testing import assert_allclose

import pybridge as pb

DAG = pb.Graph("e -> a -> y; b -> y; y -> z")
DATA = pb.simulate.linear_model(DAG, seed=2).sample(3000, seed=2)


def learn(data, **keywords):
    return pc(data.to_numpy(), 0.01, show_progress=False, **keywords)


def test_results_of_pc_and_ges_go_in_directly():
    by_pc, by_ges = learn(DATA, node_names=list(DATA)), ges(DATA.to_numpy(), node_names=list(DATA))
    expected = pb.g_regression(DATA, DAG, "y", "z").estimate
    for fit in by_pc, by_pc.G, by_ges, by_ges["G"]:
        assert pb.Graph.from_causal_learn(fit) == DAG.cpdag()
        assert_allclose(pb.g_regression(DATA, fit, "y", "z").estimate, expected)
        assert pb.adjustment_set(fit, "a", "y") == ["b"]


def test_default_names_are_never_matched_by_position():
    fit = learn(DATA)
    assert pb.Graph.from_causal_learn(fit, DATA.columns) == DAG.cpdag()
    with pytest.raises(pb.QueryError, match="node_names"):
        pb.identify(fit, "a", "y")
    for columns in DATA.columns, ["X2", "X1", "X3", "X4", "X5"], ["X0", "X1", "X2", "X3", "X4"]:
        table = DATA.set_axis(columns, axis=1)
        for data in table, dict(table), pb.Covariance(table.cov()):
            with pytest.raises(pb.GraphError, match="by position"):
                pb.g_regression(data, fit, "X1", "X2")
    assert len(pb.total_effects(DATA.set_axis(["X1", "X2", "X3", "X4", "X5"], axis=1), fit)) == 20
    with pytest.raises(pb.GraphError, match="5 nodes"):
        pb.Graph.from_causal_learn(fit, ["a", "y"])


def test_knowledge_in_the_search_gives_an_mpdag_and_conflicts_are_named():
    graph = learn(DATA, node_names=list(DATA)).G
    e, a = (list(DATA).index(name) for name in "ea")
    graph.graph[a, e] = 1
    assert pb.Graph.from_causal_learn(graph) == DAG.cpdag().orient("e -> a")
    graph.graph[e, a] = 1
    with pytest.raises(pb.GraphError, match="e <-> a"):
        pb.Graph.from_causal_learn(graph)


@pytest.mark.parametrize("transform", [np.log, np.positive])
def test_fci_on_sachs_goes_straight_in(shared, transform):
    data = transform(pd.read_csv(shared / "data/sachs/observational.csv"))
    fit = fci(data.to_numpy(), node_names=list(data), show_progress=False)
    graph = pb.Graph.from_causal_learn(fit)
    assert graph == pb.Graph("; ".join(map(str, fit[1])), nodes=list(data)) == pb.Graph(str(fit[0]))
    assert pb.identify(fit, "erk", "akt").witness.edge == ("akt", "o-o", "erk")


@pytest.mark.parametrize("make", [Dag, GeneralGraph])
def test_latent_nodes_are_hidden(make):
    u, a, y = map(GraphNode, "UAY")
    u.set_node_type(NodeType.LATENT)
    graph = make([u, a, y])
    for edge in (u, a), (u, y), (a, y):
        graph.add_directed_edge(*edge)
    assert pb.Graph.from_causal_learn(graph) == pb.Graph("hidden: U; A <- U -> Y <- A")
    assert not pb.identify(graph, "A", "Y")


def test_two_edges_between_a_pair_are_both_kept():
    a, y = map(GraphNode, "AY")
    graph = GeneralGraph([a, y])
    graph.add_edge(Edge(a, y, Endpoint.TAIL, Endpoint.ARROW))
    graph.add_edge(Edge(a, y, Endpoint.ARROW, Endpoint.ARROW))
    assert pb.Graph.from_causal_learn(graph) == pb.Graph("A -> Y; A <-> Y")


def test_sachs_from_a_learned_graph_to_an_estimate(shared):
    data = np.log(pd.read_csv(shared / "data/sachs/observational.csv"))
    fit = ges(data.to_numpy(), node_names=list(data))
    with pytest.raises(pb.NotIdentifiedError, match=r"akt -- erk|erk -- akt") as refusal:
        pb.g_regression(data, fit, "erk", "akt")
    assert "possible_effects" in str(refusal.value)
    possible = pb.possible_effects(data, fit, "erk", "akt")
    slope = np.polyfit(data["erk"], data["akt"], 1)[0]
    assert possible["assumes"].tolist() == ["erk -> akt", "akt -> erk"]
    assert_allclose(possible["erk"], [slope, 0])
    known = pb.Graph.from_causal_learn(fit).orient(required=[("erk", "akt")])
    assert_allclose(pb.g_regression(data, known, "erk", "akt").estimate, slope)


def test_sachs_with_the_cpdag_of_the_experts_graph(shared):
    data = np.log(pd.read_csv(shared / "data/sachs/observational.csv"))
    dag = pb.read_graph(shared / "data/sachs/bnlearn_edges.csv")
    assert not pb.identify(dag.cpdag(), "erk", "akt").identified
    known = dag.cpdag().orient("mek -> erk; pka -> erk")
    assert_allclose(pb.g_regression(data, known, "erk", "akt").estimate, 0.6346, atol=1e-4)
    assert np.isclose(pb.possible_effects(data, dag.cpdag(), "erk", "akt")["erk"], 0.6346, atol=1e-4).sum() == 1
