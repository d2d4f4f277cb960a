"""The route through CVXPY: retries, limits, the reduction, and the groups of checks."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.reductions.solvers.defines import SOLVER_MAP_QP
from pytest import approx
from scipy import sparse
from sklearn.datasets import load_iris

import cvxsvm
from cvxsvm import Problem
from cvxsvm.options import Options
from cvxsvm.rewrites.reduction import Reduction
from cvxsvm.rewrites.vertex import near_a_vertex
from cvxsvm.solvers.cvxpy.retries import Search
from cvxsvm.solvers.cvxpy.stage import Stage
from cvxsvm.solvers.registry import DIALECTS
from cvxsvm.verifier import Condition
from tests.examples import CVXPY_SOLVERS, LINE, gaussians, textbook_optimum


@pytest.mark.parametrize("solver", CVXPY_SOLVERS)
def test_a_badly_scaled_problem_is_retried_on_the_same_solver(solver):
    """The bundled problem `iris-separable` derives the optimum, which the scale divides by 1e6²."""
    X, y = load_iris(return_X_y=True)
    result = cvxsvm.solve(Problem(X[:100] * 1e6, y[:100]), solver.upper())
    assert result.verdict == "verified" and result.objective == approx(7800 / 10427 / 1e12, rel=1e-8, abs=0)
    assert [run.solver for run in result.runs] == [solver]
    *missed, last = result.runs[0].attempts
    assert last.gap <= 1e-6 and (missed or solver == "scs")  # At our tolerance SCS needs no help here.


@pytest.mark.parametrize("solver", CVXPY_SOLVERS)
def test_the_tolerance_and_a_generous_time_limit_are_understood(solver):
    result = cvxsvm.verify(Problem(*gaussians(30, 2, 0.5)), solver, tol=1e-8, time_limit=600)
    assert result.verdict == "verified" and max(run.gap for run in result.tasks[0].main.runs) <= 1e-8


@pytest.mark.parametrize("solver", ["native", *CVXPY_SOLVERS])
def test_no_time_gives_no_verdict(solver):
    result = cvxsvm.verify(Problem(*gaussians(400, 2, 0.5), "rbf"), solver, time_limit=1e-9)
    assert (result.verdict, result.runs[0].status) == ("inconclusive", "time_limit")


@pytest.mark.parametrize("kernel", ["linear", "rbf(0.2)", "poly(2, 0.5, 1)"])
def test_the_reduced_problem_has_the_whole_problems_optimum(kernel):
    X, y = gaussians(400, 3, 0.5)
    problem = Problem(np.round(X), y, kernel, sample_weight=1 + np.arange(400) % 2)
    reduced, whole = cvxsvm.verify(problem, reduce=True), cvxsvm.solve(problem, formulation="dual")
    assert reduced.verdict == whole.verdict == "verified"
    assert reduced.objective == approx(textbook_optimum(problem.kernel(problem.X), y, problem.costs), rel=1e-8)
    assert max(run.rows for run in reduced.runs) < 200 and whole.runs[0].rows == 400


@pytest.mark.parametrize("formulation", ["soft", "dual"])
def test_a_poor_guess_costs_time_but_not_correctness(formulation):
    X, y = gaussians(500, 3, 0.5)
    task, guess = Problem(X, y).task(), cvxsvm.solve(Problem(X[:, ::-1] * [1, 1, 0.1], y)).certificate
    search = Search(formulation, "clarabel", Options.start(1e-6))
    search.with_guess(Stage(task, guess, Reduction.around(task, guess)), None)
    run = search.best(500)
    assert run.verdict == "verified" and run.attempts[0].rows < run.attempts[-1].rows
    assert run.value == approx(textbook_optimum(X @ X.T, y, 1), rel=1e-6)


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_a_whole_class_on_the_margin_is_still_reduced(solver):
    # Three rows of the larger class surround each of the other. So w = 0 and b = −1, and each of those 600 pays 2.
    random = np.random.default_rng(0)
    few, (first, second) = random.normal(size=(600, 4)), random.normal(size=(2, 600, 4))
    X, y = np.vstack([few, few + first, few + second, few - first - second]), np.repeat([1, -1], [600, 1800])
    result = cvxsvm.verify(Problem(X, y), solver)
    assert result.verdict == "verified" and result.objective == approx(1200, rel=1e-6)
    assert max(run.rows for run in result.runs) < 300


@pytest.mark.parametrize("loss", ["hinge", "epsilon"])
def test_moving_toward_a_vertex_keeps_w_the_sum_and_the_box(loss):
    random = np.random.default_rng(1)
    X, weights = random.normal(size=(3000, 5)) * [1e-4, 1, 1, 1, 1e4], random.uniform(1, 3, 3000)
    task = Problem(X, np.arange(3000) % 2, loss=loss, sample_weight=weights).task()
    before = task.bounds * random.random(len(task))
    after = near_a_vertex(task, before)
    assert len(task.free(after)) < 50 and ((after >= 0) & (after <= task.bounds)).all()
    columns = np.column_stack([X / X.std(axis=0), np.ones(3000)])[task.rows]
    assert task.coefficients(after - before) @ columns == approx(0, abs=1e-7)


def test_wide_sparse_rows_go_through_cvxpy():
    X, y = sparse.random(400, 3000, 0.01, rng=0, format="csr"), np.arange(400) % 2 * 2 - 1.0
    result = cvxsvm.verify(Problem(X, y))
    assert (result.verdict, result.separable) == ("verified", True)
    assert result.objective == approx(textbook_optimum((X @ X.T).toarray(), y, 1), rel=1e-7)


def test_the_hard_margin_is_checked_beside_the_soft_one():
    hard = cvxsvm.verify(Problem(*LINE, C=0.1)).hard
    assert [(run.formulation, run.value) for run in hard.runs] == [("hard", approx(0.5)), ("hard-dual", approx(0.5))]
    assert hard.verdict == "verified" and hard.checks[-1].condition is Condition.SOFT_AGREEMENT


def test_agreement_with_the_soft_margin_can_fail(monkeypatch):
    from cvxsvm import formulations

    monkeypatch.setitem(
        formulations.BY_NAME, "soft", lambda data: formulations.soft_margin(replace(data, C=data.C / 100))
    )
    result = cvxsvm.verify(Problem(*LINE, C=np.inf))
    assert result.verdict == "failed" and [check.name for check in result.tasks[0].main.checks if not check.holds] == [
        "agreement with the soft margin"
    ]


@pytest.mark.parametrize(
    ("kernel", "shift", "separable"), [("linear", 0.5, False), ("linear", 4, True), ("poly(2, 1, 1)", 0.5, False)]
)
def test_separability_is_decided_on_many_rows(kernel, shift, separable):
    result = cvxsvm.solve(Problem(*gaussians(3000, 3, shift), kernel, np.inf))
    assert (result.separable, result.verdict) == (separable, "verified" if separable else "failed")


@pytest.mark.parametrize("extra", [lambda X: X[:, :0], lambda X: 2 * X[:, :3], lambda X: X[:, :2] / 3 + X[:, 2:4]])
def test_a_large_witness_with_columns_that_are_dependent_exactly_or_up_to_rounding(extra):
    X, y = gaussians(600, 60, 0.05)
    X = np.column_stack([X, extra(X)])
    witness = cvxsvm.solve(Problem(X, y, C=np.inf)).separability
    assert witness.separable is False and witness.shares.min() >= 0
    assert [witness.shares[y[witness.rows] == sign].sum() for sign in (-1, 1)] == approx([1, 1])
    assert (witness.shares * y[witness.rows]) @ X[witness.rows] == approx(0, abs=1e-13)


@pytest.mark.parametrize(("rows", "columns"), [(20, 3), (150, 60)])
def test_a_margin_at_rounding_level_is_never_called_not_separable(rows, columns):
    X, y = gaussians(rows, columns, 0)
    assert cvxsvm.solve(Problem(X, y, C=np.inf)).separable is False  # So the thin margin is the only one.
    separable = cvxsvm.solve(Problem(np.column_stack([X, X[:, 0] + 1e-14 * y]), y, C=np.inf)).separable
    # The last column less the first separates. With 60 columns the exact search may run out of work.
    assert separable is True or (separable is None and columns == 60)


def test_compare_measures_primal_against_dual_and_solver_against_solver():
    result = cvxsvm.compare(Problem(*gaussians(50, 2, 3), "rbf(0.1)"), ["clarabel", "osqp", "piqp"])
    assert result.verdict == "verified" and len({(run.formulation, run.solver) for run in result.runs}) == 15
    assert len(result.differences) == 3 * 3 + 2 * 5  # 3 primals on 3 solvers; 2 later solvers on 5 formulations.
    assert all(each.weights < 1e-3 and each.predictions == 0 for each in result.differences)


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", ["heart_scale", "a1a", "svmguide1", "german.numer", "spambase"])
def test_real_data_are_verified_as_they_are(data, name, kernel, solver):
    assert cvxsvm.verify(cvxsvm.load_problem(data / f"{name}.libsvm", kernel=kernel), solver).verdict == "verified"


@pytest.mark.parametrize(
    ("file", "kernel", "C", "optimum"),
    [
        ("heart_scale.libsvm", "linear", 1, 92.47337462),
        ("a1a.libsvm", "linear", 0.05, 30.66938554),
        ("a1a.libsvm", "rbf(0.05)", 1, 567.7867566),
        ("a9a.libsvm.gz", "linear", 1, 11433.38724),
        ("a9a.libsvm.gz", "rbf(0.05)", 1, 10725.85159),
        ("w8a.libsvm.gz", "linear", 1, 1486.820595),
    ],
)
def test_known_optima(data, file, kernel, C, optimum):
    """Linear: plain CVXPY's primal, by Clarabel at 1e-11. RBF: the dual value of scikit-learn's SVC at tol=1e-6."""
    result = cvxsvm.verify(cvxsvm.load_problem(data / file, kernel=kernel, C=C))
    assert result.verdict == "verified" and result.objective == approx(optimum, rel=1e-9)


def test_the_libsvm_faqs_optimum_and_support_vectors(data):
    """The FAQ prints obj = -100.877286, nSV = 132 and nBSV = 107. The further digits are ``textbook_optimum``'s."""
    result = cvxsvm.verify(cvxsvm.load_problem(data / "heart_scale.libsvm", kernel="rbf(1/13)"))
    assert result.verdict == "verified" and result.objective == approx(100.8772916, rel=1e-9)
    support = result.tasks[0].main.support
    assert (len(support.free) + len(support.bound), len(support.bound)) == (132, 107)


@pytest.mark.parametrize("careful", [False, True])
@pytest.mark.parametrize("solver", CVXPY_SOLVERS)
def test_each_solver_accepts_its_settings_and_obeys_an_iteration_limit(solver, careful):
    dialect, program = DIALECTS[solver], cvxsvm.formulations.soft_margin(Problem(*gaussians(40, 2, 0.5)))
    settings = dialect.settings(1e-8, careful) | ({dialect.time: 100.0} if dialect.time else {})
    program.solve(solver=solver.upper(), **settings)
    assert program.status == "optimal"
    with warnings.catch_warnings(action="ignore"):
        program.solve(solver=solver.upper(), warm_start=False, **settings | {dialect.iterations: 2})
    assert program.status != "optimal"


def test_a_solver_without_a_dialect_runs_at_its_defaults(monkeypatch):
    monkeypatch.delitem(DIALECTS, "clarabel")
    result = cvxsvm.solve(Problem(*LINE), "clarabel", time_limit=100)
    assert result.verdict == "verified" and result.runs[0].attempts[0].settings == "as written"


def test_a_solver_that_cannot_be_tightened_is_not_blamed(monkeypatch):
    monkeypatch.delitem(DIALECTS, "scs")
    result = cvxsvm.verify(Problem(*gaussians(40, 2, 0.5)), "scs", tol=1e-11)
    assert result.verdict == "inconclusive" and "cannot ask scs" in result.summary


@pytest.mark.parametrize("solver", ["proxqp", "qpalm", "daqp", "qoco", "ecos", "cvxopt"])
@pytest.mark.parametrize("name", ["three-points", "overlap", "xor", "iris-overlap"])
def test_the_other_free_solvers(name, solver):
    if solver.upper() not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    result = cvxsvm.verify(problem := cvxsvm.load_problem(name), solver, time_limit=100)
    derived = float(Fraction(problem.origin.answer["objective"]))
    assert (result.verdict, result.objective) == ("verified", approx(derived, rel=1e-6))


class Panic(BaseException):
    pass


@pytest.mark.parametrize("kind", [RuntimeError, Panic])
def test_a_solvers_own_error_ends_only_its_run(monkeypatch, cli, kind):
    def unlicensed(*arguments, **settings):
        raise kind("No licence\nwas found.")

    monkeypatch.setattr(type(SOLVER_MAP_QP["OSQP"]), "solve_via_data", unlicensed)
    done = cli("compare", "overlap", "--json")
    outcomes = {(run["solver"], run["verdict"]) for run in done.json["runs"] if run["verdict"]}
    assert outcomes == {("clarabel", "verified"), ("osqp", "inconclusive")}
    assert "No licence was found. The solver clarabel can" in " ".join(
        cli("verify", "xor", "--solver", "osqp").out.split()
    )
    tests = {each["name"]: each for each in cli("solvers", "--json").json["solvers"]}
    assert "No licence" in tests["osqp"]["message"] and tests["clarabel"]["verdict"] == "verified"


@pytest.mark.parametrize("time_limit", [None, 300])
def test_a_large_problem_is_solved_in_another_process(monkeypatch, time_limit):
    monkeypatch.setattr("cvxsvm.solvers.cvxpy.worker._LARGE", 0)
    monkeypatch.setattr("cvxsvm.solvers.cvxpy.calling._solve", None)  # A call in this process would fail.
    assert cvxsvm.solve(Problem(*LINE, "rbf"), "osqp", time_limit=time_limit).verdict == "verified"


def test_ctrl_c_ends_a_worker_that_is_deaf_to_it(monkeypatch):
    def deaf(design):
        os.kill(os.getppid(), signal.SIGINT)
        threading.Event().wait()

    monkeypatch.setattr("cvxsvm.solvers.cvxpy.worker._LARGE", 0)
    monkeypatch.setitem(cvxsvm.formulations.BY_NAME, "soft", deaf)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            cvxsvm.solve(Problem(*LINE), "osqp")
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("solver", ["osqp", "scs"])
def test_ctrl_c_that_a_solver_caught_still_ends_the_job(solver):
    """The solver is given a tolerance that it cannot reach, and the signal comes once it listens."""
    code = f"""
import os, signal, subprocess, cvxsvm, numpy as np
from cvxsvm.options import Options
from cvxsvm.solvers.cvxpy.calling import call
from cvxsvm.solvers.registry import DIALECTS
from dataclasses import replace
signal.signal(signal.SIGINT, lambda *_: None)
X = np.random.default_rng(0).normal(size=(300, 2))
program = cvxsvm.formulations.soft_margin(cvxsvm.Problem(X, np.arange(300) % 2, "rbf"))
sender = subprocess.Popen(f"while kill -INT {{os.getpid()}}; do sleep 0.1; done", shell=True)
try:
    endless = replace(DIALECTS["{solver}"], tightest=0, usual_iterations=10**6).settings(1e-30, careful=False)
    call(lambda: program, "{solver}", endless, Options())
except KeyboardInterrupt:
    print("raised")
finally:
    sender.kill()
"""
    assert "raised" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stdout


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p)), lambda p: p.copy()]
)
@pytest.mark.parametrize("name", ["soft_margin", "dual", "hinge_ridge", "hard_margin"])
def test_a_program_can_be_copied_and_pickled(name, again):
    program = getattr(cvxsvm.formulations, name)(Problem(*LINE))
    other = again(program)
    other.solve(solver="CLARABEL")
    for each in (other, again(other)):
        assert (each.answer().weights[0], each.answer().intercept, each.value) == approx((1, -2, 0.5), abs=1e-6)
