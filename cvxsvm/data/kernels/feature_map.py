"""The RBF kernel's infinite feature map, cut off at a degree."""

import math
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.kernels.algebra import MAX_POWER, whole
from cvxsvm.data.matrices import as_matrix, dense, squared_norms
from cvxsvm.errors import InputError
from cvxsvm.options import positive

MAX_ENTRIES = 2**27


def rbf_features(X: Any, gamma: float, degree: int) -> Array:
    """Features whose inner products are the RBF kernel's series up to ``degree``.

    Block k is exp(−γ‖x‖²) √((2γ)ᵏ/k!) x^⊗k. The equal entries of a tensor power are merged into one column, so the
    monomial x₁^p₁ ⋯ x_d^p_d stands once, with the factor √((2γ)ᵏ/(p₁! ⋯ p_d!)).
    """
    X, gamma, degree = as_matrix(X), positive("gamma", gamma), whole("degree", degree, MAX_POWER)
    rows, width = X.shape
    if rows * math.comb(width + degree, degree) > MAX_ENTRIES:
        raise InputError(
            f"The feature map of degree {degree} on {width:,} columns and {rows:,} rows would hold more than "
            f"{MAX_ENTRIES:,} numbers, which is the limit; lower the degree or use the kernel itself."
        )
    blocks = [np.exp(-gamma * squared_norms(X))[:, None]]
    last, repeats = np.zeros(1, dtype=int), np.zeros(1, dtype=int)  # Each monomial's last variable, and its power.
    for _ in range(degree):
        counts = width - last
        parent = np.repeat(np.arange(len(last)), counts)
        step = np.arange(len(parent)) - np.repeat(np.cumsum(counts) - counts, counts)
        last, repeats = last[parent] + step, np.where(step == 0, repeats[parent] + 1, 1)
        blocks.append(blocks[-1][:, parent] * dense(X[:, last]) * np.sqrt(2 * gamma / repeats))
    return np.hstack(blocks)
