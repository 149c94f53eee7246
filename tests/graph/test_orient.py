import numpy as np
import pytest
from oracles import random_mpdag
from partial_cases import complete

import pybridge as pb

PATH = pb.Graph("A -- B; B -- C; C -- D", kind="cpdag")


def test_cpdags_and_knowledge_agree_with_pcalg(reference):
    for case in reference("meek.jsonl"):
        cpdag = pb.Graph(nodes=case["nodes"], directed=case["dag"]).cpdag()
        assert cpdag == pb.Graph(nodes=case["nodes"], kind="cpdag", **case["cpdag"])
        for knowledge in case["knowledge"]:
            if knowledge["result"] is None:
                with pytest.raises(pb.GraphError):
                    cpdag.orient(knowledge["required"])
            else:
                found = cpdag.orient(knowledge["required"])
                assert set(found.directed) == set(map(tuple, knowledge["result"]["directed"]))
                assert len(found.undirected) == len(knowledge["result"]["undirected"])


def test_knowledge_keeps_exactly_the_dags_that_fit_it():
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(200):
        graph, members = random_mpdag(rng, 6, 0.6, 0.05)
        edges = [*graph.undirected, *graph.directed[:1]]
        required, forbidden = ([e[:: rng.choice([1, -1])] for e in edges if rng.random() < 0.15] for _ in range(2))
        tier = {node: rng.integers(2) for node in graph.nodes if rng.random() < 0.4}
        tiers = [[node for node in tier if tier[node] == place] for place in range(2)]
        banned = {*forbidden, *((late, early) for early in tiers[0] for late in tiers[1])}
        fitting = [dag for dag in members if dag >= set(required) and not dag & banned]
        if fitting:
            assert set(graph.orient(required, forbidden, tiers).directed) == frozenset.intersection(*fitting)
        else:
            refused += 1
            with pytest.raises(pb.GraphError, match="contradicts"):
                graph.orient(required, forbidden, tiers)
    assert 20 < refused < 150


def test_meeks_rules_carry_knowledge_down_a_path():
    known = PATH.orient(required=[("A", "B")])
    assert known == pb.Graph("A -> B -> C -> D", kind="mpdag")
    assert known == PATH.orient("A -> B") == PATH.orient(forbidden="B -> A") == PATH.orient(tiers=["A", ["B", "C"]])
    assert pb.identify(known, "B", "D").identified
    assert not pb.identify(PATH, "B", "D").identified


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"required": [("A", "C")]}, "no edge between 'A' and 'C'"),
        ({"required": "A -> B; D -> C"}, "requiring D -> C conflicts with requiring A -> B, which forces C -> D"),
        ({"required": "A -> B", "forbidden": "A -> B"}, "forbidding A -> B conflicts with requiring A -> B"),
        ({"required": "B -> A", "tiers": [["A"], ["B"]]}, "putting 'A' in an earlier tier than 'B' conflicts"),
        ({"tiers": [["A"], ["A"]]}, "tiers 1 and 2"),
        ({"tiers": "AB"}, "list of groups"),
        ({"forbidden": [("a", "B")]}, "Did you mean 'A'"),
        ({"required": ("A", "B")}, "not a pair"),
        ({"required": "A -- B"}, "only arrows"),
    ],
)
def test_bad_knowledge_names_the_conflict(knowledge, message):
    with pytest.raises(pb.GraphError, match=message):
        PATH.orient(**knowledge)


def test_knowledge_against_an_arrow_or_on_a_chain_graph_is_refused():
    with pytest.raises(pb.GraphError, match="its edge A -> B"):
        pb.Graph("A -> B").orient("B -> A")
    with pytest.raises(pb.GraphError, match="'chain'"):
        pb.Graph("A -- B", kind="chain").orient("A -> B")


def test_long_chains_and_cliques_are_oriented():
    chain = pb.Graph(undirected=[(i, i + 1) for i in range(10_000)], kind="cpdag")
    assert len(chain.orient([(0, 1)]).directed) == 10_000
    clique = complete(40)
    assert not clique.orient(tiers=clique.nodes).undirected


def test_the_edges_that_a_witness_names_settle_the_question():
    rng = np.random.default_rng(1)
    checked = 0
    for _ in range(150):
        graph, members = random_mpdag(rng, 6, 0.55, 0.1)
        outcome, *treatment = rng.permutation(graph.nodes)[: rng.integers(2, 4)].tolist()
        if witness := pb.identify(graph, treatment, outcome).witness:
            named = str(witness).partition("Knowing the direction of ")[2].partition(" would")[0]
            edges = pb.Graph(named.replace(",", ";"), kind="chain").undirected
            for known in {tuple(edge if edge in dag else edge[::-1] for edge in edges) for dag in members}:
                checked += 1
                assert pb.identify(graph.orient(known), treatment, outcome).identified
    assert checked > 100
