"""Saving, loading, predicting and exporting."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import cvxsvm
from cvxsvm import InputError, Problem
from tests.examples import LINE, blobs, libsvm, needs_libsvm

FIXTURES = Path(__file__).parent / "fixtures"
TRAIN = "size,colour,id,kind\n0,red,7,low\n1,blue,8,low\n3,blue,9,high\n4,red,10,high\n"


@pytest.fixture
def trained(cli):
    Path("train.csv").write_text(TRAIN)
    assert cli("solve", "train.csv", "--drop", "id", "--scale", "standard", "-C", "10", "--save", "m").status == 0
    return cli


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "2*columns(laplacian, 0) + poly(2)^2", "precomputed"])
def test_a_model_predicts_the_same_after_a_save_and_a_load(tmp_path, kernel, multiclass):
    X, y = blobs(60, 3, 3)
    X = X @ X.T if kernel == "precomputed" else sparse.csr_array(X)
    result = cvxsvm.solve(Problem(X, np.array(["é", "b", "c"])[y], kernel, multiclass=multiclass))
    cvxsvm.save_model(result, tmp_path / "m")
    loaded = cvxsvm.load_model(tmp_path / "m")
    assert result.verdict == loaded.training["verdict"] == "verified"
    assert (loaded.decision_function(X) == result.model.decision_function(X)).all()
    assert (loaded.predict(X) == result.model.predict(X)).all()


def test_format_version_1_still_opens():
    """Both were trained on TRAIN without its id: by symmetry f is 0 at size 2, whatever the colour."""
    for name in ("linear", "rbf"):
        model = cvxsvm.load_model(FIXTURES / f"version-1-{name}.npz")
        assert model.decision_function([[2, 0.5, 0.5]]) == approx(0, abs=1e-9)
        assert cvxsvm.predict(model, FIXTURES / "rows.csv").labels.tolist() == ["low", "high", "high"]


def test_columns_are_matched_by_name_and_new_categories_are_reported(trained):
    Path("new.csv").write_text("Extra;KIND;Colour;Size\nx;LOW;green;0,5\ny;low;RED;3,5\n")
    done = trained("predict", "m", "new.csv")
    assert done.out == "prediction\nlow\nhigh\n" and "50%" in done.err and "'colour' that is new" in done.err
    assert trained("predict", "m", "new.csv", "--json").json["accuracy"] == 0.5


@pytest.mark.parametrize("content", ["size,colour\n3.5,red\n", "3.5,red,11\n", "3.5,red,11,high\n", "3.5,red\n"])
def test_one_row_with_or_without_names_and_labels(trained, content):
    Path("new.csv").write_text(content)
    assert trained("predict", "m", "new.csv").out == "prediction\nhigh\n"


def test_rows_that_cannot_be_predicted_are_never_dropped(trained, refused):
    Path("new.csv").write_text("size,colour\n,red\n4,red\n")
    refused("missing value", "predict", "m", "new.csv")
    assert trained("predict", "m", "new.csv", "--missing", "drop", "--json").json["predictions"] == [None, "high"]
    Path("new.csv").write_text("colour,weight\nred,3\n")
    refused("'size'", "predict", "m", "new.csv")


def test_a_libsvm_test_file_reuses_the_index_base_and_width(cli):
    Path("train").write_text("1 0:2 1:3 2:1\n-1 0:-2 1:3 2:1\n-1 0:2 1:-3 2:1\n")
    Path("test").write_text("1 1:3 2:1\n1 0:2\n1 0:2 1:3 2:1 9:0.1\n")
    cli("solve", "train", "--save", "m", "-C", "100")
    rows = cvxsvm.workflows.predicting.examples_for(cvxsvm.load_model("m").preparation, "test").features()[0]
    assert rows.toarray()[0, :3].tolist() == [0, 3, 1]
    # All three training rows lie on their margins, which gives w = (½, ⅓, 0) and b = −1.
    assert cvxsvm.predict("m", "test", scores=True).decisions == approx([0, 0, 1], abs=1e-6)


def test_formulas_stay_text_in_our_csv(cli):
    Path("d.csv").write_text("x,y\n0,=1+1\n9,@cmd\n20,-a\n30,-1\n")
    cli("solve", "d.csv", "--categorical", "y", "--save", "m")
    assert cli("predict", "m", "d.csv").out.split() == ["prediction", "'=1+1", "'@cmd", "'-a", "-1"]


def test_outputs_never_overwrite_inputs(trained, refused):
    Path("link.csv").symlink_to("train.csv")
    Path("p.toml").write_text('file = "train.csv"')
    refused("would be lost", "solve", "train.csv", "--save", "./link.csv")
    refused("would be lost", "solve", "p.toml", "--report", "train.csv")
    refused("would be lost", "solve", "xor", "--test", "train.csv", "--save", "train.csv")
    refused("would be lost", "export", "m", "m")
    refused("no such folder", "solve", "xor", "--save", "nowhere/m")
    with pytest.raises(InputError, match="would be lost"):
        cvxsvm.save_model(cvxsvm.solve(cvxsvm.load_problem("train.csv")), "train.csv")
    assert Path("train.csv").read_text() == TRAIN


def test_a_save_that_is_killed_leaves_the_old_file_whole(trained):
    before = Path("m").read_bytes()
    code = (
        "import os, numpy, cvxsvm\n"
        "def half(stream, **arrays): stream.write(b'PK half'); stream.flush(); os._exit(9)\n"
        "numpy.savez = half\n"
        "cvxsvm.save_model(cvxsvm.solve(cvxsvm.load_problem('xor')), 'm')"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 9
    assert Path("m").read_bytes() == before


def test_damaged_newer_and_pickled_files_are_refused(trained, refused):
    arrays = dict(np.load("m"))
    newer = json.loads(arrays["description"].tobytes()) | {"version": 3}
    np.savez("newer.npz", **arrays | {"description": np.frombuffer(json.dumps(newer).encode(), np.uint8)})
    np.savez("pickled.npz", **arrays | {"weights": np.array([{}], dtype=object)})
    Path("cut").write_bytes(Path("m").read_bytes()[:-40])
    for name, cause in (
        ("newer.npz", "upgrade"),
        ("pickled.npz", "damaged"),
        ("cut", "damaged"),
        ("train.csv", "not a cvxsvm"),
    ):
        refused(cause, "predict", name, "train.csv")


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="Python code"):
        cvxsvm.save_model(cvxsvm.solve(Problem(*LINE, lambda A, B: A @ B.T)), tmp_path / "m")
    with pytest.raises(InputError, match="not laplacian"):
        cvxsvm.export_libsvm(cvxsvm.solve(Problem(*LINE, "laplacian")), tmp_path / "m")
    with pytest.raises(InputError, match="one-vs-one"):
        cvxsvm.export_libsvm(cvxsvm.solve(Problem(*blobs(9, 2, 3), multiclass="ovr")), tmp_path / "m")
    assert not list(tmp_path.iterdir())


@needs_libsvm
@pytest.mark.parametrize("scale", ["none", "standard"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly(2, coef0=1)"])
def test_svm_predict_reads_our_export(cli, kernel, classes, scale):
    X, y = blobs(120, 3, classes)
    dump_svmlight_file(X + 1, 7 - 3 * y, "d", zero_based=False)
    assert cli("solve", "d", "--kernel", kernel, "--scale", scale, "--save", "m").status == 0
    if "svm-scale" in cli("export", "m", "exported").err:
        Path("d").write_bytes(libsvm("svm-scale", "-r", "exported.range", "d"))
    libsvm("svm-predict", "d", "exported", "out")
    model = cvxsvm.load_model("m")
    assert (
        np.loadtxt("out").tolist()
        == model.classes[model.codes(model.preparation.scaled(X + 1), break_ties=False)].tolist()
    )


@needs_libsvm
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", [0, 1, 2])
def test_audit_reads_what_svm_train_writes(cli, refused, kernel, classes):
    X, y = blobs(120, 3, classes)
    X[100:] = X[:20]
    dump_svmlight_file(X, np.array([7, 2, 9, 4])[y], "d", zero_based=False)
    libsvm("svm-train", "-t", kernel, "-c", 0.5, "-e", 1e-7, "d", "tight")
    libsvm("svm-train", "-t", kernel, "-c", 0.5, "-e", 0.9, "d", "loose")
    for known in ([], ["-C", "0.5"]):
        assert cli("audit", "tight", "d", "--tol", "1e-4", *known).status == 0
    done = cli("audit", "loose", "d", "-C", "0.5")
    assert done.status == 1 and "early stop" in done.out.replace("\n", " ")
    dump_svmlight_file(2 * X, np.array([7, 2, 9, 4])[y], "other", zero_based=False)
    refused("not rows of these data", "audit", "tight", "other")


@pytest.mark.parametrize(
    ("name", "options", "accuracy", "rows"),
    [
        ("svmguide1", "--gamma 0.25", 0.66925, 4000),
        ("svmguide1", "--gamma 0.25 --scale minmax", 0.9615, 4000),
        ("svmguide1", "--gamma 2 -C 2 --scale minmax", 0.96875, 4000),
        ("svmguide3", "--gamma 0.125 -C 128 --scale minmax", 0.878049, 41),
    ],
)
def test_the_practical_guides_accuracies(cli, data, name, options, accuracy, rows):
    """From Hsu, Chang and Lin, A Practical Guide to Support Vector Classification. Their fits stopped early."""
    record = cli(
        "solve",
        data / f"{name}.libsvm",
        "--kernel",
        "rbf",
        *options.split(),
        "--test",
        data / f"{name}.t.libsvm",
        "--json",
    ).json
    assert record["verdict"] == "verified" and abs(record["accuracy"] - accuracy) * rows <= 2
