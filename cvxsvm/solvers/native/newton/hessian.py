"""The Newton system (I + σXᵀX) over the rows in the hinge's corner, with an intercept that is not penalised."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.matrices import dense, take_rows
from cvxsvm.solvers.native import thresholds

_SYSTEM_BYTES = 24  # For each entry: XᵀX, the system, and its factor.


class Hessian:
    def __init__(self, X: Matrix, sigma: float, memory: int, compiled: bool) -> None:
        """``compiled`` is for sparse rows with sorted indices, and sums the lower triangle only."""
        self.compiled = compiled
        self.X, self.sigma, self.width = X, sigma, X.shape[1]
        quick = thresholds.DIRECT_SPARSE if sparse.issparse(X) else thresholds.DIRECT_DENSE
        self.direct = min(quick, int(np.sqrt(memory / _SYSTEM_BYTES)))
        self.summed: Array | None = None  # The rows in ``outer`` and ``sums``.

    def solve(self, inside: Array, drift: Array, imbalance: float) -> tuple[Array, float]:
        """The Newton step in w and in b. Centring the corner's rows eliminates b."""
        count = int(np.count_nonzero(inside))
        if count == 0:
            return drift, imbalance / self.sigma
        narrow = thresholds.ALWAYS_BY_COLUMNS_COMPILED if self.compiled else thresholds.ALWAYS_BY_COLUMNS
        if self.width <= min(max(thresholds.COLUMNS_PER_ROW * count, narrow), self.direct):
            self._accumulate(inside, count)
            mean = self.sums / count
            matrix = self.sigma * (self.outer - self.sums[:, None] * mean)
            direction = _solve(
                matrix, 1 + thresholds.RIDGE * self.sigma * self.outer.diagonal(), drift - imbalance * mean
            )
        else:
            rows = take_rows(self.X, np.flatnonzero(inside))
            mean = rows.T @ np.full(count, 1 / count)
            method = self._by_rows if count <= self.direct else self._iteratively
            direction = method(rows, mean, drift - imbalance * mean)
        return direction, imbalance / (self.sigma * count) - float(mean @ direction)

    def _accumulate(self, inside: Array, count: int) -> None:
        """Bring XᵀX up to date from the rows that entered or left."""
        changed = np.flatnonzero(inside if self.summed is None else inside != self.summed)
        if self.summed is None or 2 * len(changed) > count:
            self.outer, self.sums = np.zeros((self.width, self.width)), np.zeros(self.width)
            changed = np.flatnonzero(inside)
        self.summed, X = inside, self.X
        if self.compiled:
            from cvxsvm.solvers.native.loops import add_outer_products

            add_outer_products(X.data, X.indices, X.indptr, changed, 2.0 * inside[changed] - 1, self.outer, self.sums)
            return
        step = max(thresholds.ENTRIES_SUMMED // self.width, thresholds.LEAST_ROWS_SUMMED)
        for start in range(0, len(changed), step):
            piece = changed[start : start + step]
            rows, signs = dense(take_rows(self.X, piece)), np.where(inside[piece], 1.0, -1.0)
            self.outer += rows.T @ (rows if signs.min() > 0 else rows * signs[:, None])
            self.sums += signs @ rows

    def _by_rows(self, rows: Matrix, mean: Array, right: Array) -> Array:
        """Woodbury's identity, for fewer rows than columns."""
        along = rows @ mean
        matrix = dense(rows @ rows.T)
        ridge = 1 / self.sigma + thresholds.RIDGE * matrix.diagonal()
        matrix -= along[:, None]
        matrix -= along - mean @ mean
        solved = _solve(matrix, ridge, rows @ right - mean @ right)
        return right - rows.T @ (solved - solved.mean())

    def _iteratively(self, rows: Matrix, mean: Array, right: Array) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg

        def times(vector: Array) -> Array:
            return vector + self.sigma * (rows.T @ (rows @ vector - mean @ vector))

        diagonal = 1 + self.sigma * np.asarray((rows * rows).sum(axis=0))
        system = LinearOperator((self.width, self.width), times, dtype=float)
        scaling = sparse.diags_array(diagonal**-0.5)
        return cg(system, right, rtol=thresholds.ITERATIVE_ACCURACY, maxiter=thresholds.ITERATIVE_STEPS, M=scaling)[0]


def _solve(matrix: Array, ridge: Array, right: Array) -> Array:
    """If rounding has left the matrix indefinite, a heavier ridge still gives a direction of descent."""
    for _ in range(thresholds.RIDGE_TRIES):
        trial = matrix.copy()
        trial.flat[:: len(trial) + 1] += ridge
        _, solution, failed = dposv(trial.T, right, lower=0, overwrite_a=1)
        if not failed:
            return solution
        ridge = thresholds.RIDGE_GROWTH * ridge + thresholds.LEAST_RIDGE * np.abs(matrix.diagonal())
    return np.zeros(len(right))
