"""An independent check of an answer, in rational arithmetic or with 60 digits. It shares no code with cvxsvm."""

from fractions import Fraction

import mpmath
import numpy as np


def rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=float))


def kernel_matrix(X, kernel):
    """``kernel`` is ("linear",), ("poly", degree, gamma, coef0) or ("rbf", gamma)."""
    X = rational(X)
    products = X @ X.T
    if kernel[0] == "linear":
        return products
    if kernel[0] == "poly":
        return (products * Fraction(kernel[2]) + Fraction(kernel[3])) ** kernel[1]

    def exp(x):
        if x < -500:
            return Fraction(0)
        with mpmath.workdps(60):
            return Fraction(int(mpmath.exp(mpmath.mpf(x.numerator) / x.denominator) * 2**250), 2**250)

    norms = products.diagonal()
    return np.vectorize(exp, otypes=[object])((2 * products - norms[:, None] - norms) * Fraction(kernel[1]))


def bounds(X, signs, costs, C, kernel, weights, intercept, multipliers):
    """The exact P of (weights, intercept) and D of the multipliers. Under a kernel the weights are α."""
    K, y = kernel_matrix(X, kernel), signs.astype(int).astype(object)
    w = rational(weights)
    scores = rational(X) @ w if kernel[0] == "linear" else K @ w
    squared_norm = w @ w if kernel[0] == "linear" else w @ scores
    margins, lam = y * (scores + Fraction(intercept)), rational(multipliers)
    if np.isinf(C):
        upper = squared_norm / 2 / min(margins) ** 2 if min(margins) > 0 else None
    else:
        limits = rational(costs) * Fraction(C)
        upper = squared_norm / 2 + limits @ np.maximum(1 - margins, 0)
        lam = np.minimum(lam, limits)
    lam = np.maximum(lam, 0)
    totals = {side: lam[signs == side].sum() for side in (1, -1)}
    heavier = max(totals, key=totals.get)
    if totals[heavier]:
        lam[signs == heavier] *= totals[-heavier] / totals[heavier]
    return lam.sum() - (lam * y) @ K @ (lam * y) / 2, upper


def hulls_meet(X, signs, kernel):
    """Whether some u ≥ 0 with Σu = 1 has Σuy(φ, 1) = 0, by the simplex method with Bland's rule."""
    if kernel[0] == "rbf":  # Its matrix on distinct rows is positive definite.
        return bool({*map(tuple, X[signs > 0])} & {*map(tuple, X[signs < 0])})
    features = rational(X) if kernel[0] == "linear" else kernel_matrix(X, kernel)
    y = signs.astype(int).astype(object)
    rows = [[*row, 0] for row in (features * y[:, None]).T] + [[*y, 0], [1] * (len(y) + 1)]
    table = np.array([[Fraction(entry) for entry in row] for row in rows], dtype=object)
    basis, cost = [len(y) + row for row in range(len(table))], table.sum(axis=0)
    while (entering := next((j for j in range(len(y)) if cost[j] > 0), None)) is not None:
        rising = [row for row in range(len(table)) if table[row, entering] > 0]
        leaving = min(rising, key=lambda row: (table[row, -1] / table[row, entering], basis[row]))
        pivot = table[leaving] / table[leaving, entering]
        table -= np.outer(table[:, entering], pivot)
        table[leaving], basis[leaving], cost = pivot, entering, cost - cost[entering] * pivot
    return cost[-1] == 0
