"""Features drawn at random and used together, against the same problem in plain CVXPY.

The rows are of a usual size, so that plain CVXPY can be trusted. The judge sees only the saved model.
"""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse

import cvxsvm
from benchmarks import exact
from benchmarks.hunt import cases, losses, proofs
from benchmarks.hunt.fits import reloaded, require, unverified

_REFERENCE = 1e-5  # Plain CVXPY's own accuracy, with room to spare.
_BREACH = 2e-6  # The manual allows 1e-6 of a constraint's own size, and none here is above 2.
_NAMES = [name for name in losses.NAMES if name != "svdd"]  # A sphere takes no additions.

# Each is a function of the variables, or of their values, and of the rows that take part.
_CONSTRAINTS = {
    "bound": lambda v, rows: [v.w <= 0.2],
    "budget": lambda v, rows: [cp.sum(v.w) == 0.3],
    "ball": lambda v, rows: [cp.norm(v.w) <= 0.4],
    "intercept": lambda v, rows: [v.b >= 0.5],
    "fair": lambda v, rows: [cp.abs(cp.mean(v.decisions[rows[::3]]) - cp.mean(v.decisions[rows[1::3]])) <= 0.01],
}
_LINEAR_ONLY = "bound", "budget", "ball", "signs", "penalty", "l1"
_KINDS = [*_CONSTRAINTS, "signs", "penalty", "l1", "own", "plain"]


def drawn(seed):
    random = np.random.default_rng([seed, 12])
    loss, kind = _NAMES[seed % len(_NAMES)], _KINDS[seed // len(_NAMES) % len(_KINDS)]
    if (kind == "l1" and loss in ("nu-hinge", "one-class")) or (kind == "own" and loss.startswith("nu")):
        kind = "plain"  # The manual rules these out.
    case = cases.ordinary(seed, int(random.choice([24, 40, 90])), apart=float(random.choice([0.4, 1.5])))
    X = case.X * 10.0 ** random.uniform(-1, 1, case.X.shape[1])
    kernel = ("linear",)
    if kind not in _LINEAR_ONLY and random.random() < 0.6:
        kernel = [("rbf", 0.3), ("poly", 2, 0.5 / np.mean(X**2), 1.0), ("sum", kernel, ("rbf", 1.0))][seed % 3]
    weights = random.choice([1, 1, 0.5, 3], len(X)) if random.random() < 0.5 else np.ones(len(X))
    if kernel == ("linear",) or kind != "fair":
        weights[random.random(len(X)) < random.choice([0, 0.1])] = 0
    y = case.signs if "hinge" in loss else case.X[:, 0] - case.X[:, 0].mean() + random.normal(size=len(X)) / 3
    options = {"nu": 0.55} if loss in ("nu-hinge", "one-class") else {"C": case.C}
    options |= {"nu": 0.3} if loss == "nu-epsilon" else {"quantile": 0.8} if loss == "quantile" else {}
    if "nu" not in options and kind != "intercept":
        options["intercept"] = bool(random.random() < 0.75)
    if "hinge" in loss and random.random() < 0.3:
        options["class_weight"] = {1: 1.3}
    scale, form = random.choice(["none", "standard", "minmax"]), random.choice(["frame", "sparse"])
    return SimpleNamespace(
        X=X,
        y=y,
        weights=weights,
        kernel=kernel,
        loss=loss,
        kind=kind,
        options=options,
        scale=scale if form == "frame" else "none",
        form=form,
        rows=np.flatnonzero(weights),
    )


def _scaled(d):
    used, weights = d.X[d.rows], d.weights[d.rows]
    if d.scale == "minmax":
        return (2 * d.X - used.min(axis=0) - used.max(axis=0)) / np.ptp(used, axis=0)
    centred = d.X - np.average(used, axis=0, weights=weights)
    return d.X if d.scale == "none" else centred / np.sqrt(np.average(centred[d.rows] ** 2, axis=0, weights=weights))


def _costs(d):
    return d.weights * np.where(d.y > 0, d.options.get("class_weight", {1: 1})[1], 1)


def _loss(d, f, y, costs, b, free):
    """All of the objective but the norm of w. ``free`` is ρ or ε where that is a variable."""
    C, nu, tau = (d.options.get(name, default) for name, default in (("C", 1), ("nu", 0), ("quantile", 0)))
    if d.loss == "one-class":
        return costs @ cp.pos(-f) + nu * costs.sum() * b
    if "hinge" in d.loss:
        slacks, paid = cp.pos((free if nu else 1) - cp.multiply(y, f)), -nu * costs.sum() * free
    else:
        slacks = cp.pos(cp.abs(y - f) - (free if nu else 0.1 * ("epsilon" in d.loss)))
        slacks, paid = cp.maximum(tau * (y - f), (tau - 1) * (y - f)) if tau else slacks, nu * costs.sum() * free
    return C * (costs @ (cp.square(slacks) if "squared" in d.loss else slacks) + paid)


def _whole(d, v, free):
    """The objective and the constraints, for variables or for their values."""
    norm = cp.norm1(v.w) if d.kind == "l1" else cp.sum_squares(v.w) / 2 + (d.kind == "penalty") * cp.norm1(v.w)
    constraints = [v.w >= 0] if d.kind == "signs" else _CONSTRAINTS.get(d.kind, lambda *_: [])(v, d.rows)
    return norm + _loss(d, v.decisions, d.y, _costs(d), v.b, free), constraints


def _optimum(d):
    features = _scaled(d)
    if d.kernel != ("linear",):
        values, vectors = np.linalg.eigh(_matrix(d, features, features))
        kept = values > 1e-13 * values.max()
        features = vectors[:, kept] * np.sqrt(values[kept])
    w, b = cp.Variable(features.shape[1]), cp.Variable() if d.options.get("intercept", True) else cp.Constant(0)
    objective, constraints = _whole(d, SimpleNamespace(w=w, b=b, decisions=features @ w + b), cp.Variable())
    return cp.Problem(cp.Minimize(objective), constraints).solve(solver="CLARABEL")


def _matrix(d, A, B):
    return exact.kernel_matrix(A, B, d.kernel, exact.extended).astype(float)


def _problem(d, **more):
    def own(data):
        w = cp.Variable(data.features.shape[1], name="w")
        b = cp.Variable(name="b") if d.options.get("intercept", True) else 0
        return cp.Problem(
            cp.Minimize(cp.sum_squares(w) / 2 + _loss(d, data.features @ w + b, data.y, data.costs, b, 0))
        )

    added = {
        **{name: {"constraints": lambda v, rule=rule: rule(v, d.rows)} for name, rule in _CONSTRAINTS.items()},
        "signs": {"nonnegative": "all"},
        "penalty": {"penalty": lambda v: cp.norm1(v.w)},
        "l1": {"norm": "l1"},
        "own": {"formulation": own},
        "plain": {},
    }[d.kind]
    settings = {"kernel": cases.built(d.kernel), "loss": d.loss, **d.options, **added, **more}
    y = None if d.loss == "one-class" else d.y
    if d.form == "sparse":
        return cvxsvm.Problem(sparse.csr_array(d.X), y, sample_weight=d.weights, **settings)
    table = _frame(d).assign(cost=d.weights, **({} if y is None else {"target": y}))
    return cvxsvm.load_problem(table, weight="cost", scale=d.scale, **settings)


def _frame(d):
    return pd.DataFrame(d.X).add_prefix("x")


def _values(d, model, factor):
    """``factor`` times the model's w, b and f, from its arrays. Under a kernel, w has only the right length."""
    rows, b = _scaled(d), model.intercepts[0]
    if model.weights is not None:
        w, f = model.weights[0], rows @ model.weights[0] + b
    else:
        alpha, vectors = model.coefficients.toarray()[0], exact.dense(model.vectors)
        w, f = np.sqrt([max(alpha @ _matrix(d, vectors, vectors) @ alpha, 0)]), _matrix(d, rows, vectors) @ alpha + b
    given = d.X if d.form == "sparse" else _frame(d).iloc[:, ::-1]
    require(np.allclose(model.decision_function(given), f, atol=1e-7), "decisions of another function")
    return SimpleNamespace(w=cp.Constant(factor * w), b=cp.Constant(factor * b), decisions=cp.Constant(factor * f))


def features(seed, solver):
    d, turn = drawn(seed), seed // (len(_NAMES) * len(_KINDS))
    solver = ["clarabel", "scs" if d.kind == "ball" else "osqp"][turn % 2]
    best = _optimum(d)
    try:
        result = (cvxsvm.verify if turn % 3 == 2 else cvxsvm.solve)(_problem(d), solver)
    except cvxsvm.InputError as error:
        sides = np.bincount(d.y > 0, _costs(d))
        too_large = "infeasible" in str(error) and 2 * sides.min() < d.options.get("nu", 0) * sides.sum()
        require(too_large or ("too small" in str(error) and abs(best) < _REFERENCE), "a feasible problem refused")
        return "not separable"
    if result.verdict != "verified":
        return unverified(result)
    divided = d.loss == "nu-hinge" and d.kind not in _CONSTRAINTS
    values = _values(d, reloaded(result), result.rho if divided else 1.0)
    objective, constraints = _whole(d, values, (result.rho if d.loss == "nu-hinge" else result.epsilon) or 0.0)
    require(all(np.max(each.violation()) <= _BREACH for each in constraints), "a constraint that the model breaks")
    allowed = _REFERENCE * max(abs(best), _REFERENCE**0.5)
    require(abs(objective.value - best) <= allowed, "a gap above the tolerance")
    require(abs(result.objective - objective.value) <= allowed, "an objective that is not the model's")
    return "verified"


def scaled_exact(seed, solver):
    """A proof is about the rows as they were scaled in floats, which must be the scaled rows to within rounding."""
    d = drawn(seed)
    d.kind, d.form, d.scale = "plain", "frame", ["standard", "minmax"][seed % 2]
    d.kernel, d.weights = [("linear",), ("poly", 2, 0.5, 1.0)][seed % 4 // 2], np.maximum(d.weights, 0.5)
    d.X, d.y, d.weights, d.rows = d.X[:24], d.y[:24], d.weights[:24], np.arange(24)
    d.options.pop("class_weight", None)
    problem = _problem(d)
    require(np.allclose(problem.X, _scaled(d), rtol=0, atol=1e-13), "rows that are scaled otherwise")
    options = d.options | ({"epsilon": 0.1} if d.loss in ("epsilon", "squared-epsilon") else {})
    case = cases.Case(np.array(problem.X), np.sign(d.y), d.weights, options.pop("C", 1.0), d.kernel)
    p = proofs.terms(case, d.loss, np.zeros(24) if d.loss == "one-class" else d.y, **options)
    return proofs.judge(problem, p, solver)
