"""A model formula as R users write it, turned into one that Formulaic evaluates with the same meaning."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]*)` | "[^"]*" | '[^']*'
    | (?<![\w.]) (?P<bare>[^\W\d][\w.]*+) (?P<call>\s*(?:\(|=(?!=)))?
    | %in% | %% | &&? | \|\|? | !=? | .""",
    re.VERBOSE | re.DOTALL,
)
_INSIDE_CALLS = {"^": "**", "%%": "%", "%in%": " in ", "!": " not "}
_INSIDE_CALLS |= {"&": " and ", "&&": " and ", "|": " or ", "||": " or "}
_ALIAS = re.compile(r"\bvariable_(\d+)_")

FUNCTIONS: dict[str, Any] = {
    "TRUE": True,
    "FALSE": False,
    "abs": np.abs,
    "c": lambda *values: list(values),
    "ifelse": np.where,
    "log1p": np.log1p,
    "numeric": partial(np.asarray, dtype=float),
    "pmax": np.maximum,
    "pmin": np.minimum,
    "sqrt": np.sqrt,
}


def alias(position: int) -> str:
    """A plain name for a variable, since Sepal.Length and class are no names in Python."""
    return f"variable_{position}_"


def aliased_positions(code: str) -> set[int]:
    return set(map(int, _ALIAS.findall(code)))


def with_names(code: str, names: Sequence[str]) -> str:
    return _ALIAS.sub(lambda found: names[int(found[1])], code)


def translate(formula: str, names: Sequence[str]) -> str:
    """Put aliases for `names`, and give R's operators their meaning and precedence inside calls such as I()."""
    pieces: list[str] = []
    call_start = depth = 0
    for token in _TOKEN.finditer(formula):
        name = token["bare"].rpartition(".")[0] if token["call"] else token["ticked"] or token["bare"]
        if name in names:  # with a call, as in age.clip(0)
            word = alias(names.index(name)) + (token[0][len(name) :] if token["call"] else "")
        else:
            word = _INSIDE_CALLS.get(token[0], token[0]) if depth else token[0]
            word = re.sub(r"^(as\.)?factor(?=\s*\()", "C", word.replace("as.numeric(", "numeric("))
        if not depth:
            call_start = len(pieces)
        pieces.append(word)
        if word.endswith("(") and (depth or token["call"]):
            depth += 1
        elif word == ")" and depth:
            depth -= 1
            if not depth:
                pieces[call_start:] = [ast.unparse(_Vectorised().visit(ast.parse("".join(pieces[call_start:]))))]
    return "".join(pieces)


class _Vectorised(ast.NodeTransformer):
    """Makes tests work on columns and count as 0 or 1, as in R: for numpy, True + True is True."""

    def _call(self, function: str, *arguments: ast.expr) -> ast.expr:
        test = ast.Call(ast.Attribute(ast.Name("np"), function), list(arguments), [])
        return ast.BinOp(test, ast.Mult(), ast.Constant(1))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ops[0], ast.In):
            return self._call("isin", node.left, *node.comparators)
        return self._call("asarray", node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        return reduce(partial(self._call, "logical_and" if isinstance(node.op, ast.And) else "logical_or"), node.values)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return self._call("logical_not", node.operand) if isinstance(node.op, ast.Not | ast.Invert) else node
