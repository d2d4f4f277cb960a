"""Every loss reaches the optimum that plain CVXPY finds, by every route."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse

import cvxsvm
from cvxsvm import Problem
from cvxsvm.sums import Sums
from tests.examples import LOSSES, OTHER_LOSSES, WITHOUT_INTERCEPT, rbf_factor, sample_for, textbook_primal

KERNELS = ["linear", "rbf(0.5)"]


@cache
def posed(loss, kernel, rows, intercept=True):
    """A problem, its optimum, and f on its rows."""
    X, y, s = sample_for(loss, rows, 3 if rows < 100 else 2)
    options = LOSSES[loss] | {"intercept": intercept}
    reference = textbook_primal(loss, X if kernel == "linear" else rbf_factor(X, 0.5), y, s, **options)
    return Problem(X, y, kernel, loss=loss, sample_weight=s, **options), *reference


@pytest.mark.parametrize("solver", ["native", "clarabel", "osqp"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_is_verified_at_the_textbook_optimum(loss, kernel, solver):
    problem, optimum, decisions = posed(loss, kernel, 60)
    result = cvxsvm.verify(problem, solver)
    assert result.verdict == "verified" and result.objective == approx(optimum, rel=1e-7)
    assert result.model.decision_function(problem.X) == approx(decisions, abs=2e-3)
    assert {"support vectors: margins", "support vectors: alone"} < {
        check.name for check in result.tasks[0].main.checks
    }
    if solver != "native" and loss != "hinge":
        assert [run.formulation for run in result.runs] == ["primal", "dual"]
        assert [run.value for run in result.runs] == approx([optimum] * 2, rel=1e-6)


@pytest.mark.parametrize("solver", ["native", "clarabel", "osqp"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("loss", WITHOUT_INTERCEPT)
def test_without_an_intercept(loss, kernel, solver):
    problem, optimum, decisions = posed(loss, kernel, 60, intercept=False)
    result = cvxsvm.verify(problem, solver)
    assert (result.verdict, result.intercept) == ("verified", 0) and result.objective == approx(optimum, rel=1e-7)
    assert result.model.decision_function(problem.X) == approx(decisions, abs=2e-3)


@pytest.mark.parametrize(("kernel", "rows"), [("linear", 3000), ("rbf(0.5)", 350)])
@pytest.mark.parametrize(
    ("loss", "intercept"), [*((loss, True) for loss in OTHER_LOSSES), ("hinge", False), ("squared-epsilon", False)]
)
def test_the_large_methods_and_the_reduction(loss, intercept, kernel, rows):
    problem, optimum, _ = posed(loss, kernel, rows, intercept)
    native, reduced = cvxsvm.solve(problem), cvxsvm.verify(problem, "clarabel", reduce=True)
    assert native.verdict == reduced.verdict == "verified"
    assert (native.objective, reduced.objective) == approx((optimum, optimum), rel=1e-7)
    assert loss.startswith("squared") or all(run.rows < rows / 3 for run in reduced.tasks[0].main.runs)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(("loss", "intercept"), [*((loss, True) for loss in OTHER_LOSSES), ("epsilon", False)])
def test_wide_rows(loss, intercept, dense):
    """Sparse ones go to coordinate descent, and dense ones to XXᵀ. The reference has the same XXᵀ in fewer columns."""
    _, y, s = sample_for(loss, 120)
    X = sparse.random(120, 1000 if dense else 6000, 1 if dense else 0.04, rng=0, format="csr")
    options = LOSSES[loss] | {"intercept": intercept}
    optimum, _ = textbook_primal(loss, np.linalg.cholesky((X @ X.T).toarray()), y, s, **options)
    result = cvxsvm.solve(Problem(X, y, loss=loss, sample_weight=s, **options))
    assert result.verdict == "verified" and result.objective == approx(optimum, rel=1e-6)


@pytest.mark.parametrize("loss", OTHER_LOSSES)
def test_the_formulations_are_plain_cvxpy_problems(loss):
    problem, optimum, _ = posed(loss, "linear", 60)
    for build in (cvxsvm.formulations.primal, cvxsvm.formulations.dual):
        program = build(problem)
        assert program.solve(solver="CLARABEL") == approx(optimum, rel=1e-6)
        assert cvxsvm.certify(problem.uncentred().task(), program.answer(), 1e-5).holds


@pytest.mark.parametrize("loss", [loss for loss in OTHER_LOSSES if loss != "svdd"])
def test_linear_constraints_are_certified_under_each_loss(loss):
    X, y, s = sample_for(loss, 40)
    optimum, _ = textbook_primal(loss, X, y, s, **LOSSES[loss], added=lambda w, b, f: [cp.sum(w) <= -0.1, w[0] >= 0])
    added = {"constraints": lambda v: [cp.sum(v.w) <= -0.1], "nonnegative": [0]}
    result = cvxsvm.verify(Problem(X, y, loss=loss, sample_weight=s, **added, **LOSSES[loss]))
    assert result.verdict == "verified" and result.objective == approx(optimum, rel=1e-6)


@pytest.mark.parametrize("loss", ["epsilon", "nu-epsilon", "squared"])
def test_a_constraint_on_the_decisions_under_a_kernel(loss):
    X, y, s = sample_for(loss, 40)
    optimum, _ = textbook_primal(loss, rbf_factor(X, 0.5), y, s, **LOSSES[loss], added=lambda w, b, f: [f <= 4.5])
    problem = Problem(
        X, y, "rbf(0.5)", loss=loss, sample_weight=s, constraints=lambda v: v.decisions <= 4.5, **LOSSES[loss]
    )
    result = cvxsvm.verify(problem)
    assert result.verdict == "verified" and result.objective == approx(optimum, rel=1e-6)


@pytest.mark.parametrize("solver", ["native", "osqp"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_targets_units_and_origin_do_not_matter(unit, kernel, solver):
    """Multiplying y, ε and C by u multiplies the objective by u², and adding to y only moves b."""
    problem, optimum, _ = posed("epsilon", kernel, 60)
    result = cvxsvm.solve(problem.rebuilt(y=unit * (problem.y + 1e4), C=2 * unit, epsilon=0.2 * unit), solver)
    assert result.verdict == "verified" and result.objective == approx(unit**2 * optimum, rel=1e-7, abs=0)


@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.3, 1.0]))
def test_balancing_reaches_the_box_and_the_sum(seed, tau):
    random = np.random.default_rng(seed)
    flipped = np.where(np.arange(12) % 2, tau, 1 - tau)
    low, high = (flipped - 1) * (bounds := random.uniform(0.1, 5, 12)), flipped * bounds
    moved = Sums(np.zeros(1), np.zeros(12, int)).balanced(3 * random.normal(size=12), low, high)
    assert (low <= moved).all() and (moved <= high).all() and moved.sum() == approx(0, abs=1e-13)
