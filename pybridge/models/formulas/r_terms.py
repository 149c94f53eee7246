"""The terms of a formula and the coding of their factors, as in R's terms() and model.matrix()."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pybridge.models.formulas.r_syntax import Node, Refused

Term = frozenset[int]  # positions in `Terms.expressions`
MAX_TERMS = 2_000


class Terms:
    """A right-hand side, expanded. A dot stands for all of `names`."""

    def __init__(self, tree: Node, names: Sequence[str]) -> None:
        self.intercept = True
        self.expressions: list[Node] = []
        self._names = names
        self._positions: dict[Any, int] = {}
        self.terms = sorted(self._expand(tree, added=True), key=len)

    def _expand(self, node: Node, *, added: bool) -> list[Term]:
        if node.kind == "constant":
            if node.value not in (0, 1):
                raise Refused(f"{node.text} is no term. Put arithmetic inside I().")
            self.intercept = added == bool(node.value)
            return []
        if node.kind == "|":
            raise Refused("Random effects, as in (1 | site), are not fitted. Put a logical 'or' inside I().")
        if node.kind == "name" and node.text == ".":
            return [self._single(Node("name", name, name)) for name in self._names]
        if node.kind not in ("()", "+", "-", "*", "/", ":", "^", "%in%"):
            return [self._single(node)]
        left = self._expand(node.parts[0], added=added) if len(node.parts) == 2 else []
        if node.kind == "^":
            return _power(left, node.parts[1])
        right = self._expand(node.parts[-1], added=added != (node.kind == "-"))
        if node.kind == "-":
            return [term for term in left if term not in right]
        if node.kind in ("()", "+"):
            return _distinct(left + right)
        if not left or not right:
            raise Refused(f"In {node.text}, one side has no variable. Put arithmetic inside I().")
        if node.kind == "/":
            return _distinct(left + _crossed([frozenset().union(*left)], right))
        if node.kind == "%in%":
            return _crossed(left, [frozenset().union(*right)])
        return _distinct((left + right) * (node.kind == "*") + _crossed(left, right))

    def _single(self, node: Node) -> Term:
        position = self._positions.setdefault(node.key, len(self.expressions))
        if position == len(self.expressions):
            self.expressions.append(node)
        return frozenset([position])

    def coding(self, factors: Collection[int], logicals: Collection[int]) -> list[list[tuple[int, bool]]]:
        """Each term's expressions, and whether a factor among them drops its first level."""
        coded = []
        stands_for_intercept = not self.intercept
        for at, term in enumerate(self.terms):
            dropping = dict.fromkeys(sorted(term), False)
            for i in filter(factors.__contains__, dropping):
                margin = term - {i}
                covering = [earlier - margin for earlier in self.terms[:at] if margin <= earlier]
                dropping[i] = (not margin or bool(covering)) and not stands_for_intercept
                stands_for_intercept = False
                is_spanned = not margin or any(all(j in factors for j in extra) for extra in covering)
                if dropping[i] and not is_spanned and i not in logicals:
                    raise Refused(
                        f"Without the term {self.text(margin)}, the term {self.text(term)} depends on how the levels "
                        f"of {self.expressions[i].text} are coded. Add that term."
                    )
            coded.append(list(dropping.items()))
        return coded

    def text(self, term: Term) -> str:
        return ":".join(self.expressions[i].text for i in sorted(term))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found = list(dict.fromkeys(terms))
    if len(found) > MAX_TERMS:
        raise Refused(f"It has more than {MAX_TERMS:,} terms.")
    return found


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(a | b for a in left for b in right)


def _power(terms: list[Term], exponent: Node) -> list[Term]:
    if not (isinstance(exponent.value, float) and exponent.value.is_integer() and exponent.value >= 1):
        raise Refused(f"Terms are crossed to a whole power, not {exponent.text}. Put arithmetic inside I().")
    crossed = terms
    for _ in range(min(int(exponent.value), len(terms)) - 1):
        crossed = _crossed(terms, crossed)
    return crossed
