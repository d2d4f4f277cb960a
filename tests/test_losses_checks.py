"""Every check has a case here in which it fails for a loss other than the hinge."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import cvxsvm
from cvxsvm import Problem, Solution, certify
from cvxsvm.verifier import Condition, support
from cvxsvm.verifier.delivery import prediction_checks

# The bundled problems' derived optima. In a tube, the multipliers are those of the upper side and then the lower.
OPTIMA = {
    "squared-hinge": Solution(np.array([0.8]), -8.0, np.array([0.4, 0.4]), 0.4, np.array([0.2, 0.2])),
    "nu-line": Solution(
        np.ones(1), -2.0, np.array([0, 0.5, 0.5, 0]), -0.5, np.zeros(4), np.array([1, 0.5, 0.5, 1]), split=-1
    ),
    "tube": Solution(np.array([0.9]), 1000.0, np.array([0, 0, 0.45, 0.45, 0, 0]), 0.405, np.zeros(6)),
    "nu-tube": Solution(
        np.array([0.5]), 0.75, np.array([0, 2.25, 0, 2.75, 0, 0, 5, 0]), 7.625, np.zeros(8), split=0.75
    ),
    "ridge": Solution(np.array([2.0]), 2.0, np.array([0.0, -2, 2]), 4.0),
    "median": Solution(np.ones(1), 1.0, np.array([-0.5, 0, 0.5]), 2.0),
    "one-class": Solution(
        np.array([2.0]), -4.0, np.array([1, 0.5, 0]), -2.0, np.array([2.0, 0, 0]), np.array([0, 0.5, 1])
    ),
    "circle": Solution(np.array([2, 1.5]), 0.0, np.array([0.5, 0.5, 0, 0]), 6.25, np.zeros(4)),
}


def task_of(name):
    return cvxsvm.load_problem(name).uncentred().task()


def judged(name, **changes):
    return certify(task_of(name), OPTIMA[name].but(**changes), 1e-6)


@pytest.mark.parametrize("name", OPTIMA)
def test_the_derived_optimum_is_accepted_and_each_slip_is_not(name):
    right = OPTIMA[name]
    certificate = certify(task_of(name), right, 1e-10)
    assert certificate.holds and certificate.lower <= right.value <= certificate.upper
    assert {Condition.GAP, Condition.STATIONARITY_W} <= judged(name, weights=1.05 * right.weights).missed
    moved = judged(name, intercept=right.intercept - 0.05).missed
    assert Condition.GAP in moved and moved & {Condition.SLACKNESS_LAMBDA, Condition.SLACKNESS_MU}
    assert Condition.STATIONARITY_W not in moved
    assert (
        Condition.STATIONARITY_B
        in judged(name, multipliers=right.multipliers + 0.01 * np.eye(len(right.multipliers))[0]).missed
    )
    assert judged(name, value=right.value - 0.001).missed == {Condition.CLAIMED_VALUE}


@pytest.mark.parametrize(
    ("name", "changes", "condition"),
    [
        ("one-class", {"slacks": np.array([1.9, 0, 0])}, Condition.PRIMAL_FEASIBILITY),
        ("squared-hinge", {"slacks": np.array([0.1, 0.2])}, Condition.PRIMAL_FEASIBILITY),
        ("nu-tube", {"split": 0.7}, Condition.PRIMAL_FEASIBILITY),
        ("one-class", {"multipliers": np.array([1.2, 0.3, 0])}, Condition.DUAL_FEASIBILITY),
        ("median", {"multipliers": np.array([-0.6, 0.1, 0.5])}, Condition.DUAL_FEASIBILITY),
        ("nu-line", {"multipliers": np.array([0, 0.6, 0.6, 0])}, Condition.STATIONARITY_B),  # Σλy is still 0.
        ("nu-line", {"slack_multipliers": np.ones(4)}, Condition.STATIONARITY_XI),
        ("nu-line", {"split": -0.9}, Condition.SLACKNESS_LAMBDA),
        ("nu-line", {"split": -1.1}, Condition.SLACKNESS_MU),
        ("nu-tube", {"split": 0.8}, Condition.SLACKNESS_LAMBDA),
        ("ridge", {"multipliers": np.array([0.1, -2.2, 2.1])}, Condition.SLACKNESS_LAMBDA),  # Σβ and Σβx are kept.
    ],
)
def test_each_condition_can_fail(name, changes, condition):
    assert condition in judged(name, **changes).missed


def test_a_row_inside_the_tube_with_a_multiplier_is_named():
    certificate = judged("tube", multipliers=np.array([0, 0.1, 0.4, 0.5, 0, 0]))
    assert certificate.failures == ["duality gap", "complementary slackness of β"]
    assert next(check for check in certificate.checks if not check.holds and check.worst).worst[0][0] == 1
    assert not support.implications(task_of("tube"), certificate).holds


def test_an_intercept_where_there_is_none():
    """½w² + 2(1 − w)² is least at w = 0.8, and β is twice the residual."""
    task = Problem([-1, 1], [-1, 1], loss="squared", intercept=False).task()
    right = Solution(np.array([0.8]), 0.0, np.array([-0.4, 0.4]))
    assert certify(task, right, 1e-12).holds
    assert Condition.NO_INTERCEPT in certify(task, right.but(intercept=1e-9), 1e-6).missed


def test_the_checks_of_the_support_vectors():
    task, certificate = task_of("one-class"), judged("one-class")
    alone = Solution(np.array([2.0]), -4.0, np.array([1, 0.5]))
    assert (
        support.others_have_no_effect(task, certificate).holds
        and support.same_optimum_alone(task, certificate, alone).holds
    )
    assert not support.others_have_no_effect(task, judged("one-class", weights=np.array([2.1]))).holds
    other = Solution(np.array([2.5]), -5.0, np.array([0.5, 1]))
    assert not support.same_optimum_alone(task, certificate, other).holds


def test_w_of_zero_is_no_optimum_of_zero():
    """The scale for an optimum of 0 must not excuse a wrong answer."""
    for name in OPTIMA:
        flat = judged(name, weights=0 * OPTIMA[name].weights, intercept=0.0, split=0.0, value=None)
        assert not flat.at_zero and Condition.GAP in flat.missed


@pytest.mark.parametrize("name", ["nu-line", "tube", "circle"])
def test_a_model_that_is_not_the_certified_one(name):
    result = cvxsvm.solve(problem := cvxsvm.load_problem(name))
    own = result.tasks[0]
    certified = [(0, own.rows[own.once], own.y, own.certificate)]
    for shift, holds in ((0, True), (1e-3, False)):
        model = replace(result.model, intercepts=result.model.intercepts + shift)
        assert [check.holds for _, check in prediction_checks(problem, model, certified)] == [holds]


def test_the_interval_of_b_is_the_quantile():
    """With no features the median of 1, 2, 4 and 9 is any b in [2, 4], and the objective is ½(3 + 7)."""
    result = cvxsvm.solve(Problem(np.zeros(4), [1, 2, 4, 9], loss="quantile"))
    assert (result.objective, result.intercept, *result.intercept_interval) == approx((5, 3, 2, 4))
    assert result.verdict == "verified"
