"""Weak duality in conic form: a lower bound from any y, or a ray which shows that there is no optimum."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from cvxsvm.arrays import Array, ReadOnly
from cvxsvm.conic import Cones, ConicForm
from cvxsvm.data.gram import ROUNDING

# Of the size of its terms. With no larger a residual, a point is exactly feasible for data that differ by rounding.
AT_ROUNDING = 8 * ROUNDING
_CLEAR_RAY = 1e-10  # Of the size of its terms, which b·y must be below 0 by. Rounding is far from explaining that.


@np.errstate(all="ignore")
def in_dual_cone(cones: Cones, y: Array) -> Array:
    """``y`` with the entries raised that keep it out of K*."""
    y = y.copy()
    y[cones.orthant] = np.maximum(y[cones.orthant], 0)
    for rows in cones.balls:
        y[rows[:, 0]] = np.maximum(y[rows[:, 0]], np.linalg.norm(y[rows[:, 1:]], axis=1))
    # The exponential cone's dual holds (u, v, w) with u ≤ 0 ≤ w and v ≥ u − u·log(−u/w).
    u, v, w = y[cones.triples].T
    u, w = np.where(w > 0, np.minimum(u, 0), 0.0), np.maximum(w, 0)
    y[cones.triples] = np.column_stack([u, np.maximum(v, u + special.rel_entr(-u, w)), w])
    return y


def is_convex(form: ConicForm) -> bool:
    """Whether P is positive semidefinite to within rounding. CVXPY takes a user's word for that."""
    coupled = np.flatnonzero(form.curved & ~form.alone)
    block = form.P[coupled][:, coupled].toarray()
    if not (block.diagonal() > 0).all():
        return False
    block[np.diag_indices_from(block)] *= 1 + len(block) * AT_ROUNDING
    return not len(block) or linalg.lapack.dpotrf(block, overwrite_a=True)[1] == 0


@dataclass(frozen=True, eq=False)
class DualPoint(ReadOnly):
    """A point of the dual, measured on the form. Only a ``feasible`` one bounds the optimum."""

    form: ConicForm
    x: Array
    y: Array  # In K*.
    residuals: Array
    sizes: Array  # Of each residual's terms.

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, form: ConicForm, x: Array, y: Array) -> DualPoint:
        """A variable that stands in P alone takes whatever value leaves it no residual."""
        x, y, alone = x.copy(), in_dual_cone(form.cones, y), form.alone
        x[alone] = -(form.c + form.A.T @ y)[alone] / form.P.diagonal()[alone]
        return cls(form, x, y, *form.residuals(x, y))

    @property
    @np.errstate(all="ignore")
    def error(self) -> float:
        """The largest residual, relative to its terms."""
        return float(np.max(np.abs(self.residuals) / np.where(self.sizes == 0, 1.0, self.sizes), initial=0.0))

    @property
    def feasible(self) -> bool:
        return self.error <= AT_ROUNDING

    @np.errstate(all="ignore")
    def bound(self, primal: Array) -> tuple[float, float]:
        """D, and the allowance for rounding that was taken off it. ``primal`` shows the size of the optimal x."""
        form, reach = self.form, np.maximum(np.abs(primal), np.abs(self.x))
        value = form.offset - form.b @ self.y - self.x @ (form.P @ self.x) / 2
        allowance = (np.abs(self.residuals) + ROUNDING * self.sizes) @ reach
        allowance += ROUNDING * (np.abs(form.b) @ np.abs(self.y) + abs(form.offset))
        if not (self.feasible and math.isfinite(value - allowance)):
            return -math.inf, 0.0
        return float(value - allowance), float(allowance)


def proves_infeasible(form: ConicForm, y: Array) -> bool:
    """Farkas: with y in K* and Aᵀy = 0, every feasible x would give 0 ≤ y·(b − Ax) = b·y."""
    ray = DualPoint.of(form.without_objective(), np.zeros(len(form.c)), y)
    return ray.feasible and bool(form.b @ ray.y < -_CLEAR_RAY * (np.abs(form.b) @ np.abs(ray.y)))
