"""The engine against exact enumeration, with exact tables in place of the learner."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from pybridge.estimators.robust.engine import score
from pybridge.estimators.robust.plans import Whom, drawn_at, in_sequence, observed, with_outcome_observed


class World:
    """Binary variables, each with a random table given its parents."""

    def __init__(self, parents, seed):
        rng = np.random.default_rng(seed)
        self.parents = parents
        self.tables = {v: rng.uniform(0.1, 0.9, (2,) * len(p)) for v, p in parents.items()}
        self.rows = pd.DataFrame(product((0, 1), repeat=len(parents)), columns=list(parents))

    def factor(self, name, **seen):
        """P(name | parents) for each row, where `name` sees some parents at other levels."""
        p = self.tables[name][tuple(self.rows.assign(**seen)[q] for q in self.parents[name])]
        return np.where(self.rows[name], p, 1 - p)

    def joint(self, seen=None):
        return np.prod([self.factor(v, **(seen or {}).get(v, {})) for v in self.parents], axis=0)

    def mean(self, seen, among=1):
        return np.average(self.rows.Y, weights=self.joint(seen) * among)


class Tables:
    """Exact regressions and chances, of which those in `wrong` are bent."""

    def __init__(self, world, wrong=(), alias=None):
        self.rows, self.p, self.wrong = world.rows.rename(columns=alias or {}), world.joint(), wrong

    def column(self, name):
        return self.rows[name].to_numpy(float)

    def _given(self, target, names, at):
        def cells(rows):
            return rows[list(names)].to_numpy(int) @ 2 ** np.arange(len(names))

        means = np.bincount(cells(self.rows), self.p * target) / np.bincount(cells(self.rows), self.p)
        asked = cells(self.rows.assign(**at))
        return means[asked], np.sin(1.0 + asked)

    def mean(self, regression, target, at):
        exact, bend = self._given(target, (*regression.history, *regression.treatments), at)
        return exact + bend * ("regressions" in self.wrong)

    def chance(self, chance):
        exact, bend = self._given(self.column(chance.name), chance.given, dict(chance.at))
        p = 0.5 + 0.4 * bend if "weights" in self.wrong else exact
        return p if chance.level else 1 - p


def assert_doubly_robust(world, plan, truth, alias=None):
    def value(*wrong):
        fits = Tables(world, wrong, alias)
        found = score(plan, fits)
        return fits.p @ found.total / (fits.p @ found.member)

    assert [value(), value("regressions"), value("weights")] == pytest.approx([truth] * 3, abs=1e-12)
    assert abs(value("regressions", "weights") - truth) > 1e-5


def everything_before(names):
    return {name: list(names[:i]) for i, name in enumerate(names)}


@pytest.mark.parametrize("levels", list(product((0, 1), repeat=3)))
@pytest.mark.parametrize("among", [None, 0, 1])
def test_three_groups_at_their_own_levels(levels, among):
    world = World(everything_before("CALMY"), seed=1)
    whom = Whom() if among is None else Whom(((("A", among),),))
    plan = drawn_at("Y", [("C",), ("C", "L"), ("C", "L", "M")], [(("A", a),) for a in levels], whom)
    truth = world.mean({v: {"A": a} for v, a in zip("LMY", levels)}, 1 if among is None else among == world.rows.A)
    if set(levels) == {among}:  # their own mean needs no model
        assert score(plan, fits := Tables(world)).total @ fits.p == pytest.approx(
            truth * (fits.p @ (among == world.rows.A))
        )
    else:
        assert_doubly_robust(world, plan, truth)


@pytest.mark.parametrize("levels", [(1, 0, 1), (0, 0, 1)])
def test_treatments_in_sequence(levels):
    world, setting = World(everything_before("CALBMDY"), seed=2), dict(zip("ABD", levels))
    plan = in_sequence("Y", [tuple("C"), tuple("CAL"), tuple("CALBM")], [(pair,) for pair in setting.items()])
    assert_doubly_robust(world, plan, world.mean(dict.fromkeys("LMY", setting)))


def test_two_treatments_and_a_lost_outcome():
    world = World({**everything_before("CABR"), "Y": list("CAB")}, seed=3)
    plan = with_outcome_observed(drawn_at("Y", [("C",)], [(("A", 1), ("B", 0))]))
    assert_doubly_robust(world, plan, world.mean({"Y": {"A": 1, "B": 0}}), {"R": observed("Y")})


def test_the_overlap_population_weights_by_the_variance_of_the_treatment():
    world, arms = World(everything_before("CDAY"), seed=4), ((("A", 0),), (("A", 1),))
    found, fits = score(drawn_at("Y", [("C", "D")], [arms[1]], Whom(arms, overlap=True)), Tables(world)), Tables(world)
    truth = world.mean({"Y": {"A": 1}}, world.factor("A") * (1 - world.factor("A")))
    assert fits.p @ found.total / (fits.p @ found.member) == pytest.approx(truth, abs=1e-12)
