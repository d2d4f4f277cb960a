"""Matrices that are kernels but for rounding or a constant."""

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import eigvalsh, null_space
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import additive_chi2_kernel

import cvxsvm
from cvxsvm import InputError, Problem, certify
from cvxsvm.verifier import Condition
from tests.examples import LINE, gaussians, textbook_optimum

X, y = gaussians(60, 3, 0.5)
EXACT = X @ X.T
ROUNDINGS = {
    "float32": lambda K: K.astype(np.float32),
    "float32 in float64": lambda K: K.astype(np.float32).astype(float),
    "six decimals": lambda K: K.round(6),
    "six digits": np.vectorize(lambda entry: float(f"{entry:.6g}")),
    "asymmetric": lambda K: (K + 1e-7 * np.random.default_rng(0).normal(size=K.shape)).round(6),
}


@pytest.mark.parametrize("job", [cvxsvm.solve, cvxsvm.verify])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_a_rounded_kernel_is_shifted_by_the_least_that_mends_it(rounding, job):
    K = ROUNDINGS[rounding](EXACT)
    result, balanced = job(Problem(K, y, "precomputed")), null_space(np.ones((1, len(y))))
    shift = -eigvalsh(balanced.T @ (K.astype(float) + K.T) @ balanced / 2)[0]
    assert result.verdict == "verified" and result.to_dict()["kernel_shift"] == approx(shift, rel=1e-4)
    assert "K + δI" in str(result) and result.objective == approx(textbook_optimum(EXACT, y, 1), rel=1e-4)
    assert result.model.decision_function(K) == approx(K @ (result.multipliers * y) + result.intercept, abs=1e-9)
    assert result.separable is not True


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_ridge_regression_on_a_rounded_kernel(rounding):
    ours = cvxsvm.ridge(Problem(ROUNDINGS[rounding](EXACT), y, "precomputed"))
    assert ours.verdict == "verified" and ours.intercept == approx(Ridge(alpha=0.5).fit(X, y).intercept_, abs=1e-4)


def test_four_points_with_six_decimals():
    x = np.array([-3, -1, 2, 5]) / 7
    result = cvxsvm.verify(Problem(np.outer(x, x).round(6), LINE[1], "precomputed"))
    assert result.verdict == "verified" and result.objective == approx(textbook_optimum(np.outer(x, x), LINE[1], 1))
    assert result.separable


def test_a_shift_that_changes_the_problem_is_inconclusive():
    rows, labels = load_breast_cancer(return_X_y=True)
    problem = Problem((rows @ rows.T).astype(np.float32), labels, "precomputed", 100)
    result = cvxsvm.solve(problem, tol=1e-6)
    assert result.verdict == "inconclusive" and "float64" in result.summary and "scale" in result.summary
    assert result.certificate.missed == {Condition.KERNEL_AS_GIVEN}
    assert not certify(problem.task(), result.certificate.solution, 1e-6).holds
    assert cvxsvm.path(problem, [100]).verdict == cvxsvm.ridge(problem).verdict == "inconclusive"
    assert cvxsvm.audit(result, problem).verdict == "inconclusive"


def test_a_shift_does_not_make_the_data_separable():
    result = cvxsvm.solve(Problem(EXACT.round(6), y, "precomputed", np.inf))
    assert (result.verdict, result.separable) == ("inconclusive", None)
    assert cvxsvm.path(Problem(EXACT.round(6), y, "precomputed"), [1, 1e12]).hard_from is None


def test_an_svc_on_a_rounded_kernel_is_not_blamed_for_the_shift():
    K = EXACT.round(6)
    assert cvxsvm.audit(svm.SVC(kernel="precomputed", tol=1e-9).fit(K, y), K, y).verdict == "verified"
    assert cvxsvm.audit(svm.SVC(kernel="precomputed", tol=0.9).fit(K, y), K, y).verdict == "failed"


@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize("kernel", [lambda A, B: -cdist(A, B, "sqeuclidean") / 2, "poly(1, 1, -5)"])
def test_a_kernel_but_for_a_constant_gives_the_linear_model(kernel, solver):
    result, theirs = cvxsvm.verify(Problem(X, y, kernel), solver), svm.SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert result.verdict == "verified" and result.to_dict()["kernel_shift"] == 0 and not result.separable
    assert result.model.decision_function(X + 1) == approx(theirs.decision_function(X + 1), abs=1e-4)


def test_the_additive_chi_squared_kernel():
    rows = np.abs(X + 1)
    ours, theirs = (kind(kernel=additive_chi2_kernel, tol=1e-9).fit(rows, y) for kind in (cvxsvm.SVC, svm.SVC))
    assert ours.decision_function(rows) == approx(theirs.decision_function(rows), abs=1e-4)


def test_a_constant_matters_once_b_is_constrained():
    with pytest.raises(InputError, match="b is not free"):
        Problem(EXACT - 5, y, "precomputed", constraints=lambda v: [v.b == 0])


@pytest.mark.parametrize(
    ("K", "cause"),
    [
        (EXACT.round(2), "more than rounding explains.*float64"),
        (1e-9 * EXACT.round(2), "more than rounding explains"),
        (EXACT + np.triu(np.full_like(EXACT, 0.01)), r"not symmetric.*\(K \+ Kᵀ\)/2"),
    ],
)
def test_what_six_digits_cannot_explain_is_refused_with_a_remedy(K, cause):
    with pytest.raises(InputError, match=cause):
        Problem(K, y, "precomputed")


def test_a_matrix_that_you_vouch_for_is_not_checked_and_the_verdict_says_so(monkeypatch, tmp_path):
    x, y = np.array([0.0, 1, 3, 4]), [0, 0, 1, 1]
    monkeypatch.setattr("cvxsvm.data.gram.checked_gram", None)
    result = cvxsvm.solve(cvxsvm.Problem(np.outer(x, x), y, "precomputed(vouched=1)"))
    assert result.verdict == "verified" and result.objective == approx(0.5) and "rests on your word" in result.summary
    cvxsvm.save_model(result, tmp_path / "m")
    assert cvxsvm.load_model(tmp_path / "m").kernel == cvxsvm.Precomputed(vouched=True)
    assert cvxsvm.SVC(kernel=cvxsvm.Precomputed(vouched=True)).fit(np.outer(x, x), y).certificate_.vouched
    with pytest.raises(cvxsvm.InputError, match="exactly positive semidefinite"):
        cvxsvm.solve(cvxsvm.Problem(np.outer(x, x) - 1e-9 * np.eye(4), y, "precomputed(vouched=1)"), exact=True)
