"""Small problems, whose tasks are solved and certified together. The reference is Clarabel on each task."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold

import cvxsvm
from cvxsvm import SVC, Problem
from cvxsvm.options import Options
from cvxsvm.solvers.native.whole import stacked
from cvxsvm.stack import Stack
from cvxsvm.verifier.stacked import scores_on, stacked_bounds
from tests.examples import LOSSES, blobs, gaussians


@pytest.mark.parametrize("kernel", ["linear", "rbf(0.5)"])
@pytest.mark.parametrize("loss", LOSSES)
def test_each_task_has_the_optimum_and_a_whole_certificate(loss, kernel):
    X, y = blobs(72, 3, 3, seed=1)
    problem = Problem(X + 3, y, kernel, loss=loss, sample_weight=np.arange(72) // 3 % 3, **LOSSES[loss])
    result, reference = cvxsvm.solve(problem), cvxsvm.solve(problem, "clarabel")
    assert (result.together is None) == (loss == "svdd")
    assert result.verdict == reference.verdict == "verified" and result.gap == max(task.gap for task in result.tasks)
    for task, other in zip(result.tasks, reference.tasks, strict=True):
        assert task.verdict == "verified" and task.objective == approx(other.objective, rel=2e-6)
        assert {check.name for check in task.certificate.checks} == {check.name for check in other.certificate.checks}
    assert result.model.decision_function(X) == approx(reference.model.decision_function(X), abs=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_stacked_bounds_catch_one_wrong_task(kernel):
    stack = Stack.of(Problem(*blobs(60, 2, 3), kernel))
    matrix = stacked.matrix_of(stack.gram)
    right, second = stacked.solve_stack(stack, matrix, 1e-8, Options()), stack.numbers == 1
    unbalanced = right.coefficients.copy()
    unbalanced[np.flatnonzero(second & (unbalanced > 0))[0]] -= 1e-9
    for coefficients, shift in (
        (right.coefficients * np.where(second, 1 - 1e-3, 1), 0),
        (right.coefficients, 1e-5),
        (unbalanced, 0),
        (right.coefficients * np.where(second, 1 + 1e-12, 1), 0),  # Just outside the box.
        (np.where(second, np.nan, right.coefficients), 0),
    ):
        intercepts = right.intercepts + np.array([[0], [shift], [0]])
        scores = scores_on(stack, matrix, coefficients)
        assert stacked_bounds(stack, coefficients, intercepts, scores, 1e-8).holding == [True, False, True]


@pytest.fixture
def pair_by_pair(monkeypatch):
    """As for data whose whole matrix would be too large."""
    monkeypatch.setattr("cvxsvm.workflows.stacked.suits", lambda *arguments: False)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_pairs_of_classes_in_blocks_give_scikit_learns_model(name, pair_by_pair):
    X, y = blobs(900, 3, 5, seed=2)
    weights = np.where(y == y[1], 0, np.arange(900) % 7)  # One class takes no part.
    X[700:], y[700:] = X[:200], y[:200]
    kept, settings = weights > 0, {"gamma": 0.7, "decision_function_shape": "ovo", "tol": 1e-9}
    fit = getattr(cvxsvm, name)(**settings).fit(X[kept], y[kept], weights[kept])
    expected = getattr(svm, name)(**settings).fit(X[kept], y[kept], weights[kept]).decision_function(X)
    assert fit.certificate_.verdict == "verified" and fit.decision_function(X) == approx(expected, abs=1e-4)
    result = cvxsvm.solve(Problem(X, y, "rbf(0.7)", loss=fit._loss, sample_weight=weights))
    assert result.together.objective == approx(fit.certificate_.objective)


def test_a_thousand_classes_need_no_table_of_rows_and_tasks():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    assert not stacked.suits(Problem(X, np.arange(2000) % 1000, "rbf"), Options())


def test_the_memory_budget_counts_every_tasks_rows():
    """100 classes put each of 40,000 rows in 99 tasks, whose arrays take 800 MB. The blocks take only 130."""
    problem = Problem(np.random.default_rng(0).normal(size=(40_000, 2)), np.arange(40_000) % 100, "rbf")
    assert [stacked.suits_pairs(problem, Options(memory=size * 2**20)) for size in (400, 4000)] == [False, True]


def test_the_model_of_two_rare_classes_is_checked_too():
    X, y = blobs(600, 2, 2)
    result = cvxsvm.solve(Problem(X, np.concatenate([[0.25, 0.5, 0.75], y[3:] == y[0]]).astype(str), "rbf"))
    assert len(result.tasks) == 5 * 4 // 2
    assert all(len(task.main.checks) == 1 and task.verdict == "verified" for task in result.tasks)


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_product_that_mirrors_its_tiles_is_scikit_learns(outputs):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(1500, 3)), random.normal(size=(1700, outputs))
    X, weights[::5] = np.vstack([X, X[:200]]), 0
    scores = Problem(X, np.arange(1700) % 2, "rbf(0.3)").gram.scores(weights)
    assert scores == approx(rbf_kernel(X, gamma=0.3) @ weights, abs=1e-11)


def test_a_task_that_is_missed_goes_on_by_itself(monkeypatch):
    def spoilt(*arguments):
        solved = stacked.solve_stack(*arguments)
        return replace(solved, coefficients=np.where(arguments[0].numbers == 1, 0, solved.coefficients))

    X, y = blobs(60, 2, 3)
    monkeypatch.setattr("cvxsvm.workflows.stacked.solve_stack", spoilt)
    fit = SVC(decision_function_shape="ovo").fit(X, y)
    expected = svm.SVC(decision_function_shape="ovo", tol=1e-9).fit(X, y).decision_function(X)
    assert fit.certificate_.verdict == "verified" and fit.decision_function(X) == approx(expected, abs=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_equal_rows_share_their_multiplier(kernel):
    X, y = gaussians(30, 2, 0.7)
    result = cvxsvm.solve(Problem(np.vstack([X, X]), np.tile(y, 2), kernel, sample_weight=np.repeat([1, 3], 30)))
    assert result.verdict == "verified" and result.multipliers.any()
    assert result.together is not None and 3 * result.multipliers[:30] == approx(result.multipliers[30:])


@pytest.mark.parametrize("estimator", [cvxsvm.LinearSVC(), SVC()])
def test_an_estimator_keeps_no_row_that_it_does_not_need(estimator):
    X, y = gaussians(60, 2, 2)
    X[0] = -9.87654321 if isinstance(estimator, cvxsvm.LinearSVC) else -2.012345678  # Far from the margin.
    stored = pickle.dumps(estimator.fit(X, y))
    assert X[0, 0].tobytes() not in stored and pickle.loads(stored).certificate_.tasks[-1].verdict == "verified"


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR"])
def test_a_small_search_has_scikit_learns_scores(name):
    X, y = blobs(90, 2, 3, seed=1)
    swept, values = ("nu", [0.5, 0.7]) if name == "NuSVC" else ("C", [0.1, 1, 30])
    loss, more = (
        {"SVC": "hinge", "NuSVC": "nu-hinge", "SVR": "epsilon"}[name],
        {} if name == "SVR" else {"break_ties": True},
    )
    reference = GridSearchCV(getattr(svm, name)(gamma=1, tol=1e-9, **more), {swept: values}, cv=KFold(3)).fit(X, y)
    ours = cvxsvm.tune(Problem(X, y, "rbf(1)", loss=loss), cv=KFold(3), **{f"{swept}s": values})
    assert ours.scores.mean(axis=2).ravel() == approx(reference.cv_results_["mean_test_score"], abs=1e-5)
    assert ours.verdict == "verified"
