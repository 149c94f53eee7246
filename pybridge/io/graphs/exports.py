"""A graph as the text of other programs: Graphviz's DOT and dagitty's model code."""

from __future__ import annotations

import re

from pybridge.errors import GraphError
from pybridge.graph.colors import FILLS
from pybridge.graph.kinds import ANCESTRAL, PARTLY_KNOWN
from pybridge.graph.text import Statements
from pybridge.remedies import Code

_DOT_EDGES = {"->": "", "--": " [dir=none]", "<->": " [dir=both, style=dashed]"}
_DOT_EDGES |= {"o->": " [dir=both, arrowtail=odot]", "o-o": " [dir=both, arrowtail=odot, arrowhead=odot]"}
_DAGITTY_MARKS = {"hidden": "latent", "selected": "selected", "treatment": "exposure", "outcome": "outcome"}


def dot(said: Statements) -> str:
    """Return DOT that draws the graph, and from which `read_graph` gets it back."""
    lines = [f'kind="{said.kind}"', "node [shape=box, style=rounded]"]
    for node, marks in said.marks_by_node().items():
        attributes = [f"{mark}=true" for mark in marks]
        fills = [FILLS[mark] for mark in marks if mark in FILLS]
        if marks:
            styles = ["rounded", *["dashed"] * ("hidden" in marks), *["filled"] * bool(fills)]
            attributes += [f'style="{",".join(styles)}"', *(f'fillcolor="{fill}"' for fill in fills[-1:])]
        if "&" in node:  # Graphviz would show "&lt;" as "<"
            attributes.append(f"label={_dot_name(node.replace('&', '&amp;'))}")
        lines.append(_dot_name(node) + (f" [{', '.join(attributes)}]" if attributes else ""))
    lines += [f"{_dot_name(a)} -> {_dot_name(b)}{_DOT_EDGES[mark]}" for a, mark, b in said.edges()]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def dagitty(said: Statements) -> str:
    """Return dagitty's model code. A kind that dagitty's types do not imply is added as a setting."""
    implied = said.kind in ("admg" if said.bidirected else "dag", *ANCESTRAL)
    header = said.kind if said.kind in ANCESTRAL else "pdag" if said.kind in PARTLY_KNOWN else "dag"
    lines = [f"{header} {{", *([] if implied else [f'kind="{said.kind}"'])]
    for node, marks in said.marks_by_node().items():
        lines.append(_dagitty_name(node) + (f" [{','.join(_DAGITTY_MARKS[m] for m in marks)}]" if marks else ""))
    lines += [f"{_dagitty_name(a)} {mark.replace('o', '@')} {_dagitty_name(b)}" for a, mark, b in said.edges()]
    return "\n".join([*lines, "}\n"])


def _dot_name(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _dagitty_name(name: str) -> str:
    if name in ("graph", "node") or re.search(r'[\x00-\x1f\x7f]|\\("|\Z)', name):
        remedy = Code("str(graph) or to_dot()", "as.character(graph)")
        raise GraphError(f"dagitty cannot hold the name {name!r}. Rename the node, or use ", remedy, ".")
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name)
    return name if plain else '"' + name.replace('"', '\\"') + '"'
