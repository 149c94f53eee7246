"""Simulated studies with a known effect, for `benchmarks.robust_study`. Each design draws one data set."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

N = 2_000


class Case(NamedTuple):
    """The effect of A on Y in `data` is `truth`. Without a `graph`, all other columns confound."""

    data: pd.DataFrame
    truth: float
    options: Mapping[str, Any] = {}
    graph: str | None = None
    treatment: str | list[str] = "A"


Design = Callable[[Generator], Case]
GROUPS: dict[str, dict[str, Design]] = {}


def design(group: str) -> Callable[[Design], Design]:
    return lambda draw: GROUPS.setdefault(group, {}).setdefault(draw.__name__, draw)


def table(x: np.ndarray | list[np.ndarray], a: np.ndarray, y: np.ndarray, **others: Any) -> pd.DataFrame:
    """`x` has a row for each confounder."""
    return pd.DataFrame({**{f"X{i + 1}": column for i, column in enumerate(x)}, **others, "A": a, "Y": y})


def coin(random: Generator, chance: np.ndarray) -> np.ndarray:
    return (random.random(len(chance)) < chance).astype(int)


# Faults of a main-effects model


@design("faults")
def effect_differs_by_sex(random: Generator) -> Case:
    c = random.integers(2, size=N)
    a = coin(random, 0.1 + 0.4 * c)
    return Case(table([c], a, c + 2 * a * c + random.normal(size=N)), 1)


@design("faults")
def square_confounds(random: Generator) -> Case:
    c, e = random.normal(size=(2, N))
    return Case(table([c], coin(random, expit(0.6 * c**2 - 1)), c**2 + e), 0)


@design("faults")
def logarithm_confounds_a_dose(random: Generator) -> Case:
    c, d, e = random.normal(size=(3, N))
    a = 0.7 * c + d
    return Case(table([np.exp(0.7 * c)], a, 0.5 * a + 1.4 * c + e), 0.5)


@design("faults")
def regions_coded_as_numbers(random: Generator) -> Case:
    c = random.integers(4, size=N)
    a = coin(random, np.array([0.2, 0.7, 0.3, 0.6])[c])
    return Case(table([c + 1], a, np.array([0, 2, -0.5, 1])[c] + random.normal(size=N)), 0)


@design("faults")
def poisson_outcome(random: Generator) -> Case:
    c = random.normal(size=N)
    a = coin(random, expit(c))
    return Case(table([c], a, random.poisson(np.exp(0.5 * a + 0.5 * c))), np.expm1(0.5) * np.exp(0.125))


@design("faults")
def skewed_mediator(random: Generator) -> Case:
    a, (d, e) = random.integers(2, size=N), random.normal(size=(2, N))
    return Case(table([], a, 0.7 * a + d + e, M=np.exp(0.7 * a + d)), 0.7, graph="A -> M -> Y")


@design("faults")
def absent_mediator(random: Generator) -> Case:
    case = skewed_mediator(random)
    return case._replace(data=case.data.drop(columns="M"))


@design("faults")
def factorial_trial(random: Generator) -> Case:
    a, b = random.integers(2, size=(2, N))
    contrast = ({"A": 1, "B": 0}, {"A": 0, "B": 0})
    data = table([], a, 2 * a * b + random.normal(size=N), B=b)
    return Case(data, 0, {"contrast": contrast}, "A -> Y; B -> Y", ["A", "B"])


@design("faults")
def saturating_doses(random: Generator) -> Case:
    a, (c, e) = random.choice([0, 10, 20, 80], N), random.normal(size=(2, N))
    return Case(table([c], a, 2 * (a > 0) + c + e), 2, {"contrast": (10, 0)})


@design("faults")
def subgroup_of_a_stage(random: Generator) -> Case:
    c = random.integers(1, 4, size=N)
    a = coin(random, 0.2 + 0.15 * c)
    return Case(table([c], a, c + (c - 2) * a + random.normal(size=N)), 1, {"given": {"X1": 3}})


@design("faults")
def outcome_missing_at_random(random: Generator) -> Case:
    c, e = random.normal(size=(2, N))
    a = coin(random, expit(0.5 * c))
    y = np.where(coin(random, expit(c - 0.5)), np.nan, c + a * (1 + 2 * c) + e)
    return Case(table([c], a, y), 1, {"missing": "adjust"})


def _sites(random: Generator, sites: int, size: int, **options: Any) -> Case:
    site, level = np.repeat(np.arange(sites), size), random.normal(size=sites).repeat(size)
    a = coin(random, expit(level))
    return Case(table([], a, a + level + random.normal(size=len(a)), site=site.astype(str)), 1, options)


@design("faults")
def forty_sites_of_fifty(random: Generator) -> Case:
    return _sites(random, 40, 50, cluster="site")


@design("faults")
def five_hundred_sites_of_four(random: Generator) -> Case:
    return _sites(random, 500, 4)


@design("faults")
def one_large_cluster(random: Generator) -> Case:
    site = np.repeat(np.arange(40), [1000] + [25] * 39)
    a = random.permutation(40)[site] % 2
    y = a + random.normal(0, 0.5, 40)[site] + random.normal(size=len(a))
    return Case(table([], a, y, site=site), 1, {"cluster": "site"}, "A -> Y")


@design("faults")
def dose_in_five_rows(random: Generator) -> Case:
    c, e = random.normal(size=(2, 1000))
    a = np.where(np.arange(1000) < 5, random.uniform(1, 3, 1000), 0)
    return Case(table([c], a, 0.5 * a + c + e), 0.5)


@design("faults")
def lognormal_dose(random: Generator) -> Case:
    c, d, e = random.normal(size=(3, 1000))
    return Case(table([c], np.exp(2 * d), 0.5 * np.exp(2 * d) + c + e), 0.5)


# Designs in which main effects are right


def _linear(random: Generator, rows: int, columns: int) -> Case:
    x = random.normal(size=(columns, rows))
    a = coin(random, expit(0.7 * x.sum(axis=0) / np.sqrt(columns)))
    return Case(table(x, a, a + np.linspace(1, 0, columns) @ x + random.normal(size=rows)), 1)


@design("linear")
def linear_100_rows(random: Generator) -> Case:
    return _linear(random, 100, 3)


@design("linear")
def linear_500_rows(random: Generator) -> Case:
    return _linear(random, 500, 10)


@design("linear")
def linear_2000_rows(random: Generator) -> Case:
    return _linear(random, N, 5)


@design("linear")
def logistic_outcome(random: Generator) -> Case:
    x = random.normal(size=(4, 1000))
    a, eta = coin(random, expit(0.5 * x[0] - 0.5 * x[1])), x[0] + 0.5 * x[2] - 1
    return Case(table(x, a, coin(random, expit(eta + a))), np.mean(expit(eta + 1) - expit(eta)))


# Published benchmarks


@design("benchmarks")
def kang_schafer(random: Generator) -> Case:
    z = random.normal(size=(4, 1000))
    a = coin(random, expit(np.array([-1, 0.5, -0.25, -0.1]) @ z))
    y = 210 + np.array([27.4, 13.7, 13.7, 13.7]) @ z + 10 * a + random.normal(size=1000)
    x = [np.exp(z[0] / 2), z[1] / (1 + np.exp(z[0])) + 10, (z[0] * z[2] / 25 + 0.6) ** 3, (z[1] + z[3] + 20) ** 2]
    return Case(table(x, a, y), 10)


@design("benchmarks")
def smooth(random: Generator, rows: int = N) -> Case:
    x = random.normal(size=(10, rows))
    odds = 0.8 * np.sin(x[0]) + 0.7 * (np.sqrt(1 + x[1] ** 2) - 1.35) + 0.5 * np.tanh(x[2] * x[3]) + 0.3 * x[4]
    a = coin(random, expit(odds))
    y = 2 * np.sin(x[0]) + 0.7 * x[1] ** 2 + 0.8 * x[2] * x[3] + x[4] + 0.5 * np.exp(x[5] / 2)
    return Case(table(x, a, y + a * (1 + 0.5 * x[0] + 0.5 * (x[1] ** 2 - 1)) + random.normal(size=rows)), 1)


# Hard forms, on which the default was tuned


def _rules(random: Generator, count: int, rows: int) -> Case:
    x, f = random.normal(size=(8, rows)), np.zeros(rows)
    for _ in range(count):
        sides = (x[random.choice(6, 3, replace=False)] - random.normal(0, 0.5, (3, 1))) * random.choice([-1, 1], (3, 1))
        f += 2 * random.normal() * (sides > 0).all(axis=0)
    a = coin(random, expit(0.8 * (f - f.mean()) / f.std()))
    return Case(table(x, a, a + f + random.normal(size=rows)), 1)


def _sums(random: Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Six confounders, and some weighted sums of them with a variance of 1."""
    x, weights = random.normal(size=(6, N)), random.normal(size=(count, 6))
    return x, weights @ x / np.linalg.norm(weights, axis=1)[:, None]


@design("hard")
def four_rules_on_three_variables(random: Generator) -> Case:
    return _rules(random, 4, N)


@design("hard")
def two_sharp_sigmoids(random: Generator) -> Case:
    x, sums = _sums(random, 2)
    f = expit(8 * (sums[0] - 0.3)) + expit(8 * (sums[1] + 0.5))
    a = coin(random, expit(1.5 * (f - 1.1)))
    return Case(table(x, a, a + 3 * f + random.normal(size=N)), 1)


@design("hard")
def steep_dose(random: Generator) -> Case:
    x, (d, e) = random.normal(size=(5, 300)), random.normal(size=(2, 300))
    a = np.sin(2 * x[0]) + 0.3 * x[1] ** 2 + 0.3 * x[2] * x[3] + d
    return Case(table(x, a, 5 * a + 2 * np.sin(2 * x[0]) + x[1] ** 2 + x[2] * x[3] + x[4] + e), 5)


@design("hard")
def effect_differs_by_postcode(random: Generator) -> Case:
    place, level = random.integers(150, size=N), random.normal(size=150)
    a, codes = coin(random, expit(level[place] - 1)), random.choice(90_000, 150, replace=False)
    y = (1 + 1.5 * a) * level[place] + random.normal(size=N)
    return Case(table([codes[place]], a, y), 1.5 * level.mean())


@design("hard")
def the_treated_in_sites_of_four(random: Generator) -> Case:
    return _sites(random, 500, 4, population="treated")


# Beyond the learner: what it cannot fit confounds strongly, so that its intervals are too short


@design("limits")
def twelve_rules_on_three_variables(random: Generator) -> Case:
    return _rules(random, 12, 4000)


@design("limits")
def twelve_rules_in_600_rows(random: Generator) -> Case:
    return _rules(random, 12, 600)


@design("limits")
def fast_wave_in_a_sum(random: Generator) -> Case:
    x, (index,) = _sums(random, 1)
    a = coin(random, expit(np.sin(3 * index)))
    return Case(table(x, a, a + 2 * np.sin(3 * index) + random.normal(size=N)), 1)


# Designs that were fixed before the learner first ran, and on which it was not tuned


@design("unseen")
def eligibility_at_65(random: Generator) -> Case:
    age, x = random.uniform(40, 90, N), random.normal(size=N)
    a = coin(random, expit(1.5 * (age > 65) - 0.8 + 0.3 * x))
    return Case(table([age, x], a, a + 2 * (age > 65) + 0.02 * age + x + random.normal(size=N)), 1)


@design("unseen")
def body_mass_from_height_and_weight(random: Generator) -> Case:
    height = random.normal(1.7, 0.1, N)
    mass = np.exp(random.normal(3.25, 0.17, N))
    a = coin(random, expit((mass - 26) / 6))
    return Case(table([height, mass * height**2], a, -2 * a + ((mass - 23) / 4) ** 2 + random.normal(0, 2, N)), -2)


@design("unseen")
def seasons(random: Generator) -> Case:
    day, x = random.integers(730, size=N), random.normal(size=N)
    wave = np.sin(2 * np.pi * day / 365)
    a = coin(random, expit(wave + 0.3 * x))
    return Case(table([day, x], a, 0.5 * a + 1.5 * wave + x + random.normal(size=N)), 0.5)


@design("unseen")
def costs_with_zeros(random: Generator) -> Case:
    x = random.normal(size=(4, 3000))
    a = coin(random, expit(0.6 * x[0] + 0.4 * x[1]))
    y = coin(random, ndtr(0.5 + 0.5 * x[1])) * random.gamma(2, np.exp(0.7 * x[0] + 0.3 * a) / 2)
    return Case(table(x, a, y), ndtr(0.5 / np.sqrt(1.25)) * np.exp(0.245) * np.expm1(0.3))


@design("unseen")
def rare_event(random: Generator) -> Case:
    x = random.normal(size=(5, 4000))
    a, eta = coin(random, expit(0.7 * np.abs(x[0]) + 0.4 * x[1] - 1)), np.abs(x[0]) + 0.5 * x[1] - 4.5
    return Case(table(x, a, coin(random, expit(eta + 0.5 * a))), np.mean(expit(eta + 0.5) - expit(eta)))


@design("unseen")
def correlated_hundred(random: Generator) -> Case:
    x = 0.5 * random.normal(size=1000) + random.normal(size=(100, 1000))
    index = 1 / np.arange(1, 101) ** 1.5 @ x
    a = coin(random, expit(0.5 * index))
    return Case(table(x, a, a + index + 0.5 * x[1] ** 2 + random.normal(size=1000)), 1)


@design("unseen")
def decision_rules(random: Generator) -> Case:
    x = random.random((6, 3000))
    rule = ((x[0] > 0.5) & (x[1] < 0.6)) * 1.0 - ((x[2] > 0.7) & (x[3] > 0.3))
    a = coin(random, 0.45 + 0.25 * rule)
    return Case(table(x, a, a + 1.5 * rule + x[4] + random.normal(size=3000)), 1)


@design("unseen")
def friedman(random: Generator) -> Case:
    x = random.random((8, 1500))
    f = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    a = coin(random, expit((f - 14) / 6))
    return Case(table(x, a, f + a * (x[0] + x[1]) + random.normal(size=1500)), 1)


@design("unseen")
def heavy_tails(random: Generator) -> Case:
    x = random.standard_t(2, (3, 1500))
    a = coin(random, expit(np.tanh(x[0]) - 0.5 * np.tanh(x[1])))
    return Case(table(x, a, a + 2 * np.arctan(x[0]) + 0.3 * x[1] + random.standard_t(3, 1500)), 1)


@design("unseen")
def three_arms(random: Generator) -> Case:
    x = random.normal(size=(4, N))
    a = np.argmax(np.array([0 * x[0], 0.7 * x[0], 0.6 * np.abs(x[1]) - 0.5]) + random.gumbel(size=(3, N)), axis=0)
    y = x[0] + 2 * np.abs(x[1]) + (a == 1) + (a == 2) * (2 + x[2]) + random.normal(size=N)
    return Case(table(x, np.array(["a", "b", "c"])[a], y), 2, {"contrast": ("c", "a")})


@design("unseen")
def dose_confounded_by_a_maximum(random: Generator) -> Case:
    x = random.normal(size=(5, N))
    worst = np.maximum(x[0], x[1])
    a = worst + 0.5 * x[2] + random.normal(size=N)
    return Case(table(x, a, 0.3 * a + 1.5 * worst + np.cos(x[2]) + random.normal(size=N)), 0.3)


@design("unseen")
def treated_schools(random: Generator) -> Case:
    school = np.repeat(np.arange(80), 25)
    wealth, x = random.normal(size=80), random.normal(size=N)
    a = coin(random, expit(0.7 * wealth))[school]
    y = 0.5 * a + (np.exp(wealth / 2) + random.normal(0, 0.4, 80))[school] + x + random.normal(size=N)
    data = table([wealth[school], x], a, y, school=school)
    return Case(data, 0.5, {"cluster": "school"}, "X1 -> A -> Y; X1 -> Y; X2 -> Y")


@design("unseen")
def weighted_survey(random: Generator) -> Case:
    x = random.normal(size=(3, 5000))
    a, chance = coin(random, expit(0.5 * x[0] + 0.4 * x[1] * x[2])), 0.15 + 0.6 * expit(2 * x[0])
    y = x[0] + x[1] * x[2] + a * (1 + x[0]) + random.normal(size=5000)
    return Case(table(x, a, y, w=1 / chance)[coin(random, chance) == 1], 1, {"weights": "w"})


@design("unseen")
def small_study(random: Generator) -> Case:
    x, sex = random.normal(size=(2, 150)), random.integers(2, size=150)
    a = coin(random, expit(0.5 * x[0] + 0.5 * sex - 0.3))
    return Case(table([*x, sex], a, a * (0.5 + sex) + np.exp(0.7 * x[0]) + x[1] + random.normal(size=150)), 1)


@design("unseen")
def crossed_categories(random: Generator) -> Case:
    job, region, x = random.integers(6, size=3000), random.integers(5, size=3000), random.normal(size=3000)
    cell = random.normal(size=(6, 5))[job, region]
    a = coin(random, expit(0.7 * cell + 0.3 * x))
    return Case(table([job.astype(str), region, x], a, a + cell + x + random.normal(size=3000)), 1)
