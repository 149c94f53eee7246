"""Curved models of front doors, treatments in sequence and mediation. Each truth comes from the model itself."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit


class World:
    """Draws each variable unless it is set. The same seed gives the same units under every intervention."""

    def __init__(self, rows: int, seed: int, do: Mapping[str, Any] | None = None) -> None:
        self.rows, self.random, self.do = rows, np.random.default_rng(seed), do or {}
        self.columns: dict[str, Any] = {}

    def noise(self) -> Any:
        return self.random.normal(size=self.rows)

    def coin(self, logit: Any) -> Any:
        return 1.0 * (self.random.random(self.rows) < expit(logit))

    def __call__(self, name: str, values: Any) -> Any:
        self.columns[name] = np.zeros(self.rows) + self.do.get(name, values)
        return self.columns[name]


class Design(NamedTuple):
    """`high` against `low`. `lose` gives the logit of staying after each of some columns, which stand in time order."""

    model: Callable[[World], None]
    graph: str
    high: Mapping[str, float] = {"A": 1}
    low: Mapping[str, float] = {"A": 0}
    mediators: tuple[str, ...] = ()
    lose: Mapping[str, str] = {}
    slopes: bool = False

    def world(self, rows: int, seed: int, do: Mapping[str, Any] | None = None) -> dict[str, Any]:
        self.model(world := World(rows, seed, do))
        return world.columns

    def data(self, rows: int, seed: int) -> pd.DataFrame:
        data, dice = pd.DataFrame(self.world(rows, seed)), World(rows, seed + 10**6)
        for name, logit in self.lose.items():
            data.iloc[dice.coin(data.eval(logit)) == 0, list(data).index(name) + 1 :] = np.nan
        return data

    def truth(self, rows: int = 1_000_000) -> list[float]:
        """The effect; or the first treatment's slope; or the total, direct and indirect effects."""
        high, low = self.world(rows, 0, self.high), self.world(rows, 0, self.low)
        total = float(np.mean(high["Y"] - low["Y"]))
        if not self.mediators:
            return [total]
        middle = self.world(rows, 0, {**self.high, **{name: low[name] for name in self.mediators}})
        return [total, direct := float(np.mean(middle["Y"] - low["Y"])), total - direct]


def front_door(w: World, mediator: str = "continuous", binary: bool = False) -> None:
    c, u = w("C", w.noise()), w.noise()
    a = w("A", w.coin(0.5 * c + 0.4 * (c**2 - 1) + u))
    if mediator == "discrete":
        m = w("M", w.coin(-1 + 1.5 * a + np.sin(2 * c)) + w.coin(-1 + a * c + a))
    else:
        m = w("M", a * (1 + 0.4 * c) + 0.4 * c**2 + w.noise())
    signal = 0.5 * m**2 + np.sin(2 * c) + 0.5 * m * c + u
    w("Y", w.coin(0.7 * signal - 1) if binary else signal + w.noise())


def two_mediators(w: World) -> None:
    """The hidden cause also acts on L, which lies between the two mediators."""
    c, u = w("C", w.noise()), w.noise()
    a = w("A", w.coin(np.abs(c) - 0.8 + u))
    m = w("M", 0.8 * a + np.cos(c) + w.noise())
    between = w("L", np.tanh(m) + 0.5 * u + w.noise())
    n = w("N", w.coin(a + 0.5 * between**2 - 1))
    w("Y", np.abs(m) + n * between + 2 * n + c**2 + u + w.noise())


def visits(w: World, count: int, binary: bool = False) -> None:
    level, a, doses = 0.0, 0.0, 0.0
    for t in range(1, count + 1):
        level = w(f"L{t}", 0.5 * level + 0.3 * np.abs(level) - 0.7 * a + w.noise())
        a = w(f"A{t}", w.coin(0.5 * level + 0.4 * np.minimum(level**2, 4) - 0.3 + (2 * a - 1) * (t > 1)))
        doses = doses + a
    signal = level**2 + a * level + 0.5 * doses
    w("Y", w.coin(0.6 * signal - 1) if binary else signal + w.noise())


def whole_past(w: World) -> None:
    """Three visits, at which every earlier variable matters, and a hidden cause of the markers and the outcome."""
    c, u, total, a = w("C", w.noise()), w.noise(), 0.0, 0.0
    for t in 1, 2, 3:
        level = w(f"L{t}", np.sin(c) + 0.6 * a + 0.3 * total + 0.6 * u + w.noise())
        total = total + np.tanh(level)
        a = w(f"A{t}", w.coin(0.6 * total - 0.5 * np.cos(2 * level) + 0.3 * c + 0.5 * a - 0.4))
    w("Y", np.exp(0.4 * level) + total * (1 + 0.5 * a) + c**2 + a + u + w.noise())


def doses(w: World, first_binary: bool = False, curved: float = 1.0) -> None:
    c = w("L1", w.noise())
    a = w("A1", w.coin(0.5 * c) if first_binary else 0.5 * c + w.noise())
    level = w("L2", 0.8 * a + 0.5 * c + w.noise())
    b = w("A2", 0.3 * level + curved * 0.2 * (level**2 - 2) + w.noise())
    w("Y", a + b + level + curved * (0.5 * level**2 + 0.2 * b**2 + 0.3 * a * b) + w.noise())


def mediated(w: World, binary: bool = False) -> None:
    c, d = w("C", w.noise()), w("D", w.coin(0))
    a = w("A", w.coin(0.5 * c + 0.5 * (c**2 - 1) - 0.4 * d))
    m = w("M", 0.8 * a + 0.5 * c**2 + a * d * 0.4 + w.noise())
    signal = a + 0.4 * m**2 + 0.6 * a * m + np.sin(2 * c) + d
    w("Y", w.coin(0.5 * signal - 1) if binary else signal + w.noise())


def mediated_twice(w: World) -> None:
    c, u = w("C", w.random.exponential(size=w.rows)), w.noise()
    a = w("A", w.coin(np.log1p(c) - 0.6))
    m = w("M", w.coin(1.2 * a - np.sqrt(c) + u))
    n = w("N", np.exp(0.3 * a + 0.3 * m + 0.3 * u + 0.4 * w.noise()))
    w("Y", a * (1 + m) + 2 * np.log(n) + m * np.sqrt(c) + w.noise())


def mediated_dose(w: World) -> None:
    c = w("C", w.noise())
    a = w("A", 0.5 * c**2 + w.noise())
    m = w("M", 0.7 * a + np.sin(2 * c) + w.noise())
    w("Y", 0.5 * a + m + c**2 + w.noise())


def in_sequence(count: int, **options: Any) -> Design:
    edges = [f"L{t} -> A{t} -> Y" for t in range(1, count + 1)] + [f"L{count} -> Y"]
    edges += [f"L{t} -> L{t + 1}; A{t} -> L{t + 1}; A{t} -> A{t + 1}" for t in range(1, count)]
    high, low = ({f"A{t}": level for t in range(1, count + 1)} for level in (1, 0))
    return Design(partial(visits, count=count, **options), "; ".join(edges), high, low)


_DOOR = "C -> A -> M -> Y; M <- C -> Y; A <-> Y"
_MEDIATION = "A -> M -> Y; A -> Y; " + "; ".join(f"{c} -> {v}" for c in "CD" for v in "AMY")
_DOSES = "L1 -> A1 -> L2 -> A2 -> Y; L1 -> L2 -> Y; A1 -> Y"
_ORDER = ["C", "L1", "A1", "L2", "A2", "L3", "A3", "Y"]
_ALL = "; ".join(f"{a} -> {b}" for i, a in enumerate(_ORDER) for b in _ORDER[i + 1 :])
_ALL += "; hidden: U; U -> L1; U -> L2; U -> L3; U -> Y"

DESIGNS = {
    "front_door": Design(front_door, _DOOR),
    "front_door_discrete_mediator": Design(partial(front_door, mediator="discrete"), _DOOR),
    "front_door_binary_outcome": Design(partial(front_door, binary=True), _DOOR),
    "front_door_two_mediators": Design(
        two_mediators, "C -> A -> M -> L -> N -> Y; M <- C -> Y; A -> N; M -> Y; L -> Y; A <-> L <-> Y; A <-> Y"
    ),
    "front_door_lost_outcomes": Design(front_door, _DOOR, lose={"M": "2 - 0.6 * M"}),
    **{f"visits_{count}": in_sequence(count) for count in range(2, 7)},
    "visits_binary_outcome": in_sequence(3, binary=True),
    "visits_whole_past": in_sequence(3)._replace(model=whole_past, graph=_ALL),
    "visits_dropout": in_sequence(3)._replace(lose={"A1": "2.5 - 0.7 * L1", "L2": "2.5 - A1", "A3": "2 - 0.6 * L3"}),
    "visits_doses": Design(doses, _DOSES, {"A1": 1, "A2": 1}, {"A1": 0, "A2": 0}),
    "visits_mixed": Design(partial(doses, first_binary=True), _DOSES, {"A1": 1, "A2": 1}, {"A1": 0, "A2": 0}),
    "visits_slopes": Design(doses, _DOSES, {"A1": 0.5, "A2": 0.035}, {"A1": -0.5, "A2": 0.035}, slopes=True),
    "mediation": Design(mediated, _MEDIATION, mediators=("M",)),
    "mediation_binary_outcome": Design(partial(mediated, binary=True), _MEDIATION, mediators=("M",)),
    "mediation_two_mediators": Design(
        mediated_twice, "C -> A -> M -> N -> Y; M <- C -> Y; A -> N; A -> Y; M -> Y; M <-> N", mediators=("M", "N")
    ),
    "mediation_dose": Design(mediated_dose, "C -> A -> M -> Y; M <- C -> Y; A -> Y", mediators=("M",)),
}
