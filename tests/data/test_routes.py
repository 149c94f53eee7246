"""A column means the same, whatever brought it."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from r_support import r  # noqa: F401

import pybridge as pb
from pybridge.data.sample import RowOptions, Sample
from pybridge.io.opening import open_source

GRAPH = "C -> A -> Y; C -> Y"


def drawn(seed, n=120):
    """A table as people keep it, and the levels and values that each of its columns means."""
    rng = np.random.default_rng(seed)
    table, truth = {}, {}

    def gaps():
        return rng.random(n) < 0.08

    x, gap = rng.normal(size=n).round(3), gaps()
    table["x"], truth["x"] = np.where(gap, np.nan, x), ((), np.where(gap, np.nan, x))
    k, gap = rng.integers(0, 7, n), gaps()
    table["coded"], truth["coded"] = np.where(gap, 99, k), ((), np.where(gap, np.nan, k))
    k, gap = rng.integers(0, 2, n), gaps()
    typed = [rng.choice([["no"] * 5 + ["No", " no"], ["Yes"] * 5 + ["yes", "YES "]][v]) for v in k]
    table["answer"] = [str(rng.choice(["", " ", "n/a"]) if g else t) for g, t in zip(gap, typed)]
    truth["answer"] = (("no", "Yes"), np.where(gap, np.nan, k))
    k, gap, words = rng.integers(0, 3, n), gaps(), ("None", "größe", "✓")
    table["word"], truth["word"] = [None if g else words[v] for g, v in zip(gap, k)], (words, np.where(gap, np.nan, k))
    k, gap = rng.integers(15_000, 19_000, n), gaps()
    table["day"] = pd.to_datetime(np.where(gap, np.nan, k), unit="D")
    truth["day"] = (), np.where(gap, np.nan, k)
    table["typed"] = ["１２．５", "refused", *map(str, x[2:])]
    truth["typed"] = (), np.array([12.5, np.nan, *x[2:]])
    return pd.DataFrame(table), truth


def saved(suffix, write):
    def route(frame, folder):
        write(frame, folder / f"t{suffix}")
        return folder / f"t{suffix}"

    return route


def in_parts(frame, path):
    path.mkdir()
    for i in range(3):
        frame[40 * i : 40 * i + 40].to_parquet(path / f"{i}.parquet")


ROUTES = {
    "pandas": lambda frame, _: frame,
    "objects": lambda frame, _: frame.astype(object),
    "nullable": lambda frame, _: frame.convert_dtypes(),
    "arrow in pandas": lambda frame, _: frame.convert_dtypes(dtype_backend="pyarrow"),
    "lists": lambda frame, _: frame.to_dict("list"),
    "polars": lambda frame, _: pl.from_pandas(frame).with_columns(pl.col("day").dt.date()),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "dask": lambda frame, _: dd.from_pandas(frame, npartitions=3),
    "csv": saved(".csv", lambda frame, path: frame.to_csv(path, index=False)),
    "read_table": lambda frame, folder: pb.read_table(ROUTES["csv"](frame, folder), na_values={"typed": "refused"}),
    "german dates": saved(".csv", lambda frame, path: frame.to_csv(path, index=False, date_format="%d.%m.%Y")),
    "american dates": saved(".csv", lambda frame, path: frame.to_csv(path, index=False, date_format="%m/%d/%y")),
    "stata's dates": saved(".csv", lambda frame, path: frame.to_csv(path, index=False, date_format="%d%b%Y")),
    "xlsx": saved(".xlsx", lambda frame, path: frame.to_excel(path, index=False)),
    "parquet": saved(".parquet", pd.DataFrame.to_parquet),
    "parquet in parts": saved("", in_parts),
    "spss": saved(".sav", pyreadstat.write_sav),
    "stata": saved(".dta", pyreadstat.write_dta),
    "sas": saved(".xpt", pyreadstat.write_xport),
}


def assert_means(data, truth):
    sample = Sample(open_source(data), truth, RowOptions("drop", na_values={"coded": 99, "typed": "Refused"}))
    for name, (levels, values) in truth.items():
        assert sample.variables[name].levels == levels
        assert_allclose(sample.with_gaps(name), values)
    assert any("'yes'" in note and "as 'Yes'" in note for note in sample.notes)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("seed", range(3))
def test_every_route_gives_the_same_columns(route, seed, tmp_path):
    frame, truth = drawn(seed)
    assert_means(ROUTES[route](frame, tmp_path), truth)


@pytest.mark.r
@pytest.mark.parametrize("seed", range(3))
def test_the_routes_from_r_do_too(r, seed, tmp_path):  # noqa: F811
    from rpy2.robjects import default_converter, pandas2ri

    frame, truth = drawn(seed)
    frame.fillna({"word": "NA"}).to_csv(tmp_path / "t.csv", index=False)
    table = r("function(path) transform(read.csv(path), day = as.Date(day, '%Y-%m-%d'))")(str(tmp_path / "t.csv"))
    assert_means(table, truth)
    r["saveRDS"](table, str(tmp_path / "t.rds"))
    assert_means(tmp_path / "t.rds", truth)
    with (default_converter + pandas2ri.converter).context() as converter:
        assert_means(converter.rpy2py(table), truth)


@pytest.mark.r
def test_what_rpy2_makes_of_missing_values_and_of_no_rows(r):  # noqa: F811
    from rpy2.robjects import default_converter, pandas2ri

    for column in "c(FALSE, FALSE, TRUE, TRUE, NA)", "c('a', 'a', 'b', 'b', NA)", "c(0L, 0L, 1L, 1L, NA)":
        table = r(f"data.frame(A = {column}, Y = c(1, 3, 4, 6, 9))")
        with (default_converter + pandas2ri.converter).context() as converter:
            frame = converter.rpy2py(table)
        with pytest.raises(pb.DataError, match="1 in 'A'"):
            pb.g_regression(frame, "A -> Y", "A", "Y")
        with pytest.raises(pb.DataError, match="no rows"):
            pb.g_regression(r["head"](table, 0), "A -> Y", "A", "Y")


@pytest.fixture
def study():
    """Three sites that confound in no order."""
    rng = np.random.default_rng(0)
    site = rng.integers(0, 3, 600)
    a = (site == 1) * 2.0 + rng.normal(size=600)
    return pd.DataFrame(
        {"C": np.array(["01", "02", "03"])[site], "A": a, "Y": a + 3 * (site == 1) + rng.normal(size=600)}
    )


def slope(data, **keywords):
    return pb.g_regression(data, GRAPH, "A", "Y", **keywords).estimate["A"]


@pytest.mark.parametrize("keys", [("01", "02", "03"), ("1", "2", "3"), ("a/b", "c d", "é"), (1, 2, 3), (0.5, 1.5, 4.0)])
@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_partitions_keep_their_type(study, keys, writer, tmp_path):
    study["C"] = study.C.map(dict(zip(("01", "02", "03"), keys)))
    if writer == "pandas":
        study.to_parquet(tmp_path, partition_cols=["C"])
    else:
        pl.from_pandas(study).write_parquet(tmp_path, partition_by="C")
    (tmp_path / "_SUCCESS").touch()
    for data in tmp_path, tmp_path / "*" / "*.parquet", tmp_path / "C=*", list(tmp_path.glob("*/*.parquet")):
        assert slope(data) == pytest.approx(slope(study))


@pytest.mark.parametrize(("kind", "levels"), [(pl.Categorical, ("no", "yes")), (pl.Enum(["yes", "no"]), ("yes", "no"))])
@pytest.mark.parametrize("rows", [["yes", "no"], ["no", "yes"]])
def test_the_order_of_categories_does_not_follow_the_rows(kind, levels, rows, tmp_path):
    frame = pl.DataFrame({"Y": pl.Series(rows, dtype=kind)})
    frame.write_parquet(path := tmp_path / "t.parquet")
    for data in frame, frame.to_arrow(), path, pb.read_table(path):
        assert Sample(open_source(data), ["Y"], RowOptions()).variables["Y"].levels == levels


def test_very_long_integers_are_numbers(study):
    study["C"] = study.C.astype(int)
    assert slope(pl.from_pandas(study).cast({"C": pl.Int128})) == pytest.approx(slope(study))


def test_merged_spellings_are_reported_and_can_be_kept_apart(study, tmp_path):
    study["C"] = study.C.map({"01": "Shh", "02": "SHH", "03": "Wnt"})
    study.to_csv(path := tmp_path / "t.csv", index=False)
    for data in study, path, pb.read_table(path):
        assert "spellings are merged" in str(pb.g_regression(data, GRAPH, "A", "Y"))
    for data in study, path:
        assert slope(data, na_values={"C": []}) == pytest.approx(1, abs=0.1)


def test_a_date_is_a_quantity_that_a_contrast_can_name(study):
    days = (study.A * 10).round()
    dated = study.assign(A=pd.Timestamp("2020-06-01") + pd.to_timedelta(days, unit="D"))
    per_day = slope(study.assign(A=days))
    assert slope(dated) == pytest.approx(per_day)
    assert slope(dated.assign(A=dated.A - dated.A.min())) == pytest.approx(per_day)
    fit = pb.estimate(dated, GRAPH, "A", "Y", contrast=("2020-06-11", datetime.date(2020, 6, 1)))
    assert fit.terms == ("A: 2020-06-11 vs 2020-06-01",)
    two = dated.assign(A=pd.to_datetime(np.where(days > 5, "2021-01-01", "2020-01-01")))
    for data in two, two.astype({"A": str}):
        assert pb.estimate(data, GRAPH, "A", "Y").terms == ("A: 2021-01-01 vs 2020-01-01",)


@pytest.mark.parametrize(
    "written",
    [
        lambda moments: moments.dt.time,
        lambda moments: pl.Series(moments.dt.time),
        lambda moments: pd.array(moments.dt.time, pd.ArrowDtype(pa.time64("us"))),
        lambda moments: moments.dt.strftime("%H:%M"),
        lambda moments: moments.dt.strftime("%I:%M:%S %p"),
        lambda moments: (moments - pd.Timestamp(0)).astype(str),
    ],
)
def test_a_time_of_day_is_a_quantity(written):
    minutes = np.arange(5, 1440, 37)
    sample = Sample(open_source({"C": written(pd.Series(pd.to_datetime(minutes, unit="m")))}), ["C"], RowOptions())
    assert_allclose(sample.collect().values[:, 0], minutes / 1440)


def test_months_mean_the_same_as_text_but_titres_stay_categories():
    months = pd.Series(pd.period_range("2019-01", periods=24, freq="M"))
    table = {"typed": months, "text": months.astype(str), "titre": ["1:10", "1:20", "1:40"] * 8}
    sample = Sample(open_source(table), table, RowOptions())
    assert_allclose(*sample.collect().values.T[:2])
    assert sample.variables["titre"].levels == ("1:10", "1:20", "1:40")


@pytest.mark.parametrize(("no", "yes"), [("NNn", "YYy"), (["no", "no", "N"], ["yes", "yes", "y"])])
def test_yes_and_no_go_with_their_initials(no, yes):
    sample = Sample(open_source({"A": [*no, *yes], "peas": [*"YyYyYy"]}), ["A", "peas"], RowOptions())
    assert sample.collect().values.T.tolist() == [[0, 0, 0, 1, 1, 1], [0, 1] * 3]


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["01/02/2020", "03/04/2020", "05/06/2020"], "day and month"),
        (["13/02/2020", "02/13/2020", "05/06/2020"], "day and month"),
        (["2020-01-02", "2020-01-03", "unknown"], "'unknown'"),
        (["2020-01-02", "2020-01-03", "2020-02-31"], "'2020-02-31' is none"),
        (["13/02/65", "14/02/85", "15/02/99"], "century"),
    ],
)
def test_dates_in_doubt_are_refused(dates, cause):
    with pytest.raises(pb.DataError, match=cause):
        Sample(open_source({"C": dates}), ["C"], RowOptions())
    assert len(Sample(open_source({"C": dates}), ["C"], RowOptions(discrete="C")).variables["C"].levels) == 3


@pytest.mark.parametrize("form", ["({:.2f})", "{:.2f}-", "-${:.2f}", "{:.2f} kg", '="{:.2f}"', "{:.2f} ± 0.25"])
def test_numbers_that_are_mostly_written_otherwise_do_not_become_categories(study, form):
    with pytest.raises(pb.DataError, match="'C' holds numbers, but also"):
        slope(study.assign(C=[form.format(x) if i % 3 else str(x) for i, x in enumerate(study.A.abs())]))


def test_clusters_are_numbered_alike_in_memory_and_in_a_file(study, tmp_path):
    study = study.assign(id=np.random.default_rng(0).choice([700.0, 3, -2, 41, np.nan], 600))
    study.to_parquet(tmp_path / "t.parquet")
    for data in study, tmp_path / "t.parquet":
        rows = Sample(open_source(data), ["A"], RowOptions("drop", cluster="id")).collect()
        assert rows.clusters.tolist() == (study.id.dropna().rank(method="dense") - 1).tolist()


def test_codes_for_all_columns_spare_weights_and_clusters(study):
    study = study.assign(w=np.arange(600) % 100 + 1, id=np.arange(600) % 100)
    assert pb.g_regression(study, GRAPH, "A", "Y", weights="w", cluster="id", na_values=99).n == 600


@pytest.mark.parametrize(("na_values", "cause"), [({"c": 9}, "no column 'c'"), ([[9]], "numbers or text")])
def test_bad_declarations(study, na_values, cause):
    with pytest.raises(pb.DataError, match=cause):
        slope(study, na_values=na_values)
