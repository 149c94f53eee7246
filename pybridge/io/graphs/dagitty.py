"""dagitty's model code."""

from __future__ import annotations

from pybridge.errors import GraphError
from pybridge.graph.attributes import add_edge, add_marks
from pybridge.graph.core import Graph
from pybridge.graph.text import Statements
from pybridge.io.graphs.braces import Braces, header_type
from pybridge.io.graphs.meaning import make_graph

_SHORT = {"e": "exposure", "source": "exposure", "o": "outcome", "target": "outcome", "s": "selected"}
_SHORT |= {"l": "latent", "u": "latent"}


def read_dagitty(text: str, kind: str | None = None) -> Graph:
    """Read text such as `dag { X [exposure]; X -> Y }`."""
    found, stated = Braces(text, dot=False), header_type(text)
    said = Statements(found.settings.get("kind"), list(found.nodes))
    for node, attributes in found.nodes.items():
        add_marks(said, node, {_SHORT.get(key, key): "true" for key in attributes})
    for a, mark, b, _ in found.edges:
        add_edge(said, a, mark, b)
    if stated in ("mag", "pag") and kind is None:
        raise GraphError(
            f"This is a {stated.upper()}, in which an arrow may hide a confounder, and such graphs are not supported. "
            "If every confounder is drawn as <->, state the kind 'admg'."
        )
    return make_graph(said, kind, learned=stated == "pdag")
