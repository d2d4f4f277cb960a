"""Files that could be read wrongly without a word, in training or when the model meets another."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from scipy.io import savemat

import cvxsvm
from cvxsvm import InputError, load_problem
from cvxsvm.workflows.predicting import examples_for

FIXTURES = Path(__file__).parent / "fixtures"


def saved(problem, folder):
    cvxsvm.save_model(cvxsvm.solve(problem), folder / "m")
    return cvxsvm.load_model(folder / "m")


def rows_read(model, source, **reading):
    X = examples_for(model.preparation, source, **reading).features()[0]
    return (X.toarray() if hasattr(X, "toarray") else X).tolist()


@pytest.mark.parametrize("city", ["Paris", "Le Mans", "a|b", "x;y", '"Lyon, Rhône"'])
@pytest.mark.parametrize("header", ["income,height,city,joined,bought\n", ""])
def test_quoted_thousands_do_not_change_the_separator(file, header, city):
    rows = [
        f'"{1000 + 137.5 * at:,.2f}",{at}.25,{city},2023-05-{at + 1:02},{["no", "yes"][at % 2]}\n' for at in range(24)
    ]
    problem = load_problem(file(header + "".join(rows)))
    assert problem.classes.tolist() == ["no", "yes"] and problem.X[1].tolist() == [1137.5, 1.25, 1, 45048]


@pytest.mark.parametrize("separator", [";", " ", "\t", "|"])
def test_decimal_commas_do_not_become_the_separator(file, separator):
    rows = "1,5;2,5;no\n3,5;4,5;yes\n5,5;6,5;no\n".replace(";", separator)
    assert load_problem(file(rows)).X.tolist() == [[1.5, 2.5], [3.5, 4.5], [5.5, 6.5]]


def test_a_decimal_mark_that_shows_only_far_down_settles_every_column(file):
    problem = load_problem(file("a\tb\ty\n" + "1.500\t2.500\tno\n" * 200 + "1.500,5\t3.500\tyes\n"))
    assert problem.X[[0, -1]].tolist() == [[1500, 2500], [1500.5, 3500]]


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        ("2.500,00;20/01/2023", "3.500;05/11/2023", [3500, 45235]),
        ("2,500.00;01/20/2023", "3,500;05/11/2023", [3500, 45057]),
        ("2,500.00;01/20/2023", "3.500;05/11/2023", [3.5, 45057]),
        ("2.500,00;20/01/2023", "3.25;11/25/2023", [3.25, 45255]),  # Here the new file shows its own.
    ],
)
@pytest.mark.parametrize("form", ["header", "no header", "commas", "frame"])
def test_the_model_settles_what_a_new_file_leaves_open(file, tmp_path, training, new, expected, form):
    model = saved(load_problem(file(f"amount;day;y\n{training};no\n7;01/01/2023;yes\n")), tmp_path)
    source = {
        "header": lambda: file(f"amount;day\n{new}\n"),
        "no header": lambda: file(f"{new}\n"),
        "commas": lambda: file('amount,day\n"{}",{}\n'.format(*new.split(";"))),
        "frame": lambda: pd.DataFrame([new.split(";")], columns=["amount", "day"]),
    }[form]()
    assert rows_read(model, source) == [expected]


def test_a_column_that_the_model_does_not_read_has_no_say_and_another_notation_is_reported(file, tmp_path):
    model = saved(load_problem(file("a;y\n1.500,00;no\n8.500,00;yes\n")), tmp_path)
    assert rows_read(model, file("a;version\n7.500;2.1\n")) == [[7500]]
    assert "has a decimal point, unlike" in cvxsvm.predict(model, file("a;b\n7.500;1\n1.25;1\n")).notes[0]


def test_options_are_remembered_too_and_a_mixed_notation_settles_nothing(file, tmp_path):
    problem = load_problem(file("a;day;y\n2.500;01/02/2023;no\n7;03/04/2023;yes\n"), decimal="comma", dates="day-first")
    assert rows_read(saved(problem, tmp_path), file("a;day\n3.500;05/11/2023\n")) == [[3500, 45235]]
    mixed = saved(load_problem(file("a;b;y\n2,5;2.5;no\n7;7;yes\n")), tmp_path)
    with pytest.raises(InputError, match="--decimal"):
        rows_read(mixed, file("a;b\n3.500;2.5\n"))


CODES = ["02134", "250.1", "250.10", "V45"]
IDS = ["1234567890123456788", "1234567890123456789"]


@pytest.mark.parametrize(
    "names", [CODES, CODES[:3], IDS, ["007", "07", "7"], ["09:00:00", "12:30:00"], ["1:10", "1:20"]]
)
@pytest.mark.parametrize("first", [False, True])
def test_codes_come_back_as_they_were_typed(file, tmp_path, names, first):
    cells = [(str(10 * at + step), name) for at, name in enumerate(names) for step in (0, 1)]
    table = file("".join(",".join(row[::-1] if first else row) + "\n" for row in [("x", "y"), *cells]))
    model = saved(load_problem(table, target="y"), tmp_path)
    prediction = cvxsvm.predict(model, table)
    assert prediction.labels.tolist() == [name for _, name in cells] and prediction.accuracy == 1
    assert cvxsvm.predict(model, file(f"x,y\n0,{names[1]}\n")).accuracy == 0
    assert (
        load_problem(file("x,y\n" + "".join(f"{x},{y}\n" for x, y in cells)), class_weight={names[1]: 3}).costs[2] == 3
    )


@pytest.mark.parametrize("names", [CODES, IDS, ["02134", "10001"], ["$5", "None", "free"]])
def test_a_category_is_found_again_in_a_file_where_it_stands_alone(file, tmp_path, names):
    table = file("code,y\n" + "".join(f"{name},{at % 2}\n" for at, name in enumerate(names * 2)))
    model = saved(load_problem(table, categorical="code"), tmp_path)
    assert model.preparation.feature_names == [f"code={name}" for name in sorted(names, key=str.lower)]
    for at, name in enumerate(sorted(names, key=str.lower)):
        assert rows_read(model, file(f"code,y\n{name},0\n")) == [np.eye(len(names))[at].tolist()]


def test_among_numbers_one_value_is_one_label_or_category(file, tmp_path):
    problem = load_problem(file("c,y\n1,1\n1.0,1.0\n2,+2\n2.00,2\n"), categorical="c")
    assert (problem.classes.tolist(), problem.feature_names) == ([1, 2], ("c=1", "c=2"))
    assert rows_read(saved(problem, tmp_path), file("c;y\n2,0;1\n")) == [[0, 1]]


def test_long_ids_from_other_sources(file):
    ids = list(map(int, IDS))
    assert load_problem(pd.DataFrame({"x": [1, 2], "y": ids})).classes.tolist() == IDS
    assert load_problem(file(f"X = [1, 2]\ny = {ids}", "p.toml")).classes.tolist() == IDS
    with pytest.raises(InputError, match="15 digits"):
        load_problem(file(f"{IDS[0]} 1:1\n{IDS[1]} 1:2\n"))


def test_a_class_called_na_is_kept_by_the_model(cli):
    Path("d.csv").write_text("x,z,region,y\n1,NA,NA,NA\n2,1,EU,NA\n8,2,NA,EU\n9,1,EU,EU\n")
    record = cli("solve", "d.csv", "--not-na", "NA", "--missing", "mean", "--save", "m", "--json").json
    assert record["classes"] == ["EU", "NA"] and record["data"]["features"] == ["x", "z", "region=EU", "region=NA"]
    Path("new.csv").write_text("x,z,region,y\n1,1,NA,NA\n")
    assert cli("predict", "m", "new.csv", "--json").json["accuracy"] == 1


KERNEL = "-1 0:1 1:1 2:-1\n1 0:2 1:-1 2:1\n"


def test_libsvms_precomputed_format(cli, refused):
    Path("k").write_text(KERNEL)
    refused("--kernel precomputed", "solve", "k")
    assert cli("solve", "k", "--kernel", "precomputed", "--save", "m", "--json").json["objective"] == approx(0.5)
    Path("t").write_text("1 0:? 1:-3 2:3\n-1 0:7 1:2 2:-2\n")
    assert cli("predict", "m", "t", "--json").json["accuracy"] == 1 and cli("audit", "m", "k").status == 0
    Path("k").write_text("".join(reversed(KERNEL.splitlines(keepends=True))))
    refused("in the order 0:1", "solve", "k", "--kernel", "precomputed")
    Path("k").write_text(KERNEL * 2)
    refused("--kernel precomputed", "solve", "k")
    Path("k").write_text("-1 0:1 1:4 2:1\n1 0:2 1:7 2:2\n")  # Not symmetric, so column 0 is a feature.
    assert cli("solve", "k", "--json").json["data"]["columns"] == 3


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3, 7 1:0 2:1", "multi-label"),
        ("cat, dog 1:0 2:3", "multi-label"),
        ("3,7 1:0", "multi-label"),
        ("3 7 1:0 2:1", "multi-label"),
        ("3 1:0,5 2:1,5", "no commas"),
        ("3,1:0.5,2:1.5", "no commas"),
        ("3 1: 5 2: 1", "'1:' is not index:value"),
    ],
)
def test_what_is_nearly_libsvm_is_never_read_as_a_table(file, row, cause):
    with pytest.raises(InputError, match=cause):
        load_problem(file(f"{row}\n{row.replace('3', '4')}\n" * 3))


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(60) % 15 / 10,
        3.5 * np.arange(4),
        np.arange(30),
        [f"id{at}" for at in range(9)],
        [*range(20, 50)] * 3 + [87],
    ],
)
def test_measurements_and_ids_are_not_classes(file, labels):
    table = file("x,y\n" + "".join(f"{at % 7},{label}\n" for at, label in enumerate(labels)))
    with pytest.raises(InputError, match=r"measurements or ids.*--target.*--categorical"):
        load_problem(table)
    assert len(load_problem(table, categorical="y").classes) == len(set(labels))


def test_the_same_in_libsvm_files_and_arrays(file):
    table = file("".join(f"{at / 10} 1:{at}\n" for at in range(30)))
    with pytest.raises(InputError, match="--categorical label"):
        load_problem(table)
    assert len(load_problem(table, categorical="label").classes) == 30
    with pytest.raises(InputError, match="continuous"):
        cvxsvm.Problem(np.arange(30), np.arange(30) / 10)
    assert len(load_problem(file("X = [1, 2, 3, 4, 5]\ny = [1, 2, 3, 4, 5]", "p.toml")).classes) == 5


def test_published_tables_with_the_wrong_target(refused, data):
    refused("measurements or ids", "solve", data / "tables" / "wdbc.data")
    refused("measurements or ids", "solve", data / "tables" / "winequality-red.csv", "--target", "alcohol")
    refused("measurements or ids", "solve", data / "tables" / "bank.csv", "--target", "age")


def test_a_categorical_of_integers_is_categories(tmp_path):
    frame = pd.DataFrame({"ward": pd.Categorical([3, 7, 3, 9]), "y": pd.Categorical([0, 1, 0, 1])})
    codes = pd.DataFrame({"x": [1, 2], "y": pd.Categorical(["250.1", "250.10"])})
    assert load_problem(codes).classes.tolist() == ["250.1", "250.10"]
    frame.to_parquet(tmp_path / "d")
    for problem in map(load_problem, (frame, tmp_path / "d")):
        assert (problem.feature_names, problem.classes.tolist()) == (("ward=3", "ward=7", "ward=9"), [0, 1])


def test_durations_are_days_from_every_source(file, tmp_path):
    spans, book = [timedelta(hours=1.5), timedelta(hours=30)], openpyxl.Workbook()
    for row in (["span", "y"], *zip(spans, "ab")):
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    frame = pd.DataFrame({"span": spans, "y": list("ab")})
    sources = [tmp_path / "d.xlsx", frame, frame.astype({"span": "timedelta64[s]"}), file(frame.to_csv(index=False))]
    for source in (*sources, file("span,y\n1:30:00,a\n30:00:00,b\n", "e.csv")):
        assert load_problem(source).X.ravel().tolist() == [1.5 / 24, 1.25]


def test_a_model_of_format_1_finds_its_codes_as_it_did(file, tmp_path):
    """It was trained on the codes 02134, 250.10 and V45, which that format stored as 2134, 250.1 and V45."""
    model = cvxsvm.load_model(FIXTURES / "version-1-codes.npz")
    cvxsvm.save_model(model, tmp_path / "again")
    for each in (model, cvxsvm.load_model(tmp_path / "again")):
        assert rows_read(each, file("code\n02134\n250.10\nV45\n")) == np.eye(3).tolist()
        assert rows_read(each, file("code\n02134\n")) == [[1, 0, 0]]


def test_format_version_2_still_opens(file):
    """Trained on amounts and days that rise together, written 2.500,00 and 20/01/2023, with the classes EU and NA."""
    model = cvxsvm.load_model(FIXTURES / "version-2-notation.npz")
    prediction = cvxsvm.predict(model, file("amount;day;y\n9.500;05/11/2023;NA\n1.000;01/02/2023;EU\n"))
    assert prediction.labels.tolist() == ["NA", "EU"] and prediction.accuracy == 1


def test_utf_8_with_few_letters_is_not_taken_for_windows_text(file):
    assert load_problem(file("a,b,y\n$5,2,u\n€7,4,v\n5%,1,u\n")).X[:, 0].tolist() == [5, 7, 0.05]


@pytest.mark.parametrize(("encoding", "cause"), [("utf_8", "not text in utf_8"), ("latin-99", "no text encoding")])
def test_a_named_encoding_is_checked(tmp_path, encoding, cause):
    (tmp_path / "d").write_bytes("@relation größe\n".encode("cp1252"))
    with pytest.raises(InputError, match=cause):
        load_problem(tmp_path / "d", encoding=encoding)


@pytest.mark.parametrize("cell", ["10²", "5₁", "--3", "+-3", "-$-3"])
def test_powers_and_doubled_signs_are_not_read_as_plain_numbers(file, cell):
    with pytest.raises(InputError, match="holds numbers, but also"):
        load_problem(file(f"a,y\n1,u\n2,v\n{cell},u\n"))


def test_two_open_quotation_marks_do_not_swallow_the_rows_between_them(file):
    with pytest.raises(InputError, match=r"line 2 .* never closed"):
        load_problem(file('a,b,y\n1,"x,u\n2,z,v\n3,"x,u\n4,z,v\n5,z,u\n6,z,v\n'))
    with pytest.raises(InputError, match="left open"):
        load_problem(file('"a,y\n' + "1,u\n" * 40_000), separator=",")
    assert len(load_problem(file('a,b,y\n1,5" nail,u\n2,"two ""\nlines",v\n3,z,u\n')).codes) == 3


def test_the_line_of_a_very_long_ragged_row_is_found(file):
    with pytest.raises(InputError, match=r"Line 202 .* 100001 cells"):
        load_problem(file("a,y\n" + "1,a\n2,b\n" * 100 + "1," * 100_000 + "\n"), separator=",")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"X": np.eye(3), "y": [2**60, 2**60 + 1, 1]}, "15 digits"),
        ({"X": np.ones((2, 2, 2)), "y": [1, 2], "other": np.eye(2)}, "3-dimensional"),
        ({"X": np.eye(2), "y": sparse.csc_array((2 * 10**9, 1))}, "unpacks to more"),
    ],
)
def test_matlab_arrays_that_cannot_be_taken_as_they_are(tmp_path, variables, cause):
    savemat(tmp_path / "d", variables, appendmat=False)
    with pytest.raises(InputError, match=cause):
        load_problem(tmp_path / "d")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 1:1_0", "'1:1_0' is not"),
        ("1_0 1:1", "label '1_0'"),
        ("1 qid: 1:1", "'qid:' is not"),
        ("1 1:1 qid:3", "'qid:3' is not"),
        ("1 qid:3,1:2", "no commas"),
        ("1 1:1\xa02:1", "xa02:1' is not"),
    ],
)
def test_the_fault_in_a_libsvm_row_is_named(file, row, cause):
    with pytest.raises(InputError, match=f"Line 3 .*{cause}"):
        load_problem(file(f"1 qid:1 1:1\n2 1:2\n{row}\n"))


def test_neither_the_start_of_a_file_nor_the_middle_of_its_name_speaks_for_the_rest(file):
    assert len(load_problem(file("1 1:1\n2 1:2\n" * 10_000 + "1 1:1 # one\r2 1:3 # two\r")).codes) == 20_002
    assert load_problem(file("a,y\n1,u\n2,v\n", "for.svm.csv")).classes.tolist() == ["u", "v"]


LIBSVM_MODEL = "svm_type c_svc\nkernel_type linear\nrho 0 0 0 0 0 0\nlabel 1 2 3 4\nnr_sv 1 0 0 0\nSV\n1 1 1 1:25\n"


@pytest.mark.parametrize("end", ["\r", "\r\n", " \n", "\n\n"])
def test_a_libsvm_model_that_went_through_an_editor(file, end):
    assert cvxsvm.load_model(file("\ufeff" + LIBSVM_MODEL.replace("\n", end))).weights.min() == -25


@pytest.mark.parametrize(("entry", "cause"), [("1:2", "last line has no end"), ("49000000:1\n", "2,048 MB")])
def test_a_libsvm_model_that_is_cut_or_too_wide(file, entry, cause):
    with pytest.raises(InputError, match=cause):
        cvxsvm.load_model(file(LIBSVM_MODEL.replace("1:25\n", entry)))


def test_no_part_of_a_kernel_expression_is_passed_over():
    assert cvxsvm.parse_kernel("rbf +\n  poly(coef0=+1)") == cvxsvm.parse_kernel("rbf + poly(coef0=1)")
    for text, cause in [
        ("rbf(gamma=1, gamma=2)", "twice"),
        ("rbf # + poly", "Cannot"),
        ("rbf(gamma=scale)", "--gamma"),
    ]:
        with pytest.raises(InputError, match=cause):
            cvxsvm.parse_kernel(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("X = [1, 2]\ny = [1, 2]\n[answer]\nobjective = 1\nC = 10", "move it above"),
        ("X = [1, 2]\ny = [1, 2]\nclasses = [1]", "without sklearn"),
        ("file = 'd.csv'\ny = [1, 2]", "without X"),
        ("X = [1, 2]\ny = [1, 2]\nC = '10'", "without quotation marks"),
    ],
)
def test_no_key_of_a_problem_file_is_ignored(file, text, cause):
    with pytest.raises(InputError, match=cause):
        load_problem(file(text, "p.toml"))


@pytest.mark.parametrize(
    "text", ["x,y\n1,šť\n2,b\n", "@relation r\n@attribute x real\n@attribute y {šť,b}\n@data\n1,šť\n2,b\n"]
)
def test_text_in_another_encoding_asks_for_its_name(tmp_path, text):
    (tmp_path / "d").write_bytes(text.encode("cp1250"))
    with pytest.raises(InputError, match="--encoding"):
        load_problem(tmp_path / "d")
    assert load_problem(tmp_path / "d", encoding="cp1250").classes.tolist() == ["b", "šť"]


def test_a_minus_may_follow_its_number(file):
    assert load_problem(file("x,y\n2.5-,a\n1.25-,a\n3-,a\n4,b\n")).X.ravel().tolist() == [-2.5, -1.25, -3, 4]
    with pytest.raises(InputError, match="'-3-'"):
        load_problem(file("x,y\n1,a\n2,a\n-3-,b\n4,b\n"))


def test_octaves_text_format_is_named(file):
    with pytest.raises(InputError, match="save it with -v7"):
        load_problem(
            file("# Created by Octave 9.2.0\n# name: X\n# type: matrix\n# rows: 1\n# columns: 2\n 1 2\n", "d.mat")
        )
