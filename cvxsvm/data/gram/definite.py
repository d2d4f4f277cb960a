"""Matrices that the user supplies. Without K ⪰ 0 the dual gives no lower bound, so each is checked, and one that
is a kernel but for rounding or a constant is mended.
"""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram.base import Source
from cvxsvm.data.gram.kernel import LARGEST_ENTRY, MatrixGram
from cvxsvm.data.kernels import Precomputed
from cvxsvm.errors import InputError
from cvxsvm.threads import serial_blas, slices

_EPSILON = float(np.finfo(float).eps)
_SIX_DIGITS = 5e-6  # What writing an entry with six digits can change it by. float32 keeps more.
_COARSEST = 1e-4  # Decimals that leave even the largest entry less precise than this are taken to be exact.
_ROWS_FOR_A_MESSAGE = 1000  # The eigenvalue in a refusal is not worth a longer wait.
_BAND = 256  # Rows compared at a time, so that no second matrix is held.
_THREADED_ROWS = 1000  # Below this, NumPy's and SciPy's BLAS threads only keep each other waiting.
_ROWS_FOR_DECIMALS = 100  # So many rows do not all look rounded by chance.
_DECIMALS = range(6, 13)  # With more, the rounding is hardly above float64's own.
_CHOLESKY_ROUNDINGS, _EIGENVALUE_ROUNDINGS = 32, 8  # Small multiples of each method's backward error.


@dataclass(frozen=True, eq=False)
class MendedGram(MatrixGram):
    """``matrix`` is (K + Kᵀ)/2 − k1ᵀ − 1kᵀ + δI, for the ``given`` K, its ``levels`` k and the ``shift`` δ.

    With a free intercept only coefficients that sum to 0 matter, and for those k changes nothing but b.
    """

    given: Array
    levels: Array
    shift: float
    symmetric: bool  # Whether K was.

    @property
    def mended(self) -> bool:
        return True

    @property
    def added_to_diagonal(self) -> float:
        return self.shift

    @property
    def rounded(self) -> bool:
        return self.shift > 0 or not self.symmetric

    def offset(self, weights: Array) -> float:
        return math.fsum(weights * self.levels[self.index])

    def drift(self, weights: Array) -> Array:
        merged = np.bincount(self.index, weights, len(self.given))
        drift = math.fsum(weights) * self.levels - self.shift * merged
        if not self.symmetric:
            drift += (self.given @ merged - merged @ self.given) / 2
        return drift[self.index]

    def doubt(self, weights: Array) -> Array:
        # The rounding is a matrix whose eigenvalues reach about δ either way, and the shift adds δ more.
        return np.abs(self.drift(weights)) + self.shift * np.linalg.norm(np.bincount(self.index, weights))

    def source(self) -> Source:
        X, kernel = self.computed_from or (_symmetrised(self.given)[0], Precomputed())
        return Source(X, kernel, self.index)


def checked_gram(given: Array, index: Array | None, *, free_intercept: bool, stored: bool) -> MatrixGram:
    """``stored`` says that the matrix comes from outside, and so may have lost digits."""
    with serial_blas() if len(given) < _THREADED_ROWS else nullcontext():
        return _checked(given, index, free_intercept, stored)


def _checked(given: Array, index: Array | None, free_intercept: bool, stored: bool) -> MatrixGram:
    if not max(given.max(), -given.min()) < LARGEST_ENTRY:
        raise InputError("The kernel overflows or gives NaN on these data; scale the columns or change the kernel.")
    matrix, asymmetry = _symmetrised(given)
    room = _room(np.abs(given.diagonal()))
    symmetric = asymmetry <= room.min() or _asymmetric_at(given, np.sqrt(room), 0.0) is None
    if not symmetric:
        _explain_asymmetry(given, stored)
    failed_at = _cholesky_fails_at(matrix, room)
    if not failed_at and symmetric:
        return MatrixGram.of(matrix, index)

    centre, shift = bool(failed_at) and free_intercept, 0.0
    if failed_at and (still_fails_at := _Adjusted.of(matrix, 0.0, centre=centre).fails_at()):
        if stored:
            still_fails_at = _Adjusted.of(matrix, _explained(given), centre=centre).fails_at()
        if still_fails_at:
            raise InputError(_refusal(matrix, max(failed_at, still_fails_at), stored, free_intercept))
        shift = _least_shift(matrix, balanced=centre)
    mended, index = _Adjusted.of(matrix, shift, centre=centre), np.arange(len(given)) if index is None else index
    return MendedGram(
        index=index,
        repeats=len(index) > len(given),
        own=mended.matrix.diagonal(),
        noise=np.sqrt(mended.sizes),
        matrix=mended.matrix,
        given=given,
        levels=mended.levels,
        shift=shift,
        symmetric=symmetric,
    )


class _Adjusted(NamedTuple):
    matrix: Array
    levels: Array
    sizes: Array  # Of what was summed into each diagonal entry, which its rounding is proportional to.

    @classmethod
    def of(cls, matrix: Array, added: Array | float, *, centre: bool) -> _Adjusted:
        """With ``added`` on the diagonal, and then with an average of the rows as the origin of feature space."""
        adjusted, levels = matrix.copy(), np.zeros(len(matrix))
        adjusted.flat[:: len(matrix) + 1] += added
        if centre:  # A long row has little part in the average, or its rounding would swamp the short rows.
            lengths = np.abs(matrix.diagonal())
            shares = 1 / (lengths + (np.median(lengths) or 1.0))
            shares /= shares.sum()
            means = adjusted @ shares
            levels = means - shares @ means / 2
            adjusted -= levels[:, None] + levels
        return cls(adjusted, levels, np.abs(adjusted.diagonal()) + 2 * (np.abs(levels) + np.median(np.abs(levels))))

    def fails_at(self) -> int:
        return _cholesky_fails_at(self.matrix, _room(self.sizes))


def _explained(matrix: Array) -> Array:
    """A diagonal that outweighs any rounding of the entries to six digits, by Gershgorin's theorem on scaled rows."""
    lengths = np.sqrt(np.abs(matrix.diagonal()))
    lengths = np.where(lengths > 0, lengths, lengths.max() or 1.0)
    sums = np.concatenate([np.abs(matrix[piece]) @ (1 / lengths) for piece in slices(len(matrix), _BAND)])
    return _SIX_DIGITS * lengths * sums + len(matrix) * _decimal_rounding(matrix)


def _room(sizes: Array) -> Array:
    """What float64's own rounding, in the matrix and in its factorisation, can take from each diagonal entry."""
    return _CHOLESKY_ROUNDINGS * len(sizes) * _EPSILON * (sizes + np.median(sizes)) + np.finfo(float).tiny


def _cholesky_fails_at(matrix: Array, room: Array) -> int:
    """The size of the first leading block of ``matrix + diag(room)`` that is not definite, or 0 if none is."""
    from scipy.linalg.lapack import dpotrf

    trial = matrix.copy()
    trial.flat[:: len(matrix) + 1] += room
    return int(dpotrf(trial.T, lower=1, overwrite_a=1, clean=0)[1])


def _least_shift(matrix: Array, *, balanced: bool) -> float:
    """The least δ that makes βᵀ(K + δI)β ≥ 0 for every β, or for every ``balanced`` one, whose sum is 0."""
    from scipy.linalg import eigvalsh

    accuracy = _EIGENVALUE_ROUNDINGS * _EPSILON * np.linalg.norm(matrix)
    if balanced:
        means = matrix.mean(axis=1)
        matrix = matrix - means[:, None] - (means - means.mean())
    lowest = eigvalsh(matrix, subset_by_index=(0, 0), overwrite_a=balanced, check_finite=False)[0]
    return float(max(-lowest, 0.0) + accuracy)


def _decimal_rounding(matrix: Array) -> float:
    """The error in each entry, if the matrix looks as if it was written with six or more decimals."""
    some = matrix[:: max(1, len(matrix) // _ROWS_FOR_DECIMALS)]
    for decimals in _DECIMALS:
        if (np.abs(some - np.round(some, decimals)) <= 4 * _EPSILON * np.abs(some)).all():
            error = 10.0**-decimals / 2
            return error if error <= _COARSEST * np.abs(some).max() else 0.0
    return 0.0


def _symmetrised(matrix: Array) -> tuple[Array, float]:
    """(K + Kᵀ)/2, which is K itself if that is symmetric, and the largest |K − Kᵀ|."""
    asymmetry = max(float(np.abs(matrix[piece] - matrix[:, piece].T).max()) for piece in slices(len(matrix), _BAND))
    return (matrix + matrix.T) / 2 if asymmetry else matrix, asymmetry


def _asymmetric_at(matrix: Array, scales: Array, floor: float) -> tuple[int, int] | None:
    """The first place where |Kᵢⱼ − Kⱼᵢ| exceeds scalesᵢ·scalesⱼ + floor, if there is one."""
    for piece in slices(len(matrix), _BAND):
        difference = np.abs(matrix[piece] - matrix[:, piece].T)
        if len(wrong := np.argwhere(difference > np.outer(scales[piece], scales) + floor)):
            return int(wrong[0, 0] + piece.start), int(wrong[0, 1])
    return None


def _explain_asymmetry(matrix: Array, stored: bool) -> None:
    """Refuse it, unless the two entries may have been rounded in opposite directions."""
    largest = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    if place := _asymmetric_at(matrix, np.sqrt(2 * _SIX_DIGITS * largest), 2 * _decimal_rounding(matrix) * stored):
        i, j = place
        raise InputError(
            f"The kernel is not symmetric: K[{i}, {j}] is {matrix[i, j]:.6g} but K[{j}, {i}] is {matrix[j, i]:.6g}; "
            "if that is meant, use (K + Kᵀ)/2."
        )


def _refusal(matrix: Array, failed_at: int, stored: bool, free_intercept: bool) -> str:
    from scipy.linalg import eigvalsh

    size = min(len(matrix), max(failed_at, _ROWS_FOR_A_MESSAGE))
    eigenvalue = eigvalsh(matrix[:size, :size], subset_by_index=(0, 0))[0]
    part = "its matrix" if size == len(matrix) else f"its matrix on {size:,} of the rows"
    remedy = "choose another kernel, such as rbf, or other parameters"
    if stored:
        remedy = "compute it in float64 and keep every digit, or add enough to its diagonal to lift that eigenvalue"
    if not free_intercept:
        remedy += " (in this problem, b is not free to absorb a constant)"
    return (
        f"The kernel is not positive semidefinite: {part} has the eigenvalue {eigenvalue:.3g}, which is more than "
        f"rounding explains, so the problem is not convex and no answer can be proved; {remedy}."
    )
