import csv
import gzip
import subprocess
import sys

import networkx as nx
import pandas as pd
import pydot
import pytest

import pybridge as pb

HOSTILE = [
    *("blood pressure", "IL-6", "größe.1", "NA", "007", "1.50", "-1", "a;b", "a,b", "a -> b", "}", "#x", "//x", "/*"),
    *('say "hi"', "back\\slash", "\\N", "$x^$", "<b>&amp;</b>", "=1+1", "subgraph", "edge", "dag", "a:b", "日本"),
]
BEYOND_DAGITTY = ["node", "graph", "two\nlines", "end\\", 'x\\"; evil -> y; "', "\\\n"]


@pytest.fixture
def read(tmp_path):
    def read(name, text, *arguments, encoding="utf-8", **keywords):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return pb.read_graph(tmp_path / name, *arguments, **keywords)

    return read


def edge_set(rows):
    return {(a, mark, b) if mark == "->" else (min(a, b), mark, max(a, b)) for a, mark, b in rows}


def edges_of(graph):
    lists = ("->", graph.directed), ("--", graph.undirected), ("<->", graph.bidirected)
    return edge_set((a, mark, b) for mark, edges in lists for a, b in edges)


def test_real_files_give_their_expected_edges(shared):
    lists = sorted((shared / "data/graph_files").glob("*.expected.csv"))
    assert len(lists) == 14
    for expected in lists:
        path = str(expected).removesuffix(".expected.csv")
        rows = edge_set(list(csv.reader(expected.read_text().splitlines()))[1:])
        if "fges" in path:
            with pytest.raises(pb.GraphError, match="cycle") as refusal:
                pb.read_graph(path)
            cycle = str(refusal.value).split(": ")[1].split(". ")[0].split(" -> ")
            assert cycle[0] == cycle[-1]
            assert all((a, "->", b) in rows for a, b in zip(cycle, cycle[1:]))
        else:
            graph = pb.read_graph(path)
            assert edges_of(graph) == rows == edges_of(pb.read_graph(expected, graph.kind))


def test_marks_and_kinds_in_real_files(shared):
    folder = shared / "data/graph_files"
    graph = pb.read_graph(folder / "thoemmes_2013.dagitty")
    assert (graph.treatment, graph.outcome, graph.hidden) == (("x",), ("y",), ("e0", "e1", "e3", "e4"))
    assert pb.identify(graph, None, None).query.treatment == ("x",)
    assert pb.read_graph(folder / "pc_output.tetrad.txt").kind == "cpdag"
    assert "max_doses" in pb.read_graph(folder / "vaccine.dot").nodes
    with pytest.raises(pb.QueryError, match="'S'"):
        pb.identify(pb.read_graph(folder / "didelez_2010.dagitty"), "HRT", "TCI")


TETRAD = "Graph Nodes:\n{}\n\nGraph Edges:\n{}\n"
YED = """<graphml xmlns:y="y"><graph edgedefault="directed"><node id="a"/><node id="b"/>
<edge source="a" target="b"><data key="k"><y:Line><y:Arrows source="{}" target="{}"/></y:Line></data></edge>
</graph></graphml>"""


@pytest.mark.parametrize(
    ("name", "text", "meaning"),
    [
        ("g.dot", "digraph g {\np -> q;\n}", "p -> q"),
        ("g.dot", "digraph g {\r\np -> q;\r\n}\r\n", "p -> q"),
        ("g.txt", '/* c */ STRICT DiGraph "a {" { a:p:n -> {b; c} -> d // e -> f\n }', "a -> b -> d; a -> c -> d"),
        ("g.dot", "digraph { { edge [dir=both] a -> b } b -> c; c -> d [dir=back] }", "a <-> b -> c <- d"),
        ("g.dot", 'digraph { a -> b [style=invis]; "c" + "d" -> a [label=<<b>x]</b>>] }', "cd -> a; b"),
        ("g.dot", "digraph { subgraph s { node [latent=true]; u } u -> a, b }", "hidden: u; a <- u -> b"),
        ("g.dot", 'digraph { U [label="Unseen", observed="no"]; U -> -1.5 }', 'hidden: U; U -> "-1.5"'),
        ("g.dot", "digraph { 0 [label=X]; 1 [label=Y]; 0 -> 1 [dir=both, arrowtail=none] }", "X -> Y"),
        ("g.dot", "digraph { 0 [\n name=X\n ]; 1 [name=Y]; 0 -> 1 }", "X -> Y"),
        ("g.dot", "digraph { dose -> IL-6 }", 'dose -> "IL-6"'),
        ("g.dagitty", "dag { dose -> IL-6 }", 'dose -> "IL-6"'),
        ("g.dagitty", 'dag{"blood pressure"->"IL-6";"IL-6"->"größe.1"}', '"blood pressure" -> IL-6 -> größe.1'),
        ("g.txt", "dag { e <- {f -> g} u [u] u<->e }", "hidden: u; e <- f -> g -> e <-> u"),
        ("g.dagitty", "pdag { a -- b -- c }", "kind: cpdag; a -- b -- c"),
        ("g.dagitty", "pdag { a -> b -- c }", "kind: mpdag; a -> b -> c"),
        ("g.dagitty", "a -> b", "a -> b"),
        ("g.txt", TETRAD.format("(L);a b;c", "1. L --> a b dd nl\n2. c <-> a b"), 'hidden: L; L -> "a b" <-> c'),
        ("g.txt", TETRAD.format("1,2", "1. 2 --> 1\n\nGraph Attributes:\nBIC: -3"), "2 -> 1"),
        ("g.graphml", YED.format("standard", "none"), "b -> a"),
        ("g.xml", YED.format("delta", "standard"), "a <-> b"),
        ("g.csv", "from,to,coefficient\nNA,007,0.5\n007,7,-1\nnull,,\n", "NA -> 007 -> 7; null"),
        ("g.csv", "My graph;;\n;;\nTo ; Weight;FROM\nb;0,5;a\n;;\nc;1,5;b\n", "a -> b -> c"),
        ("g.csv", '"","from","to"\n"1","a","b"\n"2","b","c"\n', "a -> b -> c"),
        ("g.txt", '"from" "to"\n"1" "a x" "b"\n"2" "b" "c"\n', '"a x" -> b -> c'),
        ("g.csv", "v,w,e\na,b,<->\nb,c,<-\n", "a <-> b <- c"),
        ("g.csv", "a,b\n\nb,c\n", "a -> b -> c"),
        ("g.csv", "parent,child\nchild,grade\n", "parent -> child -> grade"),
        ("g.csv", "x,cause\ncause,effect\neffect,y\n", "x -> cause -> effect -> y"),
        ("g.csv", "from,to\n1,2\n2,3\n", "1 -> 2 -> 3"),
        ("g.csv", "from,to\n1,2.0\n2,3.0\n4,\n", "1 -> 2 -> 3; 4"),
        ("g.csv", "from,to,\nTP53,Tp53,\nx,y,\nX,y,\n", "TP53 -> Tp53; x -> y <- X"),
        ("g.csv", "from,to\na,caf\u00e9\ncafe\u0301,b\n", "a -> caf\u00e9 -> b"),
        ("g.txt", "```\nfrom -> to\n```\n", "from -> to"),
    ],
)
def test_spellings(read, name, text, meaning):
    assert read(name, text) == pb.Graph(meaning)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.dagitty", "dag { a --@ b }", "selection bias"),
        ("g.dagitty", "dag { a -- b }", "state the graph's kind"),
        ("g.dot", "graph { a -- b }", "state the graph's kind"),
        ("g.graphml", YED.format("none", "none"), "state the graph's kind"),
        ("g.dagitty", "dag { a -> b, c -> d }", "Line 1"),
        ("g.dot", "digraph { a -> b", "ends before"),
        ("g.dot", "digraph { a -> b } digraph { b -> c }", "one graph"),
        ("g.dot", "digraph {" + "{" * 5000 + "}" * 5001, "nested"),
        ("g.dot", "digraph {" + "->".join(["{" + " ".join(map(str, range(3000))) + "}"] * 2) + "}", "5,000,000"),
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a "aa">]><graphml/>', "entities"),
        ("g.graphml", "<graphml><graph><edge source='a' target='b'/></graph></graphml>", "not declared"),
        ("g.txt", TETRAD.format("a;b", "1. a --> c"), "'c'"),
        ("g.txt", TETRAD.format("a;b", "1. a -> b"), "Line 5"),
        ("g.csv", "from,to,type\na,b,confounded\n", "confounded"),
        ("g.csv", "from,to\na,b\nb,c,d\n", "Line 3"),
        ("g.csv", "from,to\na,b\nb;c\n", "Line 3"),
        ("g.csv", "from,to\n,b\n", "line 2"),
        ("g.csv", "from,to,weight\na,b,2\nTotal,,2\n", "line 3|[Tt]otal"),
        ("g.csv", 'from,to\na,"b\nb,c\n', "quote"),
        ("g.csv", "from,to\npka,erk\nERK,akt\n", "'ERK' and 'erk'"),
        ("g.csv", "first,second\na,b\n", "'from' and 'to'"),
        ("g.csv", ",A,Y\nA,0,0\nY,1,0\n", "convention"),
        ("g.csv", "cause,effect\n0,1\n0,0\n", "convention"),
        ("g.csv", "0,1,0\n0,0,1\n0,0,0\n", "no names"),
        ("g.xlsx", "from,to", "not a workbook"),
        ("g.txt", "", "no nodes"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(read, name, text, cause):
    with pytest.raises(pb.GraphError, match=cause):
        read(name, text)


@pytest.mark.parametrize(
    "text",
    [
        ",A,Y\nA,0,0\nY,1,0\n",
        ",A,Y,\nA,0,0,\nY,1,0,\n",
        "A;Y\n0;0\n1;0\n",
        "node,A,Y\nY,1.0,\nA,,\n",
        '"A" "Y"\n"A" 0 0\n"Y" 1 0\n',
        '"","A","Y"\n"1",FALSE,FALSE\n"2",TRUE,FALSE\n',
    ],
)
def test_a_matrix_follows_its_convention(read, text):
    assert read("m.txt", text, convention="pcalg") == pb.Graph("A -> Y")
    assert read("m.csv", text, convention="from-to") == pb.Graph("Y -> A")


def test_opposite_arrows_are_one_line_only_under_a_stated_kind(read):
    assert read("g.csv", "from,to\na,b\nb,a\n", "cpdag") == pb.Graph("a -- b", "cpdag")
    with pytest.raises(pb.GraphError, match="cycle"):
        read("g.csv", "from,to\na,b\nb,a\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert read("g.txt", "größe -> é", encoding=encoding).nodes == ("größe", "é")


def test_workbooks_compressed_and_missing_files(tmp_path):
    pd.DataFrame({"from": [81, "007"], "to": ["NA", 81]}).to_excel(tmp_path / "g.xlsx", startrow=2, startcol=1)
    assert pb.read_graph(tmp_path / "g.xlsx") == pb.Graph("007 -> 81 -> NA")
    (tmp_path / "g.csv.gz").write_bytes(gzip.compress(b"from,to\na,b"))
    assert pb.read_graph(tmp_path / "g.csv.gz") == pb.Graph("a -> b")
    (tmp_path / "big.txt.gz").write_bytes(gzip.compress(b" " * 10**6) * 70)
    for name, cause in ("big.txt.gz", "limit"), ("absent.txt", "No such file"):
        with pytest.raises(pb.GraphError, match=cause):
            pb.read_graph(tmp_path / name)


GRAPHS = [
    "hidden: u; selected: s; treatment: x; outcome: y; u -> x -> y -> s; x <-> y; alone",
    "kind: cpdag; a -- b",
    "kind: mpdag; a -- b; c -> d",
    "kind: chain; a -> b -- c",
    "kind: segregated; a -> b -- c; a <-> d",
    "kind: admg; a -> b",
]


@pytest.mark.parametrize("text", GRAPHS)
def test_exports_come_back_whole(read, tmp_path, text):
    graph = pb.Graph(text)
    nx.write_graphml(graph.to_networkx(), tmp_path / "g.graphml")
    copies = read("g.dot", graph.to_dot()), read("g.txt", graph.to_dagitty()), pb.read_graph(tmp_path / "g.graphml")
    for copy in copies:
        assert (copy, copy.treatment, copy.outcome) == (graph, graph.treatment, graph.outcome)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pydot")
def test_hostile_names_stay_names(read):
    graph = pb.Graph(directed=[("hub", name) for name in HOSTILE + BEYOND_DAGITTY])
    assert read("g.txt", str(graph)) == read("g.dot", graph.to_dot()) == graph
    (parsed,) = pydot.graph_from_dot_data(graph.to_dot())
    assert [edge.get_source() for edge in parsed.get_edges()] == ['"hub"'] * len(graph.directed)
    graph = pb.Graph(directed=[("hub", name) for name in HOSTILE])
    assert read("g.dagitty", graph.to_dagitty()) == graph
    assert read("g.csv", pd.DataFrame(graph.directed, columns=["from", "to"]).to_csv(index=False)) == graph
    for name in BEYOND_DAGITTY:
        with pytest.raises(pb.GraphError, match="dagitty cannot hold"):
            pb.Graph(nodes=[name]).to_dagitty()


@pytest.mark.parametrize(("name", "text"), [("g.txt", "X -> Y"), ("g.csv", "from,to\nX,Y")])
def test_identify_loads_no_table_library(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    code = (
        "import sys; from pybridge.cli.main import main; status = main(['identify', sys.argv[1], '-tX', '-oY']);"
        "sys.exit(status or bool({'pandas', 'pyarrow', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / name], capture_output=True).returncode == 0
