"""Small inputs that other SVM tools get wrong, natively and through CVXPY."""

from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from sklearn.svm import SVC

import cvxsvm
from cvxsvm import Problem
from tests.examples import CVXPY_SOLVERS, LINE, gaussians

x, y = LINE
BUNDLED = cvxsvm.list_problems().problems


@pytest.fixture(params=["native", "clarabel", "osqp"])
def fit(request):
    def run(*arguments, **settings):
        result = (cvxsvm.solve if request.param == "native" else cvxsvm.verify)(
            Problem(*arguments, **settings), request.param
        )
        assert result.verdict == "verified"
        return result

    return run


@pytest.mark.parametrize(
    ("rows", "C", "w", "b"),
    [
        (x + 1e5, 1, 1, -100002),
        (x + 100, 1, 1, -102),
        (x * 1e4, np.inf, 1e-4, -2),
        (x * 1e-6, np.inf, 1e6, -2),
        (x * 1000, 1, 1e-3, -2),
    ],
)
def test_shifts_and_scales(fit, rows, C, w, b):
    """From the line's optimum: adding t to x lowers b by tw, and scaling x by s divides w by s and λ by s²."""
    result = fit(rows, y, C=C)
    assert (result.weights[0], result.intercept) == approx((w, b), rel=1e-8)
    assert result.multipliers == approx(np.array([0, 0.5, 0.5, 0]) * w**2, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("shape", "scale", "dtype", "C", "objective", "digits"),
    [
        # Each is the textbook primal in plain CVXPY, by Clarabel at a tolerance of 1e-12, except at C = 1e10.
        # There it is C times the least sum of slacks, which SciPy's linprog puts at 28.157353.
        ((60, 2, 0.5), 1000, float, 1, 28.1573537, 1e-8),
        ((60, 2, 0.5), 1, float, 1e10, 2.815735e11, 1e-6),
        ((40, 2, 1), 100, float, 1e-4, 6.04095e-4, 1e-6),
        ((40, 2, 1), 100, np.float32, 1e-4, 6.04095e-4, 1e-6),
    ],
)
def test_extreme_scales_and_prices(fit, shape, scale, dtype, C, objective, digits):
    X, labels = gaussians(*shape)
    assert fit((X * scale).astype(dtype), labels, C=C).objective == approx(objective, rel=digits)


@pytest.mark.parametrize("labels", [y[:, None], [0, 0, 1, 1], ["no", "no", "yes", "yes"], [0.2, 0.2, 0.7, 0.7]])
def test_any_two_labels(fit, labels):
    result = fit(x, labels)
    assert (result.weights[0], result.intercept, result.objective) == approx((1, -2, 0.5))


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("precomputed", [False, True])
def test_a_row_of_weight_zero_takes_no_part(fit, precomputed, C):
    """The other rows are the line, whose f is x − 2."""
    X = np.array([[-5.0], [0], [1], [3], [4]])
    X, kernel = (X @ X.T, "precomputed") if precomputed else (X, "linear")
    result = fit(X, [-1, -1, -1, 1, 1], kernel, C, sample_weight=[0, 1, 1, 1, 1])
    assert result.support.tolist() == [2, 3]
    assert result.model.decision_function(X) == approx([-7, -2, -1, 1, 2])


def test_balanced_classes_count_the_weights(fit):
    X, labels, weights = np.c_[[0, 1, 2, 3, 4, 9]], np.array([0, 0, 1, 0, 1, 1]), [5, 1, 1, 1, 1, 1]
    result = fit(X, labels, "rbf(0.2)", sample_weight=weights, class_weight="balanced")
    theirs = SVC(gamma=0.2, class_weight="balanced", tol=1e-10).fit(X.repeat(weights, axis=0), labels.repeat(weights))
    assert result.model.decision_function(X) == approx(theirs.decision_function(X), abs=1e-6)


@pytest.mark.parametrize(
    ("X", "kernel", "eigenvalue"), [([[1, 2], [2, 1]], "precomputed", "-1,"), ([0, 1], "poly(2, 1, -1)", "-0.618")]
)
def test_indefinite_kernels_are_refused_with_the_evidence(X, kernel, eigenvalue):
    """The first matrix has the eigenvalues 1 ± 2. The second is [[1, 1], [1, 0]], with (1 ± √5)/2."""
    with pytest.raises(cvxsvm.InputError, match=f"eigenvalue {eigenvalue}"):
        Problem(X, [-1, 1], kernel)


def floats(value):
    if isinstance(value, list):
        return list(map(floats, value))
    return float(Fraction(value)) if isinstance(value, str) else value


@pytest.mark.parametrize("solver", ["native", *CVXPY_SOLVERS])
@pytest.mark.parametrize("file", BUNDLED, ids=lambda file: file.path.stem)
def test_bundled_problems_have_their_known_answers(file, solver):
    answer = file.content["answer"]
    result = cvxsvm.verify(cvxsvm.load_problem(file.path.stem), solver)
    assert result.verdict == answer.get("verdict", "verified") and answer["derivation"].strip()
    assert answer.keys() & {"objective", "objectives", "verdict"}
    for name in answer.keys() - {"verdict", "derivation", "multipliers_unique", "objectives"}:
        assert getattr(result, name) == approx(floats(answer[name]), rel=1e-8, abs=1e-12), name
    if "multipliers" in answer:
        assert result.support.tolist() == np.flatnonzero(floats(answer["multipliers"])).tolist()
    if "multipliers_unique" in answer:
        assert result.tasks[0].main.support.unique is answer["multipliers_unique"]
    if "objectives" in answer:
        assert [task.objective for task in result.tasks] == approx(floats(answer["objectives"]), rel=1e-8)


def test_the_witness_against_separability_is_the_midpoint():
    result = cvxsvm.solve(Problem([0, 1, 2], [1, -1, 1], C=np.inf))
    assert (result.verdict, result.separable) == ("failed", False)
    assert result.separability.shares == approx([0.5, 1, 0.5])
    with pytest.raises(cvxsvm.InputError, match="not separable"):
        _ = result.model


def test_any_of_the_many_optimal_multipliers_will_do(fit):
    """The bundled problem `alternating` derives them."""
    t, *rest = fit([0, 1, 2, 3, 4], [1, -1, 1, -1, 1]).multipliers
    assert 0.5 - 1e-12 <= t <= 1 and rest == approx([1, 2 - 2 * t, 1, t])
