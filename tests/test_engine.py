"""The native engine, held to CVXPY and to the problem's invariances."""

import _thread
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn.metrics import pairwise

import cvxsvm
from cvxsvm import Problem
from cvxsvm.solvers.native.smo.rough_kernels import with_compiled_steps
from cvxsvm.threads import in_parallel
from tests.examples import blobs, gaussians, recomputed_gap

KERNELS = ["linear", "rbf", "laplacian(0.5)", "poly(2, 0.3, 1)", "rbf(1) + linear"]
# Both sides of the size at which compiled code takes over.
problems = st.tuples(
    st.sampled_from([8, 40, 330]), st.integers(1, 5), st.sampled_from([0.2, 2.0]), st.integers(0, 10**6)
)
kernels, prices = st.sampled_from(KERNELS), st.sampled_from([1e-3, 1.0, 100.0])


def solved(X, y, kernel, C, **more):
    result = cvxsvm.solve(Problem(X, y, kernel, C, **more))
    assert result.verdict == "verified"
    return result


def assert_same(one, other):
    assert one.objective == approx(other.objective, rel=2e-8)


@settings(max_examples=20)
@given(problems, kernels, prices, st.sampled_from(["soft", "dual", "hinge"]))
def test_it_agrees_with_the_formulations(shape, kernel, C, formulation):
    native = solved(*gaussians(*shape), kernel, C)
    run = cvxsvm.solve(native.problem, formulation=formulation, reduce=False).runs[0]
    assert run.verdict == "verified" and native.objective == approx(run.value, rel=2e-6)


@given(problems, kernels, prices)
def test_row_order_storage_and_class_names_do_not_matter(shape, kernel, C):
    X, y = gaussians(*shape)
    order = np.random.default_rng(0).permutation(len(y))
    one, other = (
        solved(X, y, kernel, C),
        solved(sparse.csr_array(X[order]), np.where(y > 0, "a", "b")[order], kernel, C),
    )
    assert_same(one, other)
    assert one.model.decision_function(X) == approx(-other.model.decision_function(X), abs=1e-3)


@given(problems, st.sampled_from(["linear", "rbf(0.5)", "laplacian(0.5)"]), prices)
def test_a_shift_does_not_matter(shape, kernel, C):
    X, y = gaussians(*shape)
    assert_same(solved(X, y, kernel, C), solved(X + 1e4, y, kernel, C))


@given(problems, kernels, prices)
def test_weights_equal_repeated_rows(shape, kernel, C):
    X, y = gaussians(*shape)
    weights = np.append([1, 1], np.random.default_rng(0).integers(0, 4, len(y) - 2))
    assert_same(
        solved(X, y, kernel, C, sample_weight=weights), solved(X.repeat(weights, axis=0), y.repeat(weights), kernel, C)
    )


def text_like(rows, columns, density):
    X = sparse.random(rows, columns, density, rng=0, format="csr")
    scores = X @ np.random.default_rng(0).normal(size=columns)
    return X, np.where(scores + np.random.default_rng(1).normal(size=rows) * scores.std() / 3 > 0, 1.0, -1.0)


SHAPES = {
    "many rows": lambda: (*gaussians(30_000, 6, 0.3), "linear", 10),
    "unscaled": lambda: (gaussians(3000, 6, 0.3)[0] * np.logspace(-3, 4, 6), gaussians(3000, 6, 0.3)[1], "linear", 100),
    "narrow and sparse": lambda: (*text_like(12_000, 100, 0.1), "linear", 10),
    "wide and sparse": lambda: (*text_like(3000, 5000, 0.005), "linear", 100),
    "more rows than sparse columns": lambda: (*text_like(4000, 500, 0.02), "linear", 100),
    "wide and dense": lambda: (*gaussians(400, 900, 0.02), "linear", 1),
    "shrinking": lambda: (*gaussians(5000, 3, 0.7), "rbf", 10),
    "cached columns": lambda: (*gaussians(2500, 220, 0.1), "rbf", 10),
    "sparse kernel": lambda: (*text_like(1500, 5000, 0.005), "rbf(0.1)", 10),
    "beyond float32": lambda: (*gaussians(700, 2, 0.7), "rbf(0.1)", 1e4),
    "huge entries": lambda: (gaussians(500, 3, 2)[0] * 1e8, gaussians(500, 3, 2)[1], "poly(2, 1, 0)", 1e-32),
}


@pytest.mark.parametrize("memory", [1024, 12])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_route_returns_arrays_whose_gap_anyone_can_recompute(shape, memory):
    X, y, kernel, C = SHAPES[shape]()
    result = solved(X, y, kernel, C, memory=memory)
    if kernel == "linear":
        w, v = result.weights, X.T @ (result.multipliers * y)
        upper = w @ w / 2 + C * np.maximum(1 - y * (X @ w + result.intercept), 0).sum()
        assert abs(upper - result.multipliers.sum() + v @ v / 2) <= 1e-8 * upper
    else:
        assert recomputed_gap(result.problem.kernel(X), y, C, result.multipliers, result.intercept) <= 1e-8


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_tasks_that_share_kernel_work_get_their_own_answers(multiclass):
    X, y = blobs(1800, 50, 3)
    X[:50] = X[100:150]  # Equal rows in different classes.
    together = solved(X, y, "rbf(0.002)", 10, multiclass=multiclass)
    assert len(together.tasks) == 3
    for task in together.tasks:
        assert_same(task, solved(X[task.rows], task.signs, "rbf(0.002)", 10))


def test_the_memory_budget_is_kept():
    problem = Problem(*gaussians(6000, 210, 0.1), "rbf", memory=40)
    cvxsvm.solve(Problem(*gaussians(1500, 210, 0.1), "rbf"))  # Loads the compiled code.
    tracemalloc.start()
    assert cvxsvm.solve(problem).verdict == "verified"
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 2**20 + 3 * problem.X.nbytes


def test_progress_is_reported_and_ctrl_c_ends_every_thread():
    messages = []

    def interrupt(message):
        messages.append(message)
        _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        cvxsvm.solve(Problem(*blobs(6000, 3, 20), "rbf"), progress=interrupt)
    assert "of 190 tasks" in messages[0] and len(messages) < 20


def test_a_failure_in_one_thread_is_raised_and_stops_the_others():
    cancelled, done = threading.Event(), []

    def work(item):
        done.append(1 / (item - 3))
        cancelled.wait(0.001)

    with pytest.raises(ZeroDivisionError):
        in_parallel(work, range(10_000), cancelled)
    assert len(done) < 5000


@pytest.fixture
def floats_only(monkeypatch):
    """On these problems exact arithmetic would only use up its budget, after the engine has given up."""
    monkeypatch.setattr("cvxsvm.workflows.rounding._UNASKED", 1e5)


@pytest.mark.parametrize("time_limit", [None, 1e-9])
def test_a_kernel_beyond_float64_gives_up_with_a_point_no_worse_than_zero(floats_only, time_limit):
    X, y = gaussians(400, 5, 0.3)
    X = np.exp(X) * np.logspace(0, 5, 5)
    result = cvxsvm.solve(Problem(X, y, "poly(3, 1, 0)", 1000), time_limit=time_limit)
    assert result.verdict == "inconclusive" and result.objective <= 1000 * 400 * (1 + 1e-12)  # w = 0, b = 0
    assert ("time limit" if time_limit else "scale the columns") in result.summary and result.runs[0].rounds < 300


@pytest.mark.parametrize(("gamma", "C"), [("auto", 1), (1, 1000)])
def test_unscaled_australian_under_a_cubic_kernel(data, floats_only, gamma, C):
    result = cvxsvm.solve(cvxsvm.load_problem(data / "australian.libsvm", kernel="poly", gamma=gamma, C=C))
    assert result.objective <= 614 * C * (1 + 1e-12)  # With w = 0, each of the 307 positive rows has a slack of 2.
    assert result.verdict == "inconclusive" and "scale the columns" in result.summary and result.runs[0].rounds < 300


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_tasks_that_the_time_limit_leaves_no_time_for_are_not_begun(monkeypatch, kernel):
    monkeypatch.setattr("cvxsvm.jobs._GRACE_SECONDS", 0)
    X, y = blobs(120, 2, 40)
    result, path = (job(Problem(X, y, kernel), time_limit=1e-9) for job in (cvxsvm.solve, cvxsvm.path))
    assert sum(task.reached for task in result.tasks) == len(path.begun) == 1
    assert (
        result.verdict == path.verdict == "inconclusive" and "time limit" in str(result) and "time limit" in str(path)
    )
    assert result.model.predict(X[:3]).shape == (3,) and len(result.to_dict()["tasks"]) == 40 * 39 // 2
    assert "inconclusive" in result.to_html() and "inconclusive" in path.to_html()


def test_printing_many_tasks_looks_at_each_only_a_few_times(monkeypatch):
    result, looks = cvxsvm.solve(Problem(*blobs(60, 2, 20))), []
    monkeypatch.setattr(type(result.tasks[0]), "verdict", property(lambda task: looks.append(1) or "verified"))
    assert "190 of 190" in str(result) and 0 < len(looks) < 10 * 190


@pytest.mark.parametrize("kernel", [cvxsvm.RBF(0.7), cvxsvm.Laplacian(0.7)])
def test_the_engines_own_tiles_are_the_kernels_to_float32s_rounding(kernel):
    X, rows = np.random.default_rng(0).normal(size=(200, 5)) * np.geomspace(0.01, 3, 200)[:, None], np.arange(200)
    tile = with_compiled_steps(cvxsvm.Problem(X, rows % 2, kernel).gram).block(rows, rows[:70], np.float32)
    reference = (pairwise.rbf_kernel if isinstance(kernel, cvxsvm.RBF) else pairwise.laplacian_kernel)(X, X[:70], 0.7)
    assert tile.dtype == np.float32 and np.abs(tile - reference).max() < 1e-6
