import copy
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import member_dags, random_arrows, random_mpdag

import pybridge as pb

ODD_NAMES = [
    "blood pressure",
    "IL-6",
    'say "hi"',
    "größe.1",
    "81",
    "a;b",
    "a -> b",
    "#1",
    "x\\y",
    "two\nlines",
    "kind",
    " ",
]


def test_text_reads_chains_comments_and_both_quotes():
    graph = pb.Graph("X -> M -> Y; X <-> Y  # confounded\n'a b' <- \"c;d\"; alone")
    assert graph.kind == "admg"
    assert graph.nodes == ("X", "M", "Y", "a b", "c;d", "alone")
    assert set(graph.directed) == {("X", "M"), ("M", "Y"), ("c;d", "a b")}
    assert graph.bidirected == (("X", "Y"),)


def test_a_hyphen_stays_in_a_name():
    assert pb.Graph("dose -> IL-6").nodes == ("dose", "IL-6")
    assert pb.Graph('"blood pressure" -> "IL-6"; "IL-6" -> "größe.1"').nodes == ("blood pressure", "IL-6", "größe.1")


@pytest.mark.parametrize("name", ODD_NAMES)
def test_text_round_trips_any_name(name):
    graph = pb.Graph(directed=[(name, "Y"), ("U", "Y")], undirected=[("P", name)], kind="chain", hidden=["U"])
    again = pb.Graph(str(graph))
    assert again == graph
    assert (again.kind, again.hidden, again.parents["Y"]) == ("chain", ("U",), {name, "U"})
    assert pb.Graph(str(pb.Graph(nodes=[name]))).nodes == (name,)


def test_typing_order_does_not_matter():
    one, other = (pb.Graph(text, kind="mpdag") for text in ("P -- Q; Q -> R", "Q -> R; Q -- P"))
    assert one == other
    assert hash(one) == hash(other)
    for treatment, outcome in ["PQ", "PR", "QP", "QR", "RP", "RQ"]:
        assert pb.identify(one, treatment, outcome).to_dict() == pb.identify(other, treatment, outcome).to_dict()


def test_a_graph_is_immutable_and_can_be_pickled():
    graph = pb.Graph("B -> A; U -> A; hidden: U; treatment: B")
    with pytest.raises(AttributeError):
        graph.kind = "admg"
    with pytest.raises(TypeError):
        graph.parents["A"] = set()
    for again in pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph):
        assert (again, again.nodes, again.treatment) == (graph, graph.nodes, ("B",))


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("A -> B; B -> C; C -> A; A -> Y", None, "A -> B -> C -> A"),
        ("A -> A", None, "A -> A"),
        ("A <-> A", None, "A <-> A"),
        ("A -- B", None, "state the graph's kind"),
        ("A -- B", "dag", "A -- B"),
        ("A <-> B", "cpdag", "A <-> B"),
        ("A -> B", "pdag", "Did you mean"),
        ("A -> B; A -- B", "mpdag", "both A -> B and A -- B"),
        ("A -> B; B -- C; C -> A", "chain", "B -- C -> A"),
        ("A -> B; B -- C; C -- A", "chain", "cycle"),
        ("A <-> B; B -- C", "segregated", "'B' has both"),
        ("A -> B; B -- C; D -> C", "mpdag", "B -- C fits neither way"),
        ("A -- B -- C -- D -- A", "cpdag", "chordless cycle A -- B -- C -- D -- A"),
        ("A -> B; B -- C", "cpdag", "not a CPDAG.*A -> B"),
        ("A -> B; hidden: b", None, "Did you mean 'B'"),
        ("blood pressure -> Y", None, "quotes"),
    ],
)
def test_faults_are_shown(text, kind, message):
    with pytest.raises(pb.GraphError, match=message):
        pb.Graph(text, kind=kind)


def test_any_kind_that_holds_the_edges_may_be_stated():
    for kind in "dag", "mpdag", "admg", "chain", "segregated":
        assert (
            str(pb.identify(pb.Graph("C -> A -> Y; C -> Y", kind=kind), "A", "Y").estimand)
            == "sum_{C} P(Y | A, C) P(C)"
        )


def test_closure_matches_enumeration_on_arbitrary_marks():
    rng, refused = np.random.default_rng(1), 0
    for _ in range(600):
        nodes, edges = random_arrows(rng, rng.integers(3, 7), rng.uniform(0.3, 0.9))
        marks = rng.choice(3, len(edges), p=[0.7, 0.25, 0.05])
        undirected = [edge for edge, mark in zip(edges, marks) if mark == 0]
        directed = [edge[:: 3 - 2 * mark] for edge, mark in zip(edges, marks) if mark]
        if members := member_dags(directed, undirected):
            graph = pb.Graph(nodes=nodes, directed=directed, undirected=undirected, kind="mpdag")
            assert set(graph.directed) == frozenset.intersection(*members)
        else:
            refused += 1
            with pytest.raises(pb.GraphError, match=r"cycle|no DAG"):
                pb.Graph(nodes=nodes, directed=directed, undirected=undirected, kind="mpdag")
    assert 100 < refused < 500


def test_cpdag_matches_enumeration():
    rng = np.random.default_rng(2)
    for _ in range(150):
        expected, members = random_mpdag(rng, rng.integers(3, 7), known=0)
        found = pb.Graph(nodes=expected.nodes, directed=sorted(members[rng.integers(len(members))])).cpdag()
        assert found == expected.replace(kind="cpdag") == expected.cpdag()


def test_a_matrix_needs_its_convention_and_is_matched_by_name():
    matrix = pd.DataFrame([[0, 0], [1, 0]], ["A", "Y"], ["A", "Y"])
    assert pb.Graph.from_adjacency(matrix, "pcalg") == pb.Graph("A -> Y")
    assert pb.Graph.from_adjacency(matrix, "from-to") == pb.Graph("Y -> A")
    assert pb.Graph.from_adjacency(matrix.iloc[::-1], "pcalg") == pb.Graph("A -> Y")
    assert pb.Graph.from_adjacency(matrix.to_numpy(), "pcalg", nodes=["A", "Y"]) == pb.Graph("A -> Y")
    with pytest.raises(pb.GraphError, match="convention"):
        pb.Graph.from_adjacency(matrix)
    with pytest.raises(pb.GraphError, match="holds 2"):
        pb.Graph.from_adjacency(2 * matrix, "pcalg")


def test_matrices_and_networkx_round_trip():
    rng = np.random.default_rng(3)
    for _ in range(20):
        graph, _ = random_mpdag(rng, 6)
        assert pb.Graph.from_networkx(graph.to_networkx()) == graph
        for convention in "pcalg", "from-to":
            assert pb.Graph.from_adjacency(graph.to_adjacency(convention), convention, kind="mpdag") == graph
    graph = pb.Graph("A -> B; A <-> B; U -> A; B -> C -- D; hidden: U", kind="segregated")
    assert pb.Graph.from_networkx(graph.to_networkx()) == graph
    assert pb.Graph.from_networkx(nx.DiGraph([(1, 2)])) == pb.Graph("1 -> 2")


def test_projection():
    graph = pb.Graph("U -> V -> A; U -> Y; A -> H -> Y; H -> Z; W <-> V; hidden: U, V, H")
    assert graph.project() == pb.Graph("A -> Y; A -> Z; A <-> Y; Y <-> Z; W <-> A")
    assert pb.Graph("U -> A -> M -- N; U -> Y; hidden: U", kind="chain").project().kind == "segregated"
    for text in "U -- M; hidden: U", "U -> M -- N; hidden: U":
        with pytest.raises(pb.GraphError, match="block-safe"):
            pb.Graph(text, kind="chain").project()


def test_edges_carry_a_mark_at_each_end():
    graph = pb.Graph("B <- A; D -- C; F <-> E", "segregated")
    assert graph.edges == (("A", "->", "B"), ("C", "--", "D"), ("E", "<->", "F"))
    assert [edge.marks for edge in graph.edges] == [("tail", "arrow"), ("tail", "tail"), ("arrow", "arrow")]
