"""Audits of answers that are right, or wrong by a little, against their exact objective."""

from types import SimpleNamespace

import numpy as np
from sklearn import svm

import cvxsvm
from benchmarks import exact
from benchmarks.hunt import cases
from benchmarks.hunt.fits import require, unverified

_TOL = 1e-6


def _audited(*arguments, **settings):
    """None if it is refused."""
    try:
        return cvxsvm.audit(*arguments, **settings)
    except cvxsvm.InputError:
        return None


def _value(case, w, b):
    f, _, squared_norm = exact.decisions(SimpleNamespace(weights=[w], intercepts=[b]), case.X, case.kernel)
    margins = f * case.signs.astype(int)
    if np.isinf(case.C):
        return squared_norm / 2 if min(margins) >= 1 - _TOL else np.inf
    return exact.objective(squared_norm, margins, case.costs, case.C)


def arrays(seed, solver):
    """Our own optimum, spoilt in one way."""
    random, case = np.random.default_rng([seed, 6]), cases.small(seed)
    case.kernel = ("linear",)
    best = cvxsvm.solve(case.problem())
    if best.verdict != "verified":
        return "not separable" if best.separable is False and np.isinf(case.C) else unverified(best)
    size, way = 10.0 ** random.uniform(-9, -3), seed % 6
    w, b, lam = np.array(best.weights), best.intercept, best.multipliers
    answer = [
        {"w": w * (1 - size), "b": b * (1 - size)},
        {"w": w * (1 + size * random.normal(size=len(w))), "b": b},
        {"w": w, "b": b + size},
        {"w": w, "b": b, "lam": lam * random.choice([0.5, 1 - size])},
        {"w": w, "bias": b + 17},
        {"w": 0 * w, "b": 1.0, "C": 1e-12},
    ][way]
    if way == 5:
        result = _audited(answer | {"w": [0, 0]}, "five-points")
        require(result is None or result.verdict != "verified", "an answer that changed the question")
        return "failed"
    if (result := _audited(answer, case.problem())) is None:
        require(way == 4, "an answer refused")
        return "failed"
    require("b" in answer, "a part that was not given")

    value, optimum = _value(case, answer["w"], answer["b"]), best.objective
    wrong = value > optimum * (1 + 1.1 * _TOL)
    if "lam" in answer:
        own = exact.dual_value(case.X, case.signs, case.costs, case.C, case.kernel, answer["lam"])
        require(result.verdict != "verified" or own >= optimum * (1 - 5 * _TOL), "our λ in place of theirs")
    require(result.verdict != "verified" or not wrong, "a model improved before it was judged")
    require(result.verdict != "failed" or "lam" in answer or value > optimum * (1 + 0.9 * _TOL), "a right model failed")
    return unverified(result) if result.verdict == "inconclusive" else result.verdict


def estimators(seed, solver):
    """scikit-learn's converged models: of these rows in another order or with weights of 0, and of other rows."""
    random, case = np.random.default_rng([seed, 7]), cases.ordinary(seed, 60)
    X, y, way = case.X, case.signs, seed % 4
    if way == 3:
        labels = np.arange(len(y)) % 3
        fit = svm.LinearSVC(loss="hinge", class_weight={1: 5}, max_iter=10**6, tol=1e-2, random_state=0).fit(X, labels)
        task = cvxsvm.audit(fit, X, labels).tasks[0]
        require(task.verdict != "failed" or "positive class" in str(task.causes), "LIBLINEAR's class weights not named")
        return task.verdict
    fit, order, weights = svm.SVC(C=case.C, gamma=0.5, tol=1e-10), random.permutation(len(y)), np.arange(len(y)) % 3
    if way == 0:
        result = _audited(fit.fit(X - random.uniform(0.5, 3), y), X, y, tol=1e-4)
        require(result is None or result.verdict != "verified", "a model of other rows verified")
        return "failed"
    if way == 1:
        result = _audited(fit.fit(X[order], y[order]), X, y, tol=1e-4)
    else:
        result = _audited(fit.fit(X, y, weights), X, y, sample_weight=weights, tol=1e-4)
    require(result is not None and result.verdict == "verified", "a right model failed")
    return "verified"
