"""Every form of one network gives its ties, or a message that names the cause."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import pybridge as pb
from pybridge.io.ties.ids import Roster
from pybridge.io.ties.tie_lists import read_network
from pybridge.io.ties.units import read_units

N = 40
RNG = np.random.default_rng(0)
IDS = RNG.permutation(N) + 101
FRIENDS = np.array([RNG.choice(np.delete(np.arange(N), i), 3, replace=False) for i in range(N)])
NAMED = np.arange(3) < (np.arange(N) % 4)[:, None]  # units name up to three others
TAILS, HEADS = np.nonzero(NAMED)[0], FRIENDS[NAMED]
WEIGHTS = RNG.integers(1, 6, len(TAILS)) / 2
TRUTH = sparse.coo_array((WEIGHTS, (TAILS, HEADS)), shape=(N, N)).toarray()
EDGES = pd.DataFrame({"ego": IDS[TAILS], "alter": IDS[HEADS]})
WIDE = pd.DataFrame(
    {"id": IDS} | {f"friend{k + 1}": np.where(NAMED[:, k], IDS[FRIENDS[:, k]], np.nan) for k in range(3)}
)
PAIRS = pd.DataFrame({"i": np.repeat(IDS, N), "j": np.tile(IDS, N), "knows": 1 * (TRUTH.ravel() > 0)})
MATRIX = pd.DataFrame(TRUTH, IDS, IDS).iloc[::-1, RNG.permutation(N)]
WITH_ZERO = pd.concat([EDGES.assign(x=WEIGHTS), pd.DataFrame({"ego": [IDS[0]], "alter": [IDS[1]], "x": [0]})])


def read(network, ids=IDS, unknown_ties="error", unit="id", data=None, **keywords):
    data = pd.DataFrame({"id": ids, "A": np.arange(len(ids)) % 2}) if data is None else data
    return read_network(network, read_units(data, ["A"], unit, "error", None).roster, unknown_ties, **keywords)


def assert_true_ties(network, weight=None, **keywords):
    assert_array_equal(read(network, **keywords).outgoing.toarray(), TRUTH > 0)
    if weight:
        found = read(network, tie_weight=weight, **keywords)
        assert_array_equal(found.outgoing.toarray(), TRUTH)
        assert_array_equal(found.adjacency.toarray(), np.maximum(TRUTH, TRUTH.T))


def digraph(labels=IDS):
    graph = nx.DiGraph()
    graph.add_nodes_from(labels.tolist()[::-1])
    graph.add_weighted_edges_from(zip(labels[TAILS].tolist(), labels[HEADS].tolist(), WEIGHTS.tolist()))
    return graph


TABLES = {
    "pairs": (EDGES, None),
    "weights": (EDGES.assign(Weight=WEIGHTS), "weight"),
    "other weights": (EDGES.assign(hours=WEIGHTS, kind="kin"), "hours"),
    "named ends": (EDGES.assign(wave=1)[["wave", "alter", "ego"]], None),
    "numbered ends": (EDGES.set_axis(["id1", "id2"], axis=1).assign(edge=EDGES.index + 101).iloc[:, [2, 0, 1]], None),
    "nominations": (WIDE, None),
    "nominations before the id": (WIDE.iloc[:, ::-1], None),
    "nominations beside traits": (WIDE.assign(sex="F")[["id", "sex", "friend1", "friend2", "friend3"]], None),
    "nominations after a school": (WIDE.assign(school=np.arange(N) % 3).iloc[:, [4, 0, 1, 2, 3]], None),
    "nominations beside an age": (WIDE.assign(age=112 + np.arange(N) % 4), None),
    "nominations filled with 0": (WIDE.fillna(0), None),
    "nominations filled with -9": (WIDE.fillna(-9), None),
    "nominations by letter": (WIDE.set_axis(["id", "friend_a", "friend_b", "friend_c"], axis=1), None),
    "nominations by ordinal": (WIDE.set_axis(["id", "first_friend", "second_friend", "Third_Friend"], axis=1), None),
    "nominations with a plain first": (WIDE.set_axis(["id", "peer", "peer_1", "peer_2"], axis=1), None),
    "weighed nominations": (
        WIDE.assign(**{f"close{k + 1}": TRUTH[range(N), FRIENDS[:, k]] for k in range(3)}),
        "close",
    ),
    "all pairs": (PAIRS, None),
    "all pairs in words": (PAIRS.assign(knows=PAIRS.knows.map({0: "No", 1: "Yes"})), None),
    "all pairs and a distance": (PAIRS.assign(km=TRUTH.ravel() + 1 - PAIRS.knows), "km"),
    "matrix": (MATRIX.rename_axis("id").reset_index(), "weight"),
    "matrix with ids last": (MATRIX.assign(id=MATRIX.index).reset_index(drop=True), "weight"),
    "matrix with blanks": (MATRIX.replace(0, np.nan).rename_axis("id").reset_index(), "weight"),
    "matrix as R reads it": (MATRIX.add_prefix("X").rename_axis("X").reset_index(), "weight"),
    "matrix with headers alone": (pd.DataFrame(TRUTH, columns=IDS), "weight"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_in_memory_and_in_files(name, tmp_path):
    table, weight = TABLES[name]
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_csv(tmp_path / "b.txt", index=False, sep=";", decimal=",", na_rep="NA", float_format="%g")
    table.rename(columns=str).to_parquet(tmp_path / "c.parquet")
    if "matrix" not in name:
        table.to_stata(tmp_path / "d.dta", write_index=False)
    for network in table, pl.from_pandas(table.rename(columns=str)), *tmp_path.iterdir():
        assert_true_ties(network, weight)


def test_objects_and_files_without_headers(tmp_path):
    WITH_ZERO.to_csv(tmp_path / "list.txt", index=False, header=False, sep=" ")
    MATRIX.to_csv(tmp_path / "labelled.csv")
    np.savetxt(tmp_path / "bare.txt", TRUTH, "%g")
    for network in WIDE.set_index("id"), EDGES.groupby("ego").agg(list).reset_index():
        assert_true_ties(network)
    graph = digraph()
    objects = [graph, graph.edges(data=True), nx.to_dict_of_dicts(graph), WITH_ZERO.to_numpy(), MATRIX, TRUTH]
    for network in *objects, WITH_ZERO.to_numpy().tolist(), sparse.csr_array(TRUTH), *tmp_path.iterdir():
        assert_true_ties(network, "weight")


def test_what_numpy_pandas_and_networkx_give(tmp_path):
    nx.write_edgelist(nx.DiGraph(EDGES.to_numpy().tolist()), tmp_path / "empty_attributes.txt")
    EDGES.assign(kind="kin").to_csv(tmp_path / "kinds.csv", index=False, header=False)
    for network in EDGES.to_numpy().T, (IDS[TAILS], IDS[HEADS]), EDGES.to_dict("records"), *tmp_path.iterdir():
        assert_true_ties(network)
    assert_true_ties(MATRIX.stack(), "weight")
    assert_true_ties(pd.DataFrame(TRUTH, IDS - 100), "weight", ids=IDS - 100)


def test_half_a_matrix_has_no_direction():
    both = np.maximum(TRUTH, TRUTH.T)
    half = pd.DataFrame(both, IDS, IDS).where(np.tri(N, k=-1, dtype=bool))
    assert_array_equal(read(half, tie_weight="weight").outgoing.toarray(), both)
    half.iloc[5, 0] = np.nan
    with pytest.raises(pb.DataError, match="missing or negative"):
        read(half)


@pytest.mark.parametrize("labels", [IDS, np.array([f"Zoë no {i}" for i in IDS]), IDS - 101])
@pytest.mark.parametrize("suffix", ["net", "gml", "graphml"])
def test_files_that_networkx_writes(suffix, labels, tmp_path):
    write = {"net": nx.write_pajek, "gml": nx.write_gml, "graphml": nx.write_graphml}[suffix]
    write(digraph(labels), path := tmp_path / f"ties.{suffix}")
    assert_true_ties(path, "weight", ids=labels)


ABC = np.array([[0, 1, 1], [0, 0, 0], [0, 1, 0]])
ABC_FILES = [
    '% a note\n*Network x\n*Vertices 3\n1 "c" 0.1 0.2\n2 "b"\n3 "a"\n'
    "*Arcslist\n3 1 2\n1 2\n*Partition p\n*Vertices 3\n1\n1\n2",
    "*vertices 3\r\n*matrix\r\n0 1 1\r\n0 0 0\r\n0 1 0\r\n",
    "*Vertices 3\n*Arcs\n1 2 1 c Blue\n1 3\n3 2\n2 1 0\n*Edges\n",
    "DL N=3\nFORMAT = FULLMATRIX DIAGONAL PRESENT\nLABELS:\nc,b,a\nDATA:\n0 1 0\n0 0 0\n1 1 0",
    "dl n 3 diagonal = absent\ndata:\n1 1\n0 0\n0 1",
    "dl n=3 labels embedded data:\n b a c\nb 0 0 0\na 1 0 1\nc 1 0 0",
    "dl n=3 format=edgelist1\nlabels embedded:\ndata:\nc b\na b 1\na c\nb a 0",
    "dl n = 3, format = nodelist1\nlabels:\nb\na\nc\ndata:\n2 1 3\n3 1\n1",
    'Creator "igraph"\nVersion 1\ngraph\n[\n directed 1\n'
    ' node [ id 0 name "c" ] node [ id 1 name "b" ] node [ id 2 name "a" ]'
    "\n edge [ source 2 target 1 ] edge [ source 2 target 1 ] edge [ source 2 target 0 ] edge [ source 0 target 1 ]\n]",
    "# Directed graph\n# FromNodeId\tToNodeId\na\tb\na\tc\nc\tb\n",
    "Source,Target,Type,Id\na,b,Directed,0\na,c,Directed,1\nc,b,Directed,2\n",
]


@pytest.mark.parametrize("text", ABC_FILES)
def test_dialects(text, tmp_path):
    (path := tmp_path / "ties.txt").write_text(text)
    assert_array_equal(read(path, list("abc")).outgoing.toarray(), ABC)


def test_ties_without_a_direction_go_both_ways(tmp_path):
    (tmp_path / "half.dl").write_text("dl n=3 format=upperhalf diagonal absent data: 1 1 1")
    (tmp_path / "mixed.net").write_text("*Vertices 3\n*Arcs\n1 2\n2 1\n*Edges\n1 3\n2 3")
    for network in nx.complete_graph("abc"), *tmp_path.iterdir():
        found = read(network, list("abc"))
        assert_array_equal(found.outgoing.toarray(), 1 - np.eye(3))
        assert found.counts["one_way"] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("*Vertices 3\n*Arcs\n1 4", "from 1 to the 3"),
        ("*Vertices 3\n*Arcs\n1 x", "Line 3"),
        ('*Vertices 3\n*Arcs :1 "kin"\n1 2\n*Arcs :2 "work"\n1 3', "several"),
        ("dl n=3 nm=2 data: 0", "several relations"),
        ("dl n=3 data: 0 1", "do not fit"),
        ("graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "not valid GML"),
        ("<graphml><graph>", "not valid GraphML"),
    ],
)
def test_damaged_files(text, cause, tmp_path):
    (path := tmp_path / "ties.net").write_text(text)
    with pytest.raises(pb.DataError, match=f"ties.net.*{cause}"):
        read(path, list("abc"))


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (WITH_ZERO, "zeros in 'x'"),
        (nx.from_pandas_edgelist(WITH_ZERO, "ego", "alter", "x"), "zeros in 'x'"),
        (WIDE.set_axis(["id", "best", "second", "third"], axis=1), "'second', 'third' may hold units' ids"),
        (WIDE.to_numpy(), "'column 3', 'column 4' may hold"),
        (EDGES.set_axis(["a", "b"], axis=1).assign(village=101)[["village", "a", "b"]], "'b' may hold"),
        (PAIRS.assign(knows=2 - PAIRS.knows), "every pair.*'knows'"),
        (PAIRS.assign(knows=np.digitize(TRUTH.ravel(), [0.1, 2]) + 1)[: 30 * N], "every pair or most"),
        (EDGES.astype(str).groupby("ego").agg("; ".join).reset_index(), "several units"),
        (PAIRS.assign(kin=PAIRS.knows[::-1].to_numpy()), "'knows', 'kin' may say"),
        (EDGES.assign(weight=-1), "negative"),
        (EDGES.assign(weight="strong"), "not all numbers"),
        (EDGES - 101, "offset by 101.*add 101"),
        (EDGES.astype(str).add_prefix("x").map("0{}".format), "though 1.. is"),
    ],
)
def test_doubt_is_a_question_even_with_drop(network, cause):
    with pytest.raises(pb.DataError, match=cause):
        read(network, unknown_ties="drop")


@pytest.mark.parametrize("mark", [1, "x", "Yes"])
def test_marks_and_blanks_are_a_question(mark):
    with pytest.raises(pb.DataError, match=r"Only some rows .* 'knows'"):
        read(EDGES.assign(knows=[mark if i % 3 else None for i in range(len(EDGES))]))


def test_mappings_and_series_of_neighbours():
    assert_true_ties(dict(zip(zip(IDS[TAILS].tolist(), IDS[HEADS].tolist()), WEIGHTS)), "weight")
    assert_true_ties(digraph().adj, "weight")
    assert_true_ties(pl.from_pandas(EDGES).lazy())
    assert_true_ties(EDGES.groupby("ego").alter.agg(list))
    assert read(pd.Series(IDS[FRIENDS].tolist(), IDS)).outgoing.nnz == FRIENDS.size


def test_a_further_column_is_named():
    assert read(EDGES.assign(kind="kin", years=3)).notes == ("Not used from the ties: 'kind', 'years'.",)
    with pytest.raises(pb.DataError, match="Did you mean 'years'"):
        read(EDGES.assign(years=3), tie_weight="year")
    with pytest.raises(pb.DataError, match="again with another weight"):
        read(pd.concat([EDGES.assign(years=3), EDGES.assign(years=4)]), tie_weight="years")


@pytest.mark.parametrize("unknown_ties", ["error", "drop"])
def test_an_offset_is_named_and_dropping_is_not_advised(unknown_ties):
    outsider = pd.DataFrame({"ego": [0], "alter": [900]})
    for network, ids in (EDGES - 101, IDS - 100), (EDGES - 100, IDS - 101), (digraph(IDS - 101), IDS - 100):
        with pytest.raises(pb.DataError, match="offset by 1") as caught:
            read(network, ids, unknown_ties)
        assert "unknown_ties" not in str(caught.value)
    with pytest.raises(pb.DataError, match="counts from 0"):
        read(np.c_[TAILS, HEADS], np.arange(1, 30))
    with pytest.raises(pb.DataError, match="offset by 1"):
        read(pd.concat([EDGES - 101, outsider]), IDS - 100, unknown_ties)


def test_outsiders_and_a_zero_for_nobody_can_be_dropped():
    assert_true_ties(pd.concat([EDGES, pd.DataFrame({"ego": [101], "alter": [141]})]), unknown_ties="drop")
    assert_true_ties((WIDE - 100).fillna(0), ids=IDS - 100, unknown_ties="drop")


def test_rows_or_ids():
    with pytest.raises(pb.DataError, match="unit='id'"):
        read(EDGES - 101, IDS - 101, unit=None)
    with pytest.raises(pb.DataError, match="another order"):
        read(TRUTH, IDS - 101)
    assert_true_ties(TRUTH, ids=IDS - 101, unit=None)
    assert_true_ties(np.c_[TAILS, HEADS], ids=np.arange(1, N + 1), unit=None)


def test_units_follow_the_rule_for_all_columns():
    data = {"A": [0, 1, 9, 1] * 5, "job": ["a", "", "b", "a"] * 5}
    units = read_units(data, ["A", "job"], None, "drop", None, {"A": 9})
    assert_array_equal([units.values["A"][:4], units.values["job"][:4]], [[0, 1, np.nan, 1], [0, np.nan, 1, 0]])


def offset_study(seed, spillover=0.0, villages=1):
    """Ids from 1, among which the first and the last have no tie."""
    rng, size = np.random.default_rng(seed), 600
    village = np.arange(size) * villages // size
    tails = rng.integers(size, size=900)
    pairs = np.c_[tails, village[tails] * (size // villages) + rng.integers(size // villages, size=900)]
    pairs = pairs[(pairs % (size - 1) > 0).all(axis=1)]
    a = rng.integers(2, size=size)
    treated = np.bincount(pairs.ravel(), a[pairs[:, ::-1].ravel()], size)
    y = a + spillover * treated + rng.normal(size=size) + rng.normal(0, 0.5, villages)[village]
    return pd.DataFrame({"id": np.arange(1, size + 1), "A": a, "Y": y, "village": village}), pairs + 1


def read_with_evidence(data, pairs):
    evidence = [data[name].to_numpy(float) for name in ("Y", "A", "village")]
    return read_network(pairs, Roster(pd.Index(data.id), "id"), "drop", evidence=evidence)


@pytest.mark.parametrize("share", [1, 0.7])
@pytest.mark.parametrize("shift", [1, -1])
@pytest.mark.parametrize("trace", [{"spillover": 1}, {"villages": 20}])
def test_the_data_show_an_offset_that_the_ids_do_not(trace, shift, share):
    data, pairs = offset_study(0, **trace)
    data = data.sample(frac=share, random_state=0)
    with pytest.raises(pb.DataError, match="offset by 1.*" + ("add 1" if shift > 0 else "subtract 1")):
        pb.auto_g(data, pairs - shift, "A", "Y", "village", unit="id", unknown_ties="drop")


@pytest.mark.parametrize("trace", [{}, {"spillover": 1}, {"villages": 20}])
def test_right_ids_raise_no_alarm(trace):
    for seed in range(40):
        data, pairs = offset_study(seed, **trace)
        assert read_with_evidence(data, pairs).counts["unknown"] == 0
        some = data.iloc[2:].sample(frac=0.7, random_state=seed)
        assert read_with_evidence(some.assign(id=some.id - 2), pairs - 2).counts["unknown"] > 0
