import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import covered, exact_rows, random_arrows, random_query
from scipy.special import expit

import pybridge as pb

FRONT_DOOR = pb.Graph("X -> M -> Y; X <-> Y")
NAPKIN = pb.Graph("W -> Z -> X -> Y; W <-> X; W <-> Y")
BACK_DOOR = pb.Graph("C -> A; C -> Y; A -> Y")
FRONT_DOOR_ROWS = exact_rows("U", X=".2 + .6*U", M=".1 + .7*X", Y=".1 + .4*M + .4*U")
NAPKIN_ROWS = exact_rows("UV", W=".05 + .45*U + .45*V", Z=".1 + .8*W", X=".05 + .3*Z + .6*U", Y=".05 + .3*X + .6*V")

parametric = partial(pb.estimate, method="parametric")
pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")


def coin(rng, log_odds):
    return (rng.random(np.shape(log_odds)) < expit(log_odds)).astype(int)


def test_known_discrete_models():
    fit = parametric(FRONT_DOOR_ROWS, FRONT_DOOR, "X", "Y", weights="p")
    assert (fit.method, fit.estimate.to_dict()) == ("cell frequencies", {"X: 1 vs 0": pytest.approx(0.28)})
    assert fit.means["estimate"].to_dict() == pytest.approx({0: 0.34, 1: 0.62})
    assert_allclose(parametric(NAPKIN_ROWS, NAPKIN, "X", "Y", weights="p").estimate, 0.30)
    for scale, value in ("ratio", 0.62 / 0.34), ("odds_ratio", 0.62 / 0.38 / (0.34 / 0.66)):
        assert_allclose(parametric(FRONT_DOOR_ROWS, FRONT_DOOR, "X", "Y", scale=scale, weights="p").estimate, value)


def test_the_formula_does_not_collapse_to_a_conditional():
    rows = exact_rows("UV", A=".1 + .4*U + .4*V", B=".2 + .6*A", C=".1 + .2*B + .6*U", D=".1 + .3*C + .5*V")
    found = pb.distribution(rows, "A -> B; B -> C; C -> D; A <-> C; A <-> D", {"C": 1}, "D", weights="p")
    assert found.to_dict() == pytest.approx({0: 0.35, 1: 0.65})


def test_treatments_in_sequence():
    rows = exact_rows(A=".5", L=".2 + .6*A", B=".3 + .4*L", Y=".1 + .2*A + .3*L + .3*B")
    graph = "A -> L; L -> B; A -> Y; L -> Y; B -> Y"
    assert pb.distribution(rows, graph, {"A": 1, "B": 1}, "Y", weights="p")[1] == pytest.approx(0.84)
    contrast = {"B": 1, "A": 1}, {"A": 0, "B": 0}
    for models in None, {"Y": "A * L * B"}:
        counts = rows.assign(p=rows.p * 1000)
        fit = parametric(counts, graph, ["A", "B"], "Y", contrast, models=models, weights="p", weight_type="frequency")
        assert fit.means["estimate"].to_dict() == pytest.approx({(1, 1): 0.84, (0, 0): 0.16})


def test_an_outcome_upstream_of_the_treatment():
    rows = exact_rows(P=".3", Q=".5", K=".1 + .4*P + .4*Q")
    assert pb.distribution(rows, "P -> K; Q -> K", {"K": 1}, "P", weights="p")[1] == pytest.approx(0.3)
    for data in rows, rows.assign(P=np.arange(8.0)):
        assert parametric(data, "P -> K; Q -> K", "K", "P", weights="p").estimate.to_dict() == {"K: 1 vs 0": 0}


def test_positivity_names_the_cell_unless_its_weight_is_zero():
    rows = exact_rows(C=".5", A=".5*C", Y=".1 + .2*A + .4*C")
    with pytest.raises(pb.DataError, match="rows with A = 1, C = 0,"):
        pb.distribution(rows, BACK_DOOR, {"A": 1}, "Y", weights="p")
    assert pb.distribution(rows, BACK_DOOR, {"A": 0}, "Y", weights="p")[1] == pytest.approx(0.3)
    assert pb.distribution(rows, BACK_DOOR, {"A": 1}, "Y", {"C": 1}, weights="p")[1] == pytest.approx(0.7)
    rows = exact_rows(A=".5", M=".5*A", Y=".1 + .2*A + .4*M")
    assert pb.distribution(rows, "A -> M -> Y; A -> Y", {"A": 0}, "Y", weights="p")[1] == pytest.approx(0.1)
    with pytest.raises(pb.DataError, match="A = 2"):
        pb.distribution(rows, "A -> Y", {"A": 2}, "Y", weights="p")
    with pytest.raises(pb.DataError, match=r"rows with .*X = 1, Z = 0"):
        pb.distribution(NAPKIN_ROWS.query("not (X == 1 and Z == 0)"), NAPKIN, {"X": 1}, "Y", weights="p")


def test_many_confounders_need_no_joint_table():
    rng = np.random.default_rng(1)
    profile = rng.integers(5, size=4000)
    data = pd.DataFrame(rng.integers(2, size=(5, 80))[profile]).add_prefix("C")
    data = data.assign(A=coin(rng, profile - 2), Y=coin(rng, 1 - profile))
    graph = pb.Graph("A -> Y", directed=[(f"C{i}", v) for i in range(80) for v in "AY"])
    expected = data[data.A == 1].groupby(profile[data.A == 1]).Y.mean() @ np.bincount(profile) / 4000
    assert pb.distribution(data, graph, {"A": 1}, "Y")[1] == pytest.approx(expected)


def test_a_contraction_past_the_limit_is_refused_with_its_size():
    graph = pb.Graph("A <-> Y", directed=[edge for i in range(40) for edge in (("A", f"M{i}"), (f"M{i}", "Y"))])
    data = pd.DataFrame(np.random.default_rng(2).integers(2, size=(100, 42)), columns=graph.nodes)
    with pytest.raises(pb.DataError, match=r"[0-9,]{17} cells"):
        pb.distribution(data, graph, {"A": 1}, "Y")


def test_linear_closed_form_is_exact_on_random_graphs():
    rng, confounded = np.random.default_rng(3), 0
    for _ in range(150):
        order, arrows = random_arrows(rng, 7, 0.4)
        hidden = [f"U{i}" for i in range(4)]
        arrows += [(u, v) for u in hidden for v in rng.choice(order, 2, replace=False)]
        model = pb.simulate.linear_model(pb.Graph(nodes=order, directed=arrows, hidden=hidden), seed=rng)
        treatment, _, _ = random_query(rng, order[:-1], 2)
        if pb.identify(model.graph, treatment, order[-1]):
            fit = parametric(pb.Covariance(model.covariance(), n=1000), model.graph, treatment, order[-1])
            confounded += fit.method == "the linear closed form"
            assert_allclose(fit.estimate, model.effect(treatment, order[-1]), atol=1e-8)
    assert confounded > 20


@pytest.mark.parametrize(("graph", "rows", "truth"), [(FRONT_DOOR, FRONT_DOOR_ROWS, 0.28), (NAPKIN, NAPKIN_ROWS, 0.3)])
def test_discrete_intervals_cover(graph, rows, truth):
    samples = (rows.assign(p=counts) for counts in np.random.default_rng(4).multinomial(3000, rows.p, 1000))
    fits = [parametric(data, graph, "X", "Y", weights="p", weight_type="frequency") for data in samples]
    assert 0.93 <= covered(fits, truth) <= 0.97


@pytest.mark.parametrize("text", ["U -> X -> M -> Y; U -> Y; V", "W -> Z -> X -> Y; U -> W; U -> X; V -> W; V -> Y"])
def test_linear_intervals_cover(text):
    model = pb.simulate.linear_model(pb.Graph(text, hidden=["U", "V"]), "t", seed=5)
    fits = [parametric(model.sample(500, seed=seed), model.graph, "X", "Y") for seed in range(1000)]
    assert fits[0].method == "the linear closed form"
    assert 0.93 <= covered(fits, model.effect("X", "Y").item()) <= 0.97
    for se in "model", "bootstrap":
        other = parametric(model.sample(500, seed=0), model.graph, "X", "Y", se=se, seed=1, draws=300)
        assert_allclose(other.std_error, fits[0].std_error, rtol=0.25)
        assert_allclose(other.means["std_error"], fits[0].means["std_error"], rtol=0.25)


def mixed_front_door(rng, n, x=None):
    u = rng.integers(2, size=n)
    x = coin(rng, 2 * u - 1) if x is None else np.full(n, x)
    m = x + rng.normal(size=n)
    return pd.DataFrame({"X": x, "M": m, "Y": 0.7 * m + 2 * u + rng.normal(size=n)})


def test_mixed_front_door_intervals_cover():
    rng = np.random.default_rng(6)
    fits = [parametric(mixed_front_door(rng, 500), FRONT_DOOR, "X", "Y") for _ in range(1000)]
    assert 0.93 <= covered(fits, 0.7) <= 0.97
    assert set(fits[0].diagnostics["models"]) == {"M", "Y"}


def over_time(rng, n, periods, treated=None):
    data, state, dose = {}, 0, 0
    for t in range(periods):
        data[f"L{t}"] = state = 0.5 * state - dose + rng.normal(size=n)
        data[f"A{t}"] = dose = coin(rng, state) if treated is None else np.full(n, treated)
    return pd.DataFrame({**data, "Y": coin(rng, state + 0.5 * dose)})


@pytest.mark.parametrize("periods", [2, 6])
def test_the_g_formula_over_time_by_quadrature_and_by_simulation(periods):
    rng, last = np.random.default_rng(7), periods - 1
    steps = "; ".join(f"L{t} -> A{t} -> L{t + 1}; L{t} -> L{t + 1}" for t in range(last))
    graph = pb.Graph(f"{steps}; L{last} -> A{last} -> Y; L{last} -> Y")
    doses = [f"A{t}" for t in range(periods)]
    data, contrast = over_time(rng, 2000, periods), (dict.fromkeys(doses, 1), dict.fromkeys(doses, 0))
    fit = parametric(data, graph, doses, "Y", contrast, seed=1)
    truth = [over_time(rng, 400_000, periods, dose).Y.mean() for dose in (0, 1)]
    assert (np.abs(fit.means["estimate"] - truth) < 3 * fit.means["std_error"]).all()
    assert ("monte_carlo_error" in fit.diagnostics) == (periods == 6)
    assert fit.diagnostics.get("monte_carlo_error", 0) <= 0.1
    assert parametric(data, graph, doses, "Y", contrast, seed=1).estimate.equals(fit.estimate)


@pytest.mark.parametrize(
    ("graph", "keywords"),
    [
        ("C -> A -> M -> Y; C -> Y; K -> M; A -> K -> Y", {}),
        ("C -> A -> M -> Y; A <-> Y; C -> M", {"models": {"Y": "M * A + I(M**2) + C"}, "scale": "odds_ratio"}),
        ("kind: chain; C -> A -> K -- B; K -> Y; B -> Y; C -> Y", {"given": {"B": 1}}),
        ("C -> A -> M -> Y; C -> Y; B -> Y", {"given": {"B": 1}, "scale": "ratio"}),
        ("C -> A -> M -> Y; A -> Y; Y -> D", {"given": {"D": 0.5}}),
    ],
)
def test_delta_method_errors_match_numerical_influence(graph, keywords):
    """Leaving out a group moves the estimate by about its derivative in that weight, over the others' share."""
    rng, n, groups = np.random.default_rng(8), 1200, 12
    data = pd.DataFrame({"C": rng.normal(size=n), "K": rng.choice(list("abc"), n), "B": rng.integers(2, size=n)})
    data["A"] = coin(rng, data.C)
    data["M"] = data.A + rng.normal(size=n)
    data["Y"] = coin(rng, data.M - data.C)
    data = data.assign(D=data.Y + rng.normal(size=n), group=np.arange(n) % groups)

    def fit(weights, **more):
        return parametric(data.assign(w=weights), graph, "A", "Y", weights="w", **keywords, **more)

    whole = fit(1.0, cluster="group")
    slopes = [(fit(1 + 1e-4 * (data.group == g)).estimate - whole.estimate).item() / 1e-4 for g in range(groups)]
    assert whole.std_error.item() == pytest.approx(np.linalg.norm(slopes) * groups / (groups - 1), rel=0.08)


def test_a_binary_outcome_is_not_fitted_by_least_squares():
    rng = np.random.default_rng(9)
    c = rng.normal(size=100_000)
    a = coin(rng, 2.5 * c - 2)
    data = {"C": c, "A": a, "Y": coin(rng, -3 + a + 2 * c)}
    with pytest.warns(pb.PybridgeWarning, match="Poor overlap"):
        fit = parametric(data, BACK_DOOR, "A", "Y")
    assert fit.estimate.item() == pytest.approx(0.095, abs=0.008)
    assert "Y ~ A + C (logistic)" in str(fit)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parametric({**data, "A": coin(rng, 0.5 * c)}, BACK_DOOR, "A", "Y")


def test_equation_7_on_mixed_data():
    graph = pb.Graph(
        "kind: segregated; M1 -- M2; C1 -> A1; C1 -> M1; C1 -> Y1; A1 -> M1; A1 -> M2; A1 -> Y2; M1 -> Y1; A1 <-> Y1\n"
        "C2 -> A2; C2 -> M2; C2 -> Y2; A2 -> M2; A2 -> M1; A2 -> Y1; M2 -> Y2; A2 <-> Y2"
    )

    def draw(n, treated=None):
        rng = np.random.default_rng(10)
        c, u = rng.normal(size=(2, n)), rng.integers(2, size=(2, n))
        a = coin(rng, 0.2 * c + 2 * u - 1) * (treated is None) + (treated or 0)
        field = a - 0.5 * a[::-1] + c
        odds = np.exp([0 * field[0], field[0], field[1], field.sum(axis=0) + 1])
        cell = ((odds / odds.sum(axis=0)).cumsum(axis=0) < rng.random(n)).sum(axis=0)
        m = np.array([cell % 2, cell // 2])
        y = 2 * m + 0.5 * a[::-1] + c + 2 * u + rng.normal(size=(2, n))
        return {f"{name}{i + 1}": lines[i] for name, lines in zip("CAMY", (c, a, m, y)) for i in (0, 1)}

    fit = parametric(draw(30_000), graph, ["A1", "A2"], "Y2", ({"A1": 1, "A2": 1}, {"A1": 0, "A2": 0}))
    truth = draw(300_000, 1)["Y2"].mean() - draw(300_000, 0)["Y2"].mean()
    assert abs(fit.estimate.item() - truth) < 3 * fit.std_error.item() < 0.08


def test_nhefs():
    from causaldata import nhefs_complete

    data = nhefs_complete.load_pandas().data
    covariates = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    graph = pb.Graph("qsmk -> wt82_71", directed=[(c, v) for c in covariates for v in ("qsmk", "wt82_71")])
    assert parametric(data, graph, "qsmk", "wt82_71").estimate.item() == pytest.approx(3.38, abs=0.005)
    squares = [f"I({name}^2)" for name in ("age", "smokeintensity", "smokeyrs", "wt71")]
    model = " + ".join(["wt82_71 ~ qsmk", *covariates, *squares, "qsmk:smokeintensity"])
    assert parametric(data, graph, "qsmk", "wt82_71", models=model).estimate.item() == pytest.approx(3.52, abs=0.005)


@pytest.fixture
def trial():
    rng, n = np.random.default_rng(11), 3000
    data = pd.DataFrame({"C": rng.normal(size=n), "sex": rng.choice(["F", "M"], n), "dose": rng.uniform(0, 4, n)})
    data["arm"] = pd.Categorical(rng.choice(["placebo", "low", "high"], n), ["placebo", "low", "high"])
    data["Y"] = data.arm.cat.codes**2 * (1 + (data.sex == "M")) + data.dose**2 + data.C + rng.normal(size=n)
    return data, pb.Graph("arm -> Y; sex -> Y; C -> Y; dose -> Y")


def test_levels_contrasts_and_means_match_standardisation(trial):
    data, graph = trial
    for models, formula in (
        (None, "arm + sex + C + dose"),
        ({"Y": "arm * sex + poly(dose, 2) + C"}, "arm * sex + dose + I(dose**2) + C"),
    ):
        regression = smf.ols(f"Y ~ {formula}", data).fit()
        means = {level: regression.predict(data.assign(arm=level)).mean() for level in ("placebo", "low", "high")}
        fit = parametric(data, graph, "arm", "Y", models=models)
        assert list(fit.estimate.index) == ["arm: low vs placebo", "arm: high vs placebo"]
        assert fit.means["estimate"].to_dict() == pytest.approx(means)
        chosen = parametric(data, graph, "arm", "Y", ("high", "low"), scale="ratio", models=models)
        assert chosen.estimate.to_dict() == {"arm: high vs low": pytest.approx(means["high"] / means["low"])}


def test_g_regression_and_the_factor_models_agree_on_errors(trial):
    linear, general = (parametric(*trial, "arm", "Y", models=m) for m in (None, {"Y": "arm + sex + C + dose"}))
    assert (linear.method, general.method) == ("G-regression", "a generalised linear model per factor")
    assert_allclose(general.cov, linear.cov, rtol=1e-6)
    assert_allclose(general.means, linear.means, rtol=1e-3)


@pytest.mark.parametrize("name", ["Sepal.Length", "class", "I", "`dose in mg`", "größe"])
def test_any_name_works_in_a_model(trial, name):
    data, graph = trial
    model = "arm + as.factor(sex) + C + {0} + I({0}^2) + ifelse({0} > 2, 1, 0)"
    expected = parametric(data, graph, "arm", "Y", models={"Y": model.format("dose")})
    graph = pb.Graph("arm -> Y; sex -> Y; C -> Y", directed=[(name.strip("`"), "Y")])
    fit = parametric(
        data.rename(columns={"dose": name.strip("`")}), graph, "arm", "Y", models={"Y": model.format(name)}
    )
    assert_allclose(fit.estimate, expected.estimate)
    assert fit.diagnostics["warnings"] == expected.diagnostics["warnings"]


@pytest.mark.parametrize(
    ("in_r", "in_python"),
    [
        ("I((C > 0) + (C > 1))", "I(1 * (C > 0) + 1 * (C > 1))"),
        ("I(C > 0 & sex == 'F' | !dose < 3)", "I((C > 0) & (sex == 'F') | (dose >= 3))"),
        ("I(dose %% 2) + I(sex %in% c('F', 'x') & C != 0)", "I(dose % 2) + sex"),
        ("(C + dose)^2 + I(-C^2) + as.numeric(C > 1)", "C * dose + I(C**2) + I(C > 1)"),
    ],
)
def test_rs_operators_keep_their_meaning(trial, in_r, in_python):
    expected = smf.ols(f"Y ~ arm + {in_python}", trial[0]).fit().params.filter(like="arm")
    assert_allclose(parametric(*trial, "arm", "Y", models=f"Y ~ arm + {in_r}").estimate, expected)


def test_a_continuous_treatment(trial):
    models = {"Y": "arm * sex + dose + I(dose**2) + C"}
    assert parametric(*trial, "dose", "Y", models=models).estimate["dose"] == pytest.approx(4, abs=0.1)
    assert parametric(*trial, "dose", "Y", (3, 0.5), models=models).estimate.item() == pytest.approx(8.75, abs=0.15)
    slope = pb.g_regression(*trial, "dose", "Y")
    assert_allclose(parametric(*trial, "dose", "Y").tidy().iloc[:, 1:], slope.tidy().iloc[:, 1:])
    with pytest.warns(pb.PybridgeWarning, match="outside the observed range"):
        assert_allclose(parametric(*trial, "dose", "Y", (10, 0)).estimate, 10 * slope.estimate)


def test_the_effect_can_differ_between_subgroups_by_default(trial):
    for sex, truth in ("F", [1, 4]), ("M", [2, 8]):
        assert_allclose(parametric(*trial, "arm", "Y", given={"sex": sex}).estimate, truth, atol=0.25)


def test_a_continuous_subgroup_shifts_what_depends_on_it():
    rng = np.random.default_rng(12)
    z, a = rng.normal(size=20_000), rng.integers(2, size=20_000)
    c = z + rng.normal(size=20_000)
    data = {"Z": z, "C": c, "A": a, "Y": a * c + rng.normal(size=20_000)}
    fit = parametric(data, "Z -> C -> Y; A -> Y", "A", "Y", given={"Z": 1.5}, models={"Y": "A * C"})
    assert fit.estimate.item() == pytest.approx(1.5, abs=0.08)


def test_shifted_and_rescaled_columns():
    data = mixed_front_door(np.random.default_rng(13), 500)
    plain = parametric(data, FRONT_DOOR, "X", "Y").tidy().iloc[:, 1:3]
    moved = parametric(data.assign(M=data.M + 1e9, Y=data.Y * 1e-9, X=data.X * 5 + 1), FRONT_DOOR, "X", "Y")
    assert_allclose(moved.tidy().iloc[:, 1:3] * 1e9, plain, rtol=1e-5)


@pytest.mark.parametrize(
    ("treatment", "outcome", "keywords", "message"),
    [
        ("arm", "Y", {"models": {"Y": "arm + age"}}, "may use"),
        ("arm", "Y", {"models": {"y": "arm"}}, "Did you mean 'Y'"),
        ("arm", "Y", {"models": "log(Y) ~ arm"}, "no factor"),
        ("arm", "Y", {"models": {"Y": "arm + I(dose - dose.mean())"}}, "other rows"),
        ("arm", "Y", {"contrast": ("high",)}, "pair"),
        ("arm", "Y", {"contrast": ("highest", "low")}, "levels in the data"),
        ("arm", "Y", {"scale": "odds_ratio"}, "two levels"),
        ("arm", "Y", {"given": "sex"}, "a value for each"),
        ("dose", "Y", {"scale": "ratio"}, "contrast"),
        (["arm", "dose"], "Y", {"contrast": (1, 0)}, "two dicts"),
        ("dose", "arm", {}, "distribution"),
    ],
)
def test_refusals(trial, treatment, outcome, keywords, message):
    with pytest.raises(pb.PybridgeError, match=message):
        parametric(*trial, treatment, outcome, **keywords)


def test_a_quotient_of_sums_on_mixed_data_is_refused_by_name():
    with pytest.raises(pb.QueryError, match="quotient of sums"):
        parametric(NAPKIN_ROWS.assign(W=np.arange(16.0)), NAPKIN, "X", "Y")


def test_a_treatment_that_the_confounders_determine_is_refused(trial):
    data, graph = trial[0], "sex -> arm -> Y; sex -> Y; C -> arm; C -> Y"
    with pytest.raises(pb.DataError, match="collinear"):
        parametric(data.assign(sex=data.arm == "low", Y=data.Y > 5), graph, "arm", "Y")


def test_causes_of_the_outcome_alone_cannot_make_positivity_fail():
    rng = np.random.default_rng(14)
    data = pd.DataFrame(rng.integers(2, size=(500, 12)), columns=["A", "Y", *"CDEFGHIJKL"])
    fit = parametric(data, pb.Graph(directed=[(name, "Y") for name in data if name != "Y"]), "A", "Y")
    assert_allclose(fit.means["estimate"], data.groupby("A")["Y"].mean())


def test_powers_of_a_column_far_from_zero_are_kept_or_refused():
    rng = np.random.default_rng(15)
    t = rng.integers(-5, 6, 2000).astype(float)
    a = coin(rng, t**3 / 27 - t)
    data = pd.DataFrame({"C": t, "A": a, "Y": a + t**3 / 27 + rng.normal(size=2000)})

    def fit(shift):
        return parametric(data.assign(C=t + shift), BACK_DOOR, "A", "Y", models="Y ~ A + C + I(C**2) + I(C**3)").tidy()

    assert_allclose(fit(2015).iloc[:, 1:3], fit(0).iloc[:, 1:3], rtol=1e-6)
    for shift in 1e6, 2e7, 1e9:
        with pytest.raises(pb.DataError, match="far from zero"):
            fit(shift)


@pytest.mark.parametrize("estimator", [pb.estimate, parametric, pb.g_regression])
def test_intervals_for_a_rare_level_cover(estimator):
    rng, arm = np.random.default_rng(16), ["a"] * 250 + ["b"] * 247 + ["c"] * 3
    fits = [estimator({"A": arm, "Y": rng.normal(size=500)}, "A -> Y", "A", "Y") for _ in range(300)]
    assert 0.92 <= covered(fits, 0) <= 0.97
    with pytest.warns(pb.PybridgeWarning, match="no standard error for 'A: c vs a'"):
        fit = estimator({"A": arm[:-2], "Y": rng.normal(size=498)}, "A -> Y", "A", "Y")
    assert fit.std_error.isna().tolist() == [False, True]


def test_a_subgroup_in_one_cluster_has_no_error(trial):
    data, graph = trial
    fit = parametric(
        data.assign(site=np.where(data.sex == "F", -1, data.index % 40)),
        graph,
        "arm",
        "Y",
        given={"sex": "F"},
        cluster="site",
    )
    assert fit.std_error.isna().all()


def test_intervals_cover_with_one_treated_row_in_each_stratum():
    rng, rows = np.random.default_rng(17), np.arange(800)
    data = pd.DataFrame({"C": rows // 8, "A": rows % 8 == 0})
    fits = [parametric(data.assign(Y=rng.random(800) < 0.3), BACK_DOOR, "A", "Y", discrete="C") for _ in range(200)]
    assert covered(fits, 0) >= 0.93


def test_an_extreme_given_value_is_refused_or_flagged():
    rng = np.random.default_rng(18)
    a, y = rng.integers(2, size=2000), rng.normal(size=2000)
    data = {"A": a, "Y": y, "S": y + 3 * a + 0.3 * rng.normal(size=2000)}
    assert parametric(data, "A -> S; Y -> S", "A", "Y", given={"S": 1.5}).estimate.item() == pytest.approx(
        -2.75, abs=0.1
    )
    with pytest.raises(pb.DataError, match="hardly any rows"):
        parametric(data, "A -> S; Y -> S", "A", "Y", given={"S": 4})
    with pytest.warns(pb.PybridgeWarning, match="S = 100 lies outside"):
        parametric(data, "A -> Y; S -> Y", "A", "Y", given={"S": 100})


def test_distribution_lists_levels_of_probability_zero_but_not_nan():
    data = pd.DataFrame({"A": [1, 1, 1, 0], "Y": pd.Categorical(list("xyzx"), list("zyxw")), "p": [1, 3, 0, 1]})
    assert pb.distribution(data, "A -> Y", {"A": 1}, "Y", weights="p").round(12).to_dict() == {
        "z": 0,
        "y": 0.75,
        "x": 0.25,
        "w": 0,
    }
    for last, message in (np.nan, "missing"), (np.inf, "infinite"):
        column = pd.arrays.ArrowExtensionArray(pa.array([0, 1, 1, last]))
        with pytest.raises(pb.DataError, match=message):
            pb.distribution(data.assign(Y=column), "A -> Y", {"A": 1}, "Y")


def test_a_column_may_have_two_roles_and_an_unused_one_may_be_empty():
    rng = np.random.default_rng(19)
    data = pd.DataFrame({"C": rng.integers(1, 3, 200), "A": rng.normal(size=200), "Y": rng.normal(size=200), "Q": None})
    expected = parametric(data.assign(w=data.C * 1e200), BACK_DOOR, "A", "Y", weights="w").tidy()
    assert_allclose(parametric(data, BACK_DOOR, "A", "Y", weights="C").tidy().iloc[:, 1:], expected.iloc[:, 1:])
    assert parametric(data, "A -> Y; Q", ["Q", "A"], "Y").estimate["Q"] == 0
