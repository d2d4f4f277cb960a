"""Whether Σuᵢyᵢ(φᵢ, 1) = 0 has an exact solution u ≥ 0 close to a computed one. A small residual alone does not show
that: columns that are equal to within rounding can still separate the classes. Without an intercept, the 1 is left out.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, LinearGram
from cvxsvm.data.matrices import used_columns
from cvxsvm.task import Task

# Exact elimination takes a second at about this size.
_RATIONAL_ROWS = 40
_MOST_WORK = 3e8
_WHOLE_NUMBER_COST = 30  # A product of Python's whole numbers, in products of floats.
_PRIME = 2_147_483_629  # Below 2³¹, so that a product of two remainders fits in int64.
_DIGITS = 53  # Binary, of a float64.
_THIN = 1e-6  # Relative to the longest axis. Rounding would cost a coordinate along it six digits.
_SURELY_NOT_ZERO = 1e-7  # A singular value far above rounding. A smaller one leaves the rank to exact arithmetic.
_SURELY_NOT_NOISE = 1e3  # Times the noise: a singular value that contradicts the rank found.


def hulls_meet(part: Task, shares: Array) -> bool:
    """``shares`` are positive weights on all the rows of ``part``."""
    if isinstance(part.gram, LinearGram):
        X, signs, weights = used_columns(part.gram.original)[0], part.signs, shares
        if not part.intercept:  # Then the rows yᵢφᵢ are one class, and the origin is the other.
            X = np.vstack([np.zeros(X.shape[1]), X * signs[:, None]])
            signs, weights = np.append(-1.0, np.ones(len(part))), np.append(shares.sum(), shares)
        if _by_conditioning(X, signs, weights):
            return True
    return len(part) <= _RATIONAL_ROWS and _by_elimination(part, shares)


def faithful_columns(X: Array) -> Array:
    """Well-scaled columns that are a linear map of X − X[0], each accurate to its own size.

    Where X is nearly flat in some direction, the coordinate along it is computed exactly and then magnified.
    """
    moved = X - X[0]
    sizes = _sizes(moved)
    _, values, axes = np.linalg.svd(moved / sizes, full_matrices=False)
    thin = values <= _THIN * values[0]
    if not thin.any() or _WHOLE_NUMBER_COST * X.size * thin.sum() > _MOST_WORK:
        return moved / sizes
    rows, row_scale = _whole(X)
    directions, direction_scale = _whole(axes[thin].T / sizes[:, None])
    along = (((rows - rows[0]) @ directions) / (row_scale * direction_scale)).astype(float)
    return np.column_stack([moved / sizes, along / _sizes(along)])


def _sizes(X: Array) -> Array:
    sizes = np.abs(X).max(axis=0, initial=0)
    return np.where(sizes > 0, sizes, 1.0)


def _whole(values: Array) -> tuple[Array, int]:
    """Python's whole numbers, and the power of two that they are over."""
    fractions, exponents = np.frexp(values)
    shift = max(_DIGITS - int(exponents.min()), 0)
    digits = (fractions * 2.0**_DIGITS).astype(np.int64).astype(object)
    return digits << (exponents - _DIGITS + shift).astype(object), 2**shift


def _by_conditioning(X: Array, signs: Array, shares: Array) -> bool:
    """The exact null space is within residual/σ of ``shares``, where σ is the last singular value that is not 0."""
    if X.size * min(X.shape) > _MOST_WORK or not X.size:
        return False
    system = np.column_stack([faithful_columns(X), np.ones(len(X))]) * signs[:, None]
    values, varying = np.linalg.svd(system, compute_uv=False), np.ptp(X, axis=0) > 0
    noise, rank = 4 * ROUNDING * float(np.linalg.norm(system)), int(varying.sum()) + 1
    if rank >= len(X) or values[rank - 1] < _SURELY_NOT_ZERO:
        rank = _rank(np.column_stack([X[:, varying], np.ones(len(X))]))
    if rank >= len(X) or (rank < len(values) and values[rank] > _SURELY_NOT_NOISE * noise):
        return False
    residual = np.linalg.norm(shares @ system) + noise * np.linalg.norm(shares)
    return bool(shares.min() * (values[rank - 1] - noise) > 2 * residual)


def _rank(X: Array) -> int:
    """The rank modulo a large prime, which is the exact rank unless the prime happens to divide a determinant."""
    rows, rank = (_whole(X)[0] % _PRIME).astype(np.int64), 0
    while rows.size:
        if len(found := np.flatnonzero(rows[:, 0])):
            pivot = rows[found[0]] * pow(int(rows[found[0], 0]), -1, _PRIME) % _PRIME
            rows[found] = (rows[found] - rows[found, :1] * pivot) % _PRIME
            rank += 1
        rows = rows[:, 1:]
    return rank


def _by_elimination(part: Task, shares: Array) -> bool:
    """Solve the system in rational arithmetic."""
    vectors = part.gram.exact(np.arange(len(part)))
    if vectors is None:
        return False
    order = np.argsort(-shares)
    columns = [[int(part.signs[i]) * entry for entry in [*vectors[i], Fraction(int(part.intercept))]] for i in order]
    solution = _null_vector([list(equation) for equation in zip(*columns)], [Fraction(s) for s in shares[order]])
    return any(solution) and min(solution) >= 0


def _null_vector(equations: list[list[Any]], guess: list[Any]) -> list[Any]:
    """Solve a homogeneous system, with the unknowns that it leaves free taken from ``guess``."""
    pivots: dict[int, list[int]] = {}
    previous = 1
    rows = [[int(entry * scale) for entry in row] for row in equations if (scale := max(e.denominator for e in row))]
    for column in range(len(guess)):  # Bareiss's elimination, which stays in whole numbers.
        pivot = next((row for row in rows if row[column]), None)
        if pivot is not None:
            rows = [
                [(pivot[column] * own - row[column] * other) // previous for own, other in zip(row, pivot)]
                for row in rows
                if row is not pivot and any(row)
            ]
            pivots[column], previous = pivot, pivot[column]
    solution = list(guess)
    for column, pivot in reversed(pivots.items()):
        known = sum(entry * value for entry, value in zip(pivot[column + 1 :], solution[column + 1 :]))
        solution[column] = -Fraction(known) / pivot[column]
    return solution
