"""Ordinary data on which main effects go wrong. Each estimate must lie near its simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pybridge as pb

GRAPH, N = "C -> A -> Y; C -> Y", 2000
pytestmark = pytest.mark.filterwarnings("ignore:Poor overlap")


def coin(rng, p):
    return (rng.random(np.shape(p)) < p) * 1


def modified(rng, e, C):
    C = coin(rng, np.full(N, 0.5))
    A = coin(rng, 0.1 + 0.4 * C)
    return {"C": C, "A": A, "Y": C + 2 * A * C + e}, {}, 1


def curved(rng, e, C):
    return {"C": C, "A": coin(rng, expit(0.6 * C**2 - 1)), "Y": C**2 + e}, {}, 0


def skewed(rng, e, C):
    A = 0.7 * C + rng.normal(size=N)
    return {"C": np.exp(0.7 * C), "A": A, "Y": 0.5 * A + 1.4 * C + e}, {}, 0.5


def regions(rng, e, C):
    C = rng.integers(1, 5, N)
    level = np.array([0, 1, -1, 1, -1])[C]
    return {"C": C, "A": coin(rng, expit(level)), "Y": level + e}, {}, 0


def counts(rng, e, C):
    A = coin(rng, expit(C))
    return {"C": C, "A": A, "Y": rng.poisson(np.exp(0.5 * A + 0.5 * C))}, {}, 0.735


def count_ratio(rng, e, C):
    return counts(rng, e, C)[0], {"scale": "ratio"}, np.exp(0.5)


def mediated(rng, e, C):
    A = coin(rng, np.full(N, 0.5))
    return {"A": A, "M": np.exp(0.7 * A + C), "Y": 0.7 * A + C + e}, {"graph": "A -> M -> Y"}, 0.7


def mediator_absent(rng, e, C):
    data, options, truth = mediated(rng, e, C)
    return {"A": data["A"], "Y": data["Y"]}, options, truth


def mediator_partly_missing(rng, e, C):
    data, options, truth = mediated(rng, e, C)
    return data | {"M": np.where(data["M"] > 2, np.nan, data["M"])}, options | {"missing": "drop"}, truth


def factorial(rng, e, C):
    A, B = coin(rng, np.full((2, N), 0.5))
    options = {"graph": "A -> Y; B -> Y", "treatment": ["A", "B"], "contrast": ({"A": 1, "B": 0}, {"A": 0, "B": 0})}
    return {"A": A, "B": B, "Y": 2 * A * B + e}, options, 0


def four_doses(rng, e, C):
    A = rng.choice([0, 10, 20, 80], N)
    return {"C": C, "A": A, "Y": 2 * (A > 0) + C + e}, {"contrast": (10, 0)}, 2


def stages(rng, e, C):
    C = rng.integers(1, 4, N)
    A = coin(rng, C / 4)
    return {"C": C, "A": A, "Y": (C - 2) * A + C + e}, {"given": {"C": 3}}, 1


def given_a_number(rng, e, C):
    A = coin(rng, expit(C))
    return {"C": C, "A": A, "Y": A * C**2 + C + e}, {"given": {"C": 0.2}}, 0.04


def lost_outcomes(rng, e, C):
    A = coin(rng, expit(C))
    Y = np.where(coin(rng, expit(1.5 * C - 0.5)), np.nan, A * (1 + 2 * C) + C + e)
    return {"C": C, "A": A, "Y": Y}, {"missing": "adjust"}, 1


def lost_outcomes_of_a_dose(rng, e, C):
    A = C + rng.normal(size=N)
    Y = np.where(coin(rng, expit(C)), np.nan, A * (1 + C) + e)
    return {"C": C, "A": A, "Y": Y}, {"missing": "adjust"}, 1


def the_treated(rng, e, C):
    A = coin(rng, expit(C))
    return {"C": C, "A": A, "Y": 2 * A * C + C**2 + e}, {"population": "treated"}, 2 * 0.4132


def the_untreated(rng, e, C):
    return the_treated(rng, e, C)[0], {"population": "untreated"}, -2 * 0.4132


def the_overlap(rng, e, C):
    A = coin(rng, expit(3 * C))
    return {"C": C, "A": A, "Y": A * C**2 + C + e}, {"population": "overlap"}, 0.2425


def curve(rng, e, C):
    A = 0.5 * C + rng.normal(size=N)
    return {"C": C, "A": A, "Y": np.sin(2 * A) + C * (1 + 0.5 * A) + e}, {"contrast": (0.8, 0)}, np.sin(1.6)


def two_doses_in_sequence(rng, e, C):
    A = C**2 + rng.normal(size=N)
    L = A + C**2 + rng.normal(size=N)
    B = L + rng.normal(size=N)
    graph = "C -> A -> L -> B -> Y; C -> L -> Y; C -> Y; A -> Y"
    data = {"C": C, "A": A, "L": L, "B": B, "Y": A + B + L - 2 * C**2 + e}
    return data, {"graph": graph, "treatment": ["A", "B"]}, [2, 1]


def arm_and_dose(rng, e, C):
    A, B = coin(rng, expit(C)), C**2 - 1 + rng.normal(size=N)
    data = {"C": C, "A": A, "B": B, "Y": A * (1 + B - B.mean()) + 2 * B + C**2 + e}
    return data, {"graph": GRAPH + "; C -> B -> Y", "treatment": ["A", "B"]}, [1, 2]


def small_sites(rng, e, C, size=4):
    site = np.arange(N) // size
    level = rng.normal(size=N // size)[site]
    A = coin(rng, expit(1.5 * level))
    return {"C": site, "A": A, "Y": A + 2 * level + e}, {"discrete": "C"}, 1


def small_sites_as_plain_numbers(rng, e, C):
    return small_sites(rng, e, C)[0], {}, 1


def sites_as_clusters(rng, e, C):
    return small_sites(rng, e, C, 50)[0], {"cluster": "C"}, 1


def sites_as_clusters_under_another_name(rng, e, C):
    data, options, truth = small_sites(rng, e, C, 50)
    return data | {"clinic": data["C"] + 100}, options | {"cluster": "clinic"}, truth


def small_sites_within_clusters(rng, e, C):
    data, options, truth = small_sites(rng, e, C)
    return data | {"town": data["C"] // 10}, options | {"cluster": "town"}, truth


def the_treated_in_small_sites(rng, e, C, population="treated"):
    level = rng.normal(size=N // 4).repeat(4)
    A = coin(rng, expit(level + C))
    effect = 1 + level + C
    data = {"C": C, "S": (np.arange(N) // 4).astype(str), "A": A, "Y": A * effect + 2 * level + C + e}
    options = {"graph": GRAPH + "; A <- S -> Y", "population": population}
    return data, options, effect[(population == "treated") == A].mean()


def the_untreated_in_small_sites(rng, e, C):
    return the_treated_in_small_sites(rng, e, C, "untreated")


def modified_in_small_sites(rng, e, C):
    data, _, truth = modified(rng, e, C)
    return data | {"S": (np.arange(N) // 4).astype(str)}, {"graph": GRAPH + "; A <- S -> Y"}, truth


def effect_follows_a_sites_rate(rng, e, C):
    site, level = rng.integers(150, size=N), rng.normal(size=150)
    A = coin(rng, expit(level[site] - 1))
    return {"C": site.astype(str), "A": A, "Y": (1 + 1.5 * A) * level[site] + e}, {}, 1.5 * level[site].mean()


def postcodes(rng, e, C):
    place = rng.integers(150, size=N)
    level = rng.normal(size=150)[place]
    A = coin(rng, expit(level))
    return {"C": rng.choice(90_000, 150, replace=False)[place], "A": A, "Y": A + level + e}, {}, 1


def numbered_pairs_that_confound_mildly(rng, e, C):
    level = 0.5 * rng.normal(size=N // 2).repeat(2)
    A = coin(rng, expit(level))
    return {"C": np.arange(N) // 2, "A": A, "Y": A + level + e}, {}, 1


def crossed_small_levels(rng, e, C):
    C, S = rng.integers(400, size=N), rng.integers(300, size=N)
    level = rng.normal(size=400)[C] + rng.normal(size=300)[S]
    A = coin(rng, expit(level))
    data = {"C": C.astype(str), "S": S.astype(str), "A": A, "Y": A + level + e}
    return data, {"graph": GRAPH + "; A <- S -> Y"}, 1


def whole_number_measured_on_treated_people(rng, e, C):
    person = np.arange(N) // 5
    A = coin(rng, expit(C))[person]
    data = {"C": (50 * C[person]).round(), "A": A, "Y": A + (C + rng.normal(size=N))[person] + e, "id": person}
    return data, {"cluster": "id"}, 1


def given_an_age_past_a_jump(rng, e, C):
    C = rng.integers(20, 70, N)
    A = coin(rng, expit((C - 45) / 20))
    return {"C": C, "A": A, "Y": 2 * A * (C >= 50) + C / 10 + e}, {"given": {"C": 53}}, 2


def sampling_weights(rng, e, C):
    A = coin(rng, expit(C))
    return {"C": C, "A": A, "Y": 2 * A * C + C**2 + e, "w": np.exp(0.5 * C)}, {"weights": "w"}, 1


CASES = [
    *(modified, curved, skewed, regions, counts, count_ratio, mediated, mediator_absent, mediator_partly_missing),
    *(factorial, four_doses, stages, given_a_number, lost_outcomes, lost_outcomes_of_a_dose, the_treated),
    *(the_untreated, the_overlap, curve, two_doses_in_sequence, arm_and_dose, small_sites),
    *(small_sites_as_plain_numbers, sites_as_clusters, sampling_weights),
    *(sites_as_clusters_under_another_name, small_sites_within_clusters, the_treated_in_small_sites),
    *(the_untreated_in_small_sites, modified_in_small_sites, postcodes, crossed_small_levels),
    *(whole_number_measured_on_treated_people, given_an_age_past_a_jump, numbered_pairs_that_confound_mildly),
    effect_follows_a_sites_rate,
]


def fit(data, **options):
    return pb.estimate(pd.DataFrame(data), **{"graph": GRAPH, "treatment": "A", "outcome": "Y", **options})


@pytest.mark.parametrize("case", CASES)
def test_the_default_finds_the_truth(case):
    misses = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        data, options, truth = case(rng, *rng.normal(size=(2, N)))
        found = fit(data, **options)
        assert found.std_error.max() < 0.2
        misses.append((found.values - truth) / found.std_error.to_numpy())
    assert np.abs(np.mean(misses, axis=0)).max() < 1.6, misses


def one_large_cluster(rng):
    site = np.repeat(np.arange(40), [1000] + [25] * 39)
    A = rng.permutation(np.arange(40) % 2)[site]
    Y = A + 0.5 * rng.normal(size=40)[site] + rng.normal(size=len(site))
    return {"A": A, "Y": Y, "site": site}, {"cluster": "site"}


def dosed_in_one_cluster(rng):
    site = np.arange(600) // 20
    A = (site == 0) * rng.uniform(0, 2, 600)
    return {"A": A, "Y": A + 0.5 * rng.normal(size=30)[site] + rng.normal(size=600), "site": site}, {"cluster": "site"}


def five_rows_dosed(rng):
    A = (np.arange(1000) < 5) * rng.uniform(1, 2, 1000)
    return {"A": A, "Y": A + rng.normal(size=1000)}, {}


def lognormal_dose(rng):
    A = np.exp(2 * rng.normal(size=1000))
    return {"A": A, "Y": A + rng.normal(size=1000)}, {}


@pytest.mark.parametrize("design", [one_large_cluster, dosed_in_one_cluster, five_rows_dosed, lognormal_dose])
def test_intervals_cover_where_few_units_carry_the_answer(design):
    covered = []
    for seed in range(150):
        data, options = design(np.random.default_rng(seed))
        columns = pb.estimate(data, "A -> Y", "A", "Y", **options).columns()
        covered.append(columns["conf_low"][0] < 1 < columns["conf_high"][0])
    assert np.mean(covered) > 0.89


def test_a_single_treated_row_gives_no_error():
    C, e = np.random.default_rng(0).normal(size=(2, 500))
    with pytest.warns(pb.PybridgeWarning, match="no standard error"):
        assert fit({"C": C, "A": np.arange(500) == 0, "Y": C + e}).std_error.isna().all()


def half_the_sites_never_treat(rng):
    site = np.arange(302 * 10) // 10
    return pd.Categorical(site), coin(rng, 0.5 * (site % 2))


def alternating_rows(rng):
    A = np.arange(10_000) % 2
    return 4 * A + rng.normal(size=10_000), A


def only_the_middle_aged(rng):
    age = rng.uniform(20, 80, N)
    return age, coin(rng, 0.5 * (np.abs(age - 50) < 10))


@pytest.mark.parametrize("design", [half_the_sites_never_treat, alternating_rows, only_the_middle_aged])
def test_poor_overlap_is_noticed_and_has_a_remedy(design):
    rng = np.random.default_rng(1)
    C, A = design(rng)
    data = {"C": C, "A": A, "Y": A + rng.normal(size=len(A))}
    with pytest.warns(pb.PybridgeWarning, match="Poor overlap.*population='overlap'"):
        fit(data)
    narrowed = fit(data, population="overlap")
    assert not narrowed.diagnostics["warnings"]
    assert abs(narrowed.values[0] - 1) < 3 * narrowed.std_error.iloc[0]


def test_a_few_randomised_clusters_are_no_evidence_of_poor_overlap():
    for seed in range(5):
        rng, site = np.random.default_rng(seed), np.arange(800) // 100
        A, C = rng.permutation(8)[site] % 2, rng.normal(size=8)[site]
        data = {"C": C, "A": A, "Y": A + C + rng.normal(size=800), "site": site}
        assert not fit(data, graph="A -> Y <- C", cluster="site").diagnostics["warnings"]


def test_many_treated_clusters_are():
    site = np.arange(2000) // 20
    data = {"C": site / 10, "A": (site > 30) * (site % 2), "Y": np.sin(np.arange(2000)), "site": site}
    assert "Poor overlap" in fit(data, cluster="site").diagnostics["warnings"][0]


def test_lost_outcomes_in_pairs_keep_their_error():
    def miss(seed):
        rng = np.random.default_rng(seed)
        level = rng.normal(size=200).repeat(2)
        A = coin(rng, expit(level))
        Y = np.where(rng.random(400) < 0.3, np.nan, A + level + rng.normal(size=400))
        found = fit({"C": (np.arange(400) // 2).astype(str), "A": A, "Y": Y}, missing="adjust")
        return (found.values[0] - 1) / found.std_error.iloc[0]

    assert np.sqrt(np.mean([miss(seed) ** 2 for seed in range(100)])) < 1.25
