"""from_r and to_r."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
import r_support
from r_support import ROOT, need

import pybridge as pb
from pybridge.api.arguments import as_graph
from r_compat import from_r, to_r

pytestmark = pytest.mark.r
r = r_support.r

PACKAGE = {"amat": "base", "ggm": "base", "graphNEL": "graph", "bn": "bnlearn", "causaleffect": "igraph"}
KINDS = {
    "amat": ["dag", "cpdag", "mpdag"],
    "bn": ["dag", "cpdag", "mpdag"],
    "graphNEL": ["dag", "cpdag", "mpdag", "chain"],
    "causaleffect": ["dag", "admg"],
    "ggm": ["dag", "cpdag", "mpdag", "chain", "admg", "segregated"],
    "igraph": ["dag", "cpdag", "mpdag", "chain", "admg", "segregated", "hidden"],
    "dagitty": ["dag", "cpdag", "mpdag", "chain", "admg", "segregated", "hidden"],
}
NAMES = ["NA", "blood pressure", "IL-6", "größe.1", 'a"b', "`x`", "1", "stop('x')", "TRUE", "年龄", "a;b", "x -> y"]


def random_graph(kind, seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(NAMES).tolist()[: rng.integers(1, len(NAMES))]
    pairs = [(a, b) for i, a in enumerate(names) for b in names[i + 1 :]]
    directed, extra = ([pair for pair in pairs if rng.random() < p] for p in (0.3, 0.2))
    dag = pb.Graph(nodes=rng.permutation(names).tolist(), directed=directed)
    if kind in ("dag", "cpdag", "hidden"):
        return {"dag": dag, "cpdag": dag.cpdag(), "hidden": dag.replace(hidden=names[:1], selected=names[1:2])}[kind]
    if kind == "mpdag":
        cpdag = dag.cpdag()
        known = [edge for edge in directed if edge not in cpdag.directed][:1]
        rest = [edge for edge in cpdag.undirected if set(edge) not in map(set, known)]
        return cpdag.replace(kind="mpdag", directed=[*cpdag.directed, *known], undirected=rest)
    block = set() if kind == "admg" else set(names[:3])
    return dag.replace(
        kind=kind,
        directed=[edge for edge in directed if not block.issuperset(edge)],
        undirected=[edge for edge in directed if block.issuperset(edge)],
        bidirected=[] if kind == "chain" else [edge for edge in extra if block.isdisjoint(edge)],
    )


@pytest.mark.parametrize("to", KINDS)
def test_random_graphs_round_trip(r, to):
    need(PACKAGE.get(to, to))
    for kind in KINDS[to]:
        for seed in range(12):
            graph = random_graph(kind, seed)
            assert from_r(to_r(graph, to)) == graph


MIXED = pb.Graph("A -> B; B -> C; A <-> B; Z")
PATTERN = pb.Graph("A -> C; B -> C; A -- D; Z", kind="cpdag")
ARCS = 'rbind(c("A", "C"), c("B", "C"), c("A", "D"), c("D", "A"))'
FROM_TO = f'local({{n <- c("D", "Z", "C", "B", "A"); m <- matrix(0, 5, 5, dimnames = list(n, n)); m[{ARCS}] <- 1; m}})'
NEL = f"graph::graphNEL(); methods::as({FROM_TO}, 'graphNEL')"
CONFLICT = 'matrix(c(0, 2, 2, 0), 2, dimnames = list(c("A", "B"), c("A", "B")))'


def pc_like(matrix, call="pc()"):
    """An object with the class and the slots of a pcalg fit."""
    graph = f"methods::as(graph::graphAM({matrix}, 'directed', values = list(weight = 1)), 'graphNEL')"
    slots = f"graph = {graph}, call = quote({call})"
    return f"asS4(structure(list(), class = structure('pcAlgo', package = 'pcalg'), {slots}))"


GES_LIKE = """list(essgraph = structure(
  list2env(list(.nodes = c("A", "B", "C", "D", "Z"), .in.edges = list(4L, integer(), 1:2, 1L, integer()))),
  class = "EssGraph"))"""


@pytest.mark.parametrize(
    ("package", "code", "options", "expected"),
    [
        ("base", f"structure(t({FROM_TO}), class = 'amat', type = 'cpdag')", {}, PATTERN),
        ("base", f"structure(t({FROM_TO}), type = 'amat.cpdag')", {}, PATTERN),
        ("base", f"{FROM_TO}[5:1, ] == 1", {"kind": "cpdag", "convention": "from-to"}, PATTERN),
        ("base", GES_LIKE, {}, PATTERN),
        ("graph", pc_like(FROM_TO), {}, PATTERN),
        ("graph", NEL, {"kind": "cpdag"}, PATTERN),
        ("graph", f"graph::graphAM({FROM_TO}, 'directed')", {"kind": "cpdag"}, PATTERN),
        ("graph", "graph::ftM2graphNEL(cbind('A', 'B'), W = 2)", {}, pb.Graph("A -> B")),
        ("igraph", f"igraph::graph_from_adjacency_matrix({FROM_TO})", {"kind": "cpdag"}, PATTERN),
        ("igraph", "igraph::make_graph(c(2, 1), n = 3)", {}, pb.Graph("2 -> 1; 3")),
        ("igraph", "igraph::make_graph(~ A - B)", {"kind": "chain"}, pb.Graph("A -- B", kind="chain")),
        (
            "igraph",
            "g <- igraph::make_graph(c('A','B', 'B','C', 'A','B', 'B','A'), isolates = 'Z');"
            "igraph::set_edge_attr(g, 'description', 3:4, 'U')",
            {},
            MIXED,
        ),
        ("dagitty", "dagitty::dagitty('dag { A -> B -> C; A <-> B; Z }')", {}, MIXED),
        ("dagitty", "dagitty::dagitty('pdag { A -> C <- B; A -- D; Z }')", {"kind": "cpdag"}, PATTERN),
        ("dagitty", "dagitty::dagitty('dag { U [latent] A <- U -> Y }')", {}, pb.Graph("A <- U -> Y", hidden="U")),
        ("bnlearn", "bnlearn::cpdag(bnlearn::model2network('[A][B][Z][C|A:B][D|A]'))", {}, PATTERN),
        (
            "bnlearn",
            "bnlearn::bn.fit(bnlearn::model2network('[qsec][wt][mpg|wt]'), mtcars[c('mpg', 'wt', 'qsec')])",
            {},
            pb.Graph("wt -> mpg; qsec"),
        ),
        ("ggm", "ggm::makeMG(dg = ggm::DAG(B ~ A, C ~ B, Z ~ Z), bg = ggm::UG(~ A * B))", {}, MIXED),
        ("ggm", "ggm::DAG(B ~ A)", {"convention": "ggm"}, pb.Graph("A -> B")),
    ],
)
def test_objects_made_in_r_are_read(r, package, code, options, expected):
    need(package)
    assert from_r(r(code), **options) == expected


@pytest.mark.parametrize(
    ("to", "parents_of_c"),
    [
        ("amat", "function(g) names(which(unclass(g)['C', ] == 1))"),
        ("ggm", "function(g) ggm::pa('C', g)"),
        ("graphNEL", "function(g) graph::inEdges('C', g)$C"),
        ("igraph", "function(g) names(igraph::neighbors(g, 'C', 'in'))"),
        ("dagitty", "function(g) dagitty::parents(g, 'C')"),
        ("bn", "function(g) bnlearn::parents(g, 'C')"),
    ],
)
def test_each_package_sees_the_direction_written(r, to, parents_of_c):
    need("ggm" if to == "ggm" else PACKAGE.get(to, to))
    assert sorted(r(parents_of_c)(to_r(pb.Graph("A -> C; B -> C; C -> D"), to))) == ["A", "B"]


@pytest.mark.parametrize(
    ("package", "code", "message"),
    [
        ("base", FROM_TO, "convention"),
        ("base", f"structure({CONFLICT}, class = 'amat', type = 'cpdag')", "conflict mark"),
        ("graph", pc_like(CONFLICT), "conflict mark"),
        ("graph", pc_like(FROM_TO, "pcalg::skeleton()"), "state the graph's kind"),
        ("graph", pc_like("matrix(c(0, 0, 1, 1, 0, 0, 0, 1, 0), 3, dimnames = list(1:3, 1:3))"), "cycle.*u2pd"),
        ("graph", NEL, "state the graph's kind"),
        ("base", f"structure({CONFLICT} * 1.5, class = 'amat', type = 'pag')", "selection bias"),
        ("base", f"structure({CONFLICT} * NA, class = 'amat', type = 'cpdag')", "holds NA"),
        ("dagitty", "dagitty::dagitty('pag { A @-> B @-@ C }')", "not a valid PAG"),
        ("igraph", "igraph::make_ring(3, directed = TRUE)", "cycle"),
        ("igraph", "igraph::set_vertex_attr(igraph::make_graph(1:2), 'name', value = 'A')", "more than once"),
        ("igraph", "igraph::set_vertex_attr(igraph::make_graph(1:2), 'name', value = c('A', NA))", "is NA"),
        ("base", "sum", "not a graph"),
    ],
)
def test_what_is_no_graph_of_ours_is_refused(r, package, code, message):
    need(package)
    with pytest.raises(pb.GraphError, match=message):
        from_r(r(code))


@pytest.mark.parametrize(
    ("graph", "classes", "message"),
    [
        (MIXED, ["amat", "bn", "graphNEL"], "A <-> B"),
        (PATTERN, ["causaleffect"], "A -- D"),
        (pb.Graph("A -- B", kind="chain"), ["amat", "bn", "causaleffect"], "chain graph"),
        (pb.Graph("U -> A", hidden="U"), ["amat", "bn", "graphNEL", "ggm", "causaleffect"], "hidden nodes"),
        (pb.Graph('"a|b" -> c'), ["graphNEL"], "bar"),
    ],
)
def test_what_a_class_cannot_hold_is_refused(r, graph, classes, message):
    for to in classes:
        need(PACKAGE.get(to, to))
        with pytest.raises(pb.GraphError, match=message):
            to_r(graph, to)


def test_an_r_graph_goes_straight_into_any_function(r):
    assert pb.adjustment_set(r(GES_LIKE), "B", "C") == ["A"]


def test_threads_and_active_converters_change_nothing(r):
    from rpy2.robjects import default_converter, numpy2ri

    graphs = [random_graph("cpdag", seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda graph: from_r(to_r(graph, "amat")), graphs)) == graphs
    with (default_converter + numpy2ri.converter).context():
        assert from_r(to_r(PATTERN, "amat")) == PATTERN


def last_line(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, **options)
    return (done.stdout + done.stderr).strip().splitlines()[-1]


def test_r_can_start_in_a_second_thread(r):
    work = "lambda: print(c.from_r(c.to_r('A -> B', 'amat')).directed)"
    assert last_line(f"import threading, r_compat as c; threading.Thread(target={work}).start()") == "(('A', 'B'),)"


def test_without_rpy2_the_error_says_what_to_install():
    code = "import sys; sys.modules['rpy2'] = None; import r_compat; r_compat.to_r('A -> B', 'amat')"
    assert "RUnavailableError: r_compat needs rpy2. Install R, and then the extra" in last_line(code)


def test_without_r_the_error_says_what_to_install(r, tmp_path):
    code = "import r_compat; r_compat.to_r('A -> B', 'amat')"
    assert "r_compat needs R. Install it" in last_line(code, env={"PATH": str(tmp_path)})


SPELLINGS = [
    *[(key, "<->", "A <-> Y") for key in ("type", "edge_type", "direction", "Edge.Type", "relation")],
    ("type", "Bidirected", "A <-> Y"),
    ("dir", "both", "A <-> Y"),
    ("description", "U", "A <-> Y"),
    ("bidirected", "TRUE", "A <-> Y"),
    ("type", "<-", "Y -> A"),
    ("effect", "activation", "A -> Y"),
    ("type", "o->", "A o-> Y"),
    ("relation", "confounding", None),
    ("confounded", "TRUE", None),
    ("confounded", "FALSE", "A -> Y"),
]


@pytest.mark.parametrize(("key", "value", "meant"), SPELLINGS)
def test_an_edge_mark_means_the_same_in_every_source(r, tmp_path, key, value, meant):
    need("igraph")
    table = r("function(key, value) setNames(data.frame('A', 'Y', factor(value)), c('from', 'to', key))")(key, value)
    network = nx.DiGraph([("A", "Y", {key: value})])
    (tmp_path / "g.csv").write_text(f"from,{key},to\nA,{value},Y\n")
    nx.write_graphml(network, tmp_path / "g.graphml")
    for source in table, r("igraph::graph_from_data_frame")(table), network, *tmp_path.iterdir():
        if meant:
            assert as_graph(source) == pb.Graph(meant)
        else:
            with pytest.raises(pb.GraphError, match="may mean hidden confounding"):
                as_graph(source)


@pytest.mark.parametrize(("to", "package"), [("amat", "base"), ("igraph", "igraph"), ("dagitty", "dagitty")])
@pytest.mark.parametrize(
    "text", ["E o-o A o-> B <-o F; B -> C <-> D <-o G; H", "kind: mag; A -> B <-> C", "kind: pag; A"]
)
def test_pags_and_mags_go_to_r_and_back(r, to, package, text):
    need(package)
    assert from_r(to_r(text, to)) == pb.Graph(text)
    if "->" in text:
        with pytest.raises(pb.GraphError, match="PAG or MAG"):
            to_r(text, "ggm")


def test_attributes_mark_hidden_nodes_and_others_are_harmless(r):
    need("igraph")
    network = nx.DiGraph([("U", "A", {"type": "activation", "style": "--", "weight": 2}), ("U", "Y")])
    network.nodes["U"]["latent"] = np.True_
    igraph = r("""igraph::graph_from_data_frame(
        data.frame(from = "U", to = c("A", "Y"), type = "activation", style = c("--", NA), weight = 2),
        vertices = data.frame(name = c("U", "A", "Y"), latent = c(TRUE, NA, FALSE)))""")
    assert as_graph(network) == from_r(igraph) == pb.Graph("U -> A; U -> Y; hidden: U")


def test_two_marks_on_one_edge(r):
    table = r("function(type) data.frame(from = 'A', to = 'Y', type, edge = '<->')")
    assert from_r(table("Directed")) == pb.Graph("A <-> Y")
    with pytest.raises(pb.GraphError, match="Keep one"):
        from_r(table("<-"))


def test_an_r_data_frame_is_read_as_a_table(r):
    data = r("""data.frame(A = factor(c("lo", "lo", "hi", "hi", "hi", NA), c("lo", "hi")),
        Y = c(1L, 3L, 4L, 6L, NA, 9L), unused = I(as.list(1:6)))""")
    fit = pb.g_regression(data, "A -> Y", "A", "Y", None, missing="drop")
    assert (fit.n, *fit.values) == pytest.approx((4, 3))
    with pytest.raises(pb.DataError, match="no R table"):
        pb.g_regression(r("1:3"), "A -> Y", "A", "Y")
