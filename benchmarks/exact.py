"""An independent check of an answer. It shares no code with cvxsvm.

Small problems are done in rational arithmetic, with 60 digits for exp and √, and large ones in long double.
A kernel is a tuple: its name, and then its parameters or the kernels that it is made of.
"""

from fractions import Fraction

import mpmath
import numpy as np

_SMALL = 100  # Rows.


def rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=float))


def decimal(values):
    """Each float as its shortest decimal. Text and fractions are taken as they are."""
    read = np.vectorize(
        lambda value: Fraction(value if isinstance(value, str | Fraction) else repr(float(value))), [object]
    )
    return read(np.asarray(values, dtype=object))


def extended(values):
    return np.asarray(values, dtype=float).astype(np.longdouble)


def dense(rows):
    return rows.toarray() if hasattr(rows, "toarray") else rows


def arithmetic_for(rows):
    return rational if rows <= _SMALL else extended


def _applied(name, values):
    if values.dtype != object:
        return getattr(np, name)(values)

    def one(x):
        if name == "exp" and x < -500:
            return Fraction(0)
        with mpmath.workdps(60):
            mantissa, exponent = mpmath.frexp(getattr(mpmath, name)(mpmath.mpf(x.numerator) / x.denominator))
            return Fraction(int(mantissa * 2**200)) * Fraction(2) ** (exponent - 200)

    return np.vectorize(one, otypes=[object])(values)


def kernel_matrix(A, B, kernel, number=rational):
    def of(kernel, A, B):
        match kernel:
            case ("linear",):
                return (A * B).sum(axis=-1)
            case ("poly", degree, gamma, coef0):
                return (of(("linear",), A, B) * number(gamma) + number(coef0)) ** degree
            case ("rbf", gamma):
                return _applied("exp", -((A - B) ** 2).sum(axis=-1) * number(gamma))
            case ("times", factor, inner):
                return of(inner, A, B) * number(factor)
            case ("sum", left, right):
                return of(left, A, B) + of(right, A, B)
            case ("product", left, right):
                return of(left, A, B) * of(right, A, B)
            case ("normalized", inner):
                left, right = (_applied("sqrt", of(inner, rows, rows)) for rows in (A, B))
                return of(inner, A, B) / np.where(left > 0, left, 1) / np.where(right > 0, right, 1)
        raise ValueError(kernel)

    return of(kernel, number(A)[:, None], number(B)[None])


def decisions(model, X, kernel, number=rational):
    """f on the rows ``X`` from a two-class model's own arrays, the size of the terms in each, and ‖w‖²."""
    if model.weights is not None:
        features, w = number(X), number(model.weights[0])
        squared_norm = w @ w
    else:
        w, vectors = number(model.coefficients.toarray()[0]), dense(model.vectors)
        if not len(w):
            return number(np.full(len(X), model.intercepts[0])), np.zeros(len(X)), 0
        if kernel == ("precomputed",):
            rows = vectors[:, 0].astype(int)
            features = number(X[:, rows])
            squared_norm = w @ features[rows] @ w
        else:
            features = kernel_matrix(X, vectors, kernel, number)
            squared_norm = w @ kernel_matrix(vectors, vectors, kernel, number) @ w
    sizes = np.abs(features.astype(float)) @ np.abs(w.astype(float))
    return features @ w + number(model.intercepts[0])[()], sizes, squared_norm


def objective(squared_norm, margins, costs, C, number=rational):
    """P. For the hard margin it is that of the model scaled to a smallest margin of 1, or None if there is none."""
    if np.isinf(C):
        return squared_norm / 2 / min(margins) ** 2 if min(margins) > 0 else None
    return squared_norm / 2 + number(costs) * number(C) @ np.maximum(1 - margins, 0)


def dual_value(X, signs, costs, C, kernel, multipliers, number=rational):
    """D of the multipliers, once they are moved into the box and onto Σλy = 0."""
    used = np.flatnonzero(multipliers > 0)
    signs, lam = signs[used].astype(int), number(multipliers[used]) if len(used) else np.zeros(0)
    if len(set(signs)) < 2:
        return 0
    if not np.isinf(C):
        lam = np.minimum(lam, number(costs[used]) * number(C))
    totals = {side: lam[signs == side].sum() for side in (1, -1)}
    heavier = max(totals, key=totals.get)
    lam[signs == heavier] *= totals[-heavier] / totals[heavier]
    beta = lam * signs
    if kernel == ("linear",):
        v = beta @ number(X[used])
        return lam.sum() - v @ v / 2
    return lam.sum() - beta @ kernel_matrix(X[used], X[used], kernel, number) @ beta / 2


def hulls_meet(X, signs, kernel):
    """Whether some u ≥ 0 with Σu = 1 has Σuy(φ, 1) = 0, by the simplex method with Bland's rule."""
    if kernel[0] == "rbf":  # Its matrix on distinct rows is positive definite.
        return bool({*map(tuple, X[signs > 0])} & {*map(tuple, X[signs < 0])})
    features = rational(X) if kernel[0] == "linear" else kernel_matrix(X, X, kernel)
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
