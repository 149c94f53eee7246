"""A cause of the outcome that is no confounder costs no rows."""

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
