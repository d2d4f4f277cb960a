"""The user's own constraints and penalty. Linear constraints become plain matrices, which the verifier can certify."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Constraint, Equality, Inequality, NonNeg, Zero
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.limits import Limits
from cvxsvm.problem import Problem
from cvxsvm.task import Task


class Variables:
    """What a ``constraints`` or ``penalty`` function receives.

    ``w``, ``b``, ``decisions`` (f on every input row) and ``xi`` (each row's slack) are CVXPY expressions. ``X`` holds
    the rows, and ``y`` is ±1, or 0 for a row that takes no part.
    """

    def __init__(self, problem: Problem, task: Task, w: Any, b: Any, decisions: Any, xi: Any) -> None:
        self.X, self.y = problem.X, np.zeros(len(problem.codes))
        self.y[task.rows] = task.signs
        self._w, self.b, self.decisions, self.xi = w if isinstance(task.gram, LinearGram) else None, b, decisions, xi

    @property
    def w(self) -> Any:
        if self._w is None:
            raise InputError("w has coordinates under the linear kernel only; constrain v.decisions or v.b instead.")
        return self._w


def task_of(problem: Problem, number: int | None = None) -> Task:
    """A task with the user's additions: as ``limits`` if all are linear constraints, and otherwise as ``additions``."""
    if problem.constraints is None and problem.penalty is None:
        return problem.task(number)
    task, (rows, columns) = problem.task(number), problem.X.shape
    w, b = cp.Variable(columns, name="w"), cp.Variable(name="b")
    decisions, xi = cp.Variable(rows, name="decisions"), cp.Variable(rows, name="xi")
    constraints, penalty = _expressions(problem, Variables(problem, task, w, b, decisions, xi))
    sides = [_affine_sides(constraint, {w.id, b.id, decisions.id}) for constraint in constraints]
    linear = isinstance(task.gram, LinearGram)
    if (
        not linear
        and len(task) < rows
        and any(decisions.id == v.id for e in [*constraints, penalty] if e is not None for v in e.variables())
    ):
        raise InputError("Under a kernel, v.decisions needs every row in the task: two classes, and no weight of 0.")
    if penalty is not None or None in sides:
        task = problem.uncentred().task(number)
        return replace(task, additions=_builder(problem, task))
    task = task if linear else problem.uncentred().task(number)
    parts = []
    for expression, equal in (side for each in sides for side in each or ()):
        (on_w, on_b, on_decisions), constant = _coefficients(expression, [w, b, decisions])
        normals = on_w + sparse.csr_array(on_decisions @ problem.X) if linear else on_decisions[:, task.rows]
        slopes = on_b.toarray().ravel() + on_decisions.sum(axis=1)
        slopes[np.abs(slopes) <= 1e-13 * abs(on_decisions).sum(axis=1)] = 0  # A difference of means has no b in it.
        part = Limits(normals, slopes, -constant, np.full(len(constant), equal))
        parts.append(_finite(part.centred(task.gram.centre) if isinstance(task.gram, LinearGram) else part))
    return replace(task, limits=Limits.joined([task.limits, *parts]))


def _expressions(problem: Problem, variables: Variables) -> tuple[list[Any], Any]:
    constraints = [] if problem.constraints is None else problem.constraints(variables)
    constraints = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    for number, constraint in enumerate(constraints):
        if not isinstance(constraint, Constraint):
            raise InputError(
                f"Constraint {number} is a {type(constraint).__name__}, not a CVXPY constraint like v.w >= 0."
            )
        if not constraint.is_dcp():
            raise InputError(f"Constraint {number} ({str(constraint)[:80]}) is not convex by CVXPY's rules.")
    penalty = None if problem.penalty is None else problem.penalty(variables)
    if penalty is not None and not (isinstance(penalty, cp.Expression) and penalty.is_scalar()):
        raise InputError("The penalty must be one CVXPY expression of a single number, such as cp.norm1(v.w).")
    if penalty is not None and not penalty.is_convex():
        raise InputError(f"The penalty ({str(penalty)[:80]}) is not convex by CVXPY's rules.")
    expressions = constraints if penalty is None else [*constraints, penalty]
    if any(parameter.value is None for each in expressions for parameter in each.parameters()):
        raise InputError("A CVXPY Parameter in the additions has no value.")
    used = [variable for each in expressions for variable in each.variables()]
    if any(variable.attributes["boolean"] or variable.attributes["integer"] for variable in used):
        raise InputError("An integer variable makes the problem not convex.")
    return constraints, penalty


def _affine_sides(constraint: Any, known: set[int]) -> list[tuple[Any, bool]] | None:
    """The constraint as affine expressions that are at most, or equal to, zero. None if it is not of that kind."""
    if not {variable.id for variable in constraint.variables()} <= known:
        return None
    if isinstance(constraint, Equality | Zero | Inequality | NonNeg) and constraint.expr.is_affine():
        sign = -1 if isinstance(constraint, NonNeg) else 1
        return [(sign * constraint.expr, isinstance(constraint, Equality | Zero))]
    if isinstance(constraint, Inequality):
        left, right = constraint.args
        whole = isinstance(left, cp.abs) or (type(left).__name__ == "norm_inf" and left.axis is None)
        if whole and left.args[0].is_affine() and right.is_affine():
            return [(left.args[0] - right, False), (-left.args[0] - right, False)]
    return None


def _coefficients(expression: Any, variables: list[Any]) -> tuple[list[Any], Array]:
    """An affine expression's matrix for each variable, and its constant."""
    for variable in variables:
        variable.value = np.zeros(variable.shape)
    with warnings.catch_warnings(action="ignore"):
        constant = np.ravel(expression.value, order="F").astype(float)
        gradients = {variable.id: gradient for variable, gradient in expression.grad.items()}
    matrices = []
    for variable in variables:
        gradient = gradients.get(variable.id, sparse.csr_array((variable.size, expression.size)))
        gradient = gradient if sparse.issparse(gradient) else np.reshape(gradient, (variable.size, expression.size))
        matrices.append(sparse.csr_array(gradient.T, dtype=float))
    return matrices, constant


def _finite(limits: Limits) -> Limits:
    """Without the rows whose level is +inf, which is how a user leaves one weight unbounded."""
    kept = (limits.levels != np.inf) | limits.equal
    limits = Limits(limits.normals[kept], limits.slopes[kept], limits.levels[kept], limits.equal[kept])
    if not all(np.isfinite(array).all() for array in (limits.normals.data, limits.slopes, limits.levels)):
        raise InputError("A constraint holds NaN, or an infinite number that no w and b can meet.")
    limits.normals.eliminate_zeros()
    return limits


def _builder(problem: Problem, task: Task) -> Callable[..., tuple[list[Any], Any]]:
    placed = sparse.eye_array(len(problem.codes), format="csr")[task.rows].T

    def build(features: Any, w: Any, b: Any, slacks: Any) -> tuple[list[Any], Any]:
        decisions = (problem.X if isinstance(task.gram, LinearGram) else placed @ features) @ w + b
        return _expressions(problem, Variables(problem, task, w, b, decisions, placed @ slacks))

    return build
