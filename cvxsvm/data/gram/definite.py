"""Refusing matrices that are not kernels: without K ⪰ 0 the dual gives no lower bound."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram.kernel import LARGEST_ENTRY
from cvxsvm.errors import InputError
from cvxsvm.threads import slices


def checked_matrix(matrix: Array, single: bool) -> Array:
    """``matrix``, made exactly symmetric, if it is positive semidefinite to within its own precision."""
    from scipy.linalg import eigvalsh
    from scipy.linalg.lapack import dpotrf

    count = len(matrix)
    if not max(matrix.max(), -matrix.min()) < LARGEST_ENTRY:
        raise InputError("The kernel overflows or gives NaN on these data; scale the columns or change the kernel.")
    precision = max(16 * np.sqrt(count) * np.finfo(np.float32).eps * single, 32 * count * np.finfo(float).eps)
    diagonal = np.abs(matrix.diagonal())
    room = precision * (diagonal + np.median(diagonal)) + np.finfo(float).tiny
    matrix = _symmetric(matrix, np.sqrt(room))
    trial = matrix.copy()
    trial.flat[:: count + 1] += room
    _, failed_at = dpotrf(trial.T, lower=1, overwrite_a=1, clean=0)
    if failed_at == 0:
        return matrix
    size = min(count, max(failed_at, 1000))
    eigenvalue = eigvalsh(matrix[:size, :size], subset_by_index=(0, 0))[0]
    part = "its matrix" if size == count else f"its matrix on {size:,} of the rows"
    raise InputError(
        f"The kernel is not positive semidefinite: {part} has the eigenvalue {eigenvalue:.3g}, "
        "so the problem is not convex and no answer can be proved."
    )


def _symmetric(matrix: Array, room: Array) -> Array:
    exact = True
    for piece in slices(len(matrix), 256):
        difference = np.abs(matrix[piece] - matrix[:, piece].T)
        if len(wrong := np.argwhere(difference > np.outer(room[piece], room))):
            i, j = wrong[0] + (piece.start, 0)
            raise InputError(
                f"The kernel is not symmetric: K[{i}, {j}] is {matrix[i, j]:.6g} but K[{j}, {i}] is {matrix[j, i]:.6g}."
            )
        exact = exact and not difference.any()
    return matrix if exact else (matrix + matrix.T) / 2
