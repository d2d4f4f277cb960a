"""Tables as people save them: each gives the clean file's result, or a message that names the cause."""

import codecs
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import cvxsvm
from cvxsvm import InputError, load_problem

HEADER = ["größe", "mass", "site", "kind"]
ROWS = [
    [f"{1.25 + at / 2}", f"{1000 + 37 * at}", ["nörd", "süd"][at % 3 == 0], ["yes", "no"][at % 2]] for at in range(14)
]
EXPECTED = [[1.25 + at / 2, 1000 + 37 * at, at % 3 != 0, at % 3 == 0] for at in range(14)]


def text(separator=",", rows=(HEADER, *ROWS), cell=str):
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


CLEAN = text()
FORMS = {
    "clean": CLEAN,
    "semicolons": text(";"),
    "tabs": text("\t"),
    "bars": text("|"),
    "blanks": text("   "),
    "spaces around cells": text(" , "),
    "quoted": text(", ", cell='"{}"'.format),
    "decimal commas": text(";").replace(".", ","),
    "quoted decimal commas": text(cell=lambda cell: f'"{cell.replace(".", ",")}"'),
    "thousands": text(";", cell=lambda cell: f"{cell[0]}.{cell[1:]}" if cell.isdigit() else cell.replace(".", ",")),
    "currency": text(cell=lambda cell: f'"${int(cell):,}.00"' if cell.isdigit() else cell),
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "NumPy's header": "# " + text(" "),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Field survey, spring\n\n" + CLEAN,
    "padded title": "Field survey,,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + text(";"),
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,\n  \n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "no header": text(rows=ROWS),
    "title and no header": "Field survey\n" + text(rows=ROWS),
    "letter case": CLEAN.replace("yes", " YES ", 1).replace("süd", "Süd", 1),
    "row numbers": text(rows=[["", *HEADER], *([str(at), *row] for at, row in enumerate(ROWS))]),
    "R's row names": text(" ", [HEADER, *([str(at + 1), *row] for at, row in enumerate(ROWS))], '"{}"'.format),
}


def written(tmp_path, content, name="a[1].csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def assert_clean(problem):
    assert problem.X.tolist() == EXPECTED
    assert problem.classes[problem.codes].tolist() == [row[-1] for row in ROWS]
    assert problem.feature_names[-1].endswith("=süd")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_numbers(tmp_path, form):
    assert_clean(load_problem(written(tmp_path, FORMS[form])))


def test_workbooks_parquet_frames_and_standard_input(tmp_path, monkeypatch):
    frame = pd.read_csv(io.StringIO(CLEAN))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame([["About these data"]]).to_excel(book, sheet_name="Notes", header=False, index=False)
        frame.astype({"mass": str}).to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Field survey"
    frame.set_axis(np.arange(14) ** 2).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for source in (tmp_path / "a.xlsx", tmp_path / "a.parquet", frame, "-"):
        assert_clean(load_problem(source))


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for sheet in ("One", "Two"):
            pd.read_csv(io.StringIO(CLEAN)).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(InputError, match="--sheet"):
        load_problem(tmp_path / "a.xlsx")
    assert_clean(load_problem(tmp_path / "a.xlsx", sheet="two"))


@pytest.mark.parametrize(
    ("content", "cause", "settings"),
    [
        (CLEAN.replace("1074", "about 1074"), r"'mass'.*'about 1074' in data row 3", {"drop": ["mass"]}),
        (CLEAN.replace("1074", "n/k"), "--na", {"na": ["n/k"], "missing": "drop"}),
        (CLEAN.replace("1074", ""), r"'mass'.*data row 3.*--missing", {"missing": "median"}),
        (CLEAN.replace("1074", "inf"), "infinite number in data row 3", {"drop": ["2"]}),
        (CLEAN.replace("1074,", ""), "Line 4 .* 3 cells", None),
        (CLEAN.replace("1.25,1000,nörd,", "1.25,1000,").replace("1.25,1000,süd,", "1.25,"), "Line 2 ", None),
        (CLEAN.replace(",no\n", ',"no\n', 1), "never closed", None),
        (CLEAN + "1,2,nörd,Total\n", "summary", None),
        (CLEAN.replace("mass", "site"), "more than one column", None),
        (text(rows=[HEADER]), "no rows", None),
        ('x,y\n"1,234",a\n"2,500",b\n', "--decimal", {"decimal": "point"}),
        ("x;y\n1.234;a\n2.500;b\n", "--decimal", {"decimal": "comma"}),
        ("day,y\n01/02/2024,a\n03/04/2024,b\n", "--dates day-first", {"dates": "month-first"}),
        ('x,y\n1.5,a\n"2,5",b\n1.234,b\n', "--decimal", {"decimal": "point"}),
        ("1,5 a\n2,5 b\n3,5 a\n4,5 b\n", "--separator ',' or --separator blank", {"separator": "blank"}),
        ("x,y\n1,2;3\n4,5;6\n7,2;3\n", "two ways", {"separator": ","}),
        ("a,b,y\n1,5,2,5,no\n2,5,3,5,yes\n1,5,7,5,no\n", "quotation marks", {"header": False}),
        ("a,b,y\n1,316.53,2,no\n2,363.96,3,yes\n2,412.36,4,no\n", "Line 1 ", None),
        ("x,y\n1,NA\n2,EU\n3,NA\n", "--not-na NA", {"not_na": "NA"}),
        ("x,y\n1,NA\n2,1\n3,NA\n", "--not-na NA", {"not_na": "NA"}),
        ("x,y\n1,ação\n2,no\n".encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
        ("x,y\n1,良性\n2,no\n".encode("gb2312"), "--encoding gb2312", {"encoding": "gb2312"}),
        (text(rows=[["0.5", "7", "kind"], *(row[:2] + row[3:] for row in ROWS)]), "--header", {"header": True}),
        (b"\x00\x01\x02\xff" * 50, "not text", None),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_ambiguous_file_names_the_cause_and_the_option_settles_it(tmp_path, content, cause, settings):
    with pytest.raises(InputError, match=cause):
        load_problem(written(tmp_path, content))
    if settings:
        assert len(load_problem(written(tmp_path, content), **settings).classes) == 2


def test_cells_far_down_a_long_file_are_not_retyped(tmp_path):
    start = "x,y\n" + "1,a\n2,b\n" * 150_000
    assert load_problem(written(tmp_path, start + "2.7,a\n")).X[-1, 0] == 2.7
    with pytest.raises(InputError, match="'x7' in data row 300001"):
        load_problem(written(tmp_path, start + "x7,a\n"))


@pytest.mark.parametrize(
    "days",
    [
        ("1970-01-02", "1970-01-21"),
        ("02.01.1970", "21.01.1970"),
        ("1/2/1970", "1/21/1970"),
        ("2 Jan 1970", "21 Jan 1970"),
    ],
)
def test_dates_are_days_however_they_are_spelt(tmp_path, days):
    assert load_problem(written(tmp_path, "day,y\n{},a\n{},b\n".format(*days))).X.ravel().tolist() == [25570, 25589]


def test_case_can_be_kept_and_merging_is_reported(tmp_path):
    file = written(tmp_path, "x,y\n1,a\n2,A\n3,b\n4,a\n")
    assert "--keep-case" in load_problem(file).origin.notes[0]
    assert load_problem(file, keep_case=True).classes.tolist() == ["A", "a", "b"]


@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=6), st.sampled_from(",;\t "), st.booleans())
def test_numbers_come_back_exactly(tmp_path, values, separator, header):
    rows = [["x", "z", "y"]] * header + [[repr(value), "0.5", str(at % 2)] for at, value in enumerate(values)]
    assert load_problem(written(tmp_path, text(separator, rows))).X[:, 0].tolist() == values


@pytest.mark.parametrize(("scale", "scaler"), [("standard", StandardScaler()), ("minmax", MinMaxScaler((-1, 1)))])
def test_scaling_is_scikit_learns_and_leaves_categories_alone(tmp_path, scale, scaler):
    X, expected = load_problem(written(tmp_path, CLEAN), scale=scale).X, np.array(EXPECTED)
    assert approx(np.column_stack([scaler.fit_transform(expected[:, :2]), expected[:, 2:]])) == X


def test_a_weight_column_equals_repeated_rows(tmp_path):
    rows = [("1", "a", 3), ("", "a", 1), ("4", "b", 1), ("9", "b", 2), ("100", "c", 0)]
    settings = {"scale": "standard", "missing": "median", "kernel": "rbf", "class_weight": "balanced"}
    weighted = load_problem(written(tmp_path, text(rows=[("x", "y", "w"), *rows])), weight="w", **settings)
    repeated = load_problem(
        written(tmp_path, text(rows=[("x", "y"), *(row[:2] for row in rows for _ in range(row[2]))])), **settings
    )
    assert cvxsvm.solve(weighted).objective == approx(cvxsvm.solve(repeated).objective)


def test_dropped_rows_keep_their_place_and_are_reported(cli):
    Path("d.csv").write_text("x,y\n0,a\nNA,b\n1,a\n7,\n3,b\n4,b\n")
    record = cli("solve", "d.csv", "--missing", "drop", "--json").json
    assert record["multipliers"] == approx([0, 0, 0.5, 0, 0.5, 0]) and "2 rows" in record["data"]["notes"][0]


def test_the_output_says_what_was_read(cli, refused):
    Path("d.csv").write_text(FORMS["title"], encoding="utf-8")
    out = cli("solve", "d.csv", "--class-weight", "YES=2").out
    assert all(
        words in out
        for words in ("14 rows, 3 columns", "one-hot encoded: site", "kind", "no (7), yes (7)", "Field survey")
    )
    refused("not a column", "solve", "d.csv", "--target", "colour")
    refused("'maybe'", "solve", "d.csv", "--class-weight", "maybe=2")


@pytest.mark.parametrize(
    ("file", "options", "rows", "classes"),
    [
        ("penguins.csv", "--target species --missing drop", 344, 3),
        ("winequality-red.csv", "", 1599, 6),
        ("iris.data", "", 150, 3),
        ("wdbc.data", "--target 2 --drop 1", 569, 2),
        ("bank.csv", "", 4521, 2),
        ("adult.data", "--missing median", 32561, 2),
        ("Dry_Bean_Dataset.xlsx", "", 13611, 7),
    ],
)
def test_published_tables_train(cli, data, file, options, rows, classes):
    record = cli("solve", data / "tables" / file, *options.split(), "--json").json
    assert (record["verdict"], record["data"]["rows"], len(record["classes"])) == ("verified", rows, classes)


def test_scikit_learns_svmlight_samples(cli, refused, data):
    folder = data / "svmlight"
    assert cli("solve", folder / "svmlight_classification.txt", "--json").json["classes"] == [1, 2, 3, 4]
    refused("'python' is not a number", "solve", folder / "svmlight_invalid.txt")
    refused("must increase", "solve", folder / "svmlight_invalid_order.txt")
    refused("several labels", "solve", folder / "svmlight_multilabel.txt")


@pytest.mark.parametrize("repeats", [1, 60])
@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("élevé", "utf-8"),
        ("да", "utf-8"),
        ("não", "cp1252"),
        ("Sí", "cp1252"),
        ("élevé", "cp1252"),
        ("ação", "utf-8"),
        ("créée", "utf-8"),
        ("良性", "utf-8"),
        ("ação é", "cp1252"),
    ],
)
def test_short_and_monotonous_text_keeps_its_letters(tmp_path, label, encoding, repeats):
    content = "a,b,y\n" + f"5.1,3.5,{label}\n4.9,3.0,no\n" * repeats
    assert label in load_problem(written(tmp_path, content.encode(encoding))).classes


def test_a_named_encoding_is_simply_used(tmp_path):
    assert "да" in load_problem(written(tmp_path, "a,y\n1,да\n2,нет\n".encode("cp1251")), encoding="cp1251").classes


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("2019,2020,y\n1,2,no\n2,1,no\n7,8,yes\n8,7,yes\n", 4),
        (",0,1,2\n0,1,2,0\n1,2,1,0\n2,7,8,1\n3,8,7,1\n", 4),
        (",,no\n1,2,no\n2,1,no\n7,8,yes\n8,7,yes\n", 5),
    ],
)
def test_the_first_row_of_a_small_table(tmp_path, content, rows):
    problem = load_problem(written(tmp_path, content), missing="median")
    assert (problem.X.shape, len(problem.classes)) == ((rows, 2), 2)


def test_a_named_index_is_not_the_target(tmp_path):
    pd.DataFrame({"id": [5, 9, 2], "x": [1, 2, 3], "y": list("aab")}).set_index("id").to_parquet(tmp_path / "d")
    for problem in (load_problem(tmp_path / "d", drop="id"), load_problem(pd.read_parquet(tmp_path / "d"))):
        assert (problem.classes.tolist(), problem.feature_names) == (["a", "b"], ("x",))
    assert load_problem(tmp_path / "d", target="id").classes.tolist() == [2, 5, 9]


def test_one_column_with_decimal_commas(tmp_path):
    model = cvxsvm.solve(load_problem(written(tmp_path, "x;y\n1,5;no\n2,5;no\n6,5;yes\n7,5;yes\n")))
    assert cvxsvm.predict(model, written(tmp_path, "x\n4,2\n4,9\n")).labels.tolist() == ["no", "yes"]
    assert cvxsvm.predict(model, written(tmp_path, "4,2\n4,9\n")).labels.tolist() == ["no", "yes"]
