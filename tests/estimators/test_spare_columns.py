"""A cause of the outcome that is no confounder costs no rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pybridge as pb

GRAPH = "Z -> X -> Y; C -> Z; C -> X; C -> Y; Q -> Y"
C, P, Q, Z, U, E = np.random.default_rng(0).normal(size=(6, 400))
DATA = pd.DataFrame({"C": C, "Q": Q, "Z": Z + C, "X": Z + C + U, "Y": Z + 2 * C + U + P + Q + E})


def answer(function, data, graph):
    found = function(data, graph, "X", "Y", missing="drop", seed=0)
    return found.n, found.robustness_value if function is pb.sensitivity else found.values[0]


@pytest.mark.parametrize("function", [pb.estimate, pb.instrumental, pb.sensitivity])
def test_gaps_that_follow_the_outcome_do_no_harm(function):
    gaps = DATA.assign(P=np.where(DATA.Y < 1, P, np.nan))
    for data in DATA, gaps:
        assert answer(function, data, GRAPH + "; P -> Y") == pytest.approx(answer(function, DATA, GRAPH))
    assert answer(function, gaps, GRAPH + "; Z <- P -> Y")[0] == gaps.P.count()


DOOR = "C -> A -> M -> Y; C -> M; C -> Y; A <-> Y"
VISITS = "C -> A -> L -> B -> Y; A -> Y; L -> Y; C -> Y"
STAGED = {
    "front door": (pb.estimate, DOOR, "A"),
    "dose behind a front door": (pb.estimate, DOOR.replace("A", "X"), "X"),
    "visits": (pb.estimate, VISITS, ["A", "B"]),
    "doses at visits": (pb.estimate, VISITS.replace("A", "X").replace("B", "Z"), ["X", "Z"]),
    "visits on an MPDAG": (pb.estimate, f"kind: mpdag; {VISITS}; C -- Q", ["A", "B"]),
    "mediation": (partial(pb.mediation, mediators="M"), "C -> A -> M -> Y; A -> Y; C -> Y", "A"),
}


@pytest.mark.parametrize("edges", ["P -> Y", "{} -> P -> Y"])
@pytest.mark.parametrize("name", STAGED)
def test_staged_plans_lose_no_rows_to_a_spare_cause(name, edges):
    function, graph, treatment = STAGED[name]
    edges = edges.format({"visits": "L", "doses": "L"}.get(name.split()[0], "M"))
    noise = np.random.default_rng(1).normal(size=(4, 400))
    data = DATA.assign(A=C / 2 + noise[0] > 0, B=noise[1] > 0, M=noise[2] + P, L=noise[3] + U)
    expected = function(data, graph, treatment, "Y")
    for table, missing in (data, "error"), (data.assign(P=np.where(data.Y < 1, P, np.nan)), "drop"):
        found = function(table, f"{graph}; {edges}", treatment, "Y", missing=missing)
        assert (found.n, found.method) == (400, expected.method)
        assert found.values == pytest.approx(expected.values)


@pytest.mark.parametrize("name", ["front door", "mediation"])
def test_a_confounder_of_the_mediator_is_not_spare(name):
    function, graph, treatment = STAGED[name]
    data = DATA.assign(A=C / 2 + Z > 0, M=U + P, P=np.where(Q < 1, P, np.nan))
    assert function(data, f"{graph}; M <- P -> Y", treatment, "Y", missing="drop").n == data.P.count()
    with pytest.raises(pb.DataError, match="'P'"):
        function(data.drop(columns="P"), f"{graph}; M <- P -> Y", treatment, "Y")
