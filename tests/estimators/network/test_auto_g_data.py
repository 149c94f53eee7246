"""Networks and tables as surveys give them, and data that can give no answer."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from network_oracles import fitted
from numpy.testing import assert_allclose
from scipy import sparse

import pybridge as pb
from pybridge.cli.main import main
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.simulate import auto_logistic, random_network

pytestmark = pytest.mark.filterwarnings("ignore::pybridge.PybridgeWarning")
N = 500
TIES = random_network(N, 3, hubs=True, seed=0)
PAIRS = np.transpose(sparse.triu(TIES).nonzero())
DEGREE = TIES.sum(axis=1)


def survey():
    rng = np.random.default_rng(0)
    age, a = rng.normal(40, 8, N), rng.integers(2, size=N)
    field = 0.05 * (age - 40) + 0.8 * a + 0.2 * (TIES @ a) - 0.25 * DEGREE
    y, z = auto_logistic(TIES, field, 0.3, seed=1).astype(int), field + rng.normal(size=N)
    return pd.DataFrame({"age": age, "job": rng.choice(list("abc"), N), "A": a, "Y": y, "Z": z})


DATA = survey()


def run(data=DATA, network=TIES, outcome="Y", covariates=("age", "job"), **keywords):
    return pb.auto_g(data, network, "A", outcome, covariates, **{"allocation": 0.6, "seed": 0, **keywords})


def assert_same(a, b, terms=slice(None)):
    assert (abs(a.estimate - b.estimate) < 0.3 * a.std_error)[terms].all()
    assert_allclose(a.std_error, b.std_error, rtol=0.08)


@pytest.mark.parametrize("neighbors", ["sum", "mean"])
@pytest.mark.parametrize("outcome", ["Y", "Z"])
def test_zeros_scales_and_reference_levels_change_no_contrast(outcome, neighbors):
    moved = DATA.assign(age=DATA.age * 1e-3 + 1e6, Z=DATA.Z + 1000, job=pd.Categorical(DATA.job, list("cab")))
    a, b = (run(data, outcome=outcome, neighbors=neighbors) for data in (DATA, moved))
    assert_same(a, b, slice(1, None))
    assert_allclose(b.estimate["mean"] - a.estimate["mean"], 1000 * (outcome == "Z"), atol=0.005)


@pytest.mark.parametrize("neighbors", ["sum", "mean"])
@pytest.mark.parametrize("outcome", ["Y", "Z"])
def test_coefficients_are_those_of_the_regression(outcome, neighbors):
    own = DATA[["age", "A", outcome]]
    others = (TIES @ own) / (np.maximum(DEGREE, 1)[:, None] if neighbors == "mean" else 1)
    x = own.drop(columns=outcome).assign(intercept=1, **{f"nb({c})": v for c, v in zip(own, others.T)})
    x = x.assign(degree=DEGREE) if neighbors == "sum" else x.assign(isolate=(DEGREE == 0) * 1)
    peer = (sm.Logit(DATA.Y, x).fit(disp=0) if outcome == "Y" else sm.OLS(DATA.Z, x).fit()).params
    ours = fitted(
        run(outcome=outcome, neighbors=neighbors, models={outcome: f"age + nb(age) + A + nb(A) + nb({outcome})"}),
        outcome,
    )
    assert_allclose(list(map(ours, peer.index)), peer, atol=1e-6)


def test_second_levels_are_treated_and_counted():
    labelled = DATA.assign(A=DATA.A.map({0: "control", 1: "drug"}), Y=DATA.Y + 1)
    assert_allclose(run(labelled).estimate, run().estimate)
    flipped = run(DATA.assign(A=pd.Categorical(DATA.A, [1, 0])), allocation=0.4)
    assert abs(flipped.estimate["direct"] + run().estimate["direct"]) < 0.015


@pytest.mark.parametrize("method", ["pseudolikelihood", "coding"])
def test_a_rare_category_that_separates_the_outcome(method):
    isolates = np.flatnonzero(DEGREE == 0)
    rare = DATA.assign(job=DATA.job.mask(DATA.index.isin(np.flatnonzero(DATA.Y)[[3, 9]]), "z"))
    rare.loc[isolates, "Y"] = 1
    e = run(rare, neighbors="mean", method=method)
    assert e.std_error.between(0.005, 0.15).all()
    assert np.isnan(fitted(e, "Y")("isolate"))
    assert "perfectly" in str(e)
    assert_same(e, run(rare.assign(job=pd.Categorical(rare.job, list("zabc"))), neighbors="mean", method=method))


def test_separation_on_a_mediator_gets_firths_estimate():
    """For one binary regressor, that is the log odds ratio after adding a half to each cell."""
    data = DATA.assign(M=DATA.Y, Y=DATA.Y | (DATA.age > 45))
    with pytest.warns(pb.PybridgeWarning, match="Firth"):
        e = pb.auto_g(data, TIES, "A", "Y", graph="A -> M; M -> Y")
    cells = np.log(pd.crosstab(data.M, data.Y).to_numpy() + 0.5)
    row = e.coefficients.query("model == 'Y' and term == 'M'").iloc[0]
    assert_allclose(row.estimate, 2 * cells.trace() - cells.sum(), atol=1e-4)
    assert_allclose(row.std_error, np.sqrt(np.exp(-cells).sum()), rtol=0.05)


def test_a_category_that_no_fitted_unit_has():
    lone = np.argmax(DEGREE == 1) == DATA.index
    data = DATA.assign(job=DATA.job.mask(lone, "z"), Y=DATA.Y.mask(lone))
    e = run(data, missing="drop")
    assert (e.n, e.diagnostics["units_at_average_covariates"]) == (N, 2)
    assert_same(e, run(data.assign(job=pd.Categorical(data.job, list("zabc"))), missing="drop"))


def test_missing_covariates_do_not_push_hubs_out_of_the_average():
    data = DATA.assign(Z=DATA.Z + TIES @ DATA.A)
    gaps = run(data.assign(age=data.age.mask(data.index % 15 == 0)), outcome="Z", missing="drop")
    assert (abs(gaps.estimate - run(data, outcome="Z").estimate) < 1.5 * gaps.std_error).all()


def test_coding_does_not_depend_on_the_order_of_rows():
    a, b = (run(data, PAIRS, method="coding") for data in (DATA, DATA.sample(frac=1, random_state=0)))
    assert_allclose(a.coefficients.estimate, b.coefficients.estimate, atol=1e-7)


def test_thin_data_warn_and_keep_wide_intervals():
    with pytest.warns(pb.PybridgeWarning, match="only 1 units have the rarer treatment"):
        e = run(DATA.assign(A=np.argmax(DEGREE == 3) == DATA.index), outcome="Z")
    assert e.std_error["direct"] > 0.9
    with pytest.warns(pb.PybridgeWarning, match="units with the rarer value"):
        run(DATA.assign(Y=DATA.index % 25 == 0))


def test_the_order_of_rows_does_not_matter():
    assert_same(run(), run(DATA.sample(frac=1, random_state=0), PAIRS))


def test_untidy_nominations_are_counted():
    untidy = [*PAIRS.tolist(), *PAIRS[:7, ::-1].tolist(), *PAIRS[:3].tolist(), [4, 4], [5, 9999], [6, None]]
    with pytest.raises(pb.DataError, match=r"2 of .* not in the table.*9999.*unknown_ties='drop'"):
        run(network=untidy)
    e = run(network=untidy, unknown_ties="drop")
    assert_allclose(e.estimate, run().estimate)
    sizes = {"units": N, "ties": len(PAIRS), "isolates": (DEGREE == 0).sum(), "weighted": 0, "zero_weight": 0}
    assert e.diagnostics["network"] == sizes | {"one_way": len(PAIRS) - 7, "repeated": 3, "self_ties": 1, "unknown": 2}


@pytest.mark.parametrize(
    ("data", "network", "words"),
    [
        (DATA, TIES[:-1], "shape"),
        (DATA, TIES * np.nan, "missing or negative"),
        (DATA, pd.DataFrame({"from": [1]}), "two columns"),
        (DATA, 5, "Pass a networkx graph"),
        (DATA, PAIRS + 1000, "unit="),
        (DATA, [], "has ties"),
        (DATA.set_axis([0, *range(N - 1)]), PAIRS, "several rows"),
        (DATA.assign(A=1), TIES, "two levels"),
        (DATA.assign(A=DATA.age), TIES, "two levels"),
        (DATA.assign(age=np.nan), TIES, "'age' has no values"),
        (DATA.assign(Y=DATA.age > 40), TIES, "covariates alone"),
        (DATA.assign(Y=0), TIES, "every unit"),
        (DATA.assign(age=DATA.age.mask(DATA.index == 70, np.inf)), TIES, "infinite"),
        (DATA.assign(age=DATA.A), TIES, "cannot be told apart"),
        (DATA.assign(Y=DATA.Y | DATA.A), TIES, "Separation.*'A'"),
        (DATA.assign(Y=DATA.A), TIES, "Separation|told apart"),
        (DATA.assign(job=DATA.index.map("job {}".format)), TIES, "too few"),
    ],
)
def test_bad_data(data, network, words):
    with pytest.raises(pb.DataError, match=words):
        run(data, network, unknown_ties="drop")


def test_a_column_of_names_is_refused_before_it_is_expanded():
    data = {"A": [0, 1] * 1250, "Y": np.arange(2500), "name": [f"unit {i}" for i in range(2500)]}
    with pytest.raises(pb.DataError, match="'name' has 2,500 levels"):
        pb.auto_g(data, [(0, 1)], "A", "Y", "name")


def test_a_normal_block_that_is_not_positive_definite():
    ties = sparse.block_diag([random_network(400, 2, seed=0), np.ones((12, 12)) - np.eye(12)], "csr")
    rng = np.random.default_rng(0)
    y = np.linalg.solve(np.eye(412) - 0.4 * ties.toarray(), rng.normal(size=412) * (np.arange(412) < 400))
    with pytest.raises(pb.DataError, match="not positive definite"):
        pb.auto_g({"A": rng.integers(2, size=412), "Y": y}, ties, "A", "Y")


def test_a_chain_that_does_not_mix():
    rng = np.random.default_rng(0)
    villages = sparse.kron(sparse.eye_array(20), np.ones((25, 25)) - np.eye(25))
    y = np.repeat(np.arange(20) % 2, 25) ^ (rng.random(500) < 0.02)
    with pytest.raises(pb.DataError, match="does not mix"):
        pb.auto_g({"A": rng.integers(2, size=500), "Y": y}, villages, "A", "Y", graph="A -> Y; Y -- nb(Y)")


def test_missing_values_are_neither_zeros_nor_absent_ties():
    gaps = DATA.astype({"A": "Int64", "Y": "boolean"})
    for column, rows in ("age", [1, 2]), ("A", [30]), ("Y", [40, 41, 42]):
        gaps.loc[rows, column] = None
    with pytest.raises(pb.DataError, match="1 in 'A', 3 in 'Y', 2 in 'age'"):
        run(gaps)
    plain = {"covariates": "age", "missing": "drop", "models": "Y ~ age + nb(age) + A + nb(A) + nb(Y)"}
    e = run(gaps, **plain)

    own = gaps[["age", "A", "Y"]].astype(float)
    x = own.assign(intercept=1, degree=DEGREE, **{f"nb({c})": TIES @ own[c].to_numpy() for c in own})
    complete = x.dropna()
    peer = sm.Logit(complete.Y, complete.drop(columns="Y")).fit(disp=0).params
    assert_allclose(list(map(fitted(e, "Y"), peer.index)), peer, atol=1e-6)
    assert e.diagnostics["units_fitted"] == {"Y": len(complete)}
    assert e.n == e.diagnostics["units_averaged"] == N
    assert e.diagnostics["units_at_average_covariates"] == N - len(x[["age", "nb(age)"]].dropna())
    assert "drawn from like units" in str(e)
    assert_same(e, run(gaps.assign(age=gaps.age + 500), **plain))


def test_a_far_allocation_warns():
    with warnings.catch_warnings(action="error"):
        run(allocation=1)
    with pytest.warns(pb.PybridgeWarning, match="allocation 1 lies far outside"):
        e = run(DATA.assign(A=DATA.A * (DATA.index % 5 == 0)), allocation=1)
    assert "far outside" in str(e)


@pytest.mark.parametrize(("units", "published"), [(400, 159), (800, 309), (1000, 384), (2000, 763)])
def test_coding_sets_are_independent_and_as_large_as_the_papers(units, published):
    ties = random_network(units, seed=units)
    assert (ties.sum(axis=1) == 3).all()
    chosen = Network(ties).independent_set(np.ones(units, bool))
    assert chosen.sum() >= published
    assert ((ties @ chosen > 0) != chosen).all()


@pytest.mark.parametrize(
    ("name", "question", "handled"),
    [
        ("korean_family_planning", "club_member adopted age sons education", (2161, 98, 3)),
        ("medical_innovation", "detail_contact adopted_by_month_6 journals professional_age", (240, 6, 0)),
    ],
)
def test_surveys_from_python_and_the_command_line(shared, capsys, name, question, handled):
    folder, (a, y, *covariates) = shared / "data" / name, question.split()
    units, edges, beyond = (pd.read_csv(folder / f"{part}.csv") for part in ("units", "edges", "edges_to_unsurveyed"))
    options = {"unit": "id", "missing": "drop", "allocation": 0.5, "seed": 1}
    e = pb.auto_g(units, pd.concat([edges, beyond]), a, y, covariates, unknown_ties="drop", **options)
    assert tuple(e.diagnostics["network"][key] for key in ("ties", "isolates", "self_ties")) == handled
    assert e.std_error.between(0.01, 0.5).all()
    assert_same(
        e, pb.auto_g(units.assign(**{covariates[0]: units[covariates[0]] - 35}), edges, a, y, covariates, **options)
    )

    command = ["auto-g", str(folder / "units.csv"), str(folder / "edges.csv"), "--unit", "id", "-t", a, "-o", y]
    command += [f"-c{name}" for name in covariates]
    assert main(command) == 2
    assert "missing" in capsys.readouterr().err
    assert main([*command, "--missing", "drop", "--allocation", "0.5", "--seed", "1", "--json"]) == 0
    assert_allclose([row["estimate"] for row in json.loads(capsys.readouterr().out)["terms"]], e.estimate)


def test_command_line_with_a_graph_and_a_curve(tmp_path, capsys):
    DATA.to_csv(tmp_path / "units.csv", index_label="id")
    pd.DataFrame(PAIRS, columns=["from", "to"]).to_csv(tmp_path / "edges.csv", index=False)
    command = f"auto-g {tmp_path}/units.csv {tmp_path}/edges.csv --unit id -t A -o Y --graph {tmp_path}/g.txt".split()
    (tmp_path / "g.txt").write_text("A -> Y\nnb(A) -> Y\nY -- nb(Y)\n")
    assert main([*command, "--allocation", "0.25", "--allocation", "0.75"]) == 0
    assert "spillover at 0.75" in capsys.readouterr().out
    (tmp_path / "g.txt").write_text("A -> Y; A <-> Y")
    assert main(command) == 1
    assert "hedge" in capsys.readouterr().out


def test_chances_of_each_unit_are_matched_by_id():
    data = DATA.assign(p=np.where(DEGREE > 3, 0.9, 0.2), id=np.arange(N)).sample(frac=1, random_state=0)
    data = data.reset_index(drop=True)
    right, by_id = run(data, PAIRS, unit="id", allocation="p").estimate, data.set_index("id").p.sort_index()
    from_r = {"(named vector)": {str(name): chance for name, chance in by_id.items()}}
    for allocation in by_id, from_r, data.p.to_numpy():
        assert_allclose(run(data, PAIRS, unit="id", allocation=allocation).estimate, right)
    with pytest.raises(pb.DataError, match="not clearly the units' ids"):
        run(data, PAIRS, unit="id", allocation=data.p)
