"""The shape that every identified effect takes, whatever the kind of graph."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pybridge.identification.formula import Formula, probability, product, summed
from pybridge.questions.query import Query


@dataclass(frozen=True)
class Factorization:
    """P(affected, baseline | do(treatment)) = kernel × P(baseline).

    `kernel` is the distribution of the variables that the treatment affects, given the
    `baseline` ones, which keep their observed joint distribution. The baseline also holds any
    variable that the kernel mentions without depending on it, so that it is averaged over.
    """

    kernel: Formula
    affected: tuple[str, ...]
    baseline: tuple[str, ...]
    outcome: tuple[str, ...]
    given: tuple[str, ...]

    @cached_property
    def formula(self) -> Formula:
        """P(outcome | do(treatment), given), as one formula."""
        subgroup = set(self.baseline).intersection(self.given)
        joint = product([self.kernel, probability(set(self.baseline) - subgroup, subgroup)])
        others = {*self.affected, *self.baseline}.difference(self.outcome, self.given)
        if set(self.affected).isdisjoint(self.given):
            return summed(others, joint)
        return product([summed(others, joint)], [summed(others.union(self.outcome), joint)])

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that an estimate needs."""
        return tuple(sorted(self.kernel.variables.union(self.baseline)))


def factorize(query: Query, factors: Iterable[Formula], affected: Iterable[str]) -> Factorization:
    """Assemble the factors of the `affected` variables, for a query whose `given` stay observed."""
    kernel, heads = product(factors), tuple(affected)
    baseline = kernel.free.union(query.outcome, query.given).difference(heads, query.treatment)
    return Factorization(kernel, heads, tuple(sorted(baseline)), query.outcome, query.given)
