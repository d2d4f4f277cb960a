"""The standard form that CVXPY reduces every convex problem to, as plain arrays.

    minimise  ½xᵀPx + c·x + offset    subject to  b − Ax in the cone K

Its dual is to maximise −b·y − ½xᵀPx + offset over y in the dual cone K*, subject to Px + c + Aᵀy = 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix

# Takes a point of the exponential cone's dual to one of the exponential cone itself.
_FROM_DUAL_EXPONENTIAL = np.array([[1.0, -1, 0], [-1, 0, 0], [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class Cones:
    """K, as the rows that each kind takes, in this order."""

    zero: int  # Rows that are 0.
    nonnegative: int
    second_order: tuple[int, ...]  # The size of each (t, v) with ‖v‖ ≤ t.
    exponential: int  # Triples (x, y, z) with y·exp(x/y) ≤ z.

    @property
    def linear(self) -> int:
        return self.zero + self.nonnegative

    @property
    def orthant(self) -> slice:
        return slice(self.zero, self.linear)

    @cached_property
    def balls(self) -> list[Array]:
        """For each size of second-order cone, a table with the rows of one cone on each line."""
        sizes = np.array(self.second_order, dtype=int)
        starts = self.linear + np.cumsum(sizes) - sizes
        return [starts[sizes == size, None] + np.arange(size) for size in np.unique(sizes)]

    @cached_property
    def triples(self) -> Array:
        """The same table for the exponential cones."""
        return self.linear + sum(self.second_order) + np.arange(3 * self.exponential).reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class ConicForm:
    P: Matrix  # Sparse and symmetric.
    c: Array
    A: Matrix  # Sparse.
    b: Array
    cones: Cones
    offset: float = 0.0

    @cached_property
    def curved(self) -> Array:
        """Which variables stand in P."""
        return np.diff(self.P.indptr) > 0

    @cached_property
    def alone(self) -> Array:
        """Which variables stand in P by their own square only."""
        return (np.diff(self.P.indptr) == 1) & (self.P.diagonal() > 0)

    @cached_property
    def A_sizes(self) -> Matrix:
        return abs(self.A)

    def residuals(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Px + c + Aᵀy, and the sum of its terms' sizes."""
        sizes = abs(self.P) @ np.abs(x) + np.abs(self.c) + self.A_sizes.T @ np.abs(y)
        return self.P @ x + self.c + self.A.T @ y, sizes

    def without_objective(self) -> ConicForm:
        return replace(self, P=sparse.csr_array(self.P.shape), c=np.zeros(len(self.c)), offset=0.0)

    def dual(self) -> ConicForm:
        """The dual, negated so that it minimises. Its variables are y, and then the curved part of x."""
        cones, rows, curved = self.cones, len(self.b), np.flatnonzero(self.curved)
        exponential = sparse.kron(sparse.eye_array(cones.exponential), _FROM_DUAL_EXPONENTIAL)
        own_duals = sparse.eye_array(rows - 3 * cones.exponential)
        in_cone = sparse.block_diag([own_duals, exponential], format="csr")[cones.zero :]
        A = sparse.block_array([[self.A.T, self.P[:, curved]], [-in_cone, None]], format="csr")
        P = sparse.block_diag([sparse.csr_array((rows, rows)), self.P[curved][:, curved]], format="csr")
        c, b = np.pad(self.b, (0, len(curved))), np.pad(-self.c, (0, rows - cones.zero))
        return ConicForm(P, c, A, b, replace(cones, zero=len(self.c)), -self.offset)

    def from_dual(self, variables: Array, multipliers: Array) -> tuple[Array, Array]:
        """x and y from an answer to ``dual()``."""
        return -multipliers[: len(self.c)], variables[: len(self.b)]
