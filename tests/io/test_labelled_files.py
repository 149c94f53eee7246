"""Value labels and missing codes, in the files of SPSS, Stata, SAS and R, and in haven's columns."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from r_support import need, r  # noqa: F401

import pybridge as pb
from pybridge.data.sample import RowOptions, Sample
from pybridge.data.value_labels import apply_labels
from pybridge.io.opening import open_source

GRAPH = "age -> smokes -> Y; age -> Y; region -> smokes; region -> Y"
LABELS = {
    "smokes": {1: "Yes", 2: "No", 9: "Refused"},
    "region": {1: "South", 2: "North", 3: "West", 4: "East"},
    "age": {99: "Refused"},
}


@pytest.fixture(scope="module")
def survey():
    rng, n = np.random.default_rng(0), 400
    age, region = rng.integers(18, 98, n), rng.integers(1, 5, n)
    smokes = 2 - (rng.random(n) < 0.2 + 0.5 * (region == 2))
    y = (smokes == 1) + age / 20 + 2 * (region == 2) + rng.normal(size=n)
    age[:10], smokes[10:15] = 99, 9
    return pd.DataFrame({"age": age, "region": region, "smokes": smokes, "Y": y}, dtype=float)


def assert_right(data, survey, **keywords):
    rows = survey[15:]
    design = np.column_stack([rows.smokes == 2, rows.age, pd.get_dummies(rows.region)]).astype(float)
    fit = pb.adjust(data, GRAPH, "smokes", "Y", missing="drop", **keywords)
    assert fit.terms == ("smokes: No vs Yes",)
    assert fit.n == len(rows)
    assert fit.estimate.iloc[0] == pytest.approx(np.linalg.lstsq(design, rows.Y, rcond=None)[0][0])


def test_spss_declares_labels_codes_and_ranges(survey, tmp_path):
    missing = {"smokes": [9], "age": [{"lo": 98, "hi": 99}]}
    pyreadstat.write_sav(survey, path := tmp_path / "t.sav", variable_value_labels=LABELS, missing_ranges=missing)
    assert_right(path, survey)
    assert_right(table := pb.read_table(path), survey)
    assert table.region.cat.categories.tolist() == ["South", "North", "West", "East"]
    with pytest.raises(pb.DataError, match=r"10 in 'age'.*99 \('Refused'\) is declared missing"):
        pb.adjust(path, GRAPH, "smokes", "Y")
    sample = Sample(open_source(path), ["smokes"], RowOptions("drop"))
    assert [sample.variables["smokes"].value_of(value) for value in (2, "1", "No", "yes")] == [1, 0, 1, 0]


def test_a_labelled_code_that_is_not_declared_missing_is_asked_about(survey, tmp_path):
    pyreadstat.write_dta(
        survey.astype(dict.fromkeys(LABELS, int)), path := tmp_path / "t.dta", variable_value_labels=LABELS
    )
    for data in path, pb.read_table(path):
        with pytest.raises(pb.DataError, match=r"'age' has 99 \('Refused'\).*\{'age': \[99\]\}"):
            pb.adjust(data, GRAPH, "smokes", "Y")
        assert_right(data, survey, na_values="refused")
        assert_right(data, survey, na_values={"age": 99, "smokes": 9})
    assert_right(pb.read_table(path, na_values=[9, 99]), survey)


def test_statas_extended_missing_values(survey, tmp_path):
    coded = survey.astype({"age": object, "smokes": object}).replace({"age": {99: "a"}, "smokes": {9: "b"}})
    labels = LABELS | {"smokes": {1: "Yes", 2: "No", "b": "Refused"}, "age": {"a": "Refused"}}
    missing = {"age": ["a"], "smokes": ["b"]}
    pyreadstat.write_dta(coded, tmp_path / "t.dta", variable_value_labels=labels, missing_user_values=missing)
    assert_right(tmp_path / "t.dta", survey)


def test_zero_is_zero_in_a_sas_transport_file(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"A": [0.0, 1.0]}), path := tmp_path / "t.xpt", file_format_version=5)
    assert pb.read_table(path).A.tolist() == [0, 1]
    assert Sample(open_source(pd.read_sas(path)), ["A"], RowOptions()).variables["A"].levels == (0, 1)


@pytest.mark.filterwarnings("ignore::UserWarning:rdata")
@pytest.mark.parametrize("suffix", [".dta", ".sav", ".sas7bdat", ".xpt", ".rds", ".RData"])
def test_a_damaged_file_is_named(suffix, tmp_path):
    (tmp_path / f"t{suffix}").write_text("a,b\n1,2\n" * 100)
    with pytest.raises(pb.DataError, match=f"t{suffix}.*that can be opened"):
        pb.read_table(tmp_path / f"t{suffix}")


@pytest.mark.parametrize(
    ("values", "labels", "categories", "doubtful"),
    [
        (range(11), {0: "Left", 10: "Right"}, None, []),
        (range(1, 6), {1: "Low", 3: "Middle", 5: "High"}, None, []),
        ([0, 4, 5, 6, 7, 10], {0: "Left", 10: "Right"}, None, []),
        (range(12), {0: "Left", 10: "Right", 11: "Don't know"}, None, [11]),
        ([*range(11), 88], {0: "Links", 10: "Rechts", 88: "Weet niet"}, None, [88]),
        ([*range(18, 80), 99], {99: "99 or older"}, None, []),
        ([-1, *range(40)], {-1: "Filter"}, None, [-1]),
        ([0, *range(500, 520)], {0: "None"}, None, []),
        (range(1, 5), {1: "1", 2: "2", 3: "3", 4: "4 or more"}, None, []),
        (range(1, 4), {1: "1", 2: "2", 3: "3"}, ["1", "2", "3"], []),
        ([0, 1], {1: "Treated"}, ["0", "Treated"], []),
        ([0, 1, 9], {0: "No", 1: "Yes"}, ["No", "Yes", "9"], [9]),
        (range(1, 6), {1: "S", 2: "N", 3: "W", 4: "E"}, ["S", "N", "W", "E", "5"], []),
        ([1, 2, 3], {1: "Z", 2: "Other", 3: "Other"}, ["Z", "Other (2)", "Other (3)"], []),
        (["m", "f"], {"m": "Male", "f": "Female"}, ["Female", "Male"], []),
    ],
)
def test_partly_labelled_columns(values, labels, categories, doubtful):
    column, declared = apply_labels(list(values), labels)
    assert (column.categories.tolist() if hasattr(column, "categories") else None) == categories
    assert list(declared.doubtful) == doubtful


@pytest.mark.r
def test_havens_columns_through_rpy2_and_in_saved_files(r, survey, tmp_path):  # noqa: F811
    need("haven")
    survey.to_csv(tmp_path / "t.csv", index=False)
    table = r("""function(folder) {
      d <- read.csv(file.path(folder, "t.csv"))
      d$smokes <- haven::labelled_spss(c("1", "2", "x")[pmin(d$smokes, 3)], c(Yes = "1", No = "2"), na_values = "x")
      d$age <- haven::labelled_spss(d$age, na_range = c(98, Inf))
      d$region <- haven::labelled(as.integer(d$region), c(South = 1L, North = 2L, West = 3L, East = 4L))
      d$other <- I(as.list(1:400)); d$scaled <- scale(d$Y); d$arm <- addNA(factor(c("z", "a", NA, "a"), c("z", "a")))
      d$flag <- c(TRUE, NA); d$id <- bit64::as.integer64("9007199254740993")
      saveRDS(d, file.path(folder, "t.rds"))
      save(d, folder, file = file.path(folder, "t.RData"))
      haven::write_sav(d[1:4], file.path(folder, "t.sav"))
      d
    }""")(str(tmp_path))
    for data in table, tmp_path / "t.rds", tmp_path / "t.RData", tmp_path / "t.sav":
        assert_right(data, survey)
    saved = pb.read_table(tmp_path / "t.rds")
    assert saved.arm.cat.codes[:4].tolist() == [0, 1, -1, 1]
    assert (saved.flag.isna().sum(), saved.id[0]) == (200, 2**53 + 1)
    iris = pb.read_table(r('system.file("examples", "iris.sas7bdat", package = "haven")')[0])
    assert iris.Sepal_Length.tolist() == pytest.approx(list(r("iris$Sepal.Length")))
