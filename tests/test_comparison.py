"""Each solver gets the user's problem, and is shown as its own users know it."""

import csv
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from sklearn.datasets import load_iris

import cvxsvm
from cvxsvm import InputError, Problem, formulations
from cvxsvm.solvers.native.engine import Native
from tests.examples import CVXPY_SOLVERS, LINE, gaussians, sample_for, write_csv

BUILDERS = {
    "soft": formulations.soft_margin,
    "hinge": formulations.hinge_ridge,
    "dual": formulations.dual,
    "primal": formulations.primal,
}


def words(text):
    return " ".join(str(text).split())


def assert_first_attempts_are_the_users_own(problem, solvers):
    result = cvxsvm.compare(problem, solvers)
    assert result.verdict == "verified" and len(result.tasks[0].main.runs) >= 4  # Two forms on two solvers.
    for run in result.tasks[0].main.runs:
        program, first = BUILDERS[run.formulation](problem), run.attempts[0]
        program.solve(solver=run.solver.upper())
        assert (first.status, first.iterations) == (program.status, program.solver_stats.num_iters)
        assert first.rows == len(problem.codes) and not first.guided
        assert first.compile_seconds > 0 and first.solve_seconds > 0
    return result


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "rbf"}, {"kernel": "2*linear"}, {"loss": "svdd"}, {"nonnegative": [0]}]
)
def test_the_first_attempt_is_cvxpys_own_call(settings):
    X, y = gaussians(80, 3, 0.5)
    assert_first_attempts_are_the_users_own(Problem(X + 40, y, C=1, **settings), ["clarabel", "osqp", "scs"])


def test_german_numer_is_compared_whole(data):
    result = assert_first_attempts_are_the_users_own(cvxsvm.load_problem(data / "german.numer.libsvm"), None)
    assert {run.rows for run in result.runs} == {1000} and result.to_dict()["guess"] is None


@pytest.mark.parametrize("formulation", ["soft", "hinge", "dual"])
@pytest.mark.parametrize(("kernel", "rows"), [("linear", 1000), ("rbf(0.1)", 600)])
def test_the_native_engine_plays_no_part(monkeypatch, kernel, rows, formulation):
    monkeypatch.delattr(Native, "solve")
    result = cvxsvm.solve(Problem(*gaussians(rows, 2, 0.5), kernel), "clarabel", formulation)
    assert result.verdict == "verified" and result.runs[0].rows == rows and "reduced" not in str(result)


def test_the_hinges_lower_bound_is_its_own_solvers_duals():
    runs = cvxsvm.compare(Problem(*gaussians(60, 2, 0.5)), ["clarabel", "scs"]).tasks[0].main.runs
    lower = {(run.formulation, run.solver): run.certificate.lower for run in runs}
    assert {run.verdict for run in runs} == {"verified"}
    assert lower["hinge", "scs"] == approx(lower["dual", "scs"], rel=1e-14)
    assert lower["hinge", "clarabel"] == approx(lower["dual", "clarabel"], rel=1e-14) != lower["dual", "scs"]


@pytest.mark.parametrize(
    ("job", "kernel", "rows"),
    [(cvxsvm.verify, "linear", 1001), (cvxsvm.verify, "rbf", 601), (cvxsvm.compare, "rbf", 1501)],
)
def test_a_larger_problem_is_reduced_and_says_so(job, kernel, rows):
    result = job(Problem(*gaussians(rows, 2, 0.5), kernel), "clarabel")
    assert result.verdict == "verified" and max(run.rows for run in result.tasks[0].main.runs) < 200
    assert all(phrase in words(result) for phrase in ("reduced", "--no-reduce", "not comparable"))


def test_the_reduction_can_be_asked_for_or_ruled_out(cli):
    for rows, flag, whole in ((200, "--reduce", False), (1200, "--no-reduce", True)):
        record = cli(
            "solve", write_csv(Path("d.csv"), *gaussians(rows, 2, 0.5)), "--solver", "clarabel", flag, "--json"
        ).json
        assert record["verdict"] == "verified" and (record["runs"][0]["rows"] == rows) == whole


def test_the_last_resort_follows_bounded_effort(monkeypatch):
    monkeypatch.setattr("cvxsvm.solvers.cvxpy.route._WORK", 1)
    X, y = gaussians(500, 4, 0.3)
    result = cvxsvm.solve(Problem(X * [1, 1e2, 1e4, 1e-2], y), "osqp", "dual")
    assert result.verdict == "verified" and "last resort" in words(result)
    assert [attempt.guided for attempt in result.runs[0].attempts[:2]] == [False, True]


def test_a_false_claim_at_the_defaults_is_shown_and_then_mended():
    X, y = load_iris(return_X_y=True)
    result = cvxsvm.compare(Problem(X[:100] * 1e6, y[:100]), "clarabel", "soft")
    first, *_, last = result.runs[0].attempts
    assert result.verdict == "verified" and first.status == "optimal" and first.gap > 1e-3 > last.gap
    assert "at CVXPY's defaults" in str(result) and "what it took" in str(result)


def test_no_run_is_charged_for_an_import():
    code = """
import sys, cvxsvm
from cvxsvm import formulations
build, loaded = formulations.BY_NAME["soft"], []
formulations.BY_NAME["soft"] = lambda design: loaded.append(set(sys.modules)) or build(design)
cvxsvm.solve(cvxsvm.Problem([0, 1, 3, 4], [0, 0, 1, 1]), "osqp")
print(sorted(name for name in sys.modules.keys() - loaded[0] if not name.startswith("cvxsvm")))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_all_solvers(cli, refused):
    runs = cli("compare", "overlap", "--solver", "all", "--formulation", "dual", "--json").json["runs"]
    right = [run for run in runs if run["verdict"] == "verified" and run["value"] == approx(23 / 9)]
    assert {run["solver"] for run in right} >= set(CVXPY_SOLVERS)
    refused("Only compare and benchmark", "verify", "overlap", "--solver", "all")


def test_a_solvers_own_options(cli, refused):
    record = cli(
        "compare",
        "iris-overlap",
        "--solver-option",
        "osqp.max_iter=25",
        "--solver-option",
        "OSQP.polishing=false",
        "--json",
    ).json
    runs = [run for run in record["runs"] if run["verdict"]]
    assert {(run["solver"], run["verdict"]) for run in runs} == {("clarabel", "verified"), ("osqp", "inconclusive")}
    assert {each["iterations"] for run in runs for each in run["attempts"] if run["solver"] == "osqp"} == {25}
    loose = cvxsvm.solve(Problem(*gaussians(60, 2, 0.5)), "scs", solver_options={"eps_abs": 0.1, "eps_rel": 0.1})
    assert loose.verdict == "inconclusive" and "not asked for our tolerance" in loose.summary
    refused("does not take the option", "verify", "line", "--solver-option", "no_such=1")
    refused("not among this job's", "verify", "line", "--solver-option", "osqp.max_iter=5")
    refused("Say which", "compare", "line", "--solver-option", "max_iter=5")
    refused("such as osqp.max_iter=500", "compare", "line", "--solver-option", "osqp")


@pytest.fixture(scope="module")
def measured():
    problems = {
        "=1+1": "overlap",
        r"a_b & 50% $x$ \input{x} | [y](z) <b>": Problem(*sample_for("epsilon", 30)[:2], loss="epsilon"),
    }
    return cvxsvm.benchmark(
        problems, ["clarabel", "osqp", "native"], repeat=2, solver_options={"osqp.max_iter": 2, "osqp.polishing": False}
    )


def test_a_benchmark_has_a_line_for_each_data_set_formulation_and_solver(measured):
    lines = [(line.formulation, line.solver) for line in measured.lines if line.data == "=1+1"]
    assert lines == [
        *((name, solver) for name in ("soft", "hinge", "dual") for solver in ("clarabel", "osqp")),
        ("dual", "native"),
    ]
    assert len(measured.lines) == 12 and measured.verdict == "inconclusive"
    outcomes = {(line.solver, line.verdict) for line in measured.lines}
    assert outcomes == {("clarabel", "verified"), ("osqp", "inconclusive"), ("native", "verified")}
    assert [line.objective for line in measured.lines[:6:2]] == approx([23 / 9] * 3)


def test_the_profile_counts_only_verified_answers(measured):
    """Clarabel takes 3/2 of the best time on four of five problems, and its last resort on the other does not count."""
    lines = [
        replace(line, seconds={"clarabel": 3.0, "osqp": 1e-9, "native": 2.0}[line.solver]) for line in measured.lines
    ]
    timed = replace(measured, lines=(replace(lines[0], last_resort=True), *lines[1:]))
    assert timed.ratios == {"clarabel": [np.inf, *[1.5] * 4], "osqp": [np.inf] * 5, "native": [1.0] * 5}
    drawn = cvxsvm.plots.profile(timed, Figure().add_subplot()).lines
    assert [line.get_ydata()[-1] for line in drawn] == [0.8, 0, 1] and "image/png" in timed.to_html()


def test_names_in_a_benchmarks_tables_stay_text(measured, tmp_path):
    for ending in ("csv", "md", "tex"):
        measured.save_table(tmp_path / f"t.{ending}")
    assert next(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))["data"] == "'=1+1"
    markdown = (tmp_path / "t.md").read_text(encoding="utf-8").splitlines()
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown} == {14} and r"\[y\]\(z\) \<b\>" in markdown[-1]
    assert r"a\_b \& 50\% \$x\$ \textbackslash{}input\{x\} \textbar{}" in (tmp_path / "t.tex").read_text()


def test_a_benchmark_from_the_command_line(cli, refused):
    shutil.copy(write_csv(Path("d.csv"), *gaussians(40, 2, 0.5)), "e.csv")
    done = cli(
        "benchmark",
        "d.csv",
        "iris",
        "d.csv",
        "--repeat",
        "1",
        "--solver",
        "clarabel",
        "--table",
        "t.csv",
        "--plot",
        "p.png",
    )
    lines = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert done.status == 0 and [line["data"] for line in lines[::3]] == ["d.csv", "iris", "d.csv (2)"]
    # The three optima that the bundled problem `iris` derives.
    assert float(lines[3]["objective"]) == approx(7800 / 10427 + 575 / 2823 + 6274399 / 398125, rel=1e-6)
    refused("would be lost", "benchmark", "d.csv", "e.csv", "--table", "e.csv")
    refused("must end in .csv or .md or .tex", "benchmark", "d.csv", "--table", "t.txt")
    refused("repeat must be", "benchmark", "d.csv", "--repeat", "0")
    with pytest.raises(InputError, match="at least one"):
        cvxsvm.benchmark([])


def test_a_benchmark_that_runs_out_of_time():
    result = cvxsvm.benchmark([Problem(*LINE)], "clarabel", time_limit=1e-9)
    assert result.verdict == "inconclusive" and {line.status for line in result.lines} == {"time_limit"}
