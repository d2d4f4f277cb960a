"""Searches for evidence: of separability either way, and of a second optimal λ. The verifier judges what is found."""

import math

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.matrices import used_columns
from cvxsvm.options import Options
from cvxsvm.solvers.native.active_set.faces import face_of
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate
from cvxsvm.verifier.separability import Separability, check_overlap, check_separator
from cvxsvm.verifier.support import is_another_optimum, on_margin

# Each search is cubic in one of these, so beyond them it is not tried.
_KERNEL_ROWS, _LINEAR_COLUMNS, _MARGIN_ROWS = 300, 600, 1500
_ROWS_PER_COLUMN = 6  # Random rows stop being separable at two for a column, so this many show most overlaps at once.
_ROUNDS, _HULL_STEPS_PER_ROW, _CONE_STEPS_PER_ROW = 40, 30, 50  # Backstops against cycling.
# Relative sizes below which a number is taken for rounding.
_FLAT_AXIS, _NO_SHARE, _NO_CHANGE, _NO_RESIDUAL = 1e-13, 1e-15, 1e-12, 1e-9


def from_twins(task: Task) -> Separability:
    """Equal rows with opposite labels cannot be separated by any kernel."""
    identities = task.gram.identities()
    _, first, second = np.intersect1d(identities[task.signs > 0], identities[task.signs < 0], return_indices=True)
    if not len(first):
        return Separability()
    shares = np.zeros(len(task))
    shares[np.flatnonzero(task.signs > 0)[first[0]]] = shares[np.flatnonzero(task.signs < 0)[second[0]]] = 1.0
    return check_overlap(task, shares)


def from_hulls(task: Task, options: Options) -> Separability:
    """Look for a common point of the classes' convex hulls, on a growing set of rows."""
    from cvxsvm.verifier.hulls import faithful_columns  # It loads FLINT, which most fits do without.

    gram = task.gram
    if isinstance(gram, LinearGram):
        if gram.X.shape[1] > _LINEAR_COLUMNS and (len(task) > _KERNEL_ROWS or not sparse.issparse(gram.X)):
            return Separability()
        batch = max(_ROWS_PER_COLUMN * min(gram.X.shape[1], _LINEAR_COLUMNS), _KERNEL_ROWS)
    elif len(task) > _KERNEL_ROWS and gram.positive:  # type: ignore[attr-defined]
        return Separability()  # Any few hundred rows are separable under such a kernel.
    else:
        batch = _KERNEL_ROWS
    sides = [np.flatnonzero(task.signs == sign) for sign in (1, -1)]
    rows = (
        np.concatenate([side[:: math.ceil(len(side) / batch)] for side in sides])
        if len(task) > batch
        else np.arange(len(task))
    )
    for _ in range(_ROUNDS):
        part = task.subset(rows)
        features = part.gram.features()
        shares, direction = _nearest_hull_points(features.matrix, part)
        weights = gram.unaveraged(features.weights(direction), sparse.eye_array(len(task), format="csr")[rows])
        if (separator := check_separator(task, weights)).separable:
            return separator
        scores = gram.scores(weights)
        lowest, highest = scores[rows][part.signs > 0].min(), scores[rows][part.signs < 0].max()
        boundary = (lowest + highest) / 2 if task.intercept else 0.0
        wrong = task.signs * (boundary - scores)
        wrong[rows] = -np.inf
        if not lowest > boundary > highest or wrong.max() < 0 or options.expired or np.count_nonzero(shares) > batch:
            found = check_overlap(part, shares)
            if found.separable is None and isinstance(part.gram, LinearGram) and task.intercept:
                # Columns that depend on each other up to rounding are independent in exact arithmetic.
                shares, _ = _nearest_hull_points(faithful_columns(used_columns(part.gram.original)[0]), part)
                found = second if (second := check_overlap(part, shares)).separable is False else found
            return found
        worst = np.argsort(-wrong)[: min(batch, np.count_nonzero(wrong >= 0))]
        rows = np.union1d(rows[shares > 0] if len(rows) > 2 * batch else rows, worst)
    return Separability()


def _nearest_hull_points(features: Array, part: Task) -> tuple[Array, Array]:
    """Lawson and Hanson's least-distance problem on whitened features: convex weights, and any separator."""
    from scipy.optimize import nnls

    X, columns = used_columns(features)
    X = X - np.median(X, axis=0) if part.intercept else X
    sizes = np.abs(X).max(axis=0)
    sizes[sizes == 0] = 1.0
    _, values, axes = np.linalg.svd(X / sizes, full_matrices=False)
    rank = np.count_nonzero(values > _FLAT_AXIS * values.max(initial=0))
    whiten = axes[:rank].T / values[:rank] / sizes[:, None] * np.sqrt(len(X))
    Z = np.column_stack([X @ whiten, np.full(len(X), float(part.intercept))]) * part.signs[:, None]
    system, right = np.vstack([Z.T, np.ones(len(Z))]), np.append(np.zeros(rank + 1), 1.0)
    try:
        shares, _ = nnls(system, right, maxiter=_HULL_STEPS_PER_ROW * len(Z))
    except RuntimeError:
        shares = np.zeros(len(Z))
    shares[shares < _NO_SHARE] = 0.0
    # The residual is a separator too, but it loses twice as many digits when the margin is thin.
    normal = np.linalg.lstsq(Z[shares > 0], np.ones(np.count_nonzero(shares)))[0]
    direction = np.zeros(features.shape[1])
    direction[columns] = whiten @ normal[:-1]
    return shares, direction


def multipliers_unique(task: Task, certificate: Certificate) -> bool | None:
    """Whether no other λ is optimal. Only rows on the margin can change, and only so that w stays the same."""
    rows = np.flatnonzero(on_margin(task, certificate))
    if len(rows) <= min(len(task.sums), 1) or task.curvatures is not None:  # A curved dual is strictly concave.
        return True
    part, everyone = task.subset(rows), task.coefficients(certificate.multipliers)
    coefficients, (low, high) = everyone[rows], part.box
    inward = (coefficients <= low) * 1.0 - (coefficients >= high)  # The way a row at a bound may move.
    change = _between_twins(part, inward)
    if change is None:
        if len(rows) > _MARGIN_ROWS:
            return None
        face = face_of(part.gram, np.arange(len(rows)), part.sums)
        if not len(face.dependent):
            return True
        change = _feasible_direction(face.null_space()[np.argsort(face.free)], inward)
        if change is None:
            return True
    change[change * inward < 0] = 0.0
    room = np.minimum(np.where(change > 0, high - coefficients, coefficients - low), np.abs(everyone).max())
    everyone[rows] += change * np.min(room[change != 0] / np.abs(change[change != 0]), initial=np.inf) / 2
    return False if is_another_optimum(task, certificate, task.multipliers(everyone)) else None


def _between_twins(part: Task, inward: Array) -> Array | None:
    """A move of β from a row to its twin."""
    twins = part.twins()
    order = np.lexsort((-inward, twins))
    rising, falling = order[:-1], order[1:]
    movable = (twins[rising] == twins[falling]) & (inward[rising] >= 0) & (inward[falling] <= 0)
    if not movable.any():
        return None
    change = np.zeros(len(part))
    change[rising[np.argmax(movable)]], change[falling[np.argmax(movable)]] = 1.0, -1.0
    return change


def _feasible_direction(directions: Array, inward: Array) -> Array | None:
    """A combination of ``directions`` that moves no row at a bound outward, if there is one."""
    from scipy.optimize import nnls

    directions = np.linalg.qr(directions)[0]
    bounded = (directions * inward[:, None])[inward != 0]
    if not len(bounded):
        return directions[:, 0].copy()
    left, values, right = np.linalg.svd(bounded, full_matrices=len(bounded) < bounded.shape[1])
    if len(values) < bounded.shape[1] or values[-1] < _NO_RESIDUAL:
        change = directions @ right[-1]
    else:  # Look for u ≥ 0, Σu = 1 in the range of the bounded.
        outside = np.vstack([np.eye(len(left)) - left @ left.T, np.ones(len(left))])
        moves, residual = nnls(outside, np.append(np.zeros(len(left)), 1.0), maxiter=_CONE_STEPS_PER_ROW * len(left))
        if residual > _NO_RESIDUAL:
            return None
        change = directions @ (right.T @ (left.T @ moves / values))
    change[np.abs(change) < _NO_CHANGE * np.abs(change).max()] = 0.0
    return change
