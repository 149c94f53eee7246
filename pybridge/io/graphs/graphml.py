"""GraphML, as yEd, yEd Live, igraph and networkx write it. networkx's own reader drops yEd's arrowheads."""

from __future__ import annotations

import re
from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pybridge.errors import GraphError, listing
from pybridge.graph.attributes import as_columns, stated_types
from pybridge.graph.core import Graph
from pybridge.graph.dashes import add_drawing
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
    edges = list(graphs[0].iter("edge"))
    styles = _Styles(root)
    drawn = [styles.drawn_type(edge) for edge in edges]
    columns = [("type", drawn), *as_columns([*map(attributes.of, edges)])]
    drawing = []
    for edge, stated in zip(edges, stated_types(columns, len(edges))):
        a, b = edge.get("source", ""), edge.get("target", "")
        for end in {a, b} - name.keys():
            raise GraphError(f"An edge ends at {end[:50]!r}, which is a group or is not declared. Join it to a node.")
        directed = edge.get("directed", str(graphs[0].get("edgedefault") != "undirected")).lower() in ("true", "1")
        style = attributes.of(edge).get("style") or _line_style(edge, "LineStyle")
        drawing.append((name[a], stated or ("->" if directed else "--"), name[b], style))
    marks = {name[n.get("id", "")]: {"style": _line_style(n, "BorderStyle")} | attributes.of(n) for n in nodes}
    add_drawing(said, marks, drawing)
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


def _line_style(element: Element, tag: str) -> str:
    """How yEd draws an edge or a node's border."""
    return next((line.get("type", "") for line in element.iter(tag)), "")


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
        data, labels = attributes.of(node), (item for data in node.findall("data") for item in data.iter())
        texts = (item.text if item.tag in ("NodeLabel", "Label.Text") else item.get("Text") for item in labels)
        drawn = next(filter(None, (" ".join((text or "").split()) for text in texts)), "")
        names[node.get("id", "")] = data.get("name") or drawn or data.get("label") or node.get("id", "")
    if len(names) < len(nodes):
        raise GraphError("Several nodes have the same id. Give each its own.")
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise GraphError(f"Several nodes are named {listing(repeated)}. Give each its own name.")
    return names


class _Styles:
    """How edges are drawn. yEd Live may keep a style or an arrow in a shared list, or as a key's default."""

    def __init__(self, root: Element) -> None:
        self._shared = {key: item for item in root.iter() for name, key in item.items() if name.endswith("}Key")}
        self._defaults = [
            default for key in root.findall("key") if key.get("for") == "edge" for default in key.findall("default")
        ]

    def drawn_type(self, edge: Element) -> str:
        """The type that the arrowheads show, or "" if the file draws none."""
        if (arrows := edge.find("data/*/Arrows")) is not None:
            return type_of_ends(arrows.get("source", "none"), arrows.get("target", "none"))
        for holder in *edge.findall("data"), *self._defaults:
            for style in (item for child in holder for item in self._resolved(child).iter()):
                ends = [self._shape(style, side) for side in ("sourceArrow", "targetArrow")]
                if any(ends):
                    return type_of_ends(*(end or "none" for end in ends))
        return ""

    def _resolved(self, element: Element) -> Element:
        return self._lookup(element.get("ResourceKey", "")) if element.tag == "GraphMLReference" else element

    def _lookup(self, key: str) -> Element:
        if key not in self._shared:
            raise GraphError(f"An edge's style refers to {key[:50]!r}, which the file lacks. Save it again.")
        return self._shared[key]

    def _shape(self, style: Element, side: str) -> str:
        for name, value in style.items():
            if name.lower() == side.lower():
                shared = re.fullmatch(r"\{\w+:GraphMLReference (?:ResourceKey=)?(.+)\}", value)
                return self._type(self._lookup(shared[1])) if shared else value.rstrip("}").rpartition(".")[2]
        inside = (arrow for part in style if part.tag.lower().endswith(f".{side.lower()}") for arrow in part)
        return next((self._type(self._resolved(arrow)) for arrow in inside), "")

    @staticmethod
    def _type(arrow: Element) -> str:
        return (arrow.get("type") or arrow.get("Type") or arrow.get("Member") or "default").rpartition(".")[2]
