import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import DiscreteModel, effect_in_dag, random_arrows, random_mpdag, random_query

import pybridge as pb

GRAPHS = int(os.environ.get("PYBRIDGE_RANDOM_GRAPHS", 120))
EQUATION_7 = """kind: segregated; M1 -- M2
C1 -> A1; C1 -> M1; C1 -> Y1; A1 -> M1; A1 -> M2; A1 -> Y2; M1 -> Y1; A1 <-> Y1
C2 -> A2; C2 -> M2; C2 -> Y2; A2 -> M2; A2 -> M1; A2 -> Y1; M2 -> Y2; A2 <-> Y2"""


def assert_hedge(graph, witness, treatment, outcome, given=()):
    """Check Shpitser and Pearl's definition with networkx. Given nodes may count as treatments or outcomes."""
    outer, inner = set(witness.nodes), set(witness.inner)
    arrows, arcs = nx.DiGraph(graph.directed), nx.Graph(graph.bidirected)
    for part in arrows, arcs:
        part.add_nodes_from(graph.nodes)
    assert inner < outer
    assert outer & {*treatment, *given}
    assert not inner & set(treatment)
    for forest in inner, outer:
        assert nx.is_connected(arcs.subgraph(forest))
        assert forest == set(witness.roots).union(*(nx.ancestors(arrows.subgraph(forest), r) for r in witness.roots))
    arrows.add_edges_from([*graph.undirected, *((b, a) for a, b in graph.undirected)])
    arrows.remove_nodes_from(treatment)
    assert all(any(nx.has_path(arrows, root, y) for y in [*outcome, *given]) for root in witness.roots)


def test_verdicts_agree_with_causaleffect(reference):
    for case in reference("admg_id.jsonl"):
        graph = pb.Graph(nodes=case["nodes"], directed=case["directed"], bidirected=case["bidirected"])
        for query in case["queries"]:
            roles = query["treatment"], query["outcome"], query["given"]
            result = pb.identify(graph, *roles)
            assert result.identified == query["identified"], case["id"]
            assert (result.estimand is None, result.witness is None) == (not result.identified, result.identified)
            if not result.identified:
                assert_hedge(graph, result.witness, *roles)


def random_segregated(rng, kind):
    """Keywords for a random graph. Blocks are runs in the causal order, which rules out partially directed cycles."""
    order, edges = random_arrows(rng, rng.integers(4, 9), rng.uniform(0.25, 0.6))
    run = dict(zip(order, np.cumsum(rng.random(len(order)) < (0.6 if kind in ("chain", "segregated") else 1))))
    undirected = [(a, b) for a, b in edges if run[a] == run[b]]
    directed = [(a, b) for a, b in edges if run[a] != run[b]]
    in_blocks = {node for edge in undirected for node in edge}
    free = [node for node in order if node not in in_blocks]
    pairs = [(a, b) for a in free for b in free if a < b and (kind == "segregated" or (a, b) not in edges)]
    chosen = rng.permutation(len(pairs))[: rng.integers(2, 7)] if kind in ("admg", "segregated") else []
    safe = [v for v in free if not any(a == v and b in in_blocks for a, b in directed)]
    hidden = [v for v in safe if rng.random() < (0.4 if kind == "dag" else 0.1)][: len(order) - 3]
    bidirected = [pairs[i] for i in chosen]
    return {"nodes": order, "directed": directed, "undirected": undirected, "bidirected": bidirected, "hidden": hidden}


def check_formula(rng, graph, model, rows):
    """Return whether a random query was identified, having checked its value or its hedge."""
    treatment, outcome, given = random_query(rng, model.observed, 2, 2, 2 * (rng.random() < 0.5))
    try:
        result = pb.identify(graph, treatment, outcome, given)
    except pb.UndecidedError:
        assert given
        assert graph.undirected
        return False
    if not result.identified:
        if not graph.undirected or not (given or graph.partly_known):
            assert_hedge(graph.project(), result.witness, treatment, outcome, given)
        return False
    assert result.estimand.free <= {*treatment, *outcome, *given}
    assert result.estimand.variables.isdisjoint(graph.hidden)
    do, seen = ({v: int(rng.integers(model.levels[v])) for v in names} for names in (treatment, given))
    truth = model.truth(do, outcome, seen)
    assert_allclose(pb.distribution(rows, graph, do, outcome, seen, weights="p"), truth, atol=1e-9, rtol=0)
    for formula in result.estimand, result.factorization.formula:
        assert_allclose(evaluate(formula, model, do | seen, outcome), truth, atol=1e-9, rtol=0)
    return True


def evaluate(formula, model, values, outcome):
    """The printed formula's value, by broadcasting over the full joint table."""
    joint, names = model.table(), model.observed

    def margin(kept):
        return joint.sum(axis=tuple(i for i, v in enumerate(names) if v not in kept), keepdims=True)

    def value(term):
        match type(term).__name__:
            case "Probability":
                return margin(term.of + term.given) / margin(term.given)
            case "Sum":
                return value(term.body).sum(axis=tuple(map(names.index, term.over)), keepdims=True)
            case "Quotient":
                return value(term.numerator) / value(term.denominator)
        return np.prod(np.broadcast_arrays(*map(value, term.factors)), axis=0)

    table = np.broadcast_to(value(formula), joint.shape)[
        tuple(slice(None) if v in outcome else values.get(v, 0) for v in names)
    ]
    return table.transpose([[v for v in names if v in outcome].index(y) for y in outcome]).ravel()


@pytest.mark.parametrize("kind", ["dag", "admg", "chain", "segregated"])
def test_formulas_equal_the_intervened_model(kind):
    rng, identified = np.random.default_rng(list(kind.encode())), 0
    for _ in range(GRAPHS):
        parts = random_segregated(rng, kind)
        model = DiscreteModel(rng, **parts, most_levels=2 + (len(parts["nodes"]) < 6))
        graph, rows = pb.Graph(**parts, kind=kind), model.rows()
        identified += sum(check_formula(rng, graph, model, rows) for _ in range(4))
    print(f"{identified} formulas checked")
    assert identified > GRAPHS


def test_deeply_nested_formulas_equal_the_intervened_model():
    """Long causal chains with confounding that skips neighbours need quotients of sums."""
    rng, quotients = np.random.default_rng(5), 0
    for _ in range(GRAPHS):
        nodes = [f"V{i}" for i in rng.permutation(8)]
        far = [(a, b) for i, a in enumerate(nodes) for b in nodes[i + 2 :]]
        picks = [far[i] for i in rng.permutation(len(far))]
        parts = {"nodes": nodes, "directed": [*zip(nodes, nodes[1:]), *picks[:1]], "bidirected": picks[1:6]}
        graph, model = pb.Graph(**parts), DiscreteModel(rng, **parts)
        rows = model.rows()
        for treatment in nodes[2:7]:
            if result := pb.identify(graph, treatment, nodes[-1]):
                quotients += "/" in str(result.estimand)
                found = pb.distribution(rows, graph, {treatment: 1}, nodes[-1], weights="p")
                assert_allclose(found, model.truth({treatment: 1}, nodes[-1:], {}), atol=1e-9, rtol=0)
    assert quotients > GRAPHS / 4


@pytest.mark.parametrize("known", [0, 0.25])
def test_mpdag_formulas_equal_the_intervened_model(known):
    rng, identified = np.random.default_rng(6), 0
    for _ in range(GRAPHS):
        graph, members = random_mpdag(rng, rng.integers(4, 7), known=known)
        model = DiscreteModel(rng, graph.nodes, sorted(members[rng.integers(len(members))]), most_levels=3)
        identified += sum(check_formula(rng, graph, model, model.rows()) for _ in range(3))
    print(f"{identified} formulas checked")
    assert identified > GRAPHS / 2


def test_mpdag_verdicts_and_effects_match_the_enumerated_dags():
    rng, verdicts = np.random.default_rng(7), []
    for _ in range(GRAPHS):
        graph, members = random_mpdag(rng, rng.integers(3, 7), rng.uniform(0.3, 0.7), rng.uniform(0, 0.4))
        covariance = pb.simulate.linear_model(
            pb.Graph(nodes=graph.nodes, directed=sorted(members[0])), seed=rng
        ).covariance()
        for _ in range(2):
            treatment, (outcome,), _ = random_query(rng, graph.nodes, 3)
            effects = np.array([effect_in_dag(covariance, arrows, treatment, outcome) for arrows in members])
            result = pb.identify(graph, treatment, outcome)
            verdicts.append(result.identified)
            assert result.identified == (np.ptp(effects, axis=0).max() < 1e-8)
            if result.identified:
                found = pb.g_regression(pb.Covariance(covariance), graph, treatment, outcome)
                assert_allclose(found.estimate, effects[0], atol=1e-8)
            else:
                path = result.witness.nodes
                assert (path[0] in treatment, path[1] in graph.neighbors[path[0]], path[-1]) == (True, True, outcome)
                assert not any(graph.children[later] & set(path[:i]) for i, later in enumerate(path))
    assert 0.2 < np.mean(verdicts) < 0.8


def test_a_later_node_that_points_back_makes_a_path_non_causal():
    assert pb.identify(pb.Graph("A -- B -- Y; Y -> A", kind="mpdag"), "A", "Y").identified


def test_cpdags_from_discovery():
    result = pb.identify(pb.Graph("A -- B; B -- Y", kind="cpdag"), "A", "Y")
    assert result.witness.nodes == ("A", "B", "Y")
    assert pb.identify(pb.Graph("A -> Y; B -> Y; B -- C", kind="cpdag"), "A", "Y").identified


@pytest.mark.parametrize(
    ("graph", "formula"),
    [
        ("X -> Y", "P(Y | X)"),
        ("Z -> X -> Y -> D", "P(Y | X)"),
        ("Y -> X; Q -> X", "P(Y)"),
        ("X -> M -> Y; C -> Y; D -> M", "P(Y | X)"),
        ("C -> X -> M -> Y; C -> M; D -> Y", "sum_{C} P(Y | C, X) P(C)"),
        ("R -> C -> X -> Y; C -> Y", "sum_{C} P(Y | C, X) P(C)"),
        ("X -> Y; C -> Y; C <-> X", "sum_{C} P(Y | C, X) P(C)"),
        ("X -> Y; X <-> C <-> Y", "P(Y | X)"),
        ("X -> M -> Y; X <-> Y", "sum_{M} P(M | X) [sum_{X'} P(Y | M, X') P(X')]"),
        ("U -> X -> M -> Y; U -> Y; hidden: U", "sum_{M} P(M | X) [sum_{X'} P(Y | M, X') P(X')]"),
    ],
)
def test_textbook_formulas(graph, formula):
    assert str(pb.identify(graph, "X", "Y").estimand) == formula


def test_latex():
    estimand = pb.identify('X -> "m_1 %" -> Y; X <-> Y', "X", "Y").estimand
    assert estimand.latex().startswith(r"\sum_{{\text{m}{\_}\text{1 }{\%}}} P(")
    assert r"\sum_{X'} P(Y \mid X', " in estimand.latex()


def test_equation_7():
    result = pb.identify(EQUATION_7, ["A1", "A2"], "Y2")
    assert result.y_star == {"C1", "C2", "M1", "M2", "Y2"}
    assert str(result.estimand) == (
        "sum_{C1, C2, M1, M2} P(M1, M2 | A1, A2, C1, C2) P(C1, C2) [sum_{A2'} P(Y2 | A1, A2', C2, M2) P(A2' | C2)]"
    )
    graph, do = pb.Graph(EQUATION_7), {"A1": 1, "A2": 0}
    model = DiscreteModel(np.random.default_rng(8), graph.nodes, graph.directed, graph.undirected, graph.bidirected)
    assert_allclose(
        pb.distribution(model.rows(), graph, do, "Y2", weights="p"), model.truth(do, ["Y2"], {}), atol=1e-12
    )


def test_y_star_follows_undirected_edges():
    graph = pb.Graph("A -> B; A <-> B; B -> M1; M1 -- M2", kind="segregated")
    assert set(pb.identify(graph, "A", "M2").witness.nodes) == {"A", "B"}
    with pytest.raises(pb.UndecidedError):
        pb.identify(graph, "A", "M2", given="M1")


def test_the_rest_of_a_treated_block_conditions_on_the_treatment():
    assert str(pb.identify(pb.Graph("A -- Y; C -> Y", kind="chain"), "A", "Y").estimand) == "sum_{C} P(Y | A, C) P(C)"


def test_a_hidden_confounder_is_a_hedge_with_a_reason():
    for graph in "U -> A; U -> Y; A -> Y; hidden: U", "A -> Y; A <-> Y":
        result = pb.identify(graph, "A", "Y")
        assert (result.identified, result.estimand, result.witness.nodes) == (False, None, ("A", "Y"))
        assert "A <-> Y" in str(result)


def test_the_order_of_treatments_does_not_matter():
    assert {str(pb.identify("A -> Y; Q", list(order), "Y").estimand) for order in ("QA", "AQ")} == {"P(Y | A)"}


@pytest.mark.parametrize(
    ("treatment", "outcome", "message"),
    [
        (["A", "Y"], "Y", "both treatment and outcome"),
        (["A", "A"], "Y", "twice"),
        ("a", "Y", "Did you mean 'A'"),
        ([], "Y", "No treatment"),
        ("U", "Y", "hidden"),
    ],
)
def test_bad_queries(treatment, outcome, message):
    with pytest.raises(pb.QueryError, match=message):
        pb.identify("U -> A -> Y; hidden: U", treatment, outcome)


def nested_napkins(depth):
    """Each level confounds the whole of the one inside it, so the identify step must run once a level."""
    order = [v for i in reversed(range(depth)) for v in (f"W{i}", f"Z{i}")] + ["X", "Y"]
    arcs = [("W0", "X"), ("W0", "Y"), *((f"W{i}", end) for i in range(1, depth) for end in (f"Z{i - 1}", "Y"))]
    return pb.Graph(directed=zip(order, order[1:]), bidirected=arcs)


def test_printed_size_is_polynomial():
    small, large = (len(str(pb.identify(nested_napkins(depth), "X", "Y").estimand)) for depth in (10, 20))
    assert large < 2**4 * small


def test_output_is_the_same_in_every_process():
    code = (
        "import pybridge as pb\n"
        "g = pb.simulate.random_dag(25, 4, seed=1)\n"
        "for g in g.cpdag(), g.replace(kind='admg', bidirected=pb.simulate.random_dag(25, 2, seed=2).directed):\n"
        "    print([pb.identify(g, a, y) for a in g.nodes for y in g.nodes[:8] if a != y])"
    )
    runs = [subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"]
    assert runs[0] == runs[1]
    assert b"hedge" in runs[0]


def test_a_chain_of_ten_thousand_nodes():
    names = [f"V{i}" for i in range(10_000)]
    chain = pb.Graph(directed=zip(names, names[1:]))
    assert str(pb.identify(chain, "V0", "V9999").factorization.formula).count("P(") == 9999
    assert str(pb.identify(chain, "V0", "V9999").estimand) == "P(V9999 | V0)"
    assert len(pb.identify(chain.cpdag(), "V0", "V9999").witness.nodes) == 10_000
    assert pb.identify(chain.replace(hidden=names[1:-1]), "V0", "V9999").estimand.latex().count("P(") == 1
    with pytest.raises(pb.GraphError, match="cycle"):
        chain.replace(directed=[*chain.directed, ("V9999", "V0")])
