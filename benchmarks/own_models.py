"""The L1 norm against plain CVXPY and LIBLINEAR, and what the general certificate costs."""

import time
import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse
from sklearn import svm

import cvxsvm
from benchmarks.data import load
from benchmarks.timing import print_table, timed


def _written(X, y, regulariser, loss):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    margins = (sparse.diags_array(1.0 * y) @ X) @ w + y * b
    return cp.Problem(cp.Minimize(regulariser(w) + cp.sum(loss(margins, w))))


def _l1_row(case, C, loss):
    X, y = load(case)
    shape = cp.square if loss == "squared-hinge" else cp.pos
    ours, result = timed(lambda: cvxsvm.solve(cvxsvm.Problem(X, y, C=C, loss=loss, norm="l1")), 1, 3)
    plain, _ = timed(lambda: _written(X, y, cp.norm1, lambda m, _: C * shape(cp.pos(1 - m))).solve(cp.CLARABEL), 1, 3)
    theirs = "", ""
    if loss == "squared-hinge":  # LIBLINEAR has no L1 norm with the hinge itself.
        with warnings.catch_warnings(action="ignore"):
            seconds, fit = timed(lambda: svm.LinearSVC(penalty="l1", C=C, random_state=0).fit(X, y), 1, 3)
        value = np.abs(fit.coef_).sum() + C * np.sum(np.maximum(1 - y * fit.decision_function(X), 0) ** 2)
        theirs = f"{seconds:.2g}", f"{value / result.objective - 1:.0e}"
    found = np.count_nonzero(result.weights), result.verdict
    return [case, C, loss, f"{ours:.2g}", f"{plain:.2g}", f"{plain / ours:.1f}×", *theirs, *found]


_MODELS = {
    "elastic net": (lambda w: cp.sum_squares(w) / 2 + cp.norm1(w), lambda m, w: cp.pos(1 - m)),
    "robust": (lambda w: cp.sum_squares(w) / 2, lambda m, w: cp.pos(1 - m + 0.1 * cp.norm(w))),
    "logistic": (lambda w: cp.sum_squares(w) / 2, lambda m, w: cp.logistic(-m)),
}


def _cost_row(case, name):
    X, y = load(case)
    plain, _ = timed(lambda: _written(X, y, *_MODELS[name]).solve(cp.CLARABEL), 1, 5)

    besides = []

    def certified():
        problem, started = _written(X, y, *_MODELS[name]), time.perf_counter()
        result = cvxsvm.solve(problem)
        besides.append(time.perf_counter() - started - result.runs[0].seconds)
        return result

    whole, result = timed(certified, 1, 5)
    checking = np.median(besides)
    return [case, name, f"{plain:.2g}", f"{whole:.2g}", f"{checking:.2g}", f"{checking / plain:.2f}", result.verdict]


def own_models():
    cases = [
        (case, C, loss)
        for case, C in (("leukemia", 1), ("basehock", 0.1), ("basehock", 1))
        for loss in ("hinge", "squared-hinge")
    ]
    headers = (
        "Case",
        "C",
        "Loss",
        "Ours, seconds",
        "Plain CVXPY",
        "Ratio",
        "LIBLINEAR",
        "Its excess",
        "Weights",
        "Verdict",
    )
    print_table(
        headers,
        (_l1_row(*case) for case in [*cases, ("spambase std", 1, "hinge"), ("magic04 std", 1, "squared-hinge")]),
    )
    headers = (
        "Case",
        "Model",
        "Plain CVXPY, seconds",
        "`solve`",
        "Of which the certificate",
        "Over plain CVXPY",
        "Verdict",
    )
    print_table(
        headers, (_cost_row(case, name) for case in ("heart_scale", "german.numer", "spambase std") for name in _MODELS)
    )
