"""Files, frames and kernels as people bring them."""

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import io, sparse
from sklearn import svm
from sklearn.model_selection import cross_val_score

import cvxsvm
from cvxsvm import SVC, InputError, Problem
from tests.examples import LINE, gaussians

WORDS = ["aab", "aaa", "abb", "bbb", "ab", "baab", "bbba", "a"]
LABELS = np.array([0, 0, 1, 1, 0, 1, 1, 0])
COUNTS = np.array([[word.count("a"), word.count("b")] for word in WORDS], dtype=float)
# Each kind of rows, and how its function gets the two counts from them.
OBJECTS = {
    "strings": (WORDS, lambda rows: [[word.count("a"), word.count("b")] for word in rows]),
    "sets": (
        [set(enumerate(word)) for word in WORDS],
        lambda rows: [[sum(c == k for _, c in s) for k in "ab"] for s in rows],
    ),
    "images": (COUNTS.reshape(8, 1, 2), lambda rows: rows[:, 0, :]),
    "row numbers": (np.arange(8)[:, None], lambda rows: COUNTS[rows[:, 0]]),
    "frame": (
        pd.DataFrame({"word": WORDS, "n": COUNTS.sum(axis=1)}),
        lambda t: np.c_[(a := t.word.str.count("a")), t.n - a],
    ),
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_kernel_function_gets_the_rows_as_they_were_given(kind, tmp_path):
    rows, counts = OBJECTS[kind]

    def kernel(A, B):
        assert type(A) is type(B) is type(rows)
        return np.array(counts(A)) @ np.array(counts(B)).T

    expected = svm.SVC(kernel="linear", tol=1e-9).fit(COUNTS, LABELS).decision_function(COUNTS)
    fit, result = SVC(kernel=kernel, probability=True).fit(rows, LABELS), cvxsvm.verify(Problem(rows, LABELS, kernel))
    assert fit.decision_function(rows[:3]) == approx(expected[:3], abs=1e-6) and fit.predict_proba(rows).shape == (8, 2)
    assert result.verdict == "verified" and result.model.decision_function(rows) == approx(expected, abs=1e-5)
    assert (cvxsvm.predict(fit, rows).predictions == (expected > 0)).all()
    assert cross_val_score(fit, rows, LABELS, cv=2) == approx(
        cross_val_score(svm.SVC(kernel="linear", tol=1e-9), COUNTS, LABELS, cv=2)
    )
    assert cvxsvm.SVCCV(kernel=kernel, Cs=[1], cv=2).fit(rows, LABELS).decision_function(rows) == approx(
        expected, abs=1e-6
    )
    for model in (fit, svm.SVC(kernel=kernel, tol=1e-9).fit(rows, LABELS)):
        assert cvxsvm.audit(model, rows, LABELS).verdict == "verified"
    with pytest.raises(InputError, match="Python code"):
        cvxsvm.save_model(fit, tmp_path / "m")


def test_a_flat_list_of_row_numbers():
    K = COUNTS @ COUNTS.T
    fit = SVC(kernel=lambda A, B: K[np.ix_(A, B)]).fit(list(range(8)), LABELS)
    theirs = svm.SVC(kernel="precomputed", tol=1e-10).fit(K, LABELS)
    assert fit.decision_function([2, 3]) == approx(theirs.decision_function(K[2:4]))


ARFF = """% A comment, with a comma
@RELATION\t'a test'
@attribute 'the size' integer [0,9]
@attribute kind {1, 2, 3} % Weka's own comment
@attribute "where" {'São Paulo', "x, y"}
@attribute seen date "yyyy-MM-dd"
@attribute note string
@attribute class {n,y}

@DATA
0.5, 1, 'São Paulo', 1900-03-01, a, n
% Among the rows too
2,3,"x, y",1900-03-03,'b c',y % And here
{0 7, 1 2, 2 "x, y", 3 1900-03-02, 4 a, 5 y}
%
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_arff(tmp_path, ending):
    """A date counts the days since 30 December 1899, so 1 March 1900 is 2 + 31 + 28."""
    (tmp_path / "t.txt").write_bytes(ARFF.replace("\n", ending).encode())
    problem = cvxsvm.load_problem(tmp_path / "t.txt")
    names = "the size,kind=1,kind=2,kind=3,where=São Paulo,where=x| y,seen,note=a,note=b c"
    assert problem.feature_names == tuple(name.replace("|", ",") for name in names.split(","))
    assert problem.X.tolist() == [
        [0.5, 1, 0, 0, 1, 0, 61, 1, 0],
        [2, 0, 0, 1, 0, 1, 63, 0, 1],
        [7, 0, 1, 0, 0, 1, 62, 1, 0],
    ]
    assert problem.labels.tolist() == ["n", "y", "y"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2,3,", "2,4,", "not among those declared in line 13"),
        ("2,3,", "2,3,5%,", "too few or too many"),
        ("2,3,", "two,3,", "not a number"),
        ("2,3,", "?,3,", "missing value"),
        ("note string", "note relational", "not numeric, nominal"),
        ("@DATA", "", "not an ARFF file"),
    ],
)
def test_a_faulty_arff_file_is_refused(refused, tmp_path, old, new, cause):
    (tmp_path / "t.arff").write_text(ARFF.replace(old, new), encoding="utf-8")
    refused(cause, "solve", "t.arff")


def test_wekas_files(data):
    iris, cancer = (
        cvxsvm.load_problem(data / "tables" / name, missing="mean") for name in ("iris.arff", "breast.cancer.arff")
    )
    assert iris.X.shape == (150, 4) and iris.feature_names[0] == "sepallength" and len(iris.classes) == 3
    assert len(cancer.codes) == 286 and "deg-malig=3" in cancer.feature_names


def optimum_of(cli, *words):
    record = cli("solve", *words, "--json").json
    assert record["verdict"] == "verified"
    return record["objective"]


def test_matlab(cli, refused):
    X, y = LINE[0][:, None], LINE[1]
    for variables in (
        {"X": X, "y": y, "Xval": X},
        {"rows": sparse.csc_array(np.c_[X, 0 * X]), "labels": y[:, None] > 0},
    ):
        io.savemat("t.mat", variables, do_compression=True)
        assert optimum_of(cli, "t.mat") == approx(0.5)
    io.savemat("t.mat", {"X": np.c_[X, X].T, "y": y})
    refused("transpose", "solve", "t.mat")
    io.savemat("t.mat", {"a": np.eye(2), "b": np.eye(2)})
    refused("'a', 'b'", "solve", "t.mat")
    io.savemat("t.mat", {"X": X, "y": np.array(list("aabb"), dtype=object)})
    refused("y is a cell", "solve", "t.mat")
    io.savemat("t.mat", {"X": X, "y": y})
    with open("t.mat", "r+b") as file:
        file.truncate(200)
    refused("cut short", "solve", "t.mat")


def test_the_course_data(cli, data):
    # The textbook primal in plain CVXPY, by Clarabel at a tolerance of 1e-12.
    assert optimum_of(cli, data / "tables" / "ex6data1.mat") == approx(7.7314653, 1e-7)


def test_categoricals_of_polars_and_of_pandas_cut():
    frame = pl.DataFrame({"a": ["x", "y", "x"], "b": ["p", "q", "q"], "y": ["no", "yes", "no"]})
    frame = frame.cast({"a": pl.Categorical, "b": pl.Enum(["q", "p", "r"]), "y": pl.Categorical})
    assert cvxsvm.load_problem(frame).X.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 0, 1]]
    problem = cvxsvm.load_problem(pd.DataFrame({"age": pd.cut([5, 30, 12], [0, 18, 65]), "y": [0, 1, 0]}))
    assert problem.feature_names == ("age=(0, 18]", "age=(18, 65]") and problem.X[:, 1].tolist() == [0, 1, 0]


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_formatted_cell_far_away_is_no_data(cli, refused):
    book = workbook([["x", "y"], *zip(*(each.tolist() for each in LINE))])
    book.active["XFD1000000"].number_format = "0.00"
    book.save("t.xlsx")
    assert optimum_of(cli, "t.xlsx") == approx(0.5)
    book.active["XFD1000000"] = 1
    book.save("t.xlsx")
    refused("XFD1000000", "solve", "t.xlsx")


def test_formulas_without_values_are_named(cli, refused):
    rows = [[x, f"=2*A{at + 2}", y] for at, (x, y) in enumerate(zip(*(each.tolist() for each in LINE)))]
    workbook([["x", "twice", "y"], *rows]).save("t.xlsx")
    refused("formula in cell B2", "solve", "t.xlsx", "--missing", "drop")
    assert optimum_of(cli, "t.xlsx", "--drop", "twice") == approx(0.5)
    workbook([[x, y, formula] for x, formula, y in rows]).save("t.xlsx")
    refused("formula in cell C1", "solve", "t.xlsx")


@pytest.mark.parametrize("labels", [("B", "M"), (0, 1)])
def test_new_rows_with_the_id_and_no_label(cli, tmp_path, labels):
    rows = [(900 + at, labels[at // 2], x + 0.5, 0.5) for at, x in enumerate(LINE[0])]
    for name, columns in (("train", (0, 1, 2, 3)), ("new", (0, 2, 3)), ("labelled", (1, 2, 3))):
        (tmp_path / name).write_text("".join(",".join(str(row[at]) for at in columns) + "\n" for row in rows))
    cli("solve", "train", "--target", 2, "--drop", 1, "--save", "m")
    new, labelled = (cli("predict", "m", name, "--json").json for name in ("new", "labelled"))
    assert new["predictions"] == labelled["predictions"] == [row[1] for row in rows]
    assert (new["accuracy"], labelled["accuracy"]) == (None, 1)


def test_parameters_that_scikit_learn_takes():
    X, y = gaussians(40, 2, 2)
    assert SVC(kernel="linear", gamma=0).fit(X, y).score(X, y) == SVC(tol=1).fit(X, y).score(X, y) == 1
    with pytest.raises(InputError, match="gamma"):
        SVC(gamma=0).fit(X, y)


def test_messages_name_the_cause(cli, refused, tmp_path):
    twice = pd.DataFrame([[0, 1, 0], [1, 0, 1]], columns=["a", "a", "y"])
    for read in (cvxsvm.load_problem, lambda frame: Problem(frame, [0, 1])):
        with pytest.raises(InputError, match="more than one column called 'a'"):
            read(twice)
    (tmp_path / "m").write_text(
        "solver_type L2R_L2LOSS_SVC_DUAL\nnr_class 2\nlabel 1 -1\nnr_feature 1\nbias -1\nw\n1\n"
    )
    refused("LIBLINEAR", "predict", "m", "line")
    K = COUNTS @ COUNTS.T
    fit = SVC(kernel="precomputed").fit(K, LABELS)
    np.savetxt("test.csv", K[:3, :3], delimiter=",")
    for predict in (
        fit.predict,
        fit.model_.predict,
        lambda K: cvxsvm.predict(fit, K),
        lambda _: cvxsvm.predict(fit, "test.csv"),
    ):
        with pytest.raises(InputError, match="against the 8 training rows"):
            predict(K[:3, :3])
