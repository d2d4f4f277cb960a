"""The core knows no hinge: a loss defined here alone gets the engine, the reduction, the polish and the checks."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import cvxsvm
from cvxsvm import certify
from cvxsvm.data.gram import gram_of
from cvxsvm.losses import Loss
from cvxsvm.options import Options
from cvxsvm.rewrites.reduction import Reduction
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.polish import polish
from cvxsvm.sums import Sums
from cvxsvm.verifier import Condition, certify_mended, support


@dataclass(frozen=True)
class Pinball(Loss):
    """Cᵢ max(τr, (τ − 1)r), whose minimiser is the τ-quantile."""

    tau: float

    def box(self, signs, bounds):
        return (self.tau - 1) * bounds, self.tau * bounds


def regression(rows, columns=3):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + random.normal(size=rows) / 2 + 3
    X[-10:], y[-10:-5] = X[:10], y[:5]  # Repeated points, with the same targets and with others.
    return X, y, 1.0 + np.arange(rows) % 3


def task_of(X, y, costs, kernel, tau=0.3, C=0.5):
    gram = gram_of(X, cvxsvm.parse_kernel(kernel), 2**30)
    return Pinball(tau).task(gram, y, costs=costs, C=C, rows=np.arange(len(y)))


def by_hand(X, y, costs, kernel, tau=0.3, C=0.5):
    if kernel != "linear":
        values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=0.5))
        X = vectors[:, values > 1e-12] * np.sqrt(values[values > 1e-12])
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    residuals = y - X @ w - b
    loss = costs @ cp.maximum(tau * residuals, (tau - 1) * residuals)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss)).solve(solver="CLARABEL")


@pytest.mark.parametrize(("rows", "kernel"), [(40, "linear"), (4000, "linear"), (40, "rbf(0.5)"), (400, "rbf(0.5)")])
def test_the_engine_the_reduction_and_the_polish(rows, kernel):
    data, options = regression(rows), Options.start(1e-8)
    task = task_of(*data, kernel)
    run = Native(task).solve(options)
    assert run.verdict == "verified" and run.value == approx(by_hand(*data, kernel), rel=1e-7)

    reduction = Reduction.around(task, run.certificate)
    small = Native(reduction.task).solve(options).certificate
    restored = certify_mended(task, reduction.restore(small.solution), 1e-7, intercept="nearest")
    assert restored.holds and (rows < 100 or len(reduction) < rows / 2)

    rough = Native(task).solve(Options.start(1e-3)).certificate
    polished = certify_mended(task, polish(task, rough, options), 1e-8, intercept="middle")
    assert polished.holds and support.implications(task, polished).holds


def test_wide_sparse_rows_and_a_path():
    X = sparse.random(500, 3000, 0.02, rng=0, format="csr")
    y, costs = X @ np.random.default_rng(0).normal(size=3000), np.ones(500)
    runs = list(Native(task_of(X, y, costs, "linear"), reused=True).path([0.01, 0.1], Options.start(1e-8)))
    assert [run.verdict for run in runs] == ["verified"] * 2
    assert runs[0].value == approx(by_hand(X, y, costs, "linear", C=0.01), rel=1e-7)


def test_each_check_can_fail_and_the_interval_of_b_is_the_quantile():
    """With no features the median of 1, 2, 4 and 9 is any b in [2, 4], and the objective is ½(3 + 7)."""
    task = task_of(np.zeros((4, 1)), np.array([1.0, 2, 4, 9]), np.ones(4), "linear", tau=0.5, C=1.0)
    right = cvxsvm.Solution(np.zeros(1), 3.0, np.array([-0.5, -0.5, 0.5, 0.5]))
    certificate = certify(task, right, 1e-12)
    assert certificate.holds and (certificate.upper, *certificate.intercept_interval) == approx((5, 2, 4))
    for change, condition in [
        ({"intercept": 5.0}, Condition.SLACKNESS_LAMBDA),
        ({"weights": np.ones(1)}, Condition.STATIONARITY_W),
        ({"multipliers": np.array([-1, -0.5, 0.5, 1])}, Condition.DUAL_FEASIBILITY),
        ({"multipliers": np.array([-0.5, 0, 0.5, 0.5])}, Condition.STATIONARITY_B),
    ]:
        assert condition in certify(task, right.but(**change), 1e-6).missed


@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.3, 1.0]))
def test_balancing_reaches_the_box_and_the_sum(seed, tau):
    random = np.random.default_rng(seed)
    flipped = np.where(np.arange(12) % 2, tau, 1 - tau)
    low, high = (flipped - 1) * (bounds := random.uniform(0.1, 5, 12)), flipped * bounds
    moved = Sums(np.zeros(1), np.zeros(12, int)).balanced(3 * random.normal(size=12), low, high)
    assert (low <= moved).all() and (moved <= high).all() and moved.sum() == approx(0, abs=1e-13)
