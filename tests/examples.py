"""Data and references that several test files use. Nothing here calls cvxsvm."""

import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pytest

# The bundled problem `line` derives w = 1, b = −2, λ = (0, ½, ½, 0) and the optimum ½, for any C from ½.
LINE = np.array([0.0, 1, 3, 4]), np.array([-1, -1, 1, 1])
# The bundled problem `overlap` derives w = ⅔, b = −1, these λ and the optimum 23/9, for C = 1.
OVERLAP = np.array([0, 1, 3, 4, 5, 0.5]), np.array([-1, -1, 1, 1, 1, 1])
OVERLAP_LAMBDA = np.array([7 / 18, 1, 7 / 18, 0, 0, 1])
CVXPY_SOLVERS = ["clarabel", "osqp", "scs", "highs", "piqp"]
needs_libsvm = pytest.mark.skipif(not shutil.which("svm-predict"), reason="LIBSVM's tools are not installed")


def libsvm(*words):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True).stdout


def gaussians(rows, columns, shift, seed=0):
    y = np.where(np.arange(rows) % 2, 1.0, -1.0)
    return np.random.default_rng(seed).normal(size=(rows, columns)) + shift * y[:, None], y


def blobs(rows, columns, classes, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return random.normal(size=(rows, columns)) + 1.5 * random.normal(size=(classes, columns))[y], y


def textbook_optimum(K, y, bounds):
    """The dual as it is printed in textbooks."""
    lam = cp.Variable(len(y))
    objective = cp.sum(lam) - cp.quad_form(lam, cp.psd_wrap(K * np.outer(y, y))) / 2
    problem = cp.Problem(cp.Maximize(objective), [lam >= 0, lam <= bounds, y @ lam == 0])
    return problem.solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)


def recomputed_gap(K, y, bounds, multipliers, intercept):
    """The duality gap of λ and b, from the kernel matrix."""
    scores = K @ (multipliers * y)
    half_norm = (multipliers * y) @ scores / 2
    upper = half_norm + np.sum(bounds * np.maximum(1 - y * (scores + intercept), 0))
    assert multipliers.min() >= 0 and (multipliers <= bounds).all() and abs(multipliers @ y) < 1e-10 * multipliers.sum()
    return (upper - (multipliers.sum() - half_norm)) / upper


def write_csv(path, X, y, names=None):
    names = names or [f"x{at}" for at in range(X.shape[1])]
    rows = [[*names, "label"], *([*map(repr, row.tolist()), str(label)] for row, label in zip(X, y))]
    path.write_text("".join(",".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


# Each loss's options in the tests. Those that have a C get 2.
LOSSES = {
    "hinge": {"C": 2.0},
    "squared-hinge": {"C": 2.0},
    "nu-hinge": {"nu": 0.6},
    "epsilon": {"C": 2.0, "epsilon": 0.2},
    "squared-epsilon": {"C": 2.0, "epsilon": 0.2},
    "nu-epsilon": {"C": 2.0, "nu": 0.4},
    "squared": {"C": 2.0},
    "quantile": {"C": 2.0, "quantile": 0.3},
    "one-class": {"nu": 0.3},
    "svdd": {"nu": 0.3},
}
OTHER_LOSSES = [loss for loss in LOSSES if loss != "hinge"]
WITHOUT_INTERCEPT = ["hinge", "squared-hinge", "epsilon", "squared-epsilon", "squared", "quantile"]


def sample_for(loss, rows, columns=3, seed=0):
    """X off the origin, y to suit the loss, and weights. Some points repeat, with the same y and with others."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + 1
    y = X[:, 0] + np.sin(2 * X[:, -1]) + random.normal(size=rows) / 2
    X[-6:], y[-6:-3] = X[:6], y[:3]
    y = None if loss in ("one-class", "svdd") else np.sign(y - np.median(y) - 1e-9) if "hinge" in loss else y + 3
    return X, y, 1.0 + np.arange(rows) % 3


def rbf_factor(X, gamma):
    values, vectors = np.linalg.eigh(np.exp(-gamma * ((X[:, None] - X) ** 2).sum(axis=-1)))
    return vectors[:, values > 1e-12] * np.sqrt(values[values > 1e-12])


def textbook_primal(loss, features, y, s, *, C=1.0, epsilon=0.1, nu=0.5, quantile=0.5, intercept=True, added=None):
    """The optimum of a loss as it is printed, without slack variables, and its w·φ + b on each row."""
    w, free = cp.Variable(features.shape[1]), cp.Variable()
    b = cp.Variable() if intercept and loss != "one-class" else cp.Constant(0.0)
    f, S = features @ w + b, s.sum()
    terms = {
        "hinge": lambda: C * s @ cp.pos(1 - cp.multiply(y, f)),
        "squared-hinge": lambda: C * s @ cp.pos(1 - cp.multiply(y, f)) ** 2,
        "nu-hinge": lambda: s @ cp.pos(free - cp.multiply(y, f)) - nu * S * free,
        "epsilon": lambda: C * s @ cp.pos(cp.abs(y - f) - epsilon),
        "squared-epsilon": lambda: C * s @ cp.pos(cp.abs(y - f) - epsilon) ** 2,
        "nu-epsilon": lambda: C * s @ cp.pos(cp.abs(y - f) - free) + C * nu * S * free,
        "squared": lambda: C * s @ (y - f) ** 2,
        "quantile": lambda: C * s @ cp.maximum(quantile * (y - f), (quantile - 1) * (y - f)),
        "one-class": lambda: s @ cp.pos(free - f) - nu * S * free,
    }
    if loss == "svdd":
        distances = (features**2).sum(axis=1) - 2 * features @ w + cp.sum_squares(w)
        objective, f = free + s @ cp.pos(distances - free) / (nu * S), free - distances
    else:
        objective = cp.sum_squares(w) / 2 + terms[loss]()
    problem = cp.Problem(cp.Minimize(objective), added(w, b, f) if added else [])
    value = problem.solve(solver="CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    return (
        value,
        f.value / free.value if loss == "nu-hinge" else f.value - free.value if loss == "one-class" else f.value,
    )
