"""Fits with added constraints, against the same constraints in NumPy and the same problem in plain CVXPY."""

from dataclasses import replace
from types import SimpleNamespace

import cvxpy as cp
import numpy as np

import cvxsvm
from benchmarks.hunt import cases
from benchmarks.hunt.fits import predicted_objective, reloaded, require, unverified

_SLACK = 1e-6  # What the manual allows a constraint other than a bound on one weight.
_REFERENCE = 1e-5  # Plain CVXPY's own accuracy, with room to spare.

# Each is written for CVXPY, and again as its breach at (w, b). Those on ξ show in the objective instead.
KINDS = {
    "bound": (lambda v: [v.w <= 0.3], lambda w, b: np.inf if w.max() > 0.3 else 0),
    "budget": (lambda v: [cp.sum(v.w) == 0.1], lambda w, b: abs(w.sum() - 0.1)),
    "first power of w": (lambda v: [v.w**1 <= 0.2], lambda w, b: w.max() - 0.2),
    "first power of b": (lambda v: [v.b**1 >= 5], lambda w, b: (5 - b) / 5),
    "complex": (lambda v: [cp.abs(v.w[0] + 1j * v.w[1]) <= 0.1], lambda w, b: np.hypot(w[0], w[1]) - 0.1),
    "no intercept": (lambda v: [v.b == 0], lambda w, b: abs(b)),
    "capped": (lambda v: [cp.multiply(v.y, v.decisions) <= 1 + 2 * v.xi], None),
    "robust": (lambda v: [cp.multiply(v.y, v.decisions) >= 1 - v.xi + 0.1 * cp.norm2(v.w)], None),
}
LEAST_SLACKS = {
    "capped": lambda margins, w: np.maximum(1 - margins, (margins - 1) / 2),
    "robust": lambda margins, w: 1 - margins + 0.1 * np.linalg.norm(w),
}


def _reference(case, features, constraints):
    v = SimpleNamespace(y=case.signs, w=cp.Variable(features.shape[1]), b=cp.Variable(), xi=cp.Variable(len(case.X)))
    v.decisions = features @ v.w + v.b
    rules = [cp.multiply(v.y, v.decisions) >= 1 - v.xi, v.xi >= 0, *constraints(v)]
    return cp.Problem(cp.Minimize(cp.sum_squares(v.w) / 2 + case.C * cp.sum(v.xi)), rules).solve(solver="CLARABEL")


def constrained(seed, solver):
    random, name = np.random.default_rng([seed, 5]), list(KINDS)[seed % len(KINDS)]
    case = cases.ordinary(seed, int(random.choice([40, 40, 400])), apart=2.0 if name == "bound" else 0.6)
    constraints, breach = KINDS[name]
    features = case.X
    if name == "no intercept" and random.random() < 0.7:
        case, features = replace(case, kernel=("times", 4.0, ("linear",))), 2 * case.X
    if name in ("bound", "budget") and random.random() < 0.7:  # A column of timestamps, which b absorbs.
        case = replace(case, X=case.X + 1.7e9 * (np.arange(case.X.shape[1]) == random.integers(2)))
        features = case.X - case.X[0]
    cones = name in ("complex", "robust")
    solver = random.choice(["clarabel", "scs" if cones else "osqp"]) if solver == "native" else solver
    try:
        result = cvxsvm.solve(case.problem(constraints=constraints), solver)
    except cvxsvm.InputError as error:
        require(False, f"feasible constraints refused as {'infeasible' if 'infeasible' in str(error) else 'wrong'}")
    if not result.has_model:
        return "inconclusive"

    model, best = reloaded(result), _reference(case, features, constraints)
    w = np.zeros(1) if model.weights is None else model.weights[0]
    require(breach is None or breach(w, model.intercepts[0]) <= _SLACK, "a constraint that the model breaks")
    require(result.objective >= best * (1 - _REFERENCE), "an objective below the optimum")
    upper = predicted_objective(case, model)
    if name in LEAST_SLACKS:
        slacks = np.maximum(LEAST_SLACKS[name](case.signs * model.decision_function(case.X), w), 0)
        upper = w @ w / 2 + case.C * slacks.sum()
    if result.verdict != "verified":
        return unverified(result)
    require(abs(upper - best) <= _REFERENCE * best, "a gap above the tolerance")
    return "verified"
