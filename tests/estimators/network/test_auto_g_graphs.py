"""The unit graph decides the verdict and the models."""

import numpy as np
import pytest
from network_fixtures import no_selection  # noqa: F401
from numpy.testing import assert_allclose

import pybridge as pb
from pybridge.estimators.network.unit_graph import UnitGraph, make_plan
from pybridge.graph.text import parse
from pybridge.identification.verdict import decide
from pybridge.questions.query import make_query

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
TIES = pb.simulate.random_network(400, seed=0)
DATA = pb.simulate.mediator_study(TIES, seed=0).rename(columns={"C1": "C"})
FRONT_DOOR = "C -> A; C -> M; C -> Y; A -> M; nb(A) -> M; M -- nb(M); M -> Y; nb(A) -> Y; "


def run(graph=None, data=DATA, **keywords):
    return pb.auto_g(data, TIES, "A", "Y", graph=graph, seed=0, **keywords)


def test_covariates_are_short_for_the_usual_graph():
    long = run("C -> A; C -> Y; nb(C) -> Y; A -> Y; nb(A) -> Y; Y -- nb(Y)")
    assert long.to_dict() == run(covariates=["C"]).to_dict() == run(covariates="C").to_dict()
    assert set(long.coefficients.term) >= {"intercept", "C", "nb(C)", "A", "nb(A)", "nb(Y)", "nb(A)>=1", "A:nb(A)"}


def test_one_graph_written_in_several_ways(tmp_path):
    text = FRONT_DOOR + "A <-> Y"
    (tmp_path / "unit.txt").write_text(text)
    turned = ";".join(reversed(text.replace("nb(A) -> M", "A -> nb(M)").replace("M -> Y", "nb(M) -> nb(Y)").split(";")))
    ways = turned, FRONT_DOOR + "hidden: U; U -> A; U -> Y", pb.Graph(text, kind="segregated"), tmp_path / "unit.txt"
    expected = run(text, precision=0.5).estimate
    for way in ways:
        assert_allclose(run(way, precision=0.5).estimate, expected)


@pytest.mark.parametrize(
    ("graph", "hedge"),
    [
        ("A -> Y; A <-> Y", {"A", "Y"}),
        (FRONT_DOOR + "A <-> Y; A -> Y", {"A", "Y"}),
        ("A -> M; A <-> M; nb(M) -> Y", {"A", "M"}),  # one unit alone would not show this
        ("A -> M; A <-> M; M -> C; C -- Y", {"A", "M"}),
        ("nb(A) -> Y; nb(A) <-> Y", {"A", "nb(Y)"}),
    ],
)
def test_refusal_comes_with_its_hedge(graph, hedge):
    with pytest.raises(pb.NotIdentifiedError, match="hedge") as caught:
        run(graph)
    assert set(caught.value.witness.nodes) == hedge


@pytest.mark.parametrize("graph", ["A -> Y; Y <-> nb(Y)", "A -> M; M -> Y; A <-> nb(A); A <-> Y"])
def test_a_pair_is_not_enough_when_confounding_crosses_ties(graph):
    assert decide(make_query(UnitGraph.read(parse(graph)).expand(((0, 1),)), ["A", "nb(A)"], ["Y", "nb(Y)"]))
    with pytest.raises(pb.QueryError, match="distant units"):
        run(graph)


def test_without_interference_the_spillover_is_exactly_zero():
    e = run("A -> M; M -> Y; C <-> nb(A); C -> Y", allocation=0.3, baseline=0.1)
    assert e.estimate["spillover"] == e.std_error["spillover"] == 0
    assert_allclose(e.estimate["overall"], 0.2 * e.estimate["direct"])


def test_where_no_path_returns_the_direct_effect_is_exactly_zero():
    e = run("nb(A) -> M; M -> Y", allocation=0.3)
    assert e.estimate["direct"] == e.std_error["direct"] == 0
    assert e.estimate["spillover"] == e.estimate["overall"] != 0
    assert run("nb(A) -> M; M -- nb(M); M -> Y", precision=0.5).estimate["direct"] > 0


def test_an_accepted_graph_is_identified_on_a_larger_network():
    rng, names, verdicts = np.random.default_rng(0), "CAMKY", []
    wheel = ((0, 1), (0, 2), (0, 3), (0, 4), (1, 2), (2, 3), (3, 4), (1, 4), (4, 5), (5, 6))
    edges = [(f"{a} -> {b}", 0.4) for i, a in enumerate(names) for b in names[i + 1 :]]
    edges += [(e.replace("->", "<->"), 0.12) for e, _ in edges]
    edges += [(f"nb({e[0]}){e[1:]}", p / 2) for e, p in edges] + [(f"{v} -- nb({v})", 0.15) for v in names]
    for _ in range(120):
        graph = UnitGraph.read(parse(";".join([*names, *(e for e, p in edges if rng.random() < p)])))
        try:
            roles = ([v, f"nb({v})", *(f"nb{i}({v})" for i in range(2, 7))] for v in "AY")
            large = decide(make_query(graph.expand(wheel), *roles)).identified
            make_plan(graph, "A", "Y")
            verdicts.append((True, large))
        except pb.NotIdentifiedError:
            verdicts.append((False, large))
        except (pb.GraphError, pb.QueryError):
            pass
    assert set(verdicts) == {(True, True), (False, False)}


def test_only_the_formula_needs_columns():
    e = run("Z -> A; Z -- nb(Z); A -- nb(A); A -> Y; Y -> W", DATA[["A", "Y"]])
    assert_allclose(e.estimate["direct"], DATA.groupby("A").Y.mean().diff()[1], atol=1e-5)
    assert_allclose(e.estimate["spillover"], 0, atol=1e-5)


def test_a_treatment_with_no_path_has_no_effect():
    e = run("C -> A; C -> Y; Y -- nb(Y)", allocation=0.7)
    assert (e.estimate.drop("mean") == 0).all()
    assert abs(e.estimate["mean"] - DATA.Y.mean()) < 0.01


@pytest.mark.usefixtures("no_selection")
def test_a_covariate_confounded_with_the_outcome_brings_its_parents():
    e = run("A -> Y; C -> A; C <-> Y; nb(C2) -> C", precision=0.5)
    assert set(e.coefficients.term) == {"intercept", "A", "C'", "nb(C2)"}


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"graph": "A -> Y; nb(Y) -> Y"}, pb.GraphError, r"nb\(Y\) -- Y"),
        ({"graph": "A -> Y; nb(nb(A)) -> Y"}, pb.GraphError, "past the neighbours"),
        ({"graph": "kind: mpdag; A -> Y; Y -- nb(Y)"}, pb.GraphError, "depend on each other"),
        ({"graph": "A -> Y; Y -- nb(Y); C <-> Y"}, pb.GraphError, "segregated"),
        ({"graph": "a -> Y"}, pb.QueryError, "Did you mean 'a'"),
        ({"graph": "A -> Y", "covariates": ["C"]}, pb.QueryError, "not both"),
        ({"graph": 3}, pb.GraphError, "takes text"),
        ({"covariates": ["A"]}, pb.QueryError, "one role"),
        ({"covariates": ["C22"]}, pb.DataError, "Did you mean 'C2'"),
        ({"allocation": 50}, pb.QueryError, "from 0 to 1"),
        ({"allocation": []}, pb.QueryError, "probabilities"),
        ({"allocation": "half"}, pb.DataError, "half"),
        ({"baseline": float("nan")}, pb.QueryError, "from 0 to 1"),
        ({"method": "mle"}, pb.QueryError, "coding"),
        ({"draws": 2.5}, pb.QueryError, "whole number"),
    ],
)
def test_bad_questions(keywords, error, words):
    with pytest.raises(error, match=words):
        run(**keywords)
