"""Newton steps on one face of the dual's box, where the free rows' slopes are all held at their group's b.

The free rows begin with one anchor for each group that has any. Subtracting its anchor from each other row removes b
and the sums from the equations. ``coupling`` writes each such row that depends on the ``basis`` in terms of it.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import qr
from scipy.linalg.lapack import dtrtrs

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, Gram, LinearGram, pivoted_cholesky
from cvxsvm.data.matrices import used_columns
from cvxsvm.solvers.native import thresholds
from cvxsvm.sums import Sums


def _solved(upper: Array, right: Array, *, transposed: bool = False) -> Array:
    """LAPACK's own routine, as SciPy's checks around it take longer than a small system does."""
    return dtrtrs(upper, right, trans=int(transposed))[0] if right.size else right.copy()


class Face:
    """Works from the kernel block of the free rows."""

    def __init__(self, gram: Gram, free: Array, sums: Sums, curvatures: Array | None) -> None:
        self.gram, self.curvatures, self.anchors = gram, curvatures, min(len(sums), 1)
        if len(sums) == 2 and len(others := np.flatnonzero(sums.groups[free] != sums.groups[free[0]])):
            free, self.anchors = np.insert(np.delete(free, others[0]), 1, free[others[0]]), 2
        groups = sums.groups[free]
        self.free, self.links = free, (groups[self.anchors :, None] == groups[: self.anchors]).astype(float)
        self._factorise()
        self.held = np.zeros(len(free), dtype=bool)
        self.fixed = np.zeros((0, len(self.basis)))  # Orthonormal directions, after scaling by the factor.

    def _anchored(self, values: Array) -> Array:
        """For each row but the anchors, its value minus its anchor's."""
        if self.anchors == 1:
            return values[1:] - values[0]
        return values[self.anchors :] - self.links @ values[: self.anchors]

    def hold(self, rows: Array) -> bool:
        """Keep some rows where they are from now on, if that can be done without a new factor."""
        if (
            len(self.free) < thresholds.MANY_AT_ONCE
            or len(self.dependent)
            or rows[: self.anchors].any()
            or isinstance(self.gram, LinearGram)
        ):
            return False
        for position in np.flatnonzero(rows[self.anchors + self.basis]):
            direction = _solved(self.upper, 1.0 * (np.arange(len(self.basis)) == position), transposed=True)
            for _ in range(2):
                direction -= (self.fixed @ direction) @ self.fixed
            self.fixed = np.vstack([self.fixed, direction / np.linalg.norm(direction)])
        self.held |= rows
        return True

    def _factorise(self) -> None:
        block = self.gram.block(self.free, self.free)
        if self.curvatures is not None:
            block.flat[:: len(block) + 1] += self.curvatures[self.free]
        sizes = block.diagonal()[self.anchors :] + self.links @ block.diagonal()[: self.anchors]
        block = self._anchored(self._anchored(block).T)
        factor, order = pivoted_cholesky(block, sizes)
        del block
        self._split(factor.T, order, factor.shape[1])

    def _split(self, upper: Array, order: Array, rank: int) -> None:
        self.basis, self.dependent, self.upper = order[:rank], order[rank:], np.asfortranarray(upper[:rank, :rank])
        self.coupling = _solved(self.upper, upper[:rank, rank:])

    def _change(self, basic: Array, dependent: Array | float) -> Array:
        change = np.zeros(len(self.free))
        others = change[self.anchors :]
        others[self.basis], others[self.dependent] = basic, dependent
        change[: self.anchors] = -(others @ self.links)
        return change

    def _combined(self, change: Array) -> Array:
        coefficients = np.zeros(len(self.gram))
        coefficients[self.free] = change
        return self.gram.combine(coefficients)

    def null_space(self) -> Array:
        """Columns that span the changes of β which leave w and the sums alone."""
        return np.column_stack([self._change(-self.coupling @ unit, unit) for unit in np.eye(len(self.dependent))])

    def ray(self, slopes: Array, noise: float) -> tuple[Array, Array] | None:
        """If the free rows cannot all reach the margin, a change of β that gains and leaves w alone."""
        if not len(self.dependent):
            return None
        wanted = self._anchored(slopes)
        unmet = wanted[self.dependent] - wanted[self.basis] @ self.coupling
        unmet[np.abs(unmet) <= noise * (1 + np.abs(self.coupling).sum(axis=0))] = 0
        if not unmet.any():
            return None
        change = self._change(-self.coupling @ unmet, unmet)
        if isinstance(self.gram, LinearGram):  # w is a variable of its own, which the ray leaves exactly alone.
            return change, np.zeros(self.gram.X.shape[1])
        return change, self._combined(change)

    def step(self, slopes: Array, drift: Array | None) -> tuple[Array, Array]:
        """The changes of β and w that reach the face's optimum. ``drift`` is Σβᵢφᵢ − w."""
        if drift is not None:
            slopes = slopes - self.gram.subset(self.free).scores(drift)
        along = _solved(self.upper, self._anchored(slopes)[self.basis], transposed=True)
        basic = _solved(self.upper, along - (self.fixed @ along) @ self.fixed)
        change = self._change(np.where(self.held[self.anchors + self.basis], 0.0, basic), 0.0)
        return change, self._combined(change) + (0.0 if drift is None else drift)


class FeatureFace(Face):
    """Works from the rows themselves, so the conditioning is not squared and w is a variable of its own."""

    gram: LinearGram

    def _factorise(self) -> None:
        rows, columns = used_columns(self.gram.take(self.free))
        differences = self._anchored(rows).T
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

    def step(self, slopes: Array, drift: Array | None) -> tuple[Array, Array]:
        assert drift is not None
        along = _solved(self.upper, self._anchored(slopes)[self.basis], transposed=True)
        local, shift = drift[self.columns], drift.copy()
        drifted = self.axes.T @ local
        across = local - self.axes @ drifted if len(self.basis) < len(local) else np.zeros(len(local))
        shift[self.columns] = across + self.axes @ (along - self.axes.T @ across)
        return self._change(_solved(self.upper, along - drifted), 0.0), shift


def face_of(gram: Gram, free: Array, sums: Sums, curvatures: Array | None = None) -> Face:
    """Each group's first row in ``free`` is its anchor. The face may put the rows in another order."""
    if isinstance(gram, LinearGram) and curvatures is None:
        width = gram.X.shape[1]
        if sparse.issparse(gram.X):
            width = min(width, int(np.diff(gram.X.indptr)[gram.places(free)].sum()))
        if len(free) * width <= thresholds.QR_ENTRIES or width <= len(free):
            return FeatureFace(gram, free, sums, None)
    return Face(gram, free, sums, curvatures)
