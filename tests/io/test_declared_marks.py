"""What a source says about hidden nodes and confounding is used, reported or asked about."""

import networkx as nx
import pytest

import pybridge as pb
from pybridge.errors import PybridgeWarning

HIDDEN = "hidden: U; A <- U -> Y <- A"
EDGES = "U -> A; U -> Y; A -> Y"
TETRAD = "Graph Nodes:\nA;Y;Z\n\nGraph Edges:\n1. {}\n"
LIVE = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="y" xmlns:x="x" xmlns:yjs="j">
<key id="d4" for="node" attr.name="NodeLabels"/><key id="d13" for="edge" attr.name="EdgeStyle"/>
<data key="d15"><y:SharedData><yjs:Arrow x:Key="1" type="TRIANGLE"/>
<yjs:PolylineEdgeStyle x:Key="2" sourceArrow="{y:GraphMLReference 1}" targetArrow="TRIANGLE"/></y:SharedData></data>
<graph edgedefault="directed">
<node id="n0"><data key="d4"><x:List><y:Label><y:Label.Text>A</y:Label.Text></y:Label></x:List></data></node>
<node id="n1"><data key="d4"><x:List><y:Label Text="Y"/></x:List></data></node>
<edge source="n0" target="n1"><data key="d13">STYLE</data></edge></graph></graphml>"""
NESTED = """<yjs:PolylineEdgeStyle><yjs:PolylineEdgeStyle.targetArrow><yjs:Arrow type="TRIANGLE"/>
</yjs:PolylineEdgeStyle.targetArrow><yjs:PolylineEdgeStyle.sourceArrow><yjs:Arrow {}/>
</yjs:PolylineEdgeStyle.sourceArrow></yjs:PolylineEdgeStyle>"""
GML = 'Creator "yFiles"\ngraph [ directed 1 node [ id 0 label "A" ] node [ id 1 label "Y" ] {} ]'
GML_EDGE = "edge [ source 0 target 1 {} ]"

SOURCES = [
    *[
        (f"{header} {{ U [{mark}]; {EDGES} }}", HIDDEN)
        for header in ("digraph", "dag")
        for mark in ("l", "u", "Latent")
    ],
    *[(f"digraph {{ U [{mark}]; {EDGES} }}", HIDDEN) for mark in ("measured=no", "role=unmeasured", "is_latent=1")],
    ("digraph { A -> Y [label=dose, edge_type=bidirected] }", "A <-> Y"),
    ("digraph { A -> Y [dir=both, arrowtail=odot] }", "A o-> Y"),
    ("pag { A @-> Y <-@ Z }", "A o-> Y <-o Z"),
    ("mag { A -> Y }", "kind: mag; A -> Y"),
    (TETRAD.format("A --> Y dd pl"), "A -> Y; A <-> Y; Z"),
    (TETRAD.format("A --> Y [A --> Y dd nl]:0.4;[A --> Y pd pl]:0.6 pd pl"), "A -> Y; A <-> Y; Z"),
    (TETRAD.format("A --> Y dd nl"), "A -> Y; Z"),
    (TETRAD.format("A o-> Y\n2. Z o-> Y"), "A o-> Y <-o Z"),
    (LIVE.replace("STYLE", NESTED.format('type="TRIANGLE"')), "A <-> Y"),
    (LIVE.replace("STYLE", NESTED.format('fill="BLACK"')), "A <-> Y"),
    (LIVE.replace("STYLE", NESTED.format('type="NONE"')), "A -> Y"),
    (LIVE.replace("STYLE", NESTED.format('type="CIRCLE"')), "A o-> Y"),
    (LIVE.replace("STYLE", '<y:GraphMLReference ResourceKey="2"/>'), "A <-> Y"),
    (LIVE.replace("STYLE", '<yjs:ArcEdgeStyle sourceArrow="DEFAULT"/>'), "Y -> A"),
    (GML.format(GML_EDGE.format("") + GML_EDGE.format('type "&#60;-&#62;"')), "A -> Y; A <-> Y"),
    (GML.format(GML_EDGE.format('graphics [ sourceArrow "standard" targetArrow "standard" ]')), "A <-> Y"),
    (GML.format(GML_EDGE.format('graphics [ arrow "first" ]')), "Y -> A"),
    (
        'graph[directed 1 node[id "U" label "U" observed "no"] node[id "é"] edge[source "U" target "é"]]',
        "hidden: U; U -> é",
    ),
    ("\n".join(nx.generate_gml(pb.Graph(HIDDEN).to_networkx())), HIDDEN),
]


@pytest.mark.parametrize(("text", "meaning"), SOURCES, ids=range(len(SOURCES)))
def test_a_declaration_is_used_from_a_file_or_a_string(tmp_path, text, meaning):
    (tmp_path / "graph.txt").write_text(text, encoding="utf-8")
    assert pb.read_graph(tmp_path / "graph.txt") == pb.read_graph(text) == pb.Graph(text) == pb.Graph(meaning)


def test_functions_take_other_programs_text():
    assert not pb.identify(f"digraph {{ U [l]; A [e]; Y [o]; {EDGES} }}")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (f"dag {{ U [latnet]; {EDGES} }}", "latnet"),
        (f'dag {{ U [latnet="1"]; {EDGES} }}', "latnet"),
        ("digraph { C -> A; A -> Y [style=dashed] }", "A -> Y"),
        ("digraph { A -> Y [label=confounded] }", "label='confounded'"),
        (TETRAD.format("A --> Y pl\n2. A --- Z"), "A -> Y"),
    ],
)
def test_a_hint_is_reported(text, named):
    with pytest.warns(PybridgeWarning, match=named):
        pb.Graph(text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("digraph { U [latent=maybe] }", "maybe"),
        ("digraph { A -> Y; A -> Y [style=dashed] }", "beside a solid"),
        ("dag { A -> Y [confounded] }", "confounded"),
        ("from,to,relation\nA,Y,causes\nA,Z,common cause\n", "common cause"),
        ("from,to,arrow\nA,Y,<=>\n", "<=>"),
        (GML.format("edge [ source 0 ]"), "GML"),
    ],
)
def test_an_unclear_mark_is_asked_about(tmp_path, text, named):
    (tmp_path / "graph.txt").write_text(text)
    with pytest.raises(pb.GraphError, match=named):
        pb.read_graph(tmp_path / "graph.txt")


def yed(border, line):
    shape = '<data key="d"><ShapeNode><BorderStyle type="{}"/></ShapeNode></data>'.format
    drawn = '<data key="e"><PolyLineEdge><LineStyle type="{}"/></PolyLineEdge></data>'.format
    nodes = [f'<node id="{v}">{shape(border if v == "U" else "line")}</node>' for v in "UAY"]
    edges = [
        f'<edge source="{a}" target="{b}">{drawn(line if a == "U" else "line")}</edge>' for a, b in ("UA", "UY", "AY")
    ]
    return f'<graphml><graph edgedefault="directed">{"".join(nodes + edges)}</graph></graphml>'


@pytest.mark.parametrize(
    "text",
    [
        f'digraph {{ U [style="filled,dashed"]; {EDGES} }}',
        f'digraph {{ U [label="Unobserved Confounders"]; {EDGES} }}',
        f'digraph {{ U [label="Ability (latent)"]; {EDGES} }}',
        "digraph { A -> Y; U -> {A Y} [style=dotted] }",
        yed("dashed", "line"),
        yed("line", "dashed"),
        'graph [ directed 1 node [ id 0 label "U" graphics [ outlineStyle "dashed" ] ] node [ id 1 label "A" ] '
        'node [ id 2 label "Y" ] edge [ source 0 target 1 ] edge [ source 0 target 2 ] edge [ source 1 target 2 ] ]',
    ],
    ids=range(7),
)
def test_a_node_that_looks_hidden_is_hidden(text):
    with pytest.warns(PybridgeWarning, match="'U' has .* not measured"):
        assert pb.Graph(text) == pb.Graph("hidden: U; U -> A; U -> Y; A -> Y")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "marks",
    ["U [style=dashed, latent=false]", "node [style=dashed]", "edge [style=dashed]", 'U [label="latent TB"]'],
)
def test_a_node_that_is_only_decorated_is_measured(marks):
    assert pb.Graph(f"digraph {{ {marks}; {EDGES} }}").hidden == ()


def test_dashes_mean_the_same_in_an_object():
    drawn = nx.DiGraph([("U", "A", {"style": "dashed"}), ("U", "Y", {"style": "dashed"}), ("A", "Y")])
    with pytest.warns(PybridgeWarning, match="'U' has arrows='dashed'"):
        assert not pb.identify(drawn, "A", "Y")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("from,to,weight\nA,Y,0.9\nC,Y,0.00\n", "'weight' is 0 or false in 1 of 2"),
        ("from,to,kept\nA,Y,TRUE\nC,Y,FALSE\n", "'kept' is 0 or false"),
        ("from,to,style\nA,M,solid\nM,Y,solid\nA,Y,dashed\n", "dashed edge A -> Y"),
        ("digraph { kind=mpdag; A -> M -> Y; A -> Y [style=dashed, dir=none] }", "dashed edge A -- Y"),
    ],
)
def test_a_row_that_may_be_no_ordinary_edge_is_reported(tmp_path, text, named):
    (tmp_path / "graph.txt").write_text(text)
    with pytest.warns(PybridgeWarning, match=named):
        pb.read_graph(tmp_path / "graph.txt")


@pytest.mark.filterwarnings("error")
def test_a_column_says_which_edges_are_directed(tmp_path):
    (tmp_path / "graph.csv").write_text("id,from,to,directed,bidirected\n0,A,M,FALSE,0\n1,M,Y,TRUE,0\n")
    assert pb.read_graph(tmp_path / "graph.csv", "mpdag") == pb.Graph("A -- M -> Y", "mpdag")


def test_a_graph_object_may_list_its_hidden_nodes():
    as_in_pgmpy, attributed = pb.Graph(EDGES).to_networkx(), pb.Graph(EDGES).to_networkx()
    as_in_pgmpy.latents, attributed.graph["latent"] = {"U"}, ["U"]
    assert pb.Graph.from_networkx(as_in_pgmpy) == pb.Graph.from_networkx(attributed) == pb.Graph(HIDDEN)


def test_another_word_for_hidden_is_recognised():
    with pytest.raises(pb.GraphError, match="Did you mean 'hidden'"):
        pb.Graph(f"latent: U; {EDGES}")
