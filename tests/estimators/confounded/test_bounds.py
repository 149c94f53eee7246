"""`bounds`, against recorded answers and the true effects of models with hidden variables."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from oracles import DiscreteModel

import pybridge as pb

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
TRIAL, BOW = "Z -> X -> Y; X <-> Y", "X -> Y; X <-> Y"
STRATIFIED = TRIAL + "; C -> Z; C -> X; C -> Y"
COUNTS = {"weights": "n", "weight_type": "frequency"}


def trial(seed, n=2000, strata=1, leak=0.0):
    """The effect is 0.3."""
    rng = np.random.default_rng(seed)
    c, u = rng.integers(strata, size=n), rng.random(n)
    z = rng.random(n) < 0.4 + 0.2 * (c % 2)
    x = (u < 0.15 + 0.6 * z) & (not leak)
    y = rng.random(n) < 0.3 * x + 0.4 * u + 0.2 * (c % 2) + leak * z
    return pd.DataFrame({"C": c.astype(str), "Z": 1 * z, "X": 1 * (x | (bool(leak) & (u < 0.05))), "Y": 1 * y})


def ends(found):
    return [found.lower, found.upper]


def test_recorded_answers(reference):
    for case in reference("bounds.jsonl"):
        graph = pb.Graph("; ".join(map(" ".join, case["edges"])), hidden=case["hidden"])
        data = pd.DataFrame(case["table"], columns=[*case["nodes"], "n"])
        contrast = case["high"], case["low"]
        found = pb.bounds(data, graph, list(case["high"]), "Y", contrast, weights="n", outcome_level=1)
        assert ends(found) == pytest.approx(case["bounds"], abs=1e-8), case["name"]
        assert found.sharp


def test_the_vitamin_a_trial():
    data = pd.DataFrame({"Z": [0, 0, 1, 1, 1, 1], "X": [0, 0, 0, 0, 1, 1], "Y": [0, 1] * 3})
    data["n"] = [74, 11514, 34, 2385, 12, 9663]
    found = pb.bounds(data, TRIAL, "X", "Y", **COUNTS)
    assert ends(found) == pytest.approx([-0.1946, 0.0054], abs=5e-5)
    assert found.conf_int().to_numpy()[0] == pytest.approx([-0.2019, 0.0072], abs=5e-4)
    rows = data.loc[data.index.repeat(data["n"])].sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(pb.bounds(rows, TRIAL, "X", "Y").tidy(0.9), found.tidy(0.9))
    assert json.loads(json.dumps(found.to_dict()))["sharp"] is True
    assert "Bounds on the effect" in found.plot().get_xlabel()
    with pytest.warns(pb.PybridgeWarning, match="weight_type='frequency'"):
        assert pb.bounds(data, TRIAL, "X", "Y", weights="n").conf_int().to_numpy().tolist() == [[-1, 1]]


def test_true_effects_of_random_models_lie_inside():
    rng, kinds = np.random.default_rng(0), set()
    for _ in range(250):
        nodes = list("ABCDY")[int(rng.integers(3)) :]
        treatment = sorted(map(str, rng.choice(nodes[:-1], 1 + (rng.random() < 0.2), replace=False)))
        arrows, arcs = ([e for e in combinations(nodes, 2) if rng.random() < chance] for chance in (0.45, 0.15))
        arrows, arcs = (sorted({*edges, (treatment[-1], "Y")}) for edges in (arrows, arcs))
        model = DiscreteModel(rng, nodes, arrows, bidirected=arcs, most_levels=2 + (rng.random() < 0.3))
        contrast = [dict.fromkeys(treatment, level) for level in (1, 0)]
        high, low = (model.truth(side, ["Y"], {}) @ np.arange(model.levels["Y"]) for side in contrast)
        graph = pb.Graph(nodes=nodes, directed=arrows, bidirected=arcs)
        found = pb.bounds(model.rows(), graph, treatment, "Y", contrast, weights="p")
        assert found.lower - 1e-8 <= high - low <= found.upper + 1e-8, graph
        assert found.upper - found.lower <= 2 * (model.levels["Y"] - 1)
        kinds.add((found.sharp, bool(found.diagnostics["instruments"]), bool(found.diagnostics["strata"])))
    assert len(kinds) >= 6


def test_strata_are_solved_apart_and_averaged():
    data = trial(0, 6000, strata=3)
    parts = [np.multiply(ends(pb.bounds(rows, TRIAL, "X", "Y")), len(rows)) for _, rows in data.groupby("C")]
    found = pb.bounds(data, STRATIFIED, "X", "Y", discrete="C")
    assert found.sharp
    assert ends(found) == pytest.approx(sum(parts) / len(data))


def test_thin_strata_do_not_narrow_the_bounds():
    wide = pb.bounds(trial(0, 100_000, strata=2), STRATIFIED, "X", "Y", discrete="C")
    thin = pb.bounds(trial(1, 3000, strata=200), STRATIFIED, "X", "Y", discrete="C")
    assert not thin.sharp
    assert wide.lower - 0.2 < thin.lower < wide.lower + 0.03
    assert wide.upper - 0.03 < thin.upper < wide.upper + 0.2


def test_a_continuous_outcome_instrument_or_confounder():
    rng = np.random.default_rng(0)
    z, u, c = rng.random((3, 5000))
    x = 1 * (u < z)
    data = pd.DataFrame({"Z": z, "C": c, "X": x, "Y": 10 + 2 * x + 8 * u})
    plain = pb.bounds(data, BOW, "X", "Y", outcome_range=(10, 20))
    y = data["Y"]
    assert plain.lower == pytest.approx(np.where(x, y, 10).mean() - np.where(x, 20, y).mean())
    assert (plain.upper - plain.lower, plain.sharp) == (pytest.approx(10), True)
    tighter = pb.bounds(data, TRIAL, "X", "Y", outcome_range=(10, 20))
    assert plain.lower + 1 < tighter.lower < 2 < tighter.upper < plain.upper - 1
    unused = pb.bounds(data, STRATIFIED, "X", "Y", outcome_range=(10, 20))
    assert (ends(unused), unused.sharp) == (pytest.approx(ends(plain)), False)
    assert "'Z' is not used" in repr(unused)


def test_an_identified_effect_is_a_point():
    data = trial(0)
    found, fit = pb.bounds(data, "X -> Y", "X", "Y"), pb.estimate(data, "X -> Y", "X", "Y")
    assert ends(found) == pytest.approx([fit.values[0]] * 2)
    pd.testing.assert_frame_equal(found.conf_int(0.8), fit.conf_int(0.8))


def test_copies_within_clusters_add_nothing():
    data = trial(0, 600).assign(id=np.arange(600))
    alone, copied = (pb.bounds(d, TRIAL, "X", "Y", cluster="id") for d in (data, pd.concat([data] * 9)))
    assert copied.conf_int().to_numpy() == pytest.approx(alone.conf_int().to_numpy(), abs=0.01)


def test_proof_against_the_graph_is_told_from_noise():
    with pytest.raises(pb.DataError, match="contradict the graph"):
        pb.bounds(trial(0, leak=0.4), TRIAL, "X", "Y")
    data = pd.DataFrame({"Z": [0, 0, 1, 1, 1], "X": [0, 0, 0, 0, 1], "Y": [0, 1, 0, 1, 1], "n": [50, 50, 52, 20, 28]})
    with pytest.warns(pb.PybridgeWarning, match="no more than noise"):
        found = pb.bounds(data, TRIAL, "X", "Y", **COUNTS)
    assert not found.sharp
    assert found.lower <= found.upper


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"X": np.arange(2000) % 25}, {"discrete": "X", "contrast": (1, 0)}, "the limit is 10,000"),
        ({"X": np.arange(2000) / 7}, {}, "'X' is continuous"),
        ({"X": np.arange(2000) % 3}, {}, "contrast="),
        ({"Y": np.arange(2000) / 7}, {}, "outcome_range="),
        ({"Y": np.arange(2000) / 7}, {"outcome_range": (0, 1)}, "outside"),
        ({"Y": [*"abcd"] * 500}, {}, "outcome_level='d'"),
        ({}, {"outcome_range": (1, 0)}, "in order"),
        ({}, {"contrast": (1, 1)}, "itself"),
        ({"Z": [np.nan, *[0, 1] * 999, 1]}, {}, "missing='drop'"),
    ],
)
def test_refusals(changes, options, message):
    with pytest.raises(pb.PybridgeError, match=message):
        pb.bounds(trial(0).assign(**changes), TRIAL, "X", "Y", **options)


def test_an_instrument_with_many_small_levels_does_no_harm():
    data = trial(0).assign(Z=np.arange(2000) % 100)
    found, plain = pb.bounds(data, TRIAL, "X", "Y", discrete="Z"), pb.bounds(data, BOW, "X", "Y")
    assert plain.lower <= found.lower < 0.3 < found.upper <= plain.upper


def test_a_few_rows_that_agree_leave_doubt():
    found = pb.bounds(dict.fromkeys("ZXY", [0, 1] * 8), TRIAL, "X", "Y")
    assert found.conf_int().iloc[0, 0] < 0.025 ** (1 / 16) * 2 - 1 + 0.1 < found.lower  # near the exact limit


def test_a_mediator_that_is_absent_or_has_gaps_costs_no_rows():
    z, u, e = np.random.default_rng(0).integers(2, size=(3, 400))
    data = {"Z": z, "X": z | u & e, "Y": (z | u) ^ e}
    expected = pb.bounds(data, "Z -> X -> Y; X <-> Y", "X", "Y")
    for table in data, data | {"M": np.where(data["Y"] & u, np.nan, data["X"])}:
        found = pb.bounds(table, "Z -> X -> M -> Y; X <-> M <-> Y; X <-> Y", "X", "Y", missing="drop")
        assert (found.n, found.lower, found.upper, found.sharp) == (400, expected.lower, expected.upper, False)


@pytest.mark.parametrize("graph", ["C -> X -> Y; C -> Y", "Z o-> X; C o-> X; X -> Y; C -> Y"])
@pytest.mark.parametrize("levels", [["bad", "fair", "good"], [1, 2, 3], [0, 1, 1]])
def test_bounds_on_one_level_meet_if_the_effect_is_identified(graph, levels):
    data = trial(0).assign(C=np.random.default_rng(1).normal(size=2000))
    data["Y"] = np.array(levels, object)[data.Y + (data.C > 0.5)]
    data.loc[:20, "Y"] = None
    found = pb.bounds(data.infer_objects(), graph, "X", "Y", outcome_level=levels[0], missing="drop")
    by_hand = pb.estimate(data.dropna().assign(Y=lambda d: levels[0] == d.Y), graph, "X", "Y")
    assert ends(found) == pytest.approx([by_hand.values[0]] * 2, abs=0.003)
    assert (found.sharp, found.outcome, found.diagnostics["dropped_rows"]) == (True, "Y", 21)


def test_strata_of_single_rows_do_not_make_bounds_sharp():
    data = trial(0, n=300).assign(C=np.arange(300))
    assert not pb.bounds(data, STRATIFIED, "X", "Y", discrete="C").sharp


@pytest.mark.parametrize(("function", "graph"), [(pb.bounds, TRIAL), (pb.sensitivity, "X -> Y")])
def test_merged_spellings_are_reported(function, graph):
    data = trial(0).assign(X=lambda d: np.where(d.X, np.where(d.index % 9, "Drug", "DRUG"), "Placebo"))
    assert "DRUG" in str(function(data, graph, "X", "Y"))


def test_many_levels_on_few_rows_enter_by_the_outcomes_mean():
    rng = np.random.default_rng(0)
    z, y = rng.integers(15, size=(2, 600))
    data = pd.DataFrame({"Z": z.astype(str), "X": rng.random(600) < z / 15, "Y": y})
    by_mean = pb.bounds(data, TRIAL, "X", "Y", outcome_range=(0, 14))
    assert ends(pb.bounds(data, TRIAL, "X", "Y", discrete="Y")) == pytest.approx(ends(by_mean))
