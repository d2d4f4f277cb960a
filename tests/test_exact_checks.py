"""The exact check fails what is wrong by any amount; audits in fractions; and where float64 alone cannot decide."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from flint import fmpq
from sklearn.svm import SVC

import cvxsvm
from cvxsvm import Problem
from cvxsvm.data.exact.numbers import as_decimal, objects
from cvxsvm.data.exact.work import Work
from cvxsvm.verifier import Condition
from cvxsvm.verifier.exact.proof import Answer, is_ray, prove
from cvxsvm.verifier.exact.task import ExactTask
from tests.examples import LINE, LOSSES, OVERLAP, gaussians

FAR = np.array([2, 5, 9, 10]) + 1.7e9, [-1, -1, 1, 1]
RIGHT = {"w": ["2/3"], "b": -1, "lambda": ["7/18", 1, "7/18", 0, 0, 1], "objective": "23/9"}


def numbers(*values):
    return objects(fmpq(str(value)) for value in values)


def task_of(*arguments, **settings):
    return ExactTask.of(Problem(*arguments, **settings).task(), as_decimal, Work())


OPTIMUM = Answer(numbers("2/3"), numbers(-1), numbers("-7/18", -1, "7/18", 0, 0, 1))


@pytest.mark.parametrize("error", [fmpq(1, 10**30), fmpq(1, 10**500)])
@pytest.mark.parametrize(
    ("part", "change", "condition"),
    [
        ("weights", [1], Condition.STATIONARITY_W),
        ("intercepts", [1], Condition.SLACKNESS),
        ("coefficients", [0, -1, 0, 0, 0, 1], Condition.DUAL_FEASIBILITY),
        ("coefficients", [0, 0, 1, 0, 0, 0], Condition.STATIONARITY_B),
        ("coefficients", [0, 0, -1, 1, 0, 0], Condition.GAP),
    ],
)
def test_the_check_rejects_the_least_error(part, change, condition, error):
    task = task_of(*OVERLAP)
    right = prove(task, OPTIMUM)
    assert right.holds and right.lower == right.upper == fmpq(23, 9)
    wrong = prove(task, replace(OPTIMUM, **{part: getattr(OPTIMUM, part) + error * numbers(*change)}))
    assert not wrong.holds and condition in {check.condition for check in wrong.checks if not check.holds}


def test_a_hard_margin_that_is_short_by_any_amount_is_rejected():
    task, shrunk = task_of(*LINE, C=np.inf), 1 - fmpq(1, 10**30)
    answer = Answer(numbers(1), numbers(-2), numbers(0, "-1/2", "1/2", 0))
    assert prove(task, answer).holds
    assert not prove(task, Answer(*(shrunk * part for part in vars(answer).values()))).holds


def test_balls_reject_an_answer_with_only_a_floats_digits():
    """For two rows, λ = 1/(1 − K₁₂)."""
    size = as_decimal(1 / (1 - np.exp(-1)))
    proof = prove(task_of([0, 1], [0, 1], "rbf(1)", 10), Answer(numbers(-size, size), numbers(0), numbers(-size, size)))
    assert not proof.holds and 1e-22 < proof.gap < 1e-14


def test_only_a_true_ray_passes():
    task = task_of([0, 1, 2], [1, -1, 1], C=np.inf)
    assert is_ray(task, numbers(1, -2, 1))
    for direction in ((-1, 2, -1), (0, 0, 0), (1, -1, 0), (2, -2, 1), (1 + fmpq(1, 10**30), -2, 1 - fmpq(1, 10**30))):
        assert not is_ray(task, numbers(*direction))


def test_an_audit_marks_fractions():
    result = cvxsvm.audit(RIGHT, "overlap", exact=True)
    assert result.verdict == "verified" and result.summary == "The answer is exactly right. The optimum is 23/9."


@pytest.mark.parametrize(
    ("key", "part", "value"),
    [
        ("w", "weights", ["0." + "6" * 29 + "7"]),
        ("w", "weights", [2 / 3]),
        ("b", "intercept", F(1, 10**30) - 1),
        ("lambda", "multipliers", [F(7, 18) + F(1, 10**30), 1, F(7, 18) + F(1, 10**30), 0, 0, 1]),
        ("objective", "objective", "2.555555555555555555555555555556"),
    ],
)
def test_an_audit_rejects_an_error_of_1e_30(key, part, value):
    assert cvxsvm.audit(RIGHT | {key: value}, "overlap").verdict == "verified"
    result = cvxsvm.audit(RIGHT | {key: value}, "overlap", exact=True)
    assert result.verdict == "failed" and f"not exactly right in its {part}." in result.summary
    assert [name for name, right in result.to_dict()["exact"]["right"].items() if not right] == [part]


def test_any_optimum_is_right():
    """In `alternating`, λ = (t, 1, 2 − 2t, 1, t) is optimal for t in [½, 1]; in `no-free-vector`, any b to 0.52."""
    for t, verdict in ((F(5, 7), "verified"), (F(3, 7), "failed")):
        assert cvxsvm.audit([t, 1, 2 - 2 * t, 1, t], "alternating", exact=True).verdict == verdict
    for b, verdict in ((0.52, "verified"), ("0.52000000000000000001", "failed")):
        assert cvxsvm.audit(([0.08], b), "no-free-vector", exact=True).verdict == verdict


@pytest.mark.parametrize("kernel", ["linear", "poly(degree=2, gamma=1, coef0=1)"])
@pytest.mark.parametrize("loss", LOSSES)
def test_our_own_answers_and_models_pass_under_every_loss(loss, kernel):
    X, signs = gaussians(12, 2, 0.8)
    problem = Problem(np.round(X + 1, 1), signs, kernel, loss=loss, **LOSSES[loss])
    result = cvxsvm.solve(problem, exact=True)
    record = result.to_dict()
    assert cvxsvm.audit(record, problem, exact=True).verdict == "verified"
    assert cvxsvm.audit(result.model, problem, exact=True).exact.marks.excess < 1e-8
    record["exact"]["multipliers"] = [each * (1 - F(1, 10**30)) for each in result.exact.multipliers]
    assert cvxsvm.audit(record, problem, exact=True).verdict == "failed"


def test_a_fitted_model_is_held_to_the_tolerance():
    X, y = gaussians(40, 2, 0.5)
    for tol, verdict in ((1e-9, "verified"), (0.5, "failed")):
        result = cvxsvm.audit(SVC(tol=tol).fit(X, y), X, y, exact=True)
        assert result.verdict == verdict and result.summary.startswith("In exact arithmetic, the model's gap is")


def test_the_command_line_marks_each_part(cli, refused, tmp_path):
    (tmp_path / "mine.json").write_text('{"w": ["2/3"], "b": -0.9999999999}')
    done = cli("audit", "mine.json", "overlap", "--exact")
    assert done.status == 1 and "w right (2/3) b wrong -1" in " ".join(done.out.split())
    (tmp_path / "mine.json").write_text('{"w": ["1e-99999999999"], "b": 0}')
    refused("digits", "audit", "mine.json", "overlap", "--exact")


@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_a_model_that_only_the_allowance_blocks_is_evaluated_exactly(solver):
    """The rows nearest the boundary are 4 apart, so w = ½, and b = −850,000,003.5 is a float."""
    result = cvxsvm.solve(Problem(*FAR), solver, tol=1e-8)
    assert (result.verdict, result.gap, result.objective) == ("verified", 0, 0.125)
    assert (result.model.weights.item(), result.model.intercepts.item()) == (0.5, -850_000_003.5)
    assert "evaluated exactly" in result.summary and result.exact is None


def test_so_is_an_audited_one():
    assert cvxsvm.audit(([0.5], -850_000_003.5), *FAR, tol=1e-8).verdict == "verified"
    assert cvxsvm.audit(([0.5], -850_000_003.5 + 2**-22), *FAR, tol=1e-8).verdict == "inconclusive"


def test_exact_evaluation_verifies_no_model_that_misses():
    """w = 2/3 needs a b that lies between two floats, which are 1e-4 apart."""
    assert cvxsvm.solve(Problem([1e12, 1e12 + 3], [-1, 1])).verdict == "inconclusive"


def test_separability_that_floats_leave_open_is_decided():
    """Under the RBF kernel, distinct rows are always separable."""
    result = cvxsvm.solve(Problem(np.arange(12), np.arange(12) % 2, "rbf(0.001)", np.inf))
    assert (result.verdict, result.separable) == ("inconclusive", True) and "too thin" in result.summary
    assert "too thin" in result.to_html()


def test_optimal_arrays_that_cannot_predict_are_not_verified():
    """Under this kernel, x·x′ is near 2e18, and its rounding is far larger than f."""
    problem = Problem(np.array([[4, 2], [3, 4], [3, 3], [2, 2], [4, 1]]) + 1e9, [0, 0, 1, 1, 1], "poly(1, 1, 0)")
    result = cvxsvm.audit(cvxsvm.solve(problem, exact=True).model, problem, exact=True)
    assert result.verdict == "inconclusive" and "spoil its predictions" in result.summary


def test_under_rbf_twenty_digits_are_right_and_twelve_are_not():
    """For two rows, the optimum and both λ are 1/(1 − 1/e)."""
    problem = Problem([0, 1], [0, 1], "rbf(1)", 10)
    for digits, right in (("1.5819767068693264244", True), ("1.58197670687", False)):
        result = cvxsvm.audit({"lambda": [digits] * 2, "b": 0, "objective": digits}, problem, exact=True)
        assert result.exact.marks.right == {"intercept": True, "multipliers": right, "objective": right}


def test_an_optimum_beyond_the_range_of_floats_is_still_proved():
    result = cvxsvm.solve(Problem([1e-300, 3e-300], [0, 1], C=np.inf), exact=True)
    assert (result.verdict, result.exact.weights) == ("verified", [10**300])
    assert result.separability.margin == pytest.approx(1e-300, rel=1e-15, abs=0) and "is not verified" in result.summary
