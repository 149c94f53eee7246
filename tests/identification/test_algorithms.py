"""Each kind of graph gets its own algorithms, or a refusal."""

import pytest

import pybridge as pb
from pybridge.graph.kinds import EDGES_OF_KIND
from pybridge.identification.algorithms import ALGORITHMS, supports
from pybridge.identification.enumeration import effect_cases, parent_cases
from pybridge.identification.implications import implications
from pybridge.identification.pairs import Pairs
from pybridge.questions.query import make_query
from pybridge.remedies import spelt


def test_every_kind_has_a_row():
    assert set(ALGORITHMS) == set(EDGES_OF_KIND)


@pytest.mark.parametrize("text", ["X -> Y", "X -> Y; Y <-> Z", "U -> X -> Y; U -> Y; hidden: U"])
@pytest.mark.parametrize(
    "ask",
    [
        lambda graph: pb.identify(graph, "X", "Y"),
        lambda graph: pb.adjustment_set(graph, "X", "Y"),
        lambda graph: pb.adjustment_sets(graph, "X", "Y"),
        lambda graph: pb.is_adjustment_set(graph, "X", "Y"),
        lambda graph: list(implications(graph, graph.nodes)),
        lambda graph: effect_cases(make_query(graph, "X", "Y"), 10),
        lambda graph: parent_cases(make_query(graph, "X", "Y"), 10),
        lambda graph: Pairs(graph, ["X"], ["Y"]),
    ],
)
def test_a_kind_without_a_row_is_refused_even_if_its_edges_fit_another(monkeypatch, text, ask):
    monkeypatch.setitem(EDGES_OF_KIND, "novel", ("->", "<->"))
    with pytest.raises(pb.QueryError, match="not defined here for a graph of kind 'novel'"):
        ask(pb.Graph(text, "novel"))


@pytest.mark.parametrize(
    ("text", "kind", "narrowest", "adjustment", "ida"),
    [
        ("A -> B", "segregated", "dag", True, True),
        ("A -> B", "mpdag", "dag", True, True),
        ("A -- B", "cpdag", "cpdag", True, True),
        ("A <-> B", "segregated", "admg", True, False),
        ("A -- B", "segregated", "chain", False, False),
    ],
)
def test_support_follows_the_edges_that_a_graph_has(text, kind, narrowest, adjustment, ida):
    graph = pb.Graph(text, kind)
    assert graph.narrowest_kind == narrowest
    assert (supports(graph, "adjustment sets"), supports(graph, "IDA estimates")) == (adjustment, ida)


def test_refusals_and_verdicts_carry_their_remedies():
    with pytest.raises(pb.QueryError) as refusal:
        pb.adjustment_set(pb.Graph("X -> Y -- Z", "chain"), "X", "Y")
    assert spelt(refusal.value.message, "r").endswith("Use identify_effect() and estimate_effect().")
    verdict = pb.identify(pb.Graph("X -- Y", "cpdag"), "X", "Y")
    assert verdict.message() == str(verdict)
    assert "`pybridge possible-effects`" in spelt(verdict.message(), "cli")
