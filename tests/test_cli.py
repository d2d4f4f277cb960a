"""The command line. Expected values are those that the bundled problems derive."""

import bz2
import gzip
import lzma
import subprocess
import sys
from compression import zstd
from pathlib import Path

import pytest
from pytest import approx

from tests.examples import gaussians, write_csv

LINE = "-1\n-1 1:1\n+1 1:3\n+1 1:4\n"


@pytest.mark.parametrize("command", ["verify", "compare", "solve"])
def test_json_has_the_documented_keys(cli, command):
    done = cli(command, "line", "--json")
    expected = {
        "objective": 0.5,
        "weights": [1],
        "intercept": -2,
        "intercept_interval": [-2, -2],
        "multipliers": [0, 0.5, 0.5, 0],
    }
    assert (done.status, done.json["verdict"], done.json["classes"]) == (0, "verified", [-1, 1])
    assert all(done.json[key] == approx(value) for key, value in expected.items())
    assert (done.json["support"], done.json["separable"]) == ([1, 2], True) and done.json["gap"] < 1e-8
    assert {"formulation", "solver", "status", "value", "gap", "seconds", "rows"} <= done.json["runs"][0].keys()


def test_verify_runs_every_formulation(cli):
    runs = cli("verify", "line", "--solver", "OSQP", "--json").json["runs"]
    assert {run["verdict"] for run in runs} == {"verified"}
    assert [run["formulation"] for run in runs] == ["soft", "hinge", "dual", "hard", "hard-dual"]
    assert {run["solver"] for run in runs} == {"osqp"} and [run["value"] for run in runs] == approx([0.5] * 5)


def test_a_hard_margin_that_does_not_exist_fails_with_nulls(cli):
    done = cli("verify", "not-separable", "--json")
    assert (done.status, done.json["verdict"], done.json["objective"], done.json["separable"]) == (
        1,
        "failed",
        None,
        False,
    )
    assert "row 1 = 0.5 × row 0 + 0.5 × row 2" in cli("verify", "not-separable").out


def test_the_text_says_what_a_student_needs(cli):
    assert "every b in [-1, 0.52] is optimal" in cli("verify", "no-free-vector").out
    assert "λ is not unique" in cli("verify", "alternating").out
    out = cli("compare", "five-points", "--solver", "osqp", "--solver", "scs", "--solver", "native").out
    assert out.startswith("VERIFIED") and "Primal against dual" in out and "Solver against solver" in out


def test_the_output_says_how_many_rows_the_solver_saw(cli, tmp_path):
    done = cli("verify", write_csv(tmp_path / "d.csv", *gaussians(1500, 2, 1)))
    assert done.status == 0 and "of the 1,500 rows" in done.out


def test_naming_a_formulation(cli):
    runs = cli("solve", "line", "--formulation", "hinge", "--json").json["runs"]
    assert [(run["formulation"], run["solver"], run["verdict"]) for run in runs] == [("hinge", "clarabel", "verified")]
    record = cli("solve", "no-free-vector", "--formulation", "hard", "--json").json
    assert (record["verdict"], record["objective"]) == ("verified", approx(0.5))  # Its inner rows are those of `line`.


@pytest.mark.parametrize("command", ["verify", "compare", "solve"])
@pytest.mark.parametrize(("strategy", "first"), [("ovo", ["setosa", "versicolor"]), ("ovr", [None, "setosa"])])
def test_many_classes_have_a_task_each(cli, command, strategy, first):
    record = cli(command, "iris", "--multiclass", strategy, "--json").json
    assert record["verdict"] == "verified" and len(record["tasks"]) == 3 and record["tasks"][0]["classes"] == first
    assert (
        record["gap"] == max(task["gap"] for task in record["tasks"]) and len(record["tasks"][2]["multipliers"]) == 150
    )
    assert "3 of 3 tasks" in cli(command, "iris", "--multiclass", strategy).out


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_libsvm_files_may_be_compressed(cli, pack):
    Path("d").write_bytes(pack(LINE.encode()))
    record = cli("solve", "d", "--json").json
    assert (record["verdict"], record["objective"]) == ("verified", approx(0.5))


def test_fractional_labels_are_two_classes(cli):
    Path("d").write_text(LINE.replace("-1", "0.2").replace("+1", "0.7"))
    record = cli("solve", "d", "--json").json
    assert (record["verdict"], record["classes"], record["weights"]) == ("verified", [0.2, 0.7], approx([1]))


def test_solvers_and_problems_are_listed(cli):
    tests = {each["name"]: each["verdict"] for each in cli("solvers", "--json").json["solvers"]}
    assert tests["clarabel"] == tests["osqp"] == tests["native"] == "verified" and tests["scipy"] is None
    assert len(cli("problems", "--json").json["problems"]) >= 15
    assert "xor" in cli("problems").out and "derivation" in cli("problems", "xor").out and "osqp" in cli("solvers").out


@pytest.mark.parametrize(
    ("cause", "content", "options"),
    [
        ("does not exist", None, []),
        ("is empty", "\n", []),
        ("NaN", "1 1:nan\n-1 1:2\n", []),
        ("missing value", "x,y\n1,a\nNaN,b\n2,b\n", []),
        ("only one class", "1 1:1\n1 1:2\n", []),
        ("Line 3", "1 1:1\n1 1:2\n-1 1:x\n", []),
        ("C must be", LINE, ["-C", "0"]),
        ("C must be", LINE, ["-C", "nan"]),
        ("not a number", LINE, ["-C", "big"]),
        ("unknown or not installed", LINE, ["--solver", "best"]),
        ("quadratic", LINE, ["--solver", "scipy"]),
        ("Unknown kernel", LINE, ["--kernel", "cubic"]),
        ("eigenvalue", LINE, ["--kernel", "poly", "--coef0", "-1"]),
        ("means C = inf", LINE, ["--formulation", "hard", "-C", "1"]),
        ("finite C", LINE, ["--formulation", "soft", "-C", "inf"]),
        ("tolerance", LINE, ["--tol", "2"]),
        ("time limit", LINE, ["--time-limit", "-1"]),
        ("memory budget", LINE * 100, ["--kernel", "rbf", "--no-reduce", "--memory", "1"]),
        ("Unrecognized", LINE, ["--fast"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_gets_one_sentence(refused, cause, content, options):
    if content is not None:
        Path("d.txt").write_text(content)
    refused(cause, "verify", "d.txt", *options)


def modules_after(*words):
    code = "import sys\nfrom cvxsvm.cli import main\n"
    code += "try: main(sys.argv[1:])\nfinally: print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True).stderr.split()
    )


def test_commands_import_only_what_they_need(cli):
    assert not {"numpy", "rich"} & modules_after("--help")
    assert not {"numba", "sklearn", "matplotlib"} & modules_after("verify", "xor")
    cli("solve", "xor", "--save", "m")
    assert not {"numba", "cvxpy"} & modules_after("predict", "m", "xor")
