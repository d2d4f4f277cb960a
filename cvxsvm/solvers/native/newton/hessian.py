"""The Newton system I + Σσᵢxᵢxᵢᵀ over the rows in the loss's corner, with intercepts that are not penalised."""

import math

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.matrices import dense
from cvxsvm.solvers.native import thresholds
from cvxsvm.sums import Sums
from cvxsvm.threads import WORK_FOR_THREADS, cores, in_parallel, slices

_SYSTEM_BYTES = 24  # For each entry: XᵀX, the system, and its factor.


class Hessian:
    def __init__(self, gram: LinearGram, sums: Sums, sigmas: Array, memory: int, compiled: bool) -> None:
        """``compiled`` is for sparse rows with sorted indices, and sums the lower triangle only."""
        self.gram, self.sums, self.sigmas, self.compiled = gram, sums, sigmas, compiled
        self.width = gram.X.shape[1]
        self.shares = sums.indicator.T * sigmas  # A row for each group.
        quick = thresholds.DIRECT_SPARSE if sparse.issparse(gram.X) else thresholds.DIRECT_DENSE
        self.direct = min(quick, int((memory / _SYSTEM_BYTES) ** 0.5))
        self.summed: Array | None = None  # The rows in ``outer`` and ``totals``.

    def solve(self, inside: Array, drift: Array, imbalances: Array) -> tuple[Array, Array]:
        """The Newton step in w and in each b. Centring each group's rows in the corner eliminates its b."""
        count, masses = int(np.count_nonzero(inside)), self.shares @ inside
        if not masses.all():  # Without a row in the corner, b moves as if it had one at the origin.
            masses[masses == 0] = self.sigmas.max()
        if count == 0:
            return drift, imbalances / masses
        narrow = thresholds.ALWAYS_BY_COLUMNS_COMPILED if self.compiled else thresholds.ALWAYS_BY_COLUMNS
        if self.width <= min(max(thresholds.COLUMNS_PER_ROW * count, narrow), self.direct):
            self._accumulate(inside, count)
            means = self.totals / masses[:, None]
            ridge = 1 + thresholds.RIDGE * self.outer.diagonal()
            direction = _solve(self.outer - np.dot(means.T, self.totals), ridge, drift - imbalances @ means)
        else:
            chosen = np.flatnonzero(inside)
            rows = self.gram.take(chosen)
            means = (rows.T @ self.shares[:, chosen].T).T / masses[:, None]
            method = self._by_rows if count <= self.direct else self._iteratively
            direction = method(
                rows, self.sums.indicator[chosen], self.sigmas[chosen], means, drift - imbalances @ means
            )
        return direction, imbalances / masses - means @ direction

    def _accumulate(self, inside: Array, count: int) -> None:
        """Bring Σσᵢxᵢxᵢᵀ and each group's Σσᵢxᵢ up to date from the rows that entered or left."""
        changed = (inside if self.summed is None else inside != self.summed).nonzero()[0]
        if self.summed is None or 2 * len(changed) > count:
            self.outer, self.totals = np.zeros((self.width, self.width)), np.zeros((len(self.sums), self.width))
            changed = inside.nonzero()[0]
        self.summed, X = inside, self.gram.X
        factors = np.where(inside[changed], 1.0, -1.0) * self.sigmas[changed]
        if self.compiled:
            from cvxsvm.solvers.native.loops import add_outer_products

            totals = self.totals if len(self.sums) else np.zeros((1, self.width))
            places, groups = self.gram.places(changed), self.sums.groups[changed]
            add_outer_products((X.data, X.indices, X.indptr), places, factors, groups, self.outer, totals)
            return
        order = factors.argsort(kind="stable")  # Most pieces then have one factor, and BLAS does half the work.
        changed, factors = changed[order], factors[order]
        step = max(thresholds.ENTRIES_SUMMED // self.width, thresholds.LEAST_ROWS_SUMMED)
        threads = cores() if len(changed) * self.width**2 > WORK_FOR_THREADS else 1

        def summed(piece: slice) -> tuple[Array, Array]:
            rows, own = dense(self.gram.take(changed[piece])), factors[piece, None]
            outer = own[0, 0] * (rows.T @ rows) if own[0] == own[-1] else rows.T @ (rows * own)
            return outer, (self.sums.indicator[changed[piece]] * own).T @ rows

        pieces = slices(len(changed), min(step, math.ceil(len(changed) / threads)))
        for start in range(0, len(pieces), threads):  # A few at a time, as each gives a whole matrix.
            for outer, totals in in_parallel(summed, pieces[start : start + threads]):
                self.outer += outer
                self.totals += totals

    def _by_rows(self, rows: Matrix, indicator: Array, sigmas: Array, means: Array, right: Array) -> Array:
        """Woodbury's identity, for fewer rows than columns. The centred rows are ``rows - indicator @ means``."""
        matrix = dense(rows @ rows.T)
        ridge = 1 / sigmas + thresholds.RIDGE * matrix.diagonal()
        along = rows @ means.T - indicator @ (means @ means.T) / 2
        matrix -= np.hstack([along, indicator]) @ np.hstack([indicator, along]).T
        solved = _solve(matrix, ridge, rows @ right - indicator @ (means @ right))
        return right - rows.T @ solved + (solved @ indicator) @ means

    def _iteratively(self, rows: Matrix, indicator: Array, sigmas: Array, means: Array, right: Array) -> Array:
        from scipy.sparse.linalg import LinearOperator, cg

        def times(vector: Array) -> Array:
            return vector + rows.T @ (sigmas * (rows @ vector - indicator @ (means @ vector)))

        diagonal = 1 + (rows * rows).T @ sigmas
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
