"""`sensitivity`, against recorded answers and regressions that see the hidden confounder."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import pybridge as pb

GRAPH = "X -> Y; A -> X; A -> Y; B -> X; B -> Y"


def study(seed, n=2000, binary=False):
    """The effect is 1. The hidden U is as strong as A."""
    rng = np.random.default_rng(seed)
    a, b, u, e = rng.normal(size=(4, n))
    push = 0.5 * (a + b + u)
    x = 1.0 * (rng.random(n) < expit(push)) if binary else push + rng.normal(size=n)
    return pd.DataFrame({"A": a, "B": b, "U": u, "X": x, "Y": x + 0.7 * (a + b + u) + e})


def test_recorded_answers(reference):
    for case in reference("sensitivity.jsonl"):
        found = pb.sensitivity(
            case["data"], GRAPH, "X", "Y", "A", (1, 2), case["q"], case["alpha"], "parametric", "model"
        )
        for key in "estimate", "robustness_value", "robustness_value_alpha":
            assert getattr(found, key) == pytest.approx(case[key], abs=1e-9)
        expected = pd.DataFrame(case["adjusted"])
        assert found.table[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-9)


def test_the_bias_is_that_of_the_omitted_column():
    data = study(0, 300).assign(B=lambda d: pd.qcut(d["B"], 30, labels=[f"b{i}" for i in range(30)]))
    found = pb.sensitivity(data, GRAPH, "X", "Y", method="parametric")
    long, first = smf.ols("Y ~ X + A + B + U", data).fit(), smf.ols("X ~ A + B + U", data).fit()
    r2_y, r2_x = (fit.tvalues["U"] ** 2 / (fit.tvalues["U"] ** 2 + fit.df_resid) for fit in (long, first))
    assert found.estimate - found.bias_scale * np.sqrt(r2_y * r2_x / (1 - r2_x)) == pytest.approx(long.params["X"])
    assert found.std_error == pytest.approx(smf.ols("Y ~ X + A + B", data).fit(cov_type="HC3").bse["X"])


@pytest.mark.parametrize("binary", [False, True])
def test_the_default_is_estimates_and_its_bound_reaches_the_truth(binary):
    data = study(1, 120_000 if binary else 8000, binary)
    found, fit = pb.sensitivity(data, GRAPH, "X", "Y", "A"), pb.estimate(data, GRAPH, "X", "Y")
    assert (found.estimate, found.std_error) == pytest.approx((fit.values[0], fit.std_error.item()), 5e-3)
    assert found.conf_low > 1.1
    assert found.table["conf_low"][0] < 1 < found.table["conf_high"][0] + 0.1


def test_robust_values_are_near_the_model_based_ones_under_equal_variances():
    data = study(2, 3000).eval("Y = Y - X")
    robust, model = (pb.sensitivity(data, GRAPH, "X", "Y", method="parametric", se=se) for se in ("robust", "model"))
    assert robust.robustness_value == pytest.approx(model.robustness_value)
    assert robust.robustness_value_alpha == pytest.approx(model.robustness_value_alpha, abs=0.002)


def test_the_interval_allows_for_the_benchmarks_noise():
    rows = pd.concat(
        pb.sensitivity(study(i, 500), GRAPH, "X", "Y", "A", 1, method="parametric").table for i in range(200)
    )
    assert (rows["conf_high"] - rows["estimate"]).mean() == pytest.approx(1.96 * rows["estimate"].std(), 0.12)
    assert rows["estimate"].mean() == pytest.approx(1, abs=0.015)


def test_the_e_value_of_a_risk_ratio_of_three():
    data = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [900, 100, 700, 300]}
    for method in "auto", "parametric":
        for contrast in (1, 0), (0, 1):
            options = {"method": method, "contrast": contrast, "weights": "n", "weight_type": "frequency"}
            found = pb.sensitivity(data, "X -> Y", "X", "Y", **options)
            assert found.e_value == pytest.approx(3 + np.sqrt(6))
            assert found.e_value_alpha == pytest.approx(2.44 + np.sqrt(2.44 * 1.44), 0.03)  # 2.44: the ratio's limit


def test_an_impossible_strength_is_said_and_drawn_around():
    with pytest.warns(pb.PybridgeWarning, match="No confounder can be 50 times"):
        found = pb.sensitivity(study(0), GRAPH, "X", "Y", ["A", "B"], (1, 50), method="parametric")
    assert [row["estimate"] is None for row in json.loads(json.dumps(found.to_dict()))["table"]] == [False, True]
    assert "50 x A, B" in repr(found)
    assert found.plot().get_ylabel().endswith("of Y")


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("X -> Y; X <-> Y", {}, "(?s)not identified.*bounds"),
        ("X -> A -> Y; X <-> Y", {}, "No adjustment set"),
        ("X -> A -> Y", {"benchmark": "A"}, "no benchmark"),
        ("X; Y", {}, "no causal path"),
        (GRAPH, {"share": 0}, "share"),
        (GRAPH, {"times": [-1]}, "times"),
        (GRAPH, {"contrast": (1, 0)}, "slope"),
    ],
)
def test_refusals(graph, options, message):
    with pytest.raises(pb.PybridgeError, match=message):
        pb.sensitivity(study(0, 50), graph, "X", "Y", **options)


def test_a_survey_brings_the_errors_of_its_design():
    data = study(0, 600).assign(w=lambda d: 1 + d.index % 3, town=lambda d: d.index % 30, region=lambda d: d.index % 5)
    survey = pb.Survey(data, weights="w", cluster="town", strata="region")
    found = pb.sensitivity(survey, GRAPH, "X", "Y", "A", method="parametric")
    fit = pb.adjust(survey, GRAPH, "X", "Y")
    assert [found.estimate, found.std_error] == pytest.approx([fit.values[0], fit.std_error.iloc[0]])
    assert found.diagnostics["errors"] == fit.diagnostics["errors"]
