"""A conic form as a CVXPY problem. Solvers take different forms, and this gets the same x and y from any of them."""

from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.conic import ConicForm


class Restated:
    def __init__(self, form: ConicForm, active: Array | None = None) -> None:
        """The inequalities in the rows ``active`` are written as equations."""
        self.form, cones = form, form.cones
        groups = {"flat": ~form.curved, "alone": form.alone, "coupled": form.curved & ~form.alone}
        self._parts: list[tuple[Array, Any]] = []
        objective: Any = form.offset
        for kind, chosen in groups.items():
            if len(columns := np.flatnonzero(chosen)):
                self._parts.append((columns, x := cp.Variable(len(columns))))
                objective += form.c[columns] @ x
                if kind == "alone":
                    objective += form.P.diagonal()[columns] / 2 @ cp.square(x)
                elif kind == "coupled":
                    objective += cp.quad_form(x, cp.psd_wrap(form.P[columns][:, columns].toarray() / 2))

        # Each constraint, with the rows of the form that each of its multipliers stands for.
        self._constraints: list[tuple[Any, list[Array]]] = []
        equations = np.concatenate([np.arange(cones.zero), [] if active is None else active]).astype(int)
        if len(rows := equations):
            self._constraints.append((self._products(rows) == form.b[rows], [rows]))
        if len(rows := np.setdiff1d(np.arange(cones.linear), equations)):
            self._constraints.append((self._products(rows) <= form.b[rows], [rows]))
        for table in cones.balls:
            tops, rest = table[:, 0], table[:, 1:]
            self._constraints.append((cp.SOC(self._slacks(tops), self._slacks(rest), axis=1), [tops, rest]))
        if cones.exponential:
            self._constraints.append((cp.ExpCone(*map(self._slacks, cones.triples.T)), list(cones.triples.T)))
        self.problem = cp.Problem(cp.Minimize(objective), [constraint for constraint, _ in self._constraints])

    def _products(self, rows: Array) -> Any:
        A = self.form.A[rows]
        first, *others = (A[:, columns] @ x for columns, x in self._parts)
        return sum(others, first)

    def _slacks(self, rows: Array) -> Any:
        """b − Ax, in the shape of ``rows``."""
        return cp.reshape(self.form.b[rows.ravel()] - self._products(rows.ravel()), rows.shape, order="C")

    def answer(self) -> tuple[Array, Array] | None:
        """The x and y of the last solve, or None unless it returned numbers for all of them."""
        x, y = np.full(len(self.form.c), np.nan), np.full(len(self.form.b), np.nan)
        for columns, variable in self._parts:
            if variable.value is not None:
                x[columns] = variable.value
        for constraint, places in self._constraints:
            for multiplier, rows in zip(constraint.dual_variables, places):
                if multiplier.value is not None:
                    y[rows] = np.reshape(multiplier.value, rows.shape)
        return (x, y) if np.isfinite(x).all() and np.isfinite(y).all() else None
