"""PAGs and MAGs against recorded verdicts, the truth in random models, and every ADMG of a MAG."""

import contextlib
import itertools

import numpy as np
import pytest
from oracles import DiscreteModel, random_arrows, random_query

import pybridge as pb
from benchmarks.pag_workloads import as_graph, mag_marks, pag_marks, true_pag
from pybridge.graph.forced_tails import with_forced_tails

GRAPHS, SEED = 100, 1


def from_record(case):
    return pb.Graph("; ".join(map(" ".join, case["pag"])), "pag", nodes=case["nodes"])


def assert_true_formula(rng, model, graph, treatment, outcome, given):
    do, seen = ({v: int(rng.integers(2)) for v in names} for names in (treatment, given))
    found = pb.distribution(model.rows(), graph, do, outcome, seen, weights="p")
    np.testing.assert_allclose(found.to_numpy(), model.truth(do, outcome, seen), atol=1e-9, rtol=0)


def assert_witness_is_in(graph, witness):
    assert set(witness.edges) <= set(graph.edges)
    a, symbol, b = witness.edge
    assert witness.edge in witness.edges
    assert f"{a} {symbol} {b}" in witness.reason


def random_admg(rng, size, most_confounders=4):
    nodes, arrows = random_arrows(rng, size, rng.uniform(0.2, 0.5))
    pairs = list(itertools.combinations(nodes, 2))
    return nodes, arrows, [pairs[i] for i in rng.permutation(len(pairs))[: rng.integers(most_confounders + 1)]]


def test_recorded_verdicts_and_their_formulas(reference):
    rng = np.random.default_rng(0)
    for case in reference("pag.jsonl"):
        graph, roles = from_record(case), (case["treatment"], case["outcome"], case["given"])
        verdict = pb.identify(graph, *roles)
        assert verdict.identified == case["identified"], case
        if "adjustable" in case:
            assert (pb.adjustment_set(graph, *roles[:2]) is not None) == case["adjustable"], case
            assert bool(pb.adjustment_sets(graph, *roles[:2])) == case["adjustable"], case
        if verdict:
            arrows = [(a, b) for a, _, b in case["dag"]]
            assert_true_formula(rng, DiscreteModel(rng, case["nodes"], arrows, hidden=case["hidden"]), graph, *roles)
        else:
            assert_witness_is_in(graph, verdict.witness)


def test_the_oracle_makes_the_recorded_pags(reference):
    for case in reference("pag.jsonl"):
        dag = pb.Graph(nodes=case["nodes"] + case["hidden"], directed=[(a, b) for a, _, b in case["dag"]])
        assert true_pag(dag.replace(hidden=case["hidden"]).project()) == from_record(case)


@pytest.mark.parametrize(("kind", "revealed"), [("pag", 0), ("pag", 0.15), ("mag", 1)])
def test_formulas_equal_the_truth(kind, revealed):
    """With marks revealed, the PAG holds knowledge that no independence gives."""
    rng, checked = np.random.default_rng(SEED), 0
    for _ in range(GRAPHS):
        nodes, arrows, arcs = random_admg(rng, rng.integers(4, 8))
        mag = mag_marks(nodes, arrows, arcs)
        known = [(a, b) for a in mag for b in mag[a] if rng.random() < revealed]
        try:
            graph = as_graph(pag_marks(mag, known), kind)
        except pb.GraphError:
            assert 0 < revealed < 1
            continue
        model = DiscreteModel(rng, nodes, arrows, bidirected=arcs)
        for _ in range(6):
            roles = random_query(rng, nodes, 2, 2, 2)
            if verdict := pb.identify(graph, *roles):
                assert_true_formula(rng, model, graph, *roles)
                checked += 1
            else:
                assert_witness_is_in(graph, verdict.witness)
    assert checked > GRAPHS


def admgs_of(mag):
    """The ADMGs with this MAG that no other contains. They keep its arrows, and may confound some."""
    graph, found = as_graph(mag, "mag"), []
    for size in range(len(graph.directed), -1, -1):
        for bows in map(set, itertools.combinations(graph.directed, size)):
            arcs = [*graph.bidirected, *bows]
            if not any(bows <= other for other in found) and mag_marks(graph.nodes, graph.directed, arcs) == mag:
                found.append(bows)
    return [graph.replace(kind="admg", bidirected=[*graph.bidirected, *bows]) for bows in found]


def test_a_mag_identifies_what_all_its_admgs_do():
    rng = np.random.default_rng(SEED)
    for _ in range(GRAPHS // 2):
        nodes, arrows, arcs = random_admg(rng, rng.integers(4, 7), 3)
        graph = as_graph(mag := mag_marks(nodes, arrows, arcs), "mag")
        if len(graph.directed) > 7:
            continue
        members = admgs_of(mag)
        for _ in range(20):
            roles = random_query(rng, nodes, 2, 2, 2)
            assert bool(pb.identify(graph, *roles)) == all(pb.identify(m, *roles) for m in members), (graph, roles)
            expected = all(pb.is_adjustment_set(member, *roles) for member in members)
            assert pb.is_adjustment_set(graph, *roles) == expected, (graph, roles)


@pytest.mark.parametrize(
    ("text", "treatment", "outcome", "given"),
    [
        ("F -> A; E -> B; B <-> F; C o-> E; C o-> F; D o-> E; D o-> F", ["E", "F"], "B", None),
        ("A <-> B; A <-> D; A -> E; B -> C; B <-> G; D -> C; E -> C; G -> D; E <-> G", ["A", "G"], "C", None),
        ("A o-o B; A o-> C; D o-> C", "B", "C", "A"),
        ("B o-> A; A -> C; D o-> A", "B", "C", "A"),
    ],
)
def test_effects_that_need_more_than_adjustment(text, treatment, outcome, given):
    assert pb.identify(pb.Graph(text, "pag"), treatment, outcome, given).identified


@pytest.mark.parametrize(
    ("text", "kind", "edge", "words"),
    [
        ("X -> Y", "mag", ("X", "->", "Y"), "X -> Y is not visible"),
        ("X o-> Y <-o W", "pag", ("X", "o->", "Y"), "The circle in X o-> Y"),
        ("X o-o M o-o Y", "pag", ("M", "o-o", "X"), "path X o-o M o-o Y"),
    ],
)
def test_a_no_names_the_edge_in_the_way(text, kind, edge, words):
    graph = pb.Graph(text, kind)
    verdict = pb.identify(graph, "X", "Y")
    assert verdict.witness.edge == edge
    assert words in str(verdict)
    assert not pb.is_adjustment_set(graph, "X", "Y", [])


VISIBLE = "I o-> X; C o-> X; X -> Y; C -> Y"


@pytest.fixture(scope="module")
def rows():
    i, c, u, x, y = np.random.default_rng(3).normal(size=(5, 4000))
    x = i + u + c + x
    return {"I": i + u, "C": c, "X": x, "Y": 2 * x + 3 * c + y}


@pytest.mark.parametrize("estimator", [pb.estimate, pb.adjust])
def test_estimates(rows, estimator):
    assert estimator(rows, VISIBLE, "X", "Y").estimate.item() == pytest.approx(2, abs=0.05)
    with pytest.raises(pb.NotIdentifiedError, match="I o-> X"):
        estimator(rows, VISIBLE, "I", "Y")


def test_check_graph_tests_what_the_class_implies(rows):
    assert not pb.check_graph(rows, VISIBLE)["rejected"].any()
    assert pb.check_graph(rows, "I o-> X; C o-> X; X -> Y")["rejected"].any()


@pytest.mark.parametrize("graph", [pb.Graph(VISIBLE), pb.Graph("I -> X; C -> X; X -> Y; C -> Y", "mag")])
@pytest.mark.parametrize("name", ["g_regression", "joint_ida", "possible_effects", "total_effects"])
def test_methods_that_assume_nothing_hidden_refuse(rows, graph, name):
    with pytest.raises(pb.QueryError, match="allows for"):
        getattr(pb, name)(rows, graph, "X", "Y")


def test_a_search_without_the_last_rules_gets_the_same_verdicts(monkeypatch):
    rng, unfinished = np.random.default_rng(SEED), 0
    for _ in range(300):
        mag = mag_marks(*random_admg(rng, 7, 2))
        whole = as_graph(pag_marks(mag), "pag")
        with monkeypatch.context() as patch:
            patch.setattr("benchmarks.pag_workloads._tail_rules", lambda *_: False)
            early = as_graph(pag_marks(mag), "pag")
        assert with_forced_tails(early, early.nodes) == whole
        unfinished += early != whole
        for pair in itertools.permutations(whole.nodes, 2) if early != whole else ():
            assert pb.identify(early, *pair).estimand == pb.identify(whole, *pair).estimand
            assert pb.adjustment_set(early, *pair) == pb.adjustment_set(whole, *pair)
    assert unfinished > 20


def members(at, whole):
    """Every MAG of the class `whole` that has the marks `at`."""
    circles = [(a, b) for a in at for b in at[a] if at[a][b] == "o"]
    for choice in itertools.product("->", repeat=len(circles)):
        mag = {a: dict(marks) for a, marks in at.items()}
        for (a, b), mark in zip(circles, choice):
            mag[a][b] = mark
        if not any(mag[a][b] == mag[b][a] == "-" for a, b in circles) and pag_marks(mag) == whole:
            with contextlib.suppress(pb.GraphError):
                yield as_graph(mag, "mag")


def test_with_knowledge_a_no_holds_in_some_mag():
    rng, checked = np.random.default_rng(SEED), 0
    for _ in range(GRAPHS):
        mag = mag_marks(*random_admg(rng, 5, 3))
        at = pag_marks(mag, [(a, b) for a in mag for b in mag[a] if rng.random() < 0.25])
        with contextlib.suppress(pb.GraphError, pb.UndecidedError):
            graph, mags = as_graph(at, "pag"), list(members(at, pag_marks(mag))) if str(at).count("o") < 8 else []
            for pair in itertools.permutations(graph.nodes, 2) if mags else ():
                assert bool(pb.identify(graph, *pair)) == all(pb.identify(one, *pair) for one in mags)
                checked += 1
    assert checked > 1000
