"""Identification formulas as trees. A `Sum` binds its variables, hiding outer ones of the same name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """A function of the observed distribution. `free` holds the variables that no sum binds."""

    free: frozenset[str] = field(init=False)
    _hash: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "free", self._free())
        object.__setattr__(self, "_hash", hash(self._arguments()))

    @property
    def parts(self) -> tuple[Formula, ...]:
        """The formulas directly inside this one."""
        return ()

    def _free(self) -> frozenset[str]:
        return frozenset[str]().union(*(part.free for part in self.parts))

    def _arguments(self) -> tuple[Any, ...]:
        return tuple(getattr(self, f.name) for f in fields(self) if f.init)

    def subterms(self) -> list[Formula]:
        """Return each distinct subterm once, parts before wholes."""
        done: dict[Formula, None] = {}
        stack: list[Formula] = [self]
        while stack:
            if waiting := [part for part in stack[-1].parts if part not in done]:
                stack += reversed(waiting)
            else:
                done[stack.pop()] = None
        return list(done)

    @property
    def variables(self) -> frozenset[str]:
        """Every variable mentioned, bound or free."""
        return frozenset[str]().union(*(term.free for term in self.subterms() if not term.parts))

    def latex(self) -> str:
        """Return the formula as LaTeX, without dollar signs."""
        from pybridge.identification.notation import latex

        return latex(self)

    def __str__(self) -> str:
        from pybridge.identification.notation import text

        return text(self)

    __repr__ = __str__

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._hash == other._hash and self._arguments() == other._arguments()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments()  # hashes differ between processes


@dataclass(frozen=True, eq=False, repr=False)
class Probability(Formula):
    """P(of | given) in the observed distribution."""

    of: tuple[str, ...]
    given: tuple[str, ...]

    def _free(self) -> frozenset[str]:
        return frozenset(self.of + self.given)


@dataclass(frozen=True, eq=False, repr=False)
class Product(Formula):
    """A product; with no factors, the number 1."""

    factors: tuple[Formula, ...]

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.factors


@dataclass(frozen=True, eq=False, repr=False)
class Quotient(Formula):
    numerator: Formula
    denominator: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.numerator, self.denominator


@dataclass(frozen=True, eq=False, repr=False)
class Sum(Formula):
    """A sum, or an integral, of `body` over the variables `over`."""

    over: tuple[str, ...]
    body: Formula

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.body,)

    def _free(self) -> frozenset[str]:
        return self.body.free.difference(self.over)


ONE = Product(())


def probability(of: Iterable[str], given: Iterable[str] = ()) -> Formula:
    """P(of | given), which is 1 where `of` is empty."""
    variables = tuple(sorted(of))
    return Probability(variables, tuple(sorted(given))) if variables else ONE


def powers(formula: Formula) -> list[tuple[Formula, int]]:
    """The probabilities and sums that `formula` multiplies, with the power 1, or divides by, with −1."""
    if isinstance(formula, Quotient):
        return powers(formula.numerator) + [(factor, -1) for factor, _ in powers(formula.denominator)]
    return [(factor, 1) for factor in (formula.factors if isinstance(formula, Product) else [formula])]


def product(factors: Iterable[Formula], divisors: Iterable[Formula] = ()) -> Formula:
    """Multiply and divide, cancelling what stands both above and below the line."""
    power = Counter[Formula]()
    for sign, formulas in (1, factors), (-1, divisors):
        for formula in formulas:
            for factor, exponent in powers(formula):
                power[factor] += sign * exponent
    above, below = (
        side[0] if len(side) == 1 else Product(side) for side in (tuple(power.elements()), tuple((-power).elements()))
    )
    return above if below == ONE else Quotient(above, below)


def summed(over: Iterable[str], body: Formula) -> Formula:
    """The sum of `body` over `over`, or `body` itself where that is empty."""
    variables = tuple(sorted(over))
    return Sum(variables, body) if variables else body
