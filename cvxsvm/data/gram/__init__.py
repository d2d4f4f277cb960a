"""``Gram``: the one operator over dense, sparse, linear and kernel data."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from cvxsvm.arrays import FLOAT_BYTES, Matrix
from cvxsvm.data.gram.base import ROUNDING, Features, Gram, Measures, Source
from cvxsvm.data.gram.blocks import Blocks, ClassBlocks
from cvxsvm.data.gram.definite import MendedGram, checked_gram
from cvxsvm.data.gram.kernel import KernelGram, MatrixGram, pivoted_cholesky
from cvxsvm.data.gram.linear import LinearGram
from cvxsvm.data.gram.tiles import PointGram, tiled_product
from cvxsvm.data.kernels import Function, Kernel, Linear, Precomputed
from cvxsvm.data.matrices import dense, distinct_rows, take_rows
from cvxsvm.errors import InputError
from cvxsvm.options import MEGABYTE

__all__ = [
    "ROUNDING",
    "Blocks",
    "ClassBlocks",
    "Features",
    "Gram",
    "KernelGram",
    "LinearGram",
    "MatrixGram",
    "Measures",
    "MendedGram",
    "PointGram",
    "Source",
    "check_square_fits",
    "gram_of",
    "pivoted_cholesky",
    "tiled_product",
]


def gram_of(X: Matrix, kernel: Kernel, memory: int, *, centred: bool = True) -> Gram:
    """The operator for checked rows ``X``. Unless ``centred``, its intercept is the user's own b."""
    if isinstance(kernel, Linear):
        return LinearGram.of(X, centred=centred)
    if isinstance(kernel, Precomputed):
        if X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix, not {X.shape[0]} × {X.shape[1]}.")
        if sparse.issparse(X):
            check_square_fits(X.shape[0], memory, "A precomputed kernel")
        if kernel.vouched:
            return MatrixGram.of(dense(X))
        return checked_gram(dense(X), None, free_intercept=centred, stored=True)
    first, copy_of = distinct_rows(X)
    rows = X if len(first) == X.shape[0] else take_rows(X, first)
    if kernel.definite:
        return PointGram.of(rows, kernel, copy_of, centred=centred or kernel.stationary)
    check_square_fits(len(first), memory, f"Checking that {kernel} is a valid kernel on these data")
    with np.errstate(all="ignore"):
        matrix = kernel.values(rows, rows) if isinstance(kernel, Function) else kernel(rows)
    stored = any(isinstance(part, Function) for part in kernel.walk())
    gram = checked_gram(matrix.astype(float, copy=False), copy_of, free_intercept=centred, stored=stored)
    return gram if stored else replace(gram, computed_from=(rows, kernel))


def check_square_fits(rows: int, memory: int, purpose: str) -> None:
    if (size := FLOAT_BYTES * rows**2) > memory:
        raise InputError(
            f"{purpose} needs a {rows:,} × {rows:,} kernel matrix of {math.ceil(size / MEGABYTE):,} MB, "
            f"over the memory budget of {memory / MEGABYTE:,.0f} MB."
        )
