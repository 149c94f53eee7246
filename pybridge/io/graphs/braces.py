"""The grammar that DOT and dagitty share: statements in braces, with attributes in brackets.

No library reads dagitty, and pydot's time doubles with each level of nesting.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, product

from pybridge.errors import GraphError
from pybridge.graph.core import MAX_EDGES
from pybridge.graph.text import fault

MAX_NESTING = 50
MAX_ATTRIBUTES = 200
Attributes = dict[str, str]
FLAG = " true"
"""The value of an attribute that is written without one. The space tells it from a written true."""

_GAP = r"(?:\s++|(?://|\#)[^\r\n]*+|/\*.*?\*/)*+"
_HEADER = re.compile(
    rf"""{_GAP} (?:strict\s++)? (?P<type>digraph|graph|dag|pdag|mag|pag)\b
    {_GAP} (?:[\w.-]++|"(?:[^"\\]|\\.)*+")? {_GAP} \{{""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_TOKEN = re.compile(
    rf"""{_GAP} (?:
      (?P<arrow>(?:<->|@-[->@]|[<-]-@|->|<-|--)(?![<>]|-(?![\d.])))
    | (?P<bare>(?:-(?=[\d.]))?[\w.](?:[\w.\u0300-\u036f]|-(?=\w))*+|-?[^\x00-\x7f]++)
    | (?P<quoted>"(?:[^"\\]|\\.)*+")
    | (?P<sign>[][{{}};,=:+<])
    | (?P<end>\Z)
    | (?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_DOT_ESCAPE = re.compile(r'\\(?:(["\\])|\r?\n)')
_DAGITTY_ESCAPE = re.compile(r'\\(")')
_ANGLE = re.compile("[<>]")


def header_type(text: str) -> str | None:
    """The word before the opening brace, such as "digraph" or "dag", if the text starts with one."""
    header = _HEADER.match(text)
    return header["type"].lower() if header else None


class Braces:
    """Reads `text` into `settings`, `nodes` and `edges`, each with its attributes."""

    def __init__(self, text: str, *, dot: bool) -> None:
        self.settings: Attributes = {}
        self.nodes: dict[str, Attributes] = {}
        self.edges: list[tuple[str, str, str, Attributes]] = []
        self._text, self._dot = text, dot
        self._keywords = ("graph", "node", "edge", "subgraph") if dot else ("graph", "node")
        header = _HEADER.match(text)
        self._move_to(header.end() if header else 0)
        self._statements({"node": {}, "edge": {}}, 0, closed=bool(header))
        while self._accept(";"):
            pass
        if self._kind != "end":
            raise self._fault("the graph has ended. Keep one graph in a file, and check its braces")

    def _move_to(self, position: int) -> None:
        token = _TOKEN.match(self._text, position)
        assert token
        assert token.lastgroup
        self._kind, self._word = token.lastgroup, token[token.lastgroup]
        self._start, self._end = token.span(token.lastgroup)

    def _take(self) -> str:
        word = self._word
        self._move_to(self._end)
        return word

    def _accept(self, sign: str) -> bool:
        return self._word == sign and bool(self._take())

    def _fault(self, problem: str) -> GraphError:
        return fault(self._text, self._start, problem)

    def _keyword(self) -> str | None:
        word = self._word.lower() if self._dot else self._word
        return word if word in self._keywords else None

    def _name(self) -> str:
        if self._kind == "bare":
            return self._take()
        if self._kind == "quoted":
            pieces = [self._take()]
            while self._accept("+") and self._kind == "quoted":
                pieces.append(self._take())
            escape = _DOT_ESCAPE if self._dot else _DAGITTY_ESCAPE
            return "".join(escape.sub(r"\1", piece[1:-1]) if "\\" in piece else piece[1:-1] for piece in pieces)
        if self._word == "<":
            return self._html()
        if self._kind == "end":
            raise self._fault("the file ends before the graph does. Check its braces and brackets")
        if self._word == '"':
            raise self._fault("a quote is never closed")
        raise self._fault(f"{self._word!r} is not expected. A name with unusual characters goes in double quotes")

    def _html(self) -> str:
        start, depth = self._end, 0
        for angle in _ANGLE.finditer(self._text, self._start):
            depth += 1 if angle[0] == "<" else -1
            if not depth:
                self._move_to(angle.end())
                return self._text[start : angle.start()]
        raise self._fault("a < is never closed")

    def _attributes(self) -> Attributes:
        found = {}
        while self._accept("["):
            while not self._accept("]"):
                if not (self._accept(",") or self._accept(";")):
                    key = self._name()
                    found[key] = self._name() if self._accept("=") else FLAG
        return found

    def _statements(self, defaults: dict[str, Attributes], depth: int, *, closed: bool = True) -> list[str]:
        """Read up to the closing brace, and return the nodes met."""
        if depth > MAX_NESTING:
            raise self._fault(f"braces are nested more than {MAX_NESTING} deep")
        members: dict[str, None] = {}
        while not (self._accept("}") if closed else self._kind == "end"):
            if self._accept(";"):
                continue
            keyword = self._keyword()
            if keyword in ("graph", "node", "edge"):
                self._take()
                if self._word != "[":
                    raise self._fault(f"{keyword!r} is a keyword. Put a node of that name in double quotes")
                if keyword == "graph":
                    (self.settings if not depth else {}).update(self._attributes())
                else:
                    defaults = {**defaults, keyword: self._merged(defaults[keyword], self._attributes())}
            else:
                members.update(dict.fromkeys(self._path(defaults, depth)))
        return list(members)

    def _merged(self, defaults: Attributes, own: Attributes) -> Attributes:
        merged = {**defaults, **own} if own else defaults
        if len(merged) > MAX_ATTRIBUTES:
            raise self._fault(f"a node or an edge has more than {MAX_ATTRIBUTES} attributes")
        return merged

    def _path(self, defaults: dict[str, Attributes], depth: int) -> Iterator[str]:
        """Read a setting, a node, a group or a chain of edges, and yield its nodes."""
        grouped = self._word == "{" or self._keyword() == "subgraph"
        groups, marks = [self._group(defaults, depth)], []
        if not grouped and len(groups[0]) == 1 and self._accept("="):
            (self.settings if not depth else {})[groups[0][0]] = self._name()
            return
        while self._kind == "arrow":
            self._declare(groups[-1], defaults)
            marks.append(self._take())
            groups.append(self._group(defaults, depth))
        self._declare(groups[-1], defaults)
        own = self._attributes()
        if not marks and own and not grouped:
            self.nodes.update({node: self._merged(self.nodes[node], own) for node in groups[0]})
        if len(self.edges) + sum(len(a) * len(b) for a, b in pairwise(groups)) > MAX_EDGES:
            raise self._fault(f"the graph has more than {MAX_EDGES:,} edges")
        attributes = self._merged(defaults["edge"], own)
        for mark, ends in zip(marks, pairwise(groups)):
            self.edges += [(a, mark, b, attributes) for a, b in product(*ends)]
        for group in groups:
            yield from group

    def _declare(self, nodes: list[str], defaults: dict[str, Attributes]) -> None:
        for node in nodes:
            self.nodes.setdefault(node, defaults["node"])

    def _group(self, defaults: dict[str, Attributes], depth: int) -> list[str]:
        if self._keyword() == "subgraph":
            self._take()
            if self._word != "{":
                self._name()
            if self._word != "{":
                raise self._fault("a subgraph needs braces")
        if self._accept("{"):
            return self._statements(defaults, depth + 1)
        nodes = [self._node()]
        while self._accept(","):
            nodes.append(self._node())
        if len(nodes) > 1 and self._kind == "arrow" and not self._dot:
            raise self._fault("end each statement with ; or a new line, and put several nodes in braces")
        return nodes

    def _node(self) -> str:
        name = self._name()
        while self._word == ":" and self._dot:  # a port says only where an edge is drawn
            self._take()
            self._name()
        return name
