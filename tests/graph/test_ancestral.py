"""PAGs and MAGs as graphs: their checks, their written forms and their pictures."""

import itertools
import json
import pickle

import networkx as nx
import numpy as np
import pytest

import pybridge as pb
from benchmarks.pag_workloads import as_graph, mag_marks
from pybridge.plotting.layout.picture import layout

PAG = pb.Graph('E o-o A o-> B <-o o; B -> C <-> "IL-6" <-o G; H')
MAG = pb.Graph("A -> B <-> C; A -> D", "mag")


@pytest.mark.parametrize("graph", [PAG, MAG, pb.Graph("A -> B", "mag"), pb.Graph("A; B", "pag")])
def test_every_written_form_reads_back(graph):
    for text in str(graph), graph.to_dot(), graph.to_dagitty():
        assert pb.Graph(text) == graph
    assert pb.Graph(**json.loads(json.dumps(graph.to_dict()))) == graph == pickle.loads(pickle.dumps(graph))
    assert pb.Graph.from_networkx(graph.to_networkx()) == graph == graph.project()
    assert pb.Graph.from_adjacency(graph.to_adjacency("pcalg"), "pcalg", kind=graph.kind) == graph


def test_other_kinds_keep_their_keys():
    assert not {"partially_directed", "nondirected"} & pb.Graph("A -> B").to_dict().keys()


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("o->B", [("o", "->", "B")]),
        ("A <-o", [("o", "->", "A")]),
        ("A <-o -> B", [("o", "->", "A"), ("o", "->", "B")]),
        ("o-o -> A", [("o-o", "->", "A")]),
        ("A <-o o", [("o", "o->", "A")]),
        ("A @-> B <-@ C", [("A", "o->", "B"), ("C", "o->", "B")]),
    ],
)
def test_o_is_still_a_name(text, edges):
    assert list(pb.Graph(text).edges) == edges


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("A -- B", "A -- B .* selection bias"),
        ("A o-- B", "A o-- B .* selection bias"),
        ("A -> B -> C o-> A", "cycle A -> B -> C o-> A"),
        ("A -> B -> C; A <-> C", "A <-> C says .* A -> B -> C"),
        ("A o-> B o-o C", "A o-> B o-o C is unshielded"),
        ("A -> B o-> C; A o-o C", "A -> B o-> C.* A o-o C"),
        ("A o-> B <-o C; A o-o D o-o C; D o-o B", "circle at B in B o-o D"),
        ("A o-o B o-o C o-o D o-o A", "without a chord"),
        ("A o-o B; A o-> C o-> B", "goes with an arrowhead at A"),
        ("A <-> B <-> C <-> D; B -> D; C -> A", "no set separates A from D"),
        ("A -> B; A <-> B", "one edge for a pair"),
        ("A o-o B; hidden: A", "only measured"),
    ],
)
def test_what_is_no_pag_is_shown(text, where):
    with pytest.raises(pb.GraphError, match=where):
        pb.Graph(text, "pag")


def test_an_open_discriminating_path_stops_only_the_questions_that_need_it():
    graph = pb.Graph("D o-> A -> C; A <-o B o-> C; A -> E")
    assert pb.identify(graph, "A", "E")
    assert not pb.identify(graph, "B", "C")
    with pytest.raises(pb.UndecidedError, match="discriminating path ends in A <-o B o-> C"):
        pb.identify(graph, "A", "C")


def test_a_mag_is_accepted_exactly_if_it_is_its_own_mag():
    rng, pairs, accepted = np.random.default_rng(0), list(itertools.combinations("ABCDE", 2)), 0
    for _ in range(1500):
        at = {v: {} for v in "ABCDE"}
        for (a, b), ends in zip(pairs, rng.choice(["", "->", ">-", ">>"], len(pairs), p=[0.3, 0.15, 0.15, 0.4])):
            if ends:
                at[a][b], at[b][a] = ends
        arrows, arcs = ([(a, b) for a in at for b in at[a] if at[a][b] + at[b][a] == ends] for ends in ("->", ">>"))
        if nx.is_directed_acyclic_graph(nx.DiGraph(arrows)) and mag_marks(list(at), arrows, arcs) == at:
            accepted += as_graph(at, "mag").kind == "mag"
        else:
            with pytest.raises(pb.GraphError, match="not a valid MAG"):
                as_graph(at, "mag")
    assert accepted > 300


def test_each_circle_is_drawn_beside_its_node():
    picture = layout(PAG)
    centres = {node["name"]: complex(node["x"], node["y"]) for node in picture["nodes"]}
    found = []
    for edge in picture["edges"]:
        for ring in edge["circles"]:
            middle = complex(np.mean(ring["x"]), np.mean(ring["y"]))
            found.append(min(edge["from"], edge["to"], key=lambda name: abs(centres[name] - middle)))
    assert sorted(found) == ["A", "A", "E", "G", "o"]
    assert len(PAG.plot("A", "C").collections[-1].get_segments()) == 5
