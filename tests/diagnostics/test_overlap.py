import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import pybridge as pb
from pybridge.data.sample import RowOptions, Sample
from pybridge.diagnostics.overlap import overlap_warnings
from pybridge.identification.formula import Probability
from pybridge.io.opening import open_source


def warnings_for(log_odds, model):
    rng = np.random.default_rng(0)
    c = rng.normal(size=2_000)
    data = {"C": c, "A": (rng.random(len(c)) < expit(log_odds(c))).astype(int)}
    sample, graph = Sample(open_source(data), ["A", "C"], RowOptions()), pb.Graph("C -> A -> Y; C -> Y")
    return list(overlap_warnings(sample, graph, Probability(("Y",), ("A", "C")), {"A": [0, 1]}, {}, model))


@pytest.mark.parametrize(("slope", "count"), [(0.5, 0), (5, 2)])
def test_a_scikit_learn_model_gives_the_same_warnings(slope, count):
    ours = warnings_for(lambda c: slope * c, None)
    assert len(ours) == count
    assert warnings_for(lambda c: slope * c, LogisticRegression(C=1e12, tol=1e-10)) == ours


def test_a_tree_sees_a_gap_in_the_middle():
    (warning,) = warnings_for(lambda c: np.where(np.abs(c) < 0.3, -50, 0), DecisionTreeClassifier(max_depth=2))
    assert "A = 1 is very unlikely" in warning
