"""Exact answers. Expected values are derived by hand, or rechecked with Python's fractions or with mpmath."""

import json
import pickle
from dataclasses import dataclass
from fractions import Fraction as F

import mpmath
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

import cvxsvm
from benchmarks.hunt import proofs
from benchmarks.hunt.cases import Case
from benchmarks.hunt.fits import Fault
from cvxsvm import InputError, Problem
from cvxsvm.files.catalogue import bundled_paths, read_problem_file
from tests.examples import LINE, LOSSES, OVERLAP, blobs, gaussians

KERNELS = {"linear": ("linear",), "poly(degree=2, gamma=1, coef0=1)": ("poly", 2, 1, 1)}
RATIONAL = [name for name in bundled_paths() if name not in ("wine", "not-separable")]


def exactly(*arguments, **settings):
    result = cvxsvm.solve(Problem(*arguments, **settings), exact=True)
    assert result.verdict == "verified"
    return result.exact


def terms_of(problem, kernel, number=0):
    rows, X = problem.task(number).rows, sparse.csr_array(problem.X).toarray()
    rows = rows[: len(rows) // problem.loss.copies]
    y = problem.y if isinstance(problem.y, np.ndarray) else problem.task(number).y[: len(rows)]
    case = Case(X[rows], y, problem.costs[rows], problem.C, kernel)
    return rows, proofs.terms(case, problem.loss.name, intercept=problem.intercept, **problem.loss.options)


@pytest.mark.parametrize("name", RATIONAL)
def test_a_bundled_problem_prints_its_answer_exactly(cli, name):
    record, problem = cli("solve", name, "--exact", "--json").json, cvxsvm.load_problem(name)
    kernel = ("rbf", 1) if name == "contradiction" else ("poly", 2, 1, 1) if name == "xor" else ("linear",)
    answer, tasks = read_problem_file(bundled_paths()[name]).content["answer"], record.get("tasks", [record])
    assert len(tasks) == (3 if name == "iris" else 1)
    for number, task in enumerate(tasks):
        rows, terms = terms_of(problem, kernel, number)
        proofs.recheck(terms, task["exact"] | {"multipliers": [task["exact"]["multipliers"][row] for row in rows]})
        assert (task["verdict"], task["gap"]) == ("verified", 0)
    if name == "iris":
        assert [task["exact"]["objective"] for task in tasks] == answer["objectives"]
    elif name not in ("breast-cancer", "diabetes"):  # Their fractions have hundreds of digits.
        for key in answer.keys() & record["exact"].keys():
            assert record["exact"][key] == np.array(answer[key], dtype=str).tolist(), key
        assert f"Proved exactly: P = D = {answer['objective']}," in cli("solve", name, "--exact").out


def test_the_recheck_can_fail():
    problem = cvxsvm.load_problem("overlap")
    record, terms = cvxsvm.solve(problem, exact=True).to_dict()["exact"], terms_of(problem, ("linear",))[1]
    with pytest.raises(Fault, match="gap"):
        proofs.recheck(terms, record | {"weights": [str(F(2, 3) + F(1, 10**30))]})


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("command", [cvxsvm.solve, cvxsvm.verify])
def test_every_loss_has_an_exact_optimum(command, loss, kernel):
    X, signs = gaussians(16, 2, 0.8)
    y = signs if "hinge" in loss else np.round(X[:, 0] + np.arange(16) % 3, 1)
    weights = np.arange(16) % 3 / 10 + 0.9
    problem = Problem(np.round(X + 1, 1), y, kernel, loss=loss, sample_weight=weights.round(1), **LOSSES[loss])
    result = command(problem, exact=True)
    proofs.recheck(terms_of(problem, KERNELS[kernel])[1], result.to_dict()["exact"])
    assert (result.verdict, result.tasks[0].model_verdict) == ("verified", "verified")
    exact, floats = result.rows(), cvxsvm.solve(problem).rows()
    assert not any(exact["margin_product"])
    unique = result.exact.support.unique
    assert unique or (kernel == "linear" and loss in ("nu-epsilon", "one-class"))  # So the rest are compared in full.
    assert not unique or exact["role"].tolist() == floats["role"].tolist()
    for name in floats.columns.keys() - {"label", "role"} if unique else ("margin", "slack"):
        assert exact[name].astype(float) == pytest.approx(floats[name], abs=1e-5, nan_ok=True), name


@given(st.integers(0, 10**6), st.sampled_from(list(LOSSES)))
def test_the_search_mends_any_start(seed, loss):
    """max_iter leaves the float answer far off, and whole numbers give ties."""
    random = np.random.default_rng(seed)
    X, signs = random.integers(-2, 3, (10, 2)), np.arange(10) % 2 * 2 - 1
    y = signs if "hinge" in loss else random.integers(0, 3, 10).astype(float)
    problem = Problem(X + 5 * signs[:, None] * (loss == "nu-hinge"), y, loss=loss, **LOSSES[loss])
    result = cvxsvm.solve(problem, exact=True, max_iter=0)
    assert result.verdict == "verified"
    proofs.recheck(terms_of(problem, ("linear",))[1], result.to_dict()["exact"])


def test_numbers_are_read_as_their_shortest_decimals():
    """The margin is 0.1, so w = 10, and b = −2 puts the boundary at 0.2."""
    exact = exactly([0.1, 0.3], [-1, 1], C=np.inf)
    assert (exact.objective, exact.weights, exact.intercept, exact.multipliers) == (50, [10], -2, [50, 50])


def test_weights_are_multiplied_exactly():
    """At so small a C every λ is at its bound. Balanced, the classes' factors are 2/3 and 2."""
    exact = exactly([0, 1, 2, 3], [0, 0, 0, 1], C=0.01, class_weight="balanced")
    assert exact.multipliers == [F(1, 150)] * 3 + [F(1, 50)]
    exact = exactly([0, 1], [0, 1], sample_weight=[0.1, 0.1], class_weight={0: 3, 1: 3})
    assert exact.multipliers == [F(3, 10)] * 2


def test_sparse_and_many_free_rows():
    """With more free rows than columns, the system is solved for w."""
    X, y = gaussians(600, 100, 0.1)
    X = sparse.csr_array(np.where(np.abs(X) > 2, np.round(X), 0))
    problem = Problem(X, y, loss="squared-hinge")
    proofs.recheck(terms_of(problem, ("linear",))[1], cvxsvm.solve(problem, exact=True).to_dict()["exact"])


def test_verify_proves_both_margins(cli):
    """The hard margin of these rows is derived in the bundled problem `line`."""
    result = cvxsvm.verify(Problem(*LINE, C=0.01), exact=True)
    hard = result.hard.exact
    assert (hard.objective, hard.weights, hard.intercept) == (F(1, 2), [1], -2)
    assert result.to_dict()["hard_margin"]["exact"]["multipliers"] == ["0", "1/2", "1/2", "0"]
    done = cli("verify", "not-separable", "--exact")
    assert done.status == 1 and "row 1 = 1/2 × row 0 + 1/2 × row 2" in done.out and "proved exactly" in done.out


def test_separability_follows_the_decimals():
    """As decimals the middle row lies on the segment between the others. As floats it lies 1e-17 off."""
    problem = Problem([[0.1, 0.7], [0.2, 0.8], [0.3, 0.9]], [1, -1, 1], C=np.inf)
    assert cvxsvm.solve(problem).separable is True
    result = cvxsvm.solve(problem, exact=True)
    assert (result.verdict, result.separable) == ("failed", False)
    assert result.exact.shares == {0: F(1, 2), 1: 1, 2: F(1, 2)}


def test_a_model_that_floats_cannot_hold_is_not_called_verified(tmp_path):
    """w = 2/3 and b = −(2·10¹⁵ + 3)/3, and the floats near b are ⅛ apart."""
    result = cvxsvm.solve(Problem([1e15, 1e15 + 3], [-1, 1], C=np.inf), exact=True)
    assert (result.verdict, result.exact.intercept) == ("verified", F(-2 * 10**15 - 3, 3))
    assert "is not verified" in result.summary and result.to_dict()["model_verdict"] == "inconclusive"
    cvxsvm.save_model(result, tmp_path / "model")
    assert cvxsvm.load_model(tmp_path / "model").training["verdict"] == "inconclusive"


def _distance(a, b, power):
    return sum(abs(x - z) ** power for x, z in zip(a, b))


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        ("rbf(0.3)", lambda a, b, dot: mpmath.exp(-_distance(a, b, 2) * 3 / 10)),
        ("laplacian(0.3)", lambda a, b, dot: mpmath.exp(-_distance(a, b, 1) * 3 / 10)),
        ("damped(exp(0.6*linear), gamma=0.3)", lambda a, b, dot: mpmath.exp(-_distance(a, b, 2) * 3 / 10)),
        ("normalized(linear + 1)", lambda a, b, dot: (dot(a, b) + 1) / mpmath.sqrt((dot(a, a) + 1) * (dot(b, b) + 1))),
        ("series(rbf(1), 1, 0, 2)", lambda a, b, dot: 1 + 2 * mpmath.exp(-2 * _distance(a, b, 2))),
        ("linear^2 * columns(rbf(1), 1)", lambda a, b, dot: dot(a, b) ** 2 * mpmath.exp(-((a[1] - b[1]) ** 2))),
    ],
)
@pytest.mark.parametrize("rows", [8, 70])
def test_balls_enclose_the_optimum(kernel, formula, rows):
    """Ridge regression without an intercept has the optimum ½yᵀ(K + I/(2C))⁻¹y."""
    X, y = np.round(gaussians(rows, 2, 0)[0], 1), np.arange(rows) % 3 - 0.5
    result = cvxsvm.solve(Problem(X, y, kernel, loss="squared", intercept=False), exact=True)
    with mpmath.workdps(50):
        points = [[mpmath.mpf(repr(value)) for value in row] for row in X.tolist()]
        K = mpmath.matrix([[formula(a, b, mpmath.fdot) for b in points] for a in points]) + mpmath.eye(rows) / 2
        truth = F(str(mpmath.fdot(y.tolist(), mpmath.cholesky_solve(K, y.tolist())) / 2))
    lower, upper = (F(result.to_dict()["exact"][end]) for end in ("lower", "upper"))
    assert lower <= truth <= upper <= lower * (1 + F(1, 10**20))
    assert result.verdict == "verified" and result.summary.startswith("Proved in ball arithmetic")


def test_a_margin_too_thin_for_floats_is_enclosed():
    """For two rows, the optimum is 1/(1 − K₁₂), and here that is 10¹⁸ + ½ + 10⁻¹⁸/12."""
    exact = exactly([0, 1e-9], [0, 1], "rbf(1)", np.inf)
    assert abs(exact.lower - F(2 * 10**18 + 1, 2)) < F(1, 1000) and exact.upper - exact.lower < F(1, 1000)


def test_a_precomputed_kernel_must_be_exactly_semidefinite():
    x, y = OVERLAP
    assert exactly(np.outer(x, x), y, "precomputed").objective == F(23, 9)
    assert exactly(-((x[:, None] - x) ** 2) / 2, y, "precomputed").objective == F(23, 9)
    assert exactly(x, y, lambda A, B: A @ B.T).objective == F(23, 9)
    assert exactly(x, y, "poly(degree=1, gamma=1, coef0=-0.1)").objective == F(23, 9)
    with pytest.raises(InputError, match="exactly positive semidefinite"):
        exactly(np.outer(x, x) - 1e-14 * np.eye(6), y, "precomputed")


def test_a_loss_of_your_own():
    """With β = r/2 on both rows, w = r/2·2 and r = 1 − w, so w = ½ and the optimum is ⅛ + 2·(½)²/4."""

    @dataclass(frozen=True)
    class Huber(cvxsvm.Loss):
        delta: float = 2.0

        def box(self, signs, bounds):
            return -bounds, bounds

        def curvatures(self, bounds):
            return self.delta / bounds

    class Floating(Huber):
        def curvatures(self, bounds):
            return 2.0 / bounds

    assert exactly([-1, 1], [-1.0, 1.0], loss=Huber()).objective == F(1, 4)
    with pytest.raises(InputError, match="mixes in floats"):
        exactly([-1, 1], [-1.0, 1.0], loss=Floating())


def test_many_classes():
    X, y = blobs(30, 2, 3)
    problem = Problem(np.round(X, 1), y, multiclass="ovr")
    result = pickle.loads(pickle.dumps(cvxsvm.solve(problem, exact=True)))
    for number, task in enumerate(result.to_dict()["tasks"]):
        proofs.recheck(terms_of(problem, ("linear",), number)[1], task["exact"])
    assert result.summary == "3 of 3 tasks are proved exactly." and len(result.rows()) == 90


def test_which_optima_use_each_row():
    """w = (1, 0) needs λ = ½ on each side. Rows 1 and 2 can share theirs, and row 3 would tilt w."""
    result = cvxsvm.solve(Problem([[-1, 0], [1, 0], [1, 0], [1, 1], [3, 0]], [0, 1, 1, 1, 1]), exact=True)
    assert result.exact.support_in == {0: "every", 1: "some", 2: "some", 3: "none"}
    assert result.rows()["optima"].tolist() == ["every", "some", "some", "none", "none"]
    assert "a support vector in some optima 2: rows 1, 2" in " ".join(str(result).split())
    assert exactly(*OVERLAP).support_in is None and exactly(*OVERLAP).support.unique


@example(0)  # λ is not unique.
@example(6)  # It is.
@given(st.integers(0, 10**6))
def test_the_optima_agree_with_linear_programs(seed):
    """Over all λ in the box with the optimal w and Σλ, the least and the largest of each λᵢ."""
    random = np.random.default_rng(seed)
    X, y = random.integers(-1, 2, (12, 2)), np.arange(12) % 2 * 2 - 1
    result = cvxsvm.solve(Problem(X, y), exact=True)
    system = np.vstack([(X * y[:, None]).T, y, np.ones(12)])
    held = {"A_eq": system, "b_eq": system @ np.array(result.exact.multipliers, dtype=float), "bounds": (0, 1)}
    least, most = (np.array([sign * linprog(sign * row, **held).fun for row in np.eye(12)]) for sign in (1, -1))
    assert result.exact.support.unique == (most - least < 1e-7).all()
    if not result.exact.support.unique:
        assert (
            result.rows()["optima"].tolist()
            == np.select([least > 1e-7, most > 1e-7], ["every", "some"], "none").tolist()
        )


def test_fractions_reach_the_table_of_rows_and_the_report(cli, tmp_path):
    done = cli("verify", "overlap", "--exact", "--rows", "rows.csv", "--report", "report.html")
    assert "7/18  11/18" in done.out and "5,1,-2/3,5/3,1,0,0,0,bound" in (tmp_path / "rows.csv").read_text()
    assert "7/18" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "floating-point evidence" in " ".join(cli("verify", "overlap").out.split())
    long = cli("solve", "breast-cancer", "--exact")
    # The bundled problem has this optimum from PIQP.
    assert "≈26.52545516" in long.out and max(map(len, long.out.split())) < 30


def test_fractions_longer_than_python_prints(cli, tmp_path):
    X, y = gaussians(60, 8, 0.1)
    result = cvxsvm.solve(Problem(X, y, "poly(degree=4, gamma=0.1, coef0=1)", 100), exact=True)
    (tmp_path / "long.json").write_text(json.dumps(record := result.to_dict()))
    assert len(record["exact"]["objective"]) > 9000 and "digits" in str(result)
    assert cvxsvm.audit(tmp_path / "long.json", result.problem, exact=True).verdict == "verified"


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (lambda: Problem(*LINE, norm="l1"), "l1 norm"),
        (lambda: Problem(*LINE, nonnegative="all"), "added constraints"),
        (lambda: cvxsvm.formulations.primal(Problem(*LINE)), "cvxpy.Problem"),
        (lambda: Problem(*LINE, cvxsvm.Weighted(cvxsvm.Linear(), lambda X: X[:, 0] + 1)), "no exact form"),
        (lambda: Problem(*gaussians(5001, 2, 1), "rbf"), "5,000 rows"),
        (lambda: Problem(np.ones((5001, 1000)), np.arange(5001) % 2), "5,000,000 entries"),
        (lambda: Problem(*gaussians(300, 2, 0), "rbf", memory=1), "memory budget"),
        (lambda: Problem(*gaussians(30, 2, 0), "(poly(degree=900, gamma=1e-7, coef0=1))^5"), "digits"),
        (lambda: Problem([0, 1, 2, 3], [0, 1, 0, 1], loss="nu-hinge", nu=0.3), "too small"),
    ],
)
def test_what_has_no_exact_answer_is_refused(problem, cause):
    with pytest.raises(InputError, match=cause):
        cvxsvm.solve(problem(), exact=True)


def test_progress_and_the_time_limit():
    messages = []
    cvxsvm.solve(Problem(*OVERLAP, "rbf"), exact=True, progress=messages.append)
    assert any("exact kernel" in each for each in messages) and any("exact step" in each for each in messages)
    result = cvxsvm.solve(Problem(*OVERLAP), exact=True, time_limit=1e-9)
    assert (result.verdict, result.exact) == ("inconclusive", None) and "before the exact proof" in result.summary


def test_long_fractions_are_found_in_a_process_that_can_be_ended(monkeypatch):
    monkeypatch.setattr("cvxsvm.workflows.exact._LONG_DIGITS", 0)
    monkeypatch.setattr("cvxsvm.workflows.exact.search", None)  # A call in this process would fail.
    assert exactly(*OVERLAP).objective == F(23, 9)


def test_a9a_has_no_gap(data):
    result = cvxsvm.solve(cvxsvm.load_problem(data / "a9a.libsvm.gz"), exact=True)
    X, y, exact = result.problem.X.astype(int), 2 * result.problem.codes - 1, result.exact
    beta = np.array(exact.multipliers) * y
    w = np.array([beta[column.indices].sum() for column in X.T.tocsr()[:, :]])
    assert (
        w.tolist() == exact.weights and beta.sum() == 0 and 0 <= min(exact.multipliers) <= max(exact.multipliers) <= 1
    )
    margins = y * (np.add.reduceat(w[X.indices], X.indptr[:-1]) + exact.intercept)
    assert w @ w / 2 + np.maximum(1 - margins, 0).sum() == sum(exact.multipliers) - w @ w / 2 == exact.objective
    assert result.verdict == "verified"
