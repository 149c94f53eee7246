"""Imputed tables as data. mice itself is the oracle in the R package's test-pooling.R."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pybridge as pb
from pybridge.cli.main import main
from pybridge.inference import rubin

GRAPH = pb.Graph("C -> A -> Y; C -> Y; G -> Y")


def imputations(m=4, n=500, seed=0, dose=False):
    """Y is missing in a third of the rows, and C in others. They are redrawn near their true values."""
    rng = np.random.default_rng(seed)
    c, g = rng.normal(size=n), rng.choice(["u", "v", "w"], n)
    a = c + rng.normal(size=n) if dose else (rng.random(n) < 1 / (1 + np.exp(-c))) * 1
    full = pd.DataFrame({"C": c, "G": g, "A": a, "Y": 10 + a * (1 + (g == "w") / 2) + c + rng.normal(size=n)})
    gaps = {"Y": full.index % 3 == 0, "C": full.index % 5 == 0} | ({"A": full.index % 4 == 0} if dose else {})
    return [full.assign(**{k: full[k] + gap * rng.normal(size=n) for k, gap in gaps.items()}) for _ in range(m)]


def by_hand(values, errors):
    values, errors = np.array(values), np.array(errors)
    return values.mean(0), np.sqrt((errors**2).mean(0) + (1 + 1 / len(values)) * values.var(0, ddof=1))


@pytest.mark.parametrize("options", [{}, {"by": "G"}, {"scale": "ratio"}, {"method": "parametric"}])
def test_terms_and_means_follow_rubins_rules(options):
    tables = imputations()
    fits = [pb.estimate(table, GRAPH, "A", "Y", seed=1, **options) for table in tables]
    pooled = pb.estimate(tables, GRAPH, "A", "Y", seed=1, **options)

    def linear(fit):
        return (np.log(fit.values), fit.std_error / fit.values) if "scale" in options else (fit.values, fit.std_error)

    assert np.allclose(linear(pooled), by_hand(*zip(*map(linear, fits))))
    means = by_hand([fit.means.estimate for fit in fits], [fit.means.std_error for fit in fits])
    assert np.allclose(pooled.means[["estimate", "std_error"]].T, means)
    assert (pooled.means.conf_high - pooled.means.estimate > 1.96 * pooled.means.std_error).all()
    assert json.loads(json.dumps(pooled.to_dict()))["diagnostics"]["imputations"] == 4
    assert "Fraction of missing information" in str(pooled)


def test_equal_tables_give_the_one_tables_answer():
    table = imputations(n=60)[0]
    one, pooled = (pb.estimate(data, GRAPH, "A", "Y", by="G", seed=1) for data in (table, [table] * 3))
    assert np.allclose(one.covariance, pooled.covariance)
    assert np.allclose(pooled.df, np.array(one.df) * (np.array(one.df) + 1) / (np.array(one.df) + 3))
    assert pooled.diagnostics["heterogeneity_p"] == pytest.approx(one.diagnostics["heterogeneity_p"], abs=0.03)
    pd.testing.assert_frame_equal(one.balance, pooled.balance)


def test_the_joint_test_keeps_its_size_and_agrees_with_the_t_test():
    rng = np.random.default_rng(0)
    within, p = np.broadcast_to(np.eye(3), (10, 3, 3)), []
    for _ in range(1000):  # proper imputations with a relative increase in variance of 1/2
        values = rng.normal(size=3) * 1.5**0.5 + rng.normal(size=(10, 3)) * 0.5**0.5
        p.append(rubin.joint_p_value(values, within, 1e6))
    assert 0.03 < np.mean(np.array(p) < 0.05) < 0.07
    one = rubin.pool(values[:4, :1], np.ones((4, 1)), 30.0)
    expected = 2 * stats.t.sf(abs(one.values[0]) / one.variances[0] ** 0.5, one.df[0])
    assert rubin.joint_p_value(values[:4, :1], within[:4, :1, :1], 30.0) == pytest.approx(expected)


def test_the_quartiles_of_an_imputed_column_are_shared():
    tables = imputations()
    pooled = pb.estimate(tables, GRAPH, "A", "Y", by="C")
    assert pooled.terms == pb.estimate(tables[0], GRAPH, "A", "Y", by="C").terms
    assert 0 < pooled.diagnostics["heterogeneity_p"] < 1


def test_curves_of_an_imputed_dose_are_pooled():
    tables = imputations(dose=True)
    curve, *curves = (pb.estimate(data, GRAPH, "A", "Y", at=[0, 1], seed=0).dose_response for data in (tables, *tables))
    expected = by_hand(*([np.interp(curve.index, own.index, own[key]) for own in curves] for key in curve.columns[:2]))
    assert np.allclose(curve[["estimate", "std_error"]].T, expected)
    assert pb.estimate(tables, GRAPH, "A", "Y").means.index[0] == pytest.approx(pd.concat(tables).A.mean())


def test_possible_effects_are_pooled():
    graph = pb.Graph("C -- A; A -> Y; C -> Y", kind="mpdag")
    pooled = pb.joint_ida(imputations(dose=True), graph, "A", "Y", se="bootstrap", draws=20)
    assert np.allclose(pooled.tables["possible_effects"][["A", "std_error_A"]].T, [pooled.values, pooled.std_error])


def test_levels_are_matched_by_name():
    tables = imputations()

    def ordered(levels, name="G"):
        return [*tables[1:], tables[0].assign(**{name: pd.Categorical(tables[0][name], levels)})]

    plain = pb.adjust(tables, GRAPH, "G", "Y")
    assert np.allclose(pb.adjust(ordered(["u", "w", "v"]), GRAPH, "G", "Y").cov, plain.cov)
    with pytest.raises(pb.DataError, match=r"share no term.*contrast"):
        pb.adjust(ordered(["w", "v", "u"]), GRAPH, "G", "Y")
    with pytest.raises(pb.DataError, match="outcome 'A' is not alike"):
        pb.estimate(ordered([1, 0], "A"), GRAPH, "C", "A")
    with pytest.warns(pb.PybridgeWarning, match="Left out.*G: w vs u"):
        assert pb.adjust([*tables[1:], tables[0].replace("w", "v")], GRAPH, "G", "Y").terms == ("G: v vs u",)


def test_one_instrument_keeps_its_test():
    tables, graph = imputations(dose=True), "C -> A -> Y; A <-> Y"
    pooled, one = (pb.instrumental(data, graph, "A", "Y") for data in (tables, tables[0]))
    assert pooled.conf_int().to_numpy()[0] == pytest.approx(pooled.diagnostics["anderson_rubin"][0])
    width = np.diff(pooled.conf_int()).item()
    assert width == pytest.approx(2 * stats.t.ppf(0.975, pooled.df) * pooled.std_error.item(), rel=0.3)
    assert width > np.diff(one.conf_int()).item()


def test_the_proportion_mediated_comes_from_the_pooled_effects():
    tables = [table.assign(M=table.A + np.sin(table.index)).eval("Y = Y + M") for table in imputations()]
    graph = "C -> A -> M -> Y; C -> Y; A -> Y"
    pooled, one = (pb.mediation(data, graph, "A", "Y", "M", seed=0) for data in (tables, tables[0]))
    share, own = (fit.tables["proportion_mediated"].iloc[0] for fit in (pooled, one))
    assert share.estimate == pytest.approx(pooled.estimate["indirect"] / pooled.estimate["total"])
    assert share.conf_high - share.conf_low > own.conf_high - own.conf_low
    assert str(pooled).count("Proportion mediated") == 1


def test_networks_are_pooled():
    network = pb.simulate.random_network(300, seed=0)
    data = pb.simulate.mediator_study(network, seed=0)
    tables = [data.assign(Y=np.where(data.index % 20 == k, 1 - data.Y, data.Y)) for k in range(3)]
    options = {"graph": pb.simulate.MEDIATOR_GRAPH, "allocation": [0.3, 0.6], "seed": 0}
    fits, pooled = (
        [pb.auto_g(t, network, "A", "Y", **options) for t in tables],
        pb.auto_g(tables, network, "A", "Y", **options),
    )
    expected = by_hand([fit.curve.estimate for fit in fits], [fit.curve.std_error for fit in fits])
    assert np.allclose(pooled.curve[["estimate", "std_error"]].T, expected)


def test_files_and_stacked_tables(tmp_path, capsys):
    tables = imputations()
    expected = pb.estimate(tables, GRAPH, "A", "Y", method="parametric").values[0]
    paths = [str(tmp_path / f"{k}.csv") for k in range(4)]
    for table, path in zip(tables, paths):
        table.to_csv(path, index=False)
    stacked = pd.concat([table.assign(Imputation_=k) for k, table in enumerate([tables[0].assign(Y=np.nan), *tables])])
    stacked.to_csv(tmp_path / "long.csv", index=False)
    (graph := tmp_path / "graph.txt").write_text(str(GRAPH))
    question = [str(graph), "-t", "A", "-o", "Y", "--method", "parametric", "--json"]
    for arguments in [paths[0], *question, "--imputations", *paths[1:]], [str(tmp_path / "long.csv"), *question]:
        assert main(["estimate", *arguments]) == 0
        assert json.loads(capsys.readouterr().out)["terms"][0]["estimate"] == pytest.approx(expected)
    assert "imputations" not in pb.adjust(stacked[stacked.Imputation_ == 2], GRAPH, "A", "Y").diagnostics


def test_parts_of_one_table_are_not_taken_for_imputations(tmp_path):
    table = imputations()[0]
    for k, part in enumerate(parts := [table[:250], table[250:]]):
        part.to_parquet(tmp_path / f"{k}.parquet")
        part.to_csv(tmp_path / f"{k}.csv", index=False)
    assert pb.adjust(sorted(tmp_path.glob("*.parquet")), GRAPH, "A", "Y").n == 500
    with pytest.raises(pb.DataError, match="parts of one table"):
        pb.adjust(sorted(tmp_path.glob("*.csv")), GRAPH, "A", "Y")
    with pytest.warns(pb.PybridgeWarning, match="parts of one table"):
        pb.adjust(parts, GRAPH, "A", "Y")


@pytest.mark.parametrize("function", [pb.bounds, pb.sensitivity, pb.total_effects, pb.possible_effects])
def test_other_results_are_refused(function):
    with pytest.raises(pb.DataError, match="4 imputed tables"):
        function(imputations(), GRAPH, "A", "Y")


def test_an_error_names_its_table_and_a_warning_comes_once():
    tables = imputations()
    with pytest.raises(pb.DataError, match="In imputed table 3: Values are missing"):
        pb.adjust([*tables[:2], tables[2].mask(tables[2] == 1)], GRAPH, "A", "Y")
    with pytest.warns(pb.PybridgeWarning) as caught:
        pb.estimate(
            [table.assign(Y=table.Y + 3 * table.C**2) for table in tables], GRAPH, "A", "Y", method="parametric"
        )
    assert len(caught) == 1
