"""Front doors, sequences and natural effects on exact tables of random graphs, with models made wrong on purpose."""

from collections import Counter
from contextlib import contextmanager
from itertools import combinations, pairwise, product
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from counterfactuals import Units
from oracles import DiscreteModel, member_dags

import pybridge as pb
from pybridge.estimators.robust.engine import Regression
from pybridge.estimators.robust.nuisances import Learning
from pybridge.identification.adjustment import optimal_set
from pybridge.identification.draws import drawn_groups
from pybridge.identification.sequences import visits_of
from pybridge.questions.query import make_query

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
EXACT = {"weights": "p", "method": "doubly_robust", "se": None}


@contextmanager
def wrong(*kinds):
    """Bend all "regressions" or all "weights", each by a function of its own inputs."""
    right = Learning._predicted

    def bent(self, key, at):
        found, names = right(self, key, at), self.models[key].names
        bend = np.sin(1 + self.table(names, at) @ np.sqrt(np.arange(2, len(names) + 2)))
        if isinstance(key, Regression):
            return found + bend * ("regressions" in kinds)
        found = found * np.exp(np.outer(bend, np.arange(found.shape[1])) * ("weights" in kinds))
        return found / found.sum(axis=1, keepdims=True)

    with patch.object(Learning, "_predicted", bent):
        yield


def assert_doubly_robust(function, truth, *arguments, **options):
    for kinds in (), ("regressions",), ("weights",):
        with wrong(*kinds):
            found = function(*arguments, **EXACT, **options)
        assert found.values == pytest.approx(truth, abs=1e-9), (kinds, arguments[1:], options)
    return found


def random_edges(rng, confounding, sizes=(4, 7)):
    order = [str(name) for name in rng.permutation(list("ABCDEFG"))[: rng.integers(*sizes)]]
    pairs = list(combinations(order, 2))
    directed = [pair for pair in pairs if rng.random() < 0.6]
    return order, directed, [pair for pair in pairs if rng.random() < confounding][:4]


def pick(rng, names, count):
    return [str(name) for name in rng.choice(names, min(count, len(names)), replace=False)]


def staged_questions(rng, treatments, confounding, partly_known=False):
    """Identified effects that no set adjusts for, on graphs that the engine accepts."""
    while True:
        order, directed, bidirected = random_edges(rng, confounding)
        graph = pb.Graph(nodes=order, directed=directed, bidirected=bidirected)
        treatment = pick(rng, order[:-1], rng.choice(treatments))
        if partly_known:
            graph = graph.cpdag().orient([edge for edge in directed if set(edge) & set(treatment)])
        query = make_query(graph, treatment, order[-1])
        if (partly_known and not graph.undirected) or not pb.identify(graph, treatment, order[-1]):
            continue
        if optimal_set(query) is None and (visits_of(query) or drawn_groups(query)):
            yield order, directed, bidirected, graph, treatment


@pytest.mark.parametrize(
    ("treatments", "confounding", "partly_known", "count"),
    [([1], 0.25, False, 170), ([2, 3], 0, False, 90), ([2, 3], 0.2, False, 190), ([2, 3], 0, True, 60)],
)
def test_random_graphs(treatments, confounding, partly_known, count):
    rng, done = np.random.default_rng(count), 0
    for order, directed, bidirected, graph, treatment in staged_questions(rng, treatments, confounding, partly_known):
        model = DiscreteModel(rng, order, directed, bidirected=bidirected, most_levels=2 + (done % 4 == 0))
        if model.levels[outcome := order[-1]] > 2:
            continue
        high = {a: int(rng.integers(model.levels[a])) for a in treatment}
        low = {a: (level + 1) % model.levels[a] for a, level in high.items()}
        truth = model.truth(high, [outcome], {})[1] - model.truth(low, [outcome], {})[1]
        assert_doubly_robust(pb.estimate, [truth], model.rows(), graph, treatment, outcome, (high, low), discrete=order)
        if (done := done + 1) == count:
            break


def test_the_oracle_notices_when_both_are_wrong():
    model = DiscreteModel(np.random.default_rng(0), list("CAMY"), [*map(tuple, ["CA", "CM", "AM", "MY"])], (), ["AY"])
    question = model.rows(), "C -> A -> M -> Y; C -> M; A <-> Y", "A", "Y"
    with wrong("regressions", "weights"):
        bent = pb.estimate(*question, **EXACT)
    assert abs(bent.values - pb.estimate(*question, **EXACT).values) > 1e-3


def test_every_treatment_without_a_bidirected_path_to_a_child_is_accepted():
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(400):
        order, directed, bidirected = random_edges(rng, 0.25, (4, 8))
        arrows, (a,) = nx.DiGraph(directed), pick(rng, order[:-1], 1)
        if order[-1] in arrows and a in (kept := nx.ancestors(arrows, order[-1])):
            hidden = nx.Graph([*bidirected, (a, a)]).subgraph({*kept, order[-1]})
            fixable = nx.node_connected_component(hidden, a).isdisjoint(arrows[a])
            query = make_query(pb.Graph(nodes=order, directed=directed, bidirected=bidirected), a, order[-1])
            assert (drawn_groups(query) is not None) == fixable
            accepted += fixable
    assert accepted > 100


def test_populations_and_subgroups():
    rng, seen = np.random.default_rng(1), Counter()
    questions = zip(range(60), staged_questions(rng, [1, 1, 2], 0.2))
    for _, (order, directed, bidirected, graph, treatment) in questions:
        units, outcome = Units(rng, order, directed, bidirected), order[-1]
        world, sides = units.world(), [dict.fromkeys(treatment, level) for level in (1, 0)]
        asked = [({"given": {v: 1}}, world[v] == 1) for v in order if v not in (*treatment, outcome)]
        if len(treatment) == 1:
            asked += [
                ({"population": whom}, world[treatment[0]] == (whom == "treated")) for whom in ("treated", "untreated")
            ]
        for options, among in asked:
            truth = units.mean(outcome, sides[0], among) - units.mean(outcome, sides[1], among)
            try:
                assert_doubly_robust(pb.estimate, [truth], units.rows(), graph, treatment, outcome, sides, **options)
                seen[next(iter(options)), len(treatment)] += 1
            except (pb.QueryError, pb.NotIdentifiedError):
                assert "given" in options
    assert min(seen["given", 1], seen["given", 2], seen["population", 1]) >= 5


def test_the_overlap_population_behind_a_front_door():
    units = Units(np.random.default_rng(3), "CAMY", [*map(tuple, ["CA", "CM", "CY", "AM", "MY"])], [("A", "Y")])
    world = units.world()
    chance = np.array([np.average(world["A"], weights=units.p * (world["C"] == c)) for c in (0, 1)])[world["C"]]
    truth = np.subtract(*(units.mean("Y", {"A": a}, chance * (1 - chance)) for a in (1, 0)))
    found = pb.estimate(units.rows(), "C -> A -> M -> Y; M <- C -> Y; A <-> Y", "A", "Y", population="overlap", **EXACT)
    assert found.values == pytest.approx([truth], abs=1e-9)


@pytest.mark.parametrize("treatment", [["A2"], ["A1", "A2"]])
@pytest.mark.parametrize("block", [[], [("M1", "M2")]])
def test_equation_seven(treatment, block):
    directed = [(f"C{i}", f"{v}{i}") for i in "12" for v in "AMY"] + [(f"M{i}", f"Y{i}") for i in "12"]
    directed += [(f"A{i}", f"M{j}") for i in "12" for j in "12"] + [("A1", "Y2"), ("A2", "Y1")]
    nodes, bidirected = [f"{v}{i}" for v in "CAMY" for i in "12"], [("A1", "Y1"), ("A2", "Y2")]
    model = DiscreteModel(np.random.default_rng(7), nodes, directed, block, bidirected)
    graph = pb.Graph(directed=directed, undirected=block, bidirected=bidirected, kind="segregated")
    sides = [dict.fromkeys(treatment, level) for level in (1, 0)]
    truth = np.subtract(*(model.truth(side, ["Y2"], {})[1] for side in sides))
    assert_doubly_robust(pb.estimate, [truth], model.rows(), graph, treatment, "Y2", sides)


def test_visits_with_a_block():
    directed = [*map(tuple, ["AL", "LB", "KY", "BY", "AY", "CA", "CK"])]
    model = DiscreteModel(np.random.default_rng(2), list("CALKBY"), directed, [("L", "K")])
    sides = {"A": 1, "B": 0}, {"A": 0, "B": 1}
    truth = np.subtract(*(model.truth(side, ["Y"], {})[1] for side in sides))
    graph = pb.Graph(directed=directed, undirected=[("L", "K")], kind="chain")
    assert_doubly_robust(pb.estimate, [truth], model.rows(), graph, ["A", "B"], "Y", sides)


def test_the_whole_past_is_not_taken_for_granted():
    graph = pb.Graph("L -> A1 -> A2 -> Y; A1 -> Y; L <-> A2; L <-> Y")
    model = DiscreteModel(np.random.default_rng(0), graph.nodes, graph.directed, (), graph.bidirected)
    question = model.rows(), graph, ["A1", "A2"], "Y", ({"A1": 1, "A2": 1}, {"A1": 0, "A2": 0})
    with pytest.raises(pb.QueryError, match="nor a sequence"):
        pb.estimate(*question, **EXACT)
    truth = np.subtract(*(model.truth(side, ["Y"], {})[1] for side in question[-1]))
    assert pb.estimate(*question, weights="p").values == pytest.approx([truth], abs=1e-9)


def test_a_mag_gives_the_effect_of_the_dag_behind_it():
    text = "I -> A -> L -> B -> Y; L -> Y; J -> B; K -> L; A -> Y"
    dag, sides = pb.Graph(text), ({"A": 1, "B": 1}, {"A": 0, "B": 0})
    model = DiscreteModel(np.random.default_rng(0), dag.nodes, dag.directed)
    truth = np.subtract(*(model.truth(side, ["Y"], {})[1] for side in sides))
    assert_doubly_robust(pb.estimate, [truth], model.rows(), pb.Graph(text, kind="mag"), ["A", "B"], "Y", sides)
    with pytest.raises(pb.NotIdentifiedError):  # as a DAG it would be identified
        pb.estimate(model.rows(), pb.Graph("A -> L -> B -> Y; L -> Y", kind="mag"), ["A", "B"], "Y", **EXACT)
    with pytest.raises(pb.QueryError, match="Write what you know as a DAG"):
        pb.mediation(model.rows(), pb.Graph(text, kind="mag"), "A", "Y", "L")


def lose(rows, rng, *stages):
    """Each stage is the columns that are lost, and those on which that depends. Later stages' columns go too."""
    lost = []
    for k, (_, causes) in enumerate(stages):
        chance = rng.uniform(0.05, 0.5, (2,) * len(causes))[tuple(rows[name] for name in causes)]
        gone = [name for names, _ in stages[k:] for name in names]
        lost.append(rows.assign(p=rows.p * chance, **dict.fromkeys(gone, np.nan)))
        rows = rows.assign(p=rows.p * (1 - chance))
    rows = pd.concat([rows, *lost])
    return rows.groupby([name for name in rows if name != "p"], dropna=False, as_index=False).p.sum()


@pytest.mark.parametrize(
    ("text", "stages"),
    [
        ("C -> A -> L -> B -> Y; L <- C -> Y; L -> Y; A -> Y", [("L", "CA"), ("B", "CAL"), ("Y", "CALB")]),
        ("C -> A -> L -> B -> Y; L <- C -> Y; L <-> Y; A -> Y", [("LB", "CA"), ("Y", "CALB")]),
        ("C -> A -> L -> B -> Y; L <- C -> Y; L -> Y; A -> Y", [("Y", "CALB")]),
        ("C -> A -> B -> Y; C -> L -> B; L -> Y; A -> Y", [("LB", "CA"), ("Y", "CALB")]),  # one set adjusts for both
    ],
)
def test_dropping_out_at_any_visit(text, stages):
    rng, graph, sides = np.random.default_rng(5), pb.Graph(text), ({"A": 1, "B": 0}, {"A": 0, "B": 1})
    units = Units(rng, "CALBY", graph.directed, graph.bidirected)
    truth, rows = np.subtract(*(units.mean("Y", side) for side in sides)), lose(units.rows(), rng, *stages)
    assert_doubly_robust(pb.estimate, [truth], rows, graph, ["A", "B"], "Y", sides, missing="adjust")
    assert abs(pb.estimate(rows, graph, ["A", "B"], "Y", sides, missing="drop", **EXACT).values - truth) > 1e-5


@pytest.mark.parametrize("stages", [[("Y", "CAM")], [("M", "CA"), ("Y", "CAM")]])
def test_lost_outcomes_and_mediators(stages):
    for last, seed in product(("A <-> Y", "A -> Y"), range(3)):
        rng, graph = np.random.default_rng(seed), pb.Graph(f"C -> A -> M -> Y; M <- C -> Y; {last}")
        units = Units(rng, "CAMY", graph.directed, graph.bidirected)
        truth, question = units.natural_effects("A", "Y", "M"), (lose(units.rows(), rng, *stages), graph, "A", "Y")
        assert_doubly_robust(pb.mediation, truth, *question, "M", missing="adjust")
        if graph.bidirected:
            assert_doubly_robust(pb.estimate, truth[:1], *question, missing="adjust")


def assert_true_witness(witness, directed, bidirected, treatment, outcome, mediators):
    arrows = nx.DiGraph(directed)
    leading = nx.ancestors(arrows.subgraph(set(arrows) - {treatment}), outcome) | {outcome}
    assert {*pairwise(witness.through), *pairwise(witness.around)} <= set(directed)
    assert (witness.through[:2], witness.around[:2]) == ((treatment, witness.nodes[0]), (treatment, witness.nodes[-1]))
    assert witness.through[-1] in leading.intersection(mediators)
    assert witness.around[-1] == outcome
    assert set(witness.around).isdisjoint(mediators)
    assert leading.issuperset(witness.nodes)
    assert set(map(frozenset, pairwise(witness.nodes))) <= set(map(frozenset, bidirected))


def test_natural_effects_equal_enumerated_counterfactuals_or_have_a_true_witness():
    rng, seen = np.random.default_rng(0), Counter()
    while seen["equal"] < 150 or seen["hopeless"] < 10:
        order, directed, bidirected = random_edges(rng, rng.choice([0, 0.15]))
        graph, start = pb.Graph(nodes=order, directed=directed, bidirected=bidirected), rng.integers(2)
        a, outcome, mediators = order[start], order[-1], pick(rng, order[start + 1 : -1], rng.integers(1, 3))
        units = Units(rng, order, directed, bidirected)
        question = units.rows(), graph, a, outcome
        try:
            assert_doubly_robust(pb.mediation, units.natural_effects(a, outcome, mediators), *question, mediators)
            seen["equal"] += 1
        except pb.QueryError as error:
            if "no causal path" not in str(error) and "quotient" not in str(error):
                raise
        except pb.NotIdentifiedError as error:
            if not pb.identify(graph, a, outcome):
                continue
            assert_true_witness(error.witness, directed, bidirected, a, outcome, mediators)
            wider = [*mediators, *error.witness.add]
            seen["added" if error.witness.add else "hopeless"] += 1
            if not error.witness.add:
                with pytest.raises(pb.NotIdentifiedError):
                    pb.mediation(*question, order[start + 1 : -1])
            elif drawn_groups(make_query(graph, a, outcome), (), order):
                truth = units.natural_effects(a, outcome, wider)
                assert pb.mediation(*question, wider, **EXACT).values == pytest.approx(truth, abs=1e-9)
    assert min(seen["added"], seen["hopeless"]) >= 5


def test_natural_effects_on_a_partly_known_graph_are_those_of_every_member():
    rng, seen = np.random.default_rng(4), Counter()
    while seen["equal"] < 40 or seen["refused"] < 40:
        order, directed, _ = random_edges(rng, 0, (4, 6))
        a, (outcome, *mediators) = order[0], pick(rng, order[1:], rng.integers(2, 4))
        known = [edge for edge in directed if a in edge or rng.random() < 0.15]
        graph = pb.Graph(nodes=order, directed=directed).cpdag().orient(known)
        if not graph.undirected or outcome not in nx.descendants(nx.DiGraph([*directed, (a, a)]), a):
            continue
        rows = DiscreteModel(rng, order, directed).rows()

        def effects(graph, question=(a, outcome, mediators), rows=rows):
            try:
                return tuple(pb.mediation(rows, graph, *question, **EXACT).values.round(9) + 0)
            except pb.NotIdentifiedError:
                return None

        members = member_dags(graph.directed, graph.undirected)
        answers, own = {effects(pb.Graph(nodes=order, directed=list(arrows))) for arrows in members}, effects(graph)
        assert answers == {own} if own else (None in answers or len(answers) > 1), (str(graph), a, outcome, mediators)
        seen["equal" if own else "refused"] += 1
