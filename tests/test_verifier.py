"""Every check that the hinge's certificate makes has a case here in which it fails.

Those of constraints, L1, convex problems, rounded kernels, delivery and exact proofs fail in the tests of those.
"""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import cvxsvm
from cvxsvm import Problem, Solution, certify, formulations
from cvxsvm.verifier import Condition, support
from cvxsvm.verifier.agreement import values_agree
from cvxsvm.verifier.intercept import intercept_intervals
from cvxsvm.verifier.separability import check_overlap, check_separator
from tests.examples import LINE, OVERLAP, OVERLAP_LAMBDA, gaussians, textbook_optimum

TASK = Problem(*OVERLAP).task()
LAMBDA, SLACKS = OVERLAP_LAMBDA, np.array([0, 2 / 3, 0, 0, 0, 5 / 3])
OPTIMUM = Solution(np.array([2 / 3]), -1.0, LAMBDA, 23 / 9, SLACKS, 1 - LAMBDA)


def failures(**changes):
    return set(certify(TASK, OPTIMUM.but(**changes), 1e-6).failures)


def check_named(certificate, name):
    return next(check for check in certificate.checks if check.name == name)


def test_the_derived_optimum_is_accepted():
    certificate = certify(TASK, OPTIMUM, 1e-12)
    assert certificate.holds and certificate.lower <= 23 / 9 <= certificate.upper


def test_a_perturbed_w_fails_stationarity():
    assert {"stationarity in w", "duality gap"} <= failures(weights=np.array([0.7]))


def test_a_flipped_b_fails_complementary_slackness_but_not_stationarity():
    found = failures(intercept=1.0)
    assert {"complementary slackness of λ", "complementary slackness of μ", "primal feasibility"} <= found
    assert "stationarity in w" not in found


def test_a_multiplier_outside_the_margin_is_named():
    # This keeps Σλy and Σλyx, so only complementary slackness can object.
    moved = LAMBDA + np.array([-0.04, 0, -0.1, 0, 0.06, 0])
    certificate = certify(TASK, Solution(OPTIMUM.weights, -1.0, moved), 1e-6)
    assert set(certificate.failures) == {"duality gap", "complementary slackness of λ"}
    assert check_named(certificate, "complementary slackness of λ").worst[0][0] == 4


def test_a_dropped_support_vector_is_named():
    certificate = certify(TASK, Solution(OPTIMUM.weights, -1.0, LAMBDA * [1, 0, 1, 1, 1, 0]), 1e-6)
    assert "stationarity in w" in certificate.failures
    assert [row for row, _ in check_named(certificate, "complementary slackness of μ").worst[:2]] == [5, 1]


def test_the_claims_are_checked_too():
    assert failures(value=2.5) == {"claimed value"}
    assert failures(slacks=0 * SLACKS) == {"primal feasibility"}
    assert failures(slack_multipliers=LAMBDA) == {"stationarity in ξ"}
    assert "dual feasibility" in failures(multipliers=LAMBDA * [1, 1.5, 1, 1, 1, 1.5])
    assert "duality gap" in failures(weights=np.array([np.nan]))


def test_an_audit_checks_the_stated_objective():
    answer = {"w": [2 / 3], "b": -1, "objective": 23 / 9 + 1e-4}
    result = cvxsvm.audit(answer, *OVERLAP, diagnose=False)
    assert (result.verdict, result.certificate.missed) == ("failed", {Condition.CLAIMED_VALUE})


def test_a_hard_margin_that_is_too_short_is_infeasible():
    short = Solution(np.array([0.5]), -1.0, np.array([0, 0.5, 0.5, 0]))
    assert "primal feasibility" in certify(Problem(*LINE, C=np.inf).task(), short, 1e-6).failures


def wrong_hinge(data):
    return formulations.hinge_ridge(replace(data, C=data.C / 2))  # ρ = 1/C


def unbalanced_dual(data):
    lam, v = cp.Variable(data.n), cp.Variable(data.features.shape[1])
    constraints = [data.Z.T @ lam == v, lam >= 0, lam <= data.bounds]
    objective = cp.Maximize(cp.sum(lam) - cp.sum_squares(v) / 2)
    return formulations.Program(objective, constraints, data, lambda value: Solution(v.value, 0.0, lam.value, value))


@pytest.mark.parametrize("rows", [40, 600])
@pytest.mark.parametrize(
    ("name", "build", "reason"),
    [("hinge", wrong_hinge, "stationarity in w"), ("dual", unbalanced_dual, "stationarity in b")],
)
def test_a_wrongly_built_formulation_is_not_mended_by_the_polish(monkeypatch, rows, name, build, reason):
    monkeypatch.setitem(formulations.BY_NAME, name, build)
    X, y = gaussians(rows, 3, 0.5)
    result = cvxsvm.verify(Problem(X + 1, y, C=4 / rows))
    runs = {run.formulation: run for run in result.tasks[0].main.runs}
    assert (result.verdict, runs[name].verdict, runs["soft"].verdict) == ("failed", "failed", "verified")
    assert reason in runs[name].certificate.failures
    assert Condition.AGREEMENT in {check.condition for check in result.tasks[0].main.checks if not check.holds}


@pytest.mark.parametrize("rows", [40, 600])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    "lie", [lambda s: s.but(weights=1.05 * s.weights), lambda s: s.but(intercept=s.intercept + 0.3)]
)
def test_a_solver_that_says_optimal_with_wrong_arrays_is_never_verified(monkeypatch, rows, kernel, lie):
    honest = formulations.Program.answer
    monkeypatch.setattr(formulations.Program, "answer", lambda program: (found := honest(program)) and lie(found))
    result = cvxsvm.solve(Problem(*gaussians(rows, 2, 0.5), kernel), "clarabel")
    assert (result.verdict, result.runs[0].status) == ("failed", "optimal")
    assert len(result.runs[0].attempts) > 1


def test_the_three_support_checks_can_each_fail():
    right = certify(TASK, OPTIMUM, 1e-6)
    alone = Solution(OPTIMUM.weights, -1.0, LAMBDA[LAMBDA > 0])
    assert support.implications(TASK, right).holds and support.others_have_no_effect(TASK, right).holds
    assert support.same_optimum_alone(TASK, right, alone).holds
    dusty = replace(right, multipliers=LAMBDA + np.array([0, 0, 0, 1e-12, 0, 0]))
    assert support.implications(TASK, dusty).worst[0][0] == 3 and not support.implications(TASK, dusty).holds
    lacking = replace(right, multipliers=LAMBDA * [1, 1, 1, 1, 1, 0])
    assert not support.others_have_no_effect(TASK, lacking).holds
    assert not support.same_optimum_alone(TASK, lacking, Solution(np.ones(1), -2.0, np.array([0, 0.5, 0.5]))).holds
    assert not support.is_another_optimum(TASK, right, LAMBDA / 2)


def test_values_that_differ_do_not_agree():
    assert values_agree([1, 1 + 1e-7], 1e-6).holds and not values_agree([1, 1.001], 1e-6).holds
    assert values_agree([-2, -2 + 1e-7], 1e-6).holds and not values_agree([-2, -1.999], 1e-6).holds


def test_false_witnesses_are_rejected():
    assert check_separator(TASK, np.ones(1)).separable is None
    separable = Problem(*LINE).task()
    assert check_separator(separable, np.ones(1)).margin == approx(1)
    found = check_overlap(separable, np.array([0, 1.0, 1, 0]))
    assert (found.separable, found.margin_limit) == (None, approx(1))
    assert check_overlap(Problem([0, 1e-20, 1], [-1, 1, 1]).task(), np.array([1.0, 1, 0])).separable is None


def test_where_rounding_exceeds_the_tolerance_the_verdict_is_inconclusive():
    """The optimum is about C times the least sum of slacks, which SciPy's linprog puts at 28.157353."""
    X, y = gaussians(60, 2, 0.5)
    result = cvxsvm.solve(Problem(X @ X.T, y, "precomputed", 1e10))
    assert result.verdict == "inconclusive" and result.certificate.lower <= 2.815735e11 <= result.certificate.upper
    assert result.gap < 1e-3  # The bounds still say something.


@given(st.integers(0, 10**6), st.sampled_from(["linear", "rbf(1)"]))
def test_any_point_brackets_the_optimum(seed, kernel):
    random = np.random.default_rng(seed)
    X, y = gaussians(12, 2, 0.5, seed)
    problem = Problem(X, y, kernel, 2)
    guess = Solution(random.normal(size=2 if kernel == "linear" else 12), random.normal(), 3 * random.normal(size=12))
    certificate = certify(problem.task(), guess, 1e-6)
    assert -np.inf < certificate.lower <= textbook_optimum(problem.kernel(X), y, 2) <= certificate.upper < np.inf
    assert not certificate.holds


@given(st.lists(st.tuples(st.integers(-4, 4), st.sampled_from([-1, 1]), st.integers(1, 3)), max_size=8), st.booleans())
def test_the_interval_holds_exactly_the_best_intercepts(rows, weighted):
    scores, y, weights = np.array([(0, -1, 1), (1, 1, 1), *rows], dtype=float).T
    weights = weights if weighted else np.ones(len(y))
    losses = {b: weights @ np.maximum(1 - y * (scores + b), 0) for b in range(-7, 8)}
    best = [b for b, loss in losses.items() if loss == min(losses.values())]
    assert intercept_intervals(Problem(scores, y, sample_weight=weights / 10).task(), scores) == [(best[0], best[-1])]
