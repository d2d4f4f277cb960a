"""Judging a fit from outside: the model as it is saved, and what it predicts."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import cvxsvm
from benchmarks import exact
from benchmarks.hunt import cases

_HARMLESS = 1e-3  # What the manual allows a rounded kernel to change the objective by.


class Fault(Exception):
    """Its text names the kind."""


def require(condition, kind):
    if not condition:
        raise Fault(kind)


def reloaded(result):
    with tempfile.TemporaryDirectory() as folder:
        cvxsvm.save_model(result, Path(folder) / "model")
        return cvxsvm.load_model(Path(folder) / "model")


def predicted_objective(case, model):
    """The model's exact P, once its own decisions and predictions are found to be those of its arrays."""
    number = exact.arithmetic_for(len(case.X))
    f, sizes, squared_norm = exact.decisions(model, case.X, case.kernel, number)
    truth = f.astype(float)
    allowed = 1e-7 * (1 + np.abs(truth)) + 1e-12 * sizes
    clear = np.abs(truth) > allowed
    for batch in {1, 7, 100, len(truth)}:
        pieces = [case.X[at : at + batch] for at in range(0, min(len(truth), 20 * batch), batch)]
        decisions = np.concatenate([model.decision_function(piece) for piece in pieces])
        predictions, seen = np.concatenate([model.predict(piece) for piece in pieces]), slice(len(decisions))
        require((np.abs(decisions - truth[seen]) <= allowed[seen]).all(), "decisions of another function")
        require((predictions == np.sign(truth[seen]))[clear[seen]].all(), "predictions that are not the sign of f")
    return exact.objective(squared_norm, f * case.signs.astype(int), case.costs, case.C, number)


def unverified(result):
    certificate = result.tasks[0].certificate
    beyond = certificate is None or certificate.undecidable or "float64" in result.summary
    return "beyond float64" if beyond else result.verdict


def judge(case, solver):
    result = cvxsvm.solve(case.problem(), solver)
    if result.separable is not None and case.kernel[0] in ("linear", "poly", "rbf") and len(case.X) <= 30:
        require(result.separable != exact.hulls_meet(case.X, case.signs, case.kernel), "false separability")
    if np.isinf(case.C) and result.separable is False:
        return "not separable"
    if result.verdict != "verified":
        return unverified(result)
    check_model(case, result, result.objective)
    return "verified"


def check_model(case, result, objective):
    upper, number = predicted_objective(case, reloaded(result)), exact.arithmetic_for(len(case.X))
    lower = exact.dual_value(case.X, case.signs, case.costs, case.C, case.kernel, result.multipliers, number)
    require(upper is not None and upper - lower <= result.tol * upper, "a gap above the tolerance")
    require(abs(objective - upper) <= result.tol * upper, "an objective that is not the model's")


def small(seed, solver):
    return judge(cases.small(seed), solver)


def composed(seed, solver):
    return judge(cases.composed(seed), solver)


def large(seed, solver):
    return judge(cases.large(seed), solver)


def crowded(seed, solver):
    return judge(cases.crowded(seed), solver)


def rounded(seed, solver):
    """A true kernel matrix that has lost digits, or that is one only up to a constant. None may be refused."""
    random, case = np.random.default_rng([seed, 4]), cases.ordinary(seed, 30)
    X = case.X * 10.0 ** (random.uniform(-2, 3.5, case.X.shape[1]) * random.integers(2))
    distances = ((X[:, None] - X) ** 2).sum(axis=-1)
    K = [X @ X.T, np.exp(-distances / distances.mean() / 30), -distances / 2][random.integers(3)]
    roundings = [np.float32, lambda K: K.round(6), np.vectorize(lambda entry: float(f"{entry:.6g}"))]
    case = replace(case, X=roundings[random.integers(3)](K), kernel=("precomputed",), C=10.0 ** random.integers(-1, 4))
    try:
        result = cvxsvm.solve(case.problem(), solver, tol=1e-6)
    except cvxsvm.InputError:
        raise Fault("a rounded kernel refused") from None
    if result.verdict != "verified":
        return unverified(result)
    model = reloaded(result)
    upper = predicted_objective(case, model)
    require(abs(result.objective - upper) <= 1.01 * _HARMLESS * result.objective, "another objective on K as given")
    require(exact.decisions(model, case.X, case.kernel)[2] >= -_HARMLESS * upper, "a negative ‖w‖²")
    return "verified"


def handled(seed, solver):
    """What users do with arrays after a fit, and what they call their classes, must change nothing."""
    case = cases.ordinary(seed, 40)
    if seed % 3 == 0:
        X = case.X.copy()
        result = cvxsvm.solve(cvxsvm.Problem(X, case.signs, "rbf(0.5)", case.C), solver)
        X -= 5
        upper = predicted_objective(replace(case, kernel=("rbf", 0.5)), reloaded(result))
        require(abs(result.objective - upper) <= result.tol * upper, "a model changed through the user's X")
    elif seed % 3 == 1:
        fit = cvxsvm.SVC(kernel="linear", C=case.C).fit(case.X, case.signs)
        before = fit.decision_function(case.X)
        for array in (fit.coef_, fit.intercept_, fit.dual_coef_):
            if array.flags.writeable:
                array *= -1
        require((fit.decision_function(case.X) == before).all(), "a model changed through its attributes")
    else:
        codes = (case.signs > 0).astype(int)
        fits = [cvxsvm.SVC(probability=True, class_weight={first: 8}, random_state=0) for first in (0, 1)]
        one, other = (fit.fit(case.X, codes + first).predict_proba(case.X) for first, fit in enumerate(fits))
        require(np.allclose(one, other), "probabilities that depend on the labels' names")
    return "verified"
