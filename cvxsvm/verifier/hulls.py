"""Whether Σuᵢyᵢ(φᵢ, 1) = 0 has an exact solution u ≥ 0 close to a computed one. A small residual alone does not show
that: columns that are equal to within rounding can still separate the classes. Without an intercept, the 1 is left out.
"""

import numpy as np
from flint import nmod_mat

from cvxsvm.arrays import Array
from cvxsvm.data.exact.numbers import PRIME, as_binary, nearest_floats, read_all
from cvxsvm.data.exact.rows import WholeRows
from cvxsvm.data.exact.work import NoExactAnswer, Work
from cvxsvm.data.gram import ROUNDING, LinearGram
from cvxsvm.data.matrices import used_columns
from cvxsvm.task import Task
from cvxsvm.verifier.exact.overlap import ray_near
from cvxsvm.verifier.exact.task import ExactTask

_RATIONAL_ROWS = 80  # Exact elimination can take a second at about this size.
_MOST_WORK = 3e8
_WHOLE_NUMBER_COST = 30  # A product of long whole numbers, in products of floats.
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
    products = map(_whole(X).times, read_all(axes[thin] / sizes, as_binary))
    along = np.column_stack([nearest_floats(each - each[0]) for each in products])
    return np.column_stack([moved / sizes, along / _sizes(along)])


def _sizes(X: Array) -> Array:
    sizes = np.abs(X).max(axis=0, initial=0)
    return np.where(sizes > 0, sizes, 1.0)


def _whole(X: Array) -> WholeRows:
    return WholeRows.of(X, as_binary, Work())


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
    return nmod_mat(_whole(X).matrix(np.arange(X.shape[1])), PRIME).rank()


def _by_elimination(part: Task, shares: Array) -> bool:
    if part.gram.rounded:  # Its last digits are noise.
        return False
    try:
        return ray_near(ExactTask.of(part, as_binary, Work()), shares) is not None
    except NoExactAnswer:
        return False
