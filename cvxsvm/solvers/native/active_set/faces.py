"""Newton steps on one face of the dual's box, where the free rows' margins are all held at 1.

Subtracting the first free row from the others removes b and Σβ = 0 from the equations. ``coupling`` writes each of
the other rows that is a combination of the ``basis`` in terms of it.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg import qr, solve_triangular

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, Gram, LinearGram, pivoted_cholesky
from cvxsvm.data.matrices import take_rows, used_columns
from cvxsvm.solvers.native import thresholds


class Face:
    """Works from the kernel block of the free rows."""

    def __init__(self, gram: Gram, free: Array) -> None:
        self.gram, self.free = gram, free
        self._factorise()
        self.held = np.zeros(len(free), dtype=bool)
        self.fixed = np.zeros((0, len(self.basis)))  # Orthonormal directions, after scaling by the factor.

    def hold(self, rows: Array) -> bool:
        """Keep some rows where they are from now on, if that can be done without a new factor."""
        if (
            len(self.free) < thresholds.MANY_AT_ONCE
            or len(self.dependent)
            or rows[0]
            or isinstance(self.gram, LinearGram)
        ):
            return False
        for position in np.flatnonzero(rows[1 + self.basis]):
            direction = solve_triangular(
                self.upper, 1.0 * (np.arange(len(self.basis)) == position), trans="T", check_finite=False
            )
            for _ in range(2):
                direction -= (self.fixed @ direction) @ self.fixed
            self.fixed = np.vstack([self.fixed, direction / np.linalg.norm(direction)])
        self.held |= rows
        return True

    def _factorise(self) -> None:
        block = self.gram.block(self.free, self.free)
        differences = block[1:, 1:] - block[1:, :1] - (block[:1, 1:] - block[0, 0])
        factor, order = pivoted_cholesky(differences, block.diagonal()[1:] + block[0, 0])
        self._split(factor.T, order, factor.shape[1])

    def _split(self, upper: Array, order: Array, rank: int) -> None:
        self.basis, self.dependent, self.upper = order[:rank], order[rank:], np.asfortranarray(upper[:rank, :rank])
        self.coupling = solve_triangular(self.upper, upper[:rank, rank:], check_finite=False)

    def _change(self, basic: Array, dependent: Array | float) -> Array:
        change = np.zeros(len(self.free))
        change[1 + self.basis], change[1 + self.dependent] = basic, dependent
        change[0] = -change.sum()
        return change

    def _combined(self, change: Array) -> Array:
        coefficients = np.zeros(len(self.gram))
        coefficients[self.free] = change
        return self.gram.combine(coefficients)

    def null_space(self) -> Array:
        """KernelColumns that span the changes of β which leave w and Σβ alone."""
        return np.column_stack([self._change(-self.coupling @ unit, unit) for unit in np.eye(len(self.dependent))])

    def ray(self, residuals: Array, noise: float) -> tuple[Array, Array] | None:
        """If the free rows cannot all reach the margin, a change of β that gains and leaves w alone."""
        wanted = residuals[1:] - residuals[0]
        unmet = wanted[self.dependent] - wanted[self.basis] @ self.coupling
        unmet[np.abs(unmet) <= noise * (1 + np.abs(self.coupling).sum(axis=0))] = 0
        if not unmet.any():
            return None
        change = self._change(-self.coupling @ unmet, unmet)
        if isinstance(self.gram, LinearGram):  # w is a variable of its own, which the ray leaves exactly alone.
            return change, np.zeros(self.gram.X.shape[1])
        return change, self._combined(change)

    def step(self, residuals: Array, drift: Array | None) -> tuple[Array, Array]:
        """The changes of β and w that reach the face's optimum. ``drift`` is Σβᵢφᵢ − w."""
        if drift is not None:
            residuals = residuals - self.gram.subset(self.free).scores(drift)
        wanted = (residuals[1:] - residuals[0])[self.basis]
        along = solve_triangular(self.upper, wanted, trans="T", check_finite=False)
        basic = solve_triangular(self.upper, along - (self.fixed @ along) @ self.fixed, check_finite=False)
        change = self._change(np.where(self.held[1 + self.basis], 0.0, basic), 0.0)
        return change, self._combined(change) + (0.0 if drift is None else drift)


class FeatureFace(Face):
    """Works from the rows themselves, so the conditioning is not squared and w is a variable of its own."""

    gram: LinearGram

    def _factorise(self) -> None:
        rows, columns = used_columns(take_rows(self.gram.X, self.free))
        differences = (rows[1:] - rows[0]).T
        sizes = np.abs(differences).max(axis=1, initial=0)
        # Householder's method copes with columns of unlike scale if the large ones come first.
        varying = np.argsort(-sizes)[: np.count_nonzero(sizes)]
        self.columns, differences = np.arange(self.gram.X.shape[1])[columns][varying], differences[varying]
        unit = differences / sizes[varying, None]
        lengths = np.linalg.norm(unit, axis=0)
        lengths[lengths == 0] = 1
        upper, order = qr(unit / lengths, mode="r", pivoting=True, check_finite=False)
        rank = int(np.sum(np.abs(upper.diagonal()) > thresholds.DEPENDENT_ROUNDINGS * ROUNDING))
        self._split(upper * lengths[order], order, rank)
        self.axes, self.upper, order = qr(
            differences[:, self.basis], mode="economic", pivoting=True, check_finite=False
        )
        self.basis, self.coupling = self.basis[order], self.coupling[order]

    def step(self, residuals: Array, drift: Array | None) -> tuple[Array, Array]:
        assert drift is not None
        wanted = (residuals[1:] - residuals[0])[self.basis]
        along = solve_triangular(self.upper, wanted, trans="T", check_finite=False)
        local, shift = drift[self.columns], drift.copy()
        drifted = self.axes.T @ local
        across = local - self.axes @ drifted if len(self.basis) < len(local) else np.zeros(len(local))
        shift[self.columns] = across + self.axes @ (along - self.axes.T @ across)
        return self._change(solve_triangular(self.upper, along - drifted, check_finite=False), 0.0), shift


def face_of(gram: Gram, free: Array) -> Face:
    if isinstance(gram, LinearGram):
        width = gram.X.shape[1]
        if sparse.issparse(gram.X):
            width = min(width, int(np.diff(gram.X.indptr)[free].sum()))
        if len(free) * width <= thresholds.QR_ENTRIES or width <= len(free):
            return FeatureFace(gram, free)
    return Face(gram, free)
