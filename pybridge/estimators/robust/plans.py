"""Which regressions and weights give the outcome's mean under an intervention. A plan is a value, and sees no data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pybridge.arrays import Array

Arm = tuple[tuple[str, float], ...]
"""A level for each of some treatments, as rows hold it."""
_OBSERVED = "\0observed"


class Chance(NamedTuple):
    """P(name = level | given), with those of the given that are in `at` set."""

    name: str
    level: float
    given: tuple[str, ...]
    at: Arm = ()


class Kernel(NamedTuple):
    """`weights(doses, wanted)` make the doses stand for one. The variable `intervals` is their discrete form."""

    weights: Callable[[Array, float], Array]
    intervals: str


class Dose(NamedTuple):
    """A continuous treatment that is set, with its `causes`. Without a `kernel`, it gets a straight line's weight."""

    name: str
    causes: tuple[str, ...]
    kernel: Kernel | None = None


class Step(NamedTuple):
    """Regress what follows on `history`, with the treatments `at` some levels.

    The weight is 1(the row is at those levels) × the chances `above` / the chances `below`.
    """

    history: tuple[str, ...]
    at: Arm
    below: tuple[Chance, ...]
    above: tuple[Chance, ...] = ()
    dose: Dose | None = None


class Whom(NamedTuple):
    """The rows that got one of the `arms`, or everyone if there is none.

    With `overlap`, all rows, each weighted by the harmonic mean of its chances of the arms.
    """

    arms: tuple[Arm, ...] = ()
    overlap: bool = False


EVERYONE = Whom()


class Plan(NamedTuple):
    """In a `sequential` plan each step's weight multiplies those before it."""

    outcome: str
    steps: tuple[Step, ...]
    whom: Whom = EVERYONE
    sequential: bool = False


class Mixture(NamedTuple):
    """Plans with equally many steps, each for the rows in one arm. `overlap` reweights all of those rows together."""

    plans: tuple[Plan, ...]
    overlap: Whom | None = None


def chances(arm: Arm, history: tuple[str, ...]) -> tuple[Chance, ...]:
    """The factors of P(arm | history): one for each treatment, given those before it."""
    return tuple(
        Chance(name, level, (*history, *(earlier for earlier, _ in arm[:i])), arm[:i])
        for i, (name, level) in enumerate(arm)
    )


def drawn_at(outcome: str, histories: Sequence[tuple[str, ...]], arms: Sequence[Arm], whom: Whom = EVERYONE) -> Plan:
    """Groups of variables, each drawn with the treatment at its own level. The last group is the outcome.

    `histories[k]` is everything before group k but the treatment. Adjustment is the case of one group.
    """
    steps = []
    above: list[Chance] = []
    below: list[Chance] = []
    for k, (history, arm) in enumerate(zip(histories, arms, strict=True)):
        if k:
            above += chances(arms[k - 1], history)
            below += chances(arms[k - 1], histories[k - 1])
        steps.append(Step(history, arm, *_cancelled([*below, *chances(arm, history)], above)))
    return Plan(outcome, tuple(steps), whom)


def in_sequence(outcome: str, histories: Sequence[tuple[str, ...]], arms: Sequence[Arm]) -> Plan:
    """Treatments set one after another. `histories[k]` is the past of `arms[k]`, with the earlier treatments."""
    steps = (Step(history, arm, chances(arm, history)) for history, arm in zip(histories, arms, strict=True))
    return Plan(outcome, tuple(steps), sequential=True)


def with_outcome_observed(plan: Plan) -> Plan:
    """Add one more treatment to the last step: that the outcome was observed."""
    last, seen = plan.steps[-1], observed(plan.outcome)
    chance = Chance(seen, 1, (*last.history, *(name for name, _ in last.at)))
    return plan._replace(steps=(*plan.steps[:-1], last._replace(at=(*last.at, (seen, 1)), below=(*last.below, chance))))


def observed(*names: str) -> str:
    """The name of a variable that is 1 where all `names` have a value. A model given it learns from those rows."""
    return "\0".join(names) + _OBSERVED


def observes(name: str) -> list[str]:
    """The columns whose presence `name` records, if it is such a variable."""
    return name.removesuffix(_OBSERVED).split("\0") if name.endswith(_OBSERVED) else []


def _cancelled(below: list[Chance], above: list[Chance]) -> tuple[tuple[Chance, ...], tuple[Chance, ...]]:
    kept = []
    for chance in above:
        if chance in below:
            below.remove(chance)
        else:
            kept.append(chance)
    return tuple(below), tuple(kept)
