"""A formula's text as a tree, by R's grammar. Python's spellings, such as ** and np.log, are taken as well."""

from __future__ import annotations

import ast
import re
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"""\s*+(?: (?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?
    | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | `(?P<ticked>[^`]*)`
    | (?:(?:base|stats|splines)::)? (?P<name>(?:[^\W\d]|\.)[\w.]*)
    | (?P<sign>%(?:in|/|\*)?%|\*\*|//|&&|\|\||[<>=!]=|<-|.) )""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|", "and": "&", "or": "|", "not": "!"}
# Python's %, // and `in` keep their own precedence.
_BINARY = {"|": 1, "&": 2, **dict.fromkeys(("==", "!=", "<", ">", "<=", ">=", "in"), 4), "+": 5, "-": 5}
_BINARY |= {"*": 6, "/": 6, "%": 6, "//": 6, "%%": 7, "%/%": 7, "%in%": 7, ":": 8, "^": 10}
_UNARY = {"!": 3, "-": 9, "+": 9, "~": 9}
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class Refused(ValueError):
    """Why a formula cannot be used."""


class Node(NamedTuple):
    """`kind` is "constant", "name", "call", "attribute", "()" or an operator. A call's first part is its function."""

    kind: str
    text: str
    value: Any = None
    parts: tuple[Node, ...] = ()
    keywords: tuple[tuple[str, Node], ...] = ()

    @property
    def key(self) -> Any:
        """The same for two spellings of one expression."""
        return self.kind, self.value, tuple(p.key for p in self.parts), tuple((k, p.key) for k, p in self.keywords)


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, or the sign itself
    value: str
    start: int
    end: int


def parse(text: str) -> Node:
    parser = _Parser(text)
    tree = parser.expression()
    parser.take("end")
    return tree


class _Parser:
    """Precedence climbing."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._tokens: list[_Token] = []
        for match in _TOKEN.finditer(text):
            kind = match.lastgroup or ""
            value = match[kind]
            if kind == "sign" or (kind == "name" and value in ("and", "or", "not", "in")):
                kind = _SYNONYMS.get(value, value)
            self._tokens.append(_Token(kind, value, match.end() - len(match[0].lstrip()), match.end()))
        self._tokens += [_Token("end", "", len(text), len(text))] * 2

    def take(self, *kinds: str) -> _Token:
        token = self._tokens[self._at]
        if token.kind not in kinds:
            where = "It ends too early" if token.kind == "end" else f"{token.value!r} is not understood"
            raise Refused(f"{where} after {self._text[: token.start].strip()[-30:]!r}.")
        self._at += 1
        return token

    def _next(self, ahead: int = 0) -> _Token:
        return self._tokens[self._at + ahead]

    def _since(self, start: int) -> str:
        return self._text[start : self._tokens[self._at - 1].end]

    def expression(self, least: int = 0) -> Node:
        start = self._next().start
        if (sign := self._next().kind) in _UNARY:
            self.take(sign)
            operand = self.expression(max(_UNARY[sign], least * (sign != "!")))
            left = Node("!" if sign == "~" else sign, self._since(start), parts=(operand,))
        else:
            left = self._operand()
        while True:
            negated = self._next().value == "not" and self._next(1).kind == "in"
            sign = self._next(negated).kind
            if _BINARY.get(sign, -1) < least:
                return left
            if _BINARY[sign] == _BINARY.get(left.kind) == _BINARY["=="]:
                raise Refused(f"Comparisons cannot be chained, as after {left.text}. Join them with &.")
            self._at += 1 + negated
            right = self.expression(_BINARY[sign] + (sign != "^"))
            left = Node(sign, self._since(start), parts=(left, right))
            left = Node("!", left.text, parts=(left,)) if negated else left

    def _operand(self) -> Node:
        token = self.take("number", "text", "ticked", "name", *_CLOSING)
        if token.kind in _CLOSING:
            parts, keywords = self._arguments(_CLOSING[token.kind])
            if token.kind == "(" and len(parts) == 1 and not keywords:
                node = Node("()", self._since(token.start), parts=parts)
            else:  # Python's lists and tuples, and Formulaic's {x ** 2}
                function = "I" if token.kind == "{" else "c"
                node = Node(
                    "call", self._since(token.start), None, (Node("name", function, function), *parts), keywords
                )
        elif token.kind in ("number", "text"):
            value = float(token.value) if token.kind == "number" else ast.literal_eval(token.value)
            node = Node("constant", token.value, value)
        else:
            node = Node("name", self._since(token.start), token.value)
        while True:
            if self._next().kind == "(":
                self.take("(")
                parts, keywords = self._arguments(")")
                node = Node("call", self._since(token.start), None, (node, *parts), keywords)
            elif self._next().kind == "name" and self._next().value[0] == "." and self._next().value != ".":
                path = self.take("name").value[1:]
                node = Node("attribute", self._since(token.start), path, (node,))
            else:
                return node

    def _arguments(self, closing: str) -> tuple[tuple[Node, ...], tuple[tuple[str, Node], ...]]:
        parts, keywords = [], []
        while self._next().kind != closing:
            if self._next(1).kind == "=":
                name = self.take("name", "ticked").value
                self.take("=")
                keywords.append((name, self.expression()))
            else:
                parts.append(self.expression())
            if self._next().kind != closing:
                self.take(",")
        self.take(closing)
        return tuple(parts), tuple(keywords)
