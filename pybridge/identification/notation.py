"""Formulas as text and as LaTeX."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from pybridge.graph.names import quoted
from pybridge.identification.formula import Formula, Probability, Product, Quotient, Sum

_SHORT = 4  # a repeated sum of at most this many probabilities is written out each time


@dataclass(frozen=True)
class _Notation:
    name: Callable[[str], str]
    bar: str
    sum: str
    quotient: str
    brackets: str
    space: str
    label: str
    where: str


_TEX_SIGNS = {"\\": r"\backslash", "^": r"\hat{}", "~": r"\sim", "<": "<", ">": ">", "|": "|"}
_TEX_SIGNS |= {sign: "\\" + sign for sign in "#$%&_{}"}


def latex_name(name: str) -> str:
    """Write a name so that LaTeX and MathJax show it as it is."""
    if re.fullmatch("[A-Za-z]", name):
        return name
    shown = name if name.isprintable() else quoted(name)
    pieces = re.split(r"([\\^~<>|#$%&_{}])", shown)
    return "{" + "".join(f"{{{_TEX_SIGNS[p]}}}" if p in _TEX_SIGNS else rf"\text{{{p}}}" for p in pieces if p) + "}"


_TEXT = _Notation(quoted, " | ", "sum_{{{}}} {}", "[{}] / [{}]", "[{}]", " ", "Q{}", "\n  where ")
_LATEX = _Notation(
    latex_name,
    r" \mid ",
    r"\sum_{{{}}} {}",
    r"\frac{{{}}}{{{}}}",
    r"\left[{}\right]",
    r" \, ",
    "Q_{{{}}}",
    r", \quad \text{where } ",
)


def text(formula: Formula) -> str:
    """Return `formula` as plain text. A summed variable that hides another gets a prime."""
    return _write(formula, _TEXT)


def latex(formula: Formula) -> str:
    """Return `formula` as LaTeX."""
    return _write(formula, _LATEX)


def _shared_sums(formula: Formula) -> list[Formula]:
    """The long sums that occur more than once. Naming them keeps the printed size polynomial."""
    terms = formula.subterms()
    uses = Counter({formula: 1})
    length: dict[Formula, int] = {}
    for term in terms:
        length[term] = sum(length[part] for part in term.parts) or 1
    shared: list[Formula] = []
    for term in reversed(terms):
        if isinstance(term, Sum) and uses[term] > 1 and length[term] > _SHORT:
            shared.append(term)
            uses[term] = 1
        for part in term.parts:
            uses[part] += uses[term]
    return shared


def _write(formula: Formula, notation: _Notation) -> str:
    labels = {term: notation.label.format(i) for i, term in enumerate(_shared_sums(formula), 1)}

    def names(variables: Iterable[str], primes: Mapping[str, int]) -> str:
        return ", ".join(notation.name(v) + "'" * primes[v] for v in variables)

    def refer(term: Formula, primes: Mapping[str, int]) -> str:
        return f"{labels[term]}({names(sorted(term.free), primes)})" if term in labels else spell(term, primes)

    def spell(term: Formula, primes: Mapping[str, int]) -> str:
        if isinstance(term, Probability):
            given = notation.bar + names(term.given, primes) if term.given else ""
            return f"P({names(term.of, primes)}{given})"
        if isinstance(term, Sum):
            inner = {**primes, **{v: primes.get(v, -1) + 1 for v in term.over}}
            return notation.sum.format(names(term.over, inner), refer(term.body, inner))
        if isinstance(term, Quotient):
            return notation.quotient.format(*(refer(part, primes) for part in term.parts))
        assert isinstance(term, Product)
        plain = [refer(f, primes) for f in term.factors if isinstance(f, Probability) or f in labels]
        sums = [refer(f, primes) for f in term.factors if not isinstance(f, Probability) and f not in labels]
        return notation.space.join(plain + [notation.brackets.format(s) for s in sums]) or "1"

    def define(term: Formula) -> str:
        return spell(term, dict.fromkeys(term.free, 0))

    definitions = (f"{refer(term, dict.fromkeys(term.free, 0))} = {define(term)}" for term in labels)
    return notation.where.join([define(formula), *definitions])
