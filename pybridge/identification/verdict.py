"""The answer to "can this effect be learned?", for every kind of graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pybridge.errors import NotIdentifiedError, UndecidedError
from pybridge.graph.names import quoted
from pybridge.identification import segregated
from pybridge.identification.adjustment import BackDoorGraph
from pybridge.identification.algorithms import algorithms_for, supports
from pybridge.identification.factorization import Factorization, factorize
from pybridge.identification.formula import Formula, probability
from pybridge.identification.next_steps import NextStep, find_next_steps
from pybridge.identification.witnesses import Witness
from pybridge.questions.query import Query
from pybridge.remedies import Message, say

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Identification:
    """Whether an effect is identified, with its formula or the reason why there is none."""

    query: Query
    witness: Witness | None

    @property
    def identified(self) -> bool:
        return self.witness is None

    @property
    def estimand(self) -> Formula | None:
        """The formula, or None. It is derived when first asked for."""
        return self.shortest.formula if self.identified else None

    @property
    def y_star(self) -> frozenset[str]:
        """The nodes with a partially directed path to the outcome that avoids the treatment."""
        return frozenset(segregated.anterior(self.query))

    @cached_property
    def next_steps(self) -> tuple[NextStep, ...]:
        """The ways on, if the effect is not identified. They are worked out when first asked for."""
        return () if self.witness is None else tuple(find_next_steps(self.query, self.witness, _identifies))

    @cached_property
    def factorization(self) -> Factorization:
        """The formula with a factor for every mediator and every cause of one, which models can draw on."""
        return algorithms_for(self.query.graph, "formulas").derivation(self.require().query)

    @cached_property
    def shortest(self) -> Factorization:
        """The adjustment formula with a minimal set, where it has fewer variables and no larger factor."""
        whole, query = self.factorization, self.query
        treatment = tuple(name for name in query.treatment if name in whole.kernel.free)
        roles, adjustable = len(treatment) + len(query.outcome), supports(query.graph, "adjustment sets")
        if query.given or not adjustable or not treatment or len(whole.variables) == roles:
            return whole
        query = replace(query, treatment=treatment)
        adjusted = BackDoorGraph(query).minimal_set()
        largest = max(3, *(len(term.free) for term in whole.kernel.subterms() if not term.parts))
        if adjusted is None or roles + len(adjusted) > min(largest, len(whole.variables) - 1):
            return whole
        return factorize(query, [probability(query.outcome, adjusted.union(treatment))], query.outcome)

    def require(self) -> Identification:
        """Return this result if the effect is identified; otherwise raise `NotIdentifiedError`."""
        if self.witness is not None:
            raise NotIdentifiedError(self.message(), self.witness, self.next_steps)
        return self

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        estimand = self.estimand
        return {
            "identified": self.identified,
            "treatment": list(self.query.treatment),
            "outcome": list(self.query.outcome),
            "given": list(self.query.given),
            "estimand": estimand and str(estimand),
            "latex": estimand and estimand.latex(),
            "witness": self.witness and self.witness.to_dict(),
            "next_steps": [step.to_dict() for step in self.next_steps],
        }

    def plot(self, *, direction: str = "down", ax: Axes | None = None) -> Axes:
        """Draw the graph of the observed nodes, with the question and any witness."""
        query = self.query
        return query.graph.plot(
            query.treatment, query.outcome, query.given, witness=self.witness, direction=direction, ax=ax
        )

    def __bool__(self) -> bool:
        return self.identified

    def __repr__(self) -> str:
        return str(self.message())

    def message(self) -> Message:
        """Return the text that this result prints, with its remedies as data."""
        roles = self.query.treatment, self.query.outcome, self.query.given
        treatment, outcome, given = (", ".join(map(quoted, names)) for names in roles)
        effect = f"The effect of {treatment} on {outcome}" + (f" given {given}" if given else "")
        if self.witness is not None:
            steps = [say("\n  - ", step.text) for step in self.next_steps]
            return say(f"{effect} is not identified: ", self.witness.reason, "\nWays on:" * bool(steps), *steps)
        asked = f"P({outcome} | do({treatment}){given and ', ' + given})"
        return say(f"{effect} is identified:\n  {asked} = {self.estimand}")


def decide(query: Query) -> Identification:
    """Decide a checked query. Raises `UndecidedError` where no complete algorithm is known."""
    graph, algorithms = query.graph, algorithms_for(query.graph, "formulas")
    witness = algorithms.witness(query)
    if witness and query.given and algorithms.conditional_witness:
        witness = algorithms.conditional_witness(query)
    elif witness and query.given:
        raise UndecidedError(
            f"It is undecided whether this conditional effect is identified: on a graph of kind {graph.kind!r} it "
            "is derived from the joint effect on the outcome and the given variables, and there ",
            witness.reason,
        )
    return Identification(query, witness)


def _identifies(query: Query) -> bool:
    try:
        return decide(query).identified
    except UndecidedError:
        return False
