"""Weak duality needs βᵀKβ ≥ 0. Most kernels have that by construction, and for the others it is proved here."""

from itertools import pairwise

import numpy as np
from flint import fmpq_mat, fmpz_mat, nmod_mat

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import ExactGram
from cvxsvm.data.exact.numbers import PRIME, objects
from cvxsvm.data.exact.work import NoExactAnswer

_MOST_FOR_A_POLYNOMIAL = 150  # Rows. The characteristic polynomial then takes a few seconds.
_FACTOR_BITS = 50  # Of a float Cholesky factor, as whole numbers.


def check_convex(gram: ExactGram, *, balanced: bool) -> None:
    """``balanced`` says that only β with Σβᵢ = 0 matter."""
    if gram.kernel.definite:
        return
    if gram.bits:
        raise NoExactAnswer(f"The kernel {gram.kernel} is not known to be positive semidefinite, so it has no proof.")
    K = gram.block(np.unique(gram.index, return_index=True)[1])
    gram.work.spend(K.size * len(K) / 10)
    if balanced:  # Such a β is a sum of differences from the first row.
        K = K[1:, 1:] - K[1:, :1] - K[:1, 1:] + K[0, 0]
    matrix = fmpq_mat(*K.shape, K.ravel().tolist()).numer_denom()[0]
    if matrix != matrix.transpose() or not _is_semidefinite(matrix):
        raise NoExactAnswer(
            "The kernel matrix is not shown to be exactly positive semidefinite, as a rule because its entries were "
            "rounded, so no exact answer can be proved; name the kernel, round its entries to their true decimals, "
            "or add a little to its diagonal."
        )


def _is_semidefinite(matrix: fmpz_mat) -> bool:
    if _is_clearly_definite(matrix):
        return True
    # A symmetric matrix is semidefinite if its block on as many independent rows as it has is definite.
    echelon, rank = nmod_mat(matrix, PRIME).rref()
    rows = [next(at for at, entry in enumerate(line) if entry) for line in echelon.tolist()[:rank]]
    block = fmpz_mat(rank, rank, [matrix[i, j] for i in rows for j in rows])
    if not (_is_clearly_definite(block) or (rank <= _MOST_FOR_A_POLYNOMIAL and _has_positive_roots(block))):
        return False
    return rank == matrix.nrows() or matrix.rank() == rank


def _has_positive_roots(matrix: fmpz_mat) -> bool:
    """Its eigenvalues are real, so by Descartes' rule they are all positive if the coefficients alternate in sign."""
    coefficients = matrix.charpoly().coeffs()
    return all(first * second < 0 for first, second in pairwise(coefficients))


def _is_clearly_definite(matrix: fmpz_mat) -> bool:
    """Whether it is LLᵀ plus a matrix whose diagonal outweighs the rest of each row. Floats only suggest L."""
    size, entries = matrix.nrows(), _entries(matrix)
    if size == 0:
        return True
    half = (max(map(abs, entries.flat)).bit_length() + 1) // 2
    rough = ((entries << 2 * _FACTOR_BITS) >> 2 * half).astype(float)
    try:
        factor = np.linalg.cholesky(rough - np.linalg.eigvalsh(rough)[0] / 2 * np.eye(size))
    except np.linalg.LinAlgError:
        return False
    lower = fmpz_mat(size, size, factor.astype(np.int64).ravel().tolist())
    rest = _entries(matrix * 4**_FACTOR_BITS - lower * lower.transpose() * 4**half)
    return bool((2 * rest.diagonal() > np.abs(rest).sum(axis=1)).all())


def _entries(matrix: fmpz_mat) -> Array:
    return objects(map(int, matrix.entries())).reshape(matrix.nrows(), matrix.ncols())
