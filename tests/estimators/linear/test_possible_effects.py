from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import effect_in_dag, random_mpdag, random_query
from partial_cases import TABLE_D, chain, complete, model_of, noise

import pybridge as pb


def single_query(data, graph, treatment, outcome, options):
    fit = pb.g_regression(data, graph, treatment, outcome, **options)
    return [*fit.estimate, *fit.std_error.where(fit.estimate != 0, 0)]


def test_rows_are_exactly_the_distinct_effects_over_the_dags():
    rng = np.random.default_rng(0)
    several = 0
    for seed in range(80):
        graph, members = random_mpdag(rng, 6, rng.uniform(0.4, 0.8), rng.choice([0, 0.15]))
        treatment, (outcome,), _ = random_query(rng, graph.nodes, 3)
        if len(members) > 30:
            continue
        covariance = model_of(graph, members[0], seed).covariance()
        frame = pb.possible_effects(pb.Covariance(covariance), graph, treatment, outcome)
        effects = np.array([effect_in_dag(covariance, dag, treatment, outcome) for dag in members])
        matches = np.isclose(frame[treatment].to_numpy()[:, None], effects, 1e-7, 1e-9).all(axis=2)
        assert (matches.sum(axis=0) == 1).all()
        for text, row in zip(frame["assumes"], matches):
            assert row.any()
            assert row.tolist() == [dag >= set(pb.Graph(text).directed) for dag in members]
        # The quick refusal never overcounts.
        assert len(pb.possible_effects(pb.Covariance(covariance), graph, treatment, outcome, limit=len(frame)))
        several += len(frame) > 2
    assert several > 5


@pytest.mark.parametrize(
    "options",
    [{}, {"se": "model"}, {"weights": "w"}, {"weights": "w", "weight_type": "frequency"}, {"cluster": "w"}],
    ids=str,
)
def test_each_row_is_g_regression_under_its_assumptions(options):
    rng = np.random.default_rng(1)
    for seed in range(15):
        graph, members = random_mpdag(rng, 6, 0.6, 0.1)
        treatment, (outcome,), _ = random_query(rng, graph.nodes, 2)
        data = model_of(graph, members[0], seed).sample(80, seed=seed).assign(w=rng.integers(1, 9, 80))
        for _, row in pb.possible_effects(data, graph, treatment, outcome, **options).iterrows():
            expected = single_query(data, graph.orient(row["assumes"]), treatment, outcome, options)
            assert_allclose(row.iloc[:-1].astype(float), expected, 1e-8, 1e-12)


def test_zero_is_listed_when_it_is_possible():
    frame = pb.possible_effects(TABLE_D, pb.Graph("A -- Y", kind="cpdag"), "A", "Y")
    assert list(frame.columns) == ["A", "std_error_A", "assumes"]
    assert frame["assumes"].tolist() == ["A -> Y", "Y -> A"]
    assert_allclose(frame["A"], [3.5, 0])
    assert (frame.attrs["pybridge"], frame.attrs["outcome"]) == ("possible_effects", "Y")


def test_a_complete_graph_of_twelve_nodes_has_1025_effects():
    graph = complete(12)
    frame = pb.possible_effects(noise(graph), graph, "V0", "V1")
    assert len(frame) == frame["V0"].nunique() == 1025


def test_too_many_rows_are_refused():
    with pytest.raises(pb.QueryError, match="more than 5,000"):
        pb.possible_effects({}, complete(60), "V0", "V1")
    with pytest.raises(pb.QueryError, match="more than 20 "):
        pb.possible_effects({}, complete(6), ["V0", "V2"], "V1", limit=20)


def test_treatments_keep_their_names_when_other_columns_clash():
    names = ["assumes", "A", "std_error_A"]
    graph = pb.Graph(directed=[(name, "Y") for name in names])
    frame = pb.possible_effects(noise(graph), graph, names, "Y")
    assert frame.columns.is_unique
    assert frame.columns[-1] == "assumes_"
    assert_allclose(frame[names].iloc[0], pb.g_regression(noise(graph), graph, names, "Y").estimate)


def test_a_discrete_treatment_has_a_column_for_each_contrast():
    data = pd.DataFrame({"G": list("aabbcc"), "Y": [0.0, 2, 3, 5, 7, 9]})
    assert_allclose(pb.possible_effects(data, "G -> Y", "G", "Y")[["G: b vs a", "G: c vs a"]], [[3, 7]])
    frame = pb.total_effects(data, "G -> Y")
    assert frame["term"].tolist() == ["G: b vs a", "G: c vs a", "Y"]
    assert_allclose(frame["estimate"], [3, 7, 0])
    with pytest.raises(pb.DataError, match="3 levels"):
        pb.total_effects(data, "Y -> G")


@pytest.mark.parametrize(
    "options",
    [{}, {"se": "model"}, {"weights": "w"}, {"weights": "w", "weight_type": "frequency"}, {"cluster": "w"}],
    ids=str,
)
def test_total_effects_are_the_single_queries(options):
    rng = np.random.default_rng(2)
    for seed in range(8):
        dag = pb.simulate.random_dag(9, 3.5, seed=seed)
        graph = dag.cpdag()
        graph = graph.orient([edge for edge in dag.directed if rng.random() < 0.15])
        data = pb.simulate.linear_model(dag, seed=seed).sample(90, seed=seed).assign(w=rng.integers(1, 9, 90))
        frame = pb.total_effects(data, graph, **options)
        assert list(frame.columns) == ["treatment", "outcome", "identified", "estimate", "std_error"]
        assert len(frame) == 72
        for row in frame.itertuples():
            assert row.identified == pb.identify(graph, row.treatment, row.outcome).identified
            expected = [np.nan, np.nan]
            if row.identified:
                expected = single_query(data, graph, row.treatment, row.outcome, options)
            assert_allclose([row.estimate, row.std_error], expected, 1e-8, 1e-12)


@pytest.mark.parametrize("options", [{}, {"se": "model"}, {"cluster": "c"}], ids=str)
def test_total_effects_of_a_large_graph_span_several_batches(options):
    dag = pb.simulate.random_dag(200, 6, seed=3)
    data = pb.simulate.linear_model(dag, seed=3).sample(150, seed=3).assign(c=np.arange(150) // 5)
    frame = pb.total_effects(data, dag.cpdag(), **options)
    rows = frame[frame["identified"] & (frame["estimate"] != 0)]
    assert len(rows) > 2048
    for row in rows.sample(30, random_state=0).itertuples():
        fit = pb.g_regression(data, dag.cpdag(), row.treatment, row.outcome, **options)
        assert_allclose([row.estimate, row.std_error], [*fit.estimate, *fit.std_error], 1e-6)


@pytest.mark.parametrize("options", [{}, {"se": "model"}, {"cluster": "c"}], ids=str)
def test_few_outcomes_or_treatments_give_their_rows_of_the_whole_table(options):
    rng = np.random.default_rng(5)
    for seed in range(4):
        dag = pb.simulate.random_dag(40, 5, seed=seed)
        graph = dag.cpdag().orient([edge for edge in dag.directed if rng.random() < 0.1])
        data = pb.simulate.linear_model(dag, seed=seed).sample(90, seed=seed).assign(c=rng.integers(1, 9, 90))
        whole = pb.total_effects(data, graph, **options).set_index(["treatment", "outcome"])
        for chosen in {"outcome": list(dag.position)[-2:]}, {"treatment": list(dag.position)[:9]}:
            part = pb.total_effects(data, graph, **chosen, **options).set_index(["treatment", "outcome"])
            pd.testing.assert_frame_equal(part, whole.loc[part.index], rtol=1e-8)


def test_chosen_pairs_need_only_their_columns():
    frame = pb.total_effects(TABLE_D, "C -> A -> Y -> Z; C -> Y; Q -> C", ["A", "C"], ["Y", "A"])
    assert list(zip(frame["treatment"], frame["outcome"])) == [("A", "Y"), ("C", "Y"), ("C", "A")]
    assert_allclose(frame["estimate"], [2, 5, 1])


@pytest.mark.parametrize("function", [pb.possible_effects, pb.total_effects])
def test_hidden_confounding_and_missing_values_are_refused(function):
    with pytest.raises(pb.QueryError, match="estimate"):
        function(TABLE_D, "A -> C -> Y; A <-> Y", "A", "Y")
    holed = TABLE_D.assign(Y=[np.nan, *TABLE_D["Y"][1:]])
    with pytest.raises(pb.DataError, match="1 in 'Y'"):
        function(holed, "A -> Y", "A", "Y")
    dropped = function(holed, "A -> Y", "A", "Y", missing="drop")
    pd.testing.assert_frame_equal(dropped, function(TABLE_D[1:], "A -> Y", "A", "Y"))
    assert dropped.attrs["dropped_rows"] == 1


def test_extreme_scales_change_only_the_units():
    graph = pb.Graph(undirected=combinations("ABY", 2), kind="cpdag")
    data = noise(graph)
    wild = data.assign(A=data["A"] * 1e-9, B=data["B"] + 1e9, Y=data["Y"] * 1e9)
    plain, scaled = (pb.possible_effects(table, graph, "A", "Y").iloc[:, :2] for table in (data, wild))
    assert_allclose(scaled, plain * 1e18, rtol=1e-5)


def test_parquet_and_dask_give_the_in_memory_answer(tmp_path):
    import dask.dataframe as dd

    dag = pb.Graph("C -> A -> M -> Y; C -> Y; C -> M")
    data = pb.simulate.linear_model(dag, seed=4).sample(3000, seed=4).assign(c=np.arange(3000) % 40)
    data.to_parquet(tmp_path / "rows.parquet")
    for options in {}, {"cluster": "c"}:
        for call in (
            lambda d, options=options: pb.possible_effects(d, dag.cpdag(), "A", "Y", **options),
            lambda d, options=options: pb.total_effects(d, dag, **options),
            lambda d, options=options: pb.adjust(d, dag, "A", "Y", **options).tidy(),
            lambda d, options=options: pb.check_graph(d, dag, **options),
        ):
            for source in tmp_path / "rows.parquet", dd.from_pandas(data, npartitions=3):
                pd.testing.assert_frame_equal(call(source), call(data), rtol=1e-9)


def test_a_chain_of_10000_nodes_needs_no_recursion():
    dag, data = chain(10_000)
    every = pb.total_effects(data, dag, "V0").set_index("outcome")
    frame = pb.possible_effects(data, dag.cpdag(), "V0", "V9999")
    assert_allclose(frame.iloc[:, :2], [every.loc["V9999", ["estimate", "std_error"]].astype(float), [0, 0]])
    assert_allclose(
        pb.total_effects(data, dag, outcome="V9999").iloc[0, 3:].astype(float), frame.iloc[0, :2].astype(float)
    )
    with pytest.raises(pb.QueryError, match="100,000,000 pairs"):
        pb.total_effects(data, dag)


def test_a_hedge_is_a_row_that_is_not_identified():
    frame = pb.total_effects(TABLE_D, "A -> Y; A <-> Y; C")
    assert frame.loc[~frame["identified"], ["treatment", "outcome"]].to_numpy().tolist() == [["A", "Y"]]


def test_joint_ida_refuses_a_large_clique_without_splitting_it(monkeypatch):
    names = [f"V{i}" for i in range(200)]
    graph = pb.Graph("; ".join(f"{a} -- {b}" for i, a in enumerate(names) for b in names[:i]), kind="cpdag")
    monkeypatch.delattr("pybridge.identification.enumeration._split")
    with pytest.raises(pb.QueryError, match="more than 5,000"):
        pb.joint_ida({name: [1.0] for name in names}, graph, "V0", "V1")


def test_a_treatment_of_two_labels_says_which_is_compared_with_which():
    data = {"A": ["yes", "no"] * 10, "Y": np.tile([3.0, 1.0], 10) + np.repeat(np.arange(10), 2)}
    table = pb.possible_effects(data, "A -> Y", "A", "Y")
    assert table["A"].item() == pytest.approx(2)
    assert "The column 'A' is the effect of A: yes vs no." in table.attrs["notes"]
