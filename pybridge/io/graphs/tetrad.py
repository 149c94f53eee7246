"""The text that Tetrad and causal-learn print for a graph."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pybridge.errors import GraphError
from pybridge.graph.attributes import add_edge, report
from pybridge.graph.core import Graph
from pybridge.graph.kinds import ANCESTRAL, EDGES_OF_KIND
from pybridge.graph.names import Edge, edge_text
from pybridge.graph.text import Statements
from pybridge.io.graphs.meaning import make_graph

_HEADING = re.compile(r"graph (nodes|edges):(.*)", re.IGNORECASE)
_OTHER_HEADING = re.compile(r"[A-Za-z][^:]*+:")
_MARK = re.compile(r"\s([-<o]-[->o])\s")
_NUMBERING = re.compile(r"\d+\.\s")
_NOTES = re.compile(r"(?:[\s,]{1,9}(?:dd|pd|nl|pl)){1,4}$")


def is_tetrad(text: str) -> bool:
    return (
        re.search(r"^[ \t]*+graph nodes:", text[:10_000].replace("\r", "\n"), re.IGNORECASE | re.MULTILINE) is not None
    )


def read_tetrad(text: str, kind: str | None = None) -> Graph:
    """Read the sections "Graph Nodes:" and "Graph Edges:". A node in round brackets is latent.

    An arrow with the property "pl" is possibly confounded. A PAG or MAG says that itself; any other graph gets a <->.
    """
    said, section, has_edges = Statements(), "", False
    known: set[str] = set()
    confounded: list[Edge] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if heading := _HEADING.match(line):
            section, line = heading[1].lower(), heading[2].strip()
            if section == "nodes" and known:
                raise GraphError(f"Line {number} starts a second graph. Keep one graph in a file.")
            has_edges |= section == "edges"
        if not line:
            continue
        if section == "nodes":
            known.update(_read_nodes(line, said))
        elif section == "edges" and (mark := _MARK.search(line)):
            left, right = line[: mark.start()], line[mark.end() :]
            a = left[numbering.end() :].strip() if (numbering := _NUMBERING.match(left)) else left.strip()
            b = right.strip() if right.strip() in known else _NOTES.sub("", right.partition(" [")[0].strip())
            for name in a, b:
                if name not in known:
                    raise GraphError(f"Line {number} names {name[:50]!r}, which is not under 'Graph Nodes:'. Add it.")
            add_edge(said, a, mark[1], b)
            notes = _NOTES.search(right.strip().removeprefix(b))
            confounded += [(a, b)] if notes and "pl" in notes[0] and mark[1] in ("-->", "<--") else []
        elif section == "edges" and _OTHER_HEADING.match(line):
            section = ""  # attributes, triples and scores follow
        elif section == "edges":
            raise GraphError(f"Line {number}, {line[:60]!r}, is not an edge such as '1. A --> B'. Correct it.")
    if not has_edges:
        raise GraphError("The file has no line 'Graph Edges:'. Save the whole graph.")
    if confounded and not said.has_circles and str(kind).lower() not in ANCESTRAL:
        if said.undirected or "<->" not in EDGES_OF_KIND.get(str(kind or "admg").lower(), ("<->",)):
            report(
                f"Tetrad marks {len(confounded)} of the arrows, such as {edge_text(confounded[0])}, as possibly "
                "confounded (pl), but this kind of graph assumes that nothing is hidden. FCI allows for that."
            )
        else:
            said.bidirected += confounded
    return make_graph(said, kind, learned=True)


def _read_nodes(line: str, said: Statements) -> Iterator[str]:
    for name in filter(None, map(str.strip, line.split(";" if ";" in line else "," if "," in line else None))):
        latent = name.startswith("(") and name.endswith(")")
        said.nodes.append(name[1:-1] if latent else name)
        if latent:
            said.marks["hidden"].append(said.nodes[-1])
        yield said.nodes[-1]
