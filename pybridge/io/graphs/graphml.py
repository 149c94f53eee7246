"""GraphML, as yEd, igraph and networkx write it. networkx's own reader drops yEd's arrowheads."""

from __future__ import annotations

from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pybridge.errors import GraphError, listing
from pybridge.graph.attributes import add_edge, add_marks, as_columns, stated_types
from pybridge.graph.core import Graph
from pybridge.graph.text import Statements
from pybridge.io.graphs.meaning import make_graph, type_of_ends


def read_graphml(text: str, kind: str | None = None) -> Graph:
    """Read the one graph in a GraphML document. A group's members count, and the group itself does not."""
    root = _parse(text)
    graphs = root.findall("graph")
    if root.tag != "graphml" or len(graphs) != 1:
        raise GraphError("The file is XML, but not GraphML with exactly one graph. Export it as GraphML.")
    if root.find(".//hyperedge") is not None:
        raise GraphError("The graph has a hyperedge. Replace it by edges between pairs of nodes.")
    attributes = _Attributes(root)
    nodes = [node for node in graphs[0].iter("node") if node.find("graph") is None]
    name = _names(nodes, attributes)
    said = Statements(attributes.of(graphs[0]).get("kind"), list(name.values()))
    for node in nodes:
        add_marks(said, name[node.get("id", "")], attributes.of(node))
    edges = list(graphs[0].iter("edge"))
    for edge, stated in zip(edges, stated_types(as_columns([*map(attributes.of, edges)]), len(edges))):
        a, b = edge.get("source", ""), edge.get("target", "")
        for end in {a, b} - name.keys():
            raise GraphError(f"An edge ends at {end[:50]!r}, which is a group or is not declared. Join it to a node.")
        directed = edge.get("directed", str(graphs[0].get("edgedefault") != "undirected")).lower() in ("true", "1")
        add_edge(said, name[a], stated or _drawn_type(edge, directed), name[b])
    said.join_opposite_arrows(kind)
    return make_graph(said, kind)


def _parse(text: str) -> Element:
    if "<!ENTITY" in text:
        raise GraphError("The file declares XML entities, which GraphML does not need. Remove its DOCTYPE.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise GraphError(f"The file is not well-formed XML: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


class _Attributes:
    """The `data` of an element under the names that the `key` elements give, with their defaults."""

    def __init__(self, root: Element) -> None:
        keys = root.findall("key")
        if len(keys) > 1_000:
            raise GraphError("The file declares more than 1,000 attributes. Export fewer.")
        self._names = {key.get("id"): key.get("attr.name", key.get("id", "")).lower() for key in keys}
        self._defaults: dict[str, dict[str, str]] = {"graph": {}, "node": {}, "edge": {}}
        for key in keys:
            for tag, defaults in self._defaults.items():
                if key.get("for", "all") in (tag, "all") and (default := key.findtext("default")):
                    defaults[self._names[key.get("id")]] = default.strip()

    def of(self, element: Element) -> dict[str, str]:
        data = ((self._names.get(item.get("key"), ""), (item.text or "").strip()) for item in element.findall("data"))
        return {**self._defaults[element.tag], **dict(data)}


def _names(nodes: list[Element], attributes: _Attributes) -> dict[str, str]:
    """Map ids to names: the attribute `name`, or else yEd's label, the attribute `label`, or the id."""
    names = {}
    for node in nodes:
        data, labels = attributes.of(node), node.findall("data/*/NodeLabel") + node.findall("data/*/Label.Text")
        drawn = next(filter(None, (" ".join((label.text or "").split()) for label in labels)), "")
        names[node.get("id", "")] = data.get("name") or drawn or data.get("label") or node.get("id", "")
    if len(names) < len(nodes):
        raise GraphError("Several nodes have the same id. Give each its own.")
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise GraphError(f"Several nodes are named {listing(repeated)}. Give each its own name.")
    return names


def _drawn_type(edge: Element, directed: bool) -> str:
    arrows = edge.find("data/*/Arrows")
    if arrows is not None:
        return type_of_ends(arrows.get("source", "none"), arrows.get("target", "none"))
    return "->" if directed else "--"
