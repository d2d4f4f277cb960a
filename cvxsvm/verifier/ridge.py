"""Ridge regression has a closed form, so a solver's answer can be compared with the truth."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.matrices import dense, scaled_rows
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.check import Check, Condition
from cvxsvm.verifier.delivery import as_given, kernel_check


def closed_form(task: Task) -> Solution:
    """From the normal equations, or with more columns than rows or a kernel, (K + ρS⁻¹)α + b = y and Σα = 0."""
    gram, ridge, y, costs = task.gram, 1 / (2 * task.C), task.signs, task.costs
    if isinstance(gram, LinearGram) and gram.X.shape[1] <= len(task):
        mean, middle = gram.combine(costs) / costs.sum(), costs @ y / costs.sum()
        matrix = dense(gram.X.T @ scaled_rows(gram.X, costs)) - costs.sum() * np.outer(mean, mean)
        w = np.linalg.solve(matrix + ridge * np.eye(len(mean)), gram.combine(costs * (y - middle)))
        return Solution(w, float(middle - w @ mean), None)
    rows = np.arange(len(task))
    fitted, level = np.linalg.solve(
        gram.block(rows, rows) + np.diag(ridge / costs), np.column_stack([y, np.ones(len(y))])
    ).T
    b = float(fitted.sum() / level.sum())
    return Solution(gram.combine(fitted - b * level), b, None)


def objective(task: Task, solution: Solution) -> tuple[float, Array]:
    """Σsᵢ(yᵢ − f(xᵢ))² + ρ‖w‖², and f."""
    measures = task.gram.measure(solution.weights, np.zeros(len(task)), np.inf)
    decisions = measures.scores + solution.intercept
    return float(task.costs @ (task.signs - decisions) ** 2 + measures.primal / (2 * task.C)), decisions


def matches_closed_form(task: Task, solution: Solution | None, tol: float) -> Check:
    best = objective(task, closed_form(task))[0]
    error = np.inf if solution is None else abs(objective(task, solution)[0] - best) / best
    return Check(Condition.RIDGE, "its objective is the closed form's", error, tol)


def on_kernel_as_given(task: Task, solution: Solution, tol: float) -> list[Check]:
    """Whether mending the kernel, if that was done, left the objective the same."""
    certified, decisions = objective(task, solution)
    if not task.gram.rounded or (given := as_given(task.gram, solution.weights, 0.0)) is None:
        return []
    drift, norm_change = given
    errors = task.signs - decisions
    change = float(task.costs @ ((errors - drift) ** 2 - errors**2)) + norm_change / (2 * task.C)
    return [kernel_check(task.gram, certified, certified + change, tol)]
