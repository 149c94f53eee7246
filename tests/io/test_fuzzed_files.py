"""Any bytes give a graph or a GraphError, and a table or a DataError."""

import random
from contextlib import suppress

import pytest

import pybridge as pb

COUNT = 400
GRAPHS = {
    "text.txt": 'kind: admg\nhidden: u\nu -> "a \\" b" <- c; c <-> \'d e\' # note\n',
    "g.dot": 'digraph g { node [shape=box]; a:p -> {b, c} [dir=both]; subgraph s { "d" + "e" -> f [label=<<b/>>] } }',
    "g.dagitty": 'pdag { bb="0,1"\nx [exposure,pos="1,2"]\nx -> {y z}; y -- z }',
    "tetrad.txt": "Graph Nodes:\na;b;(c)\n\nGraph Edges:\n1. a --> b dd\n2. c <-> b [x]:1\n",
    "g.graphml": '<?xml version="1.0" encoding="UTF-8"?><graphml><key id="k" for="node" attr.name="name">'
    '<default/></key><graph><node id="a"><data key="k">A</data></node><node id="b"/>'
    '<edge source="a" target="b"/></graph></graphml>',
    "edges.csv": 'from,type,to\na,->,b\n"c d",<->,b\ne,,\n',
    "matrix.csv": ",a,b,c\na,0,1,0\nb,0,0,1\nc,0,0,0\n",
}
TABLES = [
    'id,x,g\n1,0.5,"a b"\n2,NA,c\n3,1e3,\n',
    "Title;;\n;;\n;x;y\n1;1.234,5;WAHR\n2;2,5;FALSCH\n",
    '"x" "y"\n"1" 1 2020-01-02\n"2" 3 2020-01-03\n',
]
PIECES = [
    *"{}[]<>\"'\\;,:=#@-+ \t\r\n\0.01é\ufeff\u2028²٣",
    "->",
    "--",
    "/*",
    "```",
    "node",
    "NA",
    "nan",
    "kind=x",
    "\\ud800",
]


def mutations(
    text,
):
    rng = random.Random(0)
    for _ in range(COUNT):
        changed = text
        for _ in range(rng.randint(1, 4)):
            at, other = rng.randrange(len(changed) + 1), rng.randrange(len(text))
            insert = rng.choice(["", rng.choice(PIECES), rng.choice(PIECES), text[other : other + rng.randint(1, 20)]])
            changed = changed[:at] + insert + changed[at + rng.choice([0, 0, 1, 1, 3, 12, 999]) :]
        yield changed.encode() + (rng.randbytes(4) if rng.random() < 0.03 else b"")


@pytest.mark.parametrize("name", GRAPHS)
def test_mutated_graphs(tmp_path, name):
    read = 0
    for raw in mutations(GRAPHS[name]):
        (tmp_path / name).write_bytes(raw)
        try:
            graph = pb.read_graph(tmp_path / name, convention="pcalg")
        except pb.GraphError:
            continue
        assert pb.Graph(str(graph)) == graph, raw
        read += 1
    assert 0 < read < COUNT


@pytest.mark.parametrize("text", TABLES)
def test_mutated_tables(tmp_path, text):
    read = 0
    for i, raw in enumerate(mutations(text)):
        (tmp_path / "t.csv").write_bytes(raw)
        with suppress(pb.DataError):
            assert len(pb.read_table(tmp_path / "t.csv", text=i % 4 == 0)) <= len(raw.splitlines())
            read += 1
    assert 0 < read < COUNT


@pytest.mark.parametrize(
    "start", ["", "digraph {", "dag { a [", "Graph Nodes:\na\nGraph Edges:\n", "<graphml>", "from,to\n"]
)
def test_long_runs_neither_recurse_nor_backtrack(tmp_path, start):
    for piece in "{", "<a>", '"', "\\", "/*", "/**/", "a-", "-", " ", "[", "1.", "1:":
        (tmp_path / "g.txt").write_text(start + piece * 30_000 + "\n!")
        with pytest.raises(pb.GraphError) as refusal:
            pb.read_graph(tmp_path / "g.txt")
        assert len(str(refusal.value)) < 1000
