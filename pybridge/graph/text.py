"""The graph text, such as `kind: mpdag; A -> B -- "blood pressure"`: its reader and its writer."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pybridge.errors import GraphError, suggestion
from pybridge.graph.edges import CIRCLED, EDGE_TYPES
from pybridge.graph.kinds import EDGES_OF_KIND, selection_bias
from pybridge.graph.names import Edge, as_name, edge_text, quoted

MAX_TEXT_LENGTH = 64_000_000
MARKS = ("hidden", "selected", "treatment", "outcome")

_LONG_ARROWS = {"-->": "->", "<--": "<-"}
_REVERSED = {"<-": "->", "<-o": "o->"}
# Tried only after a name, and "A <-o" only before another, since a node may be called o.
_CIRCLED_EDGE = re.compile(r"""(?P<arrow>[o@]-(?:>|-(?!>)|@|o\b)|[<-]-(?:@|o(?=[^\S\r\n]++[\w"'])))""")
_MEANT = dict.fromkeys(("latent", "unobserved", "unmeasured"), "hidden") | {"exposure": "treatment", "type": "kind"}
_TOKEN = re.compile(
    r"""[^\S\r\n]++ | \#[^\r\n]*+
    | (?P<end>[;\r\n])
    | (?P<arrow><->|-->?|->|<--?)(?![-<>])
    | (?P<double>"(?:[^"\\\r\n]|\\.)*+")
    | (?P<single>'[^'\r\n]*+')
    | (?P<bare>\w(?:[\w.'()/+%\u0300-\u036f]|-(?=\w))*+)
    | (?P<sign>[:,])
    | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)


class Statements:
    """What a graph text says, not yet checked as a graph.

    `by_type` lists the edges under each symbol of `EDGE_TYPES`. `directed`, `undirected` and
    `bidirected` are three of those same lists, so change them in place.
    """

    def __init__(
        self,
        kind: str | None = None,
        nodes: Iterable[str] = (),
        directed: Iterable[Edge] = (),
        undirected: Iterable[Edge] = (),
        bidirected: Iterable[Edge] = (),
        marks: dict[str, list[str]] | None = None,
    ) -> None:
        self.kind, self.nodes, self.marks = kind, list(nodes), marks or {mark: [] for mark in MARKS}
        self.directed, self.undirected, self.bidirected = list(directed), list(undirected), list(bidirected)
        self.by_type: dict[str, list[Edge]] = {key: getattr(self, of.keyword, []) for key, of in EDGE_TYPES.items()}

    def add(self, a: str, symbol: str, b: str) -> None:
        """Add the edge `a symbol b`, where `symbol` is in `EDGE_TYPES` or is one of them reversed."""
        if symbol in _REVERSED:
            a, symbol, b = b, _REVERSED[symbol], a
        elif symbol in ("o--", "--o"):
            raise selection_bias((a, b), symbol)
        self.by_type[symbol].append((a, b))

    def edges(self) -> Iterator[tuple[str, str, str]]:
        """Yield each edge as (from, symbol, to)."""
        return ((a, symbol, b) for symbol, edges in self.by_type.items() for a, b in edges)

    def marks_by_node(self) -> dict[str, list[str]]:
        """Map each node to its marks."""
        found: dict[str, list[str]] = {node: [] for node in self.nodes}
        for mark, nodes in self.marks.items():
            for node in nodes:
                found[node].append(mark)
        return found

    def join_opposite_arrows(self, kind: str | None) -> None:
        """Read two opposite arrows as one `--` edge, as many programs write it, if the kind has such edges."""
        if "--" in EDGES_OF_KIND.get(str(kind or self.kind).lower(), ()):
            arrows = set(self.directed)
            self.undirected += [(a, b) for a, b in self.directed if (b, a) in arrows]
            self.directed[:] = [(a, b) for a, b in self.directed if (b, a) not in arrows]

    def keywords(self, kind: str | None = None) -> dict[str, Any]:
        """Return the keywords of `Graph`. A `kind` overrides the stated one."""
        edges = {EDGE_TYPES[symbol].keyword: edges for symbol, edges in self.by_type.items()}
        if self.kind != "pag" and not self.has_circles:
            for symbol in CIRCLED:
                del edges[EDGE_TYPES[symbol].keyword]
        return {"kind": kind or self.kind, "nodes": self.nodes, **edges, **self.marks}

    @property
    def has_circles(self) -> bool:
        return any(self.by_type[symbol] for symbol in CIRCLED)


def parse(text: str) -> Statements:
    """Read graph text in one pass. Raises `GraphError` with the line at fault."""
    if len(text) > MAX_TEXT_LENGTH:
        raise GraphError(f"The graph text is longer than the limit of {MAX_TEXT_LENGTH:,} characters.")
    found = Statements()
    for tokens in _statements(text):
        if len(tokens) > 1 and tokens[1][0] == ":":
            _read_declaration(tokens, found)
        else:
            _read_path(tokens, found)
    return found


def write(statements: Statements) -> str:
    """Return text that `parse` reads back: one statement a line."""
    lines = [f"kind: {statements.kind}"]
    lines += [f"{mark}: {', '.join(map(quoted, names))}" for mark, names in statements.marks.items() if names]
    lines += [edge_text((a, b), mark) for a, mark, b in statements.edges()]
    joined = {end for a, _, b in statements.edges() for end in (a, b)}
    return "\n".join(lines + [quoted(node) for node in statements.nodes if node not in joined])


def _statements(text: str) -> Iterator[list[re.Match[str]]]:
    tokens: list[re.Match[str]] = []
    text, at = text.removeprefix("\ufeff") + "\n", 0
    while token := (len(tokens) % 2 and _CIRCLED_EDGE.match(text, at)) or _TOKEN.match(text, at):
        at = token.end()
        if token.lastgroup == "end":
            if tokens:
                yield tokens
            tokens = []
        elif token.lastgroup == "other":
            if token[0] in "\"'":
                raise _fault(token, "a quote is never closed")
            raise _fault(
                token,
                f"{token[0]!r} is not expected. Edges are ->, <-, --, <->, o-> and o-o, "
                "and a name with unusual characters goes in double quotes",
            )
        elif token.lastgroup:
            tokens.append(token)


def _read_declaration(tokens: list[re.Match[str]], found: Statements) -> None:
    keyword = tokens[0][0].lower()
    if keyword != "kind" and keyword not in MARKS:
        hint = suggestion(_MEANT.get(keyword.removesuffix("s"), keyword[:50]), ("kind", *MARKS))
        raise _fault(tokens[0], f"{keyword[:50]!r} is no keyword. {hint} A name with a colon goes in quotes")
    if any(token[0] != "," for token in tokens[3::2]):
        raise _fault(tokens[0], "separate the names with commas, and end the statement with ; or a new line")
    names = [_name(token) for token in tokens[2::2]]
    if keyword != "kind":
        found.marks[keyword] += names
    elif len(names) != 1 or found.kind not in (None, names[0]):
        raise _fault(tokens[0], "state exactly one kind")
    else:
        found.kind = names[0]


def _read_path(tokens: list[re.Match[str]], found: Statements) -> None:
    for token in tokens[1::2]:
        if token.lastgroup != "arrow":
            raise _fault(
                token,
                f"an edge should come before {token[0][:50]!r}. Put a name with spaces or commas "
                "in double quotes, and end each statement with ; or a new line",
            )
    names = [_name(token) for token in tokens[::2]]
    if len(tokens) % 2 == 0:
        raise _fault(tokens[-1], f"the edge {tokens[-1][0]} needs a node on its right")
    found.nodes += names
    for left, arrow, right in zip(names, tokens[1::2], names[1:]):
        found.add(left, _LONG_ARROWS.get(arrow[0], arrow[0].replace("@", "o")), right)


def _name(token: re.Match[str]) -> str:
    if token.lastgroup == "bare":
        return as_name(token[0])
    if token.lastgroup == "single":
        return as_name(token[0][1:-1])
    if token.lastgroup != "double":
        raise _fault(token, f"a name should come before {token[0]!r}")
    try:
        return as_name(json.loads(token[0], strict=False))
    except json.JSONDecodeError:
        raise _fault(token, "inside double quotes, write a backslash as \\\\") from None


def _fault(token: re.Match[str], problem: str) -> GraphError:
    return fault(token.string, token.start(), problem)


def fault(text: str, at: int, problem: str) -> GraphError:
    """Return the error for a `problem` at a place in a graph's text."""
    start = max(text.rfind("\n", 0, at) + 1, at - 40)
    excerpt = text[start : at + 40].partition("\n")[0].strip()
    line = text.count("\n", 0, at) + 1
    return GraphError(f"Line {line} of the graph, near {excerpt!r}: {problem}.")
