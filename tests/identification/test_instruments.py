"""Instruments and next steps, against recorded answers and a search of all sets with networkx."""

import json
from itertools import chain, combinations

import networkx as nx
import numpy as np
import pytest

import pybridge as pb
from pybridge.remedies import printout


def valid(graph, instruments, given, x, y):
    dag = nx.DiGraph([*graph.directed, *((edge, end) for edge in graph.bidirected for end in edge)])
    dag.add_nodes_from(graph.nodes)
    cut = nx.restricted_view(dag, [], [(x, v) for v in dag[x] if nx.has_path(dag, v, y)])
    return (
        nx.descendants(dag, x).isdisjoint([*instruments, *given])
        and not nx.is_d_separator(dag, set(instruments), {x}, set(given))
        and nx.is_d_separator(cut, set(instruments), {y}, set(given))
    )


def subsets(items):
    return chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))


def random_graph(rng, size, hidden=0):
    names = [f"V{i}" for i in range(size)]
    pairs = list(combinations(names, 2))
    x, y = (names[i] for i in sorted(rng.choice(np.arange(hidden, size), 2, replace=False)))
    arrows, arcs = ([pair for pair in pairs if rng.random() < chance] for chance in (0.35, 0.17))
    graph = pb.Graph(nodes=names, directed=arrows, bidirected=arcs, hidden=names[:hidden])
    return (
        graph
        if nx.has_path(graph.replace(bidirected=[]).to_networkx(), x, y)
        else graph.replace(directed=[*arrows, (x, y)]),
        x,
        y,
    )


def test_recorded_answers(reference):
    for case in reference("instruments.jsonl"):
        graph = pb.Graph("; ".join(map(" ".join, case["edges"])), nodes=case["nodes"])
        found = pb.instruments(graph, case["treatment"], case["outcome"])
        assert bool(found) == case["has_instrument"]
        assert all(valid(graph, [z], given, case["treatment"], case["outcome"]) for z, given in found)


@pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
def test_the_search_is_sound_minimal_and_complete():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(250):
        graph, x, y = random_graph(rng, int(rng.integers(4, 8)))
        others, found = set(graph.nodes) - {x, y}, pb.instruments(graph, x, y)
        assert bool(found) == any(valid(graph, [z], w, x, y) for z in others for w in subsets(others - {z}))
        for z, given in found:
            assert [w for w in subsets(given) if valid(graph, [z], w, x, y)] == [tuple(given)]
        if found:
            noise = {name: rng.normal(size=30) for name in graph.nodes}
            used = pb.instrumental(noise, graph, x, y, method="parametric", se=None).diagnostics
            assert valid(graph, used["instruments"], used["given"], x, y)
        seen.add((bool(found), any(given for _, given in found)))
    assert len(seen) == 3


def test_a_long_chain_is_searched_once():
    graph = pb.Graph(" -> ".join(f"V{i}" for i in range(300)) + "; V298 <-> V299")
    assert len(pb.instruments(graph, "V298", "V299")) == 298


@pytest.mark.parametrize(
    ("text", "kind", "treatment"),
    [("Z -- X; X -- Y", "cpdag", "X"), ("Z -- X; X -> Y", "chain", "X"), ("Z -> X -> Y; Z -> Y", None, ["Z", "X"])],
)
def test_other_questions_are_refused(text, kind, treatment):
    with pytest.raises(pb.QueryError, match="Instruments"):
        pb.instruments(pb.Graph(text, kind), treatment, "Y")


@pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
def test_every_suggestion_works():
    rng, kinds = np.random.default_rng(1), set()
    for _ in range(120):
        graph, x, y = random_graph(rng, 7, hidden=int(rng.integers(3)))
        verdict = pb.identify(graph, x, y)
        assert verdict.identified != any(step.kind == "measure" for step in verdict.next_steps)
        data = {name: rng.integers(2, size=200) for name in graph.nodes}
        for step in verdict.next_steps:
            kinds.add((step.kind, bool(step.nodes), bool(step.edges)))
            if step.kind == "instrument":
                assert valid(graph, step.nodes, step.given, x, y)
                assert np.isfinite(pb.instrumental(data, graph, x, y, step.nodes, "parametric").values).all()
            elif step.kind == "bounds":
                found = pb.bounds(data, graph, x, y)
                assert found.lower <= 0 <= found.upper
            else:
                measured = graph.replace(
                    hidden=set(graph.hidden) - set(step.nodes),
                    bidirected=set(graph.bidirected) - set(step.edges),
                    directed=[*graph.directed, *(("".join(edge), end) for edge in step.edges for end in edge)],
                )
                assert pb.identify(measured, x, y).identified
    assert len(kinds) == 5


def test_a_hidden_mediator_and_unknown_directions_are_ways_on():
    steps = pb.identify("X -> M -> Y; X <- U -> Y; hidden: U, M", "X", "Y").next_steps
    assert [step.nodes for step in steps if step.kind == "measure"] == [("U",), ("M",)]
    graph, data = pb.Graph("X -- Y", "cpdag"), {"X": [0, 1, 0, 1, 1], "Y": [0, 1, 1, 0, 1]}
    steps = pb.identify(graph, "X", "Y").next_steps
    assert [step.function for step in steps] == ["possible_effects", "bounds"]
    assert all(getattr(pb, step.function)(data, graph, "X", "Y") is not None for step in steps)


def test_the_steps_are_lazy_data_in_each_spelling():
    question = "Z -> X -> Y; X <- U -> Y; hidden: U", "X", "Y"
    verdict = pb.identify(*question)
    assert not verdict.identified
    assert "next_steps" not in vars(verdict)
    steps = json.loads(json.dumps(verdict.to_dict()))["next_steps"]
    assert [(s["kind"], s["nodes"]) for s in steps] == [("instrument", ["Z"]), ("bounds", []), ("measure", ["U"])]
    assert "instrumental()" in printout(verdict, "r")
    assert "`pybridge bounds`" in printout(verdict, "cli")
    with pytest.raises(pb.NotIdentifiedError, match="Z is an instrument") as caught:
        pb.estimate({name: [0, 1] for name in "XYZ"}, *question)
    assert caught.value.next_steps == verdict.next_steps


def test_a_subgroup_or_several_outcomes_are_no_dead_end():
    def kinds(*question):
        return [step.kind for step in pb.identify(*question).next_steps]

    assert kinds("C o-o X; X o-o Y; C o-o Y", "X", "Y", "C") == kinds("X o-o Y; X o-o W", "X", ["Y", "W"]) == ["bounds"]
    assert kinds("Z -> X -> Y; X <-> Y; C -> Y", "X", "Y", "C") == ["instrument", "bounds", "measure"]
    collider = "X -> Y; X <-> C <-> Y"
    assert kinds(collider, "X", "Y", "C")[0] == "everyone"
    assert pb.identify(collider, "X", "Y")
