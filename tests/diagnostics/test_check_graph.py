from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import DiscreteModel, random_arrows, random_mpdag
from partial_cases import noise
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

import pybridge as pb

FORK = pb.Graph("C -> X; C -> Y")


def coin(rng, chance):
    return (rng.random(len(chance)) < chance).astype(int)


def heteroscedastic(rng, n, link):
    c = rng.normal(size=n)
    x = c + c**2 * rng.normal(size=n)
    return {"C": c, "X": x, "Y": c + link * x + c**2 * rng.normal(size=n)}


def skewed(rng, n, link):
    c, x, y = rng.lognormal(size=(3, n))
    return {"C": c, "X": c + x, "Y": c + link * x + y}


def curved(rng, n, link):
    c, x, y = rng.normal(size=(3, n))
    return {"C": c, "X": c**2 + x, "Y": c**2 + link * x + y}


def logistic(rng, n, link):
    c = rng.normal(size=n)
    x = coin(rng, expit(4 * c - 2))
    return {"C": c, "X": x, "Y": coin(rng, expit(4 * c - 2 + 4 * link * x))}


def rare(rng, n, link):
    c = coin(rng, np.full(n, 0.5))
    x = coin(rng, 0.06 * c)
    return {"C": c, "X": x, "Y": coin(rng, 0.06 * c + 1.8 * link * x)}


def unordered(rng, n, link):
    c = rng.integers(3, size=n)
    x = (c + rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])) % 4
    y = np.where(rng.random(n) < link, x % 3, (c**2 + rng.choice(3, n, p=[0.6, 0.3, 0.1])) % 3)
    return {name: np.array(list("abcd"))[codes] for name, codes in zip("CXY", (c, x, y))}


def multinomial(rng, n, link):
    c = rng.normal(size=n)
    x = np.sign(c) + rng.normal(size=n)
    utility = np.outer(3 * c + 2 * link * x, [0, 1, -1]) + rng.gumbel(size=(n, 3))
    return {"C": c, "X": x, "Y": np.array(list("abc"))[utility.argmax(axis=1)]}


def clustered(rng, n, link):
    group = np.arange(n) // 10
    c, x, y = rng.normal(size=(3, n)) + 2 * rng.normal(size=(3, n // 10))[:, group]
    return {"C": c, "X": c + x, "Y": c + 2 * link * x + y, "group": group}


def oversampled(rng, n, link):
    c, x, y = rng.normal(size=(3, 2 * n))
    chance = np.where(x * y > 0, 0.9, 0.3)
    kept = rng.random(2 * n) < chance
    return pd.DataFrame({"C": c, "X": c + x, "Y": c + link * x + y, "w": 1 / chance})[kept]


def jump(rng, n, link):
    c, x, y = rng.normal(size=(3, n))
    return {"C": c, "X": 2 * (c > 0.3) + x, "Y": 2 * (c > 0.3) + link * x + y}


def codes(rng, n, link):
    c, (x, y) = rng.integers(20, size=n), rng.normal(size=(2, n))
    return {"C": c, "X": np.sin(c**2) + x, "Y": np.sin(c**2) + link * x + y}


MODELS = [heteroscedastic, skewed, curved, logistic, rare, unordered, multinomial, clustered, oversampled, jump, codes]
OPTIONS = {clustered: {"cluster": "group"}, oversampled: {"weights": "w"}}


@pytest.mark.parametrize("model", MODELS)
def test_the_level_holds_and_a_missing_edge_is_found(model):
    rng = np.random.default_rng(0)

    def rejections(link, runs):
        frames = (pb.check_graph(model(rng, 600, link), FORK, **OPTIONS.get(model, {})) for _ in range(runs))
        return np.mean([frame["rejected"].any() for frame in frames])

    assert rejections(0, 200) <= 0.09
    assert rejections(0.5, 10) >= 0.9


def test_skewed_causes_may_interact_through_their_logarithms():
    def rejected(seed):
        c, d, x, y = np.random.default_rng(seed).normal(size=(4, 600))
        data = {"C": np.exp(c), "D": np.exp(d), "X": c * d + x, "Y": c * d + y}
        return pb.check_graph(data, "X <- C -> Y; X <- D -> Y")["rejected"].any()

    assert np.mean([*map(rejected, range(100))]) <= 0.1


def test_the_level_holds_over_many_tests_and_the_removed_edge_comes_first():
    false_alarms = 0
    for seed in range(40):
        dag = pb.simulate.random_dag(12, 3, seed=seed)
        model = pb.simulate.linear_model(dag, pb.simulate.ERROR_TYPES[seed % 4], seed=seed)
        false_alarms += pb.check_graph(model.sample(300, seed=seed), dag.cpdag())["rejected"].any()
    assert false_alarms <= 4
    model = pb.simulate.linear_model(pb.Graph("A -> B -> C -> D -> E; B -> E"), seed=0)
    worst = pb.check_graph(model.sample(2000, seed=0), "A -> B -> C -> D -> E").iloc[0]
    assert (worst["x"], worst["y"], worst["given"], worst["rejected"]) == ("B", "E", "D", True)


def test_every_separable_pair_is_listed_with_a_separating_set():
    rng = np.random.default_rng(1)
    for seed in range(60):
        if seed % 2:
            graph, members = random_mpdag(rng, 6)
            arrows = members[-1]
        else:
            order, arrows = random_arrows(rng, 8, 0.35)
            graph = pb.Graph(nodes=order, directed=arrows, hidden=order[1:4:2])
        dag, observed = nx.DiGraph(list(arrows)), set(graph.nodes) - set(graph.hidden)
        dag.add_nodes_from(graph.nodes)
        frame = pb.check_graph(pb.Covariance(noise(graph).cov(), 200), graph)
        for row in frame.itertuples():
            assert nx.is_d_separator(dag, row.x, row.y, set(row.given.split(", ")) - {""})
        separable = [
            pair
            for pair in combinations(sorted(observed), 2)
            if nx.find_minimal_d_separator(dag, *pair, restricted=observed) is not None
        ]
        assert sorted(tuple(sorted(pair)) for pair in zip(frame["x"], frame["y"])) == separable


@pytest.mark.parametrize(
    "graph",
    [
        pb.Graph("A -> M; B -> N; M -- N -- O; O -> Y", kind="chain"),
        pb.Graph("A -> M; M -- N; N -> Y; A <-> Y; B <-> Y; B -> N; Y -> Z", kind="segregated"),
        pb.Graph("A <-> B <-> C -> D; A -> E; E <-> D"),
        pb.Graph("A -> D; B -> D; C -> D; A -> E; B -> E; C -> E"),
    ],
    ids=lambda graph: graph.kind,
)
def test_an_exact_discrete_distribution_fits_its_graph_and_no_sparser_one(graph):
    model = DiscreteModel(
        np.random.default_rng(2), graph.nodes, graph.directed, graph.undirected, graph.bidirected, (), 3
    )
    counts = model.rows().eval("p = p * 1e9")
    options = {"weights": "p", "weight_type": "frequency", "discrete": graph.nodes}
    assert pb.check_graph(counts, graph, **options)["statistic"].max() < 1e-6
    assert pb.check_graph(counts, graph.replace(directed=graph.directed[1:]), **options)["rejected"].any()


def test_frequency_weights_are_repeated_rows():
    rng = np.random.default_rng(3)
    for model in heteroscedastic, unordered, logistic:
        data = pd.DataFrame(model(rng, 300, 0.1)).assign(w=rng.integers(1, 4, 300))
        counted = pb.check_graph(data, FORK, weights="w", weight_type="frequency")
        pd.testing.assert_frame_equal(counted, pb.check_graph(data.loc[data.index.repeat(data["w"])], FORK), rtol=1e-3)


def test_a_covariance_gives_the_t_test_of_a_regression_and_holms_correction():
    data = noise(pb.Graph("A; C; X; Y"), 40)
    frame = pb.check_graph(pb.Covariance(data.cov(), 40), "A; C -> X; C -> Y")
    found = frame.set_index(["x", "y"]).loc[("X", "Y"), "p_value"]
    assert_allclose(found, smf.ols("Y ~ X + C", data).fit().pvalues["X"])
    assert_allclose(frame["p_adjusted"], multipletests(frame["p_value"], method="holm")[1])


def test_nothing_to_test_and_bad_input():
    assert pb.check_graph({}, "A -> B").empty
    data = noise(FORK)
    assert pb.check_graph(data.assign(X=2 * data["C"]), FORK)["p_value"].tolist() == [1]
    assert len(pb.check_graph(data, "C -> X -> Z; C -> Y", among=["X", "Y"])) == 1
    with pytest.raises(pb.DataError, match="constant"):
        pb.check_graph(data.assign(X=1), FORK)
    many = [chr(0x4E00 + i) for i in range(200)]
    with pytest.raises(pb.DataError, match="too many levels"):
        pb.check_graph(data.assign(X=many, Y=many), FORK)
    with pytest.raises(pb.QueryError, match="among="):
        pb.check_graph({}, pb.Graph(directed=[(i, i + 1) for i in range(10_000)]))


def test_ten_clusters_hold_the_level_and_find_a_strong_dependence():
    rng = np.random.default_rng(4)
    frames = [pb.check_graph(clustered(rng, 100, 0), FORK, cluster="group") for _ in range(200)]
    assert np.mean([frame["rejected"].any() for frame in frames]) <= 0.09
    x, y = rng.normal(size=(2, 500))
    strong = pb.check_graph({"X": x, "Y": 5 * x + y, "group": np.arange(500) % 10}, "X; Y", cluster="group")
    assert strong["p_value"].max() < 1e-5


def test_the_picture_lists_the_worst_misfit_first():
    a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    ax = pb.plot(pb.check_graph({"A": a, "B": b, "C": b + c}, "A; B; C"))
    assert ax.get_yticklabels()[0].get_text() == "B and C"
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["not rejected", "rejected"]
