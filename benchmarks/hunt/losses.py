"""The losses other than the hinge, each judged by its own textbook primal and dual in independent arithmetic."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

import cvxsvm
from benchmarks import exact
from benchmarks.hunt import cases
from benchmarks.hunt.fits import reloaded, require, unverified

NAMES = [
    "squared-hinge",
    "nu-hinge",
    "epsilon",
    "squared-epsilon",
    "nu-epsilon",
    "squared",
    "quantile",
    "one-class",
    "svdd",
]
NAMES.append("hinge")  # Here without an intercept, as other families have it with one.
_ZERO = 1e-11  # Of the problem's size. An optimum that is called 0 must be below this, whatever the tolerance.


def posed(case, seed, names=NAMES, **fixed):
    """``case`` under one loss. The targets and the options are as hostile as the rows, unless they are ``fixed``."""
    random, loss = np.random.default_rng([seed, 8]), names[seed % len(names)]
    y, unit = case.signs, 10.0 ** random.uniform(-6, 6) if random.random() < 0.4 else 1.0
    if "hinge" not in loss:
        along = case.X[:, 0] - case.X[:, 0].mean()
        y = along / (np.abs(along).max() or 1.0) + random.choice([0, 0.01, 1]) * random.normal(size=len(y))
        y = unit * ((np.round(y) if random.random() < 0.3 else y) + random.choice([0, 0, 3, 1e5]))
    options = {"C": 1.0 if np.isinf(case.C) else case.C}
    if "nu" in loss or loss in ("one-class", "svdd"):
        sides = np.bincount(case.signs > 0, case.costs)
        largest = 2 * sides.min() / sides.sum() if loss == "nu-hinge" else 1.0
        options = (options if loss == "nu-epsilon" else {}) | {"nu": largest * random.choice([1e-3, 0.1, 0.5, 0.9, 1])}
    else:
        options["intercept"] = loss != "hinge" and bool(random.random() < 0.75)
    if loss in ("epsilon", "squared-epsilon"):
        options["epsilon"] = unit * random.choice([0, 0.1, 0.5, 5])
    if loss == "quantile":
        options["quantile"] = random.choice([1e-3, 0.3, 0.5, 0.99])
    options |= {name: value for name, value in fixed.items() if name in options}
    y = None if loss in ("one-class", "svdd") else y
    problem = cvxsvm.Problem(case.X.copy(), y, cases.built(case.kernel), loss=loss, sample_weight=case.costs, **options)
    number = exact.arithmetic_for(len(case.X))
    given = {"C": 1, "nu": 0, "epsilon": 0, "quantile": 0, "intercept": True} | options
    terms = {name: number(value)[()] for name, value in given.items()}
    terms |= {"options": options, "targets": y}  # As floats, for the other interfaces.
    y = number(np.zeros(len(case.X)) if y is None else y)
    return problem, SimpleNamespace(case=case, loss=loss, number=number, y=y, s=number(case.costs), **terms)


def own_entries(p):
    return np.array([exact.kernel_matrix(row, row, p.case.kernel, p.number)[0, 0] for row in p.case.X[:, None]])


def _decisions(p, model):
    """The saved model's exact f and ‖w‖², once it is found to compute that f."""
    f, sizes, squared_norm = exact.decisions(model, p.case.X, p.case.kernel, p.number)
    if p.loss == "svdd" and model.weights is not None:
        f = p.number(model.intercepts[0])[()] - ((p.number(p.case.X) - p.number(model.weights[0])) ** 2).sum(axis=1)
        sizes = np.abs(f.astype(float)) + model.intercepts[0]
    elif p.loss == "svdd":
        f = f - own_entries(p)
    truth = f.astype(float)
    allowed = 1e-7 * np.abs(truth) + 1e-12 * (sizes + abs(model.intercepts[0]))
    require((np.abs(model.decision_function(p.case.X) - truth) <= allowed).all(), "decisions of another function")
    predictions = model.predict(p.case.X)
    right = np.abs(predictions - truth) <= allowed if not len(model.classes) else predictions == np.sign(truth)
    require(right[np.abs(truth) > allowed].all(), "predictions that do not follow from f")
    return f, squared_norm


def primal(p, model, result):
    (f, squared_norm), b, capacity = _decisions(p, model), p.number(model.intercepts[0])[()], p.nu * p.s.sum()
    if p.loss == "svdd":
        return (b if model.weights is not None else b + squared_norm / 4) + p.s @ np.maximum(-f, 0) / capacity
    if p.loss == "one-class":
        return squared_norm / 2 + p.s @ np.maximum(-f, 0) + capacity * b
    if p.loss == "nu-hinge":
        rho = p.number(result.rho)[()]
        return rho**2 * squared_norm / 2 + rho * (p.s @ np.maximum(1 - p.y * f, 0) - capacity)
    return penalised(p, f, squared_norm, p.number(result.epsilon or 0.0)[()])


def penalised(p, f, squared_norm, width):
    """The objective of the losses that have a C. ``width`` is the tube's ε."""
    losses = np.maximum(1 - p.y * f if "hinge" in p.loss else np.abs(p.y - f) - width, 0)
    if p.loss == "quantile":
        losses = np.maximum(p.quantile * (p.y - f), (p.quantile - 1) * (p.y - f))
    return squared_norm / 2 + p.C * (p.s @ (losses**2 if "squared" in p.loss else losses) + p.nu * p.s.sum() * width)


def _summing_to(values, bounds, total):
    """Values in [0, bounds], moved onto a sum. Those that are 0 stay so if the others have room."""
    if values.sum() >= total:
        return values * total / values.sum()
    room = np.where(values > 0, bounds - values, 0)
    room = room if room.sum() >= total - values.sum() else bounds - values
    return values + room * min((total - values.sum()) / (room.sum() or 1), 1)


def feasible(p, multipliers):
    """Signed β in its box and on its sums."""
    beta, bounds, capacity = p.number(multipliers), p.C * p.s, p.C * p.nu * p.s.sum()
    if p.loss in ("one-class", "svdd"):
        bounds, total = (bounds / capacity, 1) if p.loss == "svdd" else (bounds, capacity)
        return _summing_to(np.clip(beta, 0, bounds), bounds, total)
    if "hinge" in p.loss:
        beta = p.y * (np.maximum(beta, 0) if "squared" in p.loss else np.clip(beta, 0, bounds))
    elif "squared" not in p.loss:
        low, high = (p.quantile - 1, p.quantile) if p.loss == "quantile" else (-1, 1)
        beta = np.clip(beta, low * bounds, high * bounds)
    if p.loss == "nu-hinge":
        for side in (p.y > 0, p.y < 0):
            beta[side] = p.y[side] * _summing_to(np.abs(beta[side]), bounds[side], capacity / 2)
    elif p.intercept:
        sides = beta > 0, beta < 0
        total = min(*(np.abs(beta[side]).sum() for side in sides), capacity / 2 if p.nu else np.inf)
        for side in filter(np.any, sides):
            beta[side] *= total / np.abs(beta[side]).sum()
    return beta


def squared_norm_of(p, beta):
    used = np.flatnonzero(beta != 0)
    if not len(used):
        return 0
    if p.case.kernel == ("linear",):
        return ((beta[used] @ p.number(p.case.X[used])) ** 2).sum()
    return beta[used] @ exact.kernel_matrix(p.case.X[used], p.case.X[used], p.case.kernel, p.number) @ beta[used]


def dual(p, beta):
    if p.loss == "svdd":
        return beta @ own_entries(p) - squared_norm_of(p, beta)
    gain = 0 if p.loss == "nu-hinge" else p.y @ beta - p.epsilon * np.abs(beta).sum()
    return gain - ((beta**2 / (4 * p.C * p.s)).sum() if "squared" in p.loss else 0) - squared_norm_of(p, beta) / 2


def _size(p, beta):
    """What an optimum of 0 is measured against: every row wrong by the largest target, and nothing cancelling in w."""
    wrong = 0.0 if p.loss == "nu-hinge" else float(np.abs(p.y).max() + p.epsilon) ** (2 if "squared" in p.loss else 1)
    return float(p.C * p.s.sum()) * wrong + float(np.abs(beta).astype(float) @ own_entries(p).astype(float) ** 0.5) ** 2


def judge(case, seed, solver):
    problem, p = posed(case, seed)
    try:
        result = cvxsvm.solve(problem, solver)
    except cvxsvm.InputError as error:
        return refused(problem, p, str(error))
    return judged(p, result)


def refused(problem, p, message):
    """Only a ν that is too small may be."""
    require("too small" in message, "a feasible problem refused")
    point, multipliers = cvxsvm.path(problem, nus=[problem.loss.nu]).points[0], np.zeros(len(p.case.X))
    multipliers[point.support] = point.multipliers
    beta = feasible(p, multipliers)
    require(-dual(p, beta) <= _ZERO * _size(p, beta), "a nu refused that is not too small")
    return "not separable"


def judged(p, result):
    if result.verdict != "verified":
        return unverified(result)
    check(p, result, reloaded(result), result.tol, at_zero=result.certificate.at_zero)
    return "verified"


def check(p, answer, model, tol, *, at_zero):
    """That ``model`` is optimal, by the ``multipliers`` of the answer, and has its ``objective``."""
    beta = feasible(p, answer.multipliers)
    upper, lower = primal(p, model, answer), dual(p, beta)
    allowed = tol * max(abs(upper), abs(lower))
    if at_zero:
        allowed = _ZERO * _size(p, beta)
        require(abs(upper) <= allowed, "an optimum that is not 0")
    require(upper - lower <= allowed, "a gap above the tolerance")
    require(abs(answer.objective - upper) <= allowed or not allowed, "an objective that is not the model's")


def small_case(seed):
    return cases.composed(seed) if seed % 7 == 0 else cases.small(seed)


def small(seed, solver):
    return judge(small_case(seed), seed, solver)


def large(seed, solver):
    case = cases.large(seed // len(NAMES))
    return judge(replace(case, X=case.X[:600], signs=case.signs[:600], costs=case.costs[:600]), seed, solver)
