import csv
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pybridge as pb

CLEAN = pd.DataFrame(
    {
        "dose": [0.5, 1234.25, np.nan, -2.0],
        "age": [31, 45, 1200, 7],
        "group": ["None", "größe, b", "None", "c"],
        "ill": [True, False, False, True],
    }
)
CSV = CLEAN.to_csv(index=False)
GERMAN = CLEAN.to_csv(index=False, sep=";", decimal=",")


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **keywords):
        (tmp_path / "t.csv").write_bytes(content.encode(encoding))
        return pb.read_table(tmp_path / "t.csv", **keywords)

    return read


FORMS = {
    "clean": CSV,
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "tabs and decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands points": GERMAN.replace("1234,25", "1.234,25").replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1234,25", "1\u00a0234,25"),
    "thousands commas": CSV.replace("1234.25", '"1,234.25"').replace("1200", '"1,200"'),
    "German truths": GERMAN.replace("True", "WAHR").replace("False", "FALSCH"),
    "minus sign": CSV.replace("-2", "\u22122"),
    "all quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL, na_rep="NA"),
    "write.csv": CLEAN.set_axis(list("1234")).to_csv(quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"),
    "write.table": CLEAN.to_csv(sep=" ", quoting=csv.QUOTE_NONNUMERIC, na_rep="NA", index_label=False),
    "pandas index": CLEAN.to_csv(),
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "Mac line ends": CSV.replace("\n", "\r"),
    "spaces": CLEAN.to_csv(index=False, sep=";").replace(";", " ; "),
    "title": "Trial data\n\n" + CSV,
    "title as wide": "Trial 7, wave 2, all sites, final\n" + CSV,
    "wider titles": "Trial 7, by A, B, C, D, E, 2020\nDraft\n" + CSV,
    "padded title": "Trial data;;;\n;;;\n" + GERMAN,
    "details": "Exported,2024-01-01,by,lab\n\n" + CSV,
    "group names": "given,,seen,\n" + CSV,
    "comments": "# a, b, c, d\n" + CSV,
    "stated separator": "sep=;\n" + GERMAN,
    "empty rows": "\n" + CSV.replace("\n", "\n,,,\n  \n\n", 2) + ",,,\n",
    "empty column": CSV.replace("\n", ",\n"),
    "note below": CSV + "\nSource: the trial\n",
    "padded note below": CSV + ",,,\nSource: the trial,,,\n",
    "header again": CSV.replace("\n,", "\ndose,age,group,ill\n,"),
    **{f"missing as {na}": CLEAN.to_csv(index=False, na_rep=na) for na in ("NA", ".", "n/a", "#N/A", "None", "-", " ")},
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_table(read, form):
    assert_frame_equal(read(FORMS[form]).reset_index(drop=True), CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_table_encodings(read, encoding):
    assert_frame_equal(read(GERMAN, encoding), CLEAN)


def test_other_containers(tmp_path):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": []}).to_excel(book, sheet_name="notes", index=False)
        CLEAN.to_excel(book, sheet_name="data", startrow=3, startcol=1, index=False)
        book.sheets["data"]["A1"] = "Trial data"
    for name in "t.parquet", "t.csv.gz", "t.xlsx":
        assert_frame_equal(pb.read_table(tmp_path / name), CLEAN)
        assert pb.read_table(tmp_path / name, text="age")["age"].tolist() == ["31", "45", "1200", "7"]


def test_like_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        CLEAN[:2].to_excel(book, sheet_name="old", index=False)
        CLEAN.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(pb.DataError, match="'old' and 'new'"):
        pb.read_table(tmp_path / "t.xlsx")
    assert_frame_equal(pb.read_table(tmp_path / "t.xlsx", sheet="new"), CLEAN)


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(pb.DataError, match="cells"):
        pb.read_table(tmp_path / "t.xlsx")


def test_numbers_come_back_to_the_last_bit(read):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(0, 20, (500, 3)), columns=list("abc"))
    for keywords in {}, {"sep": ";", "decimal": ","}:
        assert_frame_equal(read(frame.to_csv(index=False, **keywords)), frame, check_exact=True)


def test_text_columns_stay_as_written(read):
    table = read(",id,x\n01,007,007\n02,NA,NA\n03,1.0,1\n04,,2\n", text=["id"])
    assert table["id"].fillna("missing").tolist() == ["007", "NA", "1.0", "missing"]
    assert table["x"].fillna(-1).tolist() == [7, -1, 1, 2]
    assert table.index.tolist() == ["01", "02", "03", "04"]
    assert read("a,b\n1,2\n", text=True).to_numpy().tolist() == [["1", "2"]]


def test_long_ids_and_dates_are_not_rewritten(read):
    ids = ["1" * 19 + "123", "1" * 19 + "124"]
    table = read(f"id,day\n{ids[0]},2020-01-02T03:04\n{ids[1]},NA\n")
    assert table["id"].tolist() == ids
    assert table["day"].fillna("").tolist() == ["2020-01-02T03:04", ""]


def test_categories_that_look_missing(read):
    table = read('g,x\n"NA",1\nNA,2\nNone,3\nNa,4\n-,5\nAa,6\naa,7\n')
    assert table["g"].fillna("missing").tolist() == ["NA", "missing", "None", "Na", "-", "Aa", "aa"]


def test_a_category_typed_in_several_ways_is_one(read):
    typed = ["Placebo", "placebo", " Placebo", "PLACEBO.", "drug\u00a0A", "drug A", "drug A", "AaBb", "aabb"]
    table = read("x,g\n" + "".join(f"1,{word}\n" for word in typed))
    assert table["g"].tolist() == ["Placebo"] * 4 + ["drug A"] * 3 + ["AaBb", "aabb"]


def test_words_below_an_empty_row_of_the_data_are_no_header(read):
    assert read("a,b\n1,2\n\nx,y\n3,4\n", text=True)["a"].tolist() == ["1", "x", "3"]


def test_a_row_of_missing_values_is_kept(read):
    assert len(read("a,b\n1,2\nNA,NA\n,\n3,4\n")) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 cells"),
        ("a,b\n1,2\n4,5,6\n6,7\n", "Line 3 has 3 cells"),
        ("a,b\n1,2\n4;5\n6,7\n", "Line 3 has 1 cell"),
        ("a,b\n1,2\n6,7\n4", "Line 4 has 1 cell"),
        ("a,b\n1,5,2\n1,7,3\n", "Line 2 has 3 cells"),
        ("a,b\n1,5,2\n3,7,3\n2,1,4\n", "Line 2 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "quote"),
        ('a,b\n"1,234",2\n5,3\n', "thousands"),
        ("a;b\n1.234;2\n5;3\n", "thousands"),
        ("id,x\na,1\nb,2\nTotal,3\n", "'Total'"),
        ("", "empty"),
        ("\0\0\1\2", "not a text file"),
    ],
)
def test_ambiguous_tables_name_the_cause(read, text, cause):
    with pytest.raises(pb.DataError, match=cause):
        read(text)


def test_the_decimal_mark_can_be_stated(read):
    assert read("a;b\n1.234;2\n5;3\n", decimal=",")["a"].tolist() == [1234, 5]
    assert read("a;b\n1.234;2\n5;3\n", decimal=".")["a"].tolist() == [1.234, 5]


def test_a_decimal_comma_far_down_still_decides(read):
    table = read("a\tb\n" + "1.200\t1\n" * 200 + "3\t0,5\n")
    assert (table["a"].iloc[0], table["b"].iloc[-1]) == (1200, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A,Y,A\n1,2,3\n2,3,5\n4,1,0\n5,5,5\n", "2 columns named 'A'"),
        ("A,Y\n1,2\n2,3\nabout 4,1\n5,5\n", "about 4"),
        ("A,Y\nmg,kg\n1,2\n2,3\n4,1\n5,5\n", "'mg'|'kg'"),
    ],
)
def test_estimators_refuse_what_a_file_hides(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(pb.DataError, match=cause):
        pb.g_regression(tmp_path / "t.csv", pb.Graph("A -> Y"), "A", "Y")


@pytest.mark.parametrize("words", [["✓", "✗"], ["≥30", "<30"], ["µ", "m"], ["Ã©", "é"], ["男", "女"], ["a–b", "€"]])
def test_valid_utf8_is_never_misread(read, words, tmp_path):
    assert read(f"x,g\n1,{words[0]}\n2,{words[1]}\n").g.tolist() == words
    (tmp_path / "g.txt").write_text(f'"BMI {words[0]}" -> Y', encoding="utf-8")
    assert pb.read_graph(tmp_path / "g.txt").directed == ((f"BMI {words[0]}", "Y"),)


def workbook(path, *cells):
    book = openpyxl.Workbook()
    book.active.append(["old", "values"])
    book.active.append([1, 2])
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet()
    for row in ("x", "y"), *((cell, 1.375) for cell in cells):
        sheet.append(row)
    book.active = 1
    book.save(path)
    return path


@pytest.mark.parametrize(("typed", "number"), [("1,5", 1.5), ("1.5", 1.5), ("1.234,5", 1234.5), ("1,234.5", 1234.5)])
def test_true_numbers_on_the_visible_sheet_stay_as_they_are(tmp_path, typed, number):
    table = pb.read_table(workbook(tmp_path / "t.xlsx", 1.125, 2.375, typed))
    assert table.to_dict("list") == {"x": [1.125, 2.375, number], "y": [1.375] * 3}


def test_a_merged_cell_holds_its_value_in_each_row(tmp_path):
    table = pd.DataFrame({"site": list("aaabb"), "arm": [0, 0, 1, 1, 1], "y": [1.5, 2, np.nan, 4, 5]})
    table.set_index(["site", "arm"]).to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1, merge_cells=True)
    pd.testing.assert_frame_equal(pb.read_table(tmp_path / "t.xlsx"), table)


def test_true_numbers_do_not_decide_what_a_typed_comma_means(tmp_path):
    path = workbook(tmp_path / "t.xlsx", 1.125, "1,500")
    with pytest.raises(pb.DataError, match="'1,500'"):
        pb.read_table(path)
    assert pb.read_table(path, decimal=",").x.tolist() == [1.125, 1.5]
    assert pb.read_table(path, decimal=".").x.tolist() == [1.125, 1500]


def test_missing_codes_can_be_declared(read):
    table = read("id,a,b\n99,99,1\n2,3,refused\n3,4,99\n", text="id", na_values=[99, "refused"])
    assert table.fillna(-1).to_dict("list") == {"id": ["99", "2", "3"], "a": [-1, 3, 4], "b": [1, -1, -1]}
