"""Survey designs. svyglm itself is the oracle in the R package's test-surveys.R."""

import json

import numpy as np
import pandas as pd
import pytest

import pybridge as pb
from pybridge.cli.main import main

GRAPH = pb.Graph("C -> A -> Y; C -> Y")
DESIGN = {"weights": "w", "cluster": "psu", "strata": "stratum"}


def survey(seed=0, strata=12, size=15):
    """Three units in each stratum, with ids that repeat. The effect differs by stratum and by unit."""
    rng = np.random.default_rng(seed)
    unit = np.arange(strata * 3).repeat(size)
    c, stratum = rng.normal(size=len(unit)), unit // 3
    a = (rng.random(len(unit)) < 1 / (1 + np.exp(-c / 2))) * 1
    effect = np.linspace(-3, 5, strata)[stratum] + rng.normal(size=strata * 3)[unit]
    y = (a - 0.5) * effect + np.sin(2 * c) + rng.normal(size=len(unit))
    return pd.DataFrame({"C": c, "A": a, "Y": y, "stratum": stratum, "psu": unit % 3, "w": 1.0 + stratum % 3, "N": 10})


def test_a_subset_keeps_the_design():
    data = survey().eval("kept = C > 0 and not (psu == 0 and stratum < 4) and stratum != 7")
    x, w = np.column_stack([data.A, data.C, np.ones(len(data))]), (data.w * data.kept).to_numpy()
    directions = np.linalg.inv((x.T * w) @ x) @ x.T * w
    changes = pd.Series(directions[0] * (data.Y - x @ (directions @ data.Y)))
    variance = 0.7 * 3 * changes.groupby([data.stratum, data.psu]).sum().groupby(level=0).var().sum()
    fit = pb.adjust(pb.Survey(data, **DESIGN, fpc="N", subset="kept"), GRAPH, "A", "Y")
    assert (fit.covariance.item(), fit.df, fit.n) == (pytest.approx(variance), 29 - 11 - 2, data.kept.sum())


def test_the_default_estimator_covers_and_gains_from_the_strata():
    truth = np.average(np.linspace(-3, 5, 12), weights=1 + np.arange(12) % 3)
    fits = [pb.estimate(pb.Survey(survey(seed), **DESIGN), GRAPH, "A", "Y", seed=0).tidy() for seed in range(100)]
    fits = pd.concat(fits)
    assert ((fits.conf_low < truth) & (truth < fits.conf_high)).mean() >= 0.89
    assert 0.8 < fits.std_error.mean() / fits.estimate.std() < 1.25
    unstratified = pb.estimate(survey().eval("id = 3 * stratum + psu"), GRAPH, "A", "Y", weights="w", cluster="id")
    assert unstratified.std_error.item() > 1.5 * fits.std_error.mean()


@pytest.mark.parametrize("method", ["auto", "parametric"])
def test_mediation_takes_a_design(method):
    data = survey().assign(M=lambda d: d.A + np.sin(d.index)).eval("Y = Y + M")
    design, graph = pb.Survey(data, **DESIGN), "C -> A -> M -> Y; C -> Y; A -> Y"
    split, whole = pb.mediation(design, graph, "A", "Y", "M", method=method), pb.adjust(design, graph, "A", "Y")
    assert split.std_error["total"] == pytest.approx(whole.std_error.item(), rel=0.2)


def test_a_subgroup_in_one_unit_has_no_error():
    data = survey(size=40).assign(G=lambda d: np.digitize(d.index, [40, 160]).astype(str))
    with pytest.warns(pb.PybridgeWarning, match="single cluster"):
        fit = pb.estimate(pb.Survey(data, **DESIGN), "C -> A -> Y; C -> Y; G -> Y", "A", "Y", by="G")
    assert np.isnan(fit.std_error.iloc[0])
    assert fit.df[1] == 2


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_line_takes_a_design(suffix, tmp_path, capsys):
    data, path, graph = survey(), tmp_path / f"data.{suffix}", tmp_path / "graph.txt"
    getattr(data, f"to_{suffix}")(path, index=False)
    graph.write_text(str(GRAPH))
    design = ["--weights", "w", "--cluster", "psu", "--strata", "stratum", "--fpc", "N"]
    assert main(["estimate", str(path), str(graph), "-t", "A", "-o", "Y", "--seed", "1", "--json", *design]) == 0
    expected = pb.estimate(pb.Survey(data, **DESIGN, fpc="N"), GRAPH, "A", "Y", seed=1)
    assert json.loads(capsys.readouterr().out)["cov"] == [[pytest.approx(expected.covariance.item())]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"psu": lambda d: d.psu * (d.stratum > 0)}, "only one sampling unit"),
        ({"stratum": lambda d: d.stratum.mask(d.index == 0)}, "'stratum' lacks 1"),
        ({"N": 2}, "below the number"),
        ({"N": lambda d: 10 + d.psu}, "differs between rows"),
        ({"w": -1.0}, "negative"),
    ],
)
def test_a_faulty_design_is_refused(change, message):
    with pytest.raises(pb.DataError, match=message):
        pb.adjust(pb.Survey(survey().assign(**change), **DESIGN, fpc="N"), GRAPH, "A", "Y")
