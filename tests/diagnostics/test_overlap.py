import numpy as np
import pytest
from scipy.special import expit

import pybridge as pb

FITS = {
    "g_regression": pb.g_regression,
    "adjust": pb.adjust,
    "parametric": lambda *arguments: pb.estimate(*arguments, method="parametric"),
}


def sites(rng, count, n, chance):
    site = rng.integers(count, size=n)
    return site.astype(str), rng.random(n) < chance(site)


def alternating(rng, n):
    a = np.arange(n) % 2
    return 5 * a + rng.normal(size=n), a


def numbers(rng, c, chance):
    return c, rng.random(len(c)) < chance(c)


POOR = {
    "half of 302 sites never treat": lambda rng: sites(rng, 302, 2_000, lambda site: site % 2 * 0.5),
    "half of 3,000 sites never treat": lambda rng: sites(rng, 3_000, 30_000, lambda site: site % 2 * 0.5),
    "one of 5 sites never treats": lambda rng: sites(rng, 5, 2_000, lambda site: (site > 0) * 0.5),
    "rows alternate between distant arms": lambda rng: alternating(rng, 20_000),
    "only ages 40 to 60": lambda rng: numbers(rng, rng.uniform(20, 80, 2_000), lambda c: (abs(c - 50) < 10) * 0.5),
    "a gap in the middle": lambda rng: numbers(rng, rng.uniform(20, 80, 2_000), lambda c: (abs(c - 50) > 8) * 0.5),
}
FINE = {
    "moderate confounding": lambda rng: numbers(rng, rng.normal(size=2_000), expit),
    "a rare treatment": lambda rng: numbers(rng, rng.lognormal(size=2_000), lambda c: 0.01),
    "a small table": lambda rng: numbers(rng, rng.normal(size=60), lambda c: expit(c / 2)),
    "500 sites of 4": lambda rng: sites(rng, 500, 2_000, lambda site: expit(np.sin(site))),
    "a rare treatment in 100 sites": lambda rng: sites(rng, 100, 2_000, lambda site: 0.03),
}


def overlap_warnings(fit, design, seed):
    rng = np.random.default_rng(seed)
    c, a = design(rng)
    found = fit({"C": c, "A": a * 1, "Y": a + rng.normal(size=len(a))}, "C -> A -> Y; C -> Y", "A", "Y")
    return [message for message in found.diagnostics["warnings"] if "overlap" in message]


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("design", POOR)
def test_poor_overlap_is_noticed_and_has_a_remedy(design, fit):
    with pytest.warns(pb.PybridgeWarning, match="A = 1 is very unlikely.*population='overlap'"):
        assert overlap_warnings(FITS[fit], POOR[design], 0)


@pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
@pytest.mark.parametrize("design", FINE)
def test_fair_overlap_seldom_warns(design):
    assert sum(bool(overlap_warnings(pb.adjust, FINE[design], seed)) for seed in range(30)) <= 1
