"""Data and references that several test files use. Nothing here calls cvxsvm."""

import cvxpy as cp
import numpy as np

LINE = np.array([0.0, 1, 3, 4]), np.array([-1, -1, 1, 1])
OVERLAP = np.array([0, 1, 3, 4, 5, 0.5]), np.array([-1, -1, 1, 1, 1, 1])
CVXPY_SOLVERS = ["clarabel", "osqp", "scs", "highs", "piqp"]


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
