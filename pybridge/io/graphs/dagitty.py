"""dagitty's model code."""

from __future__ import annotations

from pybridge.graph.attributes import add_edge, add_marks, as_columns, refuse_hints, report
from pybridge.graph.core import Graph
from pybridge.graph.text import Statements
from pybridge.io.graphs.braces import FLAG, Attributes, Braces, header_type
from pybridge.io.graphs.meaning import make_graph

_SHORT = {"e": "exposure", "source": "exposure", "o": "outcome", "target": "outcome", "s": "selected"}
_SHORT |= {"l": "latent", "u": "latent"}
_KNOWN = {*_SHORT.values(), "a", "adjusted", "hidden", "unobserved", "unmeasured", "treatment", "observed", "measured"}


def add_flags(said: Statements, node: str, attributes: Attributes) -> None:
    """Mark `node` by attributes that may be bare words, as dagitty's are under any header."""
    flags = {key: _SHORT.get(key.lower(), key.lower()) for key, value in attributes.items() if value == FLAG}
    add_marks(said, node, {flags.get(key, key): "true" if key in flags else value for key, value in attributes.items()})
    for flag in sorted(set(flags.values()) - _KNOWN):
        report(f"The mark [{flag[:50]}] of {node[:50]!r} is unknown, and was not used. A hidden node has [latent].")


def read_dagitty(text: str, kind: str | None = None) -> Graph:
    """Read text such as `dag { X [exposure]; X -> Y }`."""
    found, stated = Braces(text, dot=False), header_type(text)
    said = Statements(found.settings.get("kind"), list(found.nodes))
    for node, attributes in found.nodes.items():
        # dagitty itself writes a mark that it does not know with the value 1; eps is a variance.
        flags = [key for key, value in attributes.items() if key in _SHORT or (value == "1" and key != "eps")]
        add_flags(said, node, attributes | dict.fromkeys(flags, FLAG))
    for a, mark, b, _ in found.edges:
        add_edge(said, a, mark, b)
    refuse_hints(as_columns([edge[3] for edge in found.edges]), [edge[1] for edge in found.edges])
    if stated in ("mag", "pag"):
        said.kind = stated
    return make_graph(said, kind, learned=stated == "pdag")
